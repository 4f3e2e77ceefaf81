//! Invalid text is refused at its place, with its cause. In each case, `»` marks the place.

use phinery_ir::MAX_NESTING;
use phinery_text::{load, print};

fn refuses(text: &str, message: &str) {
    let Err(error) = load(text.replace('»', "").as_bytes()) else { panic!("accepted {text}") };
    assert!(error.to_string().contains(message), "{text}: {error}");
    assert_eq!(error.span.map(|span| span.start), text.find('»'), "{text}");
}

fn refuses_body(body: &str, message: &str) {
    refuses(
        &format!("declare i32 @g(i32)\ndefine void @f(i32 %x, ptr %p, i1 %c) personality ptr @g {{\n{body}\n}}\n"),
        message,
    );
}

#[test]
fn syntax() {
    refuses("»hello, world", "expected a function, a global, a type or metadata");
    refuses("define void @f() »{\n  ret void\n", "the file ends before this `{` is closed");
    refuses("@g = global i8»* null", "typed pointers are from LLVM 14");
    refuses("@g = global »i0 0", "from 1 to 2^23 bits");
    refuses("@g = global float »0.1", "not a value of type `float`");
    refuses("@g = global [2 x i8] »[i8 1]", "has 2 members");
    refuses("@g = global i8 0\n»@g = global i8 1", "`@g` is defined twice");
    refuses("@g = global ptr »@h", "`@h` is not defined");
    refuses("@g = global i64 »mul (i64 1, i64 2)", "no `mul` constant");
    refuses("»%t = type { [1 x %t] }", "contains itself");
    refuses("»%t = type { target(\"x\", void (%t)) }", "contains itself");
    refuses("»%t = type { <1 x target(\"x\", %t)> }", "contains itself");
    refuses("declare void @f(i32 »nounwind)", "does not apply to parameters");
    refuses("!0 = »!DILocation(line: 1)", "needs a `scope` field");
    refuses("!0 = !{»!1}", "`!1` is not defined");
    refuses("target datalayout = »\"i8:3\"", "invalid data layout");
}

#[test]
fn a_wrong_layout_is_called_invalid_once() {
    let error = load(b"target datalayout = \"i8:3\"").err().unwrap();
    assert!(error.message.starts_with("invalid data layout at `i8:3`"), "{error}");
}

#[test]
fn names_in_a_body() {
    refuses_body("%y = add i64 »%x, 1\nret void", "`%x` has type `i32`, but `i64` is expected");
    refuses_body("call void »@llvm.trapp()\nret void", "this intrinsic is not declared");
    refuses_body("br label »%nowhere", "`%nowhere` is not defined");
    refuses_body("»%x = add i32 1, 1\nret void", "already defined");
    refuses_body("%5 = add i32 1, 1\n»%2 = add i32 1, 1\nret void", "the next is `%6`");
    refuses_body("%y = add i32 1, 1\n»next:\nret void", "has no terminator");
    refuses_body(
        "br i1 %c, label %a, label %b\na:\nbr label %b\nb:\n»%y = phi i32 [1, %a]\nret void",
        "no input for an edge from `%0`",
    );
    refuses_body("br i1 %c, label %a, label %a\na:\n%y = phi i32 [1, %0], [2, »%0]\nret void", "another value");
}

#[test]
fn dominance() {
    refuses_body("%y = add i32 »%y, 1\nret void", "only a phi can use its own result");
    refuses_body("%y = add i32 »%z, 1\n%z = add i32 1, 1\nret void", "defined later in the block");
    refuses_body(
        "br i1 %c, label %a, label %b\na:\n%y = add i32 1, 1\nbr label %b\nb:\nstore i32 »%y, ptr %p\nret void",
        "`%y` is not available here",
    );
    let unwinding = "%r = invoke i32 @g(i32 0) to label %ok unwind label %bad\nok:\nret void\nbad:\nlandingpad i8 cleanup\nstore i32 »%r, ptr %p\nret void";
    refuses_body(unwinding, "an invoke's result exists only in its normal destination");
}

