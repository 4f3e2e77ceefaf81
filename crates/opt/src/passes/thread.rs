//! Jump threading: an edge along which a block's branch is decided gets a copy of that block without the branch.
//!
//! The `simplify` walk finds the edges, since it knows what holds on each. Loop headers are left alone, because
//! threading through one would give the loop a second entry.

use phinery_ir::{Block, Body, Context, Edge, EntityRef, Inst, Opcode};

use crate::passes::simplify;
use crate::tools::{Copies, can_duplicate, cost_of};
use crate::unit::{Level, Topic, Unit, Walked};

/// The most that one copy may cost, in the inliner's units.
const MAX_COST: i32 = 45;
const MAX_COST_FOR_SIZE: i32 = 15;

pub(crate) fn thread_jumps(unit: &mut Unit<'_>) -> bool {
    let body = &*unit.body;
    if unit.walked == Walked::Threaded
        || unit.level == Level::O1
        || !body.blocks().iter().any(|&block| body.preds(block).len() > 1 && body.succs(block).len() > 1)
    {
        if unit.walked == Walked::Not {
            simplify::simplify(unit);
        }
        return false;
    }
    let mut threads = simplify::find_threads(unit).threads;
    let (program, is_for_size) = (unit.program, unit.goal() >= Level::Os);
    let limit = if is_for_size { MAX_COST_FOR_SIZE } else { MAX_COST };
    let body = &mut *unit.body;
    threads.retain(|&(edge, _)| {
        !body.is_removed(edge.from)
            && !matches!(body.op(body.terminator(edge.from)), Opcode::IndirectBr | Opcode::CallBr)
    });
    let is_merger = |&block: &Block| !is_for_size && comparing_edges(body, block).next().is_some();
    let mergers: Vec<Block> = body.blocks().iter().copied().filter(is_merger).collect();
    if threads.is_empty() && mergers.is_empty() {
        return false;
    }
    let (order, body) = (unit.order(), &mut *unit.body);
    let threads = by_route(body, threads);
    let mut copies = Copies::default();
    // A copy takes its block's edges as they are, so those from it to blocks that were threaded earlier are too.
    let mut groups: Vec<_> = threads.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).collect();
    groups.reverse();
    for group in groups {
        let (block, to, _) = group[0];
        let Some(index) = body.succs(block).iter().position(|&next| next == to) else { continue };
        let cost = || {
            body.insts(block).iter().map(|&inst| cost_of(program.cx(), body, inst).min(20)).sum::<i32>()
                - cost_of(program.cx(), body, body.terminator(block)).min(20)
        };
        let has_branch = matches!(body.op(body.terminator(block)), Opcode::Branch | Opcode::Switch);
        if order.is_header[block.index()]
            || !has_branch
            || body.op(body.leader(block)).is_pad()
            || cost() > limit
            || !can_duplicate(program, body, block)
        {
            continue;
        }
        if let Err(refusal) = unit.budget.draw(body.insts(block).len()) {
            unit.remarks.refuse(Topic::Copying, body.terminator(block), refusal);
            continue;
        }
        copies.duplicate_along(program.cx(), body, Edge::new(block, index));
        for &(_, _, edge) in group {
            copies.enter(body, edge);
        }
    }
    for block in mergers.into_iter().filter(|block| !order.is_header[block.index()]) {
        branch_where_compared(program.cx(), body, &mut copies, block);
    }
    if copies.is_empty() {
        return false;
    }
    unit.repair(copies);
    true
}

/// Each edge once, after the block that it enters and the one that it goes on to, and in that order.
fn by_route(body: &Body, mut threads: Vec<(Edge, Block)>) -> Vec<(Block, Block, Edge)> {
    threads.sort_by_key(|&(edge, _)| edge);
    threads.dedup_by_key(|&mut (edge, _)| edge);
    let mut routes: Vec<_> = threads.into_iter().map(|(edge, to)| (body.target(edge), to, edge)).collect();
    routes.sort();
    routes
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
fn branch_where_compared(cx: &Context, body: &mut Body, copies: &mut Copies, block: Block) {
    let edges: Vec<Edge> = comparing_edges(body, block).take(body.preds(block).len().saturating_sub(1)).collect();
    for edge in edges {
        copies.duplicate(cx, body, &[block], None);
        copies.enter(body, edge);
    }
}
