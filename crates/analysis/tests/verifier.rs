//! Modules that the verifier must refuse, each beside one that it must accept.

use phinery_ir::ConstKind;

/// Why the module is invalid, if it is.
fn fault_in(source: &str) -> Option<String> {
    let module = phinery_text::parse(source.as_bytes()).unwrap();
    phinery_analysis::verify(&module).err().map(|fault| fault.message)
}

#[test]
fn a_circle_of_aliases_is_seen_through_no_cfi() {
    let alias_of = |name| format!("@g = global i16 0\n@a = alias i8, getelementptr (i8, ptr no_cfi {name}, i64 1)");
    assert!(fault_in(&alias_of("@a")).is_some_and(|fault| fault.contains("in a circle")));
    assert_eq!(fault_in(&alias_of("@g")), None);
}

#[test]
fn an_expression_without_operands_is_refused() {
    let mut module = phinery_text::parse(b"@g = global i64 ptrtoint (ptr @g to i64)").unwrap();
    assert!(phinery_analysis::verify(&module).is_ok());
    let id = module.find("g").unwrap();
    let whole = module.cx.constant(module.global(id).as_variable().unwrap().initializer.unwrap());
    let ConstKind::Expr(mut expr) = whole.kind.clone() else { panic!("it is no expression") };
    expr.operands = [].into();
    let emptied = module.cx.intern_const(whole.ty, ConstKind::Expr(expr));
    module.global_mut(id).as_variable_mut().unwrap().initializer = Some(emptied);
    assert!(phinery_analysis::verify(&module).is_err());
}
