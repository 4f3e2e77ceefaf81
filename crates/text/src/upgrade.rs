//! Brings what older versions of LLVM wrote up to date, as LLVM 22 does when it reads.
//!
//! An intrinsic's name, signature and attributes are LLVM's to decide. So each declaration gets the attributes in the
//! table and the name that its types spell, and where the signature has changed, each call gets the new arguments.

use phinery_ir::dwarf::op;
use phinery_ir::{
    Attr, AttrList, AttrPlace, AttrRange, AttrSet, Body, CallSiteData, Context, DataLayout, DebugKind, Function,
    Global, GlobalId, GlobalKind, Inst, IntrinsicSignature, Md, Module, Opcode, Payload, Places, Row, Type, Value,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::read::{Cursor, Parser, Symbols};

/// The record that replaced the intrinsic `name`.
pub fn record_kind(name: &[u8]) -> Option<DebugKind> {
    Some(match name.strip_prefix(b"llvm.dbg.")? {
        b"value" | b"addr" => DebugKind::Value,
        b"declare" => DebugKind::Declare,
        b"assign" => DebugKind::Assign,
        b"label" => DebugKind::Label,
        _ => return None,
    })
}

/// The expression that reads the memory that `expression` describes.
pub fn dereferenced(cx: &Context, expression: Md) -> Md {
    let Some(words) = cx.metadata.as_expression(expression) else { return expression };
    let (body, fragment) = words.split_at(words.len() - cx.metadata.fragment(expression).map_or(0, |_| 3));
    cx.metadata.expression(&[body, &[op::DEREF], fragment].concat())
}

/// A `!tbaa` tag in the form with a base type, an access type and an offset.
pub fn access_tag(cx: &Context, tag: Md) -> Md {
    let store = &cx.metadata;
    let zero = || store.constant(cx.zero_const(Type::I64)).into();
    match store.as_tuple(tag) {
        None | Some([]) => tag,
        Some([base, _, _, ..]) if base.expand().is_some_and(Md::is_node) => tag,
        Some(&[name, parent, is_constant]) => {
            let scalar = store.tuple([name, parent]).into();
            store.tuple([scalar, scalar, zero(), is_constant])
        }
        Some(_) => store.tuple([tag.into(), tag.into(), zero()]),
    }
}

/// Gives a module that has its triple the data layout `text`.
pub fn set_data_layout(module: &mut Module, text: &[u8]) -> Result<(), String> {
    module.data_layout = String::from_utf8_lossy(text).into_owned();
    let in_force = if text.is_empty() { implied_data_layout(&module.triple) } else { &module.data_layout };
    module.cx.layout = DataLayout::parse(in_force).map_err(|error| format!("invalid data layout: {error}"))?;
    Ok(())
}

/// The layout that LLVM's tools assume for a module that has a target and no data layout.
fn implied_data_layout(triple: &[u8]) -> &'static str {
    let mut parts = triple.split(|&byte| byte == b'-');
    match parts.next().unwrap_or_default() {
        b"x86_64" | b"amd64" => "e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128",
        [b'i', b'3'..=b'6', b'8', b'6'] => {
            match parts.find(|part| part.starts_with(b"win") || part.starts_with(b"darwin")) {
                Some([b'w', ..]) => "e-p:32:32-i64:64-i128:128-f80:128-n8:16:32-a:0:32-S32",
                Some(_) => "e-p:32:32-i128:128-f64:32:64-f80:128-n8:16:32-S128",
                None => "e-p:32:32-i128:128-f64:32:64-f80:32-n8:16:32-S128",
            }
        }
        b"aarch64" | b"arm64" | b"riscv64" | b"loongarch64" | b"powerpc64le" | b"wasm64" => "e-i64:64-i128:128-n32:64",
        b"powerpc64" | b"aarch64_be" => "E-i64:64-i128:128-n32:64",
        b"s390x" => "E-i1:8:16-i8:8:16-i64:64-f128:64-v128:64-a:8:16-n32:64",
        b"wasm32" => "e-p:32:32-i64:64-i128:128-n32:64-S128",
        b"riscv32" => "e-p:32:32-i64:64-n32-S128",
        name if name.starts_with(b"armv") || name.starts_with(b"thumbv") => {
            "e-p:32:32-i64:64-v128:64:128-a:0:32-n32-S64"
        }
        _ => "",
    }
}

/// How the arguments of an intrinsic have changed.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    None,
    /// This argument is gone.
    Drop(usize),
    /// This argument is gone, and has become the `align` attribute of these others.
    Alignment(usize, &'static [usize]),
    /// There are now this many, and the new ones are zeros of this type.
    Pad(usize, Type),
}

