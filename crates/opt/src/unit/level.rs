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

impl Level {
    /// By what follows `-O`.
    pub fn from_name(name: &str) -> Option<Self> {
        let levels =
            [("0", Self::O0), ("1", Self::O1), ("2", Self::O2), ("3", Self::O3), ("s", Self::Os), ("z", Self::Oz)];
        levels.into_iter().find(|&(known, _)| known == name).map(|(_, level)| level)
    }
}
