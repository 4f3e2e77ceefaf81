//! Shows that a load may be made in iterations that the program does not make it in.

use phinery_ir::{Body, IntPredicate};
use phinery_scev::{Evolution, Expr};

use super::accesses::{Access, Accesses};
use super::candidate::Candidate;
use super::exits::Exits;
use crate::owners::memory::Memory;

/// With fewer trips than this, the length of what a stream passes cannot wrap.
pub const MAX_TRIPS: u128 = 1 << 40;

pub struct Readable<'a, 'm> {
    pub body: &'a Body,
    pub memory: &'a Memory<'m>,
    pub candidate: &'a Candidate,
    pub accesses: &'a Accesses,
}

impl Readable<'_, '_> {
    /// Adds to the predicate that the load stays within an object whose size is known. Returns false if it cannot.
    pub fn within_object(&self, evolution: &mut Evolution<'_, '_>, exits: &mut Exits, load: &Access) -> bool {
        let base = self.accesses.streams[load.stream].base;
        self.memory.readable_size(self.body, base, self.candidate.shape.preheader).is_ok_and(|size| {
            let size = evolution.exprs.constant(64, size.into());
            self.require_within(evolution, exits, load, size).is_some()
        })
    }

    /// The same for a slice whose end the loop compares with. That holds only once the first iteration has made the
    /// load, and has gone on to that comparison.
    pub fn within_slice(&self, evolution: &mut Evolution<'_, '_>, exits: &mut Exits, load: &Access) -> Option<()> {
        let base = self.accesses.streams[load.stream].base;
        let header = self.candidate.shape.header();
        let &end = exits.end_pointers.iter().find(|&&end| self.memory.may_read_up_to(self.body, base, end).is_ok())?;
        let [base, end] = [evolution.of_in(base, header)?, evolution.of_in(end, header)?];
        let size = evolution.exprs.sub(end, base);
        self.require_within(evolution, exits, load, size)
    }

    fn require_within(
        &self,
        evolution: &mut Evolution<'_, '_>,
        exits: &mut Exits,
        load: &Access,
        size: Expr,
    ) -> Option<()> {
        let base = evolution.of_in(self.accesses.streams[load.stream].base, self.candidate.shape.header())?;
        let (lowest, len) =
            self.accesses.swept(evolution, load.stream, load.offset..load.offset + load.size, exits.trips);
        let exprs = &mut evolution.exprs;
        let lead = exprs.sub(lowest, base);
        let room = exprs.sub(size, lead);
        let starts_within = exprs.compare(IntPredicate::Ule, lead, size);
        let ends_within = exprs.compare(IntPredicate::Ule, len, room);
        let is_within = exprs.and(starts_within, ends_within);
        if exprs.as_constant(is_within) == Some(0) {
            return None;
        }
        exits.predicate = exprs.and(exits.predicate, is_within);
        exits.require_fewer(exprs, MAX_TRIPS);
        Some(())
    }
}
