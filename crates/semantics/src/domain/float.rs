//! IEEE 754 arithmetic on encodings, for the concrete domains.
//!
//! `rustc_apfloat` serves every format and rounding direction. Where Rust's own `f32` and `f64`
//! promise the same correctly rounded result, they are used for their speed.

use std::marker::PhantomData;

use num_bigint::BigUint;
use num_traits::ToPrimitive;
use phinery_ir::low_bits;
use rustc_apfloat::ieee::{BFloat, Double, Half, IeeeFloat, Quad, Semantics, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::{FloatOp, Format, Rounding};

/// Evaluates `$body` with `$float` naming the software float of `$format`.
macro_rules! with_format {
    ($format:expr, $float:ident => $body:expr) => {
        with_format!($format, $float => $body; Half Half, BFloat BFloat, Single Single, Double Double,
            Extended X87DoubleExtended, Quad Quad)
    };
    ($format:expr, $float:ident => $body:expr; $($name:ident $soft:ty),*) => {
        match $format {
            $(Format::$name => {
                type $float = $soft;
                $body
            })*
        }
    };
}

macro_rules! on_host {
    ($float:ty, $op:expr, $a:expr, $b:expr) => {{
        let a = <$float>::from_bits($a as _);
        let b = <$float>::from_bits($b as _);
        match $op {
            FloatOp::Add => Some(a + b),
            FloatOp::Sub => Some(a - b),
            FloatOp::Mul => Some(a * b),
            FloatOp::Div => Some(a / b),
            FloatOp::Sqrt => Some(a.sqrt()),
            _ => None,
        }
        .map(|result| u128::from(result.to_bits()))
    }};
}

fn round(rounding: Rounding) -> Round {
    match rounding {
        Rounding::NearestEven => Round::NearestTiesToEven,
        Rounding::NearestAway => Round::NearestTiesToAway,
        Rounding::Upward => Round::TowardPositive,
        Rounding::Downward => Round::TowardNegative,
        Rounding::TowardZero => Round::TowardZero,
    }
}

/// Applies `op`. An integer operand must be extended to 128 bits. A NaN result is any NaN.
#[inline]
pub(super) fn compute(op: FloatOp, format: Format, rounding: Rounding, [a, b, c]: [u128; 3]) -> u128 {
    let fast = match (format, rounding) {
        (Format::Single, Rounding::NearestEven) => on_host!(f32, op, a, b),
        (Format::Double, Rounding::NearestEven) => on_host!(f64, op, a, b),
        _ => None,
    };
    fast.unwrap_or_else(|| with_format!(format, F => in_software::<F>(op, format, round(rounding), [a, b, c])))
}

fn in_software<F: Float>(op: FloatOp, format: Format, round: Round, operands: [u128; 3]) -> u128
where
    Quad: FloatConvert<F>,
{
    let floats = operands.map(|bits| F::from_bits(bits & low_bits(format.width())));
    apply(op, format, round, floats, operands[0]).to_bits()
}

/// `first` is the first operand's bits, for the operations whose operand is no `F`.
fn apply<F: Float>(op: FloatOp, format: Format, round: Round, [a, b, c]: [F; 3], first: u128) -> F
where
    Quad: FloatConvert<F>,
{
    let result = match op {
        FloatOp::Add => a.add_r(b, round),
        FloatOp::Sub => a.sub_r(b, round),
        FloatOp::Mul => a.mul_r(b, round),
        FloatOp::Div => a.div_r(b, round),
        FloatOp::Rem => a.c_fmod(b),
        FloatOp::Fma => a.mul_add_r(b, c, round),
        FloatOp::RoundToIntegral => a.round_to_integral(round),
        FloatOp::FromSigned => F::from_i128_r(first as i128, round),
        FloatOp::FromUnsigned => F::from_u128_r(first, round),
        FloatOp::FromFloat(source) => widen(source, first).convert_r(round, &mut false),
        FloatOp::Sqrt => return square_root(a, format, round),
    };
    result.value
}

/// The precision of `F`, with an exponent that no operation on its numbers can exhaust. It has no encoding.
struct Unbounded<F>(PhantomData<F>);

impl<F: Float> Semantics for Unbounded<F> {
    const BITS: usize = 0;
    const EXP_BITS: usize = 20;
    const PRECISION: usize = F::PRECISION;
}

/// See [`Domain::float_range`](super::Domain::float_range). `rustc_apfloat`'s own status misses an overflow that
/// stops at the largest number, and an underflow that rounds up to the smallest normal one.
pub(super) fn range(op: FloatOp, format: Format, rounding: Rounding, operands: [u128; 3]) -> [bool; 2] {
    with_format!(format, F => {
        let unbounded = |bits: u128| -> IeeeFloat<Unbounded<F>> {
            F::from_bits(bits & low_bits(format.width())).convert(&mut false).value
        };
        let result = apply(op, format, round(rounding), operands.map(unbounded), operands[0]).abs();
        [result > unbounded(format.largest()), result < unbounded(format.smallest_normal())]
    })
}

/// Every format's values are exact in the widest.
fn widen(format: Format, bits: u128) -> Quad {
    with_format!(format, F => F::from_bits(bits).convert(&mut false).value)
}

/// Takes the integer root to two bits more than the format holds, and lets the last bit say
/// whether anything was left over: that rounds as the exact root would.
fn square_root<F: Float>(a: F, format: Format, round: Round) -> F {
    if a.is_negative() && !a.is_zero() {
        return F::NAN;
    } else if !a.is_finite_non_zero() {
        return a;
    }
    let (significand, exponent) = format.decompose(a.to_bits());
    let shift = 2 * (F::PRECISION as i32 + 2) - (128 - significand.leading_zeros() as i32);
    // The exponent that is left must be even, to be halved.
    let shift = shift + (exponent - shift).rem_euclid(2);
    let radicand = BigUint::from(significand) << shift;
    let root = radicand.sqrt();
    let inexact = &root * &root != radicand;
    let root = root.to_u128().expect("the root has at most 116 bits") | u128::from(inexact);
    F::from_u128_r(root, round).value.scalbn((exponent - shift) / 2)
}

/// Rounds an integer of any size. Its top 126 bits round as it does, if the last says whether any were dropped.
pub(super) fn from_big(format: Format, rounding: Rounding, negative: bool, magnitude: &BigUint) -> u128 {
    let shift = magnitude.bits().saturating_sub(126);
    let inexact = magnitude.trailing_zeros().is_some_and(|zeros| zeros < shift);
    let top = (magnitude >> shift).to_i128().expect("126 bits are left") | i128::from(inexact);
    let top = if negative { -top } else { top };
    let round = round(rounding);
    with_format!(format, F => F::from_i128_r(top, round).value.scalbn_r(shift.min(1 << 20) as i32, round).to_bits())
}
