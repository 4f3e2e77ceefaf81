//! What the walk knows of each value, for `phinery analyze ranges`.

use phinery_analysis::{Facts, Program, Target};
use phinery_ir::{Block, GlobalId, Module, Value};

use super::Mode;
use crate::unit::{Level, Scratch, Unit};

/// Something that is known of a value in a block and in all that the block dominates.
#[derive(Clone, Copy, Debug)]
pub struct ValueFacts {
    pub block: Block,
    pub value: Value,
    pub facts: Facts,
}

/// The facts of each value where it is defined, and wherever a branch or an assumption adds to them.
pub fn value_facts(module: &Module, function: GlobalId) -> Vec<ValueFacts> {
    let (Some(mut body), program) = (module.body(function).cloned(), Program::new(module)) else { return Vec::new() };
    let target = Target::of(module);
    let mut scratch = Scratch::default();
    super::walk(&mut Unit::new(program, &target, function, &mut body, Level::O2, &mut scratch), Mode::Report).report
}

impl super::Simplifier<'_> {
    pub(super) fn report_block(&mut self, start: super::knowledge::Mark) {
        let (block, body) = (self.block, &*self.body);
        let mut values: Vec<Value> =
            body.args().filter(|_| block == body.entry()).chain(self.known.learned_since(start)).collect();
        values.extend(body.insts(block).iter().map(|inst| inst.value()));
        values.sort();
        values.dedup();
        let known = values
            .into_iter()
            .filter_map(|value| Some(ValueFacts { block, value, facts: self.known.of(body, value)? }));
        self.outcome.report.extend(known.filter(|each| !each.facts.is_unknown()));
    }
}
