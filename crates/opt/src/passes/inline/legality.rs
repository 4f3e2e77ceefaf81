//! What may be inlined where, and what the caller takes over from the callee.

use phinery_ir::{Attr, AttrMask, AttrPlace, Inst, Intrinsic, Opcode, TailKind};

use crate::owners::inlining::{Pairing, Summary};
use crate::tools::cost_of;
use crate::unit::{Done, Unit};

const SPECIAL_PARAMETERS: AttrMask =
    AttrMask::of(&[Attr::InAlloca, Attr::Preallocated, Attr::SwiftError, Attr::SwiftAsync]);

pub(crate) fn summarize(unit: &Unit<'_>) -> Option<Summary> {
    let (program, id, body) = (unit.program, unit.id, &*unit.body);
    let (cx, global) = (program.cx(), program.module.global(id));
    let function = global.as_function().filter(|function| function.gc.is_none() && function.prologue.is_none())?;
    let attrs = cx.attributes.function(function.attrs);
    let is_special = |index| cx.attributes.param(function.attrs, index).has_any(SPECIAL_PARAMETERS);
    if attrs.has_any(AttrMask::of(&[Attr::Naked, Attr::PresplitCoroutine, Attr::ReturnsTwice, Attr::OptNone]))
        || program.module.is_interposable(id)
        || cx.signature(global.value_type).variadic
        || (0..body.args().len()).any(is_special)
        || body.blocks().iter().any(|&block| body.address_label(block).is_some())
    {
        return None;
    }
    let is_straight = body.blocks().iter().all(|&block| body.succs(block).len() < 2);
    let mut summary = Summary {
        cost: 0,
        size: body.inst_count(),
        frame: 0,
        is_straight,
        nesting: unit.nesting,
        resumes: false,
        has_landing_pads: false,
        calls_indirectly: false,
    };
    for inst in body.all_insts() {
        let row = &body[inst];
        summary.cost = summary.cost.saturating_add(cost_of(cx, body, inst));
        match row.op {
            Opcode::Alloca => {
                let count = body
                    .as_int(row.first())
                    .filter(|_| body.block_of(inst) == body.entry() && !row.stack_slot().inalloca)?;
                summary.frame =
                    summary.frame.saturating_add(cx.alloc_size(row.element_type())?.saturating_mul(count as u64));
            }
            Opcode::Resume => summary.resumes = true,
            Opcode::LandingPad => summary.has_landing_pads = true,
            Opcode::IndirectBr | Opcode::CallBr | Opcode::CatchSwitch | Opcode::CatchPad | Opcode::CleanupPad => {
                return None;
            }
            op if op.is_call() && !row.intrinsic().is_pure() && !row.intrinsic().is_lifetime() => {
                let call = program.call(body, inst);
                summary.calls_indirectly |= call.callee.is_none();
                let is_tied_to_frame = match call.intrinsic {
                    Intrinsic::LocalEscape | Intrinsic::VaStart => true,
                    Intrinsic::Unknown => {
                        call.callee.is_some_and(|callee| is_frame_intrinsic(program.module.name(callee)))
                    }
                    _ => false,
                };
                let has_bundles = !call.site.bundles.is_empty() && call.intrinsic != Intrinsic::Assume;
                let is_unique =
                    call.has(Attr::ReturnsTwice) || call.has(Attr::NoDuplicate) || call.site.tail == TailKind::MustTail;
                if is_tied_to_frame || has_bundles || is_unique || call.callee == Some(id) {
                    return None;
                }
            }
            _ => {}
        }
    }
    Some(summary)
}

fn is_frame_intrinsic(name: &[u8]) -> bool {
    let prefixes: [&[u8]; 5] =
        [b"llvm.experimental.deoptimize", b"llvm.experimental.guard", b"llvm.icall.", b"llvm.coro.", b"llvm.eh."];
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

pub(super) fn allows(unit: &Unit<'_>, inst: Inst, callee: &Done, is_forced: bool) -> bool {
    let (cx, call) = (unit.cx(), unit.program.call(unit.body, inst));
    let convention = unit.program.module.global(callee.id).as_function().map(|function| function.convention);
    let is_refused =
        if is_forced { cx.attributes.function(call.site.attrs).has(Attr::NoInline) } else { call.has(Attr::NoInline) };
    let unwinds_to_funclet = unit.body.op(inst) == Opcode::Invoke
        && unit.body.op(unit.body.leader(unit.body.succs(unit.body.block_of(inst))[1])) != Opcode::LandingPad;
    let needs_personality = callee.summary.as_ref().is_some_and(|summary| summary.has_landing_pads || summary.resumes);
    !is_refused
        && !unwinds_to_funclet
        && call.site.tail != TailKind::MustTail
        && call.site.bundles.is_empty()
        && convention == Some(call.site.convention)
        && (!needs_personality || unit.personality.is_none() || unit.personality == callee.personality)
        && unit.scratch.pairings.of(unit.program.module, unit.attrs, callee.attrs).are_compatible
}

pub(super) fn inherit(unit: &mut Unit<'_>, callee: &Done) {
    if callee.summary.as_ref().is_some_and(|summary| summary.has_landing_pads || summary.resumes) {
        unit.personality = unit.personality.or(callee.personality);
    }
    let Pairing { merged, has_other_features, .. } =
        unit.scratch.pairings.of(unit.program.module, unit.attrs, callee.attrs);
    // Its own caller may lack the features, so what they allow cannot wait for it.
    unit.has_openings |= has_other_features;
    unit.has_undecided_calls |= has_other_features;
    unit.is_merging &= !has_other_features;
    unit.attrs = unit.cx().attributes.with_set(unit.attrs, AttrPlace::Function, merged);
}
