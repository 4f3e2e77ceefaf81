//! Leads each edge past the blocks that only jump.

use crate::machine::{Block, Exit, Function};

pub fn skip_empty_blocks(function: &mut Function) {
    let blocks = &mut function.blocks;
    let next = |block: &Block| (block.exit == Exit::Jump && block.insts.len() == 1).then(|| block.succs[0].to);
    // Backwards, so that a chain that runs forwards is followed in one step. A cycle of empty blocks keeps one of them.
    let mut targets: Vec<u32> = (0..blocks.len() as u32).collect();
    for index in (1..blocks.len()).rev() {
        if let Some(next) = next(&blocks[index]) {
            targets[index] = targets[next as usize];
        }
    }
    for block in blocks.iter_mut() {
        block.succs.iter_mut().for_each(|edge| edge.to = targets[edge.to as usize]);
    }
    // What nothing reaches any more must not count as a predecessor.
    let mut entry = vec![false; blocks.len()];
    entry[0] = true;
    for (is_reached, block) in function.reached_from(&entry).into_iter().zip(&mut function.blocks) {
        if !is_reached {
            block.clear();
        }
    }
}
