//! Constants at the limits of their types, and at those of the machine's immediates.

use fastrand::Rng;

use super::builder::{Value, list};
use super::pick;
use super::types::{Format, Lane, Type};

/// The widths at which an immediate, an integer or a float's precision ends.
const LIMITS: [u32; 10] = [7, 8, 15, 16, 24, 31, 32, 53, 63, 64];

pub fn boundary(rng: &mut Rng, ty: Type) -> Value {
    by_lane(rng, ty, |rng| match ty.lane {
        Lane::Int(width) => boundary_integer(rng, width).to_string(),
        Lane::Float(format) => boundary_float(rng, format).literal(format),
    })
}

/// Its lanes are often all the same.
pub fn by_lane(rng: &mut Rng, ty: Type, mut literal: impl FnMut(&mut Rng) -> String) -> Value {
    match ty.length {
        Some(length) if rng.bool() => {
            let lanes = list((0..length).map(|_| Value::new(ty.scalar(), literal(rng))));
            Value::new(ty, format!("<{lanes}>"))
        }
        _ => splat(ty, literal(rng)),
    }
}

fn splat(ty: Type, literal: String) -> Value {
    Value::new(ty, if ty.is_vector() { format!("splat ({} {literal})", ty.scalar()) } else { literal })
}

/// `number` in each lane, without the bits that do not fit.
pub fn integer(ty: Type, number: impl Into<i128>) -> Value {
    splat(ty, wrap(number.into(), ty.width()).to_string())
}

/// The signed number that the low bits stand for. A type of more than 128 bits gets copies of the sign.
pub fn wrap(number: i128, width: u32) -> i128 {
    let excess = i128::BITS.saturating_sub(width);
    number << excess >> excess
}

pub fn boundary_integer(rng: &mut Rng, width: u32) -> i128 {
    let top = width.min(i128::BITS) - 1;
    let number = match rng.u8(..8) {
        0 | 1 => rng.i128(-1..=1),
        2 => rng.i128(2..=10),
        3 => near_power_of_two(rng, top),
        4 => {
            let limit = pick(rng, &LIMITS);
            near_power_of_two(rng, limit.min(top))
        }
        5 | 6 => {
            let exponent = rng.u32(..=top);
            near_power_of_two(rng, exponent)
        }
        _ => rng.i128(..),
    };
    wrap(number, width)
}

/// A single bit, the mask below it, or the complement of either.
fn near_power_of_two(rng: &mut Rng, exponent: u32) -> i128 {
    let bit = 1_i128 << exponent;
    let mask = bit.wrapping_sub(1);
    pick(rng, &[bit, mask, !bit, !mask])
}

pub fn bit_position(rng: &mut Rng, width: u32) -> u32 {
    let any = rng.u32(..width);
    pick(rng, &[any, any, any, any / 8 * 8, 1 % width, width / 2, width - 1])
}

pub fn zero(ty: Type) -> Value {
    Value::new(ty, "zeroinitializer")
}

pub fn quiet_nan(ty: Type) -> Value {
    let format = format_of(ty);
    splat(ty, Float::quiet_nan(format).literal(format))
}

/// Or infinity, if that is too large.
pub fn power_of_two(ty: Type, exponent: u32) -> Value {
    let format = format_of(ty);
    splat(ty, Float::power_of_two(format, exponent).literal(format))
}

fn format_of(ty: Type) -> Format {
    let Lane::Float(format) = ty.lane else { panic!("{ty} has no floats") };
    format
}

fn boundary_float(rng: &mut Rng, format: Format) -> Float {
    let infinity = Float::infinity(format);
    let one = Float::power_of_two(format, 0);
    let exponent = match rng.u8(..12) {
        0 => return Float::quiet_nan(format),
        1 => return Float { is_negative: rng.bool(), ..infinity },
        2 | 3 => return Float { is_negative: rng.bool(), exponent: 0, fraction: 0 },
        4 => pick(rng, &[0, 1, infinity.exponent - 1]),
        5..=7 => (one.exponent + pick(rng, &LIMITS) - rng.u32(..2)).min(infinity.exponent - 1),
        _ => one.exponent - 2 + rng.u32(..6),
    };
    // Halves and quarters are the ties of rounding.
    let quarters = rng.u128(..4) << (format.fraction_bits() - 2);
    let any = boundary_integer(rng, format.fraction_bits()) as u128 % (1 << format.fraction_bits());
    Float { is_negative: rng.bool(), exponent, fraction: pick(rng, &[0, quarters, any]) }
}

/// The fields of a float, as they are encoded.
#[derive(Clone, Copy)]
struct Float {
    is_negative: bool,
    exponent: u32,
    fraction: u128,
}

impl Float {
    fn infinity(format: Format) -> Self {
        Self { is_negative: false, exponent: (1 << format.exponent_bits()) - 1, fraction: 0 }
    }

    fn quiet_nan(format: Format) -> Self {
        Self { fraction: 1 << (format.fraction_bits() - 1), ..Self::infinity(format) }
    }

    fn power_of_two(format: Format, exponent: u32) -> Self {
        let infinity = Self::infinity(format);
        let bias = infinity.exponent / 2;
        Self { exponent: infinity.exponent.min(bias + exponent), ..infinity }
    }

    fn literal(self, format: Format) -> String {
        let head = u128::from(self.is_negative) << format.exponent_bits() | u128::from(self.exponent);
        let bits = head << format.fraction_bits() | self.fraction;
        match format {
            Format::Half => format!("0xH{bits:04X}"),
            Format::Single => format!("0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits()),
            Format::Double => format!("0x{bits:016X}"),
            Format::X87 => {
                let leading_bit = u128::from(self.exponent != 0) << format.fraction_bits();
                format!("0xK{head:04X}{:016X}", leading_bit | self.fraction)
            }
            // The low word comes first.
            Format::Quad => format!("0xL{:032X}", bits.rotate_left(64)),
        }
    }
}
