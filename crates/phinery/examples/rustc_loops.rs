//! Finds the bounds checks that rustc has left inside loops.
//!
//! ```text
//! rustc -O --crate-type=lib --emit=llvm-ir lib.rs
//! cargo run --example rustc_loops -- lib.ll
//! ```

use std::error::Error;

use phinery::{Block, Function, Module};

/// Does this block report an index that is out of bounds?
fn is_bounds_failure(module: &Module, function: Function, block: Block) -> bool {
    let mut callees = function.insts(block).filter_map(|inst| function.callee(inst));
    callees.any(|callee| module.name(callee).contains("panic_bounds_check"))
}

/// For each check in a loop: its function, and how deeply it is nested.
fn checks_in_loops(module: &Module) -> Vec<(String, u32)> {
    let mut checks = Vec::new();
    for function in module.functions() {
        let loops = function.loops();
        let failures = function.blocks().filter(|&block| is_bounds_failure(module, function, block));
        let enclosing =
            failures.flat_map(|block| function.predecessors(block)).filter_map(|edge| loops.innermost(edge.from()));
        checks.extend(enclosing.map(|inner| (function.name().into_owned(), loops.depth(inner))));
    }
    checks
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: rustc_loops FILE.ll")?;
    let module = Module::parse(std::fs::read(&path)?).map_err(|error| format!("{path}:{error}"))?;
    for (function, depth) in checks_in_loops(&module) {
        println!("{function}: a bounds check at loop depth {depth}");
    }
    Ok(())
}

#[test]
fn only_the_gather_keeps_its_check() {
    let source = "
        #[no_mangle] pub fn sum(values: &[u64]) -> u64 { (0..values.len()).fold(0, |sum, i| sum ^ values[i]) }
        #[no_mangle] pub fn gather(values: &[u64], at: &[usize]) -> u64 { at.iter().fold(0, |sum, &i| sum ^ values[i]) }";
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("lib.rs"), source).unwrap();
    let mut rustc = std::process::Command::new("rustc");
    let done = rustc
        .args(["-O", "-g", "--crate-type=lib", "--emit=llvm-ir=-", "lib.rs"])
        .current_dir(&directory)
        .output()
        .unwrap();
    assert_eq!(checks_in_loops(&Module::parse(done.stdout).unwrap()), [("gather".to_owned(), 1)]);
}
