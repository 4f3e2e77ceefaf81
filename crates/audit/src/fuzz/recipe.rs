//! The ways to optimize a program. They take turns, by the program's seed.

use std::fmt;

use phinery_opt::{Level, PASSES, Pipeline};

const LEVELS: [Level; 5] = [Level::O2, Level::O1, Level::O3, Level::Os, Level::Oz];

pub enum Recipe {
    Level(Level),
    Passes(String),
}

impl Recipe {
    /// Every level, without end, from the one whose turn it is.
    pub fn levels(seed: u64) -> impl Iterator<Item = Self> {
        LEVELS.into_iter().cycle().skip(seed as usize % LEVELS.len()).map(Self::Level)
    }

    /// Any one pass, alone or on code that is in SSA form.
    pub fn single_passes(seed: u64) -> impl Iterator<Item = Self> {
        let names: Vec<_> = PASSES.iter().map(|pass| pass.name).chain(["quick"]).collect();
        let mut rng = fastrand::Rng::with_seed(seed);
        std::iter::repeat_with(move || {
            let preparation = if rng.bool() { "sroa," } else { "" };
            Self::Passes(format!("{preparation}{}", names[rng.usize(..names.len())]))
        })
    }

    pub fn pipeline(&self) -> Pipeline {
        match self {
            Self::Level(level) => Pipeline::for_level(*level),
            Self::Passes(passes) => Pipeline::parse(passes).expect("the passes come from the table"),
        }
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Level(level) => write!(f, "-{level:?}"),
            Self::Passes(passes) => write!(f, "-passes={passes}"),
        }
    }
}
