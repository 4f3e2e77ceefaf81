//! Proves bounds on a phi that is no recurrence: they hold at first, and each way round the loop keeps them.

use phinery_analysis::Loop;
use phinery_ir::{Block, Edge, Opcode, Value};

use super::{Known, MAX_CASES, Place};
use crate::Evolution;
use crate::expr::{Expr, Node, Subjects};
use crate::linear::{Atom, Linear};
use crate::loops::LoopInputs;

/// How many phis and selects deep an induction step is taken apart.
const MAX_CASE_DEPTH: u32 = 3;

/// An induction step: `later`, with a phi's next value for `now`, is to follow from what is `given`.
struct Step<'a> {
    id: Loop,
    given: &'a [&'a Linear],
    later: &'a Linear,
    now: Atom,
    signed: bool,
}

impl Evolution<'_, '_> {
    pub(super) fn learn_lemmas(&mut self, known: &mut Known, value: Value, signed: bool) {
        let lemmas = self.lemmas_about(value, signed);
        lemmas.iter().flat_map(Linear::atoms).for_each(|other| self.explain(known, other));
        known.add(lemmas);
    }

    /// Lemmas are dear, and most signed guards have no bearing, so those with a sign are only sought for a question.
    pub(crate) fn learn_signed_lemmas(&mut self, known: &mut Known, question: Expr) {
        if !matches!(*self.exprs.node(question), Node::Compare(predicate, ..) if predicate.is_signed()) {
            return;
        }
        let mut pending = vec![question];
        while let Some(expr) = pending.pop() {
            match *self.exprs.node(expr) {
                Node::Unknown(value, _) => self.learn_lemmas(known, value, true),
                ref node => pending.extend(node.operands()),
            }
        }
    }

    /// For a phi that is no recurrence: does it never rise, or rise by one at most? With a sign, does it never fall?
    fn lemmas_about(&mut self, value: Value, signed: bool) -> Vec<Linear> {
        let inputs = self.body.as_inst(value).and_then(|phi| self.loop_inputs(phi));
        let Some(LoopInputs { id, start, .. }) = inputs.filter(|_| self.body.ty(value).is_int()) else {
            return Vec::new();
        };
        if let Some(known) = self.lemmas.get(&(value, signed)) {
            return known.clone();
        }
        let header = self.forest.header(id);
        let now = self.unknown(value);
        let mut known = Known::nothing(header, false);
        let Some(start) = self.of_in(start, header).map(|start| self.exact(&mut known, start, signed)) else {
            return Vec::new();
        };
        let now = Linear::atom(self.atom_of(now, signed));
        let slack = start.excess_over(&now, 0);
        let paced = slack.clone().and_then(|slack| slack.plus(1, &Linear::atom(Atom::Iteration(id))));
        let upper = [slack, paced].into_iter().flatten().find(|claim| self.is_preserved(value, signed, id, claim));
        // The upper bound is what keeps a step from wrapping.
        let rise = now.excess_over(&start, 0).filter(|_| signed);
        let lower = rise.filter(|claim| self.is_preserved_given(value, signed, id, claim, upper.as_ref()));
        let lemmas: Vec<Linear> = upper.into_iter().chain(lower).collect();
        self.lemmas.insert((value, signed), lemmas.clone());
        lemmas
    }

    /// A bound on a phi holds everywhere in a loop if it does at first, and each iteration keeps it so.
    pub(super) fn holds_by_induction(&mut self, condition: Expr, place: Place) -> bool {
        let Node::Compare(predicate, low, high) = *self.exprs.node(condition) else { return false };
        let carried = |now: Expr, bound: Expr| {
            let Node::Unknown(value, _) = *self.exprs.node(now) else { return None };
            let LoopInputs { id, start, .. } = self.loop_inputs(self.body.as_inst(value)?)?;
            let is_in_reach = self.forest.contains(id, place.block()) && self.exprs.is_invariant(bound, id);
            is_in_reach.then_some((value, id, start))
        };
        let Some((value, id, start)) = carried(low, high).or_else(|| carried(high, low)) else { return false };
        if predicate.is_equality() || self.exprs.width(low) > 64 {
            return false;
        }
        let signed = predicate.is_signed();
        let now = self.unknown(value);
        let header = self.forest.header(id);
        let mut known = self.known_at(Place::In(header), self.exprs.subjects(condition), false);
        let holds_at_first = self.of_in(start, header).is_some_and(|start| {
            let at_first = self.exprs.bind(condition, &[(now, start)]);
            self.is_known_on_entry(at_first, id)
        });
        let limit = self.exact(&mut known, if low == now { high } else { low }, signed);
        if !holds_at_first || !limit.atoms().all(|atom| self.is_steady_atom(atom, id)) {
            return false;
        }
        let own = Linear::atom(self.atom_of(now, signed));
        let gap = (!predicate.holds_when_equal()).into();
        let claim = if low == now { limit.excess_over(&own, gap) } else { own.excess_over(&limit, gap) };
        claim.is_some_and(|claim| self.is_preserved(value, signed, id, &claim))
    }

