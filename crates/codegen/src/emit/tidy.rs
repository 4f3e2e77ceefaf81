//! Small repairs to allocated code, before it is laid out.

use phinery_x86::{self as x86, Features, RegSet, Size};

use crate::low::Callee;
use crate::machine::{Block, Exit, Function, Inst, Kind};
use crate::settings::Settings;

/// Leads each edge past the blocks that only jump.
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

/// Adds `vzeroupper` before the calls and returns that may follow the use of a 256-bit register. SSE code runs slowly on
/// many processors while the high halves hold anything.
pub fn clear_high_halves(function: &mut Function, settings: &Settings<'_>) {
    if !settings.features.contains(Features::AVX) || !settings.callee_saved.intersection(RegSet::VECTOR).is_empty() {
        return;
    }
    let Function { blocks, low, .. } = function;
    // Whether the halves are in use after the instruction, if it settles that.
    let effect = |kind: &Kind| match kind {
        Kind::Call { call, .. } => {
            let call = &low.calls[*call as usize];
            let leaves = matches!(call.callee, Callee::Direct(_) | Callee::Indirect | Callee::Caller);
            if call.has_wide_operand { Some(true) } else { leaves.then_some(false) }
        }
        _ => kind.instruction().filter(|inst| inst.size == Size::Ymm).map(|_| true),
    };
    let last_effects: Vec<Option<bool>> =
        blocks.iter().map(|block| block.insts.iter().rev().find_map(|inst| effect(&inst.kind))).collect();
    let mut starts_in_use = vec![false; blocks.len()];
    let mut pending: Vec<usize> = (0..blocks.len()).filter(|&block| last_effects[block] == Some(true)).collect();
    while let Some(block) = pending.pop() {
        for next in blocks[block].succs.iter().map(|edge| edge.to as usize) {
            if !std::mem::replace(&mut starts_in_use[next], true) && last_effects[next].is_none() {
                pending.push(next);
            }
        }
    }
    for (block, mut is_in_use) in blocks.iter_mut().zip(starts_in_use) {
        for inst in std::mem::take(&mut block.insts) {
            let after = effect(&inst.kind);
            if is_in_use && after == Some(false) {
                block.insts.push(Inst::new(Kind::Plain(x86::Inst::bare(x86::Op::Vzeroupper)), inst.origin));
            }
            is_in_use = after.unwrap_or(is_in_use);
            block.insts.push(inst);
        }
    }
}
