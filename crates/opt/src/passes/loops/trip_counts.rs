//! Constant trip counts, for unrolling.

use phinery_analysis::Loop;
use phinery_ir::{Block, Body, Opcode, Value};
use phinery_scev::Evolution;
use smallvec::{SmallVec, smallvec};

/// How many values behind a test are looked at before scalar evolution is asked.
const MAX_TEST_SIZE: usize = 48;

/// How often the loop reaches the test in `exiting` unless it is left elsewhere, if that is a constant.
pub(super) fn constant_trips(evolution: &mut Evolution<'_, '_>, id: Loop, exiting: Block) -> Option<u128> {
    let count = evolution.count_by_exits(id);
    let exprs = &evolution.exprs;
    count.exits.iter().find_map(|exit| match exit.limits[..] {
        [limit] if exit.edge.from == exiting && exit.is_complete => {
            let is_sure = exprs.is_true(limit.assumption) && exprs.is_true(limit.is_reached);
            exprs.as_constant(limit.count).filter(|_| is_sure)?.checked_add(1)
        }
        _ => None,
    })
}

/// The fewest iterations after which some test is sure to end the loop, if that is a constant.
pub(super) fn constant_bound(evolution: &mut Evolution<'_, '_>, id: Loop) -> Option<u128> {
    let limits = evolution.count_by_exits(id).limits();
    let exprs = &evolution.exprs;
    let sure = limits.filter(|limit| exprs.is_true(limit.assumption) && exprs.is_true(limit.is_reached));
    sure.filter_map(|limit| exprs.as_constant(limit.count)).min()?.checked_add(1)
}

/// A quick way to rule out most loops: their test depends on an unknown value that comes up once, and so cannot cancel.
pub(super) fn may_count_constantly(body: &Body, header: Block, test: Value) -> bool {
    let mut pending: SmallVec<[Value; 16]> = smallvec![test];
    let mut unknowns = SmallVec::<[Value; 16]>::new();
    let mut counters = SmallVec::<[Value; 4]>::new();
    for _ in 0..MAX_TEST_SIZE {
        let Some(value) = pending.pop() else {
            return unknowns.iter().all(|unknown| unknowns.iter().filter(|&other| other == unknown).count() > 1);
        };
        match body.as_inst(value) {
            _ if body.is_constant(value) || counters.contains(&value) => {}
            Some(phi) if body.op(phi) == Opcode::Phi && body.block_of(phi) == header => {
                counters.push(value);
                pending.extend_from_slice(body.operands(phi));
            }
            Some(inst) if body.op(inst).is_pure() || body[inst].intrinsic().is_pure() => {
                pending.extend_from_slice(body.operands(inst))
            }
            _ => unknowns.push(value),
        }
    }
    true
}
