//! The type table, in which a type comes after its parts.

use phinery_ir::{Symbol, Type, TypeKind};

use super::formats;
use super::plan::Plan;
use crate::codes::{PLAIN_TYPES, ty};
use crate::stream::Writer;

impl Plan<'_> {
    pub(super) fn add_type(&mut self, ty: Type) {
        if self.types.get(ty).is_some() {
            return;
        }
        self.cx.type_parts(ty).for_each(|part| self.add_type(part));
        self.types.add(ty);
    }

    pub(super) fn write_types(&self, out: &mut Writer) {
        out.block(&formats::TYPES, |out| {
            out.record(ty::COUNT, &[self.types.len()]);
            self.types.items().iter().for_each(|&ty| self.write_type(out, ty));
        });
    }

    fn write_type(&self, out: &mut Writer, ty: Type) {
        let kind = self.cx.type_kind(ty);
        let name = if let TypeKind::Target(target) = kind { Some(target.name) } else { self.cx.struct_name(ty) };
        if let Some(name) = name.filter(|&name| name != Symbol::EMPTY) {
            out.text(ty::NAME, &[], self.cx.text(name));
        }
        let number = |&part: &Type| self.types.number(part);
        let with_parts =
            |first: &[u64], parts: &[Type]| first.iter().copied().chain(parts.iter().map(number)).collect();
        let (code, fields): (u32, Vec<u64>) = match kind {
            TypeKind::Int(width) => (ty::INTEGER, vec![width.into()]),
            TypeKind::Pointer(space) => (ty::POINTER, vec![space.into()]),
            TypeKind::Vector(vector) => {
                (ty::VECTOR, vec![vector.len.into(), number(&vector.element), vector.scalable.into()])
            }
            TypeKind::Array { element, len } => (ty::ARRAY, vec![len, number(&element)]),
            TypeKind::Struct(body) => (
                if name.is_some() { ty::NAMED_STRUCT } else { ty::STRUCT },
                with_parts(&[body.packed.into()], &body.fields),
            ),
            TypeKind::Opaque => (ty::OPAQUE, vec![0]),
            TypeKind::Function(function) => {
                (ty::FUNCTION, with_parts(&[function.variadic.into(), number(&function.result)], &function.params))
            }
            TypeKind::Target(target) => {
                let mut fields: Vec<u64> = with_parts(&[target.types.len() as u64], &target.types);
                fields.extend(target.ints.iter().map(|&int| u64::from(int)));
                (ty::TARGET, fields)
            }
            _ => (PLAIN_TYPES.encode(ty), Vec::new()),
        };
        out.record(code, &fields);
    }
}
