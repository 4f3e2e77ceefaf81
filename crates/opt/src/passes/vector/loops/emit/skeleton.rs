//! The blocks around the rounds.
//!
//! ```text
//! preheader:  enough iterations? ---------- no --.
//! tests:      does the predicate hold? ---- no --+
//! each stage: is a whole round left?             |
//!               setup, rounds, finish            |
//!               a lane would leave? ---.         |
//! after:      all done? -- no --> resume --> the loop as it was
//!                `--> skip --------------------> its exit
//! ```

use phinery_ir::{Block, Inst, IntPredicate, Opcode, Row, Type, Value};

use super::prepared::Prepared;
use super::round::Round;
use crate::owners::debug;
use crate::owners::loops::hints;
use crate::passes::vector::lanes::Builder;
use crate::passes::vector::loops::flatten::Ramp;
use crate::passes::vector::loops::outputs::Output;
use crate::passes::vector::loops::widths::Stage;
use crate::tools::{Copies, edits};
use crate::unit::Unit;

/// How far the vector loops have come.
struct Position {
    /// The number of iterations that have run.
    index: Value,
    variables: Vec<Value>,
    /// The outputs that come from last lanes.
    last_lanes: Vec<Value>,
}

impl Position {
    fn values(&self) -> Vec<Value> {
        [&[self.index], &self.variables[..], &self.last_lanes[..]].concat()
    }

    fn with_values(&self, values: &[Value]) -> Self {
        let (variables, last_lanes) = values[1..].split_at(self.variables.len());
        Self { index: values[0], variables: variables.to_vec(), last_lanes: last_lanes.to_vec() }
    }
}

struct Skeleton<'p, 'u, 'a> {
    prepared: &'p Prepared,
    builder: Builder<'u, 'a>,
    /// The unfinished block that the builder's instructions are for.
    block: Block,
    /// It takes a position, and enters the scalar loop there.
    resume: Block,
    /// The branch of the scalar loop, whose location the counting gets.
    branch: Inst,
}

/// The outputs get second definitions, which are added to `copies`.
pub fn vector_loops(unit: &mut Unit<'_>, prepared: &Prepared, copies: &mut Copies) {
    let plan = &prepared.plan;
    let shape = &plan.candidate.shape;
    let body = &mut *unit.body;
    let variables = plan.iteration.variables.iter().map(|&phi| body.incoming(phi, shape.entry())).collect();
    let from_lanes = plan.iteration.outputs.iter().filter(|each| matches!(each.1, Output::LastLane(_)));
    let last_lanes = from_lanes.map(|each| body.poison(body.ty(each.0))).collect();
    let mut position = Position { index: body.int(Type::I64, 0), variables, last_lanes };
    let branch = body.terminator(plan.candidate.back.from);
    let block = body.add_block();
    let resume = body.add_block();

    let mut skeleton = Skeleton { prepared, builder: Builder::new(unit, branch), block, resume, branch };
    skeleton.fill_resume(&position);
    skeleton.enter(&position);
    for (number, &stage) in plan.stages.iter().enumerate() {
        position = skeleton.stage(stage, position, number == 0 && plan.min_trips >= stage.width());
    }
    skeleton.leave(&position, copies);
    let id = unit.body.loop_id(shape.header());
    hints::mark_vectorized(unit.cx(), unit.body, shape.header(), id);
}

