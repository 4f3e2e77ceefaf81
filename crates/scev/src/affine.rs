//! Reads an address as a start and a constant step, under a predicate if need be.

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, Opcode, low_bits};

use crate::expr::{Expr, Exprs, Node, Recurrence};

/// An expression that is `start + n * step` in iteration `n`, if `predicate` holds.
#[derive(Clone, Copy)]
pub struct Affine {
    pub start: Expr,
    pub step: Expr,
    pub predicate: Expr,
}

impl Exprs<'_> {
    /// The form of `expr` in the first `trips` iterations, a number of 64 bits. An invariant has a step of zero.
    pub fn as_affine(&mut self, expr: Expr, id: Loop, trips: Expr) -> Option<Affine> {
        let mut predicate = self.truth(true);
        if self.is_invariant(expr, id) {
            return Some(Affine { start: expr, step: self.constant(self.width(expr), 0), predicate });
        }
        let widened = self.without_wrapping(expr, id, trips, &mut predicate)?;
        let Recurrence { start, step, .. } = self.as_recurrence(widened, id)?;
        self.is_invariant(step, id).then_some(Affine { start, step, predicate })
    }

    /// Moves each extension inside its recurrence, and adds to `predicate` that the narrow one does not wrap.
    fn without_wrapping(&mut self, expr: Expr, id: Loop, trips: Expr, predicate: &mut Expr) -> Option<Expr> {
        if self.is_invariant(expr, id) || self.as_recurrence(expr, id).is_some() {
            return Some(expr);
        }
        match *self.node(self.plain(expr)) {
            Node::Cast(cast @ (Opcode::ZExt | Opcode::SExt), inner) if self.width(expr) == 64 => {
                let narrow = self.as_recurrence(inner, id)?;
                let step = self.as_signed(narrow.step).filter(|&step| step != 0)?;
                // An index that goes round a ring will most likely wrap if it is sure to go half way.
                let least_way = self.unsigned_bounds(trips).0.saturating_mul(step.unsigned_abs());
                if self.as_constant(narrow.start).is_none() && least_way > 1 << (self.width(inner) - 1) {
                    return None;
                }
                let start = self.extend(cast, narrow.start, 64);
                let stays = self.stays_in_range(cast, self.width(inner), start, step, trips);
                *predicate = self.and(*predicate, stays);
                let step = self.constant(64, step as u128);
                Some(self.recurrence(id, start, step))
            }
            Node::Sum(..) => self.rebuild(expr, |this, term| this.without_wrapping(term, id, trips, predicate)),
            _ => None,
        }
    }

    /// Do `trips` numbers from `start` on all lie among those that `cast` makes of `width` bits?
    fn stays_in_range(&mut self, cast: Opcode, width: u32, start: Expr, step: i128, trips: Expr) -> Expr {
        let least = if cast == Opcode::SExt { -(1i128 << (width - 1)) } else { 0 };
        // The narrow type has fewer than 64 bits, so nothing below wraps.
        let room = if step > 0 {
            let most = self.constant(64, (least as u128).wrapping_add(low_bits(width)));
            self.sub(most, start)
        } else {
            self.offset(start, -least)
        };
        let stride = self.constant(64, step.unsigned_abs());
        let steps = self.div(room, stride);
        let most_trips = self.offset(steps, 1);
        self.compare(IntPredicate::Ule, trips, most_trips)
    }
}
