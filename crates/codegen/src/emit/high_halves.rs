//! Adds `vzeroupper` before the calls and returns that may follow the use of a 256-bit register. SSE code runs slowly on
//! many processors while the high halves hold anything.
//!
//! Nothing is lost by it: no vector register outlives a call, and a call or a return that passes 256 bits gets none.

use phinery_x86::{self as x86, Features, RegSet, Size};

use crate::low::Callee;
use crate::machine::{Function, Inst, Kind};
use crate::settings::Settings;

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
