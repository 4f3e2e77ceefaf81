//! Trip counts, read from the expressions of the exit conditions.
//!
//! A branch on poison is undefined behaviour, so a test that every iteration passes may be taken not to overflow
//! where its operands are flagged. That holds for each half of a test that needs both, and for neither half of one
//! that needs either.

mod affine;
mod either;
mod evaluate;
mod meeting;
mod order;
mod progression;
mod ring;

use std::rc::Rc;

use phinery_analysis::Loop;
use phinery_ir::{Block, Edge, IntPredicate, Opcode};

use crate::Evolution;
use crate::expr::{Expr, Node, Recurrence};

/// A loop with more exits, or deeper in a nest, gets no count.
const MAX_EXITS: usize = 32;
const MAX_DEPTH: u32 = 16;

/// When one test ends a loop, if nothing else does first.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// The back edges that are taken before the test fails.
    pub count: Expr,
    /// If this is false, the test never fails.
    pub is_reached: Expr,
    /// If this is false, nothing is known.
    pub assumption: Expr,
    /// The loop cannot go on for ever even if the test never fails, because its counter would overflow.
    pub is_finite: bool,
}

/// An edge out of a loop, with the limits that its tests set.
#[derive(Debug)]
pub struct Exit {
    pub edge: Edge,
    pub limits: Vec<Limit>,
    /// Nothing but these limits can take the edge.
    pub is_complete: bool,
}

#[derive(Default, Debug)]
pub struct Count {
    pub exits: Vec<Exit>,
    /// How many back edges are taken, unless a call leaves the loop some other way.
    pub exact: Option<Expr>,
    pub max: Option<Expr>,
    /// A count, and the predicate under which it is exact.
    pub predicated: Option<(Expr, Expr)>,
}

impl Count {
    pub fn limits(&self) -> impl Iterator<Item = Limit> + use<> {
        self.exits.iter().flat_map(|exit| &exit.limits).copied().collect::<Vec<_>>().into_iter()
    }
}

impl Evolution<'_, '_> {
    pub fn count(&mut self, id: Loop) -> Rc<Count> {
        if let Some(known) = self.counts.get(&id) {
            return known.clone();
        }
        let count = Rc::new(if self.forest.depth(id) <= MAX_DEPTH { self.count_anew(id) } else { Count::default() });
        self.counts.entry(id).or_insert(count).clone()
    }

    fn count_anew(&mut self, id: Loop) -> Count {
        let body = self.body;
        let forest = self.forest;
        let tree = self.tree;
        let blocks = forest.blocks(id);
        let edges: Vec<Edge> = blocks
            .iter()
            .flat_map(|&block| body.out_edges(block))
            .filter(|&edge| !forest.contains(id, body.target(edge)))
            .collect();
        let latches = self.back_edges(id).map(|edge| Some(edge.from));
        let Some(Some(latch)) = latches.reduce(|a, b| tree.nearest_common_dominator(a?, b?)) else {
            return Count::default();
        };
        let mut count = Count::default();
        for (position, edge) in edges.into_iter().enumerate() {
            let is_passed = position < MAX_EXITS && tree.dominates(edge.from, latch);
            let mut limits = Vec::new();
            let leave = is_passed.then(|| self.edge_condition(edge)).flatten();
            let is_dead = body.op(body.leader(body.target(edge))) == Opcode::Unreachable;
            let is_complete = leave.is_some_and(|leave| {
                let stay = self.exprs.not(leave);
                self.collect_limits(stay, id, &mut limits)
            });
            count.exits.push(Exit { edge, limits, is_complete: is_complete || is_dead });
        }
        self.combine(id, &blocks, &mut count);
        count
    }

