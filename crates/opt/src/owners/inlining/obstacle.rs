//! What can stand in the way of inlining.

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Obstacle {
    NoInline,
    Interposable,
    Recursive,
    TiedToFrame,
    ReturnsTwice,
    AddressOfBlock,
    PendingHooks,
    DynamicSlot,
    SpecialEntry,
    NoDuplicate,
    MustTail,
    Bundles,
    ConvergenceTokens,
    Funclets,
    NestedFunclets,
    TokenPad,
    BeforeFrameEscape,
    OtherConvention,
    OtherCollector,
    OtherPersonality,
    OtherExceptionType,
    OtherAttributes,
    OtherStreamingMode,
    MissingFeatures,
    WouldChangeAbi,
    CallerTravels,
    FrameTooLarge,
}

impl Obstacle {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::NoInline => "It is marked `noinline`.",
            Self::Interposable => "The linker may replace the callee.",
            Self::Recursive => "The callee calls itself.",
            Self::TiedToFrame => "The callee needs a frame of its own, as for reading variable arguments.",
            Self::ReturnsTwice => "The callee returns twice, or calls a function that does.",
            Self::AddressOfBlock => "The address of one of the callee's blocks is taken.",
            Self::PendingHooks => "The callee is yet to get its calls of the entry and exit hooks.",
            Self::DynamicSlot => "The callee has a stack allocation of varying size.",
            Self::SpecialEntry => "The callee has prologue data, or a parameter that is passed in a special way.",
            Self::NoDuplicate => "The callee has a call that must not be copied.",
            Self::MustTail => "The call, or one in the callee, is `musttail`.",
            Self::Bundles => "The call, or one in the callee, has operand bundles.",
            Self::ConvergenceTokens => {
                "The callee has convergent calls, and one of the two functions uses tokens for those."
            }
            Self::Funclets => "The call or the callee handles exceptions with funclets.",
            Self::NestedFunclets => "The callee's funclets would have to nest within the caller's.",
            Self::TokenPad => "The call unwinds to a landing pad that gives a token, which cannot be split.",
            Self::BeforeFrameEscape => "The call precedes `llvm.localescape`, which must stay in the entry block.",
            Self::OtherConvention => "The call and the callee differ in calling convention.",
            Self::OtherCollector => "The two functions differ in their garbage collector.",
            Self::OtherPersonality => "The two functions differ in their personality for exceptions.",
            Self::OtherExceptionType => "The two functions differ in the type of their landing pads.",
            Self::OtherAttributes => "The two functions differ in sanitizers, builtins or floating-point attributes.",
            Self::OtherStreamingMode => "The call switches the SME streaming mode or the ZA storage.",
            Self::MissingFeatures => "The callee may need target features that the caller lacks.",
            Self::WouldChangeAbi => {
                "With the caller's target features, a call in the callee would use other registers."
            }
            Self::CallerTravels => {
                "It waits until the caller has been forced into a function with other target features."
            }
            Self::FrameTooLarge => "The callee's frame is larger than the caller's `inline-max-stacksize`.",
        }
    }
}

/// Weighs obstacles for one call.
#[derive(Clone, Copy)]
pub(super) struct Verdict {
    pub is_forced: bool,
}

impl Verdict {
    #[inline]
    pub fn impossible_if(self, is_there: bool, obstacle: Obstacle) -> Result<(), Obstacle> {
        if is_there { Err(obstacle) } else { Ok(()) }
    }

    #[inline]
    pub fn unwise_if(self, is_there: bool, obstacle: Obstacle) -> Result<(), Obstacle> {
        self.impossible_if(is_there && !self.is_forced, obstacle)
    }
}
