//! Division. By a constant it is a multiplication, after Granlund and Montgomery, "Division by invariant integers using
//! multiplication" (1994).

use phinery_ir::{Flags, IntPredicate, Opcode, Type};
use phinery_x86::Size;

use super::types::padded;
use super::{Kind, Lowering, Operation, Typed};
use crate::low::{Op, Ty, Value, above, signed};

impl Lowering<'_> {
    /// One of the four divisions. Lanes can be divided only by a uniform constant.
    pub fn divide(&mut self, op: Opcode, flags: Flags, kind: Kind, dividend: Value, divisor: Value) -> Option<Value> {
        let is_signed = matches!(op, Opcode::SDiv | Opcode::SRem);
        let wants_remainder = matches!(op, Opcode::URem | Opcode::SRem);
        let width = match kind {
            Kind::Lanes(lane, size) => {
                return self.by_constant(op, flags, kind, dividend, self.uniform(divisor, lane, size)?);
            }
            _ => kind.bits(),
        };
        let padded = padded(width);
        let [dividend, divisor] = [dividend, divisor].map(|operand| self.extend(operand, width, padded, is_signed));
        let low_words = [dividend, divisor].map(|operand| match self.low.untuple(operand)[..] {
            [low, ref rest @ ..] if rest.iter().all(|&word| self.low.constant(word) == Some(0)) => low,
            _ => Value::NONE,
        });
        // Numbers whose other words are zero are not negative, and one word holds the result.
        if padded > 64 && !low_words.contains(&Value::NONE) {
            let op = if wants_remainder { Opcode::URem } else { Opcode::UDiv };
            let result = self.divide(op, flags, Kind::Int(64), low_words[0], low_words[1])?;
            return Some(self.resize(result, 64, padded));
        }
        if padded > 64 {
            return Some(self.wide_divide(is_signed, wants_remainder, padded, dividend, divisor));
        }
        let is_worthwhile = |constant: &u64| !self.settings.minimizes_size || constant.is_power_of_two();
        if let Some(constant) =
            self.low.constant(divisor).map(|constant| constant & !above(padded)).filter(is_worthwhile)
            && let Some(result) = self.by_constant(op, flags, Kind::Int(padded), dividend, constant)
        {
            return Some(result);
        }
        let are_small = [dividend, divisor].iter().all(|&operand| self.low.are_zero(operand, above(32)));
        let (ty, is_signed) =
            if padded == 64 && are_small { (Ty::I32, false) } else { (Ty::of_width(padded), is_signed) };
        Some(self.low.pair(Op::DivRem { is_signed }, ty, dividend, divisor)[usize::from(wants_remainder)])
    }

    fn by_constant(&mut self, op: Opcode, flags: Flags, kind: Kind, dividend: Value, divisor: u64) -> Option<Value> {
        let bits = kind.bits();
        let signed_divisor = signed(divisor, bits);
        let is_signed = matches!(op, Opcode::SDiv | Opcode::SRem)
            && !(signed_divisor > 0 && matches!(kind, Kind::Int(_)) && self.low.are_zero(dividend, 1 << (bits - 1)));
        let wants_remainder = matches!(op, Opcode::URem | Opcode::SRem);
        let quotient = match divisor {
            0 => return None,
            _ if wants_remainder && !is_signed && divisor.is_power_of_two() => {
                return Some(self.op_with(Operation::And, kind, dividend, (divisor - 1) as i64));
            }
            _ if flags.contains(Flags::EXACT) => {
                self.exact_quotient(is_signed, kind, dividend, if is_signed { signed_divisor } else { divisor as i64 })
            }
            _ if is_signed => self.signed_quotient(kind, dividend, signed_divisor)?,
            _ => self.unsigned_quotient(kind, dividend, divisor)?,
        };
        if !wants_remainder {
            return Some(quotient);
        }
        let multiple = self.op_with(Operation::Mul, kind, quotient, signed_divisor);
        Some(self.op(Operation::Sub, kind, &[dividend, multiple]))
    }

    /// Shifts out the divisor's twos, and multiplies by the inverse of its odd part.
    fn exact_quotient(&mut self, is_signed: bool, kind: Kind, dividend: Value, divisor: i64) -> Value {
        let twos = divisor.trailing_zeros();
        let odd = if is_signed { divisor >> twos } else { (divisor as u64 >> twos) as i64 };
        // Newton's method doubles the correct bits each time, from three.
        let inverse =
            (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2_i64.wrapping_sub(odd.wrapping_mul(inverse))));
        let shifted =
            self.op_with(if is_signed { Operation::Ashr } else { Operation::Lshr }, kind, dividend, twos.into());
        self.op_with(Operation::Mul, kind, shifted, inverse)
    }

    fn unsigned_quotient(&mut self, kind: Kind, dividend: Value, divisor: u64) -> Option<Value> {
        if divisor.is_power_of_two() {
            return Some(self.op_with(Operation::Lshr, kind, dividend, divisor.ilog2().into()));
        }
        let bits = kind.bits();
        let known_zeros = if let Kind::Int(_) = kind {
            (self.low.zeros[dividend.index()] | above(bits)).leading_ones()
        } else {
            64 - bits
        };
        let precision = (64 - known_zeros).max(1);
        // `ceil(2^(bits + shift) / divisor)` serves if its error, times the largest dividend, stays below `2^(bits + shift)`.
        let fitting = (0..=divisor.ilog2()).find_map(|shift| {
            let scale = 1_u128 << (bits + shift);
            let multiplier = scale.div_ceil(divisor.into());
            (multiplier * u128::from(divisor) - scale <= scale >> precision).then_some((multiplier, shift))
        });
        if let Some((multiplier, shift)) = fitting {
            let multiplier = self.number(kind, multiplier as i64);
            let high = self.try_op(Operation::Umulh, kind, &[dividend, multiplier])?;
            return Some(self.op_with(Operation::Lshr, kind, high, shift.into()));
        }
        if divisor.is_multiple_of(2) && matches!(kind, Kind::Int(_)) {
            let halved = self.op_with(Operation::Lshr, kind, dividend, divisor.trailing_zeros().into());
            return self.unsigned_quotient(kind, halved, divisor >> divisor.trailing_zeros());
        }
        // The multiplier has one bit too many, so the dividend is added in, halved so that the sum cannot overflow.
        let log = divisor.ilog2() + 1;
        let multiplier = (((1_u128 << log) - u128::from(divisor)) << bits) / u128::from(divisor) + 1;
        let multiplier = self.number(kind, multiplier as i64);
        let high = self.try_op(Operation::Umulh, kind, &[dividend, multiplier])?;
        let rest = self.op(Operation::Sub, kind, &[dividend, high]);
        let half = self.op_with(Operation::Lshr, kind, rest, 1);
        let sum = self.op(Operation::Add, kind, &[half, high]);
        Some(self.op_with(Operation::Lshr, kind, sum, (log - 1).into()))
    }

    fn signed_quotient(&mut self, kind: Kind, dividend: Value, divisor: i64) -> Option<Value> {
        let bits = kind.bits();
        let magnitude = divisor.unsigned_abs();
        let quotient = if magnitude == 1 {
            dividend
        } else if magnitude.is_power_of_two() {
            // A shift rounds down, so a negative dividend first gets all that would be lost.
            let log = magnitude.ilog2();
            let sign =
                if log == 1 { dividend } else { self.op_with(Operation::Ashr, kind, dividend, (bits - 1).into()) };
            let bias = self.op_with(Operation::Lshr, kind, sign, (bits - log).into());
            let biased = self.op(Operation::Add, kind, &[dividend, bias]);
            self.op_with(Operation::Ashr, kind, biased, log.into())
        } else {
            // As for unsigned numbers, but the magnitude of a dividend has one bit less, which allows twice the error.
            let (multiplier, shift) = (0..=magnitude.ilog2()).find_map(|shift| {
                let scale = 1_u128 << (bits + shift);
                let multiplier = scale / u128::from(magnitude) + 1;
                (multiplier * u128::from(magnitude) - scale <= 2 << shift).then_some((multiplier, shift))
            })?;
            let floor = self.signed_high_product(kind, dividend, multiplier as u64, shift)?;
            let is_negative = self.op_with(Operation::Lshr, kind, dividend, (bits - 1).into());
            self.op(Operation::Add, kind, &[floor, is_negative])
        };
        let zero = self.number(kind, 0);
        Some(if divisor < 0 { self.op(Operation::Sub, kind, &[zero, quotient]) } else { quotient })
    }

    /// `value * multiplier >> bits + shift`, for a signed value and an unsigned multiplier.
    fn signed_high_product(&mut self, kind: Kind, value: Value, multiplier: u64, shift: u32) -> Option<Value> {
        if kind == Kind::Int(32) {
            let wide = self.sign_extend(value, 32, 64);
            let product = self.low.with_constant(Op::Mul, Ty::I64, wide, multiplier);
            return Some(self.low.with_constant(Op::AShr, Ty::I64, product, (32 + shift).into()));
        }
        let factor = self.number(kind, multiplier as i64);
        let mut high = self.try_op(Operation::Smulh, kind, &[value, factor])?;
        if multiplier >> (kind.bits() - 1) != 0 {
            high = self.op(Operation::Add, kind, &[high, value]);
        }
        Some(self.op_with(Operation::Ashr, kind, high, shift.into()))
    }

    fn wide_divide(
        &mut self,
        is_signed: bool,
        wants_remainder: bool,
        width: u32,
        dividend: Value,
        divisor: Value,
    ) -> Value {
        let kind = Kind::Int(width);
        let ty = Type::int(width);
        let words: Option<Vec<u64>> =
            self.low.untuple(divisor).into_iter().map(|word| self.low.constant(word)).collect();
        if !is_signed
            && let Some(words) = words.filter(|words| words.iter().map(|word| word.count_ones()).sum::<u32>() == 1)
        {
            let log = words
                .iter()
                .zip(0..)
                .map(|(&word, index)| if word == 0 { 0 } else { 64 * index + word.ilog2() })
                .sum::<u32>();
            let mask = self.binary_with(Op::Sub, width, divisor, 1);
            return if wants_remainder {
                self.binary(Op::And, width, dividend, mask)
            } else {
                self.binary_with(Op::LShr, width, dividend, log.into())
            };
        }
        if width == 128 {
            let name = match (is_signed, wants_remainder) {
                (false, false) => "__udivti3",
                (false, true) => "__umodti3",
                (true, false) => "__divti3",
                (true, true) => "__modti3",
            };
            return self.call_library(name, ty, &[Typed::new(ty, dividend), Typed::new(ty, divisor)]);
        }
        let zero = self.integer(width, 0);
        if is_signed {
            let sign = if wants_remainder { dividend } else { self.binary(Op::Xor, width, dividend, divisor) };
            let is_negative = self.compare(IntPredicate::Slt, width, sign, zero);
            let [dividend, divisor] = [dividend, divisor].map(|operand| self.op(Operation::Abs, kind, &[operand]));
            let magnitude = self.wide_divide(false, wants_remainder, width, dividend, divisor);
            let negated = self.binary(Op::Sub, width, zero, magnitude);
            return self.select(ty, is_negative, negated, magnitude);
        }
        // Long division, a bit at a time. The dividend's bits leave at the top as the quotient's enter at the bottom.
        let results = self.for_each_bit(width, [dividend, zero], |lowering, [quotient, remainder]| {
            let top = lowering.low.operands(remainder)[width as usize / 64 - 1];
            let overflows = lowering.low.compare_with(phinery_x86::Cond::L, Size::Qword, top, 0);
            let one = lowering.integer(width, 1);
            let doubled = lowering.binary(Op::Shl, width, remainder, one);
            let entering = lowering.binary_with(Op::LShr, width, quotient, (width - 1).into());
            let remainder = lowering.binary(Op::Or, width, doubled, entering);
            let is_larger = lowering.compare(IntPredicate::Uge, width, remainder, divisor);
            let fits = lowering.low.binary(Op::Or, Ty::I32, is_larger, overflows);
            let reduced = lowering.binary(Op::Sub, width, remainder, divisor);
            let shifted = lowering.binary(Op::Shl, width, quotient, one);
            let bit = lowering.resize(fits, 1, width);
            [lowering.binary(Op::Or, width, shifted, bit), lowering.select(ty, fits, reduced, remainder)]
        });
        results[usize::from(wants_remainder)]
    }
}
