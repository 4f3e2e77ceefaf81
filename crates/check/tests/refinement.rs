//! Pairs of functions, and the verdict that each must get.

use std::time::Duration;

use phinery_check::{Function, Options, Verdict, check};

const DECLARATIONS: &str = "
    @table = constant [4 x i8] c\"\\01\\02\\04\\08\"
    @counter = global i32 0
    declare void @effect(ptr)
    declare void @other()
    declare i32 @reader(ptr) memory(argmem: read) nounwind willreturn
    declare ptr @malloc(i64)
    declare void @free(ptr)
    declare i32 @personality(...)
";

/// The verdict on two bodies of one signature. Semicolons separate lines.
fn verdict(signature: &str, source: &str, target: &str) -> Verdict {
    verdict_across([signature, signature], source, target)
}

/// The same, where the attributes in the signatures differ.
fn verdict_across([old, new]: [&str; 2], source: &str, target: &str) -> Verdict {
    let define = |name, signature: &str, body: &str| {
        format!("define {} {{\n{}\n}}\n", signature.replacen('(', name, 1), body.replace(';', "\n"))
    };
    let text = [DECLARATIONS.into(), define(" @src(", old, source), define(" @tgt(", new, target)].concat();
    let module = phinery_text::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{}\n{text}", error.message()));
    phinery_analysis::verify(&module).unwrap_or_else(|_| panic!("invalid: {text}"));
    let [source, target] = ["src", "tgt"].map(|name| Function::of(&module, module.find(name).unwrap()).unwrap());
    check(source, target, &Options { timeout: Duration::from_secs(120), ..Options::default() }).unwrap()
}

#[track_caller]
fn proved(signature: &str, source: &str, target: &str) {
    assert_eq!(verdict(signature, source, target), Verdict::Proved);
}

#[track_caller]
fn refuted(signature: &str, source: &str, target: &str) -> String {
    let verdict = verdict(signature, source, target);
    assert!(matches!(verdict, Verdict::Refuted(_)), "{verdict}");
    verdict.to_string()
}

/// The target refines the source, and not the other way round.
#[track_caller]
fn one_way(signature: &str, source: &str, target: &str) {
    proved(signature, source, target);
    refuted(signature, target, source);
}

#[track_caller]
fn unknown(signature: &str, source: &str, target: &str, reason: &str) {
    let verdict = verdict(signature, source, target);
    assert!(matches!(&verdict, Verdict::Unknown(given) if given.contains(reason)), "{verdict}");
}

#[test]
fn poison_may_become_anything() {
    one_way("i8(i8 %x)", "%r = add nsw i8 %x, 1; ret i8 %r", "%r = add i8 %x, 1; ret i8 %r");
    one_way("i1(i1 %a, i1 %b)", "%r = and i1 %a, %b; ret i1 %r", "%r = select i1 %a, i1 %b, i1 false; ret i1 %r");
    one_way("i8(i8 %x)", "ret i8 %x", "%r = freeze i8 %x; ret i8 %r");
    one_way("<2 x i8>()", "ret <2 x i8> <i8 1, i8 poison>", "ret <2 x i8> <i8 1, i8 2>");
}

#[test]
fn each_use_of_undef_may_differ() {
    one_way("i8(i8 %x)", "%r = add i8 %x, %x; ret i8 %r", "%r = shl i8 %x, 1; ret i8 %r");
    proved("i8(i8 noundef %x)", "%r = shl i8 %x, 1; ret i8 %r", "%r = add i8 %x, %x; ret i8 %r");
    one_way("i8()", "ret i8 poison", "ret i8 undef");
    one_way("i8()", "%p = alloca i8; %r = load i8, ptr %p; ret i8 %r", "ret i8 7");
    one_way("i8()", "%r = sub i8 undef, undef; ret i8 %r", "%f = freeze i8 undef; %r = sub i8 %f, %f; ret i8 %r");
}

#[test]
fn undefined_behaviour_may_go_but_not_come() {
    one_way("i8(i8 %x)", "%q = udiv i8 1, %x; ret i8 0", "ret i8 0");
    let branch = "br i1 %c, label %a, label %b; a:; br label %b; b:; %r = phi i8 [1, %a], [2, %0]; ret i8 %r";
    one_way("i8(i1 %c)", branch, "%r = select i1 %c, i8 1, i8 2; ret i8 %r");
    one_way("i1(i8 %x)", "%c = icmp ult i8 %x, 9; call void @llvm.assume(i1 %c); ret i1 %c", "ret i1 true");
    one_way("void(ptr %p)", "load i32, ptr %p, align 4; ret void", "load i32, ptr %p, align 1; ret void");
    proved("void(ptr dereferenceable(4) %p)", "ret void", "load i32, ptr %p, align 1; ret void");
}

