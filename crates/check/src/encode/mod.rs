//! Runs a function symbolically, along all its paths at once.
//!
//! Each block runs under a guard: the condition that control gets there. Where paths join, their
//! values are merged by their guards. Any order of blocks gives the right answer; finishing a loop's
//! body before its next round, and the loop before what follows, gives the smallest one.

mod access;
mod assumptions;
mod calls;
mod environment;
mod library;
mod signature;
mod slots;
mod values;

use std::collections::BTreeMap;
use std::rc::Rc;

use phinery_analysis::{Dominators, Loops};
use phinery_ir::{Attr, Attrs, Block, Body, Context, Edge, EntityRef, Inst, Opcode, Rounding, Value};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::Lane;
use rustc_hash::{FxHashMap, FxHashSet};

pub use calls::{Call, PureCall};
pub use environment::{Environment, Exceptions, entry_modes};
pub use signature::{Input, inputs};
pub use values::{Typed, is_refined_by};

use crate::memory::{Location, Memory, Moment, Outside};
use crate::smt::{Term, Terms};
use crate::{Function, Unsupported};

/// The instructions that may run, loops unrolled.
const MAX_STEPS: usize = 5_000;
/// The terms that one problem may have.
const MAX_TERMS: usize = 400_000;
/// The width of the count of calls.
const COUNT_WIDTH: u32 = 8;
/// The width of the key to what a call does.
const KEY_WIDTH: u32 = 32;

/// How a path ends.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Returns,
    Unwinds,
    /// In a call that does not come back.
    Diverges,
}

/// Everything that a function may do, in terms of its inputs and its choices.
pub struct Execution<'a> {
    pub memory: Memory<'a>,
    /// Each way to undefined behaviour.
    pub undefined: Vec<(Term, &'static str)>,
    pub returns: Term,
    pub unwinds: Term,
    pub result: Vec<Typed>,
    /// What `resume` throws.
    pub exception: Vec<Typed>,
    /// The calls that may have effects, and how many of them ran.
    pub calls: Vec<Call>,
    pub call_count: Term,
    pub pure_calls: Vec<PureCall>,
    /// As it is left, in a function that uses it.
    pub environment: Option<Environment>,
    /// Whether it frees memory, or has stack slots that take turns, so that an address may be reused.
    pub may_reuse_addresses: bool,
}

#[derive(Clone)]
struct State {
    guard: Term,
    /// The guards of the points that every path to here has passed.
    known: Vec<Term>,
    values: Vec<Option<Rc<[Lane<Terms>]>>>,
    call_count: Term,
    environment: Option<Environment>,
    /// For each loop, how many rounds have depended on the input, and the guard of the last.
    rounds: FxHashMap<Block, (u32, Term)>,
}

struct Encoder<'a, 'r> {
    t: &'a Terms,
    outside: &'a Outside<'a>,
    function: Function<'a>,
    cx: &'a Context,
    body: &'a Body,
    attrs: &'a Attrs,
    /// If this is the target: the source, whose promises the target may repeat.
    source: Option<Function<'a>>,
    /// If this is the source: what the target does.
    target: Option<&'r Execution<'a>>,
    out: Execution<'a>,
    state: State,
    /// The blocks that wait to run, by their place in the order.
    waiting: BTreeMap<Vec<u32>, (Block, State)>,
    dominators: Dominators,
    loops: Loops,
    unroll: u32,
    /// The values that have had their first use.
    used: FxHashSet<Value>,
    slots: slots::Slots,
    /// The accesses that carry promises about aliasing, with their guards.
    annotated: Vec<(Term, Location)>,
    /// The blocks of the `noalias` parameters.
    unaliased: Vec<Term>,
}

