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
mod records;
mod types;

use phinery_analysis::reach::{self, Reach};
use phinery_ir::{AttrList, Const, Context, Definition, GlobalId, Md, MdKind, Module, Symbol, SyncScope, Type};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use constants::{BlockAddress, Constants};
use container::Container;
pub use container::is_bitcode;
use function::FunctionReader;
use globals::Globals;
use metadata::MetadataReader;

use crate::codes::{self, block};
use crate::error::{ensure, look_up, unknown};
use crate::stream::{BLOCK_INFO, Block, Fields, Item, Stream};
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
        Extent::Reached => {
            // A function counts as defined before its body is there.
            for &id in &globals.definitions {
                module.global_mut(id).as_function_mut().expect("a function").definition = Definition::Lent;
            }
            let mut search = Reach::new(&module);
            while !search.frontier().is_empty() {
                read_among(&mut module, search.frontier())?;
                search.advance(&module, |id, mut note| {
                    let Some(body) = module.body(id) else { return };
                    body.leaves().for_each(|leaf| reach::in_leaf(&module.cx, &body[leaf], &mut note));
                });
            }
            search.remove_the_rest(&mut module);
        }
    }
    constants.block_addresses.retain(|address| !module.is_removed(address.function));
    constants.block_addresses.iter().try_for_each(|address: &BlockAddress| address.label_block(&mut module))?;
    phinery_reader::upgrade::module(&mut module);
    Ok(module)
}

fn read_bodies(
    module: &mut Module,
    tables: &Tables,
    functions: &[(GlobalId, Block)],
    block_addresses: &mut Vec<BlockAddress>,
) -> Result<()> {
    // A reader gets faster as it learns, so each thread should need few.
    let threads = rayon::current_num_threads();
    let share = functions.len() / if threads == 1 { 1 } else { 8 * threads };
    let definitions: Vec<_> = (functions.par_iter().with_min_len(share.max(1)))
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

/// The items of the module's own block.
struct Outline {
    blocks: Vec<Block>,
    /// Each with its place in the file, its code, and where its fields end.
    records: Vec<(usize, u32, usize)>,
    fields: Vec<u64>,
}

impl Outline {
    fn scan(bytes: &[u8], module: Block) -> Result<Self> {
        let mut outline = Self { blocks: Vec::new(), records: Vec::new(), fields: Vec::new() };
        let stream = Stream::new(bytes);
        let mut buffer = Vec::new();
        let mut cursor = stream.enter(module);
        loop {
            match cursor.next(&mut buffer)? {
                Item::Block(block) => outline.blocks.push(block),
                Item::Record(code, fields) => {
                    outline.fields.extend_from_slice(fields.0);
                    outline.records.push((cursor.offset(), code, outline.fields.len()));
                }
                Item::End => return Ok(outline),
            }
        }
    }

    fn blocks(&self, id: u32) -> impl Iterator<Item = Block> {
        self.blocks.iter().copied().filter(move |block| block.id == id)
    }

    /// Each with its place in the file and its code.
    fn records(&self) -> impl Iterator<Item = (usize, u32, Fields<'_>)> {
        let mut start = 0;
        let fields = move |end| Fields(&self.fields[std::mem::replace(&mut start, end)..end]);
        self.records.iter().scan(fields, |fields, &(offset, code, end)| Some((offset, code, fields(end))))
    }
}

/// What the numbers in records stand for, throughout the module.
struct Tables<'a> {
    stream: Stream<'a>,
    types: Vec<Type>,
    /// The first is the empty list.
    attribute_lists: Vec<AttrList>,
    /// The globals, and then the constants.
    values: Vec<Const>,
    metadata: Vec<Md>,
    kinds: FxHashMap<u64, MdKind>,
    bundle_tags: Vec<Symbol>,
    sync_scopes: Vec<SyncScope>,
}

impl<'a> Tables<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        Self {
            stream: Stream::new(bytes),
            types: Vec::new(),
            attribute_lists: vec![AttrList::EMPTY],
            values: Vec::new(),
            metadata: Vec::new(),
            kinds: FxHashMap::default(),
            bundle_tags: Vec::new(),
            sync_scopes: Vec::new(),
        }
    }

    /// The type that the next field names.
    #[inline]
    fn ty(&self, fields: &mut Fields) -> Result<Type> {
        look_up(&self.types, fields.next()?, "type")
    }

    fn function_type(&self, fields: &mut Fields) -> Result<Type> {
        let ty = self.ty(fields)?;
        ensure!(ty.is_function(), "a signature is not a function type");
        Ok(ty)
    }

    fn attribute_list(&self, number: u64) -> Result<AttrList> {
        look_up(&self.attribute_lists, number, "list of attributes")
    }

    #[inline]
    fn kind(&self, number: u64) -> Result<MdKind> {
        self.kinds.get(&number).copied().ok_or_else(|| unknown("kind of attachment", number))
    }

    /// Reads the blocks that only list names.
    fn read_names(&mut self, cx: &Context, outline: &Outline) -> Result<()> {
        for &names in &outline.blocks {
            if ![block::METADATA_KINDS, block::BUNDLE_TAGS, block::SYNC_SCOPES].contains(&names.id) {
                continue;
            }
            self.stream.records(names, &mut Vec::new(), |code, mut fields, _| {
                match (names.id, code) {
                    (block::METADATA_KINDS, codes::metadata::KIND) => {
                        let number = fields.next()?;
                        let name = fields.text();
                        ensure!(!name.is_empty(), "a kind of attachment has no name");
                        self.kinds.insert(number, cx.metadata.kind(&name, number as usize));
                    }
                    (block::BUNDLE_TAGS, codes::ENTRY) => self.bundle_tags.push(cx.symbol(fields.text())),
                    (block::SYNC_SCOPES, codes::ENTRY) => {
                        let scope = cx.sync_scope(cx.symbol(fields.text()));
                        self.sync_scopes.push(scope.ok_or_else(|| Error::new("too many synchronization scopes"))?);
                    }
                    _ => return Err(unknown("record", code)),
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
