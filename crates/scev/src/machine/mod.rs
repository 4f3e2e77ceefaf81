//! Counts a loop as a state machine, however its exits, flags and branches are spelled.
//!
//! The state is the header's phis. `transition` reads the next state, and the condition for going round again, as
//! expressions of that state. If each phi makes a progress that has a solver, `steady` finds the condition's first
//! failure. If not, one iteration is taken off, and the machine that remains is tried. There are two ways to do that:
//!
//! - *Peeling* takes off the first: the rest starts from the next state. A phi that is set once is then invariant.
//! - *Looking ahead* takes off the last: the rest goes on while the *next* state would. A flag or a lagging value is
//!   then replaced by what it was computed from, and a step that differs only when the loop is about to end is plain.
//!
//! Either way the count is zero if the first test fails, and else one more than the count of the rest.
//!
//! No flag is relied on. By induction each phi is poison or equal to its variable, and a branch on poison is undefined
//! behaviour, so the loop takes the branches that the machine does.

mod cases;
mod normal;
mod steady;
mod transition;

use std::rc::Rc;

use phinery_analysis::Loop;
use phinery_ir::{IntPredicate, Value, low_bits};

use self::steady::Steady;
use self::transition::Transition;
use crate::Evolution;
use crate::count::Variable;
use crate::expr::{Expr, Exprs, Subjects};
use crate::prove::{Known, Place};

/// How many iterations may be taken off.
const MAX_STAGES: usize = 3;
/// How many comparisons the prover is asked to settle for one loop. The loops that need more seldom have a count.
const MAX_SETTLEMENTS: u32 = 200;
/// The largest tree that a machine may hold, and the largest that it may give as a value.
const MAX_SIZE: u32 = 400;
const MAX_RESULT_SIZE: u32 = 4000;

/// Each symbol with what it stands for.
type State = Vec<(Expr, Expr)>;

struct Machine {
    id: Loop,
    variables: Vec<Variable>,
    /// In this state the loop goes round again.
    stay: Expr,
    /// What holds of the invariants, and of every state up to and including the last.
    known: Known,
}

/// One iteration that has been taken off.
struct Stage {
    /// The first test passes.
    goes_on: Expr,
    start: State,
    /// For looking ahead, the step from a state of the rest to the state that it looked at.
    ahead: Option<State>,
}

pub(crate) struct Solution {
    stages: Vec<Stage>,
    steady: Steady,
    pub count: Expr,
    /// If this is false, nothing is known.
    pub predicate: Expr,
}

impl Machine {
    fn starts(&self) -> State {
        self.variables.iter().map(|variable| (variable.symbol, variable.start)).collect()
    }

    fn nexts(&self) -> State {
        self.variables.iter().map(|variable| (variable.symbol, variable.next)).collect()
    }

    /// Writes the value of each variable that never changes in place of its symbol.
    fn inline_constants(&mut self, exprs: &mut Exprs<'_>) {
        let is_fixed = |variable: &&Variable| variable.next == variable.start || variable.next == variable.symbol;
        let fixed: State = self.variables.iter().filter(is_fixed).map(|each| (each.symbol, each.start)).collect();
        self.stay = exprs.bind(self.stay, &fixed);
        self.variables.iter_mut().for_each(|variable| variable.next = exprs.bind(variable.next, &fixed));
    }

    fn is_too_large(&self, exprs: &Exprs<'_>) -> bool {
        let parts = self.variables.iter().flat_map(|variable| [variable.start, variable.next]);
        parts.chain([self.stay]).any(|part| exprs.size(part) > MAX_SIZE)
    }

    /// Does the test or a step depend on a variable that is invariant from the second iteration on?
    fn settles(&self, exprs: &Exprs<'_>) -> bool {
        let users = self.variables.iter().map(|variable| variable.next).chain([self.stay]);
        let mut settling = self.variables.iter().filter(|variable| exprs.is_invariant(variable.next, self.id));
        settling.any(|variable| users.clone().any(|user| exprs.mentions(user, variable.symbol)))
    }
}

