//! Shrink-wrapping: which blocks have the frame. Allocation asks with a guess at the blocks that need it, and emission with
//! the truth.

use smallvec::SmallVec;

use super::{Exit, Function};

/// A prologue is worth moving only if that spares it at least this share of the function's calls.
const MIN_SHARE_SPARED: f32 = 0.15;

impl Function {
    fn predecessors(&self) -> Vec<SmallVec<[u32; 4]>> {
        let mut preds = vec![SmallVec::new(); self.blocks.len()];
        for (block, index) in self.blocks.iter().zip(0..) {
            block.succs.iter().for_each(|edge| preds[edge.to as usize].push(index));
        }
        preds
    }

    /// The blocks that `marked` ones lead to, and those themselves.
    pub fn reached_from(&self, marked: &[bool]) -> Vec<bool> {
        closure(marked, |block| self.blocks[block as usize].succs.iter().map(|edge| edge.to))
    }

    /// The blocks that have a frame, given those that need one. `None` if all had better.
    ///
    /// Whatever lies on a path between two needs has it, since the frame and the saved registers hold values there. Any
    /// more blocks may, and do where that spares a prologue or an epilogue.
    pub fn framed_blocks(&self, mut needs: Vec<bool>) -> Option<Vec<bool>> {
        if needs[0] {
            return None;
        }
        // The unwinder enters a landing pad with the frame as it was at the call.
        for block in self.blocks.iter().filter(|block| matches!(block.exit, Exit::Invoke(_))) {
            block.succs.iter().for_each(|edge| needs[edge.to as usize] = true);
        }
        let preds = self.predecessors();
        let mut framed = needs;
        loop {
            let after = self.reached_from(&framed);
            let before = closure(&framed, |block| preds[block as usize].iter().copied());
            framed = after.iter().zip(before).map(|(&after, before)| after && before).collect();
            // A block that leads only to framed ones takes their prologue, at no cost.
            let mut has_grown = false;
            for (index, block) in self.blocks.iter().enumerate().rev() {
                if !framed[index] && block.succs.len() > 1 && block.succs.iter().all(|edge| framed[edge.to as usize]) {
                    framed[index] = true;
                    has_grown = true;
                }
            }
            if framed[0] {
                return None;
            }
            if !has_grown {
                break;
            }
        }
        // A block that only framed ones lead to takes over their epilogue.
        for index in 1..framed.len() {
            framed[index] |= !preds[index].is_empty() && preds[index].iter().all(|&pred| framed[pred as usize]);
        }
        let outside = self.blocks.iter().zip(&framed).filter(|(_, is_framed)| !**is_framed);
        let entering: f32 = outside
            .flat_map(|(block, _)| &block.succs)
            .filter(|edge| framed[edge.to as usize])
            .map(|edge| edge.frequency)
            .sum();
        (entering <= 1.0 - MIN_SHARE_SPARED).then_some(framed)
    }
}

/// The marked blocks, and all that can be reached from them by going to neighbours.
fn closure<I: Iterator<Item = u32>>(marked: &[bool], neighbours: impl Fn(u32) -> I) -> Vec<bool> {
    let mut reached = marked.to_vec();
    let mut pending: Vec<u32> = (0..marked.len() as u32).filter(|&block| marked[block as usize]).collect();
    while let Some(block) = pending.pop() {
        pending.extend(neighbours(block).filter(|&next| !std::mem::replace(&mut reached[next as usize], true)));
    }
    reached
}
