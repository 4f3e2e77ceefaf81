//! The names of a function's values and blocks.
//!
//! A name that is used before its definition gets its instruction or block at once, and the definition fills that in, so
//! nothing is patched afterwards.

use std::borrow::Cow;

use phinery_ir::{Block, EntityRef, Inst, Opcode, Row, Type, Value};
use rustc_hash::FxHashMap;

use super::Parser;
use super::cursor::Name;
use crate::{Error, Result};

/// A function with this many names gets room for one on each line.
const MANY_NAMES: usize = 4096;
const SHORT_LINE: usize = 40;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Local {
    #[default]
    Unknown,
    Value(Value),
    Block(Block),
}

#[derive(Default)]
pub(super) struct Locals<'a> {
    /// The low numbers. Text is longer than the numbers it defines in order, so this stays in proportion to it.
    numbered: Vec<Local>,
    sparse: FxHashMap<u32, Local>,
    /// The length of the function's text. A number from here on is kept in `sparse`.
    pub dense_limit: usize,
    named: FxHashMap<Cow<'a, [u8]>, Local>,
    /// The names of blocks, if they are kept apart from those of values.
    pub block_names: Option<FxHashMap<Cow<'a, [u8]>, Local>>,
    next_number: u32,
    /// Where each name that was used early was first used.
    early_uses: Vec<(usize, Local)>,
    is_placed: Vec<bool>,
}

impl<'a> Locals<'a> {
    /// Forgets all names, for a function of `length` bytes.
    pub fn reset(&mut self, length: usize) {
        self.numbered.clear();
        self.sparse = FxHashMap::default();
        if !self.named.is_empty() {
            self.named.clear();
        }
        self.block_names = None;
        // Clearing costs as much as the table is large, so one huge function must not tax the others.
        if self.named.capacity() > length {
            self.named.shrink_to(length / 8);
        }
        self.dense_limit = length;
        self.next_number = 0;
        self.early_uses.clear();
        self.is_placed.clear();
    }

    #[inline]
    fn entry(&mut self, name: Name<'a>) -> &mut Local {
        match name {
            Name::Numbered(number) if (number as usize) < self.dense_limit => {
                if number as usize >= self.numbered.len() {
                    self.numbered.resize(number as usize + 32, Local::Unknown);
                }
                &mut self.numbered[number as usize]
            }
            Name::Numbered(number) => self.sparse.entry(number).or_default(),
            Name::Named(name) => {
                // Growing a large table reads every name again, each from its own place in the text.
                if self.named.len() == MANY_NAMES {
                    self.named.reserve(self.dense_limit / SHORT_LINE);
                }
                self.named.entry(name).or_default()
            }
        }
    }

    fn all(&self) -> impl Iterator<Item = (Name<'a>, Local)> {
        let numbered = (0..).zip(&self.numbered).chain(self.sparse.iter().map(|(&number, local)| (number, local)));
        let named = self.named.iter().chain(self.block_names.iter().flatten());
        let numbered = numbered.map(|(number, &local)| (Name::Numbered(number), local));
        numbered.chain(named.map(|(name, &local)| (Name::Named(name.clone()), local)))
    }

    /// Every block with its name.
    pub fn blocks(&self) -> impl Iterator<Item = (Name<'a>, Block)> {
        self.all().filter_map(|(name, local)| if let Local::Block(block) = local { Some((name, block)) } else { None })
    }

    /// Every value with its name, and where it was first used if that was before its definition.
    pub fn values(&self) -> Vec<(Name<'a>, Value, Option<usize>)> {
        let value = |local| if let Local::Value(value) = local { Some(value) } else { None };
        let uses: FxHashMap<_, _> =
            self.early_uses.iter().filter_map(|&(at, local)| Some((value(local)?, at))).collect();
        let values = self.all().filter_map(|(name, local)| Some((name, value(local)?)));
        let mut values: Vec<_> = values.map(|(name, value)| (name, value, uses.get(&value).copied())).collect();
        values.sort_by_key(|&(_, value, _)| value);
        values
    }

