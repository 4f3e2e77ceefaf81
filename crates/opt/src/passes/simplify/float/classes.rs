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
use smallvec::SmallVec;

use super::state::{DEFAULT, MAX_TESTS, Test};
use crate::passes::simplify::walk::Simplifier;

/// How many operations are looked through for a rule, or for a test of a number's sign or kind.
const DEEP: u32 = 16;
/// And for each operand of arithmetic, whose result is settled only by operands that are plainly special.
const SHALLOW: u32 = 2;
/// A phi with more inputs, or a constant with more lanes, can be anything.
const MAX_PARTS: usize = 16;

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
        let is_boundary = |&operand: &Value| {
            self.body.is_constant(operand) && !Classes::NORM.contains(self.constant_classes(operand))
        };
        // Classes seldom decide how two ordinary numbers compare.
        let depth = match operands {
            _ if !is_deciding => SHALLOW,
            [a, b] if a == b || operands.iter().any(is_boundary) => DEEP,
            _ => SHALLOW * u32::from(constraint.is_some()),
        };
        let budget = Cell::new(0);
        let mut seen = SmallVec::<[Classes; 3]>::new();
        let outcome = self.outcome(row, operands, constraint, true, |operand| {
            budget.set(depth);
            seen.push(self.search(operand, Search { budget: &budget, is_here: true, is_deciding }));
            seen[seen.len() - 1]
        });
        let answer = match seen[..] {
            [a, b] if row.op == Opcode::FCmp => {
                let possible = self.setting(operands[0], constraint).comparisons(row.flags, a, b) as usize;
                let possible = possible & usize::from(self.possible_orders(operands[0], operands[1]));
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

    /// The answer of a plain `fcmp` here, if it is known.
    pub(in crate::passes::simplify) fn decide_float(&self, test: &Row) -> Option<bool> {
        self.foresee(test, &[self.body.resolve(test.first()), self.body.resolve(test.second())], None).1
    }

    fn tested_classes(&self, arguments: &[Value]) -> Option<Classes> {
        Some(Classes::from_bits_truncate(self.body.as_int(*arguments.get(1)?)? as u16))
    }

    /// Visits an `fcmp` or an `llvm.is.fpclass`.
    pub(in crate::passes::simplify) fn visit_float_test(&mut self, test: Inst) {
        self.visit_pure(test);
        if !self.body.op(test).is_gone() {
            self.note_test(test);
        }
    }

    /// Remembers a test, for when a branch or an assumption gives its answer.
    pub(super) fn note_test(&mut self, inst: Inst) {
        while self.floats.tests.last().is_some_and(|test| !self.is_available(test.inst.value())) {
            self.floats.tests.pop();
        }
        let operands = &self.body.operands(inst)[usize::from(self.body.op(inst).is_call())..];
        let subject = operands[0];
        let other = operands[1];
        let signed =
            if self.body[subject].intrinsic() == Intrinsic::FAbs { self.body[subject].second() } else { subject };
        self.floats.tests.push(Test { inst, subjects: [subject, other, signed] });
    }

    /// What the answer of a test says of one of its subjects, if it is known here.
    fn taught(&self, test: &Test, value: Value) -> Option<Classes> {
        let truth = self.known.known_number(test.inst.value())? != 0;
        let [subject, other, _] = test.subjects;
        Format::of(self.body.ty(subject))?;
        let row =
            Constrained::of(self.program.module, self.body, test.inst).map_or(self.body[test.inst], |found| found.row);
        let classes = if row.op == Opcode::FCmp {
            let predicate = if truth { row.float_predicate() } else { row.float_predicate().inverse() };
            let when = |outcome: FloatPredicate, classes| {
                if predicate as u8 & outcome as u8 != 0 { classes } else { Classes::empty() }
            };
            match self.body.is_constant(other) {
                true => self.setting(subject, None).given(predicate, self.constant_classes(other)),
                false => {
                    when(FloatPredicate::Uno, if subject == other { Classes::NAN } else { Classes::all() })
                        | when(if subject == other { FloatPredicate::Oeq } else { FloatPredicate::Ord }, !Classes::NAN)
                }
            }
        } else {
            self.tested_classes(&[subject, other]).map(|tested| if truth { tested } else { !tested })?
        };
        let magnitudes = classes - Classes::NEGATIVE;
        Some(if value == subject || value == other { classes } else { magnitudes | magnitudes.negated() })
    }

    fn search(&self, value: Value, search: Search) -> Classes {
        let value = self.body.resolve(value);
        if self.body.is_constant(value) {
            return self.constant_classes(value);
        }
        let newest = self.floats.tests.iter().rev().take(if search.is_here { MAX_TESTS } else { 0 });
        let taught = newest.filter(|test| test.subjects.contains(&value)).filter_map(|test| self.taught(test, value));
        taught.fold(self.defined_classes(value, search), Classes::intersection)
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
            // Once one operand of arithmetic can be anything, so can the result.
            let mut is_hopeless = false;
            let classes_of = |operand| {
                let classes = if is_hopeless { Classes::all() } else { self.search(operand, inner) };
                is_hopeless = row.op.is_binary() && classes.contains(!Classes::SNAN);
                classes
            };
            let classes = self.outcome(row, operands, constraint, search.is_here, classes_of).classes;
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
        let row = &self.body[value];
        let cx = self.cx;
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

/// The answer of a comparison whose operands can compare only in these ways.
fn answer(predicate: FloatPredicate, possible: FloatPredicate) -> Option<bool> {
    let holds_in = predicate as u8 & possible as u8;
    (holds_in == 0 || holds_in == possible as u8).then_some(holds_in != 0)
}
