//! Vectorizes innermost loops.
//!
//! Vector loops are put in front of the loop, which stays as it is. They run as many whole rounds as they can, and the
//! loop goes on from where they stop: it runs what is left over, takes every early exit, and does all the work if the test
//! before them fails.
//!
//! | Step | File |
//! |---|---|
//! | Turn away what plainly will not do | `candidate` |
//! | Count the iterations, and read the branches and the addresses | `exits`, `paths`, `accesses` |
//! | Describe one lane | `flatten`, `carried`, `reductions`, `outputs` |
//! | Order its work, and check that order | `schedule`, `readable`, `dependences` |
//! | Price it | `widths`, `plan` |
//! | Write it | `emit` |

mod accesses;
mod candidate;
mod carried;
mod dependences;
mod emit;
mod exits;
mod flatten;
mod iteration;
mod outputs;
mod paths;
mod plan;
mod readable;
mod reason;
mod reductions;
mod schedule;
mod widths;

use std::cell::OnceCell;

use phinery_analysis::{VectorUnit, Vectorizing};
use phinery_ir::{EntityRef, Inst};
use phinery_scev::Evolution;

use self::candidate::Candidate;
use self::emit::Prepared;
use self::iteration::Scene;
use self::plan::Plan;
use self::reason::{Reason, ensure};
use crate::owners::Refusal;
use crate::owners::loops::{LoopShape, MAX_DEPTH};
use crate::tools::Copies;
use crate::unit::{Level, Topic, Unit};

pub(crate) fn vectorize_loops(unit: &mut Unit<'_>) -> bool {
    let Some(target) = unit.has_cycle().then(|| unit.target.vector_unit(unit.cx(), unit.attrs)).flatten() else {
        return false;
    };
    let loops = unit.loops_with_preheaders();
    let is_cold = unit.cold_blocks();
    let forest = loops.snapshot(unit.body);
    let innermost = forest.iter().filter(|&id| forest.is_innermost(id) && forest.depth(id) <= MAX_DEPTH);
    let mut candidates = Vec::new();
    for shape in innermost.filter_map(|id| LoopShape::of(unit.body, &loops, id)) {
        if shape.hints(unit.cx(), unit.body).vectorizing != Vectorizing::Done {
            let branch = unit.body.terminator(shape.back_edges[0].from);
            let is_cold = is_cold[shape.header().index()];
            candidates.extend(heed(unit, branch, screen(unit, &target, shape, is_cold)));
        }
    }
    if candidates.is_empty() {
        return false;
    }

    let dominators = unit.dominators();
    let memory = unit.memory();
    let body = &*unit.body;
    let scene = Scene {
        program: unit.program,
        body,
        dominators: &dominators,
        memory: &memory,
        target: &target,
        users: &OnceCell::new(),
    };
    let mut evolution = Evolution::new(unit.program, unit.attrs, body, &dominators, &loops);
    let mut plans = Vec::new();
    for candidate in candidates {
        let branch = body.terminator(candidate.back.from);
        let plan = Plan::of(&scene, &mut evolution, candidate);
        let paid = plan.and_then(|plan| Ok(unit.budget.draw(plan.size).map(|()| plan)?));
        plans.extend(heed(unit, branch, paid));
    }
    let exprs = evolution.into_exprs();
    let prepared: Vec<Prepared> = plans.into_iter().map(|plan| Prepared::new(unit, &loops, &exprs, plan)).collect();
    if prepared.is_empty() {
        return false;
    }
    let mut copies = Copies::default();
    prepared.iter().for_each(|prepared| emit::vector_loops(unit, prepared, &mut copies));
    unit.repair(copies);
    true
}

fn screen(unit: &Unit<'_>, target: &VectorUnit, shape: LoopShape, is_cold: bool) -> Result<Candidate, Reason> {
    let hints = shape.hints(unit.cx(), unit.body);
    ensure(hints.vectorizing != Vectorizing::Disabled, Refusal::ForbiddenByHint.into())?;
    if hints.vectorizing != Vectorizing::Enabled {
        ensure(matches!(unit.goal(), Level::O2 | Level::O3) && !unit.vectorizes_only_on_request, Reason::NotRequested)?;
        ensure(!is_cold, Reason::Cold)?;
    }
    Candidate::of(unit.program, unit.body, target, shape, hints)
}

/// A reason is noted on the loop's `branch`, which has the line of the loop statement.
fn heed<T>(unit: &Unit<'_>, branch: Inst, answer: Result<T, Reason>) -> Option<T> {
    answer.map_err(|reason| unit.remarks.note(Topic::Vector, branch, || reason.sentence())).ok()
}
