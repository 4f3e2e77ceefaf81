//! Reads an expression as a sum over the integers.
//!
//! An expression wraps, and the sum that reads it over the integers does not. They are equal if the sum lies in the
//! expression's range, so each use of one for the other proves that first, on the side where it matters.

use phinery_analysis::Loop;
use phinery_ir::{Flags, Opcode, sign_extend};

use super::{Known, MAX_FACTS};
use crate::Evolution;
use crate::expr::{Expr, Extreme, Node};
use crate::linear::{Atom, Linear, Search};

/// A longer sum is not taken apart.
const MAX_TERMS: usize = 6;
/// How many of a loop's limits bound its iteration.
const MAX_LIMITS: usize = 4;

impl Evolution<'_, '_> {
    /// A sum that is at least the expression if the first of `sides` is set, and at most it if the second is.
    pub(crate) fn reading(&mut self, known: &mut Known, expr: Expr, signed: bool, sides: [bool; 2]) -> Linear {
        let width = self.exprs.width(expr);
        let node = self.exprs.node(self.exprs.plain(expr));
        let is_sum = matches!(node, Node::Sum(..));
        let is_composite = is_sum || matches!(node, Node::Product(..) | Node::Recurrence { .. });
        let sum = self.read(known, expr, signed);
        self.link_signs(known);
        let sum = if is_sum { self.unwrapped(sum, width, signed) } else { sum };
        if !is_composite || self.fits(known, &sum, width, signed, sides) {
            return sum;
        }
        // The terms may be read either way, and what is known of them may have a sign where the question has none.
        if !signed && width <= 64 && self.has_signed_facts(known, expr) {
            let sum = self.read(known, expr, true);
            if self.fits(known, &sum, width, signed, sides) {
                return sum;
            }
        }
        let atom = self.opaque(expr, signed);
        atom.atoms().for_each(|atom| self.explain(known, atom));
        atom
    }

    /// The same unless the expression is poison, so that a sum with a flag need not be shown to fit.
    pub(crate) fn flagged_reading(&mut self, known: &mut Known, expr: Expr, signed: bool, sides: [bool; 2]) -> Linear {
        let promise = if signed { Flags::NSW } else { Flags::NUW };
        let Node::Flagged { op: Opcode::Add, flags, left, right, .. } = *self.exprs.node(expr) else {
            return self.reading(known, expr, signed, sides);
        };
        let sum = flags.contains(promise).then(|| {
            let left = self.reading(known, left, signed, sides);
            left.plus(1, &self.reading(known, right, signed, sides))
        });
        sum.flatten().unwrap_or_else(|| self.reading(known, expr, signed, sides))
    }

    /// A sum that is never inside the range, but for its very end, has wrapped once. `-1 - x` without a sign is one.
    fn unwrapped(&self, mut sum: Linear, width: u32, signed: bool) -> Linear {
        if width > 64 || sum.terms.is_empty() {
            return sum;
        }
        let least = -(i128::from(signed) << (width - 1));
        let most = least + (1 << width) - 1;
        let search = Search::new(&[], &self.exprs, 0);
        let is_evident = |excess: Option<Linear>| excess.is_some_and(|excess| search.is_evident(&excess));
        // The constant that is its own negation is taken to be on the side that the terms lead away from.
        let falls_from_sign = signed && sum.constant == least && sum.terms.iter().all(|term| term.0 < 0);
        if falls_from_sign || is_evident(Linear::number(least).excess_over(&sum, 0)) {
            sum.constant += 1 << width;
        } else if signed && is_evident(sum.excess_over(&Linear::number(most), 0)) {
            sum.constant -= 1 << width;
        }
        sum
    }

    pub(crate) fn exact(&mut self, known: &mut Known, expr: Expr, signed: bool) -> Linear {
        self.reading(known, expr, signed, [true; 2])
    }

