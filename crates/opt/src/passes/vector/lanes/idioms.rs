//! Recognizes the operations that vector units have an instruction for, in the ways that programs spell them.
//!
//! Each rewrite gives the same value, or a value in place of poison.

use phinery_analysis::LaneOp;
use phinery_ir::{FloatPredicate, IntPredicate, Intrinsic, Opcode, Type, low_bits, sign_extend};

use super::graph::{Graph, Id};
use super::operation::Operation;

impl Graph {
    /// `apply`, or something better that does the same.
    pub fn apply_idiom(&mut self, operation: Operation, lane: Type, operands: &[Id]) -> Id {
        let better = match (operation.op, operands) {
            _ if lane.int_width().is_none_or(|width| width == 1) => None,
            (LaneOp::Plain(Opcode::Select), &[condition, if_true, if_false]) => {
                self.extreme(condition, if_true, if_false).or_else(|| self.magnitude(condition, if_true, if_false))
            }
            (LaneOp::Call(Intrinsic::FpToSiSat), &[float]) => self.saturating_conversion(float, lane, true),
            (LaneOp::Call(Intrinsic::FpToUiSat), &[float]) => self.saturating_conversion(float, lane, false),
            (LaneOp::Plain(Opcode::And), &[value, mask]) if self.as_signed(mask) == Some(-1) => Some(value),
            (LaneOp::Call(Intrinsic::Abs), &[difference]) => self.distance(difference),
            (LaneOp::Call(extreme), &[value, bound]) => self.saturation(extreme, value, bound),
            _ => None,
        };
        better.unwrap_or_else(|| self.apply(operation, lane, operands))
    }

    fn as_signed(&self, id: Id) -> Option<i128> {
        Some(sign_extend(self.as_int(id)?, self[id].bits))
    }

    fn is_same(&self, a: Id, b: Id) -> bool {
        a == b || self[a].operands.is_empty() && self[a].kind == self[b].kind && self[a].lane == self[b].lane
    }

    /// A choice that is a minimum, a maximum, or the outer half of a clamp.
    fn extreme(&mut self, condition: Id, if_true: Id, if_false: Id) -> Option<Id> {
        let Some(LaneOp::ICmp(predicate)) = self[condition].op() else { return None };
        let [value, bound] = self[condition].operands[..] else { return None };
        if self[value].lane != self[if_true].lane {
            return None;
        }
        let as_stated = self.limited(predicate, value, bound, if_true, if_false);
        as_stated.or_else(|| self.limited(predicate.inverse(), value, bound, if_false, if_true))
    }

    /// `value predicate bound ? limit : otherwise`.
    fn limited(&mut self, predicate: IntPredicate, value: Id, bound: Id, limit: Id, otherwise: Id) -> Option<Id> {
        use {IntPredicate::*, Intrinsic::*};
        let (outer, is_upper) = match predicate {
            Sgt | Sge => (SMin, true),
            Slt | Sle => (SMax, false),
            Ugt | Uge => (UMin, true),
            Ult | Ule => (UMax, false),
            Eq | Ne => return Option::None,
        };
        // `x > 254 ? 255 : x` is a minimum too, unless the bound is the largest number.
        let is_adjacent = self.as_signed(bound).zip(self.as_signed(limit)).is_some_and(|(bound, limit)| {
            let step = if is_upper == predicate.holds_when_equal() { -1 } else { 1 };
            limit == bound + step && (predicate.is_signed() || (limit < 0) == (bound < 0))
        });
        if !self.is_same(bound, limit) && !is_adjacent {
            return Option::None;
        }
        let lane = self[value].lane;
        if self.is_same(otherwise, value) {
            return Some(self.apply_idiom(outer.into(), lane, &[value, limit]));
        }
        let Some(LaneOp::Call(inner)) = self[otherwise].op() else { return Option::None };
        let [limited, other_limit] = self[otherwise].operands[..] else { return Option::None };
        let own = self.as_signed(limit)?;
        let other = self.as_signed(other_limit)?;
        let inner = match (outer, inner) {
            _ if limited != value => return Option::None,
            (SMin, SMax) if other <= own => SMax,
            (SMax, SMin) if own <= other => SMin,
            // It is chosen only for numbers that are not negative.
            (SMax, UMin) if 0 <= own && own <= other => SMin,
            _ => return Option::None,
        };
        let half = self.apply(inner, lane, &[value, other_limit]);
        Some(self.apply_idiom(outer.into(), lane, &[half, limit]))
    }

    /// A choice between a difference and its opposite, by which of them is positive.
    fn magnitude(&mut self, condition: Id, if_true: Id, if_false: Id) -> Option<Id> {
        use IntPredicate::*;
        let Some(LaneOp::ICmp(predicate)) = self[condition].op() else { return None };
        let [left, right] = self[condition].operands[..] else { return None };
        let [positive, negative] = match predicate {
            Sgt | Sge | Ugt | Uge => [if_true, if_false],
            Slt | Sle | Ult | Ule => [if_false, if_true],
            Eq | Ne => return None,
        };
        let [subtrahend, minuend] = self.operands_of(negative, Opcode::Sub)?;
        let is_mirrored = self.operands_of(positive, Opcode::Sub) == Some([minuend, subtrahend]);
        let is_opposite = is_mirrored || self.as_int(subtrahend) == Some(0) && minuend == positive;
        let is_sign_test =
            matches!((predicate, self.as_signed(right)), (Slt | Sle | Sgt | Sge, Some(0)) | (Sgt, Some(-1)));
        if is_opposite && is_sign_test && left == positive {
            return Some(self.apply_idiom(Intrinsic::Abs.into(), self[positive].lane, &[positive]));
        }
        let is_non_negative = |id: Id| self[id].facts.is_some_and(|facts| facts.is_non_negative());
        let orders_as_numbers = predicate.is_signed() || is_non_negative(left) && is_non_negative(right);
        (is_mirrored && [left, right] == [minuend, subtrahend] && orders_as_numbers).then(|| self.distance(positive))?
    }

