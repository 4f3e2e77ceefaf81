//! The binary floating-point formats, described by their fields.

use phinery_ir::{FloatFormat, Type};

/// A floating-point format with a sign, an exponent and a significand. `ppc_fp128`, a pair of
/// doubles, is not one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Half,
    BFloat,
    Single,
    Double,
    /// The x87's 80 bits, which store the significand's leading bit.
    Extended,
    Quad,
}

impl Format {
    /// The format of a scalar type, if it has one.
    #[inline]
    pub fn of(ty: Type) -> Option<Format> {
        Some(match ty.float_format()? {
            FloatFormat::Half => Format::Half,
            FloatFormat::BFloat => Format::BFloat,
            FloatFormat::Single => Format::Single,
            FloatFormat::Double => Format::Double,
            FloatFormat::X87 => Format::Extended,
            FloatFormat::Quad => Format::Quad,
            FloatFormat::PpcDoubleDouble => return None,
        })
    }

    #[inline]
    pub const fn width(self) -> u32 {
        1 + self.exponent_width() + self.significand_width()
    }

    #[inline]
    pub const fn exponent_width(self) -> u32 {
        match self {
            Format::Half => 5,
            Format::BFloat | Format::Single => 8,
            Format::Double => 11,
            Format::Extended | Format::Quad => 15,
        }
    }

    /// The bits of the significand after its leading one.
    #[inline]
    pub const fn fraction_width(self) -> u32 {
        match self {
            Format::Half => 10,
            Format::BFloat => 7,
            Format::Single => 23,
            Format::Double => 52,
            Format::Extended => 63,
            Format::Quad => 112,
        }
    }

    /// The bits of the significand that are stored.
    #[inline]
    pub const fn significand_width(self) -> u32 {
        self.fraction_width() + matches!(self, Format::Extended) as u32
    }

    #[inline]
    pub const fn bias(self) -> u32 {
        (1 << (self.exponent_width() - 1)) - 1
    }

    #[inline]
    pub const fn sign_bit(self) -> u128 {
        1 << (self.width() - 1)
    }

    /// The bit that is set in a quiet NaN and clear in a signalling one.
    #[inline]
    pub const fn quiet_bit(self) -> u128 {
        1 << (self.fraction_width() - 1)
    }

    /// The encoding of 2 to the power of `exponent`, or of infinity if that is too large.
    #[inline]
    pub const fn power_of_two(self, exponent: u32) -> u128 {
        self.with_exponent_field(self.bias() + if exponent > self.bias() { self.bias() + 1 } else { exponent })
    }

    #[inline]
    pub const fn infinity(self) -> u128 {
        self.power_of_two(u32::MAX)
    }

    #[inline]
    pub const fn smallest_normal(self) -> u128 {
        self.with_exponent_field(1)
    }

    /// The largest finite number.
    #[inline]
    pub const fn largest(self) -> u128 {
        self.power_of_two(self.bias()) | ((1 << self.fraction_width()) - 1)
    }

    #[inline]
    pub fn is_subnormal(self, bits: u128) -> bool {
        (1..self.smallest_normal()).contains(&(bits & !self.sign_bit()))
    }

    /// One over `bits`, if both are normal and a power of two apart from their sign.
    pub fn exact_reciprocal(self, bits: u128) -> Option<u128> {
        let sign = bits & self.sign_bit();
        let magnitude = bits & !self.sign_bit();
        let field = (magnitude >> self.significand_width()) as u32;
        let is_power = (1..2 * self.bias()).contains(&field) && magnitude == self.with_exponent_field(field);
        is_power.then(|| sign | self.with_exponent_field(2 * self.bias() - field))
    }

    /// The positive quiet NaN with no payload.
    #[inline]
    pub const fn preferred_nan(self) -> u128 {
        self.infinity() | self.quiet_bit()
    }

    #[inline]
    const fn with_exponent_field(self, field: u32) -> u128 {
        let leading_bit = (matches!(self, Format::Extended) as u128) << self.fraction_width();
        (field as u128) << self.significand_width() | leading_bit
    }

    /// Whether arithmetic can produce these bits. Only the x87 has others: those whose leading bit
    /// contradicts the exponent.
    pub const fn is_canonical(self, bits: u128) -> bool {
        !matches!(self, Format::Extended) || (bits >> 63 & 1 == 1) == (bits >> 64 & 0x7fff != 0)
    }

    /// A finite number's magnitude as `significand * 2^exponent`.
    pub fn decompose(self, bits: u128) -> (u128, i32) {
        let field = ((bits & !self.sign_bit()) >> self.significand_width()) as i32;
        let fraction = bits & ((1 << self.fraction_width()) - 1);
        let significand = fraction | u128::from(field != 0) << self.fraction_width();
        (significand, field.max(1) - (self.bias() + self.fraction_width()) as i32)
    }
}
