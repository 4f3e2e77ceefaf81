//! What the passes that copy a loop share: the cost of a copy, and the peeling of iterations.

use phinery_analysis::Unrolling;
use phinery_ir::{Body, Context, Edge};
use smallvec::{SmallVec, smallvec};

use crate::owners::Refusal;
use crate::owners::control::CopyPermit;
use crate::owners::loops::LoopShape;
use crate::tools::cost::INSTRUCTION;
use crate::tools::{Copies, cost_of};
use crate::unit::{Topic, Unit};

/// What counting and testing cost, which a copy saves, in the inliner's units.
const OVERHEAD: i32 = 15;

/// A loop whose hints forbid unrolling gets a remark.
pub(super) fn is_left_to_optimizer(unit: &Unit<'_>, shape: &LoopShape) -> bool {
    let is_forbidden = shape.hints(unit.cx(), unit.body).unrolling == Unrolling::Disabled;
    if is_forbidden {
        unit.remarks.refuse(Topic::Loop, unit.body.terminator(shape.header()), Refusal::ForbiddenByHint);
    }
    !is_forbidden
}

pub(super) fn cost_of_loop(cx: &Context, body: &Body, shape: &LoopShape) -> i32 {
    shape.insts(body).map(|inst| cost_of(cx, body, inst)).fold(0, i32::saturating_add)
}

/// What one more copy of a loop with this cost adds, once its counting and testing are gone.
pub(super) fn cost_of_copy(cost: i32) -> i32 {
    (cost - OVERHEAD).max(INSTRUCTION)
}

/// Puts `times` iterations between the preheader and the loop.
pub(super) fn peel_ahead(
    cx: &Context,
    body: &mut Body,
    copies: &mut Copies,
    permit: &CopyPermit,
    shape: &LoopShape,
    times: usize,
) {
    let mut entries: SmallVec<[Edge; 2]> = smallvec![shape.entry()];
    for _ in 0..times {
        copies.peel(cx, body, permit, &entries);
        entries = newest_back_edges(copies, shape);
    }
}

/// The back edges of the iteration that was copied last.
pub(super) fn newest_back_edges(copies: &Copies, shape: &LoopShape) -> SmallVec<[Edge; 2]> {
    shape.back_edges.iter().map(|&back| copies.edge(back)).collect()
}
