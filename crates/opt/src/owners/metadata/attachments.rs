//! Keeps an instruction's flags and metadata true through each change in the table.

use phinery_analysis::Facts;
use phinery_ir::{Attachments, AttrList, Body, CallSiteData, Context, Inst, Md, MdKind, Opcode};

use super::table::{Change, outlives};
use crate::owners::debug;

/// The attachments that are still true after `change`.
#[inline]
fn after(cx: &Context, attachments: Attachments, change: Change) -> Attachments {
    let stays = |kind| outlives(cx, kind).contains(change);
    if cx.metadata.attached(attachments).iter().all(|&(kind, _)| stays(kind)) {
        return attachments;
    }
    cx.metadata.filter(attachments, |kind, _| stays(kind))
}

fn has(cx: &Context, body: &Body, inst: Inst, kind: MdKind) -> bool {
    cx.metadata.attachment(body.attachments(inst), kind).is_some()
}

fn makes_poison(kind: MdKind) -> bool {
    matches!(kind, MdKind::RANGE | MdKind::NONNULL | MdKind::ALIGN)
}

/// Does a load's metadata turn some values into poison?
pub fn may_poison(cx: &Context, body: &Body, load: Inst) -> bool {
    cx.metadata.attached(body.attachments(load)).iter().any(|&(kind, _)| makes_poison(kind))
        && !has(cx, body, load, MdKind::NOUNDEF)
}

/// Says on a load what is known of its value, where that is more than it says already.
pub fn state_facts(cx: &Context, body: &mut Body, load: Inst, facts: Facts) {
    let ty = body.ty(load);
    let old = body.attachments(load);
    let range = facts.range;
    if range.span() >= Facts::of_metadata(cx, old, facts.width()).range.span() {
        return;
    }
    let bound = |number: u64| cx.metadata.constant(cx.int_const(ty, (number & range.mask()).into()));
    if ty.is_int() {
        let node = cx.metadata.tuple([bound(range.first()), bound(range.last().wrapping_add(1))]);
        body.set_attachments(load, cx.metadata.with(old, MdKind::RANGE, node));
    } else if !facts.may_be(0) {
        body.set_attachments(load, cx.metadata.with(old, MdKind::NONNULL, cx.metadata.tuple(None::<Md>)));
    }
}

/// Does the load promise that its memory holds the same wherever it can be read?
pub fn is_invariant_load(cx: &Context, body: &Body, load: Inst) -> bool {
    has(cx, body, load, MdKind::INVARIANT_LOAD)
}

/// For the code of a function whose `byval` parameter becomes a slot. Each call had a copy of its own, which may never have
/// changed, but the slot is written for every one.
pub fn drop_invariance(cx: &Context, body: &mut Body, inst: Inst) {
    if is_invariant_load(cx, body, inst) {
        body.set_attachments(inst, cx.metadata.without(body.attachments(inst), MdKind::INVARIANT_LOAD));
    }
}

/// Lets `leader`, which stays where it is, stand for an instruction that had `attachments`. Returns whether it lost any.
#[inline]
pub fn stand_in(cx: &Context, body: &mut Body, leader: Inst, attachments: Attachments) -> bool {
    let own = body.attachments(leader);
    if own.is_empty() {
        return false;
    }
    let kept = if own == attachments {
        after(cx, own, Change::MERGED)
    } else {
        // With `!noundef`, a value outside the range is undefined behaviour at the leader, whoever uses it.
        let is_binding = has(cx, body, leader, MdKind::NOUNDEF);
        cx.metadata.filter(own, |kind, node| {
            let is_shared = cx.metadata.attachment(attachments, kind) == Some(node);
            is_binding && (kind == MdKind::NOUNDEF || makes_poison(kind))
                || is_shared && outlives(cx, kind).contains(Change::MERGED)
        })
    };
    body.set_attachments(leader, kept);
    kept != own
}

