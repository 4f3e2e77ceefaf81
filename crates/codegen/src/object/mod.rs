//! The last stage: joins the functions and the data into sections and symbols, and writes those as an ELF object.

mod compress;
mod constants;
mod disassembly;
mod dwarf;
mod elf;
mod embed;
mod frames;
mod functions;
mod include;
pub mod model;
mod notes;
mod outline;
mod sections;
mod symbols;
mod variables;

use phinery_ir::{self as ir, GlobalId, GlobalKind, Module};
use rustc_hash::FxHashMap;

pub use embed::with_bitcode;
pub use model::{
    Binding, Group, Object, Place, Relocation, RelocationKind, Section, SectionId, SectionKind, Symbol, SymbolId,
    SymbolKind,
};
pub use outline::{OUTLINE_SIZE, declared_symbol, may_call, outline};
pub use symbols::symbol_name;

use crate::Unsupported;
use crate::assembly::{self, Start};
use crate::emit::Code;
use crate::settings::Unit;

/// The object so far, and what has been put where.
struct Linker<'a> {
    module: &'a Module,
    unit: &'a Unit<'a>,
    object: Object,
    /// By global.
    symbols: Vec<Option<SymbolId>>,
    /// The symbols that are no globals, by name.
    named: FxHashMap<Vec<u8>, SymbolId>,
    labels: FxHashMap<(GlobalId, ir::Symbol), SymbolId>,
    /// The constants of all functions' pools.
    pooled: FxHashMap<Box<[u8]>, SymbolId>,
    /// For a global, a pointer to it.
    pointers: FxHashMap<GlobalId, SymbolId>,
    sections: sections::Sections,
    differences: Vec<constants::Difference>,
    frames: frames::Frames,
    described: Vec<dwarf::Described>,
}

pub fn build(module: &Module, unit: &Unit<'_>, codes: Vec<Code>) -> Result<Object, Unsupported> {
    let mut linker = Linker {
        module,
        unit,
        object: Object::default(),
        symbols: vec![None; module.global_bound()],
        named: FxHashMap::default(),
        labels: FxHashMap::default(),
        pooled: FxHashMap::default(),
        pointers: FxHashMap::default(),
        sections: sections::Sections::new(module),
        differences: Vec::new(),
        frames: frames::Frames::default(),
        described: Vec::new(),
    };
    linker.object.file_name = module.source_filename.clone().unwrap_or_default();
    if !module.inline_asm.is_empty() {
        let assembled = assembly::assemble(&module.inline_asm, Start::InText, unit.options.assembler)?;
        linker.include(assembled, None)?;
    }
    let blame = |id| move |feature| Unsupported::in_global(module, id, feature);
    for code in codes {
        let id = code.id;
        linker.add_function(code).map_err(blame(id))?;
    }
    for &id in module.globals() {
        if let GlobalKind::Variable(variable) = &module.global(id).kind {
            linker.add_variable(id, variable).map_err(blame(id))?;
        }
    }
    for &id in module.globals() {
        if let GlobalKind::Alias(target) | GlobalKind::IFunc(target) = module.global(id).kind {
            linker.add_alias(id, target).map_err(blame(id))?;
        }
    }
    linker.meet_demands()?;
    linker.add_frame_table();
    linker.add_debug_info()?;
    linker.add_notes()?;
    linker.settle_differences()?;
    if let Some(section) = linker.object.sections.values().find(|section| section.name.contains(&0)) {
        return Err(format!("the section `{}`, whose name has a zero byte", section.name.escape_ascii()).into());
    }
    linker.object.resolve_local_references();
    if unit.options.compresses_debug_info {
        linker.object.compress_debug_sections();
    }
    Ok(linker.object)
}