    fn combine(&mut self, id: Loop, blocks: &[Block], count: &mut Count) {
        let limits: Vec<Limit> = count.limits().collect();
        let Some(width) = limits.iter().map(|limit| self.exprs.width(limit.count)).max() else { return };
        let is_sure = |limit: &&Limit| self.exprs.is_true(limit.assumption) && self.exprs.is_true(limit.is_reached);
        let most = limits.iter().filter(is_sure).map(|limit| self.exprs.unsigned_bounds(limit.count).1).min();
        let is_finite = limits.iter().any(|limit| limit.is_finite || self.exprs.is_true(limit.is_reached))
            || self.must_end(id, blocks);
        count.max = most.map(|most| self.exprs.constant(width, most));
        if !count.exits.iter().all(|exit| exit.is_complete) {
            return;
        }
        let never = self.exprs.constant(width, u128::MAX);
        let mut assumption = self.exprs.truth(true);
        let mut ends = self.exprs.truth(is_finite);
        let mut least = None;
        for limit in &limits {
            let wide = self.exprs.resize(limit.count, width);
            // The only way out of a loop that ends is taken.
            let own = if limits.len() == 1 { wide } else { self.exprs.select(limit.is_reached, wide, never) };
            least = Some(least.map_or(own, |earlier| self.exprs.sequential_min(earlier, own)));
            assumption = self.exprs.and(assumption, limit.assumption);
            ends = self.exprs.or(ends, limit.is_reached);
        }
        let predicate = self.exprs.and(assumption, ends);
        if self.exprs.is_true(predicate) {
            count.max =
                count.max.or(least.map(|least| self.exprs.constant(width, self.exprs.unsigned_bounds(least).1)));
            count.exact = least;
        } else if self.exprs.as_constant(predicate).is_none() {
            count.predicated = least.map(|least| (least, predicate));
        }
    }

    /// Adds the limits of a condition that keeps the loop going. Returns whether they are all the ways it can fail.
    fn collect_limits(&mut self, stay: Expr, id: Loop, limits: &mut Vec<Limit>) -> bool {
        if self.exprs.is_true(stay) {
            return true;
        }
        if self.exprs.is_invariant(stay, id) {
            let count = self.exprs.truth(false);
            let is_reached = self.exprs.not(stay);
            limits.push(Limit { is_reached, ..self.certain(count) });
            return true;
        }
        if let Some([a, b]) = self.exprs.conjuncts(stay) {
            // Each half matters only where the other holds.
            let b = self.exprs.given(b, a);
            let a = self.exprs.given(a, b);
            return match (self.exprs.evidently_implies(a, b), self.exprs.evidently_implies(b, a)) {
                (true, _) => self.collect_limits(a, id, limits),
                (_, true) => self.collect_limits(b, id, limits),
                _ => [a, b].map(|part| self.collect_limits(part, id, limits)) == [true; 2],
            };
        }
        let limit = match *self.exprs.node(stay) {
            Node::Compare(predicate, a, b) => {
                let limit =
                    self.affine_limit(predicate, a, b, id).or_else(|| self.progression_limit(predicate, a, b, id));
                limit.or_else(|| (predicate == IntPredicate::Ne).then(|| self.ring_limit(a, b, id))?)
            }
            _ => self.either_limit(stay, id).or_else(|| self.flag_limit(stay, id)),
        };
        let sure = limit.filter(|limit| self.exprs.is_true(limit.assumption));
        sure.or_else(|| self.evaluated_limit(stay, id)).or(limit).map(|limit| limits.push(limit)).is_some()
    }

    /// A truth value that is another from the second iteration on, or that flips in each.
    fn flag_limit(&mut self, stay: Expr, id: Loop) -> Option<Limit> {
        if let Some(Recurrence { start, step, .. }) = self.exprs.as_recurrence(stay, id) {
            return self.exprs.is_true(step).then(|| self.certain(start));
        }
        let opposite = self.exprs.not(stay);
        let header = self.forest.header(id);
        let phi_of =
            |expr| if let Node::Unknown(value, _) = *self.exprs.node(expr) { self.body.as_inst(value) } else { None };
        let (phi, stays_on) = phi_of(stay).map(|phi| (phi, 1)).or(phi_of(opposite).map(|phi| (phi, 0)))?;
        let (_, start, _) = self
            .loop_inputs(phi)
            .filter(|inputs| inputs.0 == id && self.body.as_int(inputs.2) == Some(1 - stays_on))?;
        let start = self.of_in(start, header)?;
        let count = if stays_on == 1 { start } else { self.exprs.not(start) };
        Some(self.certain(count))
    }

    fn certain(&mut self, count: Expr) -> Limit {
        let yes = self.exprs.truth(true);
        Limit { count, is_reached: yes, assumption: yes, is_finite: false }
    }

    /// The condition, or true if it is known to hold when the loop is entered.
    fn unless_known(&mut self, condition: Expr, id: Loop) -> Expr {
        if self.uses_guards && self.is_known_on_entry(condition, id) { self.exprs.truth(true) } else { condition }
    }
}
