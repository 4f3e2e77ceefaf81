//! Trip counts, read from the expressions of the exit conditions.
//!
//! A branch on poison is undefined behaviour, so a test that every iteration passes may be taken not to overflow
//! where its operands are flagged. That holds for each half of a test that needs both, and for neither half of one
//! that needs either.

mod affine;
mod either;
mod evaluate;
mod failure;
mod limit;
mod meeting;
mod order;
mod progress;
mod variables;

use std::rc::Rc;

use phinery_analysis::Loop;
use phinery_ir::Edge;

pub use self::limit::Limit;
pub(crate) use self::progress::Variable;
use crate::Evolution;
use crate::expr::{Expr, Exprs};

/// The exits beyond so many get no limits.
const MAX_EXITS: usize = 32;
/// A loop that is deeper in a nest gets no count.
const MAX_DEPTH: u32 = 16;

/// An edge out of a loop, with the limits that its tests set.
#[derive(Clone, Debug)]
pub struct Exit {
    pub edge: Edge,
    pub limits: Vec<Limit>,
    /// Nothing but these limits can take the edge.
    pub is_complete: bool,
}

#[derive(Clone, Default, Debug)]
pub struct Count {
    pub exits: Vec<Exit>,
    /// How many back edges are taken, unless a call leaves the loop some other way.
    /// The test that it is read from may then never fail, so the loop can go round more often before it is left.
    pub exact: Option<Expr>,
    /// A constant bound on that, with the same exception.
    pub max: Option<Expr>,
    /// A count, and the predicate under which it is exact.
    pub predicated: Option<(Expr, Expr)>,
}

impl Count {
    /// The exact count or else the predicated one, with its predicate.
    pub fn best(&self, exprs: &mut Exprs<'_>) -> Option<(Expr, Expr)> {
        self.exact.map(|count| (count, exprs.truth(true))).or(self.predicated)
    }

    pub fn limits(&self) -> impl Iterator<Item = Limit> + use<> {
        self.exits.iter().flat_map(|exit| &exit.limits).copied().collect::<Vec<_>>().into_iter()
    }
}

impl Evolution<'_, '_> {
    /// All that can be found. Where the exits alone give no exact count, the loop is solved as a whole.
    pub fn count(&mut self, id: Loop) -> Rc<Count> {
        let by_exits = self.count_by_exits(id);
        if by_exits.exact.is_some() || self.forest.depth(id) > MAX_DEPTH {
            return by_exits;
        }
        let Some(solution) = self.solution(id) else { return by_exits };
        let mut count = Count::clone(&by_exits);
        self.record(&mut count, solution.count, solution.predicate);
        Rc::new(count)
    }

    /// The same, but a count under a predicate is not improved on.
    pub fn count_roughly(&mut self, id: Loop) -> Rc<Count> {
        let by_exits = self.count_by_exits(id);
        if by_exits.predicated.is_some() { by_exits } else { self.count(id) }
    }

    /// What each exit's own test gives. This is quick, and serves most loops.
    pub fn count_by_exits(&mut self, id: Loop) -> Rc<Count> {
        if let Some(known) = self.counts.get(&id) {
            return known.clone();
        }
        let count = Rc::new(if self.forest.depth(id) <= MAX_DEPTH { self.count_anew(id) } else { Count::default() });
        self.counts.entry(id).or_insert(count).clone()
    }

    /// The limits that end the loop, if nothing else can make `stay` false. Every iteration must branch on it.
    pub fn limits_of(&mut self, stay: Expr, id: Loop) -> Option<Vec<Limit>> {
        let mut limits = Vec::new();
        let variables = self.variables_in(stay, id);
        self.collect_limits(stay, &variables, id, &mut limits).then_some(limits)
    }

    fn count_anew(&mut self, id: Loop) -> Count {
        let mut count = Count::default();
        let Some(latch) = self.common_latch(id) else { return count };
        for (position, edge) in self.exit_edges(id).into_iter().enumerate() {
            // A test that some iterations bypass sets no limit.
            let is_passed = position < MAX_EXITS && self.tree.dominates(edge.from, latch);
            let mut limits = Vec::new();
            let leave = is_passed.then(|| self.edge_condition(edge)).flatten();
            let is_complete = leave.is_some_and(|leave| {
                let stay = self.exprs.not(leave);
                let variables = self.variables_in(stay, id);
                self.collect_limits(stay, &variables, id, &mut limits)
            });
            count.exits.push(Exit { edge, limits, is_complete: is_complete || self.is_never_taken(edge) });
        }
        self.combine(id, &mut count);
        count
    }

    /// Fills in the loop's own count from the limits of its exits.
    fn combine(&mut self, id: Loop, count: &mut Count) {
        let limits: Vec<Limit> = count.limits().collect();
        let Some(width) = limits.iter().map(|limit| self.exprs.width(limit.count)).max() else { return };
        let sure = limits.iter().filter(|limit| limit.is_sure(&self.exprs));
        let most = sure.map(|limit| self.exprs.unsigned_bounds(limit.count).1).min();
        count.max = most.map(|most| self.exprs.constant(width, most));
        if !count.exits.iter().all(|exit| exit.is_complete) {
            return;
        }
        let is_finite = limits.iter().any(|limit| limit.is_finite || self.exprs.is_true(limit.is_reached))
            || self.must_end(id, &self.forest.blocks(id));
        if let Some((earliest, predicate)) = self.exprs.earliest(&limits, is_finite) {
            self.record(count, earliest, predicate);
        }
    }

    /// Notes that so many `back_edges` are taken if `predicate` holds.
    fn record(&mut self, count: &mut Count, back_edges: Expr, predicate: Expr) {
        if self.exprs.is_true(predicate) {
            let (_, most) = self.exprs.unsigned_bounds(back_edges);
            count.max = count.max.or(Some(self.exprs.constant(self.exprs.width(back_edges), most)));
            count.exact = Some(back_edges);
            count.predicated = None;
        } else if self.exprs.as_constant(predicate).is_none() {
            count.predicated = count.predicated.or(Some((back_edges, predicate)));
        }
    }

    fn certain(&mut self, count: Expr) -> Limit {
        Limit::certain(&mut self.exprs, count)
    }

    /// The limit without the conditions that are known to hold when the loop is entered.
    fn with_guards(&mut self, limit: Limit, id: Loop) -> Limit {
        let assumption = self.unless_known(limit.assumption, id);
        Limit { assumption, is_reached: self.unless_known(limit.is_reached, id), ..limit }
    }

    /// The condition, or true if it is known to hold when the loop is entered.
    fn unless_known(&mut self, condition: Expr, id: Loop) -> Expr {
        if self.uses_guards && self.is_known_on_entry(condition, id) { self.exprs.truth(true) } else { condition }
    }
}
