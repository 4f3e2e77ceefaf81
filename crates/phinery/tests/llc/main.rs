//! `phinery llc`. The code runs on the processor, which must have AVX2.

mod assembly;
mod command;
mod conventions;
mod debug;
mod faults;
mod idioms;
mod intrinsics;
mod objects;
mod operations;
mod programs;
#[path = "../shell/mod.rs"]
mod shell;
mod stages;

/// Between them, they reach every pattern.
const PROCESSORS: [&str; 3] = ["x86-64", "x86-64-v2", "x86-64-v3"];

/// Fails with the lines that differ.
#[track_caller]
fn assert_same_lines(found: &str, expected: &str, context: &str) {
    let differing = found.lines().zip(expected.lines()).filter(|(found, expected)| found != expected);
    let differing: Vec<String> = differing.map(|(found, expected)| format!("{found}, and not {expected}")).collect();
    assert!(differing.is_empty(), "{context}: {} lines differ:\n{}", differing.len(), differing.join("\n"));
    assert_eq!(found.lines().count(), expected.lines().count(), "{context}");
}
