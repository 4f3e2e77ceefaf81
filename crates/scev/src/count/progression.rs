//! Counts for values that shrink or grow by shifts, division, saturation or bit tricks, and so are no recurrences.

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, Intrinsic, Opcode, Value, low_bits};

use super::Limit;
use crate::Evolution;
use crate::expr::{Expr, Extreme, Node};

/// The most comparisons that stand for a logarithm.
const MAX_DIGITS: usize = 24;

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Divide(u128),
    ShiftLeft(u32),
    ClearLowestOne,
    SetLowestZero,
    SubtractToZero(Expr),
}

impl Evolution<'_, '_> {
    /// The first value of `expr`, and how it changes, if it is such a phi or that phi's next value.
    fn progression(&mut self, expr: Expr, id: Loop) -> Option<(Expr, Change)> {
        let body = self.body;
        let header = self.forest.header(id);
        let expr = self.exprs.plain(expr);
        body.phis(header).take(crate::MAX_PHIS).find_map(|phi| {
            let (_, start, next) =
                self.loop_inputs(phi).filter(|_| self.width_of(phi.value()) == Some(self.exprs.width(expr)))?;
            let change = self.change(phi.value(), next, id)?;
            let start = self.of_in(start, header)?;
            if self.of(phi.value())? == expr {
                return Some((start, change));
            }
            self.of(next).filter(|&next| self.exprs.plain(next) == expr)?;
            Some((self.after_one(start, change)?, change))
        })
    }

    fn change(&mut self, phi: Value, next: Value, id: Loop) -> Option<Change> {
        let body = self.body;
        let row = &self.body[next];
        let width = self.width_of(phi)?;
        let is_offset = |value, by| {
            body.op(value) == Opcode::Add
                && body[value].first() == phi
                && body.as_signed(body[value].second()) == Some(by)
        };
        let shift = |amount| body.as_int(amount).filter(|&amount| (1..width.into()).contains(&amount));
        match (row.op, body.operands_of(row)) {
            (Opcode::LShr, &[x, amount]) if x == phi => Some(Change::Divide(1 << shift(amount)?)),
            (Opcode::UDiv, &[x, divisor]) if x == phi => {
                body.as_int(divisor).filter(|&divisor| divisor > 1).map(Change::Divide)
            }
            (Opcode::Shl, &[x, amount]) if x == phi => Some(Change::ShiftLeft(shift(amount)? as u32)),
            (Opcode::Mul, &[x, factor]) if x == phi => body
                .as_int(factor)
                .filter(|&factor| factor > 1 && factor.is_power_of_two())
                .map(|factor| Change::ShiftLeft(factor.ilog2())),
            (Opcode::Add, &[x, y]) if x == phi && y == phi && width > 1 => Some(Change::ShiftLeft(1)),
            (Opcode::And, &[x, y]) if x == phi && is_offset(y, -1) || y == phi && is_offset(x, -1) => {
                Some(Change::ClearLowestOne)
            }
            (Opcode::Or, &[x, y]) if x == phi && is_offset(y, 1) || y == phi && is_offset(x, 1) => {
                Some(Change::SetLowestZero)
            }
            (Opcode::Call, &[_, x, amount]) if x == phi && row.intrinsic() == Intrinsic::USubSat => self
                .of_in(amount, self.forest.header(id))
                .filter(|&amount| self.exprs.is_invariant(amount, id))
                .map(Change::SubtractToZero),
            _ => None,
        }
    }

    /// The second value.
    fn after_one(&mut self, start: Expr, change: Change) -> Option<Expr> {
        let exprs = &mut self.exprs;
        match change {
            Change::Divide(divisor) => {
                let divisor = exprs.constant(exprs.width(start), divisor);
                Some(exprs.div(start, divisor))
            }
            Change::ShiftLeft(amount) => Some(exprs.scale(start, 1 << amount)),
            Change::SubtractToZero(amount) => {
                let larger = exprs.extreme(Extreme::UMax, start, amount);
                Some(exprs.sub(larger, amount))
            }
            Change::ClearLowestOne | Change::SetLowestZero => None,
        }
    }

