//! Decides refinement with up to three queries.
//!
//! The target is wrong if there are inputs and choices of its own such that, for all of the source's
//! choices, the source is defined and differs. Solvers are far better without the "for all", so:
//!
//! 1. Guess the source's choices from the target's. If nothing then differs, that is a proof.
//! 2. Ask for a counterexample that keeps clear of every caveat.
//! 3. Ask the first question again with the quantifier, in case the guesses were bad.
//!
//! z3 has been seen to err on floats under a quantifier, so such a counterexample is checked again
//! without one.
//!
//! All this is done first for arguments that are not `undef`, which gives plainer counterexamples, and
//! for strict code once for each rounding mode on entry, which gives smaller formulas.

mod differences;
pub(crate) mod guess;
mod report;

use std::time::Instant;

use phinery_ir::{Attr, Rounding};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::Shape;
use rustc_hash::FxHashMap;

pub use report::Counterexample;

use crate::encode::{Execution, Input, Side, entry_modes, execute, inputs};
use crate::memory::{Caveat, Outside};
use crate::smt::{Answer, Choice, SolverError, Term, Terms};
use crate::{Function, Options, Unsupported, Verdict};
use differences::Differences;
use report::Report;

/// Does `target` refine `source`? They may be in one module or in two.
pub fn check(source: Function, target: Function, options: &Options) -> Result<Verdict, SolverError> {
    if let Some(reason) = incomparable(source, target) {
        return Ok(Verdict::Unknown(format!("because {reason}")));
    }
    let deadline = Instant::now() + options.timeout;
    let mut verdict = Verdict::Proved;
    let modes = entry_modes(source, target);
    for (done, &mode) in modes.iter().enumerate() {
        // One hard mode must not hide a counterexample in another.
        let share = deadline.saturating_duration_since(Instant::now()) / (modes.len() - done) as u32;
        match check_in_mode(source, target, mode, options, Instant::now() + share)? {
            refuted @ Verdict::Refuted(_) => return Ok(refuted),
            unknown @ Verdict::Unknown(_) if verdict == Verdict::Proved => verdict = unknown,
            _ => {}
        }
    }
    Ok(verdict)
}

fn check_in_mode(
    source: Function,
    target: Function,
    mode: Option<Rounding>,
    options: &Options,
    deadline: Instant,
) -> Result<Verdict, SolverError> {
    let decide = |may_be_undef: &[bool]| {
        let verdict = with_problem(source, target, may_be_undef, mode, options, |problem| problem.decide(deadline));
        verdict.unwrap_or_else(|Unsupported(what)| {
            Ok(Verdict::Unknown(format!("because the checker does not model {what}")))
        })
    };
    let count = source.body.args().len();
    let verdict = decide(&vec![false; count])?;
    if verdict != Verdict::Proved {
        return Ok(verdict);
    }
    let all = vec![true; count];
    let may_be_undef =
        with_problem(source, target, &all, mode, options, |problem| problem.tolerates_undef()).unwrap_or(all);
    Ok(match may_be_undef.contains(&true).then(|| decide(&may_be_undef)).transpose()? {
        Some(Verdict::Unknown(reason)) => Verdict::Unknown(format!("for `undef` arguments, {reason}")),
        verdict => verdict.unwrap_or(Verdict::Proved),
    })
}

fn with_problem<T>(
    source: Function,
    target: Function,
    may_be_undef: &[bool],
    mode: Option<Rounding>,
    options: &Options,
    work: impl FnOnce(&Problem) -> T,
) -> Result<T, Unsupported> {
    let terms = Terms::default();
    let null_is_valid = source.module.cx.attributes.function(source.attrs()).has(Attr::NullPointerIsValid);
    let outside = Outside::new(&terms, source.module, null_is_valid);
    Problem::new(&outside, source, target, may_be_undef, mode, options).map(|problem| work(&problem))
}

fn incomparable(source: Function, target: Function) -> Option<&'static str> {
    let lanes = |function: Function| {
        let cx = &function.module.cx;
        let signature = cx.signature(function.module.global(function.id).value_type);
        let types = signature.params.iter().chain([&signature.result]);
        types.map(|&ty| Shape::of(cx, ty).map(|shape| shape.lanes().collect::<Vec<_>>())).collect::<Vec<_>>()
    };
    let layout = &source.module.cx.layout;
    if lanes(source) != lanes(target) {
        Some("the two functions have different types")
    } else if source.module.data_layout != target.module.data_layout {
        Some("the two modules have different data layouts")
    } else {
        (!(8..=64).contains(&layout.pointer_width(0)) || layout.is_non_integral(0))
            .then_some("the checker does not model such pointers")
    }
}

struct Problem<'a> {
    t: &'a Terms,
    options: &'a Options,
    functions: [Function<'a>; 2],
    inputs: Vec<Input>,
    /// The rounding mode on entry, if the functions use the floating-point environment.
    mode: Option<Rounding>,
    source: Execution<'a>,
    target: Execution<'a>,
    differences: Differences,
    source_choices: Vec<Choice>,
    target_choices: Vec<Choice>,
    /// What holds of the inputs, and of where the target puts its objects.
    facts: Vec<Term>,
    caveats: Vec<Caveat>,
}

