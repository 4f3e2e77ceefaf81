//! The language's types. Each is told to phinery as a C type, which gives both its layout and what a debugger shows.

use phinery::{CType, Result};

use crate::items::Unit;

/// Parameters, or the fields of a struct.
pub type Members = Vec<(String, Ty)>;

#[derive(Clone, PartialEq)]
pub enum Ty {
    Int,
    Str,
    Struct(String, Members),
    /// With its parameters and its result. A value is the address of its code, and that of what it has captured.
    Closure(Vec<Ty>, Box<Ty>),
}

impl Ty {
    pub fn in_c(&self) -> CType {
        let address = || CType::pointer(CType::Void);
        match self {
            Self::Int => CType::I64,
            Self::Str => CType::pointer(CType::Char),
            Self::Struct(name, fields) => CType::structure(name, fields.iter().map(|(name, ty)| (&**name, ty.in_c()))),
            Self::Closure(..) => CType::structure("closure", [("code", address()), ("captured", address())]),
        }
    }
}

pub fn types_of(members: &Members) -> Vec<Ty> {
    members.iter().map(|(_, ty)| ty.clone()).collect()
}

impl Unit<'_> {
    pub fn ty(&mut self) -> Result<Ty> {
        match self.tokens.name()? {
            "int" => Ok(Ty::Int),
            "str" => Ok(Ty::Str),
            "fn" => {
                self.tokens.expect("(")?;
                let mut params = Vec::new();
                while self.tokens.has_more(")", params.len())? {
                    params.push(self.ty()?);
                }
                self.tokens.expect("->")?;
                Ok(Ty::Closure(params, self.ty()?.into()))
            }
            name => self.structs.get(name).cloned().ok_or_else(|| self.tokens.error(format!("`{name}` is no type"))),
        }
    }

    pub fn members(&mut self, opener: &str, closer: &str) -> Result<Members> {
        self.tokens.expect(opener)?;
        let mut members = Vec::new();
        while self.tokens.has_more(closer, members.len())? {
            let name = self.tokens.name()?;
            self.tokens.expect(":")?;
            members.push((name.into(), self.ty()?));
        }
        Ok(members)
    }

    /// A function's parameters and its result.
    pub fn signature(&mut self) -> Result<(Members, Ty)> {
        let params = self.members("(", ")")?;
        self.tokens.expect("->")?;
        Ok((params, self.ty()?))
    }
}
