//! Grows trees of bundles from the seeds down. A bundle is some values that one vector is to hold.
//!
//! Its vector is made right after the last of them, its *anchor*. Each lane's operands come before that lane, so the
//! bundles of the operands come no later. What a bundle gains is judged here as if all its instructions went away, and
//! one that loses even so is gathered from its values instead.

use phinery_analysis::{LaneOp, VectorUnit};
use phinery_ir::{Body, Constrained, Inst, Opcode, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::leaves::{Leaf, Source, gather_cost};
use super::matching::{Matched, identity_of, match_lanes};
use super::places::Places;
use super::sources::{self, Found};
use crate::owners::memory::Memory;
use crate::passes::vector::lanes::{Graph, Id, Operation, Scalar, Sources, node_cost, scalar_cost};

const MAX_DEPTH: u32 = 32;
/// A pair of integers saves so little at each level that a deep tree of them hardly ever pays for its leaves.
const MAX_DEPTH_OF_PAIR: u32 = 6;
/// The most bundles whose lanes one shuffle takes.
const MAX_SHUFFLED: usize = 4;
const MAX_EDGES: usize = 4;
/// Trees build on each other, and what walks them recurses.
const MAX_HEIGHT: u32 = 256;

pub struct Bundle {
    pub values: Vec<Value>,
    pub node: Id,
    pub anchor: Inst,
    /// The instructions whose work it does.
    pub covered: Vec<Inst>,
}

/// A node, with the weighted instructions that it and all below it save.
#[derive(Clone, Copy)]
pub struct Packed {
    pub node: Id,
    pub gain: i64,
}

/// How far the forest has grown.
#[derive(Clone, Copy)]
pub struct Mark {
    pub bundles: usize,
    pub reused: usize,
}

pub struct Forest<'a> {
    pub body: &'a Body,
    pub memory: &'a Memory<'a>,
    pub target: &'a VectorUnit,
    pub places: &'a Places<'a>,
    /// The seeds' own instructions, which no bundle may take.
    pub roots: FxHashSet<Inst>,
    pub graph: Graph,
    pub leaves: Vec<Leaf>,
    pub bundles: Vec<Bundle>,
    /// Each bundle that a later one has made use of, once for each time.
    pub reused: Vec<usize>,
    /// For an instruction, the first bundle that does its work, and its lane there.
    pub homes: FxHashMap<Inst, (usize, u32)>,
    /// How many more lanes may be looked at.
    pub fuel: usize,
}

