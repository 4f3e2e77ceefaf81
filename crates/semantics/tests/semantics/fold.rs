//! An instruction on constants, and the constant that it folds to.

use phinery_ir::{Module, Value};
use phinery_semantics::{fold, fold_load};

const GLOBALS: &str = r#"
    @a = global [4 x i32] zeroinitializer
    @b = global i32 0
    @weak = extern_weak global i32
    @merged = unnamed_addr constant i32 0
    @table = constant { i16, ptr, [2 x i16], float } { i16 258, ptr @b, [2 x i16] [i16 1, i16 2], float 1.0 }
"#;

/// What the first instruction becomes under `replace`, as an operand of `freeze`.
fn folded(
    layout: &str,
    code: &str,
    ty: &str,
    replace: impl Fn(&Module, &mut phinery_ir::Body) -> Option<Value>,
) -> Option<String> {
    let mut module =
        crate::module(&format!("{layout}{GLOBALS} define void @f() {{\n %r = {code}\n freeze {ty} %r\n ret void\n}}"));
    let id = module.find("f").unwrap();
    let mut body = module.lend_body(id).unwrap();
    let value = replace(&module, &mut body)?;
    let insts = body.insts(body.entry()).to_vec();
    body.set_operands(insts[1], &[value]);
    let text = phinery_text::write::print_instruction(&module, id, &body, insts[1]);
    Some(text.split_once(&format!("freeze {ty} ")).unwrap().1.into())
}

#[track_caller]
fn check(cases: &[(&str, &str, &str)]) {
    for &(code, ty, expected) in cases {
        let result =
            folded("", code, ty, |module, body| fold(module, body, &body[body.insts(body.entry())[0]].clone()));
        assert_eq!(result.as_deref().unwrap_or("unchanged"), expected, "{code}");
    }
}

#[test]
fn integers() {
    check(&[
        ("add i8 127, 1", "i8", "-128"),
        ("add nsw i8 127, 1", "i8", "-128"),
        ("mul nuw <2 x i8> splat (i8 16), splat (i8 17)", "<2 x i8>", "splat (i8 16)"),
        ("shl i8 1, 8", "i8", "poison"),
        ("sdiv i8 -128, -1", "i8", "poison"),
        ("udiv exact i8 7, 2", "i8", "poison"),
        ("or disjoint i8 3, 1", "i8", "poison"),
        ("icmp samesign ult i8 -1, 1", "i1", "poison"),
        ("zext nneg i8 -1 to i16", "i16", "poison"),
        ("shl i200 1, 130", "i200", "1361129467683753853853498429727072845824"),
        ("sext i8 -2 to i200", "i200", "-2"),
        ("call i8 @llvm.cttz.i8(i8 0, i1 true)", "i8", "poison"),
        ("call { i8, i1 } @llvm.uadd.with.overflow.i8(i8 200, i8 100)", "{ i8, i1 }", "{ i8 44, i1 true }"),
    ]);
}

#[test]
fn undef_is_some_value_and_poison_spreads() {
    check(&[
        ("mul i8 undef, 2", "i8", "0"),
        ("or i8 undef, -1", "i8", "-1"),
        ("and i8 poison, 0", "i8", "poison"),
        ("select i1 true, i8 1, i8 poison", "i8", "1"),
        ("freeze <2 x i8> <i8 poison, i8 3>", "<2 x i8>", "<i8 0, i8 3>"),
        ("ptrtoint ptr undef to i128", "i128", "unchanged"),
        ("insertvalue { i8, i8 } undef, i8 1, 0", "{ i8, i8 }", "{ i8 1, i8 undef }"),
    ]);
}

#[test]
fn floats() {
    check(&[
        ("fadd double 1.0, 2.0", "double", "3.000000e+00"),
        ("fdiv float 0.0, 0.0", "float", "0x7FF8000000000000"),
        ("fdiv ninf float 1.0, 0.0", "float", "poison"),
        ("fptosi double -128.9 to i8", "i8", "-128"),
        ("fptosi double -129.0 to i8", "i8", "poison"),
        ("fptoui double -0.9 to i8", "i8", "0"),
        ("fptosi double -1.5 to i1", "i1", "true"),
        ("fptoui half 0xH7C00 to i64", "i64", "poison"),
        ("call half @llvm.sqrt.f16(half 2.0)", "half", "0xH3DA8"),
        ("call float @llvm.minimum.f32(float 0.0, float -0.0)", "float", "-0.000000e+00"),
        ("fcmp oeq double 0x0000000000000001, 0.0", "i1", "unchanged"),
    ]);
}

