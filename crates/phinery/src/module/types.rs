//! Making types, and taking them apart.

use phinery_ir as ir;

use crate::owner::or_panic;
use crate::{Error, Module, Result, Type};

/// What a type is made of.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields' names say it all")]
pub enum TypeKind {
    /// One without parts, which is the same in every module: an integer, a float, a pointer, `void` and so on.
    Simple(Type),
    Vector {
        lane: Type,
        len: u32,
        is_scalable: bool,
    },
    Array {
        element: Type,
        len: u64,
    },
    /// One with a name, even an empty one, equals no other.
    Struct {
        name: Option<String>,
        fields: Vec<Type>,
        is_packed: bool,
    },
    /// A struct whose fields are not known.
    Opaque {
        name: String,
    },
    Function {
        params: Vec<Type>,
        result: Type,
        is_variadic: bool,
    },
    /// One that only some target understands.
    Target {
        name: String,
        types: Vec<Type>,
        numbers: Vec<u32>,
    },
}

impl Module {
    /// The type `[len x element]`.
    pub fn array_type(&self, element: Type, len: u64) -> Result<Type> {
        self.make_type(TypeKind::Array { element, len })
    }

    /// The type `{ fields }`.
    pub fn struct_type(&self, fields: &[Type]) -> Result<Type> {
        self.make_type(TypeKind::Struct { name: None, fields: fields.into(), is_packed: false })
    }

    /// The type `<len x lane>`.
    pub fn vector_type(&self, lane: Type, len: u32) -> Result<Type> {
        self.make_type(TypeKind::Vector { lane, len, is_scalable: false })
    }

    /// The type of a function with a fixed number of parameters.
    pub fn function_type(&self, params: &[Type], result: Type) -> Result<Type> {
        self.make_type(TypeKind::Function { params: params.into(), result, is_variadic: false })
    }

    /// Any type. A struct gets a number after its name if that is taken.
    pub fn make_type(&self, kind: TypeKind) -> Result<Type> {
        let scope = self.scope();
        let cx = scope.cx();
        let all = |types: &[Type], open: &dyn Fn(Type) -> Result<ir::Type>| {
            types.iter().copied().map(open).collect::<Result<Vec<_>>>()
        };
        let member = |ty: Type| match scope.open(ty)? {
            inner if inner.is_struct() || inner.is_target() || inner.is_array() => Ok(inner),
            _ => scope.sized(ty),
        };
        let passed = |ty: Type| match scope.open(ty)? {
            inner @ (ir::Type::METADATA | ir::Type::TOKEN | ir::Type::X86_AMX) => Ok(inner),
            _ => member(ty),
        };
        let depth = self.depth_around(&kind)?;
        let inner = match kind {
            TypeKind::Simple(ty) => scope.open(ty)?,
            TypeKind::Vector { lane, len, is_scalable } => match scope.open(lane)? {
                lane if lane.is_scalar() && len > 0 => cx.vector_type(lane, len, is_scalable),
                _ => return Err(Error::invalid("a vector has one or more scalars")),
            },
            TypeKind::Array { element, len } => cx.array_type(member(element)?, len),
            TypeKind::Struct { name: None, fields, is_packed } => cx.struct_type(&all(&fields, &member)?, is_packed),
            TypeKind::Struct { name: Some(name), fields, is_packed } => {
                let fields = all(&fields, &member)?;
                let ty = self.new_struct(&name);
                cx.set_struct_body(ty, &fields, is_packed);
                ty
            }
            TypeKind::Opaque { name } => self.new_struct(&name),
            TypeKind::Function { params, result, is_variadic } => {
                let result = if result == Type::VOID { ir::Type::VOID } else { passed(result)? };
                cx.function_type(result, &all(&params, &passed)?, is_variadic)
            }
            TypeKind::Target { name, types, numbers } => cx.target_type(ir::TargetType {
                name: cx.symbol(name),
                types: scope.open_all(&types)?.into(),
                ints: numbers.into(),
            }),
        };
        self.notes().depths.insert(inner, depth);
        Ok(scope.wrap(inner))
    }

    /// The readers have the same limit, which bounds every recursion over a type.
    fn depth_around(&self, kind: &TypeKind) -> Result<u32> {
        let parts = match kind {
            TypeKind::Array { element, .. } => std::slice::from_ref(element),
            TypeKind::Struct { fields: parts, .. }
            | TypeKind::Function { params: parts, .. }
            | TypeKind::Target { types: parts, .. } => parts,
            _ => &[],
        };
        let parts = self.scope().open_all(parts)?;
        let notes = self.notes();
        let depth = 1 + parts.iter().filter_map(|part| notes.depths.get(part)).max().unwrap_or(&0);
        let too_deep = || Error::invalid(format!("types nest at most {} deep", ir::MAX_NESTING));
        Some(depth).filter(|&depth| depth < ir::MAX_NESTING).ok_or_else(too_deep)
    }

    fn new_struct(&self, name: &str) -> ir::Type {
        let cx = &self.inner.cx;
        // A name that nothing in the module has is no struct's either.
        cx.new_named_struct(cx.symbol(super::globals::unique(name, |name| cx.find_symbol(name).is_some())))
    }

    /// What a type is made of.
    pub fn type_kind(&self, ty: Type) -> Result<TypeKind> {
        let scope = self.scope();
        let inner = scope.open(ty)?;
        let name = scope.cx().struct_name(inner).map(|name| scope.text(name));
        let all = |types: &[ir::Type]| types.iter().map(|&ty| scope.wrap(ty)).collect();
        Ok(match scope.cx().type_kind(inner) {
            ir::TypeKind::Vector(vector) => {
                TypeKind::Vector { lane: scope.wrap(vector.element), len: vector.len, is_scalable: vector.scalable }
            }
            ir::TypeKind::Array { element, len } => TypeKind::Array { element: scope.wrap(element), len },
            ir::TypeKind::Struct(body) => TypeKind::Struct { name, fields: all(&body.fields), is_packed: body.packed },
            ir::TypeKind::Opaque => TypeKind::Opaque { name: name.unwrap_or_default() },
            ir::TypeKind::Function(function) => TypeKind::Function {
                params: all(&function.params),
                result: scope.wrap(function.result),
                is_variadic: function.variadic,
            },
            ir::TypeKind::Target(target) => TypeKind::Target {
                name: scope.text(target.name),
                types: all(&target.types),
                numbers: target.ints.to_vec(),
            },
            _ => TypeKind::Simple(ty),
        })
    }

    /// A type as LLVM writes it.
    #[track_caller]
    pub fn type_name(&self, ty: Type) -> String {
        self.scope().type_name(or_panic(self.scope().open(ty)))
    }

    /// The bytes that a value of this type takes in an array, if that is a fixed number.
    pub fn size_of(&self, ty: Type) -> Option<u64> {
        self.inner.cx.alloc_size(self.scope().open(ty).ok()?)
    }

    /// The alignment that a value of this type has in memory, if it has a size.
    pub fn align_of(&self, ty: Type) -> Option<u64> {
        Some(self.inner.cx.abi_align(self.scope().sized(ty).ok()?).bytes())
    }

    /// Where a struct's field starts.
    pub fn offset_of(&self, ty: Type, field: u32) -> Option<u64> {
        let ty = self.scope().sized(ty).ok().filter(|ty| ty.is_struct())?;
        self.inner.cx.field_offsets(ty)?.get(field as usize).copied()
    }
}
