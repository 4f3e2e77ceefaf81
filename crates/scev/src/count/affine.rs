//! Counts for a comparison whose sides move by fixed steps.

use phinery_analysis::Loop;
use phinery_ir::{Flags, IntPredicate, Opcode, low_bits};

use super::Limit;
use crate::Evolution;
use crate::expr::{DESCENDS, Expr, Extreme, Node};

/// A side of a comparison: `start`, and `step` more in each iteration.
#[derive(Clone, Copy)]
struct Moving {
    start: Expr,
    step: Expr,
    flags: Flags,
}

impl Evolution<'_, '_> {
    pub(super) fn affine_limit(&mut self, predicate: IntPredicate, a: Expr, b: Expr, id: Loop) -> Option<Limit> {
        let Some((low, high)) = self.moving(a, id).zip(self.moving(b, id)) else {
            return self.narrow_limit(predicate, a, b, id);
        };
        let zero = self.exprs.constant(self.exprs.width(a), 0);
        let is_finite = [low, high]
            .iter()
            .any(|side| !side.flags.is_empty() && self.exprs.decide(IntPredicate::Ne, side.step, zero) == Some(true));
        if !predicate.is_equality() {
            return self
                .order_limit(predicate, low, high, id)
                .map(|limit| Limit { is_finite: is_finite || limit.is_finite, ..limit });
        }
        let (distance, step) = (self.exprs.sub(high.start, low.start), self.exprs.sub(low.step, high.step));
        let moves = self.exprs.compare(IntPredicate::Ne, step, zero);
        if predicate == IntPredicate::Eq {
            let (count, moves) = (self.exprs.compare(IntPredicate::Eq, distance, zero), self.unless_known(moves, id));
            let starts_apart = self.exprs.not(count);
            return Some(Limit { is_reached: self.exprs.or(moves, starts_apart), ..self.certain(count) });
        }

        let limit = self.meeting_limit(distance, step, id)?;
        Some(Limit { is_finite, ..limit })
    }

    fn moving(&mut self, expr: Expr, id: Loop) -> Option<Moving> {
        if self.exprs.is_invariant(expr, id) {
            return Some(Moving {
                start: self.exprs.plain(expr),
                step: self.exprs.constant(self.exprs.width(expr), 0),
                flags: Flags::NUW | Flags::NSW,
            });
        }
        let (start, step, mut flags) =
            self.exprs.as_recurrence(expr, id).filter(|&(_, step, _)| self.exprs.is_invariant(step, id))?;
        // A test is made in every iteration, so a flagged sum or product of what does not wrap has not wrapped either.
        if let Node::Flagged { op: op @ (Opcode::Add | Opcode::Mul), flags: own, left, right, .. } =
            *self.exprs.node(expr)
        {
            let (counter, other) = if self.exprs.is_invariant(right, id) { (left, right) } else { (right, left) };
            let inner = self.moving(counter, id).filter(|_| self.exprs.is_invariant(other, id))?;
            let is_small = |expr| {
                self.exprs
                    .as_signed(expr)
                    .is_some_and(|number| number.unsigned_abs() < 1 << ((self.exprs.width(expr) - 1) / 2) && number > 0)
            };
            flags = if op == Opcode::Add || is_small(other) && is_small(inner.step) {
                own & inner.flags
            } else {
                Flags::NONE
            };
        }
        Some(Moving { start, step, flags })
    }

