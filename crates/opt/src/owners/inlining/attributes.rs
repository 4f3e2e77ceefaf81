//! Which attributes a caller and a callee should agree on, and which the caller takes over.

use std::cell::RefCell;

use phinery_ir::{Attr, AttrList, AttrMask, AttrPlace, AttrSet, Attrs, Context};
use rustc_hash::FxHashMap;

use super::streaming::{self, Change};

/// These change how the code is checked or compiled, and a function has them for all its code or for none.
const TO_AGREE: AttrMask = AttrMask::of(&[
    Attr::SanitizeAddress,
    Attr::SanitizeAllocToken,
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
const STRINGS_TO_AGREE: [&[u8]; 8] = [
    b"branch-protection-pauth-lr",
    b"denormal-fp-math",
    b"denormal-fp-math-f32",
    b"no-builtins",
    b"sign-return-address",
    b"sign-return-address-key",
    b"use-sample-profile",
    b"use-soft-float",
];

/// Limits on what may be done with the callee's code. They are harmless for the caller's own.
const RESTRICTIONS: AttrMask =
    AttrMask::of(&[Attr::NoImplicitFloat, Attr::NullPointerIsValid, Attr::SpeculativeLoadHardening]);
const STRING_RESTRICTIONS: [&[u8]; 3] = [b"no-builtins", b"no-jump-tables", b"probe-stack"];
const ONE_BUILTIN: &[u8] = b"no-builtin-";

/// The caller keeps one of these promises only if the callee makes it too.
const PROMISES: [&[u8]; 6] = [
    b"no-nans-fp-math",
    b"no-infs-fp-math",
    b"no-signed-zeros-fp-math",
    b"unsafe-fp-math",
    b"approx-func-fp-math",
    b"less-precise-fpmad",
];

/// From the weakest to the strongest.
const PROTECTORS: [Attr; 3] = [Attr::StackProtect, Attr::StackProtectStrong, Attr::StackProtectReq];

const PROBE_SIZE: &[u8] = b"stack-probe-size";
const DEFAULT_PROBE_SIZE: u64 = 4096;
const VECTOR_WIDTH: &[u8] = b"min-legal-vector-width";

/// What the attributes of a caller and of a callee mean for each other.
#[derive(Clone, Copy)]
pub(super) struct Pairing {
    pub agrees: bool,
    pub has_other_features: bool,
    /// A pass of LLVM's is yet to put calls at the callee's entry and exit.
    pub awaits_hooks: bool,
    pub streaming: Change,
    /// The bytes that the callee's frame may have.
    pub max_frame: u64,
    pub merged: AttrSet,
}

/// A module has few different pairs, and their strings are slow to compare.
#[derive(Default)]
pub(crate) struct Pairings(RefCell<FxHashMap<(AttrSet, AttrSet), Pairing>>);

impl Pairings {
    pub(super) fn of(&self, cx: &Context, caller: AttrList, callee: AttrList) -> Pairing {
        let caller_set = cx.attributes.set_at(caller, AttrPlace::Function);
        let callee_set = cx.attributes.set_at(callee, AttrPlace::Function);
        *self.0.borrow_mut().entry((caller_set, callee_set)).or_insert_with(|| {
            let outer = cx.attributes.get(caller_set);
            let inner = cx.attributes.get(callee_set);
            let hooks: [&[u8]; 2] = [b"instrument-function-entry", b"instrument-function-exit"];
            Pairing {
                agrees: agree(outer, inner),
                has_other_features: differ_in_features(cx, caller, callee),
                awaits_hooks: hooks.iter().any(|key| inner.string(key).is_some()),
                streaming: streaming::change(outer, inner),
                max_frame: number(outer, b"inline-max-stacksize").unwrap_or(u64::MAX),
                merged: cx.attributes.edit_set(caller_set, |outer| merge(outer, inner)),
            }
        })
    }
}

pub(crate) fn differ_in_features(cx: &Context, first: AttrList, second: AttrList) -> bool {
    let differ_in = |key| cx.attributes.function(first).string(key) != cx.attributes.function(second).string(key);
    first != second && (differ_in(b"target-features") || differ_in(b"target-cpu"))
}

/// Should inlined code keep its own lines, or take the line of its call?
pub(crate) fn wants_inline_line_tables(caller: &Attrs) -> bool {
    caller.string(b"no-inline-line-tables").is_none()
}

fn number(attrs: &Attrs, key: &[u8]) -> Option<u64> {
    std::str::from_utf8(attrs.string(key)?).ok()?.parse().ok()
}

fn agree(caller: &Attrs, callee: &Attrs) -> bool {
    let mut banned_builtins = callee.strings().filter(|(key, _)| key.starts_with(ONE_BUILTIN));
    caller.known().intersection(TO_AGREE) == callee.known().intersection(TO_AGREE)
        && STRINGS_TO_AGREE.iter().all(|key| caller.string(key) == callee.string(key))
        && banned_builtins.all(|(key, _)| caller.string(key).is_some())
}

/// Makes the caller's attributes true of both bodies.
fn merge(caller: &mut Attrs, callee: &Attrs) {
    callee.known().intersection(RESTRICTIONS).iter().for_each(|attr| caller.add(attr));
    for (key, value) in callee.strings() {
        let is_restriction = STRING_RESTRICTIONS.contains(&key) || key.starts_with(ONE_BUILTIN);
        if is_restriction && caller.string(key).is_none_or(|own| own == b"false") {
            caller.set_string(key, value);
        }
    }

    if !callee.has(Attr::MustProgress) {
        caller.remove(Attr::MustProgress);
    }
    for key in PROMISES {
        if caller.string(key) == Some(b"true") && callee.string(key) != Some(b"true") {
            caller.remove_string(key);
        }
    }

    // A caller with no protector may run before the canary is set up, so it gets none.
    let protection = |attrs: &Attrs| PROTECTORS.iter().rposition(|&attr| attrs.has(attr));
    if let Some((own, wanted)) = protection(caller).zip(protection(callee)) {
        caller.remove(AttrMask::of(&PROTECTORS));
        caller.add(PROTECTORS[own.max(wanted)]);
    }

    // The callee's slots must not step over a guard that is as small as the callee expects.
    let probe_size = |attrs: &Attrs| number(attrs, PROBE_SIZE).unwrap_or(DEFAULT_PROBE_SIZE);
    if probe_size(callee) < probe_size(caller) {
        caller.set_string(PROBE_SIZE, probe_size(callee).to_string().as_bytes());
    }

    // Without this attribute, every width is legal.
    match (number(caller, VECTOR_WIDTH), number(callee, VECTOR_WIDTH)) {
        (Some(own), Some(wanted)) if own < wanted => caller.set_string(VECTOR_WIDTH, wanted.to_string().as_bytes()),
        (Some(_), None) => caller.remove_string(VECTOR_WIDTH),
        _ => {}
    }
}
