//! Lets a later walk skip the parts of a function in which nothing is new.
//!
//! Skipping is always right: the walk knows nothing of a block that it has not visited, as of one further on in a loop.

use phinery_analysis::graph::Tree;
use phinery_ir::{Block, Body, EntityRef, Value};

/// A function with fewer blocks is walked whole, which also finds what the last walk made possible.
const MIN_BLOCKS: usize = 8;

/// By block: has neither it nor any that it dominates defined or used an instruction from `first_new` on?
pub(super) fn settled_blocks(body: &Body, tree: &Tree<Block>, first_new: usize) -> Vec<bool> {
    if first_new == 0 || tree.rpo().len() < MIN_BLOCKS {
        return Vec::new();
    }
    let is_new = |value: Value| (value.index() >= first_new) & !body.op(value).is_leaf();
    let mut is_settled = vec![true; body.block_bound()];
    for &block in tree.rpo().iter().rev() {
        if !is_settled[block.index()]
            || body.insts(block).iter().any(|&inst| is_new(inst.value()) | body.any_operand(inst, is_new))
        {
            is_settled[block.index()] = false;
            is_settled[tree.idom(block).unwrap_or(block).index()] = false;
        }
    }
    is_settled
}