    /// Is a sum at least the least number of a width, and at most the most, as far as `sides` asks?
    pub(super) fn fits(&self, known: &Known, sum: &Linear, width: u32, signed: bool, sides: [bool; 2]) -> bool {
        // Twice 64 bits hold the product of two 64-bit numbers, whose bound an `i128` does not.
        let is_widened = width == 128
            && sum.constant == 0
            && matches!(sum.terms[..], [(1, monomial)] if monomial.atoms().all(|atom| matches!(atom.range(&self.exprs), (0.., ..=0xffff_ffff_ffff_ffff))));
        let (least, most) = match width {
            ..=126 => (-(i128::from(signed) << (width - 1)), (1 << (width - u32::from(signed))) - 1),
            _ => return !signed && is_widened,
        };
        let holds = |excess: Option<Linear>| excess.is_some_and(|excess| self.is_non_negative(known, &excess));
        (!sides[0] || holds(sum.excess_over(&Linear::number(least), 0)))
            && (!sides[1] || holds(Linear::number(most).excess_over(sum, 0)))
    }

    pub(super) fn opaque(&self, expr: Expr, signed: bool) -> Linear {
        let expr = self.exprs.plain(expr);
        let is_non_negative = self.exprs.facts(expr).is_some_and(|facts| facts.is_non_negative());
        Linear::atom(if signed && !is_non_negative { Atom::Signed(expr) } else { Atom::Unsigned(expr) })
    }

    /// A sum that is congruent to the expression, and equal to it unless that is a sum, a product or a recurrence.
    pub(super) fn read(&mut self, known: &mut Known, expr: Expr, signed: bool) -> Linear {
        let width = self.exprs.width(expr);
        let expr = self.exprs.plain(expr);
        let part = |this: &mut Self, known: &mut Known, part| {
            this.exprs.as_signed(part).map_or_else(|| this.read(known, part, signed), Linear::number)
        };
        let sum = match self.exprs.node(expr).clone() {
            Node::Constant(bits) => {
                if signed { Some(sign_extend(bits, width)) } else { bits.try_into().ok() }.map(Linear::number)
            }
            Node::Sum(constant, terms) if terms.len() <= MAX_TERMS => {
                terms.into_iter().try_fold(Linear::number(sign_extend(constant, width)), |sum, (factor, term)| {
                    // Either reading of a term is congruent to it.
                    let has_sign = signed && !known.distances.contains(&term);
                    sum.plus(sign_extend(factor, width), &self.read(known, term, has_sign))
                })
            }
            Node::Product(a, b) => self.read(known, a, signed).times(&self.read(known, b, signed)),
            Node::Recurrence { id, start, step } if self.exprs.is_invariant(step, id) => {
                self.explain(known, Atom::Iteration(id));
                let travelled = part(self, known, step).times(&Linear::atom(Atom::Iteration(id)));
                travelled.and_then(|travelled| self.read(known, start, signed).plus(1, &travelled))
            }
            Node::Cast(Opcode::ZExt, inner) => Some(self.exact(known, inner, false)),
            Node::Cast(Opcode::SExt, inner) if signed => Some(self.exact(known, inner, true)),
            Node::Cast(Opcode::SExt, inner) => {
                Some(self.exact(known, inner, true)).filter(|number| self.is_non_negative(known, number))
            }
            _ => None,
        };
        sum.unwrap_or_else(|| {
            let atom = self.opaque(expr, signed);
            atom.atoms().for_each(|atom| self.explain(known, atom));
            atom
        })
    }

