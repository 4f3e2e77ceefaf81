//! `cargo phinery`, and the two parts that it plays within cargo's build.

mod launch;

use std::path::Path;

fn main() -> std::process::ExitCode {
    let words: Vec<_> = std::env::args_os().collect();
    let is_linker =
        words.first().and_then(|name| Path::new(name).file_stem()).is_some_and(|name| name != "cargo-phinery");
    // As rustc's wrapper it gets the compiler first, and is told where the build is.
    let is_compiler = |word: &std::ffi::OsString| word != "phinery" && std::env::var_os("PHINERY_CARGO_ROOT").is_some();
    let (command, skipped) = match words.get(1) {
        _ if is_linker => ("rust-linker", 0),
        Some(word) if is_compiler(word) => ("rust-wrapper", 1),
        Some(word) if word == "phinery" => ("cargo", 2),
        _ => ("cargo", 1),
    };
    launch::phinery(command, words.into_iter().skip(skipped))
}
