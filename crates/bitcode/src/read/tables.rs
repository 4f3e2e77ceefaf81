//! What the numbers in records stand for, throughout the module.

use phinery_ir::{AttrList, Const, Context, Md, MdKind, Symbol, SyncScope, Type};
use rustc_hash::FxHashMap;

use super::Outline;
use crate::codes::{self, block};
use crate::error::{ensure, look_up, unknown};
use crate::stream::{Fields, Stream};
use crate::{Error, Result};

pub(super) struct Tables<'a> {
    pub stream: Stream<'a>,
    pub types: Vec<Type>,
    /// The first is the empty list.
    pub attribute_lists: Vec<AttrList>,
    /// The globals, and then the constants.
    pub values: Vec<Const>,
    pub metadata: Vec<Md>,
    kinds: FxHashMap<u64, MdKind>,
    pub bundle_tags: Vec<Symbol>,
    pub sync_scopes: Vec<SyncScope>,
}

impl<'a> Tables<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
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
    pub fn ty(&self, fields: &mut Fields) -> Result<Type> {
        look_up(&self.types, fields.next()?, "type")
    }

    pub fn function_type(&self, fields: &mut Fields) -> Result<Type> {
        let ty = self.ty(fields)?;
        ensure!(ty.is_function(), "a signature is not a function type");
        Ok(ty)
    }

    pub fn attribute_list(&self, number: u64) -> Result<AttrList> {
        look_up(&self.attribute_lists, number, "list of attributes")
    }

    #[inline]
    pub fn kind(&self, number: u64) -> Result<MdKind> {
        self.kinds.get(&number).copied().ok_or_else(|| unknown("kind of attachment", number))
    }

    /// Reads the blocks that only list names.
    pub fn read_names(&mut self, cx: &Context, outline: &Outline) -> Result<()> {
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
