//! Blocks and the edges between them. Nothing else edits either.
//!
//! Invariant: a phi has one input for each incoming edge of its block, in the same order.

use std::sync::atomic::{AtomicU64, Ordering};

use smallvec::SmallVec;

use super::{Block, BlockData, Body};
use crate::{Attachments, Inst, Opcode, Row, Type, Value};

/// One way out of a block. Two edges may join the same blocks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Edge {
    pub from: Block,
    /// Which of the terminator's successors it is.
    pub index: u32,
}

impl Edge {
    #[inline]
    pub fn new(from: Block, index: usize) -> Self {
        Self { from, index: index as u32 }
    }
}

/// The start of a range of versions that no other body uses.
pub(super) fn fresh_version() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed) << 32
}

impl Body {
    /// Changes whenever a block or an edge does, so that an analysis can tell that it is stale.
    #[inline]
    pub fn cfg_version(&self) -> u64 {
        self.cfg_version
    }

    #[inline]
    pub fn preds(&self, block: Block) -> &[Edge] {
        &self.blocks[block].preds
    }

    #[inline]
    pub fn succs(&self, block: Block) -> &[Block] {
        &self.blocks[block].succs
    }

    pub fn out_edges(&self, block: Block) -> impl ExactSizeIterator<Item = Edge> + DoubleEndedIterator + use<> {
        (0..self.succs(block).len()).map(move |index| Edge::new(block, index))
    }

    #[inline]
    pub fn target(&self, edge: Edge) -> Block {
        self.blocks[edge.from].succs[edge.index as usize]
    }

    /// Where `edge` stands among its target's incoming edges, and so among the inputs of the phis there.
    #[inline]
    pub fn pred_index(&self, edge: Edge) -> usize {
        self.blocks[edge.from].pred_indices[edge.index as usize] as usize
    }

    /// What a phi in the target of `edge` receives along it.
    #[inline]
    pub fn incoming(&self, phi: Inst, edge: Edge) -> Value {
        debug_assert!(self.block_of(phi) == self.target(edge));
        self.resolve(self.operands(phi)[self.pred_index(edge)])
    }

    /// The arguments that `edge` passes, if its target's phis are seen as parameters.
    pub fn edge_args(&self, edge: Edge) -> SmallVec<[Value; 8]> {
        self.phis(self.target(edge)).map(|phi| self.incoming(phi, edge)).collect()
    }

    #[inline]
    pub fn only_pred(&self, block: Block) -> Option<Edge> {
        match *self.preds(block) {
            [edge] => Some(edge),
            _ => None,
        }
    }

    /// A new, empty block at the end of the layout.
    pub fn add_block(&mut self) -> Block {
        let block = self.reserve_block();
        self.place_block(block);
        block
    }

    /// A new block that can be branched to before `place_block` gives it its place.
    pub fn reserve_block(&mut self) -> Block {
        self.cfg_version += 1;
        self.blocks.push(BlockData::default())
    }

    pub fn place_block(&mut self, block: Block) {
        self.cfg_version += 1;
        self.layout.push(block);
    }

    /// Makes room for `more` instructions in a block.
    pub fn reserve_insts(&mut self, block: Block, more: usize) {
        self.blocks[block].insts.reserve(more);
    }

    /// Reorders the blocks. The first is the entry.
    pub fn set_layout(&mut self, layout: Vec<Block>) {
        if layout.first() != self.layout.first() {
            self.cfg_version += 1;
        }
        self.layout = layout;
    }

    /// Gives `from` one more successor, whose phis receive `args`.
    pub fn add_edge(&mut self, from: Block, to: Block, args: &[Value]) -> Edge {
        let edge = self.add_bare_edge(from, to);
        self.pass_args(to, args);
        edge
    }

    /// Gives `from` one more successor, for a builder that sets the inputs of the phis there afterwards.
    #[inline]
    pub fn add_bare_edge(&mut self, from: Block, to: Block) -> Edge {
        self.cfg_version += 1;
        let edge = Edge::new(from, self.succs(from).len());
        let pred_index = self.preds(to).len() as u32;
        self.blocks[to].preds.push(edge);
        self.blocks[from].succs.push(to);
        self.blocks[from].pred_indices.push(pred_index);
        edge
    }

