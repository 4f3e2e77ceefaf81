//! A block of metadata, in the module or in a function. Its entries take the numbers after those of the module.
//!
//! LLVM writes a uniqued node after its operands wherever it can, so nearly every node goes straight into the store. The
//! others stay drafts until the block ends.

use phinery_ir::{
    ConstKind, Context, GlobalKind, Location, Md, MdKind, MdOperand, Module, NamedMetadata, Node, NodeKind, Symbol,
    Type,
};
use phinery_reader::drafts::{self, Draft};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Tables;
use crate::codes::metadata::*;
use crate::error::{ensure, look_up, unknown};
use crate::nodes::Layout;
use crate::stream::{Bits, Block, Fields};
use crate::{Error, Result};

/// Metadata that only a function's instructions can name.
#[derive(Clone)]
pub(super) enum Local {
    /// With the value's type and number.
    Value(Type, u64),
    /// A `DIArgList`, with the numbers of its metadata.
    List(Box<[u64]>),
}

/// The entries of one block.
#[derive(Default)]
pub(super) struct Entries {
    /// Absent for what is local, and while the block is read for what is not finished.
    pub nodes: Vec<MdOperand>,
    /// One for each entry, up to the last that is local.
    pub locals: Vec<Option<Local>>,
    drafts: Vec<Draft>,
    buffer: Vec<u64>,
}

impl Entries {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.locals.clear();
        self.drafts.clear();
    }
}

pub(super) struct MetadataReader<'r, 'a> {
    pub cx: &'r Context,
    tables: &'r Tables<'a>,
    entries: &'r mut Entries,
    /// How many entries there must be in the end, for all that have been named to exist.
    named_count: u64,
    /// Whether the node that is being read has an operand that is not finished.
    is_waiting: bool,
    has_drafts: bool,
}

impl<'r, 'a> MetadataReader<'r, 'a> {
    fn new(cx: &'r Context, tables: &'r Tables<'a>, entries: &'r mut Entries) -> Self {
        Self { cx, tables, entries, named_count: 0, is_waiting: false, has_drafts: false }
    }

    pub fn read_for_module(module: &mut Module, tables: &mut Tables, block: Block) -> Result<()> {
        let mut entries = Entries::default();
        let mut users = Vec::new();
        let mut reader = MetadataReader::new(&module.cx, tables, &mut entries);
        tables.stream.records(block, &mut Vec::new(), |code, fields, blob| {
            if let NAME | NAMED_LIST | GLOBAL_ATTACHMENT = code {
                users.push((code, fields.0.to_vec()));
                return Ok(());
            }
            reader.record(code, fields, blob)
        })?;
        let in_block = |error: Error| error.at(block.offset());
        reader.finish().map_err(in_block)?;
        let nodes = entries.nodes.iter().map(|node| node.expand()).collect::<Option<Vec<Md>>>();
        tables.metadata.extend(nodes.ok_or_else(|| in_block(Error::new("the module's metadata names a local value")))?);
        attach_to_module(module, tables, &users).map_err(in_block)
    }

    pub fn read_for_function(
        cx: &'r Context,
        tables: &'r Tables<'a>,
        entries: &'r mut Entries,
        block: Block,
    ) -> Result<()> {
        let mut buffer = std::mem::take(&mut entries.buffer);
        let mut reader = Self::new(cx, tables, entries);
        tables.stream.records(block, &mut buffer, |code, fields, blob| reader.record(code, fields, blob))?;
        reader.entries.buffer = buffer;
        reader.finish().map_err(|error| error.at(block.offset()))
    }

    fn finish(self) -> Result<()> {
        let Entries { nodes, drafts, .. } = self.entries;
        ensure!(self.named_count <= nodes.len() as u64, "a node names metadata that is never defined");
        if self.has_drafts {
            drafts::finish_all(drafts, nodes, &self.cx.metadata)
                .map_err(|_| Error::new("a location contains itself"))?;
        }
        drafts.clear();
        Ok(())
    }

    #[inline]
    fn record(&mut self, code: u32, mut fields: Fields, blob: &[u8]) -> Result<()> {
        let store = &self.cx.metadata;
        let draft = match code {
            STRINGS => return self.strings(fields, blob),
            INDEX_OFFSET | INDEX => return Ok(()),
            ARG_LIST => return self.add_local(Local::List(fields.0.into())),
            VALUE => {
                let ty = self.tables.ty(&mut fields)?;
                let number = fields.next()?;
                match self.tables.values.get(number as usize) {
                    Some(&constant) => Draft::Finished(store.constant(constant)),
                    None => return self.add_local(Local::Value(ty, number)),
                }
            }
            EXPRESSION => {
                ensure!(fields.next()? >> 1 == EXPRESSION_VERSION, "this version of expressions is not known");
                Draft::Finished(store.expression(fields.0))
            }
            TUPLE | DISTINCT_TUPLE => {
                let mut operands: Box<[MdOperand]> = vec![None.into(); fields.0.len()].into();
                for (operand, &field) in operands.iter_mut().zip(fields.0) {
                    *operand = self.reference(field)?.into();
                }
                Draft::Node(Node { kind: NodeKind::Tuple, distinct: code == DISTINCT_TUPLE, operands })
            }
            LOCATION => {
                let [distinct, line, column, scope, inlined_at] = fields.array()?;
                let scope = self.operand(scope)?;
                let inlined_at = self.reference(inlined_at)?;
                Draft::Location { location: location(line, column, scope, inlined_at, fields), distinct: distinct != 0 }
            }
            _ => Draft::Node(
                self.debug_node(Layout::of_code(code).ok_or_else(|| unknown("kind of metadata", code))?, fields)?,
            ),
        };
        self.add(draft);
        Ok(())
    }

