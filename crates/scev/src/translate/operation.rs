//! The expression of an operation, given those of its operands.

use phinery_ir::{Flags, IntPredicate, Intrinsic, Opcode, Row, low_bits, max_value};
use smallvec::SmallVec;

use crate::Evolution;
use crate::expr::{DESCENDS, Expr, Exprs, Extreme, Node};

impl Evolution<'_, '_> {
    /// Whether `a op b` overflows, as a `with.overflow` intrinsic says.
    pub(super) fn build_overflow(&mut self, intrinsic: Intrinsic, op: Opcode, a: Expr, b: Expr) -> Option<Expr> {
        let exprs = &mut self.exprs;
        let is_signed =
            matches!(intrinsic, Intrinsic::SAddOverflow | Intrinsic::SSubOverflow | Intrinsic::SMulOverflow);
        let narrow = exprs.width(a);
        let cast = if is_signed { Opcode::SExt } else { Opcode::ZExt };
        match (op, is_signed, exprs.as_signed(b)) {
            (Opcode::Sub, false, _) => return Some(exprs.compare(IntPredicate::Ult, a, b)),
            (Opcode::Add, false, _) => {
                let room = exprs.not(b);
                return Some(exprs.compare(IntPredicate::Ugt, a, room));
            }
            (Opcode::Add | Opcode::Sub, true, Some(amount)) if narrow <= 64 => {
                let amount = if op == Opcode::Add { amount } else { -amount };
                let sign = 1i128 << (narrow - 1);
                let (predicate, last) = if amount >= 0 {
                    (IntPredicate::Sgt, sign - 1 - amount)
                } else {
                    (IntPredicate::Slt, -sign - amount)
                };
                let last = exprs.constant(narrow, last as u128);
                return Some(exprs.compare(predicate, a, last));
            }
            // The sign of the amount says which end can be passed, and taking it from that end does not wrap.
            (Opcode::Add | Opcode::Sub, true, _) => {
                let factor = if op == Opcode::Add { u128::MAX } else { 1 };
                let highest = exprs.sum(narrow, max_value(narrow, true), &[(factor, b)]);
                let lowest = exprs.offset(highest, 1);
                let is_too_high = exprs.compare(IntPredicate::Sgt, a, highest);
                let is_too_low = exprs.compare(IntPredicate::Slt, a, lowest);
                let is_negative = exprs.is_negative(b);
                return Some(match op {
                    Opcode::Add => exprs.select(is_negative, is_too_low, is_too_high),
                    _ => exprs.select(is_negative, is_too_high, is_too_low),
                });
            }
            _ => {}
        }
        // A product overflows if its wide result does not fit. The offset moves the signed numbers to start at zero.
        let wide = Some(2 * narrow).filter(|&wide| wide <= Exprs::MAX_WIDTH)?;
        let a = exprs.extend(cast, a, wide);
        let b = exprs.extend(cast, b, wide);
        let exact = exprs.flagged(op, Flags::NONE, a, b);
        let shifted = exprs.offset(exact, i128::from(is_signed) << (narrow - 1));
        let most = exprs.constant(wide, low_bits(narrow));
        Some(exprs.compare(IntPredicate::Ugt, shifted, most))
    }

    pub(super) fn build_address(&mut self, row: &Row, args: &[Expr], width: u32) -> Option<Expr> {
        let cx = self.program.cx();
        let exprs = &mut self.exprs;
        let mut parts = SmallVec::<[(u128, Expr); 3]>::new();
        let mut ty = row.element_type();
        let mut constant = 0u128;
        for (position, &index) in args[1..].iter().enumerate() {
            if position > 0 && ty.is_struct() {
                let field = exprs.as_constant(index)? as u64;
                constant += u128::from(cx.field_offset(ty, field)?);
                ty = cx.member_type(ty, field)?;
                continue;
            }
            ty = if position > 0 { cx.member_type(ty, 0).filter(|_| ty.is_array())? } else { ty };
            let index = exprs.resize_signed(index, width);
            parts.push((cx.alloc_size(ty)?.into(), index));
        }
        let offset = exprs.sum(width, constant, &parts);
        let flags = address_flags(row.flags, exprs.as_signed(offset).filter(|_| args.len() == 2));
        Some(exprs.flagged(Opcode::Add, flags, args[0], offset))
    }
}

/// The flags of the addition in a `getelementptr` that adds `offset`, if that is constant.
pub(super) fn address_flags(flags: Flags, offset: Option<i128>) -> Flags {
    let climbs = flags.contains(Flags::NUW) || flags.contains(Flags::NSW) && offset >= Some(0);
    let descends = flags.contains(Flags::NSW) && offset.is_some_and(|offset| offset < 0);
    if climbs {
        Flags::NUW
    } else if descends {
        DESCENDS
    } else {
        Flags::NONE
    }
}

