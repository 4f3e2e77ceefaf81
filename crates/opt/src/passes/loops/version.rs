//! Gives a loop a fast copy, which runs when a test before the loop shows that it may. The fast copy is free of checks
//! that cannot fail then, and of loads that no store changes then. The other copy is the loop as it was.
//!
//! If the loop around it would make the same test in each of its iterations, the whole nest is copied instead.

use phinery_analysis::{Dominators, Loop, Loops};
use phinery_ir::EntityRef;
use phinery_scev::{Evolution, Exprs};

use super::checks::{Checks, Guard};
use super::copying::cost_of_loop;
use super::expansion::Site;
use super::overlap::Blocked;
use crate::owners::loops::{LoopShape, MAX_DEPTH};
use crate::owners::metadata::weights;
use crate::owners::{Refusal, control, require};
use crate::tools::{Copies, edits};
use crate::unit::{Level, Topic, Unit};

/// The most that a loop may cost and still be copied, in the inliner's units.
fn max_cost(level: Level) -> i32 {
    match level {
        Level::O3 => 500,
        Level::O2 => 150,
        _ => 0,
    }
}

struct Candidate {
    id: Loop,
    /// `None` if the loop is not to be copied, and can only lose the checks that never fail.
    shape: Option<LoopShape>,
    blocked: Option<Blocked>,
}

/// What the fast copy of a loop needs, and what it gains.
struct Version<'f> {
    /// What is copied: the loop itself, or one around it.
    shape: LoopShape,
    guard: Guard,
    /// If it loses loads: those, and the expressions that take them to keep their first values, as the guard does.
    supposed: Option<(Blocked, Exprs<'f>)>,
}

pub(crate) fn version_loops(unit: &mut Unit<'_>) -> bool {
    if !unit.has_cycle() {
        return false;
    }
    let loops = unit.loops_with_preheaders();
    let dominators = unit.dominators();
    let is_cold = unit.cold_blocks();
    let forest = loops.snapshot(unit.body);
    let wanted = forest.iter().filter(|&id| forest.depth(id) <= MAX_DEPTH && !is_cold[forest.header(id).index()]);
    let wanted: Vec<Loop> = wanted.collect();
    let candidates: Vec<Candidate> =
        wanted.into_iter().map(|id| Candidate::of(unit, &dominators, &loops, id)).collect();

    let body = &*unit.body;
    let mut actual = Evolution::new(unit.program, unit.attrs, body, &dominators, &loops);
    let mut checks = Checks::new(body, &loops, &is_cold, unit.remarks);
    let mut versions = Vec::new();
    for Candidate { id, shape, blocked } in candidates {
        let Some(shape) = shape else {
            checks.examine(&mut actual, id, None);
            continue;
        };
        let mut guard = Guard::new(&mut actual, shape.preheader);
        checks.examine(&mut actual, id, Some(&mut guard));
        let without_loads = blocked.and_then(|blocked| {
            let mut supposed = Evolution::new(unit.program, unit.attrs, body, &dominators, &loops);
            let are_apart = blocked.predicate(&mut supposed, body, &shape)?;
            let mut guard = Guard::new(&mut supposed, shape.preheader);
            if !guard.require(&mut supposed, are_apart) {
                return None;
            }
            checks.examine_copy(&mut supposed, id, &mut guard);
            Some((guard, (blocked, supposed.into_exprs())))
        });
        match without_loads {
            // A check costs more than a load, so none is given up for one.
            Some((both, supposed)) if both.checks.len() >= guard.checks.len() => {
                versions.push(Version { shape, guard: both, supposed: Some(supposed) });
            }
            _ if guard.checks.is_empty() => {}
            _ => {
                let shape = widest_nest(unit, &loops, &actual.exprs, shape, &guard);
                versions.push(Version { shape, guard, supposed: None });
            }
        }
    }
    let passed = checks.passed;
    let actual = actual.into_exprs();
    passed.iter().for_each(|&edge| edits::settle_branch(unit.body, edge));
    apply(unit, &loops, &actual, versions) || !passed.is_empty()
}

/// The outermost loop that has no other innermost loop than this one, leaves its test as it is, and may be copied.
fn widest_nest(unit: &Unit<'_>, loops: &Loops, exprs: &Exprs<'_>, mut shape: LoopShape, guard: &Guard) -> LoopShape {
    let forest = loops.snapshot(unit.body);
    while let Some(outer) = forest.parent(shape.id)
        && forest.children(outer).count() == 1
        && exprs.is_invariant(guard.predicate, outer)
        && let Some(wider) = LoopShape::of(unit.body, loops, outer)
        && cost_of_loop(unit.cx(), unit.body, &wider) <= max_cost(unit.goal())
        && may_version(unit, &wider).is_ok()
    {
        shape = wider;
    }
    shape
}

fn may_version(unit: &Unit<'_>, shape: &LoopShape) -> Result<(), Refusal> {
    require(!shape.hints(unit.cx(), unit.body).forbids_versioning, Refusal::ForbiddenByHint)?;
    control::may_duplicate(unit.program, unit.body, &shape.blocks)
}

impl Candidate {
    fn of(unit: &mut Unit<'_>, dominators: &Dominators, loops: &Loops, id: Loop) -> Self {
        let is_innermost = loops.snapshot(unit.body).is_innermost(id);
        let may_be_copied = |shape: &LoopShape| {
            unit.remarks.heed(Topic::Loop, unit.body.terminator(shape.header()), may_version(unit, shape)).is_some()
        };
        let shape = is_innermost.then(|| LoopShape::of(unit.body, loops, id)).flatten();
        let shape = shape
            .filter(|shape| cost_of_loop(unit.cx(), unit.body, shape) <= max_cost(unit.goal()))
            .filter(may_be_copied);
        let blocked = shape.as_ref().and_then(|shape| Blocked::find(unit, dominators, loops, shape));
        Self { id, shape, blocked }
    }
}

fn apply(unit: &mut Unit<'_>, loops: &Loops, actual: &Exprs<'_>, versions: Vec<Version<'_>>) -> bool {
    let mut tested = Vec::new();
    for version in versions {
        let Some(permit) = unit.may_copy(&version.shape.blocks, 1) else { continue };
        let preheader = version.shape.preheader;
        let mut exprs = actual;
        if let Some((blocked, supposed)) = &version.supposed {
            blocked.load_early(unit.body, preheader);
            exprs = supposed;
        }
        let [test] = Site { unit, loops, block: preheader }.expand(exprs, [version.guard.predicate]);
        tested.push((version, permit, test));
    }
    if tested.is_empty() {
        return false;
    }
    let cx = unit.cx();
    let mut copies = Copies::default();
    for (Version { shape, guard, .. }, permit, test) in &tested {
        // The original becomes the fast loop, once the slow one has been copied from it.
        copies.duplicate(cx, unit.body, permit, None);
        guard.checks.iter().for_each(|&edge| edits::settle_branch(unit.body, edge));
        edits::branch_to_copy(unit.body, shape.preheader, *test, copies.block(shape.header()));
        let branch = unit.body.terminator(shape.preheader);
        weights::set(cx, unit.body, branch, Some(&[weights::LIKELY, weights::UNLIKELY]));
    }
    unit.repair(copies);
    for (blocked, _) in tested.iter().flat_map(|(version, ..)| &version.supposed) {
        blocked.use_early_loads(unit.body);
    }
    unit.body.tidy();
    true
}
