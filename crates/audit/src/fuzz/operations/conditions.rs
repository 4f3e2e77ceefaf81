//! The operations that give truth values, and the selections by those.

use super::builder::Value;
use super::constants;
use super::types::{Lane, Type};
use super::{MAX_DEPTH, Operation, Writer};

/// The more common ones are listed more often.
pub const OPERATIONS: &[Operation] = &[
    Writer::comparison,
    Writer::comparison,
    Writer::comparison,
    Writer::bit_test,
    Writer::bit_test,
    Writer::test_of_result,
    Writer::comparison_beside_difference,
    Writer::overflow,
    Writer::class_test,
    Writer::logic,
];

const INTEGER_PREDICATES: [&str; 12] = ["eq", "eq", "ne", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];
const FLOAT_PREDICATES: [&str; 14] =
    ["oeq", "one", "olt", "ole", "ogt", "oge", "ord", "ueq", "une", "ult", "ule", "ugt", "uge", "uno"];

impl Writer {
    /// A truth value for each lane of `ty`. A test costs no depth, since it is selected together with its user.
    pub(super) fn condition(&mut self, ty: Type) -> Value {
        let truth = ty.with_width(1);
        if self.one_in(8) {
            return self.value(truth);
        }
        let test = self.pick(OPERATIONS);
        test(self, truth)
    }

    pub(super) fn selection(&mut self, ty: Type) -> Value {
        // By a comparison of its own operands, it may be a minimum or a maximum.
        if self.one_in(4) {
            let [left, right] = self.operands(ty);
            let condition = self.compare(&left, &right);
            return self.code.select(&condition, &left, &right);
        }
        let chooser = self.pick(&[ty, ty, ty, ty.scalar()]);
        let condition = self.condition(chooser);
        let if_true = self.value_or_constant(ty);
        let if_false = self.value_or_constant(ty);
        self.code.select(&condition, &if_true, &if_false)
    }

    fn compare(&mut self, left: &Value, right: &Value) -> Value {
        let predicate = self.pick(if left.ty.lane.is_int() { &INTEGER_PREDICATES } else { &FLOAT_PREDICATES });
        self.code.compare(predicate, left, right)
    }

    fn comparison(&mut self, truth: Type) -> Value {
        let ty = self.type_beside(truth, |_| true);
        let [left, right] = self.operands(ty);
        self.compare(&left, &right)
    }

    fn bit_test(&mut self, truth: Type) -> Value {
        let ty = self.type_beside(truth, Lane::is_int);
        let number = self.value_or_constant(ty);
        let bit = if self.rng.bool() {
            let mask = self.single_bit(ty);
            self.code.binary("and", &number, &mask)
        } else {
            let position = self.position(ty);
            let shifted = self.code.binary("lshr", &number, &position);
            self.code.with_number("and", &shifted, 1)
        };
        let predicate = self.pick(&["eq", "ne"]);
        self.code.compare(predicate, &bit, &constants::zero(ty))
    }

    /// The flags that an operation leaves may answer it.
    fn test_of_result(&mut self, truth: Type) -> Value {
        let ty = self.type_beside(truth, Lane::is_int);
        let result = self.value(ty);
        self.known.push(result.clone());
        let bound = constants::integer(ty, self.pick(&[0, 0, 0, 1, -1]));
        self.compare(&result, &bound)
    }

    /// The subtraction may stand in for the comparison.
    fn comparison_beside_difference(&mut self, truth: Type) -> Value {
        let ty = self.type_beside(truth, Lane::is_int);
        let [left, right] = self.operands(ty);
        let difference = self.code.binary("sub", &left, &right);
        self.observe(&difference);
        if self.rng.bool() { self.compare(&left, &right) } else { self.compare(&right, &left) }
    }

    fn overflow(&mut self, truth: Type) -> Value {
        let ty = self.type_beside(truth, Lane::is_int);
        let [result, overflows] = self.overflowing(ty);
        self.known.push(result);
        overflows
    }

    fn class_test(&mut self, truth: Type) -> Value {
        /// Which kind of NaN an operation gives is left open, so a test takes both or neither.
        const NANS: u32 = 0b11;
        const ALL: u32 = 0x3ff;
        let ty = self.type_beside(truth, Lane::is_float);
        let number = self.value(ty);
        let classes = self.rng.u32(..=ALL) & !NANS | self.pick(&[0, NANS]);
        self.code.intrinsic("is.fpclass", truth, &[&number, &constants::integer(Type::int(32), classes)])
    }

    fn logic(&mut self, truth: Type) -> Value {
        if self.depth > MAX_DEPTH {
            return self.leaf(truth);
        }
        self.depth += 1;
        let first = self.condition(truth);
        let second = self.condition(truth);
        self.depth -= 1;
        match self.pick(&["and", "or", "xor", "and then", "or else"]) {
            "and then" => self.code.select(&first, &second, &constants::zero(truth)),
            "or else" => self.code.select(&first, &constants::integer(truth, 1), &second),
            opcode => self.code.binary(opcode, &first, &second),
        }
    }
}
