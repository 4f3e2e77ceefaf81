//! How the System V psABI for x86-64 passes C's values, by its section 3.2.3.
//!
//! A struct of up to 16 bytes is cut into words of eight. One that holds only floats goes in a vector register, and any other
//! in a general one. If not all of its words get registers, or it is larger, the struct goes on the stack.

use super::{CSignature, CType};
use crate::{Attribute, Attributes, CallSite, Error, ErrorKind, Module, Result, Slot, Type, TypeKind};

const WORD: u64 = 8;
/// The registers that the psABI has for arguments.
const ARGUMENT_REGISTERS: Free = Free { general: 6, vector: 8 };

/// With the value's own type.
pub enum Passing {
    Direct(Type),
    /// With the type of each word.
    InRegisters(Type, Vec<Type>),
    /// By the address of a copy.
    InMemory(Type),
}

impl Passing {
    pub fn ty(&self) -> Type {
        let (Self::Direct(ty) | Self::InRegisters(ty, _) | Self::InMemory(ty)) = self;
        *ty
    }

    /// The types of the operands that stand for the value.
    pub fn parts(&self) -> &[Type] {
        match self {
            Self::Direct(ty) => std::slice::from_ref(ty),
            Self::InRegisters(_, parts) => parts,
            Self::InMemory(_) => &[Type::PTR],
        }
    }
}

pub struct Lowered {
    pub site: CallSite,
    pub params: Vec<Passing>,
    pub result: Passing,
}

/// The registers for arguments that are still free.
struct Free {
    general: usize,
    vector: usize,
}

impl Free {
    /// Takes registers for all the parts, or for none.
    fn take(&mut self, parts: &[Type]) -> bool {
        let floats = parts.iter().filter(|part| part.is_float()).count();
        let others = parts.len() - floats;
        let fits = others <= self.general && floats <= self.vector;
        if fits {
            self.general -= others;
            self.vector -= floats;
        }
        fits
    }
}

impl Lowered {
    /// `more` are the types of the arguments after the fixed ones.
    pub fn new(module: &Module, signature: &CSignature, more: &[CType]) -> Result<Self> {
        require_system_v(module)?;
        let mut free = ARGUMENT_REGISTERS;
        let mut attributes = Attributes::default();
        let mut types = Vec::new();
        let result = classify(module, &signature.result)?;
        let result_type = match &result {
            Passing::InMemory(ty) => {
                attributes.at(Slot::Param(0)).push(Attribute::with_type("sret", *ty)?);
                free.take(result.parts());
                types.push(Type::PTR);
                Type::VOID
            }
            Passing::InRegisters(_, parts) if parts.len() > 1 => module.struct_type(parts)?,
            _ => result.parts().first().copied().unwrap_or(Type::VOID),
        };
        if let Some(name) = extension(&signature.result) {
            attributes.add(Slot::Result, name)?;
        }

        let mut params = Vec::new();
        let mut fixed = types.len();
        for (index, param) in signature.params.iter().chain(more).enumerate() {
            let passing = match classify(module, param)? {
                Passing::Direct(Type::VOID) => return Err(Error::invalid("a parameter cannot be `void`")),
                Passing::InRegisters(ty, parts) if !free.take(&parts) => Passing::InMemory(ty),
                Passing::Direct(ty) => {
                    // The code generator puts it on the stack if there is no register.
                    free.take(&[ty]);
                    Passing::Direct(ty)
                }
                other => other,
            };
            let slot = Slot::Param(types.len());
            if let Passing::InMemory(ty) = passing {
                attributes.at(slot).push(Attribute::with_type("byval", ty)?);
                attributes.add(slot, "align 8")?;
            }
            if let Some(name) = extension(param) {
                attributes.add(slot, name)?;
            }
            types.extend_from_slice(passing.parts());
            if index < signature.params.len() {
                fixed = types.len();
            }
            params.push(passing);
        }
        types.truncate(fixed);
        let function = TypeKind::Function { params: types, result: result_type, is_variadic: signature.is_variadic };
        Ok(Self { site: CallSite { attributes, ..CallSite::new(module.make_type(function)?) }, params, result })
    }
}

fn require_system_v(module: &Module) -> Result<()> {
    let triple = module.triple();
    let is_other = ["windows", "mingw", "cygwin", "uefi", "x32"].iter().any(|system| triple.contains(system));
    if !(triple.starts_with("x86_64") || triple.starts_with("amd64")) || is_other {
        let target = if triple.is_empty() { "a module without a target".into() } else { format!("`{triple}`") };
        return Err(Error::new(ErrorKind::Unsupported, format!("C's convention is not known for {target}")));
    }
    Ok(())
}

/// Clang relies on a small integer's being extended to 32 bits, although the psABI does not promise it.
fn extension(ty: &CType) -> Option<&'static str> {
    match ty {
        CType::Char | CType::I8 | CType::I16 => Some("signext"),
        CType::Bool | CType::U8 | CType::U16 => Some("zeroext"),
        _ => None,
    }
}

fn classify(module: &Module, c_type: &CType) -> Result<Passing> {
    let ty = module.type_of_c(c_type)?;
    let size = module.size_of(ty).unwrap_or(0);
    Ok(match c_type {
        CType::Array(..) => return Err(Error::invalid("C passes an array only within a struct, or by a pointer")),
        CType::Struct(..) if size > 2 * WORD => Passing::InMemory(ty),
        CType::Struct(..) => {
            let mut words = vec![Type::DOUBLE; size.div_ceil(WORD) as usize];
            mark_integers(module, ty, 0, &mut words)?;
            Passing::InRegisters(ty, words)
        }
        _ => Passing::Direct(ty),
    })
}

/// Makes an integer of each word in which the value at `offset` has anything but a float.
fn mark_integers(module: &Module, ty: Type, offset: u64, words: &mut [Type]) -> Result<()> {
    match module.type_kind(ty)? {
        _ if ty.is_float() || module.size_of(ty) == Some(0) => {}
        TypeKind::Struct { fields, .. } => {
            for (field, index) in fields.into_iter().zip(0..) {
                mark_integers(module, field, offset + module.offset_of(ty, index).unwrap_or(0), words)?;
            }
        }
        TypeKind::Array { element, len } => {
            let stride = module.size_of(element).unwrap_or(0);
            (0..len).try_for_each(|index| mark_integers(module, element, offset + index * stride, words))?;
        }
        _ => words[(offset / WORD) as usize] = Type::I64,
    }
    Ok(())
}
