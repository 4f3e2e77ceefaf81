//! `phinery cc` and `phinery c++` do what clang would, with phinery as the optimizer.

mod shell;

use std::fs;

use shell::Project;

const MAIN: &str = "#include <stdio.h>\n#include \"sum.h\"\nint main(void) { printf(\"%d\\n\", sum(LIMIT)); }\n";
const SUM: &str = "int sum(int n) { int total = 0; for (int i = 0; i < n; i++) total += i; return total; }\n";
/// Only LLVM's optimizer adds this.
const BY_LLVM: &str = "local_unnamed_addr";

/// A small program in three files.
fn project() -> Project {
    let project = Project::new();
    project.add("main.c", MAIN).add("sum.c", SUM).add("sum.h", "#define LIMIT 10\nint sum(int);\n");
    project
}

#[test]
fn compiles_and_links_in_one_call_or_several() {
    let project = project();
    assert_eq!(project.quietly("phinery cc -O2 main.c sum.c && ./a.out"), "45\n");
    assert_eq!(project.quietly("phinery cc -Os -g -c main.c sum.c && phinery cc main.o sum.o -o two && ./two"), "45\n");
    assert_eq!(project.quietly("phinery cc -O1 -S sum.c && phinery cc -O3 main.c sum.s -o three && ./three"), "45\n");
    assert!(project.quietly("llvm-dwarfdump-22 sum.o").contains("DW_AT_name\t(\"total\")"));
}

#[test]
fn the_optimizer_is_phinery_at_the_level_asked_for() {
    let project = project();
    let at = |level| project.quietly(&format!("phinery cc {level} -S -emit-llvm -x c - -o - < sum.c"));
    assert!(at("-O2 -O0").contains("alloca") && at("").contains("alloca"));
    assert!(project.quietly("clang-22 -O2 -S -emit-llvm sum.c -o -").contains(BY_LLVM));
    let text = at("-O0 -O2");
    assert!(!text.contains("alloca") && !text.contains(BY_LLVM), "{text}");
    project.quietly("phinery cc -O2 -c -emit-llvm sum.c && phinery verify sum.bc");
}

#[test]
fn compiles_c_plus_plus() {
    let source = "#include <iostream>\nint main() { try { throw 7; } catch (int n) { std::cout << n; } }";
    assert_eq!(project().add("throw.cpp", source).quietly("phinery c++ -O2 throw.cpp && ./a.out"), "7");
}

#[test]
fn dependency_files_are_those_of_clang() {
    let project = project();
    for flags in ["-MD -c main.c -o 'out put.o' -MF main.d", "-MMD -MP -MT other -c main.c", "-MM main.c -o main.d"] {
        let by = |compiler| project.quietly(&format!("{compiler} -O2 {flags} && cat main.d && rm main.d"));
        assert_eq!(by("phinery cc"), by("clang-22"));
    }
}

#[test]
fn words_stay_as_they_are_even_in_response_files() {
    let project = project();
    project.add("a $b\".c", "#include <stdio.h>\nint main(void) { fputs(TEXT, stdout); }");
    project.add("flags", "\u{feff}-O2\r\n\t'-DTEXT=\"$(x) `y` \\\\\\\\ \\\\\"\"'\r\n'a $b\".c'");
    assert_eq!(project.quietly("phinery cc @flags && ./a.out"), "$(x) `y` \\ \"");
}

#[test]
fn probes_and_preprocessing_pass_through() {
    let project = project();
    for flags in ["-dumpmachine", "-print-search-dirs", "-O2 -E -dM sum.c", "-O2 -fsyntax-only -- sum.c"] {
        assert_eq!(project.quietly(&format!("phinery cc {flags}")), project.quietly(&format!("clang-22 {flags}")));
    }
}

