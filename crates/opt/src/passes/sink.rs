//! Moves a computation down into the one branch that uses it, so that the other paths do not pay for it.
//!
//! It moves only into blocks with a single predecessor, which run no more often than the block that it leaves.

use phinery_ir::{Block, EntityRef, Inst, ModRef, Opcode};

use crate::unit::Unit;

/// How many blocks down one instruction may move.
const MAX_DEPTH: u32 = 6;

pub(crate) fn sink(unit: &mut Unit<'_>) -> bool {
    if unit.body.blocks().len() < 3 {
        return false;
    }
    let dominators = unit.dominators();
    let program = unit.program;
    let body = &mut *unit.body;
    let tree = dominators.across_edits(body);
    // For each value, the deepest block that dominates the uses seen so far.
    let mut needed_in: Vec<Option<Block>> = vec![None; body.value_bound()];
    let note = |needed: &mut Option<Block>, block: Block| {
        *needed = needed
            .filter(|&other| other != block)
            .map_or(Some(block), |other| tree.nearest_common_dominator(other, block));
    };
    for &block in tree.rpo() {
        for phi in body.phis(block) {
            body.operands(phi)
                .iter()
                .zip(body.preds(block))
                .for_each(|(input, edge)| note(&mut needed_in[input.index()], edge.from));
        }
    }
    let mut moved: Vec<(Block, Inst)> = Vec::new();
    for &block in tree.rpo().iter().rev() {
        let mut is_memory_settled = true;
        for position in (body.phi_prefix(block)..body.insts(block).len()).rev() {
            let inst = body.insts(block)[position];
            let is_load = body.op(inst) == Opcode::Load && body[inst].is_plain_access();
            let depth = match body.op(inst) {
                Opcode::Load => u32::from(is_load && is_memory_settled),
                Opcode::Call if !program.is_speculatable(body, inst) => 0,
                op => {
                    if op.is_pure() || op == Opcode::Call {
                        MAX_DEPTH
                    } else {
                        0
                    }
                }
            };
            let mut home = block;
            for _ in 0..depth {
                let Some(needed) =
                    needed_in[inst.index()].filter(|&needed| needed != home && body.succs(home).len() <= 8)
                else {
                    break;
                };
                let leads_there = |&&next: &&Block| {
                    body.preds(next).len() == 1
                        && next != home
                        && tree.dominates(next, needed)
                        && !body.op(body.leader(next)).is_pad()
                };
                let Some(&next) = body.succs(home).iter().find(leads_there) else { break };
                home = next;
            }
            is_memory_settled = is_memory_settled && !program.mod_ref(body, inst).contains(ModRef::WRITE);
            for &operand in body.operands(inst) {
                let operand = if body.op(operand) == Opcode::LocalMetadata { body[operand].first() } else { operand };
                if !body.op(operand).is_leaf() {
                    note(&mut needed_in[operand.index()], home);
                }
            }
            if home != block {
                moved.push((home, body.unplace(block, position)));
            }
        }
    }
    dominators.assert_current(body);
    moved.reverse();
    moved.sort_by_key(|&(home, _)| home);
    for run in moved.chunk_by(|a, b| a.0 == b.0) {
        body.place_at(run[0].0, body.phis(run[0].0).count(), &run.iter().map(|&(_, inst)| inst).collect::<Vec<_>>());
    }
    body.tidy();
    if !moved.is_empty() {
        crate::owners::debug::forget_unavailable(body, &dominators);
    }
    !moved.is_empty()
}