impl Forest<'_> {
    pub fn mark(&self) -> Mark {
        Mark { bundles: self.bundles.len(), reused: self.reused.len() }
    }

    pub fn roll_back(&mut self, mark: Mark) {
        for inst in self.bundles.drain(mark.bundles..).flat_map(|bundle| bundle.covered) {
            if self.homes.get(&inst).is_some_and(|home| home.0 >= mark.bundles) {
                self.homes.remove(&inst);
            }
        }
        self.reused.truncate(mark.reused);
    }

    /// A node for these values, which are of one type and are all available at `user`.
    pub fn pack(&mut self, values: &[Value], user: Inst, depth: u32) -> Packed {
        let bits = self.target.lane_bits(self.body.ty(values[0])).unwrap_or(8);
        let weight = self.places.weight_of_leaf(values, user);
        if values.iter().all(|&value| value == values[0]) {
            self.graph.origin = user;
            let cost = if self.body.is_constant(values[0]) { 1 } else { self.target.splat_cost(bits) };
            return Packed { node: self.graph.splat(self.body, values[0]), gain: -weight * i64::from(cost) };
        }
        let gathering = -weight * i64::from(gather_cost(self.body, self.target, values, bits));
        let mark = self.mark();
        let is_pair = values.len() == 2 && !self.body.ty(values[0]).is_float();
        if depth < if is_pair { MAX_DEPTH_OF_PAIR } else { MAX_DEPTH }
            && let Some(fuel) = self.fuel.checked_sub(values.len())
        {
            self.fuel = fuel;
            let packed = self.reuse(values, user).or_else(|| self.bundle(values, depth)).or_else(|| {
                self.roll_back(mark);
                self.split(values, user, depth)
            });
            match packed {
                Some(packed) if packed.gain >= gathering => return packed,
                _ => self.roll_back(mark),
            }
        }
        self.graph.origin = user;
        self.leaves.push(Leaf::Gathered(values.to_vec()));
        Packed { node: self.graph.input_of(self.leaves.len() - 1, self.body, values), gain: gathering }
    }

    fn leaf(&mut self, leaf: Leaf, lane: Type, operands: &[Id], origin: Inst) -> Packed {
        self.graph.origin = origin;
        let node = self.graph.input(self.leaves.len(), lane, operands, Sources::OTHER);
        let cost = leaf.cost(self.body, self.target, self.graph[node].bits);
        self.leaves.push(leaf);
        Packed { node, gain: -self.places.weight(origin) * i64::from(cost) }
    }

    /// Values that bundles already hold.
    fn reuse(&mut self, values: &[Value], user: Inst) -> Option<Packed> {
        let mut sources = Vec::new();
        let mut picks = Vec::new();
        for &value in values {
            let &(number, lane) = self.homes.get(&self.body.as_inst(value)?)?;
            let bundle = Some(&self.bundles[number]).filter(|bundle| bundle.values[lane as usize] == value)?;
            if !sources.contains(&number) {
                sources.push(number);
            }
            let is_ready = (bundle.anchor == user || self.places.precedes(bundle.anchor, user))
                && self.graph[bundle.node].height <= MAX_HEIGHT;
            let is_alike = bundle.values.len() == self.bundles[sources[0]].values.len();
            let position = sources.iter().position(|&source| source == number).filter(|_| is_ready && is_alike)?;
            picks.push((position * bundle.values.len()) as u32 + lane);
        }
        let first = Some(&self.bundles[sources[0]]).filter(|_| sources.len() <= MAX_SHUFFLED)?;
        let whole = (first.values == values).then_some(first.node);
        let lanes = first.values.len() as u32;
        let nodes: Vec<Id> = sources.iter().map(|&source| self.bundles[source].node).collect();
        self.reused.extend(sources);
        Some(match whole {
            Some(node) => Packed { node, gain: 0 },
            None => self.leaf(
                Leaf::Picked { source: Source::Operands(lanes), picks },
                self.body.ty(values[0]),
                &nodes,
                user,
            ),
        })
    }

    /// Two runs of loads, or two kinds of operation in turn, as two vectors of half the lanes.
    fn split(&mut self, values: &[Value], user: Inst, depth: u32) -> Option<Packed> {
        let half = Some(values.len() as u32 / 2).filter(|&half| half >= 2)?;
        let are_loads = values.iter().all(|&value| self.body.op(value) == Opcode::Load);
        let place = |lane: u32| if are_loads { lane } else { lane % 2 * half + lane / 2 };
        let picks: Vec<u32> = (0..2 * half).map(place).collect();
        let mut sorted = values.to_vec();
        picks.iter().zip(values).for_each(|(&place, &value)| sorted[place as usize] = value);
        let is_alike = |part: &[Value]| part.iter().all(|&value| self.body.op(value) == self.body.op(part[0]));
        if !sorted.chunks(half as usize).any(is_alike) || !are_loads && is_alike(values) {
            return None;
        }
        let halves: Vec<Packed> = sorted.chunks(half as usize).map(|part| self.pack(part, user, depth + 1)).collect();
        let leaf = Leaf::Picked { source: Source::Operands(half), picks };
        let joined = self.leaf(leaf, self.body.ty(values[0]), &[halves[0].node, halves[1].node], user);
        Some(Packed { gain: joined.gain + halves[0].gain + halves[1].gain, ..joined })
    }

    /// Values that are computed alike, in one block.
    fn bundle(&mut self, values: &[Value], depth: u32) -> Option<Packed> {
        let body = self.body;
        let insts = values.iter().filter_map(|&value| body.as_inst(value));
        let span = self.places.span(insts.clone()).filter(|_| !insts.clone().any(|inst| self.roots.contains(&inst)))?;
        let anchor = Some(span[span.len() - 1]).filter(|&anchor| !body.op(anchor).is_terminator())?;
        let insts: Vec<Inst> = insts.collect();
        let shared = Some(body.op(anchor)).filter(|&op| values.iter().all(|&value| body.op(value) == op));
        let found = match shared {
            Some(Opcode::Phi) => return self.phis(values, &insts, anchor, depth),
            Some(Opcode::Load) => Some(sources::in_memory(body, self.memory, self.target, self.places, &insts)?),
            Some(Opcode::ExtractElement) => Some(sources::in_vectors(body, self.memory, &insts, anchor)?),
            Some(Opcode::Trunc) => sources::in_number(body, &insts, anchor),
            _ => None,
        };
        if let Some(Found { leaf, covered, anchor }) = found {
            let packed = self.leaf(leaf, body.ty(anchor), &[], anchor);
            return Some(self.record(values, anchor, covered, packed));
        }
        let matched = match_lanes(self.memory.program, body, values, |value| {
            Scalar::of(self.memory.program, body, body.as_inst(value)?)
        })?;
        // A constrained operation moves down to the anchor, and must find the same environment there.
        let is_quiet = |&inst: &Inst| {
            !body.op(inst).is_call()
                || body[inst].intrinsic().is_pure()
                || Constrained::of(self.memory.program.module, body, inst).is_some()
        };
        if matched.operation.constraint.is_some() && !span.iter().all(is_quiet) {
            return None;
        }
        // Two freezes of one poison value may differ, so each must have exactly one lane.
        let is_repeated = |(at, inst): (usize, &Inst)| self.homes.contains_key(inst) || insts[..at].contains(inst);
        let is_freeze = matched.operation.op == LaneOp::Plain(Opcode::Freeze);
        if is_freeze && insts.iter().enumerate().any(is_repeated) {
            return None;
        }
        let packed = self.operation(values, anchor, matched, depth)?;
        // The operands may have led round a loop to the same freezes, which then have their home in an earlier bundle.
        let own = self.bundles.len() - 1;
        let is_elsewhere = |inst: &Inst| self.homes.get(inst).is_some_and(|home| home.0 != own);
        (!is_freeze || !insts.iter().any(is_elsewhere)).then_some(packed)
    }

    fn operation(&mut self, values: &[Value], anchor: Inst, mut matched: Matched, depth: u32) -> Option<Packed> {
        let body = self.body;
        let lanes = values.len() as u32;
        let lane = body.ty(anchor);
        let has_lanes = |ty: Type| ty == Type::I1 || self.target.lane_bits(ty).is_some();
        if !has_lanes(lane) || !matched.operands.iter().flatten().flatten().all(|&operand| has_lanes(body.ty(operand)))
        {
            return None;
        }
        let mut operands = Vec::new();
        let mut gain = 0;
        for lanes in &matched.operands {
            let packed = match lanes.iter().copied().collect::<Option<Vec<Value>>>() {
                Some(values) => self.pack(&values, anchor, depth + 1),
                None => self.with_identities(lanes, matched.operation, lane, anchor)?,
            };
            operands.push(packed.node);
            gain += packed.gain;
        }
        self.graph.origin = anchor;
        let mut node = self.graph.apply_idiom(matched.operation, lane, &operands);
        let mut cost = node_cost(&self.graph, node, self.target, lanes)?;
        if matched.subtracting.contains(&true) {
            let op = LaneOp::Plain(if lane.is_float() { Opcode::FSub } else { Opcode::Sub });
            let difference = self.graph.apply(Operation { op, ..matched.operation }, lane, &operands);
            let picks =
                matched.subtracting.iter().zip(0..).map(|(&subtracts, at)| at + u32::from(subtracts) * lanes).collect();
            let blend =
                self.leaf(Leaf::Picked { source: Source::Operands(lanes), picks }, lane, &[node, difference], anchor);
            node = blend.node;
            cost *= 2;
            gain += blend.gain;
        }
        // An operation that reports overflow goes with the member that is taken from it.
        let checked = matched.covered.iter().filter(|&&inst| body.op(inst) == Opcode::ExtractValue);
        let checked: Vec<Inst> = checked.filter_map(|&inst| body.as_inst(body[inst].first())).collect();
        matched.covered.extend(checked);
        let gain = gain - self.places.weight(anchor) * i64::from(cost);
        Some(self.record(values, anchor, matched.covered, Packed { node, gain }))
    }

    /// Constants, with the operation's identity in the lanes that have none.
    fn with_identities(
        &mut self,
        lanes: &[Option<Value>],
        operation: Operation,
        lane: Type,
        anchor: Inst,
    ) -> Option<Packed> {
        let number = |value: &Option<Value>| value.map_or(identity_of(operation.op), |value| self.body.as_int(value));
        let numbers = lanes.iter().map(number).collect::<Option<_>>()?;
        Some(self.leaf(Leaf::Numbers(numbers), lane, &[], anchor))
    }

    fn phis(&mut self, values: &[Value], phis: &[Inst], anchor: Inst, depth: u32) -> Option<Packed> {
        let body = self.body;
        let edges = body.preds(body.block_of(anchor));
        // The inputs are put together before the branches.
        let is_plain = |from| matches!(body.op(body.terminator(from)), Opcode::Jump | Opcode::Branch);
        let are_distinct =
            || edges.iter().enumerate().all(|(at, edge)| edges[..at].iter().all(|other| other.from != edge.from));
        self.target.lane_bits(body.ty(anchor))?;
        if edges.len() > MAX_EDGES || !are_distinct() || !edges.iter().all(|edge| is_plain(edge.from)) {
            return None;
        }
        let number = self.leaves.len();
        let phi = self.leaf(Leaf::Phi { like: anchor, inputs: Vec::new() }, body.ty(anchor), &[], anchor);
        // The bundle is there before its inputs, which may lead back to it.
        let mut packed = self.record(values, anchor, phis.to_vec(), phi);
        let mut inputs = Vec::new();
        for &edge in edges {
            let incoming: Vec<Value> = phis.iter().map(|&phi| body.incoming(phi, edge)).collect();
            let input = self.pack(&incoming, body.terminator(edge.from), depth + 1);
            inputs.push(input.node);
            packed.gain += input.gain;
        }
        self.leaves[number] = Leaf::Phi { like: anchor, inputs };
        Some(packed)
    }

    fn record(&mut self, values: &[Value], anchor: Inst, covered: Vec<Inst>, mut packed: Packed) -> Packed {
        let number = self.bundles.len();
        for &inst in &covered {
            let lane = values.iter().position(|&value| value == inst.value()).unwrap_or(0) as u32;
            match self.homes.get(&inst) {
                Some(&(home, _)) => self.reused.push(home),
                None => {
                    self.homes.insert(inst, (number, lane));
                    packed.gain += self.places.weight(inst) * i64::from(scalar_cost(self.body, inst));
                }
            }
        }
        self.bundles.push(Bundle { values: values.to_vec(), node: packed.node, anchor, covered });
        packed
    }
}