    pub(crate) fn is_steady_atom(&self, atom: Atom, id: Loop) -> bool {
        match atom {
            Atom::Iteration(of) => of != id && self.forest.encloses(of, id),
            Atom::Unsigned(expr) | Atom::Signed(expr) => self.exprs.is_invariant(expr, id),
        }
    }

    /// If `claim` holds of a phi in one iteration, does it in the next?
    fn is_preserved(&mut self, phi: Value, signed: bool, id: Loop, claim: &Linear) -> bool {
        self.is_preserved_given(phi, signed, id, claim, None)
    }

    /// The same, with the help of a `lemma` that holds in every iteration.
    fn is_preserved_given(
        &mut self,
        phi: Value,
        signed: bool,
        id: Loop,
        claim: &Linear,
        lemma: Option<&Linear>,
    ) -> bool {
        let body = self.body;
        let unknown = self.unknown(phi);
        let now = self.atom_of(unknown, signed);
        let given: Vec<&Linear> = lemma.into_iter().chain([claim]).collect();
        let later = Linear::atom(Atom::Iteration(id))
            .plus(1, &Linear::number(1))
            .and_then(|next| claim.substitute(Atom::Iteration(id), &next));
        let (Some(later), Some(phi)) = (later, body.as_inst(phi)) else { return false };
        let step = Step { id, given: &given, later: &later, now, signed };
        self.back_edges(id).count() <= MAX_CASES
            && self.back_edges(id).all(|edge| {
                let known = self.known_given(edge, &given);
                self.holds_in_each_case(known, body.incoming(phi, edge), &step, MAX_CASE_DEPTH)
            })
    }

    /// What is known on an edge, with the hypotheses of an induction.
    fn known_given(&mut self, edge: Edge, given: &[&Linear]) -> Known {
        let cached = self.on_edges.get(&edge).cloned();
        let mut known = cached.unwrap_or_else(|| {
            let known = self.known_at(Place::On(edge), Subjects::ALL, false);
            self.on_edges.insert(edge, known.clone());
            known
        });
        for &claim in given {
            known.facts.push(claim.clone());
            claim.atoms().for_each(|atom| self.explain(&mut known, atom));
        }
        known
    }

    /// Does the step hold with `next` for the phi: as it stands, or for each value that it may be chosen from?
    fn holds_in_each_case(&mut self, mut known: Known, next: Value, step: &Step<'_>, depth: u32) -> bool {
        let body = self.body;
        let row = &self.body[next];
        let Some(value) = self.of_in(next, known.block).map(|next| self.exact(&mut known, next, step.signed)) else {
            return false;
        };
        if step.later.substitute(step.now, &value).is_some_and(|goal| self.is_non_negative(&known, &goal)) {
            return true;
        }
        // A choice that is made several times in one iteration may go each way in turn.
        let runs_once =
            |&home: &Block| self.forest.innermost(home) == Some(step.id) && !self.forest.is_in_irreducible_region(home);
        let Some(home) = body.home(next).filter(|home| depth > 0 && runs_once(home)) else { return false };
        match row.op {
            Opcode::Select => [(true, row.second()), (false, row.third())].into_iter().all(|(truth, arm)| {
                let mut known = known.clone();
                if let Some(condition) = self.of_in(row.first(), home) {
                    let holds = if truth { condition } else { self.exprs.not(condition) };
                    self.learn(&mut known, holds);
                }
                self.holds_in_each_case(known, arm, step, depth - 1)
            }),
            Opcode::Phi if home != self.forest.header(step.id) && body.preds(home).len() <= MAX_CASES => {
                body.preds(home).iter().zip(body.operands_of(row)).all(|(&edge, &input)| {
                    let known = self.known_given(edge, step.given);
                    self.holds_in_each_case(known, input, step, depth - 1)
                })
            }
            _ => false,
        }
    }
}