#[test]
fn diagnostics_and_exit_codes_are_those_of_clang() {
    let project = project();
    project.add("bad.c", "int f(void) { return x; }").add("odd.c", "int f(void) { int unused; return 0; }");
    let calls = ["-c bad.c", "-c -Wall -Wno-such -fgcse odd.c", "-c missing.c", "-c -fno-such sum.c", "bad.c sum.c"];
    for flags in calls {
        let [ours, theirs] =
            ["phinery cc", "clang-22"].map(|compiler| project.shell(&format!("{compiler} -O2 {flags}")));
        assert_eq!((ours.code, &ours.errors), (theirs.code, &theirs.errors), "{flags}");
        assert!(!ours.errors.is_empty());
    }
    assert_eq!(project.shell("phinery cc -O2 -c bad.c sum.c").code, Some(1));
    project.quietly("test -f sum.o && test ! -e a.out");
    let unlinked = project.shell("phinery cc -O2 main.c");
    assert!(unlinked.code == Some(1) && unlinked.errors.contains("undefined reference to `sum'"));
}

#[test]
fn what_needs_llvm_goes_to_clang_with_one_note() {
    let project = project();
    let cases = [
        ("-fsanitize=address", "a sanitizer", "__asan_init"),
        ("-fprofile-generate", "profiling", "__profc_sum"),
        ("--coverage", "profiling", "llvm_gcda_start_file"),
        ("-finstrument-functions", "profiling", "call void @__cyg_profile_func_enter"),
        ("-flto -fwhole-program-vtables", "this kind of link-time optimization", BY_LLVM),
    ];
    for (flag, reason, sign) in cases {
        let done = project.shell(&format!("phinery cc -O2 {flag} -S -emit-llvm main.c sum.c && cat sum.ll"));
        assert_eq!(done.errors, format!("note: {reason} needs LLVM's own pipeline, so clang optimizes main.c\n"));
        assert!(done.output.contains(sign), "{flag}");
    }
}

#[test]
fn coroutines_keep_what_lives_across_their_suspensions() {
    let project = project();
    project.add("in.cpp", include_str!("programs/coroutines.cpp"));
    // LLVM is no oracle here: it misaligns the array, and once optimized the generator that fails destroys its variable twice.
    let word = |end| format!("a string that is too long to be stored inline ab{end} 7\n0\n~inner\n");
    let rest = "~outer\n~inner\n~outer\n~local\nout of a generator 1\nnegative\n3249996000000 1000\n11 22 106\n";
    let expected = [11, 33, 54, 76].map(word).concat() + rest;
    assert_eq!(project.quietly("phinery c++ -std=c++20 -O2 -g in.cpp && ./a.out"), expected);
    for (front_end, level) in [("-O2 -g", "-O0"), ("-O0 -g", "-O2"), ("-O2", "-O1")] {
        project
            .quietly(&format!("clang++-22 -std=c++20 {front_end} -Xclang -disable-llvm-passes -emit-llvm -c in.cpp"));
        project.quietly(&format!("phinery opt {level} -verify-each in.bc -o out.bc && opt-22 -disable-output out.bc"));
        let line = "phinery llc -filetype=obj out.bc && clang++-22 out.o && ./a.out";
        assert_eq!(project.quietly(line), expected, "{front_end}, {level}");
    }
}

#[test]
fn a_coroutines_frame_has_its_late_slots_but_not_the_arguments_that_its_caller_owns() {
    let project = project();
    project.add("in.cpp", include_str!("programs/coroutine_slots.cpp"));
    assert_eq!(project.quietly("phinery c++ -std=c++20 -O2 in.cpp && ./a.out"), "~7 ~0 4\n");
}

#[test]
fn the_usual_call_starts_clang_once() {
    let project = project();
    project.add("counted", "#!/bin/sh\necho >> starts; exec clang-22 \"$@\"");
    for flags in ["-O2 -g -c sum.c", "-O2 -MMD -MP -c sum.c -o other.o", "-O2 -flto -c sum.c", "-c sum.c"] {
        let line = format!(
            "chmod +x counted; rm -f starts; export PHINERY_CLANG=./counted; phinery cc {flags}; wc -l < starts"
        );
        assert_eq!(project.quietly(&line), "1\n", "{flags}");
    }
}

