//! The classes that a float can be in at the walk's place: from how it is computed, from `nofpclass`, and from the
//! tests on it whose answers are known here.
//!
//! Few values are ever asked about, so their classes are worked out on demand, and integer code pays nothing.

use std::cell::Cell;

use phinery_analysis::{FloatOutcome, FloatSetting};
use phinery_ir::{
    Attr, Attrs, Const, ConstKind, Constrained, Constraint, Flags, FloatClasses as Classes, FloatPredicate, Inst,
    Intrinsic, Opcode, Row, SubnormalMode, Value,
};
use phinery_semantics::domain::Format;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{DEFAULT, answer};
use crate::simplify::Simplifier;

/// How many operations are looked through for each operand of a comparison or a rule.
const DEEP: u32 = 16;
/// And for each operand of arithmetic, whose result is settled only by operands that are plainly special.
const SHALLOW: u32 = 2;
/// How many of the newest tests on a value are looked at.
const MAX_TESTS: usize = 8;
/// A phi with more inputs, or a constant with more lanes, can be anything.
const MAX_PARTS: usize = 16;

/// For each value, the conditions that test it, each with its classes if that is false and if it is true.
pub type Tests = FxHashMap<Value, SmallVec<[(Value, [Classes; 2]); 2]>>;

#[derive(Clone, Copy)]
struct Search<'s> {
    /// The operations that may still be looked through.
    budget: &'s Cell<u32>,
    /// Behind a phi, a value may be an earlier iteration's, which no test here has seen.
    is_here: bool,
    /// The answer only decides a test, which may take two uses of one `undef` to be equal.
    is_deciding: bool,
}

fn class_of(format: Format, bits: u128) -> Classes {
    let magnitude = bits & !format.sign_bit();
    let positive = match magnitude {
        _ if !format.is_canonical(bits) => return Classes::all(),
        0 => Classes::PZERO,
        _ if magnitude < format.smallest_normal() => Classes::PSUB,
        _ if magnitude < format.infinity() => Classes::PNORM,
        _ if magnitude == format.infinity() => Classes::PINF,
        _ if magnitude & format.quiet_bit() == 0 => Classes::SNAN,
        _ => Classes::QNAN,
    };
    if magnitude == bits { positive } else { positive.negated() }
}

fn excluded_by(attrs: &Attrs) -> Classes {
    Classes::from_bits_truncate(attrs.int(Attr::NoFpClass).unwrap_or(0) as u16)
}

