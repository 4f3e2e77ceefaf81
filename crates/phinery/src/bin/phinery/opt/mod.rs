//! `phinery opt`

mod check;
mod observer;
mod progress;
mod statistics;

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use phinery::{Level, Pipeline};

use observer::Watcher;
use progress::Progress;
use statistics::Census;

use crate::failure::{Failure, Outcome, say};
use crate::{analyze, input, output, threads};

const EXAMPLES: &str = "\
Examples:
  phinery opt -O2 program.bc -o optimized.bc
  clang -O2 -Xclang -disable-llvm-passes -emit-llvm -c main.c -o - | phinery opt -O2 -S
  phinery opt -passes='function(mem2reg,instcombine),globaldce' -print-changed -disable-output program.ll
  phinery opt -passes='sroa,print<scalar-evolution>' -disable-output program.ll

As in LLVM's opt, an option may have one dash or two.";

/// Optimize a module
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The module, as text or bitcode, or `-` for standard input. Several are merged by the linker's rules
    #[arg(default_value = "-", value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Where to write the result [default: standard output]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write text. A terminal and a name that ends in `.ll` get text too, and all else bitcode
    #[arg(short = 'S')]
    text: bool,
    /// Write bitcode even to a terminal
    #[arg(short)]
    force: bool,
    /// Write no module
    #[arg(long)]
    disable_output: bool,
    /// The level: -O0 to -O3, -Os or -Oz
    #[arg(short = 'O', value_name = "LEVEL", value_parser = level, conflicts_with = "passes")]
    level: Option<Level>,
    /// The passes to run, by phinery's names or LLVM's, such as `default<O2>` or `function(sroa,gvn)`
    #[arg(short, long, value_name = "LIST")]
    passes: Option<String>,
    /// List the passes, and LLVM's names for them
    #[arg(long)]
    print_passes: bool,
    /// Remove the debug info first
    #[arg(long)]
    strip_debug: bool,
    /// How many threads to use [default: one for each core]
    #[arg(short = 'j', value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Whether a constrained operation whose exceptions need not be kept must still quiet a signalling NaN
    #[arg(long, value_name = "RULE", value_parser = ["quiet", "ignore"], default_value = "quiet")]
    snan: String,
    /// Verify after every pass
    #[arg(long, help_heading = observer::HEADING)]
    verify_each: bool,
    /// Print how long each pass takes
    #[arg(long, help_heading = observer::HEADING)]
    time_passes: bool,
    /// Print what the module holds before and after
    #[arg(long, help_heading = observer::HEADING)]
    stats: bool,
    #[command(flatten)]
    watching: observer::Arguments,
}

pub fn level(text: &str) -> Result<Level, &'static str> {
    Ok(match text {
        "0" => Level::O0,
        "1" => Level::O1,
        "2" => Level::O2,
        "3" => Level::O3,
        "s" => Level::Os,
        "z" => Level::Oz,
        _ => return Err("the levels are 0, 1, 2, 3, s and z"),
    })
}

pub fn run(arguments: Arguments) -> Outcome {
    if arguments.print_passes {
        return print_passes();
    }
    let watcher = Watcher::new(&arguments.watching);
    let mut pipeline = arguments.pipeline(&watcher)?;
    threads::set_count(arguments.threads)?;

    let start = Instant::now();
    let optimizes = arguments.level.is_some_and(|level| level != Level::O0);
    let mut module = match &arguments.inputs[..] {
        [only] if optimizes && !arguments.stats && !arguments.verify_each && !watcher.has_work() => {
            input::Source::read(only)?.reached_module()?
        }
        inputs => input::load_merged(inputs)?,
    };
    let name = arguments.inputs[0].display();
    let reading = start.elapsed();
    let before = arguments.stats.then(|| Census::of(&module));
    if optimizes {
        input::hint_if_unoptimizable(&module);
    }
    let prints = arguments.watching.prints() || arguments.passes.as_ref().is_some_and(|list| list.contains("print<"));
    let progress = (!prints).then(|| Progress::start(format!("optimizing {name}")));
    let outcome = pipeline.run(&mut module);
    drop(progress);
    outcome.map_err(|error| Failure::new(format!("{name}: {error}")))?;
    let optimized = start.elapsed();
    watcher.report();
    if !arguments.disable_output {
        let is_text = arguments.wants_text();
        let output = arguments.output.as_deref();
        output::write(output, |out| if is_text { module.write_to(out) } else { module.write_bitcode_to(out) })?;
    }
    if arguments.time_passes {
        let phases =
            [("reading", reading), ("optimizing", optimized - reading), ("writing", start.elapsed() - optimized)];
        report_times(pipeline.times(), &phases);
    }
    if let Some(before) = before {
        say(before.beside(&Census::of(&module)));
    }
    // The process is about to end, and that frees the module faster.
    std::mem::forget(module);
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn pipeline<'p>(&self, watcher: &'p Watcher<'_>) -> Outcome<Pipeline<'p>> {
        let mut pipeline = Pipeline::new().reporter(|analysis, module| say(analyze::as_text(module, analysis)));
        if self.verify_each {
            pipeline = pipeline.verify_each();
        }
        if self.time_passes {
            pipeline = pipeline.time_passes();
        }
        if self.snan == "ignore" {
            pipeline = pipeline.ignore_signalling_nans();
        }
        // An observer costs the passes their threads.
        if watcher.has_work() {
            pipeline = pipeline.observer(watcher);
        }
        let with_passes = |pipeline: Pipeline<'p>, names| pipeline.passes(names).map_err(Failure::wrong_call);
        if self.strip_debug {
            pipeline = with_passes(pipeline, "strip-debug")?;
        }
        match self.level {
            Some(level) => Ok(pipeline.level(level)),
            None => with_passes(pipeline, self.passes.as_deref().unwrap_or_default()),
        }
    }

    fn wants_text(&self) -> bool {
        self.text
            || match self.output.as_deref().filter(|&path| path != "-") {
                Some(path) => path.extension().is_some_and(|end| end == "ll"),
                None => !self.force && std::io::stdout().is_terminal(),
            }
    }
}

pub fn report_times(passes: &[(&str, Duration)], phases: &[(&str, Duration)]) {
    for (title, rows) in [("passes, on all threads together", passes), ("wall time", phases)] {
        say(format!("{title}:\n"));
        rows.iter().for_each(|(name, time)| say(format!("{:10.1} ms  {name}\n", time.as_secs_f64() * 1e3)));
    }
}

fn print_passes() -> Outcome {
    let own = Pipeline::catalog().map(|(name, summary)| format!("  {name:26}{summary}\n"));
    let aliases = Pipeline::aliases()
        .map(|(name, passes)| format!("  {name:26}{}\n", if passes.is_empty() { "not needed" } else { passes }));
    let text = format!("Passes:\n{}\nLLVM's names:\n{}", own.collect::<String>(), aliases.collect::<String>());
    output::print(text).map(|()| ExitCode::SUCCESS)
}
