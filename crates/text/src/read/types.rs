//! Types.

use phinery_ir::{FloatFormat, TargetType, Type};
use smallvec::SmallVec;

use super::Parser;
use crate::Result;

pub(super) type TypeList = SmallVec<[Type; 8]>;

impl Parser<'_, '_> {
    /// Any type but `void`.
    #[inline]
    pub fn ty(&mut self) -> Result<Type> {
        let start = self.offset();
        match self.result_type()? {
            Type::VOID => Err(self.error_at(start, "only a function's result can be `void`")),
            ty => Ok(ty),
        }
    }

    #[inline]
    pub fn result_type(&mut self) -> Result<Type> {
        let ty = self.plain_type()?;
        if matches!(self.peek(), b'(' | b'*' | b'a') { self.type_suffixes(ty) } else { Ok(ty) }
    }

    /// A type without the parameter list that would make it a function's.
    #[inline]
    pub fn plain_type(&mut self) -> Result<Type> {
        match self.rest() {
            [b'p', b't', b'r', b' ', b'%' | b'@' | b'n', ..] => {
                self.advance(3);
                Ok(Type::PTR)
            }
            [b'i', b'6', b'4', b' ' | b',', ..] => {
                self.advance(3);
                Ok(Type::I64)
            }
            [b'i', b'3', b'2', b' ' | b',', ..] => {
                self.advance(3);
                Ok(Type::I32)
            }
            _ => self.other_type(),
        }
    }

    fn other_type(&mut self) -> Result<Type> {
        let start = self.offset();
        match self.peek() {
            b'%' => {
                let name = self.name(b'%')?;
                self.symbols.types.get(&name).copied().ok_or_else(|| self.undefined(start))
            }
            b'i' if self.peek_at(1).is_ascii_digit() => {
                self.skip_sigil();
                match self.number() {
                    Ok(width @ 1..=Type::MAX_INT_WIDTH) => Ok(Type::int(width)),
                    _ => Err(self.error_at(start, "an integer type has from 1 to 2^23 bits")),
                }
            }
            b'[' => self.nested(Self::array_type),
            b'{' | b'<' => match self.struct_body()? {
                Some((fields, packed)) => Ok(self.cx.struct_type(&fields, packed)),
                None => self.nested(Self::vector_type),
            },
            _ => self.keyword_type(),
        }
    }

    fn keyword_type(&mut self) -> Result<Type> {
        let word = self.letters();
        let ty = match word {
            b"ptr" => {
                self.advance(word.len());
                return Ok(Type::pointer(self.address_space()?.unwrap_or(0)));
            }
            b"target" => {
                self.advance(word.len());
                return self.nested(Self::target_type);
            }
            b"void" => Type::VOID,
            b"label" => Type::LABEL,
            b"metadata" => Type::METADATA,
            b"token" => Type::TOKEN,
            b"x86_amx" => Type::X86_AMX,
            b"x86_mmx" => self.cx.vector_type(Type::I64, 1, false),
            _ => match FloatFormat::ALL.into_iter().find(|format| format.name().as_bytes() == word) {
                Some(format) => Type::float(format),
                None => return Err(self.expected("a type")),
            },
        };
        self.advance(word.len());
        Ok(ty)
    }

    fn type_suffixes(&mut self, mut ty: Type) -> Result<Type> {
        loop {
            if self.peek() == b'(' {
                ty = self.nested(|parser| parser.function_type(ty))?;
            } else if self.peek() == b'*' || self.is_word("addrspace") {
                return Err(self.error(
                    "typed pointers are from LLVM 14 and earlier: upgrade the file with `opt -S old.ll -o new.ll`, \
                     from LLVM 17 or later, or write `ptr`",
                ));
            } else {
                return Ok(ty);
            }
        }
    }

    /// `addrspace(N)`, if that is next.
    #[inline]
    pub(super) fn address_space(&mut self) -> Result<Option<u32>> {
        if self.eat_word("addrspace") { self.in_parens(Self::address_space_number).map(Some) } else { Ok(None) }
    }

    fn address_space_number(&mut self) -> Result<u32> {
        let start = self.offset();
        let layout = &self.cx.layout;
        if self.peek() != b'"' {
            let space = Some(self.number()?).filter(|&space| space <= Type::MAX_ADDRESS_SPACE);
            return space.ok_or_else(|| self.error_at(start, "an address space must be below 2^24"));
        }
        let space = layout.named_address_space(&self.string()?);
        space.ok_or_else(|| self.error_at(start, "the data layout has no address space of this name"))
    }

