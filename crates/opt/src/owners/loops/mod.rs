//! The Loop shape owner: a loop's preheader, latches and exits, and its hints.

pub mod hints;
mod shape;

pub use shape::{LoopShape, MAX_DEPTH};
