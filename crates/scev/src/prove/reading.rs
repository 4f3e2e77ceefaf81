//! Reads an expression as a sum over the integers.
//!
//! An expression wraps, and the sum that reads it over the integers does not. They are equal if the sum lies in the
//! expression's range, so each use of one for the other proves that first, on the side where it matters.

use phinery_ir::{Opcode, sign_extend};

use super::Known;
use crate::Evolution;
use crate::expr::{Expr, Node};
use crate::linear::{Atom, Linear, Search};
use crate::signedness::no_wrap;

/// A longer sum is not taken apart.
const MAX_TERMS: usize = 6;
/// The widest type of which an `i128` holds two to the width.
const MAX_BOUNDED_WIDTH: u32 = 126;

/// Where a sum must lie beside the expression that it reads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    /// It is at least the expression, as it is if it does not wrap downwards.
    Above,
    /// It is at most the expression, as it is if it does not wrap upwards.
    Below,
    Exact,
}

impl Evolution<'_, '_> {
    /// A sum on this `side` of the expression. Where that cannot be shown, the whole expression is one atom.
    pub(crate) fn reading(&mut self, known: &mut Known, expr: Expr, signed: bool, side: Side) -> Linear {
        let width = self.exprs.width(expr);
        let node = self.exprs.node(self.exprs.plain(expr));
        let is_sum = matches!(node, Node::Sum(..));
        let is_composite = is_sum || matches!(node, Node::Product(..) | Node::Recurrence { .. });
        let sum = self.read(known, expr, signed);
        self.link_signs(known);
        let sum = if is_sum { self.unwrapped(sum, width, signed) } else { sum };
        if !is_composite || self.fits(known, &sum, width, signed, side) {
            return sum;
        }
        // The terms may be read either way, and what is known of them may have a sign where the question has none.
        if !signed && width <= 64 && self.has_signed_facts(known, expr) {
            let sum = self.read(known, expr, true);
            if self.fits(known, &sum, width, signed, side) {
                return sum;
            }
        }
        self.read_as_atom(known, expr, signed)
    }

    fn read_as_atom(&mut self, known: &mut Known, expr: Expr, signed: bool) -> Linear {
        let atom = self.atom_of(expr, signed);
        self.explain(known, atom);
        Linear::atom(atom)
    }

    /// The same unless the expression is poison, so that a sum with a flag need not be shown to fit.
    pub(crate) fn flagged_reading(&mut self, known: &mut Known, expr: Expr, signed: bool, side: Side) -> Linear {
        let promise = no_wrap(signed);
        let Node::Flagged { op: Opcode::Add, flags, left, right, .. } = *self.exprs.node(expr) else {
            return self.reading(known, expr, signed, side);
        };
        let sum = flags.contains(promise).then(|| {
            let left = self.reading(known, left, signed, side);
            left.plus(1, &self.reading(known, right, signed, side))
        });
        sum.flatten().unwrap_or_else(|| self.reading(known, expr, signed, side))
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
        self.reading(known, expr, signed, Side::Exact)
    }

    /// Is a sum at least the least number of a width, and at most the most, as far as `side` asks?
    pub(super) fn fits(&self, known: &Known, sum: &Linear, width: u32, signed: bool, side: Side) -> bool {
        if width > MAX_BOUNDED_WIDTH {
            // Twice 64 bits hold the product of two 64-bit numbers, whose bound an `i128` does not.
            let is_word = |atom: Atom| {
                let (least, most) = atom.range(&self.exprs);
                least >= 0 && most <= u64::MAX.into()
            };
            let is_product = matches!(sum.terms[..], [(1, monomial)] if monomial.atoms().all(is_word));
            return !signed && width == 128 && sum.constant == 0 && is_product;
        }
        let least = -(i128::from(signed) << (width - 1));
        let most = (1 << (width - u32::from(signed))) - 1;
        let holds = |excess: Option<Linear>| excess.is_some_and(|excess| self.is_non_negative(known, &excess));
        (side == Side::Below || holds(sum.excess_over(&Linear::number(least), 0)))
            && (side == Side::Above || holds(Linear::number(most).excess_over(sum, 0)))
    }

    /// The expression as one atom. If it is not negative, both readings are the same atom.
    pub(super) fn atom_of(&self, expr: Expr, signed: bool) -> Atom {
        let expr = self.exprs.plain(expr);
        let is_non_negative = self.exprs.facts(expr).is_some_and(|facts| facts.is_non_negative());
        if signed && !is_non_negative { Atom::Signed(expr) } else { Atom::Unsigned(expr) }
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
        sum.unwrap_or_else(|| self.read_as_atom(known, expr, signed))
    }
}
