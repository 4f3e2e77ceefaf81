//! The commands that take a C, C++ or Rust file, and `phinery run --jit`.

mod shell;

use shell::Project;

const SUM: &str = "int sum(int *values, int count) {
    int total = 0;
    for (int index = 0; index < count; index++)
        total += values[index];
    return total;
}
int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }
";

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}

#[test]
fn reports_have_the_sources_names_and_lines() {
    let project = Project::new();
    project.add("a.c", SUM).add("a.cpp", SUM);
    for file in ["a.c", "a.cpp"] {
        let report = project.quietly(&format!("phinery analyze scev {file} --function sum"));
        assert_has(&report, &["loop takes", "%count", "%index", "; line 3"]);
        assert!(!report.contains("gcd") && !report.contains("%0 = %0"), "{report}");
        assert_has(&project.quietly(&format!("phinery convert --form params {file} --function sum")), &["total"]);
        assert_has(&project.quietly(&format!("phinery explain {file} --function sum")), &["total"]);
        assert_eq!(project.quietly(&format!("phinery run {file} --function gcd 12 b=18")), "6\n");
    }
    project.add(
        "a.rs",
        "pub fn sum(count: u32) -> u32 {\n let mut total = 0;\n for index in 0..count { total ^= index; }\n total }",
    );
    assert_has(
        &project.quietly("phinery analyze scev a.rs --function sum"),
        &["loop takes %count back edges", "; line 3"],
    );
    assert_eq!(project.quietly("phinery run a.rs --function sum count=7"), "7\n");
}

#[test]
fn check_takes_sources() {
    let project = Project::new();
    project.add("a.cpp", "unsigned src(unsigned x) { return x % 8; } unsigned tgt(unsigned x) { return x & 7; }");
    assert_has(&project.quietly("phinery check a.cpp"), &["proved"]);
    project.add("a.c", "int f(int x) { return x / 2; }").add("b.c", "int f(int x) { return x >> 1; }");
    assert_has(&project.shell("phinery check a.c b.c --function f").output, &["refuted"]);
}

#[test]
fn a_module_that_no_pass_may_change_gets_a_hint() {
    let project = Project::new();
    project.add("a.c", SUM).quietly("clang-22 -emit-llvm -c a.c");
    for command in ["analyze loops", "explain --function sum", "opt -O2 -S"] {
        assert_has(&project.shell(&format!("phinery {command} a.bc")).errors, &["`optnone`", "-disable-llvm-passes"]);
    }
}

#[test]
fn the_interpreter_scans_and_draws_as_glibc_does() {
    let project = Project::new();
    project.add("a.c", include_str!("programs/scanning.c"));
    project.add("input", "  -12 0x1f word,rest 3.5e2 017 x");
    let expected = project.quietly("clang-22 -w a.c && ./a.out < input");
    assert_eq!(project.quietly("phinery run a.c < input"), expected);
    assert_eq!(project.quietly("phinery run --jit a.c < input"), expected);
}

#[test]
fn the_jit_runs_programs_and_functions() {
    let project = Project::new();
    let line = |file| format!("phinery run --jit {}/tests/programs/{file}", env!("CARGO_MANIFEST_DIR"));
    project.add("shapes.cpp", include_str!("programs/shapes.cpp"));
    assert_eq!(project.quietly(&line("shapes.cpp")), project.quietly("clang++-22 -w shapes.cpp && ./a.out"));

    project.add("a.rs", "fn main() { println!(\"{:?}\", vec![1; 3]); std::process::exit(3) }");
    let done = project.shell("phinery run a.rs");
    assert_eq!((done.code, &*done.output), (Some(3), "[1, 1, 1]\n"), "{}", done.errors);

    project.add("a.ll", "define { <2 x i8>, double } @f({ <2 x i8>, double } %x) { ret { <2 x i8>, double } %x }");
    assert_eq!(
        project.quietly("phinery run --jit -O0 a.ll x=1,-2,0.5"),
        project.quietly("phinery run a.ll x=1,-2,0.5")
    );
}

#[test]
fn the_jit_has_the_handlers_of_forks_and_quick_exits() {
    let source = r#"#include <pthread.h>
        #include <stdlib.h>
        #include <unistd.h>
        static void forks(void) { write(1, "fork ", 5); }
        static void leaves(void) { write(1, "exit", 4); }
        int main() { pthread_atfork(forks, 0, 0); at_quick_exit(leaves); if (!fork()) _exit(0); quick_exit(0); }"#;
    assert_eq!(Project::new().add("a.c", source).quietly("phinery run --jit a.c"), "fork exit");
}

#[test]
fn the_jit_reaches_a_librarys_thread_local_variables() {
    let source = r#"#include <cstdio>
        #include <mutex>
        #include <thread>
        void once(const char *word) { std::once_flag flag; std::call_once(flag, std::puts, word); }
        int main() { once("first"); std::thread(once, "second").join(); }"#;
    assert_eq!(Project::new().add("a.cpp", source).quietly("phinery run --jit a.cpp"), "first\nsecond\n");
}

#[test]
fn the_jit_marks_the_ends_of_a_named_section() {
    let source = r#"#include <stdio.h>
        #define ENTRY(table, name, value) __attribute__((used, section(#table))) static int name = value;
        ENTRY(odd, a, 1) ENTRY(even, b, 2) __attribute__((retain)) ENTRY(odd, c, 3)
        extern int __start_odd[] __attribute__((weak)), __stop_odd[], __start_none[] __attribute__((weak));
        int main() {
            int sum = 0;
            for (int *entry = __start_odd; entry != __stop_odd; entry++) sum += *entry;
            printf("%d %d", sum, __start_none == 0);
        }"#;
    assert_eq!(Project::new().add("a.c", source).quietly("phinery run --jit a.c"), "4 1");
}

#[test]
fn gdb_and_perf_can_name_the_jits_functions() {
    let project = Project::new();
    project.add("a.c", "#include <signal.h>\nvoid inner(int depth) {\n raise(SIGTRAP); }\nint main() { inner(7); }");
    let shown = project.shell("gdb -batch -nx -ex run -ex backtrace --args $PHINERY run --jit -O0 a.c").output;
    assert_has(&shown, &["inner (depth=7) at a.c:3", "main () at a.c:4"]);

    project
        .add("b.c", "#include <stdio.h>\n#include <unistd.h>\nint main() { printf(\"/tmp/perf-%d.map\", getpid()); }");
    let map = project.quietly("map=$(PHINERY_PERF_MAP=1 $PHINERY run --jit -O0 b.c) && cat $map && rm $map");
    assert_has(&map, &[" main\n"]);
}
