//! Visits the blocks of a callee that one call can reach.
//!
//! Nothing here takes time for the rest of the callee, not even to clear a table. So a thousand calls that each pick one
//! case of a thousand cost a thousand steps.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use phinery_ir::{Block, Body, Edge, EntityRef};

/// A table by value or by block, which is emptied in one step.
pub struct Table<T> {
    entries: Vec<Entry<T>>,
    /// Only the entries that were made in this round count. It is never zero once the table is in use.
    round: u32,
}

#[derive(Clone, Copy)]
struct Entry<T> {
    round: u32,
    value: T,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), round: 0 }
    }
}

impl<T: Copy> Table<T> {
    /// Empties the table, for keys below `bound`. `filler` is never seen.
    pub fn reset(&mut self, bound: usize, filler: T) {
        if self.round == u32::MAX {
            *self = Self::default();
        }
        self.round += 1;
        if self.entries.len() < bound {
            self.entries.resize(bound, Entry { round: 0, value: filler });
        }
    }

    #[inline]
    pub fn get(&self, key: impl EntityRef) -> Option<T> {
        let entry = self.entries[key.index()];
        (entry.round == self.round).then_some(entry.value)
    }

    #[inline]
    pub fn set(&mut self, key: impl EntityRef, value: T) {
        self.entries[key.index()] = Entry { round: self.round, value };
    }
}

/// An edge that was taken, with the one before it into the same block.
struct Arrival {
    edge: Edge,
    previous: Option<u32>,
}

/// Gives each block after a predecessor, and so after all its dominators.
///
/// It gives the first block that is waiting, in the body's reverse postorder. So a block outside every cycle comes after
/// all its predecessors that come at all. Inside one that may fail even for a block that is no header, since a folded
/// branch can leave an irreducible loop to be entered in its middle.
#[derive(Default)]
pub struct Walk {
    waiting: BinaryHeap<Reverse<Block>>,
    arrivals: Vec<Arrival>,
    last_arrival: Table<u32>,
}

impl Walk {
    /// Starts over, at the entry, which it returns.
    pub fn start(&mut self, body: &Body) -> Block {
        self.waiting.clear();
        self.arrivals.clear();
        self.last_arrival.reset(body.block_bound(), 0);
        body.entry()
    }

    #[inline]
    pub fn next_block(&mut self) -> Option<Block> {
        self.waiting.pop().map(|Reverse(block)| block)
    }

    #[inline]
    pub fn take(&mut self, body: &Body, edge: Edge) {
        let target = body.target(edge);
        let previous = self.last_arrival.get(target);
        if previous.is_none() {
            self.waiting.push(Reverse(target));
        }
        self.last_arrival.set(target, self.arrivals.len() as u32);
        self.arrivals.push(Arrival { edge, previous });
    }

    /// The edges into `block` that have been taken so far, the latest first.
    #[inline]
    pub fn arrivals(&self, block: Block) -> impl Iterator<Item = Edge> {
        let previous = |&index: &u32| self.arrivals[index as usize].previous;
        std::iter::successors(self.last_arrival.get(block), previous).map(|index| self.arrivals[index as usize].edge)
    }
}
