//! Finds the checks in a loop that can never fail, and for the rest a test before the loop which shows that they won't.

use phinery_analysis::Loop;
use phinery_analysis::graph::Forest;
use phinery_ir::{Block, Body, Edge, EntityRef, Opcode};
use phinery_scev::{Evolution, Place};

use super::version::Version;
use crate::unit::{Remarks, Topic};

/// How many checks of one function are looked at.
const MAX_CHECKS: usize = 256;

pub(super) struct Checks<'a> {
    body: &'a Body,
    forest: &'a Forest<Block>,
    is_cold: &'a [bool],
    examined: usize,
    pub remarks: Remarks<'a>,
    /// The edges that are always taken.
    pub passed: Vec<Edge>,
}

impl<'a> Checks<'a> {
    pub fn new(body: &'a Body, forest: &'a Forest<Block>, is_cold: &'a [bool]) -> Self {
        Self { body, forest, is_cold, examined: 0, remarks: Remarks::default(), passed: Vec::new() }
    }

    /// A check is a branch with one edge to a cold block. This is its other edge.
    fn passing_edge(&self, block: Block) -> Option<Edge> {
        (self.body.op(self.body.terminator(block)) == Opcode::Branch).then_some(())?;
        match [0, 1].map(|index| self.is_cold[self.body.succs(block)[index].index()]) {
            [false, true] => Some(Edge::new(block, 0)),
            [true, false] => Some(Edge::new(block, 1)),
            _ => None,
        }
    }

    pub fn examine(&mut self, evolution: &mut Evolution<'_, '_>, id: Loop, mut version: Option<&mut Version>) {
        for block in self.forest.blocks(id) {
            let is_wanted = self.examined < MAX_CHECKS && self.forest.innermost(block) == Some(id);
            let Some(edge) = self.passing_edge(block).filter(|_| is_wanted) else { continue };
            let stays = |reason| self.remarks.note(Topic::Check, self.body.terminator(block), || reason);
            let Some(condition) = evolution.edge_condition(edge).filter(|&test| evolution.may_be_provable(test)) else {
                stays("Its condition is not one that follows from the loop's counters.");
                continue;
            };
            self.examined += 1;
            if evolution.is_known(condition, Place::In(block)) {
                self.passed.push(edge);
            } else if let Some(version) = &mut version
                && let Some(predicate) = evolution.sufficient_predicate(condition, Place::In(block), version.id)
                && version.require(evolution, predicate)
            {
                version.checks.push(edge);
            } else if version.is_some() {
                stays("It may fail, and no cheap test before the loop would show that it does not.");
            } else {
                stays("It may fail, and its loop is too large, or has another inside, to get a copy without it.");
            }
        }
    }
}

/// Makes a branch take `edge`.
pub(super) fn settle(body: &mut Body, edge: Edge) {
    let truth = body.bool(edge.index == 0);
    body.operands_mut(body.terminator(edge.from))[0] = truth;
}
