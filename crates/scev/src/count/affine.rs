//! Counts for a comparison whose sides move by fixed steps.
//!
//! This file finds how each side moves. `meeting` then solves a test for equality, and `order` one for order.

use phinery_analysis::Loop;
use phinery_ir::{Flags, IntPredicate, Opcode, low_bits};

use super::Limit;
use crate::Evolution;
use crate::expr::{Expr, Node, Recurrence};

impl Evolution<'_, '_> {
    /// The limit of a loop that goes on while `a` and `b` satisfy `predicate`.
    pub(super) fn affine_limit(&mut self, predicate: IntPredicate, a: Expr, b: Expr, id: Loop) -> Option<Limit> {
        let Some((low, high)) = self.affine_side(a, id).zip(self.affine_side(b, id)) else {
            return self.narrow_limit(predicate, a, b, id);
        };
        let zero = self.exprs.constant(self.exprs.width(a), 0);
        // A side that moves and may not wrap runs out of numbers.
        let is_finite = [low, high]
            .iter()
            .any(|side| !side.flags.is_empty() && self.exprs.decide(IntPredicate::Ne, side.step, zero) == Some(true));
        if !predicate.is_equality() {
            let limit = self.order_limit(predicate, low, high, id)?;
            return Some(Limit { is_finite: is_finite || limit.is_finite, ..limit });
        }

        let distance = self.exprs.sub(high.start, low.start);
        let step = self.exprs.sub(low.step, high.step);
        let moves = self.exprs.compare(IntPredicate::Ne, step, zero);
        if predicate == IntPredicate::Eq {
            return Some(self.parting_limit(distance, moves, id));
        }
        let limit = self.meeting_limit(distance, step, id)?;
        Some(Limit { is_finite, ..limit })
    }

    /// The limit of a loop that goes on while two sides are equal. If they start so, and one `moves` against the other,
    /// they part after one step. So the count is whether they start equal, read as a number.
    fn parting_limit(&mut self, distance: Expr, moves: Expr, id: Loop) -> Limit {
        let zero = self.exprs.constant(self.exprs.width(distance), 0);
        let starts_equal = self.exprs.compare(IntPredicate::Eq, distance, zero);
        let moves = self.unless_known(moves, id);
        let starts_apart = self.exprs.not(starts_equal);
        Limit { is_reached: self.exprs.or(moves, starts_apart), ..self.certain(starts_equal) }
    }

    /// A side of a comparison, as a recurrence whose step is invariant.
    fn affine_side(&mut self, expr: Expr, id: Loop) -> Option<Recurrence> {
        if self.exprs.is_invariant(expr, id) {
            return Some(Recurrence {
                start: self.exprs.plain(expr),
                step: self.exprs.constant(self.exprs.width(expr), 0),
                // What stands still never wraps.
                flags: Flags::NUW | Flags::NSW,
            });
        }
        let side = self.exprs.as_recurrence(expr, id).filter(|side| self.exprs.is_invariant(side.step, id))?;
        let Node::Flagged { op: op @ (Opcode::Add | Opcode::Mul), flags, left, right, .. } = *self.exprs.node(expr)
        else {
            return Some(side);
        };
        // A test is made in every iteration, so a flagged sum or product of what does not wrap has not wrapped either.
        let (counter, other) = if self.exprs.is_invariant(right, id) { (left, right) } else { (right, left) };
        let counter = self.affine_side(counter, id).filter(|_| self.exprs.is_invariant(other, id))?;
        // A product's step is the product of the factor and the counter's step, which must not wrap itself.
        let step_is_exact = op == Opcode::Add || self.fits_half_width(other) && self.fits_half_width(counter.step);
        Some(Recurrence { flags: if step_is_exact { flags & counter.flags } else { Flags::NONE }, ..side })
    }

    /// Is it a positive constant so small that the product of two such is positive too?
    fn fits_half_width(&self, expr: Expr) -> bool {
        let half = (self.exprs.width(expr) - 1) / 2;
        self.exprs.as_signed(expr).is_some_and(|number| number > 0 && number.unsigned_abs() < 1 << half)
    }

    /// A narrow counter is compared, extended, with a wide bound. If the bound fits the narrow type, they compare there.
    fn narrow_limit(&mut self, predicate: IntPredicate, a: Expr, b: Expr, id: Loop) -> Option<Limit> {
        let (counter, bound) = if self.exprs.is_invariant(b, id) { (a, b) } else { (b, a) };
        let Node::Cast(cast @ (Opcode::ZExt | Opcode::SExt), inner) = *self.exprs.node(counter) else { return None };
        if !self.exprs.is_invariant(bound, id) {
            return None;
        }
        let narrow = self.exprs.trunc(bound, self.exprs.width(inner));
        let widened = self.exprs.extend(cast, narrow, self.exprs.width(bound));
        let fits = match cast {
            Opcode::ZExt => {
                let most = self.exprs.constant(self.exprs.width(bound), low_bits(self.exprs.width(inner)));
                self.exprs.compare(IntPredicate::Ule, bound, most)
            }
            _ => self.exprs.compare(IntPredicate::Eq, widened, bound),
        };
        // Numbers extended with zeros are not negative, so their signed order is the unsigned order of the narrow ones.
        let predicate =
            if cast == Opcode::ZExt && predicate.is_signed() { predicate.other_signedness() } else { predicate };
        let limit = if counter == a {
            self.affine_limit(predicate, inner, narrow, id)
        } else {
            self.affine_limit(predicate, narrow, inner, id)
        }?;
        let fits = self.unless_known(fits, id);
        // The counter never meets a bound that does not fit. Of other tests against such a bound, nothing is known.
        Some(if predicate == IntPredicate::Ne {
            Limit { is_reached: self.exprs.and(limit.is_reached, fits), ..limit }
        } else {
            Limit { assumption: self.exprs.and(limit.assumption, fits), ..limit }
        })
    }
}
