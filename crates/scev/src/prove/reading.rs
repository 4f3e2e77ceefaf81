//! Reads an expression as a sum over the integers.
//!
//! An expression wraps, and the sum that reads it over the integers does not. They are equal if the sum lies in the
//! expression's range, so each use of one for the other proves that first, on the side where it matters.

use phinery_analysis::Loop;
use phinery_ir::{Opcode, sign_extend};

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
        let mut sum = self.read(known, expr, signed);
        let width = self.exprs.width(expr);
        // A sum that is never above the least number, such as `-1 - x` without a sign, has wrapped once.
        let search = Search { facts: &[], exprs: &self.exprs, budget: 0 };
        if width <= 64
            && !sum.terms.is_empty()
            && let least = Linear::number(-(i128::from(signed) << (width - 1)))
            && let Some(shortfall) = least.excess_over(&sum, 0)
            && search.is_evident(&shortfall)
            && matches!(self.exprs.node(self.exprs.plain(expr)), Node::Sum(..))
        {
            sum.constant += 1 << width;
        }
        let is_composite = matches!(
            self.exprs.node(self.exprs.plain(expr)),
            Node::Sum(..) | Node::Product(..) | Node::Recurrence { .. }
        );
        if !is_composite || self.fits(known, &sum, width, signed, sides) { sum } else { self.opaque(expr, signed) }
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

    fn opaque(&self, expr: Expr, signed: bool) -> Linear {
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
            Node::Extreme(kind, a, b) if kind.predicate().is_signed() == signed => {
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
                known.facts.extend(chosen);
                [beyond(&a, &own), beyond(&b, &own)]
            }
            Node::Unknown(value, _) if !signed && known.uses_lemmas => {
                let lemmas = self.lemmas_about(value);
                lemmas.iter().flat_map(Linear::atoms).for_each(|other| self.explain(known, other));
                return known.facts.extend(lemmas);
            }
            _ => return,
        };
        known.facts.extend(facts.into_iter().flatten());
    }

    /// No more back edges are taken than any exit that each iteration passes allows.
    fn explain_iteration(&mut self, known: &mut Known, id: Loop) {
        if !self.forest.contains(id, known.block) {
            return;
        }
        for limit in self.count_by_exits(id).limits().take(MAX_LIMITS) {
            if limit.is_sure(&self.exprs) {
                let most = self.reading(known, limit.count, false, [true, false]);
                known.facts.extend(most.excess_over(&Linear::atom(Atom::Iteration(id)), 0));
            }
        }
    }
}
