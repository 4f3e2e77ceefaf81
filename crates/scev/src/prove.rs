//! Is a truth value known at a place? The dominating branches and assumptions, the loops' counts, and induction over
//! the loops' phis give facts over the integers.
//!
//! An expression wraps, and the sum that reads it over the integers does not. They are equal if the sum lies in the
//! expression's range, so each use of one for the other proves that first, on the side where it matters.

use phinery_analysis::Loop;
use phinery_ir::{Block, Edge, Flags, IntPredicate, Intrinsic, Opcode, Value, sign_extend};

use crate::Evolution;
use crate::expr::{Expr, Extreme, Node, Subjects};
use crate::linear::{Atom, Linear, Search};

/// How many dominators are searched for conditions.
const MAX_GUARD_DISTANCE: usize = 40;
/// How many of those are used, and through how many of them they may be tied to the question.
const MAX_GUARDS: usize = 12;
const MAX_RELEVANCE_STEPS: usize = 3;
/// A longer sum is not taken apart.
const MAX_TERMS: usize = 6;
/// How many sums one proof may try.
const MAX_STEPS: u32 = 60;
const MAX_FACTS: usize = 64;
/// How many phis and selects deep an induction step is taken apart.
const MAX_CASE_DEPTH: u32 = 3;
const MAX_CASES: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// The end of a block, before its terminator.
    In(Block),
    /// Just after an edge is taken, and before the phis at its end.
    On(Edge),
}

impl Place {
    fn block(self) -> Block {
        match self {
            Self::In(block) | Self::On(Edge { from: block, .. }) => block,
        }
    }
}

#[derive(Clone, Copy)]
enum Guard {
    Condition(Expr),
    /// The loop was entered along this edge, and has passed its own test in each earlier iteration.
    LoopTest(Loop, Edge),
}

/// What is known at one place.
#[derive(Clone)]
pub(crate) struct Known {
    block: Block,
    pub facts: Vec<Linear>,
    truths: Vec<Expr>,
    /// The atoms whose own facts are among `facts`.
    explained: Vec<Atom>,
    /// An induction proof relies on no other, so that none depends on which came first.
    uses_lemmas: bool,
}

impl Evolution<'_, '_> {
    /// Does `condition` hold at `place`, unless it is poison?
    pub fn is_known(&mut self, condition: Expr, place: Place) -> bool {
        match self.exprs.as_constant(condition) {
            Some(truth) => truth == 1,
            None => {
                let mut known = self.known_at(place, self.exprs.subjects(condition), true);
                self.follows(&mut known, condition) || self.holds_by_induction(condition, place)
            }
        }
    }

    /// A cheap test that rules out the comparisons of which one side is read from memory anew in each iteration.
    pub fn may_be_provable(&self, condition: Expr) -> bool {
        let is_loaded = |expr| match *self.exprs.node(expr) {
            Node::Unknown(value, Some(home)) => {
                self.forest.innermost(home).is_some() && self.body.op(value) != Opcode::Phi
            }
            _ => false,
        };
        matches!(*self.exprs.node(condition), Node::Compare(predicate, a, _) if !predicate.is_equality() && !is_loaded(a))
    }

    /// Does `conclusion` hold at `place` whenever `premise` does?
    pub fn implies(&mut self, premise: Expr, conclusion: Expr, place: Place) -> bool {
        let mut known = self.known_at(place, self.exprs.subjects(premise).with(self.exprs.subjects(conclusion)), true);
        self.learn(&mut known, premise);
        self.follows(&mut known, conclusion)
    }

    /// The expression of a value with the flags that what is known at `place` allows.
    pub fn of_at(&mut self, value: Value, place: Place) -> Option<Expr> {
        let (expr, row) = (self.of_in(value, place.block())?, &self.body[value]);
        if !matches!(row.op, Opcode::Add | Opcode::Sub)
            || self.exprs.width(expr) > 64
            || matches!(self.exprs.node(expr), Node::Unknown(..))
        {
            return Some(expr);
        }
        let (a, b) = (self.of_in(row.first(), place.block())?, self.of_in(row.second(), place.block())?);
        let (mut known, mut flags, width) = (
            self.known_at(place, self.exprs.subjects(a).with(self.exprs.subjects(b)), true),
            row.flags,
            self.exprs.width(expr),
        );
        for (flag, signed) in [(Flags::NUW, false), (Flags::NSW, true)] {
            let (left, right) = (self.exact(&mut known, a, signed), self.exact(&mut known, b, signed));
            let sum = left.plus(if row.op == Opcode::Add { 1 } else { -1 }, &right);
            if sum.is_some_and(|sum| self.fits(&known, &sum, width, signed, [true; 2])) {
                flags |= flag;
            }
        }
        Some(self.exprs.flagged(row.op, flags, a, b))
    }

