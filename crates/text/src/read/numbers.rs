//! The literals of integers and floats, in each of LLVM's spellings.

use num_bigint::{BigInt, BigUint};
use phinery_ir::{Const, ConstKind, FloatFormat, Type, wrap_to_width};

use super::Parser;
use crate::{Result, float};

impl Parser<'_, '_> {
    /// A decimal integer that fits in 64 bits and a sign, if that is next.
    #[inline]
    pub fn short_integer(&mut self) -> Option<i128> {
        let mut digits = self.cursor;
        let negative = digits.peek() == b'-';
        if negative {
            digits.skip_sigil();
        }
        let (size, length) = digits.digits().filter(|&(_, length)| !matches!(digits.peek_at(length), b'.' | b'x'))?;
        digits.advance(length);
        self.cursor = digits;
        Some(if negative { -i128::from(size) } else { size.into() })
    }

    /// An integer of any size, in any spelling.
    pub(super) fn big_integer(&mut self) -> Result<BigInt> {
        if let Some(value) = self.short_integer() {
            return Ok(value.into());
        }
        let token = self.name_bytes();
        let value = match token {
            [b'u', b'0', b'x', hex @ ..] => BigUint::parse_bytes(hex, 16).map(BigInt::from),
            // The highest bit that is set is the sign.
            [b's', b'0', b'x', hex @ ..] => {
                BigUint::parse_bytes(hex, 16).map(BigInt::from).map(|bits| match bits.bits() {
                    0 => bits,
                    width => bits - (BigInt::from(1) << width),
                })
            }
            _ => BigInt::parse_bytes(token, 10),
        };
        let value = value.filter(|_| !token.contains(&b'_')).ok_or_else(|| self.expected("an integer"))?;
        self.advance(token.len());
        Ok(value)
    }

    pub(super) fn number_constant(&mut self, ty: Type) -> Result<Const> {
        match (ty.int_width(), ty.float_format()) {
            (Some(width), _) => Ok(match (width <= 128).then(|| self.short_integer()).flatten() {
                Some(value) => self.cx.int_const(ty, value as u128),
                None => self.cx.big_int_const(ty, wrap_to_width(self.big_integer()?, width)),
            }),
            (_, Some(format)) => Ok(self.cx.intern_const(ty, ConstKind::Float(self.float_bits(format)?))),
            _ => Err(self.not_of_type(self.offset(), ty)),
        }
    }

    fn float_bits(&mut self, format: FloatFormat) -> Result<u128> {
        let start = self.offset();
        let rest = self.rest();
        let hex = |digits: &[u8]| match digits {
            [] => Some(0),
            _ => u128::from_str_radix(str::from_utf8(digits).ok()?, 16).ok(),
        };
        // The formats of 128 bits are written with their low half first.
        let halves = |digits: &[u8]| match digits.split_at_checked(16) {
            Some((low, high)) => Some(hex(low)? | u128::from(u64::try_from(hex(high)?).ok()?) << 64),
            None => Some(hex(digits)? << 64),
        };
        let from_double = |bits: u64| float::narrow(bits, format).map(u128::from);
        let token = if rest.starts_with(b"0x") { self.letters() } else { &rest[..decimal_length(rest)] };
        let bits = match (token, format) {
            ([b'0', b'x'] | [b'0', b'x', b'H'..=b'R'], _) => None,
            ([b'0', b'x', b'H', digits @ ..], FloatFormat::Half)
            | ([b'0', b'x', b'R', digits @ ..], FloatFormat::BFloat) => hex(digits).filter(|bits| bits >> 16 == 0),
            ([b'0', b'x', b'K', digits @ ..], FloatFormat::X87) if digits.len() <= 20 => {
                // The sign and the exponent take four digits, and the significand sixteen.
                let (high, low) = digits.split_at(digits.len().min(4));
                hex(high).zip(hex(low)).map(|(high, low)| high << 64 | low)
            }
            ([b'0', b'x', b'L', digits @ ..], FloatFormat::Quad)
            | ([b'0', b'x', b'M', digits @ ..], FloatFormat::PpcDoubleDouble) => halves(digits),
            ([b'0', b'x', digits @ ..], _) => hex(digits).and_then(|bits| from_double(bits.try_into().ok()?)),
            _ => str::from_utf8(token).ok().and_then(|text| from_double(text.parse::<f64>().ok()?.to_bits())),
        };
        let bits = bits.ok_or_else(|| self.not_of_type(start, Type::float(format)))?;
        self.advance(token.len());
        Ok(bits)
    }
}

/// The length of the decimal float that starts `text`, which must have a point; zero if there is none.
pub fn decimal_length(text: &[u8]) -> usize {
    let digits = |from: usize| from + text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let sign = |at: usize| at + usize::from(matches!(text.get(at), Some(b'+' | b'-')));
    let point = digits(sign(0));
    if point == sign(0) || text.get(point) != Some(&b'.') {
        return 0;
    }
    let end = digits(point + 1);
    match text.get(end) {
        Some(b'e' | b'E') if digits(sign(end + 1)) > sign(end + 1) => digits(sign(end + 1)),
        _ => end,
    }
}
