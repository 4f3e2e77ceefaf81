//! Reads one rule. Infix arithmetic and `name(a, b)` are other spellings of the IR's operations.

use phinery_ir::{Flags, FloatClasses, FloatPredicate, IntPredicate, Intrinsic, Opcode, Rounding};

use crate::expand::Instance;
use crate::{Condition, Operation, Rule, Term, TermKind};

/// From the loosest to the tightest.
const INFIX: &[&[(&str, Opcode)]] = &[
    &[("|", Opcode::Or)],
    &[("^", Opcode::Xor)],
    &[("&", Opcode::And)],
    &[("<<", Opcode::Shl), (">>", Opcode::LShr)],
    &[("+", Opcode::Add), ("-", Opcode::Sub)],
    &[("*", Opcode::Mul)],
];

/// In the order of `IntPredicate::ALL`.
const COMPARISONS: [&str; 10] = ["==", "!=", "u>", "u>=", "u<", "u<=", "s>", "s>=", "s<", "s<="];

struct Parser<'a> {
    tokens: &'a [String],
}

pub fn rule(instance: &Instance) -> Result<Rule, String> {
    let mut parser = Parser { tokens: &instance.tokens };
    let pattern = parser.term()?;
    parser.expect("=>")?;
    let result = parser.term()?;
    let mut conditions = Vec::new();
    while parser.eat(if conditions.is_empty() { "if" } else { "," }) {
        conditions.push(parser.condition()?);
    }
    if let Some(extra) = parser.tokens.first() {
        return Err(format!("`{extra}` follows the end of the rule"));
    }
    let name = instance.name.clone();
    let text = instance.tokens.join(" ");
    Ok(Rule { name, line: instance.line, text, pattern, result, conditions, types: Vec::new() })
}

/// A term whose type is still to be inferred.
fn term(kind: TermKind) -> Term {
    Term { kind, ty: 0 }
}

fn apply(operation: Operation, operands: Vec<Term>) -> Term {
    term(TermKind::Apply { operation, flags: Flags::NONE, operands, binding: None })
}

fn boolean(truth: bool) -> Term {
    Term { kind: TermKind::Literal(truth.into()), ty: crate::typing::WRITTEN_AS_BOOL }
}

/// The operation of this name, and how many operands it takes. A comparison gets its predicate later.
fn operation(name: &str) -> Option<(Operation, usize)> {
    use Intrinsic::*;
    let intrinsic = |name: &str| Intrinsic::ALL.iter().copied().find(|each| each.is_pure() && each.name() == name);
    let checked = |suffix| intrinsic(&format!("{}.with.overflow", name.strip_suffix(suffix)?));
    if let Some(&op) = Opcode::ALL.iter().find(|op| op.is_pure() && op.name() == name) {
        return match op {
            Opcode::ICmp => Some((Operation::ICmp(IntPredicate::Eq), 2)),
            Opcode::FCmp => Some((Operation::FCmp(FloatPredicate::Oeq), 2)),
            Opcode::Select => Some((Operation::Plain(op), 3)),
            Opcode::FNeg | Opcode::Freeze => Some((Operation::Plain(op), 1)),
            _ if op.is_cast() => Some((Operation::Plain(op), 1)),
            _ => op.is_binary().then_some((Operation::Plain(op), 2)),
        };
    }
    let call = intrinsic(name).and_then(|intrinsic| match intrinsic {
        BSwap | BitReverse | CtPop | FAbs | Sqrt => Some((Operation::Call(intrinsic), 1)),
        Abs | Ctlz | Cttz | SMax | SMin | UMax | UMin | SCmp | UCmp | SAddSat | UAddSat | SSubSat | USubSat
        | CopySign => Some((Operation::Call(intrinsic), 2)),
        FShl | FShr | Fma | FMulAdd => Some((Operation::Call(intrinsic), 3)),
        _ => Option::None,
    });
    let other = match name {
        "ptradd" => Some(Operation::PtrAdd),
        _ => checked(".wrapped").map(Operation::Wrapped).or(checked(".overflows").map(Operation::Overflows)),
    };
    call.or(other.map(|operation| (operation, 2)))
}

