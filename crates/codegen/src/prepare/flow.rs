//! The shape of the control flow: dominators, loops, an order of the blocks, and how often each block runs.
//!
//! Frequencies follow Wu and Larus, "Static branch frequency and program profile analysis" (1994): from the inside out,
//! each loop's chance of repeating is found, and scales its header.

use std::ops::Range;

use phinery_analysis::Loop;
use phinery_analysis::graph::{Forest, Order, Tree};
use phinery_ir::EntityRef;

use crate::low::{Block, Function, Heat, Weight};

/// A loop is guessed to run this many times for each exit.
const TRIPS: f32 = 31.0;
/// Even a loop with no exit is taken to end.
const MAX_TRIPS: f32 = 4096.0;
/// A loop with more levels than this inside it gets a flat guess, since each level takes a pass over all below it.
const MAX_MEASURED_HEIGHT: u32 = 6;
const TRIPS_OF_TALL_LOOP: f32 = 2.0;
const MIN_FREQUENCY: f32 = 1e-6;
const MAX_FREQUENCY: f32 = 1e15;

/// No edge is taken to be impossible, whatever its stated weight.
const MIN_WEIGHT: f32 = 1e-6;
/// What is left of the weight of an edge to code that unwinds or never comes back.
const EXCEPTIONAL_SHARE_OF_STATED: f32 = 0.01;
const EXCEPTIONAL_SHARE_OF_GUESSED: f32 = 1e-5;
/// An edge to cold code is guessed to be this many times less likely.
const COLD_ODDS: f32 = 16.0;

pub struct Flow {
    pub tree: Tree<Block>,
    pub forest: Forest<Block>,
    /// Dominators come first, each loop's blocks stand together, and what can only end badly is last.
    pub order: Vec<Block>,
    /// By block, its place in the order.
    positions: Vec<u32>,
    /// By loop, the places of its blocks.
    pub loop_ranges: Vec<Range<u32>>,
    /// By block, with the entry at 1.
    frequencies: Vec<f32>,
    /// The probability of each edge, and by block where its own start.
    probabilities: Vec<f32>,
    first_edges: Vec<u32>,
}

