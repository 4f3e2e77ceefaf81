//! What may be inlined where, and what the caller takes over from the callee.

use std::cell::RefCell;

use phinery_ir::{
    Attr, AttrList, AttrMask, AttrPlace, AttrSet, Attrs, Context, Inst, Intrinsic, Module, Opcode, TailKind,
};
use rustc_hash::FxHashMap;

use super::cost_of;
use crate::schedule::Done;
use crate::unit::Unit;

/// What the inliner needs to know of a callee that can be inlined at all.
pub(crate) struct Summary {
    pub cost: i32,
    pub size: usize,
    /// The bytes of its stack slots.
    pub frame: u64,
    pub is_straight: bool,
    /// How often the most travelled part of it has been copied within a large callee.
    pub nesting: u32,
    pub resumes: bool,
    pub has_landing_pads: bool,
    pub calls_indirectly: bool,
}

/// These change what the code means or how it is checked, so caller and callee must agree on them.
const MUST_AGREE: AttrMask = AttrMask::of(&[
    Attr::SanitizeAddress,
    Attr::SanitizeHwAddress,
    Attr::SanitizeMemTag,
    Attr::SanitizeMemory,
    Attr::SanitizeThread,
    Attr::SanitizeType,
    Attr::SanitizeNumericalStability,
    Attr::SafeStack,
    Attr::ShadowCallStack,
    Attr::NullPointerIsValid,
    Attr::NoProfile,
]);
const MUST_AGREE_STRINGS: [&[u8]; 6] = [
    b"target-cpu",
    b"denormal-fp-math",
    b"denormal-fp-math-f32",
    b"no-builtins",
    b"use-soft-float",
    b"sign-return-address",
];
/// The caller keeps one of these promises only if the callee makes it too.
const PROMISES: [&[u8]; 6] = [
    b"no-nans-fp-math",
    b"no-infs-fp-math",
    b"no-signed-zeros-fp-math",
    b"unsafe-fp-math",
    b"approx-func-fp-math",
    b"less-precise-fpmad",
];
const SPECIAL_PARAMETERS: AttrMask =
    AttrMask::of(&[Attr::InAlloca, Attr::Preallocated, Attr::SwiftError, Attr::SwiftAsync]);

impl Summary {
    pub fn of(unit: &Unit<'_>) -> Option<Self> {
        let (program, id, body) = (unit.program, unit.id, &*unit.body);
        let (cx, global) = (program.cx(), program.module.global(id));
        let function = global.as_function().filter(|function| function.gc.is_none() && function.prologue.is_none())?;
        let attrs = cx.attributes.function(function.attrs);
        let is_special = |index| cx.attributes.param(function.attrs, index).has_any(SPECIAL_PARAMETERS);
        if attrs.has_any(AttrMask::of(&[Attr::Naked, Attr::PresplitCoroutine, Attr::ReturnsTwice, Attr::OptNone]))
            || program.module.is_interposable(id)
            || cx.signature(global.value_type).variadic
            || (0..body.args().len()).any(is_special)
            || body.blocks().iter().any(|&block| body.address_label(block).is_some())
        {
            return None;
        }
        let is_straight = body.blocks().iter().all(|&block| body.succs(block).len() < 2);
        let mut summary = Self {
            cost: 0,
            size: body.inst_count(),
            frame: 0,
            is_straight,
            nesting: unit.nesting,
            resumes: false,
            has_landing_pads: false,
            calls_indirectly: false,
        };
        for inst in body.all_insts() {
            let row = &body[inst];
            summary.cost = summary.cost.saturating_add(cost_of(cx, body, inst));
            match row.op {
                Opcode::Alloca => {
                    let count = body
                        .as_int(row.first())
                        .filter(|_| body.block_of(inst) == body.entry() && !row.stack_slot().inalloca)?;
                    summary.frame =
                        summary.frame.saturating_add(cx.alloc_size(row.element_type())?.saturating_mul(count as u64));
                }
                Opcode::Resume => summary.resumes = true,
                Opcode::LandingPad => summary.has_landing_pads = true,
                Opcode::IndirectBr | Opcode::CallBr | Opcode::CatchSwitch | Opcode::CatchPad | Opcode::CleanupPad => {
                    return None;
                }
                op if op.is_call() && !row.intrinsic().is_pure() && !row.intrinsic().is_lifetime() => {
                    let call = program.call(body, inst);
                    summary.calls_indirectly |= call.callee.is_none();
                    let is_tied_to_frame = match call.intrinsic {
                        Intrinsic::LocalEscape | Intrinsic::VaStart => true,
                        Intrinsic::Unknown => {
                            call.callee.is_some_and(|callee| is_frame_intrinsic(program.module.name(callee)))
                        }
                        _ => false,
                    };
                    let has_bundles = !call.site.bundles.is_empty() && call.intrinsic != Intrinsic::Assume;
                    let is_unique = call.has(Attr::ReturnsTwice)
                        || call.has(Attr::NoDuplicate)
                        || call.site.tail == TailKind::MustTail;
                    if is_tied_to_frame || has_bundles || is_unique || call.callee == Some(id) {
                        return None;
                    }
                }
                _ => {}
            }
        }
        Some(summary)
    }
}

