//! Reads a module.
//!
//! One scan finds the module's blocks. They are then read kind by kind, in an order in which nothing refers to a later
//! kind: types, attributes, globals, constants, metadata, and last the bodies, in parallel.
//!
//! The reader checks only what it must to build a module. The rest is the verifier's.

mod attributes;
mod calls;
mod constants;
mod container;
mod data_layout;
mod debug_nodes;
mod function;
mod globals;
mod instructions;
mod metadata;
mod outline;
mod records;
mod tables;
mod types;

use phinery_analysis::reach::{self, Reach};
use phinery_ir::{Definition, GlobalId, Module};
use phinery_reader::{least_share, upgrade};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use constants::{BlockAddress, Constants};
use container::Container;
pub use container::is_bitcode;
use function::FunctionReader;
use globals::Globals;
use metadata::MetadataReader;
use outline::Outline;
use tables::Tables;

use crate::codes::block;
use crate::stream::{BLOCK_INFO, Block};
use crate::{Error, Result};

/// Reads bitcode. The module still has to be verified.
pub fn parse(bytes: &[u8]) -> Result<Module> {
    read(bytes, Extent::All)
}

/// How much of a module is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    All,
    /// Only the globals that something visible from outside leads to. The other bodies are not even decoded.
    Reached,
}

pub(crate) fn read(bytes: &[u8], extent: Extent) -> Result<Module> {
    let container = Container::open(bytes)?;
    let outline = Outline::scan(container.bytes, container.module)?;
    let mut module = Module::default();
    let mut tables = Tables::new(container.bytes);
    outline.blocks(BLOCK_INFO).try_for_each(|block| tables.stream.learn(block))?;
    outline.blocks(block::TYPES).try_for_each(|block| tables.read_types(&module.cx, block))?;
    tables.read_attributes(&module.cx, &outline)?;
    tables.read_names(&module.cx, &outline)?;
    let globals = Globals::read(&mut module, &mut tables, &outline, container.strings)?;

    let mut constants = Constants::default();
    if let Some(block) = outline.blocks(block::CONSTANTS).next() {
        constants.read(&module, &tables, block, tables.values.len())?;
        tables.values.append(&mut constants.interned(&module.cx).map_err(|error| error.at(block.offset()))?);
    }
    globals.give_constants(&mut module, &tables)?;
    for block in outline.blocks(block::METADATA) {
        MetadataReader::read_for_module(&mut module, &mut tables, block)?;
    }
    let bodies: Vec<Block> = outline.blocks(block::FUNCTION).collect();
    if bodies.len() != globals.definitions.len() {
        let message = format_args!("{} functions have {} bodies", globals.definitions.len(), bodies.len());
        return Err(Error::new(message).at(container.module.offset()));
    }
    module.cx.settle();
    let mut unread: FxHashMap<GlobalId, Block> = globals.definitions.iter().copied().zip(bodies).collect();
    let mut read_among = |module: &mut Module, ids: &[GlobalId]| {
        let mut batch: Vec<_> = ids.iter().filter_map(|id| unread.remove_entry(id)).collect();
        batch.sort_unstable_by_key(|(_, block)| block.offset());
        read_bodies(module, &tables, &batch, &mut constants.block_addresses)
    };
    match extent {
        Extent::All => read_among(&mut module, &globals.definitions)?,
        Extent::Reached => read_reached(&mut module, &globals.definitions, read_among)?,
    }
    constants.block_addresses.retain(|address| !module.is_removed(address.function));
    constants.block_addresses.iter().try_for_each(|address: &BlockAddress| address.label_block(&mut module))?;
    upgrade::module(&mut module);
    Ok(module)
}

/// Reads the bodies that are reached, a wave at a time, and removes the globals that are not.
fn read_reached(
    module: &mut Module,
    definitions: &[GlobalId],
    mut read_among: impl FnMut(&mut Module, &[GlobalId]) -> Result<()>,
) -> Result<()> {
    // A function counts as defined before its body is there.
    for &id in definitions {
        module.global_mut(id).as_function_mut().expect("a function").definition = Definition::Lent;
    }
    let mut search = Reach::new(module);
    while !search.frontier().is_empty() {
        read_among(module, search.frontier())?;
        search.advance(module, |id, mut note| {
            let Some(body) = module.body(id) else { return };
            body.leaves().for_each(|leaf| reach::in_leaf(&module.cx, &body[leaf], &mut note));
        });
    }
    search.remove_the_rest(module);
    Ok(())
}

fn read_bodies(
    module: &mut Module,
    tables: &Tables,
    functions: &[(GlobalId, Block)],
    block_addresses: &mut Vec<BlockAddress>,
) -> Result<()> {
    let definitions: Vec<_> = (functions.par_iter().with_min_len(least_share(functions.len())))
        .map_init(
            || FunctionReader::new(module, tables),
            |reader, &(id, block)| module.while_busy("reading", id, || reader.read(id, block)),
        )
        .collect();
    for (&(id, _), definition) in functions.iter().zip(definitions) {
        let mut definition = definition?;
        module.set_body(id, definition.body);
        module.global_mut(id).attachments.append(&mut definition.attachments);
        block_addresses.append(&mut definition.block_addresses);
    }
    Ok(())
}
