//! Small functions that tempt a wrong instruction.

use crate::shell::Project;

const MAIN: &str = r#"
    @format = constant [4 x i8] c"%lx\00"
    declare i32 @printf(ptr, ...)
    define i32 @main() {
      %result = call i64 @test()
      call i32 (ptr, ...) @printf(ptr @format, i64 %result)
      ret i32 0
    }"#;

/// The function `@test` in `text` must return this number, whether the code is optimized or not.
#[track_caller]
pub(crate) fn check(text: &str, expected: u64) {
    let project = Project::new();
    project.add("in.ll", &format!("{text}{MAIN}"));
    for level in ["-O0", "-O2"] {
        let line = format!("phinery llc -verify-each {level} -filetype=obj in.ll && clang++-22 in.o && ./a.out");
        assert_eq!(project.quietly(&line), format!("{expected:x}"), "{level}");
    }
}

/// The code generator must refuse `text`, in words that hold `cause`.
#[track_caller]
pub(crate) fn check_refusal(text: &str, cause: &str) {
    let done = Project::new().add("in.ll", text).shell("phinery llc -filetype=null in.ll");
    assert!(done.code == Some(1) && done.errors.contains(cause), "{text}\n{}", done.errors);
}

#[test]
fn a_wide_shift_of_a_narrow_variable_clears_it() {
    let text = "
        @variable = global i32 1
        define i64 @test() {
          %old = load i32, ptr @variable
          %wide = zext i32 %old to i64
          %shifted = shl i64 %wide, 40
          %new = trunc i64 %shifted to i32
          store i32 %new, ptr @variable
          %stored = load volatile i32, ptr @variable
          %result = zext i32 %stored to i64
          ret i64 %result
        }";
    check(text, 0);
}

#[test]
fn a_float_of_all_ones_is_a_nan() {
    let text = "
        define i64 @choose(double %left, double %right) {
          %nan = bitcast <2 x i32> splat (i32 -1) to double
          %is_less = fcmp olt double %left, %right
          %chosen = select i1 %is_less, double %left, double %nan
          %bits = bitcast double %chosen to i64
          %is_unordered = fcmp uno double %left, %nan
          %result = select i1 %is_unordered, i64 %bits, i64 7
          ret i64 %result
        }
        define i64 @test() { %result = call i64 @choose(double 2.0, double 1.0)  ret i64 %result }";
    check(text, u64::MAX);
}

#[test]
fn a_carry_is_found_after_a_test_for_signed_overflow() {
    let text = "
        define i64 @carry(i32 %number) {
          %signed = call { i32, i1 } @llvm.sadd.with.overflow(i32 %number, i32 1)
          %overflows = extractvalue { i32, i1 } %signed, 1
          br i1 %overflows, label %no, label %next
        next:
          %unsigned = call { i32, i1 } @llvm.uadd.with.overflow(i32 %number, i32 1)
          %carries = extractvalue { i32, i1 } %unsigned, 1
          br i1 %carries, label %yes, label %no
        yes:
          ret i64 1
        no:
          ret i64 0
        }
        define i64 @test() {
          %first = call i64 @carry(i32 -1)
          %second = call i64 @carry(i32 0)
          %result = sub i64 %first, %second
          ret i64 %result
        }";
    check(text, 1);
}

#[test]
fn lanes_of_odd_widths_keep_their_own_arithmetic() {
    let text = "
        define i64 @compute(<8 x i16> %words, <2 x i128> %pairs) {
          %wide = zext <8 x i16> %words to <8 x i24>
          %square = mul <8 x i24> %wide, %wide
          %top = lshr <8 x i24> %square, splat (i24 16)
          %narrow = trunc <8 x i24> %top to <8 x i16>
          %word = extractelement <8 x i16> %narrow, i32 0
          %first = zext i16 %word to i64

          %masked = and <2 x i128> %pairs, splat (i128 -18446744073709551616)
          %shifted = lshr <2 x i128> %masked, splat (i128 64)
          %high = trunc <2 x i128> %shifted to <2 x i64>
          %tripled = mul <2 x i64> %high, splat (i64 3)
          %second = extractelement <2 x i64> %tripled, i32 0
          %result = or i64 %first, %second
          ret i64 %result
        }
        define i64 @test() {
          ; The wide lanes are 2^96.
          %result = call i64 @compute(<8 x i16> splat (i16 -1), <2 x i128> splat (i128 79228162514264337593543950336))
          ret i64 %result
        }";
    check(text, 0x3_0000_00fe);
}

