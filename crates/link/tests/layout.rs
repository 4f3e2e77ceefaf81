//! The merged module lays types out as its parts did.

use phinery_ir::Type;

#[test]
fn the_layout_that_a_target_implies_is_kept() {
    let module = || phinery_text::load(b"target triple = \"x86_64-unknown-linux-gnu\"").unwrap().module;
    let merged = phinery_link::merge(vec![module(), module()], None).unwrap();
    let pair = merged.cx.struct_type(&[Type::I32, Type::I64], false);
    assert_eq!(merged.cx.field_offset(pair, 1), Some(8));
}
