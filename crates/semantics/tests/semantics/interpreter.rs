//! What the interpreter says about programs that go wrong, and the forms that LLVM lacks.

use phinery_ir::{Opcode, Row, Type};
use phinery_semantics::interpreter::{Ending, Fault, FaultKind, Interpreter, Origin, Scalar};

const DECLARATIONS: &str = "
    @constant = constant i8 0
    declare ptr @malloc(i64)
    declare void @free(ptr)
    declare void @elsewhere()
    declare i8 @sqrt(double)
    define void @takes(i8 noundef range(i8 0, 9) %x) { ret void }
    define ptr @dangles() { %p = alloca i8  ret ptr %p }
    declare ptr @signal(i32, ptr)
    define void @handler(i32) { unreachable }
    !0 = !{!\"root\"}  !1 = !{!\"char\", !0, i64 0}  !2 = !{!\"int\", !1, i64 0}  !3 = !{!\"float\", !1, i64 0}
    !4 = !{!\"pair\", !2, i64 0, !2, i64 4}  !5 = !{!\"other root\"}  !6 = !{!\"other\", !5, i64 0}
    !11 = !{!1, !1, i64 0}  !12 = !{!2, !2, i64 0}  !13 = !{!3, !3, i64 0}  !16 = !{!6, !6, i64 0}
    !14 = !{!4, !2, i64 0}  !15 = !{!4, !2, i64 4}
";

/// Runs `main`. Semicolons separate its lines.
fn fault(body: &str) -> Fault {
    let module =
        crate::module(&format!("{DECLARATIONS} define void @main() {{\n{}\n ret void\n}}", body.replace(';', "\n")));
    Interpreter::new(&module).step_limit(3_000_000).call(module.find("main").unwrap(), &[]).ending.expect_err(body)
}

#[test]
fn undefined_behaviour_is_named() {
    for (body, message) in [
        ("udiv i8 1, 0", "division by zero"),
        ("srem i8 -128, -1", "signed division overflows"),
        ("load i8, ptr null", "a read of 1 byte through a null pointer"),
        ("store i8 1, ptr @constant", "a write of 1 byte in a constant"),
        ("%p = alloca i16; load i32, ptr %p, align 1", "a read of 4 bytes at offset 0 of an object of size 2"),
        (
            "%a = alloca i8; %p = alloca [8 x i8], align 1; %q = getelementptr i8, ptr %p, i64 1; load i32, ptr %q",
            "not aligned",
        ),
        (
            "%b = alloca i8; %a = alloca i8; %p = alloca [8 x i8], align 1; %q = getelementptr i8, ptr %p, i64 1; load i32, ptr %q",
            "not aligned",
        ),
        ("%p = alloca [8 x i8], align 1; load i32, ptr %p", "not aligned to 4 bytes"),
        ("%p = call ptr @dangles(); load i8, ptr %p", "outside its lifetime"),
        ("%p = alloca i8; store i8 0, ptr %p; call void @llvm.lifetime.start.p0(ptr %p)", "outside its lifetime"),
        ("%p = call ptr @malloc(i64 1); call void @free(ptr %p); load i8, ptr %p", "in memory that was freed"),
        ("%p = call ptr @malloc(i64 1); call void @free(ptr %p); call void @free(ptr %p)", "already freed"),
        ("%p = alloca i8; %q = getelementptr inbounds i8, ptr %p, i64 2; load i8, ptr %q", "the address is poison"),
        ("call void @takes(i8 9)", "must be well defined"),
        ("call void @takes(i16 0)", "as a function of another type"),
        (
            "call half @llvm.experimental.constrained.sqrt.f16(half 2.0, metadata !\"round.upward\", metadata !\"fpexcept.ignore\")",
            "promises `round.upward`, but the mode is `tonearest`",
        ),
        ("call void @llvm.assume(i1 false)", "an assumption does not hold"),
    ] {
        let fault = fault(body);
        assert!(fault.kind == FaultKind::UndefinedBehaviour && fault.message.contains(message), "{body}: {fault}");
    }
}

#[test]
fn a_read_must_fit_the_type_tag_of_the_last_write() {
    let stop = |between: &str, tag: u8| {
        let write = "%p = alloca i32; call void @llvm.lifetime.start.p0(ptr %p); store i32 1, ptr %p, !tbaa !15";
        fault(&format!("{write}; {between}; load i32, ptr %p, !tbaa !{tag}; unreachable; rest:")).message
    };
    assert_eq!(stop("", 13), "a read with the type tag `float` of what was written as `pair` at offset 4");
    for (between, tag, is_broken) in [
        ("", 11, false),
        ("", 12, false),
        ("", 14, true),
        ("", 15, false),
        ("", 16, false),
        ("store i32 1, ptr %p, !tbaa !13", 13, false),
        ("store i32 1, ptr %p, !tbaa !13", 15, true),
        ("store i32 1, ptr %p", 13, false),
        ("store i16 1, ptr %p", 13, true),
        ("call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 4, i1 false)", 13, false),
        ("call void @llvm.lifetime.start.p0(ptr %p)", 13, false),
        ("atomicrmw add ptr %p, i32 1 monotonic, !tbaa !13", 11, true),
    ] {
        assert_eq!(stop(between, tag).contains("type tag"), is_broken, "{between}; !{tag}");
    }
}

#[test]
fn a_new_lifetime_has_nothing_of_the_last() {
    let marker = |end| format!("call void @llvm.lifetime.{end}.p0(ptr %p)");
    let [start, end] = ["start", "end"].map(marker);
    let body =
        format!("%p = alloca i8; {start}; store i8 1, ptr %p; {end}; {start}; %x = load i8, ptr %p; udiv i8 1, %x");
    assert_eq!(fault(&body).message, "division by zero");
    assert!(
        fault(&format!("%p = alloca i8; {start}; {end}; store i8 1, ptr %p")).message.contains("outside its lifetime")
    );
}

#[test]
fn a_volatile_access_to_nothing_traps_into_the_handler() {
    let access = "store volatile i8 0, ptr inttoptr (i64 16 to ptr)";
    assert_eq!(fault(access).kind, FaultKind::Aborted);
    assert_eq!(
        fault(&format!("call ptr @signal(i32 11, ptr @handler); {access}")).message,
        "`unreachable` was reached"
    );
}

#[test]
fn a_pointer_keeps_its_provenance_in_memory() {
    let fault = fault(
        "%a = alloca i8; %b = alloca i8; %slot = alloca ptr; %x = ptrtoint ptr %a to i64; %y = ptrtoint ptr %b to i64; \
         %distance = sub i64 %y, %x; %stray = getelementptr i8, ptr %a, i64 %distance; store ptr %stray, ptr %slot; \
         %p = load ptr, ptr %slot; load i8, ptr %p",
    );
    assert!(fault.message.contains("of an object of size 1"), "{fault}");
}

#[test]
fn poison_is_traced_to_its_origin_through_memory_and_calls() {
    let module = crate::module(&format!(
        "{DECLARATIONS} define void @main() {{
            %p = alloca i8
            %origin = add nsw i8 127, 1
            store i8 %origin, ptr %p
            %x = load i8, ptr %p
            %y = and i8 %x, 0
            call void @takes(i8 %y)
            ret void
        }}"
    ));
    let fault = Interpreter::new(&module).call(module.find("main").unwrap(), &[]).ending.unwrap_err();
    let Some(Origin::Instruction(site)) = fault.poison else { panic!("{fault:?}") };
    assert_eq!(module.body(site.function).unwrap().name(site.inst), Some(&b"origin"[..]));
    assert_eq!(fault.stack.iter().map(|site| module.name(site.function)).collect::<Vec<_>>(), [&b"takes"[..], b"main"]);
}