    #[inline]
    fn add(&mut self, draft: Draft) {
        let store = &self.cx.metadata;
        let Entries { nodes, drafts, .. } = &mut *self.entries;
        if !std::mem::take(&mut self.is_waiting) {
            return nodes.push(draft.finish(store).into());
        }
        self.has_drafts = true;
        drafts.resize_with(nodes.len(), || Draft::Elsewhere);
        nodes.push(matches!(draft, Draft::Node(Node { distinct: true, .. })).then(|| store.reserve()).into());
        drafts.push(draft);
    }

    fn add_local(&mut self, local: Local) -> Result<()> {
        let Entries { nodes, locals, .. } = &mut *self.entries;
        ensure!(self.named_count <= nodes.len() as u64, "a node names a function's value");
        locals.resize(nodes.len(), None);
        locals.push(Some(local));
        nodes.push(None.into());
        Ok(())
    }

    /// The metadata with this number, or a placeholder for it.
    #[inline]
    fn operand(&mut self, number: u64) -> Result<Md> {
        let Some(index) = number.checked_sub(self.tables.metadata.len() as u64) else {
            return Ok(self.tables.metadata[number as usize]);
        };
        self.entries.nodes.get(index as usize).and_then(|node| node.expand()).map_or_else(|| self.wait_for(index), Ok)
    }

    fn wait_for(&mut self, index: u64) -> Result<Md> {
        let is_local = self.entries.locals.get(index as usize).is_some_and(Option::is_some);
        ensure!(!is_local && index < Md::TABLE_SIZE as u64, "a node names a function's value, or nothing");
        self.named_count = self.named_count.max(index + 1);
        self.is_waiting = true;
        Ok(Md::placeholder(index as u32))
    }

    /// What a field names that is one more than a number, or zero for nothing.
    #[inline]
    pub fn reference(&mut self, field: u64) -> Result<Option<Md>> {
        field.checked_sub(1).map(|number| self.operand(number)).transpose()
    }

    /// The blob has the strings' lengths, and from an offset on their characters.
    fn strings(&mut self, mut fields: Fields, blob: &[u8]) -> Result<()> {
        let [count, offset] = fields.array()?;
        let outside = || Error::new("a string lies outside its record");
        let (lengths, mut text) = blob.split_at_checked(offset as usize).ok_or_else(outside)?;
        ensure!(count <= 8 * offset / u64::from(LENGTH_WIDTH), "there are more strings than lengths");
        let mut lengths = Bits::at(lengths, 0);
        for _ in 0..count {
            let string = text.split_off(..lengths.variable(LENGTH_WIDTH) as usize).ok_or_else(outside)?;
            self.entries.nodes.push(self.cx.metadata.string(string).into());
        }
        Ok(())
    }
}

/// A location, from the four fields that it always has and the `rest`.
#[inline]
pub(super) fn location(line: u64, column: u64, scope: Md, inlined_at: Option<Md>, mut rest: Fields) -> Location {
    Location {
        is_implicit_code: rest.or_zero() != 0,
        atom_group: rest.or_zero(),
        atom_rank: rest.or_zero() as u8,
        // As in LLVM, a column that does not fit is unknown.
        ..Location::new(line as u32, column.try_into().unwrap_or(0), scope, inlined_at)
    }
}

/// `md`, if it can be attached or listed.
#[inline]
pub(super) fn as_node(md: Md) -> Result<Md> {
    ensure!(md.is_node() || md.is_expression(), "a string or a constant stands in the place of a node");
    Ok(md)
}

/// Pairs of a kind and a node.
pub(super) fn attachments(
    tables: &Tables,
    fields: Fields,
    metadata: impl Fn(u64) -> Result<Md>,
) -> Result<SmallVec<[(MdKind, Md); 4]>> {
    let (pairs, []) = fields.0.as_chunks() else { return Err(Error::new("an attachment lacks its node")) };
    let mut list = SmallVec::new();
    for &[kind, node] in pairs {
        list.push((tables.kind(kind)?, as_node(metadata(node)?)?));
    }
    Ok(list)
}

/// Reads the records that hang nodes on the module and on its globals.
fn attach_to_module(module: &mut Module, tables: &Tables, records: &[(u32, Vec<u64>)]) -> Result<()> {
    let metadata = |number| look_up(&tables.metadata, number, "metadata");
    let mut name = Symbol::EMPTY;
    let mut positions = FxHashMap::default();
    for (code, fields) in records {
        let mut fields = Fields(fields);
        match *code {
            NAME => name = module.cx.symbol(fields.text()),
            NAMED_LIST => {
                ensure!(name != Symbol::EMPTY, "a list of metadata has no name");
                let lists = &mut module.named_metadata;
                let position = *positions.entry(name).or_insert_with(|| {
                    lists.push(NamedMetadata { name, operands: Vec::new() });
                    lists.len() - 1
                });
                for &number in fields.0 {
                    lists[position].operands.push(as_node(metadata(number)?)?);
                }
            }
            _ => {
                let number = fields.next()?;
                let ConstKind::Global(id) = module.cx.constant(look_up(&tables.values, number, "global")?).kind else {
                    return Err(unknown("global", number));
                };
                let global = module.global_mut(id);
                ensure!(!matches!(global.kind, GlobalKind::Alias(_)), "an alias cannot have attachments");
                global.attachments.extend(attachments(tables, fields, metadata)?);
            }
        }
    }
    Ok(())
}
