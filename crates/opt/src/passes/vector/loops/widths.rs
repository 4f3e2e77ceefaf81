//! Chooses how many lanes a vector has, and how many vectors a round has, by what an iteration then costs.

use phinery_analysis::{LaneOp, VectorUnit};
use phinery_ir::{Block, Body, Opcode, Type};

use super::accesses::{Access, Pattern};
use super::candidate::Candidate;
use super::carried::needs_lanes;
use super::iteration::Iteration;
use super::paths::Runs;
use super::reason::{Reason, ensure};
use super::reductions::Term;
use crate::passes::vector::lanes::{Kind, node_cost, scalar_cost};

/// Counting, comparing and branching.
const ROUND_COST: u32 = 3;
/// A round is given more vectors until it costs about this much, or has the most.
const FULL_ROUND: u32 = 56;
const MAX_PARTS: u32 = 4;
/// The most that a hint may ask for.
const MAX_HINTED_LANES: u32 = 64;
const MAX_HINTED_PARTS: u32 = 16;
/// A constant count is done in one round if that costs no more than this.
const MAX_SINGLE_ROUND: u32 = 80;
/// One value in more registers than this would leave too few for the others.
const MAX_REGISTERS: u32 = 4;
/// The lanes of the loop that runs what a wider one has left over.
const MIN_REMAINDER_LANES: u32 = 4;
const MAX_REMAINDER_LANES: u32 = 8;
/// The vector loop must cost no more than this part of the scalar one, since costs are rough and code takes room.
const MAX_SHARE: f32 = 0.8;
/// More lanes leave more iterations over, and must cost no more than this part of fewer.
const MAX_WIDER_SHARE: f32 = 0.93;

/// One vector loop. A round runs `parts` vectors of `lanes` iterations, one after the other.
#[derive(Clone, Copy)]
pub struct Stage {
    pub lanes: u32,
    pub parts: u32,
}

impl Stage {
    pub fn width(self) -> u32 {
        self.lanes * self.parts
    }
}

pub struct Widths {
    /// Each stage runs what the one before has left over.
    pub stages: Vec<Stage>,
    /// What the first saves in each iteration.
    pub gain: f32,
    /// About how many instructions they have.
    pub size: u32,
}

/// What is known of the number of iterations.
#[derive(Clone, Copy)]
pub struct Trips {
    pub most: u64,
    pub is_exact: bool,
}

pub struct Pricer<'a> {
    pub body: &'a Body,
    pub target: &'a VectorUnit,
    pub candidate: &'a Candidate,
    pub iteration: &'a Iteration,
}

