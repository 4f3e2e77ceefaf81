//! Builds arithmetic in canonical form. Reassociation drops flags, so every operand is made plain first.

use phinery_analysis::Loop;
use phinery_ir::{Flags, IntPredicate, Intrinsic, Opcode, Type, low_bits, sign_extend};
use phinery_semantics::evaluate_int;
use phinery_semantics::meaning::intrinsic_row;

use crate::expr::{DESCENDS, Expr, Exprs, Extreme, Node, Terms};
use crate::signedness::no_wrap;

/// How many flagged nodes the operands of another may have, as a tree. Its size does not count them, and an extension
/// goes into each.
const MAX_INNER_FLAGGED: u32 = 32;

/// The sum of a loop's recurrences and of all that the loop does not change.
enum Gathered {
    Recurrence(Expr),
    /// The steps have cancelled.
    Invariant(Expr),
}

impl Exprs<'_> {
    pub fn add(&mut self, a: Expr, b: Expr) -> Expr {
        self.sum(self.width(a), 0, &[(1, a), (1, b)])
    }

    pub fn sub(&mut self, a: Expr, b: Expr) -> Expr {
        self.sum(self.width(a), 0, &[(1, a), (u128::MAX, b)])
    }

    /// `value - base`, taken in each arm of a choice so that `base` may cancel.
    pub(crate) fn difference(&mut self, value: Expr, base: Expr) -> Expr {
        let Node::Select(condition, if_true, if_false) = *self.node(value) else { return self.sub(value, base) };
        let if_true = self.difference(if_true, base);
        let if_false = self.difference(if_false, base);
        // Arms that are as far apart as the sides of a test for equality are the same whenever it matters.
        if let Node::Compare(predicate @ (IntPredicate::Eq | IntPredicate::Ne), a, b) = *self.node(condition)
            && [self.sub(a, b), self.sub(b, a)].contains(&self.sub(if_true, if_false))
        {
            return if predicate == IntPredicate::Ne { if_true } else { if_false };
        }
        self.select(condition, if_true, if_false)
    }

    /// What `value` adds to the unknown `base`, if that does not depend on `base`.
    pub fn added_to(&mut self, value: Expr, base: Expr) -> Option<Expr> {
        if !matches!(self.node(base), Node::Unknown(..)) || self.width(base) != self.width(value) {
            return None;
        }
        Some(self.difference(value, base)).filter(|&added| !self.mentions(added, base))
    }

    pub fn offset(&mut self, a: Expr, by: i128) -> Expr {
        self.sum(self.width(a), by as u128, &[(1, a)])
    }

    pub fn scale(&mut self, a: Expr, by: u128) -> Expr {
        self.sum(self.width(a), 0, &[(by, a)])
    }

    pub fn negate(&mut self, a: Expr) -> Expr {
        self.scale(a, u128::MAX)
    }

    /// Every bit flipped. For a truth value, `1 - x`.
    pub fn not(&mut self, a: Expr) -> Expr {
        match *self.node(a) {
            Node::Compare(predicate, left, right) => self.compare(predicate.inverse(), left, right),
            Node::Select(condition, if_true, if_false) if self.width(a) == 1 => {
                let if_true = self.not(if_true);
                let if_false = self.not(if_false);
                self.select(condition, if_true, if_false)
            }
            _ => self.sum(self.width(a), u128::MAX, &[(u128::MAX, a)]),
        }
    }

    /// `constant` plus the multiples of `parts`.
    pub fn sum(&mut self, width: u32, mut constant: u128, parts: &[(u128, Expr)]) -> Expr {
        let mut terms = Terms::new();
        let mut include = |factor: u128, term: Expr| match terms.iter_mut().find(|known| known.1 == term) {
            Some(known) => known.0 = known.0.wrapping_add(factor),
            None => terms.push((factor, term)),
        };
        for &(factor, part) in parts {
            match *self.node(self.plain(part)) {
                Node::Constant(bits) => constant = constant.wrapping_add(factor.wrapping_mul(bits)),
                Node::Sum(bits, ref inner) => {
                    constant = constant.wrapping_add(factor.wrapping_mul(bits));
                    inner.iter().for_each(|&(each, term)| include(factor.wrapping_mul(each), term));
                }
                _ => include(factor, self.plain(part)),
            }
        }
        constant &= low_bits(width);
        terms.iter_mut().for_each(|term| term.0 &= low_bits(width));
        terms.retain(|term| term.0 != 0);
        terms.sort_by_key(|term| self.rank(term.1));
        let loop_of =
            |term: &(u128, Expr)| if let Node::Recurrence { id, .. } = *self.node(term.1) { Some(id) } else { None };
        // The innermost loop's recurrences take in all that they can, so that a sum has one form.
        if let Some(id) = terms.iter().filter_map(loop_of).max_by_key(|&id| self.forest.depth(id))
            && (constant != 0 || !matches!(terms[..], [(1, _)]))
        {
            match self.gather_recurrence(id, width, constant, &mut terms) {
                Gathered::Recurrence(recurrence) if terms.is_empty() => return recurrence,
                Gathered::Recurrence(recurrence) => {
                    terms.push((1, recurrence));
                    constant = 0;
                }
                // What is left may have the recurrences of a loop further out.
                Gathered::Invariant(invariant) => return self.sum(width, 0, &[&terms[..], &[(1, invariant)]].concat()),
            }
        }
        match terms[..] {
            [] => self.constant(width, constant),
            [(1, only)] if constant == 0 => only,
            _ => self.intern(Node::Sum(constant, terms), width),
        }
    }

    /// Takes the recurrences of a loop and all that the loop does not change out of `terms`, and adds them up.
    fn gather_recurrence(&mut self, id: Loop, width: u32, constant: u128, terms: &mut Terms) -> Gathered {
        let mut starts = Terms::new();
        let mut steps = Terms::new();
        terms.retain(|&mut (factor, term)| {
            match self.as_recurrence(term, id) {
                Some(recurrence) => {
                    starts.push((factor, recurrence.start));
                    steps.push((factor, recurrence.step));
                }
                None if self.is_invariant(term, id) => starts.push((factor, term)),
                None => return true,
            }
            false
        });
        let start = self.sum(width, constant, &starts);
        let step = self.sum(width, 0, &steps);
        if self.as_constant(step) == Some(0) {
            Gathered::Invariant(start)
        } else {
            Gathered::Recurrence(self.recurrence(id, start, step))
        }
    }

    /// `start` is invariant in the loop, and `step` is so too or is a recurrence of it.
    pub fn recurrence(&mut self, id: Loop, start: Expr, step: Expr) -> Expr {
        let start = self.plain(start);
        let step = self.plain(step);
        if self.as_constant(step) == Some(0) {
            start
        } else {
            self.intern(Node::Recurrence { id, start, step }, self.width(start))
        }
    }

    pub fn mul(&mut self, a: Expr, b: Expr) -> Expr {
        let (a, b) = self.in_order(a, b);
        if let Some(factor) = self.as_constant(b) {
            return self.scale(a, factor);
        }
        for (one, other) in [(a, b), (b, a)] {
            match *self.node(one) {
                Node::Recurrence { id, start, step } if self.is_invariant(other, id) => {
                    let start = self.mul(start, other);
                    let step = self.mul(step, other);
                    return self.recurrence(id, start, step);
                }
                Node::Sum(constant, ref terms) if terms.len() == 1 => {
                    let (factor, term) = terms[0];
                    let product = self.mul(term, other);
                    return self.sum(self.width(a), 0, &[(factor, product), (constant, other)]);
                }
                _ => {}
            }
        }
        self.intern(Node::Product(a, b), self.width(a))
    }

    /// Plain, and with a constant last.
    pub(crate) fn in_order(&self, a: Expr, b: Expr) -> (Expr, Expr) {
        let a = self.plain(a);
        let b = self.plain(b);
        if self.rank(a) <= self.rank(b) { (a, b) } else { (b, a) }
    }

    /// `add`, `sub` or `mul` with the flags that make it poison on overflow.
    pub fn flagged(&mut self, op: Opcode, flags: Flags, left: Expr, right: Expr) -> Expr {
        let flags = flags & (Flags::NUW | Flags::NSW | DESCENDS);
        let plain = match op {
            Opcode::Add => self.add(left, right),
            Opcode::Sub => self.sub(left, right),
            _ => self.mul(left, right),
        };
        if flags.is_empty() || self.as_constant(plain).is_some() {
            return plain;
        }
        // A counter's next value overflows exactly when the counter is about to.
        for (counter, amount) in [(left, right), (right, left)] {
            if let Node::Flagged { op: Opcode::Phi, flags: own, left: start, right: step, .. } = *self.node(counter)
                && op == Opcode::Add
                && own.intersects(flags)
                && self.plain(step) == self.plain(amount)
            {
                let next = self.flagged(op, own & flags, start, step);
                return self.flagged_recurrence(plain, own & flags, next, step);
            }
        }
        let is_too_deep = self.count_flagged(left) + self.count_flagged(right) > MAX_INNER_FLAGGED;
        let [left, right] = [left, right].map(|operand| if is_too_deep { self.plain(operand) } else { operand });
        let (left, right) =
            if op != Opcode::Sub && self.rank(left) > self.rank(right) { (right, left) } else { (left, right) };
        self.intern(Node::Flagged { op, flags, left, right, plain }, self.width(plain))
    }

    fn count_flagged(&self, expr: Expr) -> u32 {
        let Node::Flagged { left, right, .. } = *self.node(expr) else { return 0 };
        1 + self.count_flagged(left) + self.count_flagged(right)
    }

    pub(crate) fn flagged_recurrence(&mut self, plain: Expr, flags: Flags, start: Expr, step: Expr) -> Expr {
        if flags.is_empty() || !matches!(self.node(plain), Node::Recurrence { .. }) {
            return plain;
        }
        self.intern(Node::Flagged { op: Opcode::Phi, flags, left: start, right: step, plain }, self.width(plain))
    }

    pub fn div(&mut self, a: Expr, b: Expr) -> Expr {
        let width = self.width(a);
        let a = self.plain(a);
        let b = self.divisor(b);
        match (self.node(a).clone(), self.as_constant(b)) {
            (_, Some(0 | 1)) => a,
            (Node::Constant(bits), Some(divisor)) => self.constant(width, bits / divisor),
            _ if self.unsigned_bounds(a).1 < self.unsigned_bounds(b).0 => self.constant(width, 0),
            // A multiple divides exactly only if the product has not wrapped.
            (Node::Sum(0, terms), Some(divisor))
                if let [(factor, term)] = terms[..]
                    && factor.is_multiple_of(divisor)
                    && self.unsigned_bounds(term).1.checked_mul(factor).is_some_and(|most| most <= low_bits(width)) =>
            {
                self.scale(term, factor / divisor)
            }
            _ => self.intern(Node::Quotient(a, b), width),
        }
    }

    /// A divisor without a guard against zero, which division has of its own.
    fn divisor(&self, b: Expr) -> Expr {
        match *self.node(b) {
            Node::Extreme(Extreme::UMax, inner, least) if self.as_constant(least) == Some(1) => inner,
            _ => self.plain(b),
        }
    }

    pub fn rem(&mut self, a: Expr, b: Expr) -> Expr {
        let width = self.width(a);
        let a = self.plain(a);
        let b = self.divisor(b);
        let zeros = self.facts(a).map_or(0, |facts| facts.trailing_zeros());
        match (self.as_constant(a), self.as_constant(b)) {
            (Some(bits), Some(divisor)) => self.constant(width, bits % divisor.max(1)),
            (_, Some(divisor)) if divisor <= 1 || divisor.is_power_of_two() && divisor.ilog2() <= zeros => {
                self.constant(width, 0)
            }
            _ if self.unsigned_bounds(a).1 < self.unsigned_bounds(b).0 => a,
            _ => self.intern(Node::Remainder(a, b), width),
        }
    }

    pub fn extreme(&mut self, kind: Extreme, a: Expr, b: Expr) -> Expr {
        let (a, b) = self.in_order(a, b);
        match self.decide(kind.predicate(), a, b) {
            Some(true) => a,
            _ if self.decide(kind.predicate(), b, a) == Some(true) => b,
            _ => self.intern(Node::Extreme(kind, a, b), self.width(a)),
        }
    }

    pub(crate) fn sequential_min(&mut self, a: Expr, b: Expr) -> Expr {
        let a = self.plain(a);
        let b = self.plain(b);
        // The order matters only where the first may be zero or not, and the second may be poison or not.
        if a == b || self.as_constant(b).is_some() || self.as_constant(a).is_some() {
            return self.extreme(Extreme::UMin, a, b);
        }
        self.intern(Node::SequentialMin(a, b), self.width(a))
    }

    pub(crate) fn bit_count(&mut self, kind: Intrinsic, a: Expr) -> Expr {
        let width = self.width(a);
        let a = self.plain(a);
        let row = intrinsic_row(kind, Type::int(width));
        let zero_is_poison = (1, 0);
        let count = |bits| match kind {
            Intrinsic::CtPop => evaluate_int(&row, &[(width, bits)]),
            _ => evaluate_int(&row, &[(width, bits), zero_is_poison]),
        };
        match self.as_constant(a).and_then(count) {
            Some(count) => self.constant(width, count),
            None => self.intern(Node::BitCount(kind, a), width),
        }
    }

    /// Cut or zero-extended.
    pub fn resize(&mut self, a: Expr, width: u32) -> Expr {
        if width < self.width(a) { self.trunc(a, width) } else { self.extend(Opcode::ZExt, a, width) }
    }

    /// Cut or sign-extended.
    pub(crate) fn resize_signed(&mut self, a: Expr, width: u32) -> Expr {
        if width < self.width(a) { self.trunc(a, width) } else { self.extend(Opcode::SExt, a, width) }
    }

    pub fn trunc(&mut self, a: Expr, width: u32) -> Expr {
        let a = self.plain(a);
        match self.node(a).clone() {
            _ if self.width(a) == width => a,
            Node::Constant(bits) => self.constant(width, bits),
            Node::Cast(op, inner) if self.width(inner) < width => self.extend(op, inner, width),
            Node::Cast(_, inner) => self.trunc(inner, width),
            Node::Sum(constant, mut terms) => {
                terms.iter_mut().for_each(|term| term.1 = self.trunc(term.1, width));
                self.sum(width, constant, &terms)
            }
            Node::Recurrence { id, start, step } => {
                let start = self.trunc(start, width);
                let step = self.trunc(step, width);
                self.recurrence(id, start, step)
            }
            _ => self.intern(Node::Cast(Opcode::Trunc, a), width),
        }
    }

    /// `zext` or `sext`. It goes inside an operation whose overflow is poison, which only makes less poison.
    pub fn extend(&mut self, cast: Opcode, a: Expr, width: u32) -> Expr {
        let narrow = self.width(a);
        let wanted = no_wrap(cast == Opcode::SExt);
        let is_non_negative = |this: &Self, expr| this.facts(expr).is_some_and(|facts| facts.is_non_negative());
        match *self.node(a) {
            _ if narrow == width => a,
            Node::Constant(bits) => {
                self.constant(width, if cast == Opcode::ZExt { bits } else { sign_extend(bits, narrow) as u128 })
            }
            Node::Cast(inner_cast, inner) if inner_cast == Opcode::ZExt || inner_cast == cast => {
                self.extend(inner_cast, inner, width)
            }
            Node::Flagged { op, flags, left, right, plain } if flags.contains(wanted) => {
                let left = self.extend(cast, left, width);
                let right = self.extend(cast, right, width);
                let (&Node::Recurrence { id, .. }, Opcode::Phi) = (self.node(plain), op) else {
                    return self.flagged(op, wanted, left, right);
                };
                let wide = self.recurrence(id, left, right);
                self.flagged_recurrence(wide, wanted, left, right)
            }
            // A counter that rises from zero or more without a signed overflow is never negative.
            Node::Flagged { op: Opcode::Phi, flags: Flags::NSW, left, right, .. }
                if cast == Opcode::ZExt && is_non_negative(self, left) && is_non_negative(self, right) =>
            {
                self.extend(Opcode::SExt, a, width)
            }
            Node::Flagged { plain, .. } => self.extend(cast, plain, width),
            _ => self.intern(Node::Cast(if is_non_negative(self, a) { Opcode::ZExt } else { cast }, a), width),
        }
    }
}
