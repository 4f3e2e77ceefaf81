//! Turns a condition into a conjunction of plain tests, by ruling out its cases.
//!
//! A choice, a minimum or a truth value inside a test splits it in two. If the test cannot hold on one side, it is the
//! other side's condition, and whatever is left of the test there. Each step keeps the meaning under what is known.

use phinery_analysis::Loop;
use smallvec::SmallVec;

use crate::Evolution;
use crate::expr::{Expr, Exprs, Node};
use crate::prove::Known;

/// How many tests are split for one condition, and in how many ways each is tried.
const MAX_SPLITS: u32 = 8;
const MAX_CASES: usize = 6;

impl Evolution<'_, '_> {
    /// An expression that equals `expr` wherever `known` holds.
    pub(crate) fn simplify(&mut self, known: &mut Known, expr: Expr) -> Expr {
        let expr = self.exprs.plain(expr);
        let operands = match self.exprs.node(expr) {
            Node::Constant(_) | Node::Recurrence { .. } => return expr,
            node => node.operands(),
        };
        if self.exprs.width(expr) == 1
            && let Some(truth) = known.truth_of(&mut self.exprs, expr)
        {
            return self.exprs.truth(truth);
        }
        let operands: SmallVec<[Expr; 3]> = operands.into_iter().map(|each| self.simplify(known, each)).collect();
        let expr = self.exprs.with_operands(expr, &operands);
        match *self.exprs.node(expr) {
            Node::Compare(..) => self.settle(known, expr).map_or(expr, |truth| self.exprs.truth(truth)),
            Node::Extreme(kind, a, b) if self.exprs.width(expr) > 1 => {
                let mut is_chosen = |one, other| {
                    let comes_first = self.exprs.compare(kind.predicate(), one, other);
                    self.follows(known, comes_first)
                };
                [(a, b), (b, a)].into_iter().find(|&(one, other)| is_chosen(one, other)).map_or(expr, |pair| pair.0)
            }
            _ => expr,
        }
    }

    /// The answer of a comparison, if the prover has one and may still be asked.
    fn settle(&mut self, known: &mut Known, comparison: Expr) -> Option<bool> {
        self.settlements_left = self.settlements_left.checked_sub(1)?;
        let opposite = self.exprs.not(comparison);
        let mut holds = |test| {
            let is_apart =
                known.alike(&mut self.exprs, test).iter().any(|(predicate, ..)| !predicate.holds_when_equal());
            is_apart || self.follows(known, test)
        };
        [(true, comparison), (false, opposite)].into_iter().find(|&(_, test)| holds(test)).map(|(truth, _)| truth)
    }

    /// Tests that all hold exactly if `condition` does, given `known`, which learns them.
    pub(super) fn conjunction(&mut self, known: &mut Known, condition: Expr, id: Loop) -> Vec<Expr> {
        let mut tests = Vec::new();
        let mut pending = vec![condition];
        let mut postponed = Vec::new();
        let mut splits = 0;
        // The small tests go first, since they are the ones that decide the cases of the large.
        let turn = |exprs: &Exprs<'_>, postponed: &[Expr], test| (postponed.contains(&test), exprs.size(test));
        while let Some(first) = (0..pending.len()).min_by_key(|&at| turn(&self.exprs, &postponed, pending[at])) {
            let written = pending.remove(first);
            if let Some(parts) = self.exprs.conjuncts(written) {
                pending.extend(parts);
                continue;
            }
            let test = self.simplify(known, written);
            if let Some(truth) = self.exprs.as_constant(test) {
                if truth == 0 {
                    return vec![test];
                }
            } else if let Some(parts) = self.exprs.conjuncts(test) {
                pending.extend(parts);
            } else if splits < MAX_SPLITS
                && self.settlements_left > 0
                && let Some(case) = self.only_case(known, test)
            {
                splits += 1;
                pending.extend([case, test]);
            } else if !pending.is_empty() && !postponed.contains(&written) && !self.exprs.cases_in(test).is_empty() {
                postponed.push(test);
                pending.push(test);
            } else {
                let plain = self.exprs.without_overflow_test(test, id);
                let plain = self.as_strict_order(known, plain, id);
                self.learn(known, plain);
                known.note(test);
                tests.push(plain);
            }
        }
        // The order of two sides may only have been learnt after the test that they differ.
        tests.into_iter().map(|test| self.as_strict_order(known, test, id)).collect()
    }

    /// A condition within `test` without which it is false.
    fn only_case(&mut self, known: &Known, test: Expr) -> Option<Expr> {
        for case in self.exprs.cases_in(test).into_iter().take(MAX_CASES) {
            let opposite = self.exprs.not(case);
            for (needed, ruled_out) in [(case, opposite), (opposite, case)] {
                let mut otherwise = known.clone();
                self.learn(&mut otherwise, ruled_out);
                let rest = self.simplify(&mut otherwise, test);
                if self.exprs.as_constant(rest) == Some(0) {
                    return Some(needed);
                }
            }
        }
        None
    }

    /// `known` with all of `tests`.
    pub(super) fn assuming(&mut self, known: &Known, tests: &[Expr]) -> Known {
        let mut known = known.clone();
        // One test may show that a side of an earlier one does not wrap.
        tests.iter().chain(tests).for_each(|&test| self.learn(&mut known, test));
        known
    }
}

impl Exprs<'_> {
    pub(super) fn all(&mut self, tests: &[Expr]) -> Expr {
        let yes = self.truth(true);
        tests.iter().fold(yes, |all, &test| self.and(all, test))
    }

    /// The other conditions that `test` depends on, the innermost first.
    fn cases_in(&mut self, test: Expr) -> Vec<Expr> {
        let mut cases = Vec::new();
        self.collect_cases(test, &mut cases);
        cases.retain(|&case| case != test && self.not(case) != test);
        cases
    }

    fn collect_cases(&mut self, expr: Expr, cases: &mut Vec<Expr>) {
        let node = self.node(self.plain(expr)).clone();
        node.operands().into_iter().for_each(|operand| self.collect_cases(operand, cases));
        let case = match node {
            Node::Extreme(kind, a, b) if self.width(expr) > 1 => self.compare(kind.predicate(), a, b),
            Node::Compare(..) | Node::Unknown(..) | Node::Cast(..) if self.width(expr) == 1 => expr,
            _ => return,
        };
        if !cases.contains(&case) {
            cases.push(case);
        }
    }
}