impl Change {
    fn of(stem: &str, count: usize) -> Self {
        match (stem, count) {
            ("lifetime.start" | "lifetime.end", 2) => Self::Drop(0),
            ("memcpy" | "memmove", 5) => Self::Alignment(3, &[0, 1]),
            ("memset", 5) => Self::Alignment(3, &[0]),
            ("masked.load" | "masked.gather", 4) => Self::Alignment(1, &[0]),
            ("masked.store" | "masked.scatter", 4) => Self::Alignment(2, &[1]),
            ("ctlz" | "cttz", 1) => Self::Pad(2, Type::I1),
            ("objectsize", 2 | 3) => Self::Pad(4, Type::I1),
            ("var.annotation" | "ptr.annotation", 4) => Self::Pad(5, Type::PTR),
            ("coro.end", 2) => Self::Pad(3, Type::TOKEN),
            _ => Self::None,
        }
    }

    fn apply<T: Clone>(self, list: &mut Vec<T>, padding: impl FnOnce(Type) -> T) {
        match self {
            Self::Drop(index) | Self::Alignment(index, _) if index < list.len() => drop(list.remove(index)),
            Self::Pad(count, ty) => list.resize(count, padding(ty)),
            _ => {}
        }
    }
}

/// An intrinsic's declaration as LLVM 22 has it, and how calls must change to fit it.
fn current_declaration(module: &Module, name: &[u8], old: Type) -> Result<(Global, Change), String> {
    let cx = &module.cx;
    // The vector reductions and a few others have since lost the word `experimental`.
    let graduated = name.strip_prefix(b"llvm.experimental.").map(|rest| [b"llvm.", rest].concat());
    let graduated = graduated.filter(|name| name.starts_with(b"llvm.vector.") || name.starts_with(b"llvm.stepvector"));
    let known = IntrinsicSignature::of_name(name).or_else(|| IntrinsicSignature::of_name(&graduated?));
    let known = known.ok_or("this intrinsic is not declared, and phinery does not know its signature")?;

    let old = cx.signature(old);
    let change = Change::of(known.stem, old.params.len());
    let mut params = old.params.to_vec();
    change.apply(&mut params, |ty| ty);
    let result = old.result;
    let signature = cx.function_type(result, &params, old.variadic);
    let mangled = known.mangled_name(cx, &known.overloads(cx, signature)?);
    let function = Function { attrs: attributes(module, &known, result), ..Function::default() };
    let mut global =
        Global::new(cx.symbol(mangled.as_deref().unwrap_or(name)), signature, GlobalKind::Function(function));
    global.address_space = cx.layout.program_address_space();
    Ok((global, change))
}

fn attributes(module: &Module, known: &IntrinsicSignature, result: Type) -> AttrList {
    let cx = &module.cx;
    let symbols = Symbols::default();
    let parser = |text: &'static str| Parser::new(Cursor::new(text.as_bytes(), 0), module, &symbols);
    let mut sets = known.slots().map(|(_, text)| match (text, cx.lane_type(result).int_width()) {
        ("", _) => AttrSet::EMPTY,
        ("sign-range", Some(bits)) => cx.attributes.edit_set(AttrSet::EMPTY, |attrs| {
            let [start, end] = [-1, 2].map(|bound| crate::read::wrap(bound.into(), bits));
            attrs.set(Attr::Range, Payload::Range(AttrRange { bits, start, end }.into()));
        }),
        _ => parser(text).value_attrs(Places::PARAM).expect("the table is valid"),
    });
    let function = parser(known.function_attrs).function_attrs().expect("the table is valid");
    cx.attributes.list(function, sets.next().unwrap_or_default(), &sets.collect::<Vec<_>>())
}

fn belongs_to_target(intrinsic: &[u8]) -> bool {
    const TARGETS: &str =
        "aarch64 amdgcn arm bpf dx hexagon loongarch mips nvvm ppc r600 riscv s390 spv ve wasm x86 xcore";
    intrinsic
        .split(|&byte| byte == b'.')
        .nth(1)
        .is_some_and(|part| TARGETS.split(' ').any(|target| target.as_bytes() == part))
}

/// Declares an intrinsic that is called with `signature` and has no declaration.
pub fn declare_intrinsic(module: &Module, name: &[u8], signature: Type) -> Result<GlobalId, String> {
    let global = match current_declaration(module, name, signature) {
        Ok((global, Change::None)) => global,
        Err(message) if !belongs_to_target(name) => return Err(message),
        // `module` finishes an upgrade. A target's own intrinsics are taken on trust.
        _ => Global::new(module.cx.symbol(name), signature, GlobalKind::Function(Function::default())),
    };
    Ok(module.declare(global.name, || global))
}

/// Notes what the module's flags mean for its definitions.
pub fn read_flags(module: &mut Module) {
    let flag = module.flag(b"SemanticInterposition").and_then(|value| module.cx.metadata.as_const(value));
    module.semantic_interposition = flag.is_some_and(|value| !module.cx.constant(value).kind.is_zero());
}

