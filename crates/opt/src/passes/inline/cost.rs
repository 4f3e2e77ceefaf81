//! Is a call worth inlining? Units and thresholds are those that clang's users are used to.

use phinery_ir::{Attr, CallingConvention, EntityRef, Inst};

use super::callee::Callee;
use super::estimate::{Estimate, Estimator, Question};
use super::limits::{MAX_CALLER_SIZE, MAX_NESTING, MAX_TRIVIAL_SIZE};
use super::reason::Reason;
use super::thrift;
use crate::tools::cost::{CALL, INSTRUCTION};
use crate::unit::{Level, Unit};

const HINTED_THRESHOLD: i32 = 325;
const COLD_THRESHOLD: i32 = 45;
/// The only call to a local function takes the function with it.
const ONLY_CALL_BONUS: i32 = 15_000;
/// A recursive function takes in no callee whose frame is larger, since it pays for that at every depth.
const MAX_RECURSIVE_FRAME: u64 = 1024;

fn base_threshold(level: Level) -> i32 {
    match level {
        Level::O3 => 250,
        Level::Os => 50,
        Level::Oz => 5,
        _ => 225,
    }
}

/// The instructions that a caller gains with a callee.
#[derive(Clone, Copy)]
pub(super) struct Growth {
    pub size: usize,
    /// They are a copy that the inliner has chosen to make, and the caller's budget has paid for them.
    pub is_paid: bool,
}

/// What the caller gains, if the call is worth it. It has `caller_size` instructions so far.
pub(super) fn growth(
    unit: &mut Unit<'_>,
    estimator: &mut Estimator,
    inst: Inst,
    callee: &Callee<'_>,
    caller_size: usize,
) -> Result<Growth, Reason> {
    let (size, motive) = judge(unit, estimator, inst, callee)?;
    if motive != Motive::Shrinks && caller_size + size > MAX_CALLER_SIZE {
        return Err(Reason::CallerTooLarge);
    }
    let is_paid = motive == Motive::Speed;
    if is_paid {
        unit.budget.draw(size).map_err(|_| Reason::OverBudget)?;
    }
    Ok(Growth { size, is_paid })
}

#[derive(Clone, Copy, PartialEq)]
enum Motive {
    /// What is left of the callee costs no more than the call.
    Shrinks,
    /// The callee goes with its only call.
    Merges,
    Speed,
}

/// The size of the copy, and why it is worth making.
fn judge(
    unit: &mut Unit<'_>,
    estimator: &mut Estimator,
    inst: Inst,
    callee: &Callee<'_>,
) -> Result<(usize, Motive), Reason> {
    let summary = callee.summary;
    let finished = unit.finished.expect("there is a finished callee");
    if summary.contents.frame > MAX_RECURSIVE_FRAME && finished.is_recursive() {
        return Err(Reason::RecursiveFrame);
    }
    let call = unit.program.call(unit.body, inst);
    // A cold function is kept apart, so that its caller stays small enough to be inlined in turn.
    let may_merge = finished.is_called_once(callee.done.id)
        && summary.nesting < MAX_NESTING
        && !call.has(Attr::Cold)
        && thrift::is_worth_merging(unit, inst, callee);
    let args = unit.body.call_args(unit.cx(), inst);
    let call_cost = CALL + INSTRUCTION * (args.len() as i32 + 1);
    let saved = call_cost + if may_merge { ONLY_CALL_BONUS } else { 0 };
    let fits = |estimate: Estimate| {
        // Instructions that cost nothing take room all the same, and could double with each layer of calls.
        let shrinks = estimate.cost <= call_cost && estimate.size <= MAX_TRIVIAL_SIZE;
        let otherwise = if may_merge { Motive::Merges } else { Motive::Speed };
        Ok((estimate.size, if shrinks { Motive::Shrinks } else { otherwise }))
    };
    if summary.cost <= saved {
        return fits(Estimate::of_whole(summary));
    }

    let goal = unit.goal();
    let mut threshold = base_threshold(goal);
    if call.has(Attr::InlineHint) && goal < Level::Os {
        threshold = threshold.max(HINTED_THRESHOLD);
    }
    let straight_bonus = if goal == Level::Oz { 0 } else { threshold / 2 };
    let question = Question { module: unit.program.module, caller: unit.body, args, callee: &callee.body, summary };
    let estimate = estimator.estimate(&question, saved + threshold + straight_bonus);
    if estimate.is_straight {
        threshold += straight_bonus;
    }
    let seldom = Reason::SeldomRuns { size: summary.size };
    match estimate.cost - saved {
        ..=0 => fits(estimate),
        cost if cost >= threshold => Err(Reason::TooCostly { size: summary.size }),
        _ if call.has(Attr::NoReturn) => Err(seldom),
        cost if cost < COLD_THRESHOLD => fits(estimate),
        _ if call.has(Attr::Cold) || call.site.convention == CallingConvention::COLD => Err(seldom),
        _ if is_in_cold_block(unit, inst) => Err(seldom),
        _ if may_merge => fits(estimate),
        cost => thrift::may_copy(unit, inst, summary, cost).and_then(|()| fits(estimate)),
    }
}

fn is_in_cold_block(unit: &mut Unit<'_>, inst: Inst) -> bool {
    unit.cold_blocks()[unit.body.block_of(inst).index()]
}
