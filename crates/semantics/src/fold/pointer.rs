//! Folds arithmetic on constant pointers, and their comparisons.
//!
//! A constant pointer is a base plus a number of bytes. Only the linker knows a global's address, so a
//! comparison folds only if it comes out the same wherever the globals are put.

use phinery_ir::{
    Const, ConstExpr, ConstKind, Context, Flags, GlobalId, GlobalKind, IntPredicate, Linkage, MdKind, Module, Opcode,
    Row, Type, UnnamedAddr, low_bits,
};

use super::{describe, number};
use crate::domain::{Domain, Narrow, Word};
use crate::meaning::{Gep, Lane, compare};

/// `base + offset`, with the flags that every `getelementptr` on the way has.
#[derive(Clone, Copy)]
struct Address {
    base: Const,
    offset: Word,
    flags: Flags,
}

fn address_of(cx: &Context, pointer: Const) -> Option<Address> {
    let ty = cx.constant(pointer).ty;
    let width = Some(cx.layout.index_width(ty.address_space()?)).filter(|&width| width <= 64)?;
    let mut address = Address { base: pointer, offset: Word::new(width, 0), flags: Flags::all() };
    while let ConstKind::Expr(expr) = &cx.constant(address.base).kind
        && expr.op == Opcode::Gep
    {
        address =
            look_through(cx, address, &Row::gep(ty, expr.source_type, &[]).with_flags(expr.flags), &expr.operands)?;
    }
    Some(address)
}

/// The same address, relative to the first operand of the `getelementptr` that is its base.
fn look_through(cx: &Context, address: Address, gep: &Row, operands: &[Const]) -> Option<Address> {
    let d = Narrow::default();
    let (&base, indices) = operands.split_first()?;
    let lane = |&index: &Const| {
        let index = cx.constant(index);
        number(&d, index.ty.int_width().filter(|&width| width <= 128)?, &index.kind)
    };
    let lanes: Vec<Lane<Narrow>> = indices.iter().map(lane).collect::<Option<_>>()?;
    let offset = Gep::decode(cx, gep, &describe(cx, indices))?.total_offset(&d, lanes.into_iter());
    (!offset.poison).then(|| Address {
        base,
        offset: d.add(address.offset, offset.bits),
        flags: address.flags & gep.flags,
    })
}

pub(super) fn expression(cx: &Context, op: Opcode, ty: Type, flags: Flags, operands: &[Const]) -> Const {
    let source_type = if op == Opcode::Gep { Type::I8 } else { Type::VOID };
    let expr = ConstExpr { op, flags, operands: operands.into(), source_type, in_range: None };
    cx.intern_const(ty, ConstKind::Expr(Box::new(expr)))
}

/// The pointer that `inttoptr` makes of a number.
pub(super) fn from_number(cx: &Context, ty: Type, number: u128) -> Option<Const> {
    let space = ty.address_space().filter(|&space| !cx.layout.is_non_integral(space))?;
    let width = Some(cx.layout.pointer_width(space)).filter(|&width| width <= 128)?;
    Some(match number & low_bits(width) {
        0 => cx.zero_const(ty),
        address => expression(cx, Opcode::IntToPtr, ty, Flags::NONE, &[cx.int_const(Type::int(width), address)]),
    })
}

pub(super) fn fold(module: &Module, row: &Row, operands: &[Const]) -> Option<Const> {
    let cx = &module.cx;
    if operands.iter().any(|&operand| cx.constant(operand).kind == ConstKind::Poison) {
        return Some(cx.intern_const(row.ty, ConstKind::Poison));
    }
    match (row.op, operands) {
        (Opcode::Gep, _) => fold_gep(cx, row, operands),
        (Opcode::IntToPtr, &[integer]) => match cx.constant(integer).kind {
            ConstKind::Int(number) => from_number(cx, row.ty, number),
            _ => None,
        },
        (Opcode::ICmp, &[a, b]) => {
            let holds = compare_addresses(module, row.int_predicate(), address_of(cx, a)?, address_of(cx, b)?)?;
            Some(cx.int_const(row.ty, holds.into()))
        }
        (_, &[pointer]) => Some(cx.int_const(row.ty, absolute(cx, address_of(cx, pointer)?)?.unsigned())),
        _ => None,
    }
}

