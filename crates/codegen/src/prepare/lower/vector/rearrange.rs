//! The intrinsics that build a vector from other lanes or from its own indices. Most are shuffles by another name.

use phinery_ir::{IntPredicate, Type};

use super::super::types::scalar_kind;
use super::super::{Lowering, Operation, Typed, Values};
use crate::low::{Op, Value};

impl Lowering<'_> {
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
