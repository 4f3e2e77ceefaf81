//! The levels of optimization.

/// From the levels for speed to those for size.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Level {
    O0,
    O1,
    O2,
    O3,
    Os,
    Oz,
}
