//! The code of one round: the schedule, once for each part.

use phinery_ir::{Opcode, Type, Value};

use super::memory::Window;
use super::prepared::Prepared;
use super::state::State;
use crate::passes::vector::lanes::{Builder, Id, Kind};
use crate::passes::vector::loops::flatten::{Leaf, Ramp};
use crate::passes::vector::loops::reductions::Term;
use crate::passes::vector::loops::schedule::Step;
use crate::passes::vector::loops::widths::Stage;

/// What one part has computed so far.
#[derive(Clone)]
struct Part {
    /// By node.
    values: Vec<Option<Value>>,
    /// Each group that has been loaded, by one of its members.
    groups: Vec<(usize, Value)>,
}

impl Part {
    fn value(&self, id: Id) -> Value {
        self.values[id.index()].expect("operands are scheduled first")
    }
}

pub struct Round<'p> {
    prepared: &'p Prepared,
    stage: Stage,
    is_descending: bool,
    streams: Vec<Value>,
    parts: Vec<Part>,
    pub state: State,
}

impl<'p> Round<'p> {
    /// Emits what comes before the loop, which is to start at iteration `index` with the variables `scalars`.
    pub fn new(
        builder: &mut Builder<'_, '_>,
        prepared: &'p Prepared,
        stage: Stage,
        index: Value,
        scalars: &[Value],
    ) -> Self {
        let iteration = &prepared.plan.iteration;
        let is_descending = iteration.is_descending();
        let mut order: Vec<u32> = (0..stage.lanes).collect();
        if is_descending {
            order.reverse();
        }
        let mut round = Self {
            prepared,
            stage,
            is_descending,
            streams: prepared.streams.clone(),
            parts: vec![Part { values: vec![None; iteration.graph.bound()], groups: Vec::new() }],
            state: State::new(builder, prepared, stage, &order, index, scalars),
        };
        iteration.schedule.uniform.iter().for_each(|&id| round.step(builder, 0, Step::Node(id)));
        round.parts.resize(stage.parts as usize, round.parts[0].clone());
        round
    }

    /// Lets the round begin at iteration `index`.
    pub fn begin(&mut self, builder: &mut Builder<'_, '_>, index: Value) {
        for (address, stream) in self.streams.iter_mut().zip(&self.prepared.plan.iteration.accesses.streams) {
            let step = builder.int(Type::I64, stream.step as u128);
            *address = Ramp { start: *address, step }.at(builder, index, Type::PTR);
        }
    }

    /// Emits the search, if the loop has one. The result says whether any lane of the round leaves.
    pub fn search(&mut self, builder: &mut Builder<'_, '_>) -> Option<Value> {
        let iteration = &self.prepared.plan.iteration;
        let leaving = iteration.leaving?;
        for part in 0..self.parts.len() {
            iteration.schedule.search.iter().for_each(|&step| self.step(builder, part, step));
        }
        let any = self
            .parts
            .iter()
            .map(|part| part.value(leaving))
            .reduce(|all, own| builder.binary(Opcode::Or, all, own))?;
        Some(builder.reduce(Opcode::Or.into(), any))
    }

    pub fn work(&mut self, builder: &mut Builder<'_, '_>) {
        let iteration = &self.prepared.plan.iteration;
        for part in 0..self.parts.len() {
            iteration.schedule.work.iter().for_each(|&step| self.step(builder, part, step));
            self.state.advance(builder, self.prepared, part, |id| self.parts[part].value(id));
        }
        // A recurrence that nothing reads within the loop still has a value after it.
        for recurrence in &iteration.carried.recurrences {
            self.state.variables[recurrence.number][0] = self.parts[self.parts.len() - 1].value(recurrence.next);
        }
        for reduction in &iteration.carried.reductions {
            if let Term::Byte(term) = reduction.term {
                let bytes: Vec<Value> = self.parts.iter().map(|part| part.value(term)).collect();
                self.state.add_bytes(builder, reduction, &bytes);
            }
        }
    }

    /// The value of a node in the round's last iteration.
    pub fn last_lane(&self, builder: &mut Builder<'_, '_>, id: Id) -> Value {
        let vector = self.parts[self.parts.len() - 1].value(id);
        builder.extract(vector, if self.is_descending { 0 } else { self.stage.lanes - 1 })
    }

    fn step(&mut self, builder: &mut Builder<'_, '_>, part: usize, step: Step) {
        let iteration = &self.prepared.plan.iteration;
        let graph = &iteration.graph;
        let accesses = &iteration.accesses;
        let lanes = self.stage.lanes;
        let window = Window {
            accesses,
            streams: &self.streams,
            lead: part as u32 * lanes,
            lanes,
            is_descending: self.is_descending,
        };
        let own = &mut self.parts[part];
        let id = match step {
            Step::Node(id) => id,
            Step::Store(number) => {
                let store = iteration.stores[number];
                let access = &accesses.all[store.access];
                let is_member = |each: usize| each == store.access || accesses.all[each].is_in_group_of(access);
                let mut members: Vec<_> = iteration.stores.iter().filter(|each| is_member(each.access)).collect();
                members.sort_by_key(|each| accesses.all[each.access].offset);
                let fields: Vec<Value> = members.iter().map(|each| own.value(each.value)).collect();
                builder.locate(access.inst);
                return window.store(builder, access, &fields, store.mask.map(|mask| own.value(mask)));
            }
        };
        let node = &graph[id];
        let operands: Vec<Value> = node.operands.iter().map(|&operand| own.value(operand)).collect();
        builder.locate(node.origin);
        let value = match node.kind {
            Kind::Ramp(_) => {
                self.state.ramps.iter_mut().find(|ramp| ramp.0 == id).expect("it has a state").1.take(builder)
            }
            Kind::Input(leaf) => match iteration.leaves[leaf] {
                Leaf::Load(number) => {
                    let access = &accesses.all[number];
                    let mut group =
                        own.groups.iter().find(|each| accesses.all[each.0].is_in_group_of(access)).map(|each| each.1);
                    if group.is_none() {
                        group = window.load_group(builder, access);
                        own.groups.extend(group.map(|group| (number, group)));
                    }
                    window.load(builder, access, operands.first().copied(), group)
                }
                Leaf::Carried(number) => {
                    match iteration.carried.recurrences.iter().find(|each| each.number == number) {
                        Some(recurrence) => {
                            let current = own.value(recurrence.next);
                            let previous = std::mem::replace(&mut self.state.variables[number][0], current);
                            builder.pick(&[previous, current], lanes - 1..2 * lanes - 1)
                        }
                        None => self.state.variables[number][0],
                    }
                }
            },
            _ => builder.node(node, &operands, lanes),
        };
        own.values[id.index()] = Some(value);
    }
}
