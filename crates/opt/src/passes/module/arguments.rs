//! For a local function whose every use is a call: passes constants in and out, and drops the parameters and the
//! result that nothing uses. Any function that is called also gets the ranges that were found for it.

use phinery_ir::{
    Attr, AttrList, AttrMask, AttrPlace, AttrSet, Body, CallSiteData, Context, EntityRef, GlobalId, Inst, MdKind,
    MemoryEffects, MemoryKind, Module, Opcode, Row, Type, Value,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::flows::Flows;
use super::known::Inflow;
use crate::owners::{control, metadata};
use crate::tools::usage::Caller;
use crate::tools::{Insertions, Mentions, References, Usage};

const TIED_TO_CALLER: AttrMask =
    AttrMask::of(&[Attr::InAlloca, Attr::Preallocated, Attr::SwiftError, Attr::SwiftAsync]);
const FIXED_SIGNATURE: AttrMask =
    AttrMask::of(&[Attr::OptNone, Attr::Naked, Attr::AllocSize, Attr::AllocKind, Attr::PresplitCoroutine]);

struct Plan<'a> {
    id: GlobalId,
    calls: &'a [Caller],
    /// For each parameter, the constant that it always is.
    constants: SmallVec<[Option<Row>; 8]>,
    kept: SmallVec<[usize; 8]>,
    result: Option<Row>,
    keeps_result: bool,
    /// The function's new type.
    signature: Type,
}

/// A call of a function that has a plan.
struct PlannedCall<'a> {
    caller: GlobalId,
    inst: Inst,
    plan: &'a Plan<'a>,
}

pub(crate) fn specialize_signatures(module: &mut Module, references: &mut References) {
    let usage = Usage::of(module, references);
    let functions: Vec<GlobalId> = module.bodies().map(|(id, _)| id).collect();
    let mut is_rewritable = vec![false; module.global_bound()];
    functions.iter().for_each(|&id| is_rewritable[id.index()] = is_free(module, references, &usage, id));
    // A global goes on to a callee only from a function that names it too from now on. One that kept a `noalias`
    // parameter for it would take the callee to leave that memory alone.
    let flows = Flows::solve(module, &usage, |id| is_rewritable[id.index()]);
    for &id in &functions {
        let attrs = flows.attributes(module, id);
        module.global_mut(id).as_function_mut().into_iter().for_each(|function| function.attrs = attrs);
    }

    let rewritable = functions.iter().filter(|id| is_rewritable[id.index()]);
    let plans: Vec<Plan> =
        rewritable.filter_map(|&id| plan(module, references.of(module, id)?, &flows, id, usage.calls(id))).collect();
    rewrite_bodies(module, references, &plans);
    plans.iter().for_each(|plan| plan.rewrite_declaration(module));
}

/// Rewrites the planned functions and their callers, in parallel.
fn rewrite_bodies(module: &mut Module, references: &mut References, plans: &[Plan<'_>]) {
    let mut calls = Vec::new();
    for plan in plans {
        calls.extend(plan.calls.iter().map(|&(caller, call)| PlannedCall { caller, inst: call.inst, plan }));
    }
    calls.sort_by_key(|call| call.caller.as_u32());
    let own_plans: FxHashMap<GlobalId, &Plan> = plans.iter().map(|plan| (plan.id, plan)).collect();
    let edited = calls.iter().map(|call| call.caller).chain(plans.iter().map(|plan| plan.id));
    // A body is lent only once, so each is listed once.
    let mut lent: Vec<_> = edited.filter_map(|id| Some((id, module.lend_body(id)?, None))).collect();
    lent.par_iter_mut().for_each(|(id, body, mentions)| {
        body.prefetch();
        // The calls first, since rewriting a body renumbers the calls in it.
        let first = calls.partition_point(|call| call.caller.as_u32() < id.as_u32());
        let mut insertions = Insertions::default();
        for call in calls[first..].iter().take_while(|call| call.caller == *id) {
            call.plan.rewrite_call(&module.cx, body, call.inst, &mut insertions);
        }
        insertions.apply(body);
        body.tidy();
        if let Some(plan) = own_plans.get(id) {
            plan.rewrite_body(&module.cx, body);
        }
        *mentions = Some(Mentions::of(&module.cx, body));
    });
    for (id, body, mentions) in lent {
        module.set_body(id, body);
        references.set(id, mentions);
    }
}

/// May the function get another signature? Its calls must then all be rewritten.
fn is_free(module: &Module, references: &References, usage: &Usage, id: GlobalId) -> bool {
    let cx = &module.cx;
    let global = module.global(id);
    let (Some(function), Some(calls)) = (global.as_function(), usage.all_calls(module, id)) else { return false };
    let signature = cx.signature(global.value_type);
    let is_special = |(_, call): &Caller| {
        let site = cx.call_site(call.site);
        !site.bundles.is_empty() || cx.attributes.function(site.attrs).has_any(FIXED_SIGNATURE)
    };
    !signature.variadic
        && !calls.is_empty()
        && !cx.attributes.function(function.attrs).has_any(FIXED_SIGNATURE)
        && !(0..signature.params.len()).any(|index| cx.attributes.param(function.attrs, index).has_any(TIED_TO_CALLER))
        && !calls.iter().any(is_special)
        && references.of(module, id).is_some_and(|mentions| !mentions.is_pinned)
}

fn plan<'a>(
    module: &Module,
    mentions: &Mentions,
    flows: &Flows,
    id: GlobalId,
    calls: &'a [Caller],
) -> Option<Plan<'a>> {
    let signature = module.cx.signature(module.global(id).value_type);
    let constants: SmallVec<[Option<Row>; 8]> =
        (0..signature.params.len()).map(|index| flows.constant(id, Inflow::Parameter(index))).collect();
    let kept: SmallVec<[usize; 8]> =
        (0..constants.len()).filter(|&index| constants[index].is_none() && mentions.is_arg_used[index]).collect();
    // A caller that returned the constant itself would no longer end with the call.
    let ends_a_caller = |(_, call): &Caller| control::must_stay_last(module.cx.call_site(call.site));
    let result = flows.constant(id, Inflow::Result(id)).filter(|_| !calls.iter().any(ends_a_caller));
    let is_used = calls.iter().any(|(_, call)| call.is_result_used);
    let keeps_result = signature.result.is_void() || is_used && result.is_none();
    if kept.len() == constants.len() && keeps_result {
        return None;
    }
    let params: SmallVec<[Type; 8]> = kept.iter().map(|&index| signature.params[index]).collect();
    let signature = module.cx.function_type(if keeps_result { signature.result } else { Type::VOID }, &params, false);
    Some(Plan { id, calls, constants, kept, result, keeps_result, signature })
}

