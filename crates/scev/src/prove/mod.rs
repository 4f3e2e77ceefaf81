//! Is a truth value known at a place? The dominating branches and assumptions, the loops' counts, and induction over
//! the loops' phis give facts over the integers.

mod atoms;
mod guards;
mod induction;
mod reading;
mod signs;

use phinery_analysis::Loop;
use phinery_ir::{Block, Edge, Flags, IntPredicate, Opcode, Value, max_value};

pub(crate) use self::guards::Guard;
use self::guards::NEAR_GUARD_DISTANCE;
pub(crate) use self::reading::Side;
use crate::Evolution;
use crate::expr::{Expr, Exprs, Node};
use crate::linear::{Atom, Linear, Search};

/// How many sums one proof may try.
const MAX_STEPS: u32 = 60;
/// With so many facts, no more comparisons are taken apart.
const MAX_FACTS: usize = 64;
/// How many edges into a block are considered one by one.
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

/// What is known at one place.
#[derive(Clone)]
pub(crate) struct Known {
    block: Block,
    /// Sums that are not negative.
    pub facts: Vec<Linear>,
    /// Truth values that hold.
    truths: Vec<Expr>,
    /// The atoms whose own facts are among `facts`.
    explained: Vec<Atom>,
    /// The numbers whose two readings are known to be equal.
    linked: Vec<Expr>,
    /// The terms that are read without a sign, even in a sum that has one.
    distances: Vec<Expr>,
    /// An induction proof relies on no other, so that none depends on which came first.
    uses_lemmas: bool,
}

impl Known {
    fn nothing(block: Block, uses_lemmas: bool) -> Self {
        Self {
            block,
            facts: Vec::new(),
            truths: Vec::new(),
            explained: Vec::new(),
            linked: Vec::new(),
            distances: Vec::new(),
            uses_lemmas,
        }
    }

    fn add(&mut self, facts: impl IntoIterator<Item = Linear>) {
        for fact in facts {
            if !self.facts.contains(&fact) {
                self.facts.push(fact);
            }
        }
    }

    /// Remembers a truth value without taking it apart.
    pub fn note(&mut self, truth: Expr) {
        self.truths.push(truth);
    }

    /// The answer, if this very truth value or its opposite has been learnt.
    pub fn truth_of(&self, exprs: &mut Exprs<'_>, condition: Expr) -> Option<bool> {
        if self.truths.contains(&condition) {
            Some(true)
        } else {
            self.truths.contains(&exprs.not(condition)).then_some(false)
        }
    }

    /// For an inequality, the comparisons that are known of two sides as far apart as its own.
    pub fn alike(&self, exprs: &mut Exprs<'_>, test: Expr) -> Vec<(IntPredicate, Expr, Expr)> {
        let Node::Compare(IntPredicate::Ne, a, b) = *exprs.node(test) else { return Vec::new() };
        let distances = [exprs.sub(a, b), exprs.sub(b, a)];
        let alike = self.truths.iter().filter_map(|&truth| match *exprs.node(truth) {
            Node::Compare(predicate, c, d) => distances.contains(&exprs.sub(c, d)).then_some((predicate, c, d)),
            _ => None,
        });
        alike.collect()
    }

    /// A stride may be more than half of the numbers, and still take a signed counter forwards.
    pub fn read_as_distance(&mut self, exprs: &Exprs<'_>, stride: Expr) {
        match exprs.node(stride) {
            Node::Sum(_, terms) => self.distances.extend(terms.iter().map(|term| term.1)),
            _ => self.distances.push(stride),
        }
    }
}

impl Evolution<'_, '_> {
    /// Does `condition` hold at `place`, unless it is poison?
    pub fn is_known(&mut self, condition: Expr, place: Place) -> bool {
        if let Some(truth) = self.exprs.as_constant(condition) {
            return truth == 1;
        }
        if let Some(parts) = self.exprs.conjuncts(condition) {
            return parts.into_iter().all(|part| self.is_known(part, place));
        }
        let mut known = self.known_at(place, self.exprs.subjects(condition), true);
        self.learn_signed_lemmas(&mut known, condition);
        self.follows(&mut known, condition) || self.holds_by_induction(condition, place)
    }

