//! Calls that end a function: a call to the function itself becomes a jump, and any other is marked `tail`.

mod accumulator;
mod frame;
mod marking;
mod position;
mod recursion;

pub(crate) use marking::mark_tail_calls;
pub(crate) use recursion::loop_tail_recursion;