#[test]
fn limits_and_unknown_functions_are_errors() {
    assert_eq!(fault("br label %again; again:; br label %again; never:").kind, FaultKind::LimitReached);
    assert_eq!(fault("call i8 @sqrt(double 4.0)").kind, FaultKind::Unsupported);
    assert!(fault("call void @main()").message.contains("stack has overflowed"));
    assert_eq!(fault("alloca [1099511627776 x i8]").kind, FaultKind::LimitReached);
    assert_eq!(
        fault("call void @elsewhere()").to_string(),
        "the interpreter cannot run the external function `elsewhere`"
    );
}

#[test]
fn a_phi_without_labels_takes_the_operand_assigned_last() {
    let mut module = crate::module(
        "define i8 @f(i1 %c) {
            %a = add i8 0, 1
            br i1 %c, label %again, label %join
        again:
            %b = add i8 0, 2
            br label %join
        join:
            %r = add i8 0, 0
            ret i8 %r
        }",
    );
    let id = module.find("f").unwrap();
    let body = module.global_mut(id).body_mut().unwrap();
    let [a, b, r] = [0, 1, 2].map(|block| body.insts(body.blocks()[block])[0]);
    body[r] = Row::new(Opcode::Latest, Type::I8, &[b.value(), a.value()]);
    for (condition, expected) in [(0, 1), (1, 2)] {
        let ending = Interpreter::new(&module).call(id, &[Scalar::new(Type::I1, condition)]).ending;
        assert_eq!(ending, Ok(Ending::Returned { value: vec![Scalar::new(Type::I8, expected)], poison: None }));
    }
}

