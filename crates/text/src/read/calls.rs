//! `call`, `invoke` and `callbr`.

use std::borrow::Cow;

use phinery_ir::{
    AttrSet, Bundle, CallSite, CallSiteData, CallingConvention, ConstKind, DebugKind, GlobalId, InlineAsm, Intrinsic,
    Opcode, Places, Row, TailKind, Type, Value,
};
use phinery_reader::upgrade;
use rustc_hash::FxHashMap;

use super::Parser;
use super::cursor::Name;
use super::types::TypeList;
use crate::Result;

/// All that makes one call site differ from another, as it was written.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Written {
    /// The function type, or the result type if the arguments give the rest.
    ty: Type,
    convention: CallingConvention,
    tail: TailKind,
    function_attrs: AttrSet,
    result_attrs: AttrSet,
    args: Vec<(Type, AttrSet)>,
    bundles: Vec<Bundle>,
}

/// The call sites that one thread has already checked and interned.
#[derive(Default)]
pub(super) struct CallCache {
    sites: FxHashMap<Written, CallSite>,
    spare_args: Vec<(Type, AttrSet)>,
}

/// A callee, which is read before its signature is known.
enum Callee<'a> {
    Value(Value),
    Asm(InlineAsm),
    /// An intrinsic needs no declaration.
    Undeclared(Cow<'a, [u8]>),
    /// One of the `llvm.dbg.*` intrinsics, which debug records replaced.
    Record(DebugKind),
}

