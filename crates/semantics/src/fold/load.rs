//! Folds a load from a constant: finds the member that is loaded, or else reads the bytes.

use num_bigint::BigUint;
use phinery_ir::{Const, ConstKind, Context, Flags, FloatFormat, Module, Opcode, Type, data_element_size};

use super::pointer::{expression, from_number};

/// A load that is put together from more bytes or members than this is left alone.
const MAX_PARTS: u64 = 64;
/// And so is one whose type is nested deeper than this.
const MAX_DEPTH: u32 = 4;

/// What a load of `ty` reads at `offset` bytes into memory that holds `initializer`.
pub fn fold_load(module: &Module, initializer: Const, offset: u64, ty: Type) -> Option<Const> {
    load(&module.cx, initializer, offset, ty, MAX_DEPTH)
}

fn load(cx: &Context, whole: Const, offset: u64, ty: Type, depth: u32) -> Option<Const> {
    let size = cx.store_size(ty).filter(|_| !ty.is_target() && ty != Type::X86_AMX)?;
    if offset.checked_add(size)? > cx.store_size(cx.constant(whole).ty)? {
        return None;
    }
    let (found, offset) = smallest_member(cx, whole, offset, size, ty);
    let data = cx.constant(found);
    match data.kind {
        _ if data.ty == ty => return Some(found),
        ConstKind::Null => return Some(cx.zero_const(ty)),
        ConstKind::Undef | ConstKind::Poison => return Some(cx.intern_const(ty, data.kind.clone())),
        _ => {}
    }
    if let Some(count) = cx.member_count(ty) {
        let count = Some(count).filter(|&count| count <= MAX_PARTS)?;
        let depth = depth.checked_sub(1)?;
        let member = |index| load(cx, found, offset + member_offset(cx, ty, index)?, cx.member_type(ty, index)?, depth);
        return Some(cx.aggregate_const(ty, &(0..count).map(member).collect::<Option<Vec<_>>>()?));
    }
    let is_integral = data.ty.address_space().is_some_and(|space| !cx.layout.is_non_integral(space));
    if is_integral && ty.is_int() && cx.size_in_bits(ty) == cx.size_in_bits(data.ty) {
        return Some(expression(cx, Opcode::PtrToInt, ty, Flags::NONE, &[found]));
    }
    let bytes = (offset..offset + size).map(|at| byte_at(cx, found, at).filter(|_| size <= MAX_PARTS));
    let bytes: Vec<u8> = bytes.collect::<Option<_>>()?;
    let number =
        if cx.layout.is_big_endian() { BigUint::from_bytes_be(&bytes) } else { BigUint::from_bytes_le(&bytes) };
    match ty.float_format() {
        // The halves of this pair of doubles are not in the order of an integer's.
        Some(FloatFormat::PpcDoubleDouble) => None,
        Some(_) => Some(cx.intern_const(ty, ConstKind::Float(number.try_into().ok()?))),
        None if ty.is_pointer() => from_number(cx, ty, number.try_into().ok()?),
        // No store of this type can have set the bits above its width.
        None => (number.bits() <= ty.int_width()?.into()).then(|| cx.big_int_const(ty, number)),
    }
}

/// The distance between a vector's lanes, if they are whole bytes.
fn lane_size(cx: &Context, vector: Type) -> Option<u64> {
    cx.size_in_bits(cx.lane_type(vector)).filter(|bits| bits % 8 == 0).map(|bits| bits / 8)
}

fn member_offset(cx: &Context, ty: Type, index: u64) -> Option<u64> {
    if ty.is_vector() { Some(index * lane_size(cx, ty)?) } else { cx.field_offset(ty, index) }
}

/// The member at or before `offset`, and how far into it that is.
fn member_at(cx: &Context, whole: Const, offset: u64) -> Option<(Const, u64)> {
    let ty = cx.constant(whole).ty;
    let index = if ty.is_vector() { offset / lane_size(cx, ty)? } else { cx.field_at(ty, offset)?.0 };
    Some((cx.const_member(whole, index)?, offset - member_offset(cx, ty, index)?))
}

/// Descends for as long as one member holds all the bytes, but not below a member of type `wanted`.
fn smallest_member(cx: &Context, mut whole: Const, mut offset: u64, size: u64, wanted: Type) -> (Const, u64) {
    while cx.constant(whole).ty != wanted
        && !cx.constant(whole).kind.parts().is_empty()
        && let Some((member, inner)) = member_at(cx, whole, offset)
        && cx.store_size(cx.constant(member).ty).is_some_and(|available| inner + size <= available)
    {
        whole = member;
        offset = inner;
    }
    (whole, offset)
}

/// One byte of a constant, unless it depends on an address. Padding and `undef` read as zero.
fn byte_at(cx: &Context, mut whole: Const, mut offset: u64) -> Option<u8> {
    let significance = |offset: u64, size: u64| if cx.layout.is_big_endian() { size - 1 - offset } else { offset };
    loop {
        let data = cx.constant(whole);
        let size = cx.store_size(data.ty)?;
        match &data.kind {
            _ if offset >= size => return Some(0),
            ConstKind::Null | ConstKind::Undef | ConstKind::Poison => return Some(0),
            _ if data.ty.float_format() == Some(FloatFormat::PpcDoubleDouble) => return None,
            ConstKind::Int(bits) | ConstKind::Float(bits) => {
                return Some((bits >> (8 * significance(offset, size))) as u8);
            }
            ConstKind::WideInt(value) => return Some((value >> (8 * significance(offset, size))).to_bytes_le()[0]),
            ConstKind::Data(bytes) => {
                let element = cx.member_type(data.ty, 0)?;
                let size = data_element_size(element)? as u64;
                let stride = cx.alloc_size(element)?;
                let index = offset / stride;
                let inner = offset % stride;
                return Some(if inner < size { bytes[(index * size + significance(inner, size)) as usize] } else { 0 });
            }
            _ => (whole, offset) = member_at(cx, whole, offset)?,
        }
    }
}
