//! The vectors that one round hands to the next: how they start from the scalar variables, how each part moves them on,
//! and how they give the scalar variables back.

use phinery_analysis::LaneOp;
use phinery_ir::{FloatPredicate, IntPredicate, Intrinsic, Opcode, Type, Value};

use super::prepared::Prepared;
use crate::passes::vector::lanes::{Builder, Id, Kind};
use crate::passes::vector::loops::carried::{Key, Selection, extreme_of, needs_lanes};
use crate::passes::vector::loops::flatten::Ramp;
use crate::passes::vector::loops::reductions::{Reduction, Term};
use crate::passes::vector::loops::widths::Stage;

/// A vector that grows by `stride` with each part.
#[derive(Clone, Copy)]
pub struct Progress {
    pub current: Value,
    pub stride: Value,
}

impl Progress {
    /// The lanes of a ramp from `iteration` on.
    pub fn new(builder: &mut Builder<'_, '_>, ramp: Ramp<Value>, iteration: Value, lane: Type, order: &[u32]) -> Self {
        let lanes = order.len() as u32;
        let first = ramp.at(builder, iteration, lane);
        let step = builder.resize(ramp.step, lane);
        let stride = builder.with_constant(Opcode::Mul, step, lanes.into());
        let [first, step, stride] = [first, step, stride].map(|value| builder.splat(value, lanes));
        let positions = builder.ints(lane, order.iter().map(|&position| position.into()));
        let distances = builder.binary(Opcode::Mul, step, positions);
        Self { current: builder.binary(Opcode::Add, first, distances), stride }
    }

    /// The lanes of this part.
    pub fn take(&mut self, builder: &mut Builder<'_, '_>) -> Value {
        let next = builder.binary(Opcode::Add, self.current, self.stride);
        std::mem::replace(&mut self.current, next)
    }
}

#[derive(Clone)]
struct Notes {
    /// For each lane, one more than the last iteration in which it assigned, or zero. Without a `clock`, any other number.
    when: Value,
    clock: Option<Progress>,
}

#[derive(Clone)]
pub struct State {
    pub ramps: Vec<(Id, Progress)>,
    /// By variable: its lanes. A sum of floats has a vector for each part, so that no addition waits for another.
    pub variables: Vec<Vec<Value>>,
    /// By selection.
    notes: Vec<Notes>,
}

impl State {
    /// `order` has the iteration of each lane, counted from `index`. `scalars` are the variables there.
    pub fn new(
        builder: &mut Builder<'_, '_>,
        prepared: &Prepared,
        stage: Stage,
        order: &[u32],
        index: Value,
        scalars: &[Value],
    ) -> Self {
        let iteration = &prepared.plan.iteration;
        let graph = &iteration.graph;
        let mut state = Self { ramps: Vec::new(), variables: vec![Vec::new(); scalars.len()], notes: Vec::new() };
        for id in iteration.schedule.nodes() {
            if let Kind::Ramp(number) = graph[id].kind {
                state.ramps.push((id, Progress::new(builder, prepared.ramps[number], index, graph[id].lane, order)));
            }
        }
        for recurrence in &iteration.carried.recurrences {
            state.variables[recurrence.number].push(builder.splat(scalars[recurrence.number], stage.lanes));
        }
        for reduction in &iteration.carried.reductions {
            let identity = &graph[reduction.identity];
            let copies = if identity.lane.is_float() { stage.parts as usize } else { 1 };
            state.variables[reduction.number] = match reduction.term {
                Term::Lanes(_) => vec![builder.node(identity, &[], stage.lanes); copies],
                Term::Product(..) => vec![builder.node(identity, &[], stage.lanes.div_ceil(2))],
                Term::Byte(_) | Term::Ordered(_) => vec![scalars[reduction.number]],
            };
        }
        for selection in &iteration.carried.selections {
            let lane = selection.note_type(graph);
            let one = builder.int(lane, 1);
            let clock = selection
                .needs_position(graph)
                .then(|| Progress::new(builder, Ramp { start: one, step: one }, index, lane, order));
            state.notes.push(Notes { when: builder.int(builder.vector_type(lane, stage.lanes), 0), clock });
            if let Some(key) = selection.key {
                // All lanes must start from one value.
                let start = builder.freeze(scalars[key.number]);
                state.variables[key.number].push(builder.splat(start, stage.lanes));
            }
            for &(number, _) in selection.assignments.iter().filter(|each| needs_lanes(graph, each.1)) {
                state.variables[number].push(builder.splat(scalars[number], stage.lanes));
            }
        }
        state
    }