#[test]
fn what_the_driver_derives_from_the_outputs_name_is_as_with_clang() {
    let project = project();
    let recorded =
        project.quietly("phinery cc -O2 -g -grecord-command-line -c sum.c -o named.o && llvm-dwarfdump-22 named.o");
    assert!(recorded.contains("-o named.o") && !recorded.contains("/dev/fd"), "{recorded}");
    for flags in ["-MD -c main.c -o 'a b.x.o'", "-MMD -c main.c -o .o -MF .d", "-Wp,-MD,a.d -c main.c -o b.o"] {
        let by = |compiler| {
            project.quietly(&format!("{compiler} -O2 {flags} && find . -name '*.d' -print -exec cat {{}} ';' -delete"))
        };
        assert_eq!(by("phinery cc"), by("clang-22"), "{flags}");
    }
}

#[test]
fn the_compilers_have_names_of_one_word_and_name_phinery() {
    let project = project();
    project.add("a.cpp", "#include <iostream>\nint main() { std::cout << 1; }");
    project.quietly(
        "for name in '' -cc -cxx; do cp \"$PHINERY$name\" .; done; ./phinery install-names; ./phinery install-names",
    );
    assert_eq!(project.quietly("./phinery-cc -O2 main.c sum.c && ./a.out"), "45\n");
    assert_eq!(project.quietly("for name in cxx c++; do ./phinery-$name -O2 a.cpp && ./a.out; done"), "11");
    let version = project.quietly("./phinery-cc --version");
    let rest = version.strip_prefix(&project.quietly("clang-22 --version"));
    assert!(rest.is_some_and(|rest| rest.contains("phinery")), "{version}");
}

#[test]
fn debug_sections_are_compressed_on_request() {
    let project = project();
    project.add("in.c", include_str!("programs/machine.c"));
    let dump = |flags| {
        project.quietly(&format!("phinery cc -w -O2 -g {flags} -c in.c && cc in.o && llvm-dwarfdump-22 -a a.out"))
    };
    assert_eq!(dump(""), dump("-gz"));
    project.quietly("llvm-readelf-22 -S in.o | grep -q '[.]debug_info .* C '");
}

#[test]
fn the_code_generators_diagnostics_are_at_the_lines_of_the_source() {
    let project = project();
    let old =
        "void old(void) __attribute__((warning(\"prefer new\")));\nint f(void) { int unused; old(); return 0; }\n";
    project.add("old.c", old).add("asm.c", "\nvoid f(void) { __asm__(\"nonsense\"); }\n");
    project.add("frame.c", "void g(char *);\nvoid f(void) { char b[999]; g(b); }\n");
    let calls =
        ["-Wall -c old.c", "-S -o - old.c", "-c -x c - < old.c", "-c asm.c", "-c -Wframe-larger-than=9 frame.c"];
    for flags in calls {
        let [ours, theirs] =
            ["phinery cc", "clang-22"].map(|compiler| project.shell(&format!("{compiler} -O2 {flags}")));
        let errors = ours.errors.split("note: a diagnostic of the code generator").next().unwrap();
        assert_eq!((ours.code, &ours.output, errors), (theirs.code, &theirs.output, &*theirs.errors), "{flags}");
        assert!(errors.contains(":2:"), "{errors}");
    }
}

#[test]
fn no_option_is_lost_or_doubled_between_the_two_runs_of_clang() {
    let project = project();
    project.add("atomic.c", "int bump(_Atomic int *p) { return ++*p; }");
    project
        .add("vector.c", "typedef int V __attribute__((vector_size(16))); void g(void); V f(V a) { g(); return a; }");
    project.add("hidden.c", "__attribute__((visibility(\"hidden\"))) int hidden;").add("image", "device code");
    let calls = [
        "-S -o - --target=thumbv6m-none-eabi -mthread-model single atomic.c",
        "-S -o - --target=powerpc64-ibm-aix -maltivec -mabi=vec-extabi vector.c",
        "-S -o - --target=powerpc64-ibm-aix -mignore-xcoff-visibility hidden.c",
        "-S -o - -Xclang -fembed-offload-object=image hidden.c | grep -c 'device code'",
        "-c -fstack-usage atomic.c && cat atomic.su",
        "-S -emit-llvm -o - ./atomic.c | head -2",
        "-c -ftime-trace -ftime-trace-granularity=0 atomic.c && grep -c Frontend atomic.json",
    ];
    for flags in calls {
        let [ours, theirs] =
            ["phinery cc", "clang-22"].map(|compiler| project.shell(&format!("{compiler} -O2 {flags}")));
        assert_eq!((ours.code, ours.output), (Some(0), theirs.output), "{flags}");
    }
}

