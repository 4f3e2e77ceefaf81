//! Decides a comparison: by the facts of its two sides, by their relation, or by a chain of bounds from one to the other.
//!
//! An answer holds unless one side is poison, so the flags of both may be relied on.

use phinery_analysis::Facts;
use phinery_ir::{Body, Flags, IntPredicate, Intrinsic, Opcode, Row, Value};

use super::outcomes::Outcomes;
use super::{Knowledge, Relation, Slot};

/// How many of a value's newest relations are searched.
const MAX_RELATIONS: usize = 8;
/// How many steps a proof of order may take.
const MAX_ORDER_DEPTH: u32 = 2;

impl Knowledge {
    #[inline]
    fn relations_of(&self, subject: Value) -> impl Iterator<Item = &Relation> {
        let at = |slot: Slot| self.relations.get((slot as usize).wrapping_sub(1));
        std::iter::successors(at(self.entry(subject).newest_relation), move |relation| at(relation.older))
            .take(MAX_RELATIONS)
    }

    /// The answer of `left predicate right` here, if it is known.
    #[inline]
    pub fn decide(&self, body: &Body, predicate: IntPredicate, left: Value, right: Value) -> Option<bool> {
        // Each use of `undef` may be another number.
        if left == right && body.op(left) != Opcode::Undef {
            return Some(predicate.holds_when_equal());
        }
        let facts = self.of(body, left).zip(self.of(body, right));
        if let Some(answer) = facts.and_then(|(a, b)| a.compare(predicate, &b)) {
            return Some(answer);
        }
        let same_sign = facts.is_some_and(|(a, b)| a.is_non_negative() && b.is_non_negative());
        let outcomes = self.outcomes(left, right).and(if same_sign { Outcomes::SAME_SIGN } else { Outcomes::ANY });
        if outcomes.imply(predicate) || outcomes.imply(predicate.inverse()) {
            return Some(outcomes.imply(predicate));
        }
        if body.is_constant(right) || body.is_constant(left) {
            return None;
        }
        let holds = |predicate| self.proves(body, predicate, left, right, MAX_ORDER_DEPTH);
        let holds = |predicate: IntPredicate| holds(predicate) || same_sign && holds(predicate.other_signedness());
        match predicate {
            IntPredicate::Eq | IntPredicate::Ne => {
                (holds(IntPredicate::Ult) || holds(IntPredicate::Ugt)).then_some(predicate == IntPredicate::Ne)
            }
            _ if holds(predicate) => Some(true),
            _ => holds(predicate.inverse()).then_some(false),
        }
    }

    #[inline]
    fn outcomes(&self, left: Value, right: Value) -> Outcomes {
        let about_both = self.relations_of(left).filter(|relation| relation.other == right);
        about_both.fold(Outcomes::ANY, |outcomes, relation| outcomes.and(relation.outcomes))
    }

    /// Searches for a chain of bounds from one value to the other.
    pub fn proves(&self, body: &Body, predicate: IntPredicate, left: Value, right: Value, depth: u32) -> bool {
        use IntPredicate::*;
        let (strictly, loosely) = match predicate {
            Ult | Ule => (Ult, Ule),
            Slt | Sle => (Slt, Sle),
            Eq | Ne => return false,
            _ => return self.proves(body, predicate.swapped(), right, left, depth),
        };
        let left = body.resolve(left);
        let right = body.resolve(right);
        if left == right {
            return predicate == loosely && body.op(left) != Opcode::Undef;
        }
        if self.outcomes(left, right).imply(predicate) {
            return true;
        }
        let Some(depth) = depth.checked_sub(1) else { return false };
        let step =
            |low, high, is_strict| self.proves(body, if is_strict { loosely } else { predicate }, low, high, depth);
        let mut upper_bounds = self.relations_of(left).filter(|relation| relation.outcomes.imply(loosely));
        if upper_bounds.any(|relation| step(relation.other, right, relation.outcomes.imply(strictly))) {
            return true;
        }
        let is_signed = predicate.is_signed();
        let no_wrap = |row: &Row| row.flags.contains(if is_signed { Flags::NSW } else { Flags::NUW });
        // Whether an amount is positive, or else zero at least.
        let sign_of = |amount: Value| {
            let facts = self.of(body, body.resolve(amount))?;
            (!is_signed || facts.is_non_negative()).then(|| !facts.may_be(0))
        };
        let low = &body[left];
        let high = &body[right];
        let by_left = match low.op {
            Opcode::Sub if no_wrap(low) => {
                sign_of(low.second()).is_some_and(|is_strict| step(low.first(), right, is_strict))
            }
            Opcode::Add => match body.as_signed(body.resolve(low.second())) {
                // A number that is below another is not the largest, so adding one does not wrap.
                Some(1) => predicate == loosely && self.proves(body, strictly, low.first(), right, depth),
                Some(amount @ ..=-1) => {
                    let has_room = |facts: Facts| u128::from(facts.range.umin()) >= amount.unsigned_abs();
                    let stays = if is_signed {
                        no_wrap(low)
                    } else {
                        self.of(body, body.resolve(low.first())).is_some_and(has_room)
                    };
                    stays && step(low.first(), right, true)
                }
                _ => false,
            },
            Opcode::LShr | Opcode::UDiv if !is_signed => step(low.first(), right, false),
            Opcode::And if !is_signed => step(low.first(), right, false) || step(low.second(), right, false),
            Opcode::URem if !is_signed => step(low.second(), right, true),
            Opcode::Call => match low.intrinsic() {
                Intrinsic::UMin | Intrinsic::SMin if is_signed == (low.intrinsic() == Intrinsic::SMin) => {
                    step(low.second(), right, false) || step(low.third(), right, false)
                }
                Intrinsic::USubSat if !is_signed => step(low.second(), right, false),
                _ => false,
            },
            _ => false,
        };
        by_left
            || match high.op {
                Opcode::Add if no_wrap(high) => {
                    let by = |base, amount| sign_of(amount).is_some_and(|is_strict| step(left, base, is_strict));
                    by(high.first(), high.second()) || by(high.second(), high.first())
                }
                Opcode::Call if high.intrinsic() == if is_signed { Intrinsic::SMax } else { Intrinsic::UMax } => {
                    step(left, high.second(), false) || step(left, high.third(), false)
                }
                _ => false,
            }
    }
}