    /// Puts a block's incoming edges in another order, for a builder that has not yet set the phis' inputs.
    pub fn reorder_bare_preds(&mut self, block: Block, preds: &[Edge]) {
        self.cfg_version += 1;
        self.blocks[block].preds.copy_from_slice(preds);
        for (pred_index, edge) in preds.iter().enumerate() {
            self.blocks[edge.from].pred_indices[edge.index as usize] = pred_index as u32;
        }
    }

    /// Leads `edge` to `to`, whose phis receive `args`.
    pub fn redirect(&mut self, edge: Edge, to: Block, args: &[Value]) {
        self.detach(edge);
        let pred_index = self.preds(to).len() as u32;
        self.blocks[to].preds.push(edge);
        self.blocks[edge.from].succs[edge.index as usize] = to;
        self.blocks[edge.from].pred_indices[edge.index as usize] = pred_index;
        self.pass_args(to, args);
    }

    /// Removes `edge` and moves its block's last edge into its place. The terminator is the caller's to adjust.
    pub fn remove_edge(&mut self, edge: Edge) {
        self.detach(edge);
        let from = &mut self.blocks[edge.from];
        from.succs.swap_remove(edge.index as usize);
        from.pred_indices.swap_remove(edge.index as usize);
        self.renumber(edge);
    }

    /// Removes a switch's case, and moves the last case into its place.
    pub fn remove_case(&mut self, edge: Edge) {
        debug_assert!(edge.index > 0);
        self.swap_remove_operand(self.terminator(edge.from), edge.index as usize);
        self.remove_edge(edge);
    }

    pub fn add_case(&mut self, from: Block, constant: Value, to: Block, args: &[Value]) -> Edge {
        self.push_operand(self.terminator(from), constant);
        self.add_edge(from, to, args)
    }

    /// Exchanges two of a block's successors.
    pub fn swap_successors(&mut self, block: Block, first: usize, second: usize) {
        self.cfg_version += 1;
        self.blocks[block].succs.swap(first, second);
        self.blocks[block].pred_indices.swap(first, second);
        self.renumber(Edge::new(block, first));
        self.renumber(Edge::new(block, second));
    }

    /// Removes every edge out of a block, and gives it the terminator `row`.
    pub fn reset_terminator(&mut self, block: Block, row: Row) {
        for edge in self.out_edges(block).rev() {
            self.remove_edge(edge);
        }
        let terminator = self.terminator(block);
        if !self[terminator].ty.is_void() {
            let replacement = self.append(block, row);
            self.set_location(replacement, self.location(terminator));
            return self.remove(terminator);
        }
        self[terminator] = row;
        self.set_attachments(terminator, Attachments::EMPTY);
    }

    /// Makes the terminator that `edge` leaves, which has no result, a jump along that edge.
    pub fn keep_only_edge(&mut self, edge: Edge) {
        self.swap_successors(edge.from, 0, edge.index as usize);
        for other in self.out_edges(edge.from).skip(1).rev() {
            self.remove_edge(other);
        }
        let terminator = self.terminator(edge.from);
        self[terminator] = Row::new(Opcode::Jump, Type::VOID, &[]);
        self.set_attachments(terminator, Attachments::EMPTY);
    }

    /// Ends an unfinished block with a jump.
    pub fn append_jump(&mut self, from: Block, to: Block, args: &[Value]) -> Inst {
        let jump = self.append(from, Row::new(Opcode::Jump, Type::VOID, &[]));
        self.add_edge(from, to, args);
        jump
    }

    /// Can a new block be put on this edge? Not before a pad, nor where the target's address is what is jumped to.
    pub fn can_split(&self, edge: Edge) -> bool {
        !matches!(self.op(self.terminator(edge.from)), Opcode::IndirectBr | Opcode::CallBr)
            && !self.op(self.leader(self.target(edge))).is_pad()
    }

