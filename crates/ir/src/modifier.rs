//! What qualifies an operation: flags and predicates.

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
    pub const FAST: Self = Self::REASSOC
        .union(Self::NNAN)
        .union(Self::NINF)
        .union(Self::NSZ)
        .union(Self::ARCP)
        .union(Self::CONTRACT)
        .union(Self::AFN);
    /// Those that can make poison.
    pub const POISONING: Self = Self::NUW
        .union(Self::NSW)
        .union(Self::EXACT)
        .union(Self::DISJOINT)
        .union(Self::NNEG)
        .union(Self::SAMESIGN)
        .union(Self::INBOUNDS)
        .union(Self::NNAN)
        .union(Self::NINF);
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
        Self::ALL[self as usize ^ Self::True as usize]
    }

    pub const fn swapped(self) -> Self {
        let equal_or_unordered = self as usize & Self::Ueq as usize;
        let greater = self as usize & Self::Ogt as usize;
        let less = self as usize & Self::Olt as usize;
        Self::ALL[equal_or_unordered | greater << 1 | less >> 1]
    }
}