fn is_frame_intrinsic(name: &[u8]) -> bool {
    let prefixes: [&[u8]; 5] =
        [b"llvm.experimental.deoptimize", b"llvm.experimental.guard", b"llvm.icall.", b"llvm.coro.", b"llvm.eh."];
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

pub(super) fn allows(unit: &Unit<'_>, inst: Inst, callee: &Done, is_forced: bool) -> bool {
    let (cx, call) = (unit.cx(), unit.program.call(unit.body, inst));
    let convention = unit.program.module.global(callee.id).as_function().map(|function| function.convention);
    let is_refused =
        if is_forced { cx.attributes.function(call.site.attrs).has(Attr::NoInline) } else { call.has(Attr::NoInline) };
    let unwinds_to_funclet = unit.body.op(inst) == Opcode::Invoke
        && unit.body.op(unit.body.leader(unit.body.succs(unit.body.block_of(inst))[1])) != Opcode::LandingPad;
    let needs_personality = callee.summary.as_ref().is_some_and(|summary| summary.has_landing_pads || summary.resumes);
    !is_refused
        && !unwinds_to_funclet
        && call.site.tail != TailKind::MustTail
        && call.site.bundles.is_empty()
        && convention == Some(call.site.convention)
        && (!needs_personality || unit.personality.is_none() || unit.personality == callee.personality)
        && unit.scratch.pairings.of(unit.program.module, unit.attrs, callee.attrs).are_compatible
}

/// What the attributes of a caller and of a callee mean for each other.
#[derive(Clone, Copy)]
struct Pairing {
    are_compatible: bool,
    /// The caller may then inline calls that the callee could not.
    has_other_features: bool,
    merged: AttrSet,
}

/// A module has few different pairs, and their strings are slow to compare.
#[derive(Default)]
pub(crate) struct Pairings(RefCell<FxHashMap<(AttrSet, AttrSet), Pairing>>);

impl Pairings {
    fn of(&self, module: &Module, caller: AttrList, callee: AttrList) -> Pairing {
        let cx = &module.cx;
        let (caller, callee) =
            (cx.attributes.set_at(caller, AttrPlace::Function), cx.attributes.set_at(callee, AttrPlace::Function));
        *self.0.borrow_mut().entry((caller, callee)).or_insert_with(|| Pairing {
            are_compatible: caller == callee
                || are_compatible(module, cx.attributes.get(caller), cx.attributes.get(callee)),
            has_other_features: features(cx.attributes.get(caller)) != features(cx.attributes.get(callee)),
            merged: merge(cx, caller, cx.attributes.get(callee)),
        })
    }
}

fn features(attrs: &Attrs) -> &[u8] {
    attrs.string(b"target-features").unwrap_or_default()
}

/// What the code generator assumes of a target whatever the processor, and so a function need not list.
fn basic_features(triple: &[u8]) -> &'static [&'static [u8]] {
    match triple.split(|&byte| byte == b'-').next().unwrap_or_default() {
        b"x86_64" | b"amd64" => &[b"+sse", b"+sse2"],
        b"aarch64" | b"arm64" => &[b"+neon", b"+fp-armv8"],
        _ => &[],
    }
}

