//! Counts for a value that is divided or multiplied by a constant: a logarithm.
//!
//! `x / d^n >= least` holds exactly if `d^n <= x / least`, and `x * m^n <= most` exactly if `m^n <= most / x`. So both
//! counts are the number of digits of a quotient, in the base of the constant.

use phinery_ir::{Flags, IntPredicate, Intrinsic, Opcode, low_bits, max_value};

use super::{Bounded, Variable};
use crate::count::Limit;
use crate::expr::{Expr, Exprs, Extreme, Node};
use crate::signedness::{at_most, below, no_wrap};

/// The most comparisons that stand for a logarithm.
const MAX_DIGITS: usize = 24;
/// The largest divisor whose remainders are tried one by one.
const MAX_RESIDUES: u128 = 16;

#[derive(Clone, Copy, PartialEq)]
enum Rounding {
    Down,
    Up,
    /// Up, by adding one less than the divisor first, which may wrap.
    UpByAdding,
    /// As `sdiv` does.
    TowardsZero,
}

#[derive(Clone, Copy)]
pub(super) struct Division {
    divisor: u128,
    rounding: Rounding,
}

#[derive(Clone, Copy)]
pub(super) struct Multiplication {
    factor: u128,
    flags: Flags,
}

impl Division {
    pub fn of(exprs: &mut Exprs<'_>, variable: Variable) -> Option<Self> {
        let symbol = variable.symbol;
        let next = exprs.plain(variable.next);
        let quotient = exprs.find(next, &|node| matches!(node, Node::Quotient(..)))?;
        let Node::Quotient(_, by) = *exprs.node(quotient) else { return None };
        let divisor = exprs.as_constant(by).filter(|&divisor| divisor > 1)?;
        let padded = exprs.offset(symbol, (divisor - 1) as i128);
        let rounding = if next == exprs.div(symbol, by) {
            Rounding::Down
        } else if next == exprs.div(padded, by) {
            Rounding::UpByAdding
        } else if next == exprs.signed_div(symbol, by) {
            Rounding::TowardsZero
        } else if divisor <= MAX_RESIDUES && (0..divisor).all(|rest| rounds_up(exprs, variable, divisor, rest)) {
            Rounding::Up
        } else {
            return None;
        };
        Some(Self { divisor, rounding })
    }

    /// The amount, if it is a logical shift.
    pub fn shift(self) -> Option<u32> {
        (self.rounding == Rounding::Down && self.divisor.is_power_of_two()).then(|| self.divisor.ilog2())
    }

    pub fn after(self, exprs: &mut Exprs<'_>, start: Expr, steps: Expr) -> Option<Expr> {
        Some(shifted(exprs, Opcode::LShr, start, self.shift()?, steps))
    }

