//! Runs `phinery opt -O2 --check` over a sample of the real programs' functions.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::programs::{self, cache};
use crate::shell::{Binary, Run};
use crate::{listing, tools};

/// The solver runs out of time on most functions that are longer.
const MOST_LINES: usize = 120;

/// Have the solver check each pass of `-O2` on functions of the real programs
#[derive(clap::Args)]
pub struct Arguments {
    /// How many functions to take from each program
    #[arg(long, default_value_t = 50)]
    functions: usize,
    #[command(flatten)]
    binary: Binary,
}

fn short_functions(module: &str) -> Vec<&str> {
    listing::functions(module).filter_map(|(name, lines)| (lines.count() < MOST_LINES).then_some(name)).collect()
}

pub fn run(arguments: &Arguments) -> Result<()> {
    tools::install(tools::FOR_CHECKS)?;
    let phinery = arguments.binary.path()?;
    let sample = cache()?.join("sample.bc");
    for program in programs::all()? {
        let module = fs::read_to_string(program.module()?)?;
        let names = short_functions(&module);
        let count = arguments.functions.min(names.len());
        let chosen = (0..count).map(|index| format!("--func={}", names[index * names.len() / count]));
        Command::new("llvm-extract-22").args(chosen).arg(program.bitcode()?).arg("-o").arg(&sample).run()?;
        eprintln!("{}: {count} functions", program.name);
        Command::new(&phinery).args(["opt", "-O2", "--check", "--timeout=1", "-disable-output"]).arg(&sample).run()?;
    }
    Ok(())
}

#[test]
fn long_functions_are_left_out() {
    let long = "  fence seq_cst\n".repeat(MOST_LINES);
    let module = format!("\ndefine void @long() {{\n{long}}}\n\ndefine void @\"a short\"(ptr %p) {{\n  ret void\n}}\n");
    assert_eq!(short_functions(&module), ["a short"]);
}
