//! `-Rpass-missed=loop-vectorize`: says why each loop stays scalar, in the form of clang's own remarks.

use std::sync::{Mutex, PoisonError};

use phinery_ir::{Body, GlobalId, Module};
use phinery_opt::{Observer, Remark, Topic};

use super::clang::Job;
use crate::place::Place;

pub const OPTION: &str = "-Rpass-missed=loop-vectorize";

/// Of the option and those that undo it, the last counts.
pub fn are_wanted(job: &Job) -> bool {
    const DECIDING: [&str; 3] = [OPTION, "-Rno-pass-missed", "-Rno-everything"];
    let last = job.arguments.iter().rfind(|&word| DECIDING.iter().any(|option| word == option));
    last.is_some_and(|word| word == OPTION)
}

/// Each remark with its place. Without one it has the name of its function.
#[derive(Default)]
pub struct MissedLoops(Mutex<Vec<(Result<Place, String>, String)>>);

impl Observer for MissedLoops {
    fn hear_remarks(&self, _pass: &str, module: &Module, function: GlobalId, before: &Body, remarks: &[Remark]) {
        let mut heard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for remark in remarks.iter().filter(|remark| remark.topic == Topic::Vector) {
            let name = || String::from_utf8_lossy(module.name(function)).into_owned();
            heard.push((Place::of(&module.cx, before, remark.inst).ok_or_else(name), remark.reason.clone()));
        }
    }
}

impl MissedLoops {
    /// One line for each loop and reason, in the order of the source. The copies of a loop share theirs.
    pub fn into_text(self) -> String {
        let mut heard = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        heard.sort();
        heard.dedup();
        let line = |(place, reason): (Result<Place, String>, String)| {
            let place = place.map_or_else(|function| function, |place| place.to_string());
            format!("{place}: remark: loop not vectorized: {reason} [{OPTION}]\n")
        };
        heard.into_iter().map(line).collect()
    }
}