#[test]
fn a_landing_pad_computes_its_own_constants() {
    let text = "
        @numbers = global [2 x i64] [i64 1, i64 2]
        declare void @_ZSt16__throw_bad_castv()
        declare i32 @__gxx_personality_v0(...)
        define ptr @find(i1 %throws) personality ptr @__gxx_personality_v0 {
        entry:
          br i1 %throws, label %try, label %done
        try:
          invoke void @_ZSt16__throw_bad_castv() to label %done unwind label %pad
        pad:
          landingpad { ptr, i32 } catch ptr null
          ret ptr getelementptr (i8, ptr @numbers, i64 8)
        done:
          %found = phi ptr [ getelementptr (i8, ptr @numbers, i64 8), %try ], [ null, %entry ]
          ret ptr %found
        }
        define i64 @test() { %at = call ptr @find(i1 true)  %result = load i64, ptr %at  ret i64 %result }";
    check(text, 2);
}

#[test]
fn a_forced_tail_call_is_refused_where_the_epilogue_would_undo_its_arguments() {
    for (convention, attribute) in
        [("coldcc", ""), ("preserve_mostcc", ""), ("preserve_allcc", ""), ("preserve_nonecc", "nest")]
    {
        let text = format!(
            "define {convention} void @forward(ptr {attribute} %next) {{
              musttail call {convention} void %next(ptr {attribute} null)
              ret void
            }}"
        );
        check_refusal(&text, "cannot compile `musttail`");
    }
}

#[test]
fn a_lane_of_a_mask_is_true_or_false() {
    // Each makes `%mask`. Where its lanes are not given, the register that holds them has other bits in it.
    let masks = [
        "%mask = phi <4 x i1> [ undef, %entry ], [ %equal, %compare ]",
        "%either = phi <4 x i1> [ undef, %entry ], [ %equal, %compare ]  %mask = freeze <4 x i1> %either",
        "%either = phi <4 x i1> [ poison, %entry ], [ %equal, %compare ]  %mask = freeze <4 x i1> %either",
        "%pair = phi { <4 x i1> } [ undef, %entry ], [ %wrapped, %compare ]  %mask = extractvalue { <4 x i1> } %pair, 0",
    ];
    for mask in masks {
        let text = format!(
            "define <4 x i32> @spread(i1 %compares, <4 x i32> %left, <4 x i32> %right) {{
            entry:
              br i1 %compares, label %compare, label %join
            compare:
              %equal = icmp eq <4 x i32> %left, %right
              %wrapped = insertvalue {{ <4 x i1> }} poison, <4 x i1> %equal, 0
              br label %join
            join:
              {mask}
              %wide = sext <4 x i1> %mask to <4 x i32>
              ret <4 x i32> %wide
            }}
            define i64 @test() {{
              %wide = call <4 x i32> @spread(i1 false, <4 x i32> splat (i32 4660), <4 x i32> splat (i32 4660))
              %lane = extractelement <4 x i32> %wide, i32 1
              %sign = ashr i32 %lane, 31
              %mixed = xor i32 %lane, %sign
              %result = zext i32 %mixed to i64
              ret i64 %result
            }}"
        );
        check(&text, 0);
    }
}

#[test]
fn a_frozen_vector_keeps_the_lanes_that_were_poison() {
    let text = "
        @before = global <4 x float> zeroinitializer
        @after = global <4 x float> zeroinitializer
        define void @clobber() { ret void }
        define void @keep(float %number) {
          %partial = insertelement <4 x float> poison, float %number, i32 0
          %frozen = freeze <4 x float> %partial
          store volatile <4 x float> %frozen, ptr @before
          call void @clobber()
          store volatile <4 x float> %frozen, ptr @after
          ret void
        }
        define void @pass_on(<4 x float> %numbers) {
          %first = extractelement <4 x float> %numbers, i32 0
          call void @keep(float %first)
          ret void
        }
        define i64 @test() {
          call void @pass_on(<4 x float> splat (float 1.0))
          %before = load i64, ptr @before
          %after = load i64, ptr @after
          %result = xor i64 %before, %after
          ret i64 %result
        }";
    check(text, 0);
}

