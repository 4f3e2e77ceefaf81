//! Constant folding: runs an operation's meaning on constant operands.
//!
//! A fold may return any value that the operation may have. So an `undef` operand is read as zero,
//! a choice among NaNs is made, and undefined behaviour becomes poison. Operations that only move
//! members around keep them as they are, which also serves members that are not numbers.

mod fixed_point;
mod float;
mod load;
mod maths;
mod members;
mod pointer;

use num_bigint::BigUint;
use phinery_ir::{Body, Const, ConstKind, Context, Flags, Intrinsic, Module, Opcode, Row, Type, Value};
use smallvec::SmallVec;

pub use float::{FoldedFloat, Unfoldable, fold_float};
pub use load::fold_load;
pub use maths::MathsFunction;

use crate::domain::{Concrete, Format, Narrow, Wide, Word};
use crate::meaning::{Lane, LaneOp, Lanes, Operand, Operation, Shape};

/// Wider integers are left alone: one division of the widest would take minutes.
const MAX_WIDTH: u64 = 1 << 13;

/// The result of a scalar integer operation on `operands`, each a width and a value, or `None` if it
/// is poison or undefined. The row's own operands are ignored.
#[inline]
pub fn evaluate_int(row: &Row, operands: &[(u32, u128)]) -> Option<u128> {
    let d = Narrow::default();
    let mut lanes = [Lane::poison(&d, 1); 3];
    for (lane, &(width, value)) in lanes.iter_mut().zip(operands) {
        *lane = Lane::defined(&d, Word::new(width, value));
    }
    let result = LaneOp::new(*row, Type::int(operands.first()?.0)).apply(&d, lanes.get(..operands.len())?)?;
    (!result.poison && d.undefined().is_none()).then(|| result.bits.unsigned())
}

/// The constant that `row` computes, if all its operands are constants and the result can be told.
/// The row need not be in a block.
pub fn fold(module: &Module, body: &mut Body, row: &Row) -> Option<Value> {
    let cx = &module.cx;
    let row = &wrapping(row);
    let operands = body.operands_of(row);
    let operands = match row.op {
        Opcode::Call if row.intrinsic().is_pure() && cx.call_site(row.call_site()).bundles.is_empty() => &operands[1..],
        op if op.is_pure() => operands,
        _ => return None,
    };
    // The usual case, small integers throughout, interns no constant.
    if matches!(row.ty.int_width(), Some(..=128)) && operands.len() <= 3 {
        let d = Narrow::default();
        let mut lanes = [Lane::poison(&d, 1); 3];
        let all_ints = lanes.iter_mut().zip(operands).all(|(lane, &operand)| {
            let Some((value, width)) = body.as_int(operand).zip(body.ty(operand).int_width()) else { return false };
            *lane = Lane::defined(&d, Word::new(width, value));
            true
        });
        if all_ints {
            let result = LaneOp::new(*row, body.ty(*operands.first()?)).apply(&d, &lanes[..operands.len()])?;
            let is_poison = result.poison || d.undefined().is_some();
            return Some(if is_poison { body.poison(row.ty) } else { body.int(row.ty, result.bits.unsigned()) });
        }
    }
    if !operands.iter().all(|&operand| body.is_constant(operand)) {
        return None;
    }
    let operands: SmallVec<[Const; 4]> =
        operands.iter().map(|&operand| body.to_const(cx, operand)).collect::<Option<_>>()?;
    let result = fold_constants(module, row, &operands)?;
    Some(body.constant(cx, result))
}

/// An overflow that the flags rule out is poison, for which any number may stand. C programs overflow by mistake, and
/// count on the wrapped number that the machine and every other compiler give them.
#[inline]
fn wrapping(row: &Row) -> Row {
    if row.op.is_binary() { row.with_flags(row.flags - Flags::NSW - Flags::NUW) } else { *row }
}

fn fold_constants(module: &Module, row: &Row, operands: &[Const]) -> Option<Const> {
    let cx = &module.cx;
    let first = cx.constant(*operands.first()?);
    match row.op {
        Opcode::BitCast | Opcode::IntToPtr | Opcode::PtrToInt
            if matches!(first.kind, ConstKind::Undef | ConstKind::Poison) =>
        {
            // A wider result has zeros on top, and so is not `undef`.
            let keeps_all_bits = cx.size_in_bits(row.ty)? <= cx.size_in_bits(first.ty)?;
            (keeps_all_bits || first.kind == ConstKind::Poison).then(|| cx.intern_const(row.ty, first.kind.clone()))
        }
        Opcode::Gep | Opcode::PtrToInt | Opcode::PtrToAddr | Opcode::IntToPtr => pointer::fold(module, row, operands),
        Opcode::ICmp if first.ty.is_pointer() => pointer::fold(module, row, operands),
        _ => members::fold(cx, row, operands).or_else(|| fold_numbers(cx, row, operands)),
    }
}

