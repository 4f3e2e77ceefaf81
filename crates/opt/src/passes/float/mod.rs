//! Strict floating point, outside the `simplify` walk.
//!
//! Invariant: a function is `strictfp` and all its arithmetic is constrained, or it is not and none is. `prepare`
//! makes that so, and the inliner keeps it so.

mod mixing;
mod roots;

pub use mixing::{Mixing, finish, prepare};
pub(crate) use roots::split_roots;
