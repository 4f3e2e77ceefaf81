//! Removes the edges that lead only to undefined behaviour, and the unwind edges that lead to no work.

use phinery_ir::{Block, Edge, Inst, Intrinsic, Opcode, Row, Type};
use smallvec::SmallVec;

use super::cleaner::{Cleaner, Merging};
use crate::owners::control::always_continues;
use crate::owners::debug;
use crate::owners::metadata::weights;
use crate::tools::Emitter;
use crate::tools::edits::{invoke_to_call, is_unreachable};

impl Cleaner<'_> {
    pub(super) fn avoid_dead_end(&mut self, block: Block) -> bool {
        let is_doomed = |&inst: &_| !self.body.op(inst).is_pad() && always_continues(self.program, self.body, inst);
        let doomed: SmallVec<[Inst; 8]> = self.middle(block).rev().take_while(is_doomed).collect();
        doomed.into_iter().for_each(|inst| self.body.remove(inst));
        if !is_unreachable(self.body, block) || self.body.address_label(block).is_some() {
            return false;
        }
        let version = self.body.cfg_version();
        let mut sources: SmallVec<[Block; 4]> = self.body.preds(block).iter().map(|edge| edge.from).collect();
        sources.sort();
        sources.dedup();
        for from in sources {
            match (self.body.op(self.body.terminator(from)), self.body.succs(from)) {
                (Opcode::Branch, &[first, second]) if first != second => {
                    self.assume_branch(Edge::new(from, usize::from(first == block)))
                }
                (Opcode::Jump | Opcode::Branch, _) => {
                    self.body.reset_terminator(from, Row::new(Opcode::Unreachable, Type::VOID, &[]))
                }
                (Opcode::Switch, _) => {
                    _ = weights::remove_cases(self.cx, self.body, from, |body, edge| body.target(edge) == block)
                }
                _ => {}
            }
        }
        self.body.cfg_version() != version
    }

    /// Drops an edge of a branch that passes null to a block which at once reads or writes there.
    pub(super) fn avoid_null_access(&mut self, block: Block) -> bool {
        /// How many of that block's phis, and of its other instructions, are looked at.
        const REACH: usize = 8;
        let body = &*self.body;
        let is_accessed = |phi: Inst| {
            let sure = self
                .middle(body.block_of(phi))
                .take(REACH)
                .take_while(|&inst| always_continues(self.program, body, inst));
            sure.filter(|&inst| matches!(body.op(inst), Opcode::Load | Opcode::Store) && body[inst].is_plain_access())
                .any(|access| body.resolve(body[access].address()) == phi.value())
        };
        let is_doomed = |&edge: &Edge| {
            let phis = body
                .insts(body.target(edge))
                .iter()
                .copied()
                .take(REACH)
                .take_while(|&inst| body.op(inst) == Opcode::Phi);
            let mut pointers = phis.filter(|&phi| body.ty(phi) == Type::PTR);
            pointers.any(|phi| body.op(body.incoming(phi, edge)) == Opcode::Null && is_accessed(phi))
        };
        let Some(doomed) = body.out_edges(block).find(is_doomed).filter(|_| !self.null_is_valid) else { return false };
        self.may_have_orphans = true;
        self.assume_branch(Edge::new(block, 1 - doomed.index as usize));
        true
    }

    /// Keeps only `edge`, and what its condition tells.
    fn assume_branch(&mut self, edge: Edge) {
        let branch = self.body.terminator(edge.from);
        let condition = self.body.resolve(self.body[branch].first());
        if self.body.op(condition) == Opcode::ICmp && self.merging != Merging::All {
            let mut emitter = Emitter::like(self.cx, self.body, branch);
            let holds = if edge.index == 0 { condition } else { emitter.not(condition) };
            let assumption =
                self.intrinsics.call(self.program.module, emitter.body, Intrinsic::Assume, Type::VOID, &[holds]);
            emitter.inst(assumption);
            emitter.place_before_terminator(edge.from);
        }
        self.body.keep_only_edge(edge);
    }

    /// An `invoke` whose landing pad only resumes is a call.
    pub(super) fn drop_empty_cleanup(&mut self, block: Block) -> bool {
        let body = &*self.body;
        let work = |block| self.middle(block).filter(|&inst| body[inst].intrinsic() != Intrinsic::LifetimeEnd);
        let only_lands = |pad, exception| {
            let mut work = work(pad);
            work.next().is_some_and(|landing| {
                landing.value() == exception
                    && body.op(landing) == Opcode::LandingPad
                    && body.operands(landing).is_empty()
            }) && work.next().is_none()
        };
        let exception = body.resolve(body[body.terminator(block)].first());
        let pads: SmallVec<[Block; 4]> = match body.as_inst(exception) {
            _ if only_lands(block, exception) => [block].into_iter().collect(),
            Some(phi) if body.op(phi) == Opcode::Phi && body.block_of(phi) == block && work(block).next().is_none() => {
                let is_empty_pad = |edge: &&Edge| {
                    body.succs(edge.from).len() == 1 && only_lands(edge.from, body.incoming(phi, **edge))
                };
                body.preds(block).iter().filter(is_empty_pad).map(|edge| edge.from).collect()
            }
            _ => return false,
        };
        for &pad in &pads {
            while let Some(edge) = self.body.preds(pad).last().copied() {
                invoke_to_call(self.cx, self.body, edge.from);
            }
            // The frame goes as soon as the pad has run, so none of its records could be seen.
            debug::remove_unreached(self.body, pad);
        }
        !pads.is_empty()
    }
}
