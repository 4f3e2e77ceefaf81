//! How an operation touches memory: its alignment and its atomicity, and how a row packs them into one word.

use crate::modifier::keyword_enum;

/// A power of two from 1 to 2^32 bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
pub struct Align(u8);

impl Align {
    /// The low bits of a packed `Access` or `StackSlot`, which hold the logarithm of its alignment.
    pub(crate) const PACKED_MASK: u32 = 63;
    pub const ONE: Self = Self(0);
    pub const MAX: Self = Self(32);

    pub const fn new(bytes: u64) -> Option<Self> {
        if bytes.is_power_of_two() && bytes <= Self::MAX.bytes() { Some(Self(bytes.ilog2() as u8)) } else { None }
    }

    /// `2^log2` bytes, or the largest alignment if that is more.
    pub const fn from_log2(log2: u32) -> Self {
        if log2 < Self::MAX.log2() { Self(log2 as u8) } else { Self::MAX }
    }

    pub const fn log2(self) -> u32 {
        self.0 as u32
    }

    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    /// The alignment of an address `offset` bytes past one with this alignment.
    pub fn at_offset(self, offset: u64) -> Self {
        self.min(Self::from_log2(offset.trailing_zeros()))
    }
}

keyword_enum! {
    Ordering {
        NotAtomic "", Unordered "unordered", Monotonic "monotonic", Acquire "acquire", Release "release",
        AcqRel "acq_rel", SeqCst "seq_cst",
    }
}

keyword_enum! {
    RmwOp {
        Xchg "xchg", Add "add", Sub "sub", And "and", Nand "nand", Or "or", Xor "xor", Max "max", Min "min",
        UMax "umax", UMin "umin", FAdd "fadd", FSub "fsub", FMax "fmax", FMin "fmin", UIncWrap "uinc_wrap",
        UDecWrap "udec_wrap", USubCond "usub_cond", USubSat "usub_sat", FMaximum "fmaximum", FMinimum "fminimum",
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct SyncScope(pub(crate) u8);

impl SyncScope {
    pub const SYSTEM: Self = Self(0);
    pub const SINGLE_THREAD: Self = Self(1);
}

/// How a load, a store, an atomic operation or a fence touches memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Access {
    pub align: Align,
    pub volatile: bool,
    pub ordering: Ordering,
    pub scope: SyncScope,
    /// For `cmpxchg`.
    pub failure_ordering: Ordering,
    /// For `cmpxchg`.
    pub weak: bool,
    /// For `atomicrmw`.
    pub rmw: RmwOp,
}

impl Access {
    // Where each field starts in the packed form, after the alignment.
    const VOLATILE_BIT: u32 = 6;
    const ORDERING_SHIFT: u32 = 7;
    const FAILURE_ORDERING_SHIFT: u32 = 10;
    const WEAK_BIT: u32 = 13;
    const RMW_SHIFT: u32 = 14;
    const SCOPE_SHIFT: u32 = 24;

    const ORDERING_MASK: u32 = 0b111;
    const RMW_MASK: u32 = 0b1_1111;
    /// The bits of the packed form that say volatile or atomic.
    pub(crate) const VOLATILE_OR_ATOMIC: u32 = 1 << Self::VOLATILE_BIT | Self::ORDERING_MASK << Self::ORDERING_SHIFT;

    pub const fn plain(align: Align) -> Self {
        Self {
            align,
            volatile: false,
            ordering: Ordering::NotAtomic,
            scope: SyncScope::SYSTEM,
            failure_ordering: Ordering::NotAtomic,
            weak: false,
            rmw: RmwOp::Xchg,
        }
    }

    #[inline]
    pub(crate) const fn pack(self) -> u32 {
        self.align.log2()
            | (self.volatile as u32) << Self::VOLATILE_BIT
            | (self.ordering as u32) << Self::ORDERING_SHIFT
            | (self.failure_ordering as u32) << Self::FAILURE_ORDERING_SHIFT
            | (self.weak as u32) << Self::WEAK_BIT
            | (self.rmw as u32) << Self::RMW_SHIFT
            | (self.scope.0 as u32) << Self::SCOPE_SHIFT
    }

    #[inline]
    pub(crate) const fn unpack(bits: u32) -> Self {
        Self {
            align: Align((bits & Align::PACKED_MASK) as u8),
            volatile: bits >> Self::VOLATILE_BIT & 1 != 0,
            ordering: Ordering::ALL[(bits >> Self::ORDERING_SHIFT & Self::ORDERING_MASK) as usize],
            failure_ordering: Ordering::ALL[(bits >> Self::FAILURE_ORDERING_SHIFT & Self::ORDERING_MASK) as usize],
            weak: bits >> Self::WEAK_BIT & 1 != 0,
            rmw: RmwOp::ALL[(bits >> Self::RMW_SHIFT & Self::RMW_MASK) as usize],
            scope: SyncScope((bits >> Self::SCOPE_SHIFT) as u8),
        }
    }
}

/// What qualifies an `alloca`.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct StackSlot {
    pub align: Align,
    pub inalloca: bool,
    pub swifterror: bool,
}

impl StackSlot {
    const INALLOCA_BIT: u32 = 6;
    const SWIFTERROR_BIT: u32 = 7;

    pub const fn aligned(align: Align) -> Self {
        Self { align, inalloca: false, swifterror: false }
    }

    #[inline]
    pub(crate) const fn pack(self) -> u32 {
        self.align.log2()
            | (self.inalloca as u32) << Self::INALLOCA_BIT
            | (self.swifterror as u32) << Self::SWIFTERROR_BIT
    }

    #[inline]
    pub(crate) const fn unpack(bits: u32) -> Self {
        Self {
            align: Align::from_log2(bits & Align::PACKED_MASK),
            inalloca: bits >> Self::INALLOCA_BIT & 1 != 0,
            swifterror: bits >> Self::SWIFTERROR_BIT & 1 != 0,
        }
    }
}
