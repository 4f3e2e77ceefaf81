//! `phinery opt`

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use phinery_ir::{Body, GlobalId, Module};
use phinery_opt::{Level, Observer, Options, PASSES, Pipeline, Timings};

use crate::failure::{Failure, Outcome};
use crate::opt_check::Checker;
use crate::{input, output};

/// Optimize a module
#[derive(clap::Args)]
#[command(after_help = "Example:\n  phinery opt -O2 -S program.ll -o optimized.ll")]
pub struct Arguments {
    /// The module, or `-` for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write the result
    #[arg(short)]
    output: Option<PathBuf>,
    /// Write text. A terminal and a name that ends in `.ll` get text too; all else gets bitcode
    #[arg(short = 'S')]
    text: bool,
    /// The level: -O0 to -O3, -Os or -Oz
    #[arg(short = 'O', value_name = "LEVEL", value_parser = level, conflicts_with = "passes")]
    level: Option<Level>,
    /// The passes to run, with commas between, or `quick`
    #[arg(long, value_name = "NAMES")]
    passes: Option<String>,
    /// How many threads to use [default: one for each core]
    #[arg(short = 'j', value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Whether a constrained operation whose exceptions need not be kept must still quiet a signalling NaN
    #[arg(long, value_name = "RULE", value_parser = ["quiet", "ignore"], default_value = "quiet")]
    snan: String,
    /// Verify after every pass
    #[arg(long)]
    verify_each: bool,
    /// Have a solver check what each pass does to each function
    #[arg(long)]
    check: bool,
    /// Print what these passes leave to standard error
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = PASSES.iter().map(|pass| pass.name).collect::<Vec<_>>(), hide_possible_values = true)]
    print_after: Vec<String>,
    /// Print how long each pass takes to standard error
    #[arg(long)]
    time_passes: bool,
    /// Run only the first N passes, and list them all; -1 for no limit
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    opt_bisect_limit: Option<i64>,
    #[command(flatten, next_help_heading = "With --check")]
    solver: crate::check::SolverArguments,
}

fn level(text: &str) -> Result<Level, &'static str> {
    let levels =
        [("0", Level::O0), ("1", Level::O1), ("2", Level::O2), ("3", Level::O3), ("s", Level::Os), ("z", Level::Oz)];
    levels
        .into_iter()
        .find(|(name, _)| *name == text)
        .map(|(_, level)| level)
        .ok_or("the levels are 0, 1, 2, 3, s and z")
}

pub fn run(arguments: Arguments) -> Outcome {
    let pipeline = match arguments.level {
        Some(level) => Pipeline::for_level(level),
        None => Pipeline::parse(arguments.passes.as_deref().unwrap_or_default())
            .map_err(|error| Failure::new(error).with_code(2))?,
    };
    let threads = rayon::ThreadPoolBuilder::new().num_threads(arguments.threads.map_or(0, NonZeroUsize::get));
    threads.use_current_thread().build_global().map_err(Failure::new)?;

    let start = Instant::now();
    let mut module = input::load(&arguments.input)?;
    let reading = start.elapsed();
    let checker = arguments.check.then(|| Checker::new(arguments.solver.options()));
    let reporter = Reporter { arguments: &arguments, checker, passes_seen: AtomicU64::new(0) };
    let is_watched = arguments.check || arguments.opt_bisect_limit.is_some() || !arguments.print_after.is_empty();
    let options = Options {
        verify_each: arguments.verify_each,
        time_passes: arguments.time_passes,
        ignores_signalling_nans: arguments.snan == "ignore",
        observer: is_watched.then_some(&reporter),
    };
    let in_file = |error| Failure::new(format!("{}: {error}", arguments.input.display()));
    let timings = phinery_opt::run(&mut module, &pipeline, options).map_err(in_file)?;
    let optimized = start.elapsed();
    reporter.checker.iter().for_each(Checker::report);
    let wants_text = match arguments.output.as_deref().filter(|&path| path != "-") {
        Some(path) => path.extension().is_some_and(|end| end == "ll"),
        None => std::io::stdout().is_terminal(),
    };
    let write = if arguments.text || wants_text { phinery_text::write_to } else { phinery_bitcode::write_to };
    output::write(arguments.output.as_deref(), |out| write(&module, out))?;
    if arguments.time_passes {
        let phases =
            [("reading", reading), ("optimizing", optimized - reading), ("writing", start.elapsed() - optimized)];
        report_times(&timings, &phases);
    }
    // The process is about to end, and that frees the module faster.
    std::mem::forget(module);
    Ok(ExitCode::SUCCESS)
}

fn report_times(passes: &Timings, phases: &[(&str, Duration)]) {
    for (title, rows) in [("passes, on all threads together", &passes[..]), ("wall time", phases)] {
        eprintln!("{title}:");
        rows.iter().for_each(|(name, time)| eprintln!("{:10.1} ms  {name}", time.as_secs_f64() * 1e3));
    }
}

/// Bisects, prints and checks.
struct Reporter<'a> {
    arguments: &'a Arguments,
    checker: Option<Checker>,
    passes_seen: AtomicU64,
}

fn subject(module: &Module, function: Option<GlobalId>) -> String {
    function.map_or("the module".into(), |id| format!("@{}", String::from_utf8_lossy(module.name(id))))
}

impl Reporter<'_> {
    fn print(&self, pass: &str, module: &Module, function: Option<GlobalId>, text: impl FnOnce() -> Vec<u8>) {
        if self.arguments.print_after.iter().any(|name| name == pass) {
            eprintln!("; *** after {pass} on {} ***\n{}", subject(module, function), String::from_utf8_lossy(&text()));
        }
    }
}

impl Observer for Reporter<'_> {
    fn allows(&self, pass: &str, module: &Module, function: Option<GlobalId>) -> bool {
        let Some(limit) = self.arguments.opt_bisect_limit else { return true };
        let number = self.passes_seen.fetch_add(1, Ordering::Relaxed) + 1;
        let runs = u64::try_from(limit).ok().is_none_or(|limit| number <= limit);
        eprintln!(
            "BISECT: {}running pass ({number}) {pass} on {}",
            if runs { "" } else { "NOT " },
            subject(module, function)
        );
        runs
    }

    fn after_function(
        &self,
        pass: &str,
        module: &Module,
        function: GlobalId,
        before: &Body,
        body: &Body,
    ) -> Result<(), String> {
        self.print(pass, module, Some(function), || phinery_text::print_function(module, function, body));
        self.checker.iter().try_for_each(|checker| checker.after_function(module, function, before, body))
    }

    fn after_module(&self, pass: &str, module: &Module) -> Result<(), String> {
        self.print(pass, module, None, || phinery_text::print(module));
        self.checker.iter().for_each(Checker::after_module);
        Ok(())
    }
}
