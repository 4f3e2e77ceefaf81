//! Says whether the code generator went wrong: the processor must do what the interpreter did.

use anyhow::{Result, ensure};
use phinery_codegen::Options;
use phinery_codegen::model::{Object, Section, SectionKind};
use phinery_ir::Module;
use phinery_semantics::interpreter::{Ending, Outcome};

use super::judge::{INPUTS, Original};
use super::tools::Tools;

pub fn processor(seed: u64) -> &'static str {
    ["x86-64", "x86-64-v2", "x86-64-v3"][(seed % 3) as usize]
}

/// The object, with each allocation proved right. The processor and the level take turns, by the seed.
pub fn compile(module: &Module, seed: u64) -> Result<Object> {
    let processor = Some(processor(seed));
    let options = Options { optimizes: !seed.is_multiple_of(11), processor, verifies: true, ..Options::default() };
    Ok(phinery_codegen::compile(module, &options)?.object)
}

pub fn code(section: &Section) -> Option<&[u8]> {
    (section.kind == SectionKind::TEXT).then_some(&section.data)
}

pub fn check(original: &Original, module: &Module, seed: u64, tools: &Tools) -> Result<()> {
    let object = compile(module, seed)?.to_bytes();
    if !original.is_comparable() {
        return Ok(());
    }
    // A run with undefined behaviour might never end.
    let runs: Vec<(&Outcome, [i64; 3])> =
        original.runs.iter().zip(INPUTS).filter(|(run, _)| run.ending.is_ok()).collect();
    let lanes = if original.text.contains("define %all @test") { 0 } else { 1 };
    let inputs: String = runs.iter().flat_map(|(_, input)| input).map(|number| format!(" {number}")).collect();
    let printed = tools.load_and_run(&object, &format!("{lanes}{inputs}"))?;
    for ((run, input), printed) in runs.into_iter().zip(printed.split(|&byte| byte == 0)) {
        let mut parts = printed.splitn(2, |&byte| byte == 1);
        ensure!(parts.next() == Some(&run.output[..]), "the machine code prints something else, on {input:?}");
        if let Ok(Ending::Returned { value, .. }) = &run.ending
            && original.runs.len() > 1
        {
            let found: Vec<Option<u128>> = String::from_utf8_lossy(parts.next().unwrap_or_default())
                .split(' ')
                .map(|lane| lane.parse().ok())
                .collect();
            let agrees = found.len() == value.len()
                && value.iter().zip(found).all(|(lane, found)| lane.bits.is_none() || lane.to_u128() == found);
            ensure!(agrees, "the machine code returns something else, on {input:?}");
        }
    }
    Ok(())
}
