//! Settles floating-point operations. A constrained operation is folded, rewritten and numbered as the ordinary one is, with
//! its constraint beside it.
//!
//! Its value and its exceptions are separate matters. A strict one whose value is known stays, unused, for its
//! exceptions. One that can raise none here becomes `maytrap`, which says the same of it and lets it die when unused.

use phinery_ir::{
    Attachments, Const, ConstKind, Constrained, Constraint, ExceptionBehaviour, Flags, FloatClasses, Inst, Intrinsic,
    Opcode, Row, SubnormalMode, Type, Value,
};
use phinery_semantics::domain::Format;
use phinery_semantics::{FoldedFloat, Unfoldable, fold_float};
use smallvec::SmallVec;

use super::state::{DEFAULT, Key};
use crate::owners::environment::{self, Mode, State};
use crate::passes::simplify::walk::{self, Simplifier};
use crate::tools::constrained;
use crate::unit::Topic;

/// The row with its first two operands exchanged, if that is the same operation.
fn commuted(row: &Row) -> Option<Row> {
    let mut other = *row;
    if row.op == Opcode::FCmp {
        other = Row::fcmp(row.float_predicate().swapped(), row.ty, row.second(), row.first());
    } else if row.op.is_commutative() || matches!(row.intrinsic(), Intrinsic::Fma | Intrinsic::FMulAdd) {
        other.inline_operands_mut()?.swap(0, 1);
    } else {
        return None;
    }
    Some(other.with_flags(row.flags))
}

