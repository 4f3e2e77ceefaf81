//! Type-based alias analysis, on the struct-path `!tbaa` tags of LLVM's language reference.

use phinery_ir::{Context, Md, MdOperand};
use smallvec::SmallVec;

/// How deep a type's fields and parents are followed before giving up.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy)]
struct Tag {
    base: Md,
    access: Md,
    offset: u128,
}

/// The type and the start of the field that holds `offset`. A scalar's only field is its parent.
fn field_at(cx: &Context, ty: Md, offset: u128) -> Option<(Md, u128)> {
    let operands = cx.metadata.as_tuple(ty)?.get(1..)?;
    if let [parent] = operands {
        return Some((parent.expand()?, 0));
    }
    // The verifier has seen that they are in order.
    let (fields, _) = operands.as_chunks::<2>();
    let start = |[_, start]: &[MdOperand; 2]| cx.int_in_metadata(start.expand()?);
    let after = fields.partition_point(|field| start(field).is_some_and(|start| start <= offset));
    let field @ [member, _] = &fields[after.checked_sub(1)?];
    member.expand().zip(start(field))
}

impl Tag {
    /// Reads the tag, unless it is in the format whose types have sizes, which does not start them with a name.
    fn read(cx: &Context, tag: Md) -> Option<Self> {
        let base = cx.metadata.operand(tag, 0)?;
        let access = cx.metadata.operand(tag, 1)?;
        cx.metadata.as_string(cx.metadata.operand(access, 0)?)?;
        Some(Self { base, access, offset: cx.int_in_metadata(cx.metadata.operand(tag, 2)?)? })
    }

    /// If `inner` may access a part of what this tag accesses or lies in: do they overlap?
    fn encloses(self, cx: &Context, inner: Self, common: Md) -> Option<bool> {
        // An access to a whole object of the common type, such as `char`, may touch any part of it.
        if self.access == self.base && self.access == common {
            return Some(true);
        }
        let mut ty = self.base;
        let mut offset = self.offset;
        for _ in 0..MAX_DEPTH {
            if ty == inner.base {
                return Some(offset == inner.offset || ty == self.access || inner.base == inner.access);
            }
            let (field, start) = field_at(cx, ty, offset)?;
            ty = field;
            offset -= start;
        }
        Some(true)
    }
}

/// A scalar type, its parent, and so on up to the root.
fn ancestors(cx: &Context, ty: Md) -> SmallVec<[Md; 8]> {
    std::iter::successors(Some(ty), |&ty| cx.metadata.operand(ty, 1)).take(MAX_DEPTH).collect()
}

/// May accesses with these tags touch the same memory?
pub fn may_alias(cx: &Context, first: Md, second: Md) -> bool {
    let (Some(first), Some(second)) = (Tag::read(cx, first), Tag::read(cx, second)) else { return true };
    let others = ancestors(cx, second.access);
    // Types under different roots belong to different languages, and say nothing of each other.
    let Some(common) = ancestors(cx, first.access).into_iter().find(|ty| others.contains(ty)) else { return true };
    first.encloses(cx, second, common).or_else(|| second.encloses(cx, first, common)).unwrap_or(false)
}
