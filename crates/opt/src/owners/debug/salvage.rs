//! The records of values that go. A debugger can often compute such a value from one that stays.

use phinery_analysis::Dominators;
use phinery_ir::dwarf::op;
use phinery_ir::{Block, Body, Context, DebugKind, DebugOperand, DebugRecord, Inst, Opcode, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::operations::{Stack, Words};
use super::unknown::split_fragment;

/// How many later records are searched for one about the same variable.
const MAX_OVERRULE_DISTANCE: usize = 16;
/// A longer expression is not worth its place in the debug info.
const MAX_WORDS: usize = 32;

/// Lets the records in each block name its new phis, in place of the values whose copies those join.
pub fn follow_phis(body: &mut Body, phis: &FxHashMap<(Block, Value), Value>) {
    for inst in body.record_holders() {
        let block = body.block_of(inst);
        let phi_for = |body: &Body, value: Value| phis.get(&(block, value)).filter(|_| body.home(value) != Some(block));
        if body.records(inst).flat_map(DebugRecord::values).any(|value| phi_for(body, value).is_some()) {
            body.edit_records(inst, |body, record| {
                record.values_mut().for_each(|value| *value = phi_for(body, *value).copied().unwrap_or(*value));
                true
            });
        }
    }
}

/// Marks the variables unknown whose values no longer reach their records.
pub fn forget_unavailable(body: &mut Body, dominators: &Dominators) {
    for inst in body.record_holders() {
        let block = body.block_of(inst);
        let is_out_of_reach =
            |body: &Body, value| body.home(value).is_some_and(|home| !dominators.block_dominates(body, home, block));
        if body.records(inst).flat_map(DebugRecord::values).any(|value| is_out_of_reach(body, value)) {
            body.edit_records(inst, |body, record| {
                for value in record.values_mut().filter(|value| is_out_of_reach(body, **value)).collect::<Vec<_>>() {
                    *value = body.poison(body.ty(*value));
                }
                true
            });
        }
    }
}

/// Restates records about instructions that are about to go in terms of their operands, and drops the declarations of
/// slots that go and the records that later ones overrule. Any other record of a dead value becomes unknown with it.
pub fn salvage(cx: &Context, body: &mut Body, holder: Inst, is_dead: impl Fn(Value) -> bool) {
    let inlined_at = |location| cx.metadata.as_location(location).map(|location| location.inlined_at);
    let overrules = |later: &DebugRecord, record: &DebugRecord| {
        later.variable == record.variable
            && later.expression == record.expression
            && inlined_at(later.location) == inlined_at(record.location)
    };
    let records: SmallVec<[&DebugRecord; 32]> = body.records(holder).collect();
    let is_overruled = |(position, &record): (usize, &&DebugRecord)| {
        let mut later = records[position + 1..].iter().take(MAX_OVERRULE_DISTANCE);
        record.kind == DebugKind::Value && later.any(|later| overrules(later, record))
    };
    let overruled: SmallVec<[bool; 32]> = records.iter().enumerate().map(is_overruled).collect();
    let is_affected = |record: &DebugRecord| match record.operand {
        DebugOperand::Value(value) => {
            is_dead(value) || record.kind == DebugKind::Declare && body.op(value) == Opcode::Poison
        }
        _ => false,
    };
    if !records.into_iter().any(is_affected) && !overruled.contains(&true) {
        return;
    }
    let mut overruled = overruled.into_iter();
    body.edit_records(holder, |body, record| {
        if overruled.next() == Some(true) {
            return false;
        }
        if let DebugOperand::Value(value) = record.operand {
            let value = body.resolve(value);
            if is_dead(value) && restate(cx, body, record, value, &is_dead).is_none()
                || body.op(value) == Opcode::Poison
            {
                return record.kind != DebugKind::Declare;
            }
        }
        true
    });
}

/// Puts the operations between `value` and the nearest value that stays at the front of the record's expression.
fn restate(
    cx: &Context,
    body: &Body,
    record: &mut DebugRecord,
    mut value: Value,
    is_dead: impl Fn(Value) -> bool,
) -> Option<()> {
    let (old, fragment) = split_fragment(cx, record)?;
    let is_computed = old.last() == Some(&op::STACK_VALUE);
    let is_address = record.kind == DebugKind::Declare || !old.is_empty() && !is_computed;
    if old.first().is_some_and(|&first| matches!(first, op::LLVM_ENTRY_VALUE | op::LLVM_ARG)) {
        return None;
    }
    let stack = Stack::new(cx);
    let mut words = Words::from_slice(old);
    if old.is_empty() && !is_address {
        // A debugger reads whole bytes.
        if let Some(width) = body.ty(value).int_width().filter(|width| !width.is_multiple_of(8)) {
            words.extend(stack.zero_extend(width)?);
        }
        words.push(op::STACK_VALUE);
    }
    for _ in 0..MAX_WORDS {
        if !is_dead(value) {
            record.expression = Some(cx.metadata.expression(&[&words[..], fragment].concat()));
            record.operand = DebugOperand::Value(value);
            return Some(());
        }
        let row = &body[value];
        if is_address && row.op != Opcode::Gep || words.len() > MAX_WORDS {
            return None;
        }
        if let Some(subtraction) = stack.subtraction_from_constant(body, row) {
            words.insert_from_slice(0, &subtraction);
            value = body.resolve(row.second());
        } else {
            words.insert_from_slice(0, &stack.operation(cx, body, row)?);
            value = body.resolve(body.operands_of(row)[0]);
        }
    }
    None
}
