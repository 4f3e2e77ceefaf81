//! Sums over the integers, which never wrap, and a bounded search for a proof that one is not negative.

use phinery_analysis::Loop;
use smallvec::SmallVec;

use crate::expr::{Expr, Exprs, Node};

/// How many facts one proof may chain, in each attempt.
const CHAINS: [u32; 3] = [2, 3, 5];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Atom {
    Unsigned(Expr),
    Signed(Expr),
    /// How many back edges of the loop have been taken.
    Iteration(Loop),
}

impl Atom {
    /// The least and the most that it can be. The ends of `i128` stand for no bound.
    pub fn range(self, exprs: &Exprs<'_>) -> (i128, i128) {
        match self {
            Self::Iteration(_) => (0, i128::MAX),
            Self::Signed(expr) => exprs
                .facts(expr)
                .map_or((i128::MIN, i128::MAX), |facts| (facts.range.smin().into(), facts.range.smax().into())),
            Self::Unsigned(expr) => {
                let (low, high) = exprs.unsigned_bounds(expr);
                (low.try_into().unwrap_or(0), high.try_into().unwrap_or(i128::MAX))
            }
        }
    }
}

/// An atom, or the product of two.
#[derive(Clone, Copy, Eq, Debug)]
pub struct Monomial(pub Atom, pub Option<Atom>);

impl PartialEq for Monomial {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 && self.1 == other.1 || self.1 == Some(other.0) && other.1 == Some(self.0)
    }
}

impl Monomial {
    pub fn atoms(self) -> impl Iterator<Item = Atom> {
        [self.0].into_iter().chain(self.1)
    }
}

/// `checked_mul`, which is slow at this width and is seldom needed.
#[inline]
fn product(number: i128, factor: i128) -> Option<i128> {
    match factor {
        1 => Some(number),
        -1 => number.checked_neg(),
        _ => number.checked_mul(factor),
    }
}

/// Operations give `None` where a coefficient would overflow.
#[derive(Clone, Default, PartialEq, Debug)]
pub struct Linear {
    pub constant: i128,
    /// Each has a coefficient that is not zero.
    pub terms: SmallVec<[(i128, Monomial); 3]>,
}

impl Linear {
    pub fn number(constant: i128) -> Self {
        Self { constant, terms: SmallVec::new() }
    }

    pub fn atom(atom: Atom) -> Self {
        Self { constant: 0, terms: smallvec::smallvec![(1, Monomial(atom, None))] }
    }

    /// `self + factor * other`.
    pub fn plus(mut self, factor: i128, other: &Self) -> Option<Self> {
        self.constant = self.constant.checked_add(product(other.constant, factor)?)?;
        for &(coefficient, monomial) in &other.terms {
            let added = product(coefficient, factor)?;
            match self.terms.iter_mut().find(|term| term.1 == monomial) {
                Some(term) => term.0 = term.0.checked_add(added)?,
                None => self.terms.push((added, monomial)),
            }
        }
        self.terms.retain(|term| term.0 != 0);
        Some(self)
    }

    /// `self - other - gap`, which is not negative if `self` is at least `gap` more.
    pub fn excess_over(&self, other: &Self, gap: i128) -> Option<Self> {
        let mut excess = self.clone().plus(-1, other)?;
        excess.constant = excess.constant.checked_sub(gap)?;
        Some(excess)
    }

    /// `None` too if a term would have more than two atoms.
    pub fn times(&self, other: &Self) -> Option<Self> {
        let mut product = Self::default().plus(self.constant, other)?;
        for &(coefficient, Monomial(atom, second)) in &self.terms {
            let pair = |&(factor, Monomial(with, third)): &(i128, Monomial)| {
                second.or(third).is_none().then_some((factor, Monomial(atom, Some(with))))
            };
            let mut terms: SmallVec<_> = other.terms.iter().map(pair).collect::<Option<_>>()?;
            terms.push((other.constant, Monomial(atom, second)));
            product = product.plus(coefficient, &Self { constant: 0, terms })?;
        }
        Some(product)
    }

    pub fn coefficient(&self, monomial: Monomial) -> i128 {
        self.terms.iter().find(|term| term.1 == monomial).map_or(0, |term| term.0)
    }

    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.terms.iter().flat_map(|term| term.1.atoms())
    }

    /// With `value` for an atom that is in no product.
    pub fn substitute(&self, atom: Atom, value: &Self) -> Option<Self> {
        let factor = self.coefficient(Monomial(atom, None));
        self.clone()
            .plus(-factor, &Self::atom(atom))
            .filter(|rest| rest.atoms().all(|each| each != atom))?
            .plus(factor, value)
    }
}

/// A search in the manner of Fourier and Motzkin: it subtracts facts from a goal until what is left is evident.
pub struct Search<'a> {
    /// Sums that are known not to be negative.
    facts: &'a [Linear],
    exprs: &'a Exprs<'a>,
    /// How many more sums may be tried.
    budget: u32,
    was_cut_short: bool,
}

impl<'a> Search<'a> {
    pub fn new(facts: &'a [Linear], exprs: &'a Exprs<'a>, budget: u32) -> Self {
        Self { facts, exprs, budget, was_cut_short: false }
    }

