//! The operations on floats. IEEE 754 gives each of them one result, so the interpreter and the C library agree.

use super::builder::Value;
use super::constants;
use super::types::{Lane, Type};
use super::{Operation, Writer};

/// The more common ones are listed more often.
pub const OPERATIONS: &[Operation] = &[
    Writer::float_arithmetic,
    Writer::float_arithmetic,
    Writer::float_arithmetic,
    Writer::selection,
    Writer::selection,
    Writer::change_of_sign,
    Writer::rounding,
    Writer::extreme,
    Writer::fused_multiply_add,
    Writer::change_of_width,
    Writer::integer_to_float,
    Writer::reinterpretation,
    Writer::load,
];

impl Writer {
    fn float_arithmetic(&mut self, ty: Type) -> Value {
        let opcode = self.pick(&["fadd", "fadd", "fsub", "fsub", "fmul", "fmul", "fdiv", "fdiv", "frem"]);
        let [left, right] = self.operands(ty);
        self.code.binary(opcode, &left, &right)
    }

    fn change_of_sign(&mut self, ty: Type) -> Value {
        let number = self.value(ty);
        match self.rng.u8(..3) {
            0 => self.code.define(ty, format!("fneg {number}")),
            1 => self.code.intrinsic("fabs", ty, &[&number]),
            _ => {
                let sign = self.code.settle_nan(&number);
                let magnitude = self.value_or_constant(ty);
                self.code.intrinsic("copysign", ty, &[&magnitude, &sign])
            }
        }
    }

    fn rounding(&mut self, ty: Type) -> Value {
        let name = self.pick(&["floor", "ceil", "trunc", "round", "roundeven", "rint", "nearbyint", "sqrt"]);
        let number = self.value(ty);
        self.code.intrinsic(name, ty, &[&number])
    }

    fn extreme(&mut self, ty: Type) -> Value {
        let [left, right] = self.operands(ty);
        match self.pick(&["minimum", "maximum", "minimumnum", "maximumnum", "minnum", "maxnum"]) {
            // These may treat a signalling NaN as quiet, and give either of two zeros. Adding zero makes both positive.
            name @ ("minnum" | "maxnum") => {
                let [left, right] = [left, right].map(|operand| self.code.settle_nan(&operand));
                let extreme = self.code.intrinsic(name, ty, &[&left, &right]);
                self.code.binary("fadd", &extreme, &constants::zero(ty))
            }
            name => self.code.intrinsic(name, ty, &[&left, &right]),
        }
    }

    fn fused_multiply_add(&mut self, ty: Type) -> Value {
        let [left, right] = self.operands(ty);
        let addend = self.value_or_constant(ty);
        self.code.intrinsic("fma", ty, &[&left, &right, &addend])
    }

    fn integer_to_float(&mut self, ty: Type) -> Value {
        let opcode = self.pick(&["sitofp", "uitofp"]);
        let source = self.type_beside(ty, Lane::is_int);
        let number = self.value(source);
        self.code.cast(opcode, &number, ty)
    }

    pub(super) fn float_to_integer(&mut self, ty: Type) -> Value {
        let source = self.type_beside(ty, Lane::is_float);
        let number = self.value(source);
        let is_signed = self.rng.bool();
        let opcode = if is_signed { "fptosi" } else { "fptoui" };
        if self.rng.bool() {
            return self.code.intrinsic(&format!("{opcode}.sat"), ty, &[&number]);
        }
        let magnitude = self.code.intrinsic("fabs", source, &[&number]);
        let limit = constants::power_of_two(source, ty.width() - u32::from(is_signed));
        let fits = self.code.compare("olt", &magnitude, &limit);
        let operand = self.code.select(&fits, if is_signed { &number } else { &magnitude }, &constants::zero(source));
        self.code.cast(opcode, &operand, ty)
    }
}
