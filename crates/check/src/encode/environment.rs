//! The floating-point environment: the rounding mode, and the exceptions raised since anyone could have cleared them.
//!
//! A function need not raise one particular set of exceptions. It owes some and is allowed some, and a target refines
//! a source if it owes no fewer and is allowed no more. That is compared wherever the flags can be seen: at the
//! calls that may read or clear them, and at the end.

use phinery_ir::{
    Attr, Constrained, Constraint, ExceptionBehaviour, FloatClasses, Inst, Intrinsic, MemoryEffects, MemoryKind,
    ModRef, Rounding,
};
use phinery_semantics::domain::{Domain, Format};
use phinery_semantics::meaning::{EXCEPTION_WIDTH, Lane, LaneOp, Raised, is_in_class};
use phinery_semantics::{EnvironmentUse, Fenv};

use super::Encoder;
use crate::Function;
use crate::smt::{Sort, Term, Terms};

/// A mode is its index in `Rounding::ALL`.
const MODE_WIDTH: u32 = 3;

#[derive(Clone, Copy)]
pub struct Exceptions {
    pub owed: Term,
    pub allowed: Term,
}

impl Exceptions {
    pub fn none(t: &Terms) -> Self {
        Self { owed: t.constant(EXCEPTION_WIDTH, 0), allowed: t.constant(EXCEPTION_WIDTH, 0) }
    }

    pub fn of(t: &Terms, raised: &Raised<Terms>, constraint: Constraint) -> Self {
        Self {
            owed: if constraint.is_strict() { raised.owed(t) } else { Self::none(t).owed },
            allowed: raised.allowed(t),
        }
    }

    pub fn with(self, t: &Terms, other: Self) -> Self {
        Self { owed: t.or(self.owed, other.owed), allowed: t.or(self.allowed, other.allowed) }
    }

    fn select(t: &Terms, condition: Term, then: Self, otherwise: Self) -> Self {
        let owed = t.select(condition, then.owed, otherwise.owed);
        Self { owed, allowed: t.select(condition, then.allowed, otherwise.allowed) }
    }

    pub fn are_refined_by(self, t: &Terms, target: Self) -> Term {
        let includes = |all, part| t.eq(t.or(all, part), all);
        t.both(includes(target.owed, self.owed), includes(self.allowed, target.allowed))
    }
}

#[derive(Clone, Copy)]
pub struct Environment {
    pub mode: Term,
    pub raised: Exceptions,
    /// What `raised` is once the flags have been cleared.
    cleared: Exceptions,
}

fn operations(function: Function<'_>) -> impl Iterator<Item = Constrained> {
    function.body.all_insts().filter_map(move |inst| Constrained::of(function.module, function.body, inst))
}

fn any_mode(t: &Terms, bits: Term) -> Term {
    t.select(t.ult(bits, t.like(bits, Rounding::ALL.len() as u128)), bits, mode_term(t, Rounding::default()))
}

fn mode_term(t: &Terms, mode: Rounding) -> Term {
    t.constant(MODE_WIDTH, mode as u128)
}

fn is_strict(function: Function) -> bool {
    function.module.cx.attributes.function(function.attrs()).has(Attr::StrictFp)
}

fn uses_environment(function: Function) -> bool {
    is_strict(function) || operations(function).next().is_some()
}

/// The modes in which the source can be entered, or just `None` if neither function uses the environment.
pub fn entry_modes(source: Function, target: Function) -> Vec<Option<Rounding>> {
    match uses_environment(source) {
        true => Rounding::ALL.iter().copied().map(Some).collect(),
        false => vec![uses_environment(target).then(Rounding::default)],
    }
}

impl Environment {
    /// A source that is plain, or that has an operation with `fpexcept.ignore`, says that nobody reads the flags.
    pub fn at_entry(t: &Terms, function: Function, mode: Rounding, is_source: bool) -> Self {
        let ignores = |operation: Constrained| operation.constraint.exceptions == ExceptionBehaviour::Ignore;
        let has_plain = || function.body.all_insts().any(|inst| function.body[inst].is_float_arithmetic());
        let mut cleared = Exceptions::none(t);
        if is_source && (!uses_environment(function) || has_plain() || operations(function).any(ignores)) {
            cleared.allowed = t.all_ones(EXCEPTION_WIDTH);
        }
        Self { mode: mode_term(t, mode), raised: cleared, cleared }
    }

    pub fn select(t: &Terms, condition: Term, then: Option<Self>, otherwise: Option<Self>) -> Option<Self> {
        let then = then?;
        let otherwise = otherwise?;
        let raised = Exceptions::select(t, condition, then.raised, otherwise.raised);
        Some(Self { mode: t.select(condition, then.mode, otherwise.mode), raised, ..then })
    }

    pub fn is_refined_by(self, t: &Terms, target: Self) -> Term {
        t.both(t.eq(self.mode, target.mode), self.raised.are_refined_by(t, target.raised))
    }

