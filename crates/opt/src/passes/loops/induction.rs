//! The plainest induction variables.

use phinery_analysis::Loop;
use phinery_ir::{Body, Edge, Inst, Opcode, Value};

/// How many phis of one header are looked at.
const MAX_PHIS: usize = 16;

/// A phi in a loop with a preheader and one back edge, to which each iteration adds a constant.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub id: Loop,
    /// The edge from the preheader.
    pub entry: Edge,
    pub phi: Inst,
    pub next: Inst,
    pub start: Value,
    pub step: Value,
}

pub(super) fn counters(body: &Body, id: Loop, entry: Edge) -> impl Iterator<Item = Counter> {
    let from_outside = body.pred_index(entry);
    body.phis(body.target(entry)).take(MAX_PHIS).filter_map(move |phi| {
        let inputs: [Value; 2] = body.operands(phi).try_into().ok()?;
        let next = body.as_inst(inputs[1 - from_outside])?;
        let row = &body[next];
        let adds_constant = row.op == Opcode::Add && row.first() == phi.value() && body.as_int(row.second()).is_some();
        adds_constant.then(|| Counter { id, entry, phi, next, start: inputs[from_outside], step: row.second() })
    })
}
