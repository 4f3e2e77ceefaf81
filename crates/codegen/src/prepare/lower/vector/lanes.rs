//! Between vectors and their lanes, and between vectors and their bits.

use phinery_ir::{IntPredicate, Type};
use phinery_x86::Size;

use super::super::memory::Manner;
use super::super::types::scalar_kind;
use super::super::{Kind, Lowering, Operation, Typed, Values};
use super::{Lane, Shape, Vector};
use crate::low::{Op, Place, Value, above};

impl Lowering<'_> {
    pub fn lane_of(&mut self, vector: &Vector, index: u32) -> Value {
        let offset = index * vector.shape.lane.bytes();
        let register = self.window(vector, offset / 16 * 16, Size::Xmm);
        self.extract_lane(register, vector.shape.lane, offset % 16 / vector.shape.lane.bytes())
    }

    /// Every lane as a scalar.
    pub fn lanes(&mut self, vector: Typed) -> Values {
        if self.shape(vector.ty).is_none() {
            return self.low.untuple(vector.value);
        }
        let vector = self.vector(vector);
        (0..vector.shape.len).map(|index| self.lane_of(&vector, index)).collect()
    }

    /// The vector of these scalars.
    pub fn vector_of(&mut self, ty: Type, scalars: &[Value]) -> Value {
        let Some(shape) = self.shape(ty) else { return self.low.tuple(scalars) };
        let mut scalars = Values::from_slice(scalars);
        if self.is_mask(ty) {
            for bit in &mut scalars {
                let defined = if self.low.is_undefined(*bit) { self.low.int(0) } else { *bit };
                *bit = self.sign_extend(defined, 1, shape.lane.bits());
            }
        }
        let vector = self.build_vector(shape, &scalars);
        self.vector_value(ty, vector)
    }

    pub fn build_vector(&mut self, shape: Shape, scalars: &[Value]) -> Vector {
        let per_half = 16 / shape.lane.bytes() as usize;
        let register = |scalars: &[Value]| {
            if scalars.len() > 1
                && scalars.iter().all(|&other| other == scalars[0])
                && !self.low.is_undefined(scalars[0])
            {
                return self.splat(shape.lane, shape.size, scalars[0]);
            }
            let halves: Values = scalars.chunks(per_half).map(|half| self.build_register(shape.lane, half)).collect();
            if let [low, high] = halves[..] { self.join(low, high) } else { halves[0] }
        };
        Vector { shape, registers: scalars.chunks(shape.lanes_per_register() as usize).map(register).collect() }
    }

    /// A constant index, or `None` for a variable one. One that is out of range makes poison, so any will do.
    fn known_index(&self, vector: Type, index: Typed) -> Option<u32> {
        let len = self.cx.member_count(vector)?;
        let bits = self.low.constant(self.low.untuple(index.value)[0])?;
        Some(((bits & !above(scalar_kind(index.ty).bits())) % len) as u32)
    }

    /// Puts the lanes in the frame, and gives the place of the first and that of the one at `index`.
    fn lanes_in_frame(&mut self, vector: &Vector, index: Typed) -> [Place; 2] {
        let shape = vector.shape;
        let padded = shape.len.next_power_of_two();
        let place = self.scratch_slot((padded * shape.lane.bytes()).max(shape.size.bytes().into()).into(), 16);
        for (&register, offset) in vector.registers.iter().zip((0..).step_by(shape.size.bytes().into())) {
            self.low.store(shape.size, place.plus(offset), register);
        }
        let index = self.unsigned_word(index);
        // An index out of range makes poison, but must not reach beyond the slot.
        let index = self.binary_with(Op::And, 64, index, i64::from(padded) - 1);
        [place, self.indexed(place, index, shape.lane.bytes().into())]
    }

    fn lane_type(lane: Lane) -> Type {
        [Type::I8, Type::I16, Type::I32, Type::I64, Type::FLOAT, Type::DOUBLE][lane as usize]
    }

    /// Whether a variable index is this number.
    fn is_index(&mut self, index: Typed, number: usize) -> Value {
        let index = self.resize(index.value, scalar_kind(index.ty).bits(), 32);
        self.compare_with(IntPredicate::Eq, 32, index, number as i64)
    }

    pub fn extract_element(&mut self, vector: Typed, index: Typed) -> Value {
        let known = self.known_index(vector.ty, index);
        if self.shape(vector.ty).is_none() {
            let lanes = self.low.untuple(vector.value);
            let mut chosen = lanes[known.unwrap_or(0) as usize];
            for (number, &lane) in lanes.iter().enumerate().skip(1).filter(|_| known.is_none()) {
                let is_it = self.is_index(index, number);
                chosen = self.select(self.cx.lane_type(vector.ty), is_it, lane, chosen);
            }
            return chosen;
        }
        let vector = self.vector(vector);
        if let Some(index) = known {
            return self.lane_of(&vector, index);
        }
        let [_, place] = self.lanes_in_frame(&vector, index);
        self.load(Self::lane_type(vector.shape.lane), place, Manner::default())
    }

    pub fn insert_element(&mut self, typed: Typed, mut scalar: Value, index: Typed) -> Value {
        let known = self.known_index(typed.ty, index);
        if self.shape(typed.ty).is_none() {
            let mut lanes = self.low.untuple(typed.value);
            for (number, lane) in lanes.iter_mut().enumerate() {
                let is_it = self.is_index(index, number);
                *lane = self.select(self.cx.lane_type(typed.ty), is_it, scalar, *lane);
            }
            return self.low.tuple(&lanes);
        }
        let mut vector = self.vector(typed);
        let Shape { lane, size, .. } = vector.shape;
        if self.is_mask(typed.ty) {
            scalar = self.sign_extend(scalar, 1, lane.bits());
        }
        if let Some(index) = known {
            let offset = index * lane.bytes();
            let start = offset - offset % u32::from(size.bytes());
            let mut halves = [start, start + 16].map(|offset| self.window(&vector, offset, Size::Xmm));
            let half = &mut halves[(offset - start) as usize / 16];
            *half = self.insert_lane(*half, lane, offset % 16 / lane.bytes(), scalar);
            vector.registers[(start / u32::from(size.bytes())) as usize] =
                if size == Size::Ymm { self.join(halves[0], halves[1]) } else { halves[0] };
        } else {
            let [start, place] = self.lanes_in_frame(&vector, index);
            self.store(place, Typed::new(Self::lane_type(lane), scalar), Manner::default());
            for (register, offset) in vector.registers.iter_mut().zip((0..).step_by(size.bytes().into())) {
                *register = self.low.load(vector.shape.ty(), size, start.plus(offset));
            }
        }
        self.vector_value(typed.ty, vector)
    }

    /// A `bitcast` between a float and a vector of its size, which needs no instruction.
    pub fn reinterpret_in_place(&mut self, from: Typed, to: Type) -> Option<Value> {
        let is_in_register = |ty: Type| {
            self.has_plain_lanes(ty) || ty.float_format().is_some_and(|format| matches!(format.bits(), 32 | 64 | 128))
        };
        (is_in_register(from.ty) && is_in_register(to)).then_some(from.value)
    }

    /// The first `bits` bits of a vector, as an integer.
    fn registers_to_bits(&mut self, vector: &Vector, bits: u32) -> Value {
        let lane = if bits <= 32 { Lane::I32 } else { Lane::I64 };
        let words = Vector {
            shape: Shape { lane, len: bits.div_ceil(lane.bits()), ..vector.shape },
            registers: vector.registers.clone(),
        };
        let words: Values = (0..words.shape.len).map(|index| self.lane_of(&words, index)).collect();
        self.of_words(&words)
    }

    pub fn registers_of_bits(&mut self, value: Value, shape: Shape) -> Vector {
        let lane = if shape.bytes() <= 4 { Lane::I32 } else { Lane::I64 };
        let words = self.low.untuple(value);
        Vector { shape, ..self.build_vector(Shape { lane, len: words.len() as u32, ..shape }, &words) }
    }

    pub fn vector_to_bits(&mut self, typed: Typed) -> Value {
        let width = self.cx.size_in_bits(typed.ty).unwrap_or(0) as u32;
        if self.has_plain_lanes(typed.ty) {
            return self.registers_to_bits(&self.vector(typed), width);
        }
        let (parts, part_width) = if self.is_mask(typed.ty) {
            self.mask_to_bits(self.vector(typed))
        } else {
            let element = self.cx.lane_type(typed.ty);
            (
                self.low.untuple(typed.value).into_iter().map(|lane| self.bits_of(Typed::new(element, lane))).collect(),
                scalar_kind(element).bits(),
            )
        };
        let mut bits = self.integer(width, 0);
        for (&part, start) in parts.iter().zip((0..).step_by(part_width as usize)) {
            let part = self.resize(part, part_width.min(width), width);
            let placed = self.binary_with(Op::Shl, width, part, start);
            bits = self.binary(Op::Or, width, bits, placed);
        }
        bits
    }

    /// The bits of each register's lanes, and how many that is.
    fn mask_to_bits(&mut self, mut mask: Vector) -> (Values, u32) {
        if mask.shape.lane == Lane::I16 {
            mask = self.resize_mask(mask, Lane::I8);
        }
        let kind = Kind::Lanes(mask.shape.lane.as_integer(), mask.shape.size);
        (
            mask.registers.iter().map(|&register| self.op(Operation::SignBits, kind, &[register])).collect(),
            mask.shape.lanes_per_register(),
        )
    }

    pub fn vector_of_bits(&mut self, bits: Value, ty: Type) -> Value {
        if let Some(shape) = self.shape(ty).filter(|_| !self.is_mask(ty)) {
            let vector = self.registers_of_bits(bits, shape);
            return self.vector_value(ty, vector);
        }
        let element = self.cx.lane_type(ty);
        let width = self.cx.size_in_bits(ty).unwrap_or(0) as u32;
        let lane_width = scalar_kind(element).bits();
        let lane = |start: u32| {
            let shifted = self.binary_with(Op::LShr, width, bits, start.into());
            let part = self.resize(shifted, width, lane_width);
            self.of_bits(part, element)
        };
        let lanes: Values = (0..width).step_by(lane_width as usize).map(lane).collect();
        self.vector_of(ty, &lanes)
    }

    /// The lanes that the mask has on, moved to the front. The rest are those of `others`.
    pub fn compress(&mut self, vector: Typed, mask: Typed, others: Typed) -> Value {
        let element = self.cx.lane_type(vector.ty);
        let mut result = others.value;
        let mut count = self.typed_int(Type::I32, 0);
        for (lane, is_on) in self.lanes(vector).into_iter().zip(self.lanes(mask)) {
            let old = self.extract_element(Typed::new(vector.ty, result), count);
            let new = self.select(element, is_on, lane, old);
            result = self.insert_element(Typed::new(vector.ty, result), new, count);
            let step = self.resize(is_on, 1, 32);
            count.value = self.binary(Op::Add, 32, count.value, step);
        }
        result
    }

    /// The last lane that the mask has on, or else `otherwise`.
    pub fn last_active(&mut self, vector: Typed, mask: Typed, otherwise: Typed) -> Value {
        let lanes = self.lanes(vector).into_iter().zip(self.lanes(mask));
        lanes.fold(otherwise.value, |earlier, (lane, is_on)| self.select(otherwise.ty, is_on, lane, earlier))
    }
}
