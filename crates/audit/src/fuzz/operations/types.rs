//! Scalars and vectors, of usual and of odd sizes.

use std::fmt;

use fastrand::Rng;

use super::pick;

/// No type that is chosen freely has more bytes.
pub const MAX_BYTES: u32 = 64;

const USUAL_WIDTHS: [u32; 8] = [1, 8, 16, 32, 32, 32, 64, 64];
const ODD_WIDTHS: [u32; 18] = [2, 3, 4, 7, 9, 17, 24, 31, 33, 40, 48, 63, 65, 96, 127, 128, 128, 192];
const USUAL_LENGTHS: [u32; 7] = [2, 4, 4, 8, 8, 16, 32];
const ODD_LENGTHS: [u32; 6] = [1, 3, 5, 6, 7, 12];

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Half,
    Single,
    Double,
    X87,
    Quad,
}

impl Format {
    pub fn exponent_bits(self) -> u32 {
        match self {
            Self::Half => 5,
            Self::Single => 8,
            Self::Double => 11,
            Self::X87 | Self::Quad => 15,
        }
    }

    /// Without the leading bit, which only x87 stores.
    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::Half => 10,
            Self::Single => 23,
            Self::Double => 52,
            Self::X87 => 63,
            Self::Quad => 112,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Int(u32),
    Float(Format),
}

impl Lane {
    fn any(rng: &mut Rng) -> Self {
        match rng.u8(..20) {
            0 => Self::Float(pick(rng, &[Format::Half, Format::X87, Format::Quad])),
            1..=3 => Self::Float(pick(rng, &[Format::Single, Format::Double])),
            4..=7 => Self::Int(pick(rng, &ODD_WIDTHS)),
            _ => Self::Int(pick(rng, &USUAL_WIDTHS)),
        }
    }

    pub fn is_int(self) -> bool {
        matches!(self, Self::Int(_))
    }

    pub fn is_float(self) -> bool {
        !self.is_int()
    }

    pub fn width(self) -> u32 {
        match self {
            Self::Int(width) => width,
            Self::Float(Format::X87) => 80,
            Self::Float(format) => 1 + format.exponent_bits() + format.fraction_bits(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub lane: Lane,
    /// `None` for a scalar.
    pub length: Option<u32>,
}

impl Type {
    pub const fn int(width: u32) -> Self {
        Self { lane: Lane::Int(width), length: None }
    }

    pub fn with_lane(self, lane: Lane) -> Self {
        Self { lane, ..self }
    }

    pub fn with_width(self, width: u32) -> Self {
        self.with_lane(Lane::Int(width))
    }

    pub fn with_length(self, length: u32) -> Self {
        Self { length: Some(length), ..self }
    }

    pub fn scalar(self) -> Self {
        Self { length: None, ..self }
    }

    pub fn is_vector(self) -> bool {
        self.length.is_some()
    }

    /// Would C pass it as an `int`?
    pub fn is_promoted(self) -> bool {
        !self.is_vector() && matches!(self.lane, Lane::Int(..32))
    }

    /// Of one lane.
    pub fn width(self) -> u32 {
        self.lane.width()
    }

    pub fn lane_count(self) -> u32 {
        self.length.unwrap_or(1)
    }

    pub fn bits(self) -> u32 {
        self.width() * self.lane_count()
    }

    /// The type in which it goes to memory. A store of a part of a byte would leave the rest unspecified.
    pub fn stored(self) -> Self {
        if self.lane.is_int() { self.with_width(self.width().next_multiple_of(8)) } else { self }
    }

    pub fn bytes(self) -> u32 {
        self.stored().bits() / 8
    }

    pub fn fits(self) -> bool {
        self.bytes() <= MAX_BYTES
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.length, self.lane) {
            (Some(length), _) => write!(f, "<{length} x {}>", self.scalar()),
            (None, Lane::Int(width)) => write!(f, "i{width}"),
            (None, Lane::Float(Format::Half)) => f.write_str("half"),
            (None, Lane::Float(Format::Single)) => f.write_str("float"),
            (None, Lane::Float(Format::Double)) => f.write_str("double"),
            (None, Lane::Float(Format::X87)) => f.write_str("x86_fp80"),
            (None, Lane::Float(Format::Quad)) => f.write_str("fp128"),
        }
    }
}

pub fn any_length(rng: &mut Rng) -> u32 {
    if rng.u8(..4) == 0 { pick(rng, &ODD_LENGTHS) } else { pick(rng, &USUAL_LENGTHS) }
}

/// The few types that one function mostly uses, so that its values meet without casts between them.
pub struct Palette {
    lanes: Vec<Lane>,
    /// Of its vectors, if it has any.
    length: Option<u32>,
}

impl Palette {
    pub fn any(rng: &mut Rng) -> Self {
        let lanes = (0..rng.u8(1..=3)).map(|_| Lane::any(rng)).collect();
        let length = (rng.u8(..5) < 2).then(|| any_length(rng));
        Self { lanes, length }
    }

    pub fn has_vectors(&self) -> bool {
        self.length.is_some()
    }

    pub fn any_type(&self, rng: &mut Rng) -> Type {
        let length = self.length.filter(|_| rng.u8(..4) > 0);
        self.type_of_length(rng, length, |_| true)
    }

    /// `will_do` must accept some lane of 16 bits or less, since no other fits at every length.
    pub fn type_of_length(&self, rng: &mut Rng, length: Option<u32>, will_do: impl Fn(Lane) -> bool) -> Type {
        loop {
            let lane = if rng.u8(..5) == 0 { Lane::any(rng) } else { pick(rng, &self.lanes) };
            let ty = Type { lane, length };
            if will_do(lane) && ty.fits() {
                return ty;
            }
        }
    }

    /// A vector of such lanes as `ty` has.
    pub fn vector_of(&self, rng: &mut Rng, ty: Type) -> Type {
        loop {
            let length = self.length.filter(|_| rng.bool()).unwrap_or_else(|| any_length(rng));
            if ty.with_length(length).fits() {
                return ty.with_length(length);
            }
        }
    }
}
