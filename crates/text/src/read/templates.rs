//! Remembers instructions by their text, less the names of their operands.
//!
//! A front end says the same few things again and again: most lines differ from an earlier one only in their `%names` and
//! their `!dbg`. Those are a line's holes. The rest of it is hashed, eight bytes at a time, and if the same text was parsed
//! before, the row that it gave is filled in again without any grammar.
//!
//! This is right because a line's meaning depends on nothing but its text and its holes, and a line is remembered only if
//! each hole was just one operand. Values are made in the order in which the grammar makes them, so a body does not depend
//! on what the thread had seen. An instruction that goes on in the next line leaves a remainder that starts none, and so is
//! an error; after any error, the reader starts again without templates.

use std::ops::Range;

use hashbrown::HashTable;
use phinery_ir::spelling::is_name_byte;
use phinery_ir::{Attachments, Inst, Md, Opcode, Row, TailKind, Type, Value};
use smallvec::SmallVec;

use super::locals::Local;
use super::{Name, Parser};
use crate::Result;

/// Longer lines seldom come twice.
const MOST_WORDS: usize = 64;
const MOST_HOLES: usize = 16;
/// With more, the table would not stay in the cache.
const MOST_TEMPLATES: usize = 1 << 14;

#[derive(Clone, Copy, Default)]
struct Hole {
    /// Where its `%` stands.
    start: usize,
    length: usize,
    number: Option<u32>,
}

/// The line that was scanned last.
struct Line {
    /// Its text without the holes. Each word ends, with zeros, after a byte that stopped the scan.
    words: [u64; MOST_WORDS],
    word_count: usize,
    holes: [Hole; MOST_HOLES],
    hole_count: usize,
    /// The number after `!dbg`.
    location: Option<u32>,
    hash: u64,
    /// Where its line feed stands.
    end: usize,
}

#[derive(Clone, Copy)]
enum Operand {
    Hole(Type),
    Constant(Row),
}

struct Template {
    hash: u64,
    words: Range<usize>,
    /// In the order of the text. The holes that are left over are successors.
    operands: Range<usize>,
    row: Row,
    attachments: Attachments,
}

pub(super) struct Templates {
    line: Line,
    table: HashTable<u32>,
    templates: Vec<Template>,
    words: Vec<u64>,
    operands: Vec<Operand>,
}

impl Default for Templates {
    fn default() -> Self {
        let words = [0; MOST_WORDS];
        let holes = [Hole::default(); MOST_HOLES];
        let line = Line { words, word_count: 0, holes, hole_count: 0, location: None, hash: 0, end: 0 };
        Self { line, table: HashTable::new(), templates: Vec::new(), words: Vec::new(), operands: Vec::new() }
    }
}

/// What the templates know of the line at the cursor.
pub(super) enum Recall {
    Known(u32),
    /// It is scanned, and can be learned once it is parsed.
    New,
    Unsuitable,
}

/// The high bit of the first byte of `word` that equals `byte`, and perhaps of some later ones.
#[inline(always)]
fn matches(word: u64, byte: u8) -> u64 {
    const ONES: u64 = u64::MAX / 0xff;
    let differences = word ^ (ONES * u64::from(byte));
    differences.wrapping_sub(ONES) & !differences & (ONES << 7)
}

/// The value and the length of a number of at most nine digits.
#[inline(always)]
pub(super) fn short_number(text: &[u8]) -> Option<(u32, usize)> {
    let mut value = 0_u32;
    for (length, &byte) in text.first_chunk::<10>()?.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ 0..=9 => value = value.wrapping_mul(10).wrapping_add(digit.into()),
            _ => return (length > 0).then_some((value, length)),
        }
    }
    None
}

