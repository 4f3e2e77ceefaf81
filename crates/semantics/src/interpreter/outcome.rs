//! What goes into a run, and what comes out.

use std::fmt;

use num_bigint::{BigInt, BigUint};
use phinery_ir::{GlobalId, Inst, Type};
use rustc_apfloat::Float;
use rustc_apfloat::ieee::{BFloat, Half, Quad, X87DoubleExtended};

use super::slots::{NOT_POISON, POISON_ARGUMENT, Slot, lane_width};
use crate::domain::{Concrete, Format, Wide};

/// A scalar argument or result, or one lane of a larger one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub ty: Type,
    /// An integer, a float's encoding or a pointer's address. `None` is poison.
    pub bits: Option<BigUint>,
}

impl Scalar {
    /// `bits`, cut to the width of `ty`.
    pub fn new(ty: Type, bits: impl Into<BigInt>) -> Self {
        let numbers = Wide::default();
        let width = if ty.is_pointer() { 64 } else { lane_width(ty) };
        Scalar { ty, bits: Some(numbers.unsigned(numbers.wrap(width, bits))) }
    }

    pub fn poison(ty: Type) -> Self {
        Scalar { ty, bits: None }
    }

    /// Reads `poison`, `true`, `false`, `null`, a decimal number that fits `ty`, or its bits after `0x`.
    pub fn parse(ty: Type, text: &str) -> Option<Self> {
        let width = u64::from(if ty.is_pointer() { 64 } else { lane_width(ty) });
        let number: BigInt = match (text, text.strip_prefix("0x")) {
            ("poison", _) => return Some(Self::poison(ty)),
            ("true" | "false", _) if ty == Type::I1 => u8::from(text == "true").into(),
            ("null", _) if ty.is_pointer() => 0.into(),
            (_, Some(digits)) => BigUint::parse_bytes(digits.as_bytes(), 16)?.into(),
            _ if ty.is_float() => parse_float(Format::of(ty)?, text)?.into(),
            _ => text.parse().ok()?,
        };
        let fits = if number < BigInt::ZERO { (!&number).bits() < width } else { number.bits() <= width };
        fits.then(|| Self::new(ty, number))
    }

    /// The bits, unless the scalar is poison or they do not fit.
    pub fn to_u128(&self) -> Option<u128> {
        self.bits.as_ref()?.try_into().ok()
    }

    pub(super) fn to_slots(&self, ty: Type) -> Option<Vec<Slot>> {
        let numbers = Wide::default();
        let width = lane_width(ty);
        let number = numbers.wrap(width, self.bits.clone().unwrap_or_default());
        let poison = if self.bits.is_some() { NOT_POISON } else { POISON_ARGUMENT };
        let slot = |index| Slot { bits: numbers.digit(number, index), width, poison };
        (self.ty == ty).then(|| (0..width.div_ceil(128)).map(slot).collect())
    }

    pub(super) fn from_slots(ty: Type, lane: &[Slot]) -> Self {
        let bytes: Vec<u8> = lane.iter().flat_map(|slot| slot.bits.to_le_bytes()).collect();
        if lane[0].poison == NOT_POISON { Self::new(ty, BigUint::from_bytes_le(&bytes)) } else { Self::poison(ty) }
    }
}

fn parse_float(format: Format, text: &str) -> Option<u128> {
    // The standard library decides what is a number, and rounds the formats that it has.
    let double: f64 = text.parse().ok()?;
    Some(match format {
        Format::Double => double.to_bits().into(),
        Format::Single => text.parse::<f32>().ok()?.to_bits().into(),
        Format::Half => text.parse::<Half>().ok()?.to_bits(),
        Format::BFloat => text.parse::<BFloat>().ok()?.to_bits(),
        Format::Extended => text.parse::<X87DoubleExtended>().ok()?.to_bits(),
        Format::Quad => text.parse::<Quad>().ok()?.to_bits(),
    })
}