impl Simplifier<'_> {
    pub(super) fn classes(&self, value: Value) -> Classes {
        self.search(value, Search { budget: &Cell::new(DEEP), is_here: true, is_deciding: false })
    }

    /// What the classes of its operands say of an operation, and its answer if it is a test that they decide.
    pub(super) fn foresee(
        &self,
        row: &Row,
        operands: &[Value],
        constraint: Option<Constraint>,
    ) -> (FloatOutcome, Option<bool>) {
        let is_deciding = row.op == Opcode::FCmp || row.intrinsic() == Intrinsic::IsFpClass;
        let budget = Cell::new(0);
        let mut seen = SmallVec::<[Classes; 3]>::new();
        let outcome = self.outcome(row, operands, constraint, true, |operand| {
            budget.set(if is_deciding { DEEP } else { SHALLOW });
            seen.push(self.search(operand, Search { budget: &budget, is_here: true, is_deciding }));
            seen[seen.len() - 1]
        });
        let answer = match seen[..] {
            [a, b] if row.op == Opcode::FCmp => {
                let possible = self.setting(operands[0], constraint).comparisons(row.flags, a, b) as usize;
                let with_itself = if operands[0] == operands[1] { FloatPredicate::Ueq } else { FloatPredicate::True };
                answer(row.float_predicate(), FloatPredicate::ALL[possible & with_itself as usize])
            }
            [a] if is_deciding => self
                .tested_classes(operands)
                .and_then(|tested| (tested.contains(a) || !tested.intersects(a)).then_some(tested.intersects(a))),
            _ => None,
        };
        (outcome, answer)
    }

    fn tested_classes(&self, arguments: &[Value]) -> Option<Classes> {
        Some(Classes::from_bits_truncate(self.body.as_int(*arguments.get(1)?)? as u16))
    }

    /// Visits an `fcmp` or an `llvm.is.fpclass`.
    pub(in crate::simplify) fn visit_float_test(&mut self, test: Inst) {
        self.visit_pure(test);
        let row = self.body[test];
        if !row.op.is_gone() {
            let operands =
                SmallVec::<[Value; 2]>::from_slice(&self.body.operands(test)[usize::from(row.op.is_call())..]);
            self.note_test(test.value(), &row, &operands);
        }
    }

    /// Remembers what each answer of `test` would say, for when a branch or an assumption gives it.
    pub(super) fn note_test(&mut self, test: Value, row: &Row, operands: &[Value]) {
        let (subject, other) = (operands[0], operands[1]);
        if Format::of(self.body.ty(subject)).is_none() {
            return;
        } else if row.op != Opcode::FCmp {
            let tested = self.tested_classes(operands);
            return tested.into_iter().for_each(|tested| self.note_classes(test, subject, [!tested, tested]));
        }
        let (setting, predicate) = (self.setting(subject, None), row.float_predicate());
        let classes = [predicate.inverse(), predicate].map(|predicate| {
            let holds_if = |outcomes: FloatPredicate, classes| {
                if predicate as u8 & outcomes as u8 != 0 { classes } else { Classes::empty() }
            };
            match self.body.is_constant(other) {
                true => setting.given(predicate, self.constant_classes(other)),
                false if subject == other => {
                    holds_if(FloatPredicate::Uno, Classes::NAN) | holds_if(FloatPredicate::Oeq, !Classes::NAN)
                }
                false => holds_if(FloatPredicate::Uno, Classes::all()) | !Classes::NAN,
            }
        });
        self.note_classes(test, subject, classes);
        if other != subject && !self.body.is_constant(other) {
            self.note_classes(test, other, classes);
        }
    }

    fn note_classes(&mut self, test: Value, subject: Value, classes: [Classes; 2]) {
        self.floats.tests.entry(subject).or_default().push((test, classes));
        if self.body[subject].intrinsic() == Intrinsic::FAbs {
            let signed = classes.map(|each| each - Classes::NEGATIVE).map(|each| each | each.negated());
            self.floats.tests.entry(self.body[subject].second()).or_default().push((test, signed));
        }
    }

    fn search(&self, value: Value, search: Search) -> Classes {
        let value = self.body.resolve(value);
        if self.body.is_constant(value) {
            return self.constant_classes(value);
        }
        let tests = self.floats.tests.get(&value).filter(|_| search.is_here).into_iter().flatten();
        let answered = tests
            .rev()
            .take(MAX_TESTS)
            .filter_map(|&(test, classes)| Some(classes[self.known.known_number(test)? as usize]));
        answered.fold(self.defined_classes(value, search), Classes::intersection)
    }

    fn defined_classes(&self, value: Value, search: Search) -> Classes {
        let row = &self.body[value];
        let Some(inst) = self.body.as_inst(value) else {
            return row
                .as_arg()
                .map_or(Classes::all(), |index| !excluded_by(self.cx.attributes.param(self.attrs, index)));
        };
        let mut stated = !Classes::forbidden_by(row.flags);
        if row.op.is_call() {
            self.program
                .call(self.body, inst)
                .return_attrs()
                .into_iter()
                .for_each(|attrs| stated -= excluded_by(attrs));
        }
        let operands = &self.body.operands(inst)[usize::from(row.op.is_call())..];
        let Some(left) = search.budget.get().checked_sub(1) else { return stated };
        let with_either_zero = |classes: Classes| {
            let loses_sign = row.flags.contains(Flags::NSZ) && classes.intersects(Classes::ZERO);
            if loses_sign { classes | Classes::ZERO } else { classes }
        };
        let union = |inputs: &[Value], search| {
            with_either_zero(inputs.iter().map(|&input| self.search(input, search)).collect())
        };
        let of = |row: &Row, operands: &[Value], constraint| {
            search.budget.set(left);
            let is_square = row.op == Opcode::FMul
                && operands[0] == operands[1]
                && (search.is_deciding || self.is_defined(operands[0]));
            // A square's sign is what matters of it, so the budget is kept for its neighbours.
            let spent = Cell::new(0);
            let inner = if is_square { Search { budget: &spent, ..search } } else { search };
            let classes =
                self.outcome(row, operands, constraint, search.is_here, |operand| self.search(operand, inner)).classes;
            if is_square { with_either_zero(classes - Classes::NEGATIVE) } else { classes }
        };
        stated
            & match row.op {
                Opcode::Select | Opcode::Phi if operands.len() <= MAX_PARTS => {
                    search.budget.set(left);
                    let is_select = row.op == Opcode::Select;
                    union(
                        &operands[usize::from(is_select)..],
                        Search { is_here: search.is_here && is_select, ..search },
                    )
                }
                _ if let Some(operation) = Constrained::of(self.program.module, self.body, inst) => {
                    of(&operation.row, operation.operands(), Some(operation.constraint))
                }
                Opcode::FNeg => of(row, operands, None),
                _ if matches!(row.intrinsic(), Intrinsic::FAbs | Intrinsic::CopySign) => of(row, operands, None),
                _ if row.is_float_arithmetic() && !self.floats.is_strict() => of(row, operands, None),
                _ => Classes::all(),
            }
    }

    fn outcome(
        &self,
        row: &Row,
        operands: &[Value],
        constraint: Option<Constraint>,
        is_here: bool,
        classes_of: impl FnMut(Value) -> Classes,
    ) -> FloatOutcome {
        let format_of = |ty| Format::of(self.cx.lane_type(ty));
        if let (Opcode::SiToFp | Opcode::UiToFp, Some(format)) = (row.op, format_of(row.ty)) {
            return self.converted(self.body.resolve(operands[0]), row.op == Opcode::SiToFp, format, is_here);
        }
        let is_pair_of_doubles = self.cx.lane_type(row.ty).is_float() && format_of(row.ty).is_none();
        if format_of(self.body.ty(operands[0])).is_none() || is_pair_of_doubles {
            return FloatOutcome::UNKNOWN;
        }
        let floats = operands.iter().copied().filter(|&operand| format_of(self.body.ty(operand)).is_some());
        let mut setting = self.setting(operands[0], constraint);
        setting.flushes |= row.op.is_cast() && self.subnormal_mode(row.ty) != SubnormalMode::IEEE;
        setting.transfer(row, &floats.map(classes_of).collect::<SmallVec<[_; 3]>>())
    }

    fn setting(&self, operand: Value, constraint: Option<Constraint>) -> FloatSetting {
        FloatSetting {
            modes: constraint.unwrap_or(DEFAULT).modes(),
            quiets: !self.may_pass_signalling_nan(constraint),
            flushes: self.subnormal_mode(self.body.ty(operand)) != SubnormalMode::IEEE,
            is_signalling: constraint.is_some_and(|constraint| constraint.is_signalling),
        }
    }

    pub(super) fn may_pass_signalling_nan(&self, constraint: Option<Constraint>) -> bool {
        constraint.is_none_or(|constraint| self.floats.survey.ignores_signalling_nans && !constraint.is_strict())
    }

    /// The outcome of making a float of an integer.
    fn converted(&self, integer: Value, is_signed: bool, format: Format, is_here: bool) -> FloatOutcome {
        let width = self.cx.lane_type(self.body.ty(integer)).int_width().unwrap_or(u32::MAX);
        // The facts of a value that the walk has yet to reach say nothing.
        let facts = if is_here { self.facts(integer) } else { self.known.everywhere(self.body, integer) };
        let largest = facts.map(|facts| match is_signed {
            true => facts.range.smin().unsigned_abs().max(facts.range.smax().unsigned_abs()),
            false => facts.range.umax(),
        });
        // No magnitude is above two to this power.
        let bits = largest.map_or(width, |largest| u64::BITS - largest.saturating_sub(1).leading_zeros());
        let mut classes = if bits > format.bias() { Classes::PNORM | Classes::PINF } else { Classes::PNORM };
        if is_signed && !facts.is_some_and(|facts| facts.is_non_negative()) {
            classes |= classes.negated();
        }
        classes.set(Classes::PZERO, facts.is_none_or(|facts| facts.may_be(0)));
        FloatOutcome { classes, may_signal: bits > format.fraction_width() + 1 }
    }

    /// The classes of a constant's lanes, or all if it is anything else.
    pub(super) fn constant_classes(&self, value: Value) -> Classes {
        let (row, cx) = (&self.body[value], self.cx);
        let Some(format) = Format::of(cx.lane_type(row.ty)) else { return Classes::all() };
        let of_lane = |&lane: &Const| match cx.constant(lane).kind {
            ConstKind::Float(bits) => class_of(format, bits),
            ConstKind::Poison => Classes::empty(),
            _ => Classes::all(),
        };
        match row.as_const().map(|id| &cx.constant(id).kind) {
            _ if let Some(bits) = self.lane_bits(value) => class_of(format, bits),
            Some(ConstKind::Aggregate(lanes)) if lanes.len() <= MAX_PARTS => lanes.iter().map(of_lane).collect(),
            _ if row.op == Opcode::Poison => Classes::empty(),
            _ => Classes::all(),
        }
    }

    /// The bits of a float constant, or of one that a vector has in every lane.
    #[inline]
    pub(super) fn lane_bits(&self, value: Value) -> Option<u128> {
        let row = &self.body[value];
        match row.op {
            Opcode::Float => Some(row.bits()),
            Opcode::Null => Some(0),
            _ => match self.cx.constant(row.as_const()?).kind {
                ConstKind::Splat(lane) if let ConstKind::Float(bits) = self.cx.constant(lane).kind => Some(bits),
                _ => None,
            },
        }
    }
}
