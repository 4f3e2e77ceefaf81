//! Real numbers with far more digits than any float, and the elementary functions on them.
//!
//! Each operation is off by at most one unit in the last of `FRACTION` places. The arguments are of moderate size and the
//! series have a few hundred terms, so all but the last `NOISE` places of a result are right.

use std::ops::{Add, Div, Mul, Neg, Sub};

use num_bigint::BigInt;
use num_traits::{Float, Signed, ToPrimitive, Zero};

const FRACTION: u64 = 512;
const NOISE: u64 = 256;
/// An argument's binary exponent is at most this far from zero, and a result's twice as far.
const MAX_EXPONENT: i32 = 60;

#[derive(Clone, PartialEq, PartialOrd)]
pub struct Real(BigInt);

macro_rules! operator {
    ($name:ident $method:ident |$a:ident, $b:ident| $result:expr) => {
        impl $name for &Real {
            type Output = Real;

            fn $method(self, other: Self) -> Real {
                let $a = &self.0;
                let $b = &other.0;
                Real($result)
            }
        }
    };
}

operator!(Add add |a, b| a + b);
operator!(Sub sub |a, b| a - b);
// Towards zero, so that the terms of a series come to an end.
operator!(Mul mul |a, b| BigInt::from_biguint(a.sign() * b.sign(), (a.magnitude() * b.magnitude()) >> FRACTION));
operator!(Div div |a, b| (a << FRACTION) / b);

impl Neg for &Real {
    type Output = Real;

    fn neg(self) -> Real {
        Real(-&self.0)
    }
}

impl Real {
    pub fn whole(number: i64) -> Self {
        Self(BigInt::from(number) << FRACTION)
    }

    pub fn exactly(number: f64) -> Option<Self> {
        if number != 0.0 && !(2f64.powi(-MAX_EXPONENT)..2f64.powi(MAX_EXPONENT)).contains(&number.abs()) {
            return None;
        }
        let (significand, exponent, sign) = number.integer_decode();
        let shift = (FRACTION as i64 + i64::from(exponent)).max(0);
        Some(Self((BigInt::from(significand) * sign) << shift))
    }

    /// The nearest number with so many significant bits, unless it is very large or small, or two are nearly as near.
    pub fn rounded(&self, precision: u64) -> Option<f64> {
        let magnitude = self.0.abs();
        let exponent = magnitude.bits() as i32 - FRACTION as i32;
        if exponent.abs() > 2 * MAX_EXPONENT {
            return None;
        }
        let dropped = magnitude.bits() - precision;
        let half_up = magnitude + (BigInt::from(1) << (dropped - 1));
        let noise = BigInt::from(1) << NOISE;
        let low = (&half_up - &noise) >> dropped;
        let high = (&half_up + &noise) >> dropped;
        let number = low.to_f64().filter(|_| low == high)? * 2f64.powi(exponent - precision as i32);
        Some(if self.0.is_negative() { -number } else { number })
    }

    pub fn over(&self, divisor: i64) -> Self {
        Self(&self.0 / divisor)
    }

    pub fn sqrt(&self) -> Self {
        Self((&self.0 << FRACTION).sqrt())
    }

    pub fn cbrt(&self) -> Self {
        Self((&self.0 << (2 * FRACTION)).cbrt())
    }

    /// The sum of `first` and of the terms that `next` makes, each from its number and the one before.
    fn series(first: Self, next: impl Fn(i64, &Self) -> Self) -> Self {
        let mut sum = Self::whole(0);
        let mut term = first;
        let mut count = 0;
        while !term.0.is_zero() {
            sum = &sum + &term;
            count += 1;
            term = next(count, &term);
        }
        sum
    }

    /// `x + x·square/3 + x·square²/5 + …`, which is `atanh x` if `square` is `x²`, and `atan x` if it is `-x²`.
    fn odd_series(&self, square: &Self) -> Self {
        Self::series(self.clone(), |count, term| Self((term * square).0 * (2 * count - 1) / (2 * count + 1)))
    }

    /// `None` if the result would be far beyond what can be rounded.
    pub fn exp(&self) -> Option<Self> {
        let is_moderate = self.0.abs() < Self::whole((2 * MAX_EXPONENT).into()).0;
        let of_magnitude = || Self::series(Self::whole(1), |count, term| (term * &Self(self.0.abs())).over(count));
        is_moderate.then(|| if self.0.is_negative() { &Self::whole(1) / &of_magnitude() } else { of_magnitude() })
    }

    /// Of a positive number.
    pub fn ln(&self) -> Self {
        // ln x = 2 atanh((x - 1) / (x + 1)), which converges quickly between 1 and 2.
        let near_one = |x: &Self| {
            let ratio = &(x - &Self::whole(1)) / &(x + &Self::whole(1));
            Self(ratio.odd_series(&(&ratio * &ratio)).0 * 2)
        };
        let exponent = self.0.bits() as i64 - 1 - FRACTION as i64;
        let scaled = Self(if exponent >= 0 { &self.0 >> exponent } else { &self.0 << -exponent });
        &near_one(&scaled) + &Self(near_one(&Self::whole(2)).0 * exponent)
    }

    pub fn atan(&self) -> Self {
        // x / (1 + √(1 + x²)) is the tangent of half the angle.
        let one = Self::whole(1);
        let halve = |x: &Self| x / &(&one + &(&one + &(x * x)).sqrt());
        let small = halve(&halve(&halve(self)));
        Self(small.odd_series(&-&(&small * &small)).0 * 8)
    }

    pub fn pi() -> Self {
        Self(Self::whole(1).atan().0 * 4)
    }

    pub fn sin(&self) -> Self {
        let angle = Self(&self.0 % (Self::pi().0 * 2));
        let square = &angle * &angle;
        Self::series(angle, |count, term| (term * &square).over(-2 * count * (2 * count + 1)))
    }

    pub fn cos(&self) -> Self {
        (self + &Self::pi().over(2)).sin()
    }
}