    pub fn limit(self, exprs: &mut Exprs<'_>, mut start: Expr, mut test: Bounded) -> Option<Limit> {
        use IntPredicate::*;
        let width = exprs.width(start);
        let zero = exprs.constant(width, 0);
        let mut limit = Limit::certain(exprs, zero);
        if self.rounding == Rounding::TowardsZero {
            // The magnitude is divided as an unsigned number, and is the value itself while that is positive.
            if test.is_not_zero(exprs) {
                start = exprs.magnitude(start);
            } else if !test.predicate.is_signed() {
                return None;
            }
        }
        match (test.predicate, exprs.as_constant(test.bound)) {
            (Ugt | Uge, _) => {}
            // Whatever is above such a bound is not negative, and so has the same order without a sign.
            (Sgt | Sge, _) => limit.assumption = exprs.compare(Sle, zero, test.bound),
            (Ne, Some(0)) => test.predicate = Ugt,
            // Halving cannot jump over one.
            (Ne, Some(1)) if self.divisor == 2 => {
                test.predicate = Ugt;
                limit.is_reached = exprs.compare(Ne, start, zero);
            }
            _ => return None,
        }
        if self.rounding == Rounding::UpByAdding {
            let most = exprs.constant(width, low_bits(width) - (self.divisor - 1));
            let has_room = exprs.compare(Ule, start, most);
            // A start that is above a bound that is not negative has half of the numbers to spare.
            if !test.predicate.is_signed() || self.divisor > low_bits(width) / 2 {
                limit.assumption = exprs.and(limit.assumption, has_room);
            }
        }

        // One less than a value that is rounded up is rounded down.
        let shortfall = i128::from(matches!(self.rounding, Rounding::Up | Rounding::UpByAdding));
        let is_strict = !test.predicate.holds_when_equal();
        let least = exprs.offset(test.bound, i128::from(is_strict) - shortfall);
        let value = exprs.offset(start, -shortfall);
        let times = exprs.div(value, least);
        let steps = digits(exprs, times, self.divisor)?;
        let starts_inside = test.holds_of(exprs, start);
        // Where nothing can wrap, the quotient is zero anyway if the first test fails.
        let is_plain = shortfall == 0 && !test.predicate.is_signed() && exprs.unsigned_bounds(least).0 > 0;
        limit.count = if is_plain { steps } else { exprs.select(starts_inside, steps, zero) };
        let resting = exprs.constant(width, shortfall as u128);
        let fails_at_rest = Bounded { predicate: test.predicate.inverse(), ..test }.holds_of(exprs, resting);
        // Zero is above no bound: a signed one is assumed not to be negative.
        let fails_at_rest = if is_strict && shortfall == 0 { exprs.truth(true) } else { fails_at_rest };
        let starts_outside = exprs.not(starts_inside);
        let ends = exprs.or(fails_at_rest, starts_outside);
        limit.is_reached = exprs.and(limit.is_reached, ends);
        Some(limit)
    }
}

/// If the value leaves this `rest` when it is divided, is the next one the quotient, rounded up?
fn rounds_up(exprs: &mut Exprs<'_>, variable: Variable, divisor: u128, rest: u128) -> bool {
    let symbol = variable.symbol;
    let width = exprs.width(symbol);
    let by = exprs.constant(width, divisor);
    // On the right of these bindings, the symbol stands for the quotient.
    let mut bindings = vec![
        (exprs.div(symbol, by), symbol),
        (exprs.rem(symbol, by), exprs.constant(width, rest)),
        (symbol, exprs.sum(width, rest, &[(divisor, symbol)])),
    ];
    if divisor.is_power_of_two() {
        bindings.push((exprs.trunc(symbol, divisor.ilog2()), exprs.constant(divisor.ilog2(), rest)));
    }
    exprs.bind(variable.next, &bindings) == exprs.offset(symbol, (rest > 0).into())
}

impl Multiplication {
    pub fn of(exprs: &mut Exprs<'_>, variable: Variable) -> Option<Self> {
        let Node::Sum(0, ref terms) = *exprs.node(exprs.plain(variable.next)) else { return None };
        let [(factor, term)] = terms[..] else { return None };
        // Only the flags of an operation on the variable itself speak of the whole product.
        let is_whole = |operand| operand == variable.symbol || exprs.as_constant(operand).is_some();
        let flags = match *exprs.node(variable.next) {
            Node::Flagged { op: Opcode::Add | Opcode::Mul, flags, left, right, .. }
                if is_whole(left) && is_whole(right) =>
            {
                flags
            }
            _ => Flags::NONE,
        };
        // A larger factor is a negative one.
        (term == variable.symbol && factor <= low_bits(exprs.width(term)) / 2 + 1).then_some(Self { factor, flags })
    }

    pub fn shift(self) -> Option<u32> {
        self.factor.is_power_of_two().then(|| self.factor.ilog2())
    }

    pub fn after(self, exprs: &mut Exprs<'_>, start: Expr, steps: Expr) -> Option<Expr> {
        Some(shifted(exprs, Opcode::Shl, start, self.shift()?, steps))
    }

