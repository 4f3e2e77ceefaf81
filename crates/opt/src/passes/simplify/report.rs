//! What the walk knows of each value, for `phinery analyze ranges`.

use phinery_analysis::{Program, Target};
use phinery_ir::{GlobalId, Module, Value};

use super::knowledge::Mark;
use super::walk::{Mode, Simplifier, ValueFacts, walk};
use crate::unit::{Level, Unit};

/// The facts of each value where it is defined, and wherever a branch or an assumption adds to them.
pub fn value_facts(module: &Module, function: GlobalId) -> Vec<ValueFacts> {
    let Some(mut body) = module.body(function).cloned() else { return Vec::new() };
    let program = Program::new(module);
    let target = Target::of(module);
    walk(&mut Unit::new(program, &target, function, &mut body, Level::O2), Mode::Report).report
}

impl Simplifier<'_> {
    pub(super) fn report_block(&mut self, start: Mark) {
        let block = self.block;
        let body = &*self.body;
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
