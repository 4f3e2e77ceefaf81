//! The state that one thread needs to read any item of a module.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Mutex;

use phinery_ir::{Align, AttrSet, Body, ComdatId, Context, GlobalId, Inst, MAX_NESTING, Module, Type};
use rustc_hash::FxHashMap;

use super::attributes::AttrCache;
use super::body::BodyState;
use super::calls::CallCache;
use super::cursor::{Cursor, Name};
use super::locals::Locals;
use super::metadata::AttachmentCache;
use super::slots::Slots;
use super::templates::Templates;
use crate::{Error, Result};

/// What the module's top-level names stand for.
#[derive(Default)]
pub(super) struct Symbols<'a> {
    pub types: FxHashMap<Name<'a>, Type>,
    pub comdats: FxHashMap<Cow<'a, [u8]>, ComdatId>,
    pub globals: FxHashMap<Name<'a>, GlobalId>,
    pub attribute_groups: FxHashMap<u32, AttrSet>,
    pub metadata: Slots,
    /// The `blockaddress` constants, to be checked once every body is read.
    pub block_references: Mutex<Vec<(usize, GlobalId, Name<'a>)>>,
    /// Whether to record where each instruction stands.
    pub tracks_places: bool,
    /// Whether to take the short cuts that can make valid text fail. After any error, the text is read again without them.
    pub guesses: bool,
}

/// A cursor that knows the grammar.
pub struct Parser<'a, 'm> {
    pub cursor: Cursor<'a>,
    pub module: &'m Module,
    pub cx: &'m Context,
    /// The function that is being read.
    pub body: Body,
    /// Where its instructions stand, if that is tracked.
    pub places: Vec<(Inst, Range<usize>)>,
    pub(super) symbols: &'m Symbols<'a>,
    pub(super) locals: Locals<'a>,
    pub(super) state: BodyState,
    pub(super) attr_cache: AttrCache<'a>,
    pub(super) call_cache: CallCache,
    pub(super) attachment_cache: AttachmentCache,
    pub(super) templates: Box<Templates>,
    depth: u32,
}

impl<'a> Deref for Parser<'a, '_> {
    type Target = Cursor<'a>;

    #[inline]
    fn deref(&self) -> &Cursor<'a> {
        &self.cursor
    }
}

impl DerefMut for Parser<'_, '_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.cursor
    }
}

impl<'a, 'm> Parser<'a, 'm> {
    pub(super) fn new(cursor: Cursor<'a>, module: &'m Module, symbols: &'m Symbols<'a>) -> Self {
        Self {
            cursor,
            module,
            cx: &module.cx,
            body: Body::default(),
            places: Vec::new(),
            symbols,
            locals: Locals::default(),
            state: BodyState::default(),
            attr_cache: AttrCache::default(),
            call_cache: CallCache::default(),
            attachment_cache: AttachmentCache::default(),
            templates: Box::default(),
            depth: 0,
        }
    }

    pub fn seek(&mut self, offset: usize) {
        self.cursor = Cursor::new(self.text(), offset);
    }

    /// Runs `read` one level deeper.
    #[inline]
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(self.error(format!("this is nested more than {MAX_NESTING} deep, which is phinery's limit")));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Items separated by commas, up to and including `close`.
    #[inline]
    pub fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.peek() != close {
            item(self)?;
            while self.eat(b',') {
                item(self)?;
            }
        }
        self.expect(close)
    }

    /// `(inner)`
    pub(super) fn in_parens<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(b'(')?;
        let value = inner(self)?;
        self.expect(b')')?;
        Ok(value)
    }

    /// Steps over a comma, unless it starts an instruction's attachments.
    #[inline]
    pub fn eat_operand_comma(&mut self) -> bool {
        let before = self.cursor;
        let found = self.eat(b',') && self.peek() != b'!';
        if !found {
            self.cursor = before;
        }
        found
    }

    /// The number after `align`.
    #[inline]
    pub(super) fn alignment(&mut self) -> Result<Align> {
        let start = self.offset();
        let bytes = if self.peek() == b'(' { self.number_in_parens()? } else { self.number()? };
        Align::new(bytes).ok_or_else(|| self.error_at(start, "an alignment must be a power of two, at most 2^32"))
    }

    pub fn type_name(&self, ty: Type) -> String {
        self.cx.type_name(ty)
    }

    /// The error for a value at `start` whose type is not the one stated.
    #[cold]
    pub fn mismatch(&self, start: usize, found: Type, expected: Type) -> Error {
        let token = self.token_at(start);
        let found = self.type_name(found);
        let expected = self.type_name(expected);
        self.error_at(start, format!("`{token}` has type `{found}`, but `{expected}` is expected here"))
    }

    #[cold]
    pub fn undefined(&self, start: usize) -> Error {
        self.error_at(start, format!("`{}` is not defined", self.token_at(start)))
    }
}
