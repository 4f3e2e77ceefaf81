//! What holds between any two passes. A build with debug assertions checks it after each.

use phinery_ir::{Attr, Body, Constrained, Inst, Opcode};

use crate::owners::control::is_marked_to_return_twice;
use crate::owners::environment::is_strict;
use crate::unit::Unit;

pub(super) fn check(unit: &Unit<'_>) -> Result<(), String> {
    let body = &*unit.body;
    let has_an_input_for_each_edge =
        |&block: &_| body.phis(block).all(|phi| body.operands(phi).len() == body.preds(block).len());
    let broken = if !body.is_tidy() {
        "a replaced or removed instruction is still listed or used"
    } else if !body.blocks().iter().all(has_an_input_for_each_edge) {
        "a phi does not have one input for each edge"
    } else if body.twin_edges_differ() {
        "twin edges pass different values"
    } else if !unit.is_reentrant && has_call_marked_to_return_twice(unit) {
        "the function has come to call one that returns twice"
    } else if !is_strict(unit.cx(), unit.attrs)
        && !unit.function_attrs().has(Attr::OptNone)
        && body.all_insts().any(|inst| Constrained::of(unit.program.module, body, inst).is_some())
    {
        "a function that is not `strictfp` has a constrained operation"
    } else if is_strict(unit.cx(), unit.attrs)
        && !unit.function_attrs().has(Attr::OptNone)
        && body.all_insts().any(|inst| is_plain_arithmetic(body, inst))
    {
        "a `strictfp` function has arithmetic that is not constrained"
    } else {
        return Ok(());
    };
    Err(format!("an invariant is broken: {broken}"))
}

/// A call through a pointer may turn out to be one of `setjmp`. Unless the call itself is marked, the program was promised
/// nothing, and the passes before could not have known.
fn has_call_marked_to_return_twice(unit: &Unit<'_>) -> bool {
    let body = &*unit.body;
    body.all_insts().any(|inst| body.op(inst).is_call() && is_marked_to_return_twice(unit.cx(), body, inst))
}

/// An intrinsic that has no constrained form may stay.
fn is_plain_arithmetic(body: &Body, inst: Inst) -> bool {
    matches!(body.op(inst), Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::FDiv | Opcode::FRem)
}