impl Simplifier<'_> {
    /// The constant that a plain operation gives, as far as its operands' classes tell.
    #[inline]
    pub(in crate::passes::simplify) fn settle_float(&mut self, row: &Row) -> Option<Value> {
        let operands = &self.body.operands_of(row)[usize::from(row.op == Opcode::Call)..];
        let is_test = row.op == Opcode::FCmp || row.intrinsic() == Intrinsic::IsFpClass;
        let is_special = |&operand: &Value| {
            self.body.is_constant(operand) && !FloatClasses::NORM.contains(self.constant_classes(operand))
        };
        if is_test || row.is_float_arithmetic() && operands.iter().any(is_special) {
            let operands = SmallVec::<[Value; 3]>::from_slice(operands);
            return self.evaluate_float(row, &operands, None).0;
        }
        None
    }

    /// A call in a strict function. Returns whether it was a constrained operation, and so has been dealt with.
    pub(in crate::passes::simplify) fn visit_strict_call(&mut self, call: Inst) -> bool {
        let Some(written) = Constrained::of(self.program.module, self.body, call) else {
            let state = self.floats.survey.after(self.program, self.attrs, self.body, call, self.environment());
            self.floats.strict.iter_mut().for_each(|strict| strict.here = Some((self.block, state)));
            return false;
        };
        let mut operation = written;
        self.floats.obstacle.set(None);
        match self.reduce_constrained(&mut operation) {
            (Some(value), false) => self.replace(call, value),
            (Some(value), true) if *self.use_count(call.value()) > 0 => {
                self.place_constrained(&operation);
                self.replace(call, value);
            }
            _ => {
                let callee = (operation.row.intrinsic() == Intrinsic::Unknown).then(|| self.body.callee(call));
                if let Some(twin) = self.constrained_twin(&operation, callee, self.body.attachments(call)) {
                    self.replace(call, twin);
                    return true;
                } else if operation.constraint != written.constraint {
                    constrained::restate(self.cx, self.body, call, &operation);
                    self.outcome.changed = true;
                }
                self.enroll_constrained(call, &operation, callee);
                if let Some(obstacle) = self.floats.obstacle.get().filter(|_| self.mode == walk::Mode::Simplify) {
                    self.floats.remarks.note(Topic::Float, call, || obstacle);
                }
            }
        }
        true
    }

    /// The value of a constrained operation here, which becomes a call only if it must.
    pub(super) fn emit_constrained(&mut self, mut operation: Constrained) -> Value {
        match self.reduce_constrained(&mut operation) {
            (Some(value), false) => value,
            (value, _) => value.unwrap_or(self.place_constrained(&operation)),
        }
    }

    fn place_constrained(&mut self, operation: &Constrained) -> Value {
        self.constrained_twin(operation, None, Attachments::EMPTY).unwrap_or_else(|| {
            let row =
                constrained::call(self.program.module, self.body, operation).expect("it stands for a constrained call");
            let call = self.place(row);
            self.enroll_constrained(call, operation, None);
            call.value()
        })
    }

    /// A simpler value for the operation, and whether it must run all the same. It is left in canonical form.
    fn reduce_constrained(&mut self, operation: &mut Constrained) -> (Option<Value>, bool) {
        if self.body.is_constant(operation.row.first()) {
            operation.row =
                commuted(&operation.row).filter(|row| !self.body.is_constant(row.first())).unwrap_or(operation.row);
        }
        if environment::is_exact_conversion(self.cx, self.body, operation) {
            operation.constraint.rounding = None;
        } else if let (Mode::Known(mode), true) = (self.environment().mode, operation.names_mode()) {
            operation.constraint.rounding.get_or_insert(mode);
        }
        let (value, may_signal) = self.evaluate_float(&operation.row, operation.operands(), Some(operation.constraint));
        if !may_signal {
            operation.constraint.exceptions = operation.constraint.exceptions.min(ExceptionBehaviour::MayTrap);
        }
        match value {
            Some(value) => {
                let may_go = !operation.constraint.is_strict();
                (Some(value), !self.floats.require(may_go, "Its value is known, but it may raise an exception."))
            }
            None => self.apply_constrained_rules(operation).map_or((None, true), |value| (Some(value), false)),
        }
    }

    /// The operation's value if that is a constant, and whether it may raise an exception.
    fn evaluate_float(
        &mut self,
        row: &Row,
        operands: &[Value],
        constraint: Option<Constraint>,
    ) -> (Option<Value>, bool) {
        if let Some(folded) = self.fold_constants(row, operands, constraint.unwrap_or(DEFAULT)) {
            let obstacle = match folded.value {
                Err(Unfoldable::DependsOnRounding) => {
                    "Its value depends on the rounding mode, which is not known here."
                }
                Err(Unfoldable::DependsOnFlushing) => "Its value depends on whether subnormal numbers are flushed.",
                _ => "Its value is the processor's to choose.",
            };
            self.floats.require(folded.value.is_ok(), obstacle);
            return (folded.value.ok().map(|constant| self.body.constant(self.cx, constant)), folded.may_signal);
        }
        let (outcome, answer) = self.foresee(row, operands, constraint);
        let constant = match answer {
            Some(truth) => Some(self.cx.int_const(Type::I1, truth.into())),
            None => self.only_member(row, operands, outcome.classes),
        };
        (constant.map(|lane| self.splat(row.ty, lane)), outcome.may_signal)
    }

    fn fold_constants(&self, row: &Row, operands: &[Value], constraint: Constraint) -> Option<FoldedFloat> {
        let constants: SmallVec<[Const; 3]> =
            operands.iter().map(|&operand| self.body.to_const(self.cx, operand)).collect::<Option<_>>()?;
        let modes = [self.body.ty(operands[0]), row.ty].map(|ty| self.subnormal_mode(ty));
        fold_float(self.cx, row, &constants, constraint, modes)
    }

    /// The one value that a result of these classes can be taken to be.
    fn only_member(&self, row: &Row, operands: &[Value], classes: FloatClasses) -> Option<Const> {
        let ty = self.cx.lane_type(row.ty);
        let format = Format::of(ty)?;
        let bits = match classes {
            _ if classes.is_empty() => return Some(self.cx.intern_const(ty, ConstKind::Poison)),
            FloatClasses::PZERO => 0,
            FloatClasses::NZERO => format.sign_bit(),
            FloatClasses::ZERO if row.flags.contains(Flags::NSZ) => 0,
            FloatClasses::PINF => format.infinity(),
            FloatClasses::NINF => format.infinity() | format.sign_bit(),
            _ if FloatClasses::NAN.contains(classes) => {
                let is_nan = |operand: &&Value| {
                    self.body.ty(**operand) == row.ty && FloatClasses::NAN.contains(self.constant_classes(**operand))
                };
                self.lane_bits(*operands.iter().find(is_nan)?)? | format.quiet_bit()
            }
            _ => return None,
        };
        Some(self.cx.intern_const(ty, ConstKind::Float(bits)))
    }

    pub(super) fn splat(&mut self, ty: Type, lane: Const) -> Value {
        self.body.constant(self.cx, if ty.is_vector() { self.cx.splat_const(ty, lane) } else { lane })
    }

    pub(super) fn keeps_subnormals(&self) -> bool {
        let is_ieee = |ty| SubnormalMode::of(self.cx.attributes.function(self.attrs), ty) == SubnormalMode::IEEE;
        *self.floats.keeps_subnormals.get_or_init(|| is_ieee(Type::FLOAT) && is_ieee(Type::DOUBLE))
    }

    pub(super) fn subnormal_mode(&self, ty: Type) -> SubnormalMode {
        if self.keeps_subnormals() {
            return SubnormalMode::IEEE;
        }
        SubnormalMode::of(self.cx.attributes.function(self.attrs), self.cx.lane_type(ty))
    }

    fn environment(&self) -> State {
        let strict = self.floats.strict.as_ref().expect("only a strict function has constrained operations");
        strict
            .here
            .filter(|&(block, _)| block == self.block)
            .map_or_else(|| strict.states.at_start(self.block), |(_, state)| state)
    }

    /// The operation's key for where the flags do not matter, and for where they do.
    fn keys(&self, operation: &Constrained, callee: Option<Value>) -> [Key; 2] {
        let state = self.environment();
        let Constrained { row, constraint } = *operation;
        let ordered = commuted(&row).filter(|other| other.inline_operands() < row.inline_operands()).unwrap_or(row);
        let rounds = operation.names_mode() && !environment::is_exact_conversion(self.cx, self.body, operation);
        let key = Key {
            row: ordered.with_flags(Flags::NONE),
            callee,
            is_signalling: constraint.is_signalling,
            mode: rounds.then(|| constraint.rounding.map_or(state.mode, Mode::Known)),
            flags: None,
        };
        [key, Key { flags: Some(state.flags), ..key }]
    }

    /// An available call that gives the same value, and from now on also raises what `operation` must.
    fn constrained_twin(
        &mut self,
        operation: &Constrained,
        callee: Option<Value>,
        attachments: Attachments,
    ) -> Option<Value> {
        // Whatever changes how subnormal numbers are treated counts as clearing the flags.
        let heeds_flags = operation.constraint.is_strict() || !self.keeps_subnormals();
        let keys = self.keys(operation, callee);
        let numbers = &self.floats.strict.as_ref()?.numbers;
        let Some(&twin) = numbers.get(&keys[usize::from(heeds_flags)]) else {
            let is_first = numbers.get(&keys[0]).is_none_or(|earlier| !self.is_available(earlier.value()));
            self.floats
                .require(is_first, "It repeats an earlier operation, but the flags may have been cleared since.");
            return None;
        };
        let mut leader =
            Constrained::of(self.program.module, self.body, twin).filter(|_| self.is_available(twin.value()))?;
        if leader.constraint.exceptions < operation.constraint.exceptions {
            leader.constraint.exceptions = operation.constraint.exceptions;
            constrained::restate(self.cx, self.body, twin, &leader);
        }
        let signature = self.cx.call_site(self.body[twin].call_site()).signature;
        self.body[twin].set_call_site(constrained::bare_site(self.cx, signature));
        self.stand_in(twin, operation.row.flags, attachments, None);
        Some(twin.value())
    }

    fn enroll_constrained(&mut self, call: Inst, operation: &Constrained, callee: Option<Value>) {
        let keys = self.keys(operation, callee);
        self.floats.strict.iter_mut().for_each(|strict| strict.numbers.extend(keys.map(|key| (key, call))));
        if operation.row.op == Opcode::FCmp {
            self.note_test(call);
        }
    }
}
