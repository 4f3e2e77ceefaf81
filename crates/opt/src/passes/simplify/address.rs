//! Brings `getelementptr` into a form without types: steps of a constant number of bytes, or of one scaled index.
//!
//! The steps keep their order, so each intermediate address is one that the flags already spoke of.

use phinery_analysis::{Address, Base, gep_offset};
use phinery_ir::{Align, Context, Flags, Opcode, Row, Type, TypeKind, Value};
use smallvec::SmallVec;

use super::walk::Simplifier;
use crate::owners::memory::Allocation;
use crate::tools;

/// An address that is one step from its base, and may not wrap.
struct ScaledStep {
    base: Value,
    index: Value,
    stride: u64,
}

/// The type that stands for every element of this size.
fn element_of_size(cx: &Context, size: u64) -> Type {
    let integer = Type::int(8 * size.min(8) as u32);
    if matches!(size, 1 | 2 | 4 | 8) && cx.alloc_size(integer) == Some(size) {
        integer
    } else {
        cx.array_type(Type::I8, size)
    }
}

fn is_sized_only(cx: &Context, element: Type) -> bool {
    matches!(element, Type::I8 | Type::I16 | Type::I32 | Type::I64)
        || matches!(cx.type_kind(element), TypeKind::Array { element: Type::I8, len } if !matches!(len, 0 | 1 | 2 | 4 | 8))
}

/// The flags of one step that does the work of two. The sum of their offsets may overflow, unless one object holds both.
fn merged_flags(first: Flags, second: Flags) -> Flags {
    let both = first & second;
    if both.contains(Flags::INBOUNDS) { both } else { both - Flags::NSW }
}

