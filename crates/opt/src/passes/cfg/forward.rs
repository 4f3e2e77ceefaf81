//! Leads the edges into an empty block to where that block jumps.

use phinery_ir::{Block, Edge, EntityRef, Opcode, Value};
use smallvec::SmallVec;

use super::cleaner::Cleaner;
use crate::owners::debug;
use crate::owners::loops::hints;

/// A search for a twin edge gives up if both its ends have more edges than this.
const MAX_TWIN_SEARCH: usize = 256;

impl Cleaner<'_> {
    pub(super) fn skip_empty(&mut self, block: Block) -> bool {
        let body = &*self.body;
        let out = Edge::new(block, 0);
        let next = body.target(out);
        if next == block
            || block == body.entry()
            || self.keeps_preheader.get(next.index()) == Some(&true)
            || self.middle(block).next().is_some()
            || body.address_label(block).is_some()
        {
            return false;
        }
        let has_phis = body.phis(block).next().is_some();
        // The phis may be used further on only if the block dominates `next`, and then `next` has no other
        // predecessor that can be reached, or heads a loop. A loop also keeps its one entry and its one back edge.
        let is_before_loop = self.is_header[next.index()];
        let has_other_way =
            body.preds(next).len() > 1 && !self.may_have_orphans && !is_before_loop && !self.is_header[block.index()];
        if has_phis && !has_other_way || is_before_loop && body.preds(block).len() > 1 {
            return false;
        }
        let args_via = |edge: Edge| -> SmallVec<[Value; 8]> {
            let translate = |arg| {
                body.as_inst(arg)
                    .filter(|&phi| body.block_of(phi) == block && body.op(phi) == Opcode::Phi)
                    .map_or(arg, |phi| body.incoming(phi, edge))
            };
            body.phis(next).map(|phi| translate(body.incoming(phi, out))).collect()
        };
        let is_movable = |&(edge, ref args): &(Edge, SmallVec<[Value; 8]>)| {
            !matches!(body.op(body.terminator(edge.from)), Opcode::IndirectBr | Opcode::CallBr | Opcode::CatchRet)
                && self.may_add_edge(edge.from, next, args)
        };
        let moves: SmallVec<[_; 2]> =
            body.preds(block).iter().map(|&edge| (edge, args_via(edge))).filter(is_movable).collect();
        if moves.is_empty() {
            return false;
        }
        if self.is_header[block.index()] && !is_before_loop {
            self.is_header[next.index()] = true;
            hints::move_to(self.body, block, next);
        }
        let is_only_way = self.body.preds(next).len() == 1 && moves.len() == self.body.preds(block).len();
        for (edge, args) in moves {
            self.body.redirect(edge, next, &args);
        }
        if is_only_way {
            debug::pass_on(self.body, block, next);
        } else {
            debug::bypass_ahead(self.cx, self.body, block, next);
        }
        if self.body.preds(block).is_empty() {
            debug::remove_unreached(self.body, block);
        }
        true
    }

    /// Would an edge with these arguments agree with any that already joins the two blocks?
    pub(super) fn may_add_edge(&self, from: Block, to: Block, args: &[Value]) -> bool {
        let body = &*self.body;
        let twin = match (body.succs(from), body.preds(to)) {
            _ if args.is_empty() => None,
            (succs, preds) if succs.len().min(preds.len()) > MAX_TWIN_SEARCH => return false,
            (succs, preds) if succs.len() <= preds.len() => {
                succs.iter().position(|&next| next == to).map(|index| Edge::new(from, index))
            }
            (_, preds) => preds.iter().copied().find(|edge| edge.from == from),
        };
        twin.is_none_or(|twin| body.phis(to).zip(args).all(|(phi, &arg)| body.incoming(phi, twin) == arg))
    }
}
