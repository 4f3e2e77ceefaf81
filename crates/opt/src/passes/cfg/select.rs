//! Runs both arms of a small branch, and chooses between their values.

use phinery_ir::{Block, Edge, Inst, Opcode, Type, Value};
use smallvec::SmallVec;

use super::cleaner::{Cleaner, Merging};
use crate::owners::metadata::weights;
use crate::owners::{debug, metadata};
use crate::tools::cost::INSTRUCTION;
use crate::tools::{Emitter, cost_of, edits};

/// The most that the arms' instructions may cost together, in the inliner's units.
const MAX_ARMS_COST: i32 = 20;
/// The same where the join has other predecessors, so that the branch's block does not merge with it.
const MAX_LONE_ARM_COST: i32 = 10;
/// The arms of a plain choice have at most so many instructions, as those of a magnitude do.
const MAX_PLAIN_WORK: usize = 1;
const MAX_SELECTS: usize = 3;
/// An arm with more entries is not even looked at.
const MAX_LISTED: usize = 16;

/// A branch whose two ways meet again at once, after an arm of one block or none.
struct Diamond {
    block: Block,
    arms: SmallVec<[Block; 2]>,
    /// The edges by which the two ways enter `join`.
    from_true: Edge,
    from_false: Edge,
    join: Block,
}

impl Cleaner<'_> {
    pub(super) fn form_select(&mut self, block: Block) -> bool {
        let Some(diamond) = self.diamond(block).filter(|diamond| self.is_worth_flattening(diamond)) else {
            return false;
        };
        self.flatten(diamond);
        true
    }

    #[inline]
    fn diamond(&self, block: Block) -> Option<Diamond> {
        let body = &*self.body;
        let past_arm = |edge: Edge| {
            let arm = body.target(edge);
            let is_arm = body.preds(arm).len() == 1 && arm != block && body.op(body.terminator(arm)) == Opcode::Jump;
            (is_arm
                && body.insts(arm).len() <= MAX_LISTED
                && body.phis(arm).next().is_none()
                && body.address_label(arm).is_none())
            .then(|| Edge::new(arm, 0))
        };
        let [if_true, if_false] = [0, 1].map(|index| Edge::new(block, index));
        let past_true = past_arm(if_true);
        let past_false = past_arm(if_false);
        let meet = |a: Option<Edge>, b: Option<Edge>| a.zip(b).filter(|&(a, b)| body.target(a) == body.target(b));
        let ways = meet(past_true, Some(if_false))
            .or_else(|| meet(Some(if_true), past_false))
            .or_else(|| meet(past_true, past_false))
            .or_else(|| meet(Some(if_true), Some(if_false)));
        let (from_true, from_false) = ways?;
        let arms: SmallVec<[Block; 2]> =
            [from_true.from, from_false.from].into_iter().filter(|&arm| arm != block).collect();
        Some(Diamond { block, arms, from_true, from_false, join: body.target(from_true) })
    }

    #[inline]
    fn is_worth_flattening(&self, diamond: &Diamond) -> bool {
        let body = &*self.body;
        let Diamond { block, ref arms, from_true, from_false, join } = *diamond;
        let work = || arms.iter().flat_map(|&arm| self.middle(arm));
        let is_cheap = |inst: Inst| {
            self.program.is_speculatable(body, inst)
                && !body.op(inst).is_division()
                && !matches!(body.op(inst), Opcode::FDiv | Opcode::FRem)
                && cost_of(self.cx, body, inst) <= INSTRUCTION
        };
        let differing =
            || body.phis(join).filter(|&phi| body.incoming(phi, from_true) != body.incoming(phi, from_false));
        let is_unknown = |phi, edge| !body.is_constant(body.incoming(phi, edge));
        let is_plain_choice = || {
            work().nth(MAX_PLAIN_WORK).is_none()
                && differing()
                    .all(|phi| body.ty(phi) != Type::I1 && is_unknown(phi, from_true) && is_unknown(phi, from_false))
        };
        if self.merging == Merging::Plain && !is_plain_choice() {
            return false;
        }
        let limit = if body.preds(join).len() == 2 { MAX_ARMS_COST } else { MAX_LONE_ARM_COST };
        let cost = work().map(|inst| cost_of(self.cx, body, inst)).sum::<i32>();
        let is_predictable = || body.out_edges(block).any(|edge| weights::is_rare(self.cx, body, edge));
        work().all(is_cheap) && cost <= limit && differing().count() <= MAX_SELECTS && (cost == 0 || !is_predictable())
    }

    fn flatten(&mut self, Diamond { block, arms, from_true, from_false, join }: Diamond) {
        let body = &*self.body;
        let pairs: SmallVec<[_; 8]> =
            body.phis(join).map(|phi| (body.incoming(phi, from_true), body.incoming(phi, from_false))).collect();
        for &arm in &arms {
            for position in 0..self.body.insts(arm).len() - 1 {
                if !self.body.op(self.body.insts(arm)[position]).is_gone() {
                    let inst = edits::move_to_end(self.body, arm, position, block);
                    metadata::prepare_to_speculate(self.cx, self.body, inst);
                }
            }
        }
        let branch = self.body.terminator(block);
        let condition = self.body[branch].first();
        let hints = metadata::for_select(self.cx, self.body, branch);
        let mut emitter = Emitter::like(self.cx, self.body, branch);
        let args: SmallVec<[Value; 8]> = pairs.into_iter().map(|(a, b)| emitter.select(condition, a, b)).collect();
        emitter.emitted.iter().for_each(|&select| emitter.body.set_attachments(select, hints));
        emitter.place_before_terminator(block);
        let if_true = Edge::new(block, 0);
        self.body.keep_only_edge(if_true);
        self.body.redirect(if_true, join, &args);
        arms.into_iter().for_each(|arm| debug::remove_bypassed(self.cx, self.body, arm, branch));
        // A short join is taken in at once, so that the branch around this one sees a single arm.
        if self.body.insts(join).len() <= MAX_LISTED
            && self.body.only_pred(join).is_some()
            && join != block
            && self.body.address_label(join).is_none()
        {
            self.body.merge_into_pred(join);
        }
    }
}
