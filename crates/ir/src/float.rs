//! The vocabulary of floating point: rounding, exception behaviour, classes of values, and subnormal modes.

use bitflags::bitflags;

use crate::modifier::keyword_enum;
use crate::{Attrs, Flags, Opcode, Row, Type};

keyword_enum! {
    /// An IEEE 754 rounding direction, in the order of `llvm.get.rounding`.
    #[derive(Default)]
    Rounding {
        TowardZero "towardzero", #[default] NearestEven "tonearest", Upward "upward", Downward "downward",
        NearestAway "tonearestaway",
    }
}

keyword_enum! {
    /// What becomes of an operation's exceptions, from the loosest to the strictest.
    #[derive(PartialOrd, Ord)]
    ExceptionBehaviour {
        /// They may be lost or added.
        Ignore "ignore",
        /// They may be lost.
        MayTrap "maytrap",
        Strict "strict",
    }
}

impl Row {
    /// Is it a plain operation that rounds or signals? `fneg` only flips a bit.
    #[inline]
    pub fn is_float_arithmetic(&self) -> bool {
        use Opcode::*;
        match self.op {
            FAdd | FSub | FMul | FDiv | FRem | FCmp | FpExt | FpTrunc | SiToFp | UiToFp | FpToSi | FpToUi => true,
            _ => self.intrinsic().is_float_arithmetic(),
        }
    }
}

bitflags! {
    /// A set of kinds of float, numbered as `llvm.is.fpclass` and `nofpclass` have them.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub struct FloatClasses: u16 {
        const SNAN = 1;
        const QNAN = 1 << 1;
        const NINF = 1 << 2;
        const NNORM = 1 << 3;
        const NSUB = 1 << 4;
        const NZERO = 1 << 5;
        const PZERO = 1 << 6;
        const PSUB = 1 << 7;
        const PNORM = 1 << 8;
        const PINF = 1 << 9;

        const NAN = Self::SNAN.bits() | Self::QNAN.bits();
        const INF = Self::NINF.bits() | Self::PINF.bits();
        const NORM = Self::NNORM.bits() | Self::PNORM.bits();
        const SUB = Self::NSUB.bits() | Self::PSUB.bits();
        const ZERO = Self::NZERO.bits() | Self::PZERO.bits();
        const NEGATIVE = 0b1111 << 2;
        const POSITIVE = 0b1111 << 6;
    }
}

impl FloatClasses {
    /// The classes of the values with their signs flipped.
    pub fn negated(self) -> Self {
        // The eight classes after the two NaNs run from negative infinity to positive, so negation mirrors them.
        let numbers = ((self.bits() >> 2) as u8).reverse_bits();
        self & Self::NAN | Self::from_bits_retain(u16::from(numbers) << 2)
    }

    /// Those that `nnan` and `ninf` turn into poison.
    pub fn forbidden_by(flags: Flags) -> Self {
        let when = |flag, classes| if flags.contains(flag) { classes } else { Self::empty() };
        when(Flags::NNAN, Self::NAN) | when(Flags::NINF, Self::INF)
    }
}

keyword_enum! {
    /// What becomes of a subnormal number.
    Flushing { Ieee "ieee", PreserveSign "preserve-sign", PositiveZero "positive-zero", Dynamic "dynamic", }
}

/// A function's `denormal-fp-math` for one type.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct SubnormalMode {
    pub output: Flushing,
    pub input: Flushing,
}

impl SubnormalMode {
    pub const IEEE: Self = Self { output: Flushing::Ieee, input: Flushing::Ieee };

    /// The mode for scalars of type `ty` in a function with these attributes. An unknown word promises nothing.
    pub fn of(attrs: &Attrs, ty: Type) -> Self {
        let for_float = attrs.string(b"denormal-fp-math-f32").filter(|_| ty == Type::FLOAT);
        let Some(text) = for_float.or(attrs.string(b"denormal-fp-math")).filter(|text| !text.is_empty()) else {
            return Self::IEEE;
        };
        let mut words =
            text.split(|&byte| byte == b',').map(|word| Flushing::from_name(word).unwrap_or(Flushing::Dynamic));
        let output = words.next().unwrap_or(Flushing::Dynamic);
        Self { output, input: words.next().unwrap_or(output) }
    }
}