    /// What is known at `place` that may bear on `subjects`.
    pub(crate) fn known_at(&mut self, place: Place, mut subjects: Subjects, uses_lemmas: bool) -> Known {
        let mut known =
            Known { block: place.block(), facts: Vec::new(), truths: Vec::new(), explained: Vec::new(), uses_lemmas };
        let guards = self.guards(place);
        let mut is_relevant = vec![false; guards.len()];
        for _ in 0..MAX_RELEVANCE_STEPS {
            let earlier = subjects;
            for (&guard, is_relevant) in guards.iter().zip(&mut is_relevant) {
                let own = match guard {
                    Guard::Condition(condition) => self.exprs.subjects(condition),
                    Guard::LoopTest(id, _) => self.subjects_of_tests(id),
                };
                if own.meet(earlier) {
                    (subjects, *is_relevant) = (subjects.with(own), true);
                }
            }
        }
        let nearest: Vec<_> = guards.into_iter().zip(is_relevant).filter(|each| each.1).take(MAX_GUARDS).collect();
        for (guard, _) in nearest.into_iter().rev() {
            match guard {
                Guard::Condition(condition) => self.learn(&mut known, condition),
                Guard::LoopTest(id, entry) => self.learn_loop_test(&mut known, id, entry),
            }
        }
        known
    }

