//! Modules merge by the linker's rules, under `phinery cc -flto` and `phinery opt`.

mod shell;

use shell::Project;

const PRINTS: &str = "int printf(const char *, ...);\n";

/// What a line prints under each linker, with `$CC` and `$CXX` for the compilers with LTO and `$PLAIN` for one without.
/// Nothing may be left to LLVM's plugin, which would compile without a trace of phinery.
#[track_caller]
fn check(project: &Project, line: &str, expected: &str) {
    for (linker, kind) in [("bfd", "-flto"), ("lld", "-flto=thin")] {
        let flags = format!("-O2 {kind} -fuse-ld={linker} -Qunused-arguments");
        let setting = format!("set -e; CC='phinery cc {flags}'; CXX='phinery c++ {flags}'; PLAIN='clang-22 -O1 -fPIC'");
        let printed =
            project.quietly(&format!("{setting}; {line}; llvm-readelf-22 -p .comment a.out | grep -q phinery"));
        assert_eq!(printed, expected, "{linker}");
    }
}

#[test]
fn calls_between_files_are_inlined_and_local_names_stay_apart() {
    let project = Project::new();
    project.add(
        "a.c",
        &format!("{PRINTS} static int own = 1; int get(void); int main() {{ own++; printf(\"%d %d\", own, get()); }}"),
    );
    project.add("b.c", "static volatile int own = 40; int get(void) { return own; } int unused(void) { return 0; }");
    check(&project, "$CC -g -c a.c b.c; $CC a.o b.o; ./a.out; nm a.out | grep -c ' get\\| unused' || true", "2 400\n");
    check(&project, "$CC -static -s a.c b.c; ./a.out", "2 40");
    check(&project, "$CC -r a.c b.c -o both.o; cc both.o; ./a.out; nm a.out | grep -c ' unused'", "2 401\n");
    check(&project, "export PHINERY_CODEGEN=llvm; $CC a.c b.c; ./a.out; unset PHINERY_CODEGEN; $CC a.c b.c", "2 40");
}

#[test]
fn an_archive_gives_only_the_members_that_are_needed() {
    let project = Project::new();
    let loud =
        |name: &str| format!("{PRINTS} __attribute__((constructor)) static void loud(void) {{ printf(\"{name} \"); }}");
    project.add("main.c", "int first(void); int main() { return first(); }");
    project.add("first.c", &format!("{} int native(void); int first(void) {{ return native(); }}", loud("first")));
    project.add("native.c", "int last(void); int native(void) { return last(); }");
    project.add("last.c", "int last(void) { return 0; }").add("idle.c", &loud("idle"));
    let make = "$CC -c first.c last.c idle.c; $PLAIN -c native.c; rm -f *.a";
    for archiver in ["ar rcS", "llvm-ar-22 rc", "llvm-ar-22 rcT"] {
        check(
            &project,
            &format!("{make}; {archiver} libx.a idle.o last.o native.o first.o; $CC main.c -L. -lx; ./a.out"),
            "first ",
        );
    }
    check(&project, "$CC main.c -Wl,--whole-archive libx.a -Wl,--no-whole-archive; ./a.out", "idle first ");
}

