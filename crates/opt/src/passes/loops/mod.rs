//! The loop passes, and the canonical form that they share.

mod audit;
mod checks;
mod closed_forms;
mod counters;
mod expansion;
mod hoist;
mod overlap;
mod promote;
mod repeat;
mod rotate;
mod unroll;
mod unswitch;
mod version;

pub(crate) use audit::check_trip_counts;
pub(crate) use closed_forms::replace_loops;
pub(crate) use counters::simplify_counters;
pub(crate) use hoist::hoist;
use phinery_ir::{Block, Body, Edge, Opcode, Value};
pub(crate) use repeat::unroll_partly;
pub(crate) use rotate::rotate;
use smallvec::SmallVec;
pub(crate) use unroll::unroll;
pub(crate) use unswitch::unswitch;
pub(crate) use version::version_loops;

use crate::unit::Unit;

/// Loops nested deeper are left alone, since the work on a nest grows with its depth times its size.
const MAX_DEPTH: u32 = 12;

/// Leads edges with one target through a new block.
fn funnel(body: &mut Body, edges: &[Edge]) -> Block {
    if let [only] = *edges {
        return body.split_edge(only);
    }
    let (target, funnel) = (body.target(edges[0]), body.add_block());
    let phis: SmallVec<[_; 8]> = body.phis(target).collect();
    let passed: SmallVec<[Value; 8]> = phis
        .iter()
        .map(|&phi| body.append(funnel, phinery_ir::Row::new(Opcode::Phi, body.ty(phi), &[])).value())
        .collect();
    for &edge in edges {
        body.redirect(edge, funnel, &body.edge_args(edge));
    }
    body.append_jump(funnel, target, &passed);
    funnel
}

/// Ends a preheader with a branch: to its loop if `condition` holds, and else to the header of the loop's copy.
fn branch_to_copy(body: &mut Body, preheader: Block, condition: Value, copy: Block) {
    let (end, args) = (body.terminator(preheader), body.edge_args(Edge::new(preheader, 0)));
    body[end] = phinery_ir::Row::new(Opcode::Branch, phinery_ir::Type::VOID, &[condition]);
    body.add_edge(preheader, copy, &args);
}

/// Gives each loop a preheader, where its entry edges allow.
fn add_preheaders(unit: &mut Unit<'_>) {
    let (loops, body) = (unit.loops(), &mut *unit.body);
    let lacking = loops.all(body).filter(|&id| loops.preheader(body, id).is_none());
    let entries: Vec<Vec<Edge>> = lacking.map(|id| loops.entry_edges(body, id).collect()).collect();
    for edges in entries {
        if edges.iter().all(|&edge| body.can_split(edge)) {
            funnel(body, &edges);
        }
    }
}
