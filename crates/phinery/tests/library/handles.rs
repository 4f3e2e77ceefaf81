//! A handle from elsewhere is an error, and leaves the module as it was.

use phinery::{Builder, ConstantKind, Convention, Level, Module, Opcode, Result, Type};

const TWO: &str = "@g = global i32 0  define i32 @a(i32 %x) { ret i32 %x }  define i32 @b(i32 %y) { ret i32 %y }";

#[track_caller]
fn assert_refused(module: &mut Module, cause: &str, build: impl FnOnce(&mut Builder) -> Result<()>) {
    let before = module.to_string();
    let error = module.define("new", &[Type::I32], Type::I32, build).unwrap_err();
    assert!(error.message().contains(cause), "{error}");
    assert_eq!(module.to_string(), before);
}

#[test]
fn a_value_or_a_block_of_another_function() {
    let mut module = Module::parse(TWO).unwrap();
    let first = module.functions().next().unwrap();
    let (x, entry) = (first.arguments().next().unwrap(), first.entry());
    assert_refused(&mut module, "value belongs to another function", |builder| builder.ret(Some(x)));
    assert_refused(&mut module, "block belongs to another function", |builder| builder.jump(entry, &[]));
    assert_refused(&mut module, "block belongs to another function", |builder| {
        builder.switch_to(entry);
        builder.ret(Some(builder.argument(0)))
    });
    assert_refused(&mut module, "has no argument 1", |builder| builder.ret(Some(builder.argument(1))));
}

#[test]
fn a_global_a_type_or_a_constant_of_another_module() {
    let (mut module, other) = (Module::parse(TWO).unwrap(), Module::parse(TWO).unwrap());
    let cause = "belongs to another module";
    let (function, pair) = (other.find("a").unwrap(), other.struct_type(&[Type::I32; 2]).unwrap());
    assert_refused(&mut module, cause, |builder| builder.call(function, &[builder.argument(0)]).map(drop));
    assert_refused(&mut module, cause, |builder| builder.stack_slot(pair).map(drop));
    assert_refused(&mut module, cause, |builder| builder.constant(other.const_bytes(b"x")).map(drop));
    assert!(module.function(function).is_none() && module.make_internal(function).is_err());
}

#[test]
fn a_value_from_before_a_change() {
    let mut module = Module::parse(TWO).unwrap();
    let a = module.find("a").unwrap();
    let x = module.function(a).unwrap().arguments().next().unwrap();
    module.optimize(Level::O2).unwrap();
    assert!(!module.function(a).unwrap().contains(x));
    let error = module.edit(a, |builder| builder.binary(Opcode::Add, x, x)).unwrap_err();
    assert!(error.message().contains("before a change"), "{error}");
}

#[test]
#[should_panic = "this value belongs to another function"]
fn a_question_that_cannot_fail_says_why_it_panics() {
    let module = Module::parse(TWO).unwrap();
    let [a, b] = [0, 1].map(|index| module.functions().nth(index).unwrap());
    b.type_of(a.arguments().next().unwrap());
}

#[test]
fn mistakes_that_would_make_a_wrong_program() {
    let mut module = Module::parse(TWO).unwrap();
    let nothing = module.declare("nothing", &[], Type::VOID).unwrap();
    assert_refused(&mut module, "something `void`", |builder| {
        builder.call(nothing, &[]).and_then(|void| builder.ret(Some(void)))
    });
    assert_refused(&mut module, "the entry has none", |builder| {
        builder.block_address(builder.current_block()).map(drop)
    });
    assert_refused(&mut module, "which no other has", |builder| {
        let blocks = [builder.block(""), builder.block("")];
        blocks.into_iter().try_for_each(|block| builder.set_label(block, "same"))
    });
    assert_refused(&mut module, "no block with the label `lost`", |builder| {
        let own = builder.function().global();
        builder.module().constant(Type::PTR, ConstantKind::BlockAddress(own, "lost".into()))?;
        builder.ret(Some(builder.argument(0)))
    });
    assert_refused(&mut module, "does not fit an `i32`", |builder| {
        let next = builder.block("");
        builder.switch(builder.argument(0), (next, &[]), &[(1 << 32, next, &[])])
    });
    let error = module.update(nothing, |properties| properties.convention = Convention::PRESERVE_NONE).unwrap_err();
    assert!(error.message().starts_with("calls of `@nothing` were built before"), "{error}");
    assert!(module.update(nothing, |properties| properties.section = Some("a\0b".into())).is_err());
    assert!((0..300).try_fold(Type::I8, |inner, _| module.array_type(inner, 1)).is_err());
}

#[test]
fn a_label_is_still_owed_after_its_function_is_updated() {
    let mut module = Module::new();
    let function = module.declare("f", &[], Type::VOID).unwrap();
    module.constant(Type::PTR, ConstantKind::BlockAddress(function, "owed".into())).unwrap();
    module.update(function, |properties| properties.convention = Convention::FAST).unwrap();
    let error = module.edit(function, |builder| builder.ret(None)).unwrap_err();
    assert!(error.message().contains("no block with the label `owed`"), "{error}");
}
