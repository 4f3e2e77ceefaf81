//! The formats of floats, and the way between a float and its bits.

use phinery_ir::FloatFormat;
use phinery_x86::{self as x86, Size};

use super::Lowering;
use super::types::float_ty;
use super::vector::Lane;
use crate::low::{Ty, Value};

/// The fields of a format's bits.
#[derive(Clone, Copy)]
pub struct Layout {
    pub exponent_bits: u32,
    /// The bits below the exponent, with x87's explicit integer bit.
    pub significand_bits: u32,
    pub precision: u32,
}

impl Layout {
    pub fn of(format: FloatFormat) -> Self {
        let exponent_bits = match format {
            FloatFormat::Half => 5,
            FloatFormat::BFloat | FloatFormat::Single => 8,
            FloatFormat::Double | FloatFormat::PpcDoubleDouble => 11,
            FloatFormat::X87 | FloatFormat::Quad => 15,
        };
        let significand_bits = format.bits() - 1 - exponent_bits;
        Self { exponent_bits, significand_bits, precision: significand_bits + u32::from(format != FloatFormat::X87) }
    }

    pub fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The bits of `magnitude * 2^exponent`, rounded towards zero. It must not be subnormal.
    pub fn bits_of(self, is_negative: bool, magnitude: u128, exponent: i32) -> u128 {
        let sign = u128::from(is_negative) << (self.exponent_bits + self.significand_bits);
        let Some(log) = magnitude.checked_ilog2() else { return sign };
        let fraction_mask = (1 << self.significand_bits) - 1;
        if log as i32 + exponent > self.bias() {
            return sign | (2 * self.bias() as u128) << self.significand_bits | fraction_mask;
        }
        let significand = magnitude << (127 - log) >> (128 - self.precision);
        sign | ((log as i32 + exponent + self.bias()) as u128) << self.significand_bits | significand & fraction_mask
    }
}

pub fn is_short(format: FloatFormat) -> bool {
    matches!(format, FloatFormat::Half | FloatFormat::BFloat)
}

impl Lowering<'_> {
    /// A constant that the format holds exactly.
    pub fn real(&mut self, format: FloatFormat, real: f64) -> Value {
        const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
        const INTEGER_BIT: u64 = 1 << FRACTION_BITS;
        let bits = real.abs().to_bits();
        let significand = if real == 0.0 { 0 } else { u128::from(INTEGER_BIT | (bits % INTEGER_BIT)) };
        let exponent = (bits >> FRACTION_BITS) as i32 - Layout::of(FloatFormat::Double).bias() - FRACTION_BITS as i32;
        self.float_constant(format, Layout::of(format).bits_of(real.is_sign_negative(), significand, exponent))
    }

    pub fn float_to_bits(&mut self, value: Value, format: FloatFormat) -> Value {
        match float_ty(format) {
            Ty::I32 => value,
            Ty::V128 => {
                let words = [0, 1].map(|index| self.extract_lane(value, Lane::I64, index));
                self.low.tuple(&words)
            }
            _ => self.extract_lane(value, Lane::of_bits(format.bits()), 0),
        }
    }

    pub fn float_of_bits(&mut self, bits: Value, format: FloatFormat) -> Value {
        match (float_ty(format), self.low.constant(bits)) {
            (Ty::I32, _) => bits,
            (Ty::V128, _) => self.build_register(Lane::I64, &self.low.untuple(bits)),
            (_, Some(constant)) => self.float_constant(format, constant.into()),
            (ty, None) => self.low.machine_as(
                ty,
                if ty == Ty::F32 { x86::Op::Movd } else { x86::Op::Movq },
                Size::Xmm,
                &[bits],
                0,
            ),
        }
    }
}
