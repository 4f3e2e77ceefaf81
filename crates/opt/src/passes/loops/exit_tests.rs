//! Lets a test for the end say `!=`, which the code generator can turn into a count to zero.
//!
//! A counter that starts below a fixed bound and rises by one meets the bound before it passes it.

use phinery_analysis::Loops;
use phinery_ir::{Body, Inst, IntPredicate, Opcode, Row};
use phinery_scev::Evolution;

use super::induction::Counter;

pub(super) struct EqualityTest {
    test: Inst,
    predicate: IntPredicate,
}

impl EqualityTest {
    pub fn of(body: &Body, loops: &Loops, evolution: &mut Evolution<'_, '_>, counter: &Counter) -> Option<Self> {
        let id = counter.id;
        let back = loops.back_edges(body, id).next()?;
        let branch = &body[body.terminator(back.from)];
        // The test must end the loop when it fails, or the counter could pass the bound.
        let leaves = || !loops.contains(body, id, body.succs(back.from)[1 - back.index as usize]);
        if branch.op != Opcode::Branch || !leaves() || body.as_int(counter.step) != Some(1) {
            return None;
        }
        let test = body.as_inst(branch.first())?;
        let row = &body[test];
        if row.op != Opcode::ICmp || row.first() != counter.next.value() || !loops.is_invariant(body, id, row.second())
        {
            return None;
        }
        let stays_if_true = back.index == 0;
        let stays = if stays_if_true { row.int_predicate() } else { row.int_predicate().inverse() };
        if !matches!(stays, IntPredicate::Ult | IntPredicate::Slt) {
            return None;
        }
        let header = loops.header(body, id);
        let start = evolution.of_in(counter.start, header)?;
        let bound = evolution.of_in(row.second(), header)?;
        let starts_below = evolution.exprs.compare(stays, start, bound);
        let predicate = if stays_if_true { IntPredicate::Ne } else { IntPredicate::Eq };
        evolution.is_known_on_entry(starts_below, id).then_some(Self { test, predicate })
    }

    pub fn apply(&self, body: &mut Body) {
        let row = body[self.test];
        body[self.test] = Row::icmp(self.predicate, row.ty, row.first(), row.second());
    }
}
