//! Runs `-O2` on what clang makes of each file in `removals/`, to see what the pipeline as a whole finds out.
//!
//! `GONE_IF(c)` calls a function of its own if `c` holds, and that call must be gone. The one of `STAYS_IF(c)` must stay,
//! because some caller or some other module can make `c` hold.

use std::path::Path;
use std::process::Command;

use phinery_opt::{Level, Options, Pipeline};

fn optimized(source: &Path) -> String {
    let mut clang = Command::new("clang-22");
    clang.args(["-O2", "-w", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-S", "-o", "-"]).arg(source);
    clang.args(source.extension().filter(|&extension| extension == "cpp").map(|_| "-std=c++20"));
    let output = clang.output().expect("clang-22 is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut module = phinery_text::parse(&output.stdout).unwrap();
    let options = Options { verify_each: true, ..Options::default() };
    phinery_opt::run(&mut module, &Pipeline::for_level(Level::O2), options).unwrap();
    String::from_utf8(phinery_text::print(&module)).unwrap()
}

fn check(name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/removals").join(name);
    let output = optimized(&path);
    let source = std::fs::read_to_string(path).unwrap();
    assert!(source.contains("GONE_IF") && source.contains("STAYS_IF"));
    let is_wrong = |&(number, line): &(usize, &str)| {
        let is_called = |kind: &str| output.contains(&format!("@{kind}_{number}("));
        line.contains("GONE_") && is_called("gone") || line.contains("STAYS_") && !is_called("stays")
    };
    let wrong: Vec<String> =
        (1..).zip(source.lines()).filter(is_wrong).map(|(number, line)| format!("{name}:{number}: {line}")).collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn aliasing() {
    check("aliasing.c");
}

#[test]
fn allocation() {
    check("allocation.c");
}

#[test]
fn fills() {
    check("fills.c");
}

#[test]
fn calls() {
    check("calls.c");
}

#[test]
fn statics() {
    check("statics.c");
}

#[test]
fn library() {
    check("library.c");
}

#[test]
fn conditions() {
    check("conditions.c");
}

#[test]
fn standard_cpp() {
    check("standard.cpp");
}
