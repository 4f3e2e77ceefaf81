//! Unrolls a small loop in part: its body becomes several iterations, of which only the last has the exit test.
//!
//! That is right if their number divides the trip count. If it may not, a copy of the loop first runs the odd ones.

use phinery_analysis::{Loop, Loops};
use phinery_ir::{Block, Body, Context, Edge, EntityRef, IntPredicate, Opcode, Row, Value};
use phinery_scev::{Evolution, Expr};

use super::expansion::Site;
use super::unroll::{OVERHEAD, drop_loop_hints, peel};
use crate::tools::{Copies, Emitter, can_duplicate, cost_of};
use crate::unit::{Level, Unit};

/// The most instructions that working out the odd iterations may take.
const MAX_COUNT_COST: u32 = 8;
/// A loop that never runs more often gains nothing from a second one.
const FEW_TRIPS: u128 = 16;

/// The most that the repeated body may cost, in the inliner's units, and the most blocks that the loop may have.
fn budget(level: Level) -> Option<(i32, usize)> {
    match level {
        Level::O3 => Some((140, 4)),
        Level::O2 => Some((80, 1)),
        _ => None,
    }
}

struct Candidate {
    id: Loop,
    blocks: Vec<Block>,
    entry: Edge,
    back: Edge,
    factor: u32,
    may_have_second_loop: bool,
}

impl Candidate {
    /// A small loop without calls, which only its latch leaves.
    fn of(unit: &Unit<'_>, loops: &Loops, id: Loop) -> Option<Self> {
        let (cx, body, (max_cost, max_blocks)) = (unit.cx(), &*unit.body, budget(unit.goal())?);
        let (latch, blocks) = (loops.latch(body, id)?, loops.blocks(body, id));
        (blocks.len() <= max_blocks && body.op(body.terminator(latch)) == Opcode::Branch).then_some(())?;
        let insts = || blocks.iter().flat_map(|&block| body.insts(block));
        let each = (insts().map(|&inst| cost_of(cx, body, inst)).fold(0, i32::saturating_add) - OVERHEAD).max(5);
        let factor = [4, 2].into_iter().find(|&factor| each <= max_cost / factor as i32)?;
        (insts().all(|&inst| !body.op(inst).is_call() || body[inst].intrinsic().is_pure())
            && matches!(loops.exit_edges(body, id)[..], [exit] if exit.from == latch)
            && !phinery_scev::has_hint(cx, body, latch, b"llvm.loop.unroll.disable")
            && blocks.iter().all(|&block| can_duplicate(unit.program, body, block)))
        .then_some(())?;
        let (entry, back) = (Edge::new(loops.preheader(body, id)?, 0), loops.back_edges(body, id).next()?);
        let may_have_second_loop = !phinery_scev::has_hint(cx, body, latch, b"llvm.loop.unroll.runtime.disable");
        Some(Self { id, blocks, entry, back, factor, may_have_second_loop })
    }

    /// How many iterations are left over.
    fn odd_trips(&self, evolution: &mut Evolution<'_, '_>) -> Option<Expr> {
        let (count, exprs) = (evolution.count(self.id), &mut evolution.exprs);
        let trips = exprs.offset(count.exact?, 1);
        let width = Some(exprs.width(trips)).filter(|width| (8..=64).contains(width))?;
        let factor = exprs.constant(width, self.factor.into());
        let odd = exprs.rem(trips, factor);
        let may_be_many = count.max.and_then(|max| exprs.as_constant(max)).is_none_or(|max| max >= FEW_TRIPS);
        (exprs.as_constant(odd) == Some(0)
            || self.may_have_second_loop && may_be_many && exprs.cost(odd)? <= MAX_COUNT_COST)
            .then_some(odd)
    }

    fn repeat(&self, cx: &Context, body: &mut Body, copies: &mut Copies) {
        for latch in peel(cx, body, copies, &self.blocks, self.entry, self.back, self.factor - 1) {
            body.operands_mut(body.terminator(latch))[0] = body.bool(self.back.index == 0);
        }
        body.redirect(self.back, body.target(self.entry), &body.edge_args(self.back));
    }

    /// Puts a copy of the loop before the repeated one, which it joins after `odd` iterations unless it has ended.
    fn run_first(&self, cx: &Context, body: &mut Body, copies: &mut Copies, odd: Value) {
        copies.duplicate(cx, body, &self.blocks, None);
        let (header, ty) = (copies.block(self.blocks[0]), body.ty(odd));
        drop_loop_hints(cx, body, copies.block(self.back.from));
        let latch = body.split_edge(Edge { from: copies.block(self.back.from), ..self.back });
        let (left, minus_one) = (body.create(Row::new(Opcode::Phi, ty, &[])), body.int(ty, u128::MAX));
        let fewer = body.insert_before_terminator(latch, Row::new(Opcode::Add, ty, &[left.value(), minus_one])).value();
        for (block, left) in [(self.entry.from, odd), (latch, fewer)] {
            let (zero, end) = (body.int(ty, 0), body.terminator(block));
            let mut emitter = Emitter::like(cx, body, end);
            let is_even = emitter.compare(IntPredicate::Eq, left, zero);
            emitter.place_before_terminator(block);
            super::branch_to_copy(body, block, is_even, header);
        }
        body.set_operands(left, &[odd, fewer]);
        body.place_at(header, 0, &[left]);
    }
}

pub(crate) fn unroll_partly(unit: &mut Unit<'_>) -> bool {
    if budget(unit.goal()).is_none() || !unit.has_cycle() {
        return false;
    }
    super::add_preheaders(unit);
    let (dominators, loops, is_cold) = (unit.dominators(), unit.loops(), unit.cold_blocks());
    let forest = loops.snapshot(unit.body);
    let warm = forest.iter().filter(|&id| forest.is_innermost(id) && !is_cold[forest.header(id).index()]);
    let candidates: Vec<_> = warm.filter_map(|id| Candidate::of(unit, &loops, id)).collect();
    if candidates.is_empty() {
        return false;
    }
    let mut evolution = Evolution::new(unit.program, unit.attrs, unit.body, &dominators, &loops).without_guards();
    let counted: Vec<_> = candidates.iter().filter_map(|each| Some((each, each.odd_trips(&mut evolution)?))).collect();
    let exprs = evolution.into_exprs();
    // Every count is made before any loop is copied, since it may need a counter in a loop around it.
    let expand =
        |(each, odd): (&Candidate, Expr)| Site { unit, forest, block: each.entry.from }.expand(&exprs, [odd])[0];
    let (odd_trips, mut copies): (Vec<_>, _) = (counted.iter().copied().map(expand).collect(), Copies::default());
    for ((each, _), odd) in counted.iter().zip(odd_trips) {
        each.repeat(unit.cx(), unit.body, &mut copies);
        if unit.body.as_int(odd) != Some(0) {
            each.run_first(unit.cx(), unit.body, &mut copies, odd);
        }
    }
    if !counted.is_empty() {
        unit.repair(copies);
    }
    !counted.is_empty()
}
