//! When one test ends a loop, and when the first of several does.

use crate::expr::{Expr, Exprs};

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

impl Limit {
    pub(crate) fn certain(exprs: &mut Exprs<'_>, count: Expr) -> Self {
        let yes = exprs.truth(true);
        Self { count, is_reached: yes, assumption: yes, is_finite: false }
    }

    /// Is the test sure to fail after `count` back edges?
    pub fn is_sure(&self, exprs: &Exprs<'_>) -> bool {
        exprs.is_true(self.assumption) && exprs.is_true(self.is_reached)
    }

    /// One limit or the other, as an invariant says.
    pub(crate) fn select(exprs: &mut Exprs<'_>, condition: Expr, if_true: Self, if_false: Self) -> Self {
        let width = exprs.width(if_true.count).max(exprs.width(if_false.count));
        let counts = [if_true, if_false].map(|limit| exprs.resize(limit.count, width));
        Self {
            count: exprs.select(condition, counts[0], counts[1]),
            is_reached: exprs.select(condition, if_true.is_reached, if_false.is_reached),
            assumption: exprs.select(condition, if_true.assumption, if_false.assumption),
            is_finite: false,
        }
    }
}

impl Exprs<'_> {
    /// The count of a loop that nothing but `limits` can end, and the predicate under which it is exact.
    pub(crate) fn earliest(&mut self, limits: &[Limit], is_finite: bool) -> Option<(Expr, Expr)> {
        let width = limits.iter().map(|limit| self.width(limit.count)).max()?;
        let never = self.constant(width, u128::MAX);
        let mut assumption = self.truth(true);
        let mut ends = self.truth(is_finite);
        let mut least = None;
        for limit in limits {
            let wide = self.resize(limit.count, width);
            // The only way out of a loop that ends is taken.
            let own = if limits.len() == 1 { wide } else { self.select(limit.is_reached, wide, never) };
            least = Some(least.map_or(own, |earlier| self.sequential_min(earlier, own)));
            assumption = self.and(assumption, limit.assumption);
            ends = self.or(ends, limit.is_reached);
        }
        Some((least?, self.and(assumption, ends)))
    }
}
