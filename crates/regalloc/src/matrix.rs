//! Which register of one class is taken at which point: a bit for each pair, in words of 64 points.
//!
//! The words of all sixteen registers lie together, so one pass over a segment finds every register that is free in it.

use crate::function::Point;
use crate::liveness::Segment;

type Words = [u64; 16];

#[derive(Clone, Default)]
struct Chunk {
    taken: Words,
    /// Taken by the instructions themselves.
    fixed: Words,
    /// Where a bundle's segment starts, or enters this chunk.
    starts: Words,
}

#[derive(Default)]
pub struct Matrix {
    chunks: Vec<Chunk>,
    /// By register and point, the bundle whose segment starts there. A register has none until it is used.
    owners: [Vec<u32>; 16],
}

/// The chunks that a segment touches, each with the bits of its points.
#[inline]
fn chunks_of(segment: Segment) -> impl DoubleEndedIterator<Item = (usize, u64)> {
    let first = segment.start as usize / 64;
    let last = (segment.end as usize - 1) / 64;
    (first..last + 1).map(move |index| {
        let from_start = if index == first { u64::MAX << (segment.start % 64) } else { u64::MAX };
        let up_to_end = if index == last { u64::MAX >> (63 - (segment.end - 1) % 64) } else { u64::MAX };
        (index, from_start & up_to_end)
    })
}

#[inline]
fn registers_with_any(words: &Words, mask: u64) -> u16 {
    words.iter().enumerate().fold(0, |set, (register, word)| set | u16::from(word & mask != 0) << register)
}

/// The numbers in a set of registers.
#[inline]
pub fn members(mut set: u16) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let register = (set != 0).then(|| set.trailing_zeros() as u8)?;
        set &= set - 1;
        Some(register)
    })
}

impl Matrix {
    pub fn new(end: Point) -> Self {
        Self { chunks: vec![Chunk::default(); end as usize / 64 + 1], owners: Default::default() }
    }

    /// Was it made for a class that no value has?
    pub fn is_unused(&self) -> bool {
        self.chunks.is_empty()
    }

    /// Reserves some registers for the instructions themselves.
    #[inline]
    pub fn fix(&mut self, registers: u16, segment: Segment) {
        for (index, mask) in chunks_of(segment) {
            let chunk = &mut self.chunks[index];
            for register in members(registers) {
                chunk.fixed[usize::from(register)] |= mask;
                chunk.taken[usize::from(register)] |= mask;
            }
        }
    }

    /// Those of `candidates` that are free in all the segments.
    #[inline]
    pub fn free(&self, candidates: u16, segments: &[Segment]) -> u16 {
        self.without(candidates, segments, |chunk| &chunk.taken)
    }

    /// Those of `candidates` that would be free if bundles were evicted.
    pub fn unfixed(&self, candidates: u16, segments: &[Segment]) -> u16 {
        self.without(candidates, segments, |chunk| &chunk.fixed)
    }

    #[inline]
    fn without(&self, mut candidates: u16, segments: &[Segment], words: impl Fn(&Chunk) -> &Words) -> u16 {
        for &segment in segments {
            for (index, mask) in chunks_of(segment) {
                candidates &= !registers_with_any(words(&self.chunks[index]), mask);
                if candidates == 0 {
                    return 0;
                }
            }
        }
        candidates
    }

    #[inline]
    pub fn take(&mut self, register: u8, segments: &[Segment], bundle: u32) {
        let register = usize::from(register);
        if self.owners[register].is_empty() {
            self.owners[register] = vec![0; 64 * self.chunks.len()];
        }
        for &segment in segments {
            for (index, mask) in chunks_of(segment) {
                let chunk = &mut self.chunks[index];
                debug_assert!(chunk.taken[register] & mask == 0);
                chunk.taken[register] |= mask;
                chunk.starts[register] |= 1 << mask.trailing_zeros();
                self.owners[register][64 * index + mask.trailing_zeros() as usize] = bundle;
            }
        }
    }

    pub fn release(&mut self, register: u8, segments: &[Segment]) {
        for (index, mask) in segments.iter().copied().flat_map(chunks_of) {
            self.chunks[index].taken[usize::from(register)] &= !mask;
            self.chunks[index].starts[usize::from(register)] &= !mask;
        }
    }

    /// Shows `visit` the bundles that hold an unfixed register in these segments, some more than once, for as long as it
    /// returns true. Returns whether it always did.
    #[inline]
    pub fn all_owners(&self, register: u8, segments: &[Segment], mut visit: impl FnMut(u32) -> bool) -> bool {
        let register = usize::from(register);
        for &segment in segments {
            for (index, mask) in chunks_of(segment) {
                let chunk = &self.chunks[index];
                let mut starts = chunk.starts[register] & mask;
                let first = 1 << mask.trailing_zeros();
                if chunk.taken[register] & !starts & first != 0 {
                    // Whoever holds the first point started before it.
                    starts |= 1 << (chunk.starts[register] & (first - 1)).ilog2();
                }
                while starts != 0 {
                    if !visit(self.owners[register][64 * index + starts.trailing_zeros() as usize]) {
                        return false;
                    }
                    starts &= starts - 1;
                }
            }
        }
        true
    }

    /// From the first to the last point of the segment at which the register is taken.
    pub fn taken_within(&self, register: u8, segment: Segment) -> Option<Segment> {
        let taken = |(index, mask): (usize, u64)| {
            let bits = self.chunks[index].taken[usize::from(register)] & mask;
            (bits != 0).then_some((64 * index as u32, bits))
        };
        let (first_base, first_bits) = chunks_of(segment).find_map(taken)?;
        let (last_base, last_bits) = chunks_of(segment).rev().find_map(taken)?;
        Some(Segment { start: first_base + first_bits.trailing_zeros(), end: last_base + last_bits.ilog2() + 1 })
    }

    /// The registers that are taken at one point.
    pub fn taken_at(&self, point: Point) -> u16 {
        registers_with_any(&self.chunks[point as usize / 64].taken, 1 << (point % 64))
    }
}
