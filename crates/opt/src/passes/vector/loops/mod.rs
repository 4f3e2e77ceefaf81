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

use std::cell::LazyCell;

use phinery_analysis::{Loops, SparseUsers, VectorUnit, Vectorizing};
use phinery_ir::{EntityRef, Inst, Md};
use phinery_scev::Evolution;
use rustc_hash::FxHashSet;

use self::candidate::Candidate;
use self::emit::Prepared;
use self::iteration::Scene;
use self::plan::Plan;
use self::reason::{Reason, ensure};
use crate::owners::Refusal;
use crate::owners::loops::{LoopShape, MAX_DEPTH};
use crate::tools::Copies;
use crate::unit::{Level, Topic, Unit};

/// The loops that stay scalar, each by the branch of its latch, which has the line of the loop statement.
type Refused = Vec<(Inst, Reason)>;

pub(crate) fn vectorize_loops(unit: &mut Unit<'_>) -> bool {
    let Some(target) = unit.has_cycle().then(|| unit.target.vector_unit(unit.cx(), unit.attrs)).flatten() else {
        return false;
    };
    let loops = unit.loops_with_preheaders();
    let mut refused = Refused::new();
    let candidates = candidates(unit, &loops, &target, &mut refused);
    let prepared =
        if candidates.is_empty() { Vec::new() } else { prepare(unit, &loops, &target, candidates, &mut refused) };
    report(unit, &refused, &prepared);
    if prepared.is_empty() {
        return false;
    }
    let mut copies = Copies::default();
    prepared.iter().for_each(|prepared| emit::vector_loops(unit, prepared, &mut copies));
    unit.repair(copies);
    true
}

fn candidates(unit: &mut Unit<'_>, loops: &Loops, target: &VectorUnit, refused: &mut Refused) -> Vec<Candidate> {
    let is_cold = unit.cold_blocks();
    let forest = loops.snapshot(unit.body);
    let innermost = forest.iter().filter(|&id| forest.is_innermost(id) && forest.depth(id) <= MAX_DEPTH);
    let shapes = innermost.filter_map(|id| LoopShape::of(unit.body, loops, id));
    let mut candidates = Vec::new();
    for shape in shapes.filter(|shape| shape.hints(unit.cx(), unit.body).vectorizing != Vectorizing::Done) {
        let branch = unit.body.terminator(shape.back_edges[0].from);
        let is_cold = is_cold[shape.header().index()];
        match screen(unit, target, shape, is_cold) {
            Ok(candidate) => candidates.push(candidate),
            Err(reason) => refused.push((branch, reason)),
        }
    }
    candidates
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

/// Plans each loop, pays for it, and computes in its preheader what its plan needs.
fn prepare(
    unit: &mut Unit<'_>,
    loops: &Loops,
    target: &VectorUnit,
    candidates: Vec<Candidate>,
    refused: &mut Refused,
) -> Vec<Prepared> {
    let dominators = unit.dominators();
    let memory = unit.memory();
    let body = &*unit.body;
    let find_users: &dyn Fn() -> SparseUsers = &|| SparseUsers::after_innermost_loops(body, loops);
    let scene = Scene {
        program: unit.program,
        body,
        dominators: &dominators,
        memory: &memory,
        target,
        users: LazyCell::new(find_users),
    };
    let mut evolution = Evolution::new(unit.program, unit.attrs, body, &dominators, loops);
    let mut plans = Vec::new();
    for candidate in candidates {
        let branch = body.terminator(candidate.back.from);
        let plan = Plan::of(&scene, &mut evolution, candidate);
        match plan.and_then(|plan| Ok(unit.budget.draw(plan.size).map(|()| plan)?)) {
            Ok(plan) => plans.push(plan),
            Err(reason) => refused.push((branch, reason)),
        }
    }
    let exprs = evolution.into_exprs();
    plans.into_iter().map(|plan| Prepared::new(unit, loops, &exprs, plan)).collect()
}

/// Nothing is said of the slow copy of a loop whose fast copy is vectorized.
fn report(unit: &Unit<'_>, refused: &Refused, prepared: &[Prepared]) {
    let body = &*unit.body;
    let vectorized: FxHashSet<Md> =
        prepared.iter().filter_map(|each| body.location(body.terminator(each.plan.candidate.back.from))).collect();
    for &(branch, reason) in refused {
        if !body.location(branch).is_some_and(|location| vectorized.contains(&location)) {
            unit.remarks.note(Topic::Vector, branch, || reason.sentence());
        }
    }
}
