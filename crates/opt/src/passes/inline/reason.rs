//! Why the inliner has passed a call over.

use super::limits::{MAX_CALLER_SIZE, MAX_FORCED_SIZE};
use crate::owners::Refusal;
use crate::owners::inlining::Obstacle;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reason {
    Obstacle(Obstacle),
    OtherType,
    Cycle,
    Postponed,
    CallerTooLarge,
    CallerAtLimit,
    OverBudget,
    RecursiveFrame,
    WouldMixFloats,
    HasLoop,
    OutsideLoops { size: usize },
    SeldomRuns { size: usize },
    TooCostly { size: usize },
}

impl From<Obstacle> for Reason {
    fn from(obstacle: Obstacle) -> Self {
        Self::Obstacle(obstacle)
    }
}

impl Reason {
    pub fn sentence(self) -> String {
        match self {
            Self::Obstacle(obstacle) => obstacle.sentence().into(),
            Self::OtherType => "The call and the callee differ in type.".into(),
            Self::Cycle => "It closes a cycle of calls.".into(),
            Self::Postponed => "It is inlined once the caller has been, which spares a copy.".into(),
            Self::CallerTooLarge => format!("The caller would have more than {MAX_CALLER_SIZE} instructions."),
            Self::CallerAtLimit => format!("The caller has more than {MAX_FORCED_SIZE} instructions."),
            Self::OverBudget => Refusal::OverBudget.sentence().into(),
            Self::RecursiveFrame => "The caller is recursive, and the callee has a large frame.".into(),
            Self::WouldMixFloats => {
                "The callee is strict about floating point, and the caller has plain arithmetic.".into()
            }
            Self::HasLoop => "The callee has a loop that a copy would hardly speed up. `-O3` is more eager.".into(),
            Self::OutsideLoops { size } => {
                format!("It is in no loop, and the callee has {size} instructions. `-O3` is more eager.")
            }
            Self::SeldomRuns { size } => format!("It seldom runs, and the callee has {size} instructions."),
            Self::TooCostly { size } => format!("The callee is too costly for this level: it has {size} instructions."),
        }
    }
}
