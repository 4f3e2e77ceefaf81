//! Lets a test for the end say `!=` of the counter's next value. The code generator can turn that into a count to zero,
//! and need not keep the old value beside the new.
//!
//! A counter that starts below a fixed bound and rises by one meets the bound before it passes it.

use phinery_analysis::Loops;
use phinery_ir::{Body, Inst, IntPredicate, Opcode, Row, Type, Value, max_value};
use phinery_scev::Evolution;

use super::induction::Counter;

pub(super) struct EqualityTest {
    branch: Inst,
    predicate: IntPredicate,
    next: Value,
    bound: Bound,
}

enum Bound {
    /// That of this test, which is of the next value already.
    Kept(Inst),
    /// One more than the constant that the old value is tested against.
    Raised(u128),
}

impl EqualityTest {
    pub fn of(body: &Body, loops: &Loops, evolution: &mut Evolution<'_, '_>, counter: &Counter) -> Option<Self> {
        let id = counter.id;
        let back = loops.back_edges(body, id).next()?;
        let branch = body.terminator(back.from);
        // The test must end the loop when it fails, or the counter could pass the bound.
        let leaves = || !loops.contains(body, id, body.succs(back.from)[1 - back.index as usize]);
        if body.op(branch) != Opcode::Branch || !leaves() || body.as_int(counter.step) != Some(1) {
            return None;
        }
        let test = body.as_inst(body[branch].first())?;
        let row = &body[test];
        if row.op != Opcode::ICmp || !loops.is_invariant(body, id, row.second()) {
            return None;
        }
        let stays_if_true = back.index == 0;
        let stays = if stays_if_true { row.int_predicate() } else { row.int_predicate().inverse() };
        if !matches!(stays, IntPredicate::Ult | IntPredicate::Slt) {
            return None;
        }
        let (bound, start_order) = if row.first() == counter.next.value() {
            (Bound::Kept(test), stays)
        } else if row.first() == counter.phi.value() {
            // From zero to the largest signed number no step overflows, so the next value is no poison by its flags.
            let largest = max_value(body.ty(counter.phi).int_width()?, true);
            (Bound::Raised(body.as_int(row.second()).filter(|&last| last < largest)? + 1), IntPredicate::Ule)
        } else {
            return None;
        };
        let header = loops.header(body, id);
        let start = evolution.of_in(counter.start, header)?;
        let tested = evolution.of_in(row.second(), header)?;
        let starts_below = evolution.exprs.compare(start_order, start, tested);
        let predicate = if stays_if_true { IntPredicate::Ne } else { IntPredicate::Eq };
        let next = counter.next.value();
        evolution.is_known_on_entry(starts_below, id).then_some(Self { branch, predicate, next, bound })
    }

    /// Returns the comparison, if that is a new instruction.
    pub fn apply(&self, body: &mut Body) -> Option<Inst> {
        match self.bound {
            // The two tests agree in every iteration, so the old one's other users may have the new one too.
            Bound::Kept(test) => {
                body[test] = Row::icmp(self.predicate, Type::I1, self.next, body[test].second());
                None
            }
            Bound::Raised(end) => {
                let end = body.int(body.ty(self.next), end);
                // The old test may come before the step.
                let row = Row::icmp(self.predicate, Type::I1, self.next, end);
                let test = body.insert_before_terminator(body.block_of(self.branch), row);
                body.set_location(test, body.location(self.branch));
                body.operands_mut(self.branch)[0] = test.value();
                Some(test)
            }
        }
    }
}
