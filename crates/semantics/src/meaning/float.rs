//! Operations on floats. The caller adds the poison that comes from operands.
//!
//! A float is its bits, so that signs and payloads of NaNs are kept where LangRef keeps them. Where
//! LangRef allows several results, the domain is asked to choose. The flags that permit rewriting
//! (`reassoc`, `arcp`, `contract`, `afn`) are ignored: the exact result is always allowed.

use phinery_ir::{Flags, FloatClasses as Classes, FloatPredicate, Intrinsic, Opcode};

use super::{Lane, LaneOp};
use crate::domain::{Domain, FloatOp, Format, Rounding};

pub(super) fn apply<D: Domain>(d: &D, op: &LaneOp, operands: &[Lane<D>]) -> Option<Lane<D>> {
    let row = &op.row;
    let flags = op.row.flags;
    let format = Format::of(if op.operand.is_float() { op.operand } else { row.ty })?;
    let floats = Floats { d, format, constrained: op.constrained };
    let mut inputs = [operands.first()?.bits; 3];
    let mut poison = d.truth(false);
    // The flags speak only of the operands that are floats. The mask of `is.fpclass` may be as wide as one.
    let float_count = if row.intrinsic() == Intrinsic::IsFpClass { 1 } else { 3 * usize::from(op.operand.is_float()) };
    for (position, (input, &operand)) in inputs.iter_mut().zip(operands).enumerate() {
        let is_float = position < float_count && d.width(operand.bits) == format.width();
        let operand = if is_float { fast_math_result(d, format, flags, operand) } else { operand };
        *input = operand.bits;
        poison = d.either(poison, operand.poison);
    }
    let [a, b, _] = inputs;
    let bits = match row.op {
        Opcode::FAdd => floats.compute(FloatOp::Add, &[a, b]),
        Opcode::FSub => floats.compute(FloatOp::Sub, &[a, b]),
        Opcode::FMul => floats.compute(FloatOp::Mul, &[a, b]),
        Opcode::FDiv => floats.compute(FloatOp::Div, &[a, b]),
        Opcode::FRem => floats.compute(FloatOp::Rem, &[a, b]),
        Opcode::FNeg => d.xor(a, d.like(a, format.sign_bit())),
        Opcode::FCmp => d.to_bit(floats.compare(row.float_predicate(), a, b)),
        Opcode::FpTrunc | Opcode::FpExt => floats.convert(a, Format::of(row.ty)?),
        Opcode::SiToFp => floats.round_integer(FloatOp::FromSigned, a),
        Opcode::UiToFp => {
            let result = Lane::defined(d, floats.round_integer(FloatOp::FromUnsigned, a));
            return Some(result.promising(d, flags, Flags::NNEG, || d.is_negative(a)));
        }
        Opcode::FpToSi | Opcode::FpToUi => {
            let (bits, fits) = floats.to_integer(a, row.ty.int_width()?, row.op == Opcode::FpToSi);
            return Some(Lane { bits, poison: d.not(fits) });
        }
        Opcode::Call if row.ty.is_int() => floats.integer_intrinsic(row.intrinsic(), row.ty.int_width()?, a, b)?,
        Opcode::Call => floats.intrinsic(row.intrinsic(), inputs)?,
        _ => return None,
    };
    let result = Lane { bits, poison };
    Some(Format::of(row.ty).map_or(result, |format| fast_math_result(d, format, flags, result)))
}

/// What `nnan`, `ninf` and `nsz` make of an operand or a result.
#[inline]
pub fn fast_math_result<D: Domain>(d: &D, format: Format, flags: Flags, lane: Lane<D>) -> Lane<D> {
    let floats = Floats { d, format, constrained: None };
    let checked = lane.promising(d, flags, Flags::NNAN, || d.is_nan(format, lane.bits));
    let checked = checked.promising(d, flags, Flags::NINF, || floats.has_magnitude(lane.bits, format.infinity()));
    if !flags.contains(Flags::NSZ) {
        return checked;
    }
    let flips = d.both(floats.has_magnitude(lane.bits, 0), floats.choose(false));
    Lane { bits: d.select(flips, d.xor(lane.bits, d.like(lane.bits, format.sign_bit())), lane.bits), ..checked }
}

/// Is `a` in one of the classes of `mask`, as `llvm.is.fpclass` and `nofpclass` number them?
pub fn is_in_class<D: Domain>(d: &D, format: Format, a: D::Bits, mask: D::Bits) -> D::Bool {
    let floats = Floats { d, format, constrained: None };
    let below = |bound| d.ult(d.magnitude(a), d.constant(format.width() - 1, bound));
    let lists = |class: Classes| d.bit(mask, class.bits().trailing_zeros());
    let signed = |negative, positive| d.select_bool(d.is_negative(a), lists(negative), lists(positive));
    let nan = d.select_bool(floats.is_signalling(a), lists(Classes::SNAN), lists(Classes::QNAN));
    // The first that applies counts, and infinity is what is left.
    let classes = [
        (d.is_nan(format, a), nan),
        (below(1), signed(Classes::NZERO, Classes::PZERO)),
        (below(format.smallest_normal()), signed(Classes::NSUB, Classes::PSUB)),
        (below(format.infinity()), signed(Classes::NNORM, Classes::PNORM)),
    ];
    let infinite = signed(Classes::NINF, Classes::PINF);
    classes.into_iter().rfold(infinite, |otherwise, (is_class, listed)| d.select_bool(is_class, listed, otherwise))
}

