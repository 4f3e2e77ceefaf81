//! What can be known about a function without changing it. Each analysis borrows its function, so it cannot outlive a change.

mod aliases;
mod evolution;
mod expansion;
mod flow;
mod ranges;
mod refinement;

pub use self::aliases::Aliases;
pub use self::evolution::{Evolution, Expr, TripCount};
pub use self::flow::{Dominators, Loop, Loops, PostDominators, Users};
pub use self::ranges::{Facts, Ranges};
pub use self::refinement::{Checker, Verdict};
