//! A function's block: its constants, metadata, instructions, names and attachments.
//!
//! Values are numbered through the module's globals and constants, then the arguments, the function's constants, and the
//! instructions that have results. An operand is usually written as its distance back from the next number.

use std::ops::Range;

use phinery_ir::{
    Attachments, Block, Body, Context, EntityRef, GlobalId, Inst, Md, MdKind, Module, Opcode, Row, Type, Value,
};
use phinery_reader::phis::{PhiInput, PhiMatcher};
use phinery_reader::upgrade;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Tables;
use super::calls::Calls;
use super::constants::{BlockAddress, Constants};
use super::globals::check_name;
use super::metadata::{self, Entries, MetadataReader};
use super::records::Records;
use crate::codes::{self, block, inst, name};
use crate::error::{ensure, look_up, unknown};
use crate::stream::{self, Fields, Item};
use crate::{Error, Result};

/// All that a function's block holds.
pub(super) struct Definition {
    pub body: Box<Body>,
    pub attachments: Vec<(MdKind, Md)>,
    pub block_addresses: Vec<BlockAddress>,
}

/// Reads functions, one after another. It keeps its memory and what it has interned from each to the next.
pub(super) struct FunctionReader<'r, 'a> {
    pub module: &'r Module,
    pub cx: &'r Context,
    pub tables: &'r Tables<'a>,
    pub body: Body,
    /// The values after the module's.
    values: Vec<Value>,
    /// For each of the module's values, the function that last used it and what it was there.
    shared_values: Vec<Option<(GlobalId, Value)>>,
    function: GlobalId,
    /// The instructions that were named before their records, by their numbers as values.
    awaited: FxHashMap<u32, Inst>,
    /// One for each instruction's record. A call that has become a debug record has none.
    pub insts: Vec<Option<Inst>>,
    /// The index of the block that is being read, and its instructions so far.
    block: usize,
    block_insts: Vec<Inst>,
    pub operands: Vec<Value>,
    /// Each phi, with which of the inputs are its own.
    phis: Vec<(Inst, Range<usize>)>,
    /// The number of each input's value, and its block.
    pub phi_inputs: Vec<(u32, Block)>,
    matcher: PhiMatcher,
    constants: Constants,
    pub metadata: Entries,
    pub calls: Calls<'r>,
    pub records: Records,
    /// The lists of one attachment, by the numbers of its kind and its node.
    lone_attachments: FxHashMap<(u64, u64), Attachments>,
    buffer: Vec<u64>,
}

impl<'r, 'a> FunctionReader<'r, 'a> {
    pub fn new(module: &'r Module, tables: &'r Tables<'a>) -> Self {
        Self {
            module,
            cx: &module.cx,
            tables,
            body: Body::default(),
            values: Vec::new(),
            shared_values: vec![None; tables.values.len()],
            function: GlobalId::new(0),
            awaited: FxHashMap::default(),
            insts: Vec::new(),
            block: 0,
            block_insts: Vec::new(),
            operands: Vec::new(),
            phis: Vec::new(),
            phi_inputs: Vec::new(),
            matcher: PhiMatcher::default(),
            constants: Constants::default(),
            metadata: Entries::default(),
            calls: Calls::default(),
            records: Records::default(),
            lone_attachments: FxHashMap::default(),
            buffer: Vec::new(),
        }
    }

    pub fn read(&mut self, id: GlobalId, block: stream::Block) -> Result<Definition> {
        self.start(id, block);
        let mut cursor = self.tables.stream.enter(block);
        let mut attachments = Vec::new();
        let mut buffer = std::mem::take(&mut self.buffer);
        loop {
            let result = match cursor.next(&mut buffer)? {
                Item::Record(inst::BLOCK_COUNT, fields) => self.add_blocks(fields, block),
                Item::Record(code, fields) => self.record(code, fields),
                Item::Block(inner) => self.inner_block(inner, &mut buffer, &mut attachments),
                Item::End => break,
            };
            result.map_err(|error| cursor.place(error))?;
        }
        self.buffer = buffer;
        self.finish().map_err(|error| cursor.place(error))?;
        self.body.shrink();
        let block_addresses = std::mem::take(&mut self.constants.block_addresses);
        Ok(Definition { body: std::mem::take(&mut self.body).into(), attachments, block_addresses })
    }

    fn start(&mut self, id: GlobalId, block: stream::Block) {
        /// Seldom do fewer bits of a function's block make one value, without debug info and with it.
        const BITS_PER_VALUE: [usize; 2] = [40, 120];
        let has_debug_info = !self.module.named_nodes(b"llvm.dbg.cu").is_empty();
        let params = &self.cx.signature(self.module.global(id).value_type).params;
        self.body = Body::with_capacity(params, block.size_in_bits() / BITS_PER_VALUE[usize::from(has_debug_info)] + 4);
        self.function = id;
        self.values.clear();
        self.values.extend(self.body.args());
        self.awaited.clear();
        self.insts.clear();
        self.block = 0;
        self.block_insts.clear();
        self.phis.clear();
        self.phi_inputs.clear();
        self.metadata.clear();
        self.calls.reset();
        self.records = Records::default();
    }

