//! Constants. Each is read against the type that stands before it.

use phinery_ir::{Const, ConstExpr, ConstKind, Flags, GlobalId, InlineAsm, Opcode, Symbol, Type, TypeKind, Value};

use super::Parser;
use super::cursor::Name;
use super::instructions::opcode_named;
use crate::keywords::GEP_FLAGS;
use crate::{Error, Result};

impl Parser<'_, '_> {
    pub(super) fn typed_constant(&mut self) -> Result<Const> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    pub(super) fn constant(&mut self, ty: Type) -> Result<Const> {
        let start = self.offset();
        let cx = self.cx;
        let constant = match self.peek() {
            b'0'..=b'9' | b'-' | b'+' => return self.number_constant(ty),
            b'u' | b's' if self.rest()[1..].starts_with(b"0x") => return self.number_constant(ty),
            b'@' => cx.intern_const(ty, ConstKind::Global(self.global_of_type(ty)?)),
            b'[' | b'{' | b'<' => self.nested(|parser| parser.aggregate(ty))?,
            b'c' if self.peek_at(1) == b'"' => {
                self.skip_sigil();
                let bytes = self.string()?;
                cx.data_const(cx.array_type(Type::I8, bytes.len() as u64), bytes.into())
            }
            b'%' => return Err(self.error("a constant cannot use a function's local value")),
            _ => self.keyword_constant(ty)?,
        };
        match cx.constant(constant).ty {
            found if found == ty => Ok(constant),
            found => Err(self.mismatch(start, found, ty)),
        }
    }

    #[cold]
    pub(super) fn not_of_type(&self, start: usize, ty: Type) -> Error {
        self.error_at(start, format!("`{}` is not a value of type `{}`", self.token_at(start), self.type_name(ty)))
    }

    /// `@name`.
    #[inline]
    pub fn global(&mut self) -> Result<GlobalId> {
        let start = self.offset();
        let name = self.name(b'@')?;
        self.symbols.globals.get(&name).copied().ok_or_else(|| self.undefined(start))
    }

    /// The type of a global's address. Until the globals are declared, any pointer type will do.
    fn address_type(&self, id: GlobalId, stated: Type) -> Type {
        match self.module.global_bound() {
            0 if stated.is_pointer() => stated,
            0 => Type::PTR,
            _ => self.module.global(id).pointer_type(),
        }
    }

    #[inline]
    fn global_of_type(&mut self, ty: Type) -> Result<GlobalId> {
        let start = self.offset();
        let id = self.global()?;
        match self.address_type(id, ty) {
            found if found == ty => Ok(id),
            found => Err(self.mismatch(start, found, ty)),
        }
    }

    fn keyword_constant(&mut self, ty: Type) -> Result<Const> {
        let start = self.offset();
        let word = self.word();
        let cx = self.cx;
        if let Some(op) = opcode_named(word) {
            return self.nested(|parser| parser.constant_expression(op));
        }
        let before = self.cursor;
        self.advance(word.len());
        let holds_values = !ty.is_function() && ty != Type::LABEL && ty != Type::METADATA;
        Ok(match word {
            b"true" | b"false" => cx.int_const(Type::I1, (word == b"true").into()),
            b"null" if ty.is_pointer() => cx.zero_const(ty),
            b"none" => cx.zero_const(Type::TOKEN),
            b"zeroinitializer" if holds_values && ty != Type::X86_AMX => cx.zero_const(ty),
            b"undef" if holds_values => cx.intern_const(ty, ConstKind::Undef),
            b"poison" if holds_values => cx.intern_const(ty, ConstKind::Poison),
            b"splat" if ty.is_vector() => {
                let lane = self.nested(|parser| parser.in_parens(|parser| parser.member(cx.lane_type(ty))))?;
                cx.splat_const(ty, lane)
            }
            b"blockaddress" => self.in_parens(|parser| parser.block_address(ty))?,
            b"dso_local_equivalent" => cx.intern_const(ty, ConstKind::DsoLocalEquivalent(self.global_of_type(ty)?)),
            b"no_cfi" => cx.intern_const(ty, ConstKind::NoCfi(self.global_of_type(ty)?)),
            b"ptrauth" => self.nested(Self::signed_pointer)?,
            b"null" | b"zeroinitializer" | b"undef" | b"poison" | b"splat" => return Err(self.not_of_type(start, ty)),
            _ => return Err(before.expected("a value")),
        })
    }

