//! Programs in C, C++ and Rust print the same before and after each pipeline and each change of form.
//!
//! `llc -O0` generates the code, so that none of LLVM's own optimizations takes part.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

fn output(command: &mut Command) -> String {
    let done = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let errors = String::from_utf8_lossy(&done.stderr);
    assert!(done.status.success() && errors.is_empty(), "{command:?} gave {}:\n{errors}", done.status);
    String::from_utf8(done.stdout).unwrap()
}

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(name)
}

/// A directory with the module `in.ll`.
struct Build {
    directory: TempDir,
    link_flags: Vec<String>,
}

impl Build {
    fn with_clang(name: &str, debug: &str) -> Self {
        let build = Self { directory: tempfile::tempdir().unwrap(), link_flags: Vec::new() };
        let flags = ["-O2", debug, "-w", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-S", "-o", "in.ll"];
        output(build.command("clang-22").args(flags).arg(source(name)));
        build
    }

    fn with_rustc(name: &str, debug: &str) -> Self {
        let libraries = output(Command::new("rustc").args(["--print", "target-libdir"])).trim().to_owned();
        let files =
            std::fs::read_dir(&libraries).unwrap().map(|entry| entry.unwrap().path().to_string_lossy().into_owned());
        let standard = files.filter(|path| path.contains("libstd-") && path.ends_with(".so"));
        let link_flags = standard.chain([format!("-Wl,-rpath,{libraries}")]).collect();
        let build = Self { directory: tempfile::tempdir().unwrap(), link_flags };
        let flags = [
            "--edition=2021",
            "-O",
            debug,
            "-Cno-prepopulate-passes",
            "-Cprefer-dynamic",
            "-Ccodegen-units=1",
            "--emit=llvm-ir=in.ll",
        ];
        output(build.command("rustc").args(flags).arg(source(name)));
        build
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.directory);
        command
    }

    fn phinery(&self, arguments: &[&str]) -> String {
        output(self.command(env!("CARGO_BIN_EXE_phinery")).args(arguments))
    }

    /// What the module prints. `llc` verifies it, and warns of broken debug info.
    fn run(&self, module: &str) -> String {
        output(self.command("llc-22").args(["-O0", "-relocation-model=pic", "-filetype=obj", module, "-o", "out.o"]));
        output(self.command("clang++-22").args(["out.o", "-o", "out"]).args(&self.link_flags));
        output(&mut self.command(self.directory.path().join("out")))
    }

    fn keeps_its_output(&self, pipelines: &[&str], forms: &[&str]) {
        let expected = self.run("in.ll");
        for pipeline in pipelines {
            self.phinery(&["opt", pipeline, "-verify-each", "-j", "1", "-S", "in.ll", "-o", "out.ll"]);
            assert_eq!(self.run("out.ll"), expected, "{pipeline}");
            let on_threads = self.phinery(&["opt", pipeline, "-j", "4", "-S", "in.ll"]);
            assert!(
                on_threads == std::fs::read_to_string(self.directory.path().join("out.ll")).unwrap(),
                "{pipeline} depends on threads"
            );
        }
        for form in forms {
            self.phinery(&["convert", "--form", form, "out.ll", "-o", "form.phi"]);
            self.phinery(&["convert", "--form", "llvm", "form.phi", "-o", "back.ll"]);
            assert_eq!(self.run("back.ll"), expected, "the {form} form");
        }
    }
}

const FORMS: &[&str] = &["memory", "mutable", "params", "phi"];

#[test]
fn c() {
    Build::with_clang("machine.c", "-g0").keeps_its_output(&["-passes=quick", "-O1", "-O3", "-Os"], &[]);
    Build::with_clang("machine.c", "-g").keeps_its_output(&["-O2"], FORMS);
}

#[test]
fn c_plus_plus() {
    Build::with_clang("shapes.cpp", "-g0").keeps_its_output(&["-passes=quick", "-O2"], FORMS);
    Build::with_clang("shapes.cpp", "-g").keeps_its_output(&["-O2"], &[]);
}

#[test]
fn rust() {
    Build::with_rustc("tokens.rs", "-Cdebuginfo=0").keeps_its_output(&["-passes=quick", "-O2"], FORMS);
    Build::with_rustc("tokens.rs", "-g").keeps_its_output(&["-O2"], &[]);
}

#[test]
fn debug_info_changes_no_instruction() {
    let builds = [
        Build::with_clang("machine.c", "-g"),
        Build::with_clang("shapes.cpp", "-g"),
        Build::with_rustc("tokens.rs", "-g"),
    ];
    for build in builds {
        let opcodes = |text: String| -> Vec<String> {
            let instructions = text.lines().filter_map(|line| line.strip_prefix("  "));
            let operations = instructions.map(|line| line.split_once(" = ").map_or(line, |(_, operation)| operation));
            operations.filter_map(|operation| operation.split(' ').next()).map(str::to_owned).collect()
        };
        build.phinery(&["opt", "-O2", "-S", "in.ll", "-o", "out.ll"]);
        let stripped_after = opcodes(build.phinery(&["opt", "-strip-debug", "-S", "out.ll"]));
        let stripped_before = opcodes(build.phinery(&["opt", "-strip-debug", "-O2", "-S", "in.ll"]));
        assert!(stripped_after.len() > 100);
        assert_eq!(stripped_after, stripped_before);
    }
}

#[test]
fn the_bundled_examples_run() {
    let phinery = || Command::new(env!("CARGO_BIN_EXE_phinery"));
    let (examples, optimized) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples"), tempfile::NamedTempFile::new().unwrap());
    output(phinery().args(["opt", "-O2", "-S"]).arg(examples.join("collatz.ll")).arg("-o").arg(optimized.path()));
    assert_eq!(output(phinery().arg("run").arg(optimized.path())), "27 takes 111 steps\n");
    assert_eq!(output(phinery().arg("run").arg(examples.join("fibonacci.phi")).arg("n=10")), "55\n");
}

#[test]
fn bad_input_is_shown_at_its_place_and_the_old_output_stays() {
    let build = Build { directory: tempfile::tempdir().unwrap(), link_flags: Vec::new() };
    let path = |name| build.directory.path().join(name);
    let text = "define i32 @f() {\r\n  ret i32 %x\r\n}\r\n";
    let as_utf16: Vec<u8> = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &as_utf16] {
        std::fs::write(path("in.ll"), bytes).unwrap();
        std::fs::write(path("out.ll"), "old").unwrap();
        let done = build
            .command(env!("CARGO_BIN_EXE_phinery"))
            .args(["opt", "-O2", "in.ll", "-o", "out.ll"])
            .output()
            .unwrap();
        let shown = "error: `%x` is not defined\n --> in.ll:2:11\n  |\n2 |   ret i32 %x\n  |           ^^\n";
        assert_eq!((done.status.code(), &*String::from_utf8_lossy(&done.stderr)), (Some(1), shown));
        assert_eq!(std::fs::read(path("out.ll")).unwrap(), b"old");
    }
}