pub(super) fn are_compatible(module: &Module, caller: &Attrs, callee: &Attrs) -> bool {
    let list = |attrs| features(attrs).split(|&byte| byte == b',').filter(|feature| !feature.is_empty());
    let has_features = || {
        let bans_any = list(caller).any(|feature| feature.starts_with(b"-"));
        let is_basic = |wanted| !bans_any && basic_features(&module.triple).contains(&wanted);
        list(callee).all(|wanted| list(caller).any(|have| have == wanted) || is_basic(wanted))
            && list(caller)
                .filter(|feature| feature.starts_with(b"-"))
                .all(|banned| list(callee).any(|have| have == banned))
    };
    let builtins = |attrs| Attrs::strings(attrs).filter(|(key, _)| key.starts_with(b"no-builtin-"));
    caller.known().intersection(MUST_AGREE) == callee.known().intersection(MUST_AGREE)
        && MUST_AGREE_STRINGS.iter().all(|key| caller.string(key) == callee.string(key))
        && builtins(callee).all(|(key, _)| caller.string(key).is_some())
        && (features(caller) == features(callee) || has_features() && !passes_wide_vectors(callee))
}

/// How wide vectors are passed depends on the features, so the calls in such a body must keep theirs.
fn passes_wide_vectors(attrs: &Attrs) -> bool {
    vector_width(attrs).is_some_and(|width| width > 128) && !attrs.has(Attr::AlwaysInline)
}

fn vector_width(attrs: &Attrs) -> Option<u32> {
    std::str::from_utf8(attrs.string(b"min-legal-vector-width")?).ok()?.parse().ok()
}

pub(super) fn inherit(unit: &mut Unit<'_>, callee: &Done) {
    if callee.summary.as_ref().is_some_and(|summary| summary.has_landing_pads || summary.resumes) {
        unit.personality = unit.personality.or(callee.personality);
    }
    let Pairing { merged, has_other_features, .. } =
        unit.scratch.pairings.of(unit.program.module, unit.attrs, callee.attrs);
    // Its own caller may lack the features, so what they allow cannot wait for it.
    unit.has_openings |= has_other_features;
    unit.has_undecided_calls |= has_other_features;
    unit.is_merging &= !has_other_features;
    unit.attrs = unit.cx().attributes.with_set(unit.attrs, AttrPlace::Function, merged);
}

fn merge(cx: &Context, caller: AttrSet, inner: &Attrs) -> AttrSet {
    let outer = cx.attributes.get(caller);
    let protectors = [Attr::StackProtect, Attr::StackProtectStrong, Attr::StackProtectReq];
    let protection = |attrs: &Attrs| protectors.iter().rposition(|&attr| attrs.has(attr));
    let stronger = protection(inner).filter(|&level| protection(outer).is_some_and(|own| own < level));
    let gained = inner
        .known()
        .difference(outer.known())
        .intersection(AttrMask::of(&[Attr::NoImplicitFloat, Attr::SpeculativeLoadHardening]));
    let stops_promising = outer.has(Attr::MustProgress) && !inner.has(Attr::MustProgress);
    let is_broken = |key: &&[u8]| outer.string(key) == Some(b"true") && inner.string(key) != Some(b"true");
    let is_missing = |key: &&[u8]| outer.string(key).is_none() && inner.string(key).is_some();
    let needs: [&[u8]; 2] = [b"probe-stack", b"no-jump-tables"];
    let widens = vector_width(outer).is_some_and(|own| vector_width(inner).is_none_or(|width| width > own));
    cx.attributes.edit_set(caller, |attrs| {
        if let Some(level) = stronger {
            attrs.remove(AttrMask::of(&protectors));
            attrs.add(protectors[level]);
        }
        gained.iter().for_each(|attr| attrs.add(attr));
        if stops_promising {
            attrs.remove(Attr::MustProgress);
        }
        PROMISES.into_iter().filter(is_broken).for_each(|key| attrs.remove_string(key));
        for key in needs.into_iter().filter(is_missing).chain(widens.then_some(&b"min-legal-vector-width"[..])) {
            match inner.string(key) {
                Some(value) => attrs.set_string(key, value),
                None => attrs.remove_string(key),
            }
        }
    })
}
