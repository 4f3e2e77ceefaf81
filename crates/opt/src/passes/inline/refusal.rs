//! Says why the inliner has passed a call over, by asking its questions again. Only an observed run comes here.

use phinery_ir::{Attr, Block, EntityRef, Inst};
use rustc_hash::FxHashSet;

use super::{MAX_CALLER_SIZE, Worth, call_sites, cost, legality};
use crate::unit::{Done, Topic, Unit};

/// `size` is what the caller has grown to with the `chosen` calls.
pub(super) fn explain(unit: &mut Unit<'_>, chosen: &[(Block, usize, &Done)], size: usize) {
    let chosen: FxHashSet<_> = chosen.iter().map(|&(block, position, _)| (block, position)).collect();
    let is_cold = unit.cold_blocks();
    for (block, position, inst) in call_sites(unit.body) {
        let is_defined =
            unit.body.direct_callee(inst).is_some_and(|id| !unit.program.module.global(id).is_declaration());
        if is_defined && !chosen.contains(&(block, position)) {
            unit.remarks.note(Topic::Inlining, inst, || reason(unit, inst, size, is_cold[block.index()]));
        }
    }
}

fn reason(unit: &Unit<'_>, inst: Inst, size: usize, is_cold: bool) -> String {
    let call = unit.program.call(unit.body, inst);
    let Some((id, finished)) = call.callee.zip(unit.finished) else {
        return "The call and the callee differ in type.".into();
    };
    let callee = match finished.get(id) {
        _ if call.has(Attr::NoInline) => return "It is marked `noinline`.".into(),
        _ if unit.program.module.is_interposable(id) => return "The linker may replace the callee.".into(),
        Some(callee) => callee,
        None => return "It closes a cycle of calls.".into(),
    };
    let Some(summary) = &callee.summary else {
        return "The callee cannot be copied: it calls itself, or has variable arguments, a stack allocation of varying \
                size, or something else that is tied to its frame."
            .into();
    };
    let worth = cost::worth(unit, inst, callee, summary, finished.is_called_once(id));
    if !crate::owners::inlining::are_compatible(
        unit.program.module,
        unit.function_attrs(),
        unit.cx().attributes.function(callee.attrs),
    ) {
        "The two functions differ in target features, sanitizers or floating-point attributes.".into()
    } else if !legality::allows(unit, inst, callee, false) {
        "The call is `musttail`, has operand bundles, or differs from the callee in convention or exception handling."
            .into()
    } else if size + summary.size > MAX_CALLER_SIZE {
        format!("The caller would have more than {MAX_CALLER_SIZE} instructions.")
    } else if worth == Worth::Always || worth == Worth::UnlessCold && !is_cold {
        "The callee is strict about floating point, and the caller has plain arithmetic.".into()
    } else if call.has(Attr::Cold) || call.has(Attr::NoReturn) || worth == Worth::UnlessCold {
        format!("It seldom runs, and the callee has {} instructions.", summary.size)
    } else {
        format!("The callee is too costly for this level: it has {} instructions.", summary.size)
    }
}
