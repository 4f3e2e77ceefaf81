//! Solves a machine whose iterations are all alike: each variable gets a form, and each test a limit.

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, max_value};

use super::{Machine, State};
use crate::Evolution;
use crate::count::{Limit, Variable};
use crate::expr::{Expr, Exprs, Node};
use crate::signedness::at_most;

pub(super) struct Steady {
    forms: Forms,
    pub count: Expr,
    /// If this is false, nothing is known.
    pub predicate: Expr,
}

struct Forms {
    /// The variables that are invariants or recurrences.
    added: State,
    /// The rest, with those forms in their steps.
    others: Vec<Variable>,
    /// Those of them that are not known to start where their progress needs them to.
    irregular: Vec<Expr>,
}

impl Forms {
    fn of(exprs: &mut Exprs<'_>, machine: &Machine) -> Self {
        let id = machine.id;
        let mut added = State::new();
        let mut others = machine.variables.clone();
        // A step may be made of variables whose forms are only found later.
        loop {
            let before = added.len();
            others.retain_mut(|variable| {
                variable.next = exprs.bind(variable.next, &added);
                let form = sum_of_steps(exprs, *variable, id);
                added.extend(form.map(|form| (variable.symbol, form)));
                form.is_none()
            });
            if added.len() == before {
                return Self { added, others, irregular: Vec::new() };
            }
        }
    }
}

/// The form of a variable that adds an invariant, or a recurrence, in each iteration.
fn sum_of_steps(exprs: &mut Exprs<'_>, variable: Variable, id: Loop) -> Option<Expr> {
    if variable.next == variable.start {
        return Some(variable.start);
    }
    let step = exprs.difference(variable.next, variable.symbol);
    let is_regular = exprs.is_invariant(step, id) || exprs.as_recurrence(step, id).is_some();
    is_regular.then(|| exprs.recurrence(id, variable.start, step))
}

impl Steady {
    /// The variables that have a closed form after so many steps, which are no more than the count.
    pub fn state(&self, exprs: &mut Exprs<'_>, steps: Expr, id: Loop) -> State {
        let mut state = self.progressed(exprs, steps, id);
        // A variable that does not depend on itself holds what the iteration before has computed.
        let zero = exprs.constant(exprs.width(steps), 0);
        let is_first = exprs.compare(IntPredicate::Eq, steps, zero);
        let fewer = exprs.offset(steps, -1);
        let before = self.progressed(exprs, fewer, id);
        for variable in self.forms.others.iter().filter(|each| before.iter().all(|known| known.0 != each.symbol)) {
            let mut bindings = before.clone();
            exprs.collect_recurrences(variable.next, id, fewer, &mut bindings);
            let held = exprs.bind_all(variable.next, &bindings, id);
            state.extend(held.map(|held| (variable.symbol, exprs.select(is_first, variable.start, held))));
        }
        state
    }

    fn progressed(&self, exprs: &mut Exprs<'_>, steps: Expr, id: Loop) -> State {
        let mut state = State::new();
        for &(symbol, form) in &self.forms.added {
            state.extend(exprs.at_iteration(form, id, steps).map(|value| (symbol, value)));
        }
        for variable in self.forms.others.iter().filter(|each| !self.forms.irregular.contains(&each.symbol)) {
            state.extend(variable.after(exprs, steps, id).map(|value| (variable.symbol, value)));
        }
        state
    }
}

impl Exprs<'_> {
    /// Adds each of the loop's recurrences in `expr`, with its value after so many steps.
    fn collect_recurrences(&mut self, expr: Expr, id: Loop, steps: Expr, bindings: &mut State) {
        if self.as_recurrence(expr, id).is_some() {
            return bindings.extend(self.at_iteration(expr, id, steps).map(|value| (self.plain(expr), value)));
        }
        for operand in self.node(expr).operands() {
            self.collect_recurrences(operand, id, steps, bindings);
        }
    }
}