    /// What the ways to `place` have in common, nearest first.
    fn guards(&mut self, place: Place) -> Vec<Guard> {
        let (body, tree, mut guards) = (self.body, self.tree, Vec::new());
        if let Place::On(edge) = place {
            guards.extend(self.edge_condition(edge).map(Guard::Condition));
        }
        for block in std::iter::successors(Some(place.block()), |&block| tree.idom(block)).take(MAX_GUARD_DISTANCE) {
            for &call in
                body.insts(block).iter().take(256).rev().filter(|&&inst| body[inst].intrinsic() == Intrinsic::Assume)
            {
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
        let (body, header, mut subjects) = (self.body, self.forest.header(id), Subjects::of_loop(id));
        for phi in body.phis(header).take(crate::MAX_PHIS) {
            let start = self.loop_inputs(phi).and_then(|(_, start, _)| self.of_in(start, header));
            subjects = start.map_or(subjects, |start| subjects.with(self.exprs.subjects(start)));
        }
        for &back in body.preds(header).iter().filter(|edge| self.forest.contains(id, edge.from)).take(MAX_CASES) {
            let back = body.only_pred(back.from).filter(|_| body.succs(back.from).len() == 1).unwrap_or(back);
            subjects = self.edge_condition(back).map_or(subjects, |test| subjects.with(self.exprs.subjects(test)));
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
        let (body, header) = (self.body, self.forest.header(id));
        let &[first, second] = body.preds(header) else { return };
        let back = if first == entry { second } else { first };
        let back = body.only_pred(back.from).filter(|_| body.succs(back.from).len() == 1).unwrap_or(back);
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
            let (at_first, now) = (self.exprs.compare(predicate, a.0, b.0), self.exprs.compare(predicate, a.1, b.1));
            if self.follows(known, at_first) {
                self.learn(known, now);
            }
        }
    }

    pub(crate) fn learn(&mut self, known: &mut Known, condition: Expr) {
        known.truths.push(condition);
        if let Some(parts) = self.exprs.conjuncts(condition) {
            return parts.into_iter().for_each(|part| self.learn(known, part));
        }
        let Node::Compare(predicate, a, b) = *self.exprs.node(condition) else { return };
        let (signed, width) = (predicate.is_signed(), self.exprs.width(a));
        if known.facts.len() >= MAX_FACTS || width > 64 && signed {
            return;
        }
        let (low, high) =
            (self.reading(known, a, signed, [false, true]), self.reading(known, b, signed, [true, false]));
        match predicate {
            IntPredicate::Eq => {
                let (above, below) =
                    (self.reading(known, a, false, [true, false]), self.reading(known, b, false, [false, true]));
                known.facts.extend(high.excess_over(&low, 0).into_iter().chain(above.excess_over(&below, 0)));
            }
            // Different numbers have different sums, so one that is no smaller is larger.
            IntPredicate::Ne => {
                let (a, b) = (self.read(known, a, false), self.read(known, b, false));
                let is_ordered = |(more, less): &(&Linear, &Linear)| {
                    more.excess_over(less, 0).is_some_and(|excess| self.is_non_negative(known, &excess))
                };
                let order = [(&a, &b), (&b, &a)].into_iter().find(is_ordered);
                known.facts.extend(order.and_then(|(more, less)| more.excess_over(less, 1)));
            }
            _ => known.facts.extend(high.excess_over(&low, (!predicate.holds_when_equal()).into())),
        }
    }

    pub(crate) fn follows(&mut self, known: &mut Known, condition: Expr) -> bool {
        if self.exprs.is_true(condition) || known.truths.contains(&condition) {
            return true;
        }
        if let Some(parts) = self.exprs.conjuncts(condition) {
            return parts.into_iter().all(|part| self.follows(known, part));
        }
        let opposite = self.exprs.not(condition);
        if let Some(parts) = self.exprs.conjuncts(opposite) {
            return parts.map(|part| self.exprs.not(part)).into_iter().any(|part| self.follows(known, part));
        }
        let Node::Compare(predicate, a, b) = *self.exprs.node(condition) else { return false };
        let mut is_below = |a, b, gap| {
            let signed = predicate.is_signed();
            let (low, high) =
                (self.reading(known, a, signed, [true, false]), self.reading(known, b, signed, [false, true]));
            high.excess_over(&low, gap).is_some_and(|excess| self.is_non_negative(known, &excess))
        };
        match predicate {
            IntPredicate::Eq => is_below(a, b, 0) && is_below(b, a, 0),
            IntPredicate::Ne => is_below(a, b, 1) || is_below(b, a, 1),
            _ => is_below(a, b, (!predicate.holds_when_equal()).into()),
        }
    }

    pub(crate) fn is_non_negative(&self, known: &Known, goal: &Linear) -> bool {
        Search { facts: &known.facts, exprs: &self.exprs, budget: MAX_STEPS }.proves(goal)
    }

    /// Is a sum at least the least number of a width, and at most the most, as far as `sides` asks?
    fn fits(&self, known: &Known, sum: &Linear, width: u32, signed: bool, sides: [bool; 2]) -> bool {
        // Twice 64 bits hold the product of two 64-bit numbers, whose bound an `i128` does not.
        let is_widened = width == 128
            && sum.constant == 0
            && matches!(sum.terms[..], [(1, monomial)] if monomial.atoms().all(|atom| matches!(atom.range(&self.exprs), (0.., ..=0xffff_ffff_ffff_ffff))));
        let (least, most) = match width {
            ..=126 => (-(i128::from(signed) << (width - 1)), (1 << (width - u32::from(signed))) - 1),
            _ => return !signed && is_widened,
        };
        let holds = |excess: Option<Linear>| excess.is_some_and(|excess| self.is_non_negative(known, &excess));
        (!sides[0] || holds(sum.excess_over(&Linear::number(least), 0)))
            && (!sides[1] || holds(Linear::number(most).excess_over(sum, 0)))
    }

    /// A sum that is at least the expression if the first of `sides` is set, and at most it if the second is.
    pub(crate) fn reading(&mut self, known: &mut Known, expr: Expr, signed: bool, sides: [bool; 2]) -> Linear {
        let (mut sum, width) = (self.read(known, expr, signed), self.exprs.width(expr));
        // A sum that is never positive, such as `-1 - x`, has wrapped once.
        let search = Search { facts: &[], exprs: &self.exprs, budget: 0 };
        if !signed
            && width <= 64
            && !sum.terms.is_empty()
            && Linear::default().excess_over(&sum, 0).is_some_and(|opposite| search.is_evident(&opposite))
            && matches!(self.exprs.node(self.exprs.plain(expr)), Node::Sum(..))
        {
            sum.constant += 1 << width;
        }
        let is_composite = matches!(
            self.exprs.node(self.exprs.plain(expr)),
            Node::Sum(..) | Node::Product(..) | Node::Recurrence { .. }
        );
        if !is_composite || self.fits(known, &sum, width, signed, sides) { sum } else { self.opaque(expr, signed) }
    }

    pub(crate) fn exact(&mut self, known: &mut Known, expr: Expr, signed: bool) -> Linear {
        self.reading(known, expr, signed, [true; 2])
    }

    fn opaque(&self, expr: Expr, signed: bool) -> Linear {
        let expr = self.exprs.plain(expr);
        let is_non_negative = self.exprs.facts(expr).is_some_and(|facts| facts.is_non_negative());
        Linear::atom(if signed && !is_non_negative { Atom::Signed(expr) } else { Atom::Unsigned(expr) })
    }

    /// A sum that is congruent to the expression, and equal to it unless that is a sum, a product or a recurrence.
    fn read(&mut self, known: &mut Known, expr: Expr, signed: bool) -> Linear {
        let (expr, width) = (self.exprs.plain(expr), self.exprs.width(expr));
        let part = |this: &mut Self, known: &mut Known, part| {
            this.exprs.as_signed(part).map_or_else(|| this.read(known, part, signed), Linear::number)
        };
        let sum = match self.exprs.node(expr).clone() {
            Node::Constant(bits) => {
                if signed { Some(sign_extend(bits, width)) } else { bits.try_into().ok() }.map(Linear::number)
            }
            Node::Sum(constant, terms) if terms.len() <= MAX_TERMS => {
                terms.into_iter().try_fold(Linear::number(sign_extend(constant, width)), |sum, (factor, term)| {
                    sum.plus(sign_extend(factor, width), &self.read(known, term, signed))
                })
            }
            Node::Product(a, b) => self.read(known, a, signed).times(&self.read(known, b, signed)),
            Node::Recurrence { id, start, step } if self.exprs.is_invariant(step, id) => {
                self.explain(known, Atom::Iteration(id));
                let travelled = part(self, known, step).times(&Linear::atom(Atom::Iteration(id)));
                travelled.and_then(|travelled| self.read(known, start, signed).plus(1, &travelled))
            }
            Node::Cast(Opcode::ZExt, inner) => Some(self.exact(known, inner, false)),
            Node::Cast(Opcode::SExt, inner) if signed => Some(self.exact(known, inner, true)),
            _ => None,
        };
        sum.unwrap_or_else(|| {
            let atom = self.opaque(expr, signed);
            atom.atoms().for_each(|atom| self.explain(known, atom));
            atom
        })
    }

    /// Adds the facts that an atom's own definition gives.
    fn explain(&mut self, known: &mut Known, atom: Atom) {
        if known.explained.contains(&atom) || known.facts.len() >= MAX_FACTS {
            return;
        }
        known.explained.push(atom);
        let (expr, signed, own) = match atom {
            Atom::Iteration(id) => return self.explain_iteration(known, id),
            Atom::Unsigned(expr) => (expr, false, Linear::atom(atom)),
            Atom::Signed(expr) => (expr, true, Linear::atom(atom)),
        };
        let facts = match *self.exprs.node(expr) {
            Node::Quotient(a, b) if !signed => {
                let (dividend, divisor) = (
                    self.exact(known, a, false),
                    self.exprs.as_constant(b).and_then(|divisor| i128::try_from(divisor).ok()),
                );
                let rest = dividend.plus(-divisor.unwrap_or(1), &own);
                let is_short =
                    divisor.zip(rest.as_ref()).and_then(|(divisor, rest)| Linear::number(divisor).excess_over(rest, 1));
                [rest, is_short]
            }
            Node::Remainder(a, b) if !signed => {
                let (dividend, divisor) = (self.exact(known, a, false), self.exact(known, b, false));
                let is_positive = divisor
                    .excess_over(&Linear::default(), 1)
                    .is_some_and(|excess| self.is_non_negative(known, &excess));
                [dividend.excess_over(&own, 0), divisor.excess_over(&own, is_positive.into())]
            }
            Node::Extreme(kind, a, b) if kind.predicate().is_signed() == signed => {
                let (a, b, is_min) = (
                    self.exact(known, a, signed),
                    self.exact(known, b, signed),
                    matches!(kind, Extreme::UMin | Extreme::SMin),
                );
                let beyond = |inner: &Linear, outer: &Linear| {
                    if is_min { inner.excess_over(outer, 0) } else { outer.excess_over(inner, 0) }
                };
                let is_chosen = |(one, other): &(&Linear, &Linear)| {
                    beyond(other, one).is_some_and(|excess| self.is_non_negative(known, &excess))
                };
                let chosen = [(&a, &b), (&b, &a)].into_iter().find(is_chosen).and_then(|(one, _)| beyond(&own, one));
                known.facts.extend(chosen);
                [beyond(&a, &own), beyond(&b, &own)]
            }
            Node::Unknown(value, _) if !signed && known.uses_lemmas => {
                let lemmas = self.lemmas_about(value);
                lemmas.iter().flat_map(Linear::atoms).for_each(|other| self.explain(known, other));
                return known.facts.extend(lemmas);
            }
            _ => return,
        };
        known.facts.extend(facts.into_iter().flatten());
    }

    /// No more back edges are taken than any exit that each iteration passes allows.
    fn explain_iteration(&mut self, known: &mut Known, id: Loop) {
        if !self.forest.contains(id, known.block) {
            return;
        }
        for limit in self.count(id).limits().take(4) {
            if self.exprs.is_true(limit.assumption) && self.exprs.is_true(limit.is_reached) {
                let most = self.reading(known, limit.count, false, [true, false]);
                known.facts.extend(most.excess_over(&Linear::atom(Atom::Iteration(id)), 0));
            }
        }
    }

    /// For a phi that is no recurrence: does it never rise, never fall, or rise by one at most?
    fn lemmas_about(&mut self, value: Value) -> Vec<Linear> {
        let Some((id, start, _)) =
            self.body.as_inst(value).and_then(|phi| self.loop_inputs(phi)).filter(|_| self.body.ty(value).is_int())
        else {
            return Vec::new();
        };
        if let Some(known) = self.lemmas.get(&value) {
            return known.clone();
        }
        let (header, now) = (self.forest.header(id), self.unknown(value));
        let mut known =
            Known { block: header, facts: Vec::new(), truths: Vec::new(), explained: Vec::new(), uses_lemmas: false };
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
    fn holds_by_induction(&mut self, condition: Expr, place: Place) -> bool {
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

    /// Does an invariant condition hold whenever the loop is entered?
    pub fn is_known_on_entry(&mut self, condition: Expr, id: Loop) -> bool {
        let (body, forest) = (self.body, self.forest);
        let mut entries =
            body.preds(forest.header(id)).iter().filter(|edge| !forest.contains(id, edge.from)).enumerate();
        self.exprs.as_constant(condition).map(|truth| truth == 1).unwrap_or_else(|| {
            entries.all(|(count, &edge)| {
                let mut known = self.known_at(Place::On(edge), self.exprs.subjects(condition), false);
                count < MAX_CASES && self.follows(&mut known, condition)
            })
        })
    }

    /// If `claim` holds of a phi in one iteration, does it in the next?
    fn is_preserved(&mut self, phi: Value, id: Loop, claim: &Linear) -> bool {
        let (body, header, now) = (self.body, self.forest.header(id), Atom::Unsigned(self.unknown(phi)));
        let later = Linear::atom(Atom::Iteration(id))
            .plus(1, &Linear::number(1))
            .and_then(|next| claim.substitute(Atom::Iteration(id), &next));
        let (Some(later), Some(phi)) = (later, body.as_inst(phi)) else { return false };
        let back_edges: Vec<Edge> =
            body.preds(header).iter().copied().filter(|edge| self.forest.contains(id, edge.from)).collect();
        back_edges.len() <= MAX_CASES
            && back_edges.into_iter().all(|edge| {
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
        let (body, row) = (self.body, &self.body[next]);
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
                let (mut known, condition) = (known.clone(), self.of_in(row.first(), home));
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

/// An induction step: `later`, with a phi's next value for `now`, is to follow from `claim`.
struct Step<'a> {
    id: Loop,
    claim: &'a Linear,
    later: &'a Linear,
    now: Atom,
}
