//! Reductions, and the intrinsics that only move lanes about.

use phinery_ir::{IntPredicate, Intrinsic, Type};
use phinery_x86::{self as x86, Size};

use super::super::types::scalar_kind;
use super::super::{Kind, Lowering, Operation, Typed, Values};
use super::{Lane, Vector};
use crate::low::{Op, Value};

impl Lowering<'_> {
    /// `llvm.vector.reduce.NAME`. A sum or a product of floats goes in order, unless `self.may_reassociate`.
    pub(super) fn reduce(&mut self, name: &str, operands: &[Typed]) -> Option<Value> {
        let (&source, start) = operands.split_last()?;
        let element = self.cx.lane_type(source.ty);
        if self.is_mask(source.ty) {
            return self.reduce_mask(name, source);
        }
        let call = self.body.insts(self.block)[self.position];
        if self.body[call].intrinsic() == Intrinsic::ReduceAdd
            && let Some(sum) = self.sum_of_bytes(self.body.operands(call)[1])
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
        let is_ordered = !start.is_empty() && !self.may_reassociate();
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

    fn may_reassociate(&self) -> bool {
        self.body[self.body.insts(self.block)[self.position]].flags.contains(phinery_ir::Flags::REASSOC)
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

    /// The intrinsics that build a vector from other lanes or from its own indices.
    pub(super) fn rearrange(&mut self, name: &str, ty: Type, operands: &[Typed]) -> Option<Value> {
        let len_of = |ty| self.cx.as_vector(ty).map(|vector| vector.len);
        let number = |index: usize| self.low.constant(operands.get(index)?.value).map(|number| number as u32);
        let count = operands.len() as u32;
        let len = len_of(ty).unwrap_or(0);
        let mask: Vec<u32> = match name.trim_end_matches(|letter: char| letter.is_ascii_digit()) {
            "vector.reverse" => (0..len).rev().collect(),
            "vector.extract" => (number(1)?..).take(len as usize).collect(),
            "vector.splice.left" => (number(2)?..).take(len as usize).collect(),
            "vector.splice.right" => (len.checked_sub(number(2)?)?..).take(len as usize).collect(),
            "vector.interleave" => (0..len).map(|index| index % count * (len / count) + index / count).collect(),
            "vector.insert" => {
                let inserted = number(2)?..number(2)? + len_of(operands[1].ty)?;
                (0..len)
                    .map(|index| if inserted.contains(&index) { len + index - inserted.start } else { index })
                    .collect()
            }
            "vector.deinterleave" => {
                let members: Vec<Type> = self.member_types(ty).collect();
                let member = |(&member, first): (&Type, u32)| {
                    let mask: Vec<Option<u32>> = (first..)
                        .step_by(members.len())
                        .take(self.cx.member_count(member).unwrap_or(0) as usize)
                        .map(Some)
                        .collect();
                    self.shuffle(member, operands, &mask)
                };
                let vectors: Values = members.iter().zip(0..).map(member).collect();
                return Some(self.low.tuple(&vectors));
            }
            "stepvector" => {
                let lanes: Values =
                    (0..len).map(|index| self.typed_int(self.cx.lane_type(ty), index.into()).value).collect();
                return Some(self.vector_of(ty, &lanes));
            }
            "get.active.lane.mask" => {
                let kind = scalar_kind(operands[0].ty);
                let left = self.op(Operation::UsubSat, kind, &[operands[1].value, operands[0].value]);
                let left = self.resize(left, kind.bits(), kind.bits().max(32));
                let lanes: Values = (0..len)
                    .map(|index| self.compare_with(IntPredicate::Ugt, kind.bits().max(32), left, index.into()))
                    .collect();
                return Some(self.vector_of(ty, &lanes));
            }
            "experimental.cttz.elts" if self.is_mask(operands[0].ty) => {
                let len = len_of(operands[0].ty)?;
                let bits = self.vector_to_bits(operands[0]);
                let zeros = self.count_zeros(len, bits, false, false);
                return Some(self.resize(zeros, len, ty.int_width()?));
            }
            "vector.partial.reduce.add" => {
                let width = self.cx.lane_type(ty).int_width()?;
                let mut sums = self.lanes(operands[0]);
                for (index, lane) in self.lanes(operands[1]).into_iter().enumerate() {
                    sums[index % len as usize] = self.binary(Op::Add, width, sums[index % len as usize], lane);
                }
                return Some(self.vector_of(ty, &sums));
            }
            _ => return None,
        };
        let sources: Vec<Typed> = operands.iter().copied().filter(|operand| operand.ty.is_vector()).collect();
        Some(self.shuffle(ty, &sources, &mask.into_iter().map(Some).collect::<Vec<_>>()))
    }
}
