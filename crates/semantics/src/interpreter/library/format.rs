//! `printf`'s conversions.

use phinery_ir::Type;

use super::Arguments;
use super::maths::to_double;
use super::string::text;
use crate::domain::{Format, Word};
use crate::interpreter::Machine;
use crate::interpreter::memory::Pointer;
use crate::interpreter::outcome::Stop;

/// A wider field or a longer precision is refused.
const MAX_FIELD: usize = 1 << 15;

/// Where the next value to print is.
pub enum Source {
    /// At this index among the call's arguments.
    Arguments(usize),
    /// In this `va_list`.
    List(Pointer),
}

impl Source {
    fn next(&mut self, machine: &mut Machine, args: &Arguments, ty: Type) -> Result<u128, Stop> {
        match self {
            Source::Arguments(index) => args.bits(std::mem::replace(index, *index + 1)),
            Source::List(list) => {
                let shape = machine.shape(ty)?;
                let at = machine.next_variadic(*list, shape.size, shape.size.next_power_of_two())?;
                machine.memory.load(at, &shape, 1)?[0].defined("a library function gets poison")
            }
        }
    }
}

/// What stands between `%` and a conversion's letter.
struct Field<'a> {
    flags: &'a [u8],
    /// Negative to pad on the right.
    width: i64,
    precision: Option<usize>,
}

impl Field<'_> {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, negative: bool) -> &'static str {
        let signs = [(negative, "-"), (self.has(b'+'), "+"), (self.has(b' '), " ")];
        signs.into_iter().find(|&(applies, _)| applies).map_or("", |(_, sign)| sign)
    }

    fn pad(&self, prefix: &str, body: &[u8], may_pad_with_zeros: bool) -> Vec<u8> {
        let missing = (self.width.unsigned_abs() as usize).saturating_sub(prefix.len() + body.len());
        if self.width < 0 || self.has(b'-') {
            [prefix.as_bytes(), body, &b" ".repeat(missing)].concat()
        } else if may_pad_with_zeros && self.has(b'0') {
            [prefix.as_bytes(), &b"0".repeat(missing), body].concat()
        } else {
            [&b" ".repeat(missing), prefix.as_bytes(), body].concat()
        }
    }

    fn integer(&self, letter: u8, number: Word) -> Vec<u8> {
        let value = number.unsigned();
        let alternative = self.has(b'#') && value != 0;
        let (prefix, digits) = match letter {
            b'd' | b'i' => (self.sign(number.signed() < 0), number.signed().unsigned_abs().to_string()),
            b'o' => ("", format!("{}{value:o}", if alternative { "0" } else { "" })),
            b'x' => (if alternative { "0x" } else { "" }, format!("{value:x}")),
            b'X' => (if alternative { "0X" } else { "" }, format!("{value:X}")),
            _ => ("", value.to_string()),
        };
        let digits = match self.precision {
            Some(0) if value == 0 => String::new(),
            least => format!("{digits:0>0$}", least.unwrap_or(0)),
        };
        self.pad(prefix, digits.as_bytes(), self.precision.is_none())
    }

    fn float(&self, letter: u8, number: f64) -> Vec<u8> {
        let magnitude = number.abs();
        let precision = self.precision.unwrap_or(6);
        let scientific = |precision: usize| {
            let text = format!("{magnitude:.precision$e}");
            let (digits, exponent) = text.split_once('e').expect("a finite number has an exponent");
            (digits.to_owned(), exponent.parse::<i64>().expect("the exponent is a number"))
        };
        let (mut digits, exponent) = match letter.to_ascii_lowercase() {
            _ if number.is_nan() => ("nan".into(), String::new()),
            _ if number.is_infinite() => ("inf".into(), String::new()),
            b'a' => hexadecimal(magnitude, self.precision),
            b'f' => (format!("{magnitude:.precision$}"), String::new()),
            letter => match scientific(if letter == b'g' { precision.max(1) - 1 } else { precision }) {
                (_, exponent) if letter == b'g' && (-4..precision.max(1) as i64).contains(&exponent) => {
                    (format!("{magnitude:.0$}", (precision.max(1) as i64 - 1 - exponent) as usize), String::new())
                }
                (digits, exponent) => (digits, format!("e{exponent:+03}")),
            },
        };
        if self.has(b'#') && number.is_finite() && !digits.contains('.') {
            digits.push('.');
        } else if letter.eq_ignore_ascii_case(&b'g') && !self.has(b'#') && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        let radix = if letter.eq_ignore_ascii_case(&b'a') && number.is_finite() { "0x" } else { "" };
        let prefix = [self.sign(number.is_sign_negative()), radix].concat();
        let padded = self.pad(&prefix, (digits + &exponent).as_bytes(), number.is_finite());
        if letter.is_ascii_uppercase() { padded.to_ascii_uppercase() } else { padded }
    }
}

