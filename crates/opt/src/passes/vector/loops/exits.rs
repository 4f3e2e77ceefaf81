//! How many iterations are sure not to leave a loop, as far as its counters tell.
//!
//! The vector loop runs only such iterations, so it needs none of the tests that have a count: neither the loop's own
//! nor its bounds checks. The scalar loop goes on from there, and takes each exit as it always did. A test of data is a
//! *search*, which the vector loop makes for all lanes before it does anything else.

use phinery_analysis::Dominators;
use phinery_ir::{Block, Body, Edge, IntPredicate, Opcode, Type, Value};
use phinery_scev::{Evolution, Expr, Exprs, Extreme, Limit};

use super::candidate::Candidate;
use super::reason::{Reason, ensure};

/// How many parts of one exit's condition are looked at by themselves.
const MAX_PARTS: usize = 4;

/// The loop is left if `block` runs and `condition` is `leaves_if`.
#[derive(Clone, Copy)]
pub struct Search {
    pub block: Block,
    pub condition: Value,
    pub leaves_if: bool,
}

/// The exit of the latch, which is taken once `trips` iterations have run.
#[derive(Clone, Copy)]
pub struct End {
    pub edge: Edge,
    pub trips: Expr,
}

pub struct Exits {
    /// So many iterations run from the header to the end of the latch, unless a search ends them. It has 64 bits.
    pub trips: Expr,
    /// If this is false, nothing is known.
    pub predicate: Expr,
    pub end: Option<End>,
    pub searches: Vec<Search>,
    /// The invariant pointers that every iteration compares with a moving one.
    pub end_pointers: Vec<Value>,
}

impl Exits {
    pub fn of(
        body: &Body,
        dominators: &Dominators,
        evolution: &mut Evolution<'_, '_>,
        candidate: &Candidate,
    ) -> Result<Self, Reason> {
        let id = candidate.shape.id;
        let edges: Vec<Edge> = candidate.exits(body).collect();
        ensure(edges.iter().all(|edge| body.op(body.terminator(edge.from)) == Opcode::Branch), Reason::NoCount)?;
        let latch = candidate.back.from;
        let mut exits = Self {
            trips: evolution.exprs.constant(64, u128::MAX),
            predicate: evolution.exprs.truth(true),
            end: None,
            searches: Vec::new(),
            end_pointers: Vec::new(),
        };
        if let [only] = edges[..]
            && only.from == latch
            && let Some((count, predicate)) = evolution.count_by_exits(id).best(&mut evolution.exprs)
        {
            exits.predicate = predicate;
            exits.end_after(&mut evolution.exprs, only, count)?;
            return Ok(exits);
        }
        let mut is_counted = false;
        for edge in edges {
            let parts = ways_out(body, edge);
            for &part in &parts {
                let is_passed = dominators.block_dominates(body, edge.from, latch);
                let Some(limits) = is_passed.then(|| limits_of(evolution, candidate, part)).flatten() else {
                    exits.searches.push(part);
                    continue;
                };
                is_counted |= !limits.is_empty();
                exits.end_pointers.extend(end_pointer(body, candidate, part.condition));
                let exprs = &mut evolution.exprs;
                for &limit in &limits {
                    exits.predicate = exprs.and(exits.predicate, limit.assumption);
                    if edge.from == latch && limits.len() == 1 && exits.end.is_none() && parts.len() == 1 {
                        exits.predicate = exprs.and(exits.predicate, limit.is_reached);
                        exits.end_after(exprs, edge, limit.count)?;
                    } else {
                        // If the test never fails, any count will do.
                        exits.bound_by(exprs, limit.count)?;
                    }
                }
            }
        }
        ensure(is_counted, Reason::NoCount)?;
        Ok(exits)
    }

    fn bound_by(&mut self, exprs: &mut Exprs<'_>, trips: Expr) -> Result<(), Reason> {
        ensure(exprs.width(trips) <= 64, Reason::NoCount)?;
        let trips = exprs.resize(trips, 64);
        self.trips = exprs.extreme(Extreme::UMin, self.trips, trips);
        Ok(())
    }

    fn end_after(&mut self, exprs: &mut Exprs<'_>, edge: Edge, back_edges: Expr) -> Result<(), Reason> {
        // One more may wrap to zero, which is too few for the vector loop.
        let wide = exprs.resize(back_edges, exprs.width(back_edges).max(32));
        let trips = exprs.offset(wide, 1);
        self.bound_by(exprs, trips)?;
        self.end = Some(End { edge, trips: exprs.resize(trips, 64) });
        Ok(())
    }

    /// Leaves at least the last whole iteration to the scalar loop.
    pub fn spare_last(&mut self, exprs: &mut Exprs<'_>) {
        let one = exprs.constant(64, 1);
        let some = exprs.extreme(Extreme::UMax, self.trips, one);
        self.trips = exprs.offset(some, -1);
        self.end = None;
    }

    /// Adds to the predicate that there are fewer trips than this.
    pub fn require_fewer(&mut self, exprs: &mut Exprs<'_>, bound: u128) {
        let bound = exprs.constant(64, bound);
        let is_below = exprs.compare(IntPredicate::Ult, self.trips, bound);
        self.predicate = exprs.and(self.predicate, is_below);
    }
}

/// The conditions of which any one takes `edge`.
fn ways_out(body: &Body, edge: Edge) -> Vec<Search> {
    let leaves_if = edge.index == 0;
    let mut conditions = vec![body[body.terminator(edge.from)].first()];
    let halves = |condition: Value| {
        let row = &body[condition];
        match row.op {
            Opcode::Or if leaves_if => Some([row.first(), row.second()]),
            Opcode::And if !leaves_if => Some([row.first(), row.second()]),
            _ => None,
        }
    };
    while conditions.len() < MAX_PARTS
        && let Some((position, parts)) = conditions.iter().enumerate().find_map(|(at, &each)| Some((at, halves(each)?)))
    {
        conditions.splice(position..=position, parts);
    }
    conditions.into_iter().map(|condition| Search { block: edge.from, condition, leaves_if }).collect()
}

fn limits_of(evolution: &mut Evolution<'_, '_>, candidate: &Candidate, test: Search) -> Option<Vec<Limit>> {
    let condition = evolution.of_in(test.condition, test.block)?;
    let stay = if test.leaves_if { evolution.exprs.not(condition) } else { condition };
    evolution.limits_of(stay, candidate.shape.id)
}

fn end_pointer(body: &Body, candidate: &Candidate, condition: Value) -> Option<Value> {
    let test = Some(&body[condition]).filter(|row| row.op == Opcode::ICmp)?;
    [test.first(), test.second()].into_iter().find(|&side| body.ty(side) == Type::PTR && !candidate.defines(body, side))
}
