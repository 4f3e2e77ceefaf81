//! Reads the bitstream's blocks and records.
//!
//! The position is compared with the block's end once for each record, and with each count before that is used.

use rustc_hash::FxHashMap;

use super::*;
use crate::error::{ensure, unknown};
use crate::{Error, Result};

/// How one field is packed. A literal, a fixed field and a first chunk are all read by the same few instructions.
#[derive(Clone, Copy, Default)]
struct Packing {
    literal: u64,
    mask: u64,
    /// The bit that says that another chunk follows, if there is one.
    more: u64,
    width: u32,
    is_char6: bool,
}

impl Packing {
    fn fixed(width: u64) -> Result<Self> {
        ensure!(width <= 32, "a field cannot be {width} bits wide");
        Ok(Self { mask: (1 << width) - 1, width: width as u32, ..Self::default() })
    }

    #[inline(always)]
    fn read(&self, bits: &mut Bits) -> u64 {
        let chunk = bits.unmasked(self.width) & self.mask;
        if chunk & self.more == 0 { chunk | self.literal } else { bits.more_chunks(chunk, self.width, self.more) }
    }
}

/// An abbreviation, ready for use.
struct Recipe {
    /// The code, and then the single fields.
    numbers: Box<[Packing]>,
    array: Option<Packing>,
    has_blob: bool,
    /// The code, if it is a literal and there is nothing to do but read the other `numbers`.
    simple_code: Option<u64>,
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

pub enum Item<'r> {
    /// With its code.
    Record(u32, Fields<'r>),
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
            bytes: self.bytes,
            position: block.start,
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
                Item::Record(code, fields) => read(code, fields, cursor.blob).map_err(|error| cursor.place(error))?,
                Item::Block(_) => {}
                Item::End => return Ok(()),
            }
        }
    }

    /// Takes in the abbreviations that a `BLOCK_INFO` block defines.
    pub fn learn(&mut self, block: Block) -> Result<()> {
        let bare = Self::new(self.bytes);
        let mut buffer = Vec::new();
        let mut selected = None;
        let mut cursor = bare.enter(block);
        loop {
            let item = cursor.next(&mut buffer)?;
            if let Some(id) = selected {
                self.shared.entry(id).or_default().append(&mut cursor.own);
            }
            match item {
                Item::Record(SELECT_BLOCK, Fields(&[id])) => selected = Some(id as u32),
                Item::End => return Ok(()),
                _ => {}
            }
        }
    }
}

/// Reads the items of one block.
pub struct Cursor<'a, 's> {
    bytes: &'a [u8],
    position: usize,
    block: Block,
    shared: &'s [Recipe],
    own: Vec<Recipe>,
    item_start: usize,
    /// The bytes of the last record that had any.
    pub blob: &'a [u8],
}

/// The first `count` places of a buffer that only ever grows, so that filling it needs no checks.
#[inline(always)]
fn places(buffer: &mut Vec<u64>, count: usize) -> &mut [u64] {
    if buffer.len() < count {
        buffer.resize(count, 0);
    }
    &mut buffer[..count]
}

