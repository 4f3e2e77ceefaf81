//! Unrolls a small loop in part: its body becomes several iterations, of which only the last has the exit test.
//!
//! That is right if their number divides the trip count. If it may not, a copy of the loop first runs the odd ones.

use phinery_analysis::Loops;
use phinery_ir::{Block, Body, Context, Edge, EntityRef, IntPredicate, Opcode, Row, Value};
use phinery_scev::{Evolution, Expr};

use super::copying::{cost_of_copy, cost_of_loop, is_left_to_optimizer};
use super::expansion::Site;
use crate::owners::control::CopyPermit;
use crate::owners::loops::{LoopShape, hints};
use crate::tools::{Copies, Emitter, edits};
use crate::unit::{Level, Unit};

/// The most instructions that working out the odd iterations may take.
const MAX_COUNT_COST: u32 = 8;
/// A loop that never runs more often gains nothing from a second one.
const FEW_TRIPS: u128 = 16;

#[derive(Clone, Copy)]
struct Limits {
    /// The most that the unrolled body may cost, in the inliner's units.
    cost: i32,
    blocks: usize,
}

fn limits(level: Level) -> Option<Limits> {
    match level {
        Level::O3 => Some(Limits { cost: 140, blocks: 4 }),
        Level::O2 => Some(Limits { cost: 80, blocks: 1 }),
        _ => None,
    }
}

/// A loop that only the branch of its one latch leaves.
pub(super) struct Rounds {
    back: Edge,
    /// How many iterations a round has.
    factor: u32,
}

pub(crate) fn unroll_partly(unit: &mut Unit<'_>) -> bool {
    let Some(limits) = limits(unit.goal()).filter(|_| unit.has_cycle()) else { return false };
    let loops = unit.loops_with_preheaders();
    let dominators = unit.dominators();
    let is_cold = unit.cold_blocks();
    let forest = loops.snapshot(unit.body);
    let warm = forest.iter().filter(|&id| forest.is_innermost(id) && !is_cold[forest.header(id).index()]);
    let shapes =
        warm.filter(|&id| forest.size(id) <= limits.blocks).filter_map(|id| LoopShape::of(unit.body, &loops, id));
    let candidates: Vec<(Rounds, LoopShape)> =
        shapes.filter_map(|shape| Some((worthwhile_rounds(unit, &loops, &shape, limits)?, shape))).collect();
    if candidates.is_empty() {
        return false;
    }
    let mut evolution = Evolution::new(unit.program, unit.attrs, unit.body, &dominators, &loops).without_guards();
    let mut counted = Vec::new();
    for (rounds, shape) in candidates {
        let Some(odd) = rounds.odd_trips(unit, &mut evolution, &shape) else { continue };
        let max = evolution.count_by_exits(shape.id).max.and_then(|max| evolution.exprs.as_constant(max));
        let is_second_loop_worthwhile = max.is_none_or(|max| max >= FEW_TRIPS)
            && evolution.exprs.cost(odd).is_some_and(|cost| cost <= MAX_COUNT_COST);
        if evolution.exprs.as_constant(odd) == Some(0) || is_second_loop_worthwhile {
            counted.push((rounds, shape, odd));
        }
    }
    let exprs = evolution.into_exprs();
    let mut plans = Vec::new();
    for (rounds, shape, odd) in counted {
        if let Some(permit) = unit.may_copy(&shape.blocks, rounds.factor as usize) {
            let [odd] = Site { unit, loops: &loops, block: shape.preheader }.expand(&exprs, [odd]);
            plans.push(Plan { rounds, shape, permit, odd });
        }
    }
    if plans.is_empty() {
        return false;
    }
    let mut copies = Copies::default();
    for Plan { rounds, shape, permit, odd } in plans {
        rounds.apply(unit.cx(), unit.body, &mut copies, &permit, &shape, odd);
    }
    unit.repair(copies);
    true
}

struct Plan {
    rounds: Rounds,
    shape: LoopShape,
    permit: CopyPermit,
    odd: Value,
}

