//! Internal to phinery: refinement queries for an SMT solver.
//!
//! A target refines a source if, for every input on which the source has no undefined behaviour,
//! whatever the target may do is something that the source may do. [`check`] runs both functions
//! symbolically and asks the solver for an input on which that fails.
//!
//! The model has limits, and keeps track of them as conditions on the input. A proof must cover every
//! input, and a counterexample must stay clear of every limit. What is left between is `Unknown`.

pub mod counts;
mod encode;
mod memory;
mod refine;
pub mod rules;
mod smt;

use std::fmt;
use std::time::Duration;

use phinery_ir::{Body, GlobalId, Module};

pub use refine::{Counterexample, check};
pub use smt::{Solver, SolverError};

/// A function to check. The body need not be the one in the module.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub module: &'a Module,
    pub id: GlobalId,
    pub body: &'a Body,
}

impl<'a> Function<'a> {
    /// The function as the module defines it, if it does.
    pub fn of(module: &'a Module, id: GlobalId) -> Option<Self> {
        Some(Self { module, id, body: module.body(id)? })
    }

    fn convention(&self) -> Option<phinery_ir::CallingConvention> {
        self.module.global(self.id).as_function().map(|function| function.convention)
    }

    fn attrs(&self) -> phinery_ir::AttrList {
        self.module.global(self.id).as_function().map(|function| function.attrs).unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    pub solver: Solver,
    /// The solver's time for one pair of functions.
    pub timeout: Duration,
    /// How often a loop may go round when that depends on the input.
    pub unroll: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self { solver: Solver::default(), timeout: Duration::from_secs(10), unroll: 4 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Proved,
    Refuted(Counterexample),
    /// With the reason, as words that follow "unknown".
    Unknown(String),
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Proved => f.write_str("proved"),
            Verdict::Refuted(counterexample) => write!(f, "refuted: {counterexample}"),
            Verdict::Unknown(reason) => write!(f, "unknown {reason}"),
        }
    }
}

/// The function uses this, and the checker has no model of it at all.
struct Unsupported(String);

impl From<&str> for Unsupported {
    fn from(what: &str) -> Self {
        Unsupported(what.into())
    }
}
