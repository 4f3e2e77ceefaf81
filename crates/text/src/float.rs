//! The text writes a `float` as the `double` of the same value. These conversions work on bits, so that a signalling NaN
//! stays as it is.

use phinery_ir::FloatFormat;

const FRACTION_BITS: u32 = 52;
const MAX_EXPONENT: u64 = 0x7ff;
const BIAS: i32 = 1023;
const SINGLE_FRACTION_BITS: u32 = 23;

/// The bits of `double` in a format no wider, unless that would change its value.
pub fn narrow(double: u64, format: FloatFormat) -> Option<u64> {
    let (exponent_bits, fraction_bits) = match format {
        FloatFormat::Double => return Some(double),
        FloatFormat::Single => (8, SINGLE_FRACTION_BITS),
        FloatFormat::Half => (5, 10),
        FloatFormat::BFloat => (8, 7),
        _ => return None,
    };
    let exponent = double >> FRACTION_BITS & MAX_EXPONENT;
    let fraction = double & ((1 << FRACTION_BITS) - 1);
    let max_exponent = (1 << exponent_bits) - 1;
    let dropped = FRACTION_BITS - fraction_bits;
    // An infinity or a NaN, a zero, a number that is subnormal in the narrow format, and a normal one.
    let (exponent, fraction, dropped) = match exponent as i32 - BIAS + max_exponent / 2 {
        _ if exponent == MAX_EXPONENT => (max_exponent, fraction, dropped),
        _ if exponent == 0 && fraction == 0 => (0, 0, 0),
        rebiased @ ..=0 => (0, fraction | 1 << FRACTION_BITS, dropped + (1 - rebiased) as u32),
        rebiased if rebiased < max_exponent => (rebiased, fraction, dropped),
        _ => return None,
    };
    if fraction.trailing_zeros() < dropped {
        return None;
    }
    let sign = double >> 63;
    Some((sign << exponent_bits | exponent as u64) << fraction_bits | fraction >> dropped)
}

/// The bits of the `double` that has the value of a `float`.
pub fn widen(single: u32) -> u64 {
    match f32::from_bits(single) {
        nan if nan.is_nan() => {
            let sign = u64::from(single >> 31);
            let payload = u64::from(single) & ((1 << SINGLE_FRACTION_BITS) - 1);
            sign << 63 | MAX_EXPONENT << FRACTION_BITS | payload << (FRACTION_BITS - SINGLE_FRACTION_BITS)
        }
        number => f64::from(number).to_bits(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_float_survives_widening() {
        for bits in (0..=u32::MAX).step_by(65_521).chain([1, 0x8000_0000, 0x7f80_0000, 0x7f80_0001, 0x007f_ffff]) {
            assert_eq!(narrow(widen(bits), FloatFormat::Single), Some(bits.into()));
        }
    }

    #[test]
    fn inexact_values_are_refused() {
        for value in [0.1, 1e300, 1e-300, f64::from_bits(1)] {
            assert_eq!(narrow(f64::to_bits(value), FloatFormat::Single), None);
        }
        assert_eq!(narrow(65504_f64.to_bits(), FloatFormat::Half), Some(0x7bff));
        assert_eq!(narrow(65536_f64.to_bits(), FloatFormat::Half), None);
    }
}
