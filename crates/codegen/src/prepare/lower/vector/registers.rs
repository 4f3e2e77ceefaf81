//! Single vector registers: constants, halves, lanes going in and out, and what folds before any pattern is tried.

use phinery_ir::{Flags, Opcode};
use phinery_x86::{self as x86, Features, Size};

use super::super::{Kind, Lowering, Operation, Values};
use super::{Lane, Vector};
use crate::low::{Op, Ty, Value, above, of_bytes};

impl Lowering<'_> {
    /// A constant with these bits in every lane.
    pub fn uniform_lanes(&mut self, lane: Lane, size: Size, bits: u64) -> Value {
        let bytes: [u8; 32] = std::array::from_fn(|index| (bits >> (8 * (index as u32 % lane.bytes()))) as u8);
        self.low.bytes(Ty::of_size(size), &bytes[..size.bytes().into()])
    }

    /// The bits in every lane of a constant.
    pub fn uniform(&self, value: Value, lane: Lane, size: Size) -> Option<u64> {
        let bytes = self.low.as_bytes(value)?;
        let mut lanes = bytes[..size.bytes().into()].chunks(lane.bytes() as usize);
        let first = lanes.next()?;
        lanes.all(|other| other == first).then(|| of_bytes(first))
    }

    /// The operand of an `xor` with all ones.
    fn complemented(&self, value: Value, size: Size) -> Option<Value> {
        let node = &self.low[value];
        let is_xor = matches!(node.op, Op::Machine(x86::Op::Pxor | x86::Op::Xorps, own) if own == size);
        (is_xor && self.uniform(node.args[1], Lane::I8, size) == Some(0xff)).then_some(node.args[0])
    }

    /// The operations on lanes that are built in, and those that their operands make simpler.
    pub fn simplified_lanes(
        &mut self,
        operation: Operation,
        lane: Lane,
        size: Size,
        operands: &[Value],
    ) -> Option<Value> {
        use Operation::*;
        let kind = Kind::Lanes(lane, size);
        let ones = !above(lane.bits());
        let known = |index: usize| self.uniform(*operands.get(index)?, lane, size);
        let [left, right, third] = [known(0), known(1), known(2)];
        let first = operands[0];
        match (operation, left, right) {
            (Uniform, ..) => left.map(|bits| self.low.int(bits)),
            (Splat, ..) => Some(self.splat(lane, size, first)),
            (Urem, ..) => self.divide(Opcode::URem, Flags::NONE, kind, first, operands[1]),
            (Add | Sub | Mul | And | Or | Xor | Shl | Lshr, Some(left), Some(right)) => {
                let scalars = [left, right].map(|bits| self.low.int(bits));
                let folded = self.op(operation, Kind::Int(lane.bits()), &scalars);
                Some(self.splat(lane.as_integer(), size, folded))
            }
            (Add | Mul | And | Or | Xor, Some(_), None) => self.try_op(operation, kind, &[operands[1], first]),
            (Add | Sub | Or | Xor | Shl | Lshr | Ashr, _, Some(0)) => Some(first),
            (Mul, _, Some(factor)) if factor.is_power_of_two() => {
                Some(self.op_with(Shl, kind, first, factor.ilog2().into()))
            }
            (Shl, _, Some(1)) => self.try_op(Add, kind, &[first, first]),
            (And, _, Some(bits)) if bits == 0 || bits == ones => Some(if bits == 0 { operands[1] } else { first }),
            (Xor, _, Some(bits)) if bits == ones => self.complemented(first, size),
            (And, ..) => (0..2).find_map(|index| {
                self.try_op(Andn, kind, &[self.complemented(operands[index], size)?, operands[1 - index]])
            }),
            (Select, ..) => match (self.complemented(first, size), right, third) {
                (Some(inverse), ..) => self.try_op(Select, kind, &[inverse, operands[2], operands[1]]),
                (_, _, Some(0)) => self.try_op(And, kind, &operands[..2]),
                (_, Some(0), _) => self.try_op(Andn, kind, &[first, operands[2]]),
                (_, Some(bits), _) if bits == ones => self.try_op(Or, kind, &[first, operands[2]]),
                _ => None,
            },
            _ => None,
        }
    }

    /// AVX has only the bitwise operations on 256 bits of integers, and broadcasts only from memory.
    pub fn must_halve(&self, operation: Operation, kind: Kind) -> bool {
        use Operation::*;
        let is_integer = matches!(kind, Kind::Lanes(lane, _) if !lane.is_float());
        !self.low.has(Features::AVX2)
            && (operation == Broadcast || is_integer && !matches!(operation, And | Andn | Or | Xor | Not | Uniform))
    }

    pub fn in_halves(&mut self, operation: Operation, kind: Kind, operands: &[Value]) -> Option<Value> {
        let Kind::Lanes(lane, _) = kind else { return None };
        let highs: Values = operands
            .iter()
            .map(|&operand| if self.low[operand].ty.is_integer() { operand } else { self.high_half(operand) })
            .collect();
        let lows: Values = operands.iter().map(|&operand| self.low_half(operand)).collect();
        let low = self.try_op(operation, Kind::Lanes(lane, Size::Xmm), &lows)?;
        let high = if operation == Operation::Broadcast {
            low
        } else {
            self.try_op(operation, Kind::Lanes(lane, Size::Xmm), &highs)?
        };
        if operation == Operation::SignBits {
            let high = self.low.with_constant(Op::Shl, Ty::I32, high, (16 / lane.bytes()).into());
            return Some(self.low.binary(Op::Or, Ty::I32, low, high));
        }
        Some(self.join(low, high))
    }

    /// The halves of a register that was made from them.
    pub fn joined_halves(&self, value: Value) -> Option<[Value; 2]> {
        let node = &self.low[value];
        matches!(node.op, Op::Machine(x86::Op::Vinsertf128 | x86::Op::Vinserti128, _))
            .then_some([node.args[0], node.args[1]])
    }

    pub fn low_half(&mut self, value: Value) -> Value {
        match self.low.as_bytes(value).filter(|_| self.low[value].ty == Ty::V256) {
            Some(bytes) => self.low.bytes(Ty::V128, &bytes[..16]),
            None => self.joined_halves(value).map_or(value, |halves| halves[0]),
        }
    }

    pub fn high_half(&mut self, value: Value) -> Value {
        if let Some(bytes) = self.low.as_bytes(value) {
            return self.low.bytes(Ty::V128, &bytes[16..]);
        }
        // A narrower value stands for a register whose high half may be anything.
        if self.low[value].ty != Ty::V256 || self.low.is_undefined(value) {
            return self.low.undefined(Ty::V128);
        }
        let op = if self.low.has(Features::AVX2) { x86::Op::Vextracti128 } else { x86::Op::Vextractf128 };
        self.joined_halves(value).map_or_else(|| self.exact(op, Size::Ymm, &[value], 1), |halves| halves[1])
    }

    /// A register of 256 bits from two of 128.
    pub fn join(&mut self, low: Value, high: Value) -> Value {
        if let (Some(low), Some(high)) = (self.low.as_bytes(low), self.low.as_bytes(high)) {
            return self.low.bytes(Ty::V256, &[&low[..16], &high[..16]].concat());
        }
        if self.low.is_undefined(high) {
            return low;
        }
        let op = if self.low.has(Features::AVX2) { x86::Op::Vinserti128 } else { x86::Op::Vinsertf128 };
        self.exact(op, Size::Ymm, &[low, high], 1)
    }

    /// An instruction that only moves bits, and so is never a constrained one.
    pub fn exact(&mut self, op: x86::Op, size: Size, operands: &[Value], imm: i64) -> Value {
        let was_strict = std::mem::take(&mut self.low.is_strict);
        let value = self.low.machine_with(op, size, operands, imm);
        self.low.is_strict = was_strict;
        value
    }

    /// A register that starts with the vector's bytes from `offset` on, as far as they lie in one register of this size.
    pub fn window(&mut self, vector: &Vector, offset: u32, size: Size) -> Value {
        let register_bytes = u32::from(vector.shape.size.bytes());
        let Some(&register) =
            vector.registers.get((offset / register_bytes) as usize).filter(|_| offset < vector.shape.bytes())
        else {
            return self.low.undefined(Ty::of_size(size));
        };
        if size == Size::Ymm {
            return register;
        }
        let half = if offset % register_bytes >= 16 { self.high_half(register) } else { self.low_half(register) };
        self.shift_down(half, offset % 16)
    }

    /// Moves the bytes from `offset` on to the start.
    pub fn shift_down(&mut self, register: Value, offset: u32) -> Value {
        if let Some(bytes) = self.low.as_bytes(register) {
            return self.low.bytes(Ty::V128, &bytes[offset as usize..][..16]);
        }
        match offset {
            _ if self.low.is_undefined(register) => register,
            0 => register,
            4 => self.exact(x86::Op::Pshufd, Size::Xmm, &[register], 0xf9),
            8 => self.exact(x86::Op::Pshufd, Size::Xmm, &[register], 0xee),
            12 => self.exact(x86::Op::Pshufd, Size::Xmm, &[register], 0xff),
            _ => self.exact(x86::Op::Psrldq, Size::Xmm, &[register], offset.into()),
        }
    }

    /// A scalar in the first lane of a register.
    fn in_first_lane(&mut self, lane: Lane, scalar: Value) -> Value {
        let node = self.low[scalar];
        match (lane, node.op) {
            (Lane::F32 | Lane::F64, _) => scalar,
            (_, Op::Undefined) => self.low.undefined(Ty::V128),
            (_, Op::Const) => self.low.bytes(Ty::V128, &u128::from(node.imm as u64).to_le_bytes()),
            (Lane::I64, _) => self.exact(x86::Op::Movq, Size::Xmm, &[scalar], 0),
            _ => self.exact(x86::Op::Movd, Size::Xmm, &[scalar], 0),
        }
    }

    /// The bits of a scalar constant.
    fn constant_bits(&self, scalar: Value) -> Option<u64> {
        self.low.constant(scalar).or_else(|| Some(u64::from_le_bytes(*self.low.as_bytes(scalar)?.first_chunk()?)))
    }

    pub fn splat(&mut self, lane: Lane, size: Size, scalar: Value) -> Value {
        if let Some(bits) = self.constant_bits(scalar) {
            return self.uniform_lanes(lane, size, bits);
        }
        let first = self.in_first_lane(lane, scalar);
        self.op(Operation::Broadcast, Kind::Lanes(lane, size), &[first])
    }

    /// One lane of the low 128 bits.
    pub fn extract_lane(&mut self, register: Value, lane: Lane, index: u32) -> Value {
        let offset = index * lane.bytes();
        let scalar_ty = [Ty::I32, Ty::I32, Ty::I32, Ty::I64, Ty::F32, Ty::F64][lane as usize];
        if let Some(bytes) = self.low.as_bytes(register) {
            let bytes = &bytes[offset as usize..][..lane.bytes() as usize];
            return if lane.is_float() { self.low.bytes(scalar_ty, bytes) } else { self.low.int(of_bytes(bytes)) };
        }
        let node = self.low[register];
        let has_extracts = self.low.has(Features::SSE4_1);
        match (lane, index) {
            _ if node.op == Op::Undefined => self.low.undefined(scalar_ty),
            (Lane::F32 | Lane::F64, _) => self.shift_down(register, offset),
            (Lane::I64, 0) if node.op == Op::Machine(x86::Op::Movq, Size::Xmm) => node.args[0],
            (Lane::I64, 0) => self.exact(x86::Op::MovqMr, Size::Xmm, &[register], 0),
            (_, 0) if node.op == Op::Machine(x86::Op::Movd, Size::Xmm) => node.args[0],
            (_, 0) => self.exact(x86::Op::MovdMr, Size::Xmm, &[register], 0),
            (Lane::I8, _) if has_extracts => self.exact(x86::Op::Pextrb, Size::Xmm, &[register], index.into()),
            (Lane::I8, _) => {
                let word = self.extract_lane(register, Lane::I16, index / 2);
                self.low.with_constant(Op::LShr, Ty::I32, word, (index % 2 * 8).into())
            }
            (Lane::I16, _) => self.exact(x86::Op::Pextrw, Size::Xmm, &[register], index.into()),
            _ if has_extracts => self.exact(
                if lane == Lane::I32 { x86::Op::Pextrd } else { x86::Op::Pextrq },
                Size::Xmm,
                &[register],
                index.into(),
            ),
            _ => {
                let shifted = self.shift_down(register, offset);
                self.extract_lane(shifted, lane, 0)
            }
        }
    }

    /// 128 bits with one lane replaced.
    pub fn insert_lane(&mut self, register: Value, lane: Lane, index: u32, scalar: Value) -> Value {
        if self.low.is_undefined(scalar) {
            return register;
        }
        if self.low.is_undefined(register) && index == 0 {
            return self.in_first_lane(lane, scalar);
        }
        let has_inserts = self.low.has(Features::SSE4_1);
        let (op, immediate) = match lane {
            Lane::I8 if has_inserts => (x86::Op::Pinsrb, index),
            Lane::I16 => (x86::Op::Pinsrw, index),
            Lane::I32 if has_inserts => (x86::Op::Pinsrd, index),
            Lane::I64 if has_inserts => (x86::Op::Pinsrq, index),
            Lane::F32 if has_inserts => (x86::Op::Insertps, index << 4),
            Lane::I8 => {
                let neighbour = self.extract_lane(register, Lane::I8, index ^ 1);
                let word = if index.is_multiple_of(2) {
                    self.word_of(scalar, neighbour)
                } else {
                    self.word_of(neighbour, scalar)
                };
                return self.insert_lane(register, Lane::I16, index / 2, word);
            }
            _ => {
                let source = self.in_first_lane(lane, scalar);
                let replaced = |byte: u32| if byte / lane.bytes() == index { 16 + byte % lane.bytes() } else { byte };
                return self.permute(
                    [register, source],
                    &std::array::from_fn(|byte| replaced(byte as u32) as i8),
                    Size::Xmm,
                );
            }
        };
        self.exact(op, Size::Xmm, &[register, scalar], immediate.into())
    }

    fn word_of(&mut self, low_byte: Value, high_byte: Value) -> Value {
        if self.low.is_undefined(high_byte) {
            return low_byte;
        }
        let low = self.resize(low_byte, 8, 16);
        let high = self.binary_with(Op::Shl, 16, high_byte, 8);
        self.binary(Op::Or, 16, low, high)
    }

    /// A register of up to 128 bits from its first lanes.
    pub fn build_register(&mut self, lane: Lane, scalars: &[Value]) -> Value {
        let defined: Values = scalars.iter().copied().filter(|&scalar| !self.low.is_undefined(scalar)).collect();
        let Some(&first) = defined.first() else { return self.low.undefined(Ty::V128) };
        // A constant is uniform beyond its length too, so that a short vector's is seen to be.
        if defined.iter().all(|&other| other == first) && (defined.len() > 1 || self.constant_bits(first).is_some()) {
            return self.splat(lane, Size::Xmm, first);
        }
        if defined.iter().all(|&scalar| self.constant_bits(scalar).is_some()) {
            let mut bytes = [0; 16];
            for (part, &scalar) in bytes.chunks_mut(lane.bytes() as usize).zip(scalars) {
                part.copy_from_slice(&self.constant_bits(scalar).unwrap_or(0).to_le_bytes()[..part.len()]);
            }
            return self.low.bytes(Ty::V128, &bytes);
        }
        let has_inserts = self.low.has(Features::SSE4_1);
        if lane == Lane::I8 && !has_inserts {
            let words: Values = scalars
                .chunks(2)
                .map(|pair| if let [low, high] = *pair { self.word_of(low, high) } else { pair[0] })
                .collect();
            return self.build_register(Lane::I16, &words);
        }
        if lane == Lane::I16 || has_inserts && lane != Lane::F64 {
            let empty = self.low.undefined(Ty::V128);
            return scalars
                .iter()
                .zip(0..)
                .fold(empty, |register, (&scalar, index)| self.insert_lane(register, lane, index, scalar));
        }
        // Neighbours are zipped into lanes of twice the width, until one register is left.
        let mut parts: Values = scalars.iter().map(|&scalar| self.in_first_lane(lane, scalar)).collect();
        let mut width = lane;
        while parts.len() > 1 {
            let zip = |pair: &[Value]| match *pair {
                [low, high] if !self.low.is_undefined(high) => {
                    self.op(Operation::ZipLow, Kind::Lanes(width, Size::Xmm), &[low, high])
                }
                _ => pair[0],
            };
            parts = parts.chunks(2).map(zip).collect();
            width = if lane.is_float() { Lane::F64 } else { Lane::I64 };
        }
        parts[0]
    }
}
