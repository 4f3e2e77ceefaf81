//! `memcpy`, `memmove` and `memset`: a few moves if they are short, and else the library's functions.

use phinery_ir::{self as ir, Align, Attr, Inst, IntPredicate, Intrinsic, Type};
use phinery_x86::{self as x86, Features, Prefixes, Reg, RegSet, Size};
use smallvec::{SmallVec, smallvec};

use super::memory::Manner;
use super::types::segment_of;
use super::vector::Lane;
use super::{Lowering, Typed};
use crate::low::{Call, Callee, Op, Place, Segment, Ty, Value, above, of_bytes};

/// The most stores that stand in for a call that copies. Twice as many do for one that fills.
const MAX_COPIED_PARTS: u64 = 8;

#[derive(Clone, Copy)]
struct End {
    place: Place,
    manner: Manner,
}

impl End {
    fn plain(place: Place) -> Self {
        Self { place, manner: Manner::default() }
    }
}

impl Lowering<'_> {
    pub fn transfer(&mut self, inst: Inst, intrinsic: Intrinsic, is_tail: bool) -> Value {
        // In a fill, `source` is the byte, and so is the base of `from`.
        let &[_, destination, source, length, is_volatile, ..] = self.body.operands(inst) else {
            unreachable!("a callee and four arguments")
        };
        let is_strict = self.body.as_int(is_volatile) != Some(0);
        let attrs = self.cx.call_site(self.body[inst].call_site()).attrs;
        let end = |lowering: &mut Self, index: usize, pointer: ir::Value| {
            let align =
                lowering.cx.attributes.param(attrs, index).int(Attr::Align).and_then(Align::new).unwrap_or(Align::ONE);
            End { place: lowering.place_of(pointer), manner: Manner { align, is_strict } }
        };
        let to = end(self, 0, destination);
        let from = end(self, 1, source);
        let length = self.typed(length);
        let length = self.unsigned_word(length);

        let is_fill = matches!(intrinsic, Intrinsic::Memset | Intrinsic::MemsetInline);
        let limit = MAX_COPIED_PARTS * (1 + u64::from(is_fill)) / (1 + u64::from(self.settings.prefers_size));
        if let Some(parts) = self.low.constant(length).and_then(|length| self.parts_of(length, limit, is_strict)) {
            if is_fill {
                self.fill_parts(to, from.place.base, &parts);
            } else if !self.copy_constant(to, source, length) {
                self.copy_parts(to, from, &parts, intrinsic == Intrinsic::Memmove);
            }
            return Value::NONE;
        }
        // The library and the string instructions know only the ordinary segment.
        if to.place.segment != Segment::None || from.place.segment != Segment::None {
            self.transfer_by_loop(to, from, length, intrinsic);
            return Value::NONE;
        }
        let (name, second) = match intrinsic {
            Intrinsic::MemcpyInline => {
                return self.repeat_string(x86::Op::Movsb, to.place.base, (from.place.base, Reg::RSI), length);
            }
            Intrinsic::MemsetInline => {
                return self.repeat_string(x86::Op::Stosb, to.place.base, (from.place.base, Reg::RAX), length);
            }
            Intrinsic::Memset => ("memset", Typed::new(Type::I32, self.resize(from.place.base, 8, 32))),
            Intrinsic::Memmove => ("memmove", Typed::new(Type::PTR, from.place.base)),
            _ => ("memcpy", Typed::new(Type::PTR, from.place.base)),
        };
        self.call_library_at(
            name,
            Type::VOID,
            &[Typed::new(Type::PTR, to.place.base), second, Typed::new(Type::I64, length)],
            is_tail,
        )
    }

    /// A copy between places that do not overlap, with no call.
    pub fn copy_inline(&mut self, to: Place, from: Place, length: u64) {
        if let Some(parts) = self.parts_of(length, 2 * MAX_COPIED_PARTS, false) {
            return self.copy_parts(End::plain(to), End::plain(from), &parts, false);
        }
        let [to, from] = [to, from].map(|place| self.address_of(place));
        let words = self.low.int(length / 8);
        self.repeat_string(x86::Op::Movsq, to, (from, Reg::RSI), words);
        let [to, from] =
            [to, from].map(|address| Place::at(self.low.with_constant(Op::Add, Ty::I64, address, length / 8 * 8)));
        self.copy_inline(to, from, length % 8);
    }

    fn repeat_string(&mut self, op: x86::Op, to: Value, (source, register): (Value, Reg), count: Value) -> Value {
        let instruction = x86::Inst::bare(op).with_prefixes(Prefixes::REP);
        let mut call = Call::new(Callee::Instruction(instruction), RegSet::of(&[Reg::RDI, Reg::RSI, Reg::RCX]));
        call.args = smallvec![Reg::RDI, register, Reg::RCX];
        self.append_call(call, &[to, source, count], &[]);
        Value::NONE
    }

    /// The offsets and sizes of at most `limit` accesses that cover a length. The last may overlap the one before it.
    fn parts_of(&self, length: u64, limit: u64, is_strict: bool) -> Option<SmallVec<[(u64, Size); 8]>> {
        let widest = match () {
            () if self.settings.avoids_vectors => 8,
            () if self.low.has(Features::AVX) => 32,
            () => 16,
        };
        let mut parts = SmallVec::new();
        let mut done = 0;
        while done < length {
            let left = (length - done).min(widest);
            let may_overlap = !is_strict && left.next_power_of_two() <= length;
            let bytes = if may_overlap { left.next_power_of_two() } else { 1 << left.ilog2() };
            if parts.len() as u64 == limit {
                return None;
            }
            parts.push((done.min(length - bytes), Size::holding(bytes as u32)));
            done += bytes;
        }
        Some(parts)
    }

    fn copy_parts(&mut self, to: End, from: End, parts: &[(u64, Size)], may_overlap: bool) {
        // Where the two may overlap, all is read before anything is written.
        for group in parts.chunks(if may_overlap { parts.len().max(1) } else { 1 }) {
            let load = |&(offset, size): &(u64, Size)| {
                self.load_part(Ty::of_size(size), size, from.place.plus(offset), from.manner.at_offset(offset))
            };
            let values: SmallVec<[Value; 8]> = group.iter().map(load).collect();
            for (&(offset, size), value) in group.iter().zip(values) {
                self.store_part(size, to.place.plus(offset), value, to.manner.at_offset(offset));
            }
        }
    }

    /// Stores a short piece of a constant string as an immediate.
    fn copy_constant(&mut self, to: End, source: ir::Value, length: Value) -> bool {
        let constant = || {
            let id = self.body[source].as_global().filter(|_| !to.manner.is_strict)?;
            self.module.global(id).as_variable().filter(|variable| variable.is_constant)?;
            let ir::ConstKind::Data(bytes) = &self.cx.constant(self.module.definitive_initializer(id)?).kind else {
                return None;
            };
            bytes.get(..self.low.constant(length).filter(|&length| length < 8)? as usize)
        };
        let Some(bytes) = constant() else { return false };
        for (offset, size) in self.parts_of(bytes.len() as u64, 2, false).expect("two parts cover seven bytes") {
            let part = &bytes[offset as usize..][..size.bytes().into()];
            let value = self.low.int(of_bytes(part));
            self.store_part(size, to.place.plus(offset), value, to.manner);
        }
        true
    }

    fn fill_parts(&mut self, to: End, byte: Value, parts: &[(u64, Size)]) {
        for &(offset, size) in parts {
            let value = if size.is_vector() {
                self.splat(Lane::I8, size, byte)
            } else {
                let byte = self.resize(byte, 8, size.bits());
                self.low.with_constant(Op::Mul, Ty::of_size(size), byte, !above(size.bits()) / 0xff)
            };
            self.store_part(size, to.place.plus(offset), value, to.manner.at_offset(offset));
        }
    }

    fn transfer_by_loop(&mut self, to: End, from: End, length: Value, intrinsic: Intrinsic) {
        let is_fill = matches!(intrinsic, Intrinsic::Memset | Intrinsic::MemsetInline);
        let zero = self.low.int(0);
        let goes_down = if intrinsic == Intrinsic::Memmove {
            self.compare(IntPredicate::Ugt, 64, to.place.base, from.place.base)
        } else {
            zero
        };
        let has_work = self.compare(IntPredicate::Ne, 64, length, zero);
        self.when(has_work, 0.9, &[], |lowering| {
            lowering.repeat(&[(Ty::I64, zero)], |lowering, done| {
                let next = lowering.binary_with(Op::Add, 64, done[0], 1);
                let left = lowering.binary(Op::Sub, 64, length, next);
                let index = lowering.low.select(Ty::I64, goes_down, left, done[0]);
                let mut byte = from.place.base;
                if !is_fill {
                    let source = lowering.indexed(from.place, index, 1);
                    byte = lowering.load_part(Ty::I32, Size::Byte, source, from.manner);
                }
                let destination = lowering.indexed(to.place, index, 1);
                lowering.store_part(Size::Byte, destination, byte, to.manner);
                (smallvec![next], lowering.compare(IntPredicate::Ne, 64, left, zero))
            });
            SmallVec::new()
        });
    }

    /// Stores `count` copies of a value, one after another.
    pub fn fill_with_pattern(&mut self, start: Typed, pattern: Typed, count: Typed) {
        let stride = self.cx.alloc_size(pattern.ty).unwrap_or(0) as i64;
        let segment = segment_of(start.ty);
        let count = self.unsigned_word(count);
        let has_any = self.compare_with(IntPredicate::Ne, 64, count, 0);
        self.when(has_any, 0.9, &[], |lowering| {
            lowering.repeat(&[(Ty::I64, start.value), (Ty::I64, count)], |lowering, state| {
                lowering.store(Place { segment, ..Place::at(state[0]) }, pattern, Manner::default());
                let next = lowering.binary_with(Op::Add, 64, state[0], stride);
                let left = lowering.binary_with(Op::Sub, 64, state[1], 1);
                (smallvec![next, left], lowering.compare_with(IntPredicate::Ne, 64, left, 0))
            });
            super::Values::new()
        });
    }
}