fn worthwhile_rounds(unit: &Unit<'_>, loops: &Loops, shape: &LoopShape, limits: Limits) -> Option<Rounds> {
    let body = &*unit.body;
    let each = cost_of_copy(cost_of_loop(unit.cx(), body, shape));
    let factor = [4, 2].into_iter().find(|&factor| each <= limits.cost / factor as i32)?;
    // Beside a call, the test costs next to nothing.
    if shape.insts(body).any(|inst| body.op(inst).is_call() && !body[inst].intrinsic().is_pure()) {
        return None;
    }
    Rounds::of(body, loops, shape, factor).filter(|_| is_left_to_optimizer(unit, shape))
}

impl Rounds {
    pub fn of(body: &Body, loops: &Loops, shape: &LoopShape, factor: u32) -> Option<Self> {
        let back = shape.back_edge().filter(|back| body.op(body.terminator(back.from)) == Opcode::Branch)?;
        matches!(shape.exits(body, loops)[..], [exit] if exit.from == back.from).then_some(Self { back, factor })
    }

    /// How many iterations are left over, unless there may be some and no second loop for them.
    pub fn odd_trips(&self, unit: &Unit<'_>, evolution: &mut Evolution<'_, '_>, shape: &LoopShape) -> Option<Expr> {
        let back_edges_taken = evolution.count_by_exits(shape.id).exact?;
        let exprs = &mut evolution.exprs;
        let width = Some(exprs.width(back_edges_taken)).filter(|width| (8..=64).contains(width))?;
        if u128::from(self.factor) >> (width - 1) != 0 {
            return None;
        }
        let factor = exprs.constant(width, self.factor.into());
        // The trip count is one more, and wraps to zero at most. That keeps only its remainders by powers of two.
        let reduced =
            if self.factor.is_power_of_two() { back_edges_taken } else { exprs.rem(back_edges_taken, factor) };
        let trips = exprs.offset(reduced, 1);
        let odd = exprs.rem(trips, factor);
        let may_have_second_loop = || exprs.cost(odd).is_some() && !shape.hints(unit.cx(), unit.body).forbids_remainder;
        (exprs.as_constant(odd) == Some(0) || may_have_second_loop()).then_some(odd)
    }

    /// The permit is for `factor` copies, and `odd` is the value of `odd_trips` in the preheader.
    pub fn apply(
        &self,
        cx: &Context,
        body: &mut Body,
        copies: &mut Copies,
        permit: &CopyPermit,
        shape: &LoopShape,
        odd: Value,
    ) {
        // Both loops keep the other hints, and a later optimizer is not to unroll either again.
        hints::mark_unrolled(cx, body, shape.header());
        let mut entry = shape.entry();
        for _ in 1..self.factor {
            copies.peel(cx, body, permit, &[entry]);
            entry = copies.edge(self.back);
            edits::settle_branch(body, entry);
        }
        let header = body.target(shape.entry());
        hints::move_to(body, shape.header(), header);
        body.redirect(self.back, header, &body.edge_args(self.back));
        if body.as_int(odd) != Some(0) {
            copies.duplicate(cx, body, permit, None);
            let first = copies.block(shape.header());
            let latch = body.split_edge(copies.edge(self.back));
            hints::move_to(body, header, first);
            run_first(cx, body, shape.preheader, first, latch, odd);
        }
    }
}

/// Closes a copy of the loop, from `header` to `latch`, which goes on to the unrolled one after `odd` iterations.
fn run_first(cx: &Context, body: &mut Body, preheader: Block, header: Block, latch: Block, odd: Value) {
    let ty = body.ty(odd);
    let zero = body.int(ty, 0);
    let minus_one = body.int(ty, u128::MAX);
    let left = body.create(Row::new(Opcode::Phi, ty, &[]));
    let fewer = body.insert_before_terminator(latch, Row::new(Opcode::Add, ty, &[left.value(), minus_one])).value();
    for (block, left) in [(preheader, odd), (latch, fewer)] {
        let end = body.terminator(block);
        let mut emitter = Emitter::like(cx, body, end);
        let is_even = emitter.compare(IntPredicate::Eq, left, zero);
        emitter.place_before_terminator(block);
        edits::branch_to_copy(body, block, is_even, header);
    }
    body.set_operands(left, &[odd, fewer]);
    body.place_at(header, 0, &[left]);
}
