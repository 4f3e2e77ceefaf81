//! Writes the bitstream.
//!
//! The abbreviations here pack every field in chunks, so any record with the right code and number of fields fits one.
//! Callers therefore just hand over records, and the writer picks the abbreviation.

use super::*;

/// What follows an abbreviation's single fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tail {
    None,
    Numbers,
    /// Text of letters, digits, `.` and `_`.
    Char6,
    Bytes,
    Blob,
}

/// A record's code, the width of each field's chunks, and the tail.
pub struct Abbreviation(pub u32, pub &'static [u8], pub Tail);

/// An abbreviation that was chosen at compile time, so that packing a record is straight-line code.
#[derive(Clone, Copy)]
pub struct Shape<const N: usize> {
    id: u64,
    id_width: u32,
    widths: [u8; N],
}

/// One more than the highest code that is written.
const CODES: usize = 67;

/// A kind of block and its abbreviations, of which those for one code stand together.
pub struct BlockFormat {
    id: u32,
    id_width: u32,
    abbreviations: &'static [Abbreviation],
    first_for_code: [u8; CODES],
    is_shared: bool,
}

impl BlockFormat {
    pub const fn new(id: u32, abbreviations: &'static [Abbreviation]) -> Self {
        let mut first_for_code = [abbreviations.len() as u8; CODES];
        let mut index = abbreviations.len();
        while index > 0 {
            index -= 1;
            let Abbreviation(code, mut widths, _) = abbreviations[index];
            first_for_code[code as usize] = index as u8;
            while let [width, rest @ ..] = widths {
                assert!(2 * *width as u32 <= Pending::ROOM, "two chunks are written at once");
                widths = rest;
            }
        }
        let id_width = (FIRST_ABBREVIATION + abbreviations.len() as u64).next_power_of_two().ilog2();
        Self { id, id_width, abbreviations, first_for_code, is_shared: false }
    }

    /// For a kind of which there are many blocks. `Writer::share` defines its abbreviations once for all.
    pub const fn shared(id: u32, abbreviations: &'static [Abbreviation]) -> Self {
        Self { is_shared: true, ..Self::new(id, abbreviations) }
    }

    /// The abbreviation for a record with just `N` fields.
    pub const fn shape<const N: usize>(&self, code: u32) -> Shape<N> {
        let mut index = self.first_for_code[code as usize] as usize;
        while self.abbreviations[index].1.len() != N {
            index += 1;
        }
        let Abbreviation(found, widths, tail) = self.abbreviations[index];
        assert!(found == code && matches!(tail, Tail::None));
        Shape { id: FIRST_ABBREVIATION + index as u64, id_width: self.id_width, widths: *widths.first_chunk().unwrap() }
    }

    /// The first abbreviation for `code` that `fits`, with its id.
    #[inline(always)]
    fn choose(&self, code: u32, fits: impl Fn(&Abbreviation) -> bool) -> Option<(&'static Abbreviation, u64)> {
        let first = self.first_for_code[code as usize];
        let candidates = self.abbreviations[first.into()..].iter().zip(FIRST_ABBREVIATION + u64::from(first)..);
        candidates.take_while(|(each, _)| each.0 == code).find(|(each, _)| fits(each))
    }
}

static OUTSIDE: BlockFormat = BlockFormat::new(u32::MAX, &[]);

static CHAR6_CODES: [u8; 256] = {
    let mut codes = [u8::MAX; 256];
    let mut code = 0;
    while code < CHAR6_ALPHABET.len() {
        codes[CHAR6_ALPHABET[code] as usize] = code as u8;
        code += 1;
    }
    codes
};

#[must_use]
pub struct OpenBlock {
    start: usize,
    /// How many of its bytes are not in this writer.
    elsewhere: usize,
    outer: &'static BlockFormat,
}

/// Bits on their way into the bytes. A loop works on a copy, which stays in registers.
#[derive(Clone, Copy, Default)]
struct Pending {
    bits: u64,
    count: u32,
}

impl Pending {
    /// The most bits that may be added at once, since up to seven are left over from before.
    const ROOM: u32 = 56;

    /// It writes a whole word and takes back what was not due, since no processor could predict when a word is full.
    #[inline(always)]
    fn fixed(&mut self, bytes: &mut Vec<u8>, value: u64, width: u32) {
        debug_assert!(width <= Self::ROOM && value >> width == 0);
        let bits = self.bits | value << self.count;
        let count = self.count + width;
        let start = bytes.len();
        bytes.extend_from_slice(&bits.to_le_bytes());
        bytes.truncate(start + count as usize / 8);
        *self = Self { bits: bits >> (count & !7), count: count % 8 };
    }

    #[inline(always)]
    fn variable(&mut self, bytes: &mut Vec<u8>, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while !fits_two_chunks(value, width) {
            self.fixed(bytes, value & (more - 1) | more, width);
            value >>= width - 1;
        }
        let (bits, width) = last_chunks(value, width);
        self.fixed(bytes, bits, width);
    }
}

#[inline(always)]
fn fits_two_chunks(value: u64, width: u32) -> bool {
    value >> (2 * (width - 1)) == 0
}

/// The one or two chunks of a value, and how many bits they take.
#[inline(always)]
fn last_chunks(value: u64, width: u32) -> (u64, u32) {
    let more = 1 << (width - 1);
    let both = value & (more - 1) | more | value >> (width - 1) << width;
    std::hint::select_unpredictable(value < more, (value, width), (both, 2 * width))
}

pub struct Writer {
    bytes: Vec<u8>,
    pending: Pending,
    format: &'static BlockFormat,
}

impl Default for Writer {
    fn default() -> Self {
        Self::inside(&OUTSIDE)
    }
}

impl Writer {
    /// A writer for whole blocks that will be put into a block of this kind, after another block.
    pub fn inside(format: &'static BlockFormat) -> Self {
        Self { bytes: Vec::new(), pending: Pending::default(), format }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.align();
        self.bytes
    }

    pub fn fixed(&mut self, value: u64, width: u32) {
        self.pending.fixed(&mut self.bytes, value, width);
    }

    #[inline(never)]
    pub fn variable(&mut self, value: u64, width: u32) {
        self.pending.variable(&mut self.bytes, value, width);
    }

    /// Pads to a multiple of 32 bits, and leaves nothing pending.
    fn align(&mut self) {
        let Pending { bits, count } = std::mem::take(&mut self.pending);
        self.bytes.extend((count > 0).then_some(bits as u8));
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }

    fn id(&mut self, id: u64) {
        self.fixed(id, self.format.id_width);
    }

    pub fn open(&mut self, format: &'static BlockFormat) -> OpenBlock {
        self.id(ENTER_BLOCK);
        self.variable(format.id.into(), chunk_width::BLOCK_ID);
        self.variable(format.id_width.into(), chunk_width::ID_WIDTH);
        self.align();
        // `close` puts the length here.
        self.bytes.extend_from_slice(&[0; 4]);
        let opened =
            OpenBlock { start: self.bytes.len(), elsewhere: 0, outer: std::mem::replace(&mut self.format, format) };
        if !format.is_shared {
            format.abbreviations.iter().for_each(|abbreviation| self.define(abbreviation));
        }
        opened
    }

    pub fn close(&mut self, OpenBlock { start, elsewhere, outer }: OpenBlock) {
        self.id(END_BLOCK);
        self.align();
        let words = u32::try_from((self.bytes.len() - start + elsewhere) / 4).expect("a block of less than 16 GiB");
        self.bytes[start - 4..start].copy_from_slice(&words.to_le_bytes());
        self.format = outer;
    }

    #[inline]
    pub fn block(&mut self, format: &'static BlockFormat, content: impl FnOnce(&mut Self)) {
        let opened = self.open(format);
        content(self);
        self.close(opened);
    }

    /// A block in which `pieces` follow the content, which must end with a block. They are not copied: the result is where
    /// they belong among this writer's bytes.
    pub fn block_around(
        &mut self,
        format: &'static BlockFormat,
        pieces: &[Vec<u8>],
        content: impl FnOnce(&mut Self),
    ) -> usize {
        let opened = self.open(format);
        content(self);
        assert!(self.pending.count == 0);
        let gap = self.bytes.len();
        self.close(OpenBlock { elsewhere: pieces.iter().map(Vec::len).sum(), ..opened });
        gap
    }

    /// Defines the abbreviations of shared formats.
    pub fn share(&mut self, formats: &[&BlockFormat]) {
        static FORMAT: BlockFormat = BlockFormat::new(BLOCK_INFO, &[]);
        self.block(&FORMAT, |out| {
            for format in formats {
                out.record(SELECT_BLOCK, &[format.id.into()]);
                format.abbreviations.iter().for_each(|abbreviation| out.define(abbreviation));
            }
        });
    }

    fn define(&mut self, &Abbreviation(code, widths, tail): &Abbreviation) {
        let tail: &[(u64, Option<u32>)] = match tail {
            Tail::None => &[],
            Tail::Numbers => &[(encoding::ARRAY, None), (encoding::VARIABLE, Some(PLAIN_WIDTH))],
            Tail::Char6 => &[(encoding::ARRAY, None), (encoding::CHAR6, None)],
            Tail::Bytes => &[(encoding::ARRAY, None), (encoding::FIXED, Some(8))],
            Tail::Blob => &[(encoding::BLOB, None)],
        };
        self.id(DEFINE_ABBREVIATION);
        self.variable((1 + widths.len() + tail.len()) as u64, chunk_width::FIELD_COUNT);
        // Each part starts with a bit that says whether it is a literal, which only the code is.
        self.fixed(1, 1);
        self.variable(code.into(), chunk_width::LITERAL);
        let fields = widths.iter().map(|&width| (encoding::VARIABLE, Some(width.into())));
        for (encoding, width) in fields.chain(tail.iter().copied()) {
            self.fixed(0, 1);
            self.fixed(encoding, encoding::WIDTH);
            if let Some(width) = width {
                self.variable(width.into(), chunk_width::FIELD_WIDTH);
            }
        }
    }

    pub fn record(&mut self, code: u32, fields: &[u64]) {
        let fits = |&Abbreviation(_, widths, tail): &Abbreviation| match tail {
            Tail::None => fields.len() == widths.len(),
            _ => fields.len() >= widths.len() && tail == Tail::Numbers,
        };
        let mut pending = self.pending;
        let bytes = &mut self.bytes;
        let chosen = self.format.choose(code, fits);
        pending.fixed(bytes, chosen.map_or(PLAIN_RECORD, |(_, id)| id), self.format.id_width);
        let (widths, tail) =
            chosen.map_or((&[][..], Tail::Numbers), |(&Abbreviation(_, widths, tail), _)| (widths, tail));
        if chosen.is_none() {
            pending.variable(bytes, code.into(), PLAIN_WIDTH);
        }
        for (&field, &width) in fields.iter().zip(widths) {
            pending.variable(bytes, field, width.into());
        }
        if tail == Tail::Numbers {
            pending.variable(bytes, (fields.len() - widths.len()) as u64, PLAIN_WIDTH);
            for &field in &fields[widths.len()..] {
                pending.variable(bytes, field, PLAIN_WIDTH);
            }
        }
        self.pending = pending;
    }

    /// A record of one of the commonest shapes, which must be one of the open block's.
    #[inline(always)]
    pub fn common<const N: usize>(&mut self, Shape { id, id_width, widths }: Shape<N>, fields: [u64; N]) {
        let mut word = id;
        let mut length = id_width;
        let mut fits = true;
        for index in 0..N {
            let (bits, width) = last_chunks(fields[index], widths[index].into());
            fits &= fits_two_chunks(fields[index], widths[index].into());
            word |= bits.wrapping_shl(length);
            length += width;
        }
        if fits && length <= Pending::ROOM {
            return self.pending.fixed(&mut self.bytes, word, length);
        }
        self.id(id);
        fields.into_iter().zip(widths).for_each(|(field, width)| self.variable(field, width.into()));
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes);
    }

    /// A record that ends with text.
    pub fn text(&mut self, code: u32, fields: &[u64], text: &[u8]) {
        let char6 = |byte: u8| u64::from(CHAR6_CODES[usize::from(byte)]);
        let fits = |&Abbreviation(_, widths, tail): &Abbreviation| match tail {
            Tail::Char6 => fields.len() == widths.len() && text.iter().all(|&byte| char6(byte) < 64),
            _ => fields.len() == widths.len() && matches!(tail, Tail::Bytes | Tail::Blob),
        };
        let Some((&Abbreviation(_, widths, tail), id)) = self.format.choose(code, fits) else {
            return self
                .record(code, &fields.iter().copied().chain(text.iter().map(|&byte| byte.into())).collect::<Vec<_>>());
        };
        self.id(id);
        fields.iter().zip(widths).for_each(|(&field, &width)| self.variable(field, width.into()));
        self.variable(text.len() as u64, PLAIN_WIDTH);
        if tail == Tail::Blob {
            self.align();
            self.bytes.extend_from_slice(text);
            return self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        }
        let mut pending = self.pending;
        for &byte in text {
            let (code, width) = if tail == Tail::Char6 { (char6(byte), 6) } else { (byte.into(), 8) };
            pending.fixed(&mut self.bytes, code, width);
        }
        self.pending = pending;
    }
}
