//! Takes numbers from a string of bits.
//!
//! The next bits are kept in a word, so a field is a mask and a shift, and the file is touched about once for each record.
//! Past the end of the file there are zeros, so no field needs a check of its own.

#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    /// The next bits, and how many of them it holds.
    window: u64,
    held: u32,
    /// The position after those.
    window_end: usize,
}

impl<'a> Bits<'a> {
    #[inline(always)]
    pub fn at(bytes: &'a [u8], position: usize) -> Self {
        let start = position / 8;
        let word = match bytes.get(start..start + 8).and_then(<[u8]>::first_chunk) {
            Some(&word) => u64::from_le_bytes(word),
            None => last_bytes(bytes, start),
        };
        let skipped = position as u32 % 8;
        Self { bytes, window: word >> skipped, held: 64 - skipped, window_end: 8 * start + 64 }
    }

    #[inline(always)]
    pub fn position(&self) -> usize {
        self.window_end - self.held as usize
    }

    /// Steps over `width` bits, of at most 32, and returns them with whatever comes after.
    #[inline(always)]
    pub fn unmasked(&mut self, width: u32) -> u64 {
        if self.held < width {
            *self = Self::at(self.bytes, self.position());
        }
        let bits = self.window;
        self.window = bits >> width;
        self.held -= width;
        bits
    }

    #[inline(always)]
    pub fn fixed(&mut self, width: u32) -> u64 {
        self.unmasked(width) & ((1 << width) - 1)
    }

    /// A number in chunks of `width` bits, of which the highest says that another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let chunk = self.fixed(width);
        let more = 1 << (width - 1);
        if chunk < more { chunk } else { self.more_chunks(chunk, width, more) }
    }

    /// The number that starts with the chunk `first`, whose bit `more` is set.
    #[inline(always)]
    pub fn more_chunks(&mut self, first: u64, width: u32, more: u64) -> u64 {
        let mut value = first ^ more;
        let mut weight = more;
        loop {
            let chunk = self.unmasked(width);
            value |= (chunk & (more - 1)).wrapping_mul(weight);
            if chunk & more == 0 {
                return value;
            }
            weight = weight.wrapping_mul(more);
        }
    }

    /// Steps over `bytes` bytes, and on to a multiple of 32 bits.
    pub fn align_after(&mut self, bytes: usize) {
        *self = Self::at(self.bytes, (self.position() + 8 * bytes).next_multiple_of(32));
    }
}

#[cold]
fn last_bytes(bytes: &[u8], start: usize) -> u64 {
    bytes.get(start..).unwrap_or_default().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}
