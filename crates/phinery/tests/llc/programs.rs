//! Programs print what they do when clang compiles them, however they are optimized, hardened and linked.

use crate::shell::Project;

const PROGRAMS: [(&str, &str); 6] = [
    ("corners.c", include_str!("programs/corners.c")),
    ("machine.c", include_str!("../programs/machine.c")),
    ("shapes.cpp", include_str!("../programs/shapes.cpp")),
    ("frames.c", include_str!("programs/frames.c")),
    ("symbols.cpp", include_str!("programs/symbols.cpp")),
    ("statements.c", include_str!("programs/statements.c")),
];

/// Compiles each program with these options for clang and `llc`, and links it by `link`.
fn check(clang: &str, llc: &str, link: &str) {
    for (name, text) in PROGRAMS {
        let project = Project::new();
        project.add(name, text).quietly(&format!("clang-22 -w {clang} -emit-llvm -c {name} -o in.bc"));
        let expected = project.quietly(&format!("clang-22 -w -c {name} -o own.o && clang++-22 own.o -lm && ./a.out"));
        let found =
            project.quietly(&format!("phinery llc -verify-each {llc} -filetype=obj in.bc && {link} && ./a.out"));
        assert_eq!(found, expected, "{name}");
        assert_eq!(project.quietly("llvm-readelf-22 -l a.out | grep GNU_STACK | grep -c 'RW '"), "1\n");
    }
}

#[test]
fn unoptimized() {
    check("-O0", "-O0", "clang++-22 in.o");
}

#[test]
fn at_a_fixed_address() {
    check("-O2 -fno-pic", "-relocation-model=static", "clang++-22 -no-pie -fuse-ld=lld in.o");
}

#[test]
fn in_a_shared_library() {
    for linker in ["bfd", "lld"] {
        let link =
            format!("clang++-22 -fuse-ld={linker} -shared -Wl,-z,text in.o -o libin.so && clang++-22 ./libin.so");
        check("-O1 -fPIC", "", &link);
    }
}

#[test]
fn vectorized_and_in_sections() {
    check("-O3 -march=x86-64-v3", "-function-sections -data-sections", "clang++-22 -Wl,--gc-sections in.o");
}

#[test]
fn hardened() {
    let flags =
        "-fstack-protector-all -fstack-clash-protection -fcf-protection -fno-omit-frame-pointer -mno-red-zone -fno-plt";
    check(&format!("-O2 {flags}"), "", "llvm-readelf-22 -n in.o | grep -q 'IBT, SHSTK' && clang++-22 in.o");
}

#[test]
fn a_smashed_stack_is_noticed() {
    let source =
        "int main(int count, char **) { volatile char bytes[16]; for (int i = 0; i < 64 * count; i++) bytes[i] = 1; }";
    let project = Project::new();
    project
        .add("in.c", source)
        .quietly("clang-22 -w -fstack-protector -O1 -emit-llvm -c in.c && phinery llc -filetype=obj in.bc && cc in.o");
    assert!(project.shell("./a.out").errors.contains("stack smashing detected"));
}

/// The trap flag stops the program after each instruction, and the handler then unwinds.
#[test]
fn frame_tables_are_right_at_every_instruction() {
    let project = Project::new();
    project.add("stepped.c", include_str!("programs/frames.c")).add("stepper.c", include_str!("programs/stepper.c"));
    for flags in ["-O0", "-O2", "-O2 -fstack-clash-protection -fno-omit-frame-pointer"] {
        project.quietly(&format!(
            "clang-22 -w {flags} -DSTEPPED -emit-llvm -c stepped.c && phinery llc -filetype=obj stepped.bc"
        ));
        assert_eq!(
            project.quietly("clang-22 -O1 stepper.c stepped.o -Wl,-z,now && ./a.out"),
            "unwound at every step\n",
            "{flags}"
        );
    }
}

#[test]
fn rare_operations() {
    let text = r#"
        @constant = constant i128 7, align 16
        @line = constant [10 x i8] c"%d %x %d\0A\00"
        @lanes = global <2 x i24> <i24 1, i24 2>
        declare i32 @printf(ptr, ...)
        define half @fused(half %a, half %b, half %c) { %r = call half @llvm.fma(half %a, half %b, half %c)  ret half %r }
        define i32 @main() "target-features"="+avx,+cx16" {
          %wide = load atomic i128, ptr @constant seq_cst, align 16
          %seven = trunc i128 %wide to i32
          ; The product is halfway between two halves, and the addend decides.
          %sum = call half @fused(half 0xH7801, half 0xH3E00, half 0xH8001)
          %bits = bitcast half %sum to i16
          %word = zext i16 %bits to i32
          %some = call <2 x i24> @llvm.masked.load(ptr @lanes, <2 x i1> <i1 0, i1 1>, <2 x i24> zeroinitializer)
          %lane = extractelement <2 x i24> %some, i32 1
          %two = zext i24 %lane to i32
          call i32 (ptr, ...) @printf(ptr @line, i32 %seven, i32 %word, i32 %two)
          ret i32 0
        }"#;
    assert_eq!(
        Project::new().add("in.ll", text).quietly("phinery llc -filetype=obj in.ll && cc in.o && ./a.out"),
        "7 7a01 2\n"
    );
}
