//! The operations that give integers, in scalars and in vectors alike.

use super::builder::Value;
use super::constants::{self, bit_position, boundary_integer};
use super::types::{Lane, Type};
use super::{Operation, Writer};

/// The more common ones are listed more often.
pub const OPERATIONS: &[Operation] = &[
    Writer::arithmetic,
    Writer::arithmetic,
    Writer::arithmetic,
    Writer::arithmetic,
    Writer::shift,
    Writer::shift,
    Writer::change_of_width,
    Writer::change_of_width,
    Writer::selection,
    Writer::selection,
    Writer::guarded_shift,
    Writer::funnel_shift,
    Writer::division,
    Writer::clamped_arithmetic,
    Writer::unary_intrinsic,
    Writer::checked_arithmetic,
    Writer::three_way_comparison,
    Writer::carry,
    Writer::bit_trick,
    Writer::scaled_sum,
    Writer::widened_arithmetic,
    Writer::float_to_integer,
    Writer::reinterpretation,
    Writer::load,
    Writer::load_in_pieces,
];

pub const ARITHMETIC: [&str; 7] = ["add", "add", "sub", "mul", "and", "or", "xor"];
pub const SHIFTS: [&str; 3] = ["shl", "lshr", "ashr"];

impl Writer {
    pub(super) fn arithmetic(&mut self, ty: Type) -> Value {
        let opcode = self.pick(&ARITHMETIC);
        let [left, right] = self.operands(ty);
        self.code.binary(opcode, &left, &right)
    }

    /// A number below the width of `ty`.
    pub(super) fn position(&mut self, ty: Type) -> Value {
        let width = ty.width();
        let unmasked: Vec<&Value> = self.positions.iter().filter(|position| position.ty == ty).collect();
        let unmasked = self.rng.choice(unmasked).cloned();
        match (self.rng.u8(..6), unmasked) {
            (0..=2, Some(position)) => position,
            (0 | 3, _) => constants::by_lane(&mut self.rng, ty, |rng| bit_position(rng, width).to_string()),
            (1 | 4, _) if ty.is_vector() => {
                let position = self.position(ty.scalar());
                self.code.splat(&position, ty)
            }
            _ => {
                let number = self.value(ty);
                // The machine masks by itself, which is wrong if the program's mask is narrower.
                let mask = ((1 << width.ilog2()) - 1) >> self.pick(&[0, 0, 0, 1]);
                self.code.with_number("and", &number, mask)
            }
        }
    }

    /// One bit, at any position.
    pub(super) fn single_bit(&mut self, ty: Type) -> Value {
        let position = self.position(ty);
        self.code.binary("shl", &constants::integer(ty, 1), &position)
    }

    fn shift(&mut self, ty: Type) -> Value {
        let number = self.value_or_constant(ty);
        let count = self.position(ty);
        if self.one_in(10) {
            let name = self.pick(&["sshl.sat", "ushl.sat"]);
            return self.code.intrinsic(name, ty, &[&number, &count]);
        }
        let opcode = self.pick(&SHIFTS);
        self.code.binary(opcode, &number, &count)
    }

    /// A shift by any count, whose result is not chosen when it is poison.
    fn guarded_shift(&mut self, ty: Type) -> Value {
        let opcode = self.pick(&SHIFTS);
        let [number, count] = self.operands(ty);
        let shifted = self.code.binary(opcode, &number, &count);
        let is_in_range = self.code.compare("ult", &count, &constants::integer(ty, ty.width()));
        self.code.select(&is_in_range, &shifted, &constants::zero(ty))
    }

    fn funnel_shift(&mut self, ty: Type) -> Value {
        let name = self.pick(&["fshl", "fshr"]);
        let high = self.value(ty);
        let low = if self.rng.bool() { high.clone() } else { self.value_or_constant(ty) };
        let count = if self.rng.bool() { self.position(ty) } else { self.value_or_constant(ty) };
        self.code.intrinsic(name, ty, &[&high, &low, &count])
    }

    pub(super) fn change_of_width(&mut self, ty: Type) -> Value {
        let source = self.type_beside(ty, |lane| lane.is_int() == ty.lane.is_int());
        let value = self.value(source);
        self.resize(&value, ty)
    }

    fn division(&mut self, ty: Type) -> Value {
        // In one bit, every signed divisor is 0 or -1.
        let opcodes = if ty.width() == 1 { &["udiv", "urem"][..] } else { &["udiv", "urem", "sdiv", "srem"] };
        let opcode = self.pick(opcodes);
        let dividend = self.value_or_constant(ty);
        let divisor = self.divisor(ty, opcode.starts_with('s'));
        self.code.binary(opcode, &dividend, &divisor)
    }

    /// It has 1 in place of 0 and, if it is signed, in place of -1.
    fn divisor(&mut self, ty: Type, is_signed: bool) -> Value {
        if !self.one_in(3) {
            return constants::by_lane(&mut self.rng, ty, |rng| match boundary_integer(rng, ty.width()) {
                0 => "1".into(),
                -1 if is_signed => "1".into(),
                number => number.to_string(),
            });
        }
        let number = self.value(ty);
        let one = constants::integer(ty, 1);
        if !is_signed {
            return self.code.intrinsic("umax", ty, &[&number, &one]);
        }
        let successor = self.code.binary("add", &number, &one);
        let is_safe = self.code.compare("ugt", &successor, &one);
        self.code.select(&is_safe, &number, &one)
    }

