//! `phinery cc` and `phinery c++`: clang's front end, with phinery as its optimizer and code generator.
//!
//! Clang's driver decides what the user's options mean. For the usual call it says so as it runs the front end (`direct`).
//! For any other it is asked which commands it would run, and those are run in its place, with each compilation cut in two
//! around phinery. A call that leaves phinery nothing to do is handed to clang whole.

mod clang;
mod compilation;
mod direct;
mod generator;
mod handover;
mod jobs;
mod link;
mod remarks;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Output, Stdio};

use bstr::ByteSlice;
use phinery_ir::Module;
use phinery_opt::{Error, Options, Pipeline};
use tempfile::TempDir;

pub use clang::Clang;
use clang::Plan;
use compilation::{Compilation, NO_PASSES, Role};
use generator::Generator;
use handover::Reason;
use remarks::MissedLoops;

use crate::backend::Backend;
use crate::bisect::trial::{Share, Treatment, Trial};
use crate::failure::{Failure, Outcome, note, say};
use crate::input::Source;
use crate::threads::Threads;
use crate::{crash, needs_llvm, process, temporary};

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

/// Runs one of the programs that come with clang.
pub fn run_tool(name: &str, arguments: &[OsString]) -> Outcome {
    let mut question = Clang::find(Language::C, &[])?.captured_command();
    let answer = process::capture(question.arg(format!("-print-prog-name={name}")))?;
    process::replace_with(Command::new(&*answer.stdout.trim_ascii().to_os_str_lossy()).args(arguments))
}

pub fn run(language: Language, arguments: &[OsString]) -> Outcome {
    let threads = Threads::from_make();
    let clang = Clang::find(language, arguments)?;
    if arguments.iter().any(|argument| argument == "--version") {
        return clang.print_version();
    }
    if direct::is_unoptimized(arguments) {
        return clang.take_over();
    }
    let scratch = temporary::directory().map_err(temporary::cannot_use)?;
    let mut build = Build { scratch, threads, reasons_told: Vec::new() };
    if let Some(front_end) = direct::run(&clang, arguments, build.scratch.path())
        && let Some(status) = build.go_on_from(front_end, arguments)?
    {
        return Ok(process::exit_code(status));
    }
    let plan = clang.plan(build.scratch.path())?;
    let roles: Vec<Role> = plan.jobs.iter().map(|job| Role::of(job, arguments)).collect();
    for role in &roles {
        if let Role::NeedsLlvm { reason, source } = role {
            build.hand_over(reason, source);
        }
    }
    if roles.iter().all(|role| matches!(role, Role::Other | Role::NeedsLlvm { .. })) {
        drop(build);
        return clang.take_over();
    }
    clang.check_version(&plan)?;
    build.run_all(&clang, &plan, &roles)
}

struct Build {
    scratch: TempDir,
    threads: Threads,
    reasons_told: Vec<Reason>,
}

/// How far phinery has taken a module.
enum Progress {
    Untouched(Reason),
    /// A trial has run some of the passes, and LLVM's are to follow.
    Begun(Vec<u8>),
    /// With what has kept it from the object, if that is worth a note.
    Optimized(Vec<u8>, Option<String>),
    Object(Vec<u8>),
}

impl Build {
    /// As clang does, this goes on after a failure with the jobs that do not need what is missing.
    fn run_all(&mut self, clang: &Clang<'_>, plan: &Plan, roles: &[Role]) -> Outcome {
        plan.repeat_messages();
        let mut missing = Vec::new();
        let mut first_failure = None;
        for (job, role) in plan.jobs.iter().zip(roles) {
            let status = match role {
                _ if job.arguments.iter().any(|argument| missing.contains(&argument)) => None,
                Role::Optimize(compilation) => Some(self.compile(compilation)?),
                Role::Defer => Some(jobs::run(job, job.command().arg(NO_PASSES))?),
                Role::Link => Some(link::run(job, clang, &self.threads, self.scratch.path())?),
                _ => Some(jobs::run(job, &mut job.command())?),
            };
            if !status.is_some_and(|status| status.success()) {
                missing.extend(job.output());
                first_failure = first_failure.or(status);
            }
        }
        Ok(first_failure.map_or(ExitCode::SUCCESS, process::exit_code))
    }

