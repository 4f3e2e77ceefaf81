//! Counts for a cursor that steps by one, and starts again when it comes to the end of a range.

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, Opcode, low_bits};

use super::Limit;
use crate::Evolution;
use crate::expr::{Expr, Node};

/// The numbers that a cursor goes round.
struct Ring {
    first: Expr,
    last: Expr,
    /// If this is false, the cursor does not go round them.
    is_proper: Expr,
}

impl Evolution<'_, '_> {
    /// The limit of `a != b`, where one side is a cursor or its next value, and the other is fixed.
    pub(super) fn ring_limit(&mut self, a: Expr, b: Expr, id: Loop) -> Option<Limit> {
        let (moving, goal) = if self.exprs.is_invariant(b, id) { (a, b) } else { (b, a) };
        if !self.exprs.is_invariant(goal, id) {
            return None;
        }
        let body = self.body;
        let header = self.forest.header(id);
        let moving = self.exprs.plain(moving);
        let (ring, start, is_ahead) = body.phis(header).take(crate::MAX_PHIS).find_map(|phi| {
            let (_, start, next) = self.loop_inputs(phi)?;
            let now = self.of(phi.value())?;
            let next = self.of(next)?;
            if ![now, next].contains(&moving) {
                return None;
            }
            Some((self.ring(now, next, id)?, self.of_in(start, header)?, moving == next))
        })?;
        let starts_inside = self.ring_contains(&ring, start);
        let is_reached = self.ring_contains(&ring, goal);
        let exprs = &mut self.exprs;
        let assumption = exprs.and(ring.is_proper, starts_inside);
        let is_before = exprs.compare(if is_ahead { IntPredicate::Ult } else { IntPredicate::Ule }, start, goal);
        let width = exprs.width(start);
        let minus = u128::MAX;
        let none = exprs.constant(width, 0);
        let round = exprs.sum(width, 1, &[(1, ring.last), (minus, ring.first)]);
        let detour = exprs.select(is_before, none, round);
        let count = exprs.sum(width, if is_ahead { minus } else { 0 }, &[(1, goal), (minus, start), (1, detour)]);
        let assumption = self.unless_known(assumption, id);
        let is_reached = self.unless_known(is_reached, id);
        Some(Limit { count, is_reached, assumption, is_finite: false })
    }

    fn ring_contains(&mut self, ring: &Ring, number: Expr) -> Expr {
        let above = self.exprs.compare(IntPredicate::Ule, ring.first, number);
        let below = self.exprs.compare(IntPredicate::Ule, number, ring.last);
        self.exprs.and(above, below)
    }

    fn ring(&mut self, now: Expr, next: Expr, id: Loop) -> Option<Ring> {
        let exprs = &mut self.exprs;
        let width = exprs.width(now);
        let stepped = exprs.offset(now, 1);
        let zero = exprs.constant(width, 0);
        let yes = exprs.truth(true);
        let (first, end, is_inclusive) = match *exprs.node(next) {
            Node::Remainder(dividend, size) if dividend == stepped => (zero, size, false),
            Node::Cast(Opcode::ZExt, low) => {
                let bits = exprs.width(low);
                (exprs.trunc(stepped, bits) == low).then(|| (zero, exprs.constant(width, low_bits(bits)), true))?
            }
            Node::Select(test, if_true, if_false) => {
                let (goes_on, first) = match (if_true == stepped, if_false == stepped) {
                    (true, _) => (test, if_false),
                    (_, true) => (exprs.not(test), if_true),
                    _ => return None,
                };
                let Node::Compare(predicate, a, b) = *exprs.node(goes_on) else { return None };
                let a = exprs.plain(a);
                let b = exprs.plain(b);
                let (cursor, end) =
                    if predicate == IntPredicate::Ne && exprs.is_invariant(a, id) { (b, a) } else { (a, b) };
                let is_known =
                    matches!(predicate, IntPredicate::Ne | IntPredicate::Ult) && [now, stepped].contains(&cursor);
                is_known.then_some((first, end, cursor == now))?
            }
            _ => return None,
        };
        if !exprs.is_invariant(first, id) || !exprs.is_invariant(end, id) {
            return None;
        }
        Some(match is_inclusive {
            true => Ring { first, last: end, is_proper: yes },
            false => {
                Ring { first, last: exprs.offset(end, -1), is_proper: exprs.compare(IntPredicate::Ult, zero, end) }
            }
        })
    }
}