fn describe(cx: &Context, operands: &[Const]) -> SmallVec<[Operand; 4]> {
    operands.iter().map(|&id| Operand { ty: cx.constant(id).ty, constant: Some(id) }).collect()
}

fn fold_numbers(cx: &Context, row: &Row, operands: &[Const]) -> Option<Const> {
    let described = describe(cx, operands);
    let mut widest = 0;
    for ty in described.iter().map(|operand| operand.ty).chain([row.ty]) {
        for lane in Shape::of(cx, ty)?.lanes() {
            widest = widest.max(cx.size_in_bits(lane).filter(|_| !lane.is_pointer())?);
        }
    }
    let operation = Operation::decode(cx, row, &described)?;
    match widest {
        ..=128 => evaluate::<Narrow>(cx, row, &operation, operands),
        129..=MAX_WIDTH => evaluate::<Wide>(cx, row, &operation, operands),
        _ => None,
    }
}

fn evaluate<D: Concrete>(cx: &Context, row: &Row, operation: &Operation, operands: &[Const]) -> Option<Const> {
    let d = D::default();
    let only_moves_bits = matches!(row.op, Opcode::BitCast | Opcode::FNeg | Opcode::Select | Opcode::Freeze)
        || matches!(row.intrinsic(), Intrinsic::FAbs | Intrinsic::CopySign);
    let mut values: SmallVec<[Lanes<D>; 3]> = SmallVec::new();
    for &operand in operands {
        let mut lanes = Lanes::new();
        for member in scalars(cx, operand)? {
            let data = cx.constant(member);
            if !only_moves_bits && depends_on_target(data.ty, &data.kind) {
                return None;
            }
            lanes.push(number(&d, cx.size_in_bits(data.ty)? as u32, &data.kind)?);
        }
        values.push(lanes);
    }
    let values: SmallVec<[&[Lane<D>]; 3]> = values.iter().map(|lanes| &lanes[..]).collect();
    let result = operation.apply_without_memory(&d, &values)?;
    if d.undefined().is_some() {
        return Some(cx.intern_const(row.ty, ConstKind::Poison));
    }
    assemble(&d, cx, row.ty, &mut result.into_iter())
}

/// A function's `denormal-fp-math` may make a subnormal operand count as zero, and the x87 refuses
/// some encodings.
fn depends_on_target(ty: Type, kind: &ConstKind) -> bool {
    let (Some(format), &ConstKind::Float(bits)) = (Format::of(ty), kind) else { return false };
    !format.is_canonical(bits) || format.is_subnormal(bits)
}

/// A scalar itself, or the lanes of a vector.
fn scalars(cx: &Context, id: Const) -> Option<SmallVec<[Const; 4]>> {
    match cx.constant(id).ty {
        ty if ty.is_scalar() => Some(SmallVec::from_elem(id, 1)),
        ty => (0..cx.member_count(ty).filter(|_| ty.is_vector())?).map(|index| cx.const_member(id, index)).collect(),
    }
}

fn number<D: Concrete>(d: &D, width: u32, kind: &ConstKind) -> Option<Lane<D>> {
    Some(match kind {
        ConstKind::Int(bits) | ConstKind::Float(bits) => Lane::defined(d, d.constant(width, *bits)),
        ConstKind::WideInt(value) => Lane::defined(d, d.big_constant(width, value)),
        ConstKind::Undef => Lane::defined(d, d.constant(width, 0)),
        ConstKind::Poison => Lane::poison(d, width),
        _ => return None,
    })
}

/// The constant of type `ty` that is made of the next lanes. The types that get here are at most a
/// struct of vectors deep.
fn assemble<D: Concrete>(d: &D, cx: &Context, ty: Type, lanes: &mut impl Iterator<Item = Lane<D>>) -> Option<Const> {
    if let Some(count) = cx.member_count(ty) {
        let members = (0..count).map(|index| assemble(d, cx, cx.member_type(ty, index)?, lanes));
        return Some(cx.aggregate_const(ty, &members.collect::<Option<Vec<_>>>()?));
    }
    let Lane { bits, poison } = lanes.next()?;
    Some(match ty.int_width() {
        _ if poison => cx.intern_const(ty, ConstKind::Poison),
        None => cx.intern_const(ty, ConstKind::Float(d.digit(bits, 0))),
        Some(..=128) => cx.int_const(ty, d.digit(bits, 0)),
        Some(width) => {
            let bytes: Vec<u8> =
                (0..width.div_ceil(128)).flat_map(|index| d.digit(bits, index).to_le_bytes()).collect();
            cx.big_int_const(ty, BigUint::from_bytes_le(&bytes))
        }
    })
}
