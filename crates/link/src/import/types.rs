//! Types. Since pointers are opaque, none holds itself.

use phinery_ir::{StructType, Symbol, TargetType, Type, TypeKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Importer;

/// The named structs of the merged module. Those with one name and the same fields are one type.
#[derive(Default)]
pub struct Structs {
    by_content: FxHashMap<(Symbol, Option<StructType>), Type>,
    names: FxHashSet<Symbol>,
}

impl Importer<'_> {
    #[inline]
    pub fn ty(&mut self, ty: Type) -> Type {
        if ty.is_scalar() || ty.is_void() {
            return ty;
        }
        self.types.get(&ty).copied().unwrap_or_else(|| self.new_type(ty))
    }

    /// A chain of named structs can be as long as its module, so the parts come first, from a stack.
    fn new_type(&mut self, root: Type) -> Type {
        let mut pending = vec![root];
        while let Some(&ty) = pending.last() {
            let waiting = pending.len();
            pending.extend(self.from.type_parts(ty).filter(|part| !part.is_scalar() && !self.types.contains_key(part)));
            if pending.len() == waiting {
                pending.pop();
                let new = self.types.get(&ty).copied().unwrap_or_else(|| self.rebuild(ty));
                self.types.insert(ty, new);
            }
        }
        self.types[&root]
    }

    fn rebuild(&mut self, ty: Type) -> Type {
        let parts: Vec<Type> = self.from.type_parts(ty).map(|part| self.ty(part)).collect();
        match self.from.type_kind(ty) {
            TypeKind::Vector(vector) => self.to.vector_type(parts[0], vector.len, vector.scalable),
            TypeKind::Array { len, .. } => self.to.array_type(parts[0], len),
            TypeKind::Struct(body) if !ty.is_named_struct() => self.to.struct_type(&parts, body.packed),
            TypeKind::Struct(body) => self.named_struct(ty, Some(StructType { fields: parts.into(), ..*body })),
            TypeKind::Opaque => self.named_struct(ty, None),
            TypeKind::Function(function) => self.to.function_type(parts[0], &parts[1..], function.variadic),
            TypeKind::Target(target) => {
                let name = self.symbol(target.name);
                self.to.target_type(TargetType { name, types: parts.into(), ints: target.ints.clone() })
            }
            _ => ty,
        }
    }

    fn named_struct(&mut self, old: Type, body: Option<StructType>) -> Type {
        let text = self.from.text(self.from.struct_name(old).expect("a named struct"));
        let Structs { by_content, names } = &mut *self.structs;
        *by_content.entry((self.to.symbol(text), body)).or_insert_with_key(|(name, body)| {
            let mut unique = *name;
            let mut number = names.len();
            while !text.is_empty() && !names.insert(unique) {
                unique = self.to.symbol([text, format!(".{number}").as_bytes()].concat());
                number += 1;
            }
            let new = self.to.new_named_struct(unique);
            if let Some(body) = body {
                self.to.set_struct_body(new, &body.fields, body.packed);
            }
            new
        })
    }
}
