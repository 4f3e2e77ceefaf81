//! The primitives in which every operation's meaning is written.
//!
//! A [`Domain`] offers bit vectors and IEEE 754 arithmetic, and knows nothing of LLVM: no poison, no
//! flags. [`Narrow`] and [`Wide`] compute with numbers, for the folder and the interpreter; the
//! checker's domain builds solver terms.

mod float;
mod format;
mod narrow;
mod wide;

use num_bigint::BigUint;

pub use format::Format;
pub use narrow::{Narrow, Word};
pub use phinery_ir::Rounding;
pub use wide::Wide;

/// A total function of two bit vectors of one width, as SMT-LIB defines it: a shift by the width
/// or more shifts everything out, `x / 0` is all ones, and `x % 0` is `x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BitOp {
    Add,
    Sub,
    Mul,
    UDiv,
    URem,
    SDiv,
    SRem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
}

/// A correctly rounded operation on floats of one format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    /// C's `fmod`.
    Rem,
    Fma,
    Sqrt,
    RoundToIntegral,
    /// Converts the operand from the given format.
    FromFloat(Format),
    FromSigned,
    FromUnsigned,
}

macro_rules! shorthands {
    ($($name:ident $op:ident),*) => {$(
        #[doc = concat!("[`BitOp::", stringify!($op), "`].")]
        #[inline]
        fn $name(&self, a: Self::Bits, b: Self::Bits) -> Self::Bits {
            self.bit_op(BitOp::$op, a, b)
        }
    )*};
}

/// Bit vectors and truth values, concrete or symbolic.
///
/// A method with a body is defined by it. A domain may override it with something faster.
pub trait Domain {
    /// A bit vector that knows its width.
    type Bits: Copy;
    /// A truth value.
    type Bool: Copy;

    fn truth(&self, value: bool) -> Self::Bool;
    fn not(&self, a: Self::Bool) -> Self::Bool;
    fn both(&self, a: Self::Bool, b: Self::Bool) -> Self::Bool;
    fn either(&self, a: Self::Bool, b: Self::Bool) -> Self::Bool;

    /// `value`, truncated or zero-extended to `width` bits.
    fn constant(&self, width: u32, value: u128) -> Self::Bits;
    fn width(&self, a: Self::Bits) -> u32;
    fn bit_op(&self, op: BitOp, a: Self::Bits, b: Self::Bits) -> Self::Bits;
    fn eq(&self, a: Self::Bits, b: Self::Bits) -> Self::Bool;
    fn ult(&self, a: Self::Bits, b: Self::Bits) -> Self::Bool;
    fn slt(&self, a: Self::Bits, b: Self::Bits) -> Self::Bool;
    fn select(&self, condition: Self::Bool, then: Self::Bits, otherwise: Self::Bits) -> Self::Bits;
    /// The `width` bits of `a` from bit `low` upwards.
    fn extract(&self, a: Self::Bits, low: u32, width: u32) -> Self::Bits;
    fn concat(&self, high: Self::Bits, low: Self::Bits) -> Self::Bits;
    /// Extends `a` to `width` bits, which is at least its own width.
    fn extend(&self, a: Self::Bits, width: u32, signed: bool) -> Self::Bits;

    /// The result of `op` in `format`, or `nan` if that is a NaN.
    fn float_op(
        &self,
        op: FloatOp,
        format: Format,
        rounding: Rounding,
        operands: &[Self::Bits],
        nan: Self::Bits,
    ) -> Self::Bits;
    /// Rounded as if the exponent had no bounds, is the result of `op` beyond the largest finite number, and is it
    /// below the smallest normal one? The answers matter only if the result is inexact.
    fn float_range(&self, op: FloatOp, format: Format, rounding: Rounding, operands: &[Self::Bits]) -> [Self::Bool; 2];
    /// `a` rounded toward zero to an integer. The result is unspecified if it does not fit.
    fn float_to_int(&self, format: Format, a: Self::Bits, width: u32, signed: bool) -> Self::Bits;

