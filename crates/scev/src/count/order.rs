//! Counts for a loop that goes on while one side is below the other.
//!
//! The gap between the sides closes by a stride in each iteration, so the count is the gap over the stride, rounded
//! up. That is right unless a side wraps around before the gap is closed; the limit's conditions say when it does not.

use phinery_analysis::Loop;
use phinery_ir::{Flags, IntPredicate, max_value};

use super::Limit;
use crate::Evolution;
use crate::expr::{DESCENDS, Expr, Exprs, Extreme, Recurrence};
use crate::signedness::{at_most, below, no_wrap};

/// Two steps up to this, in a type wider than `WIDTH_OF_TWO_STEPS`, add up to a positive number.
const SMALL_STEP: i128 = 0xffff;
const WIDTH_OF_TWO_STEPS: u32 = 17;

/// How many strides can be taken from `low`, which passes the test against `high`, to a number that still does.
fn strides_within(exprs: &mut Exprs<'_>, predicate: IntPredicate, low: Expr, high: Expr, stride: Expr) -> Expr {
    let gap = exprs.sub(high, low);
    let last = exprs.offset(gap, -i128::from(!predicate.holds_when_equal()));
    exprs.div(last, stride)
}

/// A test, in the form where `low` rises towards `high`.
struct Race {
    predicate: IntPredicate,
    low: Recurrence,
    high: Recurrence,
    /// The first test succeeds.
    starts_inside: Expr,
    /// As the test was written, its high side stood still.
    only_rises: bool,
}

impl Evolution<'_, '_> {
    /// `low` stays below `high`, or at most equal to it.
    pub(super) fn order_limit(
        &mut self,
        predicate: IntPredicate,
        mut low: Recurrence,
        mut high: Recurrence,
        id: Loop,
    ) -> Option<Limit> {
        let exprs = &mut self.exprs;
        let width = exprs.width(low.start);
        let fall = exprs.negate(high.step);
        let only_rises = exprs.as_constant(fall) == Some(0);
        let starts_inside = exprs.compare(predicate, low.start, high.start);
        // `nuw` says nothing of a counter that falls; only an address has a flag for that.
        if !predicate.is_signed() && !only_rises {
            high.flags = if high.flags.contains(DESCENDS) { Flags::NUW } else { Flags::NONE };
        }
        let neither_wraps = (low.flags & high.flags).contains(no_wrap(predicate.is_signed()));
        match (exprs.as_signed(low.step), exprs.as_signed(fall)) {
            (Some(-1), Some(0)) | (Some(0), Some(-1)) if width > 1 => {
                return Some(self.wrapping_limit(predicate, low, high, id));
            }
            // The gap widens. Without a sign, the same step is a very long one forwards.
            (Some(..=-1), _) | (_, Some(..=-1)) if predicate.is_signed() => return None,
            (_, Some(0)) => {}
            // Flipping every bit reverses the order, so the falling side becomes the rising one.
            (Some(0), _) => {
                let bound = Recurrence { start: exprs.not(low.start), ..low };
                low = Recurrence { start: exprs.not(high.start), step: fall, flags: high.flags };
                high = bound;
            }
            // Sides that are apart, and each move by one, stay between their starts.
            (Some(1), Some(1)) if !predicate.holds_when_equal() => {}
            (Some(1..=SMALL_STEP), Some(1..=SMALL_STEP)) if width > WIDTH_OF_TWO_STEPS && neither_wraps => {}
            (Some(1..=SMALL_STEP), Some(1..=SMALL_STEP)) => return self.approach_limit(predicate, low, high, id),
            _ => return None,
        }
        Some(self.closing_limit(Race { predicate, low, high, starts_inside, only_rises }, id))
    }

    /// The limit of two sides that start at `low` and `high`, and close their gap by `stride` without wrapping.
    pub(crate) fn gap_limit(
        &mut self,
        predicate: IntPredicate,
        low: Expr,
        high: Expr,
        stride: Expr,
        id: Loop,
    ) -> Limit {
        let exprs = &mut self.exprs;
        let zero = exprs.constant(exprs.width(low), 0);
        let last_inside = strides_within(exprs, predicate, low, high, stride);
        let inside = exprs.offset(last_inside, 1);
        let mut passes = exprs.compare(IntPredicate::Ne, stride, zero);
        // Unit steps over all the numbers never leave them, and are the only ones whose count does not fit.
        if predicate.holds_when_equal() {
            let most = exprs.constant(exprs.width(low), u128::MAX);
            let fits = exprs.compare(IntPredicate::Ult, last_inside, most);
            let one = exprs.constant(exprs.width(low), 1);
            let is_long = exprs.compare(IntPredicate::Ult, one, stride);
            let fits = exprs.or(is_long, fits);
            passes = exprs.and(passes, fits);
        }
        let starts_inside = exprs.compare(predicate, low, high);
        let starts_inside = self.unless_known(starts_inside, id);
        let starts_outside = self.exprs.not(starts_inside);
        let count = self.exprs.select(starts_inside, inside, zero);
        let passes = self.unless_known(passes, id);
        Limit { is_reached: self.exprs.or(passes, starts_outside), ..self.certain(count) }
    }