    fn is_placed(&self, block: Block) -> bool {
        self.is_placed.get(block.index()).is_some_and(|&placed| placed)
    }
}

impl<'a> Parser<'a, '_> {
    #[inline]
    pub fn typed_value(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.value(ty)
    }

    /// An operand whose type is stated to be `ty`.
    #[inline]
    pub fn value(&mut self, ty: Type) -> Result<Value> {
        if self.peek() != b'%' {
            return self.constant_value(ty);
        }
        let start = self.offset();
        let name = self.name(b'%')?;
        self.named_value(start, name, ty)
    }

    /// The value that `name`, used at `start`, stands for.
    #[inline]
    pub fn named_value(&mut self, start: usize, name: Name<'a>, ty: Type) -> Result<Value> {
        let local = self.locals.entry(name);
        match *local {
            Local::Value(value) if self.body.ty(value) == ty => Ok(value),
            Local::Value(value) => Err(self.mismatch(start, self.body.ty(value), ty)),
            Local::Unknown if ty != Type::LABEL && !ty.is_function() => {
                let value = self.body.reserve(ty).value();
                *local = Local::Value(value);
                self.locals.early_uses.push((start, Local::Value(value)));
                Ok(value)
            }
            _ => Err(self.error_at(start, format!("`{}` is not a value that can be used here", self.token_at(start)))),
        }
    }

    /// The value `%number`, if it is known and has type `ty`.
    #[inline(always)]
    pub(super) fn numbered_value(&self, number: u32, ty: Type) -> Option<Value> {
        match self.locals.numbered.get(number as usize) {
            Some(&Local::Value(value)) if self.body.ty(value) == ty => Some(value),
            _ => None,
        }
    }

    /// What `name` stands for so far.
    pub(super) fn local_named(&self, name: &Name) -> Local {
        let local = match name {
            Name::Numbered(number) => self.locals.numbered.get(*number as usize),
            Name::Named(name) => self.locals.named.get(&**name),
        };
        local.copied().unwrap_or_default()
    }

    /// `label %name`
    #[inline]
    pub(super) fn label(&mut self) -> Result<Block> {
        self.expect_word("label")?;
        self.block()
    }

    /// `%name`
    #[inline]
    pub(super) fn block(&mut self) -> Result<Block> {
        let start = self.offset();
        let name = self.name(b'%')?;
        self.named_block(start, name)
    }

    #[inline]
    pub fn named_block(&mut self, start: usize, name: Name<'a>) -> Result<Block> {
        let local = match (name, &mut self.locals.block_names) {
            (Name::Named(name), Some(blocks)) => blocks.entry(name).or_default(),
            (name, _) => self.locals.entry(name),
        };
        match *local {
            Local::Block(block) => Ok(block),
            Local::Unknown => {
                let block = self.body.reserve_block();
                *local = Local::Block(block);
                self.locals.early_uses.push((start, Local::Block(block)));
                Ok(block)
            }
            Local::Value(_) => Err(self.error_at(start, format!("`{}` is a value, not a block", self.token_at(start)))),
        }
    }

    /// The name that a definition gets: its own, or the next number.
    #[inline]
    fn definition_name(&mut self, start: usize, name: Option<Name<'a>>) -> Result<Name<'a>> {
        let next = self.locals.next_number;
        let number = match name {
            Some(Name::Named(name)) if !name.is_empty() => return Ok(Name::Named(name)),
            Some(Name::Numbered(number)) => number,
            _ => next,
        };
        if number < next || number == u32::MAX {
            return Err(
                self.error_at(start, format!("numbers must rise through a function, and the next is `%{next}`"))
            );
        }
        self.locals.next_number = number + 1;
        Ok(Name::Numbered(number))
    }

    #[cold]
    fn redefined(&self, start: usize) -> Error {
        self.error_at(start, format!("`{}` is already defined in this function", self.token_at(start)))
    }

    pub(super) fn define_argument(&mut self, start: usize, name: Option<Name<'a>>, argument: Value) -> Result<()> {
        let name = self.definition_name(start, name)?;
        if let Name::Named(name) = &name {
            self.body.set_name(argument, name);
        }
        match std::mem::replace(self.locals.entry(name), Local::Value(argument)) {
            Local::Unknown => Ok(()),
            _ => Err(self.redefined(start)),
        }
    }

    /// Starts a block.
    pub fn define_block(&mut self, start: usize, name: Option<Name<'a>>) -> Result<Block> {
        let name = self.definition_name(start, name)?;
        let block = self.named_block(start, name.clone())?;
        if self.locals.is_placed(block) {
            return Err(self.redefined(start));
        }
        self.locals.is_placed.resize(self.body.block_bound(), false);
        self.locals.is_placed[block.index()] = true;
        self.body.place_block(block);
        if let Name::Named(name) = &name {
            self.body.set_block_name(block, name);
        }
        Ok(block)
    }

    /// Appends the instruction that starts at `start` to `block`.
    #[inline(always)]
    pub fn define(&mut self, start: usize, name: Option<Name<'a>>, block: Block, row: Row) -> Result<Inst> {
        let Locals { numbered, next_number, .. } = &mut self.locals;
        match (name, numbered.get_mut(*next_number as usize)) {
            (None, _) if row.ty.is_void() => Ok(self.body.append(block, row)),
            (Some(Name::Numbered(number)), Some(local @ Local::Unknown))
                if number == *next_number && !row.ty.is_void() =>
            {
                let inst = self.body.append(block, row);
                *local = Local::Value(inst.value());
                *next_number = number + 1;
                Ok(inst)
            }
            (name, _) => self.define_by_name(start, name, block, row),
        }
    }

    fn define_by_name(&mut self, start: usize, name: Option<Name<'a>>, block: Block, row: Row) -> Result<Inst> {
        if row.ty.is_void() {
            return Err(self.error_at(start, "this instruction has no result to name"));
        }
        let name = self.definition_name(start, name)?;
        let text = if let Name::Named(text) = &name { Some(text.clone()) } else { None };
        let local = self.locals.entry(name);
        let inst = match *local {
            Local::Unknown => {
                let inst = self.body.append(block, row);
                *local = Local::Value(inst.value());
                inst
            }
            Local::Value(value) if self.body.op(value) == Opcode::Removed => self.fill_in(value, block, row)?,
            _ => return Err(self.redefined(start)),
        };
        if let Some(text) = text {
            self.body.set_name(inst, &text);
        }
        Ok(inst)
    }

    /// Defines a value that has been used already.
    fn fill_in(&mut self, value: Value, block: Block, row: Row) -> Result<Inst> {
        if self.body.ty(value) != row.ty {
            let is_first_use = |(_, local): &&(usize, Local)| matches!(local, Local::Value(used) if *used == value);
            let start = self.locals.early_uses.iter().find(is_first_use).map_or(self.offset(), |&(start, _)| start);
            return Err(self.mismatch(start, row.ty, self.body.ty(value)));
        }
        let inst = Inst::new(value.index());
        self.body[inst] = row;
        self.body.place(block, inst);
        Ok(inst)
    }

    /// Fails at the first name that was used and never defined.
    pub(super) fn check_all_defined(&self) -> Result<()> {
        let undefined = self.locals.early_uses.iter().find(|(_, local)| match *local {
            Local::Value(value) => self.body.op(value) == Opcode::Removed,
            Local::Block(block) => !self.locals.is_placed(block),
            Local::Unknown => false,
        });
        undefined.map_or(Ok(()), |&(start, _)| Err(self.undefined(start)))
    }
}
