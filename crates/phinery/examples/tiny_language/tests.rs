use std::path::{Path, PathBuf};
use std::process::Command;

use phinery::Level;

fn sample() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/tiny_language/sample.tiny")
}

/// What a line of shell prints, beside the sample's program `a.out`.
fn beside_program(level: Level, line: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    let object = super::compile(&sample(), level).unwrap().to_object().unwrap();
    std::fs::write(directory.path().join("sample.o"), object).unwrap();
    let mut shell = Command::new("sh");
    let done = shell.args(["-c", &format!("cc sample.o && {line}")]).current_dir(&directory).output().unwrap();
    assert!(done.status.success(), "{done:?}");
    String::from_utf8(done.stdout).unwrap()
}

#[test]
fn the_object_runs() {
    for level in [Level::O0, Level::O2] {
        assert_eq!(beside_program(level, "./a.out"), "70\n50\n100\nerror: nobody to share with\n");
    }
}

#[test]
fn gdb_shows_lines_structs_and_captured_variables() {
    let commands = "-ex 'break scaled' -ex run -ex 'print point' -ex backtrace \
        -ex 'break closure' -ex continue -ex 'print number + amount'";
    let shown = beside_program(Level::O0, &format!("gdb -batch -nx {commands} a.out"));
    for part in ["$1 = {x = 3, y = 4}", "factor=10", "sample.tiny:19", "$2 = 70"] {
        assert!(shown.contains(part), "{shown}");
    }
}

#[test]
fn the_jit_runs_recursion_closures_and_errors() {
    let text = "
        fn fib(n: int) -> int { if n < 2 { return n; } return fib(n - 1) + fib(n - 2); }
        fn twice(f: fn(int) -> int, x: int) -> int { return f(f(x)); }
        fn main() -> int {
            let step = 2;
            let sum = twice(fn(x: int) -> int { return x + step; }, fib(10));
            try { sum = twice(fn(x: int) -> int { return x / (x - x); }, 1); } catch reason { sum = sum + 1; }
            return sum;
        }";
    let module = crate::items::compile("test.tiny".as_ref(), text).unwrap();
    assert_eq!(super::run(module).unwrap(), 60);
}

#[test]
fn an_error_has_its_place() {
    let error = crate::items::compile("test.tiny".as_ref(), "fn main() -> int {\n  return \"one\";\n}").unwrap_err();
    assert_eq!(error.message(), "2:15: the value before this has the wrong type");
}
