//! Where the instructions of a function stand, and how often they are expected to run.

use phinery_analysis::Loops;
use phinery_ir::{Block, Body, EntityRef, Inst, Value};

/// A loop is taken to run two to this power times.
const LOG_TRIPS: u32 = 2;
const MAX_DEPTH: u32 = 6;

pub struct Places<'a> {
    body: &'a Body,
    loops: Option<&'a Loops>,
    /// By instruction: its index in its block.
    positions: Vec<u32>,
}

impl<'a> Places<'a> {
    pub fn new(body: &'a Body, loops: Option<&'a Loops>) -> Self {
        let mut positions = vec![0; body.value_bound()];
        for &block in body.blocks() {
            body.insts(block).iter().zip(0..).for_each(|(inst, position)| positions[inst.index()] = position);
        }
        Self { body, loops, positions }
    }

    pub fn position(&self, inst: Inst) -> usize {
        self.positions[inst.index()] as usize
    }

    /// The code from the first of these to the last, if they are in one block.
    pub fn span(&self, insts: impl Iterator<Item = Inst> + Clone) -> Option<&'a [Inst]> {
        let block = self.body.block_of(insts.clone().next()?);
        let positions = insts.clone().map(|inst| self.position(inst));
        let range = positions.clone().min()?..=positions.max()?;
        insts.into_iter().all(|inst| self.body.block_of(inst) == block).then(|| &self.body.insts(block)[range])
    }

    /// Does `inst` come before `other`? Its block must dominate that of `other`.
    pub fn precedes(&self, inst: Inst, other: Inst) -> bool {
        self.body.block_of(inst) != self.body.block_of(other) || self.position(inst) < self.position(other)
    }

    fn weight_of_block(&self, block: Block) -> i64 {
        let depth = self.loops.and_then(|loops| Some(loops.depth(self.body, loops.innermost(self.body, block)?)));
        1 << (LOG_TRIPS * depth.unwrap_or(0).min(MAX_DEPTH))
    }

    pub fn weight(&self, inst: Inst) -> i64 {
        self.weight_of_block(self.body.block_of(inst))
    }

    /// The weight of what is made of these values for `user`. A code generator takes it out of the loops that they are outside.
    pub fn weight_of_leaf(&self, values: &[Value], user: Inst) -> i64 {
        let homes = values.iter().filter_map(|&value| self.body.home(value));
        homes.map(|home| self.weight_of_block(home)).max().unwrap_or(1).min(self.weight(user))
    }
}
