//! Finds a predicate, fixed before a loop starts, under which a condition holds in all its iterations.

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, Opcode, low_bits};

use crate::Evolution;
use crate::expr::{Expr, Exprs, Node, Recurrence};
use crate::linear::{Atom, Linear, Monomial, Search};
use crate::prove::{Known, Place};

/// How many changing terms may be replaced by their bounds.
const MAX_ELIMINATIONS: u32 = 4;
/// An index whose bits allow no more than this may well be meant for a table that is so long.
const MAX_TABLE_INDEX: i128 = 1 << 24;

impl Evolution<'_, '_> {
    /// An invariant truth value that implies `condition` at `place`, unless that is poison.
    /// Its arithmetic is wide enough never to wrap.
    pub fn sufficient_predicate(&mut self, condition: Expr, place: Place, id: Loop) -> Option<Expr> {
        if let Some(parts) = self.exprs.conjuncts(condition) {
            let mut predicate = self.exprs.truth(true);
            for part in parts {
                if !self.is_known(part, place) {
                    let own = self.sufficient_predicate(part, place, id)?;
                    predicate = self.exprs.and(predicate, own);
                }
            }
            return Some(predicate);
        }
        let Node::Compare(predicate, low, high) = *self.exprs.node(condition) else { return None };
        let has_fixed_side =
            self.exprs.is_invariant(high, id) || predicate.is_signed() && self.exprs.is_invariant(low, id);
        if predicate.is_equality() || self.exprs.width(low) > 64 || !has_fixed_side {
            return None;
        }
        let mut known = self.known_at(place, self.exprs.subjects(condition), true);
        self.learn_signed_lemmas(&mut known, condition);
        self.bounding_predicate(&mut known, condition, id)
            .or_else(|| self.counted_predicate(known, condition, place, id))
    }

    /// The same for a loop whose own test bounds it only under a predicate, which becomes part of the result.
    fn counted_predicate(&mut self, mut known: Known, condition: Expr, place: Place, id: Loop) -> Option<Expr> {
        let latch = self.common_latch(id)?;
        let count = self.count_by_exits(id);
        let own_test = count.exits.iter().filter(|exit| exit.edge.from == latch && place != Place::In(latch));
        let limit = own_test.flat_map(|exit| &exit.limits).find(|limit| !limit.is_sure(&self.exprs))?;
        let is_counted = self.exprs.and(limit.assumption, limit.is_reached);
        self.learn(&mut known, is_counted);
        let count = self.simplify(&mut known, limit.count);
        self.learn_count(&mut known, id, count);
        if self.follows(&mut known, condition) {
            return Some(is_counted);
        }
        let is_bounded = self.bounding_predicate(&mut known, condition, id)?;
        Some(self.exprs.and(is_counted, is_bounded))
    }

    fn bounding_predicate(&mut self, known: &mut Known, comparison: Expr, id: Loop) -> Option<Expr> {
        let Node::Compare(predicate, low, high) = *self.exprs.node(comparison) else { return None };
        let has_fixed_top = self.exprs.is_invariant(high, id);
        let low = self.flagged_reading(known, low, predicate.is_signed(), [true, false]);
        let high = self.flagged_reading(known, high, predicate.is_signed(), [false, true]);
        let goal = high.excess_over(&low, (!predicate.holds_when_equal()).into())?;
        let steady = self.steady_bound(known, goal, id, MAX_ELIMINATIONS)?;
        // A test that a larger bound does not help to pass is true of trifling cases only.
        let helps = |term: &(i128, Monomial)| steady.coefficient(term.1).signum() == term.0.signum();
        if has_fixed_top && !high.terms.is_empty() && !high.terms.iter().any(helps) {
            return None;
        }
        let has_sign = steady.atoms().any(|atom| matches!(atom, Atom::Signed(_)));
        let predicate = if has_sign { self.is_not_negative_signed(&steady) } else { self.is_not_negative(&steady) };
        predicate.filter(|&predicate| self.exprs.as_constant(predicate).is_none())
    }

    /// A sum of invariant terms that is negative whenever `goal` is.
    fn steady_bound(&self, known: &Known, goal: Linear, id: Loop, depth: u32) -> Option<Linear> {
        let changes = |term: &&(i128, Monomial)| term.1.atoms().any(|atom| !self.is_steady_atom(atom, id));
        let Some(&(coefficient, monomial)) = goal.terms.iter().find(changes) else {
            let is_hopeless =
                Linear::number(-1).plus(-1, &goal).is_none_or(|opposite| self.is_non_negative(known, &opposite));
            return (!is_hopeless).then_some(goal);
        };
        let search = Search::new(&known.facts, &self.exprs, 0);
        let mut choices = search.eliminations(&goal, (coefficient, monomial));
        // A bound that the goal's own terms cancel against is the check restated, and says nothing new.
        choices.retain(|rest| !rest.terms.is_empty());
        let (least, most) = monomial.0.range(&self.exprs);
        if monomial.1.is_none() && (coefficient > 0 && least >= 0 || coefficient < 0 && most <= MAX_TABLE_INDEX) {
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

    /// The whole sum against zero, in the narrowest width that holds it with its sign.
    fn is_not_negative_signed(&mut self, sum: &Linear) -> Option<Expr> {
        let magnitude = |atom: Atom| {
            let (least, most) = atom.range(&self.exprs);
            least.unsigned_abs().max(most.unsigned_abs())
        };
        let most = sum.terms.iter().try_fold(sum.constant.unsigned_abs(), |all, &(coefficient, monomial)| {
            let term =
                monomial.atoms().try_fold(coefficient.unsigned_abs(), |all, atom| all.checked_mul(magnitude(atom)));
            all.checked_add(term?)
        })?;
        let width = [64, Exprs::MAX_WIDTH].into_iter().find(|&width| most < low_bits(width - 1))?;
        let mut parts = Vec::new();
        for &(coefficient, monomial) in &sum.terms {
            let mut product = self.exprs.constant(width, 1);
            for atom in monomial.atoms() {
                let factor = match atom {
                    Atom::Signed(expr) if self.exprs.width(expr) <= width => {
                        self.exprs.extend(Opcode::SExt, expr, width)
                    }
                    Atom::Signed(expr) | Atom::Unsigned(expr) => self.widened(expr, width),
                    Atom::Iteration(_) => return None,
                };
                product = self.exprs.mul(product, factor);
            }
            parts.push((coefficient as u128, product));
        }
        let total = self.exprs.sum(width, sum.constant as u128, &parts);
        let zero = self.exprs.constant(width, 0);
        Some(self.exprs.compare(IntPredicate::Sle, zero, total))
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
