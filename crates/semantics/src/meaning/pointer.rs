//! Pointers: an address in the low bits, and above it a provenance that only the [`World`] reads.

use phinery_ir::{ConstKind, Context, Flags, Opcode, Row, Type};
use smallvec::SmallVec;

use super::integer::{cast, overflows, wrapping};
use super::{Lane, Operand};
use crate::domain::{BitOp, Domain};

/// The bits that a pointer keeps for its address. A narrower address is zero-extended.
pub const ADDRESS_WIDTH: u32 = 64;

/// What the meaning of pointers and constants needs from a model of memory.
pub trait World<D: Domain> {
    /// The bits of a pointer, provenance included. Null is all zeros.
    const POINTER_WIDTH: u32;

    /// Is `address` inside, or just past, the object that `pointer` is based on?
    fn is_in_bounds(&self, d: &D, pointer: D::Bits, address: D::Bits) -> D::Bool;

    /// The pointer that `inttoptr` makes of an address.
    fn pointer_to(&self, d: &D, address: D::Bits) -> D::Bits;

    /// Notes that the program has turned `pointer` into an integer.
    fn expose(&self, d: &D, pointer: D::Bits);

    /// The pointer that a constant such as a global or a block's address stands for.
    fn symbol(&self, d: &D, kind: &ConstKind) -> Option<D::Bits>;

    /// The bits that an `undef` scalar has this time.
    fn undef(&self, d: &D, ty: Type, width: u32) -> D::Bits;

    /// The width of the lane that holds a scalar.
    #[inline]
    fn lane_width(ty: Type) -> u32 {
        ty.int_width().or(ty.float_format().map(|format| format.bits())).unwrap_or(Self::POINTER_WIDTH)
    }
}

/// The bits in an address of this pointer type, unless its pointers are more than addresses.
pub(super) fn address_width(cx: &Context, pointer: Type) -> Option<u32> {
    let space = cx.lane_type(pointer).address_space().filter(|&space| !cx.layout.is_non_integral(space))?;
    Some(cx.layout.pointer_width(space)).filter(|&width| width <= ADDRESS_WIDTH)
}

#[inline]
pub(super) fn with_address<D: Domain>(d: &D, pointer: D::Bits, address: D::Bits) -> D::Bits {
    let provenance = d.extract(pointer, ADDRESS_WIDTH, d.width(pointer) - ADDRESS_WIDTH);
    d.concat(provenance, d.extend(address, ADDRESS_WIDTH, false))
}

#[derive(Clone, Copy)]
enum Step {
    /// Adds the index times this.
    Scaled(u64),
    /// Adds this: the index selects a struct's field.
    Fixed(u64),
}

/// A `getelementptr`, with its types turned into numbers.
#[derive(Clone)]
pub struct Gep {
    flags: Flags,
    width: u32,
    steps: SmallVec<[Step; 3]>,
}

impl Gep {
    pub(crate) fn decode(cx: &Context, row: &Row, indices: &[Operand]) -> Option<Gep> {
        let mut ty = row.element_type();
        let mut steps = SmallVec::new();
        for index in indices {
            if steps.is_empty() {
                steps.push(Step::Scaled(cx.alloc_size(ty)?));
            } else if ty.is_struct() {
                let constant = index.constant?;
                let constant = cx.const_member(constant, 0).unwrap_or(constant);
                let ConstKind::Int(field) = cx.constant(constant).kind else { return None };
                steps.push(Step::Fixed(cx.field_offset(ty, field as u64)?));
                ty = cx.member_type(ty, field as u64)?;
            } else {
                // A vector's lanes have no padding between them.
                let stride = if ty.is_vector() { Context::store_size } else { Context::alloc_size };
                ty = cx.member_type(ty, 0)?;
                steps.push(Step::Scaled(stride(cx, ty)?));
            }
        }
        Some(Gep { flags: row.flags, width: address_width(cx, row.ty)?, steps })
    }

    /// The bytes that an index adds.
    #[inline]
    fn offset<D: Domain>(&self, d: &D, step: Step, index: Lane<D>) -> Lane<D> {
        let offset = match step {
            Step::Fixed(offset) => Lane::defined(d, d.constant(self.width, offset.into())),
            Step::Scaled(stride) => {
                let op = if d.width(index.bits) > self.width { Opcode::Trunc } else { Opcode::SExt };
                let count = cast(d, op, self.flags, self.width, index.bits).expect("both are casts");
                let stride = d.constant(self.width, stride.into());
                wrapping(d, BitOp::Mul, self.flags, count.bits, stride).poison_if(d, count.poison)
            }
        };
        offset.poison_if(d, index.poison)
    }

    /// The sum of the offsets.
    pub(crate) fn total_offset<D: Domain>(&self, d: &D, indices: impl Iterator<Item = Lane<D>>) -> Lane<D> {
        self.steps.iter().zip(indices).fold(Lane::defined(d, d.constant(self.width, 0)), |total, (&step, index)| {
            let offset = self.offset(d, step, index);
            wrapping(d, BitOp::Add, self.flags, total.bits, offset.bits)
                .poison_if(d, d.either(total.poison, offset.poison))
        })
    }

    #[inline]
    pub fn apply<D: Domain>(
        &self,
        d: &D,
        world: &impl World<D>,
        base: Lane<D>,
        indices: impl Iterator<Item = Lane<D>>,
    ) -> Lane<D> {
        let flags = self.flags;
        let start = d.extract(base.bits, 0, self.width);
        let is_outside = |address| d.not(world.is_in_bounds(d, base.bits, d.extend(address, ADDRESS_WIDTH, false)));
        let mut address = Lane { bits: start, poison: base.poison };
        let mut total = d.constant(self.width, 0);
        for (&step, index) in self.steps.iter().zip(indices) {
            let offset = self.offset(d, step, index);
            let before = address.bits;
            let after = d.add(before, offset.bits);
            address = Lane { bits: after, poison: d.either(address.poison, offset.poison) };
            address = if flags.contains(Flags::INBOUNDS) {
                // No object wraps or fills half the address space. So a step that stays inside one
                // cannot wrap as a signed number, and wraps unsigned just if it goes backwards.
                let leaves = d.both(d.not(d.is_zero(offset.bits)), d.either(is_outside(start), is_outside(after)));
                address.poison_if(d, leaves).promising(d, flags, Flags::NUW, || d.is_negative(offset.bits))
            } else {
                address
                    .promising(d, flags, Flags::NUW, || d.ult(after, before))
                    .promising(d, flags, Flags::NSW, || overflows(d, BitOp::Add, true, total, offset.bits))
                    .promising(d, flags, Flags::NSW, || d.differ(d.is_negative(offset.bits), d.ult(after, before)))
            };
            total = d.add(total, offset.bits);
        }
        Lane { bits: with_address(d, base.bits, address.bits), ..address }
    }
}