/// The digits and the exponent of `%a`.
fn hexadecimal(magnitude: f64, precision: Option<usize>) -> (String, String) {
    const FRACTION_DIGITS: usize = 13;
    let (significand, exponent) = Format::Double.decompose(magnitude.to_bits().into());
    let needed = FRACTION_DIGITS.saturating_sub(significand.trailing_zeros() as usize / 4);
    let shown = precision.unwrap_or(needed);
    let kept = shown.min(FRACTION_DIGITS);
    let unit = 1u128 << (4 * FRACTION_DIGITS.saturating_sub(shown));
    let rounds_up = 2 * (significand % unit) + (significand / unit) % 2 > unit;
    let mut digits =
        format!("{:01$x}{2}", significand / unit + u128::from(rounds_up), kept + 1, "0".repeat(shown - kept));
    if shown > 0 {
        digits.insert(1, '.');
    }
    (digits, format!("p{:+}", if significand == 0 { 0 } else { exponent + 52 }))
}

fn take_while<'a>(text: &mut &'a [u8], wanted: &[u8]) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|byte| wanted.contains(byte)).count());
    *text = rest;
    taken
}

/// The text that the template at this index among the arguments makes.
pub fn format(machine: &mut Machine, args: &Arguments, template: usize, mut source: Source) -> Result<Vec<u8>, Stop> {
    let template = text(machine, args, template)?.to_vec();
    let mut out = Vec::new();
    let mut rest = &template[..];
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' {
            out.push(byte);
            continue;
        }
        let flags = take_while(&mut rest, b"-+ #0'");
        let mut number = |rest: &mut &[u8]| -> Result<i64, Stop> {
            let number = match take_while(rest, b"*0123456789") {
                b"*" => (source.next(machine, args, Type::I32)? as i32).into(),
                digits => {
                    digits.iter().fold(0i64, |sum, digit| sum.saturating_mul(10).saturating_add((digit & 15).into()))
                }
            };
            let fits = number.unsigned_abs() <= MAX_FIELD as u64;
            if fits { Ok(number) } else { Err(Stop::unsupported("a `printf` field of more than 32768 characters")) }
        };
        let width = number(&mut rest)?;
        let precision = if take_while(&mut rest, b".").is_empty() { None } else { number(&mut rest)?.try_into().ok() };
        let field = Field { flags, width, precision };
        let length = take_while(&mut rest, b"hlqjztL");
        let mut next = |ty| source.next(machine, args, ty);
        out.extend(match rest.split_off_first().copied().unwrap_or(b'%') {
            b'%' => b"%".to_vec(),
            b'c' => field.pad("", &[next(Type::I32)? as u8], false),
            b's' => {
                let string = Pointer::from_bits(next(Type::PTR)?);
                let limit = precision.map_or(u64::MAX, |limit| limit as u64);
                field.pad("", machine.memory.bytes_until(string, 0, limit)?, false)
            }
            b'p' => match next(Type::PTR)? as u64 {
                0 => field.pad("", b"(nil)", false),
                address => field.pad("0x", format!("{address:x}").as_bytes(), false),
            },
            letter @ (b'd' | b'i' | b'u' | b'o' | b'x' | b'X') => field.integer(
                letter,
                match length {
                    b"" | b"h" | b"hh" => Word::new(32 >> length.len(), next(Type::I32)?),
                    _ => Word::new(64, next(Type::I64)?),
                },
            ),
            letter @ (b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A') => {
                let ty = if length == b"L" { long_double(args) } else { Type::DOUBLE };
                field.float(letter, to_double(ty, next(ty)?)?)
            }
            letter => return Err(Stop::unsupported(format!("`printf`'s conversion `%{}`", letter.escape_ascii()))),
        });
    }
    Ok(out)
}

/// The type of `long double`: that of the call's argument if it has one, or else the x87's.
fn long_double(args: &Arguments) -> Type {
    let widest =
        (0..args.slots.len()).filter_map(|index| args.ty(index).float_format()).max_by_key(|format| format.bits());
    Type::float(widest.unwrap_or(phinery_ir::FloatFormat::X87))
}
