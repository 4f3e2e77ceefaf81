//! What qualifies an operation: flags, predicates, alignment and atomicity.

use bitflags::bitflags;

/// An enum whose variants are spelled by keywords, in LLVM's order.
macro_rules! keyword_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$each:meta])* $variant:ident $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[repr(u8)]
        pub enum $name { $($(#[$each])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            pub fn from_name(name: &[u8]) -> Option<Self> {
                Self::ALL.iter().copied().find(|each| each.name().as_bytes() == name)
            }
        }
    };
}
pub(crate) use keyword_enum;

bitflags! {
    /// Promises whose breach makes poison, and permissions to change a float. Dropping any is always right.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct Flags: u16 {
        const NUW = 1;
        /// On a `getelementptr`, `nusw`.
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAMESIGN = 1 << 5;
        /// Always set together with `NSW`.
        const INBOUNDS = 1 << 6;
        /// On an `alloca`: the block notation uses it as a variable, which a change of form may put in a register.
        const VARIABLE = 1 << 7;
        const REASSOC = 1 << 8;
        const NNAN = 1 << 9;
        const NINF = 1 << 10;
        const NSZ = 1 << 11;
        const ARCP = 1 << 12;
        const CONTRACT = 1 << 13;
        const AFN = 1 << 14;
    }
}

impl Flags {
    pub const NONE: Self = Self::empty();
    pub const FAST: Self = Self::from_bits_truncate(0xff00);
    /// Those that can make poison.
    pub const POISONING: Self = Self::from_bits_truncate(0x007f).union(Self::NNAN).union(Self::NINF);
}

keyword_enum! {
    IntPredicate { Eq "eq", Ne "ne", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Sgt "sgt", Sge "sge", Slt "slt", Sle "sle", }
}

impl IntPredicate {
    /// The predicate that holds exactly when this one does not.
    pub const fn inverse(self) -> Self {
        use IntPredicate::*;
        [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt][self as usize]
    }

    /// The predicate that says the same with the operands exchanged.
    pub const fn swapped(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][self as usize]
    }

    /// The same order in the other signedness.
    pub const fn other_signedness(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Sgt, Sge, Slt, Sle, Ugt, Uge, Ult, Ule][self as usize]
    }

    pub const fn is_equality(self) -> bool {
        matches!(self, Self::Eq | Self::Ne)
    }

    pub const fn is_signed(self) -> bool {
        matches!(self, Self::Sgt | Self::Sge | Self::Slt | Self::Sle)
    }

    pub const fn holds_when_equal(self) -> bool {
        matches!(self, Self::Eq | Self::Uge | Self::Ule | Self::Sge | Self::Sle)
    }
}

keyword_enum! {
    /// The discriminant is the set of outcomes that make it true: equal 1, greater 2, less 4, unordered 8.
    FloatPredicate {
        False "false", Oeq "oeq", Ogt "ogt", Oge "oge", Olt "olt", Ole "ole", One "one", Ord "ord",
        Uno "uno", Ueq "ueq", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Une "une", True "true",
    }
}

impl FloatPredicate {
    pub const fn inverse(self) -> Self {
        Self::ALL[self as usize ^ 15]
    }

    pub const fn swapped(self) -> Self {
        let outcomes = self as usize;
        Self::ALL[outcomes & 9 | (outcomes & 2) << 1 | (outcomes & 4) >> 1]
    }
}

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
    /// The bits of the packed form that say volatile or atomic.
    pub(crate) const VOLATILE_OR_ATOMIC: u32 = 0xf << 6;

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
            | (self.volatile as u32) << 6
            | (self.ordering as u32) << 7
            | (self.failure_ordering as u32) << 10
            | (self.weak as u32) << 13
            | (self.rmw as u32) << 14
            | (self.scope.0 as u32) << 24
    }

    #[inline]
    pub(crate) const fn unpack(bits: u32) -> Self {
        Self {
            align: Align((bits & Align::PACKED_MASK) as u8),
            volatile: bits >> 6 & 1 != 0,
            ordering: Ordering::ALL[bits as usize >> 7 & 7],
            failure_ordering: Ordering::ALL[bits as usize >> 10 & 7],
            weak: bits >> 13 & 1 != 0,
            rmw: RmwOp::ALL[bits as usize >> 14 & 31],
            scope: SyncScope((bits >> 24) as u8),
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
