//! Numbers of any width: the slow path. They live as long as the domain that made them.

use std::cell::RefCell;

use num_bigint::{BigInt, BigUint, Sign};
use num_traits::{ToPrimitive, Zero};
use phinery_ir::{sign_extend_wide, wrap_to_width};

use super::{BitOp, Concrete, Domain, FloatOp, Format, Narrow, Rounding, Word, float};

/// A number held by a [`Wide`].
#[derive(Clone, Copy)]
pub struct Number {
    index: usize,
    width: u32,
}

/// The domain of numbers of any width. Make one for each operation.
#[derive(Default)]
pub struct Wide {
    numbers: RefCell<Vec<BigUint>>,
    narrow: Narrow,
}

impl Wide {
    /// `value` modulo 2 to the power of `width`.
    pub fn wrap(&self, width: u32, value: impl Into<BigInt>) -> Number {
        let mut numbers = self.numbers.borrow_mut();
        numbers.push(wrap_to_width(value.into(), width));
        Number { index: numbers.len() - 1, width }
    }

    pub fn unsigned(&self, a: Number) -> BigUint {
        self.numbers.borrow()[a.index].clone()
    }

    pub fn signed(&self, a: Number) -> BigInt {
        sign_extend_wide(self.unsigned(a), a.width)
    }

    fn word(&self, a: Number) -> Word {
        Word::new(a.width, self.digit(a, 0))
    }
}

impl Domain for Wide {
    type Bits = Number;
    type Bool = bool;

    fn truth(&self, value: bool) -> bool {
        value
    }

    fn not(&self, a: bool) -> bool {
        !a
    }

    fn both(&self, a: bool, b: bool) -> bool {
        a & b
    }

    fn either(&self, a: bool, b: bool) -> bool {
        a | b
    }

    fn constant(&self, width: u32, value: u128) -> Number {
        self.wrap(width, value)
    }

    fn width(&self, a: Number) -> u32 {
        a.width
    }

    fn bit_op(&self, op: BitOp, a: Number, b: Number) -> Number {
        let (x, y) = match op {
            BitOp::SDiv | BitOp::SRem => (self.signed(a), self.signed(b)),
            BitOp::AShr => (self.signed(a), self.unsigned(b).into()),
            _ => (self.unsigned(a).into(), self.unsigned(b).into()),
        };
        let distance = y.to_u32().map_or(a.width, |distance| distance.min(a.width));
        let value = match op {
            BitOp::Add => x + y,
            BitOp::Sub => x - y,
            BitOp::Mul => x * y,
            BitOp::UDiv | BitOp::SDiv if y.is_zero() => BigInt::from(if x.sign() == Sign::Minus { 1 } else { -1 }),
            BitOp::UDiv | BitOp::SDiv => x / y,
            BitOp::URem | BitOp::SRem if y.is_zero() => x,
            BitOp::URem | BitOp::SRem => x % y,
            BitOp::And => x & y,
            BitOp::Or => x | y,
            BitOp::Xor => x ^ y,
            BitOp::Shl => x << distance,
            BitOp::LShr | BitOp::AShr => x >> distance,
        };
        self.wrap(a.width, value)
    }

    fn eq(&self, a: Number, b: Number) -> bool {
        self.unsigned(a) == self.unsigned(b)
    }

    fn ult(&self, a: Number, b: Number) -> bool {
        self.unsigned(a) < self.unsigned(b)
    }

    fn slt(&self, a: Number, b: Number) -> bool {
        self.signed(a) < self.signed(b)
    }

    fn select(&self, condition: bool, then: Number, otherwise: Number) -> Number {
        if condition { then } else { otherwise }
    }

    fn extract(&self, a: Number, low: u32, width: u32) -> Number {
        self.wrap(width, self.unsigned(a) >> low)
    }

    fn concat(&self, high: Number, low: Number) -> Number {
        self.wrap(high.width + low.width, self.unsigned(high) << low.width | self.unsigned(low))
    }

    fn extend(&self, a: Number, width: u32, signed: bool) -> Number {
        if signed { self.wrap(width, self.signed(a)) } else { Number { width, ..a } }
    }

    fn float_op(&self, op: FloatOp, format: Format, rounding: Rounding, operands: &[Number], nan: Number) -> Number {
        let round = |value: BigInt| float::from_big(format, rounding, value.sign() == Sign::Minus, value.magnitude());
        let bits = match op {
            FloatOp::FromSigned => round(self.signed(operands[0])),
            FloatOp::FromUnsigned => round(self.unsigned(operands[0]).into()),
            _ => {
                let words: Vec<_> = operands.iter().map(|&operand| self.word(operand)).collect();
                self.narrow.float_op(op, format, rounding, &words, self.word(nan)).unsigned()
            }
        };
        self.constant(format.width(), bits)
    }

    fn float_range(&self, op: FloatOp, format: Format, rounding: Rounding, operands: &[Number]) -> [bool; 2] {
        let integer = match op {
            FloatOp::FromSigned => self.signed(operands[0]),
            FloatOp::FromUnsigned => self.unsigned(operands[0]).into(),
            _ => {
                let words: Vec<_> = operands.iter().map(|&operand| self.word(operand)).collect();
                return self.narrow.float_range(op, format, rounding, &words);
            }
        };
        let rounded = float::from_big(format, rounding, integer.sign() == Sign::Minus, integer.magnitude());
        [rounded & !format.sign_bit() == format.infinity() || integer.bits() > u64::from(format.bias()) + 1, false]
    }

    fn float_to_int(&self, format: Format, a: Number, width: u32, _signed: bool) -> Number {
        let (significand, exponent) = format.decompose(self.digit(a, 0));
        let magnitude = BigInt::from(significand) << exponent.max(0) >> (-exponent).max(0);
        self.wrap(width, if self.is_negative(a) { -magnitude } else { magnitude })
    }

    fn choose(&self, usual: Number) -> Number {
        usual
    }

    fn undefined_if(&self, condition: bool, reason: &'static str) {
        self.narrow.undefined_if(condition, reason);
    }

    fn count_ones(&self, a: Number) -> Number {
        self.wrap(a.width, self.unsigned(a).count_ones())
    }

    fn leading_zeros(&self, a: Number) -> Number {
        self.wrap(a.width, u64::from(a.width) - self.unsigned(a).bits())
    }

    fn trailing_zeros(&self, a: Number) -> Number {
        self.wrap(a.width, self.unsigned(a).trailing_zeros().unwrap_or(a.width.into()))
    }
}

impl Concrete for Wide {
    fn compose(&self, width: u32, digits: impl Iterator<Item = u128>) -> Number {
        let bytes: Vec<u8> = digits.take(width.div_ceil(128) as usize).flat_map(u128::to_le_bytes).collect();
        self.wrap(width, BigUint::from_bytes_le(&bytes))
    }

    fn digit(&self, a: Number, index: u32) -> u128 {
        let numbers = self.numbers.borrow();
        let mut halves = numbers[a.index].iter_u64_digits().skip(2 * index as usize).map(u128::from);
        halves.next().unwrap_or(0) | halves.next().unwrap_or(0) << 64
    }

    fn undefined(&self) -> Option<&'static str> {
        self.narrow.undefined()
    }
}
