//! `cargo xtask bench --llc`: the two code generators, on what `phinery opt -O2` has made of a program.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::measure::{MIN_RUNS, executed_instructions, race};
use crate::programs::{Program, back_end, link};
use crate::shell::Run;

pub const COLUMNS: [(&str, usize); 5] =
    [("Seconds", 3), ("Peak MB", 0), ("Kilobytes of code", 0), ("Millions executed", 0), ("Run seconds", 2)];

/// For each column, phinery's figure and LLVM's.
pub fn figures(phinery: &Path, program: &Program, jobs: usize, rounds: u32) -> Result<[[f64; 2]; 5]> {
    let source = program.bitcode()?;
    let modules = ["own", "llc"].map(|generator| source.with_extension(format!("{generator}.bc")));
    Command::new(phinery).args(["opt", "-O2"]).arg(&source).arg("-o").arg(&modules[0]).run()?;
    fs::copy(&modules[0], &modules[1])?;
    let mut own = Command::new(phinery);
    own.args(["llc", "-j", &jobs.to_string()]).args(back_end(&modules[0]).get_args());
    let generating = race(&[own, back_end(&modules[1])], rounds)?;
    let executables = [link(&modules[0])?, link(&modules[1])?];
    let running = race(&executables.each_ref().map(Command::new), rounds.max(MIN_RUNS))?;
    ensure!(running[0].output == running[1].output, "phinery's code and LLVM's print different answers");
    Ok([
        generating.each_ref().map(|cost| cost.seconds),
        generating.map(|cost| cost.megabytes),
        [code_bytes(&modules[0])? / 1e3, code_bytes(&modules[1])? / 1e3],
        [executed_instructions(&executables[0])? / 1e6, executed_instructions(&executables[1])? / 1e6],
        running.map(|cost| cost.seconds),
    ])
}

fn code_bytes(module: &Path) -> Result<f64> {
    let report = Command::new("llvm-size-22").arg("-A").arg(module.with_extension("o")).read()?;
    let report = String::from_utf8(report)?;
    let sizes =
        report.lines().filter(|line| line.starts_with(".text")).filter_map(|line| line.split_whitespace().nth(1));
    Ok(sizes.map(str::parse::<f64>).sum::<Result<_, _>>()?)
}