pub(super) fn build_operation(exprs: &mut Exprs<'_>, row: &Row, args: &[Expr], width: u32) -> Option<Expr> {
    let a = *args.first()?;
    let b = *args.get(1).or(args.first())?;
    let power = exprs.as_constant(b).filter(|&shift| shift < width.into()).map(|shift| 1u128 << shift);
    let mask = exprs.as_constant(b).filter(|_| args.len() == 2);
    Some(match (row.op, row.intrinsic()) {
        (Opcode::Add | Opcode::Sub | Opcode::Mul, _) => exprs.flagged(row.op, row.flags, a, b),
        (Opcode::Or, _) if row.flags.contains(Flags::DISJOINT) => {
            exprs.flagged(Opcode::Add, Flags::NUW | Flags::NSW, a, b)
        }
        (Opcode::Shl, _) => {
            let factor = exprs.constant(width, power?);
            // As a factor the sign bit is negative, so `nsw` on the product would say something else.
            let flags = if power? == 1 << (width - 1) { row.flags - Flags::NSW } else { row.flags };
            exprs.flagged(Opcode::Mul, flags, a, factor)
        }
        (Opcode::LShr, _) => {
            let divisor = exprs.constant(width, power?);
            exprs.div(a, divisor)
        }
        (Opcode::AShr, _)
            if let Some(shift @ 1..) = power.map(u128::ilog2)
                && let Some(low) = exact_part(exprs, a, shift) =>
        {
            exprs.extend(Opcode::SExt, low, width)
        }
        (Opcode::UDiv, _) => exprs.div(a, b),
        (Opcode::URem, _) => exprs.rem(a, b),
        (Opcode::And, _) if width == 1 => exprs.and(a, b),
        (Opcode::Or, _) if width == 1 => exprs.or(a, b),
        (Opcode::Xor, _) if mask == Some(low_bits(width)) => exprs.not(a),
        // The carry out of the top bit is lost.
        (Opcode::Xor, _) if width == 1 || mask == Some(1 << (width - 1)) => exprs.add(a, b),
        (Opcode::And, _) => exprs.masked(a, mask?)?,
        (Opcode::Trunc | Opcode::PtrToInt | Opcode::IntToPtr, _) => exprs.resize(a, width),
        // Under `nneg` the two extensions agree, and only `sext` goes inside this operand.
        (Opcode::ZExt, _)
            if row.flags.contains(Flags::NNEG) && matches!(exprs.node(a), Node::Flagged { flags: Flags::NSW, .. }) =>
        {
            exprs.extend(Opcode::SExt, a, width)
        }
        (Opcode::ZExt | Opcode::SExt, _) => exprs.extend(row.op, a, width),
        (Opcode::ICmp, _) => exprs.compare(row.int_predicate(), a, b),
        (Opcode::Select, _) => exprs.select(a, b, args[2]),
        (_, Intrinsic::UMin) => exprs.extreme(Extreme::UMin, a, b),
        (_, Intrinsic::UMax) => exprs.extreme(Extreme::UMax, a, b),
        (_, Intrinsic::SMin) => exprs.extreme(Extreme::SMin, a, b),
        (_, Intrinsic::SMax) => exprs.extreme(Extreme::SMax, a, b),
        (_, Intrinsic::USubSat) => {
            let larger = exprs.extreme(Extreme::UMax, a, b);
            exprs.sub(larger, b)
        }
        (_, kind @ (Intrinsic::CtPop | Intrinsic::Ctlz | Intrinsic::Cttz)) => exprs.bit_count(kind, a),
        _ => return None,
    })
}

/// `a` without its low `shift` bits, as a narrower number, if its form shows that those are zero.
fn exact_part(exprs: &mut Exprs<'_>, a: Expr, shift: u32) -> Option<Expr> {
    let width = exprs.width(a) - shift;
    let a = exprs.plain(a);
    let part = |bits: u128| (bits.trailing_zeros() >= shift).then_some(bits >> shift);
    match exprs.node(a).clone() {
        Node::Constant(bits) => Some(exprs.constant(width, part(bits)?)),
        Node::Sum(constant, mut terms) => {
            for (factor, term) in &mut terms {
                *factor = part(*factor)?;
                *term = exprs.trunc(*term, width);
            }
            Some(exprs.sum(width, part(constant)?, &terms))
        }
        Node::Recurrence { id, start, step } => {
            let start = exact_part(exprs, start, shift)?;
            let step = exact_part(exprs, step, shift)?;
            Some(exprs.recurrence(id, start, step))
        }
        _ => None,
    }
}