/// Integers are signed, except that `i1` is 0 or 1. NaNs and addresses are shown as their bits.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(number) = &self.bits else { return f.write_str("poison") };
        let bits = self.to_u128().unwrap_or(0);
        let numbers = Wide::default();
        match (self.ty.int_width(), Format::of(self.ty)) {
            (Some(1), _) => write!(f, "{number}"),
            (Some(width), _) => write!(f, "{}", numbers.signed(numbers.wrap(width, number.clone()))),
            (_, Some(format)) if bits & !format.sign_bit() > format.infinity() => write!(f, "nan ({bits:#x})"),
            (_, Some(Format::Single)) => write!(f, "{:?}", f32::from_bits(bits as u32)),
            (_, Some(Format::Double)) => write!(f, "{:?}", f64::from_bits(bits as u64)),
            (_, Some(Format::Half)) => write!(f, "{}", Half::from_bits(bits)),
            (_, Some(Format::BFloat)) => write!(f, "{}", BFloat::from_bits(bits)),
            (_, Some(Format::Extended)) => write!(f, "{}", X87DoubleExtended::from_bits(bits)),
            (_, Some(Format::Quad)) => write!(f, "{}", Quad::from_bits(bits)),
            _ if bits == 0 && self.ty.is_pointer() => f.write_str("null"),
            _ => write!(f, "{bits:#x}"),
        }
    }
}

/// An instruction of the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub function: GlobalId,
    pub inst: Inst,
}

/// Where poison came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Instruction(Site),
    /// The module says `poison`.
    Constant,
    /// The caller of the interpreter passed it.
    Argument,
}

/// How a run came to a proper end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The function returned these lanes, of which `void` has none.
    Returned { value: Vec<Scalar>, poison: Option<Origin> },
    /// The program ended with this status.
    Exited(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    UndefinedBehaviour,
    /// The program called `abort` or `llvm.trap`, failed an assertion, or did not catch an exception.
    Aborted,
    /// The steps, the stack or the memory ran out.
    LimitReached,
    /// The program needs something that the interpreter lacks, such as an external function.
    Unsupported,
    /// The arguments do not fit the function.
    BadCall,
}

/// Why a run stopped early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    /// The instruction that was running, then the calls that led to it.
    pub stack: Vec<Site>,
    /// Where the poison came from, if poison was the cause.
    pub poison: Option<Origin>,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            FaultKind::UndefinedBehaviour => write!(f, "undefined behaviour: {}", self.message),
            FaultKind::Unsupported => write!(f, "the interpreter cannot run {}", self.message),
            _ => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Fault {}

/// All that a run did.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub ending: Result<Ending, Fault>,
    /// What the program wrote to standard output, if it was captured.
    pub output: Vec<u8>,
    /// What it wrote to standard error, if that was captured.
    pub errors: Vec<u8>,
    pub steps: u64,
    /// The floating-point status flags at the end, as a set of [`EXCEPTIONS`](crate::meaning::EXCEPTIONS).
    pub exceptions: u8,
    pub volatile: VolatileBytes,
}

/// How much volatile accesses have moved, which no optimization may change. A copy may be split, so bytes are counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VolatileBytes {
    pub read: u64,
    /// These are apart, since nothing outside the program can write a constant any more.
    pub read_from_constants: u64,
    pub written: u64,
}

/// Why the machine leaves its loop.
#[derive(Clone)]
pub(super) enum Stop {
    Exit(i32),
    /// Without running the exit handlers.
    ExitAtOnce(i32),
    Fault(Box<Problem>),
}

#[derive(Clone)]
pub(super) struct Problem {
    pub kind: FaultKind,
    pub message: String,
    pub poison: u32,
}

impl Stop {
    #[cold]
    pub fn fault(kind: FaultKind, message: impl Into<String>) -> Self {
        Stop::Fault(Box::new(Problem { kind, message: message.into(), poison: NOT_POISON }))
    }

    pub fn undefined(message: impl Into<String>) -> Self {
        Self::fault(FaultKind::UndefinedBehaviour, message)
    }

    #[cold]
    pub fn poisoned(message: &str, poison: u32) -> Self {
        Stop::Fault(Box::new(Problem { kind: FaultKind::UndefinedBehaviour, message: message.into(), poison }))
    }

    pub fn unsupported(what: impl Into<String>) -> Self {
        Self::fault(FaultKind::Unsupported, what)
    }
}
