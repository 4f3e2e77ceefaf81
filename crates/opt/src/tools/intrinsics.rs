//! Makes calls to intrinsics, and declares them as they are needed.

use phinery_ir::{
    Align, Attr, AttrList, AttrPlace, Body, CallSite, CallSiteData, Captures, Context, Global, GlobalId, Intrinsic,
    IntrinsicSignature, MemoryEffects, MemoryKind, ModRef, Module, Opcode, Row, Type, Value,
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
        let (callee, site) = *entry.or_insert_with_key(|(_, _, params)| declare(module, intrinsic, ty, params));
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
    let (stem, result, access, args) = match stored {
        Some(stored) => ("masked.store", Type::VOID, ModRef::WRITE, [stored, pointer, mask]),
        None => ("masked.load", ty, ModRef::READ, [pointer, mask, body.poison(ty)]),
    };
    let params = args.map(|arg| body.ty(arg));
    let signature = cx.function_type(result, &params, false);
    let callee = declare_as(module, stem, signature, || {
        cx.attributes.edit(attributes(cx, Intrinsic::Unknown, &params), AttrPlace::Function, |attrs| {
            attrs.set_memory(MemoryEffects::only(MemoryKind::Argument, access));
        })
    });
    let callee = body.global(callee, module.global(callee).pointer_type());
    let call = Row::call(Opcode::Call, result, cx.intern_call_site(CallSiteData::plain(signature)), Intrinsic::Unknown);
    body.with_operands(call, &[&[callee], &args[..]].concat())
}

fn declare(module: &Module, intrinsic: Intrinsic, result: Type, params: &[Type]) -> (GlobalId, CallSite) {
    let cx = &module.cx;
    let signature = cx.function_type(result, params, false);
    let callee = declare_as(module, intrinsic.name(), signature, || attributes(cx, intrinsic, params));
    (callee, cx.intern_call_site(CallSiteData::plain(signature)))
}

fn declare_as(module: &Module, stem: &str, signature: Type, attrs: impl FnOnce() -> AttrList) -> GlobalId {
    let cx = &module.cx;
    let name = IntrinsicSignature::of_stem(stem).and_then(|known| known.name_for(cx, signature));
    let name = cx.symbol(name.expect("the types fit the intrinsic"));
    module.declare(name, || Global::declaration(cx, name, signature, attrs()))
}

fn attributes(cx: &Context, intrinsic: Intrinsic, params: &[Type]) -> AttrList {
    let mut list = cx.attributes.edit(AttrList::EMPTY, AttrPlace::Function, |attrs| {
        [Attr::NoCallback, Attr::NoFree, Attr::NoUnwind, Attr::WillReturn].into_iter().for_each(|attr| attrs.add(attr));
        attrs.set_memory(match intrinsic {
            _ if intrinsic.is_pure() => MemoryEffects::NONE,
            Intrinsic::Assume => MemoryEffects::only(MemoryKind::Inaccessible, ModRef::WRITE),
            Intrinsic::StackSave | Intrinsic::StackRestore => MemoryEffects::ANY,
            _ => MemoryEffects::only(MemoryKind::Argument, ModRef::all()),
        });
    });
    for (index, _) in params.iter().enumerate().filter(|(_, ty)| ty.is_pointer() && !intrinsic.is_pure()) {
        list = cx.attributes.edit(list, AttrPlace::Param(index), |attrs| attrs.set_captures(Captures::NONE));
    }
    list
}

/// The alignment that a call's site states for one argument.
pub fn param_align(cx: &Context, body: &Body, call: phinery_ir::Inst, index: usize) -> Align {
    let attrs = cx.attributes.param(cx.call_site(body[call].call_site()).attrs, index);
    attrs.int(Attr::Align).and_then(Align::new).unwrap_or(Align::ONE)
}
