//! The addresses that a loop sweeps, and a test at run time that two such ranges do not overlap.

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, low_bits};

use crate::Evolution;
use crate::expr::{Expr, Recurrence};

impl Evolution<'_, '_> {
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
        // A pointer that falls has its lowest address last.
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
