//! `phinery check`: does the target refine the source?

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use phinery_check::{Function, Options, Solver, Verdict, check};
use phinery_ir::Module;

use crate::failure::{Failure, Outcome, warn};
use crate::{input, output};

const REFUTED: u8 = 1;
const COULD_NOT_CHECK: u8 = 2;
const UNKNOWN: u8 = 3;

/// Prove that one function refines another
///
/// Exits with 0 if all is proved, 1 if something is refuted, 2 if an input or the solver cannot be used, and 3 if
/// something stays unknown.
#[derive(clap::Args)]
pub struct Arguments {
    /// A module with `@src` and `@tgt`; or, beside TARGET, the source module
    source: PathBuf,
    /// A module whose functions should refine their namesakes in SOURCE
    target: Option<PathBuf>,
    #[command(flatten)]
    solver: SolverArguments,
    /// Check only the function of this name
    #[arg(long, value_name = "NAME", requires = "target")]
    function: Option<String>,
}

#[derive(clap::Args)]
pub struct SolverArguments {
    /// The solver's time for each function
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    timeout: Duration,
    /// How often a loop may go round when that depends on the input
    #[arg(long, value_name = "N", default_value_t = Options::default().unroll)]
    unroll: u32,
    /// A command that reads SMT-LIB on its standard input
    #[arg(long, value_name = "COMMAND", default_value = "z3")]
    solver: String,
}

impl SolverArguments {
    pub fn options(&self) -> Options {
        Options { solver: Solver::new(&self.solver), timeout: self.timeout, unroll: self.unroll }
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    const A_YEAR: f64 = 365.0 * 24.0 * 3600.0;
    let seconds = text.parse::<f64>().ok().filter(|&seconds| seconds > 0.0);
    seconds.map(|seconds| Duration::from_secs_f64(seconds.min(A_YEAR))).ok_or("expected a positive number of seconds")
}

fn could_not_check(message: impl std::fmt::Display) -> Failure {
    Failure::new(message).with_code(COULD_NOT_CHECK)
}

fn load(path: &Path) -> Outcome<Module> {
    input::load(path).map_err(|failure| failure.with_code(COULD_NOT_CHECK))
}

fn defined<'a>(module: &'a Module, name: &[u8]) -> Option<Function<'a>> {
    Function::of(module, module.find(name)?)
}

pub fn run(arguments: Arguments) -> Outcome {
    let (source, target) = (load(&arguments.source)?, arguments.target.as_deref().map(load).transpose()?);
    let pairs = match &target {
        Some(target) => namesakes(&source, target, arguments.function.as_deref())?,
        None => {
            let missing = || could_not_check("a module on its own must define `@src` and `@tgt`");
            vec![defined(&source, b"src").zip(defined(&source, b"tgt")).ok_or_else(missing)?]
        }
    };
    let options = arguments.solver.options();
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}").expect("the template is valid");
    let progress = ProgressBar::new(pairs.len() as u64).with_style(style);
    let (mut proved, mut refuted, mut unknown) = (0, 0, 0);
    for &(source, target) in &pairs {
        let name = String::from_utf8_lossy(target.module.name(target.id));
        progress.set_message(name.to_string());
        let verdict =
            check(source, target, &options).inspect_err(|_| progress.finish_and_clear()).map_err(could_not_check)?;
        *match verdict {
            Verdict::Proved => &mut proved,
            Verdict::Refuted(_) => &mut refuted,
            Verdict::Unknown(_) => &mut unknown,
        } += 1;
        progress.suspend(|| output::write(None, |out| writeln!(out, "@{name}: {verdict}")))?;
        progress.inc(1);
    }
    progress.finish_and_clear();
    if pairs.len() > 1 {
        output::write(None, |out| writeln!(out, "{proved} proved, {refuted} refuted, {unknown} unknown"))?;
    }
    Ok(match (refuted, unknown) {
        (0, 0) => ExitCode::SUCCESS,
        (0, _) => UNKNOWN.into(),
        _ => REFUTED.into(),
    })
}

fn namesakes<'a>(
    source: &'a Module,
    target: &'a Module,
    only: Option<&str>,
) -> Outcome<Vec<(Function<'a>, Function<'a>)>> {
    let only = only.map(|name| name.strip_prefix('@').unwrap_or(name).as_bytes());
    let mut pairs = Vec::new();
    for (id, body) in target.bodies().filter(|&(id, _)| only.is_none_or(|name| target.name(id) == name)) {
        match defined(source, target.name(id)) {
            Some(original) => pairs.push((original, Function { module: target, id, body })),
            None => warn(format!("the source does not define `@{}`", String::from_utf8_lossy(target.name(id)))),
        }
    }
    if pairs.is_empty() { Err(could_not_check("the two modules define no such function in common")) } else { Ok(pairs) }
}
