//! Reductions of a vector to a scalar.

use phinery_ir::{Flags, IntPredicate, Intrinsic};
use phinery_x86::{self as x86, Size};

use super::super::types::scalar_kind;
use super::super::{Kind, Lowering, Operation, Typed};
use super::{Lane, Vector};
use crate::low::Value;

impl Lowering<'_> {
    /// `llvm.vector.reduce.NAME`. A sum or a product of floats goes in order, unless the call has `reassoc`.
    pub(super) fn reduce(&mut self, name: &str, operands: &[Typed]) -> Option<Value> {
        let (&source, start) = operands.split_last()?;
        let element = self.cx.lane_type(source.ty);
        if self.is_mask(source.ty) {
            return self.reduce_mask(name, source);
        }
        let call = self.body.insts(self.block)[self.position];
        if self.body[call].intrinsic() == Intrinsic::ReduceAdd
            && let Some(sum) = self.sum_of_bytes(self.body.call_args(self.cx, call)[0])
        {
            return Some(sum);
        }
        let name = match name {
            "fmax" => "maxnum",
            "fmin" => "minnum",
            "fmaximum" | "fminimum" => &name[1..],
            _ => name,
        };
        let operation = Operation::from_name(name)?;
        let is_ordered = !start.is_empty() && !self.body[call].flags.contains(Flags::REASSOC);
        let by_halves = self.arithmetic_shape(source.ty).filter(|shape| shape.len.is_power_of_two() && !is_ordered);
        let lanes = match by_halves.and_then(|_| self.reduce_by_halves(operation, self.vector(source))) {
            Some(whole) => smallvec::smallvec![whole],
            None => self.lanes(source),
        };
        let combine = |left, right| match scalar_kind(element) {
            Kind::Float(format) => self.float_arithmetic(name, Some(operation), format, &[left, right]),
            kind => self.op(operation, kind, &[left, right]),
        };
        start.iter().map(|start| start.value).chain(lanes).reduce(combine)
    }

    pub(super) fn reduce_by_halves(&mut self, operation: Operation, vector: Vector) -> Option<Value> {
        let Vector { shape, mut registers } = vector;
        while registers.len() > 1 {
            registers =
                registers.chunks(2).map(|pair| self.try_op(operation, shape.kind(), pair)).collect::<Option<_>>()?;
        }
        let kind = Kind::Lanes(shape.lane, Size::Xmm);
        let mut register = registers[0];
        if shape.size == Size::Ymm {
            let halves = [self.low_half(register), self.high_half(register)];
            register = self.try_op(operation, kind, &halves)?;
        }
        let mut lane = shape.lane;
        let mut bytes = shape.bytes().min(16);
        if operation == Operation::Add && lane == Lane::I8 && bytes >= 8 {
            let zero = self.number(kind, 0);
            register = self.low.machine(x86::Op::Psadbw, Size::Xmm, &[register, zero]);
            lane = Lane::I64;
        }
        while bytes > lane.bytes() {
            bytes /= 2;
            let rest = self.shift_down(register, bytes);
            register = self.try_op(operation, kind, &[register, rest])?;
        }
        Some(self.extract_lane(register, shape.lane, 0))
    }

    fn reduce_mask(&mut self, name: &str, mask: Typed) -> Option<Value> {
        let len = self.cx.as_vector(mask.ty)?.len;
        let bits = self.vector_to_bits(mask);
        Some(match name {
            "or" | "umax" | "smin" => self.compare_with(IntPredicate::Ne, len, bits, 0),
            "and" | "mul" | "umin" | "smax" => self.compare_with(IntPredicate::Eq, len, bits, -1),
            _ => {
                let count = self.count_ones(len, bits);
                self.resize(count, len, 1)
            }
        })
    }
}
