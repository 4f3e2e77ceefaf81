//! What the walk keeps about floating point.

use std::cell::{Cell, OnceCell};

use phinery_ir::{Block, Constraint, ExceptionBehaviour, Inst, Rounding, Row, Value};
use rustc_hash::FxHashMap;

use crate::owners::environment::{self, Mode, State, States, Survey};
use crate::unit::{Remarks, Unit};

/// How the default environment treats a plain operation.
pub const DEFAULT: Constraint =
    Constraint { rounding: Some(Rounding::NearestEven), exceptions: ExceptionBehaviour::Ignore, is_signalling: false };

/// How many of the newest tests are looked at.
pub const MAX_TESTS: usize = 24;

pub struct Floats<'a> {
    pub survey: &'a Survey,
    /// Only in a strict function.
    pub strict: Option<Box<Strict>>,
    /// Those that dominate the walk's place come last.
    pub tests: Vec<Test>,
    pub keeps_subnormals: OnceCell<bool>,
    pub remarks: Remarks<'a>,
    /// The first thing that has stood in the way of simplifying the current operation.
    pub obstacle: Cell<Option<&'static str>>,
}

pub struct Strict {
    pub states: States,
    /// The state at the walk's place, if that is in this block.
    pub here: Option<(Block, State)>,
    pub numbers: FxHashMap<Key, Inst>,
}

/// What equal constrained operations share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    pub row: Row,
    /// For an intrinsic that has no plain twin.
    pub callee: Option<Value>,
    pub is_signalling: bool,
    pub mode: Option<Mode>,
    /// Where it matters that no flag was cleared between the two.
    pub flags: Option<environment::Event>,
}

impl<'a> Floats<'a> {
    #[inline]
    pub fn new(unit: &Unit<'a>) -> Self {
        let states = || States::of(unit.floats, unit.program, unit.attrs, unit.body);
        let strict = || Box::new(Strict { states: states(), here: None, numbers: FxHashMap::default() });
        Self {
            survey: unit.floats,
            strict: environment::is_strict(unit.cx(), unit.attrs).then(strict),
            tests: Vec::new(),
            keeps_subnormals: OnceCell::new(),
            remarks: unit.remarks,
            obstacle: Cell::new(None),
        }
    }

    /// Returns `holds`, and if it does not, keeps the reason for a remark.
    pub fn require(&self, holds: bool, obstacle: &'static str) -> bool {
        if !holds {
            self.obstacle.set(self.obstacle.get().or(Some(obstacle)));
        }
        holds
    }

    #[inline]
    pub fn is_strict(&self) -> bool {
        self.strict.is_some()
    }
}

/// A comparison or an `llvm.is.fpclass`, and the values of which its answer says something.
pub struct Test {
    pub inst: Inst,
    pub subjects: [Value; 3],
}
