//! The names of the reasons for which an owner says no.

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Refusal {
    MayBeDead,
    MayBeFreed,
    MayBeOutOfBounds,
    Sanitized,
    Ordered,
    MayBeWritten,
    MayBeRead,
    MayBeShared,
    WouldRetype,
    NotOwnSlot,
    OtherAddressSpace,
    NoLibrary,
    MayFail,
    NotRelocated,
    LosesProvenance,
    LosesBits,
    SpreadsPoison,
    MayNotComeBack,
    MayUnwind,
    HasEffects,
    Unique,
    ForbiddenByHint,
    TooManyQuestions,
    OverBudget,
}

impl Refusal {
    /// What `phinery explain` says.
    pub fn sentence(self) -> &'static str {
        match self {
            Self::MayBeDead => "The stack slot may be outside its lifetime there.",
            Self::MayBeFreed => "A call on the way there may have freed the memory.",
            Self::MayBeOutOfBounds => "It may not run, and its address is not known to be valid.",
            Self::Sanitized => "A sanitizer would check an access that the program does not make.",
            Self::Ordered => "It is volatile or atomic.",
            Self::MayBeWritten => "Something else may write the same memory.",
            Self::MayBeRead => "Something else may read the same memory.",
            Self::MayBeShared => "It may not run, and another thread could see a store that the program does not make.",
            Self::WouldRetype => "A store also sets the type of its memory, which another access may see or change.",
            Self::NotOwnSlot => "The memory is not a whole stack slot whose uses are all in sight.",
            Self::OtherAddressSpace => "The library cannot reach this address space.",
            Self::NoLibrary => "The function may not call the library.",
            Self::MayFail => "The allocation may have to fail.",
            Self::NotRelocated => "A table of addresses would not be relocated on this target.",
            Self::LosesProvenance => "An equal pointer need not point into the same object.",
            Self::LosesBits => "The floating-point type would not keep these bits.",
            Self::SpreadsPoison => "Poison in one lane would spread to its neighbours.",
            Self::MayNotComeBack => "Something on the way may unwind, crash or never come back.",
            Self::MayUnwind => "An exception may come this way.",
            Self::HasEffects => "It may not run, and it can trap or has an effect.",
            Self::Unique => "It holds something of which there can be no second copy.",
            Self::ForbiddenByHint => "A hint on the loop forbids it.",
            Self::TooManyQuestions => "The search for an answer has reached its limit.",
            Self::OverBudget => "The function has grown as much as its budget allows.",
        }
    }
}

#[inline]
pub fn require(condition: bool, otherwise: Refusal) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(otherwise) }
}
