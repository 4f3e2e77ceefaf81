//! Finds a predicate, fixed before a loop starts, under which a condition holds in all its iterations.

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, low_bits};

use crate::Evolution;
use crate::expr::{Expr, Exprs, Node};
use crate::linear::{Atom, Linear, Monomial, Search};
use crate::prove::{Known, Place, Side};

/// How many changing terms may be replaced by their bounds.
const MAX_ELIMINATIONS: u32 = 4;
/// How many bounds are tried for each.
const MAX_CHOICES: usize = 4;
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

    /// An invariant truth value that implies `comparison`, made by putting bounds in place of what the loop changes.
    fn bounding_predicate(&mut self, known: &mut Known, comparison: Expr, id: Loop) -> Option<Expr> {
        let Node::Compare(predicate, low, high) = *self.exprs.node(comparison) else { return None };
        let has_fixed_top = self.exprs.is_invariant(high, id);
        let low = self.flagged_reading(known, low, predicate.is_signed(), Side::Above);
        let high = self.flagged_reading(known, high, predicate.is_signed(), Side::Below);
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
        choices.into_iter().take(MAX_CHOICES).find_map(|rest| self.steady_bound(known, rest, id, depth.checked_sub(1)?))
    }

    /// The positive terms against the negative ones, in the narrowest width that holds either side.
    fn is_not_negative(&mut self, sum: &Linear) -> Option<Expr> {
        let most = self.most_of_side(sum, 1)?.max(self.most_of_side(sum, -1)?);
        let width = if most <= u64::MAX.into() { 64 } else { Exprs::MAX_WIDTH };
        let positive = self.side_of(sum, 1, width);
        let negative = self.side_of(sum, -1, width);
        Some(self.exprs.compare(IntPredicate::Ule, negative, positive))
    }

    /// The most that the magnitudes of the terms with this `sign` add up to, if all their atoms are unsigned.
    fn most_of_side(&self, sum: &Linear, sign: i128) -> Option<u128> {
        let mut most = (sum.constant * sign).max(0) as u128;
        for &(coefficient, monomial) in sum.terms.iter().filter(|term| term.0.signum() == sign) {
            let times = |all: u128, atom| all.checked_mul(self.exprs.unsigned_bounds(unsigned(atom)?).1);
            let product = monomial.atoms().try_fold(1, times)?;
            most = most.checked_add(product.checked_mul(coefficient.unsigned_abs())?)?;
        }
        Some(most)
    }

    /// What those magnitudes add up to, in a `width` that holds it.
    fn side_of(&mut self, sum: &Linear, sign: i128, width: u32) -> Expr {
        let mut parts = Vec::new();
        for &(coefficient, monomial) in sum.terms.iter().filter(|term| term.0.signum() == sign) {
            let factors: Vec<Expr> =
                monomial.atoms().filter_map(unsigned).map(|factor| self.exprs.resize(factor, width)).collect();
            let product = factors.into_iter().reduce(|a, b| self.exprs.mul(a, b));
            parts.extend(product.map(|product| (coefficient.unsigned_abs(), product)));
        }
        self.exprs.sum(width, (sum.constant * sign).max(0) as u128, &parts)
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
                    Atom::Signed(expr) => self.exprs.resize_signed(expr, width),
                    Atom::Unsigned(expr) => self.exprs.resize(expr, width),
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
}

fn unsigned(atom: Atom) -> Option<Expr> {
    if let Atom::Unsigned(expr) = atom { Some(expr) } else { None }
}