impl<'a> Cursor<'a, '_> {
    /// Where the last item starts in the file.
    pub fn offset(&self) -> usize {
        self.item_start / 8
    }

    /// Blames the last item.
    #[cold]
    pub fn place(&self, error: Error) -> Error {
        error.at(self.offset())
    }

    /// The next item. A record's fields are put in `buffer`.
    #[inline(always)]
    pub fn next<'r>(&mut self, buffer: &'r mut Vec<u64>) -> Result<Item<'r>> {
        loop {
            self.item_start = self.position;
            let mut bits = Bits::at(self.bytes, self.position);
            let (code, fields) = match bits.fixed(self.block.id_width) {
                PLAIN_RECORD => {
                    let code = bits.variable(PLAIN_WIDTH);
                    let count = bits.variable(PLAIN_WIDTH);
                    let fields = places(buffer, self.room_for(bits.position(), count, PLAIN_WIDTH)?);
                    for field in &mut *fields {
                        *field = bits.variable(PLAIN_WIDTH);
                    }
                    (code, &*fields)
                }
                id @ FIRST_ABBREVIATION.. => {
                    let recipe = self.recipe(id)?;
                    if let Some(code) = recipe.simple_code {
                        let packings = &recipe.numbers[1..];
                        let fields = places(buffer, packings.len());
                        for (field, packing) in fields.iter_mut().zip(packings) {
                            *field = packing.read(&mut bits);
                        }
                        (code, &*fields)
                    } else {
                        let (count, end) = self.any_record(id, bits.position(), buffer)?;
                        bits = Bits::at(self.bytes, end);
                        (buffer[0], &buffer[1..count])
                    }
                }
                id => match self.structure(id, bits.position()).map_err(|error| self.place(error))? {
                    Some(item) => return Ok(item),
                    None => continue,
                },
            };
            self.move_to(bits.position())?;
            return Ok(Item::Record(code as u32, Fields(fields)));
        }
    }

    #[inline(always)]
    fn recipe(&self, id: u64) -> Result<&Recipe> {
        let index = (id - FIRST_ABBREVIATION) as usize;
        let recipe = self.shared.get(index).or_else(|| self.own.get(index - self.shared.len()));
        recipe.ok_or_else(|| self.place(unknown("abbreviation", id)))
    }

    /// `count`, if that many things of `width` bits each fit between `position` and the end of the block.
    #[inline(always)]
    fn room_for(&self, position: usize, count: u64, width: u32) -> Result<usize> {
        let fits = count <= u32::MAX.into() && position as u64 + count * u64::from(width) <= self.block.end as u64;
        if fits { Ok(count as usize) } else { Err(self.overrun()) }
    }

    #[inline(always)]
    fn move_to(&mut self, position: usize) -> Result<()> {
        self.position = position;
        if position <= self.block.end { Ok(()) } else { Err(self.overrun()) }
    }

    #[cold]
    fn overrun(&self) -> Error {
        let is_last = self.block.end == 8 * self.bytes.len();
        self.place(Error::new(if is_last { "the file is cut short" } else { "this runs past the end of its block" }))
    }

    /// Reads the code and the fields of any abbreviated record. Returns how many numbers that makes, and where it ends.
    #[inline(never)]
    fn any_record(&mut self, id: u64, position: usize, buffer: &mut Vec<u64>) -> Result<(usize, usize)> {
        let recipe = self.recipe(id)?;
        let mut bits = Bits::at(self.bytes, position);
        let spell = |number: &mut u64| *number = CHAR6_ALPHABET[*number as usize % 64].into();
        let mut count = recipe.numbers.len();
        for (number, packing) in places(buffer, count).iter_mut().zip(&recipe.numbers) {
            *number = packing.read(&mut bits);
            if packing.is_char6 {
                spell(number);
            }
        }
        if let Some(element) = recipe.array {
            let length = bits.variable(PLAIN_WIDTH);
            count += self.room_for(bits.position(), length, element.width)?;
            let elements = &mut places(buffer, count)[recipe.numbers.len()..];
            for number in &mut *elements {
                *number = element.read(&mut bits);
            }
            if element.is_char6 {
                elements.iter_mut().for_each(spell);
            }
        } else if recipe.has_blob {
            let length = bits.variable(PLAIN_WIDTH);
            bits.align_after(0);
            let length = self.room_for(bits.position(), length, 8)?;
            self.blob = &self.bytes[bits.position() / 8..][..length];
            bits.align_after(length);
        }
        Ok((count, bits.position()))
    }

    /// What follows an id that starts no record: an item, or else an abbreviation.
    #[inline(never)]
    fn structure(&mut self, id: u64, position: usize) -> Result<Option<Item<'static>>> {
        let mut bits = Bits::at(self.bytes, position);
        let item = match id {
            END_BLOCK => {
                bits.align_after(0);
                ensure!(bits.position() >= self.block.end, "a block ends before its stated length");
                Some(Item::End)
            }
            ENTER_BLOCK => Some(Item::Block(self.inner_block(&mut bits)?)),
            _ => {
                self.own.push(Recipe::read(&mut bits)?);
                None
            }
        };
        self.move_to(bits.position()).map(|()| item)
    }

    fn inner_block(&self, bits: &mut Bits) -> Result<Block> {
        let id = bits.variable(chunk_width::BLOCK_ID);
        let id_width = bits.variable(chunk_width::ID_WIDTH);
        bits.align_after(0);
        let words = bits.fixed(32);
        let start = bits.position();
        bits.align_after(4 * self.room_for(start, words, 32)?);
        ensure!((2..=32).contains(&id_width), "a block's ids cannot be {id_width} bits wide");
        Ok(Block { id: id.try_into().unwrap_or(u32::MAX), id_width: id_width as u32, start, end: bits.position() })
    }
}

impl Recipe {
    fn read(bits: &mut Bits) -> Result<Self> {
        /// Literals take no bits, so without a limit a short file could stand for endless fields.
        const MOST_FIELDS: u64 = 256;
        let mut left = bits.variable(chunk_width::FIELD_COUNT);
        ensure!(left <= MOST_FIELDS, "an abbreviation has {left} fields");
        let mut numbers = Vec::new();
        let mut array = None;
        let mut has_blob = false;
        while let Some(after) = left.checked_sub(1) {
            left = after;
            match (Operand::read(bits)?, left) {
                (Operand::Number(packing), _) => numbers.push(packing),
                (Operand::Other(encoding::BLOB), 0) => has_blob = true,
                (Operand::Other(encoding::ARRAY), 1) => {
                    // Else the file's length would not bound the array's.
                    array = match Operand::read(bits)? {
                        Operand::Number(element) if element.width > 0 => Some(element),
                        _ => return Err(Error::new("an array's elements must take some bits")),
                    };
                    left = 0;
                }
                (Operand::Other(other), _) => {
                    return Err(Error::new(format_args!("the encoding {other} cannot stand here")));
                }
            }
        }
        ensure!(!numbers.is_empty(), "an abbreviation has no code");
        let is_simple = array.is_none() && !has_blob && !numbers.iter().any(|packing| packing.is_char6);
        let simple_code = (is_simple && numbers[0].width == 0).then_some(numbers[0].literal);
        Ok(Self { numbers: numbers.into(), array, has_blob, simple_code })
    }
}

/// One part of an abbreviation's definition.
enum Operand {
    Number(Packing),
    /// With its encoding, which is not that of a single number.
    Other(u64),
}

impl Operand {
    fn read(bits: &mut Bits) -> Result<Self> {
        let is_literal = bits.fixed(1) == 1;
        if is_literal {
            return Ok(Self::Number(Packing { literal: bits.variable(chunk_width::LITERAL), ..Packing::default() }));
        }
        Ok(match bits.fixed(encoding::WIDTH) {
            encoding::FIXED => Self::Number(Packing::fixed(bits.variable(chunk_width::FIELD_WIDTH))?),
            encoding::VARIABLE => {
                let chunk = Packing::fixed(bits.variable(chunk_width::FIELD_WIDTH))?;
                let highest_bit = chunk.mask ^ chunk.mask >> 1;
                Self::Number(Packing { more: highest_bit, ..chunk })
            }
            encoding::CHAR6 => Self::Number(Packing { is_char6: true, ..Packing::fixed(6)? }),
            other => Self::Other(other),
        })
    }
}
