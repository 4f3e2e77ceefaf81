//! Recipes that name packages on crates.io, and copies of those to build in.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::shell::{Run, cargo, root};

/// The table in one of the files of `xtask/suites`.
pub fn suite(name: &str) -> Result<toml::Table> {
    Ok(std::fs::read_to_string(root().join("xtask/suites").join(name))?.parse()?)
}

pub fn text<'a>(recipe: &'a toml::Value, key: &str) -> Result<&'a str> {
    recipe.get(key).and_then(toml::Value::as_str).with_context(|| format!("a recipe has no {key}"))
}

pub fn words(list: Option<&toml::Value>) -> impl Iterator<Item = &str> {
    list.and_then(toml::Value::as_array).into_iter().flatten().filter_map(toml::Value::as_str)
}

/// `package` is a name, `@` and a version. The copy is outside the checkout, and so in no workspace.
pub fn copy_of(package: &str) -> Result<TempDir> {
    let copy = tempfile::tempdir()?;
    cargo().args(["info", "--quiet", package]).current_dir(&copy).read()?;
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let registries = home.context("cargo has no home")?.join("registry/src").read_dir()?;
    let mut places = registries.filter_map(|registry| Some(registry.ok()?.path().join(package.replace('@', "-"))));
    let source = places.find(|place| place.is_dir()).with_context(|| format!("cargo has not unpacked {package}"))?;
    // Make must see the generated files as no older than their sources.
    Command::new("cp").arg("-a").arg(source.join(".")).arg(copy.path()).run()?;
    Ok(copy)
}