impl<'a> Problem<'a> {
    fn new(
        outside: &'a Outside<'a>,
        source: Function<'a>,
        target: Function<'a>,
        may_be_undef: &[bool],
        mode: Option<Rounding>,
        options: &'a Options,
    ) -> Result<Self, Unsupported> {
        let t = outside.t;
        let functions = [source, target];
        let inputs = inputs(outside, source, may_be_undef)?;
        outside.mention_globals(functions);
        let target = execute(outside, target, Side::Target { source }, &inputs, mode, options.unroll)?;
        let observed = differences::observe(t, &target);
        let target_choices = t.choices();
        let source = execute(outside, source, Side::Source { target: &target }, &inputs, mode, options.unroll)?;
        let differences = Differences::between(outside, &source, &target, observed);
        let source_choices = t.choices().split_off(target_choices.len());

        let mut facts = outside.facts();
        facts.extend(target.memory.locals.borrow().iter().map(|local| target.memory.placement(local)));
        let caveats = [source.memory.caveats.take(), target.memory.caveats.take()].concat();
        Ok(Problem {
            t,
            options,
            functions,
            inputs,
            mode,
            source,
            target,
            differences,
            source_choices,
            target_choices,
            facts,
            caveats,
        })
    }

    /// For each argument, whether the source might be defined when that is `undef`. Most addresses
    /// and conditions plainly cannot be.
    fn tolerates_undef(&self) -> Vec<bool> {
        let t = self.t;
        let restless = guess::restless(self.t, &self.source_choices);
        let tolerates = |input: &Input| {
            let mut undefined: Vec<Term> = self.source.undefined.iter().map(|undefined| undefined.0).collect();
            t.substitute(&mut undefined, &restless.clone().into_iter().chain([(input.is_undef, Term::TRUE)]).collect());
            !undefined.contains(&Term::TRUE)
        };
        self.inputs.iter().map(|input| input.is_undef != Term::FALSE && tolerates(input)).collect()
    }

    /// Gives the solver this `share` of the time that is left.
    fn solve(&self, formula: Term, shown: &[Term], deadline: Instant, share: f64) -> Result<Answer, SolverError> {
        self.options.solver.solve(
            self.t,
            formula,
            shown,
            deadline.saturating_duration_since(Instant::now()).mul_f64(share),
        )
    }

    fn decide(&self, deadline: Instant) -> Result<Verdict, SolverError> {
        let t = self.t;
        let defined = t.not(t.any(self.source.undefined.iter().map(|undefined| undefined.0)));
        let differs = t.any(self.differences.list.iter().map(|difference| difference.0));
        let caveats = |wanted: fn(&Caveat) -> bool| {
            t.any(self.caveats.iter().filter(|caveat| wanted(caveat)).map(|caveat| caveat.condition))
        };
        let may_be_wrong = t.both(defined, t.either(differs, caveats(|caveat| caveat.spoils_proof)));
        let is_wrong = t.all([defined, differs, t.not(caveats(|_| true))]);
        let choices: Vec<Term> = self.source_choices.iter().map(|choice| choice.variable).collect();
        let has_choices = self.quantified(may_be_wrong, &choices).is_some();

        let mut conditions: Vec<Term> = self.caveats.iter().map(|caveat| caveat.condition).collect();
        let guessed = self.guessed(may_be_wrong, &mut conditions);
        // Each query leaves time for those that may follow it.
        let share = if has_choices || is_wrong != may_be_wrong { 0.5 } else { 0.9 };
        let first = self.solve(guessed, &conditions, deadline, share)?;
        if first == Answer::Unsatisfiable {
            return Ok(Verdict::Proved);
        }

        let share = if has_choices { 0.6 } else { 1.0 };
        let (second, counterexample) = self.refute(is_wrong, &choices, deadline, share)?;
        if let Some(counterexample) = counterexample {
            return Ok(Verdict::Refuted(counterexample));
        }

        // The byte that is compared is picked before the source's choices. That is harmless for the
        // bytes that it leaves `undef`, but other choices could each spoil a different byte.
        let lasting: Vec<Term> = choices.iter().copied().filter(|&choice| !t.has_undef(choice)).collect();
        if let Some(formula) = self
            .quantified(may_be_wrong, &choices)
            .filter(|_| t.occurring(&lasting, self.differences.in_memory).is_empty())
            && self.solve(formula, &[], deadline, 1.0)? == Answer::Unsatisfiable
        {
            return Ok(Verdict::Proved);
        }
        let met = |values: &[num_bigint::BigUint]| {
            let met = self.caveats.iter().zip(values).filter(|(_, value)| value.bits() > 0);
            met.max_by_key(|(caveat, _)| (caveat.spoils_proof, !caveat.reason.ends_with("unwinds")))
                .map(|(caveat, _)| caveat.reason.clone())
        };
        Ok(Verdict::Unknown(match (first, second) {
            (Answer::Satisfiable(values), Answer::Unsatisfiable | Answer::Satisfiable(_)) => met(&values)
                .unwrap_or_else(|| "because the source's nondeterministic choices could not be matched".into()),
            _ => "because the solver ran out of time".into(),
        }))
    }

