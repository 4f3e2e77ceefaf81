//! The types that each operation takes, for instructions and constant expressions alike.

use phinery_ir::{
    Const, ConstExpr, ConstKind, Context, Flags, GlobalId, GlobalKind, Intrinsic, Opcode, Type, TypeKind,
};

use super::Checker;
use super::fault::{Check, OrFault, ensure};

bitflags::bitflags! {
    /// What a type or any part of it is.
    #[derive(Clone, Copy)]
    pub(super) struct TypeTraits: u8 {
        const SCALABLE = 1;
        const BARRED_FROM_GLOBALS = 2;
        const BARRED_FROM_STACK = 4;
        /// A struct that mixes scalable vectors with other types, and so has no layout.
        const MIXED = 8;
    }
}

/// Can a value have this type?
pub(super) fn is_first_class(ty: Type) -> bool {
    !ty.is_void() && !ty.is_function() && ty != Type::LABEL
}

/// Is it made of floats alone, so that fast-math flags apply to it?
pub(super) fn holds_floats(cx: &Context, ty: Type) -> bool {
    match cx.type_kind(ty) {
        TypeKind::Array { element, .. } => holds_floats(cx, element),
        TypeKind::Struct(body) if !ty.is_named_struct() => body
            .fields
            .first()
            .is_some_and(|&first| cx.lane_type(first).is_float() && body.fields.iter().all(|&field| field == first)),
        _ => cx.lane_type(ty).is_float(),
    }
}

/// Are both scalars, or both vectors of one length?
#[inline]
pub(super) fn same_shape(cx: &Context, a: Type, b: Type) -> bool {
    let shape = |ty| cx.as_vector(ty).map(|vector| (vector.len, vector.scalable));
    shape(a) == shape(b)
}

#[inline]
pub(super) fn binary(cx: &Context, op: Opcode, ty: Type, left: Type, right: Type) -> Check {
    ensure!(left == ty && right == ty, "the operands of `{}` must have the type of its result", op.name());
    if op.allowed_flags() == Flags::FAST {
        ensure!(cx.lane_type(ty).is_float(), "`{}` takes floats", op.name());
    } else {
        ensure!(cx.lane_type(ty).is_int(), "`{}` takes integers", op.name());
    }
    Ok(())
}

pub(super) fn cast(cx: &Context, op: Opcode, from: Type, to: Type) -> Check {
    use Opcode::*;
    if op == BitCast {
        return bitcast(cx, from, to);
    }
    let source = cx.lane_type(from);
    let target = cx.lane_type(to);
    let ints = source.int_width().zip(target.int_width());
    let floats = source.float_format().zip(target.float_format()).map(|(from, to)| (from.bits(), to.bits()));
    let (holds, what) = match op {
        Trunc => (ints.is_some_and(|(from, to)| from > to), "an integer narrower"),
        ZExt | SExt => (ints.is_some_and(|(from, to)| from < to), "an integer wider"),
        FpTrunc => (floats.is_some_and(|(from, to)| from > to), "a float narrower"),
        FpExt => (floats.is_some_and(|(from, to)| from < to), "a float wider"),
        FpToUi | FpToSi => (source.is_float() && target.is_int(), "an integer of a float"),
        UiToFp | SiToFp => (source.is_int() && target.is_float(), "a float of an integer"),
        PtrToInt => (source.is_pointer() && target.is_int(), "an integer of a pointer"),
        PtrToAddr => {
            (source.is_pointer() && target == cx.index_type(source), "an integer as wide as an address of a pointer")
        }
        IntToPtr => (source.is_int() && target.is_pointer(), "a pointer of an integer"),
        _ => (
            source.is_pointer() && target.is_pointer() && source != target,
            "a pointer point into another address space",
        ),
    };
    ensure!(holds, "`{}` can only make {what}", op.name());
    ensure!(same_shape(cx, from, to), "`{}` cannot change the number of lanes", op.name());
    Ok(())
}

fn bitcast(cx: &Context, from: Type, to: Type) -> Check {
    let lanes = |ty| cx.as_vector(ty).map_or((1, false), |vector| (u64::from(vector.len), vector.scalable));
    if cx.lane_type(from).is_pointer() || cx.lane_type(to).is_pointer() {
        let keeps_pointers = cx.lane_type(from) == cx.lane_type(to) && lanes(from) == lanes(to);
        ensure!(keeps_pointers, "`bitcast` cannot change what is a pointer, or its address space");
        return Ok(());
    }
    let bits = |ty| {
        let lane = cx.lane_type(ty);
        let width = lane
            .int_width()
            .or(lane.float_format().map(|format| format.bits()))
            .or((ty == Type::X86_AMX).then_some(8192));
        (u64::from(width.unwrap_or(0)) * lanes(ty).0, lanes(ty).1)
    };
    ensure!(is_first_class(from) && !from.is_aggregate() && !to.is_aggregate(), "`bitcast` takes scalars and vectors");
    ensure!(bits(from) == bits(to), "`bitcast` cannot change the number of bits");
    Ok(())
}

