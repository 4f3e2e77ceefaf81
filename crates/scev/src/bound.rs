//! Finds a predicate, fixed before a loop starts, under which a condition holds in all its iterations.

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, Opcode, low_bits};

use crate::Evolution;
use crate::expr::{Expr, Exprs, Node, Recurrence};
use crate::linear::{Atom, Linear, Monomial, Search};
use crate::prove::{Known, Place};

/// How many changing terms may be replaced by their bounds.
const MAX_ELIMINATIONS: u32 = 4;

impl Evolution<'_, '_> {
    /// An invariant truth value that implies `condition` at `place`. Its arithmetic is wide enough never to wrap.
    pub fn sufficient_predicate(&mut self, condition: Expr, place: Place, id: Loop) -> Option<Expr> {
        let Node::Compare(predicate @ (IntPredicate::Ult | IntPredicate::Ule), low, high) = *self.exprs.node(condition)
        else {
            return None;
        };
        if self.exprs.width(low) > 64 || !self.exprs.is_invariant(high, id) {
            return None;
        }
        let mut known = self.known_at(place, self.exprs.subjects(condition), true);
        let low = self.reading(&mut known, low, false, [true, false]);
        let high = self.reading(&mut known, high, false, [false, true]);
        let goal = high.excess_over(&low, (predicate == IntPredicate::Ult).into())?;
        let steady = self.steady_bound(&known, goal, id, MAX_ELIMINATIONS)?;
        // A test that a larger bound does not help to pass is true of trifling cases only.
        if !(high.terms.is_empty()
            || high.terms.iter().any(|term| steady.coefficient(term.1).signum() == term.0.signum()))
        {
            return None;
        }
        self.is_not_negative(&steady).filter(|&predicate| self.exprs.as_constant(predicate).is_none())
    }

    /// A sum of invariant terms that is negative whenever `goal` is.
    fn steady_bound(&self, known: &Known, goal: Linear, id: Loop, depth: u32) -> Option<Linear> {
        let changes = |term: &&(i128, Monomial)| term.1.atoms().any(|atom| !self.is_steady_atom(atom, id));
        let Some(&(coefficient, monomial)) = goal.terms.iter().find(changes) else {
            let is_hopeless =
                Linear::number(-1).plus(-1, &goal).is_none_or(|opposite| self.is_non_negative(known, &opposite));
            return (!is_hopeless).then_some(goal);
        };
        let search = Search { facts: &known.facts, exprs: &self.exprs, budget: 0 };
        let mut choices = search.eliminations(&goal, (coefficient, monomial));
        // A bound that the goal's own terms cancel against is the check restated, and says nothing new.
        choices.retain(|rest| !rest.terms.is_empty());
        let (least, most) = monomial.0.range(&self.exprs);
        if monomial.1.is_none() && (coefficient > 0 || most <= u16::MAX.into()) {
            choices.extend(goal.substitute(monomial.0, &Linear::number(if coefficient > 0 { least } else { most })));
        }
        choices.into_iter().take(4).find_map(|rest| self.steady_bound(known, rest, id, depth.checked_sub(1)?))
    }

    /// The positive terms against the negative ones, in the narrowest width that holds either side.
    fn is_not_negative(&mut self, sum: &Linear) -> Option<Expr> {
        let most = |sign: i128| {
            let bound = |monomial: Monomial| {
                monomial
                    .atoms()
                    .try_fold(1u128, |all, atom| all.checked_mul(self.exprs.unsigned_bounds(unsigned(atom)?).1))
            };
            let mut terms = sum.terms.iter().filter(|term| term.0.signum() == sign);
            terms.try_fold((sum.constant * sign).max(0) as u128, |all, term| {
                all.checked_add(bound(term.1)?.checked_mul(term.0.unsigned_abs())?)
            })
        };
        let width = if most(1)?.max(most(-1)?) <= u64::MAX.into() { 64 } else { Exprs::MAX_WIDTH };
        let [positive, negative] = [1, -1].map(|sign: i128| {
            let mut parts = Vec::new();
            for &(coefficient, monomial) in sum.terms.iter().filter(|term| term.0.signum() == sign) {
                let factors: Vec<Expr> =
                    monomial.atoms().filter_map(unsigned).map(|factor| self.widened(factor, width)).collect();
                parts.extend(
                    factors
                        .into_iter()
                        .reduce(|a, b| self.exprs.mul(a, b))
                        .map(|product| (coefficient.unsigned_abs(), product)),
                );
            }
            self.exprs.sum(width, (sum.constant * sign).max(0) as u128, &parts)
        });
        Some(self.exprs.compare(IntPredicate::Ule, negative, positive))
    }

    fn widened(&mut self, expr: Expr, width: u32) -> Expr {
        if self.exprs.width(expr) > width {
            self.exprs.trunc(expr, width)
        } else {
            self.exprs.extend(Opcode::ZExt, expr, width)
        }
    }

    /// The start and the length of the addresses that accesses of `size` bytes at `pointer` may touch until the loop
    /// has taken `count` back edges, and a truth value without which that length may have wrapped.
    pub fn swept(&mut self, pointer: Expr, size: u64, id: Loop, count: Expr) -> Option<((Expr, Expr), Expr)> {
        let width = self.exprs.width(pointer);
        let exprs = &mut self.exprs;
        let Recurrence { start: first, step, .. } =
            exprs.as_recurrence(pointer, id).filter(|_| exprs.width(count) <= width)?;
        let step = exprs.as_signed(step)?;
        let count = exprs.resize(count, width);
        let most = exprs.constant(width, low_bits(width).checked_sub(size.into())? / step.unsigned_abs());
        let start = exprs.sum(width, 0, &[(1, first), (step.min(0) as u128, count)]);
        let len = exprs.sum(width, size.into(), &[(step.unsigned_abs(), count)]);
        Some(((start, len), exprs.compare(IntPredicate::Ule, count, most)))
    }

    /// An invariant truth value that implies that two ranges of addresses, each from `start` for `len` bytes, are apart.
    pub fn are_apart(&mut self, (first, first_len): (Expr, Expr), (second, second_len): (Expr, Expr)) -> Expr {
        // On the circle of addresses, each starts no nearer to the other than that one is long. Nothing here can wrap.
        let ahead = self.exprs.sub(second, first);
        let behind = self.exprs.sub(first, second);
        let clears_first = self.exprs.compare(IntPredicate::Uge, ahead, first_len);
        let clears_second = self.exprs.compare(IntPredicate::Uge, behind, second_len);
        self.exprs.and(clears_first, clears_second)
    }
}

fn unsigned(atom: Atom) -> Option<Expr> {
    if let Atom::Unsigned(expr) = atom { Some(expr) } else { None }
}
