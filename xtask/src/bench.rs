//! Measures phinery beside LLVM 22 on real programs, in one run.
//!
//! Both read and write bitcode, or with `--quick` text. Each result is compiled and run, and the two programs must
//! print the same.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::measure::{Cost, MIN_RUNS, executed_instructions, geometric_mean, instruction_count, race};
use crate::programs::{self, Program, back_end, cache, link};
use crate::shell::{Binary, Run, cargo, root};
use crate::{native, tools};

/// LLVM's passes that are most like `-passes=quick`.
const QUICK_IN_LLVM: &str = "-passes=always-inline,function(sroa,early-cse,simplifycfg,instsimplify,adce),globaldce";
const INTERPRETER: &str = "interpreter";
const KERNELS: &str = "kernels";
const BUILDS: &str = "builds";
const CARGO: &str = "cargo";
const JIT: &str = "jit";
const SCALE: &str = "scale";

/// Compare the optimizer and its output with LLVM's, on real programs
#[derive(clap::Args)]
pub struct Arguments {
    /// Which programs to measure, `kernels`, `builds`, `cargo`, `jit`, `scale` or `interpreter` [default: all]
    names: Vec<String>,
    /// Measure `-passes=quick` instead of `-O2`
    #[arg(long)]
    quick: bool,
    /// Measure only reading, verifying and writing bitcode
    #[arg(long, conflicts_with = "quick")]
    round_trip: bool,
    /// Measure only the code generator, beside `llc -O2`
    #[arg(long, conflicts_with_all = ["quick", "round_trip"])]
    llc: bool,
    /// Measure only what debug info adds to the time
    #[arg(short = 'g')]
    debug_info: bool,
    /// Phinery's threads; LLVM has one
    #[arg(short, default_value_t = 1)]
    jobs: usize,
    /// How often to take each time
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    #[command(flatten)]
    binary: Binary,
}

/// A column of a table: its title, and how many decimals its figures get.
type Column = (&'static str, usize);

/// Prints phinery's figure beside LLVM's for each program, and then the geometric mean of their ratios.
fn table<const N: usize>(
    columns: [Column; N],
    programs: &[Program],
    figures_of: impl Fn(&Program) -> Result<[[f64; 2]; N]>,
) -> Result<()> {
    let row = |first: &str, cells: [String; N]| println!("| {first} | {} |", cells.join(" | "));
    row("Program", columns.map(|(title, _)| title.into()));
    println!("|---|{}", "---|".repeat(N));
    let mut ratios: [Vec<f64>; N] = std::array::from_fn(|_| Vec::new());
    for program in programs {
        let figures = figures_of(program).with_context(|| format!("measuring {}", program.name))?;
        let cell = |index: usize| {
            let (_, decimals) = columns[index];
            let [ours, llvm] = figures[index];
            format!("{ours:.decimals$} / {llvm:.decimals$}")
        };
        row(&program.name, std::array::from_fn(cell));
        ratios.iter_mut().zip(figures).for_each(|(column, [ours, llvm])| column.push(ours / llvm));
    }
    let means = ratios.map(|column| geometric_mean(&column));
    row("Geometric mean", means.map(|mean| format!("{mean:.3}")));
    println!("\nEach cell is phinery / LLVM. By the first column, phinery is {:.1}x as fast.", 1.0 / means[0]);
    Ok(())
}

/// The two optimizers, side by side.
struct Contest<'a> {
    phinery: &'a Path,
    arguments: &'a Arguments,
}