/// Which of the two functions is run. The target goes first, so that the source can follow its lead.
pub enum Side<'a, 'r> {
    Target { source: Function<'a> },
    Source { target: &'r Execution<'a> },
}

pub fn execute<'a>(
    outside: &'a Outside<'a>,
    function: Function<'a>,
    side: Side<'a, '_>,
    inputs: &[Input],
    mode: Option<Rounding>,
    unroll: u32,
) -> Result<Execution<'a>, Unsupported> {
    let t = outside.t;
    let body = function.body;
    let cx = &function.module.cx;
    if body.inst_count() > MAX_STEPS {
        return Err(Unsupported(format!("a function of more than {MAX_STEPS} instructions")));
    }
    let no_calls = t.constant(COUNT_WIDTH, 0);
    let dominators = Dominators::new(body);
    let (source, target) = match side {
        Side::Target { source } => (Some(source), None),
        Side::Source { target } => (None, Some(target)),
    };
    let environment = mode.map(|mode| Environment::at_entry(t, function, mode, source.is_none()));
    let mut encoder = Encoder {
        t,
        outside,
        function,
        cx,
        body,
        attrs: cx.attributes.function(function.attrs()),
        source,
        target,
        out: Execution {
            memory: Memory::new(outside, function.module),
            undefined: Vec::new(),
            returns: Term::FALSE,
            unwinds: Term::FALSE,
            result: Vec::new(),
            exception: Vec::new(),
            calls: Vec::new(),
            call_count: no_calls,
            pure_calls: Vec::new(),
            environment,
            may_reuse_addresses: false,
        },
        state: State {
            guard: Term::TRUE,
            known: Vec::new(),
            values: vec![None; body.value_bound()],
            call_count: no_calls,
            environment,
            rounds: FxHashMap::default(),
        },
        waiting: BTreeMap::new(),
        loops: Loops::new(body, &dominators),
        dominators,
        unroll,
        used: FxHashSet::default(),
        slots: slots::Slots::of(body),
        annotated: Vec::new(),
        unaliased: Vec::new(),
    };
    encoder.enter(inputs)?;
    encoder.run()?;
    encoder.out.memory.guard.set(Term::TRUE);
    Ok(encoder.out)
}

