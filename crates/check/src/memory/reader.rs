//! Reads memory: walks back through the log from the latest change, and skips those that plainly lie elsewhere.
//!
//! A change that may supply only some of the bytes makes the read go on byte by byte.

use phinery_ir::{ConstKind, Type};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::{ADDRESS_WIDTH, Lane, Shape, World, constant, regroup};
use rustc_hash::FxHashMap;

use super::outside::Global;
use super::{Change, Chunk, Location, Memory, Moment, PROVENANCE_WIDTH, is_aligned};
use crate::smt::{Sort, Term, Terms};

/// A constant with more scalars than this is not spelled out for a pointer that may point anywhere.
const MAX_GUESSED_PIECES: usize = 8;
/// And one with more than this is not spelled out at all.
const MAX_PIECES: usize = 1024;

/// The `size` bytes at `at`. If `is_aligned`, the address is a multiple of that size.
pub(super) fn read(memory: &Memory<'_>, moment: &Moment, at: Location, size: u32, is_aligned: bool) -> Chunk {
    let log = memory.log.borrow();
    let mut reader = Reader { memory, t: memory.t, moment, log: &log, seen: FxHashMap::default() };
    reader.read(moment.changes, at, size, is_aligned)
}

struct Reader<'r, 'a> {
    memory: &'r Memory<'a>,
    t: &'a Terms,
    moment: &'r Moment,
    log: &'r [(Term, Change)],
    seen: FxHashMap<(usize, Location, u32), Chunk>,
}

/// What one change means for one read.
enum Effect {
    Missed,
    /// If the condition holds, the read gives the chunk.
    Supplies(Term, Chunk),
    /// It may supply some of the bytes.
    Partial,
}

impl Reader<'_, '_> {
    /// Reads as if the log had only its first `changes`.
    fn read(&mut self, changes: usize, at: Location, size: u32, is_aligned: bool) -> Chunk {
        if let Some(&chunk) = self.seen.get(&(changes, at, size)) {
            return chunk;
        }
        let t = self.t;
        let log = self.log;
        let mut later = Vec::new();
        let mut indices = (0..changes).rev();
        let oldest = loop {
            let Some(index) = indices.next() else { break self.initial(at, size, is_aligned) };
            match self.effect(index, &log[index].1, at, size, is_aligned) {
                Effect::Missed => {}
                Effect::Partial => break self.by_bytes(at, size, |reader, at| reader.read(index + 1, at, 1, true)),
                Effect::Supplies(condition, chunk) => match t.both(self.moment.happened(log[index].0), condition) {
                    Term::TRUE => break chunk,
                    condition => later.push((condition, chunk)),
                },
            }
        };
        let chunk =
            later.into_iter().rfold(oldest, |older, (condition, chunk)| Chunk::select(t, condition, chunk, older));
        *self.seen.entry((changes, at, size)).or_insert(chunk)
    }

    fn effect(&mut self, index: usize, change: &Change, at: Location, size: u32, is_aligned: bool) -> Effect {
        let t = self.t;
        let memory = self.memory;
        let (start, length) = match *change {
            Change::Store { at, chunk, .. } => (at, t.constant(ADDRESS_WIDTH, (t.width(chunk.bits) / 8).into())),
            Change::Fill { at: start, size, .. }
            | Change::Blank { at: start, size, .. }
            | Change::Copy { to: start, size, .. } => (start, size),
            Change::End { .. } => return Effect::Missed,
            Change::Start { block, is_zeroed } => {
                let applies = t.eq(at.block, block);
                if applies == Term::FALSE {
                    return Effect::Missed;
                }
                let bits =
                    if is_zeroed { t.constant(8 * size, 0) } else { memory.undef(t, Type::int(8 * size), 8 * size) };
                return Effect::Supplies(applies, Chunk::integer(t, Lane::defined(t, bits)));
            }
            Change::Call { number, ref writes, .. } => {
                return match t.both(writes.contains(t, at.block), memory.is_writable(at.block)) {
                    Term::FALSE => Effect::Missed,
                    applies => Effect::Supplies(applies, self.arbitrary(Some(number), &writes.escaped, at, size)),
                };
            }
        };
        let same_block = t.eq(at.block, start.block);
        let offset = t.sub(at.address, start.address);
        let starts_inside = t.ult(offset, length);
        let overlaps = t.either(starts_inside, t.ult(t.negate(offset), t.like(offset, size.into())));
        let last = t.add(offset, t.like(offset, u128::from(size) - 1));
        let inside = t.both(starts_inside, t.ult(last, length));
        let is_whole = t.value(length) == Some(size.into());
        match *change {
            _ if t.value(length) == Some(0) || t.both(same_block, overlaps) == Term::FALSE => Effect::Missed,
            // Two aligned accesses of one size either coincide or lie apart.
            Change::Store { chunk, is_aligned: also, .. }
                if is_whole && (is_aligned && also || t.value(offset) == Some(0)) =>
            {
                Effect::Supplies(t.both(same_block, t.eq(at.address, start.address)), chunk)
            }
            _ if size > 1 && inside != Term::TRUE => Effect::Partial,
            Change::Store { chunk, .. } => Effect::Supplies(t.both(same_block, inside), self.part(chunk, offset, size)),
            Change::Fill { byte, .. } => {
                Effect::Supplies(t.both(same_block, inside), self.by_bytes(at, size, |_, _| byte))
            }
            Change::Blank { poison, .. } => {
                let bits = memory.undef(t, Type::int(8 * size), 8 * size);
                Effect::Supplies(t.both(same_block, inside), Chunk::integer(t, Lane { bits, poison }))
            }
            Change::Copy { from, .. } => {
                let from = Location { address: t.add(from.address, offset), ..from };
                Effect::Supplies(t.both(same_block, inside), self.read(index, from, size, size == 1))
            }
            _ => Effect::Missed,
        }
    }

