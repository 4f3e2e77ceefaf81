//! Alias scopes: an access in a scope (`!alias.scope`) shares no written byte with one that is outside it (`!noalias`).
//!
//! In LLVM a scope holds for one run of the code that declares it, so no pass may compare accesses of two iterations, and
//! every copy of that code needs scopes of its own. Only a stronger kind counts here: a scope that holds for one whole
//! call of its function. That is a fact about all the accesses that the call makes, so it stays true however blocks are
//! copied or edges are led. Each such scope has a domain to itself, whose name tells it from the others.

use phinery_ir::{Attachments, Context, Md, MdKind};

const WHOLE_CALL: &[u8] = b"one whole call";

/// A scope that no instruction has yet.
pub fn new_scope(cx: &Context) -> Md {
    let domain = cx.metadata.self_referential([cx.metadata.string(WHOLE_CALL)]);
    cx.metadata.self_referential([domain])
}

pub fn lasts_whole_call(cx: &Context, scope: Md) -> bool {
    let name = || cx.metadata.as_string(cx.metadata.operand(cx.metadata.operand(scope, 1)?, 1)?);
    name() == Some(WHOLE_CALL)
}

/// The scopes that an instruction lists under `kind`.
pub fn listed_scopes(cx: &Context, attachments: Attachments, kind: MdKind) -> impl Iterator<Item = Md> + Clone {
    let list = cx.metadata.attachment(attachments, kind).and_then(|list| cx.metadata.as_tuple(list));
    list.unwrap_or_default().iter().filter_map(|scope| scope.expand())
}

/// Is one of two instructions, which both run, in a scope that the other is outside?
#[inline]
pub(super) fn keep_apart(cx: &Context, a: Attachments, b: Attachments) -> bool {
    let excludes = |inside: Attachments, outside: Attachments| {
        let is_excluded = |&scope: &Md| listed_scopes(cx, outside, MdKind::NOALIAS).any(|other| other == scope);
        listed_scopes(cx, inside, MdKind::ALIAS_SCOPE).filter(is_excluded).any(|scope| lasts_whole_call(cx, scope))
    };
    !a.is_empty() && !b.is_empty() && (excludes(a, b) || excludes(b, a))
}