impl Line {
    /// Splits the line at `start` into words and holes, unless it has too many of either.
    #[inline(always)]
    fn scan<const HAS_LOCATIONS: bool>(&mut self, text: &[u8], start: usize) -> Option<()> {
        /// Follows a `%` or a `!` that starts no hole. No other word has anything after such a byte.
        const NO_HOLE: u64 = u64::from_le_bytes(*b"%no hole");
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let mut rest = text.get(start..)?;
        let mut count = 0;
        let mut holes = 0;
        let mut hash = 0_u64;
        let mut push = |word: u64| {
            *self.words.get_mut(count)? = word;
            count += 1;
            hash = (hash ^ word).wrapping_mul(GOLDEN_RATIO).rotate_left(29);
            Some(())
        };
        self.location = None;
        loop {
            let (chunk, after) = rest.split_first_chunk()?;
            let word = u64::from_le_bytes(*chunk);
            let stops =
                matches(word, b'%') | matches(word, b'\n') | if HAS_LOCATIONS { matches(word, b'!') } else { 0 };
            if stops == 0 {
                push(word)?;
                rest = after;
                continue;
            }
            // The mask keeps the bytes up to the first stop, and the stop itself.
            push(word & (stops ^ (stops - 1)))?;
            let (&stop, after) = rest.get(stops.trailing_zeros() as usize / 8..)?.split_first()?;
            let at = text.len() - after.len() - 1;
            let length = match (stop, after) {
                (b'\n', _) => {
                    self.word_count = count;
                    self.hole_count = holes;
                    self.hash = hash;
                    self.end = at;
                    return Some(());
                }
                (b'!', [b'd', b'b', b'g', b' ', b'!', digits @ ..]) if self.location.is_none() => {
                    let (number, length) = short_number(digits)?;
                    self.location = Some(number);
                    "dbg !".len() + length
                }
                (b'%', [b'0'..=b'9', ..]) => {
                    let (number, length) = short_number(after)?;
                    *self.holes.get_mut(holes)? = Hole { start: at, length, number: Some(number) };
                    holes += 1;
                    length
                }
                (b'%', [first, ..]) if is_name_byte(*first) && !looks_like_type(after) => {
                    let length = after.iter().position(|&byte| !is_name_byte(byte))?;
                    *self.holes.get_mut(holes)? = Hole { start: at, length, number: None };
                    holes += 1;
                    length
                }
                _ => {
                    push(NO_HOLE)?;
                    0
                }
            };
            rest = after.get(length..)?;
        }
    }
}

/// A guess. If it is wrong either way, the line is just never remembered.
#[inline(always)]
fn looks_like_type(name: &[u8]) -> bool {
    name.starts_with(b"struct.") || name.starts_with(b"class.") || name.starts_with(b"union.")
}

impl Hole {
    #[inline(always)]
    fn name(self, text: &[u8]) -> Name<'_> {
        self.number.map_or_else(|| Name::Named(text[self.start + 1..][..self.length].into()), Name::Numbered)
    }
}

impl Parser<'_, '_> {
    /// Scans the line from the cursor on, and looks it up.
    #[inline]
    pub(super) fn recall(&mut self) -> Recall {
        let text = self.text();
        let start = self.offset();
        let Templates { line, table, templates, words, .. } = &mut *self.templates;
        let scanned =
            if self.state.has_locations { line.scan::<true>(text, start) } else { line.scan::<false>(text, start) };
        if scanned.is_none() {
            return Recall::Unsuitable;
        }
        let is_same = |&index: &u32| {
            let known = &words[templates[index as usize].words.clone()];
            known.len() == line.word_count && known.iter().zip(&line.words).all(|(a, b)| a == b)
        };
        table.find(line.hash, is_same).map_or(Recall::New, |&index| Recall::Known(index))
    }

