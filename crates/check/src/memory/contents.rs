//! What memory holds: a log of changes, each under the condition that it happened.
//!
//! Paths that exclude each other share the one log, so nothing is merged where they join. A read
//! walks back from the latest change, and skips those that plainly lie elsewhere.

use phinery_ir::{ConstKind, Type};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::{ADDRESS_WIDTH, Lane, Piece, Shape, World, constant, regroup};
use rustc_hash::FxHashMap;

use super::outside::Global;
use super::{BLOCK_WIDTH, Location, Memory, PROVENANCE_WIDTH, is_local};
use crate::smt::{Kind, Sort, Term, Terms};

/// A constant with more scalars than this is not spelled out for a pointer that may point anywhere.
const MAX_GUESSED_PIECES: usize = 8;
/// And one with more than this is not spelled out at all.
const MAX_PIECES: usize = 1024;

/// Adjacent bytes, as the integer that a load of them gives.
#[derive(Clone, Copy, PartialEq)]
pub struct Chunk {
    pub bits: Term,
    pub poison: Term,
    /// Whether they were stored as a pointer, which then had this provenance.
    pub is_pointer: Term,
    pub provenance: Term,
}

impl Chunk {
    pub fn integer(t: &Terms, lane: Lane<Terms>) -> Self {
        Chunk {
            bits: lane.bits,
            poison: lane.poison,
            is_pointer: Term::FALSE,
            provenance: t.constant(PROVENANCE_WIDTH, 0),
        }
    }

    fn select(t: &Terms, condition: Term, then: Chunk, otherwise: Chunk) -> Chunk {
        let then = then.terms();
        let otherwise = otherwise.terms();
        Chunk::from_terms(std::array::from_fn(|index| t.select(condition, then[index], otherwise[index])))
    }

    fn terms(self) -> [Term; 4] {
        [self.bits, self.poison, self.is_pointer, self.provenance]
    }

    fn from_terms([bits, poison, is_pointer, provenance]: [Term; 4]) -> Self {
        Chunk { bits, poison, is_pointer, provenance }
    }

    /// May a byte of the target stand where the source has this one? Provenance may be gained.
    pub fn is_refined_by(self, t: &Terms, target: Chunk) -> Term {
        let [block, other] = [self, target].map(|chunk| t.extract(chunk.provenance, 0, BLOCK_WIDTH));
        let keeps_block =
            t.implies(t.both(self.is_pointer, t.not(t.is_zero(block))), t.both(target.is_pointer, t.eq(block, other)));
        match self == target {
            true => Term::TRUE,
            false => t.either(self.poison, t.all([t.not(target.poison), t.eq(self.bits, target.bits), keeps_block])),
        }
    }
}

/// The blocks that a call can touch in some way.
#[derive(Clone)]
pub struct Reach {
    /// Those of its arguments.
    pub arguments: Vec<Term>,
    /// Whether it can also touch all blocks from outside, and those in `escaped`.
    pub everything: Term,
    pub escaped: Vec<(Term, Term)>,
}

impl Reach {
    pub fn contains(&self, t: &Terms, block: Term) -> Term {
        let escaped = t.any(self.escaped.iter().map(|&(local, escaped)| t.both(escaped, t.eq(block, local))));
        let anyway = t.both(self.everything, t.either(t.not(is_local(t, block)), escaped));
        t.either(anyway, t.any(self.arguments.iter().map(|&argument| t.eq(block, argument))))
    }
}

#[derive(Clone)]
pub enum Change {
    /// If `is_aligned`, the address is a multiple of the chunk's size.
    Store {
        at: Location,
        chunk: Chunk,
        is_aligned: bool,
    },
    Fill {
        at: Location,
        size: Term,
        byte: Chunk,
    },
    /// Makes bytes `undef`, or else poison.
    Blank {
        at: Location,
        size: Term,
        poison: Term,
    },
    Copy {
        to: Location,
        from: Location,
        size: Term,
    },
    /// The block's life starts, with zeros or uninitialized.
    Start {
        block: Term,
        is_zeroed: bool,
    },
    End {
        block: Term,
    },
    /// The call with this number writes and frees what it likes.
    Call {
        number: Term,
        writes: Reach,
        frees: Option<Reach>,
    },
}

/// A point of an execution.
#[derive(Clone, Default)]
pub struct Moment {
    /// How much of the log lies before it.
    changes: usize,
    /// Guards that are known to hold there.
    known: Vec<Term>,
}

impl Moment {
    fn happened(&self, guard: Term) -> Term {
        if self.known.contains(&guard) { Term::TRUE } else { guard }
    }
}

