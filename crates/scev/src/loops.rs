//! A loop as it is written: its back edges, its phis, and what the front end promises of it.

use phinery_analysis::{Loop, LoopHints, Transfer};
use phinery_ir::{Attr, Block, Edge, Inst, ModRef, Opcode, Value};

use crate::Evolution;

/// What a phi in a loop's header receives.
#[derive(Clone, Copy)]
pub(crate) struct LoopInputs {
    pub id: Loop,
    /// From outside the loop.
    pub start: Value,
    /// Along every back edge.
    pub next: Value,
}

impl<'a> Evolution<'a, '_> {
    pub(crate) fn back_edges(&self, id: Loop) -> impl Iterator<Item = Edge> + use<'a> {
        let forest = self.forest;
        self.body.preds(forest.header(id)).iter().copied().filter(move |edge| forest.contains(id, edge.from))
    }

    pub(crate) fn entry_edges(&self, id: Loop) -> impl Iterator<Item = Edge> + use<'a> {
        let forest = self.forest;
        self.body.preds(forest.header(id)).iter().copied().filter(move |edge| !forest.contains(id, edge.from))
    }

    pub(crate) fn is_defined_in(&self, value: Value, id: Loop) -> bool {
        self.body.home(value).is_some_and(|home| self.forest.contains(id, home))
    }

    /// The last block that every iteration passes before it takes a back edge.
    pub(crate) fn common_latch(&self, id: Loop) -> Option<Block> {
        let mut latches = self.back_edges(id).map(|edge| edge.from);
        let first = latches.next()?;
        latches.try_fold(first, |common, latch| self.tree.nearest_common_dominator(common, latch))
    }

    pub(crate) fn exit_edges(&self, id: Loop) -> Vec<Edge> {
        let edges = self.forest.blocks(id).into_iter().flat_map(|block| self.body.out_edges(block));
        edges.filter(|&edge| !self.forest.contains(id, self.body.target(edge))).collect()
    }

    /// Does it lead straight to `unreachable`?
    pub(crate) fn is_never_taken(&self, edge: Edge) -> bool {
        self.body.op(self.body.leader(self.body.target(edge))) == Opcode::Unreachable
    }

    /// The edge whose test sends control along `back`: the one into its latch, if that only jumps, and else itself.
    pub(crate) fn deciding_edge(&self, back: Edge) -> Edge {
        self.body.only_pred(back.from).filter(|_| self.body.succs(back.from).len() == 1).unwrap_or(back)
    }

    /// `None` unless `phi` is a phi in a header, with one input from outside the loop and one from inside.
    pub(crate) fn loop_inputs(&self, phi: Inst) -> Option<LoopInputs> {
        let header = (self.body.op(phi) == Opcode::Phi).then(|| self.body.block_of(phi))?;
        let id = self.forest.innermost(header).filter(|&id| self.forest.header(id) == header)?;
        let mut start = None;
        let mut next = None;
        let inputs = self.body.preds(header).iter().zip(self.body.operands(phi));
        for (edge, &input) in inputs.filter(|(edge, _)| self.tree.is_reachable(edge.from)) {
            let side = if self.forest.contains(id, edge.from) { &mut next } else { &mut start };
            if *side.get_or_insert(input) != input {
                return None;
            }
        }
        Some(LoopInputs { id, start: start?, next: next? })
    }

    /// Does the language promise that a loop like this one, which does nothing that can be observed, ends?
    pub fn must_end(&self, id: Loop, blocks: &[Block]) -> bool {
        let body = self.body;
        let cx = self.program.cx();
        let attrs = cx.attributes.function(self.attrs);
        let must_progress = || {
            attrs.has(Attr::MustProgress)
                || LoopHints::at_header(cx, body, self.forest.header(id)).must_progress
                || self.back_edges(id).all(|edge| LoopHints::at_latch(cx, body, edge.from).must_progress)
        };
        let is_silent = |&inst: &Inst| match body.op(inst) {
            Opcode::Load | Opcode::Store => body[inst].is_plain_access(),
            Opcode::Call if Transfer::of(body, inst).is_some() || body[inst].intrinsic().is_lifetime() => true,
            _ => !self.program.mod_ref(body, inst).contains(ModRef::WRITE),
        };
        attrs.has(Attr::WillReturn)
            || must_progress() && blocks.iter().flat_map(|&block| body.insts(block)).all(is_silent)
    }
}