#[test]
fn weak_and_common_symbols_give_way() {
    let project = Project::new();
    let main = "int big[2]; __attribute__((weak)) int one(void) { return 0; } __attribute__((weak)) int two(void) { return 0; }
        int same(void) __attribute__((alias(\"one\"))); __attribute__((weak)) int none(void); int last(void);
        int main() { big[1] = 1; printf(\"%d %d %d %d %d\", one(), two(), same(), !none, last()); }";
    project.add("main.c", &format!("{PRINTS} {main}")).add("native.c", "int two(void) { return 2; }");
    project.add(
        "other.c",
        "int big[900]; int one(void) { return 1; } int last(void) { big[899] = 3; return big[1] + big[899]; }",
    );
    check(&project, "$PLAIN -c native.c; $CC -fcommon main.c other.c native.o; ./a.out", "1 2 0 1 4");
}

#[test]
fn an_inline_variable_is_made_once_wherever_it_prevails() {
    let project = Project::new();
    let header =
        "#include <cstdio>\n inline int made = std::printf(\"made \"); inline int next() { static int n; return ++n; }";
    project.add("shared.h", header);
    project.add("a.cpp", "#include \"shared.h\"\n int b(), c(); int main() { next(); b(); try { c(); } catch (int n) { std::printf(\"%d\", n); } }");
    project.add("b.cpp", "#include \"shared.h\"\n int b() { return next(); }");
    project.add("c.cpp", "#include \"shared.h\"\n int c() { throw next(); }");
    for order in ["a.cpp b.cpp c.cpp", "c.o a.cpp b.cpp", "a.cpp c.o b.cpp"] {
        check(&project, &format!("$PLAIN -fno-inline -c c.cpp; $CXX -g {order}; ./a.out"), "made 3");
    }
}

#[test]
fn shared_libraries_and_version_scripts_keep_what_they_need() {
    let project = Project::new();
    project.add(
        "main.c",
        &format!("{PRINTS} int shown(void); int back(void) {{ return 4; }} int main() {{ printf(\"%d \", shown()); }}"),
    );
    project.add("a.c", "int secret(void); int shown(void) { return secret() + 1; }");
    project.add("b.c", "int back(void); _Thread_local int extra = 2; int secret(void) { return back() + extra; }");
    project.add("map", "V1 { global: shown; local: *; };");
    let line = "$CC -fPIC -shared a.c b.c -Wl,--version-script=map -o libx.so; $CC main.c ./libx.so; ./a.out";
    check(&project, &format!("{line}; nm libx.so | grep -c secret || true"), "7 0\n");
}

#[test]
fn options_assembly_and_sections_may_name_symbols() {
    let project = Project::new();
    let main = "int value(void), assembled(void); extern int __start_list[], __stop_list[];
        int main() { printf(\"%d %d %d \", value(), assembled(), (int)(__stop_list - __start_list)); }";
    project.add("main.c", &format!("{PRINTS} {main}"));
    project
        .add("value.c", "int value(void) { return 1; }")
        .add("wrap.c", "int __real_value(void); int __wrap_value(void) { return 10 + __real_value(); }");
    project.add("asm.c", r#"__asm__(".globl assembled\nassembled: jmp helper");"#);
    project.add("rest.c", "int helper(void) { return 5; } int asked(void) { return 6; } __attribute__((section(\"list\"))) int entry = 1;");
    let line = "$CC main.c value.c wrap.c asm.c rest.c -Wl,--wrap=value -u asked; ./a.out; nm a.out | grep -c asked";
    check(&project, line, "11 5 1 1\n");
}

#[test]
fn only_the_file_that_is_refused_goes_to_clang() {
    let project = Project::new();
    project.add("main.c", "int odd(int); int main(int count) { return odd(count) - 2; }");
    project.add("odd.c", "__attribute__((zero_call_used_regs(\"all\"), noinline)) int odd(int x) { return x + 1; }");
    let done = project.shell("phinery cc -w -O2 -flto main.c -c && phinery cc -O2 -flto -c odd.c && phinery cc -flto main.o odd.o && ./a.out");
    assert_eq!(done.code, Some(0));
    assert!(done.errors.ends_with("so clang compiles odd.o\n") && done.errors.lines().count() == 1, "{}", done.errors);
}

#[test]
fn the_linker_reports_what_is_wrong() {
    let project = Project::new();
    project.add("a.c", "int twice; int missing(void); int main() { return missing(); }").add("b.c", "int twice = 1;");
    for (files, message) in [("a.c b.c", "multiple definition of `twice'"), ("a.c", "undefined reference to `missing'")]
    {
        let done = project.shell(&format!("phinery cc -O2 -flto {files}"));
        assert!(done.code == Some(1) && done.errors.contains(message), "{}", done.errors);
    }
}

#[test]
fn opt_merges_as_llvm_does() {
    let project = Project::new();
    project.add("a.cpp", include_str!("programs/shapes.cpp")).add("b.c", include_str!("programs/machine.c"));
    project.add("c.cpp", include_str!("llc/programs/symbols.cpp"));
    project.quietly("clang-22 -w -g -O1 -Xclang -disable-llvm-passes -emit-llvm -c a.cpp && clang-22 -w -g -emit-llvm -Dmain=second_main -c b.c");
    project.quietly("clang-22 -w -g -O1 -emit-llvm -Dmain=third_main -c c.cpp");
    let run = |merge| {
        project.quietly(&format!("{merge} a.bc b.bc c.bc -o all.bc && opt-22 -disable-output all.bc && clang++-22 all.bc && ./a.out && llvm-nm-22 -g all.bc"))
    };
    assert_eq!(run("phinery opt -verify-each"), run("llvm-link-22"));

    let done = project.shell("phinery opt a.bc a.bc -o all.bc");
    assert!(done.code == Some(1) && done.errors.contains("a.bc and a.bc both define `"), "{}", done.errors);
}

#[test]
fn a_protection_is_claimed_only_if_every_module_has_it() {
    let project = Project::new();
    project.add("a.c", "int a;").add("b.c", "int b;").add("c.c", "int c;");
    project.quietly("clang-22 -fcf-protection -emit-llvm -c a.c b.c && clang-22 -emit-llvm -c c.c");
    let claims =
        |files| project.quietly(&format!("phinery opt -S {files}")).contains("\"cf-protection-branch\", i32 1");
    assert!(claims("a.bc b.bc") && !claims("a.bc c.bc") && !claims("c.bc a.bc"));
}

#[test]
fn the_linkers_other_ways_to_name_inputs_and_symbols() {
    let project = Project::new();
    let loud =
        |name: &str| format!("{PRINTS} __attribute__((constructor)) static void loud(void) {{ printf(\"{name} \"); }}");
    project.add("main.c", &format!("{} int second(void); int main() {{ return second(); }}", loud("main")));
    project.add("first.c", &format!("{} int first(void) {{ return 0; }}", loud("first")));
    project.add("second.c", &format!("{} int first(void); int second(void) {{ return first(); }}", loud("second")));
    project.add("shared.c", &format!("{} int second(void) {{ return 0; }}", loud("shared")));
    let make = "$CC -fPIC -c first.c second.c; rm -f libx.*; ar rcS libx.a first.o second.o";
    check(&project, &format!("{make}; $CC main.c -Wl,--library-path=.,--library=x; ./a.out"), "main second first ");
    let both =
        "$PLAIN -shared shared.c -o libx.so; $CC main.c -L. -Wl,--push-state,-Bstatic -lc_nonshared -Wl,--pop-state";
    check(&project, &format!("{both} -lx -Wl,-rpath,.; ./a.out"), "shared main ");
    check(&project, "$CC main.c libx.a -Wl,--dependency-file=d; grep -c 'libx.a\\|lto.o' d", "2\n");

    project.add("api.c", "int second(void); int api(void) { return second(); }");
    let line = "$PLAIN -c api.c; $CC -shared api.o libx.a -Wl,--exclude-libs,ALL; nm -Dj --defined-only a.out";
    check(&project, line, "api\n");
    project.add("script", "INCLUDE inner").add("inner", "PROVIDE(second = first);");
    check(&project, "$CC main.c first.o script; ./a.out", "main first ");
    let lazy =
        "phinery cc -O2 -flto -fuse-ld=lld -Wl,--start-lib first.o second.o -Wl,--end-lib api.o main.c && ./a.out";
    assert!(project.quietly(lazy).contains("main "));
}

#[test]
fn what_is_never_reached_needs_no_definition() {
    let project = Project::new();
    project.add(
        "a.c",
        "__attribute__((visibility(\"hidden\"))) void lost(void); static int is_on(void) { return 0; }
        void stream_open(void) { lost(); } int main() { if (is_on()) lost(); }",
    );
    check(&project, "$CC a.c; ./a.out", "");
}

#[test]
fn assembly_finds_its_own_static() {
    let project = Project::new();
    let reads = |name: &str, value: u32| {
        format!(
            "static int v __attribute__((used)) = {value};
            int {name}(void) {{ int r; __asm__(\"movl v(%%rip), %0\" : \"=r\"(r)); return r; }}"
        )
    };
    project.add("a.c", &reads("a", 1)).add("b.c", &reads("b", 2));
    project.add("main.c", &format!("{PRINTS} int a(void), b(void); int main() {{ printf(\"%d %d\", a(), b()); }}"));
    check(&project, "$CC main.c a.c b.c; ./a.out", "1 2");
}

#[test]
fn a_link_that_cannot_be_tried_still_succeeds() {
    let project = Project::new();
    project.add("a.c", "void _start(void) { for (;;); }");
    project.quietly(
        "phinery cc -O2 -flto -nostdlib -static a.c -Wl,--oformat=binary 2> said && grep -q 'one by one' said",
    );
    project.quietly("phinery cc -O2 -flto -c a.c && $PHINERY-llvm-ar qc x.a a.o && $PHINERY-llvm-ranlib x.a");
}

#[test]
fn an_alias_of_an_overridden_function_jumps_to_its_own_labels() {
    let project = Project::new();
    let main = r#"
        __attribute__((weak)) int pick(int i) { static void *to[] = {&&a, &&b}; goto *to[i]; a: return 1; b: return 2; }
        int own(int) __attribute__((alias("pick")));
        int main(int count) { printf("%d %d", pick(count), own(count)); }"#;
    project.add("main.c", &format!("{PRINTS} {main}")).add("other.c", "int pick(int i) { return 9; }");
    check(&project, "$CC -w main.c other.c; ./a.out", "9 2");
}

#[test]
fn a_script_may_be_where_the_libraries_are() {
    let project = Project::new();
    project.quietly("mkdir scripts");
    project.add("scripts/outer", "INCLUDE inner SECTIONS { . = 0x400000 + SIZEOF_HEADERS; .text : { *(.text*) } }");
    project.add("scripts/inner", "ENTRY(begin)\n");
    project.add("a.c", r#"void begin(void) { __asm__ volatile("syscall" :: "a"(60), "D"(5)); }"#);
    check(&project, "$CC -nostdlib -static a.c -Lscripts -Wl,-T,outer; ./a.out || echo $?", "5\n");
}

#[test]
fn compact_relocations_name_symbols_too() {
    let project = Project::new();
    project.add("a.c", "int one(void) { return 0; } int native(void); int main() { return native(); }");
    project.add("b.c", "__attribute__((weak)) int one(void) { return 1; } int native(void) { return one(); }");
    project.quietly("clang-22 -c b.c -Wa,--crel,--allow-experimental-crel");
    project.quietly("phinery cc -O2 -flto -fuse-ld=lld a.c b.o && ./a.out");
}

#[test]
fn an_excluded_library_exports_neither_common_symbols_nor_those_in_sections() {
    let project = Project::new();
    project.add(
        "inner.c",
        r#"__attribute__((section("list"))) int entry = 1; int tentative; int inner(void) { return 1; }"#,
    );
    project.add("api.c", "int inner(void); extern int tentative; int api(void) { return inner() + tentative; }");
    let make = "$CC -fcommon -fPIC -c inner.c; rm -f libx.a; ar rcS libx.a inner.o";
    let link = "$CC -fPIC -shared api.c libx.a -Wl,--exclude-libs,ALL";
    check(&project, &format!("{make}; {link}; nm -Dj --defined-only a.out"), "api\n");
}

#[test]
fn a_reference_that_is_optimized_away_still_takes_its_member() {
    let project = Project::new();
    let loud =
        |name: &str| format!("{PRINTS} __attribute__((constructor)) static void loud(void) {{ printf(\"{name} \"); }}");
    project.add("plain.c", &format!("{} int anchor;", loud("plain")));
    project.add("thread.c", &format!("{} _Thread_local int own;", loud("thread")));
    let main = "extern int anchor; extern _Thread_local int own; int *kept = &anchor; int idle(void) { return own; } int main() {}";
    project.add("main.c", main);
    let make = "$PLAIN -c plain.c thread.c; rm -f libx.a; ar rcs libx.a plain.o thread.o";
    let link = "$CC main.c libx.a -Wl,--gc-sections; ./a.out | xargs -n1 | sort | xargs";
    check(&project, &format!("{make}; {link}"), "plain thread\n");
    let link = "$CC -fPIC -fcf-protection -shared -nostdlib main.c plain.c";
    let claims = "llvm-readelf-22 -nl a.out | grep -c 'IBT, SHSTK\\|GNU_STACK.* RW '";
    check(&project, &format!("{link}; {claims}"), "2\n");
}

#[test]
fn a_symbol_that_assembly_declares_takes_its_member() {
    let project = Project::new();
    let loud = r#"int anchor; __attribute__((constructor)) static void loud(void) { printf("taken"); }"#;
    project.add("member.c", &format!("{PRINTS} {loud}")).add("main.c", r#"__asm__(".globl anchor"); int main() {}"#);
    check(
        &project,
        "$CC -c member.c; rm -f libx.a; llvm-ar-22 rcs libx.a member.o; $CC main.c libx.a; ./a.out",
        "taken",
    );
}

#[test]
fn assembly_in_a_function_may_name_a_global() {
    let project = Project::new();
    let main = r#"int main() { int r; __asm__("movl hidden_in_text(%%rip), %0" : "=r"(r)); printf("%d", r); }"#;
    project.add("main.c", &format!("{PRINTS} {main}")).add("other.c", "int hidden_in_text = 5;");
    check(&project, "$CC main.c other.c; ./a.out", "5");
}
