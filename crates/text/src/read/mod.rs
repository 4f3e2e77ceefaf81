//! Reads a module.
//!
//! The text is first cut into its top-level items. These are then read kind by kind, in an order in which nothing refers
//! to a later kind: the preamble, the heads of the globals, the metadata, and last the initializers and the bodies. So
//! no forward reference between items needs patching, and the items of each large kind are read in parallel.

mod attributes;
mod body;
mod calls;
mod constants;
mod cursor;
mod debug_nodes;
mod globals;
mod hints;
mod instructions;
mod locals;
mod metadata;
mod numbers;
mod outline;
mod parser;
mod preamble;
mod records;
mod slots;
mod source_map;
mod syntax;
mod templates;
mod types;

use phinery_ir::{Block, Body, EntityRef, GlobalId, Module, Opcode, Type};
use phinery_reader::{least_share, upgrade};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use attributes::parse_attributes;
pub use cursor::{Cursor, Name};
pub use instructions::opcode_named;
pub use numbers::decimal_length;
pub use parser::Parser;
pub use source_map::SourceMap;
pub(crate) use syntax::Llvm;
pub use syntax::{Heading, Syntax};

use crate::{Error, Result};
use globals::Tail;
use outline::{Item, ItemKind};
use parser::Symbols;

/// Reads LLVM's text. The module still has to be verified.
pub fn parse(text: &[u8]) -> Result<Module> {
    parse_as(text, &Llvm, false).map(|(module, _)| module)
}

/// Reads a module whose bodies are written in `syntax`. Tracking places costs memory, so it is for explaining an error.
pub fn parse_as(text: &[u8], syntax: &dyn Syntax, tracks_places: bool) -> Result<(Module, SourceMap)> {
    const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
    let start = Cursor::new(text, if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
    let read = |items, guesses| Reader::new(text, items, tracks_places, guesses).read_module(syntax);
    // A wrong guess looks like an error in the text, so only the second reading may report one.
    match outline::by_lines(start).map(|items| read(items, true)) {
        Some(Ok(guessed)) => Ok(guessed),
        _ => read(outline::by_tokens(start, syntax)?, false),
    }
}

type NamedBlocks<'a> = Vec<(Name<'a>, Block)>;

struct Reader<'a> {
    text: &'a [u8],
    items: Vec<Item>,
    module: Module,
    symbols: Symbols<'a>,
    places: SourceMap,
}

/// Fails unless all of `item` has been read.
fn check_end(cursor: &Cursor, item: &Item) -> Result<()> {
    match cursor.offset().cmp(&item.end) {
        std::cmp::Ordering::Equal => Ok(()),
        std::cmp::Ordering::Less => Err(outline::not_an_item(cursor)),
        std::cmp::Ordering::Greater => Err(cursor.error_at(item.end, "what comes before this is not complete")),
    }
}

impl<'a> Reader<'a> {
    fn new(text: &'a [u8], items: Vec<Item>, tracks_places: bool, guesses: bool) -> Self {
        let symbols = Symbols { tracks_places, guesses: guesses && !tracks_places, ..Symbols::default() };
        Self { text, items, module: Module::default(), symbols, places: SourceMap::default() }
    }

    fn read_module(mut self, syntax: &dyn Syntax) -> Result<(Module, SourceMap)> {
        self.read_preamble()?;
        let globals = self.name_globals(syntax)?;
        let nodes = self.name_metadata()?;
        let heads = self.read_all(&globals, |parser, item| {
            parser.seek(item.start);
            match item.kind {
                ItemKind::Function => parser.function_head(),
                ItemKind::OwnFunction => parser.own_function_head(item, syntax),
                _ => parser.global_head(),
            }
        })?;
        let tails =
            globals.into_iter().zip(heads).map(|(item, (head, tail))| (self.module.add_global(head), item, tail));
        let mut tails: Vec<_> = tails.collect();
        self.read_metadata(nodes)?;
        self.read_own_headings(&mut tails, syntax)?;
        let blocks = self.read_tails(tails, syntax)?;
        self.items_of(ItemKind::Hint).iter().try_for_each(|item| self.read(item, Parser::hint))?;
        self.label_blocks(blocks)?;
        self.module.settle();
        upgrade::module(&mut self.module);
        Ok((self.module, self.places))
    }