    /// Puts a new block on `edge`.
    pub fn split_edge(&mut self, edge: Edge) -> Block {
        let to = self.target(edge);
        let pred_index = self.pred_index(edge);
        let middle = self.add_block();
        let jump = self.append(middle, Row::new(Opcode::Jump, Type::VOID, &[]));
        self.set_location(jump, self.location(self.terminator(edge.from)));
        let data = &mut self.blocks[middle];
        data.preds.push(edge);
        data.succs.push(to);
        data.pred_indices.push(pred_index as u32);
        self.blocks[to].preds[pred_index] = Edge::new(middle, 0);
        self.blocks[edge.from].succs[edge.index as usize] = middle;
        self.blocks[edge.from].pred_indices[edge.index as usize] = 0;
        middle
    }

    /// Moves a block's instructions from `position` on, and its edges, to a new block. The old one is unfinished.
    pub fn split_block(&mut self, block: Block, position: usize) -> Block {
        let tail = self.add_block();
        self.move_tail(block, position, tail);
        tail
    }

    /// Appends a block to the one that jumps to it, which must be its only predecessor.
    pub fn merge_into_pred(&mut self, block: Block) {
        let pred = self.only_pred(block).expect("one predecessor").from;
        debug_assert!(pred != block && self.succs(pred).len() == 1);
        for position in 0..self.phi_prefix(block) {
            let phi = self.insts(block)[position];
            if self[phi].op == Opcode::Phi {
                match self.resolve(self[phi].first()) {
                    itself if itself == phi.value() => self.remove(phi),
                    input => self.replace(phi, input),
                }
            }
        }
        self.remove(self.terminator(pred));
        self.blocks[block].preds.clear();
        self.move_tail(block, 0, pred);
        self.blocks[block].is_removed = true;
    }

    /// Removes a block with its instructions and the edges out of it. The edges into it must be gone by `tidy`.
    pub fn remove_block(&mut self, block: Block) {
        for edge in self.out_edges(block).rev() {
            self.remove_edge(edge);
        }
        for inst in std::mem::take(&mut self.blocks[block].insts) {
            if self[inst].op != Opcode::Forward {
                self.remove(inst);
            }
        }
        self.blocks[block].is_removed = true;
        self.cfg_version += 1;
        self.is_untidy = true;
    }

    /// Appends the instructions of `from`, starting at `position`, to `to`, which takes over the edges too.
    fn move_tail(&mut self, from: Block, position: usize, to: Block) {
        self.cfg_version += 1;
        let mut insts = std::mem::take(&mut self.blocks[from].insts);
        for &inst in &insts[position..] {
            self.set_home(inst, to);
        }
        self.blocks[to].insts.extend(insts.drain(position..));
        self.blocks[from].insts = insts;
        self.blocks[to].is_untidy |= self.blocks[from].is_untidy;
        self.blocks[to].succs = std::mem::take(&mut self.blocks[from].succs);
        self.blocks[to].pred_indices = std::mem::take(&mut self.blocks[from].pred_indices);
        for edge in self.out_edges(to) {
            self.renumber(edge);
        }
    }

    /// Tells the target of `edge`, if there is such an edge, the edge's new name.
    fn renumber(&mut self, edge: Edge) {
        if let Some(&to) = self.succs(edge.from).get(edge.index as usize) {
            let pred_index = self.pred_index(edge);
            self.blocks[to].preds[pred_index] = edge;
        }
    }

    /// Takes `edge` out of its target's incoming edges and phis.
    fn detach(&mut self, edge: Edge) {
        self.cfg_version += 1;
        let to = self.target(edge);
        let pred_index = self.pred_index(edge);
        self.blocks[to].preds.swap_remove(pred_index);
        if let Some(&moved) = self.blocks[to].preds.get(pred_index) {
            self.blocks[moved.from].pred_indices[moved.index as usize] = pred_index as u32;
        }
        for position in 0..self.phi_prefix(to) {
            let phi = self.insts(to)[position];
            if self[phi].op == Opcode::Phi {
                self.swap_remove_operand(phi, pred_index);
            }
        }
    }

    fn pass_args(&mut self, to: Block, args: &[Value]) {
        let mut args = args.iter();
        for position in 0..self.phi_prefix(to) {
            let phi = self.insts(to)[position];
            if self[phi].op == Opcode::Phi {
                self.push_operand(phi, *args.next().expect("an argument for each phi"));
            }
        }
        debug_assert!(args.next().is_none());
    }
}