    pub fn limit(self, exprs: &mut Exprs<'_>, start: Expr, test: Bounded) -> Option<Limit> {
        use IntPredicate::*;
        if test.is_not_zero(exprs) {
            let count = shifts_to_empty(exprs, Intrinsic::Cttz, start, self.shift()?);
            return Some(Limit::certain(exprs, count));
        }
        let width = exprs.width(start);
        let signed = test.predicate.is_signed();
        let top = max_value(width, signed);
        if !matches!(test.predicate, Ult | Ule | Slt | Sle) || self.factor > top {
            return None;
        }
        let is_strict = !test.predicate.holds_when_equal();
        let zero = exprs.constant(width, 0);
        let most = exprs.offset(test.bound, -i128::from(is_strict));
        let times = exprs.div(most, start);
        let steps = digits(exprs, times, self.factor)?;
        let starts_inside = test.holds_of(exprs, start);
        let starts_outside = exprs.not(starts_inside);
        let count = exprs.select(starts_inside, steps, zero);
        let mut limit = Limit::certain(exprs, count);

        let is_positive = exprs.compare(below(signed), zero, start);
        let grows = exprs.or(is_positive, starts_outside);
        // Zero stays where it is, but a negative number runs away and wraps.
        if signed {
            limit.assumption = grows;
        } else {
            limit.is_reached = grows;
        }
        if self.flags.contains(no_wrap(signed)) {
            return Some(limit);
        }
        match (exprs.as_constant(start), self.shift()) {
            // A lone bit ends as the sign or as zero, which both pass the test if the largest value did.
            (Some(first), Some(shift)) if first.is_power_of_two() && first <= top => {
                let largest = exprs.constant(width, first << ((top.ilog2() - first.ilog2()) / shift * shift));
                let passes = test.holds_of(exprs, largest);
                limit.is_reached = exprs.not(passes);
            }
            _ => {
                let ceiling = exprs.constant(width, top / self.factor + u128::from(is_strict));
                let has_room = exprs.compare(at_most(signed), test.bound, ceiling);
                let is_safe = exprs.or(has_room, starts_outside);
                limit.assumption = exprs.and(limit.assumption, is_safe);
            }
        }
        Some(limit)
    }
}

/// How many digits `value` has in this base. Zero has none.
fn digits(exprs: &mut Exprs<'_>, value: Expr, base: u128) -> Option<Expr> {
    if base.is_power_of_two() {
        return Some(shifts_to_empty(exprs, Intrinsic::Ctlz, value, base.ilog2()));
    }
    let width = exprs.width(value);
    let (_, most) = exprs.unsigned_bounds(value);
    // `x / c >= p` is `x >= c * p`, which saves the division.
    let (value, unit) = match *exprs.node(value) {
        Node::Quotient(dividend, divisor) if let Some(unit) = exprs.as_constant(divisor) => (dividend, unit),
        _ => (value, 1),
    };
    let powers = std::iter::successors(Some(1u128), |power| power.checked_mul(base));
    let thresholds = powers.take_while(|&power| power <= most).filter_map(|power| power.checked_mul(unit));
    let mut reached = Vec::new();
    for threshold in thresholds.filter(|&threshold| threshold <= low_bits(width)) {
        let threshold = exprs.constant(width, threshold);
        let reaches = exprs.compare(IntPredicate::Uge, value, threshold);
        reached.push((1, exprs.resize(reaches, width)));
    }
    (reached.len() <= MAX_DIGITS).then(|| exprs.sum(width, 0, &reached))
}

/// How many shifts by `amount` leave nothing of `value`. `zeros` counts from the end that they shift in at.
fn shifts_to_empty(exprs: &mut Exprs<'_>, zeros: Intrinsic, value: Expr, amount: u32) -> Expr {
    let width = exprs.width(value);
    let zeros = exprs.bit_count(zeros, value);
    let divisor = exprs.constant(width, amount.into());
    let padded = exprs.sum(width, (width + amount - 1).into(), &[(u128::MAX, zeros)]);
    exprs.div(padded, divisor)
}

/// `value` after so many shifts by `amount`.
fn shifted(exprs: &mut Exprs<'_>, op: Opcode, value: Expr, amount: u32, steps: Expr) -> Expr {
    let width = exprs.width(value);
    // More steps than bits change nothing, and the product of no more than that fits the value's type.
    let steps = exprs.resize(steps, exprs.width(steps).max(width));
    let enough = exprs.constant(exprs.width(steps), width.into());
    let steps = exprs.extreme(Extreme::UMin, steps, enough);
    let steps = exprs.resize(steps, width);
    let total = exprs.scale(steps, amount.into());
    exprs.bitwise(op, value, total)
}