#[test]
fn an_immediate_keeps_to_the_range_of_its_constraint() {
    // Each letter with a number at the edge of its range, and one beyond.
    let edges: [(char, i64, i64); 12] = [
        ('I', 31, 32),
        ('J', 63, 64),
        ('K', 127, 128),
        ('K', -128, -129),
        ('L', 0xffff, 5),
        ('M', 3, 4),
        ('N', 255, 256),
        ('N', 0, -1),
        ('O', 127, 128),
        ('e', 0x7fff_ffff, 0x8000_0000),
        ('e', -0x8000_0000, -0x8000_0001),
        ('Z', 0xffff_ffff, 0x1_0000_0000),
    ];
    // `$1` must be a number in the first template, and a register in the second.
    let as_number = "movabsq $1, $0";
    let as_register = "leaq ($1), $0";
    let test = |template: &str, constraint: String, number: i64| {
        format!(
            "define i64 @test() {{ %r = call i64 asm \"{template}\", \"=r,{constraint}\"(i64 {number})  ret i64 %r }}"
        )
    };
    for (letter, within, beyond) in edges {
        check(&test(as_number, format!("r{letter}"), within), within as u64);
        check(&test(as_register, format!("r{letter}"), beyond), beyond as u64);
        check_refusal(&test(as_number, letter.into(), beyond), "does not fit its constraint");
    }
}

#[test]
fn a_result_in_memory_leaves_a_preserved_rax_alone() {
    let callees = [
        ("void", "ptr sret(i64) %out", "store i64 1, ptr %out  ret void"),
        ("[5 x i64]", "ptr %out", "ret [5 x i64] zeroinitializer"),
    ];
    for convention in ["preserve_mostcc", "preserve_allcc"] {
        for (result, parameter, body) in callees {
            let text = format!(
                r#"
                define {convention} {result} @make({parameter}) {{ {body} }}
                define i64 @test() {{
                  %out = alloca i64
                  %kept = call i64 asm sideeffect "movl $$7, %eax", "={{rax}}"()
                  call {convention} {result} @make({parameter})
                  ret i64 %kept
                }}"#
            );
            check(&text, 7);
        }
    }
}

#[test]
fn the_base_pointer_overwrites_no_argument() {
    // The arguments arrive in `r12` and upwards, and `r15` is the first choice after `rbx`.
    let function = |parameters: &str| {
        format!(
            r#"
            define preserve_nonecc i64 @last({parameters}) {{
              %aligned = alloca i8, align 64
              %dynamic = alloca i8, i64 %last
              call void asm sideeffect "", "r,r,~{{rbx}}"(ptr %aligned, ptr %dynamic)
              ret i64 %last
            }}"#
        )
    };
    let caller = "define i64 @test() { %r = call preserve_nonecc i64 @last(i64 1, i64 2, i64 3)  ret i64 %r }";
    check(&(function("i64, i64, i64 %last") + caller), 3);
    check_refusal(&function("i64, i64, i64, i64 %last"), "whose frame needs it");
}

#[test]
fn a_frame_that_called_setjmp_outlives_a_tail_call() {
    let text = r#"
        @buffer = global [5 x ptr] zeroinitializer
        define i64 @jump() {
          %junk = alloca [256 x i8]
          call void @llvm.memset(ptr %junk, i8 -1, i64 256, i1 true)
          call void @llvm.eh.sjlj.longjmp(ptr @buffer)
          unreachable
        }
        define i64 @catch(i64 %kept) {
          %frame = call ptr @llvm.frameaddress(i32 0)
          store ptr %frame, ptr @buffer
          %stack = call ptr @llvm.stacksave()
          store ptr %stack, ptr getelementptr (i8, ptr @buffer, i64 16)
          %again = call i32 @llvm.eh.sjlj.setjmp(ptr @buffer)
          %is_first = icmp eq i32 %again, 0
          br i1 %is_first, label %first, label %second
        first:
          %never = tail call i64 @jump()
          ret i64 %never
        second:
          ret i64 %kept
        }
        define i64 @test() {
          %result = call i64 @catch(i64 7)
          ret i64 %result
        }"#;
    check(text, 7);
}

#[test]
fn a_variadic_function_without_implicit_floats_receives_explicit_ones() {
    let text = "
        define double @first(i32 %count, ...) noimplicitfloat {
          %list = alloca [3 x i64]
          call void @llvm.va_start(ptr %list)
          %first = va_arg ptr %list, double
          ret double %first
        }
        define i64 @test() {
          %number = call double (i32, ...) @first(i32 1, double 1.5)
          %bits = bitcast double %number to i64
          ret i64 %bits
        }";
    check(text, 1.5_f64.to_bits());
}