fn fold_gep(cx: &Context, row: &Row, operands: &[Const]) -> Option<Const> {
    let inner = address_of(cx, operands[0]).filter(|_| row.ty.is_pointer())?;
    let Address { offset, flags, .. } = look_through(cx, inner, row, operands)?;
    if offset.unsigned() == 0 {
        return Some(inner.base);
    }
    // Two steps that stay inside an object, or that do not wrap unsigned, make one that does the
    // same. Two offsets that each fit a signed number need not add up to one.
    let kept = if flags.contains(Flags::INBOUNDS) { Flags::INBOUNDS | Flags::NSW | Flags::NUW } else { Flags::NUW };
    let offset = cx.int_const(cx.index_type(row.ty), offset.unsigned());
    Some(expression(cx, Opcode::Gep, row.ty, flags & kept, &[inner.base, offset]))
}

/// The address as a number, if its base is one.
fn absolute(cx: &Context, address: Address) -> Option<Word> {
    let d = Narrow::default();
    let base = cx.constant(address.base);
    let start = match &base.kind {
        _ if cx.layout.is_non_integral(base.ty.address_space()?) => return None,
        ConstKind::Null => 0,
        ConstKind::Expr(expr) if expr.op == Opcode::IntToPtr => match cx.constant(expr.operands[0]).kind {
            ConstKind::Int(number) => number,
            _ => return None,
        },
        _ => return None,
    };
    Some(d.add(d.like(address.offset, start), address.offset))
}

/// The variable or function that an address lies in or just past.
#[derive(Clone, Copy)]
struct Object {
    id: GlobalId,
    /// An address just past the end may be that of the next object.
    is_strictly_inside: bool,
}

fn object(module: &Module, address: Address) -> Option<Object> {
    let ConstKind::Global(id) = module.cx.constant(address.base).kind else { return None };
    let global = module.global(id);
    let offset = address.offset.unsigned();
    let size = match global.kind {
        _ if global.linkage == Linkage::ExternWeak => return None,
        GlobalKind::Variable(_) => module.cx.alloc_size(global.value_type).unwrap_or(0).into(),
        GlobalKind::Function(_) if offset == 0 => 1,
        _ => return None,
    };
    // A definition that replaces this one may have another size.
    let is_within = offset == 0 || offset <= size && !module.is_interposable(id);
    is_within.then_some(Object { id, is_strictly_inside: offset < size })
}

fn compare_addresses(module: &Module, predicate: IntPredicate, a: Address, b: Address) -> Option<bool> {
    let cx = &module.cx;
    let d = Narrow::default();
    let numbers = (absolute(cx, a), absolute(cx, b));
    let objects = (object(module, a), object(module, b));
    let of_offsets = || Some(compare(&d, predicate, a.offset, b.offset));
    let if_first_is_above =
        |is_above: bool| Some(compare(&d, predicate, Word::new(1, is_above.into()), Word::new(1, (!is_above).into())));
    let is_null = |number: Option<Word>| number.is_some_and(|number| number.unsigned() == 0);
    let is_never_null = |object: Object| {
        let global = module.global(object.id);
        global.address_space == 0 && global.attachment(MdKind::ABSOLUTE_SYMBOL).is_none()
    };
    // The linker may merge a global whose address does not matter with another.
    let has_own_address = |Object { id, is_strictly_inside }| {
        is_strictly_inside && !module.is_interposable(id) && module.global(id).unnamed_addr != UnnamedAddr::Global
    };
    let same_global = a.base == b.base && cx.constant(a.base).kind.global().is_some();
    match (numbers, objects) {
        ((Some(a), Some(b)), _) => Some(compare(&d, predicate, a, b)),
        _ if same_global && (predicate.is_equality() || a.offset == b.offset) => of_offsets(),
        // An object never wraps around zero, but it may lie across the middle of the address space.
        _ if predicate.is_signed() => None,
        (_, (Some(_), Some(_))) if same_global => of_offsets(),
        ((_, null), (Some(object), _)) if is_null(null) && is_never_null(object) => if_first_is_above(true),
        ((null, _), (_, Some(object))) if is_null(null) && is_never_null(object) => if_first_is_above(false),
        (_, (Some(a), Some(b))) if predicate.is_equality() && has_own_address(a) && has_own_address(b) => {
            Some(predicate == IntPredicate::Ne)
        }
        _ => None,
    }
}
