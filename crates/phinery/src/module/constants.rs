//! Making constants, and taking them apart.

use num_bigint::BigUint;
use phinery_ir::{self as ir, ConstKind};

use crate::owner::Scope;
use crate::{Constant, Error, Flags, Global, Module, Opcode, Result, Type};

/// What a constant is made of.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConstantKind {
    /// An integer of at most 128 bits, zero-extended.
    Int(u128),
    /// A wider integer, as its little-endian bytes.
    WideInt(Vec<u8>),
    /// A float's bits.
    Float(u128),
    /// `null`, `none` or `zeroinitializer`.
    Zero,
    /// `undef`
    Undef,
    /// `poison`
    Poison,
    /// A global's address.
    Global(Global),
    /// The members of a struct, an array or a vector.
    Aggregate(Vec<Constant>),
    /// An array of numbers of 8, 16, 32 or 64 bits, each little-endian.
    Bytes(Vec<u8>),
    /// A vector with this in every lane.
    Splat(Constant),
    /// A cast, a `getelementptr`, or one of the few other operations that a linker can do.
    Expression {
        /// The operation.
        opcode: Opcode,
        /// Its flags.
        flags: Flags,
        /// Its operands.
        operands: Vec<Constant>,
        /// What a `getelementptr` indexes into.
        element_type: Option<Type>,
        /// The `inrange` of a `getelementptr`.
        in_range: Option<(i128, i128)>,
    },
    /// The address of a function's block, by the label that [`Builder::set_label`](crate::Builder::set_label) gives it.
    BlockAddress(Global, String),
    /// `dso_local_equivalent`
    DsoLocalEquivalent(Global),
    /// `no_cfi`
    NoCfi(Global),
    /// `ptrauth`, with its five operands.
    PtrAuth([Constant; 5]),
    /// Assembly, which can only be called.
    InlineAsm(InlineAsm),
}

/// An assembly statement, in the terms of LLVM's language reference.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlineAsm {
    /// The function type by which it is called.
    pub signature: Type,
    /// The instructions, with `$0` and so on for the operands.
    pub template: String,
    /// Where each result and argument goes, and what else changes, such as `=r,r,~{memory}`.
    pub constraints: String,
    /// It must run even if nothing uses its results.
    pub has_side_effects: bool,
    /// It needs the stack aligned as for a call.
    pub aligns_stack: bool,
    /// It is in Intel's syntax.
    pub is_intel: bool,
    /// It may throw.
    pub unwinds: bool,
}

impl Module {
    /// An integer, cut to the width of `ty`; in every lane if that is a vector.
    pub fn const_int(&self, ty: Type, value: i128) -> Result<Constant> {
        let scope = self.scope();
        let inner = scope.open(ty)?;
        let lane = scope.cx().lane_type(inner);
        let width = lane.int_width().ok_or_else(|| misfit(scope, value, inner))?;
        if width <= 128 {
            return Ok(scope.wrap(scope.cx().int_const(inner, value as u128)));
        }
        let scalar = scope.cx().big_int_const(lane, ir::wrap_to_width(value.into(), width));
        Ok(scope.wrap(if inner == lane { scalar } else { scope.cx().splat_const(inner, scalar) }))
    }

    /// A `double`, or a `float` that is rounded to nearest; in every lane if `ty` is a vector.
    pub fn const_float(&self, ty: Type, value: f64) -> Result<Constant> {
        let scope = self.scope();
        let inner = scope.open(ty)?;
        let lane = scope.cx().lane_type(inner);
        let bits = match lane {
            ir::Type::DOUBLE => value.to_bits().into(),
            ir::Type::FLOAT => (value as f32).to_bits().into(),
            _ => return Err(misfit(scope, value, inner)),
        };
        let scalar = scope.cx().intern_const(lane, ConstKind::Float(bits));
        Ok(scope.wrap(if inner == lane { scalar } else { scope.cx().splat_const(inner, scalar) }))
    }

    /// An array of `i8`. A C string needs its `\0` among them.
    pub fn const_bytes(&self, bytes: &[u8]) -> Constant {
        let cx = &self.inner.cx;
        self.scope().wrap(cx.data_const(cx.array_type(ir::Type::I8, bytes.len() as u64), bytes.into()))
    }

    /// A struct with these fields, whose type has no name.
    pub fn const_struct(&self, fields: &[Constant]) -> Result<Constant> {
        let types: Vec<Type> = fields.iter().map(|&field| self.constant_type(field)).collect::<Result<_>>()?;
        self.constant(self.struct_type(&types)?, ConstantKind::Aggregate(fields.into()))
    }