    /// Finishes the job whose front end has run, unless that was not what the job needs.
    fn go_on_from(&mut self, front_end: direct::FrontEnd, arguments: &[OsString]) -> Outcome<Option<ExitStatus>> {
        let direct::FrontEnd { job, run, bitcode } = front_end;
        match Role::of(&job, arguments) {
            Role::Optimize(compilation) if has_failed_on_assembly(&run) => {
                self.start_again(&compilation, &Input::File, &Reason::Assembly).map(Some)
            }
            Role::Optimize(_) | Role::Defer if !run.status.success() => jobs::fail(&job, &run).map(Some),
            Role::Optimize(compilation) => self.finish(&compilation, &run, bitcode, Input::File).map(Some),
            Role::Defer => jobs::deliver(&job, &run, &bitcode).map(Some),
            _ => Ok(None),
        }
    }

    fn compile(&mut self, compilation: &Compilation) -> Outcome<ExitStatus> {
        let path = self.scratch.path().join("module.bc");
        let input = Input::of(compilation, self.scratch.path()).map_err(temporary::cannot_use)?;
        let front_end = process::capture(compilation.front_end(&path).stdin(input.open()?))?;
        if has_failed_on_assembly(&front_end) && input != Input::Consumed {
            return self.start_again(compilation, &input, &Reason::Assembly);
        }
        if !front_end.status.success() {
            return jobs::fail(compilation.job, &front_end);
        }
        self.finish(compilation, &front_end, fs::read(path).map_err(temporary::cannot_use)?, input)
    }

    /// Nothing is printed before it is clear that clang need not start again, so nothing is printed twice.
    fn finish(
        &mut self,
        compilation: &Compilation,
        front_end: &Output,
        bitcode: Vec<u8>,
        input: Input,
    ) -> Outcome<ExitStatus> {
        let job = compilation.job;
        let source = Source { name: compilation.source.clone(), text: bitcode };
        let (bitcode, reason, lack) = match self.translate(compilation, &source)? {
            Progress::Untouched(reason) => (source.text, Some(reason), None),
            Progress::Begun(bitcode) => (bitcode, Some(Reason::Trial), None),
            Progress::Optimized(bitcode, lack) => (bitcode, None, lack),
            Progress::Object(bytes) => return jobs::deliver(job, front_end, &bytes),
        };
        let path = self.scratch.path().join("module.bc");
        let back_end = fs::write(&path, bitcode).and_then(|()| compilation.back_end(&path, reason.is_none()));
        let back_end = process::capture(&mut back_end.map_err(temporary::cannot_use)?)?;

        if has_new_diagnostic(&back_end, front_end) && input != Input::Consumed {
            return self.start_again(compilation, &input, &reason.unwrap_or(Reason::Diagnostic));
        }
        jobs::relay(job, front_end)?;
        if let Some(reason) = reason {
            self.hand_over(&reason, &compilation.source);
        }
        if let Some(lack) = lack {
            note(format!("{lack}, so clang generates the code of {}", compilation.source));
        }
        jobs::relay(job, &back_end)
    }

    /// Has clang compile the source in one run.
    fn start_again(&mut self, compilation: &Compilation, input: &Input, reason: &Reason) -> Outcome<ExitStatus> {
        let job = compilation.job;
        let status = jobs::run(job, job.command().stdin(input.open()?))?;
        if status.success() {
            self.hand_over(reason, &compilation.source);
        }
        Ok(status)
    }

    fn translate(&self, compilation: &Compilation, source: &Source) -> Outcome<Progress> {
        let generator = Generator::of(compilation.job, compilation.options)?;
        self.threads.run(source.text.len(), || optimize_and_generate(self, compilation, source, generator))
    }

    /// Takes a module that a trial has optimized as far as the treatment says.
    fn end_treatment(
        &self,
        trial: &Trial,
        treatment: Treatment,
        compilation: &Compilation,
        module: &Module,
        generator: Generator,
    ) -> Outcome<Progress> {
        match (treatment, generator) {
            (Treatment::Passes(_), _) => Ok(Progress::Begun(phinery_bitcode::encode(module))),
            (Treatment::Functions(_), Generator::Clang(lack)) => {
                Ok(Progress::Optimized(phinery_bitcode::encode(module), lack))
            }
            (Treatment::Functions(count), Generator::Own(options)) => {
                let llvm = link::ClangsLlvm::new(compilation.job.program.as_ref(), self.scratch.path(), options)?;
                let backend = Backend { level: compilation.level, options, threads: &self.threads, llvm: &llvm };
                trial.generate(&backend, module, count).map(Progress::Object)
            }
        }
    }

