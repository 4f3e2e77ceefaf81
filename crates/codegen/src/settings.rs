//! What a module's flags and a function's attributes ask of the code.
//!
//! Each is either obeyed, or listed as having no bearing on the code. Anything else is refused, since it may ask for a
//! protection that would otherwise be silently missing.

use phinery_ir::{Attr, AttrMask, Attrs, ConstKind, GlobalId, Md, Module};
use phinery_x86::{Features, Reg, RegSet};

use crate::low::Segment;
use crate::{Options, RelocationModel};

const IDLE_FLAGS: &[&str] = &[
    "wchar_size",
    "PIC Level",
    "Dwarf Version",
    "Debug Info Version",
    "SemanticInterposition",
    "direct-access-external-data",
    "EnableSplitLTOUnit",
    "ThinLTO",
    "UnifiedLTO",
    "LTOPostLink",
    "Virtual Function Elim",
    "ProfileSummary",
    "CG Profile",
    "debug-info-assignment-tracking",
    "openmp",
    "MaxTLSAlign",
    "Large Data Threshold",
    "SkipRaxSetup",
    "uwtable",
    "frame-pointer",
    "cf-branch-label-scheme",
    "CFI Canonical Jump Tables",
    "cfi-normalize-integers",
    "SDK Version",
];

const OBEYED_FLAGS: &[&str] = &[
    "PIE Level",
    "RtLibUseGOT",
    "cf-protection-branch",
    "cf-protection-return",
    "stack-protector-guard",
    "stack-protector-guard-reg",
    "stack-protector-guard-offset",
    "probe-stack",
    "stack-probe-size",
];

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

/// What every processor here has. Code without it passes floats differently.
const BASIC_FEATURES: &[&str] = &["x87", "sse", "sse2"];

/// The starts of the names of features that only permit instructions, or tune their choice.
const PERMITTING_FEATURES: &[&str] = &[
    "64bit",
    "cmov",
    "cx8",
    "fxsr",
    "mmx",
    "3dnow",
    "nopl",
    "sahf",
    "xsave",
    "fsgsbase",
    "invpcid",
    "clflushopt",
    "clwb",
    "clzero",
    "cldemote",
    "mwaitx",
    "pku",
    "rdpid",
    "rdpru",
    "wbnoinvd",
    "sse4a",
    "fma4",
    "xop",
    "tbm",
    "lwp",
    "rtm",
    "hle",
    "sgx",
    "shstk",
    "gfni",
    "avx",
    "evex512",
    "amx-",
    "sha512",
    "sm3",
    "sm4",
    "movdir",
    "movrs",
    "ptwrite",
    "pconfig",
    "enqcmd",
    "serialize",
    "tsxldtrk",
    "uintr",
    "hreset",
    "kl",
    "widekl",
    "waitpkg",
    "cmpccxadd",
    "prefetch",
    "raoint",
    "usermsr",
    "egpr",
    "push2pop2",
    "ppx",
    "ndd",
    "ccmp",
    "nf",
    "cf",
    "zu",
    "ermsb",
    "fsrm",
    "fast-",
    "slow-",
    "prefer-",
    "macrofusion",
    "branchfusion",
    "vzeroupper",
    "idivq-to-divl",
    "idivl-to-divb",
    "sse-unaligned-mem",
    "false-deps-",
];

/// Where the stack protector's secret is.
#[derive(Clone, Copy)]
pub enum Guard {
    InSegment(Segment, i32),
    Global,
}

/// What holds for a whole module.
pub struct Unit<'a> {
    pub options: &'a Options<'a>,
    pub is_position_independent: bool,
    pub may_be_shared_library: bool,
    pub library_uses_got: bool,
    pub protects_branches: bool,
    pub protects_returns: bool,
    pub guard: Guard,
    /// How far apart the stack is probed in a function that does not say.
    probe_interval: u64,
    probes_stack: bool,
}

fn is_among(names: &[&str], name: &[u8]) -> bool {
    names.iter().any(|known| known.as_bytes() == name)
}

/// The value of a module flag that is a number.
pub fn flag_number(module: &Module, name: &str) -> Option<u128> {
    number_of(module, module.flag(name.as_bytes())?)
}

fn number_of(module: &Module, flag: Md) -> Option<u128> {
    if let ConstKind::Int(number) = module.cx.constant(module.cx.metadata.as_const(flag)?).kind {
        Some(number)
    } else {
        None
    }
}

