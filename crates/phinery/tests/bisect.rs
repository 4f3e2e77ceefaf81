//! `phinery bisect`. There is no miscompile to find, so each test's command objects to something that only phinery does.

mod shell;

use shell::Project;

/// Only phinery knows how often this loop goes round, and so removes the call.
const COUNTED: &str = "void gone(void);
    unsigned counted(unsigned x) {
        unsigned bits = 0;
        for (unsigned rest = x; rest; rest >>= 2) bits++;
        if (bits > 99) gone();
        return bits;
    }";

fn project() -> Project {
    let project = Project::new();
    project.add("a.c", "static int calls; __attribute__((noinline)) static int next(void) { return ++calls; } int a(void) { return next() + next(); }");
    project
        .add("b.c", &format!("int before(int x) {{ return x + 1; }} {COUNTED} int after(int x) {{ return x - 1; }}"));
    project.add("main.c", "int a(void); void gone(void) {} int main() { return a() != 3; }");
    project
}

#[track_caller]
fn verdict(project: &Project, test: &str) -> String {
    let done =
        project.shell(&format!("phinery bisect -- sh -c '$PHINERY cc -O2 -c *.c && cc *.o && ./a.out && {test}'"));
    assert_eq!(done.code, Some(0), "{}", done.errors);
    done.output
}

#[test]
fn it_finds_the_file_the_function_and_the_pass() {
    let project = project();
    assert_eq!(project.quietly("clang-22 -O2 -c b.c && nm -uj b.o"), "gone\n");
    let verdict = verdict(&project, "nm b.o | grep gone");
    assert!(verdict.contains("/b.c\nfunction: counted\npass: "), "{verdict}");
}

#[test]
fn it_finds_a_function_of_the_code_generators() {
    let verdict = verdict(&project(), "! grep phinery a.o");
    assert!(verdict.ends_with("/a.c\nfunction: a\nstage: the code generator\n"), "{verdict}");
}

#[test]
fn it_finds_a_pass_where_clang_generates_the_code() {
    let done = project().shell("phinery bisect -- sh -c '$PHINERY cc -O2 -fstack-usage -c b.c && nm b.o | grep gone'");
    assert!(done.output.contains("/b.c\nfunction: counted\npass: "), "{}{}", done.output, done.errors);
}

#[test]
fn a_trial_obeys_the_options_of_the_build() {
    let project = Project::new();
    project.add("f.c", "void f(int *a, int n) { for (int i = 0; i < n; i++) a[i] += 3; }");
    let build = "$PHINERY cc -O2 -fno-vectorize -c f.c";
    let done = project.shell(&format!("{build} -o usual.o && phinery bisect -- sh -c '{build} && ! cmp f.o usual.o'"));
    assert_eq!(done.code, Some(0), "{}", done.errors);
}

#[test]
fn it_tells_two_compilations_of_one_source_apart() {
    let project = project();
    project.add("c.c", "#ifdef WHOLE\n#include \"b.c\"\n#else\nint other(int x) { return x + 1; }\n#endif");
    let build = "$PHINERY cc -O2 -DWHOLE -c c.c -o whole.o && $PHINERY cc -O2 -c c.c";
    let done = project.shell(&format!("phinery bisect -- sh -c '{build} && nm whole.o | grep gone'"));
    assert!(done.output.contains("/c.c\nfunction: counted\npass: "), "{}{}", done.output, done.errors);
}

#[test]
fn it_says_when_there_is_nothing_to_find() {
    let project = project();
    for (command, cause) in [
        ("false", "fails even when LLVM"),
        ("true", "optimized nothing"),
        ("$PHINERY cc -O2 -c a.c", "succeeds when phinery"),
    ] {
        let done = project.shell(&format!("phinery bisect {command}"));
        assert!(done.code == Some(1) && done.errors.contains(cause), "{}", done.errors);
    }
}

#[test]
fn it_finds_a_crate() {
    let project = Project::new();
    project.add("Cargo.toml", "[package]\nname = 'only'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]");
    project.add("lib.rs", "#[unsafe(no_mangle)] #[inline(never)] pub fn sole(x: u32) -> u32 { x + 1 }");
    let build = "$PHINERY cargo build --release --target-dir target && ar p target/phinery/release/libonly.rlib > all";
    let done = project.shell(&format!("phinery bisect -- sh -c '{build} && ! grep -a \"phinery [0-9]\" all'"));
    assert!(
        done.output.starts_with("file: only.") && done.output.contains("function: sole\n"),
        "{}{}",
        done.output,
        done.errors
    );
}
