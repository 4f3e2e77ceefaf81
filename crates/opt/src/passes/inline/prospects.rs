//! What the inliner is likely to do with a function, which tells the pipeline how much work to spend on it now.

use phinery_analysis::Base;
use phinery_ir::{Attr, AttrMask, Opcode};

use super::limits::{MAX_COPIED_SIZE, MAX_NESTING};
use super::thrift::{LARGE_SIZE, is_thrifty};
use crate::owners::inlining::exclusions::exclusive_parameters;
use crate::unit::Unit;

/// A function with more instructions may be too costly to inline even at its only call.
const MAX_MERGED_SIZE: usize = 2_000;
/// Promoting the slots of a function with more instructions seldom lets it shrink to `MAX_COPIED_SIZE`.
const MAX_SHRINKING_SIZE: usize = 700;

/// Is the function all but sure to be inlined at the only call to it?
pub(crate) fn is_about_to_merge(unit: &Unit<'_>) -> bool {
    unit.finished.is_some_and(|finished| finished.is_called_once(unit.id) && !finished.is_recursive())
        && !unit.function_attrs().has_any(AttrMask::of(&[Attr::NoInline, Attr::Cold]))
        && unit.nesting < MAX_NESTING
        && unit.body.inst_count() < if is_thrifty(unit) { LARGE_SIZE } else { MAX_MERGED_SIZE }
}

/// Is the function small enough for its callers to copy it, once it is simplified?
pub(crate) fn is_likely_callee(unit: &Unit<'_>) -> bool {
    !unit.is_merging
        && unit.finished.is_some_and(|finished| finished.is_called(unit.id))
        && unit.body.inst_count() < MAX_COPIED_SIZE
}

/// Is it a small function that is about to be merged, and reads through one parameter after it has written through
/// another, of which one is `noalias`? If its call is in a loop, this is the last time that the promise can be used.
pub(crate) fn has_expiring_promises(unit: &Unit<'_>) -> bool {
    let body = &*unit.body;
    if !unit.is_merging || exclusive_parameters(unit.program, unit.attrs) == 0 || body.inst_count() >= MAX_COPIED_SIZE {
        return false;
    }
    let mut last_written = None;
    for inst in body.all_insts().filter(|&inst| matches!(body.op(inst), Opcode::Load | Opcode::Store)) {
        let object = Base::under(unit.cx(), body, body[inst].address()).as_value();
        let Some(param) = object.filter(|&object| body.op(object) == Opcode::Arg) else { continue };
        match body.op(inst) {
            Opcode::Store => last_written = Some(param),
            _ if last_written.is_some_and(|written| written != param) => return true,
            _ => {}
        }
    }
    false
}

/// Could simplifying the function now show more calls to inline, or make it worth inlining?
pub(crate) fn is_promising(unit: &Unit<'_>) -> bool {
    let limit = if unit.has_promoted_slots { MAX_SHRINKING_SIZE } else { 2 * MAX_COPIED_SIZE };
    unit.has_openings || unit.body.inst_count() < limit
}

/// Promoted slots tell the inliner more about a call's arguments, even in a function that is too large to simplify yet.
pub(crate) fn deserves_second_round(unit: &Unit<'_>) -> bool {
    unit.has_undecided_calls && (unit.has_promoted_slots || is_promising(unit))
}