    /// All that changes from round to round.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let notes = self
            .notes
            .iter_mut()
            .flat_map(|notes| notes.clock.iter_mut().map(|clock| &mut clock.current).chain([&mut notes.when]));
        self.ramps.iter_mut().map(|(_, ramp)| &mut ramp.current).chain(self.variables.iter_mut().flatten()).chain(notes)
    }

    /// Takes in the part with this number, whose nodes have these values.
    pub fn advance(
        &mut self,
        builder: &mut Builder<'_, '_>,
        prepared: &Prepared,
        part: usize,
        value_of: impl Fn(Id) -> Value,
    ) {
        let iteration = &prepared.plan.iteration;
        for reduction in &iteration.carried.reductions {
            let partials = &mut self.variables[reduction.number];
            let position = part % partials.len();
            partials[position] = accumulate(builder, reduction, partials[position], &value_of);
        }
        for (selection, notes) in iteration.carried.selections.iter().zip(&mut self.notes) {
            // A later assignment would cover up that an earlier condition was poison.
            let condition = builder.freeze(value_of(selection.condition));
            notes.when = match &mut notes.clock {
                Some(clock) => {
                    let now = clock.take(builder);
                    builder.select(condition, now, notes.when)
                }
                None => {
                    let ones =
                        builder.operate(Opcode::SExt.into(), selection.note_type(&iteration.graph), &[condition]);
                    builder.binary(Opcode::Or, notes.when, ones)
                }
            };
            if let Some(key) = selection.key {
                self.variables[key.number][0] = value_of(key.next);
            }
            for &(number, value) in &selection.assignments {
                if let Some(kept) = self.variables[number].first_mut() {
                    *kept = builder.select(condition, value_of(value), *kept);
                }
            }
        }
    }

    /// Adds the bytes of all the parts of a round to their sum.
    pub fn add_bytes(&mut self, builder: &mut Builder<'_, '_>, reduction: &Reduction, parts: &[Value]) {
        let sum = &mut self.variables[reduction.number][0];
        // Code generators know how to add up a power of two of them.
        let mut rest = parts;
        while !rest.is_empty() {
            let (some, others) = rest.split_at(1 << rest.len().ilog2());
            let count = builder.lanes_of(some[0]) * some.len() as u32;
            let bytes = builder.pick(some, 0..count);
            let wide = builder.resize(bytes, Type::I32);
            let total = builder.reduce(reduction.operation, wide);
            let total = builder.resize(total, builder.ty(*sum));
            *sum = builder.binary(Opcode::Add, *sum, total);
            rest = others;
        }
    }

    /// The variables as the scalar loop would have them now. They were `scalars` when the state was made.
    pub fn finish(&self, builder: &mut Builder<'_, '_>, prepared: &Prepared, scalars: &[Value]) -> Vec<Value> {
        let carried = &prepared.plan.iteration.carried;
        let mut results = scalars.to_vec();
        for recurrence in &carried.recurrences {
            let vector = self.variables[recurrence.number][0];
            results[recurrence.number] = builder.extract(vector, builder.lanes_of(vector) - 1);
        }
        for &Reduction { number, operation, term, .. } in &carried.reductions {
            let lane = builder.ty(scalars[number]);
            let partials = &self.variables[number];
            let all = partials[1..]
                .iter()
                .fold(partials[0], |all, &partial| builder.operate(operation, lane, &[all, partial]));
            results[number] = match term {
                Term::Byte(_) | Term::Ordered(_) => all,
                Term::Lanes(_) | Term::Product(..) => {
                    let total = builder.reduce(operation, all);
                    builder.operate(operation, lane, &[scalars[number], total])
                }
            };
        }
        for (selection, notes) in carried.selections.iter().zip(&self.notes) {
            self.finish_selection(builder, prepared, selection, notes.when, &mut results);
        }
        results
    }

    fn finish_selection(
        &self,
        builder: &mut Builder<'_, '_>,
        prepared: &Prepared,
        selection: &Selection,
        notes: Value,
        results: &mut [Value],
    ) {
        let graph = &prepared.plan.iteration.graph;
        let lanes = builder.lanes_of(notes);
        let when = match selection.key {
            Some(key) => winning_note(builder, key, self.variables[key.number][0], notes),
            None => builder.reduce(Intrinsic::UMax.into(), notes),
        };
        let never = builder.int(builder.ty(when), 0);
        let is_assigned = builder.compare(IntPredicate::Ne, when, never);
        let winner = builder.with_constant(Opcode::Sub, when, 1);
        // Each stage starts at a multiple of its lanes.
        let lane = builder.with_constant(Opcode::And, winner, (lanes - 1).into());
        for &(number, value) in &selection.assignments {
            let node = &graph[value];
            let assigned = match node.kind {
                Kind::Int(bits) => builder.int(node.lane, bits),
                Kind::Float(bits) => builder.body().float(node.lane, bits),
                Kind::Splat(value) => value,
                Kind::Ramp(ramp) => prepared.ramps[ramp].at(builder, winner, node.lane),
                _ => builder.extract_at(self.variables[number][0], lane),
            };
            results[number] = builder.select(is_assigned, assigned, results[number]);
        }
        if let Some(key) = selection.key {
            results[key.number] = builder.extract_at(self.variables[key.number][0], lane);
        }
    }
}

