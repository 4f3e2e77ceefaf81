//! Marks the calls that end a function. `tail` promises that the callee does not touch the caller's frame.

use phinery_ir::{CallSiteData, Inst, Intrinsic, TailKind};

use super::frame::PrivateFrame;
use super::position::{Path, last_call};
use crate::unit::Unit;

pub(crate) fn mark_tail_calls(unit: &mut Unit<'_>) -> bool {
    let cx = unit.cx();
    let body = &*unit.body;
    let is_returned = |path: Path<'_>| path.returns_call() || path.rejoins_call(cx);
    let is_candidate = |&call: &Inst| {
        let site = cx.call_site(body[call].call_site());
        // No other intrinsic becomes a call.
        let is_real = matches!(
            body[call].intrinsic(),
            Intrinsic::None | Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset
        );
        is_real
            && site.tail == TailKind::None
            && site.bundles.is_empty()
            && Path::from(body, call).is_some_and(is_returned)
    };
    let mut calls: Vec<Inst> =
        body.blocks().iter().filter_map(|&block| last_call(body, block)).filter(is_candidate).collect();
    if calls.is_empty() {
        return false;
    }
    let Some(frame) = PrivateFrame::of(unit) else { return false };
    calls.retain(|&call| !body.operands(call).iter().any(|&arg| frame.may_hold(body, arg)));
    calls.retain(|&call| !frame.is_missed_at(body, call));
    for &call in &calls {
        let site = CallSiteData { tail: TailKind::Tail, ..cx.call_site(unit.body[call].call_site()).clone() };
        unit.body[call].set_call_site(cx.intern_call_site(site));
    }
    !calls.is_empty()
}