#[test]
fn scalars_are_read_and_shown() {
    let shown = |ty, text| Scalar::parse(ty, text).map(|scalar| scalar.to_string());
    for (ty, text, expected) in
        [(Type::I8, "255", "-1"), (Type::I8, "-128", "-128"), (Type::I1, "true", "1"), (Type::FLOAT, "0.1", "0.1")]
    {
        assert_eq!(shown(ty, text).as_deref(), Some(expected));
    }
    assert_eq!([shown(Type::I8, "256"), shown(Type::I8, "-129"), shown(Type::DOUBLE, "one")], [None, None, None]);
}

/// Whether `@f`, with these parameters, is stopped for a breach when it gets two bytes that are `distance` apart.
fn breaches_noalias(params: &str, body: &str, distance: u8) -> bool {
    let module = crate::module(&format!(
        "define void @f({params}) {{\n{}\n ret void\n}}
         define void @main() {{
           %p = alloca [2 x i8]
           %q = getelementptr i8, ptr %p, i8 {distance}
           call void @f(ptr %p, ptr %q)
           call void @f(ptr %q, ptr %p)
           ret void
         }}
         !0 = distinct !{{!0}}  !1 = distinct !{{!1, !0}}  !2 = !{{!1}}",
        body.replace(';', "\n")
    ));
    let ending = Interpreter::new(&module).call(module.find("main").unwrap(), &[]).ending;
    ending.is_err_and(|fault| fault.to_string().contains("`noalias`"))
}

#[test]
fn noalias_keeps_a_write_from_other_pointers() {
    for (params, body, is_promised) in [
        ("ptr noalias %a, ptr %b", "store i8 1, ptr %a; load i8, ptr %b", true),
        ("ptr noalias %a, ptr %b", "load i8, ptr %a; store i8 1, ptr %b", true),
        ("ptr noalias %a, ptr %b", "load i8, ptr %a; load i8, ptr %b", false),
        ("ptr %a, ptr %b", "store i8 1, ptr %a; load i8, ptr %b", false),
        ("ptr %a, ptr %b", "store i8 1, ptr %a, !alias.scope !2; load i8, ptr %b, !noalias !2", true),
        ("ptr %a, ptr %b", "store i8 1, ptr %a, !alias.scope !2; load i8, ptr %b", false),
    ] {
        assert_eq!(breaches_noalias(params, body, 0), is_promised, "{body}");
        // The second call swaps the pointers, and is held to promises of its own.
        assert!(!breaches_noalias(params, body, 1), "{body}");
    }
}
