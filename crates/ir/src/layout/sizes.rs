//! The sizes, alignments and offsets that follow from the data layout.
//!
//! Sizes of scalars are arithmetic on the type's id. A struct is laid out once, by the first thread
//! that asks, and without recursion, since named structs may nest as deep as the module is long.

use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use super::{Alignment, DataLayout};
use crate::{Align, Context, StructType, TargetType, Type, TypeKind};

/// What the layout says about a type that has a size.
#[derive(Clone, Copy)]
struct Footprint {
    /// The bytes that a store may write. Unknown if it depends on `vscale`, or exceeds `MAX_SIZE`.
    size: Option<u64>,
    alignment: Alignment,
}

/// So that a size in bits fits 64 bits too.
const MAX_SIZE: u64 = u64::MAX / 8;

impl Footprint {
    #[inline]
    fn stride(self) -> Option<u64> {
        let mask = self.alignment.abi.bytes() - 1;
        self.size.map(|size| (size + mask) & !mask)
    }
}

pub(super) struct StructLayout {
    footprint: Footprint,
    /// Of the fields whose offsets are known.
    offsets: Box<[u64]>,
}

impl DataLayout {
    #[inline]
    fn scalar_width(&self, ty: Type) -> Option<u32> {
        ty.int_width()
            .or_else(|| ty.address_space().map(|space| self.pointer_width(space)))
            .or_else(|| ty.float_format().map(|format| format.bits()))
    }

    #[inline]
    fn scalar_footprint(&self, ty: Type) -> Option<Footprint> {
        let width = self.scalar_width(ty)?;
        let alignment = match ty.address_space() {
            Some(space) => self.pointer(space).alignment,
            None if ty.is_int() => self.ints.iter().find(|(each, _)| *each >= width).or(self.ints.last())?.1,
            None => listed_or_natural(&self.floats, width.into()),
        };
        Some(Footprint { size: Some(width.div_ceil(8).into()), alignment })
    }

    #[inline]
    fn known_struct(&self, ty: Type) -> Option<&StructLayout> {
        self.structs[usize::from(ty.is_named_struct())].get(ty.payload() as usize)?.get()
    }

    /// Threads may race to do this, and all have the same layout, so it does not matter whose is kept.
    fn remember_struct(&self, ty: Type, layout: StructLayout) {
        let table = &self.structs[usize::from(ty.is_named_struct())];
        loop {
            match table.get(ty.payload() as usize) {
                Some(slot) => return drop(slot.set(layout)),
                // Another thread is still adding the slot.
                None if table.count() > ty.payload() as usize => std::thread::yield_now(),
                None => drop(table.push(OnceLock::new())),
            }
        }
    }
}

fn listed_or_natural(table: &[(u32, Alignment)], bits: u64) -> Alignment {
    table.iter().find(|&&(width, _)| u64::from(width) == bits).map_or(Alignment::natural(bits), |entry| entry.1)
}

impl Context {
    /// Can a value of this type be put in memory? A scalable vector can.
    pub fn is_sized(&self, ty: Type) -> bool {
        self.footprint(ty).is_some()
    }

    /// The bits of a value, with the padding inside it. This and the next two are `None` for a type
    /// that has no size, whose size depends on `vscale`, or that has 2^61 bytes or more.
    #[inline]
    pub fn size_in_bits(&self, ty: Type) -> Option<u64> {
        match self.as_vector(ty) {
            Some(vector) if vector.scalable => None,
            Some(vector) => Some(u64::from(self.layout.scalar_width(vector.element)?) * u64::from(vector.len)),
            None => self.layout.scalar_width(ty).map(u64::from).or_else(|| Some(8 * self.footprint(ty)?.size?)),
        }
    }

    /// The bytes that a store may write.
    #[inline]
    pub fn store_size(&self, ty: Type) -> Option<u64> {
        self.layout.scalar_width(ty).map(|width| width.div_ceil(8).into()).or_else(|| self.footprint(ty)?.size)
    }

    /// The bytes from one element of an array to the next.
    #[inline]
    pub fn alloc_size(&self, ty: Type) -> Option<u64> {
        self.footprint(ty)?.stride()
    }

    /// The least alignment of a value of this type; 1 if it has no size.
    #[inline]
    pub fn abi_align(&self, ty: Type) -> Align {
        self.footprint(ty).map_or(Align::ONE, |footprint| footprint.alignment.abi)
    }

    /// The alignment that a variable of this type gets if none is stated; 1 if it has no size.
    pub fn preferred_align(&self, ty: Type) -> Align {
        self.footprint(ty).map_or(Align::ONE, |footprint| footprint.alignment.preferred)
    }

    /// Where each field of a struct starts, in bytes, if the struct has a fixed size.
    #[inline]
    pub fn field_offsets(&self, ty: Type) -> Option<&[u64]> {
        self.struct_layout(ty).filter(|layout| layout.footprint.size.is_some()).map(|layout| &*layout.offsets)
    }

    /// Where a member of a struct or an array starts, in bytes. An array's index may be out of range.
    #[inline]
    pub fn field_offset(&self, ty: Type, index: u64) -> Option<u64> {
        match self.type_kind(ty) {
            TypeKind::Array { element, .. } => self.alloc_size(element)?.checked_mul(index),
            _ => self.struct_layout(ty)?.offsets.get(usize::try_from(index).ok()?).copied(),
        }
    }

    /// The last member of a struct or an array that starts at or before `offset`, and where it starts.
    pub fn field_at(&self, ty: Type, offset: u64) -> Option<(u64, u64)> {
        if let TypeKind::Array { element, len } = self.type_kind(ty) {
            let stride = self.alloc_size(element)?;
            let index = offset.checked_div(stride)?.min(len.checked_sub(1)?);
            return Some((index, index * stride));
        }
        let offsets = self.field_offsets(ty)?;
        let index = offsets.partition_point(|&start| start <= offset).checked_sub(1)?;
        Some((index as u64, offsets[index]))
    }

