//! Counting and reversing the bits of an integer of any width, from the patterns for 32 and 64 bits.

use phinery_ir::IntPredicate;

use super::types::padded;
use super::{Kind, Lowering, Operation, Values};
use crate::low::{Op, Ty, Value};

impl Lowering<'_> {
    pub fn count_ones(&mut self, width: u32, value: Value) -> Value {
        let clean = self.resize(value, width, padded(width));
        let mut count = self.low.int(0);
        for word in self.low.untuple(clean) {
            let ones = self.op(Operation::Ctpop, Kind::Int(padded(width).min(64)), &[word]);
            count = self.low.binary(Op::Add, Ty::I32, count, ones);
        }
        self.resize(count, 32, width)
    }

    /// Counts the zeros at the top, or at the bottom.
    pub fn count_zeros(&mut self, width: u32, mut value: Value, is_leading: bool, mut is_nonzero: bool) -> Value {
        let full = padded(width);
        // A set bit just beyond the far end stops the count at the width.
        if full != width {
            let mark = if is_leading { full - width - 1 } else { width };
            value = self.resize(value, width, full);
            if is_leading {
                value = self.binary_with(Op::Shl, full, value, (full - width).into());
            }
            if !is_nonzero {
                let mark = self.integer_of_words(full, |index| if index == mark / 64 { 1 << (mark % 64) } else { 0 });
                value = self.binary(Op::Or, full, value, mark);
                is_nonzero = true;
            }
        }
        let (plain, nonzero) = if is_leading {
            (Operation::Ctlz, Operation::CtlzNonzero)
        } else {
            (Operation::Cttz, Operation::CttzNonzero)
        };
        let mut words = self.low.untuple(value);
        if !is_leading {
            words.reverse();
        }
        // From the far end: each word that is not zero overrides those beyond it.
        let kind = Kind::Int(full.min(64));
        let mut count = self.op(if is_nonzero { nonzero } else { plain }, kind, &[words[0]]);
        for &word in &words[1..] {
            let beyond = self.low.with_constant(Op::Add, Ty::I32, count, 64);
            let own = self.op(nonzero, kind, &[word]);
            let is_zero = self.compare_with(IntPredicate::Eq, 64, word, 0);
            count = self.low.select(Ty::I32, is_zero, beyond, own);
        }
        if full <= 64 { count } else { self.resize(count, 32, width) }
    }

    /// `bswap` or `bitreverse`.
    pub fn reverse(&mut self, operation: Operation, width: u32, value: Value) -> Value {
        if let Some(direct) = self.try_op(operation, Kind::Int(width), &[value]) {
            return direct;
        }
        let full = padded(width);
        let words: Values = self
            .low
            .untuple(value)
            .into_iter()
            .rev()
            .map(|word| self.op(operation, Kind::Int(full.min(64)), &[word]))
            .collect();
        let reversed = self.of_words(&words);
        self.binary_with(Op::LShr, full, reversed, (full - width).into())
    }

    /// The low half of a product without carries.
    pub fn carryless_product(&mut self, width: u32, left: Value, right: Value) -> Value {
        let zero = self.integer(width, 0);
        let [product, ..] = self.for_each_bit(width, [zero, left, right], |lowering, [sum, left, right]| {
            let addend = lowering.select(phinery_ir::Type::int(width), lowering.low.untuple(right)[0], left, zero);
            [
                lowering.binary(Op::Xor, width, sum, addend),
                lowering.binary(Op::Add, width, left, left),
                lowering.binary_with(Op::LShr, width, right, 1),
            ]
        });
        product
    }
}
