//! Ends a job as clang's driver would: with its messages, its output file, and a word on a failure.

use std::fs;
use std::process::{Command, ExitStatus, Output};

use super::clang::Job;
use crate::failure::{Failure, Outcome, say};
use crate::{output, process};

pub fn run(job: &Job, command: &mut Command) -> Outcome<ExitStatus> {
    let status = process::status_of(command)?;
    explain_failure(job, status);
    Ok(status)
}

/// Prints what a captured run has printed.
pub fn relay(job: &Job, run: &Output) -> Outcome<ExitStatus> {
    say(&run.stderr);
    output::print(&run.stdout)?;
    explain_failure(job, run.status);
    Ok(run.status)
}

/// Writes a job's result, after what its front end has said.
pub fn deliver(job: &Job, front_end: &Output, result: &[u8]) -> Outcome<ExitStatus> {
    let status = relay(job, front_end)?;
    output::write(job.output_file().as_deref(), |out| out.write_all(result)).map(|()| status)
}

/// As with clang, no stale result stays behind for a build to pick up.
pub fn fail(job: &Job, front_end: &Output) -> Outcome<ExitStatus> {
    if let Some(stale) = job.output_file().filter(|path| path.is_file()) {
        let _ = fs::remove_file(stale);
    }
    relay(job, front_end)
}

pub fn explain_failure(job: &Job, status: ExitStatus) {
    // The compiler has already explained an ordinary failure.
    let is_explained = job.is_compiler() && status.code() == Some(1);
    if !status.success() && !is_explained {
        Failure::new(format!("{} failed ({status})", job.program.display())).report();
    }
}
