//! Finds the instructions that are printed as part of the next one: a register's read, a branch's comparison, and
//! what is assigned.
//!
//! Reading the text evaluates such an instruction just before its user. So it can be folded only if it stands there,
//! has no other use, and has no name to lose.

use phinery_ir::{Body, EntityRef, Inst, Opcode, Type};

use super::tokens::operator_for;
use crate::{unwrapped, uses};

/// For each value, whether it is folded.
pub fn folded(body: &Body) -> Vec<bool> {
    let mut use_counts = vec![0_u32; body.value_bound()];
    for value in body.all_insts().flat_map(|inst| uses(body, inst)) {
        use_counts[unwrapped(body, value).index()] += 1;
    }
    let mut is_folded = vec![false; body.value_bound()];
    for &block in body.blocks() {
        let mut next = body.terminator(block);
        for &inst in body.insts(block).iter().rev().skip(1) {
            is_folded[inst.index()] = can_spell_within(body, inst, next)
                && body.name(inst).is_none()
                && use_counts[inst.index()] == 1
                && uses(body, next).any(|value| value == inst.value());
            // One user may have several reads before it.
            if !is_folded[inst.index()] || body.op(inst) != Opcode::Read {
                next = inst;
            }
        }
    }
    is_folded
}

/// Has the notation a way to write `inst` inside `user`? A statement has the attachments and the records of only one.
fn can_spell_within(body: &Body, inst: Inst, user: Inst) -> bool {
    let has_records = |inst| body.records(inst).next().is_some();
    let is_bare = |inst| body.location(inst).is_none() && body.attachments(inst).is_empty() && !has_records(inst);
    let row = &body[inst];
    match (row.op, body.op(user)) {
        (Opcode::Read, _) => is_bare(inst),
        (Opcode::Phi | Opcode::Latest | Opcode::Mutable | Opcode::Alloca, _) => false,
        (_, Opcode::Assign) => is_bare(user) && body[user].second() == inst.value(),
        (_, Opcode::Branch) => {
            is_bare(inst) && !has_records(user) && operator_for(body, row).is_some() && row.ty == Type::I1
        }
        _ => false,
    }
}
