//! Internal to phinery: merges modules by the linker's rules.
//!
//! `resolve` decides which definition of each name prevails, `globals` gives the prevailing ones their places in the new
//! module, and `import` copies what they hold out of their own contexts.

mod appending;
mod flags;
mod globals;
mod import;
mod resolve;

use std::fmt;

use phinery_ir::Module;

use crate::flags::NamedLists;
use crate::globals::Placement;
use crate::import::Structs;
use crate::resolve::Resolution;

/// What the rest of a program wants of a symbol that one of the modules defines.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Demand {
    /// Nothing else refers to it, so it becomes local.
    None,
    /// Something else does, but the linker will not export it.
    NeededWithin,
    /// Something else does, or may.
    Needed,
    /// Its prevailing definition is in none of the modules.
    DefinedElsewhere,
}

/// Gives the demand for a symbol, by its name in an object file.
pub type Demands<'a> = &'a dyn Fn(&[u8]) -> Demand;

/// Why modules cannot be one.
#[derive(Debug)]
pub struct Conflict(String);

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Conflict {}

impl Conflict {
    fn between(first: &Module, second: &Module, what: impl fmt::Display) -> Self {
        let [first, second] = [first, second].map(|module| String::from_utf8_lossy(&module.identifier));
        Self(format!("{first} and {second} {what}"))
    }
}

/// Merges verified modules, given in the order of the link. With `demands` they are all the IR of a program or a shared
/// library. Without, the result may be linked with anything, as each of them might.
pub fn merge(modules: Vec<Module>, demands: Option<Demands<'_>>) -> Result<Module, Conflict> {
    let mut merged = empty_like(&modules)?;
    let resolution = Resolution::of(&modules, demands)?;
    let mut placement = Placement::new(&mut merged, &modules, &resolution);
    let mut structs = Structs::default();
    let mut lists = NamedLists::default();
    // Each module is freed as soon as it is copied.
    for (index, module) in modules.into_iter().enumerate() {
        placement.import(&mut merged, index, &module, &mut structs, &mut lists);
    }
    placement.finish(&mut merged);
    lists.finish(&mut merged)?;
    merged.cx.settle();
    Ok(merged)
}

/// A module with the target and the assembly of them all.
fn empty_like(modules: &[Module]) -> Result<Module, Conflict> {
    let mut merged = Module::default();
    if let Some(first) = modules.first() {
        merged.identifier = first.identifier.clone();
        merged.source_filename = first.source_filename.clone();
    }
    let architecture = |module: &Module| module.triple.split(|&byte| byte == b'-').next().map(<[u8]>::to_vec);
    let mut targeted = modules.iter().filter(|module| !module.triple.is_empty());
    if let Some(first) = targeted.next() {
        if let Some(other) = targeted.find(|other| architecture(other) != architecture(first)) {
            return Err(Conflict::between(first, other, "are for different processors"));
        }
        merged.triple = first.triple.clone();
        // Unless a module states a layout, the one that the target implies is in force.
        merged.cx.layout = first.cx.layout.for_another_context();
    }
    let mut laid_out = modules.iter().filter(|module| !module.data_layout.is_empty());
    if let Some(first) = laid_out.next() {
        if let Some(other) = laid_out.find(|other| other.data_layout != first.data_layout) {
            return Err(Conflict::between(first, other, "have different data layouts"));
        }
        merged.data_layout = first.data_layout.clone();
        merged.cx.layout = first.cx.layout.for_another_context();
    }
    for module in modules.iter().filter(|module| !module.inline_asm.is_empty()) {
        merged.inline_asm.extend(module.inline_asm.trim_ascii_end().iter().chain(b"\n"));
    }
    merged.semantic_interposition = modules.iter().any(|module| module.semantic_interposition);
    Ok(merged)
}
