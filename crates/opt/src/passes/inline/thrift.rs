//! The calls that `-O1` and `-O2` leave although they are within the thresholds.
//!
//! Each copy goes through every later pass, and a pass that changes one loop of a function goes over all of it again.
//! So the time is spent only where the call is a fair share of the callee's work, or where its arguments help.

use phinery_analysis::Base;
use phinery_ir::{Attr, EntityRef, Inst, Linkage, Opcode, Value};

use super::callee::Callee;
use super::limits::MAX_TRIVIAL_SIZE;
use super::reason::Reason;
use crate::unit::{Level, Summary, Unit};

/// A function with this many instructions gains little by being merged into its only caller.
pub(super) const LARGE_SIZE: usize = 200;
/// The threshold for a call that is in no loop and has no hint.
const PLAIN_THRESHOLD: i32 = 125;

pub(super) fn is_thrifty(unit: &Unit<'_>) -> bool {
    // A template's layers fold best when they come in all at once, and only its users know their arguments.
    let linkage = unit.program.module.global(unit.id).linkage;
    matches!(unit.goal(), Level::O1 | Level::O2)
        && !matches!(linkage, Linkage::LinkOnceOdr | Linkage::AvailableExternally)
}

/// Is the only call to a local function a reason to inline it?
pub(super) fn is_worth_merging(unit: &mut Unit<'_>, call: Inst, callee: &Callee<'_>) -> bool {
    if callee.summary.size < LARGE_SIZE {
        return true;
    }
    // A call that was left may since have been copied into any number of functions.
    if !unit.finished.is_some_and(|finished| finished.is_first_caller_of(callee.done.id)) {
        return false;
    }
    // The loop passes should see the whole of an innermost loop.
    !is_thrifty(unit) || passes_known_memory(unit, call) || !callee.summary.has_cycle() && is_in_loop(unit, call)
}

/// Is a copy of the callee, which adds `cost`, worth the time?
pub(super) fn may_copy(unit: &mut Unit<'_>, call: Inst, callee: &Summary, cost: i32) -> Result<(), Reason> {
    if !is_thrifty(unit) || passes_known_memory(unit, call) {
        return Ok(());
    }
    // A number may be the loop's bound or its stride.
    let passes_number = unit.body.operands(call).iter().any(|&operand| unit.body.op(operand) == Opcode::Int);
    let is_hinted = unit.program.call(unit.body, call).has(Attr::InlineHint);
    let reason = if callee.has_cycle() && !passes_number {
        Reason::HasLoop
    } else if cost >= PLAIN_THRESHOLD && !is_hinted && !is_in_loop(unit, call) {
        Reason::OutsideLoops { size: callee.size }
    } else {
        return Ok(());
    };
    unit.has_spared_calls |= is_wrapper_of(unit, call);
    Err(reason)
}

/// Notes that the callee is inlined at `call`. If it only hands its arguments on, as a library's wrappers do, the calls
/// that it was spared may be passed known memory now.
pub(super) fn inherit(unit: &mut Unit<'_>, call: Inst, callee: &Summary) {
    unit.has_spared_calls |= callee.has_spared_calls && is_wrapper_of(unit, call);
    if callee.has_spared_calls && passes_known_memory(unit, call) {
        unit.reopen_calls();
    }
}

/// Does an argument point into a stack slot or a constant? Iterators and strings get into registers that way, and
/// what the caller then learns of them is more than the estimate can see.
fn passes_known_memory(unit: &Unit<'_>, call: Inst) -> bool {
    let body = &*unit.body;
    body.call_args(unit.cx(), call).iter().any(|&arg| match Base::under(unit.cx(), body, arg) {
        Base::Value(object) => body.op(object) == Opcode::Alloca,
        Base::Global(id) => unit.program.module.global(id).as_variable().is_some_and(|variable| variable.is_constant),
    })
}

/// Is the function small, and does it pass on a pointer into what it was given?
fn is_wrapper_of(unit: &Unit<'_>, call: Inst) -> bool {
    let body = &*unit.body;
    let is_handed_on = |&arg: &Value| {
        let object = Base::under(unit.cx(), body, arg).as_value();
        body.ty(arg).is_pointer() && object.is_some_and(|object| body.op(object) == Opcode::Arg)
    };
    body.inst_count() <= MAX_TRIVIAL_SIZE && body.call_args(unit.cx(), call).iter().any(is_handed_on)
}

fn is_in_loop(unit: &mut Unit<'_>, call: Inst) -> bool {
    unit.has_cycle() && unit.repeating_blocks()[unit.body.block_of(call).index()]
}