    /// The least number of steps that add up to `distance`, modulo two to the width.
    fn meeting_limit(&mut self, distance: Expr, step: Expr, id: Loop) -> Option<Limit> {
        let width = self.exprs.width(step);
        if matches!(self.exprs.node(step), Node::Sum(0, terms) if terms.len() == 1 && terms[0].0 == low_bits(width))
            && width > 1
        {
            let (distance, step) = (self.exprs.negate(distance), self.exprs.negate(step));
            return self.meeting_limit(distance, step, id);
        }
        if let Node::Select(condition, if_true, if_false) = *self.exprs.node(step) {
            let (a, b) = (self.meeting_limit(distance, if_true, id)?, self.meeting_limit(distance, if_false, id)?);
            let mut choose = |a, b| self.exprs.select(condition, a, b);
            return Some(Limit {
                count: choose(a.count, b.count),
                is_reached: choose(a.is_reached, b.is_reached),
                assumption: choose(a.assumption, b.assumption),
                is_finite: false,
            });
        }
        let zero = self.exprs.constant(width, 0);
        let Some(stride) = self.exprs.as_signed(step).filter(|&stride| stride != 0) else {
            let [limit, of_next] = [false, true].map(|is_ahead| self.whole_steps_limit(distance, step, is_ahead, id));
            return Some(if self.exprs.is_true(of_next.assumption) { of_next } else { limit });
        };
        let distance = if stride < 0 { self.exprs.negate(distance) } else { distance };
        let (twos, odd) = (stride.trailing_zeros(), stride.unsigned_abs() >> stride.trailing_zeros());
        let inverse =
            (0..7).fold(odd, |inverse: u128, _| inverse.wrapping_mul(2u128.wrapping_sub(odd.wrapping_mul(inverse))));
        let (scaled, power) = (self.exprs.scale(distance, inverse), self.exprs.constant(width, 1 << twos));
        let (count, rest) = (self.exprs.div(scaled, power), self.exprs.rem(distance, power));
        Some(Limit { is_reached: self.exprs.compare(IntPredicate::Eq, rest, zero), ..self.certain(count) })
    }

    /// Whole steps that land on the goal without wrapping are the fewest. If the test `is_ahead` of its counter, the
    /// guards are likely to speak of a distance that is one step longer.
    fn whole_steps_limit(&mut self, distance: Expr, step: Expr, is_ahead: bool, id: Loop) -> Limit {
        let exprs = &mut self.exprs;
        let (distance, zero) =
            (if is_ahead { exprs.add(distance, step) } else { distance }, exprs.constant(exprs.width(step), 0));
        let (steps, rest) = (exprs.div(distance, step), exprs.rem(distance, step));
        let (lands, moves) = (exprs.compare(IntPredicate::Eq, rest, zero), exprs.compare(IntPredicate::Ne, step, zero));
        let is_away = if is_ahead { exprs.compare(IntPredicate::Ne, distance, zero) } else { exprs.truth(true) };
        let (assumption, count) = (exprs.and(lands, moves), exprs.offset(steps, -i128::from(is_ahead)));
        let assumption = exprs.and(assumption, is_away);
        Limit { assumption: self.unless_known(assumption, id), ..self.certain(count) }
    }

