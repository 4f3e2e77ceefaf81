//! Calls that end a function: a call to the function itself becomes a jump, and any other is marked `tail`.

use phinery_analysis::Base;
use phinery_ir::{
    Attr, AttrMask, Block, Body, CallSiteData, Edge, Inst, Intrinsic, Opcode, Row, TailKind, Type, Value,
};
use smallvec::SmallVec;

use crate::unit::Unit;

const COPIED_TO_FRAME: AttrMask = AttrMask::of(&[Attr::ByVal, Attr::InAlloca, Attr::Preallocated, Attr::SwiftError]);

/// The call after which `block` does nothing but return that call's result, or nothing.
fn last_call(body: &Body, block: Block) -> Option<Inst> {
    let mut work =
        body.insts(block).iter().rev().copied().filter(|&inst| body[inst].intrinsic() != Intrinsic::LifetimeEnd);
    let (end, call) = (work.next()?, work.next().filter(|&call| body.op(call) == Opcode::Call)?);
    let result = match body.op(end) {
        Opcode::Ret => body.operands(end).first().copied(),
        Opcode::Jump => {
            let next = body.succs(block)[0];
            let mut rest = body.insts(next)[body.phi_prefix(next)..]
                .iter()
                .filter(|&&inst| body[inst].intrinsic() != Intrinsic::LifetimeEnd);
            let ret = *rest.next().filter(|&&ret| body.op(ret) == Opcode::Ret)?;
            let incoming = |result| {
                body.as_inst(result)
                    .filter(|&phi| body.block_of(phi) == next)
                    .map_or(result, |phi| body.incoming(phi, Edge::new(block, 0)))
            };
            body.operands(ret).first().copied().map(incoming)
        }
        _ => return None,
    };
    result.is_none_or(|result| result == call.value()).then_some(call)
}

fn has_ordinary_frame(unit: &Unit<'_>) -> bool {
    let is_copied = |index| unit.cx().attributes.param(unit.attrs, index).has_any(COPIED_TO_FRAME);
    let is_variadic = unit.cx().signature(unit.program.module.global(unit.id).value_type).variadic;
    !unit.is_reentrant
        && !is_variadic
        && !(0..unit.body.args().len()).any(is_copied)
        && unit.function_attrs().string(b"disable-tail-calls") != Some(b"true")
}

fn slots(body: &Body) -> impl Iterator<Item = Value> {
    body.all_insts().filter(|&inst| body.op(inst) == Opcode::Alloca).map(Inst::value)
}

/// `tail` promises that the callee does not touch the caller's frame.
pub(crate) fn mark_tail_calls(unit: &mut Unit<'_>) -> bool {
    let (cx, body, aliases) = (unit.cx(), &*unit.body, unit.aliases());
    let is_unmarked = |&call: &Inst| {
        let site = cx.call_site(body[call].call_site());
        site.tail == TailKind::None
            && site.bundles.is_empty()
            && matches!(
                body[call].intrinsic(),
                Intrinsic::None | Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset
            )
    };
    let mut calls: Vec<Inst> =
        body.blocks().iter().filter_map(|&block| last_call(body, block)).filter(is_unmarked).collect();
    if calls.is_empty() || !has_ordinary_frame(unit) {
        return false;
    }
    let slots: Vec<Value> = slots(body).collect();
    if slots.iter().any(|&slot| !aliases.is_private(body, Base::Value(slot))) {
        return false;
    }
    let may_be_slot = |&arg: &Value| {
        let is_unclear = |object: &Base| {
            object.as_value().is_some_and(|value| {
                matches!(body.op(value), Opcode::Alloca | Opcode::Phi | Opcode::Select | Opcode::Gep)
            })
        };
        !slots.is_empty()
            && body.ty(arg).is_pointer()
            && aliases.candidates(body, Base::under(cx, body, arg)).iter().any(is_unclear)
    };
    calls.retain(|&call| !body.operands(call).iter().any(may_be_slot));
    for &call in &calls {
        let site = CallSiteData { tail: TailKind::Tail, ..cx.call_site(unit.body[call].call_site()).clone() };
        unit.body[call].set_call_site(cx.intern_call_site(site));
    }
    !calls.is_empty()
}

pub(crate) fn loop_tail_recursion(unit: &mut Unit<'_>) -> bool {
    let (program, body) = (unit.program, &*unit.body);
    let convention = program.module.global(unit.id).as_function().map(|function| function.convention);
    let is_recursive = |&inst: &Inst| {
        body.direct_callee(inst) == Some(unit.id) && {
            let call = program.call(body, inst);
            call.callee.is_some()
                && call.site.bundles.is_empty()
                && call.site.tail != TailKind::NoTail
                && Some(call.site.convention) == convention
        }
    };
    let calls: Vec<Inst> =
        body.blocks().iter().filter_map(|&block| last_call(body, block)).filter(is_recursive).collect();
    if calls.is_empty()
        || program.module.is_interposable(unit.id)
        || !has_ordinary_frame(unit)
        || slots(body).next().is_some()
    {
        return false;
    }
    let body = &mut *unit.body;
    let (header, entry, insts) = (body.entry(), body.add_block(), body.all_insts().collect::<Vec<_>>());
    body.set_layout([entry].into_iter().chain(body.blocks().iter().copied().filter(|&block| block != entry)).collect());
    body.append_jump(entry, header, &[]);
    let mut phis: SmallVec<[Value; 8]> = body.args().collect();
    phis.iter_mut().rev().for_each(|arg| *arg = body.insert_phi(header, body.ty(*arg), &[*arg]).value());
    let current = |value: &mut Value| *value = phis.get(value.as_u32() as usize).copied().unwrap_or(*value);
    for inst in insts {
        body.operands_mut(inst).iter_mut().for_each(current);
        body.edit_records(inst, |_, record| {
            record.values_mut().for_each(current);
            true
        });
    }
    for call in calls {
        let (block, args) = (body.block_of(call), SmallVec::<[Value; 8]>::from_slice(&body.operands(call)[1..]));
        body.reset_terminator(block, Row::new(Opcode::Jump, Type::VOID, &[]));
        body.add_edge(block, header, &args);
        body.remove(call);
    }
    unit.prune();
    unit.body.tidy();
    true
}