#[test]
fn a_failed_compilation_leaves_no_old_object() {
    let line = "phinery cc -O2 -c sum.c && echo 'int x = ;' > sum.c && ! phinery cc -O2 -c sum.c 2>/dev/null";
    project().quietly(&format!("{line} && test ! -e sum.o"));
}

#[test]
fn a_missing_or_old_clang_is_a_clear_error() {
    let project = project();
    let cases = [
        ("PATH=/nowhere", "there is no `clang-22` or `clang` on the path"),
        ("PHINERY_CLANG=no-such-clang", "PHINERY_CLANG names `no-such-clang`, which is not a program"),
        ("PHINERY_CLANG=clang-19", "is clang 19, and phinery needs clang 22"),
    ];
    for (setting, message) in cases {
        let done = project.shell(&format!("{setting} \"$PHINERY\" cc -O2 -c sum.c"));
        assert!(done.code == Some(1) && done.errors.contains(message), "{}", done.errors);
    }
}

#[test]
fn a_signal_leaves_no_temporary_file() {
    // Opening the pipe for writing returns once the front end is reading it.
    let line = "mkfifo slow.c; \"$PHINERY\" cc -O2 -c slow.c 2>/dev/null & exec 3>slow.c; kill $!; wait $!";
    assert_eq!(project().shell(line).code, Some(128 + 15));
}

#[test]
fn slots_that_are_borrowed_from_make_go_back() {
    let function = |n| format!("int f{n}(int *p) {{ return p[{n}] ? p[0] * {n} : p[1] + p[2]; }}\n");
    let project = project();
    project.add("large.c", &(0..2000).map(function).collect::<String>());
    project.add("Makefile", "all:\n\t+@\"$$PHINERY\" cc -O1 -c -emit-llvm large.c -o shared.bc\n");
    // Make complains if it ends with fewer slots than it began with.
    project.quietly("unset MAKEFLAGS; make -j3 && phinery cc -O1 -c -emit-llvm large.c -o alone.bc");
    project.quietly("cmp shared.bc alone.bc");
}

#[test]
fn a_rust_crate_becomes_a_program_by_the_documented_commands() {
    let guide = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/cargo.md")).unwrap();
    let commands = guide.split_once("## By hand").unwrap().1.split("```").nth(1).unwrap().strip_prefix("sh").unwrap();
    let project = project();
    project.quietly("mkdir -p src shout/src");
    project.add("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n[dependencies]\nshout.path = 'shout'");
    project.add("shout/Cargo.toml", "[package]\nname = 'shout'\nedition = '2024'");
    project.add("shout/src/lib.rs", "pub fn shout(text: &str) -> String { text.to_uppercase() }");
    let main = "fn main() {
        std::panic::set_hook(Box::new(|_| ()));
        println!(\"{} {}\", shout::shout(\"hello\"), std::panic::catch_unwind(|| panic!()).is_err());
    }";
    let done = project.add("src/main.rs", main).shell(&format!("set -e; export CARGO_TARGET_DIR=target; {commands}"));
    assert_eq!(done.output, "HELLO true\n", "{}", done.errors);
}

#[test]
fn the_code_is_phinerys_own_unless_it_lacks_something() {
    let project = Project::new();
    project.add("in.c", "int twice(int x) { return 2 * x; }");
    let compile = |line: &str| {
        project.shell(&format!("{line} -O2 -c in.c && llvm-readelf-22 -p .comment in.o | grep -c ' phinery '"))
    };
    let cases = [
        ("phinery cc -g -fPIC -fstack-protector-strong -fcf-protection -ffunction-sections -ffast-math", "1\n", ""),
        ("phinery cc -march=native", "1\n", ""),
        ("phinery cc -march=haswell -mno-movbe -mno-mmx -mno-mwaitx", "1\n", ""),
        ("phinery cc -msse2 -mfpmath=sse -mrecip -mskip-rax-setup", "1\n", ""),
        ("phinery c++ -x c++ -fstrict-vtable-pointers", "1\n", ""),
        ("export PHINERY_CODEGEN=llvm; phinery cc", "0\n", ""),
        ("phinery cc --target=aarch64-linux-gnu", "0\n", ""),
        ("phinery cc -femulated-tls", "0\n", "phinery's code generator lacks `-femulated-tls`"),
        (
            "phinery cc -fzero-call-used-regs=all",
            "0\n",
            "phinery cannot compile the attribute `\"zero-call-used-regs\"=\"all\"`, in `@twice`",
        ),
    ];
    for (line, count, lack) in cases {
        let note = if lack.is_empty() {
            String::new()
        } else {
            format!("note: {lack}, so clang generates the code of in.c\n")
        };
        let done = compile(line);
        assert_eq!((&*done.output, done.errors), (count, note), "{line}");
    }
}

