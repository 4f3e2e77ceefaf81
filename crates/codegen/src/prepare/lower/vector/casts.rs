//! Casts of whole vectors, which change how many registers the lanes take.

use phinery_ir::{Flags, Opcode, Row, Type};
use phinery_x86::{self as x86, Features, Size};

use super::super::{Kind, Lowering, Operation, Typed, Values};
use super::{Lane, Shape, Vector};
use crate::low::{Ty, Value};

/// The instruction that widens the first lanes of a register or of memory.
pub fn widening(from: Lane, to: Lane, is_signed: bool) -> x86::Op {
    use x86::Op::*;
    let pair = match (from.bits(), to.bits()) {
        (8, 16) => [Pmovzxbw, Pmovsxbw],
        (8, 32) => [Pmovzxbd, Pmovsxbd],
        (8, _) => [Pmovzxbq, Pmovsxbq],
        (16, 32) => [Pmovzxwd, Pmovsxwd],
        (16, _) => [Pmovzxwq, Pmovsxwq],
        _ => [Pmovzxdq, Pmovsxdq],
    };
    pair[usize::from(is_signed)]
}

impl Lowering<'_> {
    pub(super) fn vector_cast(&mut self, row: &Row, source: Typed) -> Option<Vector> {
        let to = self.shape(row.ty)?;
        let vector = self.vector(source);
        let from = vector.shape.lane;
        let is_signed = matches!(row.op, Opcode::SExt | Opcode::SiToFp | Opcode::FpToSi);
        if self.is_mask(row.ty) {
            return (row.op == Opcode::Trunc).then(|| self.mask_of_low_bits(vector));
        }
        let involves_floats = [source.ty, row.ty].iter().any(|&ty| self.cx.lane_type(ty).is_float());
        if involves_floats && (self.arithmetic_shape(row.ty).is_none() || self.arithmetic_shape(source.ty).is_none()) {
            return None;
        }
        if self.is_mask(source.ty) {
            let mask = self.resize_mask(vector, to.lane);
            return if is_signed { Some(mask) } else { Some(self.with_uniform(Operation::And, &mask, 1)) };
        }
        match row.op {
            Opcode::FpExt => Some(self.doubled_by(x86::Op::Cvtps2pd, &vector)),
            Opcode::FpTrunc => Some(self.halved_by(x86::Op::Cvtpd2ps, &vector, Lane::F32)),
            Opcode::SiToFp | Opcode::UiToFp if from != Lane::I64 => {
                let is_signed = is_signed || row.flags.contains(Flags::NNEG) || from != Lane::I32;
                let numbers = self.extend_lanes(vector, Lane::I32, row.op == Opcode::SiToFp);
                if to.lane == Lane::F64 {
                    return is_signed.then(|| self.doubled_by(x86::Op::Cvtdq2pd, &numbers));
                }
                self.try_vector_op(
                    if is_signed { Operation::Sitofp } else { Operation::Uitofp },
                    &[&Vector { shape: to, ..numbers }],
                )
            }
            Opcode::FpToSi | Opcode::FpToUi if to.lane != Lane::I64 => {
                let fits_signed = is_signed || to.lane != Lane::I32;
                let numbers = match from {
                    Lane::F32 if fits_signed => self.vector_op(Operation::Fptosi, &[&vector]),
                    Lane::F32 if !self.low.is_strict => self.vector_op(Operation::Fptoui, &[&vector]),
                    Lane::F64 if fits_signed => self.halved_by(x86::Op::Cvttpd2dq, &vector, Lane::I32),
                    _ => return None,
                };
                let numbers = Vector { shape: self.shape_of(Lane::I32, to.len), ..numbers };
                Some(self.narrow_lanes(
                    numbers,
                    to.lane,
                    if is_signed { Operation::PackSigned } else { Operation::PackUnsigned },
                ))
            }
            _ if involves_floats => None,
            _ if to.lane.bits() >= from.bits() => Some(self.extend_lanes(vector, to.lane, is_signed)),
            _ if row.flags.contains(Flags::NUW) => Some(self.narrow_lanes(vector, to.lane, Operation::PackUnsigned)),
            _ if row.flags.contains(Flags::NSW) => Some(self.narrow_lanes(vector, to.lane, Operation::PackSigned)),
            _ => Some(self.narrow_lanes(vector, to.lane, Operation::Pack)),
        }
    }

    fn with_uniform(&mut self, operation: Operation, vector: &Vector, number: i64) -> Vector {
        let kind = vector.shape.kind();
        Vector {
            shape: vector.shape,
            registers: vector
                .registers
                .iter()
                .map(|&register| self.op_with(operation, kind, register, number))
                .collect(),
        }
    }

    /// The mask of the lanes whose lowest bit is set.
    pub fn mask_of_low_bits(&mut self, vector: Vector) -> Vector {
        let bits = self.with_uniform(Operation::And, &vector, 1);
        self.with_uniform(Operation::Eq, &bits, 1)
    }

    /// The same mask in lanes as wide as `lane`.
    pub fn resize_mask(&mut self, mask: Vector, lane: Lane) -> Vector {
        let lane = lane.as_integer();
        let mut mask = Vector { shape: Shape { lane: mask.shape.lane.as_integer(), ..mask.shape }, ..mask };
        if mask.shape.lane == lane {
            return mask;
        }
        if mask.registers.iter().all(|&register| self.low[register].is_leaf() && self.low.as_bytes(register).is_some())
        {
            let bits: Values = (0..mask.shape.len).map(|index| self.lane_of(&mask, index)).collect();
            let lanes: Values = bits.into_iter().map(|bit| self.sign_extend(bit, 1, lane.bits())).collect();
            return self.build_vector(self.shape_of(lane, mask.shape.len), &lanes);
        }
        // Zipping a mask with itself widens it.
        while !self.low.has(Features::SSE4_1) && mask.shape.lane.bits() < lane.bits() {
            mask = self.zipped(&mask, |_, register| register);
        }
        if lane.bits() < mask.shape.lane.bits() {
            self.narrow_lanes(mask, lane, Operation::PackSigned)
        } else {
            self.extend_lanes(mask, lane, true)
        }
    }

    /// Lanes of twice the width, whose high halves come from what `above` makes of each register. It is for SSE alone.
    fn zipped(&mut self, vector: &Vector, above: impl Fn(&mut Self, Value) -> Value) -> Vector {
        let shape = self.shape_of(Lane::of_bits(2 * vector.shape.lane.bits()), vector.shape.len);
        let register = |index: usize| {
            let source = vector.registers[index / 2];
            let high = above(self, source);
            self.op([Operation::ZipLow, Operation::ZipHigh][index % 2], vector.shape.kind(), &[source, high])
        };
        Vector { shape, registers: (0..shape.registers()).map(register).collect() }
    }

    pub(super) fn extend_lanes(&mut self, mut vector: Vector, to: Lane, is_signed: bool) -> Vector {
        let from = vector.shape.lane;
        if from.bits() < to.bits() && self.low.has(Features::SSE4_1) {
            let ratio = to.bytes() / from.bytes();
            return self.widened(widening(from, to, is_signed), to, vector.shape.len, |lowering, offset, _| {
                lowering.window(&vector, offset / ratio, Size::Xmm)
            });
        }
        // The sign is spread by zipping a lane with itself, and shifting it down again. There is no such shift for 64 bits.
        let shifted = if is_signed { to.bits().min(32) } else { 0 };
        while vector.shape.lane.bits() < shifted {
            vector = self.zipped(&vector, |_, register| register);
        }
        if shifted > from.bits() {
            vector = self.with_uniform(Operation::Ashr, &vector, (shifted - from.bits()).into());
        }
        while vector.shape.lane.bits() < to.bits() {
            let kind = vector.shape.kind();
            vector = self.zipped(&vector, |lowering, register| {
                if is_signed { lowering.op(Operation::Sign, kind, &[register]) } else { lowering.low.zero(Ty::V128) }
            });
        }
        vector
    }

    /// Makes each register by `op`, from what `source` gives for its offset and size.
    pub(super) fn widened(
        &mut self,
        op: x86::Op,
        lane: Lane,
        len: u32,
        mut source: impl FnMut(&mut Self, u32, Size) -> Value,
    ) -> Vector {
        let shape = self.shape_of(lane, len);
        let size = if op.form().is_available(shape.size, self.low.features) { shape.size } else { Size::Xmm };
        let mut part = |lowering: &mut Self, offset: u32| {
            if offset >= shape.bytes() {
                return lowering.low.undefined(Ty::V128);
            }
            let source = source(lowering, offset, size);
            lowering.low.machine(op, size, &[source])
        };
        let register = |offset: u32| {
            let low = part(self, offset);
            if size == shape.size {
                return low;
            }
            let high = part(self, offset + 16);
            self.join(low, high)
        };
        Vector { shape, registers: (0..shape.bytes()).step_by(shape.size.bytes().into()).map(register).collect() }
    }

    fn doubled_by(&mut self, op: x86::Op, vector: &Vector) -> Vector {
        self.widened(op, Lane::F64, vector.shape.len, |lowering, offset, _| {
            lowering.window(vector, offset / 2, Size::Xmm)
        })
    }

    /// `op` turns each register into half a one.
    fn halved_by(&mut self, op: x86::Op, vector: &Vector, lane: Lane) -> Vector {
        let halves: Values =
            vector.registers.iter().map(|&register| self.low.machine(op, vector.shape.size, &[register])).collect();
        let join = |pair: &[Value]| match *pair {
            [low, high] if vector.shape.size == Size::Ymm => self.join(low, high),
            [low, high] => self.exact(x86::Op::Unpcklpd, Size::Xmm, &[low, high], 0),
            _ => pair[0],
        };
        let registers = halves.chunks(2).map(join).collect();
        Vector { shape: self.shape_of(lane, vector.shape.len), registers }
    }

    /// Truncates, by one of the `pack` operations.
    pub(super) fn narrow_lanes(&mut self, mut vector: Vector, to: Lane, mut pack: Operation) -> Vector {
        if pack == Operation::Pack
            && vector.registers.len() == 1
            && to.bits() < vector.shape.lane.bits()
            && self.has_byte_shuffles()
            && vector.shape.size == Size::Xmm
        {
            let ratio = vector.shape.lane.bytes() / to.bytes();
            let narrow = Vector { shape: self.shape_of(to, vector.shape.len * ratio), registers: vector.registers };
            let mask: Vec<Option<u32>> = (0..vector.shape.len).map(|index| Some(index * ratio)).collect();
            return self.shuffle_vectors(&[narrow], &mask);
        }
        while vector.shape.lane.bits() > to.bits() {
            let from = vector.shape.lane;
            if pack == Operation::Pack && from != Lane::I64 && to == Lane::I8 {
                vector = self.with_uniform(Operation::And, &vector, 0xff);
                pack = Operation::PackUnsigned;
            }
            // What will fit in a byte fits in a signed word on the way.
            let step = if pack == Operation::PackUnsigned && from == Lane::I32 && to == Lane::I8 {
                Operation::PackSigned
            } else {
                pack
            };
            vector = self.packed(&vector, step);
        }
        vector
    }

    /// Lanes of half the width.
    pub(super) fn packed(&mut self, vector: &Vector, pack: Operation) -> Vector {
        let shape = self.shape_of(Lane::of_bits(vector.shape.lane.bits() / 2), vector.shape.len);
        let size = if self.low.has(Features::AVX2) { shape.size } else { Size::Xmm };
        let bytes = u32::from(size.bytes());
        let part = |offset: u32| {
            let low = self.window(vector, 2 * offset, size);
            let high = self.window(vector, 2 * offset + bytes, size);
            let high = if self.low.is_undefined(high) { low } else { high };
            let packed = self.op(pack, Kind::Lanes(vector.shape.lane, size), &[low, high]);
            // Each 128 bits are packed by themselves, which leaves the middle quarters exchanged.
            if size == Size::Ymm { self.exact(x86::Op::Vpermq, size, &[packed], 0xd8) } else { packed }
        };
        let mut registers: Values = (0..shape.bytes()).step_by(bytes as usize).map(part).collect();
        if size != shape.size {
            registers = registers
                .chunks(2)
                .map(|pair| if let [low, high] = *pair { self.join(low, high) } else { pair[0] })
                .collect();
        }
        Vector { shape, registers }
    }

    pub(super) fn integer_lane(&self, ty: Type) -> Option<Lane> {
        self.shape(ty).map(|shape| shape.lane).filter(|_| self.cx.lane_type(ty).is_int() && !self.is_mask(ty))
    }
}
