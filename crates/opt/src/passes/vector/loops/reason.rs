//! Why a loop stays scalar.

use crate::owners::Refusal;

#[derive(Clone, Copy, Debug)]
pub enum Reason {
    Refused(Refusal),
    NotRequested,
    Cold,
    Shape,
    TooLarge,
    Call,
    Operation,
    Type,
    NoCount,
    Branches,
    IrregularAddress,
    FixedStore,
    ConditionalStride,
    MayBeUnreadable,
    SearchSignals,
    Carried,
    FloatOrder,
    Dependence,
    TooManyTests,
    FewTrips,
    NoInstruction,
    NoGain,
    BetterPacked,
    SumsSideBySide,
}

impl From<Refusal> for Reason {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl Reason {
    /// What `phinery explain` says.
    pub fn sentence(self) -> &'static str {
        match self {
            Self::Refused(refusal) => refusal.sentence(),
            Self::NotRequested => "With these options a loop is vectorized only if a hint asks for that.",
            Self::Cold => "It is expected to run seldom.",
            Self::Shape => "It has several back edges, or a cycle inside.",
            Self::TooLarge => "It is too large.",
            Self::Call => "It calls a function that has no vector form.",
            Self::Operation => "It has an operation that may trap, or that has no vector form.",
            Self::Type => "It computes with a type that no lane can hold.",
            Self::NoCount => "The number of its iterations is not known when it starts.",
            Self::Branches => "It has too many branches.",
            Self::IrregularAddress => "An address does not move by a fixed step.",
            Self::FixedStore => "It stores to one address, and not just the running value of a reduction.",
            Self::ConditionalStride => "An access that may not run does not move by its own size.",
            Self::MayBeUnreadable => "It may leave early, and the memory after that point is not known to be readable.",
            Self::SearchSignals => "Iterations after the one that leaves it could raise floating-point exceptions.",
            Self::Carried => "An iteration needs a value of the one before that is no counter, reduction or copy.",
            Self::FloatOrder => "It combines floats in an order that its flags do not allow to be changed.",
            Self::Dependence => {
                "An iteration accesses memory that the one before has just accessed, and one of them writes it."
            }
            Self::TooManyTests => "Ruling out that its arrays overlap would take too many tests.",
            Self::FewTrips => "It runs too few times.",
            Self::NoInstruction => "The target has no vector instruction for one of its operations.",
            Self::BetterPacked => "Each iteration has enough adjacent accesses to fill vectors by itself.",
            Self::SumsSideBySide => "Its sums must be added in order, and are enough to fill a vector side by side.",
            Self::NoGain => "Vector code would cost about as much, or more.",
        }
    }
}

pub fn ensure(condition: bool, otherwise: Reason) -> Result<(), Reason> {
    if condition { Ok(()) } else { Err(otherwise) }
}
