//! The kinds of progress that are no recurrences, and the way from a test to the solver for each.
//!
//! A solver sees only a first value, a kind of step, and a test of the value itself. Whether the loop tests the value
//! before or after its step, or holds its complement, is settled here, once for all of them.

mod bits;
mod cycling;
mod scaling;

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, Opcode};

use self::cycling::Cycle;
use self::scaling::{Division, Multiplication};
use super::Limit;
use crate::Evolution;
use crate::expr::{Expr, Exprs, Node};

/// A narrower number could not hold the counts of its own bits that the solvers work with.
const MIN_WIDTH: u32 = 3;

/// A value that a loop carries from one iteration to the next.
#[derive(Clone, Copy)]
pub(crate) struct Variable {
    /// The unknown that stands for it in any one iteration.
    pub symbol: Expr,
    pub start: Expr,
    /// Its value in the following iteration, in terms of symbols.
    pub next: Expr,
}

#[derive(Clone, Copy)]
enum Progress {
    Divide(Division),
    Multiply(Multiplication),
    ClearLowestBit,
    Cycle(Cycle),
}

/// When the loop tests a value: before its step, or after it.
#[derive(Clone, Copy)]
enum Tested {
    Before,
    After,
}

/// `value predicate bound`, where the value makes progress and the bound is invariant.
#[derive(Clone, Copy)]
struct Bounded {
    predicate: IntPredicate,
    bound: Expr,
}

impl Variable {
    fn second(self, exprs: &mut Exprs<'_>) -> Expr {
        exprs.bind(self.next, &[(self.symbol, self.start)])
    }

    /// The variable that holds this one's bits flipped, under the same symbol.
    fn complement(self, exprs: &mut Exprs<'_>) -> Self {
        let flipped = exprs.not(self.symbol);
        let next = exprs.bind(self.next, &[(self.symbol, flipped)]);
        Self { symbol: self.symbol, start: exprs.not(self.start), next: exprs.not(next) }
    }

    fn progress(self, exprs: &mut Exprs<'_>, id: Loop) -> Option<Progress> {
        if exprs.width(self.symbol) < MIN_WIDTH {
            return None;
        }
        Multiplication::of(exprs, self)
            .map(Progress::Multiply)
            .or_else(|| Division::of(exprs, self).map(Progress::Divide))
            .or_else(|| bits::clears_lowest_bit(exprs, self).then_some(Progress::ClearLowestBit))
            .or_else(|| Cycle::of(exprs, self, id).map(Progress::Cycle))
    }

    /// What `after` takes for granted.
    pub fn is_regular(self, exprs: &mut Exprs<'_>, id: Loop) -> Expr {
        match self.progress(exprs, id) {
            Some(Progress::Cycle(cycle)) => cycle.holds_from(exprs, self.start),
            _ => exprs.truth(true),
        }
    }

    /// Its value after so many steps, if that has a closed form.
    pub fn after(self, exprs: &mut Exprs<'_>, steps: Expr, id: Loop) -> Option<Expr> {
        match self.progress(exprs, id)? {
            Progress::Divide(division) => division.after(exprs, self.start, steps),
            Progress::Multiply(multiplication) => multiplication.after(exprs, self.start, steps),
            Progress::Cycle(cycle) => Some(cycle.after(exprs, self.start, steps)),
            Progress::ClearLowestBit => None,
        }
    }
}

impl Evolution<'_, '_> {
    /// The limit of a test of some of these variables.
    pub(super) fn progress_limit(&mut self, stay: Expr, variables: &[Variable], id: Loop) -> Option<Limit> {
        let tested = variables.iter().copied().filter(|variable| self.exprs.mentions(stay, variable.symbol));
        let variable = match tested.collect::<Vec<_>>()[..] {
            [only] => only,
            [first, second] => return self.joint_limit(stay, first, second, id),
            _ => return None,
        };
        let limit = self.solve_either_way(stay, variable, Tested::Before, id);
        // A test of nothing but the next value is the same test of a variable that starts one step later.
        let next = self.exprs.plain(variable.next);
        let stay = as_test_of(&mut self.exprs, stay, next);
        if limit.is_some() || self.exprs.mentions_outside(stay, variable.symbol, next) {
            return limit;
        }
        let stay = self.exprs.bind(stay, &[(next, variable.symbol)]);
        self.solve_either_way(stay, variable, Tested::After, id)
    }

    fn solve_either_way(&mut self, stay: Expr, variable: Variable, tested: Tested, id: Loop) -> Option<Limit> {
        self.solve_progress(stay, variable, tested, id).or_else(|| {
            let flipped = self.exprs.not(variable.symbol);
            let stay = self.exprs.bind(stay, &[(variable.symbol, flipped)]);
            let variable = variable.complement(&mut self.exprs);
            self.solve_progress(stay, variable, tested, id)
        })
    }