    /// Reads the initializers and the bodies. Returns, by global, the blocks that a `blockaddress` may name.
    fn read_tails(
        &mut self,
        tails: Vec<(GlobalId, Item, Tail<'a>)>,
        syntax: &dyn Syntax,
    ) -> Result<Vec<NamedBlocks<'a>>> {
        let finished = self.read_all(&tails, |parser, (id, item, tail)| {
            parser.seek(tail.start);
            let head = self.module.global(*id).clone();
            let global = self.module.while_busy("reading", *id, || parser.tail(head, item, tail, syntax))?;
            check_end(parser, item)?;
            // A block's address is of use only to an `indirectbr`. If another function's is taken, that is a wrong guess.
            let jumps_indirectly =
                |body: &Body| body.blocks().iter().any(|&block| body.op(body.terminator(block)) == Opcode::IndirectBr);
            let has_labels = global.body().is_some_and(|body| !parser.symbols.guesses || jumps_indirectly(body));
            let blocks = if has_labels { parser.locals.blocks().collect() } else { Vec::new() };
            Ok((global, blocks, std::mem::take(&mut parser.places)))
        })?;
        let mut blocks = Vec::with_capacity(finished.len());
        for ((id, ..), (global, labels, places)) in tails.into_iter().zip(finished) {
            *self.module.global_mut(id) = global;
            blocks.push(labels);
            self.places.add_instructions(id, places);
        }
        Ok(blocks)
    }

    fn items_of(&self, kind: ItemKind) -> Vec<Item> {
        self.items.iter().copied().filter(|item| item.kind == kind).collect()
    }

    fn parser_at(&self, start: usize) -> Parser<'a, '_> {
        Parser::new(Cursor::new(self.text, start), &self.module, &self.symbols)
    }

