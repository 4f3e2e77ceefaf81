//! Unrolls loops as `#pragma unroll` and its kin ask, at every level and whatever it costs.
//!
//! One run takes the innermost loops that can be unrolled fully, since that may make the counts of others constant.
//! Only if there are none does it unroll in part. The pipeline runs it again while it finds work.

use phinery_analysis::{LoopHints, Loops, Unrolling};
use phinery_ir::{Body, Context, EntityRef};
use phinery_scev::{Evolution, Expr};

use super::copying::{newest_back_edges, peel_ahead};
use super::expansion::Site;
use super::partial_unroll::Rounds;
use super::trip_counts::constant_bound;
use crate::owners::control::{self, CopyPermit};
use crate::owners::loops::{LoopShape, hints};
use crate::owners::{Budget, Refusal, require};
use crate::tools::Copies;
use crate::unit::{Topic, Unit};

/// No hint makes a function larger than this, so that nested ones cannot exhaust memory.
const MAX_FUNCTION_SIZE: usize = 1_000_000;
/// A bare `#pragma unroll` leaves the choice to the optimizer, which makes a loop no larger than this.
const MAX_ENABLED_SIZE: usize = 16_000;
/// What it chooses for a loop that it cannot unroll fully.
const ENABLED_FACTOR: u32 = 4;

enum Method {
    /// Every iteration is copied ahead of the loop.
    Fully,
    /// A round has several iterations and one test. The expression is how many are left over.
    InRounds(Rounds, Expr),
    /// A round has several iterations, each with its tests.
    WithTests,
}

struct Plan {
    shape: LoopShape,
    method: Method,
    /// The iterations in all, or in a round.
    times: usize,
}

fn is_request(hints: LoopHints) -> bool {
    matches!(hints.unrolling, Unrolling::Enabled | Unrolling::Full | Unrolling::Count(_))
}

pub(crate) fn unroll_hinted(unit: &mut Unit<'_>) -> bool {
    let cx = unit.cx();
    let asks =
        |body: &Body, header| body.loop_id(header).is_some() && is_request(LoopHints::at_header(cx, body, header));
    if !unit.body.blocks().iter().any(|&block| asks(unit.body, block)) {
        return false;
    }
    let loops = unit.loops_with_preheaders();
    let dominators = unit.dominators();
    let body = &*unit.body;
    let mut evolution = Evolution::new(unit.program, unit.attrs, body, &dominators, &loops);
    let asking = loops.all(body).rev().filter(|&id| asks(body, loops.header(body, id)));
    let shapes = asking.filter_map(|id| LoopShape::of(body, &loops, id));
    let mut plans: Vec<Plan> = shapes.filter_map(|shape| Plan::of(unit, &loops, &mut evolution, shape)).collect();
    let exprs = evolution.into_exprs();

    let mut room = MAX_FUNCTION_SIZE.saturating_sub(body.inst_count());
    // The plans that unroll fully come first, and the inner ones first among each kind.
    plans.sort_by_key(|plan| !plan.is_full());
    let mut chosen: Vec<(Plan, CopyPermit)> = Vec::new();
    let mut is_taken = vec![false; body.block_bound()];
    for plan in plans {
        let follows_full = !plan.is_full() && chosen.first().is_some_and(|(first, _)| first.is_full());
        if follows_full || plan.shape.blocks.iter().any(|block| is_taken[block.index()]) {
            continue;
        }
        let answer = plan.permit(unit, &mut room);
        if let Some(permit) = unit.remarks.heed(Topic::Loop, unit.body.terminator(plan.shape.header()), answer) {
            plan.shape.blocks.iter().for_each(|block| is_taken[block.index()] = true);
            chosen.push((plan, permit));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let expand = |(plan, _): &(Plan, CopyPermit)| match plan.method {
        Method::InRounds(_, odd) => {
            Some(Site { unit, loops: &loops, block: plan.shape.preheader }.expand(&exprs, [odd])[0])
        }
        _ => None,
    };
    let odd_trips: Vec<_> = chosen.iter().map(expand).collect();
    let mut copies = Copies::default();
    for ((Plan { shape, method, times }, permit), odd) in chosen.iter().zip(odd_trips) {
        hints::mark_unrolled(cx, unit.body, shape.header());
        match (method, odd) {
            (Method::InRounds(rounds, _), Some(odd)) => rounds.apply(cx, unit.body, &mut copies, permit, shape, odd),
            (Method::Fully, _) => peel_ahead(cx, unit.body, &mut copies, permit, shape, *times),
            _ => repeat_with_tests(cx, unit.body, &mut copies, permit, shape, *times),
        }
    }
    unit.repair(copies);
    true
}

impl Plan {
    fn of(unit: &Unit<'_>, loops: &Loops, evolution: &mut Evolution<'_, '_>, shape: LoopShape) -> Option<Self> {
        let body = &*unit.body;
        let size = shape.insts(body).count();
        let trips = constant_bound(evolution, shape.id).and_then(|trips| usize::try_from(trips).ok());
        let is_modest = |times: usize| times.saturating_mul(size) <= MAX_ENABLED_SIZE;
        // A loop that tests first enters its header once more than its body.
        let tests_first = !shape.back_edges.iter().any(|back| body.succs(back.from).len() > 1);
        let factor = match (shape.hints(unit.cx(), body).unrolling, trips) {
            (Unrolling::Full, Some(times)) => return Some(Self { shape, method: Method::Fully, times }),
            (Unrolling::Enabled, Some(times)) if is_modest(times) => {
                return Some(Self { shape, method: Method::Fully, times });
            }
            (Unrolling::Count(count), Some(times)) if times - usize::from(tests_first) <= count as usize => {
                return Some(Self { shape, method: Method::Fully, times });
            }
            (Unrolling::Count(count), _) => count,
            (Unrolling::Enabled, _) if is_modest(ENABLED_FACTOR as usize) => ENABLED_FACTOR,
            _ => return None,
        };
        let rounds = Rounds::of(body, loops, &shape, factor).and_then(|rounds| {
            let odd = rounds.odd_trips(unit, evolution, &shape)?;
            Some(Method::InRounds(rounds, odd))
        });
        Some(Self { shape, method: rounds.unwrap_or(Method::WithTests), times: factor as usize })
    }

    fn is_full(&self) -> bool {
        matches!(self.method, Method::Fully)
    }

    /// A hint is an order, so it is not paid from the budget. Its copies bring their share, for their own phis.
    fn permit(&self, unit: &mut Unit<'_>, room: &mut usize) -> Result<CopyPermit, Refusal> {
        let growth = self.shape.insts(unit.body).count().saturating_mul(self.times);
        require(growth <= *room, Refusal::OverBudget)?;
        let permit =
            control::may_copy(unit.program, unit.body, &mut Budget::unlimited(), &self.shape.blocks, self.times)?;
        *room -= growth;
        unit.budget.adopt(growth);
        Ok(permit)
    }
}

/// Puts copies of the loop on its own back edges.
fn repeat_with_tests(
    cx: &Context,
    body: &mut Body,
    copies: &mut Copies,
    permit: &CopyPermit,
    shape: &LoopShape,
    times: usize,
) {
    // The originals must lead to the header for as long as they are copied, so the first copy is entered last.
    copies.duplicate(cx, body, permit, Some(shape.header()));
    let first = copies.block(shape.header());
    for _ in 2..times {
        let entries = newest_back_edges(copies, shape);
        copies.peel(cx, body, permit, &entries);
    }
    for &back in &shape.back_edges {
        body.redirect(back, first, &body.edge_args(back));
    }
}