impl Simplifier<'_> {
    /// Is it a step of some bytes that no rewrite could improve? Most addresses are.
    #[inline]
    pub(super) fn is_plain_step(&self, row: &Row) -> bool {
        let Some(&[base, bytes]) = row.inline_operands() else { return false };
        let base = &self.body[base];
        let bytes = &self.body[bytes];
        let has_all_flags = row.flags.contains(Flags::NUW) || !row.flags.contains(Flags::NSW);
        (row.element_type() == Type::I8 && row.ty == Type::PTR && bytes.ty == self.index_type)
            && (bytes.as_int() > Some(0) && has_all_flags)
            && matches!(base.op, Opcode::Arg | Opcode::Load | Opcode::Call | Opcode::Invoke | Opcode::Alloca)
    }

    pub(super) fn normalize_address(&mut self, row: &mut Row) -> Option<Value> {
        let cx = self.cx;
        let index_type = row.ty.is_pointer().then(|| cx.index_type(row.ty)).filter(|ty| ty.int_width() <= Some(64))?;
        if let Some(offset) = gep_offset(cx, self.body, row) {
            return self.add_bytes(row, offset, index_type);
        }
        let &[_, index] = self.body.operands_of(row) else { return self.split_indices(row, index_type) };
        if self.body.ty(index) != index_type || !is_sized_only(cx, row.element_type()) {
            return self.split_indices(row, index_type);
        }
        if row.flags.contains(Flags::NSW) && self.facts(index).is_some_and(|index| index.is_non_negative()) {
            row.flags |= Flags::NUW;
        }
        None
    }

    fn scaled_step(&self, address: Value) -> Option<ScaledStep> {
        let step = Some(&self.body[address]).filter(|step| step.op == Opcode::Gep && step.ty == Type::PTR)?;
        let &[base, index] = step.inline_operands()? else { return None };
        let stride = self.cx.alloc_size(step.element_type()).filter(|&stride| stride > 0)?;
        let is_plain = step.flags.contains(Flags::INBOUNDS) && self.body.ty(index) == self.index_type;
        is_plain.then(|| ScaledStep { base: self.body.resolve(base), index: self.body.resolve(index), stride })
    }

    /// The distance from the start of an array to an element follows from the index, as a slice's length does from its ends.
    pub(super) fn measure_distance(&mut self, row: &Row) -> Option<Value> {
        let address =
            |number: Value| Some(&self.body[number]).filter(|cast| cast.op == Opcode::PtrToInt).map(Row::first);
        let end = address(row.first())?;
        let start = address(row.second())?;
        if self.body.is_constant(end)
            && self.body.is_constant(start)
            && self.body.ty(end) == Type::PTR
            && row.ty == self.index_type
        {
            let [start, end] = [start, end].map(|pointer| Address::of(self.cx, self.body, pointer));
            return Some(self.body.int(row.ty, start.distance_to(&end)? as u128));
        }
        let ScaledStep { base, index, stride } = self.scaled_step(end)?;
        if base != start || row.ty != self.index_type {
            return None;
        }
        let flags = self.body[end].flags & (Flags::NSW | Flags::NUW);
        let stride = self.body.int(row.ty, stride.into());
        (self.body.as_signed(stride)? > 0)
            .then(|| self.emit(Row::new(Opcode::Mul, row.ty, &[index, stride]).with_flags(flags)))
    }

    /// An element is at the start of its array if its index is zero, and is null if the array is. Two are the same if their
    /// indices are.
    pub(super) fn compare_element(&mut self, row: &Row) -> Option<Value> {
        if self.body.ty(row.first()) != Type::PTR || !row.int_predicate().is_equality() {
            return None;
        }
        if self.is_heap_and_stack(row.first(), row.second()) || self.is_heap_and_stack(row.second(), row.first()) {
            return Some(self.body.bool(!row.int_predicate().holds_when_equal()));
        }
        if let Some(first) = self.scaled_step(row.first())
            && let Some(second) = self.scaled_step(row.second())
            && first.base == second.base
            && first.stride == second.stride
        {
            return Some(self.emit(Row::icmp(row.int_predicate(), row.ty, first.index, second.index)));
        }
        let simpler = |element, other| match self.scaled_step(element)? {
            ScaledStep { base, index, .. } if base == other => Some(index),
            ScaledStep { base, .. } => (self.body.op(other) == Opcode::Null && !self.null_is_valid).then_some(base),
        };
        let subject = simpler(row.first(), row.second()).or_else(|| simpler(row.second(), row.first()))?;
        let zero = self.body.zero(self.cx, self.body.ty(subject));
        Some(self.emit(Row::icmp(row.int_predicate(), row.ty, subject, zero)))
    }

    /// Is the first what an allocator returned, and the second inside a stack slot? That is how a string tells whether it
    /// is still in its own buffer.
    fn is_heap_and_stack(&self, heap: Value, stack: Value) -> bool {
        let Some(call) = self.body.as_inst(heap).filter(|&call| self.body.op(call).is_call()) else { return false };
        !self.null_is_valid
            && Base::under(self.cx, self.body, stack).as_alloca(self.body).is_some()
            && self.memory.aliases.is_within_object(self.body, stack, 1, Align::ONE)
            && Allocation::of(self.program, self.body, call).is_some()
    }

    /// Rewrites `row` as one step of `offset` bytes.
    fn add_bytes(&mut self, row: &mut Row, mut offset: i64, index_type: Type) -> Option<Value> {
        let mut base = self.body.operands_of(row)[0];
        let mut flags = row.flags;
        let is_one_step = self.body.operands_of(row).len() == 2;
        if !is_one_step && !flags.contains(Flags::INBOUNDS) {
            flags -= Flags::NSW;
        }
        let inner = &self.body[base];
        if inner.op == Opcode::Gep
            && let Some(lead) = gep_offset(self.cx, self.body, inner)
        {
            offset = offset.wrapping_add(lead);
            flags = merged_flags(inner.flags, flags);
            base = self.body.operands_of(inner)[0];
        }
        let bytes = self.body.int(index_type, offset as u128);
        let offset = self.body.as_signed(bytes)?;
        if offset == 0 {
            return Some(base);
        }
        if flags.contains(Flags::NSW) && offset > 0 {
            flags |= Flags::NUW;
        }
        let old_base = self.body.operands_of(row)[0];
        if base != old_base {
            *self.use_count(base) += 1;
            *self.use_count(old_base) = self.use_count(old_base).saturating_sub(1);
            self.outcome.changed = true;
        }
        *row = Row::gep(row.ty, Type::I8, &[base, bytes]).with_flags(flags);
        tools::constant_address(self.cx, self.body, base, offset as i64, flags)
    }

    /// Rewrites `row` as one step for each index.
    fn split_indices(&mut self, row: &Row, index_type: Type) -> Option<Value> {
        let cx = self.cx;
        let operands = SmallVec::<[Value; 6]>::from_slice(self.body.operands_of(row));
        let mut steps = SmallVec::<[(Value, u64); 5]>::new();
        let mut ty = row.element_type();
        for (position, &index) in operands[1..].iter().enumerate() {
            if position > 0 && ty.is_struct() {
                let field = self.body.as_int(index)? as u64;
                steps.push((self.body.int(index_type, cx.field_offset(ty, field)?.into()), 1));
                ty = cx.member_type(ty, field)?;
            } else {
                ty = if position > 0 { cx.member_type(ty, 0).filter(|_| ty.is_array())? } else { ty };
                steps.push((index, cx.alloc_size(ty)?));
            }
        }
        let mut address = operands[0];
        for (index, stride) in steps {
            if stride == 0 || self.body.as_int(index) == Some(0) {
                continue;
            }
            let index = match self.body.ty(index).int_width().cmp(&index_type.int_width()) {
                std::cmp::Ordering::Equal => index,
                std::cmp::Ordering::Less => self.emit_op(Opcode::SExt, index_type, &[index]),
                std::cmp::Ordering::Greater => self.emit_op(Opcode::Trunc, index_type, &[index]),
            };
            let flags = if operands.len() == 2 { row.flags } else { merged_flags(row.flags, row.flags) };
            address = self.emit(Row::gep(row.ty, element_of_size(cx, stride), &[address, index]).with_flags(flags));
        }
        Some(address)
    }
}
