//! Keeps debug info true as code moves. Nothing here may influence which instructions a function has.

use phinery_analysis::Dominators;
use phinery_ir::dwarf::op;
use phinery_ir::{Body, Context, DebugKind, DebugOperand, DebugRecord, Inst, Location, Md, Opcode, Value};
use smallvec::SmallVec;

/// Keeps the scope of an instruction that no longer belongs to one line.
pub fn blur_location(cx: &Context, body: &mut Body, inst: Inst) {
    if let Some(location) = body.location(inst) {
        body.set_location(inst, Some(without_line(cx, location)));
    }
}

fn without_line(cx: &Context, location: Md) -> Md {
    match cx.metadata.as_location(location) {
        Some(old) if old.line != 0 => cx.metadata.location(Location::new(0, 0, old.scope, old.inlined_at.expand())),
        _ => location,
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

/// Takes out the `#dbg_declare`s of the stack slots for which `is_wanted` holds, sorted by slot.
pub fn take_declarations(body: &mut Body, is_wanted: impl Fn(Value) -> bool) -> Vec<(Value, Inst, DebugRecord)> {
    let mut taken = Vec::new();
    let slot_of = |record: &DebugRecord| match record.operand {
        DebugOperand::Value(slot) if record.kind == DebugKind::Declare && is_wanted(slot) => Some(slot),
        _ => None,
    };
    let mut holders = body.record_holders();
    holders.retain(|&inst| body.records(inst).any(|record| slot_of(record).is_some()));
    for inst in holders {
        body.edit_records(inst, |_, record| {
            slot_of(record).map(|slot| taken.push((slot, inst, record.clone()))).is_none()
        });
    }
    taken.sort_by_key(|&(slot, ..)| slot);
    taken
}

/// The record that says that a declared variable now has `value`, if its expression allows.
pub fn assignment(cx: &Context, declaration: &DebugRecord, value: Value) -> Option<DebugRecord> {
    let expression = match cx.metadata.as_expression(declaration.expression?)? {
        [] | [op::LLVM_FRAGMENT, _, _] | [op::DEREF] => declaration.expression,
        _ => return None,
    };
    let location = without_line(cx, declaration.location);
    Some(DebugRecord {
        kind: DebugKind::Value,
        operand: DebugOperand::Value(value),
        expression,
        location,
        ..declaration.clone()
    })
}

/// The declaration for the part of a variable that `piece` holds: `size` bytes from `offset` in the old slot.
pub fn piece_declaration(
    cx: &Context,
    whole: &DebugRecord,
    piece: Value,
    offset: u64,
    size: u64,
) -> Option<DebugRecord> {
    let variable_size = cx.metadata.variable_size(whole.variable)?;
    let (start, len) = match *cx.metadata.as_expression(whole.expression?)? {
        [] => (0, variable_size),
        [op::LLVM_FRAGMENT, start, len] => (start, len),
        _ => return None,
    };
    let len = len.checked_sub(8 * offset).filter(|&rest| rest > 0)?.min(8 * size);
    let words = [op::LLVM_FRAGMENT, start + 8 * offset, len];
    let expression = cx.metadata.expression(if len == variable_size { &[] } else { &words });
    Some(DebugRecord { operand: DebugOperand::Value(piece), expression: Some(expression), ..whole.clone() })
}

/// Restates records about instructions that are about to go in terms of their operands, where an offset is all
/// that lies between, and drops the declarations of slots that go and the records that later ones overrule.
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
            if is_dead(value) && !restate(cx, body, record, value) || body.op(value) == Opcode::Poison {
                return record.kind != DebugKind::Declare;
            }
        }
        true
    });
}

/// How many later records are searched for one about the same variable.
const MAX_OVERRULE_DISTANCE: usize = 16;

fn restate(cx: &Context, body: &Body, record: &mut DebugRecord, value: Value) -> bool {
    let row = &body[value];
    let offset = match row.op {
        Opcode::Gep => phinery_analysis::gep_offset(cx, body, row),
        Opcode::Add if row.ty == phinery_ir::Type::I64 => body.as_signed(row.second()).map(|offset| offset as i64),
        _ => None,
    };
    let words = record.expression.and_then(|expression| cx.metadata.as_expression(expression));
    let (Some(offset @ 0..), Some(words @ ([] | [op::LLVM_FRAGMENT, _, _]))) = (offset, words) else { return false };
    let computed: &[u64] = if record.kind == DebugKind::Declare { &[] } else { &[op::STACK_VALUE] };
    record.expression = Some(cx.metadata.expression(&[&[op::PLUS_UCONST, offset as u64], computed, words].concat()));
    record.operand = DebugOperand::Value(body.operands_of(row)[0]);
    true
}
