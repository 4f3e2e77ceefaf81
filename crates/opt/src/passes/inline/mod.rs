//! Inlines calls to functions that are already finished.

mod cost;
mod legality;
mod locations;
mod refusal;
mod splice;

use phinery_ir::{Attr, AttrMask, Block, Body, EntityRef, Global, Inst, Intrinsic, Opcode};

use self::cost::Worth;
pub(crate) use self::legality::summarize;
use crate::unit::Unit;

/// Only `alwaysinline` callees go into a function with more instructions than this.
const MAX_CALLER_SIZE: usize = 60_000;
/// And nothing goes into one with more than this, so that nested `alwaysinline` cannot exhaust memory.
const MAX_FORCED_SIZE: usize = 2_000_000;
/// A function with more instructions may be too costly to inline even at its only call.
const MAX_MERGED_SIZE: usize = 2_000;
/// A function with more instructions is seldom inlined at several calls.
const MAX_COPIED_SIZE: usize = 100;
/// Promoting the slots of a function with more instructions seldom lets it shrink to that.
const MAX_SHRINKING_SIZE: usize = 700;

/// A chain of functions with one call each is cut after this many, since each copies all that came before.
const MAX_NESTING: u32 = 16;

pub(crate) fn inline_always(unit: &mut Unit<'_>) -> bool {
    run(unit, true)
}

pub(crate) fn inline(unit: &mut Unit<'_>) -> bool {
    let only_forced = unit.function_attrs().has(Attr::OptNone);
    let changed = run(unit, only_forced);
    unit.is_merging = unit.is_merging && is_about_to_merge(unit);
    changed
}

/// Is the function all but sure to be inlined at the only call to it?
pub(crate) fn is_about_to_merge(unit: &Unit<'_>) -> bool {
    unit.finished.is_some_and(|finished| finished.is_called_once(unit.id) && !finished.is_recursive())
        && !unit.function_attrs().has_any(AttrMask::of(&[Attr::NoInline, Attr::Cold]))
        && unit.nesting < MAX_NESTING
        && unit.body.inst_count() < MAX_MERGED_SIZE
}

/// Is the function small enough for its callers to copy it, once it is simplified?
pub(crate) fn is_likely_callee(unit: &Unit<'_>) -> bool {
    !unit.is_merging
        && unit.finished.is_some_and(|finished| finished.is_called(unit.id))
        && unit.body.inst_count() < MAX_COPIED_SIZE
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

/// The calls but those to intrinsics, each with its position in its block.
fn call_sites(body: &Body) -> Vec<(Block, usize, Inst)> {
    let is_site = |&(_, _, inst): &(Block, usize, Inst)| {
        matches!(body.op(inst), Opcode::Call | Opcode::Invoke) && body[inst].intrinsic() == Intrinsic::None
    };
    let listed =
        |&block: &Block| body.insts(block).iter().enumerate().map(move |(position, &inst)| (block, position, inst));
    body.blocks().iter().flat_map(listed).filter(is_site).collect()
}

/// Is an argument of the call a constant structure, as a table of methods is?
fn passes_table(unit: &Unit<'_>, call: Inst) -> bool {
    let is_table =
        |global: &Global| global.value_type.is_struct() && global.as_variable().is_some_and(|table| table.is_constant);
    let mut globals = unit.body.call_args(unit.cx(), call).iter().filter_map(|&arg| unit.body[arg].as_global());
    globals.any(|id| is_table(unit.program.module.global(id)))
}

fn run(unit: &mut Unit<'_>, only_forced: bool) -> bool {
    let Some(finished) = unit.finished else { return false };
    let (mut size, mut chosen) = (unit.body.inst_count(), Vec::new());
    let mut mixing = crate::passes::float::Mixing::default();
    for (block, position, inst) in call_sites(unit.body) {
        let call = unit.program.call(unit.body, inst);
        unit.has_undecided_calls |= call.callee.is_none();
        let is_forced = call.has(Attr::AlwaysInline);
        let Some(callee) = call.callee.filter(|_| is_forced || !only_forced).and_then(|id| finished.get(id)) else {
            continue;
        };
        let Some(summary) = &callee.summary else { continue };
        if !legality::allows(unit, inst, callee, is_forced)
            || size + summary.size > if is_forced { MAX_FORCED_SIZE } else { MAX_CALLER_SIZE }
        {
            continue;
        }
        let is_worth = is_forced
            || match cost::worth(unit, inst, callee, summary, finished.is_called_once(callee.id)) {
                Worth::Always => true,
                Worth::UnlessCold => !unit.cold_blocks()[block.index()],
                Worth::Never => false,
            };
        if is_worth && mixing.admits(unit, callee, is_forced) {
            size += summary.size;
            unit.nesting = unit.nesting.max(summary.nesting + u32::from(summary.size > MAX_COPIED_SIZE));
            unit.has_undecided_calls |= summary.calls_indirectly;
            unit.has_openings |= summary.calls_indirectly && passes_table(unit, inst);
            legality::inherit(unit, callee);
            chosen.push((block, position, callee));
        }
    }
    if unit.remarks.are_heard() && !only_forced {
        refusal::explain(unit, &chosen, size);
    }
    if chosen.is_empty() {
        return false;
    }
    unit.body.reserve_values(chosen.iter().map(|(.., callee)| callee.body.value_bound()).sum());
    unit.body.reserve_blocks(chosen.iter().map(|(.., callee)| callee.body.block_bound()).sum());
    let mut splicer = splice::Splicer::new(unit);
    // From the back, so that splitting a block leaves the earlier positions as they are.
    chosen.into_iter().rev().for_each(|(block, position, callee)| splicer.splice(block, position, callee));
    unit.has_openings |= splicer.finish();
    unit.prune();
    unit.body.tidy();
    mixing.settle(unit);
    true
}
