//! The facts that an atom's own definition gives: a quotient is at most its dividend, an iteration at most the count.

use phinery_analysis::Loop;
use phinery_ir::Opcode;

use super::{Known, MAX_FACTS, Side};
use crate::Evolution;
use crate::expr::{Expr, Extreme, Node};
use crate::linear::{Atom, Linear};

/// How many of a loop's limits bound its iteration.
const MAX_LIMITS: usize = 4;
/// How many atoms are explained. One leads to the next before it adds a fact, so this bounds the recursion.
const MAX_EXPLAINED: usize = 256;

impl Evolution<'_, '_> {
    /// Adds the facts of an atom, unless `known` has them.
    pub(super) fn explain(&mut self, known: &mut Known, atom: Atom) {
        if known.explained.contains(&atom) || known.facts.len() >= MAX_FACTS || known.explained.len() >= MAX_EXPLAINED {
            return;
        }
        known.explained.push(atom);
        let (expr, signed) = match atom {
            Atom::Iteration(id) => return self.explain_iteration(known, id),
            Atom::Unsigned(expr) => (expr, false),
            Atom::Signed(expr) => (expr, true),
        };
        let own = Linear::atom(atom);
        match *self.exprs.node(expr) {
            Node::Quotient(a, b) if !signed => self.explain_quotient(known, &own, a, b),
            Node::Remainder(a, b) if !signed => self.explain_remainder(known, &own, a, b),
            // An unsigned atom also stands for the signed reading of what is not negative.
            Node::Extreme(kind, a, b)
                if kind.predicate().is_signed() == signed || !signed && self.atom_of(expr, true) == atom =>
            {
                self.explain_extreme(known, &own, kind, a, b)
            }
            // A mask takes bits away. Each operand is read as the block of the `and` sees it.
            Node::Unknown(value, Some(home)) if !signed && self.body.op(value) == Opcode::And => {
                let row = self.body[value];
                let facts = [row.first(), row.second()].map(|operand| {
                    let operand = self.of_in(operand, home).filter(|&operand| self.is_visible(operand, known))?;
                    self.reading(known, operand, false, Side::Above).excess_over(&own, 0)
                });
                known.add(facts.into_iter().flatten());
            }
            Node::Unknown(value, _) if !signed && known.uses_lemmas => self.learn_lemmas(known, value, false),
            _ => {}
        }
    }

    /// What is left of the dividend is not negative, and is less than a constant divisor.
    fn explain_quotient(&mut self, known: &mut Known, quotient: &Linear, dividend: Expr, divisor: Expr) {
        let dividend = self.exact(known, dividend, false);
        let constant = self.exprs.as_constant(divisor).and_then(|divisor| i128::try_from(divisor).ok());
        if constant.is_none() {
            let multiple = self.exact(known, divisor, false).times(quotient);
            known.add(multiple.and_then(|multiple| dividend.excess_over(&multiple, 0)));
        }
        // Any other divisor counts as at least one.
        let rest = dividend.plus(-constant.unwrap_or(1), quotient);
        let is_short =
            constant.zip(rest.as_ref()).and_then(|(divisor, rest)| Linear::number(divisor).excess_over(rest, 1));
        known.add([rest, is_short].into_iter().flatten());
    }

    /// It is at most the dividend, and less than the divisor unless both are zero.
    fn explain_remainder(&mut self, known: &mut Known, remainder: &Linear, dividend: Expr, divisor: Expr) {
        let dividend = self.exact(known, dividend, false);
        let divisor = self.exact(known, divisor, false);
        let is_positive =
            divisor.excess_over(&Linear::default(), 1).is_some_and(|excess| self.is_non_negative(known, &excess));
        let facts = [dividend.excess_over(remainder, 0), divisor.excess_over(remainder, is_positive.into())];
        known.add(facts.into_iter().flatten());
    }

    /// It bounds both operands, and equals one that is known to be chosen.
    fn explain_extreme(&mut self, known: &mut Known, extreme: &Linear, kind: Extreme, a: Expr, b: Expr) {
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
        let chosen = [(&a, &b), (&b, &a)].into_iter().find(is_chosen).and_then(|(one, _)| beyond(extreme, one));
        known.add(chosen);
        known.add([beyond(&a, extreme), beyond(&b, extreme)].into_iter().flatten());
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
        let most = self.reading(known, count, false, Side::Above);
        known.add(most.excess_over(&Linear::atom(Atom::Iteration(id)), 0));
    }
}
