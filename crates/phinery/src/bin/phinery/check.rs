//! `phinery check`: does the target refine the source?

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use phinery::{Checker, Function, Module, Verdict};

use crate::failure::{Failure, Outcome, warn};
use crate::{choice, front_end, output};

const REFUTED: u8 = 1;
const COULD_NOT_CHECK: u8 = 2;
const UNKNOWN: u8 = 3;

/// Prove that one function refines another
///
/// Exits with 0 if all is proved, 1 if something is refuted, 2 if an input or the solver cannot be used, and 3 if
/// something stays unknown.
#[derive(clap::Args)]
pub struct Arguments {
    /// A module, or a file of C, C++ or Rust, with functions `src` and `tgt`; or, beside TARGET, the source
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
    #[arg(long, value_name = "N", default_value_t = Checker::default().unroll)]
    unroll: u32,
    /// A command that reads SMT-LIB on its standard input
    #[arg(long, value_name = "COMMAND", default_value = "z3")]
    solver: String,
}

impl SolverArguments {
    pub fn checker(&self) -> Checker {
        let mut checker = Checker::default();
        checker.solver = self.solver.clone();
        checker.timeout = self.timeout;
        checker.unroll = self.unroll;
        checker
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

/// A closed pipe or a full disk ends the check early, and that must not pass for a proof or a refutation.
fn print_line(line: &str) -> Outcome<()> {
    output::write(None, |out| writeln!(out, "{line}")).map_err(|failure| failure.with_code(COULD_NOT_CHECK))
}

fn load(path: &Path) -> Outcome<Module> {
    front_end::load_source_or_module(path).map_err(|failure| failure.with_code(COULD_NOT_CHECK))
}

fn defined<'a>(module: &'a Module, name: &str) -> Option<Function<'a>> {
    choice::one(module, Some(name)).ok()
}

pub fn run(arguments: Arguments) -> Outcome {
    let source = load(&arguments.source)?;
    let target = arguments.target.as_deref().map(load).transpose()?;
    let pairs = match &target {
        Some(target) => namesakes(&source, target, arguments.function.as_deref())?,
        None => {
            let missing = || could_not_check("a module on its own must define `@src` and `@tgt`");
            vec![defined(&source, "src").zip(defined(&source, "tgt")).ok_or_else(missing)?]
        }
    };
    let checker = arguments.solver.checker();
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}").expect("the template is valid");
    let progress = ProgressBar::new(pairs.len() as u64).with_style(style);
    let mut proved = 0;
    let mut refuted = 0;
    let mut unknown = 0;
    for &(source, target) in &pairs {
        let name = target.name();
        progress.set_message(name.to_string());
        let verdict =
            checker.check(source, target).inspect_err(|_| progress.finish_and_clear()).map_err(could_not_check)?;
        match verdict {
            Verdict::Proved => proved += 1,
            Verdict::Refuted(_) => refuted += 1,
            Verdict::Unknown(_) => unknown += 1,
        }
        progress.suspend(|| print_line(&format!("@{name}: {verdict}")))?;
        progress.inc(1);
    }
    progress.finish_and_clear();
    if pairs.len() > 1 {
        print_line(&format!("{proved} proved, {refuted} refuted, {unknown} unknown"))?;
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
    let chosen =
        only.map_or_else(|| target.functions().collect(), |name| choice::named(target, name).unwrap_or_default());
    let mut pairs = Vec::new();
    for function in chosen {
        match source.find(&function.name()).and_then(|global| source.function(global)) {
            Some(original) => pairs.push((original, function)),
            None => warn(format!("the source does not define `@{}`", function.name())),
        }
    }
    if pairs.is_empty() { Err(could_not_check("the two modules define no such function in common")) } else { Ok(pairs) }
}
