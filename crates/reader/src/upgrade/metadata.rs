//! Debug intrinsics, which have become records, and the first form of type tags.

use phinery_ir::dwarf::op;
use phinery_ir::{Context, DebugKind, ExprOp, Md, MdKind, Type};

/// The record that replaced the intrinsic `name`.
pub fn record_kind(name: &[u8]) -> Option<DebugKind> {
    Some(match name.strip_prefix(b"llvm.dbg.")? {
        b"value" | b"addr" => DebugKind::Value,
        b"declare" => DebugKind::Declare,
        b"assign" => DebugKind::Assign,
        b"label" => DebugKind::Label,
        _ => return None,
    })
}

/// The expression that reads the memory that `expression` describes.
pub fn dereferenced(cx: &Context, expression: Md) -> Md {
    let Some(words) = cx.metadata.as_expression(expression) else { return expression };
    // A fragment must stay last.
    let fragment_words = cx.metadata.fragment(expression).map_or(0, |_| 1 + ExprOp::arity(op::LLVM_FRAGMENT));
    let (body, fragment) = words.split_at(words.len() - fragment_words);
    cx.metadata.expression(&[body, &[op::DEREF], fragment].concat())
}

/// An instruction's attachment in its current form.
#[inline]
pub fn attachment(cx: &Context, kind: MdKind, node: Md) -> (MdKind, Md) {
    (kind, if kind == MdKind::TBAA { access_tag(cx, node) } else { node })
}

/// A `!tbaa` tag in the form with a base type, an access type and an offset.
fn access_tag(cx: &Context, tag: Md) -> Md {
    let store = &cx.metadata;
    let zero = || store.constant(cx.zero_const(Type::I64)).into();
    match store.as_tuple(tag) {
        None | Some([]) => tag,
        Some([base, _, _, ..]) if base.expand().is_some_and(Md::is_node) => tag,
        Some(&[name, parent, is_constant]) => {
            let scalar = store.tuple([name, parent]).into();
            store.tuple([scalar, scalar, zero(), is_constant])
        }
        Some(_) => store.tuple([tag.into(), tag.into(), zero()]),
    }
}
