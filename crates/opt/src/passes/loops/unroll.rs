//! Copies iterations ahead of a loop: all of them if they are few, or the first if it is the only odd one.
//!
//! A copy keeps its exit tests, which `simplify` then folds.

use phinery_analysis::Loop;
use phinery_ir::{Block, Body, Context, Edge, MdKind, Opcode, Value};
use phinery_scev::Evolution;
use smallvec::{SmallVec, smallvec};

use crate::tools::{Copies, can_duplicate, cost_of};
use crate::unit::{Level, Unit};

/// What counting and testing cost, which a copy saves, in the inliner's units.
pub(super) const OVERHEAD: i32 = 15;
/// How many values behind a test are looked at before scalar evolution is asked.
const MAX_TEST_SIZE: usize = 48;
const MAX_FULL_TRIPS: u128 = 64;
const FEW_TRIPS: u128 = 4;
/// The most that a lone peeled iteration may cost.
const MAX_PEELED_COST: i32 = 60;

/// The most that a fully unrolled loop may cost.
fn budget(level: Level) -> i32 {
    match level {
        Level::O3 => 1500,
        Level::O2 => 750,
        _ => 0,
    }
}

pub(crate) fn unroll(unit: &mut Unit<'_>) -> bool {
    let budget = budget(unit.goal());
    if budget == 0 || !unit.has_cycle() {
        return false;
    }
    super::add_preheaders(unit);
    let (dominators, loops, program, cx) = (unit.dominators(), unit.loops(), unit.program, unit.cx());
    let (is_cold, body) = (unit.cold_blocks(), &*unit.body);
    let (forest, mut evolution) =
        (loops.snapshot(body), Evolution::new(program, unit.attrs, body, &dominators, &loops).without_guards());
    let mut plan = |id: Loop| {
        let (preheader, latch, blocks) = (loops.preheader(body, id)?, loops.latch(body, id)?, forest.blocks(id));
        let cost = blocks.iter().flat_map(|&block| body.insts(block)).map(|&inst| cost_of(cx, body, inst)).sum::<i32>();
        let back = body
            .out_edges(latch)
            .find(|&edge| body.target(edge) == blocks[0])
            .filter(|_| cost <= budget && matches!(body.op(body.terminator(latch)), Opcode::Branch | Opcode::Jump))?;
        (!is_cold[phinery_ir::EntityRef::index(blocks[0])]
            && !phinery_scev::has_hint(cx, body, latch, b"llvm.loop.unroll.disable")
            && blocks.iter().all(|&block| can_duplicate(program, body, block)))
        .then_some(())?;
        let trips = [latch, blocks[0]].into_iter().find_map(|exiting| {
            let end = &body[body.terminator(exiting)];
            let leaves = body.succs(exiting).iter().any(|&next| !forest.contains(id, next));
            (end.op == Opcode::Branch && leaves && may_count_constantly(body, blocks[0], end.first())).then_some(())?;
            constant_trips(&mut evolution, id, exiting)
        });
        let settles = |phi| {
            let later = body.incoming(phi, back);
            body.is_constant(later) && body.ty(phi) == phinery_ir::Type::I1
        };
        let each = (cost - OVERHEAD).max(5);
        // The exit of a very short loop is often mispredicted.
        let bonus = |trips| if trips <= FEW_TRIPS { budget / 2 } else { 0 };
        let times = match trips {
            Some(trips @ ..=MAX_FULL_TRIPS) if trips as i32 * each <= budget + bonus(trips) => trips as u32,
            _ if cost <= MAX_PEELED_COST && body.phis(blocks[0]).any(settles) => 1,
            _ => return None,
        };
        Some((times, Edge::new(preheader, 0), back, blocks))
    };
    let plans: Vec<_> = forest.iter().filter(|&id| forest.is_innermost(id)).filter_map(&mut plan).collect();
    let (body, mut copies) = (&mut *unit.body, Copies::default());
    for (times, entry, back, blocks) in &plans {
        peel(cx, body, &mut copies, blocks, *entry, *back, *times);
    }
    if !plans.is_empty() {
        unit.repair(copies);
    }
    !plans.is_empty()
}

/// How often the loop reaches the test in `exiting` unless it is left elsewhere, if that is a constant.
fn constant_trips(evolution: &mut Evolution<'_, '_>, id: Loop, exiting: Block) -> Option<u128> {
    let (count, exprs) = (evolution.count(id), &evolution.exprs);
    let limits = count
        .exits
        .iter()
        .filter(|exit| exit.0.from == exiting && exit.1.len() == 1 && exit.2)
        .flat_map(|exit| &exit.1);
    let mut sure = limits.filter(|limit| exprs.is_true(limit.assumption) && exprs.is_true(limit.is_reached));
    exprs.as_constant(sure.next()?.count)?.checked_add(1)
}

/// A quick way to rule out most loops: their test depends on an unknown value that comes up once, and so cannot cancel.
fn may_count_constantly(body: &Body, header: Block, test: Value) -> bool {
    let (mut pending, mut unknowns): (SmallVec<[Value; 16]>, SmallVec<[Value; 16]>) = (smallvec![test], smallvec![]);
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

/// Puts copies of a loop's blocks, one iteration after another, on its `entry` edge. Returns their latches.
pub(super) fn peel(
    cx: &Context,
    body: &mut Body,
    copies: &mut Copies,
    blocks: &[Block],
    mut entry: Edge,
    back: Edge,
    times: u32,
) -> Vec<Block> {
    let peel_one = |_| {
        copies.duplicate(cx, body, blocks, Some(blocks[0]));
        copies.enter(body, entry);
        entry = Edge { from: copies.block(back.from), ..back };
        drop_loop_hints(cx, body, entry.from);
        entry.from
    };
    (0..times).map(peel_one).collect()
}

/// For the copy of a latch that ends no loop.
pub(super) fn drop_loop_hints(cx: &Context, body: &mut Body, block: Block) {
    let end = body.terminator(block);
    body.set_attachments(end, cx.metadata.without(body.attachments(end), MdKind::LOOP));
}
