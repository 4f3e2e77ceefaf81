//! Conditions that are made of comparisons: by `and` and `or`, by selects, and by phis.

use phinery_ir::{Edge, Flags, Inst, Opcode, Row, Type, Value};

use super::walk::{Agreement, Simplifier};

/// How deep the selects of constants may be nested that a comparison is moved into.
const MAX_CHOICE_DEPTH: u32 = 3;
/// A phi with more inputs is not searched for one comparison behind them all.
const MAX_ARMS: usize = 4;

/// So many edges may wait for their phis to be visited.
const MAX_AGREEMENTS: usize = 64;

impl Simplifier<'_> {
    /// The answer of the comparison `test` where `condition` is `truth`.
    fn answer_if(&mut self, condition: Value, truth: bool, test: Value) -> Option<bool> {
        let row = self.body[test];
        if row.op == Opcode::ICmp {
            return Some(self.facts_if(condition, truth, test)?.as_constant()? != 0);
        }
        let mark = self.known.mark();
        self.known.assume(self.body, condition, truth);
        let answer = self.decide_float(&row);
        self.known.undo_to(mark);
        answer
    }

    /// In `a && b` or `a || b`, puts a constant for `b` if `a` decides it wherever it matters, and drops `a` if `b` agrees
    /// with it wherever `a` settles the result.
    pub(super) fn drop_implied_condition(&mut self, row: &mut Row) -> Option<Value> {
        let first = row.first();
        let kind = Some(self.body.op(first)).filter(|op| matches!(op, Opcode::ICmp | Opcode::FCmp))?;
        let (index, matters_if) = match row.op {
            Opcode::Select if self.body.op(row.second()) == kind => (1, true),
            Opcode::Select => (2, false),
            op => (1, op == Opcode::And),
        };
        let second = Some(row.inline_operands()?[index]).filter(|&second| self.body.op(second) == kind)?;
        if let Some(answer) = self.answer_if(first, matters_if, second) {
            row.inline_operands_mut()?[index] = self.body.bool(answer);
            return None;
        }
        let otherwise = match row.op {
            Opcode::Select => self.body.as_int(row.inline_operands()?[3 - index])? != 0,
            op => op == Opcode::Or,
        };
        // Then `b` is poison only if `a` is. An `undef` could be another number in each.
        let [a, b] = [first, second].map(|test| self.body[test]);
        let is_shared =
            |operand: Value| self.body.is_constant(operand) || operand == a.first() || operand == a.second();
        let is_tied = b.flags == Flags::NONE
            && [b.first(), b.second()].into_iter().all(|each| is_shared(each) && self.is_defined(each));
        (is_tied && self.answer_if(first, !matters_if, second) == Some(otherwise)).then_some(second)
    }

    /// A comparison of nested choices among constants with a constant is the same choices among the answers.
    pub(super) fn compare_choices(&mut self, row: &Row) -> Option<Value> {
        let is_worth_it = self.body.op(row.first()) == Opcode::Select
            && self.body.op(row.second()) == Opcode::Int
            && self.has_one_use(row.first())
            && self.chooses_constants(row.first(), MAX_CHOICE_DEPTH);
        is_worth_it.then(|| self.answer_each_choice(row, row.first()))
    }

    fn chooses_constants(&self, value: Value, depth: u32) -> bool {
        let row = &self.body[self.body.resolve(value)];
        match row.op {
            Opcode::Int => true,
            Opcode::Select if depth > 0 => {
                [row.second(), row.third()].into_iter().all(|arm| self.chooses_constants(arm, depth - 1))
            }
            // A select between zero and one or all ones.
            Opcode::ZExt | Opcode::SExt => self.body.ty(row.first()) == Type::I1,
            _ => false,
        }
    }

    fn answer_each_choice(&mut self, test: &Row, value: Value) -> Value {
        let value = self.body.resolve(value);
        let row = self.body[value];
        if row.op != Opcode::Select {
            return self.emit(Row::icmp(test.int_predicate(), Type::I1, value, test.second()));
        }
        let [if_true, if_false] = [row.second(), row.third()].map(|arm| self.answer_each_choice(test, arm));
        self.emit_op(Opcode::Select, Type::I1, &[self.body.resolve(row.first()), if_true, if_false])
    }

    /// The comparison of two variables among the inputs of a phi of truths.
    fn general_test(&self, phi: Inst) -> Option<Row> {
        let inputs = Some(self.body.operands(phi)).filter(|inputs| inputs.len() <= MAX_ARMS)?;
        let mut tests =
            inputs.iter().map(|&input| &self.body[self.body.resolve(input)]).filter(|row| row.op == Opcode::ICmp);
        let test = tests.find(|test| !self.body.is_constant(test.first()) && !self.body.is_constant(test.second()))?;
        Some(Row::icmp(
            test.int_predicate(),
            Type::I1,
            self.body.resolve(test.first()),
            self.body.resolve(test.second()),
        ))
    }

    /// Code that compares two values often treats special ones apart, as `==` on an `Option` does with its niche. This
    /// notes if the phi's input on `edge`, whose facts are assumed, is what the general comparison would give.
    pub(super) fn note_agreement(&mut self, phi: Inst, edge: Edge) {
        let Some(test) = self.general_test(phi) else { return };
        let [left, right] = [test.first(), test.second()];
        let target = self.body.block_of(phi);
        let is_at_hand =
            |value: Value| self.is_available(value) && self.body.home(value) != Some(target) && self.is_defined(value);
        if !is_at_hand(left) || !is_at_hand(right) {
            return;
        }
        let input = self.body[self.body.incoming(phi, edge)];
        let is_same = |a: Value, b: Value| {
            let number = |value| self.facts(value).and_then(|facts| facts.as_constant());
            self.body.resolve(a) == b
                || self.body.ty(a) == self.body.ty(b) && number(a).is_some() && number(a) == number(b)
        };
        let compares = |predicate, a, b| {
            input.int_predicate() == predicate && is_same(input.first(), a) && is_same(input.second(), b)
        };
        let predicate = test.int_predicate();
        let agrees = match input.as_int() {
            Some(truth) => self.known.decide(self.body, predicate, left, right) == Some(truth != 0),
            None => {
                input.op == Opcode::ICmp
                    && (compares(predicate, left, right) || compares(predicate.swapped(), right, left))
            }
        };
        if agrees && self.agreements.len() < MAX_AGREEMENTS {
            self.agreements.push(Agreement { phi, edge, test });
        }
    }

    /// The comparison that a phi is on every edge.
    pub(super) fn agreed_test(&mut self, phi: Inst) -> Option<Row> {
        let own: Vec<Agreement> = self.agreements.extract_if(.., |agreement| agreement.phi == phi).collect();
        let test = own.first()?.test;
        let agrees = |edge: &Edge| own.iter().any(|agreement| agreement.edge == *edge && agreement.test == test);
        let is_at_hand = |value: Value| {
            self.is_available(value) && !self.body.op(value).is_terminator() && !self.body.op(value).is_gone()
        };
        (self.body.preds(self.block).iter().all(agrees) && is_at_hand(test.first()) && is_at_hand(test.second()))
            .then_some(test)
    }
}