impl Memory<'_> {
    pub fn now(&self, known: &[Term]) -> Moment {
        Moment { changes: self.log.borrow().len(), known: known.to_vec() }
    }

    pub fn copy_count(&self) -> usize {
        self.log.borrow().iter().filter(|(_, change)| matches!(change, Change::Copy { .. })).count()
    }

    pub fn record(&self, change: Change) {
        self.record_if(Term::TRUE, change);
    }

    pub fn record_if(&self, condition: Term, change: Change) {
        self.log.borrow_mut().push((self.t.both(self.guard.get(), condition), change));
    }

    pub fn is_alive(&self, moment: &Moment, block: Term) -> Term {
        let t = self.t;
        let log = self.log.borrow();
        let at_start = t.both(t.not(is_local(t, block)), self.outside.is_alive(block));
        log[..moment.changes].iter().fold(at_start, |alive, (guard, change)| {
            let (applies, becomes) = match *change {
                Change::Start { block: started, .. } => (t.eq(block, started), Term::TRUE),
                Change::End { block: ended } => (t.eq(block, ended), Term::FALSE),
                Change::Call { number, frees: Some(ref reach), .. } => {
                    let freeable =
                        self.lookup(block, |local| t.truth(local.is_heap), || self.outside.is_freeable(block));
                    (
                        t.all([freeable, reach.contains(t, block), t.apply("frees", &[number, block], Sort::Bool)]),
                        Term::FALSE,
                    )
                }
                _ => return alive,
            };
            t.select(t.both(moment.happened(*guard), applies), becomes, alive)
        })
    }

    /// Reads `size` bytes. If `is_aligned`, the address is a multiple of that. Each read picks its
    /// own bits for whatever is `undef`.
    pub fn read(&self, moment: &Moment, at: Location, size: u32, is_aligned: bool) -> Chunk {
        let mut reader =
            Reader { memory: self, t: self.t, moment, log: &self.log.borrow(), seen: FxHashMap::default() };
        let mut terms = reader.read(moment.changes, at, size, is_aligned).terms();
        self.t.choose_again(&mut terms, Kind::Undef);
        Chunk::from_terms(terms)
    }

    /// The bytes that hold `lanes`. The bits that fill up the last byte are `undef`.
    pub fn to_chunk(&self, piece: &Piece, lanes: &[Lane<Terms>]) -> Chunk {
        let t = self.t;
        let width = 8 * piece.size;
        if piece.ty.is_pointer() {
            let provenance = t.extract(lanes[0].bits, ADDRESS_WIDTH, PROVENANCE_WIDTH);
            return Chunk {
                bits: t.extract(lanes[0].bits, 0, width),
                poison: lanes[0].poison,
                is_pointer: Term::TRUE,
                provenance,
            };
        }
        let whole = regroup(t, lanes, piece.lane_count * t.width(lanes[0].bits), self.outside.big_endian)[0];
        self.has_packed_lanes.set(self.has_packed_lanes.get() || lanes.len() > 1);
        let is_mixed = t.both(whole.poison, t.not(t.all(lanes.iter().map(|lane| lane.poison))));
        self.unmodelled(
            is_mixed,
            "because a vector of lanes smaller than bytes is stored with some of them poison".into(),
        );
        Chunk::integer(
            t,
            match width - t.width(whole.bits) {
                0 => whole,
                spare => {
                    self.doubt(t.truth(self.outside.big_endian), "where the spare bits of a byte lie");
                    Lane { bits: t.concat(self.undef(t, Type::int(spare), spare), whole.bits), ..whole }
                }
            },
        )
    }

    /// The lanes that `chunk` holds. Bytes that were stored as integers become a pointer as by `inttoptr`.
    pub fn to_lanes(&self, piece: &Piece, chunk: Chunk) -> Vec<Lane<Terms>> {
        let t = self.t;
        let width = Self::lane_width(piece.ty);
        if piece.ty.is_pointer() {
            let address = t.extend(chunk.bits, ADDRESS_WIDTH, false);
            // What is `undef` is based on nothing, like the constant.
            let is_guess = t.both(t.not(chunk.is_pointer), t.truth(!t.has_undef(address)));
            let doubted = t.all([is_guess, t.not(t.is_zero(address)), t.not(chunk.poison)]);
            self.doubt(doubted, "which object a pointer that was stored as an integer finds");
            let provenance =
                t.select(is_guess, t.extend(self.block_at(address), PROVENANCE_WIDTH, false), chunk.provenance);
            return vec![Lane { bits: t.concat(provenance, address), poison: chunk.poison }];
        }
        let is_partial = piece.lane_count * width != 8 * piece.size;
        self.doubt(t.truth(is_partial && self.has_packed_lanes.get()), "a load of part of a byte as another type");
        let whole = Lane { bits: t.extract(chunk.bits, 0, piece.lane_count * width), poison: chunk.poison };
        regroup(t, &[whole], width, self.outside.big_endian).into_vec()
    }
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
            let is_aligned = piece.size.is_power_of_two() && align.at_offset(piece.offset).bytes() >= piece.size.into();
            log.push((Term::TRUE, Change::Store { at: global.start.plus(t, piece.offset), chunk, is_aligned }));
        }
        Some(log)
    }
}
