//! A relation between two numbers, in a form in which several can be combined.

use phinery_ir::IntPredicate;

/// The ways in which two numbers may compare, as a set: equal, or one of four pairs of unsigned and signed order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Outcomes(u8);

impl Outcomes {
    const EQUAL: u8 = 1;
    const ULT_SLT: u8 = 2;
    const ULT_SGT: u8 = 4;
    const UGT_SLT: u8 = 8;
    const UGT_SGT: u8 = 16;

    pub const ANY: Self = Self(Self::EQUAL | Self::ULT_SLT | Self::ULT_SGT | Self::UGT_SLT | Self::UGT_SGT);
    /// The two orders agree on numbers of one sign.
    pub const SAME_SIGN: Self = Self(Self::EQUAL | Self::ULT_SLT | Self::UGT_SGT);

    #[inline]
    pub fn of(predicate: IntPredicate) -> Self {
        Self(match predicate {
            IntPredicate::Eq => Self::EQUAL,
            IntPredicate::Ne => Self::ANY.0 & !Self::EQUAL,
            IntPredicate::Ugt => Self::UGT_SLT | Self::UGT_SGT,
            IntPredicate::Uge => Self::UGT_SLT | Self::UGT_SGT | Self::EQUAL,
            IntPredicate::Ult => Self::ULT_SLT | Self::ULT_SGT,
            IntPredicate::Ule => Self::ULT_SLT | Self::ULT_SGT | Self::EQUAL,
            IntPredicate::Sgt => Self::ULT_SGT | Self::UGT_SGT,
            IntPredicate::Sge => Self::ULT_SGT | Self::UGT_SGT | Self::EQUAL,
            IntPredicate::Slt => Self::ULT_SLT | Self::UGT_SLT,
            IntPredicate::Sle => Self::ULT_SLT | Self::UGT_SLT | Self::EQUAL,
        })
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn imply(self, predicate: IntPredicate) -> bool {
        self.and(Self::of(predicate)) == self
    }
}
