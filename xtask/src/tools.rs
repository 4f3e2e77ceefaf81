//! The programs that the tests and the benchmark need, and the Debian packages that have them. Phinery itself needs none.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::Run;

/// A package, and one program or absolute path that shows that it is there.
type Tool = (&'static str, &'static str);

pub const FOR_TESTS: &[Tool] = &[
    ("clang-22", "clang++-22"),
    ("clang-15", "clang-15"),
    ("clang-16", "clang-16"),
    ("clang-19", "clang-19"),
    ("llvm-22", "opt-22"),
    ("llvm-22-dev", "/usr/include/llvm-22/llvm/IR/Intrinsics.td"),
    ("lld-22", "ld.lld-22"),
    ("gdb", "gdb"),
    ("make", "make"),
    ("z3", "z3"),
    ("chromium", "chromium"),
    ("csmith", "csmith"),
    ("libcsmith-dev", "/usr/include/csmith/csmith.h"),
];

pub const FOR_BUILDS: &[Tool] =
    &[("clang-22", "clang-22"), ("make", "make"), ("cmake", "cmake"), ("ccache", "ccache"), ("distcc", "distccd")];

pub const FOR_CHECKS: &[Tool] = &[("clang-22", "clang++-22"), ("llvm-22", "llvm-extract-22"), ("z3", "z3")];

pub const FOR_BENCHMARK: &[Tool] = &[
    ("clang-22", "clang++-22"),
    ("llvm-22", "opt-22"),
    ("llvm-22-runtime", "lli-22"),
    ("make", "make"),
    ("time", "/usr/bin/time"),
    ("valgrind", "valgrind"),
];

fn is_present(sign: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    Path::new(sign).is_absolute() && Path::new(sign).exists()
        || std::env::split_paths(&path).any(|directory| directory.join(sign).exists())
}

/// Installs what is missing if this user may, and otherwise says what to install.
pub fn install(tools: &[Tool]) -> Result<()> {
    let missing: Vec<&str> = tools.iter().filter(|(_, sign)| !is_present(sign)).map(|&(package, _)| package).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let advice = format!(
        "some tools are missing; on Debian, install them with\n\n    sudo apt-get install {}\n",
        missing.join(" ")
    );
    let is_root = Command::new("id").arg("-u").read().is_ok_and(|id| id.trim_ascii() == b"0");
    ensure!(is_root && is_present("apt-get"), advice);
    eprintln!("installing {}", missing.join(" "));
    let apt =
        |words: &[&str]| Command::new("apt-get").env("DEBIAN_FRONTEND", "noninteractive").arg("-qq").args(words).run();
    apt(&["update"]).and_then(|()| apt(&[&["install", "--yes"], &missing[..]].concat())).context(advice)
}