    /// Any value of the width of `usual`. A concrete domain takes `usual` itself.
    fn choose(&self, usual: Self::Bits) -> Self::Bits;
    /// Notes that the operation has undefined behaviour if `condition` holds.
    fn undefined_if(&self, condition: Self::Bool, reason: &'static str);

    shorthands!(add Add, sub Sub, mul Mul, and And, or Or, xor Xor, shl Shl, lshr LShr, ashr AShr);

    #[inline]
    fn differ(&self, a: Self::Bool, b: Self::Bool) -> Self::Bool {
        self.select_bool(a, self.not(b), b)
    }

    #[inline]
    fn select_bool(&self, condition: Self::Bool, then: Self::Bool, otherwise: Self::Bool) -> Self::Bool {
        self.either(self.both(condition, then), self.both(self.not(condition), otherwise))
    }

    #[inline]
    fn implies(&self, a: Self::Bool, b: Self::Bool) -> Self::Bool {
        self.either(self.not(a), b)
    }

    #[inline]
    fn any(&self, conditions: impl IntoIterator<Item = Self::Bool>) -> Self::Bool {
        conditions.into_iter().fold(self.truth(false), |a, b| self.either(a, b))
    }

    #[inline]
    fn all(&self, conditions: impl IntoIterator<Item = Self::Bool>) -> Self::Bool {
        conditions.into_iter().fold(self.truth(true), |a, b| self.both(a, b))
    }

    /// `value`, which fits `width` bits.
    fn big_constant(&self, width: u32, value: &BigUint) -> Self::Bits {
        match u128::try_from(value) {
            Ok(small) => self.constant(width, small),
            Err(_) => {
                let split = width / 2;
                let high = value >> split;
                let low = value - (&high << split);
                self.concat(self.big_constant(width - split, &high), self.big_constant(split, &low))
            }
        }
    }

    /// `value` at the width of `model`.
    #[inline]
    fn like(&self, model: Self::Bits, value: u128) -> Self::Bits {
        self.constant(self.width(model), value)
    }

    #[inline]
    fn all_ones(&self, width: u32) -> Self::Bits {
        self.extend(self.constant(1, 1), width, true)
    }

    /// The most negative number: only the sign bit is set.
    #[inline]
    fn signed_min(&self, width: u32) -> Self::Bits {
        self.shl(self.constant(width, 1), self.constant(width, u128::from(width - 1)))
    }

    #[inline]
    fn complement(&self, a: Self::Bits) -> Self::Bits {
        self.xor(a, self.all_ones(self.width(a)))
    }

    #[inline]
    fn negate(&self, a: Self::Bits) -> Self::Bits {
        self.sub(self.like(a, 0), a)
    }

    #[inline]
    fn ne(&self, a: Self::Bits, b: Self::Bits) -> Self::Bool {
        self.not(self.eq(a, b))
    }

    #[inline]
    fn ule(&self, a: Self::Bits, b: Self::Bits) -> Self::Bool {
        self.not(self.ult(b, a))
    }

    #[inline]
    fn is_zero(&self, a: Self::Bits) -> Self::Bool {
        self.eq(a, self.like(a, 0))
    }

    #[inline]
    fn bit(&self, a: Self::Bits, index: u32) -> Self::Bool {
        self.eq(self.extract(a, index, 1), self.constant(1, 1))
    }

    #[inline]
    fn is_negative(&self, a: Self::Bits) -> Self::Bool {
        self.bit(a, self.width(a) - 1)
    }

    /// 1 or 0, one bit wide.
    #[inline]
    fn to_bit(&self, a: Self::Bool) -> Self::Bits {
        self.select(a, self.constant(1, 1), self.constant(1, 0))
    }

    /// Truncates or extends `a` to `width` bits.
    #[inline]
    fn resize(&self, a: Self::Bits, width: u32, signed: bool) -> Self::Bits {
        if width <= self.width(a) { self.extract(a, 0, width) } else { self.extend(a, width, signed) }
    }

    /// Whether the exact product does not fit the operands' width.
    fn mul_overflows(&self, a: Self::Bits, b: Self::Bits, signed: bool) -> Self::Bool {
        let width = self.width(a);
        let exact = self.mul(self.extend(a, 2 * width, signed), self.extend(b, 2 * width, signed));
        self.ne(exact, self.extend(self.mul(a, b), 2 * width, signed))
    }

    fn count_ones(&self, a: Self::Bits) -> Self::Bits {
        let width = self.width(a);
        let sum_width = u32::BITS - width.leading_zeros();
        let bits = (0..width).map(|index| self.extend(self.extract(a, index, 1), sum_width, false));
        self.extend(bits.fold(self.constant(sum_width, 0), |sum, bit| self.add(sum, bit)), width, false)
    }

    fn leading_zeros(&self, a: Self::Bits) -> Self::Bits {
        let width = self.width(a);
        (0..width).fold(self.like(a, width.into()), |lower, index| {
            self.select(self.bit(a, index), self.like(a, u128::from(width - 1 - index)), lower)
        })
    }

    fn trailing_zeros(&self, a: Self::Bits) -> Self::Bits {
        let width = self.width(a);
        (0..width).rfold(self.like(a, width.into()), |higher, index| {
            self.select(self.bit(a, index), self.like(a, index.into()), higher)
        })
    }

    /// Reverses the order of the groups of `group` bits.
    fn reverse(&self, a: Self::Bits, group: u32) -> Self::Bits {
        let groups = self.width(a) / group;
        if groups == 1 {
            return a;
        }
        let split = groups / 2 * group;
        let low = self.extract(a, 0, split);
        let high = self.extract(a, split, self.width(a) - split);
        self.concat(self.reverse(low, group), self.reverse(high, group))
    }

    /// The bits of a float other than its sign. They are ordered as the magnitudes are.
    #[inline]
    fn magnitude(&self, a: Self::Bits) -> Self::Bits {
        self.extract(a, 0, self.width(a) - 1)
    }

    #[inline]
    fn is_nan(&self, format: Format, a: Self::Bits) -> Self::Bool {
        self.ult(self.constant(format.width() - 1, format.infinity()), self.magnitude(a))
    }

    /// IEEE 754's `<`: false for NaNs and between zeros.
    #[inline]
    fn float_less(&self, format: Format, a: Self::Bits, b: Self::Bits) -> Self::Bool {
        let key = |x| {
            let magnitude = self.extend(self.magnitude(x), format.width(), false);
            self.select(self.is_negative(x), self.negate(magnitude), magnitude)
        };
        let unordered = self.either(self.is_nan(format, a), self.is_nan(format, b));
        self.both(self.not(unordered), self.slt(key(a), key(b)))
    }
}

/// A domain whose values are numbers.
pub trait Concrete: Domain<Bool = bool> + Default {
    /// The number whose 128-bit digits, lowest first, are `digits`.
    fn compose(&self, width: u32, digits: impl Iterator<Item = u128>) -> Self::Bits;
    /// Bits `128 * index` and up of `a`.
    fn digit(&self, a: Self::Bits, index: u32) -> u128;
    /// Why an operation had undefined behaviour, if one had.
    fn undefined(&self) -> Option<&'static str>;
}
