//! `phinery cc` and `phinery c++`: clang, with phinery as its optimizer.
//!
//! No option of the user's is parsed here. Clang's driver is asked which commands it would run, and those are run in its
//! place, with each compilation cut in two around phinery. So sources, outputs, response files and dependency files mean
//! just what they mean to clang. A call that leaves phinery nothing to do is handed to clang whole.

mod clang;
mod compilation;
mod scratch;
mod threads;

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

use phinery_opt::{Options, Pipeline};
use tempfile::TempDir;

use clang::{Clang, Job, Plan};
use compilation::{Compilation, Role};
use threads::Threads;

use crate::failure::{Failure, Outcome, note};
use crate::input::Source;
use crate::output;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Arguments {
    /// Clang's arguments
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    pub arguments: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    CPlusPlus,
}

pub fn run(language: Language, arguments: &[OsString]) -> Outcome {
    let threads = Threads::from_make();
    let clang = Clang::find(language, arguments)?;
    let scratch =
        scratch::directory().map_err(|error| Failure::new(format!("cannot make a temporary directory: {error}")))?;
    let plan = clang.plan(scratch.path())?;
    let mut build = Build { scratch, threads, reasons_told: Vec::new() };
    let roles: Vec<Role> = plan.jobs.iter().map(|job| Role::of(job, arguments)).collect();
    for role in &roles {
        if let Role::NeedsLlvm { reason, source } = role {
            build.hand_over(reason, source);
        }
    }
    if !roles.iter().any(|role| matches!(role, Role::Optimize(_))) {
        drop(build);
        return clang.take_over();
    }
    clang.check_version(&plan)?;
    build.run_all(&plan, &roles)
}

struct Build {
    scratch: TempDir,
    threads: Threads,
    reasons_told: Vec<String>,
}

impl Build {
    /// As clang does, this goes on after a failure with the jobs that do not need what is missing.
    fn run_all(&mut self, plan: &Plan, roles: &[Role]) -> Outcome {
        plan.repeat_messages();
        let (mut missing, mut first_failure) = (Vec::new(), None);
        for (job, role) in plan.jobs.iter().zip(roles) {
            let status = match role {
                _ if job.arguments.iter().any(|argument| missing.contains(&argument)) => None,
                Role::Optimize(compilation) => Some(self.compile(compilation)?),
                _ => Some(run_job(job, job.command())?),
            };
            if !status.is_some_and(|status| status.success()) {
                missing.extend(job.output());
                first_failure = first_failure.or(status);
            }
        }
        Ok(first_failure.map_or(ExitCode::SUCCESS, clang::exit_code))
    }

    fn compile(&mut self, compilation: &Compilation) -> Outcome<ExitStatus> {
        let (job, bitcode) = (compilation.job, self.scratch.path().join("module.bc"));
        let status = run_job(job, compilation.front_end(&bitcode))?;
        if !status.success() {
            return Ok(status);
        }
        let is_optimized = self.optimize(compilation, &bitcode)?;
        run_job(job, compilation.back_end(&bitcode, is_optimized))
    }

    /// Optimizes the file in place, unless what is in it needs LLVM's pipeline.
    fn optimize(&mut self, compilation: &Compilation, path: &Path) -> Outcome<bool> {
        let source = Source { name: compilation.source.clone(), ..Source::read(path)? };
        let obstacle = self.threads.run(source.text.len(), || {
            let mut module = source.module()?;
            if let Some(reason) = compilation::obstacle_in(&module) {
                return Ok(Some(reason));
            }
            let in_file = |error| Failure::new(format!("{}: {error}", source.name));
            phinery_opt::run(&mut module, &Pipeline::for_level(compilation.level), Options::default())
                .map_err(in_file)?;
            output::write(Some(path), |out| phinery_bitcode::write_to(&module, out)).map(|()| None)
        })?;
        obstacle.inspect(|reason| self.hand_over(reason, &source.name));
        Ok(obstacle.is_none())
    }

    /// Says, once for each reason, that clang's own optimizer runs.
    fn hand_over(&mut self, reason: &str, source: &str) {
        if !self.reasons_told.iter().any(|told| told == reason) {
            note(format!("{reason} needs LLVM's own pipeline, so clang optimizes {source}"));
            self.reasons_told.push(reason.to_owned());
        }
    }
}

/// Runs `command` for `job`, and says what clang's driver would say if it fails.
fn run_job(job: &Job, mut command: Command) -> Outcome<ExitStatus> {
    let program = Path::new(&job.program).display();
    let status = command.status().map_err(|error| Failure::new(format!("cannot run {program}: {error}")))?;
    // The compiler has already explained an ordinary failure.
    let is_explained = job.is_compiler() && status.code() == Some(1);
    if !status.success() && !is_explained {
        Failure::new(format!("{program} failed ({status})")).report();
    }
    Ok(status)
}
