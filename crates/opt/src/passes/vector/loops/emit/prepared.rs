//! Computes in the preheader all that a plan has as expressions. That must be done before any control flow changes.

use phinery_analysis::Loops;
use phinery_ir::{Opcode, Type, Value};
use phinery_scev::Exprs;

use crate::passes::loops::Site;
use crate::passes::vector::lanes::Builder;
use crate::passes::vector::loops::flatten::Ramp;
use crate::passes::vector::loops::outputs::Output;
use crate::passes::vector::loops::plan::Plan;
use crate::unit::Unit;

pub struct Prepared {
    pub plan: Plan,
    pub is_long: Value,
    pub trips: Value,
    /// After so many iterations the loop is left by its end.
    pub end: Option<Value>,
    pub predicate: Value,
    /// The address of each stream in the first iteration.
    pub streams: Vec<Value>,
    /// The step of each counter.
    pub steps: Vec<Value>,
    pub ramps: Vec<Ramp<Value>>,
    /// The value of each output that has a closed form.
    pub closed: Vec<Option<Value>>,
}

impl Prepared {
    pub fn new(unit: &mut Unit<'_>, loops: &Loops, exprs: &Exprs<'_>, plan: Plan) -> Self {
        let iteration = &plan.iteration;
        let mut site = Site { unit, loops, block: plan.candidate.shape.preheader };
        let mut expander = site.expander(exprs);
        let is_long = expander.expand(plan.is_long);
        let trips = expander.expand(iteration.exits.trips);
        let end = iteration.exits.end.map(|end| expander.expand(end.trips));
        let predicate = expander.expand(plan.predicate);
        let steps = iteration.counters.iter().map(|&(_, step)| expander.expand(step)).collect();
        let ramps = iteration
            .ramps
            .iter()
            .map(|ramp| Ramp { start: expander.expand(ramp.start), step: expander.expand(ramp.step) })
            .collect();
        let streams = iteration.accesses.streams.iter().map(|stream| stream.pointer.expand(&mut site, exprs)).collect();
        let closed = iteration.outputs.iter().map(|&(_, output)| match output {
            Output::Number(number) => Some(site.expand(exprs, [number])[0]),
            Output::Pointer(pointer) => Some(pointer.expand(&mut site, exprs)),
            Output::Variable(_) | Output::LastLane(_) => None,
        });
        let closed = closed.collect();
        Self { plan, is_long, trips, end, predicate, streams, steps, ramps, closed }
    }
}

impl Ramp<Value> {
    /// Its value in an iteration, cut to `ty` if it is a number.
    pub fn at(self, builder: &mut Builder<'_, '_>, iteration: Value, ty: Type) -> Value {
        let number_type = if ty.is_pointer() { Type::I64 } else { ty };
        let [step, iteration] = [self.step, iteration].map(|factor| builder.resize(factor, number_type));
        let distance = builder.binary(Opcode::Mul, iteration, step);
        if ty.is_pointer() {
            return builder.offset(self.start, distance);
        }
        let start = builder.resize(self.start, ty);
        builder.binary(Opcode::Add, start, distance)
    }
}