fn accumulate(
    builder: &mut Builder<'_, '_>,
    reduction: &Reduction,
    partial: Value,
    value_of: impl Fn(Id) -> Value,
) -> Value {
    let lane = builder.cx().lane_type(builder.ty(partial));
    match reduction.term {
        Term::Lanes(term) => builder.operate(reduction.operation, lane, &[partial, value_of(term)]),
        Term::Product(a, b) => {
            let [a, b] = [a, b].map(|factor| builder.operate(Opcode::SExt.into(), lane, &[value_of(factor)]));
            let products = builder.binary(Opcode::Mul, a, b);
            let lanes = builder.lanes_of(products);
            let [even, odd] = [0, 1].map(|first| builder.pick(&[products], (first..lanes).step_by(2)));
            let pairs = builder.binary(Opcode::Add, even, odd);
            builder.binary(Opcode::Add, partial, pairs)
        }
        Term::Byte(_) => partial,
        Term::Ordered(term) => (0..builder.lanes_of(value_of(term))).fold(partial, |sum, position| {
            let addend = builder.extract(value_of(term), position);
            builder.operate(reduction.operation, lane, &[sum, addend])
        }),
    }
}

/// Of the lanes that hold the best key: the earliest note if a tie keeps the key, and else the latest.
///
/// In the first case a lane that has never assigned is among them only if no lane has. In the second its zero loses.
fn winning_note(builder: &mut Builder<'_, '_>, key: Key, keys: Value, notes: Value) -> Value {
    let lanes = builder.lanes_of(keys);
    let best = match key.order {
        LaneOp::ICmp(order) if builder.cx().lane_type(builder.ty(keys)).is_int() => {
            let best = builder.reduce(extreme_of(order).into(), keys);
            builder.splat(best, lanes)
        }
        // Exchanges across each bit of the lanes' numbers leave the best in every lane. All are NaNs or none is.
        order => (0..lanes.ilog2()).fold(keys, |best, bit| {
            let other = builder.pick(&[best], (0..lanes).map(|lane| lane ^ (1 << bit)));
            let is_better = builder.operate(order.into(), Type::I1, &[other, best]);
            builder.select(is_better, other, best)
        }),
    };
    let (equality, is_last) = match key.order {
        LaneOp::ICmp(order) => (LaneOp::ICmp(IntPredicate::Eq), order.holds_when_equal()),
        order => (
            LaneOp::FCmp(FloatPredicate::Ueq),
            matches!(order, LaneOp::FCmp(FloatPredicate::Ole | FloatPredicate::Oge)),
        ),
    };
    let is_best = builder.operate(equality.into(), Type::I1, &[keys, best]);
    let is_best = builder.freeze(is_best);
    let loser = builder.int(builder.ty(notes), if is_last { 0 } else { u128::MAX });
    let notes = builder.select(is_best, notes, loser);
    builder.reduce(if is_last { Intrinsic::UMax } else { Intrinsic::UMin }.into(), notes)
}
