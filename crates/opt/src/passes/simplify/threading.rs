//! Finds the edges into a block along which that block's branch is already decided.

use phinery_analysis::Facts;
use phinery_ir::{Block, Edge, EntityRef, Opcode, Value};

use super::walk::Simplifier;

/// How many of the block's own instructions deep its condition is evaluated.
const MAX_DEPTH: u32 = 4;
/// A block with more instructions is not even looked at.
const MAX_LISTED: usize = 48;
/// Each edge into a block searches all its cases.
const MAX_SUCCESSORS: usize = 512;

impl Simplifier<'_> {
    pub(super) fn is_worth_threading(&self, block: Block) -> bool {
        self.body.preds(block).len() > 1
            && !self.is_header[block.index()]
            && self.body.succs(block).len() <= MAX_SUCCESSORS
            && self.body.insts(block).len() <= MAX_LISTED
            && matches!(self.body.op(self.body.terminator(block)), Opcode::Branch | Opcode::Switch)
    }

    /// The edges into the current block were judged by its code as it was. Simplified, it may show more.
    pub(super) fn find_late_threads(&mut self) {
        if self.is_worth_threading(self.block) && self.body.phis(self.block).next().is_some() {
            for position in 0..self.body.preds(self.block).len() {
                let edge = self.body.preds(self.block)[position];
                if self.is_visited(edge.from) {
                    self.find_thread(edge);
                }
            }
        }
    }

    /// All that the walk knows must hold once `edge` has been taken and its target's instructions have run.
    pub(super) fn find_thread(&mut self, edge: Edge) {
        let block = self.body.target(edge);
        let end = self.body.terminator(block);
        let operands = self.body.operands(end);
        let successors = self.body.succs(block);
        let Some(subject) = self.facts_along(edge, operands[0], MAX_DEPTH) else { return };
        let taken = if self.body.op(end) == Opcode::Branch {
            subject.as_constant().map(|truth| usize::from(truth == 0))
        } else {
            let may_match = |&case: &Value| self.body.as_int(case).is_some_and(|case| subject.may_be(case as u64));
            match operands[1..].iter().position(may_match) {
                Some(case) => subject.as_constant().map(|_| case + 1),
                None => Some(0),
            }
        };
        self.outcome.threads.extend(taken.map(|index| (edge, successors[index])));
    }

    /// What `value` stands for once `edge` has been taken, if that is a value from before it.
    fn value_along(&self, edge: Edge, value: Value) -> Option<Value> {
        let value = self.body.resolve(value);
        match self.body.as_inst(value) {
            Some(inst) if self.body.block_of(inst) == self.body.target(edge) => {
                (self.body.op(inst) == Opcode::Phi).then(|| self.body.incoming(inst, edge))
            }
            _ => Some(value),
        }
    }

    fn facts_along(&self, edge: Edge, value: Value, depth: u32) -> Option<Facts> {
        let earlier = self.value_along(edge, value);
        let row = &self.body[earlier.unwrap_or(self.body.resolve(value))];
        let known = earlier.and_then(|earlier| self.facts(earlier));
        if known.is_some_and(|known| known.as_constant().is_some()) {
            return known;
        }
        if row.op == Opcode::ICmp {
            let operand = |operand| {
                if earlier.is_some() { Some(self.body.resolve(operand)) } else { self.value_along(edge, operand) }
            };
            let answer = operand(row.first())
                .zip(operand(row.second()))
                .and_then(|(a, b)| self.known.decide(self.body, row.int_predicate(), a, b));
            if let Some(answer) = answer {
                return Some(Facts::constant(1, answer.into()));
            }
        }
        match depth.checked_sub(1) {
            _ if earlier.is_some() => known,
            Some(depth) if row.op.is_pure() => self.transfer(row, |operand| self.facts_along(edge, operand, depth)),
            _ => self.known.width(row.ty).map(Facts::unknown),
        }
    }
}
