//! Reads the bitstream.
//!
//! Each field is one unaligned load and a shift. Past the end of the file there are zeros, so no field needs a check of its
//! own: the position is compared with the block's end once for each record, and with each count before it is used.

use rustc_hash::FxHashMap;

use super::*;
use crate::error::{ensure, unknown};
use crate::{Error, Result};

/// A position in a string of bits.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// At least the next 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let start = self.position / 8;
        let word = match self.bytes.get(start..start + 8).and_then(<[u8]>::first_chunk) {
            Some(&word) => u64::from_le_bytes(word),
            None => last_bytes(self.bytes, start),
        };
        word >> (self.position % 8)
    }

    #[inline(always)]
    fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    /// A number in chunks of `width` bits, of which the highest says that another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let chunk = self.fixed(width);
        if chunk >> (width - 1) == 0 { chunk } else { self.more_chunks(chunk, width) }
    }

    #[inline(always)]
    fn more_chunks(&mut self, first: u64, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let (mut value, mut shift) = (first ^ more, 0_u32);
        loop {
            let chunk = self.fixed(width);
            shift = shift.wrapping_add(width - 1);
            value |= (chunk & !more).unbounded_shl(shift);
            if chunk & more == 0 {
                return value;
            }
        }
    }

    #[inline(always)]
    fn field(&mut self, packing: &Packing) -> u64 {
        let chunk = self.peek() & u64::from(packing.mask);
        self.position += usize::from(packing.width);
        if chunk & u64::from(packing.more) != 0 {
            self.more_chunks(chunk, packing.width.into())
        } else if packing.is_char6 {
            CHAR6_ALPHABET[chunk as usize % 64].into()
        } else {
            chunk | packing.literal
        }
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }
}

#[cold]
fn last_bytes(bytes: &[u8], start: usize) -> u64 {
    bytes.get(start..).unwrap_or_default().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// How one field is packed. A literal, a fixed field and a first chunk are all read by the same few instructions.
#[derive(Clone, Copy, Default)]
struct Packing {
    literal: u64,
    mask: u32,
    /// The bit that says that another chunk follows, if there is one.
    more: u32,
    width: u8,
    is_char6: bool,
}

impl Packing {
    fn fixed(width: u64) -> Result<Self> {
        ensure!(width <= 32, "a field cannot be {width} bits wide");
        Ok(Self { mask: ((1_u64 << width) - 1) as u32, width: width as u8, ..Self::default() })
    }
}

enum Rest {
    None,
    Array(Packing),
    Blob,
}

/// An abbreviation, ready for use.
struct Recipe {
    code: Packing,
    fields: Box<[Packing]>,
    rest: Rest,
}

/// A block that has not been read yet.
#[derive(Clone, Copy)]
pub struct Block {
    pub id: u32,
    id_width: u32,
    start: usize,
    end: usize,
}

impl Block {
    /// Where its content starts in the file.
    pub fn offset(&self) -> usize {
        self.start / 8
    }

    /// Where it ends in the file.
    pub fn end_offset(&self) -> usize {
        self.end / 8
    }

    pub fn size_in_bits(&self) -> usize {
        self.end - self.start
    }
}

pub enum Item {
    /// With its code.
    Record(u32),
    Block(Block),
    End,
}

/// A file, and the abbreviations that all blocks of a kind share.
pub struct Stream<'a> {
    bytes: &'a [u8],
    shared: FxHashMap<u32, Vec<Recipe>>,
}

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, shared: FxHashMap::default() }
    }

    /// A cursor at a byte that is in no block.
    pub fn outside(&self, offset: usize) -> Cursor<'a, '_> {
        self.enter(Block { id: u32::MAX, id_width: OUTER_ID_WIDTH, start: 8 * offset, end: 8 * self.bytes.len() })
    }

    pub fn enter(&self, block: Block) -> Cursor<'a, '_> {
        Cursor {
            bits: Bits { bytes: self.bytes, position: block.start },
            block,
            shared: self.shared.get(&block.id).map_or(&[], Vec::as_slice),
            own: Vec::new(),
            item_start: block.start,
            blob: &[],
        }
    }

    /// Gives `read` each record of a block, with its code and its blob. Inner blocks are passed over.
    #[inline]
    pub fn records(
        &self,
        block: Block,
        buffer: &mut Vec<u64>,
        mut read: impl FnMut(u32, Fields, &'a [u8]) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = self.enter(block);
        loop {
            match cursor.next(buffer)? {
                Item::Record(code) => read(code, Fields(buffer), cursor.blob).map_err(|error| cursor.place(error))?,
                Item::Block(_) => {}
                Item::End => return Ok(()),
            }
        }
    }

    /// Takes in the abbreviations that a `BLOCK_INFO` block defines.
    pub fn learn(&mut self, block: Block) -> Result<()> {
        let (bare, mut fields, mut selected) = (Self::new(self.bytes), Vec::new(), None);
        let mut cursor = bare.enter(block);
        loop {
            let item = cursor.next(&mut fields)?;
            if let Some(id) = selected {
                self.shared.entry(id).or_default().append(&mut cursor.own);
            }
            match (item, &fields[..]) {
                (Item::Record(SELECT_BLOCK), &[id]) => selected = Some(id as u32),
                (Item::End, _) => return Ok(()),
                _ => {}
            }
        }
    }
}

