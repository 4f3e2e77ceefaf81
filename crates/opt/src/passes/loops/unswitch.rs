//! Takes a branch on an invariant condition out of a loop, by making a copy of the loop for each outcome.
//!
//! A branch on poison is undefined behaviour, and the loop may not have reached this one, so the condition is frozen.

use phinery_analysis::{Dominators, Loop, Loops};
use phinery_ir::{Block, Body, Context, Edge, EntityRef, Opcode, Row, Type, Value};

use crate::owners::control::CopyPermit;
use crate::owners::values::is_defined;
use crate::tools::{Copies, cost_of, edits};
use crate::unit::{Level, Unit};

/// A loop with more instructions is not copied, even if little of the copy would be left.
const MAX_COPIED: usize = 400;

/// How much code may end up in both copies, in the inliner's units.
fn max_shared_cost(level: Level) -> i32 {
    match level {
        Level::O3 => 400,
        Level::O2 => 100,
        _ => 10,
    }
}

struct Plan {
    /// For the loop's blocks, of which the header is first.
    permit: CopyPermit,
    entries: Vec<Edge>,
    condition: Value,
    needs_freezing: bool,
}

pub(crate) fn unswitch(unit: &mut Unit<'_>) -> bool {
    if !unit.has_cycle() {
        return false;
    }
    let dominators = unit.dominators();
    let loops = unit.loops();
    let is_cold = unit.cold_blocks();
    let forest = loops.snapshot(unit.body);
    let warm = forest.iter().filter(|&id| forest.is_innermost(id) && !is_cold[forest.header(id).index()]);
    let warm: Vec<Loop> = warm.collect();
    let plans: Vec<Plan> = warm.into_iter().filter_map(|id| Plan::of(unit, &dominators, &loops, id)).collect();
    if plans.is_empty() {
        return false;
    }
    // Every preheader is made first, so that the copy of one loop's exit finds the next loop's.
    let preheaders: Vec<Block> = plans.iter().map(|plan| edits::funnel(unit.body, &plan.entries)).collect();
    let mut copies = Copies::default();
    for (plan, preheader) in plans.iter().zip(preheaders) {
        plan.apply(unit.cx(), unit.body, &mut copies, preheader);
    }
    unit.repair(copies);
    true
}

impl Plan {
    fn of(unit: &mut Unit<'_>, dominators: &Dominators, loops: &Loops, id: Loop) -> Option<Self> {
        let body = &*unit.body;
        let blocks = loops.blocks(body, id);
        if blocks.iter().map(|&block| body.insts(block).len()).sum::<usize>() > MAX_COPIED {
            return None;
        }
        let invariant_condition = |block: Block| {
            let branch = Some(&body[body.terminator(block)]).filter(|end| end.op == Opcode::Branch)?;
            Some(branch.first()).filter(|&test| !body.is_constant(test) && loops.is_invariant(body, id, test))
        };
        // One arm of the branch is dead in each copy, and if the other leaves the loop so is all that follows.
        let shared_cost = |at: Block| -> i32 {
            let exits = body.succs(at).iter().any(|&next| !loops.contains(body, id, next));
            let heads = |arm: Block, block| body.preds(arm).len() == 1 && dominators.block_dominates(body, arm, block);
            let is_in_one_copy = |block: Block| {
                body.succs(at).iter().any(|&arm| heads(arm, block))
                    || exits && block != at && dominators.block_dominates(body, at, block)
            };
            let shared = blocks.iter().filter(|&&block| !is_in_one_copy(block)).flat_map(|&block| body.insts(block));
            shared.map(|&inst| cost_of(unit.cx(), body, inst)).sum()
        };
        let branches =
            blocks.iter().filter_map(|&block| invariant_condition(block).map(|test| (shared_cost(block), test)));
        let (cost, condition) = branches.min_by_key(|&(cost, _)| cost)?;
        let entries: Vec<Edge> = loops.entry_edges(body, id).collect();
        if cost > max_shared_cost(unit.goal()) || !entries.iter().all(|&edge| body.can_split(edge)) {
            return None;
        }
        let needs_freezing = !is_defined(unit.program, unit.attrs, body, condition);
        Some(Self { permit: unit.may_copy(&blocks, 1)?, entries, condition, needs_freezing })
    }

    fn apply(&self, cx: &Context, body: &mut Body, copies: &mut Copies, preheader: Block) {
        copies.duplicate(cx, body, &self.permit, None);
        for &block in self.permit.blocks() {
            settle(body, block, self.condition, true);
            settle(body, copies.block(block), self.condition, false);
        }
        let mut test = self.condition;
        if self.needs_freezing {
            test = body.insert_before_terminator(preheader, Row::new(Opcode::Freeze, Type::I1, &[test])).value();
        }
        edits::branch_to_copy(body, preheader, test, copies.block(self.permit.blocks()[0]));
    }
}

/// Puts `truth` for the condition in the block's instructions. A phi's input may come from outside the loop.
fn settle(body: &mut Body, block: Block, condition: Value, truth: bool) {
    let constant = body.bool(truth);
    for position in body.phi_prefix(block)..body.insts(block).len() {
        let operands = body.operands_mut(body.insts(block)[position]);
        operands.iter_mut().filter(|operand| **operand == condition).for_each(|operand| *operand = constant);
    }
}