    /// The `size` bytes at `offset` in `chunk`.
    fn part(&self, chunk: Chunk, offset: Term, size: u32) -> Chunk {
        let t = self.t;
        let last = self.t.width(chunk.bits) / 8 - size;
        let at = |index: u32| {
            t.extract(chunk.bits, 8 * if self.memory.outside.big_endian { last - index } else { index }, 8 * size)
        };
        let low_offset = t.extract(offset, 0, u32::BITS - last.max(1).leading_zeros());
        let choose = |rest, index: u32| t.select(t.eq(low_offset, t.like(low_offset, index.into())), at(index), rest);
        Chunk { bits: (1..=last).fold(at(0), choose), ..chunk }
    }

    /// Joins single bytes. They make a pointer's provenance only if they all have the same.
    fn by_bytes(&mut self, at: Location, size: u32, mut byte: impl FnMut(&mut Self, Location) -> Chunk) -> Chunk {
        let t = self.t;
        let bytes: Vec<Chunk> = (0..size).map(|index| byte(self, at.plus(t, index.into()))).collect();
        let lanes: Vec<Lane<Terms>> = bytes.iter().map(|byte| Lane { bits: byte.bits, poison: byte.poison }).collect();
        let Lane { bits, poison } = regroup(t, &lanes, 8 * size, self.memory.outside.big_endian)[0];
        let agree = t.all(bytes.iter().map(|byte| t.eq(byte.provenance, bytes[0].provenance)));
        let provenance = t.select(agree, bytes[0].provenance, t.constant(PROVENANCE_WIDTH, 0));
        Chunk { bits, poison, is_pointer: t.all(bytes.iter().map(|byte| byte.is_pointer)), provenance }
    }

    /// What code outside has left, at the start or in the call with this number.
    fn arbitrary(&mut self, call: Option<Term>, escaped: &[(Term, Term)], at: Location, size: u32) -> Chunk {
        let t = self.t;
        let memory = self.memory;
        self.by_bytes(at, size, |_, at| {
            let key: Vec<Term> = call.into_iter().chain([at.block, at.address]).collect();
            Chunk {
                bits: t.apply("byte", &key, Sort::Bits(8)),
                poison: t.apply("poison", &key, Sort::Bool),
                is_pointer: Term::TRUE,
                provenance: t.extend(memory.foreign_block("provenance", &key, escaped), PROVENANCE_WIDTH, false),
            }
        })
    }

    fn initial(&mut self, at: Location, size: u32, is_aligned: bool) -> Chunk {
        let t = self.t;
        let mut chunk = self.arbitrary(None, &[], at, size);
        let globals = self.memory.outside.globals.borrow().clone();
        for global in globals.iter().filter(|global| global.contents.is_some()) {
            let is_here = t.eq(at.block, global.start.block);
            if is_here == Term::FALSE {
                continue;
            }
            let limit = if is_here == Term::TRUE { MAX_PIECES } else { MAX_GUESSED_PIECES };
            match self.initializer(global, limit) {
                Some(log) => {
                    let mut reader = Reader { log: &log, seen: FxHashMap::default(), ..*self };
                    let start = Location { block: global.start.block, ..at };
                    chunk = Chunk::select(t, is_here, reader.read(log.len(), start, size, is_aligned), chunk);
                }
                None => self.memory.doubt(is_here, "the contents of a large constant"),
            }
        }
        chunk
    }

    /// A constant's contents, as a log of its own.
    fn initializer(&self, global: &Global, limit: usize) -> Option<Vec<(Term, Change)>> {
        let t = self.t;
        let memory = self.memory;
        // Each function reads its own module's idea of the constant.
        let own = memory.module.find(global.module.name(global.id));
        let contents = match std::ptr::eq(global.module, memory.module) {
            true => global.contents?,
            false => memory.module.definitive_initializer(own?)?,
        };
        let cx = &memory.module.cx;
        let block = global.start.block;
        let mut log = vec![(Term::TRUE, Change::Start { block, is_zeroed: true })];
        if cx.constant(contents).kind == ConstKind::Null {
            return Some(log);
        }
        let shape = Shape::of(cx, cx.constant(contents).ty).filter(|shape| shape.lane_count() <= limit)?;
        let lanes = constant(t, memory, cx, contents)?;
        let mut lanes = &lanes[..];
        for piece in &shape.pieces {
            let chunk = memory.to_chunk(piece, lanes.split_off(..piece.lane_count as usize)?);
            let align = global.module.global(global.id).align.unwrap_or(cx.abi_align(cx.constant(contents).ty));
            let is_aligned = is_aligned(piece, align);
            log.push((Term::TRUE, Change::Store { at: global.start.plus(t, piece.offset), chunk, is_aligned }));
        }
        Some(log)
    }
}
