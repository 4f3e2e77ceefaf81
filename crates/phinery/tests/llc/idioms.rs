//! Small functions at the edge of what a fold, an idiom or a shortcut of the frame may assume.

use crate::faults::check;

#[test]
fn an_argument_on_the_stack_stays_the_position_of_a_tested_bit() {
    let text = "
        define i64 @shift(i32 %bits, i64, i64, i64, i64, i64, i32 %position) {
          %shifted = lshr i32 %bits, %position
          %bit = and i32 %shifted, 1
          %is_set = icmp ne i32 %bit, 0
          %result = select i1 %is_set, i64 16, i64 32
          ret i64 %result
        }
        define i64 @choose(i64, i64, i64, i64, i64, i64, i32 %key) {
          switch i32 %key, label %no [ i32 1, label %yes  i32 4, label %yes  i32 9, label %yes  i32 20, label %yes ]
        yes:
          ret i64 1
        no:
          ret i64 2
        }
        define i64 @test() {
          %shifted = call i64 @shift(i32 16, i64 0, i64 0, i64 0, i64 0, i64 0, i32 4)
          %chosen = call i64 @choose(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i32 9)
          %result = or i64 %shifted, %chosen
          ret i64 %result
        }";
    check(text, 0x11);
}

#[test]
fn assembly_that_writes_a_slot_has_the_frame() {
    let text = r#"
        declare i64 @labs(i64)
        define i64 @magnitude(i1 %writes, i1 %reads) {
        entry:
          %slot = alloca [8 x i64]
          br i1 %writes, label %write, label %done
        write:
          call void asm sideeffect "movq $$-7, $0", "=*m"(ptr elementtype(i64) %slot)
          br i1 %reads, label %read, label %done
        read:
          %number = load i64, ptr %slot
          %result = call i64 @labs(i64 %number)
          ret i64 %result
        done:
          ret i64 0
        }
        define i64 @test() { %result = call i64 @magnitude(i1 true, i1 true)  ret i64 %result }"#;
    check(text, 7);
}

#[test]
fn probes_do_not_come_between_a_comparison_and_its_use() {
    let text = r#"
        define void @use(ptr %buffer) { ret void }
        define i64 @least(i64 %left, i64 %right) "probe-stack"="inline-asm" "stack-probe-size"="256" {
          %buffer = alloca [1000 x i8]
          %is_equal = icmp eq i64 %left, %right
          br i1 %is_equal, label %equal, label %unequal
        unequal:
          %is_less = icmp ult i64 %left, %right
          %result = select i1 %is_less, i64 %left, i64 %right
          call void @use(ptr %buffer)
          ret i64 %result
        equal:
          ret i64 0
        }
        define i64 @test() { %result = call i64 @least(i64 1, i64 2)  ret i64 %result }"#;
    check(text, 1);
}

#[test]
fn a_landing_pad_counts_only_on_the_registers_that_the_unwinder_restores() {
    for convention in ["preserve_mostcc", "preserve_allcc", "coldcc"] {
        let text = format!(
            "declare void @_ZSt16__throw_bad_castv()
            declare i32 @__gxx_personality_v0(...)
            define {convention} void @throw() {{ call void @_ZSt16__throw_bad_castv()  ret void }}
            define i64 @catch(i64 %number) personality ptr @__gxx_personality_v0 {{
              invoke {convention} void @throw() to label %done unwind label %pad
            pad:
              landingpad {{ ptr, i32 }} catch ptr null
              ret i64 %number
            done:
              ret i64 0
            }}
            define i64 @test() {{ %result = call i64 @catch(i64 9)  ret i64 %result }}"
        );
        check(&text, 9);
    }
}

#[test]
fn a_dynamic_allocation_lies_above_all_the_arguments_of_a_call() {
    // With one more integer before them, `%pair` would fill the gap before `%aligned`, and `%last` be in a register.
    let text = "
        @zeros = global [4 x i64] zeroinitializer, align 32
        define void @take(i64, i64, i64, i64, ptr byval(i64) %word, i128 %pair,
                          ptr byval([4 x i64]) align 32 %aligned, i64 %last) {
          ret void
        }
        define i64 @keep(i64 %count) {
          %object = alloca i64, i64 %count
          store volatile i64 5, ptr %object
          call void @take(i64 0, i64 0, i64 0, i64 0, ptr byval(i64) @zeros, i128 0,
                          ptr byval([4 x i64]) align 32 @zeros, i64 9)
          %result = load volatile i64, ptr %object
          ret i64 %result
        }
        define i64 @test() { %result = call i64 @keep(i64 4)  ret i64 %result }";
    check(text, 5);
}

#[test]
fn a_constant_index_has_only_the_bits_of_its_type() {
    let text = "
        define i64 @test() {
          %one = trunc i32 257 to i8
          %changed = insertelement <3 x i64> <i64 1, i64 2, i64 3>, i64 32, i8 %one
          %inserted = extractelement <3 x i64> %changed, i32 1
          %extracted = extractelement <3 x i64> <i64 1, i64 2, i64 3>, i8 %one
          %result = or i64 %inserted, %extracted
          ret i64 %result
        }";
    check(text, 0x22);
}

#[test]
fn a_large_constant_stays_out_of_a_relocation() {
    let text = "
        @variable = dso_local thread_local(localexec) global i32 0
        define i32 @mix(i32 %number) {
          %moved = add i32 %number, -2147483648
          %address = call ptr @llvm.threadlocal.address(ptr @variable)
          %bits = ptrtoint ptr %address to i32
          %sum = add i32 %moved, %bits
          ret i32 %sum
        }
        define i64 @test() {
          %first = call i32 @mix(i32 3)
          %second = call i32 @mix(i32 1)
          %difference = sub i32 %first, %second
          %result = zext i32 %difference to i64
          ret i64 %result
        }";
    check(text, 2);
}

#[test]
fn a_long_chain_of_negations_is_compiled() {
    const LENGTH: usize = 60_001;
    let negations: String =
        (0..LENGTH).map(|index| format!("%bit{} = xor i1 %bit{index}, true\n", index + 1)).collect();
    let text = format!(
        "define i64 @choose(i1 %bit0) {{
          {negations}
          br i1 %bit{LENGTH}, label %yes, label %no
        yes:
          ret i64 1
        no:
          ret i64 2
        }}
        define i64 @test() {{ %result = call i64 @choose(i1 true)  ret i64 %result }}"
    );
    check(&text, 2);
}