/// Reads the items of one block.
pub struct Cursor<'a, 's> {
    bits: Bits<'a>,
    block: Block,
    shared: &'s [Recipe],
    own: Vec<Recipe>,
    item_start: usize,
    /// The bytes of the last record that had any.
    pub blob: &'a [u8],
}

impl Cursor<'_, '_> {
    /// Where the last item starts in the file.
    pub fn offset(&self) -> usize {
        self.item_start / 8
    }

    /// Blames the last item.
    #[cold]
    pub fn place(&self, error: Error) -> Error {
        error.at(self.offset())
    }

    /// The next item. A record's fields replace those in `fields`.
    #[inline(always)]
    pub fn next(&mut self, fields: &mut Vec<u64>) -> Result<Item> {
        loop {
            self.item_start = self.bits.position;
            let item = match self.bits.fixed(self.block.id_width) {
                END_BLOCK => self.end(),
                ENTER_BLOCK => self.inner_block().map(Item::Block),
                DEFINE_ABBREVIATION => {
                    self.define().map_err(|error| self.place(error))?;
                    continue;
                }
                id => self.record(id, fields).map(Item::Record),
            };
            return item.map_err(|error| self.place(error));
        }
    }

    /// `count`, if that many things of `width` bits each fit between `bits` and the end of the block.
    #[inline(always)]
    fn room_for(&self, bits: Bits, count: u64, width: u32) -> Result<usize> {
        let end = count.saturating_mul(width.into()).saturating_add(bits.position as u64);
        if end <= self.block.end as u64 { Ok(count as usize) } else { Err(self.overrun()) }
    }

    #[cold]
    fn overrun(&self) -> Error {
        let is_last = self.block.end == 8 * self.bits.bytes.len();
        Error::new(if is_last { "the file is cut short" } else { "this runs past the end of its block" })
    }

