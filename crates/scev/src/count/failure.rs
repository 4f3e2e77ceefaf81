//! Finds the first iteration in which a truth value is false, by its structure.
//!
//! `and` fails with the earlier of its halves and `or` with the later, and a choice by an invariant fails as its arm
//! does. Only a comparison reaches a solver.

use phinery_analysis::Loop;

use super::{Limit, Variable};
use crate::Evolution;
use crate::expr::{Expr, Node, Recurrence};

impl Evolution<'_, '_> {
    /// Adds the limits of a condition that keeps the loop going. Returns whether they are all the ways it can fail.
    pub(crate) fn collect_limits(
        &mut self,
        stay: Expr,
        variables: &[Variable],
        id: Loop,
        limits: &mut Vec<Limit>,
    ) -> bool {
        if self.exprs.is_true(stay) {
            return true;
        }
        if let Some([a, b]) = self.exprs.conjuncts(stay).filter(|_| !self.exprs.is_invariant(stay, id)) {
            // Each half matters only where the other holds.
            let b = self.exprs.given(b, a);
            let a = self.exprs.given(a, b);
            return match (self.exprs.evidently_implies(a, b), self.exprs.evidently_implies(b, a)) {
                (true, _) => self.collect_limits(a, variables, id, limits),
                (_, true) => self.collect_limits(b, variables, id, limits),
                _ => [a, b].map(|part| self.collect_limits(part, variables, id, limits)) == [true; 2],
            };
        }
        let limit = self.first_failure(stay, variables, id);
        let sure = limit.filter(|limit| self.exprs.is_true(limit.assumption));
        let best = sure.or_else(|| self.evaluated_limit(stay, id)).or(limit);
        limits.extend(best);
        best.is_some()
    }

    /// The limit of a test that is no conjunction. Its recurrences and `variables` say how it changes.
    pub(crate) fn first_failure(&mut self, stay: Expr, variables: &[Variable], id: Loop) -> Option<Limit> {
        if self.exprs.is_invariant(stay, id) {
            let at_once = self.exprs.truth(false);
            return Some(Limit { is_reached: self.exprs.not(stay), ..Limit::certain(&mut self.exprs, at_once) });
        }
        let limit = match *self.exprs.node(stay) {
            Node::Compare(predicate, a, b) => self.affine_limit(predicate, a, b, id),
            Node::Select(condition, a, b) if self.exprs.is_invariant(condition, id) => {
                return self.chosen_limit(condition, [a, b], variables, id);
            }
            _ => self.either_limit(stay, variables, id).or_else(|| self.flipping_limit(stay, id)),
        };
        limit.or_else(|| self.progress_limit(stay, variables, id))
    }

    /// The limit of a choice between two tests, by a `condition` that the loop does not change.
    fn chosen_limit(&mut self, condition: Expr, arms: [Expr; 2], variables: &[Variable], id: Loop) -> Option<Limit> {
        let opposite = self.exprs.not(condition);
        for (chooses, arm) in [condition, opposite].into_iter().zip(arms) {
            let chooses = self.unless_known(chooses, id);
            if self.exprs.is_true(chooses) {
                return self.first_failure(arm, variables, id);
            }
        }
        let if_true = self.first_failure(arms[0], variables, id)?;
        let if_false = self.first_failure(arms[1], variables, id)?;
        Some(Limit::select(&mut self.exprs, condition, if_true, if_false))
    }

    /// A truth value that flips in each iteration holds once or not at all.
    fn flipping_limit(&mut self, stay: Expr, id: Loop) -> Option<Limit> {
        let Recurrence { start, step, .. } = self.exprs.as_recurrence(stay, id)?;
        self.exprs.is_true(step).then(|| Limit::certain(&mut self.exprs, start))
    }
}
