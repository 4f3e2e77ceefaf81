//! Takes checks out of loops: it folds those that can never fail, and for the rest makes a copy of the loop without
//! them, which runs when a test before the loop shows that none will. The other copy is the loop as it was.

use phinery_analysis::Loop;
use phinery_ir::{Block, Body, Edge, EntityRef, Opcode};
use phinery_scev::{Evolution, Expr, Place};

use super::expansion::Site;
use crate::Level;
use crate::inline::{cold_blocks, cost_of};
use crate::tools::{Copies, can_duplicate, weights};
use crate::unit::Unit;

/// How many checks of one function are looked at.
const MAX_CHECKS: usize = 256;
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

/// The edges that stay in the loop, of the branches whose other edge leaves it for a cold block.
fn passing_edges<'a>(body: &'a Body, blocks: &'a [Block], is_cold: &'a [bool]) -> impl Iterator<Item = Edge> + 'a {
    blocks.iter().filter(|&&block| body.op(body.terminator(block)) == Opcode::Branch).filter_map(|&block| {
        match [0, 1].map(|index| is_cold[body.succs(block)[index].index()]) {
            [false, true] => Some(Edge::new(block, 0)),
            [true, false] => Some(Edge::new(block, 1)),
            _ => None,
        }
    })
}

fn settle(body: &mut Body, edge: Edge) {
    let truth = body.bool(edge.index == 0);
    body.operands_mut(body.terminator(edge.from))[0] = truth;
}

struct Version {
    id: Loop,
    predicate: Expr,
    checks: Vec<Edge>,
}

pub(crate) fn remove_checks(unit: &mut Unit<'_>) -> bool {
    if !super::has_cycle(unit.body) {
        return false;
    }
    let is_cold = cold_blocks(unit.program, unit.body);
    if passing_edges(unit.body, unit.body.blocks(), &is_cold).next().is_none() {
        return false;
    }
    super::add_preheaders(unit);
    let (dominators, loops, program, budget) = (unit.dominators(), unit.loops(), unit.program, budget(unit.goal()));
    let (body, is_cold) = (&*unit.body, cold_blocks(program, unit.body));
    let (forest, mut evolution) =
        (loops.snapshot(body), Evolution::new(program, unit.attrs, body, &dominators, &loops));
    let (mut passed, mut versions, mut seen) = (Vec::new(), Vec::new(), 0);
    for id in forest.iter().filter(|&id| forest.depth(id) <= super::MAX_DEPTH && !is_cold[forest.header(id).index()]) {
        let mut blocks = forest.blocks(id);
        let cost = || {
            blocks
                .iter()
                .flat_map(|&block| body.insts(block))
                .map(|&inst| cost_of(program.cx(), body, inst))
                .sum::<i32>()
        };
        let may_copy = forest.is_innermost(id)
            && loops.preheader(body, id).is_some()
            && cost() <= budget
            && blocks.iter().all(|&block| can_duplicate(program, body, block));
        blocks.retain(|&block| forest.innermost(block) == Some(id));
        let mut version = Version { id, predicate: evolution.exprs.truth(true), checks: Vec::new() };
        for edge in passing_edges(body, &blocks, &is_cold).take(MAX_CHECKS.saturating_sub(seen)) {
            let Some(condition) =
                evolution.edge_condition(edge).filter(|&condition| evolution.may_be_provable(condition))
            else {
                continue;
            };
            seen += 1;
            if evolution.is_known(condition, Place::In(edge.from)) {
                passed.push(edge);
            } else if may_copy
                && let Some(predicate) = evolution.sufficient_predicate(condition, Place::In(edge.from), id)
            {
                let both = evolution.exprs.and(version.predicate, predicate);
                if evolution.exprs.cost(both).is_some_and(|cost| cost <= MAX_PREDICATE_COST) {
                    version.predicate = both;
                    version.checks.push(edge);
                }
            }
        }
        versions.extend((!version.checks.is_empty()).then_some(version));
    }
    let exprs = evolution.into_exprs();
    passed.iter().for_each(|&edge| settle(unit.body, edge));
    // Every test is made before any loop is copied, since it may need a counter in a loop around it.
    let test = |version: &Version| {
        let block = loops.preheader(unit.body, version.id).expect("it was checked above");
        (block, Site { unit, forest, block }.expand(&exprs, [version.predicate])[0])
    };
    let (tests, mut copies): (Vec<_>, _) = (versions.iter().map(test).collect(), Copies::default());
    for (version, (preheader, test)) in versions.iter().zip(tests) {
        let blocks = forest.blocks(version.id);
        copies.duplicate(program.cx(), unit.body, &blocks, None);
        version.checks.iter().for_each(|&edge| settle(unit.body, edge));
        super::branch_to_copy(unit.body, preheader, test, copies.block(blocks[0]));
        weights::set(
            program.cx(),
            unit.body,
            unit.body.terminator(preheader),
            Some(&[weights::LIKELY, weights::UNLIKELY]),
        );
    }
    if !copies.is_empty() {
        copies.repair(unit);
    }
    !passed.is_empty() || !versions.is_empty()
}