    /// A typed constant whose type must be `expected`.
    fn member(&mut self, expected: Type) -> Result<Const> {
        let start = self.offset();
        let ty = self.ty()?;
        if ty != expected {
            let message = format!("this member must have type `{}`", self.type_name(expected));
            return Err(self.error_at(start, message));
        }
        self.constant(ty)
    }

    fn aggregate(&mut self, ty: Type) -> Result<Const> {
        let start = self.offset();
        let cx = self.cx;
        let close = match (self.open_struct(), cx.type_kind(ty)) {
            (Some(packed), TypeKind::Struct(body)) if body.packed == packed => b'}',
            (None, TypeKind::Array { .. }) if self.eat(b'[') => b']',
            (None, TypeKind::Vector(vector)) if !vector.scalable && self.eat(b'<') => b'>',
            _ => return Err(self.not_of_type(start, ty)),
        };
        let count = cx.member_count(ty).unwrap_or(0);
        let wrong_count = |parser: &Self| {
            parser.error_at(start, format!("a value of type `{}` has {count} members", parser.type_name(ty)))
        };
        let mut members = Vec::new();
        self.list(close, |parser| {
            let expected = cx.member_type(ty, members.len() as u64).ok_or_else(|| wrong_count(parser))?;
            parser.member(expected).map(|member| members.push(member))
        })?;
        if self.text()[start] == b'<' && close == b'}' {
            self.expect(b'>')?;
        }
        match members.len() as u64 {
            found if found != count => Err(wrong_count(self)),
            // LLVM reads `[]` so.
            0 if ty.is_array() => Ok(cx.intern_const(ty, ConstKind::Poison)),
            _ => Ok(cx.aggregate_const(ty, &members)),
        }
    }

    fn block_address(&mut self, ty: Type) -> Result<Const> {
        let function = self.global_of_type(ty)?;
        self.expect(b',')?;
        let start = self.offset();
        let name = self.name(b'%')?;
        let label = self.address_label(&name);
        let mut references = self.symbols.block_references.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        references.push((start, function, name));
        Ok(self.cx.intern_const(ty, ConstKind::BlockAddress { function, label }))
    }

    /// A label that only this block of a function has: no name contains a NUL.
    pub(super) fn address_label(&self, block: &Name) -> Symbol {
        match block {
            Name::Named(name) => self.cx.symbol(name),
            Name::Numbered(number) => self.cx.symbol(format!("\0{number}")),
        }
    }

    fn constant_operands(&mut self) -> Result<Vec<Const>> {
        let mut operands = Vec::new();
        self.list(b')', |parser| parser.typed_constant().map(|operand| operands.push(operand)))?;
        Ok(operands)
    }

    fn signed_pointer(&mut self) -> Result<Const> {
        let start = self.offset();
        let cx = self.cx;
        self.expect(b'(')?;
        let mut operands = self.constant_operands()?;
        if !(2..=5).contains(&operands.len()) {
            return Err(self.error_at(start, "`ptrauth` takes from two to five operands"));
        }
        // The pointer and the key come first. The discriminators and the deactivation symbol are zero unless written.
        let defaults = [Type::I64, Type::PTR, Type::PTR];
        operands.extend(defaults[operands.len() - 2..].iter().map(|&ty| cx.zero_const(ty)));
        let ty = cx.constant(operands[0]).ty;
        Ok(cx.intern_const(ty, ConstKind::PtrAuth(Box::new(std::array::from_fn(|index| operands[index])))))
    }

