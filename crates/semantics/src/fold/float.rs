//! Folds floating-point arithmetic in every mode in which it may run, and tells whether it would signal.

use phinery_ir::{Const, ConstKind, Constraint, Context, Flags, Flushing, Intrinsic, Opcode, Row, SubnormalMode};
use smallvec::SmallVec;

use super::{assemble, number, scalars};
use crate::domain::{Domain, Format, Narrow};
use crate::meaning::{INVALID, Lane, LaneOp, UNDERFLOW, intrinsic_row};

pub struct FoldedFloat {
    pub value: Result<Const, Unfoldable>,
    pub may_signal: bool,
}

/// Why an operation on constants has no one value.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Unfoldable {
    DependsOnRounding,
    DependsOnFlushing,
    /// It is invalid and must run anyway, so it may as well give what the processor gives. Or it may be fused.
    DependsOnTarget,
}

/// `None` if the operation has no meaning here. `subnormals` are the modes of the operands and of the result.
pub fn fold_float(
    cx: &Context,
    row: &Row,
    operands: &[Const],
    constraint: Constraint,
    subnormals: [SubnormalMode; 2],
) -> Option<FoldedFloat> {
    let d = Narrow::default();
    let mut op = LaneOp::new(*row, cx.lane_type(cx.constant(*operands.first()?).ty));
    op.row.ty = cx.lane_type(row.ty);
    let width = |ty| cx.size_in_bits(ty).filter(|&bits| bits <= 128).map(|bits| bits as u32);
    let operand_width = width(op.operand)?;
    // The result must be narrow too.
    width(op.row.ty)?;
    let columns = operands.iter().map(|&operand| scalars(cx, operand)).collect::<Option<SmallVec<[_; 3]>>>()?;
    let mut results = SmallVec::<[_; 4]>::new();
    let mut may_signal = false;
    for index in 0..columns[0].len() {
        let lane = |column: &SmallVec<[Const; 4]>| number(&d, operand_width, &cx.constant(*column.get(index)?).kind);
        let lanes = columns.iter().map(lane).collect::<Option<SmallVec<[_; 3]>>>()?;
        let (result, signals) = fold_lane(&d, op, lanes, constraint, subnormals)?;
        results.push(result);
        may_signal |= signals;
    }
    let value = match results.into_iter().collect::<Result<SmallVec<[_; 4]>, _>>() {
        Ok(lanes) if lanes.iter().all(|lane| lane.poison) => Ok(cx.intern_const(row.ty, ConstKind::Poison)),
        Ok(lanes) => Ok(assemble(&d, cx, row.ty, &mut lanes.into_iter())?),
        Err(reason) => Err(reason),
    };
    Some(FoldedFloat { value, may_signal })
}

/// The result, and whether it signals.
fn fold_lane(
    d: &Narrow,
    mut op: LaneOp,
    mut lanes: SmallVec<[Lane<Narrow>; 3]>,
    constraint: Constraint,
    [of_operands, of_result]: [SubnormalMode; 2],
) -> Option<(Result<Lane<Narrow>, Unfoldable>, bool)> {
    let input = Format::of(op.operand);
    let output = Format::of(op.row.ty);
    // A subnormal operand that is flushed keeps at most its sign.
    for (lane, format) in lanes.iter_mut().filter_map(|lane| Some((lane, input?))) {
        let kept = match of_operands.input {
            _ if !format.is_canonical(lane.bits.unsigned()) => return None,
            _ if !format.is_subnormal(lane.bits.unsigned()) => continue,
            Flushing::Ieee => continue,
            Flushing::PreserveSign => format.sign_bit(),
            Flushing::PositiveZero => 0,
            Flushing::Dynamic => return Some((Err(Unfoldable::DependsOnFlushing), true)),
        };
        lane.bits = d.and(lane.bits, d.like(lane.bits, kept));
    }
    let keeps_nan =
        output.is_some() && input.is_some_and(|format| lanes.iter().any(|lane| d.is_nan(format, lane.bits)));
    let ignores_sign = op.row.flags.contains(Flags::NSZ);
    let agree = |a: Lane<Narrow>, b: Lane<Narrow>| {
        let are_zeros = || [a, b].iter().all(|lane| d.is_zero(d.magnitude(lane.bits)));
        a.poison == b.poison && (a.poison || a.bits == b.bits || ignores_sign && are_zeros())
    };
    let mut outcome = None;
    let mut signals = false;
    for &mode in constraint.modes() {
        op.constrained = Some(mode);
        let result = op.apply(d, &lanes)?;
        let raised = op.raised(d, constraint.is_signalling, &lanes)?;
        let possible = if raised.is_excused { 0 } else { raised.allowed(d).unsigned() };
        let is_tiny =
            possible & UNDERFLOW != 0 || output.is_some_and(|format| format.is_subnormal(result.bits.unsigned()));
        signals |= possible != 0;
        if is_tiny && of_result.output != Flushing::Ieee {
            return Some((Err(Unfoldable::DependsOnFlushing), true));
        }
        // The result of an invalid operation is the processor's own, unless it is an operand's NaN or a truth value.
        let is_up_to_processor =
            possible & INVALID != 0 && constraint.is_strict() && !keeps_nan && op.row.op != Opcode::FCmp;
        let fused = LaneOp { row: intrinsic_row(Intrinsic::Fma, op.row.ty).with_flags(op.row.flags), ..op };
        if is_up_to_processor || op.row.intrinsic() == Intrinsic::FMulAdd && !agree(result, fused.apply(d, &lanes)?) {
            outcome = Some(Err(Unfoldable::DependsOnTarget));
        } else if outcome.get_or_insert(Ok(result)).is_ok_and(|first| !agree(first, result)) {
            outcome = Some(Err(Unfoldable::DependsOnRounding));
        }
    }
    Some((outcome?, signals))
}
