//! What each operation without side effects means, as LLVM's LangRef defines it.
//!
//! A value is a flat list of [`Lane`]s: one for a scalar, and one for each scalar inside a vector or
//! an aggregate. Each lane is poison or not on its own. `undef` is no value at all: whoever supplies
//! an operand picks bits for it first.

mod constant;
mod exceptions;
mod float;
mod instruction;
mod integer;
mod operation;
mod pointer;
mod promises;
mod shape;

use phinery_ir::{Flags, Intrinsic, Opcode, Row, Type};

pub use constant::constant;
pub use exceptions::{EXCEPTION_WIDTH, EXCEPTIONS, Raised};
pub(crate) use exceptions::{INVALID, UNDERFLOW};
pub use float::{fast_math_result, is_in_class};
pub use integer::{compare, is_in_range, read_modify_write};
pub use operation::{Lanes, Operand, Operation, intrinsic_row, regroup};
pub use pointer::{ADDRESS_WIDTH, Gep, World};
pub use promises::Promises;
pub use shape::{Piece, Shape};

use crate::domain::{Domain, Format, Rounding};

/// One scalar. Its bits mean nothing if it is poison.
pub struct Lane<D: Domain> {
    pub bits: D::Bits,
    pub poison: D::Bool,
}

impl<D: Domain> Clone for Lane<D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: Domain> Copy for Lane<D> {}

impl<D: Domain> Lane<D> {
    /// A lane that is not poison.
    #[inline]
    pub fn defined(d: &D, bits: D::Bits) -> Self {
        Lane { bits, poison: d.truth(false) }
    }

    pub fn poison(d: &D, width: u32) -> Self {
        Lane { bits: d.constant(width, 0), poison: d.truth(true) }
    }

    /// This lane, but poison if `condition` holds.
    #[inline]
    pub fn poison_if(self, d: &D, condition: D::Bool) -> Self {
        Lane { poison: d.either(self.poison, condition), ..self }
    }

    /// This lane, but poison if `flags` make a `promise` that is `broken`.
    #[inline]
    fn promising(self, d: &D, flags: Flags, promise: Flags, broken: impl FnOnce() -> D::Bool) -> Self {
        if flags.contains(promise) { self.poison_if(d, broken()) } else { self }
    }

    #[inline]
    pub fn select(d: &D, condition: D::Bool, then: Self, otherwise: Self) -> Self {
        let poison = d.select_bool(condition, then.poison, otherwise.poison);
        Lane { bits: d.select(condition, then.bits, otherwise.bits), poison }
    }
}

/// An operation on scalars. On vectors it is applied lane by lane.
#[derive(Clone, Copy)]
pub struct LaneOp {
    /// The opcode, flags, predicate or intrinsic, and the scalar type of the result.
    pub row: Row,
    /// The scalar type of the first operand.
    pub operand: Type,
    /// The mode in which a constrained operation runs. Such an operation also never returns a signalling NaN.
    pub constrained: Option<Rounding>,
}

impl LaneOp {
    #[inline]
    pub fn new(row: Row, operand: Type) -> Self {
        LaneOp { row, operand, constrained: None }
    }

    /// The result, or `None` if the operation has no meaning here. For an intrinsic, `operands` are
    /// the call's arguments.
    #[inline]
    pub fn apply<D: Domain>(&self, d: &D, operands: &[Lane<D>]) -> Option<Lane<D>> {
        match (self.row.op, operands) {
            (Opcode::Select, &[condition, then, otherwise]) => {
                let chosen = Lane::select(d, d.bit(condition.bits, 0), then, otherwise).poison_if(d, condition.poison);
                Some(match Format::of(self.row.ty) {
                    Some(format) => fast_math_result(d, format, self.row.flags, chosen),
                    None => chosen,
                })
            }
            (Opcode::Freeze, &[value]) => {
                Some(Lane::defined(d, d.select(value.poison, d.choose(d.like(value.bits, 0)), value.bits)))
            }
            (Opcode::BitCast, &[value]) => Some(value),
            (Opcode::Call, &[value, ..])
                if matches!(self.row.intrinsic(), Intrinsic::Expect | Intrinsic::ExpectWithProbability) =>
            {
                Some(value)
            }
            _ => {
                let result = match self.operand.is_float() || self.row.ty.is_float() {
                    true => float::apply(d, self, operands)?,
                    false => integer::apply(d, &self.row, operands)?,
                };
                Some(result.poison_if(d, d.any(operands.iter().map(|operand| operand.poison))))
            }
        }
    }
}
