//! Operations on integers. The caller adds the poison that comes from operands.

use phinery_ir::{Flags, IntPredicate, Intrinsic, Opcode, RmwOp, Row, Type};

use super::operation::intrinsic_row;
use super::{Lane, LaneOp};
use crate::domain::{BitOp, Domain};

#[inline]
pub(super) fn apply<D: Domain>(d: &D, row: &Row, operands: &[Lane<D>]) -> Option<Lane<D>> {
    match (row.op, operands) {
        (Opcode::Call, _) => intrinsic(d, row.intrinsic(), row.ty, operands),
        (Opcode::ICmp, &[a, b]) => {
            let result = Lane::defined(d, d.to_bit(compare(d, row.int_predicate(), a.bits, b.bits)));
            Some(result.promising(d, row.flags, Flags::SAMESIGN, || d.is_negative(d.xor(a.bits, b.bits))))
        }
        (op, &[a, b]) if op.is_division() => Some(divide(d, op, row.flags, a, b)),
        (op, &[a, b]) => binary(d, op, row.flags, a.bits, b.bits),
        (op, &[a]) => cast(d, op, row.flags, row.ty.int_width()?, a.bits),
        _ => None,
    }
}

#[inline]
pub fn compare<D: Domain>(d: &D, predicate: IntPredicate, a: D::Bits, b: D::Bits) -> D::Bool {
    match predicate {
        IntPredicate::Eq => d.eq(a, b),
        IntPredicate::Ne => d.ne(a, b),
        IntPredicate::Ult => d.ult(a, b),
        IntPredicate::Ugt => d.ult(b, a),
        IntPredicate::Ule => d.ule(a, b),
        IntPredicate::Uge => d.ule(b, a),
        IntPredicate::Slt => d.slt(a, b),
        IntPredicate::Sgt => d.slt(b, a),
        IntPredicate::Sle => d.not(d.slt(b, a)),
        IntPredicate::Sge => d.not(d.slt(a, b)),
    }
}

/// Is `a` in the half-open range from `start` to `end`, which may wrap?
pub fn is_in_range<D: Domain>(d: &D, a: D::Bits, start: D::Bits, end: D::Bits) -> D::Bool {
    d.ult(d.sub(a, start), d.sub(end, start))
}

/// Does the exact result of an addition, subtraction, multiplication or left shift not fit?
#[inline]
pub(super) fn overflows<D: Domain>(d: &D, op: BitOp, signed: bool, a: D::Bits, b: D::Bits) -> D::Bool {
    let result = d.bit_op(op, a, b);
    match (op, signed) {
        (BitOp::Add, false) => d.ult(result, a),
        (BitOp::Add, true) => d.is_negative(d.and(d.xor(result, a), d.xor(result, b))),
        (BitOp::Sub, false) => d.ult(a, b),
        (BitOp::Sub, true) => d.is_negative(d.and(d.xor(a, b), d.xor(result, a))),
        (BitOp::Shl, false) => d.ne(d.lshr(result, b), a),
        (BitOp::Shl, true) => d.ne(d.ashr(result, b), a),
        _ => d.mul_overflows(a, b, signed),
    }
}

#[inline]
pub(super) fn wrapping<D: Domain>(d: &D, op: BitOp, flags: Flags, a: D::Bits, b: D::Bits) -> Lane<D> {
    let result = Lane::defined(d, d.bit_op(op, a, b));
    let result = result.promising(d, flags, Flags::NUW, || overflows(d, op, false, a, b));
    result.promising(d, flags, Flags::NSW, || overflows(d, op, true, a, b))
}

#[inline]
fn shifts_too_far<D: Domain>(d: &D, amount: D::Bits) -> D::Bool {
    d.ule(d.like(amount, d.width(amount).into()), amount)
}