    /// Adds the facts that an atom's own definition gives.
    pub(super) fn explain(&mut self, known: &mut Known, atom: Atom) {
        if known.explained.contains(&atom) || known.facts.len() >= MAX_FACTS {
            return;
        }
        known.explained.push(atom);
        let (expr, signed, own) = match atom {
            Atom::Iteration(id) => return self.explain_iteration(known, id),
            Atom::Unsigned(expr) => (expr, false, Linear::atom(atom)),
            Atom::Signed(expr) => (expr, true, Linear::atom(atom)),
        };
        let facts = match *self.exprs.node(expr) {
            Node::Quotient(a, b) if !signed => {
                let dividend = self.exact(known, a, false);
                let divisor = self.exprs.as_constant(b).and_then(|divisor| i128::try_from(divisor).ok());
                if divisor.is_none() {
                    let multiple = self.exact(known, b, false).times(&own);
                    known.add(multiple.and_then(|multiple| dividend.excess_over(&multiple, 0)));
                }
                let rest = dividend.plus(-divisor.unwrap_or(1), &own);
                let is_short =
                    divisor.zip(rest.as_ref()).and_then(|(divisor, rest)| Linear::number(divisor).excess_over(rest, 1));
                [rest, is_short]
            }
            Node::Remainder(a, b) if !signed => {
                let dividend = self.exact(known, a, false);
                let divisor = self.exact(known, b, false);
                let is_positive = divisor
                    .excess_over(&Linear::default(), 1)
                    .is_some_and(|excess| self.is_non_negative(known, &excess));
                [dividend.excess_over(&own, 0), divisor.excess_over(&own, is_positive.into())]
            }
            Node::Extreme(kind, a, b)
                if kind.predicate().is_signed() == signed || self.opaque(expr, true) == own && !signed =>
            {
                let signed = kind.predicate().is_signed();
                let a = self.exact(known, a, signed);
                let b = self.exact(known, b, signed);
                let is_min = matches!(kind, Extreme::UMin | Extreme::SMin);
                let beyond = |inner: &Linear, outer: &Linear| {
                    if is_min { inner.excess_over(outer, 0) } else { outer.excess_over(inner, 0) }
                };
                let is_chosen = |(one, other): &(&Linear, &Linear)| {
                    beyond(other, one).is_some_and(|excess| self.is_non_negative(known, &excess))
                };
                let chosen = [(&a, &b), (&b, &a)].into_iter().find(is_chosen).and_then(|(one, _)| beyond(&own, one));
                known.add(chosen);
                [beyond(&a, &own), beyond(&b, &own)]
            }
            // A mask takes bits away. Each operand is read as the block of the `and` sees it.
            Node::Unknown(value, Some(home)) if !signed && self.body.op(value) == Opcode::And => {
                let row = self.body[value];
                [row.first(), row.second()].map(|operand| {
                    let operand = self.of_in(operand, home).filter(|&operand| self.is_visible(operand, known))?;
                    self.reading(known, operand, false, [true, false]).excess_over(&own, 0)
                })
            }
            Node::Unknown(value, _) if !signed && known.uses_lemmas => return self.learn_lemmas(known, value, false),
            _ => return,
        };
        known.add(facts.into_iter().flatten());
    }

    /// Does it mean at the place of `known` what it does where it was built? Another loop's recurrence does not.
    fn is_visible(&self, expr: Expr, known: &Known) -> bool {
        let is_foreign =
            |node: &Node| matches!(*node, Node::Recurrence { id, .. } if !self.forest.contains(id, known.block));
        self.exprs.find(expr, &is_foreign).is_none()
    }

    /// No more back edges are taken than any exit that each iteration passes allows.
    fn explain_iteration(&mut self, known: &mut Known, id: Loop) {
        if !self.forest.contains(id, known.block) {
            return;
        }
        for limit in self.count_by_exits(id).limits().take(MAX_LIMITS) {
            if limit.is_sure(&self.exprs) {
                self.learn_count(known, id, limit.count);
            }
        }
    }

    /// The loop takes no more back edges than `count`.
    pub(crate) fn learn_count(&mut self, known: &mut Known, id: Loop, count: Expr) {
        let most = self.reading(known, count, false, [true, false]);
        known.add(most.excess_over(&Linear::atom(Atom::Iteration(id)), 0));
    }
}
