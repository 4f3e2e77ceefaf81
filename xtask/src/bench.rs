//! Measures phinery beside LLVM 22 on real programs, in one run.
//!
//! Both read and write bitcode, or with `--quick` text. The two take turns and each keeps its best round, so that a noisy machine hurts both alike. Each
//! result is compiled and run, and the programs must print the same.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::programs::{self, Program, cache, link};
use crate::shell::{Run, cargo, target_directory};
use crate::tools;

/// LLVM's passes that are most like `-passes=quick`.
const QUICK_IN_LLVM: &str = "-passes=always-inline,function(sroa,early-cse,simplifycfg,instsimplify,adce),globaldce";
const INTERPRETER: &str = "interpreter";
const KERNELS: &str = "kernels";
const BUILDS: &str = "builds";

/// Compare time, peak memory, output size and run time with LLVM's, on real programs
#[derive(clap::Args)]
pub struct Arguments {
    /// Which programs to measure, `kernels`, `builds` or `interpreter` [default: all]
    names: Vec<String>,
    /// Measure `-passes=quick` instead of `-O2`
    #[arg(long)]
    quick: bool,
    /// Measure only reading, verifying and writing bitcode
    #[arg(long, conflicts_with = "quick")]
    round_trip: bool,
    /// Phinery's threads; LLVM has one
    #[arg(short, default_value_t = 1)]
    jobs: usize,
    /// How often to take each time
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The `phinery` to measure [default: a fresh release build]
    #[arg(long)]
    binary: Option<PathBuf>,
}

pub struct Cost {
    pub seconds: f64,
    megabytes: f64,
    pub output: Vec<u8>,
}

fn measure(command: &Command) -> Result<Cost> {
    let (report, start) = (cache()?.join("peak-memory"), Instant::now());
    let output = Command::new("/usr/bin/time")
        .args(["-f", "%M", "-o"])
        .arg(&report)
        .arg(command.get_program())
        .args(command.get_args())
        .read()?;
    let seconds = start.elapsed().as_secs_f64();
    Ok(Cost { seconds, megabytes: fs::read_to_string(report)?.trim().parse::<f64>()? / 1024.0, output })
}

/// The fastest round of each command.
pub fn race(commands: &[Command; 2], rounds: u32) -> Result<[Cost; 2]> {
    let mut best = [measure(&commands[0])?, measure(&commands[1])?];
    for _ in 1..rounds {
        for (command, best) in commands.iter().zip(&mut best) {
            let cost = measure(command)?;
            if cost.seconds < best.seconds {
                *best = cost;
            }
        }
    }
    Ok(best)
}

fn instruction_count(module: &Path) -> Result<f64> {
    let is_instruction = |line: &&[u8]| matches!(line, [b' ', b' ', b'%' | b'a'..=b'z', ..]);
    let text = Command::new("opt-22").arg("-S").arg(module).read()?;
    Ok(text.split(|&byte| byte == b'\n').filter(is_instruction).count() as f64)
}

/// Phinery's figure and LLVM's for the time, the memory, the size and the run time.
fn compare(program: &Program, phinery: &Path, arguments: &Arguments) -> Result<[[f64; 2]; 4]> {
    let (module, format) = if arguments.quick { (program.module()?, "ll") } else { (program.bitcode()?, "bc") };
    let results = ["phinery", "llvm"].map(|maker| module.with_extension(format!("{maker}.{format}")));
    let mut optimizers = [Command::new(phinery), Command::new("opt-22")];
    optimizers[0].args([
        "opt",
        "-j",
        &arguments.jobs.to_string(),
        if arguments.quick { "-passes=quick" } else { "-O2" },
    ]);
    optimizers[1].arg(if arguments.quick { QUICK_IN_LLVM } else { "-O2" });
    optimizers.iter_mut().zip(&results).for_each(|(optimizer, result)| {
        _ = optimizer.args(arguments.quick.then_some("-S")).arg(&module).arg("-o").arg(result)
    });
    let optimizing = race(&optimizers, arguments.rounds)?;
    let running = race(&[Command::new(link(&results[0])?), Command::new(link(&results[1])?)], arguments.rounds)?;
    ensure!(running[0].output == running[1].output, "phinery's build and LLVM's print different answers");
    Ok([
        optimizing.each_ref().map(|cost| cost.seconds),
        optimizing.each_ref().map(|cost| cost.megabytes),
        [instruction_count(&results[0])?, instruction_count(&results[1])?],
        running.map(|cost| cost.seconds),
    ])
}

