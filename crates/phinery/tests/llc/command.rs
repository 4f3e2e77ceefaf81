//! The options, the refusals and the messages.

use crate::shell::Project;

const SQUARE: &str = "define i32 @square(i32 %x) {\n  %y = mul i32 %x, %x\n  ret i32 %y\n}\n";

#[test]
fn the_readme_needs_no_llvm() {
    let project = Project::new();
    project.add("collatz.ll", include_str!("../../../../examples/collatz.ll"));
    let line = "PATH= phinery opt -O2 collatz.ll | PATH= phinery llc -filetype=obj -o collatz.o && cc collatz.o -o collatz && ./collatz";
    assert_eq!(project.quietly(line), "27 takes 111 steps\n");
}

#[test]
fn the_listing_goes_beside_the_input() {
    let listing = Project::new().add("in.ll", SQUARE).quietly("phinery llc in.ll && cat in.s");
    assert!(listing.contains("square:\n") && listing.contains("\timul %edi, %e"), "{listing}");
}

#[test]
fn each_stage_is_timed() {
    let report = Project::new().add("in.ll", SQUARE).shell("phinery llc -time-passes -filetype=null in.ll").errors;
    for stage in ["prepare", "select", "allocate", "emit", "object"] {
        assert!(report.contains(&format!(" ms  {stage}\n")), "{report}");
    }
}

#[test]
fn the_object_is_the_same_on_any_number_of_threads() {
    let project = Project::new();
    project.add("in.cpp", include_str!("../programs/shapes.cpp")).quietly("clang-22 -w -emit-llvm -c in.cpp");
    project.quietly("phinery llc -j 1 -filetype=obj in.bc -o one.o && phinery llc -j 5 -filetype=obj in.bc -o five.o && cmp one.o five.o");
}

#[test]
fn the_unknown_is_refused_by_name_and_the_old_output_stays() {
    let with = |attribute: &str| format!("define void @f() {attribute} {{ ret void }}");
    let flag = |flag: &str| format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, {flag}}}");
    let cases = [
        ("target triple = \"aarch64-unknown-linux-gnu\"".into(), "for the target `aarch64-unknown-linux-gnu`"),
        (flag("!\"Code Model\", i32 4"), "a code model other than the small one"),
        (flag("!\"kcfi\", i32 1"), "the module flag `kcfi`"),
        ("module asm \".subsection 1\"".into(), "`.subsection` in assembly"),
        (with("safestack"), "the attribute `safestack`, in `@f`"),
        (with("\"zero-call-used-regs\"=\"all\""), "the attribute `\"zero-call-used-regs\"=\"all\"`, in `@f`"),
        (with("\"target-features\"=\"+retpoline-indirect-calls\""), "the feature `+retpoline-indirect-calls`, in `@f`"),
        ("define void @f(ptr %p) { %v = load ppc_fp128, ptr %p  ret void }".into(), "the type `ppc_fp128`, in `@f`"),
        (
            "define void @f() { call void asm \"\", \"k\"(i8 1)  ret void }".into(),
            "the assembly constraint `k`, in `@f`",
        ),
    ];
    for (text, feature) in cases {
        let project = Project::new();
        let done = project.add("in.ll", &text).add("in.o", "old").shell("phinery llc -filetype=obj in.ll");
        assert_eq!((done.code, done.errors), (Some(1), format!("error: in.ll: cannot compile {feature}\n")));
        assert_eq!(project.quietly("cat in.o"), "old");
    }
}
