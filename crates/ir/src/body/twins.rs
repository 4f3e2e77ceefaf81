//! Twin edges: two edges between the same blocks.
//!
//! Here each edge passes its own values, but LLVM's phis have one value for each predecessor. So before LLVM's formats are
//! written, a twin that differs from the first gets a block of its own.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{Block, Body, Edge};
use crate::Opcode;

impl Body {
    /// Each edge out of `block` that passes other values than its first twin, with that twin.
    fn differing_twins(&self, block: Block) -> Vec<(Edge, Edge)> {
        if matches!(self.succs(block), [] | [_]) || matches!(self.succs(block), [first, second] if first != second) {
            return Vec::new();
        }
        let mut first_edges = FxHashMap::default();
        let with_phis = self.out_edges(block).filter(|&edge| self.phis(self.target(edge)).next().is_some());
        let twins = with_phis.map(|edge| (edge, *first_edges.entry(self.target(edge)).or_insert(edge)));
        twins.filter(|&(edge, first)| edge != first && self.edge_args(edge) != self.edge_args(first)).collect()
    }

    pub fn twin_edges_differ(&self) -> bool {
        self.blocks().iter().any(|&block| !self.differing_twins(block).is_empty())
    }

    /// The body as LLVM's formats can hold it.
    pub fn with_separate_twin_edges(&self) -> Cow<'_, Self> {
        let mut body = Cow::Borrowed(self);
        if self.twin_edges_differ() {
            body.to_mut().separate_twin_edges();
        }
        body
    }

    /// Makes all twin edges pass the same values.
    pub fn separate_twin_edges(&mut self) {
        for block in self.blocks().to_vec() {
            for (edge, first) in self.differing_twins(block) {
                if self.op(self.terminator(block)) != Opcode::IndirectBr
                    && !self.op(self.leader(self.target(edge))).is_pad()
                {
                    self.split_edge(edge);
                    continue;
                }
                // An address or an exception picks a block, not an edge, and so always takes the first twin.
                let index = self.pred_index(edge);
                let phis = self.phis(self.target(edge)).collect::<Vec<_>>();
                for phi in phis {
                    self.operands_mut(phi)[index] = self.incoming(phi, first);
                }
            }
        }
    }
}