    /// What a callee can tell of it. With traps enabled, even exceptions that are about to be cleared would show.
    pub fn as_seen(self, t: &Terms, uses: EnvironmentUse) -> Self {
        let sees_flags = uses.intersects(EnvironmentUse::READS_FLAGS | EnvironmentUse::CLEARS_FLAGS);
        Self { raised: if sees_flags { self.raised } else { Exceptions::none(t) }, ..self }
    }
}

impl Encoder<'_, '_> {
    /// The result of a constrained operation, or of reading the mode.
    pub(super) fn environment_call(&mut self, inst: Inst, arguments: &[Vec<Lane<Terms>>]) -> Option<Vec<Lane<Terms>>> {
        let t = self.t;
        let mut environment = self.state.environment?;
        if self.body[inst].intrinsic() == Intrinsic::GetRounding {
            return Some(vec![Lane::defined(t, t.extend(environment.mode, 32, false))]);
        }
        let operation = Constrained::of(self.function.module, self.body, inst)?;
        let op = LaneOp::of_constrained(self.cx, self.body, &operation);
        let constraint = operation.constraint;
        let is_in = |mode| t.eq(environment.mode, mode_term(t, mode));
        let modes = if operation.names_mode() { constraint.modes() } else { &[Rounding::NearestEven] };
        let mut results = Vec::new();
        for index in 0..arguments[0].len() {
            let lanes: Vec<_> = arguments[..operation.operands().len()]
                .iter()
                .map(|all| all.get(index).copied())
                .collect::<Option<_>>()?;
            let mut outcome = None;
            for &mode in modes.iter().filter(|&&mode| modes.len() == 1 || is_in(mode) != Term::FALSE) {
                let op = LaneOp { constrained: Some(mode), ..op };
                let lane = op.apply(t, &lanes)?;
                let raised = Exceptions::of(t, &op.raised(t, constraint.is_signalling, &lanes)?, constraint);
                outcome = Some(outcome.map_or((lane, raised), |(other_lane, other_raised)| {
                    (
                        Lane::select(t, is_in(mode), lane, other_lane),
                        Exceptions::select(t, is_in(mode), raised, other_raised),
                    )
                }));
            }
            let (lane, raised) = outcome?;
            environment.raised = environment.raised.with(t, raised);
            results.push(lane);
            // LangRef wants `strictfp` here. Without it the default environment may be meant, in which nobody reads
            // the flags and every NaN may count as quiet.
            if !is_strict(self.function) {
                let is_signalling = |lane: &Lane<Terms>| {
                    let class = t.constant(16, FloatClasses::SNAN.bits().into());
                    Format::of(op.operand).map_or(Term::FALSE, |format| is_in_class(t, format, lane.bits, class))
                };
                let signals = t.either(t.not(t.is_zero(raised.owed)), t.any(lanes.iter().map(is_signalling)));
                self.out
                    .memory
                    .doubt(signals, "what a constrained operation signals in a function that is not `strictfp`");
            }
        }
        if let Some(promised) = constraint.rounding {
            self.undefined_if(t.not(is_in(promised)), "an operation promises a rounding mode that is not in force");
        }
        self.state.environment = Some(environment);
        Some(results)
    }

    /// What an unknown call may do to the environment, which is part of the memory that the module cannot reach.
    pub(super) fn environment_use(&self, inst: Inst, effects: MemoryEffects) -> EnvironmentUse {
        let module = self.function.module;
        let declared = self.body.direct_callee(inst).filter(|&id| module.global(id).is_declaration());
        let known = declared.and_then(|id| {
            let name = module.name(id);
            EnvironmentUse::of_intrinsic(self.body[inst].intrinsic(), name)
                .or(EnvironmentUse::of_library_function(name))
        });
        known.unwrap_or(match effects.get(MemoryKind::Inaccessible) {
            access if access.contains(ModRef::WRITE) => EnvironmentUse::all(),
            access if access.is_empty() => EnvironmentUse::empty(),
            _ => EnvironmentUse::READS_FLAGS,
        })
    }

    /// Applies what the call with this key does.
    pub(super) fn change_environment(&mut self, inst: Inst, uses: EnvironmentUse, key: Term) {
        let t = self.t;
        let module = self.function.module;
        let body = self.body;
        let Some(environment) = &mut self.state.environment else { return };
        if uses.contains(EnvironmentUse::CLEARS_FLAGS) {
            environment.raised = environment.cleared;
        }
        if uses.contains(EnvironmentUse::SETS_MODE) {
            let number = body.operands(inst).get(1).and_then(|&argument| body.as_int(body.resolve(argument)));
            let known = number
                .filter(|_| uses == EnvironmentUse::SETS_MODE)
                .and_then(|number| Fenv::mode_set_by(Fenv::of_triple(&module.triple), body[inst].intrinsic(), number));
            let unknown = || any_mode(t, t.apply("mode", &[key], Sort::Bits(MODE_WIDTH)));
            environment.mode = known.map_or_else(unknown, |mode| mode_term(t, mode));
            if known.is_none() && uses == EnvironmentUse::SETS_MODE {
                self.out.memory.doubt(Term::TRUE, "which rounding mode is set");
            }
        }
    }
}
