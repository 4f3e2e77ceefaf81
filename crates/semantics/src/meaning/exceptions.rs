//! The exceptions that a constrained operation raises, as IEEE 754 defines them with no trap enabled.
//!
//! A result is inexact if rounding up and rounding down disagree. Tininess is detected after rounding, as x86 and
//! RISC-V do; a target that detects it before differs only where the result is inexact anyway.

use phinery_ir::{Intrinsic, Opcode};

use super::float::Floats;
use super::{Lane, LaneOp};
use crate::domain::{Domain, FloatOp, Format, Rounding};

/// A set of exceptions has a bit for each of these, lowest first.
pub const EXCEPTIONS: [&str; 5] = ["invalid", "divide-by-zero", "overflow", "underflow", "inexact"];
pub const EXCEPTION_WIDTH: u32 = EXCEPTIONS.len() as u32;
pub(crate) const INVALID: u128 = 1;
pub(crate) const UNDERFLOW: u128 = 1 << 3;

/// What one lane of an operation raises.
pub struct Raised<D: Domain> {
    /// The set that x86 raises.
    pub usual: D::Bits,
    /// The exceptions on which targets may differ.
    pub doubtful: D::Bits,
    /// An operand is poison or a fast-math flag is broken, so nothing is promised.
    pub is_excused: D::Bool,
}

impl<D: Domain> Raised<D> {
    /// The set that every target raises.
    pub fn owed(&self, d: &D) -> D::Bits {
        d.select(self.is_excused, d.like(self.usual, 0), d.and(self.usual, d.complement(self.doubtful)))
    }

    /// The set that some target may raise.
    pub fn allowed(&self, d: &D) -> D::Bits {
        d.select(self.is_excused, d.all_ones(EXCEPTION_WIDTH), d.or(self.usual, self.doubtful))
    }
}

impl LaneOp {
    /// What the operation raises, or `None` if it has no meaning here. `is_signalling` makes `fcmp` into `fcmps`.
    pub fn raised<D: Domain>(&self, d: &D, is_signalling: bool, operands: &[Lane<D>]) -> Option<Raised<D>> {
        use Intrinsic::*;
        let format = Format::of(if self.operand.is_float() { self.operand } else { self.row.ty })?;
        let floats = Floats { d, format, constrained: self.constrained };
        let result = self.apply(d, operands)?;
        let padded = [0, 1, 2].map(|at| operands[at.min(operands.len() - 1)].bits);
        let bits = &padded[..operands.len()];
        let a = padded[0];
        let none = d.constant(EXCEPTION_WIDTH, 0);
        let has_nan = || d.any(bits.iter().map(|&each| d.is_nan(format, each)));
        let for_signalling = || floats.invalid_if(d.any(bits.iter().map(|&each| floats.is_signalling(each))));
        let certain = |set| (set, none);
        let (usual, doubtful) = match (self.row.op, self.row.intrinsic()) {
            (Opcode::FAdd, _) => certain(floats.raised_by(FloatOp::Add, format, bits)),
            (Opcode::FSub, _) => certain(floats.raised_by(FloatOp::Sub, format, bits)),
            (Opcode::FMul, _) => certain(floats.raised_by(FloatOp::Mul, format, bits)),
            (Opcode::FDiv, _) => certain(floats.raised_by(FloatOp::Div, format, bits)),
            (Opcode::FRem, _) => certain(floats.raised_by(FloatOp::Rem, format, bits)),
            (Opcode::SiToFp, _) => certain(floats.raised_by(FloatOp::FromSigned, format, bits)),
            (Opcode::UiToFp, _) => certain(floats.raised_by(FloatOp::FromUnsigned, format, bits)),
            (Opcode::FpTrunc, _) => {
                certain(floats.raised_by(FloatOp::FromFloat(format), Format::of(self.row.ty)?, bits))
            }
            (Opcode::FCmp, _) if is_signalling => certain(floats.invalid_if(has_nan())),
            (Opcode::FCmp | Opcode::FpExt, _) | (_, Floor | Ceil | Trunc | Round | RoundEven | NearbyInt) => {
                certain(for_signalling())
            }
            (Opcode::FpToSi | Opcode::FpToUi, _) => {
                certain(floats.raised_by_cut(a, a, self.row.ty.int_width()?, self.row.op == Opcode::FpToSi))
            }
            (_, LRint | LlRint) => {
                let whole = floats.to_integral(self.constrained.unwrap_or_default(), a);
                certain(floats.raised_by_cut(a, whole, self.row.ty.int_width()?, true))
            }
            // C leaves it open whether these raise inexact.
            (_, LRound | LlRound) => {
                let whole = floats.to_integral(Rounding::NearestAway, a);
                let set = floats.raised_by_cut(a, whole, self.row.ty.int_width()?, true);
                (d.and(set, d.like(set, INVALID)), d.and(set, d.like(set, !INVALID)))
            }
            (_, Sqrt) => certain(floats.raised_by(FloatOp::Sqrt, format, bits)),
            (_, Rint) => certain(floats.raised_by(FloatOp::RoundToIntegral, format, bits)),
            (_, Fma) => floats.raised_by_fma(bits),
            // It may be fused or not.
            (_, FMulAdd) => {
                let (fused, doubtful) = floats.raised_by_fma(bits);
                let product = floats.compute(FloatOp::Mul, &bits[..2]);
                let sum = floats.raised_by(FloatOp::Add, format, &[product, bits[2]]);
                let separate = d.or(floats.raised_by(FloatOp::Mul, format, &bits[..2]), sum);
                (separate, d.or(doubtful, d.xor(fused, separate)))
            }
            // Code generators compare the operands, and not always quietly.
            (_, MinNum | MaxNum | Minimum | Maximum) => (for_signalling(), floats.invalid_if(has_nan())),
            _ => return Option::None,
        };
        let is_excused =
            if self.row.ty.is_float() { result.poison } else { d.any(operands.iter().map(|lane| lane.poison)) };
        Some(Raised { usual, doubtful, is_excused })
    }
}