#[test]
fn instructions() {
    refuses_body("»ret i32 0", "not the type that the function returns");
    refuses_body("»%y = fadd i32 %x, %x\nret void", "`fadd` takes floats");
    refuses_body("»%y = zext i32 %x to i8\nret void", "an integer wider");
    refuses_body("»%y = getelementptr {i8}, ptr %p, i32 0, i32 %x\nret void", "must be an `i32` constant");
    refuses_body("»%y = load atomic i7, ptr %p acquire, align 1\nret void", "power of two of bytes");
    refuses_body("»switch i32 %x, label %a [i32 1, label %a i32 1, label %a]\na:\nret void", "two cases for one value");
    refuses_body("»call i32 (i32) @g()\nret void", "passes 0 arguments for 1 parameters");
    refuses_body("»musttail call i32 @g(i32 0)\nret void", "must return its caller's type");
    refuses_body("»call void asm \"\", \"r\"()\nret void", "ask for 1 arguments");
    refuses_body("»call i32 @llvm.ctlz.i32(i32 %x, i1 %c)\nret void", "must be a constant");
    refuses_body("»call ptr @llvm.vector.reduce.umin.v2p0(<2 x ptr> poison)\nret void", "cannot take such lanes");
    refuses_body("»%y = load i32, ptr %p, !range !{i32 1, i32 1}\nret void", "invalid `!range`");
    refuses_body("br label %a\na:\n»landingpad i8 cleanup\nret void", "only the unwind edge of an invoke");
    refuses_body("entry:\n»br label %entry", "nothing may branch to the entry block");
}

#[test]
fn globals() {
    refuses("declare internal void »@f()", "a declaration cannot be `internal`");
    refuses("declare void »@f(i32 nonnull)", "`nonnull` does not suit");
    refuses("declare void »@f() noinline alwaysinline", "exclude each other");
    refuses("»@a = alias i8, ptr @b\n@b = alias i8, ptr @a", "in a circle");
    refuses("!llvm.module.flags = !{!0}\n»!0 = !{i32 9, !\"a\", i32 0}", "from 1 to 8");
    refuses("@g = global i8 0\n»!n = !{!0}\n!0 = !{ptr dso_local_equivalent @g}", "takes a function");
}

#[test]
fn broken_debug_info_is_dropped_with_a_warning() {
    let text = "define void @f() !dbg !1 {\n  ret void\n}\n!llvm.module.flags = !{!0}\n!0 = !{i32 2, !\"Debug Info Version\", i32 3}\n!1 = !{}";
    let loaded = load(text.as_bytes()).unwrap();
    assert!(loaded.warning.unwrap().message.contains("must be a `!DISubprogram`"));
    assert!(!String::from_utf8(print(&loaded.module)).unwrap().contains("!dbg"));
}

#[test]
fn nesting_has_a_limit_and_length_has_none() {
    let nest =
        |open: &str, core: &str, close: &str, depth| format!("{}{core}{}", open.repeat(depth), close.repeat(depth));
    let texts = |depth: usize| {
        let chain: String = (1..depth).map(|n| format!("%t{n} = type {{ %t{} }}\n", n + 1)).collect();
        [
            format!("@g = external global {}", nest("[1 x ", "i8", "]", depth)),
            format!("@g = external global {}", nest("{", "i8", "}", depth)),
            format!("@g = global ptr {}", nest("getelementptr (i8, ptr ", "@g", ", i8 1)", depth)),
            format!("!n = !{{!0}}\n!0 = {}", nest("!{", "", "}", depth)),
            format!("{chain}%t{depth} = type {{}}\n@g = global %t1 zeroinitializer"),
        ]
    };
    for text in texts(MAX_NESTING as usize) {
        assert!(!print(&load(text.as_bytes()).unwrap().module).is_empty());
    }
    for text in texts(50_000) {
        assert!(load(text.as_bytes()).err().unwrap().message.contains("nested more than"));
    }
    let chain: String = (0..100_000).map(|n| format!("!{n} = !{{!{}}}\n", n + 1)).collect();
    let text = format!("!n = !{{!0}}\n\n{chain}!100000 = !{{}}\n");
    assert!(print(&load(text.as_bytes()).unwrap().module) == text.as_bytes());
}

#[test]
fn weights_that_fit_one_terminator_are_checked_again_for_the_next() {
    let text = r#"define void @f(ptr %p) {
          indirectbr ptr %p, [label %a, label %b], !prof !0
        a:
          indirectbr ptr %p, [label %b, label %b, label %b], !prof !0
        b:
          ret void
        }
        !0 = !{!"branch_weights", i32 1, i32 2}"#;
    assert!(load(text.as_bytes()).is_err_and(|error| error.to_string().contains("takes 3 weights")));
}