    /// A type that `is_allowed` to be part of `whole`.
    fn part_type(&mut self, whole: &str, is_allowed: impl Fn(Type) -> bool) -> Result<Type> {
        let start = self.offset();
        let ty = self.ty()?;
        if is_allowed(ty) {
            return Ok(ty);
        }
        Err(self.error_at(start, format!("`{}` cannot be part of {whole}", self.type_name(ty))))
    }

    fn array_type(&mut self) -> Result<Type> {
        self.expect(b'[')?;
        let len = self.number()?;
        self.expect_word("x")?;
        let element = self.part_type("an array", Type::can_be_element)?;
        self.expect(b']')?;
        Ok(self.cx.array_type(element, len))
    }

    fn vector_type(&mut self) -> Result<Type> {
        self.expect(b'<')?;
        let scalable = self.eat_word("vscale");
        if scalable {
            self.expect_word("x")?;
        }
        let start = self.offset();
        let len = Some(self.number()?).filter(|&len| len != 0);
        let len = len.ok_or_else(|| self.error_at(start, "a vector needs at least one lane"))?;
        self.expect_word("x")?;
        let element = self.part_type("a vector", Type::can_be_lane)?;
        self.expect(b'>')?;
        Ok(self.cx.vector_type(element, len, scalable))
    }

    /// Steps over `<{` or `{`, and says whether that starts a packed struct.
    pub(super) fn open_struct(&mut self) -> Option<bool> {
        let before = self.cursor;
        let packed = self.eat(b'<');
        if self.eat(b'{') {
            return Some(packed);
        }
        self.cursor = before;
        None
    }

    /// A struct's fields and whether it is packed, if a struct is next.
    pub(super) fn struct_body(&mut self) -> Result<Option<(TypeList, bool)>> {
        let Some(packed) = self.open_struct() else { return Ok(None) };
        let mut fields = TypeList::new();
        let field =
            |parser: &mut Self| parser.part_type("a struct", Type::can_be_field).map(|field| fields.push(field));
        self.nested(|parser| parser.list(b'}', field))?;
        if packed {
            self.expect(b'>')?;
        }
        Ok(Some((fields, packed)))
    }

    pub(super) fn check_result_type(&self, start: usize, ty: Type) -> Result<()> {
        if !ty.can_be_result() {
            return Err(self.error_at(start, format!("a function cannot return `{}`", self.type_name(ty))));
        }
        Ok(())
    }

    pub(super) fn param_type(&mut self) -> Result<Type> {
        self.part_type("a parameter list", |ty| !ty.is_function() && ty != Type::LABEL)
    }

    /// `(item, item, ...)`. Returns whether it ends with the dots.
    pub(super) fn parameter_list(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<bool> {
        let mut variadic = false;
        self.expect(b'(')?;
        self.list(b')', |parser| {
            if variadic {
                return Err(parser.error("nothing can follow `...`"));
            }
            variadic = parser.eat_symbol("...");
            if variadic { Ok(()) } else { item(parser) }
        })?;
        Ok(variadic)
    }

    fn function_type(&mut self, result: Type) -> Result<Type> {
        self.check_result_type(self.offset(), result)?;
        let mut params = TypeList::new();
        let variadic = self.parameter_list(|parser| parser.param_type().map(|param| params.push(param)))?;
        Ok(self.cx.function_type(result, &params, variadic))
    }

    fn target_type(&mut self) -> Result<Type> {
        self.expect(b'(')?;
        let start = self.offset();
        let name = self.string()?;
        let mut types = Vec::new();
        let mut ints = Vec::new();
        while self.eat(b',') {
            if self.peek().is_ascii_digit() || !ints.is_empty() {
                ints.push(self.number()?);
            } else {
                types.push(self.result_type()?);
            }
        }
        self.expect(b')')?;
        let counts = TargetType::parameter_counts(&name);
        if let Some((type_count, int_count)) = counts.filter(|&counts| counts != (types.len(), ints.len())) {
            return Err(self.error_at(start, format!("this type takes {type_count} types and {int_count} integers")));
        }
        Ok(self.cx.target_type(TargetType { name: self.cx.symbol(name), types: types.into(), ints: ints.into() }))
    }
}
