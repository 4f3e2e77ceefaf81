//! Intrinsics. One `table` gives their names, signatures, attributes and traits, and the rest is derived from it.
//!
//! A call carries an [`Intrinsic`], on which passes match. An [`IntrinsicSignature`] checks a declaration, or makes one.

mod attributes;
mod mangle;
mod pattern;
mod signature;
mod table;

use mangle::is_type_suffix;
pub use pattern::Pattern;
pub use signature::{IntrinsicSignature, Slot};
pub use table::Intrinsic;
use table::Traits;

impl Intrinsic {
    /// What a function of this name is.
    pub fn of_name(name: &[u8]) -> Self {
        let Some(rest) = name.strip_prefix(b"llvm.") else { return Self::None };
        let Ok(mut stem) = std::str::from_utf8(rest) else { return Self::Unknown };
        while let Some((shorter, _)) = stem.rsplit_once('.').filter(|(_, last)| is_type_suffix(last)) {
            stem = shorter;
        }
        Self::from_stem(stem)
    }

    /// The intrinsic whose name, without `llvm.` and its types, is `stem`.
    pub(crate) fn of_stem(stem: &[u8]) -> Self {
        std::str::from_utf8(stem).map_or(Self::Unknown, Self::from_stem)
    }

    /// Does the result depend on the arguments alone, with no effect and no undefined behaviour?
    #[inline]
    pub const fn is_pure(self) -> bool {
        self.has(Traits::PURE)
    }

    /// May the first two arguments be exchanged?
    #[inline]
    pub const fn is_commutative(self) -> bool {
        self.has(Traits::COMMUTATIVE)
    }

    /// Does it round or signal?
    #[inline]
    pub const fn is_float_arithmetic(self) -> bool {
        self.has(Traits::FLOAT_ARITHMETIC)
    }

    pub const fn is_lifetime(self) -> bool {
        matches!(self, Self::LifetimeStart | Self::LifetimeEnd)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Attr, MemoryEffects};

    #[test]
    fn llvm_promises_that_pure_intrinsics_have_no_effect() {
        for intrinsic in Intrinsic::ALL.iter().filter(|intrinsic| intrinsic.is_pure()) {
            let attrs = IntrinsicSignature::of_stem(intrinsic.name()).unwrap().function_attrs;
            assert!(attrs.memory == MemoryEffects::NONE && attrs.flags.contains(Attr::Speculatable), "{intrinsic:?}");
        }
    }
}
