//! Internal to phinery: what can be known about a function without changing it.

mod cache;
mod dominators;
pub mod graph;
mod loops;
mod verify;

pub use cache::Analyses;
pub use dominators::{Dominators, IteratedFrontier, PostDominators};
pub use graph::Loop;
pub use loops::Loops;
pub use verify::{Fault, Place, verify, verify_function, verify_types};
