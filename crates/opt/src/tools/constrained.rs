//! Writes a constrained operation as the call that LLVM has for it.

use phinery_ir::{
    Attr, AttrList, AttrPlace, Body, CallSite, CallSiteData, Constrained, Constraint, Context, Flags, Inst, Intrinsic,
    Module, Opcode, Row, Type, Value,
};
use smallvec::SmallVec;

use super::intrinsics::declare_instance;

/// The call that performs `operation`, if LLVM has a constrained form of it.
pub fn call(module: &Module, body: &mut Body, operation: &Constrained) -> Option<Row> {
    let cx = &module.cx;
    let row = &operation.row;
    let known = operation.signature()?;
    let mut operands: SmallVec<[Value; 6]> = operation.operands().into();
    if row.op == Opcode::FCmp {
        operands.push(word(cx, body, "", row.float_predicate().name()));
    }
    operands.extend(constraint_words(cx, body, operation));
    let params: SmallVec<[Type; 6]> = operands.iter().map(|&operand| body.ty(operand)).collect();
    let signature = cx.function_type(row.ty, &params, false);
    let callee = declare_instance(module, known, signature)?;
    operands.insert(0, body.global(callee, module.global(callee).pointer_type()));
    let flags = if cx.lane_type(row.ty).is_float() { row.flags & Flags::FAST } else { Flags::NONE };
    let call = Row::call(Opcode::Call, row.ty, bare_site(cx, signature), Intrinsic::Unknown);
    Some(body.with_operands(call.with_flags(flags), &operands))
}

/// Gives `call`, which performs `operation` but for the constraint, that constraint too.
pub fn restate(cx: &Context, body: &mut Body, call: Inst, operation: &Constrained) {
    let words = constraint_words(cx, body, operation);
    let operands = body.operands_mut(call);
    let start = operands.len() - words.len();
    operands[start..].copy_from_slice(&words);
}

/// For an operation that is about to run where it did not: the mode that it names may not be in force there.
pub fn forget_mode(module: &Module, body: &mut Body, inst: Inst) {
    if let Some(Constrained { row, constraint }) = Constrained::of(module, body, inst) {
        restate(&module.cx, body, inst, &Constrained { row, constraint: Constraint { rounding: None, ..constraint } });
    }
}

/// A call site that says `strictfp` and nothing else.
pub fn bare_site(cx: &Context, signature: Type) -> CallSite {
    cx.intern_call_site(CallSiteData { attrs: with_strictfp(cx, AttrList::EMPTY), ..CallSiteData::plain(signature) })
}

pub fn with_strictfp(cx: &Context, attrs: AttrList) -> AttrList {
    cx.attributes.edit(attrs, AttrPlace::Function, |attrs| attrs.add(Attr::StrictFp))
}

fn word(cx: &Context, body: &mut Body, prefix: &str, name: &str) -> Value {
    body.metadata(cx.metadata.string([prefix, name].concat().as_bytes()))
}

fn constraint_words(cx: &Context, body: &mut Body, operation: &Constrained) -> SmallVec<[Value; 2]> {
    let Constraint { rounding, exceptions, .. } = operation.constraint;
    let mode = operation.names_mode().then(|| word(cx, body, "round.", rounding.map_or("dynamic", |mode| mode.name())));
    mode.into_iter().chain([word(cx, body, "fpexcept.", exceptions.name())]).collect()
}
