//! Conversions between floats, and between floats and integers. Each rounds once.

use phinery_ir::FloatFormat::{self, BFloat, Double, Half, Quad, Single, X87};
use phinery_ir::{FloatPredicate, IntPredicate, Type};
use phinery_x86::{self as x86, Features, Size};

use super::format::{Layout, is_short};
use super::types::float_ty;
use super::{Kind, Lowering, Operation, Typed};
use crate::low::{Op, Ty, Value};

fn typed(value: Value, format: FloatFormat) -> Typed {
    Typed::new(Type::float(format), value)
}

impl Lowering<'_> {
    pub fn convert_float(&mut self, value: Value, from: FloatFormat, to: FloatFormat) -> Value {
        const CURRENT_ROUNDING: i64 = 4;
        const CLEAR_OTHER_LANES: i64 = 0b1110;
        let name = match (from, to) {
            _ if from == to => return value,
            (Single, Double) => return self.low.machine_as(Ty::F64, x86::Op::Cvtss2sd, Size::Xmm, &[value, value], 0),
            (Double, Single) => return self.low.machine_as(Ty::F32, x86::Op::Cvtsd2ss, Size::Xmm, &[value, value], 0),
            (Single | Double, X87) | (X87, Single | Double) => {
                self.x87_push(float_ty(from), value);
                return self.x87_pop(float_ty(to));
            }
            (BFloat, Single) => {
                let bits = self.low.with_constant(Op::Shl, Ty::I32, value, 16);
                return self.float_of_bits(bits, Single);
            }
            // The other lanes are cleared, so that they raise no flag.
            (Half, Single) if self.low.has(Features::F16C) => {
                let bits = self.resize(value, 16, 32);
                let lanes = self.low.machine(x86::Op::Movd, Size::Xmm, &[bits]);
                return self.low.machine_as(Ty::F32, x86::Op::Vcvtph2ps, Size::Xmm, &[lanes], 0);
            }
            (Single, Half) if self.low.has(Features::F16C) => {
                let lanes = self.low.machine_with(x86::Op::Insertps, Size::Xmm, &[value, value], CLEAR_OTHER_LANES);
                let halves = self.low.machine_with(x86::Op::Vcvtps2ph, Size::Xmm, &[lanes], CURRENT_ROUNDING);
                return self.low.machine(x86::Op::MovdMr, Size::Xmm, &[halves]);
            }
            (Half, Single) => "__extendhfsf2",
            (Half | BFloat, _) => {
                let single = self.convert_float(value, from, Single);
                return self.convert_float(single, Single, to);
            }
            (_, BFloat) => return self.round_to_bfloat(value, from),
            (Single, Half) => "__truncsfhf2",
            (Double, Half) => "__truncdfhf2",
            (X87, Half) => "__truncxfhf2",
            (_, Half) => "__trunctfhf2",
            (Single, _) => "__extendsftf2",
            (Double, _) => "__extenddftf2",
            (X87, _) => "__extendxftf2",
            (_, Single) => "__trunctfsf2",
            (_, Double) => "__trunctfdf2",
            _ => "__trunctfxf2",
        };
        self.call_library(name, Type::float(to), &[typed(value, from)])
    }

    fn round_to_bfloat(&mut self, value: Value, from: FloatFormat) -> Value {
        let single = self.convert_float(value, from, Single);
        let mut bits = self.float_to_bits(single, Single);
        if from != Single {
            // Rounding to odd keeps what the second rounding needs: step back if it went too far, and mark any loss.
            let back = self.convert_float(single, Single, from);
            let [exact, rounded] =
                [value, back].map(|each| self.float_arithmetic("fabs", Some(Operation::Fabs), from, &[each]));
            let [is_beyond, is_inexact] = [FloatPredicate::Olt, FloatPredicate::One].map(|predicate| {
                let holds = self.float_compare(predicate, typed(exact, from), rounded, false);
                self.resize(holds, 1, 32)
            });
            bits = self.binary(Op::Sub, 32, bits, is_beyond);
            bits = self.binary(Op::Or, 32, bits, is_inexact);
        }
        let high = self.binary_with(Op::LShr, 32, bits, 16);
        let rounded = if self.low.is_strict {
            let carry = self.carry_into_bfloat(bits);
            self.binary(Op::Add, 32, high, carry)
        } else {
            // Adding just under a half, and one more to an odd number, rounds ties to even.
            let is_odd = self.binary_with(Op::And, 32, high, 1);
            let half = self.binary_with(Op::Add, 32, is_odd, 0x7fff);
            let raised = self.binary(Op::Add, 32, bits, half);
            self.binary_with(Op::LShr, 32, raised, 16)
        };
        // A NaN is only made quiet.
        let quiet = self.binary_with(Op::Or, 32, high, 0x40);
        let is_nan = self.float_compare(FloatPredicate::Uno, typed(single, Single), single, false);
        self.low.select(Ty::I32, is_nan, quiet, rounded)
    }

    /// One if the mode in force rounds the `float` with these bits away from zero, and else zero. Raises that rounding's flags.
    ///
    /// The processor rounds a stand-in from `double` to `float`. That has the bits which stay, then the last of them sixteen
    /// times more, and then the bits which are lost. So it ties, carries, overflows and underflows just when the `bfloat` does.
    fn carry_into_bfloat(&mut self, bits: Value) -> Value {
        const EXPONENT: i64 = 0x7f80_0000;
        // A difference of infinities would raise the invalid flag.
        let exponent = self.binary_with(Op::And, 32, bits, EXPONENT);
        let is_finite = self.compare_with(IntPredicate::Ne, 32, exponent, EXPONENT);
        let zero = self.integer(32, 0);
        let finite = self.low.select(Ty::I32, is_finite, bits, zero);

        let high = self.binary_with(Op::LShr, 32, finite, 16);
        let truncated = self.binary_with(Op::Shl, 32, high, 16);
        let is_odd = self.binary_with(Op::And, 32, high, 1);
        let copies = self.binary_with(Op::Mul, 32, is_odd, 0xffff);
        let filled = self.binary(Op::Or, 32, truncated, copies);
        let [whole, kept, base] = [finite, truncated, filled].map(|each| {
            let single = self.float_of_bits(each, Single);
            self.convert_float(single, Single, Double)
        });

        // These three operations are exact.
        let kind = Kind::Float(Double);
        let lost = self.op(Operation::Fsub, kind, &[whole, kept]);
        let scale = self.real(Double, 1.0 / 65536.0);
        let excess = self.op(Operation::Fmul, kind, &[lost, scale]);
        let stand_in = self.op(Operation::Fadd, kind, &[base, excess]);

        let rounded = self.convert_float(stand_in, Double, Single);
        let rounded = self.float_to_bits(rounded, Single);
        let changed = self.binary(Op::Xor, 32, rounded, filled);
        self.binary_with(Op::And, 32, changed, 1)
    }

    pub fn int_to_float(&mut self, value: Value, width: u32, is_signed: bool, to: FloatFormat) -> Value {
        if is_short(to) {
            // What `float` cannot hold exactly is beyond the range of `half`.
            let single = match to {
                BFloat if width > 24 => self.scaled_int_to_float(value, width, is_signed, 23, Single),
                _ => self.int_to_float(value, width, is_signed, Single),
            };
            return self.convert_float(single, Single, to);
        }
        if width > 128 {
            return self.scaled_int_to_float(value, width, is_signed, 126, to);
        }
        let is_signed = is_signed || width <= 64 && self.low.are_zero(value, 1 << (width - 1));
        let needed = width + u32::from(!is_signed);
        if width > 64 || to == Quad {
            let names = match to {
                Single => ["__floatuntisf", "__floattisf"],
                Double => ["__floatuntidf", "__floattidf"],
                X87 => ["__floatuntixf", "__floattixf"],
                _ => ["__floatuntitf", "__floattitf"],
            };
            let extended = self.extend(value, width, 128, is_signed);
            return self.call_library(
                names[usize::from(is_signed)],
                Type::float(to),
                &[Typed::new(Type::I128, extended)],
            );
        }
        if needed > 64 {
            return self.unsigned_word_to_float(value, to);
        }
        let size = if needed <= 32 { Size::Dword } else { Size::Qword };
        let extended = self.extend(value, width, size.bits(), is_signed);
        if to == X87 {
            self.x87(if size == Size::Dword { x86::Op::FildD } else { x86::Op::Fild }, Some(extended));
            return self.x87_result(x86::Op::Fstp, Ty::V128);
        }
        // The instruction keeps the rest of its register, and so would wait for whatever wrote that last.
        let rest = self.low.undefined(Ty::V128);
        self.low.machine_as(
            float_ty(to),
            if to == Single { x86::Op::Cvtsi2ss } else { x86::Op::Cvtsi2sd },
            size,
            &[rest, extended],
            0,
        )
    }

    /// A number with its top bit set is converted as a signed one, and then corrected exactly.
    fn unsigned_word_to_float(&mut self, value: Value, to: FloatFormat) -> Value {
        let is_large = self.compare_with(IntPredicate::Slt, 64, value, 0);
        let mut signed = value;
        if to != X87 {
            // It is halved, and the bit that falls out still counts in the rounding.
            let half = self.binary_with(Op::LShr, 64, value, 1);
            let lost = self.binary_with(Op::And, 64, value, 1);
            let halved = self.binary(Op::Or, 64, half, lost);
            signed = self.low.select(Ty::I64, is_large, halved, value);
        }
        let converted = self.int_to_float(signed, 64, true, to);
        let correction = if to == X87 { self.real(to, 2_f64.powi(64)) } else { converted };
        let correct = |lowering: &mut Self| {
            smallvec::smallvec![lowering.float_arithmetic("fadd", Some(Operation::Fadd), to, &[converted, correction])]
        };
        self.when(is_large, 0.1, &[(float_ty(to), converted)], correct)[0]
    }

    /// Converts the top `precision` bits, with any that are lost kept as the last, and scales the result.
    fn scaled_int_to_float(
        &mut self,
        value: Value,
        width: u32,
        is_signed: bool,
        precision: u32,
        to: FloatFormat,
    ) -> Value {
        let kind = Kind::Int(width);
        let magnitude = if is_signed { self.op(Operation::Abs, kind, &[value]) } else { value };
        let zeros = self.count_zeros(width, magnitude, true, false);
        let room = self.number(kind, (width - precision).into());
        let excess = self.op(Operation::UsubSat, kind, &[room, zeros]);
        let top = self.binary(Op::LShr, width, magnitude, excess);
        let back = self.binary(Op::Shl, width, top, excess);
        let is_inexact = self.compare(IntPredicate::Ne, width, back, magnitude);
        let narrow = precision + 2;
        let sticky = self.resize(is_inexact, 1, narrow);
        let top = self.resize(top, width, narrow);
        let mut top = self.binary(Op::Or, narrow, top, sticky);
        if is_signed {
            let is_negative = self.compare_with(IntPredicate::Slt, width, value, 0);
            let negated = self.binary_with(Op::Mul, narrow, top, -1);
            top = self.select(Type::int(narrow), is_negative, negated, top);
        }
        let converted = self.int_to_float(top, narrow, true, to);
        let exponent = self.resize(excess, width, 32);
        self.call_maths_with("ldexp", to, Type::float(to), &[typed(converted, to), Typed::new(Type::I32, exponent)])
    }

    pub fn float_to_int(&mut self, value: Value, from: FloatFormat, width: u32, is_signed: bool) -> Value {
        if is_short(from) {
            let single = self.convert_float(value, from, Single);
            return self.float_to_int(single, Single, width, is_signed);
        }
        if width > 128 {
            return self.float_to_wide(value, from, width, is_signed);
        }
        // A narrower conversion has to report more numbers as invalid.
        if from == Quad && width <= 64 {
            let names = [["__fixunstfsi", "__fixtfsi"], ["__fixunstfdi", "__fixtfdi"]][usize::from(width > 32)];
            let ty = if width > 32 { Type::I64 } else { Type::I32 };
            return self.call_library(names[usize::from(is_signed)], ty, &[typed(value, from)]);
        }
        if width > 64 {
            let names = match from {
                Single => ["__fixunssfti", "__fixsfti"],
                Double => ["__fixunsdfti", "__fixdfti"],
                X87 => ["__fixunsxfti", "__fixxfti"],
                _ => ["__fixunstfti", "__fixtfti"],
            };
            let result = self.call_library(names[usize::from(is_signed)], Type::I128, &[typed(value, from)]);
            return self.resize(result, 128, width);
        }
        let needed = width + u32::from(!is_signed);
        if needed > 64 {
            return self.float_to_unsigned_word(value, from);
        }
        if from == X87 {
            return self.truncate_on_stack(value, Ty::of_width(needed));
        }
        let size = if needed <= 32 { Size::Dword } else { Size::Qword };
        self.low.machine(if from == Single { x86::Op::Cvttss2si } else { x86::Op::Cvttsd2si }, size, &[value])
    }

    fn float_to_unsigned_word(&mut self, value: Value, from: FloatFormat) -> Value {
        let limit = self.real(from, 2_f64.powi(63));
        if self.low.is_strict || from == X87 {
            // The subtraction is exact, and so raises nothing.
            let is_large = self.float_compare(FloatPredicate::Oge, typed(value, from), limit, false);
            let zero = self.real(from, 0.0);
            let excess = self.low.select(float_ty(from), is_large, limit, zero);
            let reduced = self.float_arithmetic("fsub", Some(Operation::Fsub), from, &[value, excess]);
            let low = self.float_to_int(reduced, from, 64, true);
            let top = self.binary_with(Op::Shl, 64, is_large, 63);
            return self.binary(Op::Xor, 64, low, top);
        }
        // What is too large converts to the top bit alone, which then lets in the rest.
        let reduced = self.op(Operation::Fsub, Kind::Float(from), &[value, limit]);
        let [low, high] = [value, reduced].map(|each| self.float_to_int(each, from, 64, true));
        let is_large = self.binary_with(Op::AShr, 64, low, 63);
        let rest = self.binary(Op::And, 64, high, is_large);
        self.binary(Op::Or, 64, low, rest)
    }

    fn truncate_on_stack(&mut self, value: Value, ty: Ty) -> Value {
        const TOWARD_ZERO: i64 = 0xc00;
        if self.low.has(Features::SSE3) && ty == Ty::I64 {
            self.x87(x86::Op::Fld, Some(value));
            return self.x87_result(x86::Op::Fisttp, Ty::I64);
        }
        let saved = self.scratch_slot(4, 2);
        self.low.access(x86::Op::Fnstcw, saved);
        let control = self.low.load(Ty::I32, Size::Word, saved);
        let truncating = self.binary_with(Op::Or, 32, control, TOWARD_ZERO);
        self.low.store(Size::Word, saved.plus(2), truncating);
        self.low.access(x86::Op::Fldcw, saved.plus(2));
        self.x87(x86::Op::Fld, Some(value));
        let result = self.x87_result(if ty == Ty::I64 { x86::Op::Fistp } else { x86::Op::FistpD }, ty);
        self.low.access(x86::Op::Fldcw, saved);
        result
    }

    /// Shifts the significand of the number as an `fp128`, which holds every other format exactly.
    fn float_to_wide(&mut self, value: Value, from: FloatFormat, width: u32, is_signed: bool) -> Value {
        let layout = Layout::of(Quad);
        let quad = self.convert_float(value, from, Quad);
        let bits = self.float_to_bits(quad, Quad);
        let top = self.low.operands(bits)[1];
        let is_negative = self.compare_with(IntPredicate::Slt, 64, top, 0);
        let field = self.binary_with(Op::LShr, 64, top, 48);
        let field = self.binary_with(Op::And, 64, field, 0x7fff);
        let exponent = self.binary_with(Op::Sub, 32, field, layout.bias().into());
        let is_fraction = self.compare_with(IntPredicate::Slt, 32, exponent, 0);
        if self.low.is_strict {
            self.raise_flags_of_wide(quad, exponent, width, is_signed);
        }

        let room = width + layout.significand_bits;
        let fraction = self.resize(bits, 128, layout.significand_bits);
        let fraction = self.resize(fraction, layout.significand_bits, room);
        let one = self.integer_bits(room, 1 << layout.significand_bits);
        let significand = self.binary(Op::Or, room, fraction, one);
        let count = self.resize(exponent, 32, room);
        let scaled = self.binary(Op::Shl, room, significand, count);
        let whole = self.binary_with(Op::LShr, room, scaled, layout.significand_bits.into());
        let magnitude = self.resize(whole, room, width);

        let zero = self.integer(width, 0);
        let negated = self.binary(Op::Sub, width, zero, magnitude);
        let signed = self.select(Type::int(width), is_negative, negated, magnitude);
        self.select(Type::int(width), is_fraction, zero, signed)
    }

    /// Shifts raise no flag, so this converts a stand-in to 128 bits: a number that is invalid there too, or `quad` itself
    /// if it may have a fraction, or else zero.
    fn raise_flags_of_wide(&mut self, quad: Value, exponent: Value, width: u32, is_signed: bool) {
        let layout = Layout::of(Quad);
        let digits = (width - u32::from(is_signed)) as i32;
        let precision = layout.precision as i32;
        let ones = (1_u128 << layout.precision) - 1;
        let most = self.float_constant(Quad, layout.bits_of(false, ones, digits - precision));
        // Whatever lies above -1 converts to an unsigned zero.
        let least = if is_signed { layout.bits_of(true, 1, digits) } else { layout.bits_of(true, ones, -precision) };
        let least = self.float_constant(Quad, least);
        let is_below = self.float_compare(FloatPredicate::Ult, typed(quad, Quad), least, false);
        let is_above = self.float_compare(FloatPredicate::Ogt, typed(quad, Quad), most, false);
        let may_have_fraction = self.compare_with(IntPredicate::Slt, 32, exponent, layout.significand_bits.into());

        let zero = self.real(Quad, 0.0);
        let too_large = self.real(Quad, 2_f64.powi(128));
        let mut stand_in = self.low.select(float_ty(Quad), may_have_fraction, quad, zero);
        for is_invalid in [is_below, is_above] {
            stand_in = self.low.select(float_ty(Quad), is_invalid, too_large, stand_in);
        }
        self.float_to_int(stand_in, Quad, 128, true);
    }

    /// A conversion that gives the nearest extreme for what is out of range, and zero for a NaN.
    pub fn saturating_float_to_int(&mut self, value: Value, from: FloatFormat, width: u32, is_signed: bool) -> Value {
        if is_short(from) {
            let single = self.convert_float(value, from, Single);
            return self.saturating_float_to_int(single, Single, width, is_signed);
        }
        let layout = Layout::of(from);
        let ty = Type::int(width);
        let digits = width - u32::from(is_signed);
        // The floats nearest to the extremes, on the side of zero.
        let kept = digits.min(layout.precision);
        let most = self.float_constant(from, layout.bits_of(false, (1 << kept) - 1, (digits - kept) as i32));
        let least = self.float_constant(from, layout.bits_of(is_signed, is_signed.into(), digits as i32));
        let zero = self.integer(width, 0);
        let mut result;
        if kept == digits && matches!(from, Single | Double) {
            // Both bounds are exact. A NaN becomes the least.
            let raised = self.op(Operation::Greater, Kind::Float(from), &[value, least]);
            let clamped = self.op(Operation::Less, Kind::Float(from), &[raised, most]);
            result = self.float_to_int(clamped, from, width, is_signed);
        } else {
            let maximum = self.low_ones(width, digits);
            let minimum = self.op(Operation::Not, Kind::Int(width), &[maximum]);
            result = self.float_to_int(value, from, width, is_signed);
            // The machine's own conversions give the minimum for all that is out of range.
            if !(is_signed && matches!(width, 32 | 64) && matches!(from, Single | Double)) {
                let is_below = self.float_compare(FloatPredicate::Ult, typed(value, from), least, false);
                result = self.select(ty, is_below, minimum, result);
            }
            let is_above = self.float_compare(FloatPredicate::Ogt, typed(value, from), most, false);
            result = self.select(ty, is_above, maximum, result);
        }
        if is_signed {
            let is_nan = self.float_compare(FloatPredicate::Uno, typed(value, from), value, false);
            result = self.select(ty, is_nan, zero, result);
        }
        result
    }
}
