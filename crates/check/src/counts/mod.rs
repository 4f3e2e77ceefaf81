//! Proves a trip count by induction over the iterations, however many there are.
//!
//! Scalar evolution claims a count, and a form for each phi of the header. The hypothesis for iteration `n` is that the
//! loop comes to it, and that each phi is then poison or equal to its form. From the loop's own instructions, the
//! solver shows that this holds at entry, and that an iteration in which it holds goes round and keeps it if it is
//! before the count, and leaves if it is at the count. A run with undefined behaviour is excused.
//!
//! The iteration under test starts from what the one before it has computed, so a step that overflows into poison is
//! seen by the test that follows it.

mod claims;
mod run;

use phinery_analysis::{Dominators, Loop, Loops, Program};
use phinery_ir::{Block, Inst};
use phinery_scev::{Evolution, Expr, Exprs};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::Lane;

use self::claims::Claims;
use self::run::{Run, State};
use crate::smt::{Answer, Sort, Term, Terms};
use crate::{Function, Options, SolverError, Unsupported};

/// A phi without a closed form is given by running the loop, if it goes round no more often than this.
const MAX_UNFOLDED: u128 = 40;

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Proved,
    /// With the function's arguments, and the iteration in which the claim fails.
    Refuted {
        arguments: Vec<String>,
        iteration: String,
    },
    /// With the reason, as words that follow "unknown".
    Unknown(String),
}

/// What scalar evolution says of a loop.
struct Claim {
    count: Expr,
    predicate: Expr,
    max: Option<u128>,
    forms: Vec<(Inst, Option<Expr>)>,
}

/// Proves the count of the one loop in a function of integers, under the count's predicate if it has one.
pub fn prove(function: Function<'_>, options: &Options) -> Result<Outcome, SolverError> {
    prove_restated(function, options, |_, count| count)
}

/// The same for what `restate` makes of the count.
pub fn prove_restated(
    function: Function<'_>,
    options: &Options,
    restate: impl FnOnce(&mut Exprs<'_>, Expr) -> Expr,
) -> Result<Outcome, SolverError> {
    let body = function.body;
    let dominators = Dominators::new(body);
    let loops = Loops::new(body, &dominators);
    let all: Vec<Loop> = loops.all(body).collect();
    let (&[id], true) = (&all[..], loops.is_reducible(body)) else {
        return Ok(Outcome::Unknown("because the function does not have exactly one loop".into()));
    };
    let mut evolution = Evolution::new(Program::new(function.module), function.attrs(), body, &dominators, &loops);
    let Some(mut claim) = Claim::of(function, &mut evolution, id, loops.header(body, id)) else {
        return Ok(Outcome::Unknown("because the loop has no count".into()));
    };
    claim.count = restate(&mut evolution.exprs, claim.count);

    let t = Terms::default();
    let blocks = loops.blocks(body, id);
    let before: Vec<Block> = dominators.rpo(body).iter().copied().take_while(|&block| block != blocks[0]).collect();
    let induction = Run::new(&t, function)
        .and_then(|run| Induction::new(run, &evolution.exprs, &claim, &before, &blocks))
        .and_then(Induction::query);
    let query = match induction {
        Ok(query) => query,
        Err(Unsupported(what)) => return Ok(Outcome::Unknown(format!("because of {what}"))),
    };
    Ok(match options.solver.solve(&t, query.is_wrong, &query.shown, options.timeout)? {
        Answer::Unsatisfiable => Outcome::Proved,
        Answer::Unknown => Outcome::Unknown("because the solver ran out of time".into()),
        Answer::Satisfiable(_) if !query.has_all_forms => Outcome::Unknown("because a phi has no form".into()),
        Answer::Satisfiable(values) => {
            let mut arguments: Vec<String> = values.iter().map(ToString::to_string).collect();
            Outcome::Refuted { iteration: arguments.pop().unwrap_or_default(), arguments }
        }
    })
}

impl Claim {
    fn of(function: Function<'_>, evolution: &mut Evolution<'_, '_>, id: Loop, header: Block) -> Option<Self> {
        let found = evolution.count(id);
        let (count, predicate) = found.best(&mut evolution.exprs)?;
        let (_, most) = evolution.exprs.unsigned_bounds(count);
        let form = |phi: Inst| {
            let own = evolution.of(phi.value()).filter(|&own| evolution.exprs.as_recurrence(own, id).is_some());
            (phi, own.or_else(|| evolution.form(phi.value(), id)))
        };
        let forms = function.body.phis(header).map(form).collect();
        Some(Self { count, predicate, max: (most <= MAX_UNFOLDED).then_some(most), forms })
    }
}

struct Query {
    is_wrong: Term,
    /// The arguments, and then the iteration.
    shown: Vec<Term>,
    /// If not, the solver may find a state that the loop never comes to.
    has_all_forms: bool,
}

struct Induction<'a> {
    run: Run<'a>,
    claims: Claims<'a>,
    claim: &'a Claim,
    blocks: &'a [Block],
    /// The loop is entered, and nothing undefined has happened before.
    is_entered: Term,
    start: State,
    /// The state in each iteration from the first, if a phi needs that for its form.
    unfolded: Vec<State>,
}

