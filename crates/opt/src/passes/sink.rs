//! Moves a computation down into the one branch that uses it, so that the other paths do not pay for it.
//!
//! It moves only into blocks with a single predecessor, which run no more often than the block that it leaves.

use phinery_analysis::Program;
use phinery_analysis::graph::Tree;
use phinery_ir::{Block, Body, EntityRef, Inst, ModRef, Opcode};

use crate::owners::debug;
use crate::unit::Unit;

/// How many blocks down one instruction may move.
const MAX_DEPTH: u32 = 6;
/// Nothing moves out of a block with more successors, since each instruction would search them all.
const MAX_SUCCESSORS: usize = 8;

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
        let mut last_write = None;
        for position in (body.phi_prefix(block)..body.insts(block).len()).rev() {
            let inst = body.insts(block)[position];
            let is_memory_settled =
                || *last_write.get_or_insert_with(|| last_write_in(program, body, block)) < Some(position);
            let home = match needed_in[inst.index()] {
                Some(needed) if needed != block => {
                    descend(body, tree, block, needed, allowed_depth(program, body, inst, is_memory_settled))
                }
                _ => block,
            };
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
        debug::forget_unavailable(body, &dominators);
    }
    !moved.is_empty()
}

fn last_write_in(program: Program<'_>, body: &Body, block: Block) -> Option<usize> {
    body.insts(block).iter().rposition(|&inst| program.mod_ref(body, inst).contains(ModRef::WRITE))
}

/// How many blocks down `inst` may move. `is_memory_settled` if nothing after it in its block writes.
#[inline]
fn allowed_depth(program: Program<'_>, body: &Body, inst: Inst, is_memory_settled: impl FnOnce() -> bool) -> u32 {
    match body.op(inst) {
        // A second step would pass the writes of the block in between.
        Opcode::Load => u32::from(body[inst].is_plain_access() && is_memory_settled()),
        Opcode::Call if program.is_speculatable(body, inst) => MAX_DEPTH,
        Opcode::Call => 0,
        op if op.is_pure() => MAX_DEPTH,
        _ => 0,
    }
}

/// The block at most `depth` steps from `home` that is nearest to `needed`, and still dominates it.
#[inline]
fn descend(body: &Body, tree: &Tree<Block>, mut home: Block, needed: Block, depth: u32) -> Block {
    for _ in 0..depth {
        if home == needed || body.succs(home).len() > MAX_SUCCESSORS {
            break;
        }
        let leads_there = |&&next: &&Block| {
            body.preds(next).len() == 1
                && next != home
                && tree.dominates(next, needed)
                && !body.op(body.leader(next)).is_pad()
        };
        let Some(&next) = body.succs(home).iter().find(leads_there) else { break };
        home = next;
    }
    home
}