fn flag(name: &str) -> Option<Flags> {
    match name {
        "inbounds" => Some(Flags::INBOUNDS | Flags::NSW),
        "nusw" => Some(Flags::NSW),
        _ if name.contains(char::is_uppercase) => None,
        _ => Flags::from_name(&name.to_uppercase()),
    }
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> &'a str {
        self.tokens.get(ahead).map_or("", String::as_str)
    }

    fn next(&mut self) -> Result<&'a str, String> {
        let (first, rest) = self.tokens.split_first().ok_or("the rule ends too early")?;
        self.tokens = rest;
        Ok(first)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek(0) == token && self.next().is_ok()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(format!("expected `{token}`, found `{}`", self.peek(0))) }
    }

    fn term(&mut self) -> Result<Term, String> {
        let Some((mut operation, arity)) = operation(self.peek(0)) else { return self.infix(0) };
        // `zext(C) + 1` is arithmetic, but `zext (add x, 1)` is an instruction, and so is `add (...), y`.
        let mut attempt = Parser { tokens: self.tokens };
        if let Some(constant) = attempt.infix(0).ok().filter(Term::is_constant) {
            self.tokens = attempt.tokens;
            return Ok(constant);
        }
        self.next()?;
        let mut flags = Flags::NONE;
        while let Some(more) = flag(self.peek(0)) {
            flags |= more;
            self.next()?;
        }
        let unknown = |word| format!("`{word}` is not a predicate");
        if let Operation::ICmp(predicate) = &mut operation {
            let word = self.next()?;
            *predicate = IntPredicate::from_name(word.as_bytes()).ok_or_else(|| unknown(word))?;
        } else if let Operation::FCmp(predicate) = &mut operation {
            let word = self.next()?;
            *predicate = FloatPredicate::from_name(word.as_bytes()).ok_or_else(|| unknown(word))?;
        }
        let operands = self.operands(arity)?;
        Ok(term(TermKind::Apply { operation, flags, operands, binding: None }))
    }

    fn operands(&mut self, count: usize) -> Result<Vec<Term>, String> {
        let operand = |index| {
            if index > 0 {
                self.expect(",")?;
            }
            self.infix(0)
        };
        (0..count).map(operand).collect()
    }

    fn arguments(&mut self, count: usize) -> Result<Vec<Term>, String> {
        self.expect("(")?;
        let arguments = if count == 1 { vec![self.term()?] } else { self.operands(count)? };
        self.expect(")")?;
        Ok(arguments)
    }

    fn infix(&mut self, level: usize) -> Result<Term, String> {
        let Some(signs) = INFIX.get(level) else { return self.atom() };
        let mut left = self.infix(level + 1)?;
        while let Some(&(_, op)) = signs.iter().find(|(sign, _)| self.eat(sign)) {
            left = apply(Operation::Plain(op), vec![left, self.infix(level + 1)?]);
        }
        Ok(left)
    }

    fn atom(&mut self) -> Result<Term, String> {
        let word = self.next()?;
        Ok(match word {
            "(" => {
                let inner = self.term()?;
                self.expect(")")?;
                inner
            }
            "-" => match self.atom()? {
                Term { kind: TermKind::Literal(number), .. } => term(TermKind::Literal(-number)),
                Term { kind: TermKind::FloatLiteral(number), .. } => term(TermKind::FloatLiteral(-number)),
                other => apply(Operation::Plain(Opcode::Sub), vec![term(TermKind::Literal(0)), other]),
            },
            "~" => apply(Operation::Plain(Opcode::Xor), vec![self.atom()?, term(TermKind::Literal(-1))]),
            "true" | "false" => boolean(word == "true"),
            "poison" => term(TermKind::Poison),
            "SMIN" => term(TermKind::SignedMin),
            "SMAX" => term(TermKind::SignedMax),
            "log2" => apply(Operation::Call(Intrinsic::Cttz), vec![self.arguments(1)?.remove(0), boolean(true)]),
            "width" => match self.arguments(1)?.remove(0).kind {
                TermKind::Variable(name) | TermKind::Constant(name) => term(TermKind::Width(name, 0)),
                _ => return Err("`width` takes a name".into()),
            },
            "reciprocal" => match self.arguments(1)?.remove(0).kind {
                TermKind::Constant(name) => term(TermKind::Reciprocal(name)),
                _ => return Err("`reciprocal` takes a constant's name".into()),
            },
            _ if self.eat(":") => {
                let mut bound = self.atom()?;
                let TermKind::Apply { binding, .. } = &mut bound.kind else {
                    return Err(format!("`{word}:` must name an operation"));
                };
                *binding = Some(word.to_owned());
                bound
            }
            _ if let Some((operation, arity)) = operation(word) => apply(operation, self.arguments(arity)?),
            _ if let Ok(number) = word.parse() => term(TermKind::Literal(number)),
            _ if let Some(number) = word.parse().ok().filter(|_| word.contains('.')) => {
                term(TermKind::FloatLiteral(number))
            }
            _ if word.starts_with(char::is_uppercase) => term(TermKind::Constant(word.to_owned())),
            _ if word.chars().all(char::is_alphanumeric) => term(TermKind::Variable(word.to_owned())),
            _ => return Err(format!("expected an operand, found `{word}`")),
        })
    }

    /// The words up to a closing parenthesis.
    fn words<T>(&mut self, kind: &str, read: impl Fn(&str) -> Option<T>) -> Result<Vec<T>, String> {
        let mut words = Vec::new();
        while !self.eat(")") {
            let word = self.next()?;
            words.push(read(word).ok_or_else(|| format!("`{word}` is not {kind}"))?);
        }
        Ok(words)
    }

    fn condition(&mut self) -> Result<Condition, String> {
        let unary = |parser: &mut Self, make: fn(Term) -> Condition| {
            parser.next()?;
            Ok(make(parser.arguments(1)?.remove(0)))
        };
        let binary = |parser: &mut Self, make: fn(Term, Term) -> Condition| {
            parser.next()?;
            let mut terms = parser.arguments(2)?;
            Ok(make(terms.remove(0), terms.remove(0)))
        };
        match self.peek(0) {
            "is_power_of_two" => unary(self, Condition::PowerOfTwo),
            "defined" => unary(self, Condition::Defined),
            "not_poison" => unary(self, Condition::NotPoison),
            "one_use" => unary(self, Condition::OneUse),
            "legal" => unary(self, Condition::Legal),
            "disjoint" => binary(self, Condition::Disjoint),
            "narrower" => binary(self, Condition::Narrower),
            "fits" => binary(self, Condition::Fits),
            "quiet" => unary(self, Condition::Quiet),
            "plain" => self.next().map(|_| Condition::Plain),
            "never" => {
                self.next()?;
                self.expect("(")?;
                let subject = self.atom()?;
                self.expect(",")?;
                let classes = self.words("a class", |word| FloatClasses::from_name(&word.to_uppercase()))?;
                Ok(Condition::Never(subject, classes.into_iter().collect()))
            }
            "rounds" | "never_rounds" => {
                let is_listed = self.next()? == "rounds";
                self.expect("(")?;
                let listed = self.words("a rounding mode", |word| Rounding::from_name(word.as_bytes()))?;
                let modes = Rounding::ALL.iter().copied().filter(|mode| listed.contains(mode) == is_listed);
                Ok(Condition::Rounds(modes.collect()))
            }
            _ => {
                let left = self.infix(0)?;
                let sign = self.next()?;
                let found = COMPARISONS.iter().position(|each| *each == sign);
                let predicate = found.ok_or_else(|| format!("expected a comparison, found `{sign}`"))?;
                Ok(Condition::Compare(IntPredicate::ALL[predicate], left, self.infix(0)?))
            }
        }
    }
}
