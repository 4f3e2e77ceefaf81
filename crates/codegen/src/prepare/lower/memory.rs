//! Addresses, loads and stores.

use phinery_ir::{self as ir, Align, Flags, FloatFormat, Inst, Opcode, Ordering, Type};
use phinery_x86::{self as x86, Size};
use smallvec::SmallVec;

use super::types::{float_ty, scalar_kind, segment_of};
use super::{Lowered, Lowering, Typed, Values};
use crate::low::{Access, Node, Op, Place, Ty, Value, above};

/// What is known of an access, and what is asked of it.
#[derive(Clone, Copy, Default)]
pub struct Manner {
    pub align: Align,
    /// It must happen just as written.
    pub is_strict: bool,
}

impl Manner {
    pub const STRICT: Self = Self { align: Align::ONE, is_strict: true };

    pub fn of(row: &ir::Row) -> Self {
        Self { align: row.align(), is_strict: !row.is_plain_access() }
    }

    pub fn at_offset(self, offset: u64) -> Self {
        Self { align: self.align.at_offset(offset), ..self }
    }
}

/// The variable parts of an offset, each with its stride, and the constant one.
#[derive(Default)]
struct Offset {
    terms: SmallVec<[(Value, u64); 2]>,
    constant: u64,
}

impl Lowering<'_> {
    pub fn place_of(&mut self, pointer: ir::Value) -> Place {
        Place { segment: segment_of(self.body.ty(pointer)), ..Place::at(self.value(pointer)) }
    }

    /// A `getelementptr` that gives one pointer.
    pub fn element_address(&mut self, inst: Inst) -> Value {
        let (&base, indices) = self.body.operands(inst).split_first().expect("a base");
        let base = self.value(base);
        let mut offset = Offset::default();
        let mut ty = self.body[inst].element_type();
        for (depth, &index) in indices.iter().enumerate() {
            let known = self.body.as_signed(index).map(|index| index as u64);
            if let Some(stride) = self.step_into(&mut ty, depth, known, &mut offset) {
                let (index, addend) = self.index_and_addend(index);
                offset.terms.push((index, stride));
                offset.constant = offset.constant.wrapping_add(addend.wrapping_mul(stride));
            }
        }
        self.add_offset(base, &offset)
    }

    /// The same for operands that are lowered already.
    pub fn offset_by_indices(&mut self, mut ty: Type, operands: &[Typed]) -> Value {
        let mut offset = Offset::default();
        for (depth, &index) in operands[1..].iter().enumerate() {
            let index = self.signed_word(index);
            if let Some(stride) = self.step_into(&mut ty, depth, self.low.constant(index), &mut offset) {
                offset.terms.push((index, stride));
            }
        }
        self.add_offset(operands[0].value, &offset)
    }

    /// Follows one index. If it is not known, gives its stride.
    fn step_into(&mut self, ty: &mut Type, depth: usize, index: Option<u64>, offset: &mut Offset) -> Option<u64> {
        let outer = *ty;
        if depth > 0 {
            *ty = self.cx.member_type(outer, index.unwrap_or(0)).expect("a valid index");
        }
        let size =
            if depth > 0 && outer.is_struct() { self.cx.field_offset(outer, index?) } else { self.cx.alloc_size(*ty) };
        let Some(size) = size else {
            self.refusal = Some("an address within a type of no fixed size".into());
            return None;
        };
        let Some(index) = index else { return Some(size) };
        offset.constant =
            offset.constant.wrapping_add(if depth > 0 && outer.is_struct() { size } else { size.wrapping_mul(index) });
        None
    }

    /// An index of 64 bits, less a constant that was added to it before it was extended. Neighbouring elements then share
    /// the extension, and differ only in their displacements.
    fn index_and_addend(&mut self, index: ir::Value) -> (Value, u64) {
        let outer = &self.body[index];
        let (narrow, is_signed) = match outer.op {
            Opcode::SExt | Opcode::ZExt if outer.ty == Type::I64 => (outer.first(), outer.op == Opcode::SExt),
            _ => (index, true),
        };
        let width = scalar_kind(self.body.ty(narrow)).bits();
        let sum = &self.body[narrow];
        let cannot_wrap = sum.op == Opcode::Add && sum.flags.contains(if is_signed { Flags::NSW } else { Flags::NUW })
            || sum.op == Opcode::Or && sum.flags.contains(Flags::DISJOINT);
        // A constant whose top bit is set extends as a negative number only in a signed sum.
        let is_usable = |addend: &i128| *addend >= 0 || is_signed && sum.op == Opcode::Add;
        if width < 64
            && cannot_wrap
            && self.has_one_use(narrow)
            && let Some(addend) = self.body.as_signed(sum.second()).filter(is_usable)
        {
            let rest = self.value(sum.first());
            return (self.extend(rest, width, 64, is_signed), addend as u64);
        }
        let index = self.typed(index);
        (self.signed_word(index), 0)
    }

    fn add_offset(&mut self, base: Value, offset: &Offset) -> Value {
        let mut address = base;
        for &(index, stride) in &offset.terms {
            // An address can scale by up to 8 itself, and `lea` supplies a factor of 3, 5 or 9.
            let twos = stride.trailing_zeros().min(3);
            let factors = if matches!(stride >> twos, 3 | 5 | 9) { [stride >> twos, 1 << twos] } else { [stride, 1] };
            let scaled = factors
                .into_iter()
                .fold(index, |scaled, factor| self.low.with_constant(Op::Mul, Ty::I64, scaled, factor));
            address = self.low.binary(Op::Add, Ty::I64, address, scaled);
        }
        self.low.with_constant(Op::Add, Ty::I64, address, offset.constant)
    }

    pub fn load_instruction(&mut self, inst: Inst) -> Lowered<Value> {
        let row = &self.body[inst];
        let place = self.place_of(row.address());
        if row.access().ordering != Ordering::NotAtomic {
            return self.atomic_load(row, place);
        }
        Ok(self.load(row.ty, place, Manner::of(row)))
    }

    pub fn store_instruction(&mut self, inst: Inst) -> Lowered<Value> {
        let row = &self.body[inst];
        let place = self.place_of(row.address());
        let value = self.typed(row.stored_value());
        self.check_refusal()?;
        if row.access().ordering != Ordering::NotAtomic {
            self.atomic_store(row, place, value)?;
        } else if !self.store_around_cache(inst, place, value) {
            self.store(place, value, Manner::of(row));
        }
        Ok(Value::NONE)
    }

    /// Obeys `!nontemporal` where one instruction can.
    fn store_around_cache(&mut self, inst: Inst, place: Place, value: Typed) -> bool {
        let attachments = self.body.attachments(inst);
        if attachments.is_empty() || self.cx.metadata.attachment(attachments, ir::MdKind::NONTEMPORAL).is_none() {
            return false;
        }
        let bytes = self.cx.store_size(value.ty).unwrap_or(0);
        let op = match self.low[value.value].ty {
            Ty::I32 | Ty::I64 if matches!(value.ty, Type::I32 | Type::I64 | Type::PTR) => x86::Op::Movnti,
            Ty::V128 | Ty::V256
                if value.ty.is_vector() && matches!(bytes, 16 | 32) && self.body[inst].align().bytes() >= bytes =>
            {
                x86::Op::Movntps
            }
            _ => return false,
        };
        self.low.append(Node::accessing(Op::Memory(op, Size::holding(bytes as u32)), Ty::Void, place, &[value.value]));
        true
    }

    #[inline]
    pub fn load_part(&mut self, ty: Ty, size: Size, place: Place, manner: Manner) -> Value {
        let access = Access { size, is_aligned: manner.align.bytes() >= size.bytes().into() };
        self.low.append(Node { is_strict: manner.is_strict, ..Node::accessing(Op::Load(access), ty, place, &[]) })
    }

    #[inline]
    pub fn store_part(&mut self, size: Size, place: Place, value: Value, manner: Manner) {
        if !self.low.is_undefined(value) || manner.is_strict {
            let access = Access { size, is_aligned: manner.align.bytes() >= size.bytes().into() };
            self.low.append(Node {
                is_strict: manner.is_strict,
                ..Node::accessing(Op::Store(access), Ty::Void, place, &[value])
            });
        }
    }

    /// Each member of an aggregate, with its offset.
    fn members_at(&self, ty: Type) -> SmallVec<[(Type, u64); 4]> {
        self.member_types(ty)
            .zip(0..)
            .map(|(member, index)| (member, self.cx.field_offset(ty, index).unwrap_or(0)))
            .collect()
    }

    pub fn load(&mut self, ty: Type, place: Place, manner: Manner) -> Value {
        match ty.float_format() {
            Some(FloatFormat::X87) => {
                self.low.access(x86::Op::Fld, place);
                self.x87_result(x86::Op::Fstp, Ty::V128)
            }
            Some(format) => self.load_part(float_ty(format), Size::holding(format.bits() / 8), place, manner),
            None if ty.is_scalar() => self.load_integer(scalar_kind(ty).bits(), place, manner),
            None if ty.is_vector() => self.load_vector(ty, place, manner),
            None => {
                let members = self.members_at(ty);
                let load = |(member, offset)| self.load(member, place.plus(offset), manner.at_offset(offset));
                let members: Values = members.into_iter().map(load).collect();
                self.low.tuple(&members)
            }
        }
    }

    pub fn load_integer(&mut self, width: u32, place: Place, manner: Manner) -> Value {
        let bytes = width.div_ceil(8);
        if width > 64 {
            let word = |start: u32| self.load_integer((width - start).min(64), place.plus((start / 8).into()), manner);
            let words: Values = (0..width).step_by(64).map(word).collect();
            return self.low.tuple(&words);
        }
        let first = 1 << bytes.ilog2();
        let low = self.load_part(Ty::of_width(8 * first), Size::holding(first), place, manner);
        if first == bytes {
            return low;
        }
        let high = self.load_integer(8 * (bytes - first), place.plus(first.into()), manner);
        let high = self.low.with_constant(Op::Shl, Ty::of_width(width), high, (8 * first).into());
        self.low.binary(Op::Or, Ty::of_width(width), low, high)
    }

    pub fn store(&mut self, place: Place, Typed { ty, value }: Typed, manner: Manner) {
        match ty.float_format() {
            Some(FloatFormat::X87) => {
                self.x87(x86::Op::Fld, Some(value));
                self.low.access(x86::Op::Fstp, place);
            }
            Some(format) => self.store_low_bytes(Size::holding(format.bits() / 8), place, value, manner),
            None if ty.is_scalar() => self.store_integer(scalar_kind(ty).bits(), place, value, manner),
            None if ty.is_vector() => self.store_vector(place, Typed::new(ty, value), manner),
            None => {
                for ((member, offset), value) in self.members_at(ty).into_iter().zip(self.low.untuple(value)) {
                    self.store(place.plus(offset), Typed::new(member, value), manner.at_offset(offset));
                }
            }
        }
    }

    /// Stores from a vector register. A constant that fits an immediate needs none.
    pub fn store_low_bytes(&mut self, size: Size, place: Place, mut value: Value, manner: Manner) {
        if let Some(bytes) = self.low.as_bytes(value).filter(|_| !size.is_vector()) {
            let bits = u64::from_le_bytes(*bytes.first_chunk().expect("eight bytes"));
            if size != Size::Qword || i32::try_from(bits as i64).is_ok() {
                value = self.low.int(bits & !above(size.bits()));
            }
        }
        self.store_part(size, place, value, manner);
    }

    pub fn store_integer(&mut self, width: u32, place: Place, value: Value, manner: Manner) {
        if width > 64 {
            for (word, start) in self.low.untuple(value).into_iter().zip((0..width).step_by(64)) {
                self.store_integer((width - start).min(64), place.plus((start / 8).into()), word, manner);
            }
            return;
        }
        let bytes = width.div_ceil(8);
        let value = self.resize(value, width, 8 * bytes);
        let first = 1 << bytes.ilog2();
        self.store_part(Size::holding(first), place, value, manner);
        if first != bytes {
            let high = self.low.with_constant(Op::LShr, Ty::of_width(width), value, (8 * first).into());
            self.store_integer(8 * (bytes - first), place.plus(first.into()), high, manner);
        }
    }

    /// The address of a place, which has no segment.
    pub fn address_of(&mut self, place: Place) -> Value {
        let start = if place.base == Value::NONE { self.low.address(place.anchor, 0) } else { place.base };
        self.low.with_constant(Op::Add, Ty::I64, start, i64::from(place.displacement) as u64)
    }

    /// The place `index * stride` bytes after another, which has no index.
    pub fn indexed(&mut self, place: Place, index: Value, stride: u64) -> Place {
        let start = self.address_of(place);
        let address = self.add_offset(start, &Offset { terms: smallvec::smallvec![(index, stride)], constant: 0 });
        Place { segment: place.segment, ..Place::at(address) }
    }
}