    /// Rust's `as`: the float is clamped to the integers' range, and a NaN gives zero.
    fn saturating_conversion(&mut self, float: Id, lane: Type, is_signed: bool) -> Option<Id> {
        let width = lane.int_width().filter(|&width| width < 32 || width == 32 && is_signed)?;
        let least = if is_signed { -(1i64 << (width - 1)) } else { 0 };
        let most = least + (1 << width) - 1;
        let holds =
            |graph: &mut Self, predicate, operands: [Id; 2]| graph.apply(LaneOp::FCmp(predicate), Type::I1, &operands);
        // A `float` rounds the top of 32 bits up, to the first number that is too large.
        let [low, high] = [least, most].map(|bound| self.float(self[float].lane, bound as f64));
        // A NaN fails this test.
        let is_above = holds(self, FloatPredicate::Ogt, [float, low]);
        let raised = self.combine(Opcode::Select, &[is_above, float, low]);
        let is_below = holds(self, FloatPredicate::Olt, [raised, high]);
        let mut result = if width == 32 {
            let arms = [self.apply(Opcode::FpToSi, lane, &[raised]), self.int(lane, most as u128)];
            self.combine(Opcode::Select, &[is_below, arms[0], arms[1]])
        } else {
            let clamped = self.combine(Opcode::Select, &[is_below, raised, high]);
            self.apply(Opcode::FpToSi, Type::I32, &[clamped])
        };
        if is_signed {
            let is_number = holds(self, FloatPredicate::Ord, [float, float]);
            let zero = self.int(Type::I32, 0);
            result = self.combine(Opcode::Select, &[is_number, result, zero]);
        }
        Some(self.resize(result, width, Opcode::ZExt))
    }

    /// `|a - b|` of numbers that have been extended alike is the greater less the smaller, in their own width.
    fn distance(&mut self, difference: Id) -> Option<Id> {
        let [a, b] = self.operands_of(difference, Opcode::Sub)?;
        let unsigned = self.unsigned_width(a).max(self.unsigned_width(b));
        let signed = self.signed_width(a).max(self.signed_width(b));
        let (width, extremes) = if unsigned <= signed {
            (unsigned, [Intrinsic::UMax, Intrinsic::UMin])
        } else {
            (signed, [Intrinsic::SMax, Intrinsic::SMin])
        };
        let wide = Some(self[difference].bits).filter(|&wide| width < wide)?;
        let operands = [a, b].map(|operand| self.resize(operand, width, Opcode::ZExt));
        let ends = extremes.map(|extreme| self.combine(extreme, &operands));
        let distance = self.combine(Opcode::Sub, &ends);
        Some(self.resize(distance, wide, Opcode::ZExt))
    }

    /// A sum or a difference of narrow numbers, which cannot wrap in its own width, clamped to theirs.
    fn saturation(&mut self, extreme: Intrinsic, value: Id, bound: Id) -> Option<Id> {
        use Intrinsic::*;
        let limit = self.as_signed(bound)?;
        let (sum, range) = match (extreme, self.operands_of(value, SMax), self.operands_of(value, SMin)) {
            (SMin | UMin, Some([sum, least]), _) if extreme == SMin || self.as_signed(least)? >= 0 => {
                (sum, self.as_signed(least)?..=limit)
            }
            (SMax, _, Some([sum, most])) => (sum, limit..=self.as_signed(most)?),
            (SMin, ..) => (value, self[value].facts?.range.smin().into()..=limit),
            (UMin, ..) if self[value].facts?.is_non_negative() => {
                (value, self[value].facts?.range.smin().into()..=limit)
            }
            (SMax, ..) => (value, limit..=self[value].facts?.range.smax().into()),
            _ => return Option::None,
        };
        if range.is_empty() {
            return Option::None;
        }
        let wide = self[sum].bits;
        let [a, b] = self[sum].operands[..] else { return Option::None };
        let reach = self[sum].facts?.range;
        // A limit that the sum cannot pass is as good as any further one.
        let clamps_like = |least: i128, most: i128| {
            (*range.start()).max(reach.smin().into()) == least.max(reach.smin().into())
                && (*range.end()).min(reach.smax().into()) == most.min(reach.smax().into())
        };
        let unsigned = self.unsigned_width(a).max(self.unsigned_width(b));
        let signed = self.signed_width(a).max(self.signed_width(b));
        let is_unsigned = unsigned < wide && unsigned <= 16 && clamps_like(0, low_bits(unsigned) as i128);
        let is_signed = signed < wide && signed <= 16 && clamps_like(-1 << (signed - 1), low_bits(signed - 1) as i128);
        let (saturating, width, extension) = match self[sum].op()? {
            LaneOp::Plain(Opcode::Add) if is_unsigned => (UAddSat, unsigned, Opcode::ZExt),
            LaneOp::Plain(Opcode::Sub) if is_unsigned => (USubSat, unsigned, Opcode::ZExt),
            LaneOp::Plain(Opcode::Add) if is_signed => (SAddSat, signed, Opcode::SExt),
            LaneOp::Plain(Opcode::Sub) if is_signed => (SSubSat, signed, Opcode::SExt),
            _ => return Option::None,
        };
        let operands = [a, b].map(|operand| self.resize(operand, width, extension));
        let narrow = self.combine(saturating, &operands);
        Some(self.resize(narrow, wide, extension))
    }
}
