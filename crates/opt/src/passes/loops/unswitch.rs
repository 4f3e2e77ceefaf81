//! Takes a branch on an invariant condition out of a loop, by making a copy of the loop for each outcome.
//!
//! A branch on poison is undefined behaviour, and the loop may not have reached this one, so the condition is frozen.

use phinery_ir::{Block, Body, Edge, EntityRef, Opcode, Row, Type, Value};

use crate::owners::values::is_defined;
use crate::tools::{Copies, can_duplicate, cost_of};
use crate::unit::{Level, Unit};

/// A loop with more instructions is not copied, even if little of the copy would be left.
const MAX_COPIED: usize = 400;

/// How much code may end up in both copies, in the inliner's units.
fn budget(level: Level) -> i32 {
    match level {
        Level::O3 => 400,
        Level::O2 => 100,
        _ => 10,
    }
}

pub(crate) fn unswitch(unit: &mut Unit<'_>) -> bool {
    if !unit.has_cycle() {
        return false;
    }
    let (dominators, loops, program, budget) = (unit.dominators(), unit.loops(), unit.program, budget(unit.goal()));
    let (cx, attrs, is_cold, body) = (unit.cx(), unit.attrs, unit.cold_blocks(), &mut *unit.body);
    let (tree, forest) = (dominators.snapshot(body), loops.snapshot(body));
    let mut chosen = Vec::new();
    for id in forest.iter().filter(|&id| forest.is_innermost(id) && !is_cold[forest.header(id).index()]) {
        let blocks = forest.blocks(id);
        if blocks.iter().map(|&block| body.insts(block).len()).sum::<usize>() > MAX_COPIED {
            continue;
        }
        let condition_of = |block: Block| {
            let branch = Some(&body[body.terminator(block)]).filter(|end| end.op == Opcode::Branch)?;
            Some(branch.first())
                .filter(|&condition| !body.is_constant(condition) && loops.is_invariant(body, id, condition))
        };
        let shared_cost = |at: Block| {
            let exits = body.succs(at).iter().any(|&next| !forest.contains(id, next));
            let is_in_one_arm =
                |block| body.succs(at).iter().any(|&arm| body.preds(arm).len() == 1 && tree.dominates(arm, block));
            let is_shared = |&&block: &&Block| !(is_in_one_arm(block) || exits && tree.strictly_dominates(at, block));
            blocks
                .iter()
                .filter(is_shared)
                .flat_map(|&block| body.insts(block))
                .map(|&inst| cost_of(cx, body, inst))
                .sum::<i32>()
        };
        let best = blocks
            .iter()
            .filter_map(|&block| condition_of(block).map(|condition| (shared_cost(block), condition)))
            .min_by_key(|&(cost, _)| cost);
        let entries: Vec<Edge> = loops.entry_edges(body, id).collect();
        if let Some((_, condition)) = best.filter(|&(cost, _)| cost <= budget)
            && blocks.iter().all(|&block| can_duplicate(program, body, block))
            && entries.iter().all(|&edge| body.can_split(edge))
        {
            chosen.push((blocks, condition, is_defined(program, attrs, body, condition)));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    // Every preheader is made first, so that the copy of one loop's exit finds the next loop's.
    let preheader = |(blocks, ..): &(Vec<Block>, _, _)| {
        let entries: Vec<Edge> =
            body.preds(blocks[0]).iter().copied().filter(|edge| !blocks.contains(&edge.from)).collect();
        super::funnel(body, &entries)
    };
    let (preheaders, mut copies): (Vec<Block>, _) = (chosen.iter().map(preheader).collect(), Copies::default());
    for ((blocks, condition, is_defined), preheader) in chosen.into_iter().zip(preheaders) {
        copies.duplicate(cx, body, &blocks, None);
        for &block in &blocks {
            settle(body, block, condition, true);
            settle(body, copies.block(block), condition, false);
        }
        let frozen = if is_defined {
            condition
        } else {
            body.insert_before_terminator(preheader, Row::new(Opcode::Freeze, Type::I1, &[condition])).value()
        };
        super::branch_to_copy(body, preheader, frozen, copies.block(blocks[0]));
    }
    unit.repair(copies);
    true
}

fn settle(body: &mut Body, block: Block, condition: Value, truth: bool) {
    let constant = body.bool(truth);
    for position in body.phi_prefix(block)..body.insts(block).len() {
        let operands = body.operands_mut(body.insts(block)[position]);
        operands.iter_mut().filter(|operand| **operand == condition).for_each(|operand| *operand = constant);
    }
}
