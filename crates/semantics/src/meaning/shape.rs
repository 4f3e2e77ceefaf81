//! How a type is flattened into lanes, and where those lie in memory.

use phinery_ir::{Context, Type, TypeKind};

/// A type with more members than this, at all depths together, is not flattened.
const MAX_MEMBERS: usize = 1 << 16;

/// Lanes that memory holds as one integer: a scalar, or a vector whose lanes are not whole bytes.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub offset: u64,
    /// The bytes that it takes.
    pub size: u32,
    /// The type of each lane.
    pub ty: Type,
    pub lane_count: u32,
}

/// The scalars of a type, in order.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub pieces: Vec<Piece>,
    /// The bytes that a store writes, padding included.
    pub size: u64,
}

impl Shape {
    /// `None` for a type that is scalable, opaque or huge. `void`, tokens and metadata have no lanes.
    pub fn of(cx: &Context, ty: Type) -> Option<Shape> {
        if [Type::VOID, Type::TOKEN, Type::METADATA].contains(&ty) {
            return Some(Shape::default());
        }
        let mut shape = Shape { pieces: Vec::new(), size: cx.store_size(ty)? };
        let mut work = vec![(ty, 0)];
        let mut budget = MAX_MEMBERS;
        while let Some((ty, offset)) = work.pop() {
            let count = cx.member_count(ty).unwrap_or(0);
            budget = budget.checked_sub(usize::try_from(count).ok()?)?;
            let whole = |lane, lane_count| {
                Some(Piece { offset, size: cx.store_size(ty)?.try_into().ok()?, ty: lane, lane_count })
            };
            match cx.type_kind(ty) {
                TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Pointer(_) => shape.pieces.push(whole(ty, 1)?),
                TypeKind::Vector(vector) => match cx.size_in_bits(vector.element)? {
                    bits if bits % 8 != 0 => shape.pieces.push(whole(vector.element, vector.len)?),
                    bits => work.extend((0..count).rev().map(|index| (vector.element, offset + index * bits / 8))),
                },
                TypeKind::Array { .. } | TypeKind::Struct(_) => {
                    for index in (0..count).rev() {
                        work.push((cx.member_type(ty, index)?, offset + cx.field_offset(ty, index)?));
                    }
                }
                _ => return None,
            }
        }
        Some(shape)
    }

    /// The type of each lane.
    pub fn lanes(&self) -> impl Iterator<Item = Type> + Clone {
        self.pieces.iter().flat_map(|piece| std::iter::repeat_n(piece.ty, piece.lane_count as usize))
    }

    pub fn lane_count(&self) -> usize {
        self.pieces.iter().map(|piece| piece.lane_count as usize).sum()
    }
}
