//! `phinery cc` and `phinery c++` do what clang would, with phinery as the optimizer.

use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;

const MAIN: &str = "#include <stdio.h>\n#include \"sum.h\"\nint main(void) { printf(\"%d\\n\", sum(LIMIT)); }\n";
const SUM: &str = "int sum(int n) { int total = 0; for (int i = 0; i < n; i++) total += i; return total; }\n";
/// Only LLVM's optimizer adds this.
const BY_LLVM: &str = "local_unnamed_addr";

/// A directory with a small program, and another in which temporary files would be left.
struct Project {
    directory: TempDir,
    temporary: TempDir,
}

struct Done {
    code: Option<i32>,
    output: String,
    errors: String,
}

impl Project {
    fn new() -> Self {
        let project = Self { directory: tempfile::tempdir().unwrap(), temporary: tempfile::tempdir().unwrap() };
        project.add("main.c", MAIN).add("sum.c", SUM).add("sum.h", "#define LIMIT 10\nint sum(int);\n");
        project
    }

    fn add(&self, name: &str, text: &str) -> &Self {
        fs::write(self.directory.path().join(name), text).unwrap();
        self
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.directory.path().join(name)).ok()
    }

    /// Runs a line of shell, in which `phinery` is the program under test.
    fn shell(&self, line: &str) -> Done {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("phinery() {{ \"$PHINERY\" \"$@\"; }}; {line}")]).current_dir(&self.directory);
        shell.env("PHINERY", env!("CARGO_BIN_EXE_phinery")).env("TMPDIR", self.temporary.path());
        let Output { status, stdout, stderr } = shell.env_remove("PHINERY_CLANG").output().unwrap();
        assert_eq!(fs::read_dir(&self.temporary).unwrap().count(), 0, "`{line}` left a temporary file");
        let [output, errors] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Done { code: status.code(), output, errors }
    }

    /// What a line prints that succeeds without a word.
    #[track_caller]
    fn quietly(&self, line: &str) -> String {
        let done = self.shell(line);
        assert_eq!((done.code, &*done.errors), (Some(0), ""), "{line}");
        done.output
    }
}

#[test]
fn compiles_and_links_in_one_call_or_several() {
    let project = Project::new();
    assert_eq!(project.quietly("phinery cc -O2 main.c sum.c && ./a.out"), "45\n");
    assert_eq!(project.quietly("phinery cc -Os -g -c main.c sum.c && phinery cc main.o sum.o -o two && ./two"), "45\n");
    assert_eq!(project.quietly("phinery cc -O1 -S sum.c && phinery cc -O3 main.c sum.s -o three && ./three"), "45\n");
    assert!(project.quietly("llvm-dwarfdump-22 sum.o").contains("DW_AT_name\t(\"total\")"));
}

#[test]
fn the_optimizer_is_phinery_at_the_level_asked_for() {
    let project = Project::new();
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
    assert_eq!(Project::new().add("throw.cpp", source).quietly("phinery c++ -O2 throw.cpp && ./a.out"), "7");
}

#[test]
fn dependency_files_are_those_of_clang() {
    let project = Project::new();
    for flags in ["-MD -c main.c -o 'out put.o' -MF main.d", "-MMD -MP -MT other -c main.c", "-MM main.c -o main.d"] {
        let by = |compiler| project.quietly(&format!("{compiler} -O2 {flags} && cat main.d && rm main.d"));
        assert_eq!(by("phinery cc"), by("clang-22"));
    }
}

#[test]
fn words_stay_as_they_are_even_in_response_files() {
    let project = Project::new();
    project.add("a $b\".c", "#include <stdio.h>\nint main(void) { fputs(TEXT, stdout); }");
    project.add("flags", "\u{feff}-O2\r\n\t'-DTEXT=\"$(x) `y` \\\\\\\\ \\\\\"\"'\r\n'a $b\".c'");
    assert_eq!(project.quietly("phinery cc @flags && ./a.out"), "$(x) `y` \\ \"");
}

