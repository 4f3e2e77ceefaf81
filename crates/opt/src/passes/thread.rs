//! Jump threading: an edge along which a block's branch is decided gets a copy of that block without the branch.
//!
//! The `simplify` walk finds the edges, since it knows what holds on each. Loop headers are left alone, because
//! threading through one would give the loop a second entry.

use phinery_ir::{Block, Body, Context, Edge, EntityRef, Inst, Opcode};

use crate::passes::simplify;
use crate::tools::{Copies, cost_of};
use crate::unit::{Level, Unit, Walked};

/// The most that one copy may cost, in the inliner's units.
const MAX_COST: i32 = 45;
const MAX_COST_FOR_SIZE: i32 = 15;
/// What a call or a switch counts for at most, since its copy is hardly larger than any other instruction's.
const MAX_COST_OF_ONE: i32 = 20;

/// An edge into `block` along which that block goes on to `to`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Route {
    block: Block,
    to: Block,
    edge: Edge,
}

pub(crate) fn thread_jumps(unit: &mut Unit<'_>) -> bool {
    let body = &*unit.body;
    let may_be_threaded = |&block: &Block| body.preds(block).len() > 1 && body.succs(block).len() > 1;
    if unit.walked == Walked::Threaded || unit.level == Level::O1 || !body.blocks().iter().any(may_be_threaded) {
        if unit.walked == Walked::Not {
            simplify::simplify(unit);
        }
        return false;
    }
    let threads = simplify::find_threads(unit).threads;
    let body = &*unit.body;
    let routes = routes(body, threads);
    let is_for_size = unit.goal() >= Level::Os;
    let is_merger = |&block: &Block| !is_for_size && comparing_edges(body, block).next().is_some();
    let mergers: Vec<Block> = body.blocks().iter().copied().filter(is_merger).collect();
    if routes.is_empty() && mergers.is_empty() {
        return false;
    }
    let order = unit.order();
    let max_cost = if is_for_size { MAX_COST_FOR_SIZE } else { MAX_COST };
    let mut copies = Copies::default();
    // A copy takes its block's edges as they are, so those from it to blocks that were threaded earlier are too.
    for group in routes.chunk_by(|a, b| a.block == b.block && a.to == b.to).rev() {
        let Route { block, to, .. } = group[0];
        let Some(index) = unit.body.succs(block).iter().position(|&next| next == to) else { continue };
        if !order.is_header[block.index()]
            && is_worth_copying(unit.cx(), unit.body, block, max_cost)
            && let Some(permit) = unit.may_copy(&[block], 1)
        {
            copies.duplicate_along(unit.cx(), unit.body, &permit, Edge::new(block, index));
            group.iter().for_each(|route| copies.enter(unit.body, route.edge));
        }
    }
    for block in mergers.into_iter().filter(|block| !order.is_header[block.index()]) {
        branch_where_compared(unit, &mut copies, block);
    }
    if copies.is_empty() {
        return false;
    }
    unit.repair(copies);
    true
}

/// Each edge that can be led elsewhere, once, and sorted.
fn routes(body: &Body, mut threads: Vec<(Edge, Block)>) -> Vec<Route> {
    threads.retain(|&(edge, _)| {
        !body.is_removed(edge.from)
            && !matches!(body.op(body.terminator(edge.from)), Opcode::IndirectBr | Opcode::CallBr)
    });
    threads.sort_by_key(|&(edge, _)| edge);
    threads.dedup_by_key(|&mut (edge, _)| edge);
    let mut routes: Vec<Route> =
        threads.into_iter().map(|(edge, to)| Route { block: body.target(edge), to, edge }).collect();
    routes.sort();
    routes
}

fn is_worth_copying(cx: &Context, body: &Body, block: Block, max_cost: i32) -> bool {
    let Some((&end, rest)) = body.insts(block).split_last() else { return false };
    matches!(body.op(end), Opcode::Branch | Opcode::Switch)
        && !body.op(body.leader(block)).is_pad()
        && rest.iter().map(|&inst| cost_of(cx, body, inst).min(MAX_COST_OF_ONE)).sum::<i32>() <= max_cost
}

/// The phi of a block that does nothing but branch on it.
fn merged_test(body: &Body, block: Block) -> Option<Inst> {
    let &[phi, end] = body.insts(block) else { return None };
    let is_tested = body.op(end) == Opcode::Branch && body[end].first() == phi.value();
    (is_tested && body.op(phi) == Opcode::Phi && body.address_label(block).is_none()).then_some(phi)
}

/// The jumps to such a block that pass it a comparison of their own.
fn comparing_edges(body: &Body, block: Block) -> impl Iterator<Item = Edge> {
    merged_test(body, block).into_iter().flat_map(move |phi| {
        body.preds(block).iter().copied().filter(move |&edge| {
            let test = body.incoming(phi, edge);
            matches!(body.op(test), Opcode::ICmp | Opcode::FCmp)
                && body.home(test) == Some(edge.from)
                && body.op(body.terminator(edge.from)) == Opcode::Jump
        })
    })
}

/// Gives each of them a copy of the branch, so that no flag is kept in a register.
fn branch_where_compared(unit: &mut Unit<'_>, copies: &mut Copies, block: Block) {
    let body = &*unit.body;
    // The last edge keeps the block itself.
    let edges: Vec<Edge> = comparing_edges(body, block).take(body.preds(block).len().saturating_sub(1)).collect();
    let Some(permit) = unit.may_copy(&[block], edges.len()) else { return };
    for edge in edges {
        copies.duplicate(unit.cx(), unit.body, &permit, None);
        copies.enter(unit.body, edge);
    }
}
