//! Types. An id's top bits give its kind, and integers and pointers need no table at all.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::intern::{Interner, hash_of};
use crate::{Context, Symbol};

/// How deeply types, constants and inline metadata may nest. It bounds every recursion over them.
pub const MAX_NESTING: u32 = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(u32);

const TAG_SHIFT: u32 = 28;

mod tag {
    pub const SPECIAL: u32 = 0;
    pub const INT: u32 = 1;
    pub const POINTER: u32 = 2;
    pub const FLOAT: u32 = 3;
    pub const VECTOR: u32 = 4;
    pub const ARRAY: u32 = 5;
    pub const STRUCT: u32 = 6;
    pub const NAMED: u32 = 7;
    pub const FUNCTION: u32 = 8;
    pub const TARGET: u32 = 9;
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum FloatFormat {
    Half,
    BFloat,
    Single,
    Double,
    X87,
    Quad,
    PpcDoubleDouble,
}

impl FloatFormat {
    pub const ALL: [Self; 7] =
        [Self::Half, Self::BFloat, Self::Single, Self::Double, Self::X87, Self::Quad, Self::PpcDoubleDouble];

    pub const fn bits(self) -> u32 {
        [16, 16, 32, 64, 80, 128, 128][self as usize]
    }

    pub const fn name(self) -> &'static str {
        ["half", "bfloat", "float", "double", "x86_fp80", "fp128", "ppc_fp128"][self as usize]
    }
}

impl Type {
    pub const VOID: Self = Self::new(tag::SPECIAL, 0);
    pub const LABEL: Self = Self::new(tag::SPECIAL, 1);
    pub const METADATA: Self = Self::new(tag::SPECIAL, 2);
    pub const TOKEN: Self = Self::new(tag::SPECIAL, 3);
    pub const X86_AMX: Self = Self::new(tag::SPECIAL, 4);
    pub const I1: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const I128: Self = Self::int(128);
    pub const FLOAT: Self = Self::float(FloatFormat::Single);
    pub const DOUBLE: Self = Self::float(FloatFormat::Double);
    pub const PTR: Self = Self::pointer(0);

    pub const MAX_INT_WIDTH: u32 = 1 << 23;
    pub const MAX_ADDRESS_SPACE: u32 = (1 << 24) - 1;

    const fn new(tag: u32, payload: u32) -> Self {
        assert!(payload < 1 << TAG_SHIFT);
        Self(tag << TAG_SHIFT | payload)
    }

    const fn tag(self) -> u32 {
        self.0 >> TAG_SHIFT
    }

    pub(crate) const fn payload(self) -> u32 {
        self.0 & ((1 << TAG_SHIFT) - 1)
    }

    pub(crate) const fn to_bits(self) -> u32 {
        self.0
    }

    pub(crate) const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    /// A small index for side tables, which all but unusual types have.
    #[inline]
    pub fn small_index(self) -> Option<usize> {
        (self.payload() < 1 << 13).then(|| (self.payload() * (tag::TARGET + 1) + self.tag()) as usize)
    }

    pub const fn int(width: u32) -> Self {
        Self::new(tag::INT, width)
    }

    pub const fn pointer(address_space: u32) -> Self {
        Self::new(tag::POINTER, address_space)
    }

    pub const fn float(format: FloatFormat) -> Self {
        Self::new(tag::FLOAT, format as u32)
    }

    #[inline]
    pub const fn int_width(self) -> Option<u32> {
        if self.is_int() { Some(self.payload()) } else { None }
    }

    #[inline]
    pub const fn address_space(self) -> Option<u32> {
        if self.is_pointer() { Some(self.payload()) } else { None }
    }

    #[inline]
    pub const fn float_format(self) -> Option<FloatFormat> {
        if self.is_float() { Some(FloatFormat::ALL[self.payload() as usize]) } else { None }
    }

    pub const fn is_void(self) -> bool {
        self.0 == Self::VOID.0
    }

    pub const fn is_int(self) -> bool {
        self.tag() == tag::INT
    }

    pub const fn is_pointer(self) -> bool {
        self.tag() == tag::POINTER
    }

    pub const fn is_float(self) -> bool {
        self.tag() == tag::FLOAT
    }

    pub const fn is_vector(self) -> bool {
        self.tag() == tag::VECTOR
    }

    pub const fn is_array(self) -> bool {
        self.tag() == tag::ARRAY
    }

    pub const fn is_struct(self) -> bool {
        matches!(self.tag(), tag::STRUCT | tag::NAMED)
    }

    /// Is this a struct with an identity of its own, which LLVM writes as `%name` or `%0`?
    pub const fn is_named_struct(self) -> bool {
        self.tag() == tag::NAMED
    }