#[test]
fn probes_and_preprocessing_pass_through() {
    let project = Project::new();
    for flags in ["--version", "-dumpmachine", "-print-search-dirs", "-O2 -E -dM sum.c", "-O2 -fsyntax-only -- sum.c"] {
        assert_eq!(project.quietly(&format!("phinery cc {flags}")), project.quietly(&format!("clang-22 {flags}")));
    }
}

#[test]
fn diagnostics_and_exit_codes_are_those_of_clang() {
    let project = Project::new();
    project.add("bad.c", "int f(void) { return x; }").add("odd.c", "int f(void) { int unused; return 0; }");
    let calls = ["-c bad.c", "-c -Wall -Wno-such -fgcse odd.c", "-c missing.c", "-c -fno-such sum.c", "bad.c sum.c"];
    for flags in calls {
        let [ours, theirs] =
            ["phinery cc", "clang-22"].map(|compiler| project.shell(&format!("{compiler} -O2 {flags}")));
        assert_eq!((ours.code, &ours.errors), (theirs.code, &theirs.errors), "{flags}");
        assert!(!ours.errors.is_empty());
    }
    assert_eq!(project.shell("phinery cc -O2 -c bad.c sum.c").code, Some(1));
    assert!(project.read("sum.o").is_some() && project.read("a.out").is_none());
    let unlinked = project.shell("phinery cc -O2 main.c");
    assert!(unlinked.code == Some(1) && unlinked.errors.contains("undefined reference to `sum'"));
}

#[test]
fn what_needs_llvm_goes_to_clang_with_one_note() {
    let project = Project::new();
    let cases = [
        ("-fsanitize=address", "a sanitizer", "__asan_init"),
        ("-fprofile-generate", "profiling", "__profc_sum"),
        ("--coverage", "profiling", "llvm_gcda_start_file"),
        ("-finstrument-functions", "profiling", "call void @__cyg_profile_func_enter"),
        ("-flto", "link-time optimization", BY_LLVM),
    ];
    for (flag, reason, sign) in cases {
        let done = project.shell(&format!("phinery cc -O2 {flag} -S -emit-llvm main.c sum.c && cat sum.ll"));
        assert_eq!(done.errors, format!("note: {reason} needs LLVM's own pipeline, so clang optimizes main.c\n"));
        assert!(done.output.contains(sign), "{flag}");
    }

    let coroutine = "#include <coroutine>\n#include <cstdio>
        struct task { struct promise_type {
            task get_return_object() { return {}; } void return_void() {} void unhandled_exception() {}
            std::suspend_never initial_suspend() { return {}; } std::suspend_never final_suspend() noexcept { return {}; }
        }; };
        task greet() { std::puts(\"hello\"); co_return; }
        int main() { greet(); }";
    let done = project.add("task.cpp", coroutine).shell("phinery c++ -std=c++20 -O2 task.cpp && ./a.out");
    assert_eq!(done.errors, "note: a coroutine needs LLVM's own pipeline, so clang optimizes task.cpp\n");
    assert_eq!(done.output, "hello\n");
}

#[test]
fn a_missing_or_old_clang_is_a_clear_error() {
    let project = Project::new();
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
    assert_eq!(Project::new().shell(line).code, Some(128 + 15));
}

#[test]
fn slots_that_are_borrowed_from_make_go_back() {
    let function = |n| format!("int f{n}(int *p) {{ return p[{n}] ? p[0] * {n} : p[1] + p[2]; }}\n");
    let project = Project::new();
    project.add("large.c", &(0..2000).map(function).collect::<String>());
    project.add("Makefile", "all:\n\t+@\"$$PHINERY\" cc -O1 -c -emit-llvm large.c -o shared.bc\n");
    // Make complains if it ends with fewer slots than it began with.
    project.quietly("unset MAKEFLAGS; make -j3 && phinery cc -O1 -c -emit-llvm large.c -o alone.bc");
    assert!(project.read("shared.bc").unwrap() == project.read("alone.bc").unwrap());
}

#[test]
fn a_rust_crate_becomes_a_program_by_the_documented_commands() {
    let guide = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/builds.md")).unwrap();
    let commands = guide.split_once("## Rust").unwrap().1.split("```").nth(1).unwrap().strip_prefix("sh").unwrap();
    let project = Project::new();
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
