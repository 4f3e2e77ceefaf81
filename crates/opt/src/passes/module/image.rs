//! The contents of variables while a constructor runs at compile time.

use phinery_ir::{Const, ConstKind, GlobalId, Module, Type};
use phinery_semantics::fold_load;
use rustc_hash::FxHashMap;

/// A larger variable is not written at compile time.
const MAX_SIZE: u64 = 1 << 16;
/// Nor is one whose type is nested deeper.
const MAX_DEPTH: u32 = 16;

/// One byte of a constant. An address has no bytes that could be known, but can still be copied.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Byte {
    pub of: Const,
    pub offset: u32,
}

pub(super) fn bytes_of(of: Const, start: u64, len: u64) -> Option<impl Iterator<Item = Byte>> {
    let offsets = u32::try_from(start).ok()?..u32::try_from(start.checked_add(len)?).ok()?;
    Some(offsets.map(move |offset| Byte { of, offset }))
}

/// The value of type `ty` that these bytes make.
pub(super) fn assemble(module: &Module, bytes: &[Byte], ty: Type) -> Option<Const> {
    let cx = &module.cx;
    let first = bytes.first()?;
    if bytes.iter().copied().eq(bytes_of(first.of, first.offset.into(), bytes.len() as u64)?) {
        return fold_load(module, first.of, first.offset.into(), ty);
    }
    let numbers: Box<[u8]> = bytes.iter().map(|&byte| number(module, byte)).collect::<Option<_>>()?;
    fold_load(module, cx.data_const(cx.array_type(Type::I8, numbers.len() as u64), numbers), 0, ty)
}

fn number(module: &Module, byte: Byte) -> Option<u8> {
    match module.cx.constant(fold_load(module, byte.of, byte.offset.into(), Type::I8)?).kind {
        ConstKind::Int(number) => Some(number as u8),
        ConstKind::Null | ConstKind::Undef | ConstKind::Poison => Some(0),
        _ => None,
    }
}

/// The variables that have been written.
#[derive(Default)]
pub(super) struct Image(FxHashMap<GlobalId, Vec<Byte>>);

impl Image {
    pub fn read(&self, module: &Module, id: GlobalId, start: u64, len: u64) -> Option<Vec<Byte>> {
        let initializer = module.definitive_initializer(id)?;
        let end =
            start.checked_add(len).filter(|&end| Some(end) <= module.cx.store_size(module.global(id).value_type))?;
        match self.0.get(&id) {
            Some(bytes) => Some(bytes[start as usize..end as usize].to_vec()),
            None => Some(bytes_of(initializer, start, len)?.collect()),
        }
    }

    pub fn write(&mut self, module: &Module, id: GlobalId, start: u64, bytes: &[Byte]) -> Option<()> {
        if !self.0.contains_key(&id) {
            let size = module.cx.store_size(module.global(id).value_type).filter(|&size| size <= MAX_SIZE)?;
            self.0.insert(id, self.read(module, id, 0, size)?);
        }
        self.0.get_mut(&id)?.get_mut(usize::try_from(start).ok()?..)?.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(())
    }

    pub fn size(&self) -> u64 {
        self.0.values().map(|bytes| bytes.len() as u64).sum()
    }

    /// The new initializers, if the variables' types can hold what was written.
    pub fn initializers(&self, module: &Module) -> Option<Vec<(GlobalId, Const)>> {
        let build = |(&id, bytes): (&GlobalId, &Vec<Byte>)| {
            Some((id, build(module, bytes, module.global(id).value_type, MAX_DEPTH)?))
        };
        self.0.iter().map(build).collect()
    }
}

/// `bytes` are all that there are before the next member. A constant has only zeros as padding.
fn build(module: &Module, bytes: &[Byte], ty: Type, depth: u32) -> Option<Const> {
    let cx = &module.cx;
    let (own, padding) = bytes.split_at_checked(cx.store_size(ty)? as usize)?;
    if padding.iter().any(|&byte| number(module, byte) != Some(0)) {
        return None;
    }
    if own.is_empty() {
        return Some(cx.zero_const(ty));
    }
    if !ty.is_aggregate() {
        return assemble(module, own, ty);
    }
    let count = cx.member_count(ty)?;
    let start = |index: u64| {
        if index == count { Some(own.len()) } else { cx.field_offset(ty, index).map(|start| start as usize) }
    };
    let member = |index: u64| {
        build(module, own.get(start(index)?..start(index + 1)?)?, cx.member_type(ty, index)?, depth.checked_sub(1)?)
    };
    Some(cx.aggregate_const(ty, &(0..count).map(member).collect::<Option<Vec<_>>>()?))
}