#[test]
fn variable_arguments_are_refused_where_a_list_cannot_find_them() {
    let text = "
        define preserve_nonecc void @start(ptr %list, ...) {
          call void @llvm.va_start(ptr %list)
          ret void
        }";
    check_refusal(text, "variable arguments under `preserve_none`");
}

#[test]
fn a_number_before_a_memory_operand_is_an_offset() {
    let text = r#"
        @numbers = constant [16 x i64] [i64 1, i64 7, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0,
                                        i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0]
        define i64 @second(ptr %numbers) {
          %second = call i64 asm "movq 8$1, $0", "=r,*m"(ptr elementtype([2 x i64]) %numbers)
          ret i64 %second
        }
        define i64 @test() {
          %result = call i64 @second(ptr @numbers)
          ret i64 %result
        }"#;
    check(text, 7);
}

#[test]
fn a_constrained_fma_of_an_infinite_half_raises_nothing() {
    let text = r#"
        @number = global half 0xH7C00
        declare i32 @fetestexcept(i32)
        define i64 @test() strictfp {
          %infinity = load volatile half, ptr @number
          %sum = call half @llvm.experimental.constrained.fma.f16(
              half %infinity, half 1.0, half 1.0, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
          %flags = call i32 @fetestexcept(i32 61) strictfp
          %bits = bitcast half %sum to i16
          %high = zext i16 %bits to i64
          %low = zext i32 %flags to i64
          %result = or i64 %high, %low
          ret i64 %result
        }"#;
    check(text, 0x7c00);
}

const INVALID: u64 = 0x01;
const OVERFLOW: u64 = 0x08;
const UNDERFLOW: u64 = 0x10;
const INEXACT: u64 = 0x20;

#[test]
fn a_constrained_conversion_to_bfloat_obeys_the_mode_and_raises_its_flags() {
    let [nearest, downward, upward, toward_zero] = [0, 0x400, 0x800, 0xc00];
    for (mode, conversion, ty, number, bits, flags) in [
        (upward, "fptrunc", "float", "0x3FF0000020000000", 0x3f81_u64, INEXACT),
        (downward, "fptrunc", "float", "0xBFF0000020000000", 0xbf81, INEXACT),
        (toward_zero, "fptrunc", "float", "0x3FF03FFFE0000000", 0x3f81, INEXACT),
        (nearest, "fptrunc", "float", "0x3FF0300000000000", 0x3f82, INEXACT),
        (nearest, "fptrunc", "float", "0x47EFFFFFE0000000", 0x7f80, OVERFLOW | INEXACT),
        (upward, "fptrunc", "float", "0x36A0000000000000", 0x0001, UNDERFLOW | INEXACT),
        (downward, "fptrunc", "float", "0x7FF0000000000000", 0x7f80, 0),
        (upward, "fptrunc", "double", "0x3FF0000000000001", 0x3f81, INEXACT),
        (upward, "sitofp", "i64", "4294967297", 0x4f81, INEXACT),
    ] {
        let text = format!(
            r#"
            @number = global {ty} {number}
            declare i32 @fesetround(i32)
            declare i32 @fetestexcept(i32)
            define i64 @test() strictfp {{
              call i32 @fesetround(i32 {mode}) strictfp
              %number = load volatile {ty}, ptr @number
              %short = call bfloat @llvm.experimental.constrained.{conversion}(
                  {ty} %number, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
              %flags = call i32 @fetestexcept(i32 61) strictfp
              %bits = bitcast bfloat %short to i16
              %wide = zext i16 %bits to i64
              %high = shl i64 %wide, 8
              %low = zext i32 %flags to i64
              %result = or i64 %high, %low
              ret i64 %result
            }}"#
        );
        check(&text, bits << 8 | flags);
    }
}

#[test]
fn a_constrained_conversion_to_a_wide_integer_raises_its_flags() {
    let limit = 2_f64.powi(255);
    for (conversion, number, flags) in [
        ("fptosi", limit, INVALID),
        ("fptosi", -limit, 0),
        ("fptosi", f64::NAN, INVALID),
        ("fptosi", 1.5, INEXACT),
        ("fptoui", limit, 0),
        ("fptoui", 2.0 * limit, INVALID),
        ("fptoui", -1.0, INVALID),
        ("fptoui", -0.5, INEXACT),
    ] {
        let bits = number.to_bits();
        let text = format!(
            r#"
            @number = global double 0x{bits:016X}
            declare i32 @fetestexcept(i32)
            define i64 @test() strictfp {{
              %number = load volatile double, ptr @number
              call i256 @llvm.experimental.constrained.{conversion}.i256.f64(
                  double %number, metadata !"fpexcept.strict") strictfp
              %flags = call i32 @fetestexcept(i32 61) strictfp
              %result = zext i32 %flags to i64
              ret i64 %result
            }}"#
        );
        check(&text, flags);
    }
}

#[test]
fn a_shift_of_lanes_raises_no_floating_point_flag() {
    let text = "
        @lanes = global <4 x i32> <i32 31, i32 1, i32 2, i32 3>
        declare i32 @fetestexcept(i32)
        define i64 @test() strictfp {
          %lanes = load volatile <4 x i32>, ptr @lanes
          %shifted = shl <4 x i32> %lanes, %lanes
          store volatile <4 x i32> %shifted, ptr @lanes
          %flags = call i32 @fetestexcept(i32 61) strictfp
          %first = load volatile i32, ptr @lanes
          %both = or i32 %first, %flags
          %result = zext i32 %both to i64
          ret i64 %result
        }";
    check(text, 0x8000_0000);
}

#[test]
fn an_x87_number_without_its_integer_bit_is_a_nan() {
    // An unnormal and a pseudo-infinity, beside one and a subnormal.
    for (bits, nan, normal) in [
        ("3FFF4000000000000000", 1, 0),
        ("7FFF0000000000000000", 1, 0),
        ("3FFF8000000000000000", 0, 1),
        ("00004000000000000000", 0, 0),
    ] {
        let text = format!(
            "
            @bits = global i80 u0x{bits}
            define i64 @test() {{
              %number = load volatile x86_fp80, ptr @bits
              %is_nan = call i1 @llvm.is.fpclass.f80(x86_fp80 %number, i32 3)
              %is_normal = call i1 @llvm.is.fpclass.f80(x86_fp80 %number, i32 264)
              %high = select i1 %is_nan, i64 2, i64 0
              %low = zext i1 %is_normal to i64
              %result = or i64 %high, %low
              ret i64 %result
            }}"
        );
        check(&text, 2 * nan + normal);
    }
}

#[test]
fn a_far_place_in_a_large_frame_has_an_address() {
    let text = "
        declare void @use(ptr, ptr)
        define i8 @test() {
          %first = alloca [530000000 x i8]
          %second = alloca [540000000 x i8]
          call void @use(ptr %first, ptr %second)
          %last = getelementptr i8, ptr %second, i64 539999999
          %near = getelementptr i8, ptr %second, i64 536000000
          %beyond = getelementptr i8, ptr %second, i64 1000000000
          %result = load i8, ptr %last
          store i8 %result, ptr %near
          store i8 %result, ptr %beyond
          ret i8 %result
        }";
    let project = Project::new();
    project.add("in.ll", text);
    assert_eq!(project.quietly("phinery llc -O2 -filetype=null in.ll"), "");
}

#[test]
fn arguments_on_the_stack_count_for_the_size_of_the_frame() {
    let text = "
        declare void @use(ptr)
        define x86_fp80 @test(ptr byval([1000000000 x i8]) %first, ptr byval([1000000000 x i8]) %second, x86_fp80 %last) {
          %slot = alloca [500000000 x i8]
          call void @use(ptr %slot)
          ret x86_fp80 %last
        }";
    check_refusal(text, "a frame of more than a gigabyte");
}

#[test]
fn the_probes_keep_a_nest_argument_when_the_others_take_every_register() {
    let text = r#"
        define preserve_nonecc i64 @sum(ptr nest %chain, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64 %in_r11, i64 %in_rax)
            "probe-stack"="inline-asm" {
          %slot = alloca [100000 x i8]
          store volatile i8 0, ptr %slot
          %number = ptrtoint ptr %chain to i64
          %part = add i64 %number, %in_r11
          %sum = add i64 %part, %in_rax
          ret i64 %sum
        }
        define i64 @test() {
          %result = call preserve_nonecc i64 @sum(ptr nest inttoptr (i64 256 to ptr),
              i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 32, i64 3)
          ret i64 %result
        }"#;
    check(text, 0x123);
}