impl<'a> Unit<'a> {
    pub fn new(module: &Module, options: &'a Options<'a>) -> Result<Self, String> {
        const SMALL_CODE_MODEL: u128 = 1;
        check_target(module)?;
        let metadata = &module.cx.metadata;
        for &flag in module.named_nodes(b"llvm.module.flags") {
            let name = metadata.operand(flag, 1).and_then(|name| metadata.as_string(name)).unwrap_or_default();
            let number = metadata.operand(flag, 2).and_then(|value| number_of(module, value));
            if name == b"Code Model" && number != Some(SMALL_CODE_MODEL) {
                return Err("a code model other than the small one".into());
            }
            if !is_among(IDLE_FLAGS, name)
                && !is_among(OBEYED_FLAGS, name)
                && name != b"Code Model"
                && number != Some(0)
            {
                return Err(format!("the module flag `{}`", name.escape_ascii()));
            }
        }
        let is_set = |name| flag_number(module, name).is_some_and(|number| number != 0);
        let text = |name: &str| module.flag(name.as_bytes()).and_then(|flag| metadata.as_string(flag));
        let segment = if text("stack-protector-guard-reg") == Some(b"gs") { Segment::Gs } else { Segment::Fs };
        let offset = flag_number(module, "stack-protector-guard-offset").map_or(0x28, |offset| offset as i32);
        let is_position_independent = options.relocation_model == RelocationModel::Pic;
        Ok(Self {
            options,
            is_position_independent,
            may_be_shared_library: is_position_independent && !is_set("PIE Level"),
            library_uses_got: is_set("RtLibUseGOT"),
            protects_branches: is_set("cf-protection-branch"),
            protects_returns: is_set("cf-protection-return"),
            probe_interval: flag_number(module, "stack-probe-size").map_or(4096, |bytes| bytes as u64),
            probes_stack: text("probe-stack").is_some(),
            guard: if text("stack-protector-guard") == Some(b"global") {
                Guard::Global
            } else {
                Guard::InSegment(segment, offset)
            },
        })
    }
}

/// Does the code generator serve this target?
pub fn is_for(triple: &str) -> bool {
    let mut parts = triple.split('-');
    matches!(parts.next(), Some("x86_64" | "amd64"))
        && parts.any(|part| part == "linux")
        && !triple.ends_with("x32")
        && !triple.contains("android")
}

