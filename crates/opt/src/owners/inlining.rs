//! The Inlining owner: which attributes a caller and a callee must agree on, and which the caller takes over.

use std::cell::RefCell;

use phinery_ir::{Attr, AttrList, AttrMask, AttrPlace, AttrSet, Attrs, Context, Module};
use rustc_hash::FxHashMap;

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

/// What the attributes of a caller and of a callee mean for each other.
#[derive(Clone, Copy)]
pub(crate) struct Pairing {
    pub are_compatible: bool,
    /// The caller may then inline calls that the callee could not.
    pub has_other_features: bool,
    pub merged: AttrSet,
}

/// A module has few different pairs, and their strings are slow to compare.
#[derive(Default)]
pub(crate) struct Pairings(RefCell<FxHashMap<(AttrSet, AttrSet), Pairing>>);

impl Pairings {
    pub fn of(&self, module: &Module, caller: AttrList, callee: AttrList) -> Pairing {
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

pub(crate) fn are_compatible(module: &Module, caller: &Attrs, callee: &Attrs) -> bool {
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