/// Upgrades the module's intrinsics and the calls to them.
pub fn module(module: &mut Module) {
    read_flags(module);
    let mut replacements = FxHashMap::default();
    let is_intrinsic = |&id: &GlobalId| {
        module.name(id).starts_with(b"llvm.")
            && module.global(id).as_function().is_some()
            && module.global(id).is_declaration()
    };
    for id in module.globals().iter().copied().filter(is_intrinsic).collect::<Vec<_>>() {
        let name = module.global(id).name;
        let old = module.global(id).value_type;
        if record_kind(module.name(id)).is_some() {
            replacements.insert(id, None);
            continue;
        }
        // The verifier refuses a declaration that fits no version.
        let Ok((current, change)) = current_declaration(module, module.name(id), old) else { continue };
        if (current.name, current.value_type) == (name, old) {
            if let (Some(function), GlobalKind::Function(known)) =
                (module.global_mut(id).as_function_mut(), current.kind)
            {
                function.attrs = known.attrs;
            }
            continue;
        }
        let renamed = Global { name: phinery_ir::Symbol::EMPTY, ..module.global(id).clone() };
        module.set_global(id, renamed);
        let new = match module.find_symbol(current.name) {
            Some(existing) if module.global(existing).value_type == current.value_type => existing,
            _ => module.add_global(current),
        };
        replacements.insert(id, Some((new, change)));
    }
    if replacements.values().any(Option::is_some) {
        let ids = module.globals().to_vec();
        let mut bodies: Vec<_> = ids.into_iter().filter_map(|id| Some((id, module.lend_body(id)?))).collect();
        bodies.par_iter_mut().for_each(|(_, body)| redirect_calls(module, body, &replacements));
        bodies.into_iter().for_each(|(id, body)| module.set_body(id, body));
    }
    if !replacements.is_empty() {
        module.retain_globals(|id, _| !replacements.contains_key(&id));
    }
}

fn redirect_calls(module: &Module, body: &mut Body, replacements: &FxHashMap<GlobalId, Option<(GlobalId, Change)>>) {
    let calls: Vec<Inst> = body.all_insts().filter(|&inst| body.op(inst).is_call()).collect();
    for call in calls {
        let Some(old) = body.direct_callee(call) else { continue };
        if let Some(&Some((new, change))) = replacements.get(&old)
            && module.cx.call_site(body[call].call_site()).signature == module.global(old).value_type
            && body.call_args(&module.cx, call).len() >= module.cx.signature(module.global(old).value_type).params.len()
        {
            redirect_call(module, body, call, new, change);
        }
    }
    body.tidy();
}

fn redirect_call(module: &Module, body: &mut Body, call: Inst, callee: GlobalId, change: Change) {
    let cx = &module.cx;
    let old = body[call];
    let global = module.global(callee);
    let store = &cx.attributes;
    let site = cx.call_site(old.call_site());
    let mut args = body.call_args(cx, call).to_vec();
    let bundled = body.operands(call)[1 + args.len()..].to_vec();
    let mut sets: Vec<_> = (0..args.len()).map(|index| store.set_at(site.attrs, AttrPlace::Param(index))).collect();
    if let Change::Alignment(index, pointers) = change
        && let Some(bytes) = body.as_int(args[index]).filter(|bytes| bytes.is_power_of_two())
    {
        pointers
            .iter()
            .for_each(|&at| sets[at] = store.edit_set(sets[at], |attrs| attrs.set_int(Attr::Align, bytes as u64)));
    }
    change.apply(&mut sets, |_| AttrSet::EMPTY);
    change.apply(&mut args, |ty| body.zero(cx, ty));

    let intrinsic = global.as_function().map_or(old.intrinsic(), |function| function.intrinsic);
    if intrinsic.is_lifetime() {
        // A lifetime marker must now name a stack slot itself. Without the marker, the slot simply lives longer.
        args[0] = without_casts(body, args[0]);
        if body.op(args[0]) != Opcode::Alloca || body.ty(args[0]) != cx.signature(global.value_type).params[0] {
            return body.remove(call);
        }
    }
    let [function, ret] = [AttrPlace::Function, AttrPlace::Return].map(|place| store.set_at(site.attrs, place));
    let site = match change {
        Change::Drop(_) | Change::Pad(..) => {
            CallSiteData { bundles: site.bundles.clone(), ..CallSiteData::plain(global.value_type) }
        }
        _ => CallSiteData { signature: global.value_type, attrs: store.list(function, ret, &sets), ..site.clone() },
    };
    let row = Row::call(old.op, cx.signature(site.signature).result, cx.intern_call_site(site), intrinsic);
    let operands = [&[body.global(callee, global.pointer_type())], &args[..], &bundled].concat();
    body[call] = body.with_operands(row.with_flags(old.flags), &operands);
}

fn without_casts(body: &Body, mut pointer: Value) -> Value {
    /// Unreachable code can cast a value to itself.
    const MOST_CASTS: usize = 16;
    for _ in 0..MOST_CASTS {
        let Some(inst) = body.as_inst(pointer) else { break };
        match (body.op(inst), body.operands(inst)) {
            (Opcode::BitCast, &[source]) => pointer = source,
            (Opcode::Gep, [base, indices @ ..]) if indices.iter().all(|&index| body.as_int(index) == Some(0)) => {
                pointer = *base
            }
            _ => break,
        }
    }
    pointer
}
