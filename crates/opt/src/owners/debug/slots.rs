//! The records of variables whose stack slots are split or promoted.

use phinery_ir::dwarf::op;
use phinery_ir::{Body, Context, DebugKind, DebugOperand, DebugRecord, Inst, Value};

use super::locations::without_line;

/// A `#dbg_declare` that has been taken out.
pub struct Declaration {
    pub slot: Value,
    /// The instruction that it stood before.
    pub holder: Inst,
    pub record: DebugRecord,
}

/// Takes out the `#dbg_declare`s of the stack slots for which `is_wanted` holds, sorted by slot.
pub fn take_declarations(body: &mut Body, is_wanted: impl Fn(Value) -> bool) -> Vec<Declaration> {
    let mut taken = Vec::new();
    let slot_of = |record: &DebugRecord| match record.operand {
        DebugOperand::Value(slot) if record.kind == DebugKind::Declare && is_wanted(slot) => Some(slot),
        _ => None,
    };
    let mut holders = body.record_holders();
    holders.retain(|&inst| body.records(inst).any(|record| slot_of(record).is_some()));
    for inst in holders {
        body.edit_records(inst, |_, record| {
            slot_of(record).map(|slot| taken.push(Declaration { slot, holder: inst, record: record.clone() })).is_none()
        });
    }
    taken.sort_by_key(|declaration| declaration.slot);
    taken
}

/// The record that says that a declared variable now has `value`, if its expression allows.
pub fn assignment(cx: &Context, body: &Body, declaration: &DebugRecord, value: Value) -> Option<DebugRecord> {
    let (start, len) = match *cx.metadata.as_expression(declaration.expression?)? {
        [] => (0, cx.metadata.variable_size(declaration.variable)),
        [op::LLVM_FRAGMENT, start, len] => (start, Some(len)),
        // The slot holds the variable's address.
        [op::DEREF] => (0, None),
        _ => return None,
    };
    // A slot of which only the start is ever used says nothing of the rest of its variable.
    let expression = match cx.alloc_size(body.ty(value)).zip(len) {
        Some((size @ 1.., len)) if 8 * size < len => {
            Some(cx.metadata.expression(&[op::LLVM_FRAGMENT, start, 8 * size]))
        }
        _ => declaration.expression,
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
