//! Type-based alias analysis, on the struct-path `!tbaa` tags of LLVM's language reference.

use phinery_ir::{ConstKind, Context, Md};
use smallvec::SmallVec;

/// How deep a type's fields and parents are followed before giving up.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy)]
struct Tag {
    base: Md,
    access: Md,
    offset: u128,
}

fn number(cx: &Context, tuple: Md, index: usize) -> Option<u128> {
    match cx.constant(cx.metadata.as_const(cx.metadata.operand(tuple, index)?)?).kind {
        ConstKind::Int(number) => Some(number),
        _ => None,
    }
}

impl Tag {
    /// Reads the tag, unless it is in the format whose types have sizes, which does not start them with a name.
    fn read(cx: &Context, tag: Md) -> Option<Self> {
        let (base, access) = (cx.metadata.operand(tag, 0)?, cx.metadata.operand(tag, 1)?);
        cx.metadata.as_string(cx.metadata.operand(access, 0)?)?;
        Some(Self { base, access, offset: number(cx, tag, 2)? })
    }

    /// If `inner` may access a part of what this tag accesses or lies in: do they overlap?
    fn encloses(self, cx: &Context, inner: Self, common: Md) -> Option<bool> {
        if self.access == self.base && self.access == common {
            return Some(true);
        }
        let (mut ty, mut offset) = (self.base, self.offset);
        for _ in 0..MAX_DEPTH {
            if ty == inner.base {
                return Some(offset == inner.offset || ty == self.access || inner.base == inner.access);
            }
            // A scalar's only field is its parent.
            let fields = (1..cx.metadata.as_tuple(ty)?.len()).step_by(2);
            let starts = fields.map(|field| (field, number(cx, ty, field + 1).unwrap_or(0)));
            let (field, start) = starts.take_while(|&(_, start)| start <= offset).last()?;
            (ty, offset) = (cx.metadata.operand(ty, field)?, offset - start);
        }
        Some(true)
    }
}

fn ancestors(cx: &Context, ty: Md) -> SmallVec<[Md; 8]> {
    std::iter::successors(Some(ty), |&ty| cx.metadata.operand(ty, 1)).take(MAX_DEPTH).collect()
}

/// May accesses with these tags touch the same memory?
pub fn may_alias(cx: &Context, first: Md, second: Md) -> bool {
    let (Some(first), Some(second)) = (Tag::read(cx, first), Tag::read(cx, second)) else { return true };
    let others = ancestors(cx, second.access);
    let Some(common) = ancestors(cx, first.access).into_iter().find(|ty| others.contains(ty)) else { return true };
    first.encloses(cx, second, common).or_else(|| second.encloses(cx, first, common)).unwrap_or(false)
}