    /// The row and the metadata of the scanned line, which matches a template. The cursor moves past the line.
    #[inline]
    pub(super) fn fill_in_template(&mut self, index: u32) -> Result<(Row, Attachments, Option<Md>)> {
        let Template { mut row, attachments, ref operands, .. } = self.templates.templates[index as usize];
        let text = self.text();
        let operands = operands.clone();
        let mut next_hole = 0;
        let mut value = |parser: &mut Self, at: usize| match parser.templates.operands[at] {
            Operand::Constant(row) => Ok(parser.body.leaf(row)),
            Operand::Hole(ty) => {
                // The remainder only spares a check of the bounds.
                let hole = parser.templates.line.holes[next_hole % MOST_HOLES];
                next_hole += 1;
                match hole.number.and_then(|number| parser.numbered_value(number, ty)) {
                    Some(value) => Ok(value),
                    None => parser.named_value(hole.start, hole.name(text), ty),
                }
            }
        };
        let is_store = row.op == Opcode::Store;
        if let Some(slots) = row.inline_operands_mut() {
            for (slot, at) in slots.iter_mut().zip(operands) {
                *slot = value(self, at)?;
            }
            // The text has the value first, and the row the address.
            if is_store {
                slots.swap(0, 1);
            }
        } else {
            let values: SmallVec<[Value; 8]> = operands.map(|at| value(self, at)).collect::<Result<_>>()?;
            row = self.body.with_operands(row, &values);
        }
        for index in next_hole..self.templates.line.hole_count {
            let hole = self.templates.line.holes[index];
            let block = self.named_block(hole.start, hole.name(text))?;
            self.state.successors.push(block);
        }
        let node = |number| self.symbols.metadata.get(number).ok_or_else(|| self.undefined(self.offset()));
        let location = self.templates.line.location.map(node).transpose()?;
        let end = self.templates.line.end;
        self.cursor.start_line_after(end);
        Ok((row, attachments, location))
    }

    /// Remembers the line that was scanned from `start` and has just been parsed as `inst`, if filling it in again is sure to
    /// be right. A comment could hide a hole.
    pub(super) fn learn(&mut self, start: usize, inst: Inst) {
        let is_plain = memchr::memchr2(b';', b'/', &self.text()[start..self.templates.line.end]).is_none();
        let Some(operands) = self.template_operands(inst).filter(|_| is_plain) else { return };
        let Templates { line, table, templates, words, operands: pool } = &mut *self.templates;
        if templates.len() == MOST_TEMPLATES {
            table.clear();
            templates.clear();
            words.clear();
            pool.clear();
        }
        templates.push(Template {
            hash: line.hash,
            words: words.len()..words.len() + line.word_count,
            operands: pool.len()..pool.len() + operands.len(),
            row: self.body[inst],
            attachments: self.body.attachments(inst),
        });
        words.extend_from_slice(&line.words[..line.word_count]);
        pool.extend_from_slice(&operands);
        table.insert_unique(line.hash, templates.len() as u32 - 1, |&index| templates[index as usize].hash);
    }

    /// The operands of `inst` in the order of the text, if the line's holes are just its locals and its successors.
    fn template_operands(&self, inst: Inst) -> Option<SmallVec<[Operand; 8]>> {
        let body = &self.body;
        let line = &self.templates.line;
        let text = self.text();
        let row = &self.body[inst];
        let mut next_line = self.cursor;
        next_line.start_line_after(line.end);
        // What else such a line says is kept outside its row, or depends on the function, or is made out of order.
        let is_special = row.op == Opcode::Phi
            || row.op.is_call()
                && (self.state.has_late_callee || self.cx.call_site(row.call_site()).tail == TailKind::MustTail);
        let location = line.location.map(|number| self.symbols.metadata.get(number));
        if is_special || next_line.offset() != self.offset() || location != body.location(inst).map(Some) {
            return None;
        }
        let holes = &line.holes[..line.hole_count];
        // A name that is also a type's may have been read as the type.
        let meaning = |name| if self.named_type(&name).is_some() { Local::Unknown } else { self.local_named(&name) };
        let mut locals = holes.iter().map(|hole| meaning(hole.name(text)));
        let mut values = SmallVec::<[Value; 8]>::from_slice(body.operands(inst));
        if row.op == Opcode::Store {
            values.reverse();
        }
        let operand = |&value: &Value| match body.op(value) {
            Opcode::Metadata | Opcode::LocalMetadata => None,
            op if op.is_constant() => Some(Operand::Constant(body[value])),
            _ => (locals.next()? == Local::Value(value)).then(|| Operand::Hole(body.ty(value))),
        };
        let operands = values.iter().map(operand).collect::<Option<_>>()?;
        locals.eq(self.state.successors.iter().map(|&block| Local::Block(block))).then_some(operands)
    }
}
