//! Gives a loop a fast copy, which runs when a test before the loop shows that it may. The fast copy is free of checks
//! that cannot fail then, and of loads that no store changes then. The other copy is the loop as it was.

use phinery_analysis::Loop;
use phinery_analysis::graph::Forest;
use phinery_ir::{Block, Edge, EntityRef};
use phinery_scev::{Evolution, Expr, Exprs, Place};

use super::checks::{self, Checks};
use super::expansion::Site;
use super::overlap::Blocked;
use crate::owners::metadata::weights;
use crate::tools::{Copies, can_duplicate, cost_of};
use crate::unit::{Level, Unit};

/// The most that the test before a versioned loop may cost, in instructions.
const MAX_PREDICATE_COST: u32 = 32;

/// The most that a loop may cost and still be copied, in the inliner's units.
fn budget(level: Level) -> i32 {
    match level {
        Level::O3 => 500,
        Level::O2 => 150,
        _ => 0,
    }
}

/// What the fast copy of a loop needs, and what it gains.
pub(super) struct Version {
    pub id: Loop,
    preheader: Block,
    predicate: Expr,
    /// The edges that are sure to be taken.
    pub checks: Vec<Edge>,
    blocked: Option<Blocked>,
}

impl Version {
    /// Adds to the test, unless it says as much already or would become too dear.
    pub fn require(&mut self, evolution: &mut Evolution<'_, '_>, predicate: Expr) -> bool {
        if !self.checks.is_empty() && evolution.implies(self.predicate, predicate, Place::In(self.preheader)) {
            return true;
        }
        let exprs = &mut evolution.exprs;
        let both = exprs.and(self.predicate, predicate);
        let is_cheap =
            exprs.as_constant(both) != Some(0) && exprs.cost(both).is_some_and(|cost| cost <= MAX_PREDICATE_COST);
        self.predicate = if is_cheap { both } else { self.predicate };
        is_cheap
    }
}

fn may_copy(unit: &Unit<'_>, blocks: &[Block]) -> bool {
    let insts = blocks.iter().flat_map(|&block| unit.body.insts(block));
    let mut costs = insts.map(|&inst| cost_of(unit.cx(), unit.body, inst));
    costs.try_fold(budget(unit.goal()), |left, cost| Some(left - cost).filter(|&left| left >= 0)).is_some()
        && blocks.iter().all(|&block| can_duplicate(unit.program, unit.body, block))
}

pub(crate) fn version_loops(unit: &mut Unit<'_>) -> bool {
    if !unit.has_cycle() {
        return false;
    }
    super::add_preheaders(unit);
    let (dominators, loops, is_cold) = (unit.dominators(), unit.loops(), unit.cold_blocks());
    let forest = loops.snapshot(unit.body);
    let is_wanted = |&id: &Loop| forest.depth(id) <= super::MAX_DEPTH && !is_cold[forest.header(id).index()];
    let prepare = |id| {
        let preheader =
            loops.preheader(unit.body, id).filter(|_| forest.is_innermost(id) && may_copy(unit, &forest.blocks(id)));
        (id, preheader, preheader.and_then(|preheader| Blocked::find(unit, &dominators, forest, id, preheader)))
    };
    let candidates: Vec<_> = forest.iter().filter(is_wanted).map(prepare).collect();

    let body = &*unit.body;
    let evolution = || Evolution::new(unit.program, unit.attrs, body, &dominators, &loops);
    let (mut actual, mut supposed) = (evolution(), evolution());
    let (mut checks, mut versions) = (Checks::new(body, forest, &is_cold), Vec::new());
    checks.remarks = unit.remarks;
    for (id, preheader, blocked) in candidates {
        let start = |predicate| {
            preheader.map(|preheader| Version { id, preheader, predicate, checks: Vec::new(), blocked: None })
        };
        let mut version = start(actual.exprs.truth(true));
        checks.examine(&mut actual, id, version.as_mut());
        versions.extend(version.filter(|version| !version.checks.is_empty()).or_else(|| {
            let (blocked, mut version) = (blocked?, start(supposed.exprs.truth(true))?);
            let predicate = blocked.predicate(&mut supposed, body, id, preheader?)?;
            version.require(&mut supposed, predicate).then_some(Version { blocked: Some(blocked), ..version })
        }));
    }
    let (exprs, passed) = ([actual.into_exprs(), supposed.into_exprs()], checks.passed);
    passed.iter().for_each(|&edge| checks::settle(unit.body, edge));
    apply(unit, forest, &exprs, &versions);
    !passed.is_empty() || !versions.is_empty()
}

fn apply(unit: &mut Unit<'_>, forest: &Forest<Block>, exprs: &[Exprs<'_>; 2], versions: &[Version]) {
    // Every test is made before any loop is copied, since it may need a counter in a loop around it.
    let test = |version: &Version| {
        version.blocked.iter().for_each(|blocked| blocked.load_early(unit.body, version.preheader));
        let exprs = &exprs[usize::from(version.blocked.is_some())];
        Site { unit, forest, block: version.preheader }.expand(exprs, [version.predicate])[0]
    };
    let (tests, mut copies): (Vec<_>, _) = (versions.iter().map(test).collect(), Copies::default());
    for (version, test) in versions.iter().zip(tests) {
        let (blocks, cx, body) = (forest.blocks(version.id), unit.cx(), &mut *unit.body);
        copies.duplicate(cx, body, &blocks, None);
        version.checks.iter().for_each(|&edge| checks::settle(body, edge));
        super::branch_to_copy(body, version.preheader, test, copies.block(blocks[0]));
        weights::set(cx, body, body.terminator(version.preheader), Some(&[weights::LIKELY, weights::UNLIKELY]));
    }
    if !copies.is_empty() {
        unit.repair(copies);
        versions.iter().flat_map(|version| &version.blocked).for_each(|blocked| blocked.use_early_loads(unit.body));
        unit.body.tidy();
    }
}