/// `indices` has each index's type, and its value if it is the same constant in every lane.
pub(super) fn gep(
    cx: &Context,
    ty: Type,
    source: Type,
    base: Type,
    indices: impl Iterator<Item = (Type, Option<u128>)>,
) -> Check {
    ensure!(cx.lane_type(base).is_pointer(), "the base of `getelementptr` must be a pointer");
    let mut indexed = None;
    let mut has_vector = base.is_vector();
    for (index, value) in indices {
        ensure!(cx.lane_type(index).is_int(), "the indices of `getelementptr` must be integers");
        ensure!(!index.is_vector() || same_shape(cx, index, ty), "the vectors of `getelementptr` must have one length");
        has_vector |= index.is_vector();
        indexed = Some(match indexed {
            None => {
                ensure!(
                    source.is_scalar() || cx.is_sized(source),
                    "`getelementptr` cannot step over a type that has no size"
                );
                source
            }
            Some(outer) if Type::is_struct(outer) => {
                let field = value
                    .filter(|_| cx.lane_type(index) == Type::I32 && cx.size_in_bits(index).is_some())
                    .or_fault("a field's index must be an `i32` constant")?;
                cx.member_type(outer, field as u64).or_fault("the struct has no such field")?
            }
            Some(outer) => {
                cx.member_type(outer, 0).or_fault("`getelementptr` has more indices than its type has levels")?
            }
        });
    }
    let fits =
        cx.lane_type(ty) == cx.lane_type(base) && ty.is_vector() == has_vector && (!base.is_vector() || base == ty);
    ensure!(fits, "`getelementptr` must give pointers like its base");
    Ok(())
}

/// An `extractelement`, an `insertelement` or a `shufflevector`, whose last operand is `last` if that is constant.
pub(super) fn lanes(
    cx: &Context,
    op: Opcode,
    ty: Type,
    operands: &[Type],
    last: impl FnOnce() -> Option<Const>,
) -> Check {
    let vector =
        operands.first().and_then(|&first| cx.as_vector(first)).or_fault("the first operand must be a vector")?;
    match (op, operands) {
        (Opcode::ExtractElement, &[_, index]) => {
            ensure!(index.is_int() && ty == vector.element, "the index must be an integer")
        }
        (Opcode::InsertElement, &[first, lane, index]) => {
            ensure!(index.is_int(), "the index must be an integer");
            ensure!(lane == vector.element && ty == first, "the new lane must have the type of the others");
        }
        (Opcode::ShuffleVector, &[first, second, mask]) => {
            ensure!(first == second, "the vectors to shuffle must have one type");
            let is_mask =
                cx.as_vector(mask).is_some_and(|mask| mask.element == Type::I32 && mask.scalable == vector.scalable);
            ensure!(is_mask && ty == cx.with_lane_type(mask, vector.element), "the mask must be a vector of `i32`");
            let kind = &cx.constant(last().or_fault("the mask must be a constant")?).kind;
            let is_lane = |&lane: &Const| match cx.constant(lane).kind {
                ConstKind::Int(index) => index < 2 * u128::from(vector.len) && !vector.scalable,
                ref kind => matches!(kind, ConstKind::Undef | ConstKind::Poison),
            };
            ensure!(
                !matches!(kind, ConstKind::Expr(_)) && kind.parts().iter().all(is_lane),
                "the mask picks a lane that does not exist"
            );
        }
        _ => ensure!(false, "`{}` has the wrong number of operands", op.name()),
    }
    Ok(())
}

/// The integer in every lane of a constant.
pub(super) fn uniform_int(cx: &Context, constant: Const) -> Option<u128> {
    match cx.constant(constant).kind {
        ConstKind::Int(value) => Some(value),
        ConstKind::Null => Some(0),
        ConstKind::Splat(lane) => uniform_int(cx, lane),
        _ => None,
    }
}

