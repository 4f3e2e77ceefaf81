//! What differs between the signed and the unsigned order.

use phinery_ir::{Flags, IntPredicate};

/// The flag by which an operation promises not to wrap in this order.
#[inline]
pub fn no_wrap(signed: bool) -> Flags {
    if signed { Flags::NSW } else { Flags::NUW }
}

#[inline]
pub fn below(signed: bool) -> IntPredicate {
    if signed { IntPredicate::Slt } else { IntPredicate::Ult }
}

#[inline]
pub fn at_most(signed: bool) -> IntPredicate {
    if signed { IntPredicate::Sle } else { IntPredicate::Ule }
}
