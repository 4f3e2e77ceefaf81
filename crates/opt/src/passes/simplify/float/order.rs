//! What the comparisons of floats whose answers are known here say of another.
//!
//! Two floats compare in exactly one of four ways, and a predicate is a set of those.

use phinery_ir::{Constrained, FloatPredicate, Opcode, Type, Value};

use super::state::{MAX_TESTS, Test};
use crate::passes::simplify::walk::Simplifier;

const EQUAL: u8 = FloatPredicate::Oeq as u8;
const ABOVE: u8 = FloatPredicate::Ogt as u8;
const BELOW: u8 = FloatPredicate::Olt as u8;
const UNORDERED: u8 = FloatPredicate::Uno as u8;

impl Simplifier<'_> {
    /// The ways in which `left` may compare with `right` here.
    pub(super) fn possible_orders(&self, left: Value, right: Value) -> u8 {
        let newest = self.floats.tests.iter().rev().take(MAX_TESTS);
        newest
            .filter_map(|test| self.orders_after(test, left, right))
            .fold(FloatPredicate::True as u8, |all, each| all & each)
    }

    fn orders_after(&self, test: &Test, left: Value, right: Value) -> Option<u8> {
        let [subject, other, _] = test.subjects;
        let truth = self.known.known_number(test.inst.value()).filter(|_| subject == left || subject == right)? != 0;
        let row =
            Constrained::of(self.program.module, self.body, test.inst).map_or(self.body[test.inst], |found| found.row);
        let predicate = (row.op == Opcode::FCmp).then(|| row.float_predicate())?;
        let holds = if truth { predicate } else { predicate.inverse() };
        if (subject, other) == (left, right) {
            return Some(holds as u8);
        }
        if (subject, other) == (right, left) {
            return Some(holds.swapped() as u8);
        }
        let tested = self.ordinary_number(other).filter(|_| subject == left)?;
        let asked = self.ordinary_number(right)?;
        // What is at or beyond the tested constant, seen from the other one, is on that side of the other too.
        let side = if tested < asked { BELOW } else { (tested > asked).then_some(ABOVE)? };
        let ordered = holds as u8 & !UNORDERED;
        let orders = if ordered & !(side | EQUAL) != 0 { BELOW | EQUAL | ABOVE } else { side };
        Some(holds as u8 & UNORDERED | if ordered == 0 { 0 } else { orders })
    }

    /// A constant that compares as the number it is, even where subnormal numbers count as zero.
    fn ordinary_number(&self, value: Value) -> Option<f64> {
        let bits = self.lane_bits(value)?;
        match self.body.ty(value) {
            Type::FLOAT => Some(f32::from_bits(bits as u32)).filter(|number| !number.is_subnormal()).map(f64::from),
            Type::DOUBLE => Some(f64::from_bits(bits as u64)).filter(|number| !number.is_subnormal()),
            _ => None,
        }
    }
}