#[test]
fn a_refutation_shows_the_inputs_and_both_results() {
    let text = refuted("i8(i8 noundef %x)", "%c = icmp eq i8 %x, 42; %r = zext i1 %c to i8; ret i8 %r", "ret i8 0");
    let expected = "refuted: the target returns another value\n  %x = 42\n  source: returns 1\n  target: returns 0\n  \
                    confirmed by the interpreter";
    assert_eq!(text, expected);
}

#[test]
fn floats_keep_their_zeros_and_flags() {
    let signature = "half(half noundef %x)";
    proved(signature, "%r = fadd half %x, -0.0; ret half %r", "ret half %x");
    refuted(signature, "%r = fadd half %x, 0.0; ret half %r", "ret half %x");
    proved(signature, "%r = fadd nsz half %x, 0.0; ret half %r", "ret half %x");
    one_way(signature, "%r = fmul nnan half %x, 3.0; ret half %r", "%r = fmul half 3.0, %x; ret half %r");
    let reassociated = "%a = fadd reassoc half %x, 1.0; %r = fadd reassoc half %a, 1.0; ret half %r";
    unknown(signature, reassociated, "%r = fadd reassoc half %x, 2.0; ret half %r", "fast-math");
}

#[test]
fn pointers_may_alias_unless_they_cannot() {
    let (stores, reload) = ("store i8 1, ptr %p; store i8 2, ptr %q;", "%r = load i8, ptr %p; ret i8 %r");
    refuted("i8(ptr %p, ptr %q)", &format!("{stores} {reload}"), &format!("{stores} ret i8 1"));
    proved("i8(ptr %q)", &format!("%p = alloca i8; {stores} {reload}"), "store i8 2, ptr %q; ret i8 1");
    refuted("void(ptr %p, ptr %q)", &format!("{stores} ret void"), "store i8 2, ptr %q; store i8 1, ptr %p; ret void");
    proved("i8(ptr %p)", "store i16 258, ptr %p; %r = load i8, ptr %p; ret i8 %r", "store i16 258, ptr %p; ret i8 2");
}

#[test]
fn equal_addresses_are_not_equal_pointers() {
    let choose = "%c = icmp eq ptr %p, %q; %r = select i1 %c, ptr %q, ptr %p; ret ptr %r";
    refuted("ptr(ptr noundef %p, ptr noundef %q)", choose, "ret ptr %p");
    let step = |flag| format!("%r = getelementptr {flag} i8, ptr %p, i64 1; ret ptr %r");
    one_way("ptr(ptr %p)", &step("inbounds"), &step(""));
}

#[test]
fn constants_and_copies_are_read() {
    let look_up = "%p = getelementptr [4 x i8], ptr @table, i64 0, i8 %i; %r = load i8, ptr %p; ret i8 %r";
    one_way("i8(i8 %i)", look_up, "%r = shl i8 1, %i; ret i8 %r");
    let copy = "%p = alloca i32; store i32 %x, ptr %p; \
                call void @llvm.memcpy.p0.p0.i64(ptr @counter, ptr %p, i64 4, i1 false); ret void";
    proved("void(i32 noundef %x)", copy, "store i32 %x, ptr @counter; ret void");
}

#[test]
fn objects_have_lifetimes() {
    let heap =
        |between| format!("%p = call ptr @malloc(i64 1); store i8 1, ptr %p; {between}; load i8, ptr %p; ret void");
    proved("void()", &heap("call void @free(ptr %p)"), "unreachable");
    let stack =
        |end| format!("%p = alloca i8; call void @llvm.lifetime.start.p0(ptr %p); {end}; store i8 1, ptr %p; ret void");
    one_way("void()", &stack("call void @llvm.lifetime.end.p0(ptr %p)"), &stack(""));
}