#[test]
fn vectors() {
    check(&[
        ("add <2 x i8> <i8 1, i8 poison>, splat (i8 1)", "<2 x i8>", "<i8 2, i8 poison>"),
        ("bitcast <2 x i4> <i4 1, i4 2> to i8", "i8", "33"),
        ("extractelement <2 x ptr> <ptr @a, ptr @b>, i8 1", "ptr", "@b"),
        ("extractelement <2 x i8> zeroinitializer, i8 2", "i8", "poison"),
        (
            "shufflevector <1 x i8> <i8 1>, <1 x i8> <i8 2>, <3 x i32> <i32 1, i32 poison, i32 0>",
            "<3 x i8>",
            "<i8 2, i8 poison, i8 1>",
        ),
        ("call i8 @llvm.vector.reduce.smin.v2i8(<2 x i8> <i8 1, i8 -2>)", "i8", "-2"),
    ]);
}

#[test]
fn pointers_fold_only_where_the_linker_has_no_say() {
    check(&[
        ("getelementptr inbounds [4 x i32], ptr @a, i64 0, i64 2", "ptr", "getelementptr inbounds (i8, ptr @a, i64 8)"),
        ("getelementptr i8, ptr getelementptr inbounds (i8, ptr @a, i64 4), i64 -4", "ptr", "@a"),
        ("ptrtoint ptr getelementptr (i32, ptr null, i64 3) to i64", "i64", "12"),
        ("icmp eq ptr @a, @b", "i1", "false"),
        ("icmp ugt ptr @a, null", "i1", "true"),
        ("icmp ult ptr @a, getelementptr (i8, ptr @a, i64 16)", "i1", "true"),
        ("icmp ult ptr @a, @b", "i1", "unchanged"),
        ("icmp sgt ptr @a, null", "i1", "unchanged"),
        ("icmp eq ptr @weak, null", "i1", "unchanged"),
        ("icmp eq ptr @merged, @b", "i1", "unchanged"),
        ("icmp eq ptr getelementptr (i8, ptr @a, i64 16), @b", "i1", "unchanged"),
    ]);
}

#[test]
fn a_vector_has_no_padding_between_its_lanes() {
    let code = "getelementptr <2 x half>, ptr @a, i64 0, i64 1";
    let result = folded("target datalayout = \"f16:32\"", code, "ptr", |module, body| {
        fold(module, body, &body[body.insts(body.entry())[0]].clone())
    });
    assert_eq!(result.as_deref(), Some("getelementptr (i8, ptr @a, i64 2)"));
}

#[test]
fn loads_read_members_or_bytes() {
    for (layout, offset, ty, expected) in [
        ("e", 0, "i8", "2"),
        ("E", 0, "i8", "1"),
        ("e", 8, "ptr", "@b"),
        ("e", 8, "i64", "ptrtoint (ptr @b to i64)"),
        ("e", 8, "i32", "unchanged"),
        ("e", 16, "i32", "131073"),
        ("E", 16, "i32", "65538"),
        ("e", 16, "<2 x i16>", "<i16 1, i16 2>"),
        ("e", 20, "i32", "1065353216"),
        ("e", 22, "i32", "unchanged"),
    ] {
        let result = folded(
            &format!("target datalayout = \"{layout}\""),
            &format!("load {ty}, ptr null"),
            ty,
            |module, body| {
                let table = module.definitive_initializer(module.find("table")?)?;
                let loaded = fold_load(module, table, offset, body.ty(body.insts(body.entry())[0]))?;
                Some(body.constant(&module.cx, loaded))
            },
        );
        assert_eq!(result.as_deref().unwrap_or("unchanged"), expected, "{ty} at {offset} in layout {layout}");
    }
}
