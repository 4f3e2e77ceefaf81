//! Keeps a listing of the library's public API, so that no change to it goes unseen.

use std::fs;

use anyhow::{Result, ensure};

use crate::shell::{Run, cargo, root, target_directory};

const LISTING: &str = "crates/phinery/api.txt";
/// The compiler implements these by itself, and only a nightly one can name them.
const UNSTABLE_TRAITS: [&str; 3] = ["marker::Freeze", "marker::StructuralPartialEq", "marker::UnsafeUnpin"];

fn listing() -> Result<String> {
    // Rustdoc's JSON is unstable, and this allows it for the one crate.
    let mut rustdoc = cargo();
    rustdoc.env("RUSTC_BOOTSTRAP", "phinery").args(["rustdoc", "--quiet", "--locked", "--package", "phinery", "--lib"]);
    rustdoc.args(["--no-default-features", "--", "-Zunstable-options", "--output-format=json"]).run()?;
    let json = target_directory().join("doc/phinery.json");
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let is_stable = |line: &String| !UNSTABLE_TRAITS.iter().any(|name| line.contains(name));
    Ok(api.items().map(|item| format!("{item}\n")).filter(is_stable).collect())
}

pub fn check(update: bool) -> Result<()> {
    let path = root().join(LISTING);
    let new = listing()?;
    let leaks: Vec<_> = new.lines().filter(|line| line.contains("phinery_")).collect();
    ensure!(leaks.is_empty(), "the public API names an internal crate:\n{}", leaks.join("\n"));
    if update {
        return Ok(fs::write(path, new)?);
    }
    let old = fs::read_to_string(path)?;
    let changes = similar::TextDiff::from_lines(&old, &new);
    ensure!(
        old == new,
        "the public API differs from {LISTING}; if that is meant, run `cargo xtask api --update`\n\n{}",
        changes.unified_diff().context_radius(0)
    );
    Ok(())
}