impl Checker<'_> {
    #[inline]
    pub(super) fn traits(&mut self, ty: Type) -> TypeTraits {
        if ty.is_scalar() {
            return TypeTraits::empty();
        }
        if let Some(&known) = self.type_traits.get(&ty) {
            return known;
        }
        let cx = self.cx;
        let traits = match cx.type_kind(ty) {
            TypeKind::Vector(vector) if vector.scalable => TypeTraits::SCALABLE,
            TypeKind::Array { element, .. } => self.traits(element),
            TypeKind::Struct(body) => {
                let mut traits: TypeTraits = body.fields.iter().map(|&field| self.traits(field)).collect();
                if traits.contains(TypeTraits::SCALABLE)
                    && body.fields.iter().any(|&field| field != body.fields[0] || field.is_aggregate())
                {
                    traits |= TypeTraits::MIXED;
                }
                traits
            }
            TypeKind::Target(target) => match cx.text(target.name) {
                b"aarch64.svcount" | b"riscv.vector.tuple" => TypeTraits::SCALABLE | TypeTraits::BARRED_FROM_GLOBALS,
                b"amdgcn.named.barrier" | b"spirv.Padding" | b"dx.Padding" => TypeTraits::BARRED_FROM_STACK,
                b"llvm.test.vectorelement" => TypeTraits::BARRED_FROM_GLOBALS,
                name if name.starts_with(b"spirv.") || name.starts_with(b"dx.") => TypeTraits::empty(),
                _ => TypeTraits::BARRED_FROM_GLOBALS | TypeTraits::BARRED_FROM_STACK,
            },
            _ => TypeTraits::empty(),
        };
        *self.type_traits.entry(ty).or_insert(traits)
    }

    #[inline]
    pub(super) fn is_sized(&mut self, ty: Type) -> bool {
        ty.is_scalar() || self.cx.is_sized(ty) && !self.traits(ty).contains(TypeTraits::MIXED)
    }

    /// A global whose address is used as a value.
    #[inline]
    pub(super) fn address_taken(&self, id: GlobalId) -> Check {
        ensure!(
            !self.module.is_removed(id),
            "this names a global that was removed, or an intrinsic that can only be called"
        );
        let is_intrinsic =
            self.module.global(id).as_function().is_some_and(|function| function.intrinsic != Intrinsic::None);
        ensure!(!is_intrinsic, "an intrinsic can only be called");
        Ok(())
    }

    pub(super) fn constant(&mut self, constant: Const) -> Check {
        self.constant_as(constant, true)
    }

    /// A constant in metadata or in a debug record, which may name an intrinsic or a global that is gone.
    pub(super) fn mentioned_constant(&mut self, constant: Const) -> Check {
        self.constant_as(constant, false)
    }

    fn constant_as(&mut self, constant: Const, is_used: bool) -> Check {
        let cx = self.cx;
        let module = self.module;
        let ty = cx.constant(constant).ty;
        let kind = &cx.constant(constant).kind;
        ensure!(!matches!(kind, ConstKind::InlineAsm(_)), "inline assembly can only be called");
        if kind.parts().is_empty() && kind.global().is_none() || !self.constants.insert((constant, is_used)) {
            return Ok(());
        }
        kind.parts().iter().try_for_each(|&part| self.constant_as(part, is_used))?;
        match *kind {
            ConstKind::Expr(ref expr) => self.expression(ty, expr)?,
            ConstKind::Global(_) | ConstKind::NoCfi(_) if !is_used => {}
            // The Objective-C runtime functions are intrinsics in name only.
            ConstKind::Global(id) | ConstKind::NoCfi(id) if !module.name(id).starts_with(b"llvm.objc.") => {
                self.address_taken(id)?
            }
            ConstKind::DsoLocalEquivalent(id) => {
                ensure!(module.global(id).value_type.is_function(), "`dso_local_equivalent` takes a function");
            }
            ConstKind::BlockAddress { function, label } => {
                let is_entry =
                    module.body(function).is_some_and(|body| body.address_label(body.entry()) == Some(label));
                ensure!(!is_entry, "the address of an entry block cannot be taken");
                ensure!(
                    matches!(module.global(function).kind, GlobalKind::Function(_)),
                    "`blockaddress` takes a function"
                );
            }
            ConstKind::PtrAuth(ref operands) => {
                let [pointer, key, discriminator, address, symbol] = operands.map(|operand| cx.constant(operand));
                let is_int = |data: &phinery_ir::ConstData, ty| data.ty == ty && matches!(data.kind, ConstKind::Int(_));
                let fits = [pointer, address, symbol].iter().all(|data| data.ty.is_pointer());
                ensure!(
                    fits && is_int(key, Type::I32) && is_int(discriminator, Type::I64),
                    "`ptrauth` takes a pointer, an `i32`, an `i64` and pointers"
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn expression(&self, ty: Type, expr: &ConstExpr) -> Check {
        let cx = self.cx;
        let types: smallvec::SmallVec<[Type; 4]> =
            expr.operands.iter().map(|&operand| cx.constant(operand).ty).collect();
        match (expr.op, &types[..]) {
            (op, &[from]) if op.is_cast() => cast(cx, op, from, ty),
            (op, &[left, right]) if op.is_binary() => binary(cx, op, ty, left, right),
            (Opcode::Gep, &[base, ref indices @ ..]) => {
                let values = expr.operands[1..].iter().map(|&index| uniform_int(cx, index));
                gep(cx, ty, expr.source_type, base, indices.iter().copied().zip(values))
            }
            (op, types) => lanes(cx, op, ty, types, || expr.operands.last().copied()),
        }
    }
}
