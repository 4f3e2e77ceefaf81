//! The sizes at which the inliner stops.

/// A callee with more instructions does not shrink its caller, however little they cost.
pub(super) const MAX_TRIVIAL_SIZE: usize = 32;
/// Only callees that shrink it, and `alwaysinline` ones, go into a function with more instructions than this.
pub(super) const MAX_CALLER_SIZE: usize = 60_000;
/// And nothing goes into one with more than this, so that nested `alwaysinline` cannot exhaust memory.
pub(super) const MAX_FORCED_SIZE: usize = 2_000_000;
/// A function with more instructions is seldom inlined at several calls.
pub(super) const MAX_COPIED_SIZE: usize = 100;
/// A chain of large functions is cut after this many, since each copies all that came before.
pub(super) const MAX_NESTING: u32 = 16;
