//! Which loops `phinery cc` vectorizes, into what, and what it says of the rest. The fuzzer's `vector` source tests that
//! the results are right.

mod shell;

use shell::Project;

const HEADER: &str = "typedef unsigned char u8; typedef unsigned u32; int table[900]; void g(void);\n";

/// The IR of one function.
fn optimized(options: &str, function: &str) -> String {
    let project = Project::new();
    project.add("f.c", &format!("{HEADER}{function}"));
    project.quietly(&format!("phinery cc -O2 {options} -S -emit-llvm f.c -o -"))
}

fn assert_has(options: &str, function: &str, wanted: &str) {
    let text = optimized(options, function);
    assert!(text.contains(wanted), "no `{wanted}` with `{options}` for\n{function}\n{text}");
}

fn assert_lacks(options: &str, function: &str, unwanted: &str) {
    let text = optimized(options, function);
    assert!(!text.contains(unwanted), "`{unwanted}` with `{options}` for\n{function}\n{text}");
}

/// A function with `statement` in a loop over `i`, which returns `s`.
fn over(element: &str, statement: &str) -> String {
    let parameters = format!("{element} *a, {element} *b, {element} k, int n");
    format!("long f({parameters}) {{ int s = 0;\nfor (int i = 0; i < n; i++) {{ {statement} }}\nreturn s; }}")
}

#[test]
fn each_kind_of_loop_gets_its_vectors() {
    for (element, statement, wanted) in [
        ("int", "a[i] += b[i];", "add nsw <4 x i32>"),
        ("int", "a[i] = b[n - i];", "<i32 3, i32 2, i32 1, i32 0>"),
        ("short", "a[i] = b[2 * i] + b[2 * i + 1];", "load <16 x i16>"),
        ("float", "a[i * n] = b[i] * k;", "fmul <4 x float>"),
        ("int", "if (b[i] < k) a[i] = 1; else a[i] = b[i] >> 2;", "select <4 x i1>"),
        ("int", "int x = b[i]; a[i] = x - s; s = x;", "<i32 3, i32 4, i32 5, i32 6>"),
        ("int", "if (b[i] < k) k = b[i], s = i;", "reduce.smin.v4i32"),
        ("int", "*a += b[i];", "reduce.add.v4i32"),
        ("int", "if (i >= k) __builtin_trap(); a[i] *= 3;", "<4 x i32>"),
        ("int", "if (table[i] == k) return i;", "reduce.or.v4i1"),
        ("u8", "int x = a[i] + b[i]; a[i] = x > 255 ? 255 : x;", "uadd.sat.v16i8"),
        ("u8", "a[i] = (a[i] * 3 + b[i]) >> 2;", "lshr <16 x i16>"),
        ("u8", "s += __builtin_abs(a[i] - b[i]);", "umax.v16i8"),
        ("short", "s += a[i] * b[i];", "mul <8 x i32>"),
    ] {
        assert_has("", &over(element, statement), wanted);
    }
}

#[test]
fn widths_and_masks_come_from_the_target() {
    let sum = over("int", "a[i] += b[i];");
    assert_has("-mavx2", &sum, "<8 x i32>");
    assert_lacks("-mavx2 -mprefer-vector-width=128", &sum, "<8 x i32>");
    assert_has("--target=aarch64-linux-gnu", &sum, "<4 x i32>");
    assert_lacks("-mgeneral-regs-only", &sum, " x i32>");
    let guarded = over("int", "if (b[i]) a[i] = k;");
    assert_has("-mavx2", &guarded, "masked.store.v8i32");
    assert_lacks("", &guarded, "store <4 x i32>");
}

#[test]
fn strict_code_gets_harmless_operands_in_spare_lanes() {
    let quotient = over("float", "float x = a[i], y = b[i]; a[i] = y != 0 ? x / y : 0;");
    assert_has("-ffp-model=strict", &quotient, "constrained.fdiv.v4f32");
    assert_has("-ffp-model=strict", &quotient, "<4 x float> splat (float 1.000000e+00)");
}

#[test]
fn floats_are_reordered_only_by_leave() {
    let sum = |hint: &str| {
        format!("float f(float *a, int n) {{ float s = 0; {hint} for (int i = 0; i < n; i++) s += a[i]; return s; }}")
    };
    assert_lacks("", &sum(""), "fadd <");
    assert_has("-ffast-math", &sum(""), "fadd fast <4 x float>");
    assert_has("-fopenmp-simd", &sum("_Pragma(\"omp simd reduction(+:s)\")"), "fadd <4 x float>");
}

