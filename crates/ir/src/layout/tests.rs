use super::*;
use crate::{Context, FloatFormat, Symbol, Type};

const X86_64: &str = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128";

fn context(layout: &str) -> Context {
    let mut cx = Context::default();
    cx.layout = DataLayout::parse(layout).unwrap();
    cx
}

#[test]
fn sizes_and_alignments() {
    let cx = context(X86_64);
    let fields = [Type::I8, Type::I64, Type::I16];
    for (ty, bits, store, alloc, align) in [
        (Type::I1, 1, 1, 1, 1),
        (Type::int(24), 24, 3, 4, 4),
        (Type::int(200), 200, 25, 32, 16),
        (Type::float(FloatFormat::X87), 80, 10, 16, 16),
        (Type::pointer(270), 32, 4, 4, 4),
        (Type::pointer(9), 64, 8, 8, 8),
        (cx.vector_type(Type::I1, 12, false), 12, 2, 2, 2),
        (cx.vector_type(Type::FLOAT, 3, false), 96, 12, 16, 16),
        (cx.array_type(cx.array_type(Type::int(24), 2), 3), 192, 24, 24, 4),
        (cx.struct_type(&fields, false), 192, 24, 24, 8),
        (cx.struct_type(&fields, true), 88, 11, 11, 1),
        (cx.struct_type(&[], false), 0, 0, 0, 1),
    ] {
        let found = (cx.size_in_bits(ty), cx.store_size(ty), cx.alloc_size(ty), cx.abi_align(ty).bytes());
        assert_eq!(found, (Some(bits), Some(store), Some(alloc), align), "{ty:?}");
    }
    assert_eq!(cx.field_offsets(cx.struct_type(&fields, false)), Some(&[0, 8, 16][..]));
    assert_eq!(cx.field_at(cx.struct_type(&fields, false), 15), Some((1, 8)));
    let plain = context("");
    assert_eq!((plain.abi_align(Type::I64).bytes(), plain.preferred_align(Type::I64).bytes()), (4, 8));
}

#[test]
fn some_types_have_no_fixed_size() {
    let cx = context(X86_64);
    let scalable = cx.vector_type(Type::I32, 4, true);
    assert!(cx.is_sized(scalable) && cx.alloc_size(scalable).is_none());
    assert_eq!(cx.alloc_size(cx.array_type(Type::I64, 1 << 62)), None);

    let [late, endless] = [(); 2].map(|()| cx.new_named_struct(Symbol::EMPTY));
    cx.set_struct_body(endless, &[cx.array_type(endless, 2)], false);
    let holder = cx.struct_type(&[late], false);
    assert!(!cx.is_sized(endless) && !cx.is_sized(holder) && !cx.is_sized(Type::VOID));
    cx.set_struct_body(late, &[Type::I32], false);
    assert_eq!(cx.alloc_size(holder), Some(4));
}

#[test]
fn deep_nests_need_no_stack() {
    let cx = context("");
    let nest = (0..200_000).fold(Type::I8, |inner, _| cx.struct_type(&[cx.array_type(inner, 1), Type::I8], false));
    assert_eq!(cx.alloc_size(nest), Some(200_001));
}

#[test]
fn address_spaces() {
    let layout = DataLayout::parse("E-pe200(cap):128:128:128:64-p3:32:32-ni:7-A5-G1").unwrap();
    assert_eq!((layout.pointer_width(200), layout.index_width(200), layout.index_width(3)), (128, 64, 32));
    assert_eq!([200, 7, 3].map(|space| layout.is_non_integral(space)), [true, true, false]);
    assert_eq!([&b"cap"[..], b"A", b"x"].map(|name| layout.named_address_space(name)), [Some(200), Some(5), None]);
    assert!(layout.is_big_endian());
}

#[test]
fn a_wrong_specification_is_named() {
    for wrong in
        ["", "x", "e1", "i8:16", "i32:24", "i32:64:32", "p:0:8", "p:32:32:32:64", "ni:0", "m:q", "a1:8", "n", "é"]
    {
        let error = DataLayout::parse(&format!("e-{wrong}-S64")).err();
        assert_eq!(error.map(|error| error.specification).as_deref(), Some(wrong));
    }
}
