//! Counts for a loop that goes on while either of two tests holds.
//!
//! It ends when the later of them fails, provided that the earlier has not come true again by then. That needs its
//! counter to wrap, so each counter must have room to travel for as long as either test can hold. Flags are of no
//! use here: the test that is no longer needed may be poison.

use phinery_analysis::Loop;

use super::Limit;
use crate::Evolution;
use crate::expr::{Expr, Extreme, Node, Recurrence};

/// One of the two tests: a counter that moves towards a fixed bound.
struct Half {
    count: Expr,
    /// No run passes this test more often.
    most_steps: i128,
    counter: Recurrence,
    rises: bool,
    signed: bool,
}

/// The least and the most that a number can be.
struct Bounds {
    least: i128,
    most: i128,
}

impl Evolution<'_, '_> {
    pub(super) fn either_limit(&mut self, stay: Expr, id: Loop) -> Option<Limit> {
        let neither = self.exprs.not(stay);
        let [first, second] = self.exprs.conjuncts(neither)?.map(|part| self.exprs.not(part));
        let first = self.half(first, id)?;
        let second = self.half(second, id)?;
        let steps = first.most_steps.max(second.most_steps).max(0);
        if !self.has_room(&first, steps)? || !self.has_room(&second, steps)? {
            return None;
        }
        let width = self.exprs.width(first.count).max(self.exprs.width(second.count));
        let first = self.exprs.resize(first.count, width);
        let second = self.exprs.resize(second.count, width);
        let count = self.exprs.extreme(Extreme::UMax, first, second);
        Some(self.certain(count))
    }

    fn half(&mut self, test: Expr, id: Loop) -> Option<Half> {
        let Node::Compare(predicate, low, high) = *self.exprs.node(test) else { return None };
        let low = self.exprs.plain(low);
        let high = self.exprs.plain(high);
        let limit = self.affine_limit(predicate, low, high, id)?;
        let is_certain = limit.is_sure(&self.exprs);
        let rises = self.exprs.is_invariant(high, id);
        let has_fixed_bound = rises || self.exprs.is_invariant(low, id);
        // A test for equality changes again with the very next step.
        if !is_certain || !has_fixed_bound || predicate.is_equality() {
            return None;
        }
        let counter = self.exprs.as_recurrence(if rises { low } else { high }, id)?;
        let signed = predicate.is_signed();
        let end = self.bounds(if rises { high } else { counter.start }, signed)?.most;
        let start = self.bounds(if rises { counter.start } else { low }, signed)?.least;
        let most_steps = end - start + i128::from(predicate.holds_when_equal());
        Some(Half { count: limit.count, most_steps, counter, rises, signed })
    }

    /// Can this half's counter take so many steps towards its bound, and beyond, without wrapping?
    fn has_room(&self, half: &Half, steps: i128) -> Option<bool> {
        let range = self.exprs.facts(half.counter.start)?.range;
        let step = self.exprs.as_signed(half.counter.step).filter(|&step| (step > 0) == half.rises)?;
        let travelled = step.checked_mul(steps)?;
        let start = self.bounds(half.counter.start, half.signed)?;
        let floor = if half.signed { -i128::from(range.sign_bit()) } else { 0 };
        let ceiling = floor + i128::from(range.mask());
        Some(start.least + travelled.min(0) >= floor && start.most + travelled.max(0) <= ceiling)
    }

    fn bounds(&self, expr: Expr, signed: bool) -> Option<Bounds> {
        let range = self.exprs.facts(expr)?.range;
        Some(if signed {
            Bounds { least: range.smin().into(), most: range.smax().into() }
        } else {
            Bounds { least: range.umin().into(), most: range.umax().into() }
        })
    }
}
