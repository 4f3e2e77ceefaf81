//! Gathers what is known at a place, from the branches, assumptions and loop tests that dominate it.

use phinery_analysis::Loop;
use phinery_ir::{Edge, IntPredicate, Intrinsic, Opcode, Value};

use super::{Known, MAX_CASES, Place};
use crate::expr::{Expr, Subjects};
use crate::{Evolution, MAX_PHIS};

/// How many dominators are searched for conditions.
const MAX_GUARD_DISTANCE: usize = 40;
/// How many are searched at first, where the answer is usually a loop's own guard.
pub(super) const NEAR_GUARD_DISTANCE: usize = 3;
/// How many guards are used.
const MAX_GUARDS: usize = 12;
/// Through how many others a guard may be tied to the question.
const MAX_RELEVANCE_STEPS: usize = 3;
/// How many instructions of each dominator are searched for assumptions.
const MAX_ASSUMPTION_DISTANCE: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Guard {
    Condition(Expr),
    /// The loop was entered along this edge, and has passed its own test in each earlier iteration.
    LoopTest(Loop, Edge),
}

impl Evolution<'_, '_> {
    /// What is known at `place` that may bear on `subjects`.
    pub(crate) fn known_at(&mut self, place: Place, subjects: Subjects, uses_lemmas: bool) -> Known {
        self.known_within(MAX_GUARD_DISTANCE, place, subjects, uses_lemmas)
    }

    /// The same from only so many dominators.
    pub(super) fn known_within(
        &mut self,
        distance: usize,
        place: Place,
        mut subjects: Subjects,
        uses_lemmas: bool,
    ) -> Known {
        let guards = self.guards(place, distance);
        let mut is_relevant = vec![false; guards.len()];
        let subjects_of = |&guard: &Guard| match guard {
            Guard::Condition(condition) => self.exprs.subjects(condition),
            Guard::LoopTest(id, _) => self.subjects_of_tests(id),
        };
        let own_subjects: Vec<Subjects> = guards.iter().map(subjects_of).collect();
        for _ in 0..MAX_RELEVANCE_STEPS {
            let earlier = subjects;
            for (&own, is_relevant) in own_subjects.iter().zip(&mut is_relevant) {
                if own.meet(earlier) {
                    subjects = subjects.with(own);
                    *is_relevant = true;
                }
            }
        }
        let relevant =
            guards.into_iter().zip(is_relevant).filter_map(|(guard, is_relevant)| is_relevant.then_some(guard));
        let key = (place.block(), uses_lemmas, relevant.take(MAX_GUARDS).collect::<Vec<_>>());
        if let Some(known) = self.gathered.get(&key) {
            return known.clone();
        }
        let mut known = Known::nothing(place.block(), uses_lemmas);
        // The furthest comes first, since it may show that the sides of a nearer one do not wrap.
        let (.., relevant) = &key;
        for &guard in relevant.iter().rev() {
            match guard {
                Guard::Condition(condition) => self.learn(&mut known, condition),
                Guard::LoopTest(id, entry) => self.learn_loop_test(&mut known, id, entry),
            }
        }
        self.gathered.insert(key, known.clone());
        known
    }

    /// What the ways to `place` have in common, nearest first.
    fn guards(&mut self, place: Place, distance: usize) -> Vec<Guard> {
        let body = self.body;
        let tree = self.tree;
        let mut guards = Vec::new();
        if let Place::On(edge) = place {
            guards.extend(self.edge_condition(edge).map(Guard::Condition));
        }
        let is_declared = || self.program.module.find("llvm.assume").is_some();
        let reach = if *self.may_have_assumptions.get_or_init(is_declared) { MAX_ASSUMPTION_DISTANCE } else { 0 };
        for block in std::iter::successors(Some(place.block()), |&block| tree.idom(block)).take(distance) {
            let searched = body.insts(block).iter().take(reach).rev();
            for &call in searched.filter(|&&inst| body[inst].intrinsic() == Intrinsic::Assume) {
                let condition = body.operands(call)[1];
                guards.extend(self.of_in(condition, block).map(Guard::Condition));
            }
            // An edge's condition holds throughout what its target dominates, if that is first entered by no other.
            let mut entries = body.preds(block).iter().filter(|edge| !tree.dominates(block, edge.from));
            if let (Some(&edge), None) = (entries.next(), entries.next()) {
                let is_headed = |&id: &Loop| self.forest.header(id) == block && self.forest.contains(id, place.block());
                guards.extend(self.forest.innermost(block).filter(is_headed).map(|id| Guard::LoopTest(id, edge)));
                guards.extend(self.edge_condition(edge).map(Guard::Condition));
            }
        }
        guards
    }

