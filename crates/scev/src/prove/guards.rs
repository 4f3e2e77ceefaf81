//! Gathers what is known at a place, from the branches, assumptions and loop tests that dominate it.

use phinery_analysis::Loop;
use phinery_ir::{Edge, IntPredicate, Intrinsic, Opcode, Value};

use super::{Known, MAX_CASES, Place};
use crate::Evolution;
use crate::expr::{Expr, Subjects};

/// How many dominators are searched for conditions.
const MAX_GUARD_DISTANCE: usize = 40;
/// How many are searched at first, where the answer is usually a loop's own guard.
pub(super) const NEAR_GUARD_DISTANCE: usize = 3;
/// How many of those are used, and through how many of them they may be tied to the question.
const MAX_GUARDS: usize = 12;
const MAX_RELEVANCE_STEPS: usize = 3;
/// How many instructions of each are searched for assumptions.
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
        let relevant = guards.into_iter().zip(is_relevant).filter(|each| each.1).map(|(guard, _)| guard);
        let key = (place.block(), uses_lemmas, relevant.take(MAX_GUARDS).collect::<Vec<_>>());
        if let Some(known) = self.gathered.get(&key) {
            return known.clone();
        }
        let mut known = Known::nothing(place.block(), uses_lemmas);
        for &guard in key.2.iter().rev() {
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
                guards.extend(self.of_in(body.operands(call)[1], block).map(Guard::Condition));
            }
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
        for phi in body.phis(header).take(crate::MAX_PHIS) {
            let start = self.loop_inputs(phi).and_then(|(_, start, _)| self.of_in(start, header));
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
        let Some(test) =
            (branch.op == Opcode::Branch).then(|| &body[branch.first()]).filter(|test| test.op == Opcode::ICmp)
        else {
            return;
        };
        let predicate = if back.index == 0 { test.int_predicate() } else { test.int_predicate().inverse() };
        let mut sides = |next: Value| {
            let carrier = body.phis(header).take(crate::MAX_PHIS).find_map(|phi| {
                self.loop_inputs(phi).filter(|inputs| inputs.2 == next).map(|inputs| (inputs.1, phi.value()))
            });
            let is_fixed = body.home(next).is_none_or(|home| !self.forest.contains(id, home));
            let (start, now) = if is_fixed { (next, next) } else { carrier? };
            Some((self.of_in(start, entry.from)?, self.of_in(now, header)?))
        };
        if let Some((a, b)) = sides(test.first()).zip(sides(test.second())) {
            let at_first = self.exprs.compare(predicate, a.0, b.0);
            let now = self.exprs.compare(predicate, a.1, b.1);
            if self.follows(known, at_first) {
                self.learn(known, now);
            }
        }
    }
}
