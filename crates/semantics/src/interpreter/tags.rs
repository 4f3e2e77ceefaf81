//! Type tags. A store gives its bytes its `!tbaa` tag, and a load whose tag cannot alias theirs is undefined.
//!
//! That is C's rule of effective types. Bytes have no tag at first, and lose it to whatever writes them without one. The
//! relation between tags follows the words of the language reference. It shares no code with the alias analysis, of which
//! it is the judge.

use std::num::NonZeroU32;

use phinery_ir::{Context, Md};
use rustc_hash::FxHashMap;

/// A tag that nests deeper than this is taken to alias everything.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tag(NonZeroU32);

/// A type, and an offset in it.
#[derive(Clone, Copy, PartialEq)]
struct Member {
    ty: Md,
    offset: u128,
}

#[derive(Default)]
pub struct Tags {
    by_node: FxHashMap<Md, Option<Tag>>,
    /// By tag: its own member, then that one's parent, and so on up to a root.
    lineages: Vec<Vec<Member>>,
}

impl Tags {
    /// `None` for a tag that cannot be read, as in the format whose types have sizes.
    pub fn intern(&mut self, cx: &Context, node: Md) -> Option<Tag> {
        *self.by_node.entry(node).or_insert_with(|| {
            let first = Member {
                ty: cx.metadata.operand(node, 0)?,
                offset: cx.int_in_metadata(cx.metadata.operand(node, 2)?)?,
            };
            name(cx, first.ty)?;
            let lineage: Vec<_> =
                std::iter::successors(Some(first), |&member| parent(cx, member)).take(MAX_DEPTH).collect();
            if lineage.len() == MAX_DEPTH {
                return None;
            }
            self.lineages.push(lineage);
            NonZeroU32::new(self.lineages.len() as u32).map(Tag)
        })
    }

    fn lineage(&self, tag: Tag) -> &[Member] {
        &self.lineages[tag.0.get() as usize - 1]
    }

    /// Tags alias if one descends from the other. Those under different roots say nothing of each other.
    pub fn may_alias(&self, first: Tag, second: Tag) -> bool {
        let [first, second] = [first, second].map(|tag| self.lineage(tag));
        first.contains(&second[0]) || second.contains(&first[0]) || first.last() != second.last()
    }

    pub fn describe(&self, cx: &Context, tag: Tag) -> String {
        let Member { ty, offset } = self.lineage(tag)[0];
        let name = String::from_utf8_lossy(name(cx, ty).unwrap_or_default());
        if offset == 0 { format!("`{name}`") } else { format!("`{name}` at offset {offset}") }
    }
}

fn name(cx: &Context, ty: Md) -> Option<&[u8]> {
    cx.metadata.as_string(cx.metadata.operand(ty, 0)?)
}

/// The field of a struct that holds the offset. A scalar type lists its parent as its only field, with an offset or without.
fn parent(cx: &Context, member: Member) -> Option<Member> {
    let mut found = None;
    for field in cx.metadata.as_tuple(member.ty)?.get(1..)?.chunks(2) {
        let start = field.get(1).map_or(Some(0), |start| cx.int_in_metadata(start.expand()?))?;
        let Some(offset) = member.offset.checked_sub(start) else { break };
        found = Some(Member { ty: field[0].expand()?, offset });
    }
    found
}
