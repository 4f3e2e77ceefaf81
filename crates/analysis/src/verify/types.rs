//! The kinds of type that the other checks ask about.

use phinery_ir::{Context, Type, TypeKind};

use super::Checker;

bitflags::bitflags! {
    /// What a type or any part of it is.
    #[derive(Clone, Copy)]
    pub(super) struct TypeTraits: u8 {
        const SCALABLE = 1;
        const BARRED_FROM_GLOBALS = 2;
        const BARRED_FROM_STACK = 4;
        /// A struct that mixes scalable vectors with other types, and so has no layout.
        const MIXED = 8;
    }
}

/// Can a value have this type?
pub(super) fn is_first_class(ty: Type) -> bool {
    !ty.is_void() && !ty.is_function() && ty != Type::LABEL
}

/// Is it made of floats alone, so that fast-math flags apply to it?
pub(super) fn holds_floats(cx: &Context, ty: Type) -> bool {
    match cx.type_kind(ty) {
        TypeKind::Array { element, .. } => holds_floats(cx, element),
        TypeKind::Struct(body) if !ty.is_named_struct() => body
            .fields
            .first()
            .is_some_and(|&first| cx.lane_type(first).is_float() && body.fields.iter().all(|&field| field == first)),
        _ => cx.lane_type(ty).is_float(),
    }
}

/// Are both scalars, or both vectors of one length?
#[inline]
pub(super) fn same_shape(cx: &Context, a: Type, b: Type) -> bool {
    let shape = |ty| cx.as_vector(ty).map(|vector| (vector.len, vector.scalable));
    shape(a) == shape(b)
}

impl Checker<'_> {
    #[inline]
    pub(super) fn traits(&mut self, ty: Type) -> TypeTraits {
        if ty.is_scalar() {
            return TypeTraits::empty();
        }
        if let Some(&known) = self.type_traits.get(&ty) {
            return known;
        }
        let cx = self.cx;
        let traits = match cx.type_kind(ty) {
            TypeKind::Vector(vector) if vector.scalable => TypeTraits::SCALABLE,
            TypeKind::Array { element, .. } => self.traits(element),
            TypeKind::Struct(body) => {
                let mut traits: TypeTraits = body.fields.iter().map(|&field| self.traits(field)).collect();
                if traits.contains(TypeTraits::SCALABLE)
                    && body.fields.iter().any(|&field| field != body.fields[0] || field.is_aggregate())
                {
                    traits |= TypeTraits::MIXED;
                }
                traits
            }
            TypeKind::Target(target) => match cx.text(target.name) {
                b"aarch64.svcount" | b"riscv.vector.tuple" => TypeTraits::SCALABLE | TypeTraits::BARRED_FROM_GLOBALS,
                b"amdgcn.named.barrier" | b"spirv.Padding" | b"dx.Padding" => TypeTraits::BARRED_FROM_STACK,
                b"llvm.test.vectorelement" => TypeTraits::BARRED_FROM_GLOBALS,
                name if name.starts_with(b"spirv.") || name.starts_with(b"dx.") => TypeTraits::empty(),
                _ => TypeTraits::BARRED_FROM_GLOBALS | TypeTraits::BARRED_FROM_STACK,
            },
            _ => TypeTraits::empty(),
        };
        *self.type_traits.entry(ty).or_insert(traits)
    }

    #[inline]
    pub(super) fn is_sized(&mut self, ty: Type) -> bool {
        ty.is_scalar() || self.cx.is_sized(ty) && !self.traits(ty).contains(TypeTraits::MIXED)
    }
}