    /// A cheap test that rules out the comparisons of which one side is read from memory anew in each iteration.
    pub fn may_be_provable(&mut self, condition: Expr) -> bool {
        if let Some(parts) = self.exprs.conjuncts(condition) {
            return parts.into_iter().all(|part| self.may_be_provable(part));
        }
        let is_loaded = |expr| match *self.exprs.node(expr) {
            Node::Unknown(value, Some(home)) => {
                self.forest.innermost(home).is_some() && !matches!(self.body.op(value), Opcode::Phi | Opcode::And)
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
        let Some((op, a, b)) = self.as_sum(value, place) else { return self.of_in(value, place.block()) };
        let flags = self.flags_at(value, place);
        Some(self.exprs.flagged(op, flags, a, b))
    }

    /// An instruction's flags, and for `add` and `sub` also those that what is known at `place` allows.
    pub fn flags_at(&mut self, value: Value, place: Place) -> Flags {
        let mut flags = self.body[value].flags;
        let Some((op, a, b)) = self.as_sum(value, place) else { return flags };
        let mut known = self.known_at(place, self.exprs.subjects(a).with(self.exprs.subjects(b)), true);
        let width = self.exprs.width(a);
        for (flag, signed) in [(Flags::NUW, false), (Flags::NSW, true)] {
            let left = self.exact(&mut known, a, signed);
            let right = self.exact(&mut known, b, signed);
            let sum = left.plus(if op == Opcode::Add { 1 } else { -1 }, &right);
            if sum.is_some_and(|sum| self.fits(&known, &sum, width, signed, Side::Exact)) {
                flags |= flag;
            }
        }
        flags
    }

    /// The operation and the operands of an `add` or a `sub` that the prover can read at `place`.
    fn as_sum(&mut self, value: Value, place: Place) -> Option<(Opcode, Expr, Expr)> {
        let row = Some(&self.body[value]).filter(|row| matches!(row.op, Opcode::Add | Opcode::Sub))?;
        let expr = self.of_in(value, place.block())?;
        if self.exprs.width(expr) > 64 || matches!(self.exprs.node(expr), Node::Unknown(..)) {
            return None;
        }
        Some((row.op, self.of_in(row.first(), place.block())?, self.of_in(row.second(), place.block())?))
    }

    /// Adds that `condition` holds.
    pub(crate) fn learn(&mut self, known: &mut Known, condition: Expr) {
        known.truths.push(condition);
        if let Some(parts) = self.exprs.conjuncts(condition) {
            return parts.into_iter().for_each(|part| self.learn(known, part));
        }
        let Node::Compare(predicate, a, b) = *self.exprs.node(condition) else { return };
        let signed = predicate.is_signed();
        let width = self.exprs.width(a);
        if known.facts.len() >= MAX_FACTS || width > 64 && signed {
            return;
        }
        // The fact stays true if its lower side is read too low, and its higher side too high.
        let low = self.reading(known, a, signed, Side::Below);
        let high = self.reading(known, b, signed, Side::Above);
        match predicate {
            IntPredicate::Eq => {
                let above = self.reading(known, a, false, Side::Above);
                let below = self.reading(known, b, false, Side::Below);
                known.add(high.excess_over(&low, 0).into_iter().chain(above.excess_over(&below, 0)));
            }
            IntPredicate::Ne => {
                let top = max_value(width, true);
                let is_at_end = self.exprs.as_constant(b).is_some_and(|bits| bits == top || bits == top + 1);
                let has_signed_order = is_at_end || [a, b].iter().any(|&side| self.has_signed_facts(known, side));
                self.learn_apart(known, a, b, false);
                if has_signed_order && width <= 64 {
                    self.learn_apart(known, a, b, true);
                }
            }
            _ => {
                known.add(high.excess_over(&low, (!predicate.holds_when_equal()).into()));
                self.learn_range(known, predicate, a, b);
            }
        }
    }

    /// Different numbers have different sums, so one that is no smaller is larger.
    fn learn_apart(&mut self, known: &mut Known, a: Expr, b: Expr, signed: bool) {
        let a = self.read(known, a, signed);
        let b = self.read(known, b, signed);
        let is_ordered = |(more, less): &(&Linear, &Linear)| {
            more.excess_over(less, 0).is_some_and(|excess| self.is_non_negative(known, &excess))
        };
        let order = [(&a, &b), (&b, &a)].into_iter().find(is_ordered);
        known.add(order.and_then(|(more, less)| more.excess_over(less, 1)));
    }

    /// Does `condition` hold wherever `known` does, unless it is poison?
    pub(crate) fn follows(&mut self, known: &mut Known, condition: Expr) -> bool {
        if self.exprs.is_true(condition) || known.truths.contains(&condition) {
            return true;
        }
        if let Some(parts) = self.exprs.conjuncts(condition) {
            return parts.into_iter().all(|part| self.follows(known, part));
        }
        let opposite = self.exprs.not(condition);
        if let Some(parts) = self.exprs.conjuncts(opposite) {
            // One half of an `or` only has to hold if the other does not.
            let cases = [(parts[0], parts[1]), (parts[1], parts[0])];
            return cases.into_iter().any(|(other_fails, fails)| {
                let holds = self.exprs.not(fails);
                let mut known = known.clone();
                self.learn(&mut known, other_fails);
                self.follows(&mut known, holds)
            });
        }
        let Node::Compare(predicate, a, b) = *self.exprs.node(condition) else { return false };
        if matches!(predicate, IntPredicate::Ule | IntPredicate::Sle) {
            let strict = predicate.inverse().swapped();
            let is_stricter = |&truth: &Expr| *self.exprs.node(truth) == Node::Compare(strict, a, b);
            if known.truths.iter().any(is_stricter) {
                return true;
            }
        }
        let may_be_signed = predicate == IntPredicate::Ne && self.has_signed_facts(known, condition);
        let mut is_below = |a, b, gap, signed| {
            // A goal is read the other way round from a fact.
            let low = self.reading(known, a, signed, Side::Above);
            let high = self.reading(known, b, signed, Side::Below);
            high.excess_over(&low, gap).is_some_and(|excess| self.is_non_negative(known, &excess))
        };
        match predicate {
            IntPredicate::Eq => is_below(a, b, 0, false) && is_below(b, a, 0, false),
            IntPredicate::Ne => {
                let mut differ = |signed| is_below(a, b, 1, signed) || is_below(b, a, 1, signed);
                differ(false) || may_be_signed && differ(true)
            }
            _ => is_below(a, b, (!predicate.holds_when_equal()).into(), predicate.is_signed()),
        }
    }

    pub(crate) fn is_non_negative(&self, known: &Known, goal: &Linear) -> bool {
        Search::new(&known.facts, &self.exprs, MAX_STEPS).proves(goal)
    }

    /// Does an invariant condition hold whenever the loop is entered?
    pub fn is_known_on_entry(&mut self, condition: Expr, id: Loop) -> bool {
        if let Some(truth) = self.exprs.as_constant(condition) {
            return truth == 1;
        }
        self.entry_edges(id).enumerate().all(|(count, edge)| count < MAX_CASES && self.is_known_on(condition, edge))
    }

    /// The nearest guards are asked first, since reading the others takes many times as long.
    fn is_known_on(&mut self, condition: Expr, edge: Edge) -> bool {
        let subjects = self.exprs.subjects(condition);
        let mut near = self.known_within(NEAR_GUARD_DISTANCE, Place::On(edge), subjects, false);
        self.follows(&mut near, condition) || {
            let mut all = self.known_at(Place::On(edge), subjects, false);
            self.follows(&mut all, condition)
        }
    }
}