fn optimizer_table(programs: &[Program], phinery: &Path, arguments: &Arguments) -> Result<()> {
    println!("| Program | Seconds | Peak MB | Instructions | Run seconds |\n|---|---|---|---|---|");
    let mut log_ratios = [0.0; 4];
    for program in programs {
        let figures = compare(program, phinery, arguments).with_context(|| format!("measuring {}", program.name))?;
        let cells =
            figures.iter().zip([3, 0, 0, 2]).map(|([ours, llvm], digits)| format!("{ours:.digits$} / {llvm:.digits$}"));
        println!("| {} | {} |", program.name, cells.collect::<Vec<_>>().join(" | "));
        log_ratios.iter_mut().zip(figures).for_each(|(sum, [ours, llvm])| *sum += (ours / llvm).ln());
    }
    let [time, memory, size, run] = log_ratios.map(|sum| (sum / programs.len() as f64).exp());
    println!(
        "| Geometric mean | {:.1}x as fast | {memory:.2} | {size:.2} | {run:.2} |\n\nEach cell is phinery / LLVM.",
        1.0 / time
    );
    Ok(())
}

fn round_trip_table(programs: &[Program], phinery: &Path, arguments: &Arguments) -> Result<()> {
    println!("| Program | Milliseconds | Peak MB | Kilobytes written |\n|---|---|---|---|");
    let mut log_ratios = [0.0; 3];
    for program in programs {
        let module = program.bitcode()?;
        let results = ["phinery.bc", "llvm.bc"].map(|suffix| module.with_extension(suffix));
        let mut commands = [Command::new(phinery), Command::new("opt-22")];
        commands[0].args(["opt", "-j", &arguments.jobs.to_string()]);
        commands.iter_mut().zip(&results).for_each(|(command, result)| _ = command.arg(&module).arg("-o").arg(result));
        let costs = race(&commands, arguments.rounds)?;
        let sizes = [fs::metadata(&results[0])?, fs::metadata(&results[1])?].map(|file| file.len() as f64 / 1e3);
        let figures = [costs.each_ref().map(|cost| 1e3 * cost.seconds), costs.map(|cost| cost.megabytes), sizes];
        println!("| {} | {} |", program.name, figures.map(|[ours, llvm]| format!("{ours:.0} / {llvm:.0}")).join(" | "));
        log_ratios.iter_mut().zip(figures).for_each(|(sum, [ours, llvm])| *sum += (ours / llvm).ln());
    }
    let [time, memory, size] = log_ratios.map(|sum| (sum / programs.len() as f64).exp());
    println!(
        "| Geometric mean | {:.1}x as fast | {memory:.2} | {size:.2} |\n\nEach cell is phinery / LLVM.",
        1.0 / time
    );
    Ok(())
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
    let known: Vec<&str> =
        programs.iter().map(|program| &*program.name).chain([KERNELS, BUILDS, INTERPRETER]).collect();
    for name in &arguments.names {
        ensure!(known.contains(&&**name), "there is no program `{name}`; there are {}", known.join(", "));
    }
    let is_wanted = |name: &str| arguments.names.is_empty() || arguments.names.iter().any(|wanted| wanted == name);
    programs.retain(|program| is_wanted(&program.name));

    tools::install(tools::FOR_BENCHMARK)?;
    if arguments.binary.is_none() {
        cargo().args(["build", "--release", "--locked", "--package", "phinery"]).run()?;
    }
    let phinery = arguments.binary.clone().unwrap_or(target_directory().join("release/phinery"));
    if arguments.round_trip {
        return round_trip_table(&programs, &phinery, arguments);
    }
    if !programs.is_empty() {
        optimizer_table(&programs, &phinery, arguments)?;
    }
    if is_wanted(KERNELS) {
        crate::kernels::table(&phinery, arguments.rounds)?;
    }
    if is_wanted(BUILDS) {
        crate::builds::table(&phinery, arguments.rounds)?;
    }
    if is_wanted(INTERPRETER) { interpreter_line(&phinery, arguments.rounds) } else { Ok(()) }
}