    /// Says, once for each reason, that clang's own optimizer runs.
    fn hand_over(&mut self, reason: &Reason, source: &str) {
        if !self.reasons_told.contains(reason) {
            note(format!("{reason}, so clang optimizes {source}"));
            self.reasons_told.push(reason.clone());
        }
    }
}

fn optimize_and_generate(
    build: &Build,
    compilation: &Compilation,
    source: &Source,
    generator: Generator,
) -> Outcome<Progress> {
    let mut module = match source.module() {
        Ok(module) => module.into_internal(),
        // A reader's panic is phinery's fault, and must not pass for clang's.
        Err(failure) if crash::has_panicked() => return Err(failure),
        Err(_) => return Ok(Progress::Untouched(Reason::InvalidModule)),
    };
    if let Some(feature) = needs_llvm::feature_of(&module) {
        return Ok(Progress::Untouched(Reason::Feature(feature)));
    }
    let missed = MissedLoops::default();
    let options = Options {
        vectorizes_only_on_request: !compilation.job.has("-vectorize-loops"),
        packs_no_lanes: !compilation.job.has("-vectorize-slp"),
        observer: remarks::are_wanted(compilation.job).then_some(&missed as _),
        ..Options::default()
    };
    if let Some(trial) = Trial::current() {
        match trial.share_of(&module)? {
            Share::Nothing => return Ok(Progress::Untouched(Reason::Trial)),
            Share::Part(treatment) => {
                trial.optimize(&mut module, compilation.level, options, treatment)?;
                return build.end_treatment(&trial, treatment, compilation, &module, generator);
            }
            Share::All => {}
        }
    }
    match phinery_opt::run(&mut module, &Pipeline::for_level(compilation.level), options) {
        Ok(_) => say(missed.into_text()),
        Err(Error::Unsupported(_)) => return Ok(Progress::Untouched(Reason::Feature("this kind of coroutine"))),
        Err(fault) => return Err(Failure::new(format!("{}: {fault}", source.name))),
    }
    let lack = match generator {
        Generator::Clang(lack) => lack,
        Generator::Own(options) => match phinery_codegen::compile(&module, &options) {
            Ok(compiled) if compiled.remarks.is_empty() => return Ok(Progress::Object(compiled.object.to_bytes())),
            // Only clang knows whether the warning is on.
            Ok(_) => None,
            Err(refusal) => Some(format!("phinery {refusal}")),
        },
    };
    Ok(Progress::Optimized(phinery_bitcode::encode(&module), lack))
}

/// How clang can read a source a second time.
#[derive(PartialEq)]
enum Input {
    File,
    /// From this copy of standard input.
    Saved(PathBuf),
    /// It cannot: the source is a pipe.
    Consumed,
}

impl Input {
    fn of(compilation: &Compilation, scratch: &Path) -> io::Result<Self> {
        if compilation.reads_standard_input() {
            let copy = scratch.join("stdin");
            io::copy(&mut io::stdin(), &mut File::create(&copy)?)?;
            return Ok(Self::Saved(copy));
        }
        Ok(if compilation.path.exists() && !compilation.path.is_file() { Self::Consumed } else { Self::File })
    }

    /// The standard input for a run that reads the source.
    fn open(&self) -> Outcome<Stdio> {
        match self {
            Self::Saved(copy) => File::open(copy).map(Stdio::from).map_err(temporary::cannot_use),
            Self::File | Self::Consumed => Ok(Stdio::inherit()),
        }
    }
}

/// Was it assembly at file scope that stopped the front end? Clang may yet accept that when it writes an object.
fn has_failed_on_assembly(front_end: &Output) -> bool {
    !front_end.status.success() && front_end.stderr.contains_str("<inline asm>")
}

/// Has the back end failed, or given a warning that is not about the options, which both runs have?
fn has_new_diagnostic(back_end: &Output, front_end: &Output) -> bool {
    let is_new = |line: &[u8]| line.contains_str("warning: ") && !front_end.stderr.contains_str(line);
    !back_end.status.success() || back_end.stderr.lines().any(is_new)
}