    /// Both sides move towards each other by constants. Neither wraps while they are in order, so only the last step
    /// of each has to be shown to have room.
    fn approach_limit(
        &mut self,
        predicate: IntPredicate,
        low: Recurrence,
        high: Recurrence,
        id: Loop,
    ) -> Option<Limit> {
        let exprs = &mut self.exprs;
        let width = exprs.width(low.start);
        let rise = exprs.as_signed(low.step)?.unsigned_abs();
        let fall = exprs.as_signed(high.step)?.unsigned_abs();
        // Each is less than half of the numbers, or in one case just half, so their sum fits.
        let stride = exprs.constant(width, rise + fall);
        let strides = strides_within(exprs, predicate, low.start, high.start, stride);
        let last_low = exprs.sum(width, 0, &[(1, low.start), (rise, strides)]);
        let last_high = exprs.sum(width, 0, &[(1, high.start), (fall.wrapping_neg(), strides)]);
        let top = max_value(width, predicate.is_signed());
        let ceiling = exprs.constant(width, top.wrapping_sub(rise));
        let floor = exprs.constant(width, top.wrapping_add(1).wrapping_add(fall));
        let at_most = at_most(predicate.is_signed());
        let low_has_room = exprs.compare(at_most, last_low, ceiling);
        let high_has_room = exprs.compare(at_most, floor, last_high);
        let has_room = exprs.and(low_has_room, high_has_room);
        let starts_outside = exprs.compare(predicate.inverse(), low.start, high.start);
        let is_safe = exprs.or(has_room, starts_outside);
        let limit = self.gap_limit(predicate, low.start, high.start, stride, id);
        Some(Limit { assumption: self.unless_known(is_safe, id), ..limit })
    }

    /// The limit of a gap that closes, where `high` stands still or neither side can wrap.
    fn closing_limit(&mut self, race: Race, id: Loop) -> Limit {
        let Race { predicate, low, high, starts_inside, only_rises } = race;
        let exprs = &mut self.exprs;
        let width = exprs.width(low.start);
        let signed = predicate.is_signed();
        let is_strict = !predicate.holds_when_equal();

        let stride = exprs.sub(low.step, high.step);
        let zero = exprs.constant(width, 0);
        let is_unit = stride == exprs.constant(width, 1);
        let whole_strides = strides_within(exprs, predicate, low.start, high.start, stride);
        let inside = exprs.offset(whole_strides, 1);
        let advances = exprs.compare(below(signed), zero, stride);
        // The last value inside, plus a stride, still fits.
        let top = max_value(width, signed);
        let ceiling = exprs.sum(width, top.wrapping_add(is_strict.into()), &[(u128::MAX, stride)]);
        let has_room = exprs.compare(at_most(signed), high.start, ceiling);
        let is_flagged = (low.flags & high.flags).contains(no_wrap(signed));
        let both_move = exprs.as_constant(high.step) != Some(0);

        let starts_inside = self.unless_known(starts_inside, id);
        let count = if is_unit && is_strict && !self.exprs.is_true(starts_inside) {
            // The same number as below, in a form whose range is easier to see.
            let end = self.exprs.extreme(if signed { Extreme::SMax } else { Extreme::UMax }, low.start, high.start);
            self.exprs.sub(end, low.start)
        } else {
            self.exprs.select(starts_inside, inside, zero)
        };
        let mut limit = self.certain(count);
        let advances = self.unless_known(advances, id);
        let starts_outside = self.exprs.not(starts_inside);
        // A flagged counter that moves the wrong way never fails the test.
        if signed && !self.exprs.is_true(advances) && !(is_flagged && only_rises) {
            let assumption = if is_flagged { self.exprs.compare(at_most(signed), zero, stride) } else { advances };
            limit.assumption = self.unless_known(assumption, id);
        }
        limit.is_reached = self.exprs.or(advances, starts_outside);
        // Two sides that both move were admitted only if they cannot wrap.
        if !both_move && !is_flagged {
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
            let fits = self.exprs.compare(IntPredicate::Ne, inside, zero);
            let is_short = self.exprs.or(fits, starts_outside);
            let is_short = self.unless_known(is_short, id);
            limit.is_reached = self.exprs.and(limit.is_reached, is_short);
            limit.is_finite = self.exprs.is_true(advances);
        }
        limit
    }

    /// Does the largest number that a counter with a power-of-two stride takes fail the test?
    fn stops_before_wrapping(&mut self, start: Expr, bound: Expr, stride: u128, predicate: IntPredicate) -> Expr {
        let exprs = &mut self.exprs;
        let width = exprs.width(start);
        let modulus = exprs.constant(width, stride);
        let residue = exprs.rem(start, modulus);
        let top = max_value(width, predicate.is_signed());
        let largest = exprs.sum(width, top - (stride - 1), &[(1, residue)]);
        exprs.compare(predicate.inverse(), largest, bound)
    }

    /// One side moves away from the other by one, so the test fails only when that side wraps around.
    fn wrapping_limit(&mut self, predicate: IntPredicate, low: Recurrence, high: Recurrence, id: Loop) -> Limit {
        let exprs = &mut self.exprs;
        let width = exprs.width(low.start);
        let least = u128::from(predicate.is_signed()) << (width - 1);
        let zero = exprs.constant(width, 0);
        let bottom = exprs.constant(width, least);
        let top = exprs.constant(width, least.wrapping_sub(1));
        let (steps, fails_after_wrapping) = match exprs.as_constant(high.step) {
            Some(0) => (exprs.sub(low.start, top), exprs.compare(predicate.inverse(), top, high.start)),
            _ => (exprs.sub(bottom, high.start), exprs.compare(predicate.inverse(), low.start, bottom)),
        };
        let starts_inside = exprs.compare(predicate, low.start, high.start);
        let starts_inside = self.unless_known(starts_inside, id);
        let count = self.exprs.select(starts_inside, steps, zero);
        Limit { is_reached: self.unless_known(fails_after_wrapping, id), ..self.certain(count) }
    }
}
