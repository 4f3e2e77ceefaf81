//! Folds the functions of `<math.h>` on `float` and `double`.
//!
//! A result is the true one, rounded to nearest, so it is the same on every host. A call that could set `errno`, or that
//! has anything to do with infinities, NaNs, subnormal numbers or a negative zero, is left to the library.

use phinery_ir::{Intrinsic, Opcode, Row, Type, sign_extend};
use smallvec::SmallVec;

use super::fixed_point::Real;

macro_rules! functions {
    ($($function:ident $name:literal $arity:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum MathsFunction {
            $($function,)*
        }

        impl MathsFunction {
            /// By the name of the function on `double`, or on `float`.
            pub fn named(name: &[u8]) -> Option<Self> {
                match name.strip_suffix(b"f").unwrap_or(name) {
                    $($name => Some(Self::$function),)*
                    _ => None,
                }
            }

            pub fn arity(self) -> usize {
                match self {
                    $(Self::$function => $arity,)*
                }
            }
        }
    };
}

functions! {
    Sqrt b"sqrt" 1, Cbrt b"cbrt" 1, Hypot b"hypot" 2, Pow b"pow" 2, Fmod b"fmod" 2, Ldexp b"ldexp" 2,
    Exp b"exp" 1, Exp2 b"exp2" 1, Exp10 b"exp10" 1, Expm1 b"expm1" 1,
    Log b"log" 1, Log2 b"log2" 1, Log10 b"log10" 1, Log1p b"log1p" 1,
    Sin b"sin" 1, Cos b"cos" 1, Tan b"tan" 1, Asin b"asin" 1, Acos b"acos" 1, Atan b"atan" 1, Atan2 b"atan2" 2,
    Sinh b"sinh" 1, Cosh b"cosh" 1, Tanh b"tanh" 1,
}

impl MathsFunction {
    /// Only for the intrinsics that have no exact meaning, since the others fold by that.
    #[inline]
    pub fn of_intrinsic(intrinsic: Intrinsic) -> Option<Self> {
        Some(match intrinsic {
            Intrinsic::Pow => Self::Pow,
            Intrinsic::Exp => Self::Exp,
            Intrinsic::Exp2 => Self::Exp2,
            Intrinsic::Exp10 => Self::Exp10,
            Intrinsic::Log => Self::Log,
            Intrinsic::Log2 => Self::Log2,
            Intrinsic::Log10 => Self::Log10,
            Intrinsic::Sin => Self::Sin,
            Intrinsic::Cos => Self::Cos,
            Intrinsic::Tan => Self::Tan,
            Intrinsic::LdExp => Self::Ldexp,
            _ => return None,
        })
    }

    /// The bits of the result, if the arguments are constants.
    pub fn fold(self, ty: Type, args: &[Row]) -> Option<u128> {
        let numbers: SmallVec<[f64; 2]> = args.iter().map(|arg| number_of(arg, ty)).collect::<Option<_>>()?;
        let x = *numbers.first().filter(|_| numbers.len() == self.arity())?;
        let y = numbers.get(1).copied().unwrap_or(0.0);
        match ty {
            Type::FLOAT => Some((self.evaluate(x, y, f32::MANTISSA_DIGITS)? as f32).to_bits().into()),
            Type::DOUBLE => Some(self.evaluate(x, y, f64::MANTISSA_DIGITS)?.to_bits().into()),
            _ => None,
        }
    }

    fn evaluate(self, x: f64, y: f64, precision: u32) -> Option<f64> {
        use MathsFunction::*;
        let a = &Real::exactly(x)?;
        let b = &Real::exactly(y)?;
        // No number of digits tells a zero from a result that is merely small.
        let is_zero = match self {
            Sqrt | Cbrt | Expm1 | Log1p | Sin | Tan | Asin | Atan | Sinh | Tanh | Ldexp => x == 0.0,
            Log | Log2 | Log10 | Acos => x == 1.0,
            Pow | Atan2 => x == 0.0 && y > 0.0,
            Hypot => x == 0.0 && y == 0.0,
            Fmod => x >= 0.0 && x % y == 0.0,
            Exp | Exp2 | Exp10 | Cos | Cosh => false,
        };
        if is_zero {
            return Some(0.0);
        }
        let one = &Real::whole(1);
        let two = &Real::whole(2);
        let power = |base: &Real, exponent: &Real| (exponent * &base.ln()).exp();
        let arcsine = || two * &(a / &(one + &(one - &(a * a)).sqrt())).atan();
        let result = match self {
            Sqrt if x > 0.0 => a.sqrt(),
            Cbrt => a.cbrt(),
            Hypot => (&(a * a) + &(b * b)).sqrt(),
            Pow if x > 0.0 => power(a, b)?,
            Pow if x < 0.0 && y % 2.0 == 0.0 => power(&-a, b)?,
            Pow if x < 0.0 && y.fract() == 0.0 => -&power(&-a, b)?,
            Fmod if y != 0.0 => Real::exactly(x % y)?,
            Ldexp => a * &power(two, b)?,
            Exp => a.exp()?,
            Exp2 => power(two, a)?,
            Exp10 => power(&Real::whole(10), a)?,
            Expm1 => &a.exp()? - one,
            Log if x > 0.0 => a.ln(),
            Log2 if x > 0.0 => &a.ln() / &two.ln(),
            Log10 if x > 0.0 => &a.ln() / &Real::whole(10).ln(),
            Log1p if x > -1.0 => (a + one).ln(),
            Sin => a.sin(),
            Cos => a.cos(),
            Tan => &a.sin() / &a.cos(),
            Asin if x.abs() <= 1.0 => arcsine(),
            Acos if x.abs() <= 1.0 => &Real::pi().over(2) - &arcsine(),
            Atan => a.atan(),
            Atan2 if y > 0.0 => (a / b).atan(),
            Atan2 if y < 0.0 && x >= 0.0 => &(a / b).atan() + &Real::pi(),
            Atan2 if y < 0.0 => &(a / b).atan() - &Real::pi(),
            Atan2 if x != 0.0 => Real::pi().over(if x > 0.0 { 2 } else { -2 }),
            Sinh => (&a.exp()? - &(-a).exp()?).over(2),
            Cosh => (&a.exp()? + &(-a).exp()?).over(2),
            Tanh => one - &(two / &(&(a + a).exp()? + one)),
            _ => return None,
        };
        result.rounded(precision.into())
    }
}

/// A float of type `ty` that is not a negative zero, or the exponent of `ldexp`.
fn number_of(row: &Row, ty: Type) -> Option<f64> {
    let number = match (row.op, row.ty) {
        (Opcode::Int, Type::I32) => sign_extend(row.bits(), 32) as f64,
        _ if row.ty != ty => return None,
        (Opcode::Null, _) => 0.0,
        (Opcode::Float, Type::FLOAT) => f32::from_bits(row.bits() as u32).into(),
        (Opcode::Float, Type::DOUBLE) => f64::from_bits(row.bits() as u64),
        _ => return None,
    };
    (number != 0.0 || number.is_sign_positive()).then_some(number)
}

#[cfg(test)]
mod tests {
    use std::f64::consts;

    use super::MathsFunction::{self, *};

    type Unary = fn(f64) -> f64;
    type Binary = fn(f64, f64) -> f64;

    fn double(function: MathsFunction, x: f64, y: f64) -> Option<f64> {
        function.evaluate(x, y, f64::MANTISSA_DIGITS)
    }

    #[test]
    fn known_results_come_out_exactly() {
        for (function, x, y, result) in [
            (Exp, 1.0, 0.0, consts::E),
            (Log, 10.0, 0.0, consts::LN_10),
            (Log10, 1000.0, 0.0, 3.0),
            (Log2, 0.125, 0.0, -3.0),
            (Acos, -1.0, 0.0, consts::PI),
            (Atan2, -1.0, 0.0, -consts::FRAC_PI_2),
            (Sqrt, 2.0, 0.0, consts::SQRT_2),
            (Pow, -2.0, 11.0, -2048.0),
            (Cbrt, -27.0, 0.0, -3.0),
            (Cos, 0.0, 0.0, 1.0),
            (Ldexp, 3.0, -2.0, 0.75),
        ] {
            assert_eq!(double(function, x, y), Some(result), "{function:?}");
        }
    }

    #[test]
    fn errors_and_ties_are_left_to_the_library() {
        for (function, x, y) in [
            (Sqrt, -1.0, 0.0),
            (Log, 0.0, 0.0),
            (Exp, 1000.0, 0.0),
            (Exp, -1000.0, 0.0),
            (Asin, 2.0, 0.0),
            (Pow, 0.0, -1.0),
            (Pow, -8.0, 0.5),
            (Pow, 3.0, 34.0),
            (Fmod, 1.0, 0.0),
            (Fmod, -4.0, 2.0),
            (Sin, f64::NAN, 0.0),
        ] {
            assert_eq!(double(function, x, y), None, "{function:?}");
        }
    }

    #[test]
    fn results_are_within_two_units_of_another_library() {
        let unary: [(MathsFunction, Unary); 19] = [
            (Sqrt, libm::sqrt),
            (Cbrt, libm::cbrt),
            (Exp, libm::exp),
            (Exp2, libm::exp2),
            (Expm1, libm::expm1),
            (Log, libm::log),
            (Log2, libm::log2),
            (Log10, libm::log10),
            (Log1p, libm::log1p),
            (Sin, libm::sin),
            (Cos, libm::cos),
            (Tan, libm::tan),
            (Asin, libm::asin),
            (Acos, libm::acos),
            (Atan, libm::atan),
            (Sinh, libm::sinh),
            (Cosh, libm::cosh),
            (Tanh, libm::tanh),
            (Exp10, libm::exp10),
        ];
        let binary: [(MathsFunction, Binary); 4] =
            [(Pow, libm::pow), (Atan2, libm::atan2), (Hypot, libm::hypot), (Fmod, libm::fmod)];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut folded = 0;
        for _ in 0..100 {
            let [x, y] = [(); 2].map(|()| (rng.f64() - 0.5) * 2f64.powi(rng.i32(-8..8)));
            let unary = unary.iter().map(|&(function, other)| (function, other(x)));
            for (function, expected) in unary.chain(binary.iter().map(|&(function, other)| (function, other(x, y)))) {
                if let Some(result) = double(function, x, y) {
                    assert!(result.to_bits().abs_diff(expected.to_bits()) <= 2, "{function:?} of {x} and {y}");
                    folded += 1;
                }
            }
        }
        assert!(folded > 1500);
    }
}