    /// The integer type of the offsets that are added to a pointer, or to a vector of pointers.
    pub fn index_type(&self, pointer: Type) -> Type {
        Type::int(self.layout.index_width(self.lane_type(pointer).address_space().unwrap_or(0)))
    }

    #[inline]
    fn footprint(&self, ty: Type) -> Option<Footprint> {
        if ty.is_struct() {
            return Some(self.struct_layout(ty)?.footprint);
        }
        self.layout.scalar_footprint(ty).or_else(|| self.compound_footprint(ty))
    }

    fn compound_footprint(&self, ty: Type) -> Option<Footprint> {
        let (element, count) = self.peel_arrays(ty);
        let footprint = match self.type_kind(element) {
            TypeKind::Struct(_) => self.struct_layout(element)?.footprint,
            TypeKind::Vector(vector) => {
                let lane_width = self.footprint(vector.element)?.size? * 8;
                let lane_width = self.layout.scalar_width(vector.element).map_or(lane_width, u64::from);
                let bits = lane_width * u64::from(vector.len);
                let size = (!vector.scalable).then_some(bits.div_ceil(8));
                Footprint { size, alignment: listed_or_natural(&self.layout.vectors, bits) }
            }
            TypeKind::Target(target) => self.footprint(self.representation(target)?)?,
            TypeKind::X86Amx => Footprint { size: Some(1024), alignment: Alignment::natural(512) },
            _ => self.layout.scalar_footprint(element)?,
        };
        if element == ty {
            return Some(footprint);
        }
        let size = footprint.stride().and_then(|stride| stride.checked_mul(count)).filter(|&size| size <= MAX_SIZE);
        Some(Footprint { size, ..footprint })
    }

    /// What arrays of arrays are made of, and how many of that they hold.
    fn peel_arrays(&self, mut ty: Type) -> (Type, u64) {
        let mut count: u64 = 1;
        while ty.is_array()
            && let TypeKind::Array { element, len } = self.type_kind(ty)
        {
            ty = element;
            count = count.saturating_mul(len);
        }
        (ty, count)
    }

    /// The ordinary type that a target's type is laid out as. Those that LLVM does not know have no size.
    fn representation(&self, target: &TargetType) -> Option<Type> {
        let int = |index: usize| target.ints.get(index).copied();
        Some(match self.text(target.name) {
            b"spirv.Type" => match (int(1)?, int(2)?) {
                (size @ 1.., align @ 1..=0x10000) => self.array_type(Type::int(8 * align), (size / align).into()),
                _ => Type::I32,
            },
            b"spirv.IntegralConstant" | b"spirv.Literal" => return None,
            b"spirv.Padding" | b"dx.Padding" => self.array_type(Type::I8, int(0)?.into()),
            b"aarch64.svcount" => self.vector_type(Type::I1, 16, true),
            b"riscv.vector.tuple" => {
                let bytes = self.as_vector(*target.types.first()?)?.len.max(8).checked_mul(int(0)?)?;
                self.vector_type(Type::I8, bytes, true)
            }
            b"amdgcn.named.barrier" => self.vector_type(Type::I32, 4, false),
            b"llvm.test.vectorelement" => Type::I32,
            name if name.starts_with(b"spirv.") || name.starts_with(b"dx.") => Type::PTR,
            _ => return None,
        })
    }

    #[inline]
    fn struct_layout(&self, ty: Type) -> Option<&StructLayout> {
        if !ty.is_struct() {
            return None;
        }
        self.layout.known_struct(ty).or_else(|| self.lay_out_nest(ty))
    }

    /// Lays out a struct after the structs inside it. Failure is not remembered, because an opaque
    /// struct may yet get its body.
    #[cold]
    fn lay_out_nest(&self, outermost: Type) -> Option<&StructLayout> {
        let mut open = vec![(outermost, 0)];
        let mut seen = FxHashSet::default();
        while let Some((ty, next_field)) = open.pop() {
            let TypeKind::Struct(body) = self.type_kind(ty) else { return None };
            let Some(&field) = body.fields.get(next_field) else {
                self.layout.remember_struct(ty, self.lay_out(body)?);
                continue;
            };
            open.push((ty, next_field + 1));
            let (inner, _) = self.peel_arrays(field);
            if inner.is_struct() && self.layout.known_struct(inner).is_none() {
                let contains_itself = !seen.insert(inner);
                if contains_itself {
                    return None;
                }
                open.push((inner, 0));
            }
        }
        self.layout.known_struct(outermost)
    }

    fn lay_out(&self, body: &StructType) -> Option<StructLayout> {
        let mut end = Some(0u64);
        let mut strictest = Align::ONE;
        let round_up = |end: Option<u64>, align: Align| end?.checked_next_multiple_of(align.bytes());
        let mut offsets = Vec::with_capacity(body.fields.len());
        for &field in &body.fields {
            let footprint = self.footprint(field)?;
            let align = if body.packed { Align::ONE } else { footprint.alignment.abi };
            let start = round_up(end, align);
            offsets.extend(start);
            end = start.zip(footprint.stride()).and_then(|(start, size)| start.checked_add(size));
            strictest = strictest.max(align);
        }
        let abi = if body.packed { Align::ONE } else { strictest.max(self.layout.aggregates.abi) };
        let alignment = Alignment { abi, preferred: strictest.max(self.layout.aggregates.preferred) };
        let size = round_up(end, strictest).filter(|&size| size <= MAX_SIZE);
        Some(StructLayout { footprint: Footprint { size, alignment }, offsets: offsets.into() })
    }
}