    pub const fn is_aggregate(self) -> bool {
        matches!(self.tag(), tag::ARRAY | tag::STRUCT | tag::NAMED)
    }

    pub const fn is_function(self) -> bool {
        self.tag() == tag::FUNCTION
    }

    pub const fn is_target(self) -> bool {
        self.tag() == tag::TARGET
    }

    /// An integer, a float or a pointer.
    pub const fn is_scalar(self) -> bool {
        matches!(self.tag(), tag::INT | tag::POINTER | tag::FLOAT)
    }

    /// May a function return it?
    pub fn can_be_result(self) -> bool {
        !self.is_function() && self != Self::LABEL && self != Self::METADATA
    }

    /// May a struct hold it?
    pub fn can_be_field(self) -> bool {
        self.can_be_result() && self != Self::VOID && self != Self::TOKEN
    }

    /// May an array hold it?
    pub fn can_be_element(self) -> bool {
        self.can_be_field() && self != Self::X86_AMX
    }

    /// May a vector hold it?
    pub fn can_be_lane(self) -> bool {
        self.is_scalar() || self.is_target()
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tag() {
            tag::SPECIAL => f.write_str(["void", "label", "metadata", "token", "x86_amx"][self.payload() as usize]),
            tag::INT => write!(f, "i{}", self.payload()),
            tag::POINTER => write!(f, "p{}", self.payload()),
            tag::FLOAT => f.write_str(FloatFormat::ALL[self.payload() as usize].name()),
            tag => write!(f, "type{tag}.{}", self.payload()),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct VectorType {
    pub element: Type,
    /// The number of lanes, which a scalable vector multiplies by `vscale`.
    pub len: u32,
    pub scalable: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct StructType {
    pub fields: Box<[Type]>,
    pub packed: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct FunctionType {
    pub result: Type,
    pub params: Box<[Type]>,
    pub variadic: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct TargetType {
    pub name: Symbol,
    pub types: Box<[Type]>,
    pub ints: Box<[u32]>,
}

impl TargetType {
    /// How many types and how many integers the target type `name` takes, if LLVM says.
    pub fn parameter_counts(name: &[u8]) -> Option<(usize, usize)> {
        match name {
            b"aarch64.svcount" => Some((0, 0)),
            b"riscv.vector.tuple" => Some((1, 1)),
            b"amdgcn.named.barrier" => Some((0, 1)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum TypeKind<'a> {
    Void,
    Label,
    Metadata,
    Token,
    X86Amx,
    Int(u32),
    Float(FloatFormat),
    /// With its address space.
    Pointer(u32),
    Vector(VectorType),
    Array {
        element: Type,
        len: u64,
    },
    /// A literal struct, or a named one that has a body.
    Struct(&'a StructType),
    /// A named struct without a body.
    Opaque,
    Function(&'a FunctionType),
    Target(&'a TargetType),
}

struct NamedStruct {
    name: Symbol,
    /// How many structs without a name came before.
    number: u32,
    body: OnceLock<StructType>,
}

#[derive(Default)]
pub(crate) struct TypeStore {
    vectors: Interner<VectorType>,
    arrays: Interner<(Type, u64)>,
    structs: Interner<StructType>,
    named: Interner<NamedStruct>,
    unnamed_count: AtomicU32,
    functions: Interner<FunctionType>,
    targets: Interner<TargetType>,
}

impl TypeStore {
    pub fn settle(&mut self) {
        self.vectors.settle();
        self.arrays.settle();
        self.structs.settle();
        self.named.settle();
        self.functions.settle();
    }
}

impl Context {
    pub fn vector_type(&self, element: Type, len: u32, scalable: bool) -> Type {
        Type::new(tag::VECTOR, self.types.vectors.intern(VectorType { element, len, scalable }))
    }

    pub fn array_type(&self, element: Type, len: u64) -> Type {
        Type::new(tag::ARRAY, self.types.arrays.intern((element, len)))
    }

    pub fn struct_type(&self, fields: &[Type], packed: bool) -> Type {
        let index = self.types.structs.intern_with(
            hash_of(&(fields, packed)),
            |known| *known.fields == *fields && known.packed == packed,
            || StructType { fields: fields.into(), packed },
        );
        Type::new(tag::STRUCT, index)
    }

    /// A new struct that equals no other, opaque until it gets a body. With an empty name it is numbered.
    pub fn new_named_struct(&self, name: Symbol) -> Type {
        let number = self.types.unnamed_count.fetch_add((name == Symbol::EMPTY).into(), Ordering::Relaxed);
        Type::new(tag::NAMED, self.types.named.push_distinct(NamedStruct { name, number, body: OnceLock::new() }))
    }

    /// Gives a named struct its body. Returns false if it already has one.
    pub fn set_struct_body(&self, ty: Type, fields: &[Type], packed: bool) -> bool {
        assert!(ty.is_named_struct());
        self.types.named[ty.payload()].body.set(StructType { fields: fields.into(), packed }).is_ok()
    }

    pub fn struct_name(&self, ty: Type) -> Option<Symbol> {
        ty.is_named_struct().then(|| self.types.named[ty.payload()].name)
    }

    /// The `N` of a struct that is written `%N`.
    pub fn struct_number(&self, ty: Type) -> Option<u32> {
        (self.struct_name(ty)? == Symbol::EMPTY).then(|| self.types.named[ty.payload()].number)
    }

    pub fn function_type(&self, result: Type, params: &[Type], variadic: bool) -> Type {
        let index = self.types.functions.intern_with(
            hash_of(&(result, params, variadic)),
            |known| known.result == result && *known.params == *params && known.variadic == variadic,
            || FunctionType { result, params: params.into(), variadic },
        );
        Type::new(tag::FUNCTION, index)
    }

    pub fn target_type(&self, target: TargetType) -> Type {
        Type::new(tag::TARGET, self.types.targets.intern(target))
    }

    #[inline]
    pub fn type_kind(&self, ty: Type) -> TypeKind<'_> {
        let types = &self.types;
        let index = ty.payload();
        match ty.tag() {
            tag::INT => TypeKind::Int(index),
            tag::POINTER => TypeKind::Pointer(index),
            tag::FLOAT => TypeKind::Float(FloatFormat::ALL[index as usize]),
            tag::VECTOR => TypeKind::Vector(types.vectors[index]),
            tag::ARRAY => {
                let (element, len) = types.arrays[index];
                TypeKind::Array { element, len }
            }
            tag::STRUCT => TypeKind::Struct(&types.structs[index]),
            tag::NAMED => types.named[index].body.get().map_or(TypeKind::Opaque, TypeKind::Struct),
            tag::FUNCTION => TypeKind::Function(&types.functions[index]),
            tag::TARGET => TypeKind::Target(&types.targets[index]),
            _ => {
                [TypeKind::Void, TypeKind::Label, TypeKind::Metadata, TypeKind::Token, TypeKind::X86Amx][index as usize]
            }
        }
    }

    /// The types that `ty` is directly made of. A function's result comes before its parameters.
    pub fn type_parts(&self, ty: Type) -> impl Iterator<Item = Type> {
        let (first, others): (Option<Type>, &[Type]) = match self.type_kind(ty) {
            TypeKind::Array { element, .. } | TypeKind::Vector(VectorType { element, .. }) => (Some(element), &[]),
            TypeKind::Function(function) => (Some(function.result), &function.params),
            TypeKind::Struct(body) => (None, &body.fields),
            TypeKind::Target(target) => (None, &target.types),
            _ => (None, &[]),
        };
        first.into_iter().chain(others.iter().copied())
    }

    /// The result and the parameters of `ty`, which must be a function type.
    pub fn signature(&self, ty: Type) -> &FunctionType {
        assert!(ty.is_function());
        &self.types.functions[ty.payload()]
    }

    #[inline]
    pub fn as_vector(&self, ty: Type) -> Option<VectorType> {
        ty.is_vector().then(|| self.types.vectors[ty.payload()])
    }

    /// A vector's element type, or any other type itself.
    #[inline]
    pub fn lane_type(&self, ty: Type) -> Type {
        self.as_vector(ty).map_or(ty, |vector| vector.element)
    }

    /// `lane`, as a vector of the same length if `shape` is one.
    pub fn with_lane_type(&self, shape: Type, lane: Type) -> Type {
        self.as_vector(shape).map_or(lane, |vector| self.vector_type(lane, vector.len, vector.scalable))
    }

    /// How many members a struct, an array or a fixed vector has.
    pub fn member_count(&self, ty: Type) -> Option<u64> {
        match self.type_kind(ty) {
            TypeKind::Struct(body) => Some(body.fields.len() as u64),
            TypeKind::Array { len, .. } => Some(len),
            TypeKind::Vector(vector) if !vector.scalable => Some(vector.len.into()),
            _ => None,
        }
    }

    /// The type that `index` selects. As in `getelementptr`, only a struct's index must be in range.
    pub fn member_type(&self, ty: Type, index: u64) -> Option<Type> {
        match self.type_kind(ty) {
            TypeKind::Struct(body) => body.fields.get(usize::try_from(index).ok()?).copied(),
            TypeKind::Array { element, .. } | TypeKind::Vector(VectorType { element, .. }) => Some(element),
            _ => None,
        }
    }
}
