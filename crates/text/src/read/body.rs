//! A function's body: its blocks, their statements, and the matching of phi inputs to edges.

use std::ops::Range;

use phinery_ir::{Block, DebugRecord, Inst, Opcode, Value};
use phinery_reader::phis::{Mismatch, PhiInput, PhiMatcher};

use super::Parser;
use super::cursor::Name;
use super::templates::{Recall, short_number};
use crate::Result;

/// The scratch space for one function, kept from each to the next.
#[derive(Default)]
pub(super) struct BodyState {
    pub operands: Vec<Value>,
    /// The successors of the terminator that was just read.
    pub successors: Vec<Block>,
    pub phi_inputs: Vec<PhiInput>,
    /// Each phi, with where it starts and which inputs are its own.
    phis: Vec<(Inst, usize, Range<usize>)>,
    /// The records that wait for the next instruction.
    pub records: Vec<DebugRecord>,
    matcher: PhiMatcher,
    /// Where each successor is named, if edges may have arguments.
    pub edge_places: Option<Vec<usize>>,
    /// Whether the function takes `...`, which a `musttail` call must pass on.
    pub is_variadic: bool,
    /// Whether it has debug info.
    pub has_locations: bool,
    /// Whether the last call's callee got its value after the arguments.
    pub has_late_callee: bool,
}

impl<'a> Parser<'a, '_> {
    /// `{ blocks }`, as LLVM writes them.
    pub fn llvm_body(&mut self) -> Result<()> {
        self.expect(b'{')?;
        if self.peek() == b'}' {
            return Err(self.error("a function's body needs at least one block"));
        }
        while self.peek() != b'}' && !self.is_word("uselistorder") {
            self.basic_block()?;
        }
        while self.eat_word("uselistorder") {
            if self.is_word("label") {
                self.label().map(drop)?
            } else {
                self.typed_value().map(drop)?
            }
            self.use_list_order()?;
        }
        self.expect(b'}')?;
        self.finish_body()
    }

    /// Checks that every name is defined, and completes the phis that were written with labels.
    pub fn finish_body(&mut self) -> Result<()> {
        self.check_all_defined()?;
        self.match_phi_inputs()
    }

    pub(super) fn start_body(&mut self, length: usize, is_variadic: bool) {
        self.locals.reset(length);
        self.state.phi_inputs.clear();
        self.state.phis.clear();
        self.state.records.clear();
        self.state.successors.clear();
        self.state.edge_places = None;
        self.places.clear();
        self.state.is_variadic = is_variadic;
    }

    /// `name:`, if that is next.
    fn block_label(&mut self) -> Result<Option<Name<'a>>> {
        let before = self.cursor;
        let name = match self.name_bytes() {
            [] if self.peek() == b'"' => self.quoted_name()?,
            word if word.is_empty() || self.peek_at(word.len()) != b':' => return Ok(None),
            word if word.iter().all(u8::is_ascii_digit) => Name::Numbered(self.number()?),
            word => {
                self.advance(word.len());
                Name::Named(word.into())
            }
        };
        if self.eat(b':') { Ok(Some(name)) } else { Err(before.expected("an instruction")) }
    }

    fn basic_block(&mut self) -> Result<()> {
        const USUAL_BLOCK_SIZE: usize = 8;
        let start = self.offset();
        let name = self.block_label()?;
        let block = self.define_block(start, name)?;
        self.body.reserve_insts(block, USUAL_BLOCK_SIZE);
        loop {
            if self.peek() == b'#' {
                self.debug_records()?;
            }
            if self.statement(block)?.is_some_and(Opcode::is_terminator) {
                self.add_edges(block);
                return Ok(());
            }
        }
    }

    /// `%name =`, if that is next.
    #[inline(always)]
    fn result_name(&mut self) -> Result<Option<Name<'a>>> {
        let [b'%', rest @ ..] = self.rest() else { return Ok(None) };
        if let Some((number, length)) = short_number(rest).filter(|&(_, length)| rest[length..].starts_with(b" =")) {
            self.advance("%".len() + length + " =".len());
            return Ok(Some(Name::Numbered(number)));
        }
        let name = self.name(b'%')?;
        self.expect(b'=').map(|()| Some(name))
    }

    /// Appends the next instruction to `block`, unless it is a call that has become a debug record.
    #[inline(always)]
    fn statement(&mut self, block: Block) -> Result<Option<Opcode>> {
        let start = self.offset();
        let name = self.result_name()?;
        let line = self.offset();
        let recall = if self.symbols.guesses { self.recall() } else { Recall::Unsuitable };
        if let Recall::Known(template) = recall {
            let (row, attachments, location) = self.fill_in_template(template)?;
            let inst = self.define(start, name, block, row)?;
            self.body.set_attachments(inst, attachments);
            self.body.set_location(inst, location);
            self.hand_records_to(inst);
            return Ok(Some(row.op));
        }
        let Some(row) = self.instruction()? else { return Ok(None) };
        let inst = self.define(start, name, block, row)?;
        self.finish_instruction(start, inst)?;
        if let Recall::New = recall {
            self.learn(line, inst);
        }
        Ok(Some(row.op))
    }

    /// Gives an instruction the attachments that follow it and the records that came before it.
    #[inline]
    pub fn finish_instruction(&mut self, start: usize, inst: Inst) -> Result<()> {
        self.attach_to(inst)?;
        self.hand_records_to(inst);
        if self.body.op(inst) == Opcode::Phi {
            let first_input = self.state.phis.last().map_or(0, |(_, _, inputs)| inputs.end);
            self.state.phis.push((inst, start, first_input..self.state.phi_inputs.len()));
        }
        self.track(inst, start);
        Ok(())
    }

    /// Notes that `inst` stands from `start` to here.
    #[inline]
    pub fn track(&mut self, inst: Inst, start: usize) {
        if self.symbols.tracks_places {
            self.places.push((inst, start..self.offset()));
        }
    }

    /// Joins `block` to the successors of the terminator that was just read.
    #[inline]
    pub fn add_edges(&mut self, block: Block) {
        for successor in self.state.successors.drain(..) {
            self.body.add_bare_edge(block, successor);
        }
    }

    /// Gives each phi one input for each edge into its block.
    fn match_phi_inputs(&mut self) -> Result<()> {
        let BodyState { phis, phi_inputs, matcher, .. } = &mut self.state;
        matcher.reset();
        for (phi, start, range) in phis.iter().cloned() {
            let Err(mismatch) = matcher.complete(&mut self.body, phi, &phi_inputs[range]) else { continue };
            return Err(match mismatch {
                Mismatch::Conflict(input) => {
                    self.error_at(input.start, "this block already gives the phi another value")
                }
                Mismatch::Extra(input) => self.error_at(input.start, "no edge from this block is left for the input"),
                Mismatch::Missing(from) => {
                    let name = self.locals.blocks().find(|&(_, block)| block == from).map(|(name, _)| name.to_string());
                    self.error_at(
                        start,
                        format!("this phi has no input for an edge from `%{}`", name.unwrap_or_default()),
                    )
                }
            });
        }
        Ok(())
    }
}
