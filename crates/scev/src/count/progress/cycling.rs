//! Counts for adding one modulo any number: a cursor that starts again when it comes to the end of a range.

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, Opcode, low_bits};

use super::{Bounded, Variable};
use crate::count::Limit;
use crate::expr::{Expr, Exprs, Node};

/// The numbers that a cursor goes round.
#[derive(Clone, Copy)]
pub(super) struct Cycle {
    first: Expr,
    last: Expr,
    /// If this is false, the cursor does not go round them.
    is_proper: Expr,
}

impl Cycle {
    pub fn of(exprs: &mut Exprs<'_>, variable: Variable, id: Loop) -> Option<Self> {
        let now = variable.symbol;
        let width = exprs.width(now);
        let stepped = exprs.offset(now, 1);
        let zero = exprs.constant(width, 0);
        let cycle = match exprs.node(variable.next).clone() {
            Node::Remainder(dividend, size) if dividend == stepped => Self::up_to(exprs, zero, size),
            Node::Cast(Opcode::ZExt, low) if exprs.trunc(stepped, exprs.width(low)) == low => {
                let last = exprs.constant(width, low_bits(exprs.width(low)));
                Self::through(exprs, zero, last)
            }
            Node::Select(goes_on, more, first) if more == stepped => Self::chosen(exprs, now, goes_on, first)?,
            Node::Select(turns, first, more) if more == stepped => {
                let goes_on = exprs.not(turns);
                Self::chosen(exprs, now, goes_on, first)?
            }
            _ => return None,
        };
        (exprs.is_invariant(cycle.first, id) && exprs.is_invariant(cycle.last, id)).then_some(cycle)
    }

    /// The cursor steps if `goes_on`, and else becomes `first`.
    fn chosen(exprs: &mut Exprs<'_>, now: Expr, goes_on: Expr, first: Expr) -> Option<Self> {
        let Node::Compare(predicate @ (IntPredicate::Ne | IntPredicate::Ult), a, b) = *exprs.node(goes_on) else {
            return None;
        };
        let is_swapped = predicate == IntPredicate::Ne && !exprs.mentions(a, now);
        let [cursor, end] = if is_swapped { [b, a] } else { [a, b] }.map(|side| exprs.plain(side));
        if cursor == now {
            return Some(Self::through(exprs, first, end));
        }
        (cursor == exprs.offset(now, 1)).then(|| Self::up_to(exprs, first, end))
    }

    fn through(exprs: &mut Exprs<'_>, first: Expr, last: Expr) -> Self {
        Self { first, last, is_proper: exprs.truth(true) }
    }

    fn up_to(exprs: &mut Exprs<'_>, first: Expr, end: Expr) -> Self {
        let zero = exprs.constant(exprs.width(end), 0);
        Self { first, last: exprs.offset(end, -1), is_proper: exprs.compare(IntPredicate::Ult, zero, end) }
    }

    fn contains(self, exprs: &mut Exprs<'_>, number: Expr) -> Expr {
        let above = exprs.compare(IntPredicate::Ule, self.first, number);
        let below = exprs.compare(IntPredicate::Ule, number, self.last);
        exprs.and(above, below)
    }

    /// Does a cursor that starts here go round the cycle?
    pub fn holds_from(self, exprs: &mut Exprs<'_>, start: Expr) -> Expr {
        let is_inside = self.contains(exprs, start);
        exprs.and(self.is_proper, is_inside)
    }

    pub fn after(self, exprs: &mut Exprs<'_>, start: Expr, steps: Expr) -> Expr {
        let width = exprs.width(start);
        let wide = width.max(exprs.width(steps));
        let steps = exprs.resize(steps, wide);
        let span = exprs.sub(self.last, self.first);
        let span = exprs.resize(span, wide);
        // The size wraps only if the cycle has all the numbers, and then no count is more than one round.
        let size = exprs.offset(span, 1);
        let is_first_round = exprs.compare(IntPredicate::Ule, steps, span);
        let beyond_rounds = exprs.rem(steps, size);
        let rest = exprs.select(is_first_round, steps, beyond_rounds);
        let rest = exprs.resize(rest, width);
        let room = exprs.sub(self.last, start);
        let turns = exprs.compare(IntPredicate::Ult, room, rest);
        let straight = exprs.add(start, rest);
        let turned = exprs.sum(width, u128::MAX, &[(1, self.first), (1, rest), (u128::MAX, room)]);
        exprs.select(turns, turned, straight)
    }

    /// The cursor is first tested at `start`. That is in the cycle if `origin` is, which is it or the value before.
    pub fn limit(self, exprs: &mut Exprs<'_>, origin: Expr, start: Expr, test: Bounded) -> Option<Limit> {
        let Bounded { predicate: IntPredicate::Ne, bound: goal } = test else { return None };
        let width = exprs.width(start);
        let is_before = exprs.compare(IntPredicate::Ule, start, goal);
        let none = exprs.constant(width, 0);
        let round = exprs.sum(width, 1, &[(1, self.last), (u128::MAX, self.first)]);
        let detour = exprs.select(is_before, none, round);
        Some(Limit {
            count: exprs.sum(width, 0, &[(1, goal), (u128::MAX, start), (1, detour)]),
            is_reached: self.contains(exprs, goal),
            assumption: self.holds_from(exprs, origin),
            is_finite: false,
        })
    }
}