#[test]
fn the_channels_of_a_pixel_are_summed_side_by_side() {
    let filter = "void f(float *restrict out, float *pixels, float *weights, long n) {
        float r = 0, g = 0, b = 0, a = 0;
        for (long i = 0; i < n; i++, pixels += 4) {
            float w = weights[i];
            r += pixels[0] * w, g += pixels[1] * w, b += pixels[2] * w, a += pixels[3] * w;
        }
        out[0] = r, out[1] = g, out[2] = b, out[3] = a;
    }";
    assert_has("-ffp-contract=off", filter, "fadd <4 x float>");
    assert_lacks("-ffp-contract=off", filter, "reduce.fadd");
}

#[test]
fn a_sum_that_may_add_nothing_lets_its_first_value_be_anything() {
    let sum =
        "float f(float *a, int *b, float s, int n) { for (int i = 0; i < n; i++) if (b[i]) s += a[i]; return s; }";
    assert_has("-ffast-math -mavx2", sum, "fadd reassoc nsz arcp contract afn <8 x float>");
    assert_lacks("-ffast-math -mavx2", sum, "fadd fast <");
}

#[test]
fn the_least_pointer_is_found_without_a_reduction_of_pointers() {
    let least = "int f(char **a, char *least, int n) { int at = -1;
                 for (int i = 0; i < n; i++) if (a[i] < least) least = a[i], at = i;
                 return at; }";
    assert_has("-mavx2", least, "icmp ult <4 x ptr>");
    assert_lacks("-mavx2", least, "reduce.umin.v4p0");
}

#[test]
fn a_saturating_conversion_is_named_by_both_its_types() {
    let source = "define void @f(ptr noalias %a, ptr noalias %b) {
                  entry:
                    br label %loop
                  loop:
                    %i = phi i64 [0, %entry], [%next, %loop]
                    %from = getelementptr float, ptr %b, i64 %i
                    %x = load float, ptr %from
                    %k = load float, ptr %b
                    %q = call i32 @llvm.fptoui.sat.i32.f32(float %k)
                    %z = fptosi float %x to i32
                    %y = add i32 %q, %z
                    %to = getelementptr i32, ptr %a, i64 %i
                    store i32 %y, ptr %to
                    %next = add i64 %i, 1
                    %more = icmp ult i64 %next, 1000
                    br i1 %more, label %loop, label %done
                  done:
                    ret void
                  }";
    let project = Project::new();
    project.add("f.ll", &format!("target triple = \"x86_64-unknown-linux-gnu\"\n{source}"));
    let text =
        project.quietly("phinery opt -passes=vectorize-loops -S f.ll -o out.ll && llvm-as-22 out.ll && cat out.ll");
    assert!(text.contains("@llvm.fptoui.sat.v4i32.v4f32(<4 x float> %"), "{text}");
}

#[test]
fn hints_and_options_are_obeyed() {
    let hinted = |hint: &str| over("int", "a[i] += b[i];").replace("for (", &format!("_Pragma(\"{hint}\") for ("));
    assert_lacks("", &hinted("clang loop vectorize(disable)"), " x i32>");
    assert_has("", &hinted("clang loop vectorize_width(16)"), "<16 x i32>");
    assert_eq!(optimized("", &hinted("clang loop interleave_count(1)")).matches("store <4 x i32>").count(), 1);
    assert_lacks("-fopenmp-simd", &hinted("omp simd"), "ptrtoint");
    for options in ["-fno-vectorize", "-Os", "-O1"] {
        assert_lacks(options, &over("int", "a[i] += b[i];"), " x i32>");
        assert_has(options, &hinted("clang loop vectorize(enable)"), "<4 x i32>");
    }
    let straight = "void f(float *restrict a, float *b) { a[0] += b[0]; a[1] += b[1]; a[2] += b[2]; a[3] += b[3]; }";
    assert_has("-fno-vectorize", straight, "fadd <4 x float>");
    assert_lacks("-fno-slp-vectorize", straight, " x float>");
}

#[test]
fn a_loop_that_stays_scalar_gets_its_line_and_its_reason() {
    for (element, statement, reason) in [
        ("int", "g();", "It calls a function"),
        ("int", "a[b[i]] = i;", "An address does not move by a fixed step"),
        ("u32", "a[i + 1] = a[i + 1] * a[i] + a[i + 2];", "An iteration"),
        ("int", "if (a[i] == k) return i;", "not known to be readable"),
        ("int", "a[i] = k / b[i];", "may trap"),
    ] {
        let project = Project::new();
        project.add("f.c", &format!("{HEADER}{}", over(element, statement)));
        let said = project.quietly("phinery cc -O2 -c -Rpass-missed=loop-vectorize f.c 2>&1");
        assert!(
            said.starts_with("f.c:3:1: remark: loop not vectorized: ") && said.contains(reason),
            "{statement}: {said}"
        );
    }
}

#[test]
fn a_later_option_turns_the_remarks_off() {
    let project = Project::new();
    project.add("f.c", &format!("{HEADER}{}", over("int", "g();")));
    project.quietly("phinery cc -O2 -c -Rpass-missed=loop-vectorize -Rno-pass-missed f.c");
}
