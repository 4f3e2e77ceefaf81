//! Replaces the loads of a scalar slot with the values that were stored.

use phinery_ir::{Body, Context, Inst, Intrinsic, Opcode, Value};

use super::scan::{Kind, Place, Slots, Usage};
use crate::owners::debug::{self, Declaration};
use crate::unit::{Topic, Unit};

pub fn promote(unit: &mut Unit<'_>, slots: &Slots) -> bool {
    let is_promoted = |slot: u32| matches!(slots.slots[slot as usize].usage, Usage::Untouched | Usage::Scalar(_));
    if !(0..slots.slots.len() as u32).any(is_promoted) {
        return false;
    }
    let dominators = unit.dominators();
    let cx = unit.program.cx();
    let body = &mut *unit.body;
    let ssa = &mut unit.scratch.ssa;
    let tree = dominators.across_edits(body);
    let declarations = debug::take_declarations(body, |value| {
        slots.place(value).is_some_and(|place| place.offset == 0 && is_promoted(place.slot))
    });
    let mut waiting = Vec::new();
    // By slot, once there is one: has it stayed, because its phis would cost too much?
    let mut is_kept = Vec::new();
    for (slot, touches) in slots.by_slot().filter(|&(slot, _)| is_promoted(slot as u32)) {
        let Usage::Scalar(ty) = slots.slots[slot].usage else {
            touches.iter().for_each(|marker| body.remove(marker.inst));
            continue;
        };
        let alloca = slots.slots[slot].alloca.value();
        let declared = &declarations[declarations.partition_point(|each| each.slot < alloca)..];
        let declared = &declared[..declared.partition_point(|each| each.slot == alloca)];
        ssa.start(body);
        for touch in touches {
            let block = body.block_of(touch.inst);
            match (touch.kind, ssa.defined_in(block)) {
                (Kind::Load(_), Some(value)) => forward(body, touch.inst, value),
                (Kind::Load(_), None) => {
                    ssa.need(tree, block);
                    waiting.push(touch.inst);
                }
                (Kind::Store(_), _) => {
                    let value = body[touch.inst].stored_value();
                    ssa.define(block, value);
                    describe(cx, body, declared, touch.inst, value);
                }
                _ if body[touch.inst].intrinsic() == Intrinsic::LifetimeStart => ssa.define(block, body.undef(ty)),
                _ => {}
            }
        }
        if let Err(refusal) = ssa.solve(body, &dominators, &mut unit.budget) {
            // Its stores stay, for the loads that no store precedes in their own blocks.
            waiting.drain(..).take(1).for_each(|load| unit.remarks.refuse(Topic::Memory, load, refusal));
            is_kept.resize(slots.slots.len(), false);
            is_kept[slot] = true;
            continue;
        }
        for touch in touches.iter().filter(|touch| !matches!(touch.kind, Kind::Load(_))) {
            body.remove(touch.inst);
        }
        for load in waiting.drain(..) {
            let value = ssa.at_start(body, tree, body.block_of(load), ty);
            forward(body, load, value);
        }
        ssa.pay(&mut unit.budget);
        for &(block, phi) in ssa.phis().iter().filter(|_| !declared.is_empty()) {
            let first = body.insts(block).iter().copied().find(|&inst| body.op(inst) != Opcode::Phi);
            if let Some(first) = first.filter(|&first| !body.op(first).is_pad()) {
                describe(cx, body, declared, first, phi.value());
            }
        }
    }
    dominators.assert_current(body);
    ssa.finish(body);
    let is_gone = |place: Place| is_promoted(place.slot) && is_kept.get(place.slot as usize) != Some(&true);
    for &address in slots.slots.iter().map(|slot| &slot.alloca).chain(&slots.steps) {
        if slots.place(address.value()).is_some_and(is_gone) {
            body.remove(address);
        }
    }
    body.tidy();
    true
}

fn forward(body: &mut Body, load: Inst, value: Value) {
    let value = body.resolve_and_shorten(value);
    body.replace(load, value);
}

/// Says that the variables in a slot have `value` from `before` on.
#[inline]
fn describe(cx: &Context, body: &mut Body, declared: &[Declaration], before: Inst, value: Value) {
    for declaration in declared {
        if let Some(record) = debug::assignment(cx, body, &declaration.record, value) {
            body.add_record(before, record);
        }
    }
}
