//! Loads and stores of vectors, whole or under a mask. None touches a byte beyond the vector.

use phinery_ir::{Inst, Type};
use phinery_x86::{Features, Size};

use super::super::memory::Manner;
use super::super::types::{scalar_kind, segment_of};
use super::super::{Lowering, Operation, Typed, Values};
use super::{Lane, Vector};
use crate::low::{Op, Place, Ty, Value};

impl Lowering<'_> {
    pub fn load_vector(&mut self, ty: Type, place: Place, manner: Manner) -> Value {
        let Some(shape) = self.shape(ty).filter(|_| !self.is_mask(ty)) else {
            let bits = self.load_integer(self.cx.size_in_bits(ty).unwrap_or(0) as u32, place, manner);
            return self.vector_of_bits(bits, ty);
        };
        let step = u32::from(shape.size.bytes());
        let register = |offset: u32| {
            self.load_bytes(
                (shape.bytes() - offset).min(step),
                place.plus(offset.into()),
                manner.at_offset(offset.into()),
            )
        };
        let registers: Values = (0..shape.bytes()).step_by(step as usize).map(register).collect();
        self.of_words(&registers)
    }

    /// A register that starts with up to 32 bytes of memory.
    pub(super) fn load_bytes(&mut self, bytes: u32, place: Place, manner: Manner) -> Value {
        match bytes {
            4 | 8 | 16 | 32 => {
                self.load_part(Ty::of_size(Size::holding(bytes.max(16))), Size::holding(bytes), place, manner)
            }
            17.. => {
                let low = self.load_bytes(16, place, manner);
                let high = self.load_bytes(bytes - 16, place.plus(16), manner.at_offset(16));
                self.join(low, high)
            }
            _ => {
                let bits = self.load_integer(8 * bytes, place, manner);
                self.registers_of_bits(bits, self.shape_of(Lane::I8, bytes)).registers[0]
            }
        }
    }

    pub fn store_vector(&mut self, place: Place, typed: Typed, manner: Manner) {
        if !self.has_plain_lanes(typed.ty) {
            let bits = self.vector_to_bits(typed);
            return self.store_integer(self.cx.size_in_bits(typed.ty).unwrap_or(0) as u32, place, bits, manner);
        }
        let vector = self.vector(typed);
        let mut offset = 0;
        while offset < vector.shape.bytes() {
            let bytes = 1 << (vector.shape.bytes() - offset).min(vector.shape.size.bytes().into()).ilog2();
            let mut part = self.window(&vector, offset, Size::holding(bytes.max(16)));
            if bytes < 4 {
                part = self.extract_lane(part, Lane::I32, 0);
            }
            self.store_low_bytes(
                Size::holding(bytes),
                place.plus(offset.into()),
                part,
                manner.at_offset(offset.into()),
            );
            offset += bytes;
        }
    }

    /// What a place holds if the condition does, and else `otherwise`.
    pub fn load_if(&mut self, condition: Value, place: Place, otherwise: Typed) -> Value {
        match self.low.constant(condition) {
            Some(truth) if truth & 1 == 0 => return otherwise.value,
            Some(_) => return self.load(otherwise.ty, place, Manner::default()),
            None => {}
        }
        let skipped = self.typed_parts(otherwise);
        let parts = self.when(condition, 0.5, &skipped, |lowering| {
            let loaded = Typed::new(otherwise.ty, lowering.load(otherwise.ty, place, Manner::default()));
            lowering.typed_parts(loaded).into_iter().map(|(_, part)| part).collect()
        });
        self.of_parts(otherwise.ty, parts)
    }

    /// `llvm.masked.*`. The last operands are the mask and, for a load, the lanes that it keeps.
    pub fn masked_access(&mut self, inst: Inst, name: &str, operands: &[Typed]) -> Option<Value> {
        let is_load = !self.body.ty(inst).is_void();
        let (data, pointer, mask) = match *operands {
            [pointer, .., mask, kept] if is_load => (kept, pointer, mask),
            [stored, pointer, .., mask] => (stored, pointer, mask),
            _ => return None,
        };
        let at =
            |lowering: &Self, base| Place { segment: segment_of(lowering.cx.lane_type(pointer.ty)), ..Place::at(base) };
        if matches!(name, "load" | "store")
            && let Some(value) = self.masked_by_instruction(at(self, pointer.value), data, mask, is_load)
        {
            return Some(value);
        }
        let element = self.cx.lane_type(data.ty);
        // The lanes of a vector in memory have no padding between them.
        let bits = scalar_kind(element).bits();
        let stride = Some(u64::from(bits / 8)).filter(|_| bits.is_multiple_of(8) || pointer.ty.is_vector())?;
        let pointers = pointer.ty.is_vector().then(|| self.lanes(pointer));
        let mut next = pointer.value;
        let mut lanes = self.lanes(data);
        let bits = self.vector_to_bits(mask);
        let len = lanes.len() as u32;
        for (lane, index) in lanes.iter_mut().zip(0..) {
            let shifted = self.binary_with(Op::LShr, len, bits, index);
            let is_on = self.resize(shifted, len, 1);
            let place = at(self, pointers.as_ref().map_or(next, |pointers| pointers[index as usize]));
            if is_load {
                *lane = self.load_if(is_on, place, Typed::new(element, *lane));
            } else {
                self.when(is_on, 0.5, &[], |lowering| {
                    lowering.store(place, Typed::new(element, *lane), Manner::default());
                    Values::new()
                });
            }
            if pointers.is_none() {
                // Expanding and compressing advance only past the lanes that are on.
                let count = if matches!(name, "load" | "store") { self.low.int(1) } else { self.resize(is_on, 1, 64) };
                next = self.indexed(Place::at(next), count, stride).base;
            }
        }
        Some(if is_load { self.vector_of(data.ty, &lanes) } else { Value::NONE })
    }

    fn masked_by_instruction(&mut self, place: Place, data: Typed, mask: Typed, is_load: bool) -> Option<Value> {
        let shape = self.shape(data.ty).filter(|shape| {
            shape.is_full() && shape.lane.bits() >= 32 && self.low.has(Features::AVX) && !self.is_mask(data.ty)
        })?;
        let register_ty = self.cx.vector_type(self.cx.lane_type(data.ty), shape.lanes_per_register(), false);
        let mask = Vector { shape, ..self.resize_mask(self.vector(mask), shape.lane) };
        let data_vector = self.vector(data);
        let mut loaded = Vector { shape, registers: Values::new() };
        for (index, offset) in (0..shape.registers()).zip((0..).step_by(shape.size.bytes().into())) {
            let place = place.plus(offset);
            if is_load {
                loaded.registers.push(self.load_by_mask(register_ty, place, mask.registers[index])?);
            } else {
                self.store_by_mask(place, mask.registers[index], Typed::new(register_ty, data_vector.registers[index]));
            }
        }
        if !is_load {
            return Some(Value::NONE);
        }
        // The instruction clears the lanes that are off.
        let keeps_nothing = data_vector
            .registers
            .iter()
            .all(|&kept| self.low.is_undefined(kept) || self.uniform(kept, Lane::I8, shape.size) == Some(0));
        let result =
            if keeps_nothing { loaded } else { self.vector_op(Operation::Select, &[&mask, &loaded, &data_vector]) };
        Some(self.vector_value(data.ty, result))
    }
}