    fn solve_progress(&mut self, stay: Expr, variable: Variable, tested: Tested, id: Loop) -> Option<Limit> {
        let exprs = &mut self.exprs;
        let progress = variable.progress(exprs, id)?;
        let start = match tested {
            Tested::Before => variable.start,
            Tested::After => variable.second(exprs),
        };
        let scan = bits::scan_limit(exprs, stay, Variable { start, ..variable }, progress, id);
        let limit = scan.or_else(|| {
            let test = Bounded::of(exprs, stay, variable.symbol, id)?;
            match progress {
                Progress::Divide(division) => division.limit(exprs, start, test),
                Progress::Multiply(multiplication) => multiplication.limit(exprs, start, test),
                Progress::ClearLowestBit => bits::clearing_limit(exprs, start, test),
                Progress::Cycle(cycle) => cycle.limit(exprs, variable.start, start, test),
            }
        })?;
        Some(self.with_guards(limit, id))
    }

    /// The limit of a test that keeps failing once it has failed: that a phi which only loses bits is not yet zero.
    pub(super) fn lasting_limit(&mut self, stay: Expr, variables: &[Variable], id: Loop) -> Option<Limit> {
        let exprs = &mut self.exprs;
        let variable = *variables.iter().find(|variable| exprs.mentions(stay, variable.symbol))?;
        // A shift by a counter is known to lose bits only for as long as it is tested.
        let is_phi =
            matches!(*exprs.node(variable.symbol), Node::Unknown(value, _) if self.body.op(value) == Opcode::Phi);
        // Every other kind of progress leaves zero as it is.
        let empties = !matches!(variable.progress(exprs, id)?, Progress::Cycle(_));
        let tested = [variable.symbol, exprs.plain(variable.next)];
        let is_of_zero = tested
            .into_iter()
            .any(|value| Bounded::of(exprs, stay, value, id).is_some_and(|test| test.is_not_zero(exprs)));
        if is_phi && empties && is_of_zero { self.progress_limit(stay, variables, id) } else { None }
    }

    /// The bits of two values that are shifted right alike stay side by side, so their `and`, `or` and `xor` are
    /// shifted too.
    fn joint_limit(&mut self, stay: Expr, first: Variable, second: Variable, id: Loop) -> Option<Limit> {
        let exprs = &mut self.exprs;
        let (Progress::Divide(division), Progress::Divide(other)) =
            (first.progress(exprs, id)?, second.progress(exprs, id)?)
        else {
            return None;
        };
        let width = exprs.width(first.symbol);
        if division.shift()? != other.shift()? || width != exprs.width(second.symbol) {
            return None;
        }
        let zero = exprs.constant(width, 0);
        let is_not_zero = Bounded { predicate: IntPredicate::Ne, bound: zero };
        for (a, b) in [(first.symbol, second.symbol), (first.next, second.next)] {
            for op in [Opcode::Xor, Opcode::Or, Opcode::And] {
                let joint = exprs.bitwise(op, a, b);
                if as_test_of(exprs, stay, joint) == is_not_zero.holds_of(exprs, joint) {
                    let start = exprs.bind(joint, &[(first.symbol, first.start), (second.symbol, second.start)]);
                    return division.limit(exprs, start, is_not_zero);
                }
            }
        }
        None
    }
}

/// Two sides differ exactly if their difference, or their `xor`, is not zero. That may be `value`.
fn as_test_of(exprs: &mut Exprs<'_>, test: Expr, value: Expr) -> Expr {
    let Node::Compare(IntPredicate::Ne, a, b) = *exprs.node(test) else { return test };
    if ![exprs.sub(a, b), exprs.sub(b, a), exprs.bitwise(Opcode::Xor, a, b)].contains(&value) {
        return test;
    }
    let zero = exprs.constant(exprs.width(value), 0);
    exprs.compare(IntPredicate::Ne, value, zero)
}

impl Bounded {
    fn of(exprs: &mut Exprs<'_>, test: Expr, symbol: Expr, id: Loop) -> Option<Self> {
        let Node::Compare(predicate, a, b) = *exprs.node(test) else { return None };
        let (predicate, value, bound) =
            if exprs.is_invariant(b, id) { (predicate, a, b) } else { (predicate.swapped(), b, a) };
        if !exprs.is_invariant(bound, id) || exprs.width(value) != exprs.width(symbol) {
            return None;
        }
        if exprs.plain(value) == symbol {
            return Some(Self { predicate, bound: exprs.plain(bound) });
        }
        // Flipping every bit of both sides reverses both orders.
        (exprs.not(value) == symbol).then(|| Self { predicate: predicate.swapped(), bound: exprs.not(bound) })
    }

    fn holds_of(self, exprs: &mut Exprs<'_>, value: Expr) -> Expr {
        exprs.compare(self.predicate, value, self.bound)
    }

    /// Does it say just that the value is not zero?
    fn is_not_zero(self, exprs: &Exprs<'_>) -> bool {
        matches!(
            (self.predicate, exprs.as_constant(self.bound)),
            (IntPredicate::Ne | IntPredicate::Ugt, Some(0)) | (IntPredicate::Uge, Some(1))
        )
    }
}
