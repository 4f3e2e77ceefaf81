//! What memory holds: a log of changes, each under the condition that it happened.
//!
//! Paths that exclude each other share the one log, so nothing is merged where they join.

use phinery_ir::{Align, Type};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::{ADDRESS_WIDTH, Lane, Piece, World, regroup};

use super::{BLOCK_WIDTH, Location, Memory, PROVENANCE_WIDTH, is_local, reader};
use crate::smt::{Kind, Sort, Term, Terms};

/// Does a piece of a value with this alignment lie at a multiple of its own size?
pub fn is_aligned(piece: &Piece, align: Align) -> bool {
    piece.size.is_power_of_two() && align.at_offset(piece.offset).bytes() >= piece.size.into()
}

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

    pub(super) fn select(t: &Terms, condition: Term, then: Chunk, otherwise: Chunk) -> Chunk {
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
    pub(super) changes: usize,
    /// Guards that are known to hold there.
    known: Vec<Term>,
}

impl Moment {
    /// Whether a change with this guard has happened, if it lies before the moment.
    pub(super) fn happened(&self, guard: Term) -> Term {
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
        let mut terms = reader::read(self, moment, at, size, is_aligned).terms();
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
        let spare = width - t.width(whole.bits);
        if spare == 0 {
            return Chunk::integer(t, whole);
        }
        self.doubt(t.truth(self.outside.big_endian), "where the spare bits of a byte lie");
        Chunk::integer(t, Lane { bits: t.concat(self.undef(t, Type::int(spare), spare), whole.bits), ..whole })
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
