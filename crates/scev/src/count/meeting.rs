//! Counts for a loop that goes on until two sides are equal.
//!
//! The count is the least solution of `count * step = distance`, modulo two to the width. A constant step is an odd
//! number, which has an inverse, times a power of two, which must divide the distance.

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, low_bits};

use super::Limit;
use crate::Evolution;
use crate::expr::{Expr, Node};

/// The inverse of an odd number, modulo two to the 128. It is its own inverse in three bits, and each of Newton's
/// steps doubles the bits that are right, so seven are plenty.
fn inverse_of_odd(odd: u128) -> u128 {
    (0..7).fold(odd, |inverse, _| inverse.wrapping_mul(2u128.wrapping_sub(odd.wrapping_mul(inverse))))
}

impl Evolution<'_, '_> {
    /// The least number of steps that add up to `distance`.
    pub(super) fn meeting_limit(&mut self, distance: Expr, step: Expr, id: Loop) -> Option<Limit> {
        let width = self.exprs.width(step);
        // Negating both sides keeps the solution, and the guards speak of the step that is subtracted.
        let is_negated =
            matches!(self.exprs.node(step), Node::Sum(0, terms) if terms.len() == 1 && terms[0].0 == low_bits(width));
        if is_negated && width > 1 {
            let distance = self.exprs.negate(distance);
            let step = self.exprs.negate(step);
            return self.meeting_limit(distance, step, id);
        }
        if let Node::Select(condition, if_true, if_false) = *self.exprs.node(step) {
            let if_true = self.meeting_limit(distance, if_true, id)?;
            let if_false = self.meeting_limit(distance, if_false, id)?;
            return Some(Limit::select(&mut self.exprs, condition, if_true, if_false));
        }
        let zero = self.exprs.constant(width, 0);
        let Some(stride) = self.exprs.as_signed(step).filter(|&stride| stride != 0) else {
            let plain = self.whole_steps_limit(distance, step, false, id);
            let ahead = self.whole_steps_limit(distance, step, true, id);
            return Some(if self.exprs.is_true(ahead.assumption) { ahead } else { plain });
        };

        let distance = if stride < 0 { self.exprs.negate(distance) } else { distance };
        let twos = stride.trailing_zeros();
        let scaled = self.exprs.scale(distance, inverse_of_odd(stride.unsigned_abs() >> twos));
        let power = self.exprs.constant(width, 1 << twos);
        let count = self.exprs.div(scaled, power);
        let rest = self.exprs.rem(distance, power);
        Some(Limit { is_reached: self.exprs.compare(IntPredicate::Eq, rest, zero), ..self.certain(count) })
    }

    /// Whole steps that land on the goal without wrapping are the fewest. If the test `is_ahead` of its counter, the
    /// guards are likely to speak of a distance that is one step longer.
    fn whole_steps_limit(&mut self, distance: Expr, step: Expr, is_ahead: bool, id: Loop) -> Limit {
        let exprs = &mut self.exprs;
        let distance = if is_ahead { exprs.add(distance, step) } else { distance };
        let zero = exprs.constant(exprs.width(step), 0);
        let steps = exprs.div(distance, step);
        let rest = exprs.rem(distance, step);
        let lands = exprs.compare(IntPredicate::Eq, rest, zero);
        let moves = exprs.compare(IntPredicate::Ne, step, zero);
        // The step that was added is taken off again, so there must be one.
        let is_away = if is_ahead { exprs.compare(IntPredicate::Ne, distance, zero) } else { exprs.truth(true) };
        let arrives = exprs.and(lands, moves);
        let count = exprs.offset(steps, -i128::from(is_ahead));
        let assumption = exprs.and(arrives, is_away);
        Limit { assumption: self.unless_known(assumption, id), ..self.certain(count) }
    }
}
