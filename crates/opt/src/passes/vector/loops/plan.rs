//! Decides whether and how a loop is vectorized, and gathers all that must hold for it into one predicate.

use phinery_ir::{Body, Opcode};
use phinery_scev::{Evolution, Expr};

use super::accesses::{Access, Accesses, Pattern};
use super::candidate::Candidate;
use super::dependences::Dependences;
use super::iteration::{Iteration, Scene};
use super::paths::Runs;
use super::readable::MAX_TRIPS;
use super::reason::{Reason, ensure};
use super::reductions::Term;
use super::widths::{Pricer, Stage, Trips};

/// The most that the tests before a loop may cost.
const MAX_TEST_COST: u32 = 120;
/// About what it costs to enter and leave the vector loops, and for each variable to combine its lanes.
const ENTRY_COST: u32 = 4;
const VARIABLE_COST: u32 = 6;
/// The narrowest vector register.
const PACKED_BYTES: i64 = 16;
/// Lanes note their iterations in 32 bits or more.
const MAX_NOTED_TRIPS: u128 = 1 << 31;

pub struct Plan {
    pub candidate: Candidate,
    pub iteration: Iteration,
    pub stages: Vec<Stage>,
    /// With fewer iterations than this, the scalar loop is cheaper.
    pub min_trips: u32,
    /// There are that many.
    pub is_long: Expr,
    /// If this is false, only the scalar loop runs.
    pub predicate: Expr,
    /// About how many instructions it adds.
    pub size: usize,
}

impl Plan {
    pub fn of(scene: &Scene<'_>, evolution: &mut Evolution<'_, '_>, candidate: Candidate) -> Result<Self, Reason> {
        let mut iteration = Iteration::of(scene, evolution, &candidate)?;
        ensure(candidate.is_forced() || !has_sums_to_pack(&iteration), Reason::SumsSideBySide)?;
        let dependences =
            Dependences::of(scene.body, scene.memory, &candidate, &iteration.accesses, &iteration.schedule.turns)?;
        ensure(
            candidate.is_forced() || !is_for_packing(scene.body, &iteration.accesses, &dependences),
            Reason::BetterPacked,
        )?;
        let (_, most) = evolution.exprs.unsigned_bounds(iteration.exits.trips);
        let trips = Trips { most: most as u64, is_exact: evolution.exprs.as_constant(iteration.exits.trips).is_some() };
        let pricer = Pricer { body: scene.body, target: scene.target, candidate: &candidate, iteration: &iteration };
        let widths = pricer.choose(dependences.max_span, trips)?;

        let Iteration { exits, accesses, carried, graph, leaving, .. } = &mut iteration;
        // What every iteration accesses cannot go round the address space.
        let may_skip = leaving.is_some() || accesses.all.iter().any(|access| access.runs != Runs::ALWAYS);
        if dependences.has_ranges() && may_skip {
            exits.require_fewer(&mut evolution.exprs, MAX_TRIPS);
        }
        if carried
            .selections
            .iter()
            .any(|each| each.needs_position(graph) && each.note_type(graph).int_width() < Some(64))
        {
            exits.require_fewer(&mut evolution.exprs, MAX_NOTED_TRIPS);
        }
        let first = widths.stages[0];
        let span = if leaving.is_some() { first.width() } else { first.lanes };
        let are_independent = dependences.predicate(evolution, accesses, span, exits.trips);
        let exprs = &mut evolution.exprs;
        let predicate = exprs.and(exits.predicate, are_independent);
        ensure(exprs.as_constant(predicate) != Some(0), Reason::Dependence)?;
        let test_cost = exprs.cost(predicate).filter(|&cost| cost <= MAX_TEST_COST || candidate.is_forced());
        let test_cost = test_cost.ok_or(Reason::TooManyTests)?;
        exprs.cost(exits.trips).filter(|&cost| cost <= MAX_TEST_COST).ok_or(Reason::NoCount)?;

        let overhead = test_cost + ENTRY_COST + VARIABLE_COST * iteration.variables.len() as u32;
        let to_break_even = if candidate.is_forced() { 0 } else { (overhead as f32 / widths.gain) as u32 };
        let min_trips = widths.stages[widths.stages.len() - 1].width().max(to_break_even);
        ensure(u64::from(min_trips) <= trips.most, Reason::FewTrips)?;
        let size = (widths.size + overhead) as usize;
        let is_long = exprs.at_least(iteration.exits.trips, min_trips.into());
        Ok(Self { candidate, iteration, stages: widths.stages, min_trips, is_long, predicate, size })
    }
}

/// Has the loop a whole vector's worth of like sums that must be added in order, as the channels of a pixel are? Lanes of
/// iterations would leave every addition scalar, where `pack-lanes` makes one of them all.
fn has_sums_to_pack(Iteration { graph, carried, .. }: &Iteration) -> bool {
    let terms = carried.reductions.iter().filter_map(|reduction| match reduction.term {
        Term::Ordered(term) => Some(&graph[term]),
        _ => None,
    });
    terms.clone().any(|first| {
        let alike = terms.clone().filter(|other| (other.lane, other.op()) == (first.lane, first.op()));
        alike.map(|term| i64::from(term.bits / 8)).sum::<i64>() >= PACKED_BYTES
    })
}

/// Does each iteration load a whole vector's worth of adjacent places that no group takes, or store like values to as
/// many? Lanes of iterations would have to transpose what `pack-lanes` can use as it is.
fn is_for_packing(body: &Body, accesses: &Accesses, dependences: &Dependences) -> bool {
    let all = &accesses.all;
    let is_adjacent = |first: &Access, other: &Access| {
        (first.stream, first.is_store, first.ty) == (other.stream, other.is_store, other.ty)
            && (first.offset..first.offset + PACKED_BYTES).contains(&other.offset)
    };
    let is_alike = |first: &Access, other: &Access| {
        let [first, other] = [first, other].map(|store| &body[body[store.inst].stored_value()]);
        first.same_operation(other) && first.op != Opcode::Load
    };
    let fills_vector = |first: &Access| {
        let members =
            all.iter().filter(|other| is_adjacent(first, other) && (!first.is_store || is_alike(first, other)));
        members.count() as i64 * first.size >= PACKED_BYTES
    };
    // Packing makes no test at run time, so it needs the loads out of the stores' way.
    let loads_come_first = all.is_sorted_by_key(|access| access.is_store);
    let is_transposed = |access: &&Access| match access.pattern {
        Pattern::Scattered => !access.is_store,
        Pattern::Interleaved { .. } => access.is_store,
        Pattern::Uniform | Pattern::Consecutive => false,
    };
    (loads_come_first || !dependences.has_tests()) && all.iter().filter(is_transposed).any(fills_vector)
}