impl Evolution<'_, '_> {
    /// What a value is in the iteration that leaves the loop, if that iteration computes it. This holds under the
    /// predicate of the loop's count, if that has one.
    pub fn last_value(&mut self, value: Value, id: Loop) -> Option<Expr> {
        let (count, predicate) = self.count(id).best(&mut self.exprs)?;
        let by_recurrences = self.of(value).and_then(|expr| self.exprs.at_iteration(expr, id, count));
        // The stages give a simpler value than their count does, which may have had to be widened.
        if by_recurrences.is_some() && self.count_by_exits(id).best(&mut self.exprs) == Some((count, predicate)) {
            return by_recurrences;
        }
        let solution = self.solution(id);
        let applies =
            |solution: &Rc<Solution>| self.exprs.is_true(solution.predicate) || solution.predicate == predicate;
        let by_stages = solution.filter(applies).and_then(|solution| {
            let passed: Vec<Expr> = solution.stages.iter().map(|stage| stage.goes_on).collect();
            let state = solution.state(&mut self.exprs, &passed, solution.steady.count, id);
            self.value_in(value, &state, id)
        });
        by_stages.or(by_recurrences)
    }

    /// What a value is in any iteration up to the last, in terms of recurrences of the loop.
    pub fn form(&mut self, value: Value, id: Loop) -> Option<Expr> {
        let solution = self.solution(id)?;
        let exprs = &mut self.exprs;
        let width = exprs.width(solution.count);
        let zero = exprs.constant(width, 0);
        let one = exprs.constant(width, 1);
        let mut iteration = exprs.recurrence(id, zero, one);
        let mut passed = Vec::new();
        for _ in &solution.stages {
            passed.push(exprs.compare(IntPredicate::Ne, iteration, zero));
            iteration = exprs.offset(iteration, -1);
        }
        let state = solution.state(exprs, &passed, iteration, id);
        self.value_in(value, &state, id)
    }

    fn value_in(&mut self, value: Value, state: &State, id: Loop) -> Option<Expr> {
        let expr = Transition::new(self, id)?.value(value)?;
        self.exprs.bind_all(expr, state, id).filter(|&expr| self.exprs.size(expr) <= MAX_RESULT_SIZE)
    }

    pub(crate) fn solution(&mut self, id: Loop) -> Option<Rc<Solution>> {
        if let Some(known) = self.solutions.get(&id) {
            return known.clone();
        }
        let outer = std::mem::replace(&mut self.settlements_left, MAX_SETTLEMENTS);
        let solution = self.solve(id).map(Rc::new);
        self.settlements_left = outer;
        self.solutions.insert(id, solution.clone());
        solution
    }

    fn machine(&mut self, id: Loop) -> Option<Machine> {
        let (stay, variables) = Transition::new(self, id)?.read()?;
        let header = self.forest.header(id);
        let mut entries = self.entry_edges(id);
        let place = match (entries.next(), entries.next()) {
            (Some(only), None) => Place::On(only),
            _ => Place::In(self.tree.idom(header)?),
        };
        let mut machine = Machine { id, variables, stay, known: self.known_at(place, Subjects::ALL, false) };
        self.learn_passed_tests(&mut machine);
        Some(machine)
    }

    /// What the loop tests of next values holds of the variables in every later state, and so in all if in the first.
    fn learn_passed_tests(&mut self, machine: &mut Machine) {
        let starts = machine.starts();
        let mut pending = vec![machine.stay];
        while let Some(test) = pending.pop() {
            if let Some(parts) = self.exprs.conjuncts(test) {
                pending.extend(parts);
                continue;
            }
            let changing = machine.variables.iter().filter(|each| !self.exprs.is_invariant(each.next, machine.id));
            let earlier: State = changing.map(|variable| (variable.next, variable.symbol)).collect();
            let Some(passed) = self.exprs.bind_all(test, &earlier, machine.id) else { continue };
            let at_first = self.exprs.bind(passed, &starts);
            if self.follows(&mut machine.known, at_first) {
                self.learn(&mut machine.known, passed);
            }
        }
    }