impl<'a> Encoder<'a, '_> {
    fn run(&mut self) -> Result<(), Unsupported> {
        let body = self.body;
        let mut steps = 0;
        self.waiting.insert(Vec::new(), (body.entry(), self.state.clone()));
        while let Some((_, (block, state))) = self.waiting.pop_first() {
            self.state = state;
            self.restrict(Term::TRUE);
            steps += body.insts(block).len();
            if steps > MAX_STEPS {
                self.out.memory.unmodelled(Term::TRUE, format!("beyond {MAX_STEPS} instructions"));
                continue;
            }
            for &inst in body.insts(block).iter().filter(|&&inst| !body.op(inst).is_gone()) {
                if self.t.count() > MAX_TERMS {
                    return Err("a formula of this size".into());
                } else if self.state.guard != Term::FALSE {
                    self.instruction(inst)?;
                }
            }
        }
        Ok(())
    }

    /// Goes on only where `condition` holds.
    fn restrict(&mut self, condition: Term) {
        self.state.guard = self.t.both(self.state.guard, condition);
        if self.state.known.last() != Some(&self.state.guard) {
            self.state.known.push(self.state.guard);
        }
        self.out.memory.guard.set(self.state.guard);
    }

    fn now(&self) -> Moment {
        self.out.memory.now(&self.state.known)
    }

    fn undefined_if(&mut self, condition: Term, reason: &'static str) {
        let condition = self.t.both(self.state.guard, condition);
        if condition != Term::FALSE {
            self.out.undefined.push((condition, reason));
        }
    }

    fn instruction(&mut self, inst: Inst) -> Result<(), Unsupported> {
        let t = self.t;
        let body = self.body;
        let row = &self.body[inst];
        let edge = |index| Edge::new(body.block_of(inst), index);
        self.note_annotations(inst);
        match row.op {
            Opcode::Jump => self.follow(edge(0), Term::TRUE),
            Opcode::Branch => {
                let holds = t.bit(self.well_defined(row.first(), "it branches on poison or `undef`")?, 0);
                self.follow(edge(0), holds)?;
                self.follow(edge(1), t.not(holds))
            }
            Opcode::Switch => {
                let operands = body.operands(inst);
                let mut default = Term::TRUE;
                let value = self.well_defined(operands[0], "it switches on poison or `undef`")?;
                for (index, &case) in operands.iter().enumerate().skip(1) {
                    let matches = t.eq(value, self.value(case)?[0].bits);
                    default = t.both(default, t.not(matches));
                    self.follow(edge(index), matches)?;
                }
                self.follow(edge(0), default)
            }
            Opcode::Unreachable => {
                self.undefined_if(Term::TRUE, "it reaches `unreachable`");
                Ok(())
            }
            Opcode::Ret => self.leave(body.operands(inst).first().copied()),
            Opcode::Resume => {
                let exception = self.typed(row.first())?;
                self.out.exception = values::merge(t, self.state.guard, exception, &self.out.exception);
                self.exit(Exit::Unwinds, Term::TRUE);
                Ok(())
            }
            Opcode::Invoke => {
                self.compute(inst)?;
                self.follow(edge(0), Term::TRUE)
            }
            op if op.is_terminator() => Err(Unsupported(format!("`{}`", op.name()))),
            _ => self.compute(inst),
        }
    }

    /// Ends the paths on which `condition` holds.
    fn exit(&mut self, exit: Exit, condition: Term) {
        let t = self.t;
        let guard = self.t.both(self.state.guard, condition);
        self.out.call_count = t.select(guard, self.state.call_count, self.out.call_count);
        self.out.environment = Environment::select(t, guard, self.state.environment, self.out.environment);
        let (forbidden_by, reason) = match exit {
            Exit::Returns => {
                self.out.returns = t.either(self.out.returns, guard);
                (Attr::NoReturn, "it returns, and is `noreturn`")
            }
            Exit::Unwinds => {
                self.out.unwinds = t.either(self.out.unwinds, guard);
                (Attr::NoUnwind, "it unwinds, and is `nounwind`")
            }
            Exit::Diverges => (Attr::WillReturn, "it never returns, and is `willreturn`"),
        };
        self.undefined_if(t.both(condition, t.truth(self.attrs.has(forbidden_by))), reason);
    }

    /// A block's place in the order: the headers of the loops around it, outermost first, then itself.
    /// A loop's next round comes after all of this one.
    fn place(&self, block: Block, is_next_round: bool) -> Vec<u32> {
        let body = self.body;
        let number = |block| self.dominators.rpo_number(self.body, block);
        let around = std::iter::successors(self.loops.innermost(body, block), |&id| self.loops.parent(body, id));
        let mut place: Vec<u32> = around.map(|id| number(self.loops.header(body, id))).collect();
        place.reverse();
        place.extend(is_next_round.then_some(u32::MAX));
        place.push(number(block));
        place
    }

    /// Sends the paths on which `condition` holds along `edge`.
    fn follow(&mut self, edge: Edge, condition: Term) -> Result<(), Unsupported> {
        let t = self.t;
        let body = self.body;
        let target = self.body.target(edge);
        let guard = t.both(self.state.guard, condition);
        if guard == Term::FALSE {
            return Ok(());
        }
        let inputs: Vec<_> = body
            .phis(target)
            .map(|phi| Ok((phi, self.value(body.incoming(phi, edge))?)))
            .collect::<Result<_, Unsupported>>()?;
        let mut state = State { guard, ..self.state.clone() };
        for (phi, lanes) in inputs {
            state.values[phi.index()] = Some(lanes.into());
        }
        let goes_back = self.dominators.rpo_number(body, target) <= self.dominators.rpo_number(body, edge.from);
        if !goes_back {
            state.rounds.insert(target, (0, guard));
        } else {
            let (rounds, last_guard) = state.rounds.entry(target).or_insert((0, Term::FALSE));
            // A round under the same guard as the last did not depend on the input.
            *rounds += u32::from(std::mem::replace(last_guard, guard) != guard);
            if *rounds > self.unroll {
                self.out.memory.unmodelled(condition, format!("beyond {} iterations", self.unroll));
                return Ok(());
            }
        }
        state.rounds.retain(|&block, _| self.loops.innermost(body, block).is_some() || !self.loops.is_reducible(body));
        let place = self.place(target, goes_back);
        if let Some((_, other)) = self.waiting.remove(&place) {
            state.join(t, other);
        }
        self.waiting.insert(place, (target, state));
        Ok(())
    }
}

impl State {
    /// A value that only one of the two has cannot be used again before it is defined again.
    fn join(&mut self, t: &Terms, other: State) {
        for (own, theirs) in self.values.iter_mut().zip(other.values) {
            *own = own.take().zip(theirs).map(|(own, theirs)| match Rc::ptr_eq(&own, &theirs) {
                true => own,
                false => own.iter().zip(&*theirs).map(|(&a, &b)| Lane::select(t, self.guard, a, b)).collect(),
            });
        }
        for (block, theirs) in other.rounds {
            self.rounds.entry(block).and_modify(|own| *own = theirs.max(*own)).or_insert(theirs);
        }
        self.known.truncate(self.known.iter().zip(&other.known).take_while(|(a, b)| a == b).count());
        self.call_count = t.select(self.guard, self.call_count, other.call_count);
        self.environment = Environment::select(t, self.guard, self.environment, other.environment);
        self.guard = t.either(self.guard, other.guard);
    }
}