    /// A loop, with what its phis start from and its back edges test.
    fn subjects_of_tests(&mut self, id: Loop) -> Subjects {
        let body = self.body;
        let header = self.forest.header(id);
        let mut subjects = Subjects::of_loop(id);
        for phi in body.phis(header).take(MAX_PHIS) {
            let start = self.loop_inputs(phi).and_then(|inputs| self.of_in(inputs.start, header));
            subjects = start.map_or(subjects, |start| subjects.with(self.exprs.subjects(start)));
        }
        for back in self.back_edges(id).take(MAX_CASES) {
            let test = self.edge_condition(self.deciding_edge(back));
            subjects = test.map_or(subjects, |test| subjects.with(self.exprs.subjects(test)));
        }
        subjects
    }

    /// The condition under which a branch or a switch case takes `edge`.
    pub fn edge_condition(&mut self, edge: Edge) -> Option<Expr> {
        let end = self.body.terminator(edge.from);
        let operands =
            Some(self.body.operands(end)).filter(|_| matches!(self.body.op(end), Opcode::Branch | Opcode::Switch))?;
        let subject = self.of_in(operands[0], edge.from)?;
        if self.body.op(end) == Opcode::Branch {
            return Some(if edge.index == 0 { subject } else { self.exprs.not(subject) });
        }
        // The first edge is the default, which is a comparison only beside a single case.
        let (predicate, case) = match (edge.index, operands) {
            (0, &[_, only]) => (IntPredicate::Ne, only),
            (0, _) => return None,
            (index, _) => (IntPredicate::Eq, operands[index as usize]),
        };
        let case = self.of(case)?;
        Some(self.exprs.compare(predicate, subject, case))
    }

    /// What the back edge tests of the phis' next values holds of the phis, if it holds of their starts too.
    fn learn_loop_test(&mut self, known: &mut Known, id: Loop, entry: Edge) {
        let body = self.body;
        let header = self.forest.header(id);
        let &[first, second] = body.preds(header) else { return };
        let back = self.deciding_edge(if first == entry { second } else { first });
        let branch = &body[body.terminator(back.from)];
        if branch.op != Opcode::Branch || body.op(branch.first()) != Opcode::ICmp {
            return;
        }
        let test = &body[branch.first()];
        let predicate = if back.index == 0 { test.int_predicate() } else { test.int_predicate().inverse() };
        // What a side of the test is in the first iteration, and in this one.
        let mut sides = |next: Value| {
            let (start, now) = if self.is_defined_in(next, id) { self.carrier_of(next, id)? } else { (next, next) };
            Some((self.of_in(start, entry.from)?, self.of_in(now, header)?))
        };
        if let Some(((a_start, a), (b_start, b))) = sides(test.first()).zip(sides(test.second())) {
            let at_first = self.exprs.compare(predicate, a_start, b_start);
            let now = self.exprs.compare(predicate, a, b);
            if self.follows(known, at_first) {
                self.learn(known, now);
            }
        }
    }

    /// The start of the phi that takes `next` into the following iteration, and that phi.
    fn carrier_of(&self, next: Value, id: Loop) -> Option<(Value, Value)> {
        self.body.phis(self.forest.header(id)).take(MAX_PHIS).find_map(|phi| {
            let inputs = self.loop_inputs(phi).filter(|inputs| inputs.next == next)?;
            Some((inputs.start, phi.value()))
        })
    }
}
