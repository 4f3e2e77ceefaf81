//! Installs phinery as its users would, outside the checkout: from git, and from the packages that a registry would get.
//!
//! Both take what is committed. The builds are unoptimized, to be quick.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{Run, cargo, path_with, root, target_directory};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Cargo in `directory`. All builds share what they can.
fn cargo_in(directory: &Path) -> Command {
    let mut command = cargo();
    command.current_dir(directory).env("CARGO_TARGET_DIR", target_directory().join("packages"));
    command.args(["--config", "profile.dev.opt-level=0", "--config", "profile.dev.debug=false"]);
    command
}

/// Has `install` put phinery in `home`, and tries its commands there.
fn try_out(install: &mut Command, home: &Path) -> Result<()> {
    install.args(["--quiet", "--debug", "--root"]).arg(home).run()?;
    fs::copy(root().join("examples/collatz.ll"), home.join("in.ll"))?;
    let phinery = |arguments: &[&str]| Command::new(home.join("bin/phinery")).current_dir(home).args(arguments).read();
    phinery(&["opt", "-O2", "in.ll", "-o", "out.bc"])?;
    ensure!(phinery(&["run", "out.bc"])? == b"27 takes 111 steps\n", "the installed program gives a wrong answer");
    fs::copy(root().join("examples/collatz.c"), home.join("in.c"))?;
    let uses =
        "phinery-cc -O2 in.c && ./a.out && cargo new -q --vcs none hello && cd hello && cargo phinery run -q --release";
    let mut script = Command::new("sh");
    script.args(["-c", uses]).current_dir(home).env("PATH", path_with(&home.join("bin/phinery"))?);
    ensure!(script.read()? == b"27 takes 111 steps\nHello, world!\n", "the installed drivers give a wrong answer");
    println!("{} works", home.join("bin/phinery").display());
    Ok(())
}

/// Unpacks the packages in `directory`, and has Cargo take them there in place of a registry's. Returns phinery's own.
fn unpack(directory: &Path) -> Result<PathBuf> {
    cargo_in(root()).args(["package", "--workspace", "--locked", "--no-verify", "--quiet"]).run()?;
    let mut patches = String::from("[patch.crates-io]\n");
    for entry in fs::read_dir(target_directory().join("packages/package"))? {
        let archive = entry?.path();
        let file_name = archive.file_name().unwrap_or_default().to_string_lossy();
        let Some(name) = file_name.strip_suffix(&format!("-{VERSION}.crate")) else { continue };
        Command::new("tar").arg("-xzf").arg(&archive).current_dir(directory).run()?;
        if !matches!(name, "xtask" | "phinery-audit") {
            patches += &format!("{name}.path = \"{name}-{VERSION}\"\n");
        }
    }
    fs::create_dir(directory.join(".cargo"))?;
    fs::write(directory.join(".cargo/config.toml"), patches)?;
    Ok(directory.join(format!("phinery-{VERSION}")))
}

fn run_readme_example(home: &Path) -> Result<()> {
    let readme = fs::read_to_string(root().join("README.md"))?;
    let example =
        readme.split("```").find_map(|block| block.strip_prefix("rust\n")).context("the README has no example")?;
    let dependency = format!("phinery = {{ version = \"{VERSION}\", default-features = false }}");
    fs::create_dir_all(home.join("src"))?;
    fs::write(
        home.join("Cargo.toml"),
        format!("[package]\nname = \"fresh\"\nedition = \"2024\"\n[dependencies]\n{dependency}"),
    )?;
    fs::write(home.join("src/main.rs"), example)?;
    cargo_in(home).args(["run", "--quiet"]).run()
}

pub fn check() -> Result<()> {
    let outside = tempfile::tempdir()?;
    let outside = outside.path();
    let url = format!("file://{}", root().display());
    try_out(cargo_in(outside).args(["install", "--locked", "--git", &url, "phinery"]), &outside.join("from-git"))?;
    let package = unpack(outside)?;
    try_out(cargo_in(outside).args(["install", "--path"]).arg(package), &outside.join("from-packages"))?;
    run_readme_example(&outside.join("fresh"))
}
