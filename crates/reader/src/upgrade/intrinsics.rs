//! Intrinsics, and the calls to them.
//!
//! An intrinsic's name, signature and attributes are LLVM's to decide. So each declaration gets the attributes in the
//! table and the name that its types spell, and where the signature has changed, each call gets the new arguments.

use phinery_ir::{
    Attr, AttrPlace, AttrSet, Body, CallSiteData, Function, Global, GlobalId, GlobalKind, Inst, IntrinsicSignature,
    Module, Opcode, Row, Symbol, Type, Value,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::metadata::record_kind;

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

/// What takes the place of a declaration that is out of date.
#[derive(Clone, Copy)]
enum Replacement {
    /// No call may be left, as when the readers have made debug records of them.
    Nothing,
    Intrinsic(GlobalId, Change),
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
    let signature = cx.function_type(old.result, &params, old.variadic);
    let mangled = known.mangled_name(cx, &known.overloads(cx, signature)?);
    let name = cx.symbol(mangled.as_deref().unwrap_or(name));
    Ok((Global::declaration(cx, name, signature, known.attributes(cx, signature)), change))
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
        // `all` finishes an upgrade. A target's own intrinsics are taken on trust.
        _ => Global::new(module.cx.symbol(name), signature, GlobalKind::Function(Function::default())),
    };
    Ok(module.declare(global.name, || global))
}

/// Upgrades the module's intrinsics and the calls to them.
pub(super) fn all(module: &mut Module) {
    let is_intrinsic = |&id: &GlobalId| {
        module.name(id).starts_with(b"llvm.")
            && module.global(id).as_function().is_some()
            && module.global(id).is_declaration()
    };
    let intrinsics: Vec<GlobalId> = module.globals().iter().copied().filter(is_intrinsic).collect();
    let mut replacements = FxHashMap::default();
    let mut outdated = Vec::new();
    for id in intrinsics {
        if record_kind(module.name(id)).is_some() {
            replacements.insert(id, Replacement::Nothing);
        } else if let Some((current, change)) = refresh(module, id) {
            outdated.push((id, current, change));
        }
    }
    // A new declaration may need the name of any old one, so they all give theirs up first.
    for &(id, ..) in &outdated {
        module.set_global(id, Global { name: Symbol::EMPTY, ..module.global(id).clone() });
    }
    for (id, current, change) in outdated {
        let signature = current.value_type;
        let new = module.find_symbol(current.name).unwrap_or_else(|| module.add_global(current));
        // Otherwise the name is taken by something ill-typed, and the verifier refuses the calls that are left.
        let fits = module.global(new).value_type == signature;
        replacements.insert(id, if fits { Replacement::Intrinsic(new, change) } else { Replacement::Nothing });
    }
    if replacements.values().any(|replacement| matches!(replacement, Replacement::Intrinsic(..))) {
        let ids = module.globals().to_vec();
        let mut bodies: Vec<_> = ids.into_iter().filter_map(|id| Some((id, module.lend_body(id)?))).collect();
        bodies.par_iter_mut().for_each(|(_, body)| redirect_calls(module, body, &replacements));
        bodies.into_iter().for_each(|(id, body)| module.set_body(id, body));
    }
    if !replacements.is_empty() {
        module.retain_globals(|id, _| !replacements.contains_key(&id));
    }
}

/// Gives a declaration its current attributes, or returns what replaces it if its name or its type has changed.
fn refresh(module: &mut Module, id: GlobalId) -> Option<(Global, Change)> {
    let old = module.global(id);
    // The verifier refuses a declaration that fits no version.
    let (current, change) = current_declaration(module, module.name(id), old.value_type).ok()?;
    if current.name != old.name || current.value_type != old.value_type {
        return Some((current, change));
    }
    module.global_mut(id).as_function_mut()?.attrs = current.as_function()?.attrs;
    None
}

fn redirect_calls(module: &Module, body: &mut Body, replacements: &FxHashMap<GlobalId, Replacement>) {
    let calls: Vec<Inst> = body.all_insts().filter(|&inst| body.op(inst).is_call()).collect();
    for call in calls {
        let Some(old) = body.direct_callee(call) else { continue };
        // The module is not verified yet, so a call need not fit its callee.
        if let Some(&Replacement::Intrinsic(new, change)) = replacements.get(&old)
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
    let (args, bundled) = site.split_operands(body.operands(call));
    let mut args = args.to_vec();
    let bundled = bundled.to_vec();
    let mut sets: Vec<_> = (0..args.len()).map(|index| store.set_at(site.attrs, AttrPlace::Param(index))).collect();
    if let Change::Alignment(index, pointers) = change
        && let Some(bytes) = body.as_int(args[index]).filter(|bytes| bytes.is_power_of_two())
    {
        for &pointer in pointers {
            sets[pointer] = store.edit_set(sets[pointer], |attrs| attrs.set_int(Attr::Align, bytes as u64));
        }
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
        // LLVM makes these calls afresh, without the attributes of the old ones.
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
