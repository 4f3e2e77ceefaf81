//! Enums, iterators, trait objects, checked arithmetic, and unwinding through destructors.

#[derive(Debug, Clone, Copy, PartialEq)]
enum Token {
    Number(i64),
    Operator(char),
}

struct Noisy(&'static str);

impl Drop for Noisy {
    fn drop(&mut self) {
        println!("dropped {}", self.0);
    }
}

fn evaluate(text: &str) -> Option<i64> {
    let _guard = Noisy("stack");
    let mut stack: Vec<i64> = Vec::new();
    for token in text.split(' ').map(|word| word.parse().map_or(Token::Operator(word.as_bytes()[0] as char), Token::Number)) {
        let operation: &dyn Fn(i64, i64) -> Option<i64> = match token {
            Token::Number(number) => {
                stack.push(number);
                continue;
            }
            Token::Operator('+') => &i64::checked_add,
            Token::Operator('*') => &i64::checked_mul,
            Token::Operator(_) => &|a, b| Some(a / b),
        };
        let (b, a) = (stack.pop()?, stack.pop()?);
        stack.push(operation(a, b)?);
    }
    Some(stack[0])
}

fn main() {
    std::panic::set_hook(Box::new(|_| println!("panicked")));
    for text in ["3 4 + 5 *", "9223372036854775807 1 +", "1 0 /", "+"] {
        println!("{text} = {:?}", std::panic::catch_unwind(|| evaluate(text)).ok());
    }
    let squares: Vec<u128> = (1..40u128).filter(|n| n % 3 != 0).map(|n| n.pow(20)).collect();
    println!("{}", squares.windows(2).rev().fold(0u128, |sum, pair| sum.wrapping_mul(31) ^ (pair[1] - pair[0])));
}
