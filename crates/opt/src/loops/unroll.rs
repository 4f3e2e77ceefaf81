//! Copies iterations: all of them if they are few, the first if it is the only odd one, or several in a row.
//!
//! A peeled copy keeps its exit tests, which `simplify` then folds. Only a repeated one loses the test at its end.

use phinery_analysis::Loop;
use phinery_ir::{Edge, MdKind, Opcode};
use phinery_scev::Evolution;

use crate::Level;
use crate::inline::cost_of;
use crate::tools::{Copies, can_duplicate};
use crate::unit::Unit;

/// What counting and testing cost, which a copy saves, in the inliner's units.
const OVERHEAD: i32 = 15;
const MAX_FULL_TRIPS: u128 = 64;
/// The most that a body may cost after partial unrolling, and a peeled iteration.
const MAX_PARTIAL_COST: i32 = 140;
const MAX_PEELED_COST: i32 = 60;

/// The most that a fully unrolled loop may cost.
fn budget(level: Level) -> i32 {
    match level {
        Level::O3 => 1500,
        Level::O2 => 750,
        _ => 0,
    }
}

#[derive(Clone, Copy)]
enum Plan {
    /// This many iterations are copied ahead of the loop.
    Peel(u32),
    /// The loop's body becomes this many iterations, which divide its count.
    Repeat(u32),
}

pub(crate) fn unroll(unit: &mut Unit<'_>) -> bool {
    let budget = budget(unit.goal());
    if budget == 0 || !unit.has_cycle() {
        return false;
    }
    super::add_preheaders(unit);
    let (dominators, loops, program, cx) = (unit.dominators(), unit.loops(), unit.program, unit.cx());
    let (is_cold, body) = (unit.cold_blocks(), &*unit.body);
    let (forest, mut evolution) =
        (loops.snapshot(body), Evolution::new(program, unit.attrs, body, &dominators, &loops).without_guards());
    let mut plan = |id: Loop| {
        let (preheader, latch, blocks) = (loops.preheader(body, id)?, loops.latch(body, id)?, forest.blocks(id));
        let cost = blocks.iter().flat_map(|&block| body.insts(block)).map(|&inst| cost_of(cx, body, inst)).sum::<i32>();
        let back = body
            .out_edges(latch)
            .find(|&edge| body.target(edge) == blocks[0])
            .filter(|_| cost <= budget && body.op(body.terminator(latch)) == Opcode::Branch)?;
        (!is_cold[phinery_ir::EntityRef::index(blocks[0])]
            && !phinery_scev::has_hint(cx, body, latch, b"llvm.loop.unroll.disable")
            && blocks.iter().all(|&block| can_duplicate(program, body, block)))
        .then_some(())?;
        let count = evolution.count(id);
        let limits = count
            .exits
            .iter()
            .filter(|exit| exit.0.from == latch && exit.1.len() == 1 && exit.2)
            .flat_map(|exit| &exit.1);
        let mut sure = limits
            .filter(|limit| evolution.exprs.is_true(limit.assumption) && evolution.exprs.is_true(limit.is_reached));
        let trips = sure.next().and_then(|limit| evolution.exprs.as_constant(limit.count)?.checked_add(1));
        let settles = |phi| {
            let later = body.incoming(phi, back);
            body.is_constant(later) && body.ty(phi) == phinery_ir::Type::I1
        };
        let each = (cost - OVERHEAD).max(5);
        let plan = match trips {
            Some(trips @ ..=MAX_FULL_TRIPS) if trips as i32 * each <= budget => Plan::Peel(trips as u32),
            Some(trips) if blocks.len() == 1 => Plan::Repeat(
                [4, 2]
                    .into_iter()
                    .find(|&factor| trips.is_multiple_of(factor.into()) && factor as i32 * each <= MAX_PARTIAL_COST)?,
            ),
            _ if cost <= MAX_PEELED_COST && body.phis(blocks[0]).any(settles) => Plan::Peel(1),
            _ => return None,
        };
        Some((plan, Edge::new(preheader, 0), back, blocks))
    };
    let plans: Vec<_> = forest.iter().filter(|&id| forest.is_innermost(id)).filter_map(&mut plan).collect();
    let (body, mut copies) = (&mut *unit.body, Copies::default());
    for (plan, entry, back, blocks) in &plans {
        let times = match *plan {
            Plan::Peel(times) => times,
            Plan::Repeat(factor) => factor - 1,
        };
        let (mut into, mut first) = (*entry, None);
        for _ in 0..times {
            copies.duplicate(cx, body, blocks, Some(blocks[0]));
            copies.enter(body, into);
            first = first.or(Some(copies.block(blocks[0])));
            into = Edge { from: copies.block(back.from), ..*back };
            let end = body.terminator(into.from);
            body.set_attachments(end, cx.metadata.without(body.attachments(end), MdKind::LOOP));
            if matches!(plan, Plan::Repeat(_)) {
                body.operands_mut(end)[0] = body.bool(back.index == 0);
            }
        }
        if let (Plan::Repeat(_), Some(first)) = (plan, first) {
            body.redirect(*back, first, &body.edge_args(*back));
        }
    }
    if !plans.is_empty() {
        copies.repair(unit);
    }
    !plans.is_empty()
}
