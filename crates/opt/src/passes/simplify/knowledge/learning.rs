//! Follows what a branch or an assumption shows back to the values that its condition is computed from.
//!
//! The condition is not poison there. So neither is anything that it is sure to depend on, and their flags hold.

use phinery_analysis::Facts;
use phinery_ir::{Body, Flags, IntPredicate, Opcode, Row, Value};

use super::{Knowledge, Undo};

/// How deep a condition is taken apart.
const MAX_CONDITION_DEPTH: u32 = 6;

impl Knowledge {
    /// Adds to what is known of a value from here on, and to what follows about the values that it comes from.
    pub fn learn(&mut self, body: &Body, value: Value, facts: Facts) {
        self.learn_within(body, value, facts, MAX_CONDITION_DEPTH);
    }

    pub fn assume(&mut self, body: &Body, condition: Value, truth: bool) {
        self.learn(body, condition, Facts::constant(1, truth.into()));
    }

    fn learn_within(&mut self, body: &Body, value: Value, facts: Facts, depth: u32) {
        let Some(depth) = depth.checked_sub(1) else { return };
        let value = body.resolve(value);
        let row = &body[value];
        if row.op.is_constant() {
            return;
        }
        let Some(old) = self.of(body, value) else { return };
        let facts = if old.is_unknown() { facts } else { old.and_also(&facts) };
        if facts == old {
            return;
        }
        let slot = self.store(facts);
        let previous = std::mem::replace(&mut self.entry_mut(value).here, slot);
        self.log.push(Undo::Facts(value, previous));

        let any = facts.range.widened();
        let constant_right =
            || body.as_int(body.resolve(row.second())).map(|bits| Facts::constant(any.width(), bits as u64));
        let source_width = |this: &Self| this.width(body.ty(row.first()));
        match row.op {
            Opcode::ICmp => self.learn_comparison(body, row, facts.ones != 0, depth),
            Opcode::And | Opcode::Or => {
                let shared = if row.op == Opcode::And {
                    Facts::new(0, facts.ones, any)
                } else {
                    Facts::new(facts.zeros, 0, any)
                };
                let masked = constant_right()
                    .filter(|_| row.op == Opcode::And)
                    .map(|mask| Facts::new(facts.zeros & mask.ones, facts.ones, any));
                self.learn_within(body, row.first(), masked.unwrap_or(shared), depth);
                self.learn_within(body, row.second(), shared, depth);
            }
            Opcode::Select => {
                // If one arm cannot give this value, the other was chosen.
                let excludes = |arm| {
                    self.of(body, body.resolve(arm))
                        .is_some_and(|arm| arm.compare(IntPredicate::Eq, &facts) == Some(false))
                };
                let chosen = if excludes(row.third()) { Some(true) } else { excludes(row.second()).then_some(false) };
                if let Some(truth) = chosen {
                    self.learn_within(body, row.first(), Facts::constant(1, truth.into()), depth);
                    self.learn_within(body, if truth { row.second() } else { row.third() }, facts, depth);
                }
            }
            Opcode::Add | Opcode::Xor if let Some(constant) = constant_right() => {
                let inverse = if row.op == Opcode::Add { Opcode::Sub } else { Opcode::Xor };
                self.learn_within(body, row.first(), Facts::binary(inverse, Flags::NONE, &facts, &constant), depth);
            }
            Opcode::ZExt | Opcode::SExt if let Some(width) = source_width(self) => {
                self.learn_within(body, row.first(), facts.cast(Opcode::Trunc, Flags::NONE, width), depth);
            }
            Opcode::Trunc if let Some(width) = source_width(self) => {
                let source = match row.flags.contains(Flags::NUW) {
                    true => facts.cast(Opcode::ZExt, Flags::NONE, width),
                    false => Facts::new(facts.zeros, facts.ones, Facts::unknown(width).range),
                };
                self.learn_within(body, row.first(), source, depth);
            }
            Opcode::PtrToInt if source_width(self) == Some(any.width()) => {
                self.learn_within(body, row.first(), facts, depth)
            }
            _ => {}
        }
    }

    fn learn_comparison(&mut self, body: &Body, row: &Row, truth: bool, depth: u32) {
        let predicate = if truth { row.int_predicate() } else { row.int_predicate().inverse() };
        let left = body.resolve(row.first());
        let right = body.resolve(row.second());
        self.learn_of_sum(body, left, predicate, right, depth);
        self.learn_of_sum(body, right, predicate.swapped(), left, depth);
        let facts = self.of(body, left).zip(self.of(body, right));
        if let Some((a, b)) = facts {
            self.learn_within(body, left, a.given(predicate, &b), depth);
            if !body.is_constant(right) {
                self.learn_within(body, right, b.given(predicate.swapped(), &a), depth);
            }
        }
        // A range cannot leave out a number in its middle.
        let is_in_range = facts.is_some_and(|(_, b)| b.as_constant().is_some()) && predicate != IntPredicate::Ne;
        if !is_in_range {
            self.relate(left, predicate, right);
            if !body.is_constant(right) {
                self.relate(right, predicate.swapped(), left);
            }
        }
    }

    /// If `sum predicate other` is about a sum, brings its facts up to date: it may have been computed before the test
    /// that shows that it does not wrap.
    #[inline]
    fn learn_of_sum(&mut self, body: &Body, sum: Value, predicate: IntPredicate, other: Value, depth: u32) {
        let row = &body[sum];
        if row.op != Opcode::Add {
            return;
        }
        let terms = [row.first(), row.second()].map(|term| body.resolve(term));
        // A sum that wraps is below both of its terms.
        if matches!(predicate, IntPredicate::Uge | IntPredicate::Ugt) && terms.contains(&other) {
            let addend = if terms[0] == other { terms[1] } else { terms[0] };
            if let Some((old, least)) = self.of(body, sum).zip(self.of(body, addend)) {
                self.learn_within(body, sum, old.given(IntPredicate::Uge, &least), depth);
            }
            if !body.is_constant(addend) {
                self.relate(sum, IntPredicate::Uge, addend);
                self.relate(addend, IntPredicate::Ule, sum);
            }
        }
        let entry = self.entry(terms[0]);
        if entry.here != entry.at_definition
            && let Some((a, b)) = self.of(body, terms[0]).zip(self.of(body, terms[1]))
        {
            self.learn_within(body, sum, Facts::binary(Opcode::Add, Flags::NONE, &a, &b), 1);
        }
    }
}
