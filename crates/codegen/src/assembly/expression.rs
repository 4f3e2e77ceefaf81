//! Expressions, as far as the GNU assembler's and everyone else's rules of precedence agree: sums of products.

const MAX_DEPTH: u32 = 64;

/// A number, plus the address of at most one symbol.
#[derive(Clone, Copy, Default)]
pub struct Sum<'a> {
    /// With any `@` suffix.
    pub symbol: Option<&'a str>,
    pub offset: i64,
}

pub fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_.$".contains(letter)
}

pub fn evaluate(text: &str) -> Option<Sum<'_>> {
    let mut parser = Parser { rest: text, depth: 0 };
    parser.sum().filter(|_| parser.rest.trim().is_empty())
}

pub fn number(text: &str) -> Option<i64> {
    evaluate(text)?.number()
}

impl Sum<'_> {
    fn of(offset: i64) -> Self {
        Self { symbol: None, offset }
    }

    fn number(self) -> Option<i64> {
        self.symbol.is_none().then_some(self.offset)
    }
}

struct Parser<'a> {
    rest: &'a str,
    depth: u32,
}

impl<'a> Parser<'a> {
    fn take(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn sum(&mut self) -> Option<Sum<'a>> {
        let mut sum = self.product()?;
        loop {
            if self.take("-") {
                sum.offset = sum.offset.wrapping_sub(self.product()?.number()?);
            } else if self.take("+") {
                let term = self.product().filter(|term| term.symbol.and(sum.symbol).is_none())?;
                sum = Sum { symbol: sum.symbol.or(term.symbol), offset: sum.offset.wrapping_add(term.offset) };
            } else {
                return Some(sum);
            }
        }
    }

    fn product(&mut self) -> Option<Sum<'a>> {
        let mut product = self.factor()?;
        while self.take("*") {
            product = Sum::of(product.number()?.wrapping_mul(self.factor()?.number()?));
        }
        Some(product)
    }

    fn factor(&mut self) -> Option<Sum<'a>> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth < MAX_DEPTH)?;
        let factor = match () {
            () if self.take("-") => Sum::of(self.factor()?.number()?.wrapping_neg()),
            () if self.take("~") => Sum::of(!self.factor()?.number()?),
            () if self.take("(") => self.sum().filter(|_| self.take(")"))?,
            () => self.word()?,
        };
        self.depth -= 1;
        Some(factor)
    }

    fn word(&mut self) -> Option<Sum<'a>> {
        let text = self.rest.trim_start();
        let word;
        (word, self.rest) =
            text.split_at(text.find(|letter| !is_in_name(letter) && letter != '@').unwrap_or(text.len()));
        let is_numbered_label = word.strip_suffix(['b', 'f']).is_some_and(|number| number.parse::<u32>().is_ok());
        if is_numbered_label || !word.chars().next()?.is_ascii_digit() {
            return Some(Sum { symbol: Some(word), offset: 0 });
        }
        let (digits, radix) = match word.as_bytes() {
            [b'0', b'x' | b'X', ..] => (&word[2..], 16),
            [b'0', b'b' | b'B', ..] => (&word[2..], 2),
            [b'0', ..] => (word, 8),
            _ => (word, 10),
        };
        u64::from_str_radix(digits, radix).ok().map(|number| Sum::of(number as i64))
    }
}