#[test]
fn calls_see_and_change_what_they_can_reach() {
    let around = |call, end| format!("%p = alloca i8; store i8 1, ptr %p; call void {call}; {end}");
    let reload = "%r = load i8, ptr %p; ret i8 %r";
    proved("i8()", &around("@other()", reload), &around("@other()", "ret i8 1"));
    refuted("i8()", &around("@effect(ptr %p)", reload), &around("@effect(ptr %p)", "ret i8 1"));
    let (store, call) = ("store i32 1, ptr @counter;", "call void @other();");
    refuted("void()", &format!("{store} {call} {store} ret void"), &format!("{call} {store} ret void"));
    refuted("void()", &format!("{call} {call} ret void"), &format!("{call} ret void"));
    refuted("void(ptr %p)", &format!("{call} load i8, ptr %p; ret void"), &format!("load i8, ptr %p; {call} ret void"));
}

#[test]
fn a_call_that_only_reads_may_be_repeated_until_memory_changes() {
    let twice =
        |between| format!("%a = call i32 @reader(ptr %p); {between}; %b = call i32 @reader(ptr %p); ret i32 %b");
    let once = |after| format!("%a = call i32 @reader(ptr %p); {after}; ret i32 %a");
    proved("i32(ptr noundef %p)", &twice(""), &once(""));
    refuted("i32(ptr noundef %p)", &twice("store i8 1, ptr %p"), &once("store i8 1, ptr %p"));
}

#[test]
fn an_invoke_may_unwind() {
    let body = |caught| {
        format!(
            "invoke void @other() to label %a unwind label %b; a:; ret i8 0; b:; landingpad i32 cleanup; ret i8 {caught}"
        )
    };
    proved("i8() personality ptr @personality", &body("poison"), &body("1"));
    assert_ne!(verdict("i8() personality ptr @personality", &body("1"), &body("2")), Verdict::Proved);
}

#[test]
fn loops_are_unrolled_to_a_bound() {
    let count_to = |limit| {
        format!(
            "%limit = {limit}; br label %a; a:; %i = phi i8 [0, %0], [%next, %a]; %next = add i8 %i, 1; \
                 %again = icmp ult i8 %i, %limit; br i1 %again, label %a, label %b; b:; ret i8 %i"
        )
    };
    let signature = "i8(i8 noundef %n)";
    proved(signature, &count_to("add i8 0, 100"), "ret i8 100");
    proved(signature, &count_to("and i8 %n, 3"), "%r = and i8 %n, 3; ret i8 %r");
    refuted(signature, &count_to("add i8 %n, 0"), "%r = and i8 %n, 1; ret i8 %r");
    unknown(signature, &count_to("add i8 %n, 0"), "ret i8 %n", "beyond 4 iterations");
}

#[test]
fn what_is_not_modelled_is_never_proved() {
    let scalable = "ret <vscale x 1 x i8> %v";
    unknown("<vscale x 1 x i8>(<vscale x 1 x i8> %v)", scalable, scalable, "scalable");
    unknown(
        "void(ptr %p)",
        "call void @effect(ptr %p); ret void",
        "call void @effect(ptr readonly %p); ret void",
        "adds attributes",
    );
    assert_ne!(verdict("void(ptr noundef %p)", "store volatile i8 1, ptr %p; ret void", "ret void"), Verdict::Proved);
    let store = |value| format!("store ptr {value}, ptr %q; ret void");
    unknown("void(ptr captures(none) %p, ptr %q)", &store("poison"), &store("%p"), "passes on");
}

#[test]
fn a_call_may_come_to_capture_more_but_not_less() {
    let call = |parts| format!("call void @effect(ptr captures({parts}) %p); ret void");
    unknown("void(ptr %p)", &call("address"), &call("none"), "adds attributes");
    proved("void(ptr %p)", &call("address_is_null"), &call("address"));
}

#[test]
fn a_call_may_come_to_initialize_less_but_not_more() {
    let call = |range| format!("call void @effect(ptr initializes({range}) %p); ret void");
    unknown("void(ptr %p)", &call("(0, 4)"), &call("(0, 8)"), "adds attributes");
    proved("void(ptr %p)", &call("(0, 8)"), &call("(2, 4)"));
}

#[test]
fn a_value_must_be_passed_in_the_same_way() {
    let signature = "void(ptr noundef %f, i8 %x)";
    let call = |result, argument| format!("call {result} i8 %f(i8 {argument} %x); ret void");
    proved(signature, &call("zeroext", "signext"), &call("zeroext", "signext"));
    unknown(signature, &call("", "signext"), &call("", "zeroext"), "adds attributes");
    unknown(signature, &call("", "inreg"), &call("", ""), "adds attributes");
    unknown(signature, &call("signext", ""), &call("zeroext", ""), "adds attributes");
    for signatures in [["signext i8(i8 %x)", "zeroext i8(i8 %x)"], ["i8(i8 signext %x)", "i8(i8 zeroext %x)"]] {
        assert!(matches!(verdict_across(signatures, "ret i8 %x", "ret i8 %x"), Verdict::Unknown(_)));
    }
}