#[test]
fn assembly_finds_files_in_the_directories_of_headers() {
    let project = Project::new();
    let source = r#"__asm__(".pushsection .rodata; text: .incbin \"text.bin\"; .byte 0; .popsection");
        extern const char text[];
        int puts(const char *);
        int main(void) { puts(text); }"#;
    project.quietly("mkdir assets");
    project.add("in.c", source).add("assets/text.bin", "hello");
    let note = "note: the assembly at file scope needs clang's own assembler, so clang optimizes in.c\n";
    for line in ["phinery cc -O2 -Iassets -c in.c && cc in.o", "phinery cc -O2 -Wa,-Iassets in.c"] {
        let done = project.shell(&format!("rm -f a.out; {line} && ./a.out"));
        assert_eq!((&*done.output, &*done.errors), ("hello\n", note), "{line}");
    }
    let done = project.shell("phinery cc -O2 -c in.c || echo failed");
    assert_eq!(done.output, "failed\n");
    assert_eq!(done.errors.matches("Could not find incbin file").count(), 1, "{}", done.errors);
}

#[test]
fn only_a_source_that_needs_a_tls_descriptor_is_handed_over() {
    let project = Project::new();
    project.add("in.c", "extern _Thread_local int count; int next(void) { return ++count; }");
    let descriptors = |model: &str| {
        let compile = format!("phinery cc -O2 -mtls-dialect=gnu2 {model} -c in.c");
        let done = project.shell(&format!("{compile} && llvm-readelf-22 -r in.o | grep -c TLSDESC_CALL"));
        (done.output, done.errors)
    };
    assert_eq!(descriptors("-fPIE"), ("0\n".into(), String::new()));
    let note = "note: phinery cannot compile a TLS descriptor, in `@next`, so clang generates the code of in.c\n";
    assert_eq!(descriptors("-fPIC"), ("1\n".into(), note.into()));
}

#[test]
fn every_processor_that_clang_lists_is_known() {
    let project = Project::new();
    project.add("in.c", "int twice(int x) { return 2 * x; }");
    let refusal = project.shell("clang-22 -march=none -c in.c").errors;
    let (_, names) = refusal.split_once("values are: ").unwrap();
    for name in names.trim().split(", ") {
        assert_eq!(project.shell(&format!("phinery cc -O2 -march={name} -c in.c")).errors, "", "{name}");
    }
}

#[test]
fn response_files_may_be_long_and_may_ask_for_a_database() {
    let project = Project::new();
    let macros: String = (0..70_000).map(|number| format!("-DMACRO_{number}_WITH_A_NAME_THAT_IS_LONG=1\n")).collect();
    project.add("long", &format!(r#"{macros} '-DTEXT="a \\\\ b"'"#)).add("outer", "@inner").add("inner", "-MJ in.json");
    project.add("in.c", "int puts(const char *); int main(void) { puts(TEXT); }");
    assert_eq!(project.quietly("phinery cc -O2 in.c @long && ./a.out"), "a \\ b\n");
    assert_eq!(project.shell("phinery cc -O2 -DTEXT=0 -c in.c @outer && test -s in.json").code, Some(0));
}

#[test]
fn compiling_needs_no_place_for_temporary_files() {
    let project = Project::new();
    project.add("in.c", "int main(void) {}");
    assert_eq!(project.quietly("export TMPDIR=$PWD/none; phinery cc -O2 -c in.c && ls -A"), "in.c\nin.o\n");
}
