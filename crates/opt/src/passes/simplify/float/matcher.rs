//! What the generated matchers may ask about floats, and how they see a constrained operation.

use phinery_ir::{ConstKind, Constrained, Flags, FloatClasses, Opcode, Rounding, Row, Type, Value};
use phinery_rules::Operation;
use phinery_semantics::domain::Format;

use super::state::DEFAULT;
use crate::passes::simplify::matcher::{Matcher, generated};
use crate::passes::simplify::walk::Simplifier;

impl Simplifier<'_> {
    pub(super) fn apply_constrained_rules(&mut self, root: &Constrained) -> Option<Value> {
        generated::rewrite(&mut Matcher(self, Some(root.constraint)), &root.row, padded(root))
    }
}

fn padded(operation: &Constrained) -> [Value; 3] {
    [0, 1, 2].map(|index| operation.operands().get(index).copied().unwrap_or(operation.row.first()))
}

/// A number that every format holds exactly as zero or as a normal number.
fn encode(format: Format, number: f64) -> u128 {
    let sign = if number.is_sign_negative() { format.sign_bit() } else { 0 };
    if number == 0.0 {
        return sign;
    }
    let exponent = (number.abs().to_bits() >> 52) as i128 - 1023;
    let power = format.power_of_two(0).wrapping_add_signed(exponent << format.significand_width());
    sign | power | u128::from(number.to_bits() << 12) << 64 >> (128 - format.fraction_width())
}

impl Matcher<'_, '_> {
    /// Below a constrained root, a pattern sees through the calls of other constrained operations.
    fn view(&self, value: Value) -> Option<Constrained> {
        self.1.and(Constrained::of(self.0.program.module, self.0.body, self.0.body.as_inst(value)?))
    }

    #[cold]
    pub fn constrained_op(&self, value: Value) -> Opcode {
        self.view(value).map_or(Opcode::Call, |operation| operation.row.op)
    }

    #[cold]
    pub fn constrained_operands(&self, value: Value, operation: Operation, flags: Flags) -> Option<[Value; 3]> {
        self.view(value)
            .filter(|found| self.operation(&found.row) == operation && found.row.flags.contains(flags))
            .as_ref()
            .map(padded)
    }

    pub fn build_arithmetic(&mut self, operation: Operation, flags: Flags, ty: Type, operands: &[Value]) -> Value {
        let Some(constraint) = self.1 else { return self.build(operation, flags, ty, operands) };
        let row = self.0.body.with_operands(operation.row(ty).with_flags(flags), operands);
        self.0.emit_constrained(Constrained { row, constraint })
    }

    fn format(&self, ty: Type) -> Option<Format> {
        Format::of(self.0.cx.lane_type(ty))
    }

    pub fn has_float_lanes(&self, ty: Type) -> bool {
        self.format(ty).is_some()
    }

    pub fn float_constant(&self, value: Value) -> Option<u128> {
        self.0.lane_bits(value)
    }

    pub fn is_float(&self, value: Value, number: f64) -> bool {
        let found = self.0.lane_bits(value).zip(self.format(self.0.body.ty(value)));
        found.is_some_and(|(bits, format)| bits == encode(format, number))
    }

    pub fn reciprocal(&self, ty: Type, bits: u128) -> Option<u128> {
        self.format(ty)?.exact_reciprocal(bits)
    }

    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        self.float_of_bits(ty, encode(self.format(ty).expect("the pattern has checked the type"), number))
    }

    pub fn float_of_bits(&mut self, ty: Type, bits: u128) -> Value {
        self.0.splat(ty, self.0.cx.intern_const(self.0.cx.lane_type(ty), ConstKind::Float(bits)))
    }

    pub fn fits(&self, integer: Type, float: Type) -> bool {
        integer.int_width().zip(self.format(float)).is_some_and(|(bits, format)| bits <= format.fraction_width() + 1)
    }

    pub fn is_never(&self, root: &Row, value: Value, classes: u16) -> bool {
        let possible = FloatClasses::from_bits_truncate(classes) - FloatClasses::forbidden_by(root.flags);
        possible.is_empty() || !self.0.classes(value).intersects(possible)
    }

    pub fn is_quiet(&self, root: &Row, value: Value) -> bool {
        let is_quiet = self.0.may_pass_signalling_nan(self.1) || self.is_never(root, value, FloatClasses::SNAN.bits());
        self.0.floats.require(is_quiet, "Its operand may be a signalling NaN, which it must make quiet.")
    }

    pub fn rounds(&self, modes: &[Rounding]) -> bool {
        let holds = self.1.unwrap_or(DEFAULT).rounding.is_some_and(|mode| modes.contains(&mode));
        self.0
            .floats
            .require(holds, "In the rounding modes that are possible here, a zero may come out with the other sign.")
    }

    pub fn is_plain(&self) -> bool {
        self.1.is_none()
    }

    pub fn keeps_subnormals(&self) -> bool {
        self.0.floats.require(self.0.keeps_subnormals(), "Subnormal numbers may be flushed in this function.")
    }
}