    /// `low` stays below `high`, or at most equal to it.
    fn order_limit(&mut self, predicate: IntPredicate, mut low: Moving, mut high: Moving, id: Loop) -> Option<Limit> {
        let (exprs, signed, is_strict) = (&mut self.exprs, predicate.is_signed(), !predicate.holds_when_equal());
        let (width, promise) = (exprs.width(low.start), if signed { Flags::NSW } else { Flags::NUW });
        let (top, below) =
            (low_bits(width) >> u32::from(signed), if signed { IntPredicate::Slt } else { IntPredicate::Ult });
        let (rise, fall) = (low.step, exprs.negate(high.step));
        let only_rises = exprs.as_constant(fall) == Some(0);
        let (at_most, starts_inside) = (below.inverse().swapped(), exprs.compare(predicate, low.start, high.start));
        // `nuw` says nothing of a counter that falls; only an address has a flag for that.
        if !signed && !only_rises {
            high.flags = if high.flags.contains(DESCENDS) { Flags::NUW } else { Flags::NONE };
        }
        match (exprs.as_signed(rise), exprs.as_signed(fall)) {
            (Some(-1), Some(0)) | (Some(0), Some(-1)) if width > 1 => {
                return Some(self.wrapping_limit(predicate, low, high, id));
            }
            (Some(..=-1), _) | (_, Some(..=-1)) if signed => return None,
            (_, Some(0)) => {}
            // Flipping every bit reverses the order, so the falling side becomes the rising one.
            (Some(0), _) => {
                let bound = Moving { start: exprs.not(low.start), ..low };
                (low, high) = (Moving { start: exprs.not(high.start), step: fall, flags: high.flags }, bound);
            }
            (Some(1), Some(1)) if is_strict => {}
            (Some(1..=0xffff), Some(1..=0xffff)) if width > 17 && (low.flags & high.flags).contains(promise) => {}
            _ => return None,
        }
        let (stride, zero, one) = (exprs.sub(low.step, high.step), exprs.constant(width, 0), exprs.constant(width, 1));
        let gap = exprs.sub(high.start, low.start);
        let last = exprs.offset(gap, -i128::from(is_strict));
        let whole = exprs.div(last, stride);
        let (inside, advances) = (exprs.offset(whole, 1), exprs.compare(below, zero, stride));
        // The last value inside, plus a stride, still fits.
        let ceiling = exprs.sum(width, top.wrapping_add(is_strict.into()), &[(u128::MAX, stride)]);
        let has_room = exprs.compare(at_most, high.start, ceiling);
        let is_unit = stride == one;
        let is_flagged = low.flags.contains(promise) && high.flags.contains(promise);
        let two_ends = exprs.as_constant(high.step) != Some(0);

        let starts_inside = self.unless_known(starts_inside, id);
        let count = match self.exprs.is_true(starts_inside) {
            false if is_unit && is_strict => {
                let end = self.exprs.extreme(if signed { Extreme::SMax } else { Extreme::UMax }, low.start, high.start);
                self.exprs.sub(end, low.start)
            }
            _ => self.exprs.select(starts_inside, inside, zero),
        };
        let mut limit = self.certain(count);
        let (advances, starts_outside) = (self.unless_known(advances, id), self.exprs.not(starts_inside));
        // A flagged counter that moves the wrong way never fails the test.
        if signed && !self.exprs.is_true(advances) && !(is_flagged && only_rises) {
            limit.assumption = if is_flagged { self.exprs.compare(at_most, zero, stride) } else { advances };
            limit.assumption = self.unless_known(limit.assumption, id);
        }
        limit.is_reached = self.exprs.or(advances, starts_outside);
        if !two_ends && !is_flagged {
            let has_room = self.unless_known(has_room, id);
            let is_safe = self.exprs.or(has_room, starts_outside);
            // A power of two that jumps the bound comes round to the same numbers, and so jumps it every time.
            match self.exprs.as_constant(stride).filter(|stride| stride.is_power_of_two()) {
                Some(_) if self.exprs.is_true(is_safe) => {}
                Some(stride) => limit.is_reached = self.stops_before_wrapping(low.start, high.start, stride, predicate),
                None => limit.assumption = self.exprs.and(limit.assumption, is_safe),
            }
        }
        // From the least number up to the most takes one step more than the count's width holds.
        if is_flagged && !is_strict && (is_unit || self.exprs.as_constant(stride).is_none()) {
            let is_short = self.exprs.compare(IntPredicate::Ne, inside, zero);
            let is_short = self.exprs.or(is_short, starts_outside);
            let is_short = self.unless_known(is_short, id);
            (limit.is_reached, limit.is_finite) =
                (self.exprs.and(limit.is_reached, is_short), self.exprs.is_true(advances));
        }
        Some(limit)
    }

    /// Does the largest number that a counter with a power-of-two stride takes fail the test?
    fn stops_before_wrapping(&mut self, start: Expr, bound: Expr, stride: u128, predicate: IntPredicate) -> Expr {
        let (width, exprs) = (self.exprs.width(start), &mut self.exprs);
        let modulus = exprs.constant(width, stride);
        let residue = exprs.rem(start, modulus);
        let largest =
            exprs.sum(width, (low_bits(width) >> u32::from(predicate.is_signed())) - (stride - 1), &[(1, residue)]);
        exprs.compare(predicate.inverse(), largest, bound)
    }

    /// One side moves away from the other by one, so the test fails only when that side wraps around.
    fn wrapping_limit(&mut self, predicate: IntPredicate, low: Moving, high: Moving, id: Loop) -> Limit {
        let (width, exprs) = (self.exprs.width(low.start), &mut self.exprs);
        let (least, zero) = (u128::from(predicate.is_signed()) << (width - 1), exprs.constant(width, 0));
        let (bottom, top) = (exprs.constant(width, least), exprs.constant(width, least.wrapping_sub(1)));
        let (steps, after) = match exprs.as_constant(high.step) {
            Some(0) => (exprs.sub(low.start, top), exprs.compare(predicate.inverse(), top, high.start)),
            _ => (exprs.sub(bottom, high.start), exprs.compare(predicate.inverse(), low.start, bottom)),
        };
        let starts_inside = exprs.compare(predicate, low.start, high.start);
        let starts_inside = self.unless_known(starts_inside, id);
        let count = self.exprs.select(starts_inside, steps, zero);
        Limit { is_reached: self.unless_known(after, id), ..self.certain(count) }
    }