/// How a minimum or a maximum treats a NaN.
#[derive(Clone, Copy, PartialEq)]
enum OnNan {
    Propagate,
    Ignore,
    IgnoreIfQuiet,
}

/// Arithmetic on operands of one format.
pub(super) struct Floats<'a, D> {
    pub d: &'a D,
    pub format: Format,
    pub constrained: Option<Rounding>,
}

impl<D: Domain> Floats<'_, D> {
    fn choose(&self, usual: bool) -> D::Bool {
        self.d.bit(self.d.choose(self.d.constant(1, usual.into())), 0)
    }

    pub fn has_magnitude(&self, a: D::Bits, magnitude: u128) -> D::Bool {
        self.d.eq(self.d.magnitude(a), self.d.constant(self.format.width() - 1, magnitude))
    }

    pub fn is_signalling(&self, a: D::Bits) -> D::Bool {
        let d = self.d;
        d.both(d.is_nan(self.format, a), d.not(d.bit(a, self.format.fraction_width() - 1)))
    }

    /// A NaN that an operation may return in `result`. It has either sign, and no payload or that
    /// of an operand. It may stay signalling, unless the operation is constrained.
    #[inline]
    fn nan(&self, result: Format, operands: &[D::Bits]) -> D::Bits {
        let d = self.d;
        let from = self.format.fraction_width();
        let to = result.fraction_width();
        // The sign, whether to quiet, and for each operand whether to take its payload.
        let choices = d.choose(d.constant(2 + operands.len() as u32, !1));
        let quiet = d.constant(to, result.quiet_bit());
        let payload = (2..).zip(operands.iter().rev()).fold(quiet, |otherwise, (choice, &operand)| {
            let payload = match to.checked_sub(from) {
                Some(extra @ 1..) => d.concat(d.extract(operand, 0, from), d.constant(extra, 0)),
                _ => d.extract(operand, from - to, to),
            };
            d.select(d.both(d.is_nan(self.format, operand), d.bit(choices, choice)), payload, otherwise)
        });
        let quiets = d.any([d.truth(self.constrained.is_some()), d.bit(choices, 1), d.is_zero(payload)]);
        let fraction = d.select(quiets, d.or(payload, quiet), payload);
        d.concat(d.concat(d.extract(choices, 0, 1), d.all_ones(result.width() - 1 - to)), fraction)
    }

    #[inline]
    pub fn compute(&self, op: FloatOp, operands: &[D::Bits]) -> D::Bits {
        let rounding = self.constrained.unwrap_or_default();
        self.d.float_op(op, self.format, rounding, operands, self.nan(self.format, operands))
    }

    pub fn to_integral(&self, rounding: Rounding, a: D::Bits) -> D::Bits {
        self.d.float_op(FloatOp::RoundToIntegral, self.format, rounding, &[a], self.nan(self.format, &[a]))
    }

    fn convert(&self, a: D::Bits, result: Format) -> D::Bits {
        let rounding = self.constrained.unwrap_or_default();
        self.d.float_op(FloatOp::FromFloat(self.format), result, rounding, &[a], self.nan(result, &[a]))
    }

    fn round_integer(&self, op: FloatOp, a: D::Bits) -> D::Bits {
        let never = self.d.constant(self.format.width(), self.format.preferred_nan());
        self.d.float_op(op, self.format, self.constrained.unwrap_or_default(), &[a], never)
    }

    /// `a` without its fraction, and whether that fits the integer type.
    pub fn to_integer(&self, a: D::Bits, width: u32, signed: bool) -> (D::Bits, D::Bool) {
        let d = self.d;
        let format = self.format;
        let below = |bound| d.ult(d.magnitude(a), d.constant(format.width() - 1, bound));
        let limit = format.power_of_two(width - u32::from(signed));
        // A negative number fits if it is above -1, or for a signed type above -2^(width-1) - 1.
        let negative_limit = match format.fraction_width().checked_sub(width - 1) {
            _ if !signed => format.power_of_two(0),
            _ if limit == format.infinity() => limit,
            _ if width == 1 => format.power_of_two(1),
            fraction_bits => limit + (1 << fraction_bits.unwrap_or(0)),
        };
        let fits = d.select_bool(d.is_negative(a), below(negative_limit), below(limit));
        (d.float_to_int(format, a, width, signed), fits)
    }

    fn compare(&self, predicate: FloatPredicate, a: D::Bits, b: D::Bits) -> D::Bool {
        let d = self.d;
        let unordered = d.either(d.is_nan(self.format, a), d.is_nan(self.format, b));
        let less = d.float_less(self.format, a, b);
        let greater = d.float_less(self.format, b, a);
        let outcomes = [d.not(d.any([unordered, less, greater])), greater, less, unordered];
        d.any((0..).zip(outcomes).filter(|(bit, _)| predicate as u8 >> bit & 1 != 0).map(|(_, outcome)| outcome))
    }

    /// The lesser or the greater operand, with -0 less than +0.
    fn extreme(&self, greater: bool, on_nan: OnNan, a: D::Bits, b: D::Bits) -> D::Bits {
        let d = self.d;
        let a_is_nan = d.is_nan(self.format, a);
        let b_is_nan = d.is_nan(self.format, b);
        let mut gives_nan =
            if on_nan == OnNan::Propagate { d.either(a_is_nan, b_is_nan) } else { d.both(a_is_nan, b_is_nan) };
        let (low, high) = if greater { (b, a) } else { (a, b) };
        let mut low_zero_is_less = d.is_negative(low);
        if on_nan == OnNan::IgnoreIfQuiet {
            // Any operation may treat a signalling NaN as quiet. LangRef says in one place that
            // `minnum` orders zeros and in another that it need not, so neither is relied on.
            let signals = d.either(self.is_signalling(a), self.is_signalling(b));
            gives_nan = d.either(gives_nan, d.both(signals, self.choose(true)));
            low_zero_is_less = d.differ(low_zero_is_less, self.choose(false));
        }
        let zeros = d.both(self.has_magnitude(a, 0), self.has_magnitude(b, 0));
        let takes_a = d.either(b_is_nan, d.select_bool(zeros, low_zero_is_less, d.float_less(self.format, low, high)));
        d.select(gives_nan, self.nan(self.format, &[a, b]), d.select(takes_a, a, b))
    }

    fn intrinsic(&self, intrinsic: Intrinsic, [a, b, c]: [D::Bits; 3]) -> Option<D::Bits> {
        let d = self.d;
        Some(match intrinsic {
            Intrinsic::FAbs => d.extend(d.magnitude(a), self.format.width(), false),
            Intrinsic::CopySign => d.concat(d.extract(b, self.format.width() - 1, 1), d.magnitude(a)),
            Intrinsic::Sqrt => self.compute(FloatOp::Sqrt, &[a]),
            Intrinsic::Fma => self.compute(FloatOp::Fma, &[a, b, c]),
            Intrinsic::FMulAdd => {
                let fused = self.compute(FloatOp::Fma, &[a, b, c]);
                let separate = self.compute(FloatOp::Add, &[self.compute(FloatOp::Mul, &[a, b]), c]);
                d.select(self.choose(false), fused, separate)
            }
            Intrinsic::MinNum => self.extreme(false, OnNan::IgnoreIfQuiet, a, b),
            Intrinsic::MaxNum => self.extreme(true, OnNan::IgnoreIfQuiet, a, b),
            Intrinsic::Minimum => self.extreme(false, OnNan::Propagate, a, b),
            Intrinsic::Maximum => self.extreme(true, OnNan::Propagate, a, b),
            Intrinsic::MinimumNum => self.extreme(false, OnNan::Ignore, a, b),
            Intrinsic::MaximumNum => self.extreme(true, OnNan::Ignore, a, b),
            Intrinsic::Floor => self.to_integral(Rounding::Downward, a),
            Intrinsic::Ceil => self.to_integral(Rounding::Upward, a),
            Intrinsic::Trunc => self.to_integral(Rounding::TowardZero, a),
            Intrinsic::Round => self.to_integral(Rounding::NearestAway, a),
            Intrinsic::RoundEven => self.to_integral(Rounding::NearestEven, a),
            Intrinsic::Rint | Intrinsic::NearbyInt => self.compute(FloatOp::RoundToIntegral, &[a]),
            Intrinsic::Canonicalize => {
                let quieting = Floats { constrained: Some(Rounding::NearestEven), ..*self };
                d.select(d.is_nan(self.format, a), quieting.nan(self.format, &[a]), a)
            }
            _ => return None,
        })
    }

    fn integer_intrinsic(&self, intrinsic: Intrinsic, width: u32, a: D::Bits, b: D::Bits) -> Option<D::Bits> {
        let d = self.d;
        let or_anything = |rounded| {
            let (bits, fits) = self.to_integer(rounded, width, true);
            d.select(fits, bits, d.choose(d.signed_min(width)))
        };
        let saturated = |signed, min| {
            let (bits, fits) = self.to_integer(a, width, signed);
            let limit = d.select(d.is_negative(a), min, d.complement(min));
            d.select(fits, bits, d.select(d.is_nan(self.format, a), d.constant(width, 0), limit))
        };
        Some(match intrinsic {
            Intrinsic::IsFpClass => d.to_bit(is_in_class(d, self.format, a, b)),
            Intrinsic::FpToSiSat => saturated(true, d.signed_min(width)),
            Intrinsic::FpToUiSat => saturated(false, d.constant(width, 0)),
            Intrinsic::LRound | Intrinsic::LlRound => or_anything(self.to_integral(Rounding::NearestAway, a)),
            Intrinsic::LRint | Intrinsic::LlRint => or_anything(self.compute(FloatOp::RoundToIntegral, &[a])),
            _ => return None,
        })
    }
}
