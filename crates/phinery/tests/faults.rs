//! Each program in `tests/faults` exits with 0 when `phinery cc` builds it, at every level.
//!
//! A program's first line says which wrong transformation it would catch. Two more comments are understood: `flags:` gives
//! options for the compiler, and `handed over:` the note that says why clang optimizes it. Without that, phinery must do
//! the work itself, so that falling back to clang cannot hide a fault.
//!
//! `FAULT=name` runs only the programs whose names contain that.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rayon::prelude::*;

const LEVELS: [&str; 4] = ["-O1", "-O2", "-O3", "-Os"];

/// What the command says on standard error, if it succeeds.
fn run(command: &mut Command) -> Result<String, String> {
    let done = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let errors = String::from_utf8_lossy(&done.stderr).into_owned();
    if done.status.success() { Ok(errors) } else { Err(format!("{command:?} gave {}\n{errors}", done.status)) }
}

fn phinery() -> Command {
    Command::new(env!("CARGO_BIN_EXE_phinery"))
}

/// The rest of the comment that starts with `key`.
fn setting<'t>(text: &'t str, key: &str) -> Option<&'t str> {
    text.lines().find_map(|line| line.strip_prefix("// ").or(line.strip_prefix("; "))?.strip_prefix(key)).map(str::trim)
}

fn check(program: &Path) -> Result<(), String> {
    let text = fs::read_to_string(program).unwrap();
    let language = program.extension().unwrap().to_str().unwrap();
    let directory = tempfile::tempdir().unwrap();
    let module = directory.path().join("module.ll");
    let executable = directory.path().join("program");
    if language == "rs" {
        let options = ["--edition=2021", "-Awarnings", "-O", "-Cno-prepopulate-passes", "-Clto=fat", "--emit=llvm-ir"];
        run(Command::new("rustc").args(options).arg("-Ccodegen-units=1").arg(program).arg("-o").arg(&module))?;
    }
    // A Rust program brings its standard library, which takes seconds at each level.
    let levels = if language == "rs" { &["-O2"][..] } else { &LEVELS };
    for level in levels {
        if language == "phi" {
            run(phinery().args(["opt", level]).arg(program).arg("-o").arg(&module))?;
        }
        let mut build = phinery();
        build.args(if language == "cpp" { &["c++", "-std=c++20"][..] } else { &["cc"] });
        build.args([level, "-Wno-override-module"]).arg(if module.exists() { &module } else { program });
        build.args(setting(&text, "flags:").unwrap_or("-lm").split_whitespace()).arg("-o").arg(&executable);
        let said = run(&mut build)?;
        let is_as_stated = match setting(&text, "handed over:") {
            Some(reason) => said.contains(&format!("note: {reason}")),
            None => !said.contains("so clang optimizes"),
        };
        if !is_as_stated {
            return Err(format!("at {level} the wrong optimizer ran\n{said}"));
        }
        run(Command::new("timeout").arg("20").arg(&executable)).map_err(|error| format!("at {level}, {error}"))?;
    }
    Ok(())
}

#[test]
fn every_program_exits_with_zero() {
    let wanted = std::env::var("FAULT").unwrap_or_default();
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/faults")).unwrap();
    let mut programs: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    programs.retain(|program| program.file_name().unwrap().to_string_lossy().contains(&wanted));
    programs.sort();
    assert!(!programs.is_empty());
    let failure = |program: &PathBuf| check(program).err().map(|error| format!("{}: {error}", program.display()));
    let failures: Vec<String> = programs.par_iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
