//! Finds the blocks that may run twice in one call of their function.

use phinery_analysis::graph::Order;
use phinery_ir::{Block, Body, EntityRef};

/// By block: does it lie on a cycle? This is the second half of Kosaraju's method, so irreducible cycles count too.
pub(crate) fn blocks_on_cycles(body: &Body, order: &Order<Block>) -> Vec<bool> {
    let mut is_on_cycle = vec![false; body.block_bound()];
    if !order.has_cycle {
        return is_on_cycle;
    }
    let mut is_open = vec![false; body.block_bound()];
    order.postorder.iter().for_each(|block| is_open[block.index()] = true);
    let mut pending = Vec::new();
    for &root in order.postorder.iter().rev() {
        // What leads to the root, and belongs to no earlier component, belongs to the root's.
        pending.extend(is_open[root.index()].then_some(root));
        while let Some(block) = pending.pop() {
            for edge in body.preds(block) {
                if std::mem::take(&mut is_open[edge.from.index()]) {
                    is_on_cycle[edge.from.index()] = true;
                    pending.push(edge.from);
                }
            }
        }
        is_open[root.index()] = false;
    }
    is_on_cycle
}