    fn clamped_arithmetic(&mut self, ty: Type) -> Value {
        let name = self.pick(&["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"]);
        let [left, right] = self.operands(ty);
        self.code.intrinsic(name, ty, &[&left, &right])
    }

    fn unary_intrinsic(&mut self, ty: Type) -> Value {
        let number = self.value(ty);
        let edge_is_poison = constants::integer(Type::int(1), 0);
        match self.pick(&["abs", "ctlz", "cttz", "ctpop", "bitreverse", "bswap"]) {
            name @ ("abs" | "ctlz" | "cttz") => self.code.intrinsic(name, ty, &[&number, &edge_is_poison]),
            "bswap" if !ty.width().is_multiple_of(16) => number,
            name => self.code.intrinsic(name, ty, &[&number]),
        }
    }

    /// The result and the overflow.
    pub(super) fn overflowing(&mut self, ty: Type) -> [Value; 2] {
        let name = self.pick(&["sadd", "uadd", "ssub", "usub", "smul", "umul"]);
        let [left, right] = self.operands(ty);
        self.code.with_overflow(name, &left, &right)
    }

    fn checked_arithmetic(&mut self, ty: Type) -> Value {
        let [result, overflows] = self.overflowing(ty);
        if self.rng.bool() {
            self.known.push(overflows);
            return result;
        }
        let fallback = self.value_or_constant(ty);
        self.code.select(&overflows, &fallback, &result)
    }

    fn three_way_comparison(&mut self, ty: Type) -> Value {
        // One bit cannot hold three results.
        if ty.width() == 1 {
            return self.condition(ty);
        }
        let name = self.pick(&["scmp", "ucmp"]);
        let compared = self.type_beside(ty, Lane::is_int);
        let [left, right] = self.operands(compared);
        self.code.intrinsic(name, ty, &[&left, &right])
    }

    /// Arithmetic with a condition, which may come straight from the flags.
    fn carry(&mut self, ty: Type) -> Value {
        let opcode = self.pick(&["add", "add", "sub", "sub", "and", "or"]);
        let number = self.value_or_constant(ty);
        let condition = self.condition(ty);
        let carry = self.resize(&condition, ty);
        self.code.binary(opcode, &number, &carry)
    }

    /// What one of the instructions for bits does, or nearly that.
    fn bit_trick(&mut self, ty: Type) -> Value {
        let number = self.value(ty);
        let mut mask = match self.rng.u8(..5) {
            0 => self.code.with_number("add", &number, -1),
            1 => self.code.binary("sub", &constants::zero(ty), &number),
            2 => self.single_bit(ty),
            3 => {
                let bit = self.single_bit(ty);
                self.code.with_number("add", &bit, -1)
            }
            _ => self.value(ty),
        };
        if self.one_in(3) {
            mask = self.code.with_number("xor", &mask, -1);
        }
        let opcode = self.pick(&["and", "and", "or", "xor"]);
        self.code.binary(opcode, &number, &mask)
    }

    /// What an address can compute.
    fn scaled_sum(&mut self, ty: Type) -> Value {
        let [base, index] = self.operands(ty);
        let scale = self.pick(&[1, 2, 3, 4, 5, 8, 9]);
        let scaled = self.code.with_number("mul", &index, scale);
        let sum = self.code.binary("add", &base, &scaled);
        let displacement = self.constant(ty);
        self.code.binary("add", &sum, &displacement)
    }

    /// The high half of a product, an average or a clamped sum, by way of twice the width.
    fn widened_arithmetic(&mut self, ty: Type) -> Value {
        let width = ty.width();
        if !(2..=64).contains(&width) {
            return self.arithmetic(ty);
        }
        let wide = ty.with_width(2 * width);
        let extension = self.pick(&["zext", "sext"]);
        let [left, right] = self.operands(ty).map(|operand| self.code.resize(extension, &operand, wide));
        let result = match self.pick(&["mul", "average", "add", "sub"]) {
            "mul" => {
                let product = self.code.binary("mul", &left, &right);
                self.code.with_number("lshr", &product, width)
            }
            "average" => {
                let sum = self.code.binary("add", &left, &right);
                let rounded = self.code.with_number("add", &sum, 1);
                self.code.with_number("lshr", &rounded, 1)
            }
            opcode => {
                let exact = self.code.binary(opcode, &left, &right);
                self.clamp(&exact, width)
            }
        };
        self.code.cast("trunc", &result, ty)
    }

    /// To the signed or the unsigned range of `width` bits.
    fn clamp(&mut self, number: &Value, width: u32) -> Value {
        let count = 1_i128 << width;
        let least = self.pick(&[0, -count / 2]);
        let [least, greatest] = [least, least + count - 1].map(|limit| constants::integer(number.ty, limit));
        let raised = self.code.intrinsic("smax", number.ty, &[number, &least]);
        let minimum = self.pick(&["smin", "smin", "umin"]);
        self.code.intrinsic(minimum, number.ty, &[&raised, &greatest])
    }
}
