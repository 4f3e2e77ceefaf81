//! Matches a phi's inputs, which LLVM lists by predecessor, to the edges into its block.

use phinery_ir::{Block, Body, Edge, EntityRef, Inst, Value};
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub struct PhiInput {
    /// Where it stands in the file.
    pub start: usize,
    pub from: Block,
    pub value: Value,
}

/// How a phi's inputs differ from its block's edges.
pub enum Mismatch {
    /// The same block already gave another value.
    Conflict(PhiInput),
    /// An edge from this block has no input.
    Missing(Block),
    /// No edge is left for this input.
    Extra(PhiInput),
}

/// What is known about one predecessor while a phi is matched.
#[derive(Clone, Copy, Default)]
struct Tally {
    /// The inputs that name it and have no edge yet.
    inputs: u32,
    /// The last of them.
    input: u32,
    /// Where its next edge stands among the block's incoming edges.
    next_edge: u32,
}

#[derive(Default)]
pub struct PhiMatcher {
    tallies: Vec<Tally>,
    operands: Vec<Value>,
    previous_block: Option<Block>,
}

impl PhiMatcher {
    /// Prepares for another body.
    pub fn reset(&mut self) {
        self.tallies.clear();
        self.previous_block = None;
    }

    /// Gives `phi` its operands. The body must have all its edges, and a block's phis must come one after another.
    pub fn complete(&mut self, body: &mut Body, phi: Inst, inputs: &[PhiInput]) -> Result<(), Mismatch> {
        self.tallies.resize(body.block_bound(), Tally::default());
        let block = body.block_of(phi);
        let is_first = self.previous_block.replace(block) != Some(block);
        self.follow_edges(body.preds(block), inputs)?;
        if is_first && !body.preds(block).iter().map(|edge| edge.from).eq(inputs.iter().map(|input| input.from)) {
            self.order_edges_like(body, block, inputs);
        }
        body.set_operands(phi, &self.operands);
        Ok(())
    }

    /// Puts the inputs in `operands`, in the order of the edges. Success leaves every count at zero for the next phi.
    fn follow_edges(&mut self, edges: &[Edge], inputs: &[PhiInput]) -> Result<(), Mismatch> {
        for (index, input) in inputs.iter().enumerate() {
            let tally = &mut self.tallies[input.from.index()];
            if tally.inputs > 0 && inputs[tally.input as usize].value != input.value {
                return Err(Mismatch::Conflict(*input));
            }
            tally.inputs += 1;
            tally.input = index as u32;
        }
        self.operands.clear();
        for edge in edges {
            let tally = &mut self.tallies[edge.from.index()];
            tally.inputs = tally.inputs.checked_sub(1).ok_or(Mismatch::Missing(edge.from))?;
            self.operands.push(inputs[tally.input as usize].value);
        }
        let extra = inputs.iter().find(|input| self.tallies[input.from.index()].inputs > 0);
        extra.map_or(Ok(()), |&extra| Err(Mismatch::Extra(extra)))
    }

    /// Orders a block's incoming edges as its first phi lists them, so that the phi is written as it was read.
    fn order_edges_like(&mut self, body: &mut Body, block: Block, inputs: &[PhiInput]) {
        let edges = body.preds(block);
        // The edges from one block were added together.
        for (index, edge) in edges.iter().enumerate().rev() {
            self.tallies[edge.from.index()].next_edge = index as u32;
        }
        let next_edge = |input: &PhiInput| {
            let next = &mut self.tallies[input.from.index()].next_edge;
            *next += 1;
            edges[*next as usize - 1]
        };
        let ordered: SmallVec<[Edge; 8]> = inputs.iter().map(next_edge).collect();
        self.operands.clear();
        self.operands.extend(inputs.iter().map(|input| input.value));
        body.reorder_bare_preds(block, &ordered);
    }
}
