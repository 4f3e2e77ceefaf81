//! Which attributes of a function are known, and which are refused.

use phinery_ir::{Attr, AttrMask, Attrs};

use super::is_among;

const IDLE_ATTRIBUTES: &[&str] = &[
    "alloc-family",
    "alloc-variant-zeroed",
    "min-legal-vector-width",
    "prefer-vector-width",
    "tune-cpu",
    "no-trapping-math",
    "no-infs-fp-math",
    "no-nans-fp-math",
    "no-signed-zeros-fp-math",
    "unsafe-fp-math",
    "approx-func-fp-math",
    "less-precise-fpmad",
    "denormal-fp-math",
    "denormal-fp-math-f32",
    "reciprocal-estimates",
    "thunk",
    "modular-format",
    "correctly-rounded-divide-sqrt-fp-math",
    "no-stack-arg-probe",
    "no-inline-line-tables",
    "inline-max-stacksize",
    "function-inline-threshold",
    "function-inline-cost",
    "use-sample-profile",
    "nooutline",
    "uniform-work-group-size",
    "sample-profile-suffix-elision-policy",
    "no-frame-pointer-elim",
    "no-frame-pointer-elim-non-leaf",
];

const OBEYED_ATTRIBUTES: &[&str] = &[
    "target-cpu",
    "target-features",
    "frame-pointer",
    "stack-protector-buffer-size",
    "stack-probe-size",
    "disable-tail-calls",
    "no-jump-tables",
    "stackrealign",
    "warn-stack-size",
    "dontcall-error",
    "dontcall-warn",
    "implicit-section-name",
];

/// Attributes that are known with one value only.
const FIXED_ATTRIBUTES: &[(&str, &str)] = &[
    ("probe-stack", "inline-asm"),
    ("use-soft-float", "false"),
    ("zero-call-used-regs", "skip"),
    ("patchable-function-entry", "0"),
];

const REFUSED_ATTRIBUTES: AttrMask = AttrMask::of(&[
    Attr::SafeStack,
    Attr::ShadowCallStack,
    Attr::SpeculativeLoadHardening,
    Attr::FnRetThunkExtern,
    Attr::PresplitCoroutine,
    Attr::HybridPatchable,
    Attr::JumpTable,
    Attr::SanitizeMemTag,
]);

pub(super) fn check_attributes(attrs: &Attrs) -> Result<(), String> {
    if let Some(attr) = attrs.known().intersection(REFUSED_ATTRIBUTES).iter().next() {
        return Err(format!("the attribute `{}`", attr.name()));
    }
    let is_known = |&(key, value): &(&[u8], &[u8])| {
        is_among(OBEYED_ATTRIBUTES, key)
            || is_among(IDLE_ATTRIBUTES, key)
            || key.starts_with(b"no-builtin")
            || FIXED_ATTRIBUTES.iter().any(|(name, only)| name.as_bytes() == key && only.as_bytes() == value)
    };
    match attrs.strings().find(|attribute| !is_known(attribute)) {
        Some((key, b"")) => Err(format!("the attribute `\"{}\"`", key.escape_ascii())),
        Some((key, value)) => Err(format!("the attribute `\"{}\"=\"{}\"`", key.escape_ascii(), value.escape_ascii())),
        None => Ok(()),
    }
}