impl Plan<'_> {
    /// What was reached through an argument may now be reached through a global, which callers' attributes deny.
    fn attrs(&self, cx: &Context, old: AttrList) -> AttrList {
        let at = |place| cx.attributes.set_at(old, place);
        let param = |&index: &usize| match at(AttrPlace::Param(index)) {
            set if !self.keeps_result && cx.attributes.get(set).has(Attr::Returned) => {
                cx.attributes.edit_set(set, |attrs| attrs.remove(Attr::Returned))
            }
            set => set,
        };
        let result = if self.keeps_result { at(AttrPlace::Return) } else { AttrSet::EMPTY };
        let mut function = at(AttrPlace::Function);
        if cx.attributes.get(function).has(Attr::Memory)
            && self.constants.iter().flatten().any(|constant| constant.op == Opcode::Global)
        {
            function = cx.attributes.edit_set(function, |attrs| {
                attrs.set_memory(
                    attrs.memory() | MemoryEffects::only(MemoryKind::Other, attrs.memory().get(MemoryKind::Argument)),
                );
            });
        }
        cx.attributes.list(function, result, &self.kept.iter().map(param).collect::<SmallVec<[_; 8]>>())
    }

    fn rewrite_call(&self, cx: &Context, body: &mut Body, call: Inst, insertions: &mut Insertions) {
        let signature = self.signature;
        let old = cx.call_site(body[call].call_site());
        let operands = body.operands(call);
        let operands: SmallVec<[Value; 8]> =
            [operands[0]].into_iter().chain(self.kept.iter().map(|&index| operands[index + 1])).collect();
        let site = cx.intern_call_site(CallSiteData { signature, attrs: self.attrs(cx, old.attrs), ..old.clone() });
        let row = body.with_operands(
            Row::call(body.op(call), cx.signature(signature).result, site, phinery_ir::Intrinsic::None),
            &operands,
        );
        if self.keeps_result {
            body[call] = row;
            return;
        }
        // The uses of the old result are forwarded, so the call itself needs a new row.
        let new = body.create(row);
        body.set_location(new, body.location(call));
        body.set_attachments(new, metadata::without_result(cx, body, call));
        body.move_records(call, new);
        insertions.before(call, vec![new]);
        match self.result.map(|constant| body.leaf(constant)) {
            Some(constant) => body.replace(call, constant),
            None => body.remove(call),
        }
    }

    fn rewrite_body(&self, cx: &Context, body: &mut Body) {
        let values: SmallVec<[Option<Value>; 8]> =
            self.constants.iter().map(|constant| constant.map(|row| body.leaf(row))).collect();
        let substitute =
            |value: &mut Value| *value = values.get(value.as_u32() as usize).copied().flatten().unwrap_or(*value);
        for inst in body.all_insts().collect::<Vec<_>>() {
            body.operands_mut(inst).iter_mut().for_each(substitute);
            body.edit_records(inst, |_, record| {
                record.values_mut().for_each(substitute);
                true
            });
            if body.op(inst) == Opcode::Ret && !self.keeps_result {
                body.set_operands(inst, &[]);
            }
        }
        let sources: SmallVec<[_; 8]> = self.kept.iter().map(|&index| Some(body.arg(index))).collect();
        body.compact_with_args(&cx.signature(self.signature).params, &sources);
    }

    fn rewrite_declaration(&self, module: &mut Module) {
        let attrs = module.global(self.id).as_function().map(|function| self.attrs(&module.cx, function.attrs));
        let global = module.global_mut(self.id);
        global.value_type = self.signature;
        // It names parameters by their positions, and may name one that is gone.
        if self.kept.len() < self.constants.len() {
            global.attachments.retain(|&(kind, _)| kind != MdKind::CALLBACK);
        }
        global.as_function_mut().zip(attrs).into_iter().for_each(|(function, attrs)| function.attrs = attrs);
    }
}