impl Flow {
    pub fn new(function: &Function) -> Self {
        let tree = Tree::along(function, &Order::new(function, Block::ENTRY));
        let forest = Forest::new(function, &tree);
        let count = function.blocks.len();
        let mut flow = Self {
            order: Vec::with_capacity(count),
            positions: vec![0; count],
            loop_ranges: vec![0..0; forest.len()],
            frequencies: vec![0.0; count],
            probabilities: Vec::with_capacity(2 * count),
            first_edges: vec![0; count],
            tree,
            forest,
        };
        flow.find_order(function);
        flow.find_probabilities(function);
        flow.find_frequencies(function);
        flow
    }

    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.positions[block.index()]
    }

    #[inline]
    pub fn frequency(&self, block: Block) -> f32 {
        self.frequencies[block.index()]
    }

    #[inline]
    pub fn edge_frequency(&self, block: Block, successor: usize) -> f32 {
        self.frequency(block) * self.probabilities[self.first_edges[block.index()] as usize + successor]
    }

    /// The last block that every path to the loop passes.
    pub fn before_loop(&self, id: Loop) -> Block {
        self.tree.idom(self.forest.header(id)).expect("the entry is in no loop")
    }

    /// Is every loop around `inner` around `outer` too?
    #[inline]
    pub fn is_no_deeper(&self, inner: Block, outer: Block) -> bool {
        self.forest.innermost(inner).is_none_or(|id| self.forest.contains(id, outer))
    }

    fn find_order(&mut self, function: &Function) {
        let mut ends_badly = vec![false; function.blocks.len()];
        for &block in self.tree.rpo().iter().rev() {
            let data = &function[block];
            let is_doomed = if data.succs.is_empty() {
                data.heat == Heat::Exceptional
            } else {
                data.succs.iter().all(|edge| ends_badly[edge.to.index()])
            };
            ends_badly[block.index()] = is_doomed;
        }
        // Each loop has a range, as long as its size, within that of its parent.
        let mut next = 0;
        let mut next_in_loop = vec![0; self.forest.len()];
        for is_last in [false, true] {
            for &block in self.tree.rpo().iter().filter(|block| ends_badly[block.index()] == is_last) {
                let innermost = self.forest.innermost(block);
                if let Some(id) = innermost.filter(|&id| self.forest.header(id) == block) {
                    let cursor = self.forest.parent(id).map_or(&mut next, |parent| &mut next_in_loop[parent.index()]);
                    let start = *cursor;
                    *cursor += self.forest.size(id) as u32;
                    self.loop_ranges[id.index()] = start..*cursor;
                    next_in_loop[id.index()] = start;
                }
                let cursor = innermost.map_or(&mut next, |id| &mut next_in_loop[id.index()]);
                self.positions[block.index()] = *cursor;
                *cursor += 1;
            }
        }
        self.order.resize(self.tree.rpo().len(), Block::ENTRY);
        for &block in self.tree.rpo() {
            self.order[self.positions[block.index()] as usize] = block;
        }
    }

    fn find_probabilities(&mut self, function: &Function) {
        // A block is no hotter than the hottest place that it can go on to. A loop keeps its own heat.
        let mut heats = vec![Heat::Ordinary; function.blocks.len()];
        for &block in self.order.iter().rev() {
            let onward =
                function[block].succs.iter().map(|edge| heats[edge.to.index()]).max().unwrap_or(Heat::Ordinary);
            heats[block.index()] = function[block].heat.min(onward);
        }
        for &block in &self.order {
            let start = self.probabilities.len();
            self.first_edges[block.index()] = start as u32;
            let succs = &function[block].succs;
            let innermost = self.forest.innermost(block);
            let leaves = |to| innermost.is_some_and(|id| !self.forest.contains(id, to));
            let has_exit = succs.iter().any(|edge| leaves(edge.to) && heats[edge.to.index()] == Heat::Ordinary);
            let is_loop_test = has_exit && succs.len() == 2;
            self.probabilities.extend(succs.iter().map(|edge| {
                let leaving_odds = || if leaves(edge.to) { TRIPS } else { 1.0 };
                match (edge.weight, heats[edge.to.index()]) {
                    (Weight::Stated(weight), Heat::Exceptional) => {
                        (weight * EXCEPTIONAL_SHARE_OF_STATED).max(MIN_WEIGHT)
                    }
                    (Weight::Stated(weight), _) => weight.max(MIN_WEIGHT),
                    (Weight::Guessed(weight), Heat::Exceptional) => weight * EXCEPTIONAL_SHARE_OF_GUESSED,
                    (Weight::Guessed(weight), Heat::Cold) => weight / COLD_ODDS / leaving_odds(),
                    // That a branch ends a loop says more than the look of its condition.
                    (Weight::Guessed(_), _) if is_loop_test => TRIPS / leaving_odds(),
                    (Weight::Guessed(weight), _) => weight / leaving_odds(),
                }
            }));
            let own = &mut self.probabilities[start..];
            let total = own.iter().sum::<f32>().max(f32::MIN_POSITIVE);
            own.iter_mut().for_each(|probability| *probability /= total);
        }
    }

    fn find_frequencies(&mut self, function: &Function) {
        let mut trips = vec![TRIPS_OF_TALL_LOOP; self.forest.len()];
        let mut heights = vec![0; self.forest.len()];
        for id in self.forest.iter().rev() {
            if heights[id.index()] <= MAX_MEASURED_HEIGHT {
                let repeating = self.propagate(function, self.loop_ranges[id.index()].clone(), &trips);
                trips[id.index()] = 1.0 / (1.0 - repeating).max(1.0 / MAX_TRIPS);
            }
            if let Some(parent) = self.forest.parent(id) {
                heights[parent.index()] = heights[parent.index()].max(heights[id.index()] + 1);
            }
        }
        self.propagate(function, 0..self.order.len() as u32, &trips);
        self.frequencies.iter_mut().for_each(|frequency| *frequency = frequency.max(MIN_FREQUENCY));
    }

    /// Spreads a frequency of 1 from the first of these blocks over the rest. Returns what comes back to the first.
    fn propagate(&mut self, function: &Function, range: Range<u32>, trips: &[f32]) -> f32 {
        let blocks = &self.order[range.start as usize..range.end as usize];
        blocks.iter().for_each(|block| self.frequencies[block.index()] = 0.0);
        self.frequencies[blocks[0].index()] = 1.0;
        let mut returning = 0.0;
        for (&block, position) in blocks.iter().zip(range.clone()) {
            if let Some(id) =
                self.forest.innermost(block).filter(|&id| self.forest.header(id) == block && position != range.start)
            {
                self.frequencies[block.index()] = (self.frequency(block) * trips[id.index()]).min(MAX_FREQUENCY);
            }
            for (index, edge) in function[block].succs.iter().enumerate() {
                let frequency = self.edge_frequency(block, index);
                match self.position(edge.to) {
                    target if target == range.start => returning += frequency,
                    target if target > position && target < range.end => self.frequencies[edge.to.index()] += frequency,
                    _ => {}
                }
            }
        }
        returning
    }
}