impl Contest<'_> {
    /// What each optimizer costs on `program`, and the file that it wrote.
    fn optimize(&self, program: &Program) -> Result<([Cost; 2], [PathBuf; 2])> {
        let Arguments { quick, round_trip, jobs, rounds, .. } = *self.arguments;
        let (module, format) = if quick { (program.module()?, "ll") } else { (program.bitcode()?, "bc") };
        let options: [&[&str]; 2] = match (quick, round_trip) {
            (true, _) => [&["-S", "-passes=quick"], &["-S", QUICK_IN_LLVM]],
            (_, true) => [&[], &[]],
            _ => [&["-O2"], &["-O2"]],
        };
        let results = ["phinery", "llvm"].map(|maker| module.with_extension(format!("{maker}.{format}")));
        let mut optimizers = [Command::new(self.phinery), Command::new("opt-22")];
        optimizers[0].args(["opt", "-j", &jobs.to_string()]);
        for ((optimizer, options), result) in optimizers.iter_mut().zip(options).zip(&results) {
            optimizer.args(options).arg(&module).arg("-o").arg(result);
        }
        Ok((race(&optimizers, rounds)?, results))
    }

    fn optimizer_table(&self, programs: &[Program]) -> Result<()> {
        let columns = [
            ("Seconds", 3),
            ("Peak MB", 0),
            ("Instructions", 0),
            ("`llc` seconds", 2),
            ("Millions executed", 0),
            ("Run seconds", 2),
        ];
        table(columns, programs, |program| {
            let (optimizing, results) = self.optimize(program)?;
            let generating = race(&results.each_ref().map(|result| back_end(result)), self.arguments.rounds)?;
            let executables = [link(&results[0])?, link(&results[1])?];
            let running = race(&executables.each_ref().map(Command::new), self.arguments.rounds.max(MIN_RUNS))?;
            ensure!(running[0].output == running[1].output, "phinery's build and LLVM's print different answers");
            Ok([
                optimizing.each_ref().map(|cost| cost.seconds),
                optimizing.map(|cost| cost.megabytes),
                [instruction_count(&results[0])?, instruction_count(&results[1])?],
                generating.map(|cost| cost.seconds),
                [executed_instructions(&executables[0])? / 1e6, executed_instructions(&executables[1])? / 1e6],
                running.map(|cost| cost.seconds),
            ])
        })
    }

    fn round_trip_table(&self, programs: &[Program]) -> Result<()> {
        table([("Milliseconds", 0), ("Peak MB", 0), ("Kilobytes written", 0)], programs, |program| {
            let (costs, results) = self.optimize(program)?;
            let sizes = [fs::metadata(&results[0])?, fs::metadata(&results[1])?].map(|file| file.len() as f64 / 1e3);
            Ok([costs.each_ref().map(|cost| 1e3 * cost.seconds), costs.map(|cost| cost.megabytes), sizes])
        })
    }

    fn debug_info_table(&self, programs: &[Program]) -> Result<()> {
        table([("Seconds with `-g`", 3), ("Over the time without", 2), ("Peak MB", 0)], programs, |program| {
            let (without, _) = self.optimize(program)?;
            let (with, _) = self.optimize(&program.with_debug_info())?;
            let growth = [0, 1].map(|side| with[side].seconds / without[side].seconds);
            Ok([with.each_ref().map(|cost| cost.seconds), growth, with.map(|cost| cost.megabytes)])
        })
    }
}

/// Both interpreters run a program that calls no library, since LLVM's can call little of one.
fn interpreter_line(phinery: &Path, rounds: u32) -> Result<()> {
    let module = cache()?.join("interpreted.ll");
    Command::new("clang-22")
        .args(["-O0", "-emit-llvm", "-S"])
        .arg(programs::drivers().join("interpreted.c"))
        .arg("-o")
        .arg(&module)
        .run()?;
    let mut interpreters = [Command::new(phinery), Command::new("lli-22")];
    interpreters[0].arg("run").arg(&module);
    interpreters[1].arg("-force-interpreter").arg(&module);
    let [ours, llvm] = race(&interpreters, rounds)?.map(|cost| cost.seconds);
    println!("Interpreter: {ours:.2} s, and {llvm:.2} s for `lli-22 -force-interpreter`: {:.1}x as fast.", llvm / ours);
    Ok(())
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut programs = programs::all()?;
    let known: Vec<&str> = programs
        .iter()
        .map(|program| &*program.name)
        .chain([KERNELS, BUILDS, CARGO, JIT, SCALE, INTERPRETER])
        .collect();
    for name in &arguments.names {
        ensure!(known.contains(&&**name), "there is no program `{name}`; there are {}", known.join(", "));
    }
    let is_wanted = |name: &str| arguments.names.is_empty() || arguments.names.iter().any(|wanted| wanted == name);
    programs.retain(|program| is_wanted(&program.name));

    tools::install(tools::FOR_BENCHMARK)?;
    let phinery = arguments.binary.path()?;
    let contest = Contest { phinery: &phinery, arguments };
    if arguments.debug_info {
        return contest.debug_info_table(&programs);
    }
    if arguments.llc {
        return table(native::COLUMNS, &programs, |program| {
            native::figures(&phinery, program, arguments.jobs, arguments.rounds)
        });
    }
    if arguments.round_trip {
        return contest.round_trip_table(&programs);
    }
    if !programs.is_empty() {
        contest.optimizer_table(&programs)?;
    }
    if is_wanted(KERNELS) {
        crate::kernels::table(&phinery, arguments.rounds)?;
    }
    if is_wanted(BUILDS) {
        crate::whole::c_table(&phinery)?;
    }
    if is_wanted(CARGO) {
        crate::whole::cargo_table(&phinery)?;
    }
    if is_wanted(JIT) {
        // It is a crate outside the workspace, so that nothing else waits for Cranelift to be built.
        let mut contest = cargo();
        contest
            .args(["run", "--quiet", "--release", "--locked", "--manifest-path"])
            .arg(root().join("xtask/jit/Cargo.toml"));
        contest.env("CARGO_TARGET_DIR", cache()?.join("jit")).run()?;
    }
    if is_wanted(SCALE) {
        crate::scale::table(&phinery, arguments.rounds)?;
    }
    if is_wanted(INTERPRETER) { interpreter_line(&phinery, arguments.rounds) } else { Ok(()) }
}
