//! Makes calls to intrinsics, and declares them as they are needed.

use phinery_ir::{
    Align, Attr, Body, CallSite, CallSiteData, Context, Global, GlobalId, Intrinsic, IntrinsicSignature, Module,
    Opcode, Row, Type, Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

type Types = SmallVec<[Type; 4]>;

/// The declarations that this thread has already looked up.
#[derive(Default)]
pub struct Intrinsics {
    known: FxHashMap<(Intrinsic, Type, Types), (GlobalId, CallSite)>,
}

impl Intrinsics {
    /// A call to a pure intrinsic, a lifetime marker, `assume`, or one that saves the stack, restores it, or copies or
    /// fills memory.
    pub fn call(&mut self, module: &Module, body: &mut Body, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Row {
        let params: Types = args.iter().map(|&arg| body.ty(arg)).collect();
        let entry = self.known.entry((intrinsic, ty, params));
        let (callee, site) = *entry.or_insert_with_key(|(_, _, params)| {
            let signature = module.cx.function_type(ty, params, false);
            (declare(module, intrinsic.name(), signature), module.cx.intern_call_site(CallSiteData::plain(signature)))
        });
        let mut operands = SmallVec::<[Value; 5]>::from_slice(args);
        operands.insert(0, body.global(callee, module.global(callee).pointer_type()));
        body.with_operands(Row::call(Opcode::Call, ty, site, intrinsic), &operands)
    }

    /// A `memcpy`, `memmove` or `memset`. The source's alignment is ignored for the last.
    pub fn transfer(
        &mut self,
        module: &Module,
        body: &mut Body,
        intrinsic: Intrinsic,
        (dest, dest_align): (Value, Align),
        (source, source_align): (Value, Align),
        len: Value,
    ) -> Row {
        let cx = &module.cx;
        let is_volatile = body.bool(false);
        let mut row = self.call(module, body, intrinsic, Type::VOID, &[dest, source, len, is_volatile]);
        let aligned = |align: Align| {
            cx.attributes.edit_set(phinery_ir::AttrSet::EMPTY, |attrs| attrs.set_int(Attr::Align, align.bytes()))
        };
        let params = [aligned(dest_align), aligned(source_align)];
        let params = &params[..if intrinsic == Intrinsic::Memset { 1 } else { 2 }];
        let attrs = cx.attributes.list(phinery_ir::AttrSet::EMPTY, phinery_ir::AttrSet::EMPTY, params);
        row.set_call_site(cx.intern_call_site(CallSiteData { attrs, ..cx.call_site(row.call_site()).clone() }));
        row
    }
}

/// `llvm.masked.store`, or with no `stored` value `llvm.masked.load` of a `ty` that is poison in the other lanes.
pub fn masked_access(
    module: &Module,
    body: &mut Body,
    ty: Type,
    [pointer, mask]: [Value; 2],
    stored: Option<Value>,
) -> Row {
    let cx = &module.cx;
    let (stem, result, args) = match stored {
        Some(stored) => ("masked.store", Type::VOID, [stored, pointer, mask]),
        None => ("masked.load", ty, [pointer, mask, body.poison(ty)]),
    };
    let params = args.map(|arg| body.ty(arg));
    let signature = cx.function_type(result, &params, false);
    let callee = declare(module, stem, signature);
    let callee = body.global(callee, module.global(callee).pointer_type());
    let call = Row::call(Opcode::Call, result, cx.intern_call_site(CallSiteData::plain(signature)), Intrinsic::Unknown);
    body.with_operands(call, &[&[callee], &args[..]].concat())
}

fn declare(module: &Module, stem: &str, signature: Type) -> GlobalId {
    let known = IntrinsicSignature::of_stem(stem).expect("LLVM has the intrinsic");
    declare_instance(module, known, signature).expect("the types fit the intrinsic")
}

/// The declaration of an intrinsic with this function type, if it can have that.
pub fn declare_instance(module: &Module, known: &IntrinsicSignature, signature: Type) -> Option<GlobalId> {
    let cx = &module.cx;
    let name = cx.symbol(known.name_for(cx, signature)?);
    Some(module.declare(name, || Global::declaration(cx, name, signature, known.attributes(cx, signature))))
}

/// The alignment that a call's site states for one argument.
pub fn param_align(cx: &Context, body: &Body, call: phinery_ir::Inst, index: usize) -> Align {
    let attrs = cx.attributes.param(cx.call_site(body[call].call_site()).attrs, index);
    attrs.int(Attr::Align).and_then(Align::new).unwrap_or(Align::ONE)
}
