//! What a module's flags and a function's attributes ask of the code.
//!
//! Each is either obeyed, or listed as having no bearing on the code. Anything else is refused, since it may ask for a
//! protection that would otherwise be silently missing.

mod attributes;
mod features;
mod unit;

use phinery_ir::{Attr, Attrs, GlobalId, Module};
use phinery_x86::{Features, Prefixes, Reg, RegSet};

use attributes::check_attributes;
use features::features_of;
pub use unit::{Guard, Unit, flag_number, is_for};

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
            // Each step must keep the stack aligned, and fit an immediate.
            probe_interval: probes_stack.then_some((probe_interval & !15).clamp(16, 1 << 30)),
        })
    }

    pub fn forbids_builtin(&self, name: &[u8]) -> bool {
        self.attrs.string(b"no-builtins").is_some() || self.attrs.string(&[b"no-builtin-", name].concat()).is_some()
    }

    /// The largest frame that is not worth a warning.
    pub fn frame_size_limit(&self) -> Option<u64> {
        number_in(self.attrs, b"warn-stack-size")
    }

    /// What every instruction carries. With AVX that asks for the VEX twins, since mixing the two encodings is slow.
    #[inline]
    pub fn prefixes(&self) -> Prefixes {
        if self.features.contains(Features::AVX) { Prefixes::VEX } else { Prefixes::empty() }
    }

    /// The registers that the function must give back as it got them.
    pub fn preserved(&self, result_registers: RegSet) -> RegSet {
        self.callee_saved.without(result_registers.with(Reg::RSP))
    }
}

fn number_in(attrs: &Attrs, key: &[u8]) -> Option<u64> {
    std::str::from_utf8(attrs.string(key)?).ok()?.parse().ok()
}

fn is_among(names: &[&str], name: &[u8]) -> bool {
    names.iter().any(|known| known.as_bytes() == name)
}
