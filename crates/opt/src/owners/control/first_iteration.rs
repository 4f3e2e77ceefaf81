//! The instructions that a loop is sure to reach once it is entered.
//!
//! The walk takes the loop's blocks in reverse postorder and counts the edges that lead from those seen to those not yet
//! seen. A block into which all of them lead is sure to run, provided that nothing before it may stop or go round.

use phinery_analysis::{Loops, Program};
use phinery_ir::{Block, Body};

use super::flow::always_continues;
use crate::owners::loops::LoopShape;

pub struct FirstIteration {
    /// Sorted.
    blocks: Vec<Block>,
    /// The first instruction that may not go on, by its block and position, if that block is among them.
    first_doubt: Option<(Block, usize)>,
}

impl FirstIteration {
    pub fn of(program: Program<'_>, body: &Body, loops: &Loops, shape: &LoopShape) -> Self {
        let forest = loops.snapshot(body);
        let mut sure = Self { blocks: Vec::new(), first_doubt: None };
        let mut open_edges = 1;
        for &block in &shape.blocks {
            // An inner cycle may never end.
            if forest.innermost(block) != Some(shape.id) || forest.is_in_irreducible_region(block) {
                break;
            }
            let entering = if block == shape.header() { 1 } else { body.preds(block).len() };
            let doubt = body.insts(block).iter().position(|&inst| !always_continues(program, body, inst));
            if open_edges == entering {
                sure.blocks.push(block);
                sure.first_doubt = doubt.map(|position| (block, position));
            }
            if doubt.is_some() {
                break;
            }
            // An edge that leaves the loop or starts it again stays open for good.
            open_edges = open_edges - entering + body.succs(block).len();
        }
        sure.blocks.sort_unstable();
        sure
    }

    /// Is the instruction at this position sure to be reached?
    pub fn reaches(&self, block: Block, position: usize) -> bool {
        let is_past_doubt = self.first_doubt.is_some_and(|(last, doubt)| block == last && position > doubt);
        !is_past_doubt && self.blocks.binary_search(&block).is_ok()
    }
}
