//! Sections, symbols and relocations, above all those that assembly brings.

use crate::faults::{check, check_refusal};
use crate::shell::Project;

#[test]
fn assembly_finds_its_string_after_the_linker_has_merged_others() {
    let text = r#"
        module asm ".pushsection .rodata.str1.1, \22aMS\22, @progbits, 1"
        module asm ".asciz \22same\22; .asciz \22same\22; 1: .asciz \22other\22"
        module asm ".data; pointer: .quad 1b; .popsection"
        @pointer = external dso_local global ptr
        define i64 @test() {
          %string = load ptr, ptr @pointer
          %letter = load i8, ptr %string
          %result = zext i8 %letter to i64
          ret i64 %result
        }"#;
    check(text, b'o'.into());
}

#[test]
fn a_section_of_assembly_is_kept_with_its_companion_alone() {
    let text = r#"
        module asm ".section .text.used, \22ax\22; used: ret"
        module asm ".section .text.unused, \22ax\22; unused: ret"
        module asm ".section notes, \22ao\22, @progbits, used; .ascii \22kept\22"
        module asm ".section notes, \22ao\22, @progbits, unused; .ascii \22dropped\22"
        declare dso_local void @used()
        define i32 @main() { call void @used()  ret i32 0 }"#;
    let line = "phinery llc -filetype=obj in.ll && cc -Wl,--gc-sections in.o && llvm-readelf-22 -p notes a.out";
    let notes = Project::new().add("in.ll", text).quietly(line);
    assert!(notes.contains("kept") && !notes.contains("dropped"), "{notes}");
}

#[test]
fn a_register_as_an_address_takes_the_displacement_before_it() {
    let text = r#"
        @words = global [16 x i64] [i64 0, i64 7, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0,
                                    i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0]
        define i64 @test() {
          %result = call i64 asm "movq 8${1:a}, $0; addq ${1:a}, $0", "=&r,r,~{memory}"(ptr @words)
          ret i64 %result
        }"#;
    check(text, 7);
}

#[test]
fn an_operand_of_assembly_may_have_any_letters_in_its_name() {
    let text = r#"
        @"caf\C3\A9's" = dso_local global i64 7
        define i64 @test() {
          %result = call i64 asm "movq $1, $0", "=r,*m"(ptr elementtype(i64) @"caf\C3\A9's")
          ret i64 %result
        }"#;
    check(text, 7);
}

#[test]
fn assembly_makes_a_symbol_weak_that_only_the_ir_uses() {
    // phinery leaves the second to the system's assembler.
    for assembly in [".weak absent", ".weak absent; .rept 1; .endr"] {
        let text = format!(
            r#"module asm "{assembly}"
            declare void @absent()
            @pointer = global ptr @absent
            define i64 @test() {{ %result = load volatile i64, ptr @pointer  ret i64 %result }}"#
        );
        check(&text, 0);
    }
}

#[test]
fn code_that_assembly_puts_in_text_stays_out_of_a_function_elsewhere() {
    for (enter, leave) in [(".pushsection .text", ".popsection"), (".text", ".previous")] {
        let text = format!(
            r#"define i64 @test() section ".text.own" {{
              %result = call i64 asm sideeffect "{enter}; ud2; {leave}; movq $$3, $0", "=r"()
              ret i64 %result
            }}"#
        );
        check(&text, 3);
    }
}

#[test]
fn a_variable_without_a_name_stays_private_when_assembly_uses_it() {
    let text = r#"
        @0 = private global i32 7
        define i32 @read() {
          %result = call i32 asm "movl $1, $0", "=r,*m"(ptr elementtype(i32) @0)
          ret i32 %result
        }"#;
    let line = "phinery llc -filetype=obj in.ll && llvm-nm-22 --extern-only --just-symbol-name in.o";
    assert_eq!(Project::new().add("in.ll", text).quietly(line), "read\n");
}

#[test]
fn an_initializer_is_refused_if_a_relocation_would_give_other_bits() {
    for initializer in [
        "i128 add (i128 ptrtoint (ptr @target to i128), i128 u0x50000000000000000)",
        "ptr inttoptr (i32 ptrtoint (ptr @target to i32) to ptr)",
    ] {
        check_refusal(&format!("@target = global i8 0  @variable = global {initializer}"), "no relocation can compute");
    }
}

#[test]
fn a_section_with_a_zero_in_its_name_is_refused() {
    check_refusal(r#"@variable = global i32 0, section "a\00b""#, "has a zero byte");
}

#[test]
fn a_debug_section_that_is_loaded_is_not_compressed() {
    let source = r#"__attribute__((section(".debug_gdb_scripts"))) const char scripts[400] = "\1script.py";"#;
    let line = "phinery cc -O1 -g -gz -c in.c && llvm-readelf-22 -S in.o | grep -F .debug_gdb_scripts";
    let header = Project::new().add("in.c", source).quietly(line);
    assert!(header.contains(" A "), "{header}");
}

#[test]
fn a_symbol_that_assembly_only_declares_is_listed() {
    let project = Project::new();
    project.add("in.ll", r#"module asm ".globl anchor""#);
    assert_eq!(project.quietly("phinery llc -filetype=obj in.ll && llvm-nm-22 in.o").trim(), "U anchor");
}
