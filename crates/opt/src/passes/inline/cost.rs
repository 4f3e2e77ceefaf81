//! Is a call worth inlining? The callee is costed as it would be with this call's arguments: what constants fold
//! and what a stack slot's promotion removes is free. Units and thresholds are those that clang's users are used to.

use phinery_analysis::Base;
use phinery_ir::{Attr, Body, CallingConvention, Context, EntityRef, Inst, Opcode, Row, Value};
use smallvec::SmallVec;

use crate::owners::inlining::Summary;
use crate::tools::cost::{CALL, INSTRUCTION, cost_of};
use crate::unit::{Done, Level, Unit};

const HINTED_THRESHOLD: i32 = 325;
const COLD_THRESHOLD: i32 = 45;
/// The only call to a local function takes the function with it.
const ONLY_CALL_BONUS: i32 = 15_000;
/// A call through an argument that becomes direct may be inlined in turn.
const DEVIRTUALIZATION_BONUS: i32 = 100;
/// A recursive function takes in no callee whose frame is larger.
const MAX_RECURSIVE_FRAME: u64 = 1024;

fn base_threshold(level: Level) -> i32 {
    match level {
        Level::O3 => 250,
        Level::Os => 50,
        Level::Oz => 5,
        _ => 225,
    }
}

/// What a value of the callee is, given the call.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    Nothing,
    Number(u64),
    Global,
    /// A fixed place in one of the caller's stack slots.
    Stack,
}

/// When a call is worth inlining.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Worth {
    Always,
    UnlessCold,
    Never,
}

pub(super) fn worth(unit: &Unit<'_>, inst: Inst, callee: &Done, summary: &Summary, is_only_call: bool) -> Worth {
    let (cx, body, goal) = (unit.cx(), &*unit.body, unit.goal());
    let (call, args) = (unit.program.call(body, inst), body.call_args(cx, inst));
    if summary.frame > MAX_RECURSIVE_FRAME && unit.finished.is_some_and(|finished| finished.is_recursive()) {
        return Worth::Never;
    }
    // A cold function is kept apart, so that its caller stays small enough to be inlined in turn.
    let may_merge = is_only_call && summary.nesting < super::MAX_NESTING && !call.has(Attr::Cold);
    let saved = CALL + INSTRUCTION * (args.len() as i32 + 1) + if may_merge { ONLY_CALL_BONUS } else { 0 };
    if summary.cost <= saved {
        return Worth::Always;
    }
    let mut threshold = base_threshold(goal);
    if call.has(Attr::InlineHint) && goal < Level::Os {
        threshold = threshold.max(HINTED_THRESHOLD);
    }
    let known: SmallVec<[Known; 8]> = args.iter().map(|&arg| know(cx, body, arg)).collect();
    let straight_bonus = if goal == Level::Oz { 0 } else { threshold / 2 };
    let (cost, is_straight) = match known.iter().all(|&each| each == Known::Nothing) {
        true => (summary.cost, summary.is_straight),
        false => simulate(cx, &callee.body, &known, saved + threshold + straight_bonus),
    };
    match cost - saved {
        ..=0 => Worth::Always,
        cost if cost >= threshold + if is_straight { straight_bonus } else { 0 } => Worth::Never,
        _ if call.has(Attr::NoReturn) => Worth::Never,
        cost if cost < COLD_THRESHOLD => Worth::Always,
        _ if call.has(Attr::Cold) || call.site.convention == CallingConvention::COLD => Worth::Never,
        _ => Worth::UnlessCold,
    }
}

fn know(cx: &Context, body: &Body, arg: Value) -> Known {
    match body.op(arg) {
        Opcode::Alloca | Opcode::Gep => {
            let address = phinery_analysis::Address::of(cx, body, arg);
            if address.index.is_none() && Base::as_alloca(address.stem, body).is_some() {
                Known::Stack
            } else {
                Known::Nothing
            }
        }
        _ => of_leaf(&body[arg]),
    }
}

fn of_leaf(row: &Row) -> Known {
    match row.op {
        Opcode::Int => u64::try_from(row.bits()).map_or(Known::Nothing, Known::Number),
        Opcode::Null if row.ty.is_pointer() => Known::Number(0),
        Opcode::Global => Known::Global,
        _ => Known::Nothing,
    }
}

