//! `llvm.is.fpclass`, from the bits alone, so that it raises nothing.
//!
//! Without its sign, a float's bits rise through the classes in order. So each run of neighbouring classes that are asked for
//! with the same signs is one test of a range.

use phinery_ir::{FloatClasses, FloatFormat, IntPredicate};

use super::Lowering;
use super::format::Layout;
use crate::low::{Op, Ty, Value};

/// The magnitudes from `start` up to the next band's, and whether the positive and the negative ones are asked for.
struct Band {
    start: u128,
    signs: [bool; 2],
}

fn bands(format: FloatFormat, classes: FloatClasses) -> [Band; 6] {
    let Layout { exponent_bits, significand_bits, precision } = Layout::of(format);
    let integer_bit = if format == FloatFormat::X87 { 1 << 63 } else { 0 };
    let infinity: u128 = ((1 << exponent_bits) - 1) << significand_bits | integer_bit;
    let quiet_bit = 1 << (precision - 2);
    let band =
        |start, positive, negative| Band { start, signs: [classes.contains(positive), classes.contains(negative)] };
    [
        band(0, FloatClasses::PZERO, FloatClasses::NZERO),
        band(1, FloatClasses::PSUB, FloatClasses::NSUB),
        band(1 << significand_bits, FloatClasses::PNORM, FloatClasses::NNORM),
        band(infinity, FloatClasses::PINF, FloatClasses::NINF),
        band(infinity + 1, FloatClasses::SNAN, FloatClasses::SNAN),
        band(infinity | quiet_bit, FloatClasses::QNAN, FloatClasses::QNAN),
    ]
}

impl Lowering<'_> {
    pub fn is_in_classes(&mut self, value: Value, format: FloatFormat, classes: FloatClasses) -> Value {
        let width = format.bits();
        let sign = 1_u128 << (width - 1);
        let bits = self.float_to_bits(value, format);
        let magnitude_mask = self.integer_bits(width, sign - 1);
        let magnitude = self.binary(Op::And, width, bits, magnitude_mask);

        let bands = bands(format, classes);
        let mut result = self.low.int(0);
        let mut next = 0;
        for run in bands.chunk_by(|a, b| a.signs == b.signs) {
            next += run.len();
            let Band { start, signs } = run[0];
            let end = bands.get(next).map_or(sign, |band| band.start);
            let (tested, origin) = match signs {
                [false, false] => continue,
                [true, true] => (magnitude, start),
                [true, false] => (bits, start),
                [false, true] => (bits, sign + start),
            };
            let [origin, length] = [origin, end - start].map(|bound| self.integer_bits(width, bound));
            let distance = self.binary(Op::Sub, width, tested, origin);
            let is_inside = self.compare(IntPredicate::Ult, width, distance, length);
            result = self.low.binary(Op::Or, Ty::I32, result, is_inside);
        }
        if format != FloatFormat::X87 {
            return result;
        }
        // The x87 treats what has an exponent but no integer bit as a signalling NaN, whichever band it lies in.
        let [integer_bit, least_exponent] = [1 << 63, 1 << 64].map(|pattern| self.integer_bits(width, pattern));
        let own_bit = self.binary(Op::And, width, bits, integer_bit);
        let lacks_bit = self.compare(IntPredicate::Ne, width, own_bit, integer_bit);
        let has_exponent = self.compare(IntPredicate::Uge, width, magnitude, least_exponent);
        let is_invalid = self.low.binary(Op::And, Ty::I32, lacks_bit, has_exponent);
        let if_invalid = self.low.int(u64::from(classes.contains(FloatClasses::SNAN)));
        self.low.select(Ty::I32, is_invalid, if_invalid, result)
    }
}