    fn add_blocks(&mut self, mut fields: Fields, function: stream::Block) -> Result<()> {
        // Each block ends with a record, whose id alone takes three bits.
        let count = fields.next()?;
        ensure!(
            self.body.blocks().is_empty() && count <= function.size_in_bits() as u64 / 3,
            "the count of blocks is wrong"
        );
        self.body.reserve_blocks(count as usize);
        (0..count).for_each(|_| _ = self.body.add_block());
        Ok(())
    }

    #[inline(never)]
    fn inner_block(&mut self, inner: stream::Block, buffer: &mut Vec<u64>, own: &mut Vec<(MdKind, Md)>) -> Result<()> {
        let cx = self.cx;
        let tables = self.tables;
        match inner.id {
            block::CONSTANTS => {
                ensure!(self.insts.is_empty(), "constants come after an instruction");
                self.constants.read(self.module, tables, inner, self.next_number() as usize)?;
                let computed = self.constants.add_to(cx, tables, &mut self.body, &mut self.values);
                self.block_insts.extend(computed.into_iter().filter_map(|value| self.body.as_inst(value)));
                Ok(())
            }
            block::METADATA => MetadataReader::read_for_function(cx, tables, &mut self.metadata, inner),
            block::NAMES => tables.stream.records(inner, buffer, |code, fields, _| self.name(code, fields)),
            block::ATTACHMENTS => tables.stream.records(inner, buffer, |code, mut fields, _| {
                ensure!(code == codes::metadata::ATTACHMENT, "this is not an attachment");
                // Pairs of a kind and a node are the function's own, unless an instruction's index comes first.
                if fields.0.len().is_multiple_of(2) {
                    own.extend(metadata::attachments(tables, fields, |number| self.node(number))?);
                } else if let Some(inst) = look_up(&self.insts, fields.next()?, "instruction")? {
                    let attachments = self.attachments(inst, fields)?;
                    self.body.set_attachments(inst, attachments);
                }
                Ok(())
            }),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn record(&mut self, code: u32, fields: Fields) -> Result<()> {
        match code {
            inst::LOCATION | inst::SAME_LOCATION => self.location(code, fields),
            inst::DEBUG_VALUE..=inst::DEBUG_DECLARE_VALUE => self.debug_record(code, fields),
            inst::BUNDLE => self.bundle(fields),
            inst::BLOCK_ADDRESS_USERS => Ok(()),
            _ => {
                ensure!(self.block < self.body.block_bound(), "an instruction is in no block");
                let row = self.instruction(code, fields)?;
                self.define(row)
            }
        }
    }

    /// Appends an instruction to the block that is being read.
    #[inline(always)]
    fn define(&mut self, row: Row) -> Result<()> {
        if row.op.is_gone() {
            self.insts.push(None);
            return Ok(());
        }
        let inst = if self.awaited.is_empty() || row.ty.is_void() { self.body.create(row) } else { self.fulfil(row)? };
        if !row.ty.is_void() {
            self.values.push(inst.value());
        }
        self.insts.push(Some(inst));
        self.block_insts.push(inst);
        self.hand_records_to(inst);
        if row.op == Opcode::Phi {
            self.phis.push((inst, self.phis.last().map_or(0, |(_, inputs)| inputs.end)..self.phi_inputs.len()));
        } else if row.op.is_terminator() {
            self.body.set_insts(Block::new(self.block), &self.block_insts);
            self.block_insts.clear();
            self.block += 1;
        }
        Ok(())
    }

    /// The instruction for `row`, which may have been named already.
    fn fulfil(&mut self, row: Row) -> Result<Inst> {
        let Some(inst) = self.awaited.remove(&self.next_number()) else { return Ok(self.body.create(row)) };
        ensure!(self.body.ty(inst) == row.ty, "a value does not have the type that its use gave it");
        self.body[inst] = row;
        Ok(inst)
    }

    fn finish(&mut self) -> Result<()> {
        ensure!(self.block == self.body.block_bound() && self.block > 0, "a block has no terminator");
        ensure!(self.awaited.is_empty(), "an operand is never defined");
        self.matcher.reset();
        let mut inputs = SmallVec::<[PhiInput; 8]>::new();
        for index in 0..self.phis.len() {
            let (phi, range) = self.phis[index].clone();
            inputs.clear();
            for input in range {
                let (number, from) = self.phi_inputs[input];
                inputs.push(PhiInput { start: 0, from, value: self.defined(number.into())? });
            }
            let is_matched = self.matcher.complete(&mut self.body, phi, &inputs).is_ok();
            ensure!(is_matched, "a phi does not have one value for each edge into its block");
        }
        Ok(())
    }

    /// The number that the next value will have.
    #[inline]
    pub fn next_number(&self) -> u32 {
        (self.tables.values.len() + self.values.len()) as u32
    }

    /// The value with this number, unless it is yet to come.
    #[inline]
    fn known(&mut self, number: u32) -> Option<Value> {
        match self.shared_values.get_mut(number as usize) {
            Some(&mut Some((function, value))) if function == self.function => Some(value),
            Some(last) => {
                let value = self.body.constant(self.cx, self.tables.values[number as usize]);
                *last = Some((self.function, value));
                Some(value)
            }
            None => self.values.get(number as usize - self.tables.values.len()).copied(),
        }
    }

    /// The value with this number, which must have been read.
    #[inline]
    pub fn defined(&mut self, number: u64) -> Result<Value> {
        number.try_into().ok().and_then(|number| self.known(number)).ok_or_else(|| unknown("value", number))
    }

    /// The value with this number, which has the type `ty` if it is yet to come.
    pub fn numbered(&mut self, number: u32, ty: Type) -> Value {
        self.known(number)
            .unwrap_or_else(|| self.awaited.entry(number).or_insert_with(|| self.body.reserve(ty)).value())
    }

    /// An earlier value of the function, by its distance.
    #[inline(always)]
    fn nearby(&self, distance: u64) -> Option<Value> {
        self.values.get(self.values.len().wrapping_sub(distance as usize)).copied()
    }

    /// An operand whose type the record implies.
    #[inline(always)]
    pub fn value(&mut self, fields: &mut Fields, ty: Type) -> Result<Value> {
        let distance = fields.next()?;
        Ok(self.nearby(distance).unwrap_or_else(|| self.numbered(self.next_number().wrapping_sub(distance as u32), ty)))
    }

    /// An operand that is followed by its type if it is yet to come.
    #[inline(always)]
    pub fn typed_value(&mut self, fields: &mut Fields) -> Result<Value> {
        let distance = fields.next()?;
        self.nearby(distance).map_or_else(|| self.far_value(distance, fields), Ok)
    }

    #[inline(never)]
    fn far_value(&mut self, distance: u64, fields: &mut Fields) -> Result<Value> {
        let number = self.next_number().wrapping_sub(distance as u32);
        self.known(number).map_or_else(|| self.tables.ty(fields).map(|ty| self.numbered(number, ty)), Ok)
    }

    #[inline]
    pub fn block_named(&self, number: u64) -> Result<Block> {
        look_up(self.body.blocks(), number, "block")
    }

    /// Adds an edge from the block that is being read to the one with this number.
    #[inline]
    pub fn successor(&mut self, number: u64) -> Result<()> {
        self.body.add_bare_edge(Block::new(self.block), self.block_named(number)?);
        Ok(())
    }

    /// Metadata that is not local to the function, or that the function's own block defines.
    #[inline]
    pub fn node(&self, number: u64) -> Result<Md> {
        let shared = &self.tables.metadata;
        let own = || self.metadata.nodes.get(number as usize - shared.len())?.expand();
        shared.get(number as usize).copied().or_else(own).ok_or_else(|| unknown("metadata", number))
    }

    fn name(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let number = fields.next()?;
        let text: SmallVec<[u8; 64]> = fields.bytes().collect();
        check_name(&text)?;
        match code {
            name::VALUE => {
                let value = look_up(&self.values, number.wrapping_sub(self.tables.values.len() as u64), "value")?;
                ensure!(!self.body.is_constant(value), "a constant cannot have a name");
                self.body.set_name(value, &text);
            }
            name::BLOCK => self.body.set_block_name(self.block_named(number)?, &text),
            _ => return Err(unknown("record", code)),
        }
        Ok(())
    }

    #[inline]
    fn attachments(&mut self, inst: Inst, fields: Fields) -> Result<Attachments> {
        // Nearly every record attaches one of the module's nodes, such as an access tag.
        let &[kind, node] = fields.0 else { return self.attachment_list(inst, fields) };
        if let Some(&known) = self.lone_attachments.get(&(kind, node)) {
            return Ok(known);
        }
        let attachments = self.attachment_list(inst, fields)?;
        // A higher number means something else in the next function.
        if node < self.tables.metadata.len() as u64 {
            self.lone_attachments.insert((kind, node), attachments);
        }
        Ok(attachments)
    }

    fn attachment_list(&mut self, inst: Inst, fields: Fields) -> Result<Attachments> {
        let list = metadata::attachments(self.tables, fields, |number| self.node(number))?;
        let upgraded: SmallVec<[_; 4]> =
            list.iter().map(|&(kind, node)| upgrade::attachment(self.cx, kind, node)).collect();
        let attachments = self.cx.metadata.attachments(&upgraded);
        // The list is sorted. A location is not an attachment here, and `DBG` is the least kind, so this refuses it too.
        let kinds = self.cx.metadata.attached(attachments).iter().map(|&(kind, _)| kind);
        if !std::iter::once(MdKind::DBG).chain(kinds).is_sorted_by(|a, b| a < b) {
            return Err(Error::new(format_args!("a `{}` has two attachments of one kind", self.body.op(inst).name())));
        }
        Ok(attachments)
    }
}