impl Skeleton<'_, '_, '_> {
    /// A new block that takes values like these.
    fn block_taking(&mut self, values: &[Value]) -> (Block, Vec<Value>) {
        let block = self.builder.body().add_block();
        (block, self.add_phis(block, values))
    }

    fn add_phis(&mut self, block: Block, values: &[Value]) -> Vec<Value> {
        let body = self.builder.body();
        values.iter().map(|&value| body.append(block, Row::new(Opcode::Phi, body.ty(value), &[])).value()).collect()
    }

    fn end_block(&mut self, terminator: Row, targets: &[(Block, &[Value])]) -> Inst {
        self.builder.locate(self.branch);
        self.builder.value(terminator);
        self.builder.flush(self.block);
        let body = self.builder.body();
        for &(target, args) in targets {
            body.add_edge(self.block, target, args);
        }
        body.terminator(self.block)
    }

    fn jump(&mut self, target: Block, args: &[Value]) {
        self.end_block(Row::new(Opcode::Jump, Type::VOID, &[]), &[(target, args)]);
        self.block = target;
    }

    /// Goes to `target` if `condition` holds, and else on in a new block.
    fn branch_off(&mut self, condition: Value, target: Block, args: &[Value]) -> Inst {
        let onward = self.builder.body().add_block();
        let branch =
            self.end_block(Row::new(Opcode::Branch, Type::VOID, &[condition]), &[(target, args), (onward, &[])]);
        self.block = onward;
        branch
    }

    fn fill_resume(&mut self, start: &Position) {
        let plan = &self.prepared.plan;
        let shape = &plan.candidate.shape;
        let position = start.with_values(&self.add_phis(self.resume, &start.values()));
        let mut args = Vec::new();
        for phi in self.builder.body().phis(shape.header()).collect::<Vec<_>>() {
            let start = self.builder.body().incoming(phi, shape.entry());
            let ty = self.builder.ty(start);
            args.push(match plan.iteration.counters.iter().position(|counter| counter.0 == phi) {
                Some(number) => {
                    Ramp { start, step: self.prepared.steps[number] }.at(&mut self.builder, position.index, ty)
                }
                None => {
                    position.variables
                        [plan.iteration.variables.iter().position(|&each| each == phi).expect("a variable")]
                }
            });
        }
        let first = std::mem::replace(&mut self.block, self.resume);
        self.jump(shape.header(), &args);
        self.block = first;
    }

    /// Leads the preheader to the vector loops, if they may run.
    fn enter(&mut self, start: &Position) {
        let prepared = self.prepared;
        let shape = &prepared.plan.candidate.shape;
        let unchanged = self.builder.body().edge_args(shape.entry());
        let is_short = self.builder.with_constant(Opcode::Xor, prepared.is_long, 1);
        let body = &mut *self.builder.unit.body;
        self.builder.emitted.drain(..).for_each(|inst| body.place_before_terminator(shape.preheader, inst));
        edits::branch_to(body, shape.preheader, is_short, self.block, &[]);

        let fails = self.builder.with_constant(Opcode::Xor, prepared.predicate, 1);
        let mut last = self.branch_off(fails, shape.header(), &unchanged);
        if prepared.plan.iteration.needs_probe {
            let stage = Stage { lanes: 1, parts: 1 };
            let leaves =
                Round::new(&mut self.builder, prepared, stage, start.index, &start.variables).search(&mut self.builder);
            last = self.branch_off(leaves.expect("a search"), shape.header(), &unchanged);
        }
        // The vector loops assign the loop's variables without saying so.
        debug::bypass(self.builder.cx(), self.builder.body(), &shape.blocks, last);
    }

    fn stage(&mut self, stage: Stage, start: Position, is_sure: bool) -> Position {
        let width = u128::from(stage.width());
        let trips = self.prepared.trips;
        let known = [trips, start.index].map(|value| self.builder.body().as_int(value));
        if let [Some(trips), Some(first)] = known {
            let rounds = (trips - first) / width;
            let end = self.builder.int(Type::I64, first + rounds * width);
            return self.rounds(stage, &start, end, rounds == 1);
        }
        // The widths are powers of two, and fall from stage to stage.
        let end = self.builder.with_constant(Opcode::And, trips, width.wrapping_neg());
        if is_sure {
            return self.rounds(stage, &start, end, false);
        }
        let (join, joined) = self.block_taking(&start.values());
        let is_empty = self.builder.compare(IntPredicate::Eq, end, start.index);
        self.branch_off(is_empty, join, &start.values());
        let after = self.rounds(stage, &start, end, false);
        self.jump(join, &after.values());
        Position { index: end, ..start.with_values(&joined) }
    }

    /// Runs from `start` up to iteration `end`, which is at least one round further.
    fn rounds(&mut self, stage: Stage, start: &Position, end: Value, is_single: bool) -> Position {
        let prepared = self.prepared;
        let mut round = Round::new(&mut self.builder, prepared, stage, start.index, &start.variables);
        let passed = |index: Value, round: &mut Round<'_>| -> Vec<Value> {
            round.state.values_mut().map(|value| *value).chain([index]).collect()
        };
        let initial = passed(start.index, &mut round);
        let (header, phis) = self.block_taking(&initial);
        self.jump(header, &initial);
        round.state.values_mut().zip(&phis).for_each(|(value, &phi)| *value = phi);
        let index = phis[phis.len() - 1];
        round.begin(&mut self.builder, index);

        let before = round.state.clone();
        if let Some(leaves) = round.search(&mut self.builder) {
            let found = self.builder.body().add_block();
            self.branch_off(leaves, found, &[]);
            let onward = std::mem::replace(&mut self.block, found);
            let variables = before.finish(&mut self.builder, prepared, &start.variables);
            self.jump(self.resume, &Position { index, variables, last_lanes: start.last_lanes.clone() }.values());
            self.block = onward;
        }
        round.work(&mut self.builder);

        self.builder.locate(self.branch);
        if !is_single {
            let next = self.builder.with_constant(Opcode::Add, index, stage.width().into());
            let goes_on = self.builder.compare(IntPredicate::Ne, next, end);
            self.branch_off(goes_on, header, &passed(next, &mut round));
            let id = self.builder.body().loop_id(prepared.plan.candidate.shape.header());
            hints::mark_vectorized(self.builder.cx(), self.builder.body(), header, id);
        }
        let variables = round.state.finish(&mut self.builder, prepared, &start.variables);
        let last_lanes = prepared.plan.iteration.outputs.iter().filter_map(|&(_, output)| match output {
            Output::LastLane(id) => Some(round.last_lane(&mut self.builder, id)),
            _ => None,
        });
        Position { index: end, variables, last_lanes: last_lanes.collect() }
    }

    /// Goes on to the scalar loop, or past it if nothing is left for it.
    fn leave(&mut self, position: &Position, copies: &mut Copies) {
        let iteration = &self.prepared.plan.iteration;
        for &(store, variable) in &iteration.last_stores {
            let store = &iteration.accesses.all[store];
            self.builder.locate(store.inst);
            let address = self.builder.offset_by(self.prepared.streams[store.stream], store.offset);
            self.builder.store(position.variables[variable], address, store.align, None);
        }
        let Some((end, trips)) = iteration.exits.end.zip(self.prepared.end) else {
            return self.jump(self.resume, &position.values());
        };
        let is_unfinished = self.builder.compare(IntPredicate::Ne, position.index, trips);
        self.branch_off(is_unfinished, self.resume, &position.values());

        let mut last_lanes = position.last_lanes.iter().copied();
        let values =
            iteration.outputs.iter().zip(&self.prepared.closed).filter_map(|(&(_, output), &closed)| match output {
                Output::Variable(number) => Some(position.variables[number]),
                Output::LastLane(_) => last_lanes.next(),
                Output::Number(_) | Output::Pointer(_) => closed,
            });
        let values: Vec<Value> = values.collect();
        let (skip, definitions) = self.block_taking(&values);
        self.jump(skip, &values);
        for (&(original, _), definition) in iteration.outputs.iter().zip(definitions) {
            copies.add(original, self.builder.body().as_inst(definition).expect("a phi"));
        }
        let exit = self.builder.body().split_edge(end.edge);
        self.jump(exit, &[]);
    }
}
