//! What a command costs, and how large a module is.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::listing::is_instruction;
use crate::programs::cache;
use crate::shell::Run;

/// The least number of rounds for an optimized program, whose runs are short and can differ twofold on a shared machine.
pub const MIN_RUNS: u32 = 12;

pub struct Cost {
    pub seconds: f64,
    pub megabytes: f64,
    pub output: Vec<u8>,
}

fn measure(command: &Command) -> Result<Cost> {
    let report = cache()?.join("peak-memory");
    let start = Instant::now();
    let output = Command::new("/usr/bin/time")
        .args(["-f", "%M", "-o"])
        .arg(&report)
        .arg(command.get_program())
        .args(command.get_args())
        .read()?;
    let seconds = start.elapsed().as_secs_f64();
    Ok(Cost { seconds, megabytes: fs::read_to_string(report)?.trim().parse::<f64>()? / 1024.0, output })
}

/// The fastest round of each command. They take turns, so that a noisy machine hurts both alike, and the order is reversed
/// each round, so that each also runs after itself: the memory that the other has just freed can be slow to get.
pub fn race(commands: &[Command; 2], rounds: u32) -> Result<[Cost; 2]> {
    let mut best = [measure(&commands[0])?, measure(&commands[1])?];
    for round in 1..rounds {
        for side in if round % 2 == 1 { [1, 0] } else { [0, 1] } {
            let cost = measure(&commands[side])?;
            if cost.seconds < best[side].seconds {
                best[side] = cost;
            }
        }
    }
    Ok(best)
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

pub fn instruction_count(module: &Path) -> Result<f64> {
    let text = Command::new("opt-22").arg("-S").arg(module).read()?;
    Ok(String::from_utf8_lossy(&text).lines().filter(|line| is_instruction(line)).count() as f64)
}

/// Cachegrind's report on one run.
pub fn cachegrind(executable: &Path) -> Result<String> {
    let report = executable.with_extension("cachegrind");
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--tool=cachegrind", "--cache-sim=no", "--demangle=no", "--log-file=/dev/null"]);
    valgrind.arg(format!("--cachegrind-out-file={}", report.display())).arg(executable).read()?;
    Ok(fs::read_to_string(report)?)
}

/// How many machine instructions a run takes. Unlike a time, it does not depend on what else the machine does.
pub fn executed_instructions(executable: &Path) -> Result<f64> {
    let report = cachegrind(executable)?;
    let total = report.lines().find_map(|line| line.strip_prefix("summary:")).context("cachegrind gave no total")?;
    Ok(total.trim().parse()?)
}