    /// A narrow counter is compared, extended, with a wide bound. If the bound fits the narrow type, they compare there.
    fn narrow_limit(&mut self, predicate: IntPredicate, a: Expr, b: Expr, id: Loop) -> Option<Limit> {
        let (counter, bound) = if self.exprs.is_invariant(b, id) { (a, b) } else { (b, a) };
        let Node::Cast(cast @ (Opcode::ZExt | Opcode::SExt), inner) = *self.exprs.node(counter) else { return None };
        self.exprs.is_invariant(bound, id).then_some(())?;
        let narrow = self.exprs.trunc(bound, self.exprs.width(inner));
        let widened = self.exprs.extend(cast, narrow, self.exprs.width(bound));
        let fits = match cast {
            Opcode::ZExt => {
                let most = self.exprs.constant(self.exprs.width(bound), low_bits(self.exprs.width(inner)));
                self.exprs.compare(IntPredicate::Ule, bound, most)
            }
            _ => self.exprs.compare(IntPredicate::Eq, widened, bound),
        };
        let predicate =
            if cast == Opcode::ZExt && predicate.is_signed() { predicate.other_signedness() } else { predicate };
        let limit = if counter == a {
            self.affine_limit(predicate, inner, narrow, id)
        } else {
            self.affine_limit(predicate, narrow, inner, id)
        }?;
        let fits = self.unless_known(fits, id);
        Some(if predicate == IntPredicate::Ne {
            Limit { is_reached: self.exprs.and(limit.is_reached, fits), ..limit }
        } else {
            Limit { assumption: self.exprs.and(limit.assumption, fits), ..limit }
        })
    }

    /// A loop that goes on while either of two tests holds ends with the later, if neither comes true again by then.
    pub(super) fn either_limit(&mut self, stay: Expr, id: Loop) -> Option<Limit> {
        let neither = self.exprs.not(stay);
        let tests = self.exprs.conjuncts(neither)?.map(|part| self.exprs.not(part));
        let (mut halves, mut most) = (Vec::new(), 0i128);
        for test in tests {
            let Node::Compare(predicate, a, b) = *self.exprs.node(test) else { return None };
            let (a, b) = (self.exprs.plain(a), self.exprs.plain(b));
            let limit = self
                .affine_limit(predicate, a, b, id)
                .filter(|limit| self.exprs.is_true(limit.assumption) && self.exprs.is_true(limit.is_reached))?;
            let (rising, counter) = if self.exprs.is_invariant(b, id) { (true, a) } else { (false, b) };
            (self.exprs.is_invariant(if rising { b } else { a }, id) && !predicate.is_equality()).then_some(())?;
            let recurrence = self.exprs.as_recurrence(counter, id)?;
            let (low, high) = if rising { (recurrence.0, b) } else { (a, recurrence.0) };
            let gap = self.bounds(high, predicate.is_signed())?.1 - self.bounds(low, predicate.is_signed())?.0;
            most = most.max(gap + i128::from(predicate.holds_when_equal()));
            halves.push((limit.count, recurrence, rising, predicate.is_signed()));
        }

        for &(_, (start, step, _), rising, signed) in &halves {
            let (range, travelled) = (
                self.exprs.facts(start)?.range,
                self.exprs.as_signed(step).filter(|&step| (step > 0) == rising)?.checked_mul(most)?,
            );
            let (low, high) = self.bounds(start, signed)?;
            let least = if signed { -i128::from(range.sign_bit()) } else { 0 };
            (low + travelled.min(0) >= least && high + travelled.max(0) <= least + i128::from(range.mask()))
                .then_some(())?;
        }
        let width = halves.iter().map(|half| self.exprs.width(half.0)).max()?;
        let [a, b] = [0, 1].map(|half| self.exprs.resize(halves[half].0, width));
        let count = self.exprs.extreme(Extreme::UMax, a, b);
        Some(self.certain(count))
    }

    fn bounds(&self, expr: Expr, signed: bool) -> Option<(i128, i128)> {
        let range = self.exprs.facts(expr)?.range;
        Some(if signed {
            (range.smin().into(), range.smax().into())
        } else {
            (range.umin().into(), range.umax().into())
        })
    }
}
