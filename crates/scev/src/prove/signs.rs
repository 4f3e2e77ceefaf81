//! The facts that tie a number's two readings together: with a sign, and without.

use phinery_ir::{IntPredicate, low_bits, sign_extend};

use super::Known;
use crate::Evolution;
use crate::expr::{Expr, Node};
use crate::linear::{Atom, Linear, Search};

/// How many sums are tried to show that a number is not negative.
const MAX_SIGN_STEPS: u32 = 6;

impl Evolution<'_, '_> {
    /// Has a number that `expr` speaks of been read with a sign?
    pub(super) fn has_signed_facts(&self, known: &Known, expr: Expr) -> bool {
        let subjects = self.exprs.subjects(expr);
        known
            .explained
            .iter()
            .any(|&atom| matches!(atom, Atom::Signed(read) if self.exprs.subjects(read).meet(subjects)))
    }

    /// The readings of a number that is known to lie in the lower half are equal.
    pub(super) fn link_signs(&self, known: &mut Known) {
        for position in 0..known.explained.len() {
            let Atom::Signed(expr) = known.explained[position] else { continue };
            let width = self.exprs.width(expr);
            if width > 64 || !known.explained.contains(&Atom::Unsigned(expr)) || known.linked.contains(&expr) {
                continue;
            }
            let signed = Linear::atom(Atom::Signed(expr));
            let unsigned = Linear::atom(Atom::Unsigned(expr));
            let headroom = Linear::number((1 << (width - 1)) - 1).excess_over(&unsigned, 0);
            let holds = |goal: &Linear| Search::new(&known.facts, &self.exprs, MAX_SIGN_STEPS).proves(goal);
            if holds(&signed) || headroom.as_ref().is_some_and(holds) {
                known.linked.push(expr);
                known.add(signed.excess_over(&unsigned, 0));
                known.add(unsigned.excess_over(&signed, 0));
            }
        }
    }

    /// `x + c < k` is how one comparison says that `x` is in a range. That is two bounds in each order in which the
    /// range does not wrap.
    pub(super) fn learn_range(&mut self, known: &mut Known, predicate: IntPredicate, a: Expr, b: Expr) {
        let width = self.exprs.width(a);
        let gap = u128::from(!predicate.holds_when_equal());
        let (shifted, first, last) = match (predicate, self.exprs.as_constant(a), self.exprs.as_constant(b)) {
            (IntPredicate::Ult | IntPredicate::Ule, None, Some(most)) => (a, 0, most.wrapping_sub(gap)),
            (IntPredicate::Ult | IntPredicate::Ule, Some(least), None) => (b, least.wrapping_add(gap), low_bits(width)),
            _ => return,
        };
        let Node::Sum(offset @ 1.., ref terms) = *self.exprs.node(self.exprs.plain(shifted)) else { return };
        let [(1, value)] = terms[..] else { return };
        if width > 64 {
            return;
        }
        for signed in [false, true] {
            let number = |bits: u128| {
                let bits = bits.wrapping_sub(offset) & low_bits(width);
                if signed { sign_extend(bits, width) } else { bits as i128 }
            };
            if number(first) <= number(last) {
                let value = self.exact(known, value, signed);
                known.add(value.excess_over(&Linear::number(number(first)), 0));
                known.add(Linear::number(number(last)).excess_over(&value, 0));
            }
        }
    }
}
