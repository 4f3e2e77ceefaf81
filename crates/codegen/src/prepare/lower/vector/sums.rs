//! The sums across lanes for which the machine has an instruction: of neighbouring products, and of bytes.

use phinery_ir::{self as ir, Intrinsic, Opcode, Row};
use phinery_x86 as x86;

use super::super::{Lowering, Operation};
use super::{Lane, Shape, Vector};
use crate::low::Value;

impl Lowering<'_> {
    /// The vector of which `value` takes the lanes from `first` on, every other one.
    fn alternate_lanes_of(&self, value: ir::Value, first: u32) -> Option<ir::Value> {
        let shuffle = self.defined_by(value, Opcode::ShuffleVector)?;
        let len = self.cx.as_vector(self.body.ty(shuffle.first()))?.len;
        self.shuffle_mask(shuffle).into_iter().eq((first..len).step_by(2).map(Some)).then(|| shuffle.first())
    }

    /// The even products of signed words plus the odd ones.
    pub(super) fn neighbouring_products(&mut self, sum: &Row) -> Option<Vector> {
        let products = self.alternate_lanes_of(sum.first(), 0)?;
        self.alternate_lanes_of(sum.second(), 1).filter(|&other| other == products)?;
        let shape =
            self.shape(sum.ty).filter(|shape| shape.lane == Lane::I32 && self.integer_lane(sum.ty).is_some())?;
        let product = *self.defined_by(products, Opcode::Mul)?;
        let (words, _) = self.narrow_operands([product.first(), product.second()], Lane::I16).filter(|each| each.1)?;
        if !x86::Op::Pmaddwd.form().is_available(shape.size, self.low.features) {
            return None;
        }
        let pairs = self.map_registers(&words.each_ref(), |lowering, pair| {
            Some(lowering.low.machine(x86::Op::Pmaddwd, shape.size, pair))
        })?;
        Some(Vector { shape, ..pairs })
    }

    /// The sum of all the lanes of `wide`, if they are zero-extended bytes.
    pub(super) fn sum_of_bytes(&mut self, wide: ir::Value) -> Option<Value> {
        let bytes = self.defined_by(wide, Opcode::ZExt)?.first();
        let result = self.integer_lane(self.body.ty(wide))?;
        self.integer_lane(self.body.ty(bytes)).filter(|&lane| lane == Lane::I8)?;
        let shape = self.shape(self.body.ty(bytes)).filter(|shape| shape.len >= 8 && shape.len.is_power_of_two())?;
        if !x86::Op::Psadbw.form().is_available(shape.size, self.low.features) {
            return None;
        }
        let operands = match self.as_distance(bytes) {
            Some(ends) => ends.map(|end| self.vector_at(end)),
            None => {
                let zeros = smallvec::smallvec![self.number(shape.kind(), 0); shape.registers()];
                [self.vector_at(bytes), Vector { shape, registers: zeros }]
            }
        };
        let sums = self.map_registers(&operands.each_ref(), |lowering, pair| {
            Some(lowering.low.machine(x86::Op::Psadbw, shape.size, pair))
        })?;
        let sums = Vector { shape: Shape { lane: Lane::I64, len: shape.len / 8, ..shape }, ..sums };
        let total = self.reduce_by_halves(Operation::Add, sums)?;
        Some(self.resize(total, 64, result.bits()))
    }

    /// The two vectors of which `value` is the greater less the smaller, without a sign.
    fn as_distance(&self, value: ir::Value) -> Option<[ir::Value; 2]> {
        let difference = self.defined_by(value, Opcode::Sub)?;
        let operands = |value: ir::Value, extreme: Intrinsic| -> Option<[ir::Value; 2]> {
            let call = Some(&self.body[value]).filter(|call| call.intrinsic() == extreme)?;
            self.body.operands_of(call)[1..].try_into().ok()
        };
        operands(difference.first(), Intrinsic::UMax)
            .filter(|&ends| operands(difference.second(), Intrinsic::UMin) == Some(ends))
    }
}
