//! Which accesses of a loop change their order when several iterations run at once, and when that does no harm.
//!
//! If A takes its turn before B, then A in a later lane comes before B in an earlier one. So does A in the same lane, if
//! the program has B first. Nothing else changes its order. That is harmless if both only read, if they are in different
//! objects, or if their addresses differ. Addresses that move in step keep their distance, so one comparison settles that,
//! at compile time if the distance is a constant. Otherwise all that the two pass must lie apart.

use std::ops::{Range, RangeInclusive};

use phinery_ir::{Body, IntPredicate};
use phinery_scev::{Evolution, Expr};

use super::accesses::{Access, Accesses};
use super::candidate::Candidate;
use super::paths::Runs;
use super::reason::{Reason, ensure};
use crate::owners::memory::Memory;

/// The most iterations that ever run at once.
pub const MAX_SPAN: u32 = 256;
/// The most pairs of streams that are tested at run time.
const MAX_TESTS: usize = 12;

/// Two accesses that move in step, of which the first takes its turn first.
#[derive(Clone, Copy)]
struct Pair {
    first: usize,
    second: usize,
    /// They change their order within one iteration too.
    is_swapped: bool,
}

pub struct Dependences {
    /// So many iterations may run at once, as far as constant distances tell.
    pub max_span: u32,
    /// By the two streams.
    in_step: Vec<([usize; 2], Vec<Pair>)>,
    apart: Vec<[usize; 2]>,
}

impl Pair {
    /// By how many iterations the first may be ahead of the second, when `span` run at once.
    fn leads(self, span: u32) -> RangeInclusive<i64> {
        i64::from(!self.is_swapped)..=i64::from(span) - 1
    }

    /// The distances from the first's stream to the second's at which they share a byte, when the first is `lead` ahead.
    fn clash(self, accesses: &Accesses, lead: i64) -> Range<i64> {
        let [first, second] = [self.first, self.second].map(|number| &accesses.all[number]);
        let coincide = lead * accesses.step_of(first) + first.offset - second.offset;
        coincide - second.size + 1..coincide + first.size
    }
}

impl Dependences {
    pub fn of(
        body: &Body,
        memory: &Memory<'_>,
        candidate: &Candidate,
        accesses: &Accesses,
        turns: &[Option<usize>],
    ) -> Result<Self, Reason> {
        let mut found = Self { max_span: MAX_SPAN, in_step: Vec::new(), apart: Vec::new() };
        // A parallel loop promises nothing of two accesses in one iteration, so a swapped pair is still tested.
        let is_parallel = |access: &Access| candidate.shape.is_parallel(memory.program.cx(), body, access.inst);
        let made = || accesses.all.iter().enumerate().filter(|&(number, _)| turns[number].is_some());
        for (first, a) in made() {
            for (second, b) in made().filter(|&(second, b)| turns[first] < turns[second] && (a.is_store || b.is_store))
            {
                let pair = Pair { first, second, is_swapped: first > second && a.runs & b.runs != Runs::NEVER };
                let streams = [a.stream, b.stream];
                if a.stream == b.stream {
                    let clashing = pair.leads(found.max_span).find(|&lead| pair.clash(accesses, lead).contains(&0));
                    found.max_span = clashing.map_or(found.max_span, |lead| lead as u32);
                    ensure(found.max_span >= 2, Reason::Dependence)?;
                } else if memory.may_overtake(body, a.inst, b.inst)
                    || !pair.is_swapped && is_parallel(a) && is_parallel(b)
                {
                    continue;
                } else if accesses.step_of(a) == accesses.step_of(b) {
                    match found.in_step.iter_mut().find(|known| known.0 == streams) {
                        Some((_, pairs)) => pairs.push(pair),
                        None => found.in_step.push((streams, vec![pair])),
                    }
                } else if !found.apart.contains(&streams) && !found.apart.contains(&[b.stream, a.stream]) {
                    found.apart.push(streams);
                }
            }
        }
        ensure(found.in_step.len() + found.apart.len() <= MAX_TESTS || candidate.is_forced(), Reason::TooManyTests)?;
        Ok(found)
    }

    pub fn has_tests(&self) -> bool {
        !self.in_step.is_empty() || self.has_ranges()
    }

    /// Does the predicate rest on the lengths of streams?
    pub fn has_ranges(&self) -> bool {
        !self.apart.is_empty()
    }

    /// Holds only if `span` iterations may run at once, throughout the first `trips`.
    pub fn predicate(&self, evolution: &mut Evolution<'_, '_>, accesses: &Accesses, span: u32, trips: Expr) -> Expr {
        let mut all = evolution.exprs.truth(true);
        for ([first, second], pairs) in &self.in_step {
            let ends = |&pair: &Pair| {
                [*pair.leads(span).start(), *pair.leads(span).end()].map(|lead| pair.clash(accesses, lead))
            };
            let clashes = hull(pairs.iter().flat_map(ends));
            let exprs = &mut evolution.exprs;
            let distance = exprs.sub(accesses.streams[*second].start, accesses.streams[*first].start);
            let beyond_start = exprs.offset(distance, (-clashes.start).into());
            let len = exprs.constant(64, (clashes.end - clashes.start) as u128);
            let is_clear = exprs.compare(IntPredicate::Uge, beyond_start, len);
            all = exprs.and(all, is_clear);
        }
        for streams in &self.apart {
            let [first, second] = streams.map(|stream| {
                let members = accesses.all.iter().filter(|access| access.stream == stream);
                let bytes = hull(members.map(|access| access.offset..access.offset + access.size));
                accesses.swept(evolution, stream, bytes, trips)
            });
            let are_apart = evolution.are_apart(first, second);
            all = evolution.exprs.and(all, are_apart);
        }
        all
    }
}

fn hull(ranges: impl Iterator<Item = Range<i64>>) -> Range<i64> {
    ranges.reduce(|all, range| all.start.min(range.start)..all.end.max(range.end)).unwrap_or_default()
}
