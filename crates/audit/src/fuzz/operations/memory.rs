//! Accesses to `@memory`. It starts with scratch bytes, which any access may touch, and observed values follow those.

use super::Writer;
use super::builder::Value;
use super::integers::{ARITHMETIC, SHIFTS};
use super::types::{Format, Lane, MAX_BYTES, Type};

pub const ALIGNMENT: u32 = 32;
const MAX_OFFSET: u32 = 64;
const MAX_INDEX: u32 = 7;
const MAX_STRIDE: u32 = 8;
pub const SCRATCH_BYTES: u32 = (MAX_OFFSET + MAX_INDEX * MAX_STRIDE + MAX_BYTES).next_multiple_of(ALIGNMENT);

const BYTE: Type = Type::int(8);

/// Any type fits there.
struct Address {
    pointer: String,
    align: u32,
}

impl Writer {
    fn base(&mut self) -> String {
        self.bases[self.rng.usize(..self.bases.len())].clone()
    }

    /// Most are among a few, so that accesses often overlap.
    fn address(&mut self) -> Address {
        let mut base = self.base();
        // SSE takes only an aligned load into its user.
        if self.one_in(3) {
            let offset = ALIGNMENT * self.rng.u32(..=MAX_OFFSET / ALIGNMENT);
            return Address { pointer: self.code.offset(&base, offset), align: ALIGNMENT };
        }
        if self.one_in(4) {
            let number = self.recall(|ty| matches!(ty, Type { lane: Lane::Int(8..), length: None }));
            if let Some(number) = number {
                let index = self.code.with_number("and", &number, MAX_INDEX);
                let stride = self.rng.u32(1..=MAX_STRIDE);
                base = self.code.assign(format!("getelementptr [{stride} x i8], ptr {base}, {index}"));
            }
        }
        let any = self.rng.u32(..=MAX_OFFSET);
        let offset = self.pick(&[0, 0, 1, 2, 4, 8, 16, any]);
        Address { pointer: self.code.offset(&base, offset), align: 1 }
    }

    fn load_from(&mut self, ty: Type, pointer: &str, align: u32) -> Value {
        // Not all bits are a number to the x87.
        let is_x87 = ty.lane == Lane::Float(Format::X87);
        let stored = if is_x87 { ty.with_lane(Lane::Float(Format::Double)) } else { ty.stored() };
        let manner = if self.one_in(20) { "load volatile" } else { "load" };
        let loaded = self.code.define(stored, format!("{manner} {stored}, ptr {pointer}, align {align}"));
        self.resize(&loaded, ty)
    }

    pub(super) fn load(&mut self, ty: Type) -> Value {
        let Address { pointer, align } = self.address();
        self.load_from(ty, &pointer, align)
    }

    /// Stores a value where nothing overwrites it before it is printed.
    pub(super) fn observe(&mut self, value: &Value) {
        let base = self.base();
        let pointer = self.code.offset(&base, self.extent);
        self.code.store(value, &pointer, 1);
        self.extent += value.ty.bytes();
    }

    /// Loads, computes and stores back. Like C, it may compute in another width.
    pub(super) fn update_in_place(&mut self) {
        let length = self.any_type();
        let ty = self.type_beside(length, Lane::is_int);
        let computed = if self.one_in(3) { self.type_beside(ty, Lane::is_int) } else { ty };
        let Address { pointer, align } = self.address();
        let old = self.load_from(ty, &pointer, align);
        let resized = self.resize(&old, computed);
        // The operand may access memory too, between the load and the store.
        self.depth += 1;
        let (opcode, operand) = match self.rng.u8(..6) {
            0 => (self.pick(&SHIFTS), self.position(computed)),
            1 => (self.pick(&["or", "xor"]), self.single_bit(computed)),
            _ => (self.pick(&ARITHMETIC), self.value_or_constant(computed)),
        };
        self.depth -= 1;
        let result = self.code.binary(opcode, &resized, &operand);
        let new = self.resize(&result, ty);
        self.code.store(&new, &pointer, align);
        if self.one_in(3) {
            let still_used = if self.rng.bool() { old } else { new };
            self.known.push(still_used);
        }
    }

    /// For each of some bytes in memory, its shift within an integer. They are in either order, or nearly so.
    fn byte_shifts(&mut self, ty: Type) -> Vec<u32> {
        let count = self.pick(&[2, 3, 4, 4, 8, 8]).min(ty.width() / 8);
        let mut shifts: Vec<u32> = (0..count).map(|index| 8 * index).collect();
        match self.rng.u8(..5) {
            0 => self.rng.shuffle(&mut shifts),
            1 | 2 => shifts.reverse(),
            _ => {}
        }
        shifts
    }

    pub(super) fn load_in_pieces(&mut self, ty: Type) -> Value {
        if ty.is_vector() {
            return self.load(ty);
        }
        let start = self.address().pointer;
        let mut whole: Option<Value> = None;
        for (offset, shift) in (0..).zip(self.byte_shifts(ty)) {
            let pointer = self.code.offset(&start, offset);
            let byte = self.load_from(BYTE, &pointer, 1);
            let extended = self.code.resize("zext", &byte, ty);
            let piece = self.code.with_number("shl", &extended, shift);
            whole = Some(match whole {
                Some(earlier) => self.code.binary("or", &earlier, &piece),
                None => piece,
            });
        }
        whole.unwrap_or_else(|| self.load(ty))
    }

    pub(super) fn store_in_pieces(&mut self) {
        let ty = self.type_beside(BYTE, |lane| matches!(lane, Lane::Int(16..)));
        let whole = self.value_or_constant(ty);
        let start = self.address().pointer;
        for (offset, shift) in (0..).zip(self.byte_shifts(ty)) {
            let shifted = self.code.with_number("lshr", &whole, shift);
            let byte = self.code.cast("trunc", &shifted, BYTE);
            let pointer = self.code.offset(&start, offset);
            self.code.store(&byte, &pointer, 1);
        }
    }
}
