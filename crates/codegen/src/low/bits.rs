//! Arithmetic on the bits of a register.

/// Everything above the low `bits` bits.
#[inline]
pub const fn above(bits: u32) -> u64 {
    if bits >= 64 { 0 } else { u64::MAX << bits }
}

/// The low `bits` bits read as a signed number, for widths from 1 to 64.
#[inline]
pub const fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// The number that has up to eight bytes, the lowest first.
pub fn of_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
