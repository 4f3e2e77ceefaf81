//! The Control owner: does an instruction go on, unwind, return twice, or perhaps never come back? And so, may it be
//! copied, merged with another, or run where it did not?

mod copying;
mod first_iteration;
mod flow;

pub use copying::{CopyPermit, may_call_early, may_copy, may_duplicate, may_merge};
pub use first_iteration::FirstIteration;
pub use flow::{
    always_continues, escapes_frame, guarantees_tail_calls, has_guard, is_marked_to_return_twice, is_reentrant,
    is_throwing_intrinsic, mark_second_returns, may_deoptimize, may_drop_unwind_edge, must_stay_last, returns_twice,
};
