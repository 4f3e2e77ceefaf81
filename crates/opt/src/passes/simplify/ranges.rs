//! Joins two tests of one number against constants into one, where the numbers that pass make one range.

use phinery_analysis::Range;
use phinery_ir::{IntPredicate, Opcode, Row, Type, Value};

use super::walk::Simplifier;

/// The numbers for which a comparison gives the wanted answer.
struct Test {
    subject: Value,
    passing: Range,
}

/// The range of exactly the numbers in either, if the second starts within the first or right after it.
fn continued(first: Range, second: Range) -> Option<Range> {
    let gap = u128::from(second.first().wrapping_sub(first.first()) & first.mask());
    let span = (gap + u128::from(second.span())).max(first.span().into()).min(first.mask().into());
    (gap <= u128::from(first.span()) + 1).then(|| first.between(first.first(), first.first().wrapping_add(span as u64)))
}

impl Simplifier<'_> {
    /// Both halves depend on the one subject, so a select hides no poison but that of their flags, which go.
    pub(super) fn join_ranges(&mut self, row: &Row) -> Option<Value> {
        // What either half settles the result with.
        let (second, settling) = match row.op {
            Opcode::Select if self.body.as_int(row.third()) == Some(0) => (row.second(), false),
            Opcode::Select if self.body.as_int(row.second()) == Some(1) => (row.third(), true),
            Opcode::Select => return None,
            op => (row.second(), op == Opcode::Or),
        };
        let first = self.range_test(row.first(), settling)?;
        let second = self.range_test(second, settling).filter(|second| second.subject == first.subject)?;
        let either = continued(first.passing, second.passing).or_else(|| continued(second.passing, first.passing))?;
        if either.is_full() {
            return Some(self.body.bool(settling));
        }
        let ty = self.body.ty(first.subject);
        let shift = self.body.int(ty, either.first().wrapping_neg().into());
        let span = self.body.int(ty, either.span().into());
        let distance = self.emit_op(Opcode::Add, ty, &[first.subject, shift]);
        let predicate = if settling { IntPredicate::Ule } else { IntPredicate::Ugt };
        Some(self.emit(Row::icmp(predicate, Type::I1, distance, span)))
    }

    /// Reads `x + a` against `b`, if nothing else needs that comparison.
    fn range_test(&self, condition: Value, answer: bool) -> Option<Test> {
        let test = Some(&self.body[condition]).filter(|row| row.op == Opcode::ICmp && self.has_one_use(condition))?;
        let number = |value: Value| {
            let any = Range::full(self.body.ty(value).int_width().filter(|&width| width <= 64)?);
            self.body.as_int(value).map(|bits| any.between(bits as u64, bits as u64))
        };
        let predicate = if answer { test.int_predicate() } else { test.int_predicate().inverse() };
        let passing = number(test.second())?.allowed(predicate)?;
        let compared = self.body.resolve(test.first());
        let sum = &self.body[compared];
        Some(match (sum.op == Opcode::Add).then(|| number(sum.second())).flatten() {
            Some(addend) => Test { subject: self.body.resolve(sum.first()), passing: passing.plus(addend.negated()) },
            None => Test { subject: compared, passing },
        })
    }
}

#[test]
fn a_continued_range_holds_the_numbers_of_both_and_no_other() {
    let any = Range::full(4);
    let ranges = || (0..16).flat_map(|first| (0..16).map(move |last| any.between(first, last)));
    for (a, b) in ranges().flat_map(|a| ranges().map(move |b| (a, b))) {
        if let Some(both) = continued(a, b) {
            assert!((0..16).all(|number| both.contains(number) == (a.contains(number) || b.contains(number))));
        }
    }
}
