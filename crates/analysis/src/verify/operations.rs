//! The types that each operation takes, for instructions and constant expressions alike.

use phinery_ir::{Const, ConstKind, Context, Flags, Opcode, Type};

use super::fault::{Check, OrFault, ensure, refuse};
use super::types::{is_first_class, same_shape};

/// The bits in a tile of Intel's matrix unit.
const AMX_WIDTH: u32 = 8192;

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
            .or((ty == Type::X86_AMX).then_some(AMX_WIDTH));
        let (count, is_scalable) = lanes(ty);
        (u64::from(width.unwrap_or(0)) * count, is_scalable)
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
        _ => refuse!("`{}` has the wrong number of operands", op.name()),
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