/// Lets `kept` stand for itself and `twin` at a place that is neither's.
pub fn merge(cx: &Context, body: &mut Body, kept: Inst, twin: Inst) {
    let flags = body[twin].flags;
    body[kept].flags &= flags;
    let shared = cx.metadata.common(body.attachments(kept), body.attachments(twin));
    body.set_attachments(kept, after(cx, shared, Change::MERGED));
    if body.location(kept) != body.location(twin) {
        debug::blur_location(cx, body, kept);
    }
}

/// The metadata of `inst` at a place from which it was sure to be reached.
pub fn moved(cx: &Context, body: &Body, inst: Inst) -> Attachments {
    after(cx, body.attachments(inst), Change::MOVED)
}

/// Drops what may have held only under the conditions that `inst` is leaving behind.
pub fn prepare_to_speculate(cx: &Context, body: &mut Body, inst: Inst) {
    body.set_attachments(inst, after(cx, body.attachments(inst), Change::SPECULATED));
    if body.op(inst) == Opcode::Call {
        // `noundef` on an argument or the result would turn poison into undefined behaviour.
        let site = cx.call_site(body[inst].call_site());
        if site.attrs != AttrList::EMPTY {
            body[inst].set_call_site(cx.intern_call_site(CallSiteData { attrs: AttrList::EMPTY, ..site.clone() }));
        }
    }
    debug::blur_location(cx, body, inst);
}

/// For an access that is about to use other memory.
pub fn retype(cx: &Context, body: &mut Body, access: Inst) {
    body.set_attachments(access, after(cx, body.attachments(access), Change::RETYPED));
}

/// For an instruction that is about to belong to another iteration than its neighbours. A parallel loop lets the accesses
/// of one iteration depend on each other.
pub fn change_iteration(cx: &Context, body: &mut Body, inst: Inst) {
    let old = body.attachments(inst);
    let is_parallel = |kind| matches!(kind, MdKind::ACCESS_GROUP | MdKind::MEM_PARALLEL_LOOP_ACCESS);
    if cx.metadata.attached(old).iter().any(|&(kind, _)| is_parallel(kind)) {
        body.set_attachments(inst, cx.metadata.filter(old, |kind, _| !is_parallel(kind)));
    }
}

/// Gives `copy` the location and the metadata of `original`.
#[inline]
pub fn copy(cx: &Context, body: &mut Body, original: Inst, copy: Inst) {
    body.set_location(copy, body.location(original));
    body.set_attachments(copy, after(cx, body.attachments(original), Change::CLONED));
}

/// For the copy of an instruction that has debug info, in another function. `move_loop` moves a loop's locations there.
#[inline]
pub fn relocate(cx: &Context, body: &mut Body, copy: Inst, mut move_loop: impl FnMut(Md) -> Md) {
    let attachments = cx.metadata.filter_map(body.attachments(copy), |kind, node| match kind {
        MdKind::DI_ASSIGN_ID => None,
        MdKind::LOOP => Some(move_loop(node)),
        _ => Some(node),
    });
    body.set_attachments(copy, attachments);
}

/// What a select takes over from the branch that it replaces.
pub fn for_select(cx: &Context, body: &Body, branch: Inst) -> Attachments {
    cx.metadata.filter(body.attachments(branch), |kind, _| matches!(kind, MdKind::PROF | MdKind::UNPREDICTABLE))
}

/// What a call keeps when it loses its result.
pub fn without_result(cx: &Context, body: &Body, call: Inst) -> Attachments {
    cx.metadata.filter(body.attachments(call), |kind, _| matches!(kind, MdKind::PROF | MdKind::NOSANITIZE))
}

/// For a call that becomes an `invoke`, or the reverse: a call has one weight and an `invoke` two.
pub fn drop_call_weights(cx: &Context, body: &mut Body, call: Inst) {
    body.set_attachments(call, cx.metadata.without(body.attachments(call), MdKind::PROF));
}
