//! Loops whose bounds checks can never fail, or cannot once one test before the loop has passed.

/// The checks of the last row bound all the others.
#[unsafe(no_mangle)]
pub fn transpose(to: &mut [u32], from: &[u32], side: usize) -> u32 {
    for row in 0..side {
        for column in 0..side {
            to[column * side + row] = from[row * side + column];
        }
    }
    to[1]
}

/// An index that is a sum of two counters.
#[unsafe(no_mangle)]
pub fn convolve(to: &mut [u32], from: &[u32], taps: usize) -> u32 {
    for at in 0..(from.len() - taps) / 64 {
        let mut sum = 0u32;
        for tap in 0..taps {
            sum = sum.rotate_left(1) ^ from[at + tap];
        }
        to[at] = sum;
    }
    to[1]
}

/// An index that rises by one at most.
#[unsafe(no_mangle)]
pub fn deduplicate(to: &mut [u32], from: &[u32], _: usize) -> u32 {
    let (mut kept, mut last) = (0, 0);
    for &item in from {
        to[kept] = item;
        kept += usize::from(item != last);
        last = item;
    }
    kept as u32
}

/// An index that its type bounds.
#[unsafe(no_mangle)]
pub fn table_hash(table: &mut [u32], from: &[u32], _: usize) -> u32 {
    let mut hash = 0u32;
    for &item in from {
        hash ^= table[item as u8 as usize].wrapping_add(table[(item >> 24) as usize]).rotate_left(hash);
    }
    hash
}

/// An index that stays between two ends which only close in.
#[unsafe(no_mangle)]
pub fn search(_: &mut [u32], from: &[u32], keys: usize) -> u32 {
    let mut found = 0;
    for key in 0..16 * keys as u32 {
        let (mut low, mut high) = (0, from.len());
        while low < high {
            let middle = low + (high - low) / 2;
            if from[middle] < key { low = middle + 1 } else { high = middle }
        }
        found ^= low;
    }
    found as u32
}
