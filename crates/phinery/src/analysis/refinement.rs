//! Proving that one function refines another.

use std::fmt;
use std::time::Duration;

use crate::{Error, ErrorKind, Function, Result};

/// Asks an SMT solver whether one function may stand for another: on every input for which the source is defined, whatever
/// the target may do is something that the source may do.
///
/// ```
/// use phinery::{Checker, Module, Verdict};
///
/// let module = Module::parse(
///     "define i8 @src(i8 %x) { %y = mul i8 %x, 2  ret i8 %y }  define i8 @tgt(i8 %x) { %y = shl i8 %x, 1  ret i8 %y }",
/// )?;
/// let [source, target] = [0, 1].map(|index| module.functions().nth(index).unwrap());
/// assert_eq!(Checker::default().check(source, target)?, Verdict::Proved);
/// # Ok::<(), phinery::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Checker {
    /// A command that reads SMT-LIB on its standard input. The default is `z3`.
    pub solver: String,
    /// The solver's time for one pair of functions.
    pub timeout: Duration,
    /// How often a loop may go round when that depends on the input.
    pub unroll: u32,
}

/// What a [`Checker`] has found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The target refines the source.
    Proved,
    /// It does not. This tells of an input, and of what each does with it.
    Refuted(String),
    /// With the reason, as words that follow "unknown".
    Unknown(String),
}

impl Default for Checker {
    fn default() -> Self {
        let options = phinery_check::Options::default();
        Self { solver: "z3".into(), timeout: options.timeout, unroll: options.unroll }
    }
}

impl Checker {
    /// The functions may be in different modules. It is an error if the solver cannot be run.
    pub fn check(&self, source: Function<'_>, target: Function<'_>) -> Result<Verdict> {
        let options = phinery_check::Options {
            solver: phinery_check::Solver::new(&self.solver),
            timeout: self.timeout,
            unroll: self.unroll,
        };
        let [source, target] = [source, target].map(|each| phinery_check::Function {
            module: each.scope.module,
            id: each.id,
            body: each.body,
        });
        let verdict =
            phinery_check::check(source, target, &options).map_err(|error| Error::new(ErrorKind::NotFound, error))?;
        Ok(match verdict {
            phinery_check::Verdict::Proved => Verdict::Proved,
            phinery_check::Verdict::Refuted(counterexample) => Verdict::Refuted(counterexample.to_string()),
            phinery_check::Verdict::Unknown(reason) => Verdict::Unknown(reason),
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Proved => f.write_str("proved"),
            Self::Refuted(counterexample) => write!(f, "refuted: {counterexample}"),
            Self::Unknown(reason) => write!(f, "unknown {reason}"),
        }
    }
}
