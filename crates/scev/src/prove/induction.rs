//! Proves bounds on a phi that is no recurrence: they hold at first, and each way round the loop keeps them.

use phinery_analysis::Loop;
use phinery_ir::{Edge, IntPredicate, Opcode, Value};

use super::{Known, MAX_CASES, Place};
use crate::Evolution;
use crate::expr::{Expr, Node, Subjects};
use crate::linear::{Atom, Linear};

/// How many phis and selects deep an induction step is taken apart.
const MAX_CASE_DEPTH: u32 = 3;

/// An induction step: `later`, with a phi's next value for `now`, is to follow from `claim`.
struct Step<'a> {
    id: Loop,
    claim: &'a Linear,
    later: &'a Linear,
    now: Atom,
}

impl Evolution<'_, '_> {
    /// For a phi that is no recurrence: does it never rise, never fall, or rise by one at most?
    pub(super) fn lemmas_about(&mut self, value: Value) -> Vec<Linear> {
        let Some((id, start, _)) =
            self.body.as_inst(value).and_then(|phi| self.loop_inputs(phi)).filter(|_| self.body.ty(value).is_int())
        else {
            return Vec::new();
        };
        if let Some(known) = self.lemmas.get(&value) {
            return known.clone();
        }
        let header = self.forest.header(id);
        let now = self.unknown(value);
        let mut known = Known::nothing(header, false);
        let Some(start) = self.of_in(start, header).map(|start| self.exact(&mut known, start, false)) else {
            return Vec::new();
        };
        let now = Linear::atom(Atom::Unsigned(now));
        let slack = start.excess_over(&now, 0);
        let paced = slack.clone().and_then(|slack| slack.plus(1, &Linear::atom(Atom::Iteration(id))));
        let mut proved = [slack, paced].into_iter().flatten().filter(|claim| self.is_preserved(value, id, claim));
        let lemmas: Vec<Linear> = proved.next().into_iter().collect();
        self.lemmas.insert(value, lemmas.clone());
        lemmas
    }

    /// `phi < bound` holds everywhere in a loop if it does at first, and each iteration keeps it so.
    pub(super) fn holds_by_induction(&mut self, condition: Expr, place: Place) -> bool {
        let Node::Compare(predicate @ (IntPredicate::Ult | IntPredicate::Ule), now, bound) =
            *self.exprs.node(condition)
        else {
            return false;
        };
        let Node::Unknown(value, _) = *self.exprs.node(now) else { return false };
        let Some((id, start, _)) = self.body.as_inst(value).and_then(|phi| self.loop_inputs(phi)) else { return false };
        if !self.forest.contains(id, place.block()) || !self.exprs.is_invariant(bound, id) || self.exprs.width(now) > 64
        {
            return false;
        }
        let header = self.forest.header(id);
        let mut known = self.known_at(Place::In(header), self.exprs.subjects(condition), false);
        let holds_at_first = self.of_in(start, header).is_some_and(|start| {
            let at_first = self.exprs.compare(predicate, start, bound);
            self.is_known_on_entry(at_first, id)
        });
        let limit = self.exact(&mut known, bound, false);
        let is_steady = limit.atoms().all(|atom| self.is_steady_atom(atom, id));
        let claim = limit.excess_over(&Linear::atom(Atom::Unsigned(now)), (predicate == IntPredicate::Ult).into());
        holds_at_first && is_steady && claim.is_some_and(|claim| self.is_preserved(value, id, &claim))
    }

    pub(crate) fn is_steady_atom(&self, atom: Atom, id: Loop) -> bool {
        match atom {
            Atom::Iteration(of) => of != id && self.forest.encloses(of, id),
            Atom::Unsigned(expr) | Atom::Signed(expr) => self.exprs.is_invariant(expr, id),
        }
    }

    /// If `claim` holds of a phi in one iteration, does it in the next?
    fn is_preserved(&mut self, phi: Value, id: Loop, claim: &Linear) -> bool {
        let body = self.body;
        let now = Atom::Unsigned(self.unknown(phi));
        let later = Linear::atom(Atom::Iteration(id))
            .plus(1, &Linear::number(1))
            .and_then(|next| claim.substitute(Atom::Iteration(id), &next));
        let (Some(later), Some(phi)) = (later, body.as_inst(phi)) else { return false };
        self.back_edges(id).count() <= MAX_CASES
            && self.back_edges(id).all(|edge| {
                let known = self.known_given(edge, claim);
                self.holds_in_each_case(
                    known,
                    body.incoming(phi, edge),
                    &Step { id, claim, later: &later, now },
                    MAX_CASE_DEPTH,
                )
            })
    }

    fn known_given(&mut self, edge: Edge, claim: &Linear) -> Known {
        let mut known = self.known_at(Place::On(edge), Subjects::ALL, false);
        known.facts.push(claim.clone());
        claim.atoms().for_each(|atom| self.explain(&mut known, atom));
        known
    }

    fn holds_in_each_case(&mut self, mut known: Known, next: Value, step: &Step<'_>, depth: u32) -> bool {
        let body = self.body;
        let row = &self.body[next];
        let Some(value) = self.of_in(next, known.block).map(|next| self.exact(&mut known, next, false)) else {
            return false;
        };
        if step.later.substitute(step.now, &value).is_some_and(|goal| self.is_non_negative(&known, &goal)) {
            return true;
        }
        let Some(home) = body.home(next).filter(|&home| {
            depth > 0 && self.forest.innermost(home) == Some(step.id) && !self.forest.is_in_irreducible_region(home)
        }) else {
            return false;
        };
        match row.op {
            Opcode::Select => [(true, row.second()), (false, row.third())].into_iter().all(|(truth, arm)| {
                let mut known = known.clone();
                let condition = self.of_in(row.first(), home);
                condition
                    .map(|condition| if truth { condition } else { self.exprs.not(condition) })
                    .into_iter()
                    .for_each(|condition| self.learn(&mut known, condition));
                self.holds_in_each_case(known, arm, step, depth - 1)
            }),
            Opcode::Phi if home != self.forest.header(step.id) && body.preds(home).len() <= MAX_CASES => {
                body.preds(home).iter().zip(body.operands_of(row)).all(|(&edge, &input)| {
                    let known = self.known_given(edge, step.claim);
                    self.holds_in_each_case(known, input, step, depth - 1)
                })
            }
            _ => false,
        }
    }
}