impl<'a> Induction<'a> {
    fn new(
        mut run: Run<'a>,
        exprs: &'a Exprs<'a>,
        claim: &'a Claim,
        before: &[Block],
        blocks: &'a [Block],
    ) -> Result<Self, Unsupported> {
        let t = run.t;
        let entry = run.pass(before, &State::new(), blocks[0])?;
        let claims = Claims::new(t, exprs, run.values());
        let mut unfolded = Vec::new();
        if let Some(max) = claim.max.filter(|_| claim.forms.iter().any(|(_, form)| form.is_none())) {
            unfolded.push(entry.state.clone());
            for iteration in 0..max as usize {
                unfolded.push(run.pass(blocks, &unfolded[iteration], blocks[0])?.state);
            }
        }
        let is_entered = t.both(entry.arrives, t.not(entry.is_undefined));
        Ok(Self { run, claims, claim, blocks, is_entered, start: entry.state, unfolded })
    }

    /// What each phi is claimed to be in an iteration, if anything.
    fn forms(&self, iteration: Term) -> Result<Vec<Option<Term>>, Unsupported> {
        let t = self.run.t;
        let mut forms = Vec::new();
        for (position, &(_, form)) in self.claim.forms.iter().enumerate() {
            let by_running = self.unfolded.iter().map(|state| state[position].bits).zip(0u128..);
            let by_running = by_running.reduce(|(earlier, _), (bits, number)| {
                (t.select(t.eq(iteration, t.like(iteration, number)), bits, earlier), number)
            });
            let closed = form.map(|form| self.claims.term(form, iteration)).transpose()?;
            forms.push(closed.or(by_running.map(|(bits, _)| bits)));
        }
        Ok(forms)
    }

    /// Is each phi poison, or what its form says?
    fn agrees(&self, state: &State, iteration: Term) -> Result<Term, Unsupported> {
        let t = self.run.t;
        let agrees = |(lane, form): (&Lane<Terms>, Option<Term>)| Some(t.either(lane.poison, t.eq(lane.bits, form?)));
        Ok(t.all(state.iter().zip(self.forms(iteration)?).filter_map(agrees)))
    }

    fn query(mut self) -> Result<Query, Unsupported> {
        let t = self.run.t;
        let header = self.blocks[0];
        let count = self.claims.invariant(self.claim.count)?;
        let is_assumed = t.bit(self.claims.invariant(self.claim.predicate)?, 0);
        let iteration = t.input(Sort::Bits(t.width(count)));
        let is_first = t.is_zero(iteration);

        let forms = self.forms(t.sub(iteration, t.like(iteration, 1)))?;
        let hypothesis = |(start, form): (&Lane<Terms>, &Option<Term>)| Lane {
            bits: form.unwrap_or_else(|| t.input(Sort::Bits(t.width(start.bits)))),
            poison: t.input(Sort::Bool),
        };
        let earlier = self.start.iter().zip(&forms).map(hypothesis).collect();
        let previous = self.run.pass(self.blocks, &earlier, header)?;
        let is_reached = t.either(is_first, t.both(previous.arrives, t.not(previous.is_undefined)));
        let now = self.start.iter().zip(previous.state).map(|(&start, later)| Lane::select(t, is_first, start, later));
        let now: State = now.collect();

        let is_kept = self.agrees(&now, iteration)?;
        let current = self.run.pass(self.blocks, &now, header)?;
        let turns_wrongly = t.both(t.not(current.is_undefined), t.differ(current.arrives, t.ult(iteration, count)));
        let is_in_question = t.all([self.is_entered, is_assumed, t.ule(iteration, count), is_reached]);
        Ok(Query {
            is_wrong: t.both(is_in_question, t.either(t.not(is_kept), turns_wrongly)),
            shown: self.run.arguments().into_iter().chain([iteration]).collect(),
            has_all_forms: forms.iter().all(Option::is_some),
        })
    }
}
