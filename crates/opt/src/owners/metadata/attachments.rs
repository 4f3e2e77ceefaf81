//! Keeps an instruction's flags and metadata true when it merges with another or moves.

use phinery_ir::{Attachments, AttrList, Body, CallSiteData, Context, Inst, MdKind, Opcode};

use crate::owners::debug;

/// Lets `leader`, which stays where it is, stand for an instruction that had `attachments`.
#[inline]
pub fn stand_in(cx: &Context, body: &mut Body, leader: Inst, attachments: Attachments) -> bool {
    let own = body.attachments(leader);
    if own == attachments || own.is_empty() {
        return false;
    }
    // With `!noundef`, a value outside the range is undefined behaviour at the leader, whoever uses it.
    let is_binding = cx.metadata.attachment(own, MdKind::NOUNDEF).is_some();
    let kept = cx.metadata.filter(own, |kind, node| {
        is_binding && matches!(kind, MdKind::NOUNDEF | MdKind::RANGE | MdKind::NONNULL | MdKind::ALIGN)
            || cx.metadata.attachment(attachments, kind) == Some(node)
    });
    body.set_attachments(leader, kept);
    kept != own
}

/// Lets `kept` stand for itself and `twin` at a place that is neither's.
pub fn merge(cx: &Context, body: &mut Body, kept: Inst, twin: Inst) {
    let flags = body[twin].flags;
    body[kept].flags &= flags;
    body.set_attachments(kept, cx.metadata.common(body.attachments(kept), body.attachments(twin)));
    if body.location(kept) != body.location(twin) {
        debug::blur_location(cx, body, kept);
    }
}

/// Drops what may have held only under the conditions that `inst` is leaving behind, and turns poison into
/// undefined behaviour or speaks of aliasing.
pub fn prepare_to_speculate(cx: &Context, body: &mut Body, inst: Inst) {
    let attachments = body.attachments(inst);
    if !attachments.is_empty() {
        let is_harmless =
            |kind, _| matches!(kind, MdKind::RANGE | MdKind::NONNULL | MdKind::ALIGN | MdKind::PROF | MdKind::FPMATH);
        body.set_attachments(inst, cx.metadata.filter(attachments, is_harmless));
    }
    if body.op(inst) == Opcode::Call {
        let site = cx.call_site(body[inst].call_site());
        if site.attrs != AttrList::EMPTY {
            body[inst].set_call_site(cx.intern_call_site(CallSiteData { attrs: AttrList::EMPTY, ..site.clone() }));
        }
    }
    debug::blur_location(cx, body, inst);
}

/// Gives `copy` the location and the metadata of `original`.
pub fn copy(body: &mut Body, original: Inst, copy: Inst) {
    body.set_location(copy, body.location(original));
    body.set_attachments(copy, body.attachments(original));
}