/// The cost of what is left of `body`, and whether no branch is left. It stops once the cost passes `limit`.
/// The blocks of a finished body are in reverse postorder.
fn simulate(cx: &Context, body: &Body, args: &[Known], limit: i32) -> (i32, bool) {
    /// About how many instructions are looked at before the limit is passed.
    const USUAL_REACH: usize = 256;
    let mut values = Vec::with_capacity(body.value_bound().min(USUAL_REACH));
    values.extend_from_slice(&args[..body.args().len()]);
    // By block: `None` if it is not reached, and else the one successor that it takes, if that is known.
    let mut taken: Vec<Option<Option<u32>>> = Vec::with_capacity(body.block_bound().min(USUAL_REACH));
    let (mut cost, mut is_straight) = (0, true);
    for &block in body.blocks() {
        let is_live = |edge: &phinery_ir::Edge| {
            taken.get(edge.from.index()).map(|way| way.is_some_and(|only| only.is_none_or(|only| only == edge.index)))
        };
        if block != body.entry() && !body.preds(block).iter().any(|edge| is_live(edge) == Some(true)) {
            taken.push(None);
            continue;
        }
        let mut only = None;
        values.resize(body.insts(block)[0].index(), Known::Nothing);
        for &inst in body.insts(block) {
            // A dense body has its constants after its instructions.
            let of = |value: Value| values.get(value.index()).copied().unwrap_or_else(|| of_leaf(&body[value]));
            let (row, operands) = (&body[inst], body.operands(inst));
            let (result, is_free) = match (row.op, operands.first().map(|&first| of(first))) {
                (Opcode::Phi, _) => {
                    let mut inputs = body
                        .preds(block)
                        .iter()
                        .zip(operands)
                        .filter(|(edge, _)| is_live(edge) != Some(false))
                        .map(|(_, &input)| of(input));
                    (inputs.next().filter(|&first| inputs.all(|input| input == first)).unwrap_or(Known::Nothing), true)
                }
                (Opcode::Branch | Opcode::Switch, Some(Known::Number(number))) => {
                    let case = || {
                        operands[1..]
                            .iter()
                            .position(|&case| of(case) == Known::Number(number))
                            .map_or(0, |case| case as u32 + 1)
                    };
                    only = Some(if row.op == Opcode::Branch { u32::from(number == 0) } else { case() });
                    (Known::Nothing, true)
                }
                (Opcode::Select, Some(Known::Number(truth))) => (of(operands[if truth == 0 { 2 } else { 1 }]), true),
                (Opcode::Load | Opcode::Store, Some(Known::Stack)) => (Known::Nothing, row.is_plain_access()),
                (Opcode::Gep, Some(Known::Stack))
                    if operands[1..].iter().all(|&index| matches!(of(index), Known::Number(_))) =>
                {
                    (Known::Stack, true)
                }
                (Opcode::ICmp, Some(Known::Stack | Known::Global))
                    if of(operands[1]) == Known::Number(0) && row.int_predicate().is_equality() =>
                {
                    (Known::Number((!row.int_predicate().holds_when_equal()).into()), true)
                }
                (Opcode::Call | Opcode::Invoke, Some(Known::Global)) if body.op(operands[0]) == Opcode::Arg => {
                    cost -= DEVIRTUALIZATION_BONUS;
                    (Known::Nothing, false)
                }
                (op, Some(Known::Number(_)))
                    if op.is_binary()
                        || op == Opcode::ICmp
                        || matches!(op, Opcode::Trunc | Opcode::ZExt | Opcode::SExt) =>
                {
                    evaluate(body, row, of).map_or((Known::Nothing, false), |number| (Known::Number(number), true))
                }
                _ => (Known::Nothing, false),
            };
            values.push(result);
            cost += if is_free { 0 } else { cost_of(cx, body, inst) };
            if cost > limit {
                return (cost, false);
            }
        }
        is_straight &= only.is_some() || body.succs(block).len() < 2;
        taken.push(Some(only));
    }
    (cost, is_straight)
}

fn evaluate(body: &Body, row: &Row, of: impl Fn(Value) -> Known) -> Option<u64> {
    let number = |&operand: &Value| match of(operand) {
        Known::Number(number) => Some((body.ty(operand).int_width().unwrap_or(64), u128::from(number))),
        _ => None,
    };
    row.ty.int_width().filter(|&width| width <= 64)?;
    let numbers = row.inline_operands()?.iter().map(number).collect::<Option<SmallVec<[_; 3]>>>()?;
    phinery_semantics::evaluate_int(row, &numbers).map(|bits| bits as u64)
}