impl Pricer<'_> {
    /// No more than `max_span` iterations may run at once.
    pub fn choose(&self, max_span: u32, trips: Trips) -> Result<Widths, Reason> {
        ensure(trips.most >= 2, Reason::FewTrips)?;
        let most = u64::from(max_span).min(trips.most) as u32;
        let lanes = self.best_lanes(most)?;
        let cost = self.vector_cost(lanes).ok_or(Reason::NoInstruction)?;
        let scalar = self.scalar_cost();
        let pays = |lanes: u32, cost: u32| (cost + ROUND_COST / 2) as f32 <= MAX_SHARE * scalar * lanes as f32;
        ensure(self.candidate.is_forced() || pays(lanes, cost), Reason::NoGain)?;

        // A search makes the loads of all the parts at once.
        let most_at_once = if self.iteration.leaving.is_some() { u64::from(most) } else { trips.most };
        let vectors = (most_at_once / u64::from(lanes)).min(MAX_SINGLE_ROUND.into()) as u32;
        let parts = match self.candidate.hints.interleaving {
            Some(parts) => 1 << parts.min(MAX_HINTED_PARTS).min(vectors).ilog2(),
            None if trips.is_exact && vectors * cost.max(2) <= MAX_SINGLE_ROUND && vectors <= 2 * MAX_PARTS => vectors,
            None => 1 << (FULL_ROUND / cost.max(1)).clamp(1, MAX_PARTS).min(vectors).ilog2(),
        };
        let first = Stage { lanes, parts };
        let mut widths = Widths { stages: vec![first], gain: scalar - cost as f32 / lanes as f32, size: parts * cost };

        let left = if trips.is_exact { (trips.most % u64::from(first.width())) as u32 } else { first.width() - 1 };
        if left >= MIN_REMAINDER_LANES {
            let lanes = (1 << left.ilog2()).min(lanes).min(MAX_REMAINDER_LANES);
            if let Some(cost) = self.vector_cost(lanes).filter(|&cost| pays(lanes, cost + ROUND_COST)) {
                widths.stages.push(Stage { lanes, parts: 1 });
                widths.size += cost;
            }
        }
        Ok(widths)
    }

    fn best_lanes(&self, most: u32) -> Result<u32, Reason> {
        if let Some(lanes) = self.candidate.hints.vector_width.filter(|&lanes| lanes <= most.min(MAX_HINTED_LANES)) {
            return Ok(lanes);
        }
        let graph = &self.iteration.graph;
        let stored = self.iteration.stores.iter().map(|store| store.value);
        let bits = self
            .iteration
            .schedule
            .nodes()
            .chain(stored)
            .filter(|&id| graph[id].lane != Type::I1)
            .map(|id| graph[id].bits);
        let narrowest = bits.clone().min().ok_or(Reason::NoGain)?;
        let widest = bits.max().ok_or(Reason::NoGain)?;
        let most = most.min(self.target.bits / narrowest).min(MAX_REGISTERS * self.target.bits / widest);
        let mut best: Option<(u32, f32)> = None;
        for lanes in (1..=most.ilog2()).map(|log| 1 << log) {
            let Some(cost) = self.vector_cost(lanes) else { continue };
            let each = (cost + 1) as f32 / lanes as f32;
            if best.is_none_or(|(_, least)| each <= MAX_WIDER_SHARE * least) {
                best = Some((lanes, each));
            }
        }
        best.map(|(lanes, _)| lanes).ok_or(Reason::NoInstruction)
    }

    /// Each branch is taken to go either way equally often.
    fn scalar_cost(&self) -> f32 {
        let of_block = |&block: &Block| {
            let cost: u32 = self.body.insts(block).iter().map(|&inst| scalar_cost(self.body, inst)).sum();
            cost * self.iteration.paths.of_block(block).share()
        };
        let whole = self.candidate.shape.blocks.iter().map(of_block).sum::<u32>() as f32 / Runs::WAYS as f32;
        // Unrolling would save a loop of one block most of its counting. Any other has an arm that jumps back.
        let adjustment = if self.candidate.shape.blocks.len() == 1 { -2.0 } else { 0.5 };
        (whole + adjustment).max(1.0)
    }

    /// What one part of a round costs.
    fn vector_cost(&self, lanes: u32) -> Option<u32> {
        let Iteration { graph, accesses, schedule, stores, .. } = self.iteration;
        let mut cost = self.carried_cost(lanes);
        for id in schedule.nodes() {
            let node = &graph[id];
            cost += match (node.kind, self.iteration.load_of(id)) {
                (_, Some(load)) => self.access_cost(&accesses.all[load], !node.operands.is_empty(), lanes),
                (Kind::Ramp(_), _) => self.target.registers(node.bits, lanes),
                _ => node_cost(graph, id, self.target, lanes)?,
            };
        }
        cost += stores
            .iter()
            .map(|store| self.access_cost(&accesses.all[store.access], store.mask.is_some(), lanes))
            .sum::<u32>();
        Some(cost + self.iteration.leaving.map_or(0, |mask| self.target.registers(graph[mask].bits, lanes) + 1))
    }

    fn access_cost(&self, access: &Access, is_masked: bool, lanes: u32) -> u32 {
        let target = self.target;
        let bits = 8 * access.size as u32;
        let registers = target.registers(bits, lanes);
        match access.pattern {
            Pattern::Uniform => 0,
            Pattern::Consecutive => {
                let is_reversed = (self.iteration.accesses.step_of(access) < 0) != self.iteration.is_descending();
                let reversal = if is_reversed { target.shuffle_cost(bits, lanes, 1) } else { 0 };
                reversal + if is_masked { target.masked_access_cost(bits, lanes) } else { registers }
            }
            Pattern::Interleaved { factor, .. } => {
                let members =
                    self.iteration.accesses.all.iter().filter(|other| other.is_in_group_of(access)).count() as u32;
                let whole = target.registers(bits, factor * lanes);
                // Zipping takes one instruction for each register at each doubling.
                let is_zipped = access.is_store && factor.is_power_of_two();
                let shuffles =
                    if is_zipped { 2 * registers * factor.ilog2() } else { target.shuffle_cost(bits, lanes, whole) };
                whole.div_ceil(members) + shuffles
            }
            Pattern::Scattered => lanes * (1 + target.transfer_cost(bits)),
        }
    }

    fn carried_cost(&self, lanes: u32) -> u32 {
        let Iteration { graph, carried, .. } = self.iteration;
        let target = self.target;
        let registers = |id| target.registers(graph[id].bits, lanes);
        let mut cost: u32 = carried.recurrences.iter().map(|each| 3 * registers(each.next)).sum();
        for reduction in &carried.reductions {
            cost += match reduction.term {
                Term::Lanes(term) => target.plain_cost(reduction.operation.op, graph[term].bits, lanes),
                Term::Product(factor, _) => 2 * registers(factor),
                Term::Byte(term) => 2 * registers(term) + 2,
                Term::Ordered(_) => 2 * lanes,
            };
        }
        let select = |bits| target.plain_cost(LaneOp::Plain(Opcode::Select), bits, lanes);
        for selection in &carried.selections {
            let bits = selection.note_type(graph).int_width().unwrap_or(64);
            cost += target.registers(bits, lanes) + target.resize_cost(graph[selection.condition].bits, bits, lanes);
            cost += if selection.needs_position(graph) { select(bits) } else { 0 };
            let kept = selection.assignments.iter().filter(|each| needs_lanes(graph, each.1));
            cost += kept.map(|each| select(graph[each.1].bits)).sum::<u32>();
        }
        cost
    }
}