#[inline]
fn binary<D: Domain>(d: &D, op: Opcode, flags: Flags, a: D::Bits, b: D::Bits) -> Option<Lane<D>> {
    let shift_right = |bits| {
        let result = Lane { bits, poison: shifts_too_far(d, b) };
        result.promising(d, flags, Flags::EXACT, || d.ne(d.shl(bits, b), a))
    };
    Some(match op {
        Opcode::Add => wrapping(d, BitOp::Add, flags, a, b),
        Opcode::Sub => wrapping(d, BitOp::Sub, flags, a, b),
        Opcode::Mul => wrapping(d, BitOp::Mul, flags, a, b),
        Opcode::Shl => wrapping(d, BitOp::Shl, flags, a, b).poison_if(d, shifts_too_far(d, b)),
        Opcode::LShr => shift_right(d.lshr(a, b)),
        Opcode::AShr => shift_right(d.ashr(a, b)),
        Opcode::And => Lane::defined(d, d.and(a, b)),
        Opcode::Or => {
            Lane::defined(d, d.or(a, b)).promising(d, flags, Flags::DISJOINT, || d.not(d.is_zero(d.and(a, b))))
        }
        Opcode::Xor => Lane::defined(d, d.xor(a, b)),
        _ => return None,
    })
}

fn divide<D: Domain>(d: &D, op: Opcode, flags: Flags, dividend: Lane<D>, divisor: Lane<D>) -> Lane<D> {
    let a = dividend.bits;
    let b = divisor.bits;
    let width = d.width(dividend.bits);
    d.undefined_if(divisor.poison, "the divisor is poison");
    d.undefined_if(d.is_zero(b), "division by zero");
    let (quotient, remainder) = if matches!(op, Opcode::SDiv | Opcode::SRem) {
        let may_be_min = d.either(dividend.poison, d.eq(a, d.signed_min(width)));
        d.undefined_if(d.both(may_be_min, d.eq(b, d.all_ones(width))), "signed division overflows");
        (BitOp::SDiv, BitOp::SRem)
    } else {
        (BitOp::UDiv, BitOp::URem)
    };
    let result = d.bit_op(if matches!(op, Opcode::SDiv | Opcode::UDiv) { quotient } else { remainder }, a, b);
    Lane::defined(d, result).promising(d, flags, Flags::EXACT, || d.not(d.is_zero(d.bit_op(remainder, a, b))))
}

#[inline]
pub(super) fn cast<D: Domain>(d: &D, op: Opcode, flags: Flags, width: u32, a: D::Bits) -> Option<Lane<D>> {
    let result = Lane::defined(d, d.resize(a, width, op == Opcode::SExt));
    let loses = |signed| d.ne(d.resize(result.bits, d.width(a), signed), a);
    match op {
        Opcode::Trunc => {
            let checked = result.promising(d, flags, Flags::NUW, || loses(false));
            Some(checked.promising(d, flags, Flags::NSW, || loses(true)))
        }
        Opcode::ZExt => Some(result.promising(d, flags, Flags::NNEG, || d.is_negative(a))),
        Opcode::SExt => Some(result),
        _ => None,
    }
}

/// The nearest number of the operands' type to the exact result.
fn saturating<D: Domain>(d: &D, op: BitOp, signed: bool, a: D::Bits, b: D::Bits) -> D::Bits {
    let min = d.signed_min(d.width(a));
    let limit = match (signed, op) {
        (true, _) => d.select(d.is_negative(a), min, d.complement(min)),
        (false, BitOp::Sub) => d.like(a, 0),
        (false, _) => d.all_ones(d.width(a)),
    };
    d.select(overflows(d, op, signed, a, b), limit, d.bit_op(op, a, b))
}

