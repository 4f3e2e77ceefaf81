//! Finds what phinery leaves undone: the functions of its output that LLVM still shrinks, weighted by how much they run.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::measure::cachegrind;
use crate::programs::{self, back_end, cache, link};
use crate::shell::{Binary, Run};
use crate::{listing, tools};

/// Run `opt -O2` over phinery's output, and rank the functions that shrink by their share of the executed instructions
#[derive(clap::Args)]
pub struct Arguments {
    /// Whole programs to look at, as unoptimized modules [default: the real programs]
    modules: Vec<PathBuf>,
    /// How many functions to list
    #[arg(long, default_value_t = 20)]
    top: usize,
    #[command(flatten)]
    binary: Binary,
}

struct Gap {
    program: String,
    function: String,
    ours: usize,
    theirs: usize,
    /// Of all the machine instructions that its program executes.
    share: f64,
}

impl Gap {
    /// What the program would save if the function got faster as it gets smaller.
    fn weight(&self) -> f64 {
        self.share * (1.0 - self.theirs as f64 / self.ours as f64)
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    tools::install(tools::FOR_BENCHMARK)?;
    let phinery = arguments.binary.path()?;
    let mut modules = arguments.modules.clone();
    if modules.is_empty() {
        modules = programs::all()?.iter().map(programs::Program::bitcode).collect::<Result<_>>()?;
    }
    let directory = cache()?.join("gaps");
    fs::create_dir_all(&directory)?;
    let mut gaps = Vec::new();
    for module in &modules {
        gaps.extend(gaps_of(&phinery, module, &directory)?);
    }
    gaps.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
    println!("| Weight | Share | phinery | Then LLVM | Program | Function |\n|---|---|---|---|---|---|");
    for gap in gaps.iter().take(arguments.top) {
        let Gap { program, function, ours, theirs, share } = gap;
        println!(
            "| {:.2}% | {:.1}% | {ours} | {theirs} | {program} | `{function}` |",
            100.0 * gap.weight(),
            100.0 * share
        );
    }
    eprintln!("both versions of each program are in {}", directory.display());
    Ok(())
}

fn gaps_of(phinery: &Path, module: &Path, directory: &Path) -> Result<Vec<Gap>> {
    let program = module.file_stem().context("a module is a file")?.to_string_lossy().into_owned();
    let ours = directory.join(format!("{program}.ll"));
    let theirs = directory.join(format!("{program}-then-llvm.ll"));
    Command::new(phinery).args(["opt", "-O2", "-S"]).arg(module).arg("-o").arg(&ours).run()?;
    Command::new("opt-22").args(["-O2", "-S"]).arg(&ours).arg("-o").arg(&theirs).run()?;
    back_end(&ours).run()?;
    let report = cachegrind(&link(&ours)?)?;
    let executed = executed_by_function(&report);
    let total: u64 = executed.values().sum();
    eprintln!("{program}: {total} instructions executed");

    let our_text = fs::read_to_string(ours)?;
    let their_text = fs::read_to_string(theirs)?;
    let their_sizes = sizes(&their_text);
    // A function that LLVM has inlined everywhere has no size to compare with.
    let gap = |(function, ours): (&str, usize)| {
        let theirs = *their_sizes.get(function).filter(|&&theirs| theirs < ours)?;
        let share = *executed.get(function)? as f64 / total as f64;
        Some(Gap { program: program.clone(), function: function.into(), ours, theirs, share })
    };
    Ok(sizes(&our_text).into_iter().filter_map(gap).collect())
}

fn executed_by_function(report: &str) -> HashMap<&str, u64> {
    let mut executed = HashMap::new();
    let mut function = "";
    for line in report.lines() {
        if let Some(name) = line.strip_prefix("fn=") {
            function = name;
        } else if let Some((source_line, count)) = line.split_once(' ')
            && let (Ok(_), Ok(count)) = (source_line.parse::<u64>(), count.parse::<u64>())
        {
            *executed.entry(function).or_default() += count;
        }
    }
    executed
}

/// The instructions of each function in a module's text.
fn sizes(module: &str) -> HashMap<&str, usize> {
    let functions = listing::functions(module);
    functions.map(|(name, lines)| (name, lines.filter(|line| listing::is_instruction(line)).count())).collect()
}

#[test]
fn a_function_is_counted_in_all_its_files() {
    let report = "events: Ir\nfl=a.c\nfn=f\n1 10\n2 5\nfn=g\n0 7\nfl=b.h\nfn=f\n9 1\nsummary: 23\n";
    assert_eq!(executed_by_function(report), HashMap::from([("f", 16), ("g", 7)]));
}

#[test]
fn labels_and_cases_are_no_instructions() {
    let module =
        "\ndefine void @\"a b\"(i8 %x) {\n  switch i8 %x, label %e [\n    i8 0, label %e\n  ]\ne:\n  ret void\n}\n";
    assert_eq!(sizes(module), HashMap::from([("a b", 2)]));
}