/// A module that names no target is for this one. Its layout must then agree on all that the code depends on.
fn check_target(module: &Module) -> Result<(), String> {
    let triple = String::from_utf8_lossy(&module.triple);
    if !triple.is_empty() && !is_for(&triple) {
        return Err(format!("for the target `{triple}`"));
    }
    let layout = &module.cx.layout;
    if layout.is_big_endian()
        || layout.pointer_width(0) != 64
        || layout.index_width(0) != 64
        || layout.alloca_address_space() != 0
    {
        return Err(format!("with the data layout `{}`", module.data_layout));
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FramePointer {
    Optional,
    /// `rbp` is not allocated, but need not point to the frame.
    Reserved,
    UnlessLeaf,
    Always,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protector {
    None,
    /// For large arrays of characters, and dynamic allocations.
    Basic,
    /// For any array, and any variable whose address is taken.
    Strong,
    Required,
}

/// What holds for one function.
pub struct Settings<'a> {
    pub unit: &'a Unit<'a>,
    pub attrs: &'a Attrs,
    pub features: Features,
    pub optimizes: bool,
    /// Whether a debugger is told of its variables.
    pub has_variables: bool,
    pub prefers_size: bool,
    pub minimizes_size: bool,
    pub avoids_vectors: bool,
    pub is_naked: bool,
    pub is_strict: bool,
    pub makes_tail_calls: bool,
    pub uses_jump_tables: bool,
    pub callee_saved: RegSet,
    pub frame_pointer: FramePointer,
    pub protector: Protector,
    pub protected_buffer_size: u64,
    pub probe_interval: Option<u64>,
}

impl<'a> Settings<'a> {
    pub fn new(module: &'a Module, id: GlobalId, unit: &'a Unit<'a>) -> Result<Self, String> {
        let function = module.global(id).as_function().expect("a function");
        let attrs = module.cx.attributes.function(function.attrs);
        check_attributes(attrs)?;
        if function.gc.is_some() {
            return Err("a garbage collector".into());
        }
        let is_true = |key: &[u8]| attrs.string(key) == Some(b"true");
        let optimizes = unit.options.optimizes && !attrs.has(Attr::OptNone);
        let protectors = [
            (Attr::StackProtectReq, Protector::Required),
            (Attr::StackProtectStrong, Protector::Strong),
            (Attr::StackProtect, Protector::Basic),
        ];
        let protector = protectors.into_iter().find(|&(attr, _)| attrs.has(attr) && !attrs.has(Attr::Naked));
        let probes_stack = unit.probes_stack || attrs.string(b"probe-stack").is_some();
        let probe_interval = number_in(attrs, b"stack-probe-size").unwrap_or(unit.probe_interval);
        Ok(Self {
            unit,
            attrs,
            features: features_of(attrs, unit.options)?,
            optimizes,
            has_variables: module.body(id).is_some_and(|body| body.has_records()),
            prefers_size: attrs.has(Attr::OptSize) || attrs.has(Attr::MinSize),
            minimizes_size: attrs.has(Attr::MinSize),
            avoids_vectors: attrs.has(Attr::NoImplicitFloat),
            is_naked: attrs.has(Attr::Naked),
            is_strict: attrs.has(Attr::StrictFp),
            makes_tail_calls: !is_true(b"disable-tail-calls"),
            uses_jump_tables: !is_true(b"no-jump-tables"),
            callee_saved: crate::prepare::callee_saved(function.convention)?,
            frame_pointer: match attrs.string(b"frame-pointer") {
                Some(b"all") => FramePointer::Always,
                Some(b"non-leaf" | b"non-leaf-no-reserve") => FramePointer::UnlessLeaf,
                Some(b"reserved") => FramePointer::Reserved,
                _ => FramePointer::Optional,
            },
            protector: protector.map_or(Protector::None, |(_, protector)| protector),
            protected_buffer_size: number_in(attrs, b"stack-protector-buffer-size").unwrap_or(8),
            probe_interval: probes_stack.then_some((probe_interval & !15).clamp(16, 1 << 30)),
        })
    }

    pub fn forbids_builtin(&self, name: &[u8]) -> bool {
        self.attrs.string(b"no-builtins").is_some() || self.attrs.string(&[b"no-builtin-", name].concat()).is_some()
    }

    pub fn number(&self, key: &[u8]) -> Option<u64> {
        number_in(self.attrs, key)
    }

    /// The registers that the function must give back as it got them.
    pub fn preserved(&self, result_registers: RegSet) -> RegSet {
        self.callee_saved.without(result_registers.with(Reg::RSP))
    }
}

fn number_in(attrs: &Attrs, key: &[u8]) -> Option<u64> {
    std::str::from_utf8(attrs.string(key)?).ok()?.parse().ok()
}

fn check_attributes(attrs: &Attrs) -> Result<(), String> {
    if let Some(attr) = attrs.known().intersection(REFUSED_ATTRIBUTES).iter().next() {
        return Err(format!("the attribute `{}`", attr.name()));
    }
    let is_known = |&(key, value): &(&[u8], &[u8])| {
        is_among(OBEYED_ATTRIBUTES, key)
            || is_among(IDLE_ATTRIBUTES, key)
            || key.starts_with(b"no-builtin")
            || FIXED_ATTRIBUTES.iter().any(|known| (known.0.as_bytes(), known.1.as_bytes()) == (key, value))
    };
    match attrs.strings().find(|attribute| !is_known(attribute)) {
        Some((key, b"")) => Err(format!("the attribute `\"{}\"`", key.escape_ascii())),
        Some((key, value)) => Err(format!("the attribute `\"{}\"=\"{}\"`", key.escape_ascii(), value.escape_ascii())),
        None => Ok(()),
    }
}

/// The function's own processor wins over the one in the options. Its features come before those of the options.
fn features_of(attrs: &Attrs, options: &Options<'_>) -> Result<Features, String> {
    let own = |key: &[u8]| attrs.string(key).and_then(|text| std::str::from_utf8(text).ok());
    let mut features = match own(b"target-cpu").or(options.processor).unwrap_or("x86-64") {
        "native" => Features::of_host(),
        name => Features::of_processor(name).ok_or_else(|| format!("for the processor `{name}`"))?,
    };
    for word in [own(b"target-features"), options.features]
        .into_iter()
        .flatten()
        .flat_map(|list| list.split(','))
        .filter(|word| !word.is_empty())
    {
        let name = word.trim_start_matches(['+', '-']);
        let is_off = word.starts_with('-');
        let is_known = || {
            Features::all().names().any(|known| known == name)
                || PERMITTING_FEATURES.iter().any(|known| name.starts_with(known))
        };
        if BASIC_FEATURES.contains(&name) == is_off && (is_off || !is_known()) {
            return Err(format!("the feature `{word}`"));
        }
        features = if is_off { features.disabling(name) } else { features.enabling(name) };
    }
    Ok(features)
}