    /// An array, such as a table of functions' addresses.
    pub fn const_array(&self, element: Type, members: &[Constant]) -> Result<Constant> {
        self.constant(self.array_type(element, members.len() as u64)?, ConstantKind::Aggregate(members.into()))
    }

    /// A global's address.
    pub fn const_address(&self, global: Global) -> Result<Constant> {
        Ok(self.scope().wrap(self.inner.address(self.scope().global(global)?)))
    }

    /// Any constant.
    pub fn constant(&self, ty: Type, kind: ConstantKind) -> Result<Constant> {
        let scope = self.scope();
        let ty = scope.open(ty)?;
        let no_such = || Error::invalid(format!("no such constant has the type `{}`", scope.type_name(ty)));
        let constant = make(scope, ty, kind)?.ok_or_else(no_such)?;
        if let ConstKind::BlockAddress { function, label } = scope.cx().constant(constant).kind {
            match self.inner.body(function).filter(|_| !self.open.contains(&function)) {
                Some(body) => require_label(scope, body, label)?,
                None => self.notes().labels.entry(function).or_default().push(label),
            }
        }
        // Assembly is checked with the call that runs it.
        if !matches!(scope.cx().constant(constant).kind, ConstKind::InlineAsm(_)) {
            phinery_analysis::verify_constant(&self.inner, constant).map_err(Error::invalid)?;
        }
        Ok(scope.wrap(constant))
    }

    /// A constant's type.
    pub fn constant_type(&self, constant: Constant) -> Result<Type> {
        let scope = self.scope();
        Ok(scope.wrap(scope.cx().constant(scope.open(constant)?).ty))
    }

    /// What a constant is made of.
    pub fn constant_kind(&self, constant: Constant) -> Result<ConstantKind> {
        let scope = self.scope();
        let kind = &scope.cx().constant(scope.open(constant)?).kind;
        let parts = || kind.parts().iter().map(|&part| scope.wrap(part)).collect::<Vec<Constant>>();
        Ok(match kind {
            ConstKind::Int(bits) => ConstantKind::Int(*bits),
            ConstKind::WideInt(number) => ConstantKind::WideInt(number.to_bytes_le()),
            ConstKind::Float(bits) => ConstantKind::Float(*bits),
            ConstKind::Null => ConstantKind::Zero,
            ConstKind::Undef => ConstantKind::Undef,
            ConstKind::Poison => ConstantKind::Poison,
            ConstKind::Global(id) => ConstantKind::Global(scope.wrap(*id)),
            ConstKind::Aggregate(_) => ConstantKind::Aggregate(parts()),
            ConstKind::Data(bytes) => ConstantKind::Bytes(bytes.to_vec()),
            ConstKind::Splat(lane) => ConstantKind::Splat(scope.wrap(*lane)),
            ConstKind::Expr(expr) => ConstantKind::Expression {
                opcode: Opcode::new(expr.op),
                flags: Flags::new(expr.flags),
                operands: parts(),
                element_type: (expr.op == ir::Opcode::Gep).then(|| scope.wrap(expr.source_type)),
                in_range: expr.in_range,
            },
            ConstKind::BlockAddress { function, label } => {
                ConstantKind::BlockAddress(scope.wrap(*function), scope.text(*label))
            }
            ConstKind::DsoLocalEquivalent(id) => ConstantKind::DsoLocalEquivalent(scope.wrap(*id)),
            ConstKind::NoCfi(id) => ConstantKind::NoCfi(scope.wrap(*id)),
            ConstKind::PtrAuth(operands) => ConstantKind::PtrAuth(operands.map(|operand| scope.wrap(operand))),
            ConstKind::InlineAsm(assembly) => ConstantKind::InlineAsm(InlineAsm {
                signature: scope.wrap(assembly.signature),
                template: scope.text(assembly.template),
                constraints: scope.text(assembly.constraints),
                has_side_effects: assembly.side_effects,
                aligns_stack: assembly.align_stack,
                is_intel: assembly.intel_dialect,
                unwinds: assembly.unwinds,
            }),
        })
    }
}

fn misfit(scope: Scope<'_>, value: impl std::fmt::Display, ty: ir::Type) -> Error {
    Error::invalid(format!("{value} cannot be made a value of type `{}`", scope.type_name(ty)))
}

pub(super) fn require_label(scope: Scope<'_>, body: &ir::Body, label: ir::Symbol) -> Result<()> {
    let is_there = body.blocks().iter().any(|&block| body.address_label(block) == Some(label));
    if is_there {
        Ok(())
    } else {
        Err(Error::invalid(format!("the function has no block with the label `{}`", scope.text(label))))
    }
}