    pub(super) fn progression_limit(&mut self, predicate: IntPredicate, a: Expr, b: Expr, id: Loop) -> Option<Limit> {
        use IntPredicate::*;
        let width = self.exprs.width(a);
        if let Some(limit) =
            self.shared_prefix_limit(predicate, a, b, id).or_else(|| self.last_bit_limit(predicate, a, b, id))
        {
            return Some(limit);
        }
        let (moving, predicate, bound) =
            if self.exprs.is_invariant(b, id) { (a, predicate, b) } else { (b, predicate.swapped(), a) };
        let (start, change) =
            self.progression(moving, id).filter(|_| self.exprs.is_invariant(bound, id) && width >= 8)?;
        let constant = self.exprs.as_constant(bound);
        let exprs = &mut self.exprs;
        let is_non_negative = exprs.facts(start).is_some_and(|facts| facts.is_non_negative())
            && constant.is_some_and(|bound| bound >> (width - 1) == 0);
        let least =
            match if predicate.is_signed() && is_non_negative { predicate.other_signedness() } else { predicate } {
                Ne if constant == Some(0) => Some(1),
                Ugt => constant.and_then(|bound| bound.checked_add(1)),
                Uge => constant.filter(|&bound| bound > 0),
                _ => None,
            };
        let count = match (change, least) {
            (Change::Divide(divisor), Some(least)) if divisor.is_power_of_two() => {
                let least = exprs.constant(width, Some(least).filter(|&least| least <= low_bits(width))?);
                let rest = exprs.div(start, least);
                self.steps_to_shift_out(Intrinsic::Ctlz, rest, divisor.ilog2())
            }
            (Change::Divide(divisor), Some(least)) => {
                let powers = std::iter::successors(Some(least), |power| power.checked_mul(divisor))
                    .take_while(|&power| power <= low_bits(width));
                let powers: Vec<u128> = Some(powers.collect()).filter(|powers: &Vec<_>| powers.len() <= MAX_DIGITS)?;
                let reaches = |power| {
                    let power = exprs.constant(width, power);
                    let reaches = exprs.compare(Uge, start, power);
                    (1, exprs.resize(reaches, width))
                };
                let digits: Vec<_> = powers.into_iter().map(reaches).collect();
                exprs.sum(width, 0, &digits)
            }
            (Change::ShiftLeft(amount), Some(1)) => self.steps_to_shift_out(Intrinsic::Cttz, start, amount),
            (Change::ShiftLeft(amount), _) if matches!(predicate, Ult | Ule) => {
                return self.doubling_limit(start, amount, predicate, bound, id);
            }
            (Change::ClearLowestOne, Some(1)) => exprs.bit_count(Intrinsic::CtPop, start),
            (Change::SetLowestZero, _) if predicate == Ne && constant == Some(low_bits(width)) => {
                let zeros = exprs.not(start);
                exprs.bit_count(Intrinsic::CtPop, zeros)
            }
            (Change::SubtractToZero(amount), Some(1)) => {
                let zero = exprs.constant(width, 0);
                let last = exprs.offset(start, -1);
                let whole = exprs.div(last, amount);
                let steps = exprs.offset(whole, 1);
                let is_done = exprs.compare(Eq, start, zero);
                let moves = exprs.compare(Ne, amount, zero);
                let count = exprs.select(is_done, zero, steps);
                let moves = self.unless_known(moves, id);
                return Some(Limit { is_reached: self.exprs.or(moves, is_done), ..self.certain(count) });
            }
            _ => return None,
        };
        Some(self.certain(count))
    }

    /// How many shifts by `amount` leave nothing of `value`. `zeros` counts from the end that they shift in at.
    fn steps_to_shift_out(&mut self, zeros: Intrinsic, value: Expr, amount: u32) -> Expr {
        let width = self.exprs.width(value);
        let zeros = self.exprs.bit_count(zeros, value);
        let divisor = self.exprs.constant(width, amount.into());
        let padded = self.exprs.sum(width, (width + amount - 1).into(), &[(u128::MAX, zeros)]);
        self.exprs.div(padded, divisor)
    }

    /// A power of two is shifted left while it is below a bound, which it reaches unless it is shifted out first.
    fn doubling_limit(
        &mut self,
        start: Expr,
        amount: u32,
        predicate: IntPredicate,
        bound: Expr,
        id: Loop,
    ) -> Option<Limit> {
        let width = self.exprs.width(start);
        let first = self.exprs.as_constant(start).filter(|first| first.is_power_of_two())?;
        let largest = self.exprs.constant(width, first << ((width - 1 - first.ilog2()) / amount * amount));
        let is_reached = self.exprs.compare(predicate.inverse(), largest, bound);
        let last_inside = match predicate {
            IntPredicate::Ult => {
                let one = self.exprs.constant(width, 1);
                let positive = self.exprs.extreme(Extreme::UMax, bound, one);
                self.exprs.offset(positive, -1)
            }
            _ => bound,
        };
        let times = self.exprs.div(last_inside, start);
        let count = self.steps_to_shift_out(Intrinsic::Ctlz, times, amount);
        Some(Limit { is_reached: self.unless_known(is_reached, id), ..self.certain(count) })
    }

    /// Two numbers are shifted right until they are equal.
    fn shared_prefix_limit(&mut self, predicate: IntPredicate, a: Expr, b: Expr, id: Loop) -> Option<Limit> {
        let width = Some(self.exprs.width(a)).filter(|&width| predicate == IntPredicate::Ne && width >= 8)?;
        let ((first, change), (second, other)) = (self.progression(a, id)?, self.progression(b, id)?);
        let (Change::Divide(divisor), true) = (change, change == other) else { return None };
        let differing = self.exprs.intern(Node::Xor(first, second), width);
        let count = self.steps_to_shift_out(
            Intrinsic::Ctlz,
            differing,
            Some(divisor).filter(|divisor| divisor.is_power_of_two())?.ilog2(),
        );
        Some(self.certain(count))
    }

    /// The loop clears one bit at a time, and tests what is left afterwards.
    fn last_bit_limit(&mut self, predicate: IntPredicate, a: Expr, b: Expr, id: Loop) -> Option<Limit> {
        let Node::Unknown(next, _) = *self.exprs.node(a) else { return None };
        let body = self.body;
        let header = self.forest.header(id);
        let width = self.exprs.width(a);
        let (phi, start) = body
            .phis(header)
            .take(crate::MAX_PHIS)
            .find_map(|phi| self.loop_inputs(phi).filter(|inputs| inputs.2 == next).map(|inputs| (phi, inputs.1)))?;
        if predicate != IntPredicate::Ne || width < 8 {
            return None;
        }
        let start = self.of_in(start, header)?;
        let left = match (self.change(phi.value(), next, id)?, self.exprs.as_signed(b)?) {
            (Change::ClearLowestOne, 0) => start,
            (Change::SetLowestZero, -1) => self.exprs.not(start),
            _ => return None,
        };
        let bits = self.exprs.bit_count(Intrinsic::CtPop, left);
        let one = self.exprs.constant(width, 1);
        let at_least_one = self.exprs.extreme(Extreme::UMax, bits, one);
        let count = self.exprs.offset(at_least_one, -1);
        Some(self.certain(count))
    }
}