    /// The first exact solution, or else the first that needs a predicate.
    fn solve(&mut self, id: Loop) -> Option<Solution> {
        let mut machine = self.machine(id)?;
        let mut stages = Vec::new();
        let mut predicated = None;
        loop {
            machine.inline_constants(&mut self.exprs);
            if machine.is_too_large(&self.exprs) {
                break;
            }
            // A step matters only in a state from which the loop goes on.
            let mut inside = machine.known.clone();
            let tests = self.conjunction(&mut inside, machine.stay, id);
            for variable in &mut machine.variables {
                variable.next = self.simplify(&mut inside, variable.next);
            }
            // The exits' own count may rest on flags, which the machine cannot.
            let given_count = self.count_by_exits(id).exact.filter(|_| stages.is_empty());
            match self.steady(&machine, &tests, given_count) {
                Some(steady) if self.exprs.is_true(steady.predicate) => {
                    return Solution::new(&mut self.exprs, stages, steady);
                }
                Some(steady) => predicated = predicated.or(Some((stages.len(), steady))),
                None => {}
            }
            if stages.len() == MAX_STAGES || self.settlements_left == 0 {
                break;
            }
            stages.push(self.take_iteration(&mut machine, &tests));
        }
        let (depth, steady) = predicated?;
        stages.truncate(depth);
        Solution::new(&mut self.exprs, stages, steady)
    }

    /// Makes `machine` the rest of itself. `tests` are its condition.
    fn take_iteration(&mut self, machine: &mut Machine, tests: &[Expr]) -> Stage {
        let start = machine.starts();
        let nexts = machine.nexts();
        machine.stay = self.exprs.all(tests);
        let peels = machine.settles(&self.exprs);
        let first_test = self.exprs.bind(machine.stay, &start);
        let first_tests = self.conjunction(&mut machine.known, first_test, machine.id);
        for variable in &mut machine.variables {
            let first = if peels { self.exprs.bind(variable.next, &start) } else { variable.start };
            variable.start = self.simplify(&mut machine.known, first);
        }
        if !peels {
            // The rest only comes to states from which this machine goes on. That there is such a state says something
            // of the invariants too, so the first test must not be decided with it.
            machine.known = self.assuming(&machine.known, tests);
            machine.stay = self.exprs.bind(machine.stay, &nexts);
        }
        Stage { goes_on: self.exprs.all(&first_tests), start, ahead: (!peels).then_some(nexts) }
    }
}

impl Solution {
    fn new(exprs: &mut Exprs<'_>, stages: Vec<Stage>, steady: Steady) -> Option<Self> {
        let mut count = steady.count;
        let mut predicate = steady.predicate;
        let (_, mut most) = exprs.unsigned_bounds(count);
        for stage in stages.iter().rev() {
            let width = exprs.width(count);
            most = most.checked_add(1)?;
            // One more must not wrap.
            if most > low_bits(width) {
                let wider = Some((width + 1).next_power_of_two().max(8)).filter(|&wider| wider <= Exprs::MAX_WIDTH)?;
                count = exprs.resize(count, wider);
            }
            let one_more = exprs.offset(count, 1);
            let zero = exprs.constant(exprs.width(count), 0);
            count = exprs.select(stage.goes_on, one_more, zero);
            let ends_at_once = exprs.not(stage.goes_on);
            predicate = exprs.or(ends_at_once, predicate);
        }
        (exprs.size(count) <= MAX_RESULT_SIZE).then_some(Self { stages, steady, count, predicate })
    }

    /// The state if each stage is `passed` or not, and the steady machine takes `steps`. It lacks the variables that
    /// have no closed form there.
    fn state(&self, exprs: &mut Exprs<'_>, passed: &[Expr], steps: Expr, id: Loop) -> State {
        let mut state = self.steady.state(exprs, steps, id);
        for (stage, &is_passed) in self.stages.iter().zip(passed).rev() {
            let mut outer = State::new();
            for (position, &(symbol, start)) in stage.start.iter().enumerate() {
                let later = stage.ahead.as_ref().map_or(symbol, |nexts| nexts[position].1);
                let later = exprs.bind_all(later, &state, id).filter(|&later| exprs.size(later) <= MAX_RESULT_SIZE);
                outer.extend(later.map(|later| (symbol, exprs.select(is_passed, later, start))));
            }
            state = outer;
        }
        state
    }
}
