//! `cargo phinery` builds what cargo would, with phinery's code.

mod shell;

use shell::Project;

const LIBRARY: &str = r#"
use std::arch::{asm, global_asm, naked_asm};
use std::cell::Cell;

global_asm!(".globl seven", "seven: mov eax, 7", "ret");
unsafe extern "C" { safe fn seven() -> u32; safe fn from_c() -> u32; }
thread_local!(static COUNT: Cell<u32> = Cell::new(1));

#[unsafe(naked)]
extern "C" fn same(_: u32) -> u32 { naked_asm!("mov eax, edi", "ret") }

/// ```
/// assert_eq!(inner::sum(), 7 + 2 + 3 + 1 + 4);
/// ```
#[unsafe(no_mangle)]
pub extern "C" fn sum() -> u32 {
    let mut three = 2_u32;
    unsafe { asm!("inc {:e}", inout(reg) three) };
    seven() + same(2) + three + COUNT.get() + from_c()
}

#[inline(never)]
pub fn fail(limit: u8) -> u8 {
    std::hint::black_box(limit + 200)
}

#[test]
fn adds() { assert_eq!(sum(), 17); }
"#;

const BUILD_SCRIPT: &str = r#"
fn main() {
    let out = std::env::var("OUT_DIR").unwrap();
    let line = "echo 'int from_c(void) { return 4; }' | cc -fPIC -xc -c - -o c.o && ar rcs libc_part.a c.o";
    assert!(std::process::Command::new("sh").args(["-c", line]).current_dir(&out).status().unwrap().success());
    println!("cargo::rustc-link-search={out}\ncargo::rustc-link-lib=static=c_part\ncargo::rerun-if-changed=build.rs");
}"#;

const MAIN: &str = r#"
fn main() {
    let failed = std::panic::catch_unwind(|| inner::fail(std::env::args().count() as u8 + 99)).is_err();
    println!("{} {} {failed}", inner::sum(), macros::answer!());
}"#;

const MACROS: &str = r#"
#[proc_macro]
pub fn answer(_: proc_macro::TokenStream) -> proc_macro::TokenStream { "42".parse().unwrap() }"#;

const MADE_BY: &str = "llvm-readelf-22 -p .comment";

fn workspace(profile: &str, crate_types: &str) -> Project {
    let project = Project::new();
    project.quietly("mkdir -p src inner/src macros/src .cargo");
    let package = |name| format!("[package]\nname = '{name}'\nedition = '2024'\n");
    let dependencies = "[dependencies]\ninner.path = 'inner'\nmacros.path = 'macros'";
    project.add("Cargo.toml", &format!("{}{dependencies}\n[workspace]\n[profile.release]\n{profile}", package("app")));
    project.add("inner/Cargo.toml", &format!("{}[lib]\ncrate-type = [{crate_types}]", package("inner")));
    project.add("macros/Cargo.toml", &format!("{}[lib]\nproc-macro = true", package("macros")));
    project.add("src/main.rs", MAIN).add("inner/src/lib.rs", LIBRARY).add("inner/build.rs", BUILD_SCRIPT);
    project.add("macros/src/lib.rs", MACROS);
    project
}

/// The line runs as from a user's shell, with `cargo phinery` installed.
fn installed(line: &str) -> String {
    format!("set -e; unset CARGO_TARGET_DIR RUSTFLAGS CARGO_MAKEFLAGS; PATH=$(dirname \"$PHINERY\"):$PATH; {line}")
}

#[test]
fn a_workspace_builds_apart_from_cargos_own_and_obeys_its_profile() {
    let project = workspace("debug = true\noverflow-checks = true", "'lib'");
    let done = project.shell(&installed("RUST_BACKTRACE=1 cargo phinery run -q --release"));
    assert_eq!(done.output, "17 42 true\n", "{}", done.errors);
    assert!(
        done.errors.contains("inner::fail\n") && done.errors.contains("at ./inner/src/lib.rs:24:"),
        "{}",
        done.errors
    );
    assert_eq!(project.quietly("ls target"), "phinery\n");
    for file in ["app", "deps/libinner-*.rlib"] {
        project.quietly(&format!("{MADE_BY} target/phinery/release/{file} 2>/dev/null | grep -q phinery"));
    }

    let messages = project.quietly(&installed("cargo phinery build -q --release --message-format=json"));
    assert!(messages.lines().all(|line| line.starts_with('{')) && !messages.contains("\"fresh\":false"), "{messages}");
    let tested = project.quietly(&installed("cargo phinery test -q --release -p inner"));
    assert_eq!(tested.matches("1 passed").count(), 2, "{tested}");
    project.quietly(&installed("cargo clean -q; test ! -e target"));
}

#[test]
fn link_time_optimization_merges_the_crates() {
    let project = workspace("lto = true", "'lib'");
    assert_eq!(project.quietly(&installed("cargo phinery run -q --release")), "17 42 false\n");
    project.quietly(&format!("{MADE_BY} target/phinery/release/app | grep -q phinery"));
    assert!(project.quietly(&installed("cargo phinery test -q --release -p inner --doc")).contains("1 passed"));
}

