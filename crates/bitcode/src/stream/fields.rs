//! The fields of one record, taken from the front.

use num_bigint::BigUint;

use super::unfold_sign;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Fields<'r>(pub &'r [u64]);

#[cold]
fn too_short() -> Error {
    Error::new("a record has too few fields")
}

impl<'r> Fields<'r> {
    #[inline]
    pub fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub fn next(&mut self) -> Result<u64> {
        self.optional().ok_or_else(too_short)
    }

    /// A field that older versions of LLVM left out.
    #[inline]
    pub fn or_zero(&mut self) -> u64 {
        self.optional().unwrap_or(0)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u64; N]> {
        let (&first, rest) = self.0.split_first_chunk().ok_or_else(too_short)?;
        self.0 = rest;
        Ok(first)
    }

    /// A field that must fit in a smaller type.
    #[inline]
    pub fn small<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let field = self.next()?;
        field.try_into().map_err(|_| Error::new(format_args!("{field} is too large for its field")))
    }

    pub fn signed(&mut self) -> Result<i64> {
        self.next().map(unfold_sign)
    }

    pub fn take(&mut self, count: u64) -> Result<Self> {
        usize::try_from(count).ok().and_then(|count| self.0.split_off(..count)).map(Self).ok_or_else(too_short)
    }

    /// As many fields as the next one says.
    pub fn counted(&mut self) -> Result<Self> {
        let count = self.next()?;
        self.take(count)
    }

    /// The fields up to the next zero, which is dropped.
    pub fn until_zero(&mut self) -> Result<Self> {
        let taken = self.take(self.0.iter().take_while(|&&field| field != 0).count() as u64)?;
        self.next().map(|_| taken)
    }

    pub fn rest(&mut self) -> Self {
        Self(std::mem::take(&mut self.0))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The fields as the characters of a string.
    pub fn bytes(self) -> impl ExactSizeIterator<Item = u8> {
        self.0.iter().map(|&field| field as u8)
    }

    pub fn text(self) -> Vec<u8> {
        self.bytes().collect()
    }

    /// The fields as the words of an integer of `width` bits, the lowest first.
    pub fn wide(self, width: u32) -> BigUint {
        let bytes: Vec<u8> = self.0.iter().flat_map(|&word| unfold_sign(word).to_le_bytes()).collect();
        let value = BigUint::from_bytes_le(&bytes);
        if value.bits() > width.into() { value & ((BigUint::from(1_u8) << width) - 1_u8) } else { value }
    }
}
