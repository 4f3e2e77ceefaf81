//! Finds the checks in a loop that can never fail, and for the rest a test before the loop which shows that they won't.

use phinery_analysis::{Loop, Loops};
use phinery_ir::{Block, Body, Edge, EntityRef, Opcode};
use phinery_scev::{Evolution, Expr, Place};

use crate::unit::{Remarks, Topic};

/// How many checks of one function are looked at.
const MAX_CHECKS: usize = 256;
/// The most that the test before a versioned loop may cost, in instructions.
const MAX_PREDICATE_COST: u32 = 40;

/// The test in a preheader that chooses the fast copy of its loop.
pub(super) struct Guard {
    preheader: Block,
    pub predicate: Expr,
    /// The edges that are sure to be taken if it holds.
    pub checks: Vec<Edge>,
}

impl Guard {
    pub fn new(evolution: &mut Evolution<'_, '_>, preheader: Block) -> Self {
        Self { preheader, predicate: evolution.exprs.truth(true), checks: Vec::new() }
    }

    /// Adds to the test, unless it says as much already. Returns false if it would become too dear, or never hold.
    pub fn require(&mut self, evolution: &mut Evolution<'_, '_>, predicate: Expr) -> bool {
        if !self.checks.is_empty() && evolution.implies(self.predicate, predicate, Place::In(self.preheader)) {
            return true;
        }
        let exprs = &mut evolution.exprs;
        let both = exprs.and(self.predicate, predicate);
        let is_useful =
            exprs.as_constant(both) != Some(0) && exprs.cost(both).is_some_and(|cost| cost <= MAX_PREDICATE_COST);
        if is_useful {
            self.predicate = both;
        }
        is_useful
    }
}

pub(super) struct Checks<'a> {
    body: &'a Body,
    loops: &'a Loops,
    is_cold: &'a [bool],
    remarks: Remarks<'a>,
    examined: usize,
    /// The edges that are always taken.
    pub passed: Vec<Edge>,
}

impl<'a> Checks<'a> {
    pub fn new(body: &'a Body, loops: &'a Loops, is_cold: &'a [bool], remarks: Remarks<'a>) -> Self {
        Self { body, loops, is_cold, remarks, examined: 0, passed: Vec::new() }
    }

    /// A check is a branch with one edge to a cold block. This is its other edge.
    fn passing_edge(&self, block: Block) -> Option<Edge> {
        if self.body.op(self.body.terminator(block)) != Opcode::Branch {
            return None;
        }
        match [0, 1].map(|index| self.is_cold[self.body.succs(block)[index].index()]) {
            [false, true] => Some(Edge::new(block, 0)),
            [true, false] => Some(Edge::new(block, 1)),
            _ => None,
        }
    }

    /// The place before the run of settled checks that leads to `block`. After them an index is also known to be below
    /// their lengths, and a test that compares one length with another would fail for no good reason.
    fn before_checks(&self, mut block: Block, guard: &Guard) -> Place {
        let is_settled = |edge: &Edge| guard.checks.contains(edge) || self.passed.contains(edge);
        while let Some(edge) = self.body.only_pred(block).filter(is_settled) {
            block = edge.from;
        }
        Place::In(block)
    }

    /// Adds to `guard` the checks that pass in a copy of the loop for which `evolution` has been told more than is true
    /// of the loop itself.
    pub fn examine_copy(&self, evolution: &mut Evolution<'_, '_>, id: Loop, guard: &mut Guard) {
        let blocks = self.loops.blocks(self.body, id);
        let edges = blocks.into_iter().filter_map(|block| self.passing_edge(block));
        for edge in edges.filter(|edge| !self.passed.contains(edge)).take(MAX_CHECKS.saturating_sub(self.examined)) {
            let Some(condition) = evolution.edge_condition(edge).filter(|&test| evolution.may_be_provable(test)) else {
                continue;
            };
            let place = Place::In(edge.from);
            if evolution.is_known(condition, place)
                || evolution
                    .sufficient_predicate(condition, place, id)
                    .is_some_and(|test| guard.require(evolution, test))
            {
                guard.checks.push(edge);
            }
        }
    }

    /// A loop that may not be copied has no `guard`.
    pub fn examine(&mut self, evolution: &mut Evolution<'_, '_>, id: Loop, mut guard: Option<&mut Guard>) {
        for block in self.loops.blocks(self.body, id) {
            let is_wanted = self.examined < MAX_CHECKS && self.loops.innermost(self.body, block) == Some(id);
            let Some(edge) = self.passing_edge(block).filter(|_| is_wanted) else { continue };
            let stays = |reason| self.remarks.note(Topic::Check, self.body.terminator(block), || reason);
            let Some(condition) = evolution.edge_condition(edge).filter(|&test| evolution.may_be_provable(test)) else {
                stays("Its condition is not one that follows from the loop's counters.");
                continue;
            };
            self.examined += 1;
            if evolution.is_known(condition, Place::In(block)) {
                self.passed.push(edge);
            } else if let Some(guard) = &mut guard
                && let Some(predicate) = evolution.sufficient_predicate(condition, self.before_checks(block, guard), id)
                && guard.require(evolution, predicate)
            {
                guard.checks.push(edge);
            } else if guard.is_some() {
                stays("It may fail, and no cheap test before the loop would show that it does not.");
            } else {
                stays("It may fail, and its loop is too large, or has another inside, to get a copy without it.");
            }
        }
    }
}