    /// The second query: its answer, and the counterexample if it finds one that stands.
    fn refute(
        &self,
        is_wrong: Term,
        choices: &[Term],
        deadline: Instant,
        share: f64,
    ) -> Result<(Answer, Option<Counterexample>), SolverError> {
        let t = self.t;
        let report = Report::new(self);
        let memory = &self.source.memory;
        let placements = t.all(memory.locals.borrow().iter().map(|local| memory.placement(local)));
        let quantified = self.quantified(is_wrong, choices);
        let refutation = t.both(placements, quantified.unwrap_or(t.both(t.all(self.facts.iter().copied()), is_wrong)));
        let needs_second_look = quantified.is_some() && t.has_floats(is_wrong);
        let free = if needs_second_look { t.free_parts(is_wrong, choices) } else { Vec::new() };
        let answer = self.solve(refutation, &[report.asked(), &free].concat(), deadline, share)?;
        let Answer::Satisfiable(values) = &answer else { return Ok((answer, None)) };
        let (shown, pinned) = values.split_at(report.asked().len());
        let stands = free.is_empty()
            || self.solve(t.not(t.pinned(is_wrong, &free, pinned)), &[], deadline, 0.5)? == Answer::Unsatisfiable;
        let counterexample = stands.then(|| report.counterexample(shown));
        Ok((answer, counterexample))
    }

    /// The facts, and `wrong` for all the source's choices and addresses, if it depends on any.
    fn quantified(&self, wrong: Term, choices: &[Term]) -> Option<Term> {
        let t = self.t;
        let memory = &self.source.memory;
        let locals = memory.locals.borrow();
        let addresses = t.occurring(&locals.iter().map(|local| local.choice).collect::<Vec<_>>(), wrong);
        let placed =
            t.all(locals.iter().filter(|local| addresses.contains(&local.choice)).map(|local| memory.placement(local)));
        let variables = [t.occurring(choices, wrong), addresses].concat();
        if variables.is_empty() {
            return None;
        }
        let (inner, outer): (Vec<Term>, Vec<Term>) =
            self.facts.iter().partition(|&&fact| !t.occurring(&variables, fact).is_empty());
        Some(t.both(t.all(outer), t.for_all(&variables, t.both(t.all(inner), t.implies(placed, wrong)))))
    }

    /// The facts, and `wrong` for each guess at the source's choices. `shown` gets the first guess.
    fn guessed(&self, wrong: Term, shown: &mut [Term]) -> Term {
        let t = self.t;
        let memory = &self.source.memory;
        let placed = t.all(memory.locals.borrow().iter().map(|local| memory.placement(local)));
        let mut whole = [t.all([t.all(self.facts.iter().copied()), placed, wrong]), wrong];
        let addresses = self.shared_addresses();
        t.substitute(&mut whole, &addresses);
        t.substitute(shown, &addresses);
        let mut goals = self.differences.goals.clone();
        goals.iter_mut().for_each(|goal| t.substitute(std::slice::from_mut(&mut goal.0), &addresses));

        let mut instances = Vec::new();
        for guess in guess::guesses(t, &self.source_choices, &self.target_choices, &goals, &self.differences.byte) {
            let mut instance = whole;
            t.substitute(&mut instance, &guess);
            if instances.is_empty() {
                t.substitute(shown, &guess);
            }
            if instance[1] == Term::FALSE {
                return Term::FALSE;
            } else if !instances.contains(&instance[0]) {
                instances.push(instance[0]);
            }
        }
        // Each guess may fail at a different byte.
        for instance in instances.iter_mut().skip(1) {
            let another = self.differences.byte.iter().map(|&variable| (variable, t.input(t.sort(variable))));
            t.substitute(std::slice::from_mut(instance), &another.collect());
        }
        t.all(instances)
    }

    /// Puts each of the source's objects where the target has its twin, if it fits there.
    fn shared_addresses(&self) -> FxHashMap<Term, Term> {
        let t = self.t;
        let twins = self.target.memory.locals.borrow();
        let place = |local: &crate::memory::Local| {
            let twin = twins.iter().find(|twin| twin.block == local.block && !local.is_private)?;
            let spare = t.width(local.choice).checked_sub(t.width(twin.choice))?;
            let fits = local.size == twin.size;
            fits.then(|| {
                (local.choice, if spare == 0 { twin.choice } else { t.concat(twin.choice, t.constant(spare, 0)) })
            })
        };
        self.source.memory.locals.borrow().iter().filter_map(place).collect()
    }
}
