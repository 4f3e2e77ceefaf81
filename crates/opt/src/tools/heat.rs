//! Which blocks are expected to run seldom or never.

use phinery_analysis::Program;
use phinery_analysis::graph::Order;
use phinery_ir::{Attr, Block, Body, Edge, EntityRef, Intrinsic, Opcode};

use crate::owners::metadata::weights;

/// By block: is it reached only by unwinding and by rare edges, or sure to lead to a cold call or `unreachable`
/// when the function has a way that does not?
pub(crate) fn cold_blocks(program: Program<'_>, body: &Body, order: &Order<Block>) -> Vec<bool> {
    let postorder = &order.postorder;
    let mut is_cold = vec![false; body.block_bound()];
    let may_call_cold = program.cx().attributes.may_have_cold();
    let calls_cold = |block: Block| {
        let mut calls = body
            .insts(block)
            .iter()
            .filter(|&&inst| body.op(inst).is_call() && body[inst].intrinsic() == Intrinsic::None);
        calls.any(|&inst| program.call(body, inst).has(Attr::Cold))
    };
    for &block in postorder {
        let end = body.op(body.terminator(block));
        let succs = body.succs(block);
        let onward = if end == Opcode::Invoke { &succs[..1] } else { succs };
        let ends_badly =
            if succs.is_empty() { end == Opcode::Unreachable } else { onward.iter().all(|next| is_cold[next.index()]) };
        is_cold[block.index()] = ends_badly || may_call_cold && calls_cold(block);
    }
    if is_cold[body.entry().index()] {
        is_cold.fill(false);
    }
    // A cold call may be made once, before all the work, as the first growth of a vector is. So a loop after it is warm again.
    let mut is_usual = vec![false; body.block_bound()];
    is_usual[body.entry().index()] = true;
    let mut is_warm = is_usual.clone();
    for &block in postorder.iter().rev() {
        if !is_usual[block.index()] {
            continue;
        }
        is_warm[block.index()] |= order.is_header[block.index()];
        let passes_warmth = is_warm[block.index()] && !is_cold[block.index()];
        let weights = weights::of_block(program.cx(), body, block);
        let total: u64 = weights.iter().flatten().sum();
        let is_rare = |edge: &Edge| weights.as_ref().is_some_and(|weights| 100 * weights[edge.index as usize] < total);
        for next in body.out_edges(block).filter(|edge| !is_rare(edge)).map(|edge| body.target(edge)) {
            if !body.op(body.leader(next)).is_pad() {
                is_usual[next.index()] = true;
                is_warm[next.index()] |= passes_warmth;
            }
        }
    }
    is_cold.iter().zip(is_warm).map(|(&cold, warm)| cold || !warm).collect()
}