    fn monomial_range(&self, Monomial(first, second): Monomial) -> (i128, i128) {
        let Some(second) = second else { return first.range(self.exprs) };
        let (low, high) = first.range(self.exprs);
        let (other_low, other_high) = second.range(self.exprs);
        let corners = [
            low.saturating_mul(other_low),
            low.saturating_mul(other_high),
            high.saturating_mul(other_low),
            high.saturating_mul(other_high),
        ];
        (corners.into_iter().fold(i128::MAX, i128::min), corners.into_iter().fold(i128::MIN, i128::max))
    }

    /// The least that a term can be, if it has a bound.
    fn least(&self, (coefficient, monomial): (i128, Monomial)) -> Option<i128> {
        let (low, high) = self.monomial_range(monomial);
        let bound = if coefficient > 0 { low } else { high };
        if bound == i128::MAX || bound == i128::MIN { None } else { product(bound, coefficient) }
    }

    /// Do the ranges of its atoms alone keep the sum from being negative?
    pub fn is_evident(&self, goal: &Linear) -> bool {
        goal.terms
            .iter()
            .try_fold(goal.constant, |sum, &term| sum.checked_add(self.least(term)?))
            .is_some_and(|least| least >= 0)
    }

    pub fn proves(&mut self, goal: &Linear) -> bool {
        for depth in CHAINS {
            self.was_cut_short = false;
            let is_proved = self.proves_within(goal, depth);
            // A longer chain helps only where a shorter one could have gone on.
            if is_proved || !self.was_cut_short {
                return is_proved;
            }
        }
        false
    }

    /// Is there a fact with which `eliminations` might cancel the term?
    fn can_cancel(&self, (coefficient, monomial): (i128, Monomial)) -> bool {
        monomial.1.is_some()
            || self.facts.iter().any(|fact| fact.coefficient(monomial).signum() == coefficient.signum())
    }

    /// Does the sum stay negative even if each term that some fact speaks of is at its greatest?
    fn is_hopeless(&self, goal: &Linear) -> bool {
        let best = |&(coefficient, monomial): &(i128, Monomial)| match self.can_cancel((coefficient, monomial)) {
            true => self.least((coefficient.checked_neg()?, monomial))?.checked_neg(),
            false => self.least((coefficient, monomial)),
        };
        goal.terms.iter().try_fold(goal.constant, |sum, term| sum.checked_add(best(term)?)).is_some_and(|best| best < 0)
    }

    fn proves_within(&mut self, goal: &Linear, depth: u32) -> bool {
        if self.is_evident(goal) {
            return true;
        }
        if self.budget == 0 || self.is_hopeless(goal) {
            return false;
        }
        if depth == 0 {
            self.was_cut_short = true;
            return false;
        }
        self.budget -= 1;
        // The term that pulls the sum down the most has to go. If none does, any may be raised.
        // A quotient says most when it goes before what it is made of.
        let is_quotient =
            |atom| matches!(atom, Atom::Unsigned(expr) if matches!(self.exprs.node(expr), Node::Quotient(..)));
        let pulling = goal.terms.iter().map(|&term| (self.least(term), term)).filter(|&(least, _)| least < Some(0));
        let worst = pulling.min_by_key(|&(least, term)| (!is_quotient(term.1.0), least)).map(|(_, term)| term);
        let mut candidates = goal
            .terms
            .iter()
            .copied()
            .filter(|term| worst.is_none_or(|worst| worst.1 == term.1 || term.0 > 0 && depth <= 2));
        candidates.any(|term| self.eliminations(goal, term).iter().any(|rest| self.proves_within(rest, depth - 1)))
    }

    /// Sums without `term` whose being non-negative shows that of `goal`, from the newest facts first.
    pub fn eliminations(&self, goal: &Linear, (coefficient, monomial): (i128, Monomial)) -> SmallVec<[Linear; 4]> {
        let cancel = |fact: &Linear| {
            let own = Some(fact.coefficient(monomial)).filter(|own| own.signum() == coefficient.signum())?;
            // A whole number is not negative if a multiple of it is more than minus that multiple.
            let (scale, times) = if coefficient % own == 0 {
                (1, coefficient / own)
            } else {
                (own.checked_abs()?, coefficient.checked_abs()?)
            };
            Linear::number(scale - 1).plus(scale, goal)?.plus(-times, fact)
        };
        let mut found: SmallVec<[Linear; 4]> = self.facts.iter().rev().filter_map(cancel).collect();
        // A fact about one factor of a product stays true when it is multiplied by the other, if that is not negative.
        if let Monomial(first, Some(second)) = monomial {
            for (bounded, factor) in
                [(first, second), (second, first)].into_iter().filter(|&(_, factor)| factor.range(self.exprs).0 >= 0)
            {
                let about = self.facts.iter().rev().filter(|fact| fact.coefficient(Monomial(bounded, None)) != 0);
                found.extend(about.filter_map(|fact| cancel(&fact.times(&Linear::atom(factor))?)));
            }
        }
        found
    }
}