#[test]
fn an_option_that_rustc_puts_in_the_ir_is_not_left_to_llvm() {
    let project = workspace("", "'lib'");
    let line = installed("RUSTFLAGS=-Cjump-tables=no cargo phinery run -q --release");
    assert_eq!(project.quietly(&line), "17 42 false\n");
    project.quietly(&format!("{MADE_BY} target/phinery/release/app | grep -q phinery"));
}

#[test]
fn libraries_of_every_type_serve_their_users() {
    let project = workspace("lto = true", "'lib', 'cdylib', 'staticlib'");
    project.add("user.c", "int sum(void); int main(void) { return sum() - 17; }");
    project.quietly(&installed("cargo phinery build -q --release -p inner --target-dir=out"));
    for library in ["so", "a"].map(|end| format!("out/phinery/release/libinner.{end}")) {
        project
            .quietly(&format!("cc user.c {library} && ./a.out && {MADE_BY} {library} 2>/dev/null | grep -q phinery"));
    }
    assert!(project.quietly(&installed("cargo phinery test -q --release -p inner --doc")).contains("1 passed"));

    let project = workspace("", "'dylib'");
    assert_eq!(
        project.quietly(&installed("RUSTFLAGS=-Cprefer-dynamic cargo phinery run -q --release")),
        "17 42 false\n"
    );
}

#[test]
fn the_users_linker_and_wrapper_are_called() {
    let project = workspace("", "'lib'");
    project.add("my-cc", "#!/bin/sh\necho \"$@\" >> \"$(dirname \"$0\")/linked\"; exec cc \"$@\"");
    project.add("my-wrapper", "#!/bin/sh\necho \"$@\" >> \"$(dirname \"$0\")/wrapped\"; exec \"$@\"");
    let configuration =
        "[build]\nrustc-wrapper = './my-wrapper'\n[target.x86_64-unknown-linux-gnu]\nlinker = './my-cc'";
    project.add(".cargo/config.toml", configuration);
    let line = "chmod +x my-*; cargo phinery install -q --path . --root . 2>/dev/null; bin/app";
    assert_eq!(project.quietly(&installed(line)), "17 42 false\n");
    project.quietly("grep -q 'deps/app-.*relro' linked && grep -q 'crate-name app.*no-prepopulate' wrapped");
}

#[test]
fn what_phinery_cannot_compile_is_left_to_rustc_with_one_note() {
    let wide = "#[target_feature(enable = \"avx512f\")] #[inline(never)]
        pub unsafe fn wide(x: &mut std::arch::x86_64::__m512i) { *x = std::arch::x86_64::_mm512_permutexvar_epi32(*x, *x) }";
    let call =
        "if std::env::args().count() > 5 { unsafe { inner::wide(std::hint::black_box(&mut std::mem::zeroed())) } }";
    // The second has no `rust-lld`, as a distribution's toolchain may not.
    let without_lld = "#!/bin/sh\ncase \"$*\" in *target-libdir*) echo /nowhere/lib;; *) exec rustc \"$@\";; esac";
    for (profile, setting) in [("", ""), ("lto = true", ""), ("", "RUSTC=$PWD/bare"), ("lto = true", "RUSTC=$PWD/bare")]
    {
        let project = workspace(profile, "'lib'");
        project.add("inner/src/lib.rs", &format!("{LIBRARY}{wide}")).add("bare", without_lld);
        project.add("src/main.rs", &MAIN.replace("fn main() {", &format!("fn main() {{ {call}")));
        let done = project.shell(&installed(&format!("chmod +x bare; {setting} cargo phinery run -q --release")));
        assert_eq!(done.output, "17 42 false\n", "{}", done.errors);
        assert!(
            done.errors.lines().count() == 1 && done.errors.contains("own LLVM compiles `inner`"),
            "{}",
            done.errors
        );
    }
}

#[test]
fn a_newer_rustc_compiles_everything_itself() {
    let project = workspace("", "'lib'");
    project.add("newer", "#!/bin/sh\nif [ \"$1\" = -vV ]; then rustc -vV | sed 's/LLVM version: .*/LLVM version: 99.0.0/'; else exec rustc \"$@\"; fi");
    let done = project.shell(&installed("chmod +x newer; RUSTC=$PWD/newer cargo phinery run -q --release"));
    assert_eq!(done.output, "17 42 false\n");
    assert_eq!(
        done.errors,
        "note: phinery does not read the bitcode of this rustc (LLVM 99.0.0), so rustc's own LLVM compiles everything\n"
    );
}

#[test]
fn errors_are_cargos_own() {
    let project = workspace("", "'lib'");
    project.add("src/main.rs", "fn main() { missing() }");
    for flags in ["build -q --release", "build --no-such-flag", "build --manifest-path nowhere/Cargo.toml"] {
        let [ours, theirs] =
            ["cargo phinery", "cargo"].map(|cargo| project.shell(&installed(&format!("{cargo} {flags}"))));
        let first_line = |errors: &str| errors.lines().next().map(str::to_owned);
        assert_eq!((ours.code, first_line(&ours.errors)), (theirs.code, first_line(&theirs.errors)), "{flags}");
    }
}
