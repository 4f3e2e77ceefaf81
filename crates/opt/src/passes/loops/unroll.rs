//! Copies iterations ahead of a loop: all of them if they are few, or the first if it is the only odd one.
//!
//! A copy keeps its exit tests, which `simplify` then folds. So a wrong count could cost time, but not correctness.

use phinery_analysis::Loops;
use phinery_ir::{Block, Body, Context, EntityRef, Opcode, Type};
use phinery_scev::Evolution;

use super::copying::{cost_of_copy, cost_of_loop, is_left_to_optimizer, peel_ahead};
use super::trip_counts::{constant_trips, may_count_constantly};
use crate::owners::loops::LoopShape;
use crate::tools::Copies;
use crate::unit::{Level, Unit};

const MAX_FULL_TRIPS: u128 = 64;
/// The exit of a loop with so few iterations is often mispredicted, so it may cost half as much again.
const FEW_TRIPS: u128 = 4;
/// The most that a lone peeled iteration may cost.
const MAX_PEELED_COST: i32 = 60;

/// The most that a fully unrolled loop may cost.
fn max_cost(level: Level) -> Option<i32> {
    match level {
        Level::O3 => Some(1500),
        Level::O2 => Some(750),
        _ => None,
    }
}

pub(crate) fn unroll(unit: &mut Unit<'_>) -> bool {
    let Some(max_cost) = max_cost(unit.goal()).filter(|_| unit.has_cycle()) else { return false };
    let loops = unit.loops_with_preheaders();
    let dominators = unit.dominators();
    let is_cold = unit.cold_blocks();
    let body = &*unit.body;
    let forest = loops.snapshot(body);
    let mut evolution = Evolution::new(unit.program, unit.attrs, body, &dominators, &loops).without_guards();
    let mut plans = Vec::new();
    for id in forest.iter().filter(|&id| forest.is_innermost(id) && !is_cold[forest.header(id).index()]) {
        if let Some(shape) = LoopShape::of(body, &loops, id)
            && let Some(times) = worthwhile_copies(unit.cx(), body, &loops, &mut evolution, &shape, max_cost)
            && is_left_to_optimizer(unit, &shape)
        {
            plans.push((shape, times));
        }
    }
    let mut copies = Copies::default();
    for (shape, times) in plans {
        if let Some(permit) = unit.may_copy(&shape.blocks, times) {
            peel_ahead(unit.cx(), unit.body, &mut copies, &permit, &shape, times);
        }
    }
    let changed = !copies.is_empty();
    if changed {
        unit.repair(copies);
    }
    changed
}

fn worthwhile_copies(
    cx: &Context,
    body: &Body,
    loops: &Loops,
    evolution: &mut Evolution<'_, '_>,
    shape: &LoopShape,
    max_cost: i32,
) -> Option<usize> {
    let back = shape.back_edge()?;
    let cost = cost_of_loop(cx, body, shape);
    if cost > max_cost || !matches!(body.op(body.terminator(back.from)), Opcode::Branch | Opcode::Jump) {
        return None;
    }
    let trips_by = |exiting: Block| {
        let end = &body[body.terminator(exiting)];
        let leaves = body.succs(exiting).iter().any(|&next| !loops.contains(body, shape.id, next));
        let may_count = end.op == Opcode::Branch && leaves && may_count_constantly(body, shape.header(), end.first());
        may_count.then(|| constant_trips(evolution, shape.id, exiting))?
    };
    if let Some(trips @ ..=MAX_FULL_TRIPS) = [back.from, shape.header()].into_iter().find_map(trips_by) {
        let bonus = if trips <= FEW_TRIPS { max_cost / 2 } else { 0 };
        if trips as i32 * cost_of_copy(cost) <= max_cost + bonus {
            return Some(trips as usize);
        }
    }
    // A flag that only the first iteration sees otherwise is a constant in the rest.
    let settles = |phi| body.ty(phi) == Type::I1 && body.is_constant(body.incoming(phi, back));
    (cost <= MAX_PEELED_COST && body.phis(shape.header()).any(settles)).then_some(1)
}
