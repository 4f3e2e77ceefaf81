//! What a module's target and flags ask of the code.

use phinery_ir::Module;

use super::is_among;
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
    "StrictVTablePointers",
    "StrictVTablePointersRequirement",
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
    pub(super) probe_interval: u64,
    pub(super) probes_stack: bool,
}

/// The value of a module flag that is a number.
pub fn flag_number(module: &Module, name: &str) -> Option<u128> {
    module.cx.int_in_metadata(module.flag(name.as_bytes())?)
}

impl<'a> Unit<'a> {
    pub fn new(module: &Module, options: &'a Options<'a>) -> Result<Self, String> {
        /// Where the C library keeps the stack protector's secret in a thread's control block.
        const GUARD_OFFSET: i32 = 0x28;
        const PAGE_SIZE: u64 = 4096;
        check_target(module)?;
        check_flags(module)?;
        let metadata = &module.cx.metadata;
        let is_set = |name| flag_number(module, name).is_some_and(|number| number != 0);
        let text = |name: &str| module.flag(name.as_bytes()).and_then(|flag| metadata.as_string(flag));
        let segment = if text("stack-protector-guard-reg") == Some(b"gs") { Segment::Gs } else { Segment::Fs };
        let offset = flag_number(module, "stack-protector-guard-offset").map_or(GUARD_OFFSET, |offset| offset as i32);
        let is_position_independent = options.relocation_model == RelocationModel::Pic;
        Ok(Self {
            options,
            is_position_independent,
            may_be_shared_library: is_position_independent && !is_set("PIE Level"),
            library_uses_got: is_set("RtLibUseGOT"),
            protects_branches: is_set("cf-protection-branch"),
            protects_returns: is_set("cf-protection-return"),
            probe_interval: flag_number(module, "stack-probe-size").map_or(PAGE_SIZE, |bytes| bytes as u64),
            probes_stack: text("probe-stack").is_some(),
            guard: if text("stack-protector-guard") == Some(b"global") {
                Guard::Global
            } else {
                Guard::InSegment(segment, offset)
            },
        })
    }
}

/// A flag that is not known may still be zero, which asks for nothing.
fn check_flags(module: &Module) -> Result<(), String> {
    const SMALL_CODE_MODEL: u128 = 1;
    let metadata = &module.cx.metadata;
    for &flag in module.named_nodes(b"llvm.module.flags") {
        // A flag is its rule for merging, its name and its value.
        let name = metadata.operand(flag, 1).and_then(|name| metadata.as_string(name)).unwrap_or_default();
        let number = metadata.operand(flag, 2).and_then(|value| module.cx.int_in_metadata(value));
        if name == b"Code Model" {
            if number != Some(SMALL_CODE_MODEL) {
                return Err("a code model other than the small one".into());
            }
        } else if !is_among(IDLE_FLAGS, name) && !is_among(OBEYED_FLAGS, name) && number != Some(0) {
            return Err(format!("the module flag `{}`", name.escape_ascii()));
        }
    }
    Ok(())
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