fn intrinsic<D: Domain>(d: &D, intrinsic: Intrinsic, ty: Type, operands: &[Lane<D>]) -> Option<Lane<D>> {
    use Intrinsic::*;
    let a = operands.first()?.bits;
    let b = operands.get(1).unwrap_or(&operands[0]).bits;
    let width = d.width(a);
    // The second operand of `abs`, `ctlz` and `cttz` says whether their edge case is poison.
    let if_flagged = |bits, condition| Some(Lane { bits, poison: d.both(d.bit(b, 0), condition) });
    let three_way = |less, greater, width| {
        d.select(less, d.all_ones(width), d.select(greater, d.constant(width, 1), d.constant(width, 0)))
    };
    let bits = match intrinsic {
        Abs => return if_flagged(d.select(d.is_negative(a), d.negate(a), a), d.eq(a, d.signed_min(width))),
        Ctlz => return if_flagged(d.leading_zeros(a), d.is_zero(a)),
        Cttz => return if_flagged(d.trailing_zeros(a), d.is_zero(a)),
        SShlSat | UShlSat => {
            let bits = saturating(d, BitOp::Shl, intrinsic == SShlSat, a, b);
            return Some(Lane { bits, poison: shifts_too_far(d, b) });
        }
        SMax => d.select(d.slt(a, b), b, a),
        SMin => d.select(d.slt(a, b), a, b),
        UMax => d.select(d.ult(a, b), b, a),
        UMin => d.select(d.ult(a, b), a, b),
        SCmp => three_way(d.slt(a, b), d.slt(b, a), ty.int_width()?),
        UCmp => three_way(d.ult(a, b), d.ult(b, a), ty.int_width()?),
        BSwap if width.is_multiple_of(16) => d.reverse(a, 8),
        BitReverse => d.reverse(a, 1),
        CtPop => d.count_ones(a),
        FShl | FShr => {
            let whole = d.like(a, width.into());
            let amount = d.bit_op(BitOp::URem, operands.get(2)?.bits, whole);
            // A shift by the whole width gives zero here, which is what an amount of zero needs.
            let rest = d.sub(whole, amount);
            let (left, right) = if intrinsic == FShl { (amount, rest) } else { (rest, amount) };
            d.or(d.shl(a, left), d.lshr(b, right))
        }
        SAddSat | UAddSat => saturating(d, BitOp::Add, intrinsic == SAddSat, a, b),
        SSubSat | USubSat => saturating(d, BitOp::Sub, intrinsic == SSubSat, a, b),
        _ => return Option::None,
    };
    Some(Lane::defined(d, bits))
}

/// What an `atomicrmw` of the scalar type `ty` stores, if the memory holds `old`.
pub fn read_modify_write<D: Domain>(d: &D, op: RmwOp, ty: Type, old: Lane<D>, operand: Lane<D>) -> Option<Lane<D>> {
    let a = old.bits;
    let b = operand.bits;
    let like = |row| LaneOp::new(row, ty).apply(d, &[old, operand]);
    let bits = match op {
        RmwOp::Xchg => return Some(operand),
        RmwOp::FAdd => return like(Row::new(Opcode::FAdd, ty, &[])),
        RmwOp::FSub => return like(Row::new(Opcode::FSub, ty, &[])),
        RmwOp::Max => return like(intrinsic_row(Intrinsic::SMax, ty)),
        RmwOp::Min => return like(intrinsic_row(Intrinsic::SMin, ty)),
        RmwOp::UMax => return like(intrinsic_row(Intrinsic::UMax, ty)),
        RmwOp::UMin => return like(intrinsic_row(Intrinsic::UMin, ty)),
        RmwOp::USubSat => return like(intrinsic_row(Intrinsic::USubSat, ty)),
        RmwOp::FMax => return like(intrinsic_row(Intrinsic::MaxNum, ty)),
        RmwOp::FMin => return like(intrinsic_row(Intrinsic::MinNum, ty)),
        RmwOp::FMaximum => return like(intrinsic_row(Intrinsic::Maximum, ty)),
        RmwOp::FMinimum => return like(intrinsic_row(Intrinsic::Minimum, ty)),
        RmwOp::Add => d.add(a, b),
        RmwOp::Sub => d.sub(a, b),
        RmwOp::And => d.and(a, b),
        RmwOp::Nand => d.complement(d.and(a, b)),
        RmwOp::Or => d.or(a, b),
        RmwOp::Xor => d.xor(a, b),
        RmwOp::UIncWrap => d.select(d.ult(a, b), d.add(a, d.like(a, 1)), d.like(a, 0)),
        RmwOp::UDecWrap => d.select(d.either(d.is_zero(a), d.ult(b, a)), b, d.sub(a, d.like(a, 1))),
        RmwOp::USubCond => d.select(d.ult(a, b), a, d.sub(a, b)),
    };
    Some(Lane { bits, poison: d.either(old.poison, operand.poison) })
}
