//! Numbers of up to 128 bits, in machine words. Nothing here allocates.

use std::cell::Cell;

use phinery_ir::{low_bits, sign_extend};

use super::{BitOp, Concrete, Domain, FloatOp, Format, Rounding, float};

/// A number of 1 to 128 bits. The bits above its width are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    value: u128,
    width: u32,
}

impl Word {
    /// The low `width` bits of `value`.
    #[inline]
    pub fn new(width: u32, value: u128) -> Word {
        debug_assert!((1..=128).contains(&width));
        Word { value: value & low_bits(width), width }
    }

    #[inline]
    pub fn unsigned(self) -> u128 {
        self.value
    }

    #[inline]
    pub fn signed(self) -> i128 {
        sign_extend(self.value, self.width)
    }
}

/// The domain of [`Word`]s.
#[derive(Default)]
pub struct Narrow {
    undefined: Cell<Option<&'static str>>,
}

#[inline]
fn encodings(op: FloatOp, operands: &[Word]) -> [u128; 3] {
    let mut encodings = [0; 3];
    for (encoding, operand) in encodings.iter_mut().zip(operands) {
        *encoding = if op == FloatOp::FromSigned { operand.signed() as u128 } else { operand.value };
    }
    encodings
}

impl Domain for Narrow {
    type Bits = Word;
    type Bool = bool;

    #[inline]
    fn truth(&self, value: bool) -> bool {
        value
    }

    #[inline]
    fn not(&self, a: bool) -> bool {
        !a
    }

    #[inline]
    fn both(&self, a: bool, b: bool) -> bool {
        a & b
    }

    #[inline]
    fn either(&self, a: bool, b: bool) -> bool {
        a | b
    }

    #[inline]
    fn constant(&self, width: u32, value: u128) -> Word {
        Word::new(width, value)
    }

    #[inline]
    fn width(&self, a: Word) -> u32 {
        a.width
    }

    #[inline(always)]
    fn bit_op(&self, op: BitOp, a: Word, b: Word) -> Word {
        let x = a.value;
        let y = b.value;
        let value = match op {
            BitOp::Add => x.wrapping_add(y),
            BitOp::Sub => x.wrapping_sub(y),
            BitOp::Mul => x.wrapping_mul(y),
            BitOp::UDiv => x.checked_div(y).unwrap_or(u128::MAX),
            BitOp::URem => x.checked_rem(y).unwrap_or(x),
            BitOp::SDiv if y == 0 && a.signed() < 0 => 1,
            BitOp::SDiv if y == 0 => u128::MAX,
            BitOp::SDiv => a.signed().wrapping_div(b.signed()) as u128,
            BitOp::SRem if y == 0 => x,
            BitOp::SRem => a.signed().wrapping_rem(b.signed()) as u128,
            BitOp::And => x & y,
            BitOp::Or => x | y,
            BitOp::Xor => x ^ y,
            BitOp::Shl | BitOp::LShr if y >= 128 => 0,
            BitOp::Shl => x << y,
            BitOp::LShr => x >> y,
            BitOp::AShr => (a.signed() >> y.min(127)) as u128,
        };
        Word::new(a.width, value)
    }

    #[inline]
    fn eq(&self, a: Word, b: Word) -> bool {
        debug_assert_eq!(a.width, b.width);
        a.value == b.value
    }

    #[inline]
    fn ult(&self, a: Word, b: Word) -> bool {
        a.value < b.value
    }

    #[inline]
    fn slt(&self, a: Word, b: Word) -> bool {
        a.signed() < b.signed()
    }

    #[inline]
    fn select(&self, condition: bool, then: Word, otherwise: Word) -> Word {
        if condition { then } else { otherwise }
    }

    #[inline]
    fn extract(&self, a: Word, low: u32, width: u32) -> Word {
        Word::new(width, a.value >> low)
    }

    #[inline]
    fn concat(&self, high: Word, low: Word) -> Word {
        Word::new(high.width + low.width, high.value << low.width | low.value)
    }

    #[inline]
    fn extend(&self, a: Word, width: u32, signed: bool) -> Word {
        Word::new(width, if signed { a.signed() as u128 } else { a.value })
    }

    #[inline]
    fn float_op(&self, op: FloatOp, format: Format, rounding: Rounding, operands: &[Word], nan: Word) -> Word {
        let result = Word::new(format.width(), float::compute(op, format, rounding, encodings(op, operands)));
        if self.is_nan(format, result) { nan } else { result }
    }

    fn float_range(&self, op: FloatOp, format: Format, rounding: Rounding, operands: &[Word]) -> [bool; 2] {
        float::range(op, format, rounding, encodings(op, operands))
    }

    fn float_to_int(&self, format: Format, a: Word, width: u32, _signed: bool) -> Word {
        let (significand, exponent) = format.decompose(a.value);
        let shift = if exponent < 0 { u128::checked_shr } else { u128::checked_shl };
        let magnitude = Word::new(width, shift(significand, exponent.unsigned_abs()).unwrap_or(0));
        if self.is_negative(a) { self.negate(magnitude) } else { magnitude }
    }

    #[inline]
    fn choose(&self, usual: Word) -> Word {
        usual
    }

    #[inline]
    fn undefined_if(&self, condition: bool, reason: &'static str) {
        if condition && self.undefined.get().is_none() {
            self.undefined.set(Some(reason));
        }
    }

    #[inline]
    fn mul_overflows(&self, a: Word, b: Word, signed: bool) -> bool {
        let wrapped = self.mul(a, b);
        match signed {
            true => a.signed().checked_mul(b.signed()) != Some(wrapped.signed()),
            false => a.value.checked_mul(b.value) != Some(wrapped.value),
        }
    }

    fn count_ones(&self, a: Word) -> Word {
        self.like(a, a.value.count_ones().into())
    }

    fn leading_zeros(&self, a: Word) -> Word {
        self.like(a, (a.value.leading_zeros() - (128 - a.width)).into())
    }

    fn trailing_zeros(&self, a: Word) -> Word {
        self.like(a, a.value.trailing_zeros().min(a.width).into())
    }
}

impl Concrete for Narrow {
    #[inline]
    fn compose(&self, width: u32, mut digits: impl Iterator<Item = u128>) -> Word {
        Word::new(width, digits.next().unwrap_or(0))
    }

    #[inline]
    fn digit(&self, a: Word, index: u32) -> u128 {
        if index == 0 { a.value } else { 0 }
    }

    #[inline]
    fn undefined(&self) -> Option<&'static str> {
        self.undefined.get()
    }
}
