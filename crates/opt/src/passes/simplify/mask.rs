//! Vectors whose lanes are all ones or all zeros, which is how the processors' intrinsics pass a comparison's result.
//!
//! The code generator finds its instruction for a mask only once the truth values meet their user directly.

use phinery_ir::{IntPredicate, Opcode, Row, Type, Value};

use super::walk::Simplifier;

impl Simplifier<'_> {
    /// The truth values that `mask` was widened from.
    fn truths_of(&self, mask: Value) -> Option<Value> {
        let truths = Some(&self.body[mask]).filter(|mask| mask.op == Opcode::SExt)?.first();
        (self.cx.lane_type(self.body.ty(truths)) == Type::I1).then_some(truths)
    }

    /// For an operation with a vector as its result.
    pub(super) fn look_through_mask(&mut self, row: &Row) -> Option<Value> {
        let source = &self.body[row.first()];
        match row.op {
            Opcode::Freeze => {
                let truths = self.truths_of(row.first())?;
                let frozen = self.emit_op(Opcode::Freeze, self.body.ty(truths), &[truths]);
                Some(self.emit_op(Opcode::SExt, row.ty, &[frozen]))
            }
            Opcode::ICmp if self.body.op(row.second()) == Opcode::Null => self
                .truths_of(row.first())
                .filter(|_| matches!(row.int_predicate(), IntPredicate::Slt | IntPredicate::Ne)),
            // No shift to the right changes the lowest bit of a mask.
            Opcode::Trunc if self.cx.lane_type(row.ty) == Type::I1 => self
                .truths_of(if matches!(source.op, Opcode::LShr | Opcode::AShr) { source.first() } else { row.first() }),
            _ => None,
        }
    }
}