/// Nothing if the kind does not fit the type.
fn make(scope: Scope<'_>, ty: ir::Type, kind: ConstantKind) -> Result<Option<ir::Const>> {
    let cx = scope.cx();
    let intern = |kind| cx.intern_const(ty, kind);
    let has_values = !ty.is_void() && !ty.is_function() && ![ir::Type::METADATA, ir::Type::LABEL].contains(&ty);
    let address = |global, kind: &dyn Fn(ir::GlobalId) -> ConstKind| {
        scope.global(global).map(|id| (scope.module.global(id).pointer_type() == ty).then(|| intern(kind(id))))
    };
    Ok(match kind {
        ConstantKind::Int(bits) => ty.is_int().then(|| cx.int_const(ty, bits)),
        ConstantKind::WideInt(bytes) => ty.is_int().then(|| cx.big_int_const(ty, BigUint::from_bytes_le(&bytes))),
        ConstantKind::Float(bits) => {
            ty.float_format().map(|format| intern(ConstKind::Float(bits & ir::low_bits(format.bits()))))
        }
        ConstantKind::Zero => has_values.then(|| cx.zero_const(ty)),
        ConstantKind::Undef => has_values.then(|| intern(ConstKind::Undef)),
        ConstantKind::Poison => has_values.then(|| intern(ConstKind::Poison)),
        ConstantKind::Global(global) => address(global, &ConstKind::Global)?,
        ConstantKind::DsoLocalEquivalent(global) => address(global, &ConstKind::DsoLocalEquivalent)?,
        ConstantKind::NoCfi(global) => address(global, &ConstKind::NoCfi)?,
        ConstantKind::BlockAddress(global, label) => {
            address(global, &|function| ConstKind::BlockAddress { function, label: cx.symbol(&label) })?
        }
        ConstantKind::Aggregate(members) => {
            let members = scope.open_all(&members)?;
            let fit = members
                .iter()
                .zip(0..)
                .all(|(&member, index)| cx.member_type(ty, index) == Some(cx.constant(member).ty));
            (fit && cx.member_count(ty) == Some(members.len() as u64)).then(|| cx.aggregate_const(ty, &members))
        }
        ConstantKind::Bytes(bytes) => {
            let ir::TypeKind::Array { element, len } = cx.type_kind(ty) else { return Ok(None) };
            let size = ir::data_element_size(element).and_then(|size| len.checked_mul(size as u64));
            (size == Some(bytes.len() as u64)).then(|| cx.data_const(ty, bytes.into()))
        }
        ConstantKind::Splat(lane) => {
            let lane = scope.open(lane)?;
            (ty.is_vector() && cx.lane_type(ty) == cx.constant(lane).ty).then(|| cx.splat_const(ty, lane))
        }
        ConstantKind::Expression { opcode, flags, operands, element_type, in_range } => {
            let op = opcode.inner();
            let source_type = element_type.map_or(Ok(ir::Type::VOID), |ty| scope.sized(ty))?;
            let operands = scope.open_all(&operands)?.into();
            let expr = ir::ConstExpr { op, flags: flags.for_opcode(op)?, operands, source_type, in_range };
            is_well_formed(&expr).then(|| intern(ConstKind::Expr(Box::new(expr))))
        }
        ConstantKind::PtrAuth(operands) => {
            let operands = scope.open_all(&operands)?.into_boxed_slice().try_into().expect("there are five");
            ty.is_pointer().then(|| intern(ConstKind::PtrAuth(operands)))
        }
        ConstantKind::InlineAsm(assembly) => {
            let signature = scope.open(assembly.signature)?;
            let assembly = ir::InlineAsm {
                signature,
                template: cx.symbol(assembly.template),
                constraints: cx.symbol(assembly.constraints),
                side_effects: assembly.has_side_effects,
                align_stack: assembly.aligns_stack,
                intel_dialect: assembly.is_intel,
                unwinds: assembly.unwinds,
            };
            (ty == ir::Type::PTR && signature.is_function()).then(|| intern(ConstKind::InlineAsm(Box::new(assembly))))
        }
    })
}

/// Is it an operation that LLVM has as a constant, with as many operands as that takes? The verifier checks their types.
fn is_well_formed(expr: &ir::ConstExpr) -> bool {
    use ir::Opcode::*;
    let count = expr.operands.len();
    let is_gep = expr.op == Gep;
    let fits = match expr.op {
        Gep => count >= 1,
        Trunc | PtrToInt | PtrToAddr | IntToPtr | BitCast | AddrSpaceCast => count == 1,
        Add | Sub | Xor | ExtractElement => count == 2,
        InsertElement | ShuffleVector => count == 3,
        _ => false,
    };
    fits && expr.source_type.is_void() != is_gep && (is_gep || expr.in_range.is_none())
}
