//! Restates a comparison in the form that has a solver, or that needs the fewest other tests beside it.

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, max_value};

use crate::Evolution;
use crate::expr::{Expr, Exprs, Node};
use crate::prove::Known;
use crate::signedness::below;

impl Evolution<'_, '_> {
    /// Sides that differ, and are known to be in order, are strictly so. A constant is met as well by a test for it.
    pub(super) fn as_strict_order(&mut self, known: &mut Known, test: Expr, id: Loop) -> Expr {
        let Node::Compare(IntPredicate::Ne, a, b) = *self.exprs.node(test) else { return test };
        let alike = known.alike(&mut self.exprs, test);
        let is_usable = |&(order, low, high): &(IntPredicate, Expr, Expr)| {
            !order.is_equality() && [low, high].into_iter().all(|side| !self.brings_in_other_loop(side, test, id))
        };
        if let Some((order, low, high)) = alike.into_iter().find(is_usable) {
            return self.exprs.compare(below(order.is_signed()), low, high);
        }
        if self.exprs.as_constant(b).is_some() {
            return test;
        }
        for below in [IntPredicate::Ult, IntPredicate::Slt] {
            for (low, high) in [(a, b), (b, a)] {
                let is_ordered = self.exprs.compare(below.inverse(), high, low);
                if self.follows(known, is_ordered) {
                    return self.exprs.compare(below, low, high);
                }
            }
        }
        test
    }

    /// Does `side` rest on a value of a loop that has been left, which `test` does not? Such a loop may be deleted
    /// because nothing after it uses its values.
    fn brings_in_other_loop(&self, side: Expr, test: Expr, id: Loop) -> bool {
        let header = self.forest.header(id);
        let is_foreign = |node: &Node| {
            let home = match *node {
                Node::Unknown(_, Some(block)) => self.forest.innermost(block),
                Node::Recurrence { id: other, .. } => Some(other),
                _ => None,
            };
            home.is_some_and(|home| !self.forest.contains(home, header))
                && self.exprs.find(test, &|own: &Node| own == node).is_none()
        };
        self.exprs.find(side, &is_foreign).is_some()
    }

    /// `x + d < b` as `x < b - d`, if they are the same given `known` and `others`. It then implies weaker bounds on `x`
    /// that were only there to keep the sum from wrapping.
    pub(super) fn with_offset_moved(&mut self, known: &Known, others: &[Expr], test: Expr, id: Loop) -> Option<Expr> {
        let exprs = &mut self.exprs;
        let Node::Compare(predicate, a, b) = *exprs.node(test) else { return None };
        let (predicate, counter, bound) =
            if exprs.is_invariant(b, id) { (predicate, a, b) } else { (predicate.swapped(), b, a) };
        let Node::Sum(_, ref terms) = *exprs.node(counter) else { return None };
        let mut moving = terms.iter().filter(|term| !exprs.is_invariant(term.1, id));
        let (Some(&(1, symbol)), None) = (moving.next(), moving.next()) else { return None };
        let offset = exprs.sub(counter, symbol);
        let moved_bound = exprs.sub(bound, offset);
        let moved = exprs.compare(predicate, symbol, moved_bound);
        let mut implies = |premise, conclusion| {
            let mut known = self.assuming(known, &[others, &[premise]].concat());
            self.follows(&mut known, conclusion)
        };
        (implies(test, moved) && implies(moved, test)).then_some(moved)
    }
}

impl Exprs<'_> {
    /// A comparison of two sides that move in step is a test for overflow, and so a bound on either side alone.
    pub(super) fn without_overflow_test(&mut self, test: Expr, id: Loop) -> Expr {
        let Node::Compare(predicate, low, high) = *self.node(test) else { return test };
        let gap = self.sub(high, low);
        if predicate.is_equality() || self.is_invariant(low, id) || !self.is_invariant(gap, id) {
            return test;
        }
        if !predicate.holds_when_equal() {
            let opposite = self.not(test);
            let opposite = self.without_overflow_test(opposite, id);
            return self.not(opposite);
        }
        // `high` is `low + gap`, which is no less than `low` exactly if that sum does not pass the largest number.
        let width = self.width(gap);
        let top = max_value(width, predicate.is_signed());
        if self.size(low) <= self.size(high) {
            let ceiling = self.sum(width, top, &[(u128::MAX, gap)]);
            self.compare(predicate, low, ceiling)
        } else {
            let floor = self.sum(width, top.wrapping_add(1), &[(1, gap)]);
            self.compare(predicate, floor, high)
        }
    }
}