impl Evolution<'_, '_> {
    /// `tests` together are the machine's condition. They are not looked at if its count is `given`.
    pub(super) fn steady(&mut self, machine: &Machine, tests: &[Expr], given: Option<Expr>) -> Option<Steady> {
        let id = machine.id;
        let mut known = machine.known.clone();
        let mut forms = Forms::of(&mut self.exprs, machine);
        for variable in &forms.others {
            let is_regular = variable.is_regular(&mut self.exprs, id);
            if !self.follows(&mut known, is_regular) {
                forms.irregular.push(variable.symbol);
            }
        }
        if let Some(count) = given {
            return Some(Steady { forms, count, predicate: self.exprs.truth(true) });
        }
        let mut limits = Vec::new();
        for test in self.essential(machine, tests) {
            let limit = self.limit_in(machine, &forms, test, tests)?;
            limits.push(Limit {
                count: self.simplify(&mut known, limit.count),
                is_reached: self.simplify(&mut known, limit.is_reached),
                assumption: self.simplify(&mut known, limit.assumption),
                is_finite: false,
            });
        }
        // A test that is sure never to fail sets no limit.
        limits.retain(|limit| {
            self.exprs.as_constant(limit.is_reached) != Some(0) || !self.exprs.is_true(limit.assumption)
        });
        let must_end = self.must_end(id, &self.forest.blocks(id));
        let (count, predicate) = self.exprs.earliest(&limits, must_end)?;
        (self.exprs.as_constant(predicate) != Some(0)).then_some(Steady { forms, count, predicate })
    }

    /// The same conjunction, without the tests that the others imply.
    fn essential(&mut self, machine: &Machine, tests: &[Expr]) -> Vec<Expr> {
        let without = |tests: &[Expr], position: usize| [&tests[..position], &tests[position + 1..]].concat();
        let mut kept = tests.to_vec();
        if kept.len() > 1 {
            for position in 0..kept.len() {
                let moved =
                    self.with_offset_moved(&machine.known, &without(&kept, position), kept[position], machine.id);
                kept[position] = moved.unwrap_or(kept[position]);
            }
        }
        for position in (0..kept.len()).rev() {
            let others = without(&kept, position);
            let mut known = self.assuming(&machine.known, &others);
            let rest = self.simplify(&mut known, kept[position]);
            if self.exprs.is_true(rest) {
                kept = others;
            }
        }
        kept
    }

    /// The limit of one of `tests`. It may rest on the others, and so holds only of their conjunction.
    fn limit_in(&mut self, machine: &Machine, forms: &Forms, test: Expr, tests: &[Expr]) -> Option<Limit> {
        let by_iteration = self.exprs.bind(test, &forms.added);
        let alone = self.first_failure(by_iteration, &forms.others, machine.id);
        if alone.is_some_and(|limit| limit.is_sure(&self.exprs)) {
            return alone;
        }
        self.unwrapped_limit(machine, forms, test, tests).or(alone)
    }

    /// The limit of a counter that the tests keep from wrapping.
    ///
    /// Until it would first pass its bound, the counter does not wrap, and passes the test. Should all the tests hold
    /// in that iteration too, then it is shown here not to have wrapped, so it has passed the bound after all.
    fn unwrapped_limit(&mut self, machine: &Machine, forms: &Forms, test: Expr, tests: &[Expr]) -> Option<Limit> {
        let id = machine.id;
        let exprs = &mut self.exprs;
        let Node::Compare(predicate, low, high) = *exprs.node(test) else { return None };
        if predicate.is_equality() {
            return None;
        }
        let width = exprs.width(low);
        let rises = exprs.is_invariant(high, id);
        let (counter, bound) = if rises { (low, high) } else { (high, low) };
        let form = exprs.bind(counter, &forms.added);
        let recurrence = exprs.as_recurrence(form, id)?;
        if !exprs.is_invariant(bound, id) || !exprs.is_invariant(recurrence.step, id) {
            return None;
        }
        let stride = if rises { recurrence.step } else { exprs.negate(recurrence.step) };
        let top = max_value(width, predicate.is_signed());
        let at_most = at_most(predicate.is_signed());
        let has_room = if rises {
            let ceiling = exprs.sum(width, top, &[(u128::MAX, stride)]);
            exprs.compare(at_most, counter, ceiling)
        } else {
            let floor = exprs.sum(width, top.wrapping_add(1), &[(1, stride)]);
            exprs.compare(at_most, floor, counter)
        };
        let nexts = machine.nexts();
        let mut twice = tests.to_vec();
        twice.extend(tests.iter().map(|&test| exprs.bind(test, &nexts)));
        let mut known = machine.known.clone();
        known.read_as_distance(exprs, stride);
        let mut known = self.assuming(&known, &twice);
        if !self.follows(&mut known, has_room) {
            return None;
        }
        let [first, last] = if rises { [recurrence.start, bound] } else { [bound, recurrence.start] };
        Some(self.gap_limit(predicate, first, last, stride, id))
    }
}
