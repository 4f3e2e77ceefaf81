//! Lets a later walk skip the parts of a function in which nothing is new.
//!
//! Skipping is always right: the walk knows nothing of a value that it has not visited, as of one further on in a loop.

use phinery_analysis::graph::Tree;
use phinery_ir::{Block, Body, EntityRef, Value};

/// A function with fewer blocks is walked whole, which also finds what the last walk made possible.
const MIN_BLOCKS: usize = 8;
/// So many dominators above new code are visited for the values and the memory that it may reuse.
const CONTEXT: u8 = 3;

/// How closely the walk looks at a block.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Attention {
    /// Neither at it nor at any that it dominates.
    Skip,
    /// Only at its phis and its branch, on the way to new code.
    Skim,
    Visit,
}

/// By block: how many dominators above it new code still wants visited. `None` if it dominates no new code.
pub(super) struct Focus(Vec<Option<u8>>);

impl Focus {
    /// Code is new if it defines or uses an instruction from `first_new` on.
    pub fn new(body: &Body, tree: &Tree<Block>, first_new: usize) -> Self {
        if first_new == 0 || tree.rpo().len() < MIN_BLOCKS {
            return Self(Vec::new());
        }
        let is_new = |value: Value| (value.index() >= first_new) & !body.op(value).is_leaf();
        let mut reaches = vec![None; body.block_bound()];
        for &block in tree.rpo().iter().rev() {
            for &inst in body.insts(block) {
                if is_new(inst.value()) | body.any_operand(inst, is_new) {
                    reaches[block.index()] = Some(CONTEXT + 1);
                    for home in body.operands(inst).iter().filter_map(|&operand| body.home(operand)) {
                        // The source of a phi's input may have been passed already, and need not be reached.
                        if tree.dominates(home, block) {
                            reaches[home.index()] = reaches[home.index()].max(Some(1));
                        }
                    }
                }
            }
            if let Some((reach, idom)) = reaches[block.index()].zip(tree.idom(block)) {
                reaches[idom.index()] = reaches[idom.index()].max(Some(reach.saturating_sub(1)));
            }
        }
        Self(reaches)
    }

    pub fn on(&self, block: Block) -> Attention {
        match self.0.get(block.index()) {
            Some(None) => Attention::Skip,
            Some(Some(0)) => Attention::Skim,
            _ => Attention::Visit,
        }
    }
}
