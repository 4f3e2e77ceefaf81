//! Counts for a loop that visits bits: it clears them one by one, or shifts until one comes under a mask.

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, Intrinsic, Opcode};

use super::{Bounded, Progress, Variable};
use crate::count::Limit;
use crate::expr::{Expr, Exprs, Node};

pub(super) fn clears_lowest_bit(exprs: &mut Exprs<'_>, variable: Variable) -> bool {
    let value = variable.symbol;
    let less = exprs.offset(value, -1);
    let negated = exprs.negate(value);
    let lowest = exprs.bitwise(Opcode::And, value, negated);
    let without_lowest =
        [exprs.bitwise(Opcode::And, value, less), exprs.sub(value, lowest), exprs.bitwise(Opcode::Xor, value, lowest)];
    without_lowest.contains(&exprs.plain(variable.next))
}

pub(super) fn clearing_limit(exprs: &mut Exprs<'_>, start: Expr, test: Bounded) -> Option<Limit> {
    if !test.is_not_zero(exprs) {
        return None;
    }
    let count = exprs.bit_count(Intrinsic::CtPop, start);
    Some(Limit::certain(exprs, count))
}

/// A test of whether a value has any bit in common with a mask.
struct MaskTest {
    mask: Expr,
    /// It holds if there is none.
    wants_clear: bool,
}

impl MaskTest {
    fn of(exprs: &mut Exprs<'_>, test: Expr, value: Expr, id: Loop) -> Option<Self> {
        let opposite = exprs.not(test);
        let clear = clear_mask(exprs, test, value, id).map(|mask| Self { mask, wants_clear: true });
        clear.or_else(|| clear_mask(exprs, opposite, value, id).map(|mask| Self { mask, wants_clear: false }))
    }
}

/// The mask for which `test` says that `value & mask` is zero.
fn clear_mask(exprs: &mut Exprs<'_>, test: Expr, value: Expr, id: Loop) -> Option<Expr> {
    let width = exprs.width(value);
    let lowest = exprs.trunc(value, 1);
    if test == exprs.not(lowest) {
        return Some(exprs.constant(width, 1));
    }
    if let Some(Bounded { predicate, bound }) = Bounded::of(exprs, test, value, id) {
        let tests_sign =
            matches!((predicate, exprs.as_signed(bound)), (IntPredicate::Sgt, Some(-1)) | (IntPredicate::Sge, Some(0)));
        return tests_sign.then(|| exprs.constant(width, 1 << (width - 1)));
    }
    let Node::Compare(IntPredicate::Eq, masked, zero) = *exprs.node(test) else { return None };
    if exprs.as_constant(zero) != Some(0) || exprs.width(masked) != width {
        return None;
    }
    // What is left of all ones is the mask, if the expression is an `and` at all.
    let ones = exprs.constant(width, u128::MAX);
    let mask = exprs.bind(masked, &[(value, ones)]);
    (exprs.is_invariant(mask, id) && exprs.bitwise(Opcode::And, value, mask) == masked).then_some(mask)
}

/// The limit of a loop that shifts by one and tests under a mask, where either the value or the mask is a lone bit.
pub(super) fn scan_limit(
    exprs: &mut Exprs<'_>,
    stay: Expr,
    variable: Variable,
    progress: Progress,
    id: Loop,
) -> Option<Limit> {
    let value_rises = match progress {
        Progress::Multiply(multiplication) if multiplication.shift() == Some(1) => true,
        Progress::Divide(division) if division.shift() == Some(1) => false,
        _ => return None,
    };
    let MaskTest { mask, wants_clear } = MaskTest::of(exprs, stay, variable.symbol, id)?;
    let lone_bit = |expr| exprs.as_constant(expr).filter(|bits| bits.is_power_of_two()).map(u128::ilog2);
    // A value that moves under a fixed bit is a bit that moves over a fixed value, the other way.
    let (position, field, bit_rises) = match (lone_bit(variable.start), lone_bit(mask)) {
        (Some(position), _) => (position, mask, value_rises),
        (_, Some(position)) => (position, variable.start, !value_rises),
        _ => return None,
    };
    let width = exprs.width(field);
    let (op, behind, zeros) = match bit_rises {
        true => (Opcode::LShr, position, Intrinsic::Cttz),
        false => (Opcode::Shl, width - 1 - position, Intrinsic::Ctlz),
    };
    // The bits that are yet to be visited, with zeros after them, which is what the test sees once all are.
    let behind = exprs.constant(width, behind.into());
    let ahead = exprs.bitwise(op, field, behind);
    let stops = if wants_clear { ahead } else { exprs.not(ahead) };
    let count = exprs.bit_count(zeros, stops);
    let mut limit = Limit::certain(exprs, count);
    if wants_clear {
        let zero = exprs.constant(width, 0);
        limit.is_reached = exprs.compare(IntPredicate::Ne, ahead, zero);
    }
    Some(limit)
}