impl<'a> Parser<'a, '_> {
    pub(super) fn call(&mut self, op: Opcode, tail: TailKind) -> Result<Option<Row>> {
        let flags = self.flags(op);
        let convention = self.calling_convention()?;
        let result_attrs = self.value_attrs(Places::RETURN)?;
        let pointer = Type::pointer(self.address_space()?.unwrap_or(self.cx.layout.program_address_space()));
        let type_start = self.offset();
        let ty = self.result_type()?;
        let start = self.offset();
        let callee = self.callee(pointer)?;
        if let (Callee::Record(kind), Opcode::Call) = (&callee, op) {
            return self.record_from_call(start, *kind).map(|()| None);
        }

        let mut operands = std::mem::take(&mut self.state.operands);
        let mut args = std::mem::take(&mut self.call_cache.spare_args);
        args.clear();
        operands.clear();
        // The callee's place. It may get its value only once the signature is known.
        operands.push(Value::from_u32(0));
        let passes_dots = self.parameter_list(|parser| {
            let ty = parser.ty()?;
            args.push((ty, parser.value_attrs(Places::PARAM)?));
            operands.push(parser.argument(ty)?);
            Ok(())
        })?;
        if passes_dots != (tail == TailKind::MustTail && self.state.is_variadic) {
            return Err(
                self.error_at(start, "a call passes `...` just if it is `musttail` in a function that takes `...`")
            );
        }
        let function_attrs = self.function_attrs()?;
        let bundles = if self.peek() == b'[' { self.bundles(&mut operands)? } else { Vec::new() };
        let written = Written { ty, convention, tail, function_attrs, result_attrs, args, bundles };
        let site = match self.call_cache.sites.get(&written) {
            Some(&site) => site,
            None => self.new_call_site(type_start, &written)?,
        };
        self.call_cache.spare_args = written.args;

        let signature = self.cx.call_site(site).signature;
        self.state.has_late_callee = !matches!(callee, Callee::Value(_));
        operands[0] = self.callee_value(start, callee, pointer, signature)?;
        let intrinsic = self.body[operands[0]].as_global().map_or(Intrinsic::None, |id| self.intrinsic(id));
        let result = if ty.is_function() { self.cx.signature(ty).result } else { ty };
        let row = self.body.with_operands(Row::call(op, result, site, intrinsic).with_flags(flags), &operands);
        self.state.operands = operands;
        if op != Opcode::Call {
            self.call_successors(op)?;
        }
        Ok(Some(row))
    }

    /// What follows the arguments of an `invoke` or a `callbr`.
    fn call_successors(&mut self, op: Opcode) -> Result<()> {
        self.expect_word("to")?;
        self.successor()?;
        if op == Opcode::CallBr {
            return self.successor_list();
        }
        self.expect_word("unwind")?;
        self.successor()
    }

    #[inline]
    fn intrinsic(&self, id: GlobalId) -> Intrinsic {
        self.module.global(id).as_function().map_or(Intrinsic::None, |function| function.intrinsic)
    }

    #[inline]
    fn callee(&mut self, pointer: Type) -> Result<Callee<'a>> {
        if self.eat_word("asm") {
            return self.inline_asm().map(Callee::Asm);
        }
        if self.rest().starts_with(b"@llvm.dbg.")
            && let Some(kind) = self.debug_intrinsic()
        {
            return Ok(Callee::Record(kind));
        }
        let mut name = self.cursor;
        self.value(pointer).map(Callee::Value).or_else(|error| match name.name(b'@') {
            Ok(Name::Named(text)) if text.starts_with(b"llvm.") && self.module.find(&text).is_none() => {
                Ok(Callee::Undeclared(text))
            }
            _ => Err(error),
        })
    }

    #[inline]
    fn callee_value(&mut self, start: usize, callee: Callee, pointer: Type, signature: Type) -> Result<Value> {
        match callee {
            Callee::Value(value) => Ok(value),
            Callee::Asm(asm) => {
                let kind = ConstKind::InlineAsm(InlineAsm { signature, ..asm }.into());
                Ok(self.body.constant(self.cx, self.cx.intern_const(Type::PTR, kind)))
            }
            Callee::Undeclared(name) => {
                let id = upgrade::declare_intrinsic(self.module, &name, signature);
                Ok(self.body.global(id.map_err(|message| self.error_at(start, message))?, pointer))
            }
            Callee::Record(_) => Err(self.error_at(start, "this intrinsic can only be called with `call`")),
        }
    }

    /// An argument of type `ty`, which may be metadata.
    #[inline]
    pub(super) fn argument(&mut self, ty: Type) -> Result<Value> {
        if ty != Type::METADATA {
            return self.value(ty);
        }
        let metadata = if self.peek() == b'!' {
            self.metadata()?
        } else {
            let value = self.wrapped_value()?;
            match self.body.to_const(self.cx, value) {
                Some(constant) => self.cx.metadata.constant(constant),
                None => return Ok(self.body.local_metadata(value)),
            }
        };
        Ok(self.body.metadata(metadata))
    }

    fn bundles(&mut self, operands: &mut Vec<Value>) -> Result<Vec<Bundle>> {
        let start = self.offset();
        let mut bundles = Vec::new();
        self.expect(b'[')?;
        self.list(b']', |parser| {
            let tag = parser.cx.symbol(parser.string()?);
            let before = operands.len();
            parser.expect(b'(')?;
            parser.list(b')', |parser| {
                parser.ty().and_then(|ty| parser.argument(ty)).map(|value| operands.push(value))
            })?;
            bundles.push(Bundle { tag, len: (operands.len() - before) as u32 });
            Ok(())
        })?;
        if bundles.is_empty() {
            Err(self.error_at(start, "a list of operand bundles cannot be empty"))
        } else {
            Ok(bundles)
        }
    }

    fn new_call_site(&mut self, start: usize, written: &Written) -> Result<CallSite> {
        let (types, sets): (TypeList, Vec<AttrSet>) = written.args.iter().copied().unzip();
        let signature = if written.ty.is_function() {
            written.ty
        } else {
            self.check_result_type(start, written.ty)?;
            self.cx.function_type(written.ty, &types, false)
        };
        let site = self.cx.intern_call_site(CallSiteData {
            signature,
            attrs: self.cx.attributes.list(written.function_attrs, written.result_attrs, &sets),
            convention: written.convention,
            tail: written.tail,
            bundles: written.bundles[..].into(),
        });
        self.call_cache.sites.insert(written.clone(), site);
        Ok(site)
    }
}