    #[inline(always)]
    fn record(&mut self, id: u64, fields: &mut Vec<u64>) -> Result<u32> {
        // A copy stays in registers.
        let mut bits = self.bits;
        fields.clear();
        let code = if id == PLAIN_RECORD {
            let (code, count) = (bits.variable(PLAIN_WIDTH), bits.variable(PLAIN_WIDTH));
            fields.extend((0..self.room_for(bits, count, PLAIN_WIDTH)?).map(|_| bits.variable(PLAIN_WIDTH)));
            code
        } else {
            let index = (id - FIRST_ABBREVIATION) as usize;
            let recipe = self.shared.get(index).or_else(|| self.own.get(index - self.shared.len()));
            let recipe = recipe.ok_or_else(|| unknown("abbreviation", id))?;
            let code = bits.field(&recipe.code);
            fields.extend(recipe.fields.iter().map(|packing| bits.field(packing)));
            match &recipe.rest {
                Rest::None => {}
                Rest::Array(element) => {
                    let count = bits.variable(PLAIN_WIDTH);
                    fields.extend((0..self.room_for(bits, count, element.width.into())?).map(|_| bits.field(element)));
                }
                Rest::Blob => bits = self.read_blob(bits)?,
            }
            code
        };
        self.room_for(bits, 0, 0)?;
        self.bits.position = bits.position;
        Ok(code.try_into().unwrap_or(u32::MAX))
    }

    #[inline(never)]
    fn read_blob<'b>(&mut self, mut bits: Bits<'b>) -> Result<Bits<'b>> {
        let length = bits.variable(PLAIN_WIDTH);
        bits.align();
        let length = self.room_for(bits, length, 8)?;
        self.blob = &self.bits.bytes[bits.position / 8..][..length];
        bits.position += 8 * length;
        bits.align();
        Ok(bits)
    }

    fn end(&mut self) -> Result<Item> {
        self.bits.align();
        self.room_for(self.bits, 0, 0)?;
        ensure!(self.bits.position == self.block.end, "a block ends before its stated length");
        Ok(Item::End)
    }

    fn inner_block(&mut self) -> Result<Block> {
        let (id, id_width) = (self.bits.variable(8), self.bits.variable(4));
        self.bits.align();
        let words = self.bits.fixed(32);
        let start = self.bits.position;
        self.bits.position += 32 * self.room_for(self.bits, words, 32)?;
        ensure!((2..=32).contains(&id_width), "a block's ids cannot be {id_width} bits wide");
        Ok(Block { id: id.try_into().unwrap_or(u32::MAX), id_width: id_width as u32, start, end: self.bits.position })
    }

    fn define(&mut self) -> Result<()> {
        /// Literals take no bits, so without a limit a short file could stand for endless fields.
        const MOST_FIELDS: u64 = 256;
        let mut left = self.bits.variable(5);
        ensure!(left <= MOST_FIELDS, "an abbreviation has {left} fields");
        let (mut fields, mut rest) = (Vec::new(), Rest::None);
        while let Some(after) = left.checked_sub(1) {
            left = after;
            match (self.packing()?, left) {
                (Ok(packing), _) => fields.push(packing),
                (Err(encoding::BLOB), 0) => rest = Rest::Blob,
                (Err(encoding::ARRAY), 1) => {
                    let element = self.packing()?.ok().filter(|element| element.width > 0);
                    (rest, left) =
                        (Rest::Array(element.ok_or_else(|| Error::new("an array's elements are empty"))?), 0);
                }
                (Err(other), _) => return Err(Error::new(format_args!("the encoding {other} cannot stand here"))),
            }
        }
        let (&code, fields) = fields.split_first().ok_or_else(|| Error::new("an abbreviation has no code"))?;
        self.own.push(Recipe { code, fields: fields.into(), rest });
        self.room_for(self.bits, 0, 0).map(drop)
    }

    /// One field of an abbreviation, or the encoding if that is not of a single number.
    fn packing(&mut self) -> Result<Result<Packing, u64>> {
        if self.bits.fixed(1) == 1 {
            return Ok(Ok(Packing { literal: self.bits.variable(8), ..Packing::default() }));
        }
        Ok(match self.bits.fixed(3) {
            encoding::FIXED => Ok(Packing::fixed(self.bits.variable(5))?),
            encoding::VARIABLE => {
                let chunk = Packing::fixed(self.bits.variable(5))?;
                Ok(Packing { more: chunk.mask ^ chunk.mask >> 1, ..chunk })
            }
            encoding::CHAR6 => Ok(Packing { is_char6: true, ..Packing::fixed(6)? }),
            other => Err(other),
        })
    }
}
