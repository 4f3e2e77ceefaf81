//! Sections, symbols and relocations, above all those that assembly brings.

use crate::faults::check;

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