    /// Reads one whole item.
    fn read<'m, T>(&'m self, item: &Item, read: impl FnOnce(&mut Parser<'a, 'm>) -> Result<T>) -> Result<T> {
        let mut parser = self.parser_at(item.start);
        let value = read(&mut parser)?;
        check_end(&parser, item).map(|()| value)
    }

    /// Reads in parallel. Of several errors, the first in the text is the one reported.
    fn read_all<I: Sync, T: Send>(
        &self,
        items: &[I],
        read: impl Fn(&mut Parser<'a, '_>, &I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let results: Vec<_> = items
            .par_iter()
            .with_min_len(least_share(items.len()))
            .map_init(|| self.parser_at(self.text.len()), &read)
            .collect();
        results.into_iter().collect()
    }

    #[cold]
    fn redefined(&self, start: usize) -> Error {
        let cursor = Cursor::new(self.text, start);
        cursor.error(format!("`{}` is defined twice", cursor.token_at(start)))
    }

    /// Gives each global the id that it will have, and returns their items.
    fn name_globals(&mut self, syntax: &dyn Syntax) -> Result<Vec<Item>> {
        let is_global =
            |item: &Item| matches!(item.kind, ItemKind::Global | ItemKind::Function | ItemKind::OwnFunction);
        let items: Vec<Item> = self.items.iter().copied().filter(is_global).collect();
        self.symbols.globals.reserve(items.len());
        let mut next_number = 0_u32;
        for (index, item) in items.iter().enumerate() {
            let (start, mut name) = Cursor::new(self.text, item.start).global_name(item, syntax)?;
            if matches!(&name, Name::Named(name) if name.is_empty()) {
                name = Name::Numbered(next_number);
            }
            if let Name::Numbered(number) = name {
                if number < next_number {
                    let message = format!("numbers must rise through a module, and the next is `@{next_number}`");
                    return Err(Cursor::new(self.text, start).error(message));
                }
                next_number = number.saturating_add(1);
            }
            if self.symbols.globals.insert(name, GlobalId::new(index)).is_some() {
                return Err(self.redefined(start));
            }
            self.places.add_global(start);
        }
        Ok(items)
    }

    fn name_metadata(&mut self) -> Result<Vec<Item>> {
        let items = self.items_of(ItemKind::Metadata);
        for item in &items {
            let mut cursor = Cursor::new(self.text, item.start);
            cursor.expect(b'!')?;
            if !self.symbols.metadata.declare(cursor.number()?) {
                return Err(self.redefined(item.start));
            }
        }
        self.items.retain(|item| item.kind != ItemKind::Metadata);
        self.items.shrink_to_fit();
        Ok(items)
    }

    fn read_metadata(&mut self, items: Vec<Item>) -> Result<()> {
        let drafts = self.read_all(&items, |parser, item| {
            parser.seek(item.start);
            let draft = parser.metadata_definition()?;
            check_end(parser, item).map(|()| draft)
        })?;
        let in_circle =
            |slot: usize| Cursor::new(self.text, items[slot].start).error("a location here contains itself");
        self.symbols.metadata.finish(drafts, &self.module.cx.metadata).map_err(in_circle)?;
        if self.symbols.tracks_places {
            self.places.add_nodes(self.symbols.metadata.nodes().zip(items.iter().map(|item| item.start)));
        }
        let mut positions = FxHashMap::default();
        for item in self.items_of(ItemKind::NamedMetadata) {
            let mut list = self.read(&item, Parser::named_metadata)?;
            self.places.add_named_metadata(list.name, item.start);
            let lists = &mut self.module.named_metadata;
            let position = *positions.entry(list.name).or_insert(lists.len());
            match lists.get_mut(position) {
                Some(earlier) => earlier.operands.append(&mut list.operands),
                None => lists.push(list),
            }
        }
        Ok(())
    }

    /// Gives the functions that are written in the syntax's own way their signatures.
    fn read_own_headings(&mut self, tails: &mut [(GlobalId, Item, Tail<'a>)], syntax: &dyn Syntax) -> Result<()> {
        let own: Vec<_> = tails.iter_mut().filter(|(_, item, _)| item.kind == ItemKind::OwnFunction).collect();
        let spans: Vec<_> = own.iter().map(|(id, item, _)| (*id, item.start..item.end)).collect();
        let headings = syntax.own_headings(&mut self.parser_at(self.text.len()), &spans)?;
        for ((id, _, tail), heading) in own.into_iter().zip(headings) {
            let types: Vec<Type> = heading.params.iter().map(|&(_, _, ty)| ty).collect();
            self.module.global_mut(*id).value_type = self.module.cx.function_type(heading.result, &types, false);
            tail.start = heading.body;
            tail.params = heading.params.into_iter().map(|(start, name, _)| (start, Some(name))).collect();
        }
        Ok(())
    }

    /// Marks the blocks that `blockaddress` constants name.
    fn label_blocks(&mut self, blocks: Vec<NamedBlocks<'a>>) -> Result<()> {
        let references = self.symbols.block_references.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner());
        let mut references = std::mem::take(references);
        references.sort_by_key(|&(start, ..)| start);
        let by_function = blocks.into_iter().enumerate();
        let blocks: FxHashMap<_, _> = by_function
            .flat_map(|(id, blocks)| blocks.into_iter().map(move |(name, block)| ((GlobalId::new(id), name), block)))
            .collect();
        for (start, function, name) in references {
            let label = self.parser_at(start).address_label(&name);
            match (blocks.get(&(function, name)), self.module.global_mut(function).body_mut()) {
                (Some(&block), Some(body)) => body.set_address_label(block, Some(label)),
                _ => return Err(Cursor::new(self.text, start).error("the function has no such block")),
            }
        }
        Ok(())
    }
}