impl<D: Domain> Floats<'_, D> {
    /// The set of exceptions with these members, in the order of `EXCEPTIONS`.
    fn set(&self, members: [D::Bool; 5]) -> D::Bits {
        let d = self.d;
        members[1..].iter().fold(d.to_bit(members[0]), |lower, &member| d.concat(d.to_bit(member), lower))
    }

    fn invalid_if(&self, condition: D::Bool) -> D::Bits {
        self.d.extend(self.d.to_bit(condition), EXCEPTION_WIDTH, false)
    }

    /// The exceptions of an operation whose result is rounded to `result`.
    fn raised_by(&self, op: FloatOp, result: Format, operands: &[D::Bits]) -> D::Bits {
        let d = self.d;
        let format = self.format;
        let never = self.d.truth(false);
        let nan = d.constant(result.width(), result.preferred_nan());
        let [down, up] = [Rounding::Downward, Rounding::Upward].map(|mode| d.float_op(op, result, mode, operands, nan));
        let floats = if matches!(op, FloatOp::FromSigned | FloatOp::FromUnsigned) { &[] } else { operands };
        let makes_nan = d.both(d.is_nan(result, up), d.not(d.any(floats.iter().map(|&each| d.is_nan(format, each)))));
        let invalid = d.either(makes_nan, d.any(floats.iter().map(|&each| self.is_signalling(each))));
        let divides_by_zero = match (op, operands) {
            (FloatOp::Div, &[a, b]) => {
                let is_finite = d.ult(d.magnitude(a), d.constant(format.width() - 1, format.infinity()));
                d.all([self.has_magnitude(b, 0), is_finite, d.not(self.has_magnitude(a, 0))])
            }
            _ => never,
        };
        let inexact = if op == FloatOp::Rem { never } else { d.float_less(result, down, up) };
        let [is_huge, is_tiny] = match op {
            FloatOp::Rem | FloatOp::Sqrt | FloatOp::RoundToIntegral => [never; 2],
            _ => d.float_range(op, result, self.constrained.unwrap_or_default(), operands),
        };
        self.set([invalid, divides_by_zero, d.both(inexact, is_huge), d.both(inexact, is_tiny), inexact])
    }

    /// IEEE 754 lets a target choose whether zero times infinity plus a quiet NaN is invalid.
    fn raised_by_fma(&self, operands: &[D::Bits]) -> (D::Bits, D::Bits) {
        let d = self.d;
        let format = self.format;
        let is_void = |a, b| d.both(self.has_magnitude(a, 0), self.has_magnitude(b, format.infinity()));
        let has_no_product = d.either(is_void(operands[0], operands[1]), is_void(operands[1], operands[0]));
        let adds_quiet_nan = d.both(d.is_nan(format, operands[2]), d.not(self.is_signalling(operands[2])));
        (self.raised_by(FloatOp::Fma, format, operands), self.invalid_if(d.both(has_no_product, adds_quiet_nan)))
    }

    /// The exceptions of making an integer of `a`, by dropping any fraction that `rounded` still has.
    fn raised_by_cut(&self, a: D::Bits, rounded: D::Bits, width: u32, signed: bool) -> D::Bits {
        let d = self.d;
        let never = self.d.truth(false);
        let (_, fits) = self.to_integer(rounded, width, signed);
        let has_fraction = d.ne(d.magnitude(self.to_integral(Rounding::TowardZero, a)), d.magnitude(a));
        self.set([d.not(fits), never, never, never, d.both(fits, has_fraction)])
    }
}
