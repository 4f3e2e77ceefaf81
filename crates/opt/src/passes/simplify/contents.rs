//! What the walk has seen in memory.
//!
//! It keeps the writes on the path from the entry. Each pointer remembers what it was last seen to hold and how many
//! writes there were then; that is still so if none of the later ones may touch it.

use phinery_ir::{Block, Body, EntityRef, Inst, Value};

use crate::owners::memory::Witness;

#[derive(Clone, Copy)]
pub struct Seen {
    pointer: Value,
    pub value: Value,
    /// The load that gave the value, or the store that put it there.
    pub witness: Witness,
    writes: usize,
    /// What the pointer remembered before, as an index plus one.
    older: u32,
}

#[derive(Default)]
pub struct Contents {
    /// `None` stands for whatever happens on the other paths to a join.
    pub writes: Vec<Option<Inst>>,
    seen: Vec<Seen>,
    newest: Vec<u32>,
    pub writes_at_end: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct Mark {
    writes: usize,
    seen: usize,
}

impl Contents {
    /// A finished walk has undone everything, so only the sizes change.
    pub fn reset(&mut self, body: &Body) {
        self.writes_at_end.resize(self.writes_at_end.len().max(body.block_bound()), 0);
    }

    pub fn mark(&self) -> Mark {
        Mark { writes: self.writes.len(), seen: self.seen.len() }
    }

    pub fn undo_to(&mut self, mark: Mark) {
        self.writes.truncate(mark.writes);
        for seen in self.seen.drain(mark.seen..).rev() {
            self.newest[seen.pointer.index()] = seen.older;
        }
    }

    pub fn leave_block(&mut self, block: Block) {
        self.writes_at_end[block.index()] = self.writes.len();
    }

    /// What the pointer was last seen to hold.
    #[inline]
    pub fn last_seen(&self, pointer: Value) -> Option<Seen> {
        let newest = *self.newest.get(pointer.index())?;
        self.seen.get((newest as usize).wrapping_sub(1)).copied()
    }

    #[inline]
    pub fn writes_since(&self, seen: &Seen) -> &[Option<Inst>] {
        &self.writes[seen.writes..]
    }

    pub fn remember(&mut self, pointer: Value, value: Value, witness: Witness) {
        if pointer.index() >= self.newest.len() {
            self.newest.resize(pointer.index() + 256, 0);
        }
        let older = std::mem::replace(&mut self.newest[pointer.index()], self.seen.len() as u32 + 1);
        self.seen.push(Seen { pointer, value, witness, writes: self.writes.len(), older });
    }
}
