//! `phinery opt --check`: asks the solver whether each pass has kept each function's meaning.

use std::collections::BTreeMap;
use std::sync::Mutex;

use phinery::{Checker, Error, ErrorKind, Function, Result, Verdict};

use crate::failure::say;

/// How many reasons for an unknown verdict are listed.
const REASONS_SHOWN: usize = 5;

pub struct Tally {
    checker: Checker,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    proved: usize,
    unknown: BTreeMap<String, usize>,
    module_passes: usize,
}

impl Tally {
    pub fn new(checker: Checker) -> Self {
        Self { checker, counts: Mutex::default() }
    }

    fn counts(&self) -> std::sync::MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Fails, with the counterexample and both versions of the function, if `after` does not refine `before`.
    pub fn after_function(&self, before: Function<'_>, after: Function<'_>) -> Result<()> {
        let [old, new] = [before, after].map(|function| function.to_string());
        if old == new {
            return Ok(());
        }
        match self.checker.check(before, after)? {
            Verdict::Proved => self.counts().proved += 1,
            Verdict::Unknown(reason) => *self.counts().unknown.entry(reason).or_default() += 1,
            Verdict::Refuted(counterexample) => {
                return Err(Error::new(ErrorKind::Pass, format!("{counterexample}\n\nbefore:{old}\nafter:{new}")));
            }
        }
        Ok(())
    }

    /// What a pass does to the module as a whole is not a refinement of each function on its own.
    pub fn after_module(&self) {
        self.counts().module_passes += 1;
    }

    pub fn report(&self) {
        let counts = self.counts();
        let mut reasons: Vec<_> = counts.unknown.iter().collect();
        reasons.sort_by_key(|&(_, &count)| std::cmp::Reverse(count));
        let unknown: usize = counts.unknown.values().sum();
        say(format!(
            "changes to functions: {} proved, {unknown} unknown; module passes, not checked: {}\n",
            counts.proved, counts.module_passes
        ));
        reasons.iter().take(REASONS_SHOWN).for_each(|(reason, count)| say(format!("{count:6} unknown {reason}\n")));
    }
}
