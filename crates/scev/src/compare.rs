//! Truth values. A comparison is an expression of one bit, `and` is `umin`, `or` is `umax`, and `not` is `1 - x`.

use phinery_ir::{Flags, IntPredicate, Opcode, Row, Type, Value, low_bits};

use crate::expr::{Expr, Exprs, Extreme, Node};
use crate::signedness::no_wrap;

impl Exprs<'_> {
    /// The answer of a comparison, if the operands alone settle it.
    pub fn decide(&self, predicate: IntPredicate, a: Expr, b: Expr) -> Option<bool> {
        let width = self.width(a);
        let a = self.plain(a);
        let b = self.plain(b);
        if a == b {
            return Some(predicate.holds_when_equal());
        }
        if let Some((a, b)) = self.as_constant(a).zip(self.as_constant(b)) {
            let row = Row::icmp(predicate, Type::I1, Value::from_u32(0), Value::from_u32(0));
            return phinery_semantics::evaluate_int(&row, &[(width, a), (width, b)]).map(|truth| truth == 1);
        }
        self.facts(a)?.compare(predicate, &self.facts(b)?)
    }

    /// The operands keep their flags, from which trip counts are read.
    pub fn compare(&mut self, predicate: IntPredicate, a: Expr, b: Expr) -> Expr {
        use IntPredicate::*;
        if let Some(answer) = self.decide(predicate, a, b) {
            return self.truth(answer);
        }
        // An order has its lower side first, and an equality has its sides by rank.
        if matches!(predicate, Ugt | Uge | Sgt | Sge)
            || predicate.is_equality() && self.rank(self.plain(a)) > self.rank(self.plain(b))
        {
            return self.compare(predicate.swapped(), b, a);
        }
        // Of single bits, the sum is the `xor`.
        if predicate.is_equality() && self.width(a) == 1 {
            let differ = self.add(a, b);
            return if predicate == Ne { differ } else { self.not(differ) };
        }
        if let Some((a, b)) = self.narrowed(predicate, a, b).or_else(|| self.starts_if_in_step(predicate, a, b)) {
            return self.compare(predicate, a, b);
        }
        self.intern(Node::Compare(predicate, a, b), 1)
    }

    /// Is `number` at least `least`? The test is made of what the number is computed from, where that is cheaper.
    pub fn at_least(&mut self, number: Expr, least: u128) -> Expr {
        let number = self.plain(number);
        let width = self.width(number);
        let (lowest, highest) = self.unsigned_bounds(number);
        if least <= lowest || least > highest {
            return self.truth(least <= lowest);
        }
        match self.node(number).clone() {
            Node::Cast(Opcode::ZExt, inner) => return self.at_least(inner, least),
            Node::Quotient(dividend, divisor) if let Some(divisor @ 1..) = self.as_constant(divisor) => {
                return self.at_least(dividend, least.saturating_mul(divisor));
            }
            Node::Sum(addend, terms)
                if let [(1, term)] = terms[..]
                    && self.unsigned_bounds(term).1 <= low_bits(width) - addend =>
            {
                return self.at_least(term, least.saturating_sub(addend));
            }
            // A constant is taken from what is never smaller.
            Node::Sum(addend, terms)
                if let [(1, term)] = terms[..]
                    && self.unsigned_bounds(term).0 > low_bits(width) - addend =>
            {
                return self.at_least(term, least.saturating_add(low_bits(width) - addend + 1));
            }
            Node::Extreme(Extreme::UMax, a, b) if self.unsigned_bounds(b).1 < least => return self.at_least(a, least),
            Node::Select(condition, a, b) if self.unsigned_bounds(b).1 < least => {
                let is_enough = self.at_least(a, least);
                return self.sequential_min(condition, is_enough);
            }
            _ => {}
        }
        let least = self.constant(width, least);
        self.compare(IntPredicate::Uge, number, least)
    }

    /// Both operands without an extension that keeps their order.
    fn narrowed(&mut self, predicate: IntPredicate, a: Expr, b: Expr) -> Option<(Expr, Expr)> {
        let extension = |expr| {
            if let Node::Cast(op @ (Opcode::ZExt | Opcode::SExt), inner) = *self.node(expr) {
                Some((op, self.width(inner)))
            } else {
                None
            }
        };
        // `sext` keeps both orders, and `zext` only the unsigned one.
        let (cast, width) =
            extension(a).or(extension(b)).filter(|&(cast, _)| cast == Opcode::SExt || !predicate.is_signed())?;
        let mut narrow = |expr| {
            let inner = self.trunc(expr, width);
            (self.extend(cast, inner, self.width(expr)) == expr).then_some(inner)
        };
        narrow(a).zip(narrow(b))
    }

    /// Two recurrences that move in step compare as their starts do, so long as neither wraps.
    fn starts_if_in_step(&self, predicate: IntPredicate, a: Expr, b: Expr) -> Option<(Expr, Expr)> {
        let Node::Recurrence { id, .. } = *self.node(self.plain(a)) else { return None };
        let first = self.as_recurrence(a, id)?;
        let second = self.as_recurrence(b, id)?;
        let needed = if predicate.is_equality() { Flags::NONE } else { no_wrap(predicate.is_signed()) };
        (first.step == second.step && (first.flags & second.flags).contains(needed))
            .then_some((first.start, second.start))
    }

    pub fn and(&mut self, a: Expr, b: Expr) -> Expr {
        self.extreme(Extreme::UMin, a, b)
    }

    pub fn or(&mut self, a: Expr, b: Expr) -> Expr {
        self.extreme(Extreme::UMax, a, b)
    }

    /// The operands of a conjunction.
    pub(crate) fn conjuncts(&mut self, condition: Expr) -> Option<[Expr; 2]> {
        if let Node::Extreme(Extreme::UMin, a, b) | Node::SequentialMin(a, b) = *self.node(condition) {
            return Some([a, b]);
        }
        // `not (a or b)`.
        let Node::Sum(1, ref terms) = *self.node(condition) else { return None };
        let Node::Extreme(Extreme::UMax, a, b) = *self.node(terms[0].1) else { return None };
        (terms.len() == 1).then(|| [self.not(a), self.not(b)])
    }

    /// Is `conclusion` a restatement of `premise`, as `x + 1 <= y` is of `x < y`?
    pub(crate) fn evidently_implies(&mut self, premise: Expr, conclusion: Expr) -> bool {
        use IntPredicate::*;
        let (&Node::Compare(strict, a, b), &Node::Compare(loose, c, d)) = (self.node(premise), self.node(conclusion))
        else {
            return false;
        };
        if self.width(a) != self.width(c) {
            return false;
        }
        let rise = self.sub(c, a);
        let fall = self.sub(b, d);
        matches!((strict, loose), (Ult, Ule) | (Slt, Sle))
            && matches!((self.as_constant(rise), self.as_constant(fall)), (Some(0 | 1), Some(0)) | (Some(0), Some(1)))
    }

    pub fn select(&mut self, condition: Expr, if_true: Expr, if_false: Expr) -> Expr {
        let width = self.width(if_true);
        let if_true = self.plain(if_true);
        let if_false = self.plain(if_false);
        match (self.as_constant(condition), self.as_constant(if_true), self.as_constant(if_false)) {
            (Some(truth), ..) => return if truth == 1 { if_true } else { if_false },
            _ if if_true == if_false => return if_true,
            (_, Some(1), Some(0)) => return self.extend(Opcode::ZExt, condition, width),
            (_, _, Some(0)) if width == 1 => return self.sequential_min(condition, if_true),
            (_, Some(1), _) if width == 1 => {
                let first = self.not(condition);
                let second = self.not(if_false);
                let neither = self.sequential_min(first, second);
                return self.not(neither);
            }
            _ => {}
        }
        self.as_extreme(condition, if_true, if_false)
            .unwrap_or_else(|| self.intern(Node::Select(condition, if_true, if_false), width))
    }

    /// The minimum or the maximum that a choice between plain arms spells.
    fn as_extreme(&mut self, condition: Expr, if_true: Expr, if_false: Expr) -> Option<Expr> {
        let Node::Compare(predicate, a, b) = *self.node(condition) else { return None };
        if predicate.is_equality() {
            // `a == 0 ? 1 : a`.
            let (if_equal, otherwise) =
                if predicate == IntPredicate::Eq { (if_true, if_false) } else { (if_false, if_true) };
            let avoids_zero =
                self.as_constant(b) == Some(0) && otherwise == self.plain(a) && self.as_constant(if_equal) == Some(1);
            return avoids_zero.then(|| self.extreme(Extreme::UMax, a, if_equal));
        }
        // An order has its lower side first.
        let sides = (self.plain(a), self.plain(b));
        let kind = if sides == (if_true, if_false) {
            if predicate.is_signed() { Extreme::SMin } else { Extreme::UMin }
        } else if sides == (if_false, if_true) {
            if predicate.is_signed() { Extreme::SMax } else { Extreme::UMax }
        } else {
            return None;
        };
        Some(self.extreme(kind, a, b))
    }
}
