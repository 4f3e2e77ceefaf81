//! C's types, which also describe variables to a debugger.

use crate::{Module, Result, Type};

/// A type as C knows it: with signs, and with names for structs and their fields.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the numbers are named as in Rust")]
pub enum CType {
    /// Only a result can be this, or what a pointer points to.
    Void,
    /// An `i8` that is 0 or 1.
    Bool,
    /// An `i8` that a debugger shows as text. It is signed.
    Char,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
    /// What it points to matters only to a debugger.
    Pointer(Box<CType>),
    /// With its length. Only a field or a variable can be this.
    Array(Box<CType>, u64),
    /// With its name and its fields, which are laid out as in C.
    Struct(String, Vec<(String, CType)>),
}

impl CType {
    /// A pointer to `target`.
    pub fn pointer(target: Self) -> Self {
        Self::Pointer(target.into())
    }

    /// A struct with these fields.
    pub fn structure<'a>(name: &str, fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Struct(name.into(), fields.into_iter().map(|(name, ty)| (name.into(), ty)).collect())
    }
}

impl Module {
    /// The type of a value of a C type.
    pub fn type_of_c(&self, ty: &CType) -> Result<Type> {
        Ok(match ty {
            CType::Void => Type::VOID,
            CType::Bool | CType::Char | CType::I8 | CType::U8 => Type::I8,
            CType::I16 | CType::U16 => Type::I16,
            CType::I32 | CType::U32 => Type::I32,
            CType::I64 | CType::U64 => Type::I64,
            CType::F32 => Type::FLOAT,
            CType::F64 => Type::DOUBLE,
            CType::Pointer(_) => Type::PTR,
            CType::Array(element, len) => self.array_type(self.type_of_c(element)?, *len)?,
            CType::Struct(_, fields) => {
                self.struct_type(&fields.iter().map(|(_, field)| self.type_of_c(field)).collect::<Result<Vec<_>>>()?)?
            }
        })
    }
}
