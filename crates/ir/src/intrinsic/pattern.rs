//! The types that an intrinsic's parameter or result may have.

use crate::{Context, Type};

/// The *overloads* are the types that an instance chooses. They are numbered from the results on, and its name spells them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Exactly(Type),
    /// An overload of any type.
    Any,
    /// An overload that is an integer, or a vector of them.
    Int,
    /// An overload that is a float, or a vector of them.
    Float,
    /// An overload that is a vector.
    Vector,
    /// An overload that is a pointer.
    Pointer,
    /// An overload that is a vector of pointers, one for each lane of this other overload.
    Pointers(u8),
    /// This overload again.
    Same(u8),
    /// The type of this overload's elements.
    Element(u8),
    /// An `i1` for each lane of this overload.
    Mask(u8),
    /// One of this many equal parts of the first overload.
    Part(u8),
}

impl Pattern {
    pub(super) fn is_overload(self) -> bool {
        matches!(self, Self::Any | Self::Int | Self::Float | Self::Vector | Self::Pointer | Self::Pointers(_))
    }

    /// Does `ty` match? `None` is a no too: a type that must be a vector is not one.
    pub(super) fn fits(self, cx: &Context, ty: Type, overloads: &[Type]) -> Option<bool> {
        let lane = cx.lane_type(ty);
        let overload = |number: u8| overloads[usize::from(number)];
        Some(match self {
            Self::Exactly(expected) => ty == expected,
            Self::Any => true,
            Self::Int => lane.is_int(),
            Self::Float => lane.is_float(),
            Self::Vector => ty.is_vector(),
            Self::Pointer => ty.is_pointer(),
            Self::Pointers(number) => {
                ty.is_vector() && lane.is_pointer() && ty == cx.with_lane_type(overload(number), lane)
            }
            Self::Same(number) => ty == overload(number),
            Self::Element(number) => ty == cx.as_vector(overload(number))?.element,
            Self::Mask(number) => ty == cx.with_lane_type(overload(number), Type::I1),
            Self::Part(count) => {
                let part = cx.as_vector(ty)?;
                overload(0) == cx.vector_type(lane, part.len.checked_mul(count.into())?, part.scalable)
            }
        })
    }
}