#[test]
fn the_calling_convention_must_stay() {
    let verdict = verdict_across(["i8(i8 %x)", "fastcc i8(i8 %x)"], "ret i8 %x", "ret i8 %x");
    assert!(matches!(&verdict, Verdict::Unknown(reason) if reason.contains("calling convention")), "{verdict}");
}

#[test]
fn a_call_may_lose_a_promise_and_gain_none() {
    let signature = "ptr(ptr noundef %f)";
    let call = |result, function| format!("%r = call {result} ptr %f(i64 1) {function}; ret ptr %r");
    let promises =
        [("noalias", ""), ("", "nocallback"), ("", "norecurse"), ("", "allocsize(0)"), ("", "allockind(\"alloc\")")];
    for (result, function) in promises {
        proved(signature, &call(result, function), &call("", ""));
        unknown(signature, &call("", ""), &call(result, function), "adds attributes");
    }
}

#[test]
fn progress_cannot_be_promised_for_a_call_that_may_not_return() {
    let call = |attributes| format!("call void @other() memory(none) {attributes}; ret void");
    let promising = ["void()", "void() mustprogress"];
    assert!(matches!(verdict_across(promising, &call(""), &call("")), Verdict::Unknown(_)));
    assert_eq!(verdict_across(promising, &call("willreturn"), &call("willreturn")), Verdict::Proved);
    assert_eq!(verdict_across(["void() mustprogress", "void()"], &call(""), &call("")), Verdict::Proved);
    unknown("void()", &call(""), &call("mustprogress"), "adds attributes");
}

#[test]
fn names_never_reach_the_solver() {
    let name = "%\"x|) (assert false) (\"";
    assert!(refuted(&format!("i8(i8 noundef {name})"), &format!("ret i8 {name}"), "ret i8 0").contains("assert false"));
}

/// A constrained operation on `half`.
fn constrained(name: &str, operands: &str, mode: &str, exceptions: &str) -> String {
    let metadata = format!("metadata !\"round.{mode}\", metadata !\"fpexcept.{exceptions}\"");
    format!("call half @llvm.experimental.constrained.{name}.f16({operands}, {metadata}) strictfp")
}

#[test]
fn a_dynamic_mode_may_be_any() {
    let signature = "half(half noundef nofpclass(nan) %x) strictfp";
    let sum = |mode| format!("%r = {}; ret half %r", constrained("fadd", "half %x, half -0.0", mode, "strict"));
    proved(signature, &sum("upward"), "ret half %x");
    let report = refuted(signature, &sum("dynamic"), "ret half %x");
    assert!(
        report.contains("the rounding mode = downward") && report.contains("confirmed by the interpreter"),
        "{report}"
    );
    one_way(signature, &sum("upward"), &sum("dynamic"));
    let set = |mode| format!("call void @llvm.set.rounding(i32 2) strictfp; {}", sum(mode));
    proved(signature, &set("dynamic"), &set("upward"));
}

#[test]
fn a_constrained_operation_quiets() {
    let product = format!("%r = {}; ret half %r", constrained("fmul", "half %x, half 1.0", "dynamic", "ignore"));
    refuted("half(half noundef %x) strictfp", &product, "ret half %x");
    proved("half(half noundef nofpclass(snan) %x) strictfp", &product, "ret half %x");
}

#[test]
fn exceptions_are_lost_and_added_only_as_the_behaviour_allows() {
    let signature = "void(half noundef %x) strictfp";
    let nothing = "ret void";
    let sum = |exceptions| constrained("fadd", "half %x, half 1.0", "dynamic", exceptions);
    let (strict, lax) = (format!("{}; ret void", sum("strict")), format!("{}; ret void", sum("maytrap")));
    assert!(refuted(signature, &strict, nothing).contains("loses or adds a floating-point exception"));
    one_way(signature, &lax, nothing);
    one_way(signature, &lax, &strict);
    proved(signature, &format!("{}; {strict}", sum("strict")), &strict);
    let barrier = format!("{}; call void @other() strictfp", sum("strict"));
    refuted(signature, &format!("{barrier}; {strict}"), &format!("{barrier}; ret void"));
    refuted(signature, &format!("call void @other() strictfp; {strict}"), &format!("{barrier}; ret void"));
}
