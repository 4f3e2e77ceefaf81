//! A function's natural loops, and the edges into and out of them.
//!
//! Every query takes the body, and panics if its blocks or edges have changed since the analysis was
//! made.

use phinery_ir::{Block, Body, Edge, Opcode, Value};

use crate::Dominators;
use crate::cache::Stamp;
use crate::graph::{Forest, Loop};

/// The forest of a function's loops.
pub struct Loops {
    stamp: Stamp,
    forest: Forest<Block>,
}

impl Loops {
    pub fn new(body: &Body, dominators: &Dominators) -> Self {
        Self { stamp: Stamp::of(body), forest: Forest::new(body, dominators.snapshot(body)) }
    }

    /// The forest as a bare graph, which also knows the irreducible regions. It borrows the body, so it cannot go stale.
    #[inline]
    #[track_caller]
    pub fn snapshot<'a>(&'a self, body: &'a Body) -> &'a Forest<Block> {
        self.across_edits(body)
    }

    /// The bare forest, for what outlives an edit. Its own queries check nothing, and speak of the loops as they were.
    #[inline]
    #[track_caller]
    pub fn across_edits(&self, body: &Body) -> &Forest<Block> {
        self.stamp.check(body);
        &self.forest
    }

    /// Every loop, each before those inside it. Reversed, inner loops come first.
    pub fn all(&self, body: &Body) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        self.across_edits(body).iter()
    }

    /// Are there no natural loops? There may still be irreducible cycles.
    pub fn is_empty(&self, body: &Body) -> bool {
        self.snapshot(body).is_empty()
    }

    /// Is every cycle part of a natural loop, with that loop's header on it?
    pub fn is_reducible(&self, body: &Body) -> bool {
        self.snapshot(body).is_reducible()
    }

    pub fn header(&self, body: &Body, id: Loop) -> Block {
        self.snapshot(body).header(id)
    }

    pub fn parent(&self, body: &Body, id: Loop) -> Option<Loop> {
        self.snapshot(body).parent(id)
    }

    /// 1 for an outermost loop.
    pub fn depth(&self, body: &Body, id: Loop) -> u32 {
        self.snapshot(body).depth(id)
    }

    /// The blocks of the loop and of those inside it, in reverse postorder. The header is first.
    pub fn blocks(&self, body: &Body, id: Loop) -> Vec<Block> {
        self.across_edits(body).blocks(id)
    }

    #[inline]
    pub fn contains(&self, body: &Body, id: Loop, block: Block) -> bool {
        self.snapshot(body).contains(id, block)
    }

    /// The smallest loop that contains `block`.
    #[inline]
    pub fn innermost(&self, body: &Body, block: Block) -> Option<Loop> {
        self.snapshot(body).innermost(block)
    }

    /// Is `value` defined outside the loop?
    #[inline]
    pub fn is_invariant(&self, body: &Body, id: Loop, value: Value) -> bool {
        !body.home(value).is_some_and(|home| self.contains(body, id, home))
    }

    /// The edges from inside the loop to its header. The blocks that they leave are the latches.
    pub fn back_edges(&self, body: &Body, id: Loop) -> impl Iterator<Item = Edge> {
        body.preds(self.header(body, id)).iter().copied().filter(move |edge| self.forest.contains(id, edge.from))
    }

    /// The edges from outside the loop to its header.
    pub fn entry_edges(&self, body: &Body, id: Loop) -> impl Iterator<Item = Edge> {
        body.preds(self.header(body, id)).iter().copied().filter(move |edge| !self.forest.contains(id, edge.from))
    }

    /// The edges that leave the loop.
    pub fn exit_edges(&self, body: &Body, id: Loop) -> Vec<Edge> {
        let edges = self.blocks(body, id).into_iter().flat_map(|block| body.out_edges(block));
        edges.filter(|&edge| !self.forest.contains(id, body.target(edge))).collect()
    }

    /// The block that the loop's back edge leaves, if there is just one.
    pub fn latch(&self, body: &Body, id: Loop) -> Option<Block> {
        only_source(self.back_edges(body, id))
    }

    /// The block from which the loop is always entered, if it ends in a jump.
    pub fn preheader(&self, body: &Body, id: Loop) -> Option<Block> {
        only_source(self.entry_edges(body, id)).filter(|&block| body.op(body.terminator(block)) == Opcode::Jump)
    }
}

fn only_source(mut edges: impl Iterator<Item = Edge>) -> Option<Block> {
    edges.next().filter(|_| edges.next().is_none()).map(|edge| edge.from)
}
