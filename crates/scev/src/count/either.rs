//! Counts for a loop that goes on while either of two tests holds.
//!
//! It ends when the later of them fails, provided that the earlier has not come true again by then. A value that
//! shrinks never comes back. A counter does if it wraps, so it must have room to travel for as long as either test can
//! hold. Flags are of no use here: the test that is no longer needed may be poison.

use phinery_analysis::Loop;

use super::{Limit, Variable};
use crate::Evolution;
use crate::expr::{Expr, Extreme, Node, Recurrence};

/// One of the two tests.
struct Half {
    count: Expr,
    /// No run passes this test more often.
    most_steps: i128,
    /// `None` if the test fails for good.
    counter: Option<Counter>,
}

/// A counter that moves towards a fixed bound.
struct Counter {
    recurrence: Recurrence,
    rises: bool,
    signed: bool,
}

/// The least and the most that a number can be.
struct Bounds {
    least: i128,
    most: i128,
}

impl Evolution<'_, '_> {
    pub(super) fn either_limit(&mut self, stay: Expr, variables: &[Variable], id: Loop) -> Option<Limit> {
        let neither = self.exprs.not(stay);
        let [first, second] = self.exprs.conjuncts(neither)?.map(|part| self.exprs.not(part));
        let first = self.counting_half(first, id).or_else(|| self.shrinking_half(first, variables, id))?;
        let second = self.counting_half(second, id).or_else(|| self.shrinking_half(second, variables, id))?;
        let steps = first.most_steps.max(second.most_steps).max(0);
        if !first.counter.iter().chain(&second.counter).all(|counter| self.has_room(counter, steps) == Some(true)) {
            return None;
        }
        let width = self.exprs.width(first.count).max(self.exprs.width(second.count));
        let first = self.exprs.resize(first.count, width);
        let second = self.exprs.resize(second.count, width);
        let count = self.exprs.extreme(Extreme::UMax, first, second);
        Some(self.certain(count))
    }

    /// A test that some value which only loses bits is not yet zero.
    fn shrinking_half(&mut self, test: Expr, variables: &[Variable], id: Loop) -> Option<Half> {
        let limit = self.lasting_limit(test, variables, id).filter(|limit| limit.is_sure(&self.exprs))?;
        let most_steps = self.exprs.unsigned_bounds(limit.count).1.try_into().ok()?;
        Some(Half { count: limit.count, most_steps, counter: None })
    }

    /// A test of a counter against a fixed bound. It is read without its flags.
    fn counting_half(&mut self, test: Expr, id: Loop) -> Option<Half> {
        let Node::Compare(predicate, low, high) = *self.exprs.node(test) else { return None };
        let low = self.exprs.plain(low);
        let high = self.exprs.plain(high);
        let limit = self.affine_limit(predicate, low, high, id)?;
        let rises = self.exprs.is_invariant(high, id);
        let has_fixed_bound = rises || self.exprs.is_invariant(low, id);
        // A test for equality changes again with the very next step.
        if !limit.is_sure(&self.exprs) || !has_fixed_bound || predicate.is_equality() {
            return None;
        }
        let recurrence = self.exprs.as_recurrence(if rises { low } else { high }, id)?;
        let signed = predicate.is_signed();
        let end = self.bounds(if rises { high } else { recurrence.start }, signed)?.most;
        let start = self.bounds(if rises { recurrence.start } else { low }, signed)?.least;
        let most_steps = end - start + i128::from(predicate.holds_when_equal());
        Some(Half { count: limit.count, most_steps, counter: Some(Counter { recurrence, rises, signed }) })
    }

    /// Can the counter take so many steps towards its bound, and beyond, without wrapping?
    fn has_room(&self, counter: &Counter, steps: i128) -> Option<bool> {
        let Recurrence { start, step, .. } = counter.recurrence;
        let range = self.exprs.facts(start)?.range;
        let step = self.exprs.as_signed(step).filter(|&step| (step > 0) == counter.rises)?;
        let travelled = step.checked_mul(steps)?;
        let start = self.bounds(start, counter.signed)?;
        let floor = if counter.signed { -i128::from(range.sign_bit()) } else { 0 };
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
