//! What a function's values and blocks are called in its text.
//!
//! Those without a name are numbered in order. A name that is taken gets a number appended, after every name that is not
//! taken has been given out, so that a function which was read with unique names keeps them all.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use phinery_ir::spelling::Output;
use phinery_ir::{Block, Body, EntityRef, Inst, Value};
use rustc_hash::FxBuildHasher;

use super::snippets::{Snippet, Snippets};

/// What a label belongs to.
#[derive(Clone, Copy)]
enum Owner {
    Value(Value),
    Block(Block),
}

#[derive(Default)]
pub struct Labels {
    pub(super) text: Snippets,
    /// Empty for a constant that has not been printed yet.
    pub(super) values: Vec<Snippet>,
    pub(super) blocks: Vec<Snippet>,
    /// Each block's place in the layout.
    pub(super) positions: Vec<u32>,
    taken: HashTable<Snippet>,
    /// Those whose names were taken.
    clashes: Vec<Owner>,
    next_number: u32,
}

impl Labels {
    pub fn assign(&mut self, body: &Body) {
        self.assign_except(body, |_| false);
    }

    /// Labels all but the instructions that will not be printed on their own.
    pub fn assign_except(&mut self, body: &Body, is_hidden: impl Fn(Inst) -> bool) {
        self.text.clear();
        self.values.clear();
        self.values.resize(body.value_bound(), Snippet::default());
        self.blocks.clear();
        self.blocks.resize(body.block_bound(), Snippet::default());
        self.positions.resize(body.block_bound(), 0);
        // Clearing costs as much as the table is large, so one huge function must not tax the others.
        if self.taken.capacity() > 16 * (body.value_bound() + 64) {
            self.taken = HashTable::new();
        }
        self.taken.clear();
        self.next_number = 0;

        for arg in body.args() {
            self.values[arg.index()] = self.label(body.name(arg), Owner::Value(arg));
        }
        for (position, &block) in body.blocks().iter().enumerate().filter(|&(_, &block)| !body.is_removed(block)) {
            self.positions[block.index()] = position as u32;
            self.blocks[block.index()] = self.label(body.block_name(block), Owner::Block(block));
            for &inst in body.insts(block) {
                if !body.ty(inst).is_void() && !body.op(inst).is_gone() && !is_hidden(inst) {
                    self.values[inst.index()] = self.label(body.name(inst), Owner::Value(inst.value()));
                }
            }
        }
        self.settle_clashes(body);
    }

    #[inline]
    fn label(&mut self, name: Option<&[u8]>, owner: Owner) -> Snippet {
        let Some(name) = name else {
            self.next_number += 1;
            return self.text.add(|out| out.put("%").number(self.next_number - 1));
        };
        self.claim(name).unwrap_or_else(|| {
            self.clashes.push(owner);
            Snippet::default()
        })
    }

    fn claim(&mut self, name: &[u8]) -> Option<Snippet> {
        let label = self.text.add(|out| out.put("%").name(name));
        let hash = |&label: &Snippet| FxBuildHasher.hash_one(self.text.get(label));
        match self.taken.entry(hash(&label), |&other| self.text.get(other) == self.text.get(label), hash) {
            hashbrown::hash_table::Entry::Occupied(_) => None,
            vacant => Some(*vacant.insert(label).get()),
        }
    }

    fn settle_clashes(&mut self, body: &Body) {
        let mut suffix = 0_u32;
        let mut name = Vec::new();
        for owner in std::mem::take(&mut self.clashes) {
            let stem = match owner {
                Owner::Value(value) => body.name(value),
                Owner::Block(block) => body.block_name(block),
            };
            let label = loop {
                suffix += 1;
                name.clear();
                if let Some(label) = self.claim(name.bytes(stem.unwrap_or_default()).number(suffix)) {
                    break label;
                }
            };
            match owner {
                Owner::Value(value) => self.values[value.index()] = label,
                Owner::Block(block) => self.blocks[block.index()] = label,
            }
        }
    }

    /// An argument's or an instruction's label, with its `%`.
    pub fn value(&self, value: Value) -> &[u8] {
        self.text.get(self.values[value.index()])
    }

    /// A block's label, with its `%`.
    pub fn block(&self, block: Block) -> &[u8] {
        self.text.get(self.blocks[block.index()])
    }

    /// Makes `value` go by the label of `other`.
    pub fn alias(&mut self, value: Value, other: Value) {
        self.values[value.index()] = self.values[other.index()];
    }
}
