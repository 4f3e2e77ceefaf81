//! The records of code that the program runs and the optimized function does not, or does in another order.
//!
//! Passes remove blocks only through this file, and so must say whether the program could run them.

use phinery_ir::{Block, Body, Context, DebugKind, DebugRecord, Inst, Value};
use rustc_hash::FxHashSet;

use super::unknown::{Subject, is_assignment, unknown};

/// What stands for the records before these instructions where it is not known which of them have run.
fn summary(cx: &Context, body: &mut Body, insts: &[Inst]) -> Vec<DebugRecord> {
    let mut seen = FxHashSet::default();
    let is_needed = |record: &&DebugRecord| {
        if is_assignment(record) { seen.insert(Subject::of(cx, record)) } else { record.kind != DebugKind::Label }
    };
    let mut records: Vec<DebugRecord> =
        insts.iter().flat_map(|&inst| body.records(inst)).filter(is_needed).cloned().collect();
    for record in records.iter_mut().filter(|record| is_assignment(record)) {
        *record = unknown(cx, body, record);
    }
    records
}

fn summary_of_blocks(cx: &Context, body: &mut Body, blocks: &[Block]) -> Vec<DebugRecord> {
    if !body.has_records() {
        return Vec::new();
    }
    let insts: Vec<Inst> = blocks.iter().flat_map(|&block| body.insts(block)).copied().collect();
    summary(cx, body, &insts)
}

/// Control reaches `inst` without `blocks`, which the program may have run after the records that are there.
pub fn bypass(cx: &Context, body: &mut Body, blocks: &[Block], inst: Inst) {
    for record in summary_of_blocks(cx, body, blocks) {
        body.add_record(inst, record);
    }
}

/// Control reaches the start of `next` without `block`, which the program may have run just before.
pub fn bypass_ahead(cx: &Context, body: &mut Body, block: Block, next: Block) {
    let records = summary_of_blocks(cx, body, &[block]);
    prepend(body, next, records);
}

/// Control reaches the start of `next` without `block`, which the program has always run just before.
pub fn pass_on(body: &mut Body, block: Block, next: Block) {
    if body.has_records() {
        let records = body.insts(block).iter().flat_map(|&inst| body.records(inst)).cloned().collect();
        prepend(body, next, records);
    }
}

/// Says again at the start of `next` what `block` says, which always runs just before.
pub fn repeat(body: &mut Body, block: Block, next: Block) {
    if body.has_records() {
        let records = body.insts(block).iter().flat_map(|&inst| body.records(inst));
        let assignments = records.filter(|record| record.kind == DebugKind::Value).cloned().collect();
        prepend(body, next, assignments);
    }
}

fn prepend(body: &mut Body, block: Block, records: Vec<DebugRecord>) {
    if !records.is_empty() {
        // What is gone has yet to pass its records on.
        let prefix = &body.insts(block)[..body.phi_prefix(block)];
        let holder = prefix.iter().copied().find(|&inst| body.records(inst).next().is_some());
        body.add_records_ahead(holder.unwrap_or(body.leader(block)), records);
    }
}

/// Removes a block whose work has moved to before `inst`.
pub fn remove_bypassed(cx: &Context, body: &mut Body, block: Block, inst: Inst) {
    bypass(cx, body, &[block], inst);
    body.remove_block(block);
}

/// Removes a block that the program never runs, or that every path has already bypassed.
pub fn remove_unreached(body: &mut Body, block: Block) {
    body.remove_block(block);
}

/// Repeats before `inst` the records of a bypassed block that the program is sure to have run last. `value_of` gives
/// what now stands for each value, if anything does.
pub fn replay(
    cx: &Context,
    body: &mut Body,
    block: Block,
    inst: Inst,
    value_of: impl Fn(&Body, Value) -> Option<Value>,
) {
    let records = body.insts(block).iter().flat_map(|&holder| body.records(holder));
    let records: Vec<DebugRecord> = records.filter(|record| is_assignment(record)).cloned().collect();
    for mut record in records {
        let is_known = record.values_mut().all(|value| value_of(body, *value).map(|new| *value = new).is_some());
        if !is_known || record.kind != DebugKind::Value {
            record = unknown(cx, body, &record);
        }
        body.add_record(inst, record);
    }
}

/// `moved` has crossed the records before `crossed`, so at its new place their variables are out of step with it.
pub fn cross(cx: &Context, body: &mut Body, moved: Inst, crossed: &[Inst]) {
    for record in summary(cx, body, crossed).into_iter().filter(is_assignment) {
        body.add_record(moved, record);
    }
}