    /// An expression, from its keyword on. The verifier checks its operands' types.
    pub(super) fn constant_expression(&mut self, op: Opcode) -> Result<Const> {
        use Opcode::*;
        let start = self.offset();
        let cx = self.cx;
        let arity = match op {
            Trunc | PtrToInt | PtrToAddr | IntToPtr | BitCast | AddrSpaceCast => 1..=1,
            Add | Sub | Xor | ExtractElement => 2..=2,
            InsertElement | ShuffleVector => 3..=3,
            Gep => 1..=usize::MAX,
            _ => {
                let name = op.name();
                return Err(self.error(format!("LLVM 22 has no `{name}` constant: compute it with an instruction")));
            }
        };
        self.advance(op.name().len());
        let mut expr =
            ConstExpr { op, flags: Flags::NONE, operands: [].into(), source_type: Type::VOID, in_range: None };
        match op {
            Add | Sub => expr.flags = self.flags(op),
            Gep => {
                expr.flags = self.gep_flags();
                expr.in_range = self.in_range()?;
            }
            _ => {}
        }
        self.expect(b'(')?;
        if op.is_cast() {
            expr.operands = [self.typed_constant()?].into();
            self.expect_word("to")?;
            let ty = self.ty()?;
            self.expect(b')')?;
            return Ok(cx.intern_const(ty, ConstKind::Expr(expr.into())));
        }
        if op == Gep {
            expr.source_type = self.ty()?;
            self.expect(b',')?;
        }
        let mut operands = Vec::new();
        self.list(b')', |parser| {
            // Before LLVM 19, `inrange` marked an index. It is a hint, and LLVM drops that form too.
            if op == Gep {
                parser.eat_word("inrange");
            }
            parser.typed_constant().map(|operand| operands.push(operand))
        })?;
        if !arity.contains(&operands.len()) {
            return Err(self.error_at(start, format!("this `{}` has the wrong number of operands", op.name())));
        }
        let mut types = operands.iter().map(|&operand| cx.constant(operand).ty);
        let first = types.next().unwrap_or(Type::VOID);
        let ty = match op {
            Gep => self.gep_type(first, types),
            ExtractElement => cx.lane_type(first),
            ShuffleVector => cx.with_lane_type(types.next_back().unwrap_or(first), cx.lane_type(first)),
            _ => first,
        };
        expr.operands = operands.into();
        Ok(cx.intern_const(ty, ConstKind::Expr(expr.into())))
    }

    #[inline]
    pub(super) fn gep_flags(&mut self) -> Flags {
        let flag = |parser: &mut Self| GEP_FLAGS.iter().find(|(name, _)| parser.eat_word(name)).map(|&(_, flag)| flag);
        std::iter::from_fn(|| flag(self)).collect()
    }

    /// A pointer, or a vector of them if any operand is a vector.
    #[inline]
    pub(super) fn gep_type(&self, base: Type, mut indices: impl Iterator<Item = Type>) -> Type {
        match indices.find(|index| index.is_vector()) {
            Some(vector) if base.is_pointer() => self.cx.with_lane_type(vector, base),
            _ => base,
        }
    }

    fn in_range(&mut self) -> Result<Option<(i128, i128)>> {
        let start = self.offset();
        if !self.eat_word("inrange") {
            return Ok(None);
        }
        let (low, high) = self.interval()?;
        if low >= high {
            return Err(self.error_at(start, "the end of `inrange` must lie above its start"));
        }
        Ok(Some((low.into(), high.into())))
    }

    /// `(start, end)`
    pub(super) fn interval(&mut self) -> Result<(i64, i64)> {
        self.in_parens(|parser| {
            let start = parser.signed()?;
            parser.expect(b',')?;
            Ok((start, parser.signed()?))
        })
    }

    /// Inline assembly, after `asm`. Its signature comes later.
    pub(super) fn inline_asm(&mut self) -> Result<InlineAsm> {
        let [side_effects, align_stack, intel_dialect, unwinds] =
            ["sideeffect", "alignstack", "inteldialect", "unwind"].map(|word| self.eat_word(word));
        let template = self.cx.symbol(self.string()?);
        self.expect(b',')?;
        let constraints = self.cx.symbol(self.string()?);
        Ok(InlineAsm {
            signature: Type::VOID,
            template,
            constraints,
            side_effects,
            align_stack,
            intel_dialect,
            unwinds,
        })
    }

    /// A constant as a value of the function that is being read. The commonest kinds take no lock.
    #[inline]
    pub(super) fn constant_value(&mut self, ty: Type) -> Result<Value> {
        if self.peek() == b'@' {
            let id = self.global_of_type(ty)?;
            return Ok(self.body.global(id, ty));
        }
        if let Some(..=128) = ty.int_width() {
            let truth =
                |parser: &mut Self| if ty == Type::I1 { parser.one_of(&[("false", 0), ("true", 1)]) } else { None };
            if let Some(value) = self.short_integer().or_else(|| truth(self)) {
                return Ok(self.body.int(ty, value as u128));
            }
        } else if ty.is_pointer() && self.eat_word("null") {
            return Ok(self.body.zero(self.cx, ty));
        }
        let constant = self.constant(ty)?;
        Ok(self.body.constant(self.cx, constant))
    }
}
