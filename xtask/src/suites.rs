//! Runs other projects' own test suites on code that phinery has compiled.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::published::{copy_of, suite, text, words};
use crate::shell::{Binary, Run, cargo, path_with, target_directory};
use crate::tools;

/// What Linux distributions build with.
const FLAGS: &str =
    "-O2 -g -D_FORTIFY_SOURCE=3 -fstack-protector-strong -fstack-clash-protection -fcf-protection -fPIC -w";

/// How much of the end of a failed build's output is shown.
const LINES_SHOWN: usize = 30;

/// A compiler that lists its calls, and the notes of those that leave something to clang.
const COUNTING_COMPILER: &str = r#"#!/bin/sh
messages=$(mktemp)
"phinery-${0##*-}" "$@" 2> "$messages"
status=$?
case " $* " in *conftest*|*CMakeScratch*|*CompilerId*) ;; *" -c "*)
  echo "compiled $(grep -m1 '^note: .*, so clang' "$messages")" >> "${0%/*}/calls" ;;
esac
cat "$messages" >&2
rm "$messages"
exit $status
"#;

#[derive(clap::Args)]
pub struct Arguments {
    /// Which to build [default: all]
    names: Vec<String>,
    #[command(flatten)]
    binary: Binary,
}

impl Arguments {
    /// The recipes in a file of `xtask/suites` that are asked for. A recipe's key may end with `@` and a version.
    fn chosen(&self, file: &str) -> Result<toml::Table> {
        let mut recipes = suite(file)?;
        let is_named = |key: &str, name: &str| key.split('@').next() == Some(name);
        for name in &self.names {
            ensure!(recipes.keys().any(|key| is_named(key, name)), "{file} has no `{name}`");
        }
        recipes.retain(|key, _| self.names.is_empty() || self.names.iter().any(|name| is_named(key, name)));
        Ok(recipes)
    }
}

/// Returns what the command has printed, and shows the end of that if it fails.
fn passes(name: &str, command: &mut Command) -> Result<Option<String>> {
    let done = command.output()?;
    let [output, errors] = [&done.stdout, &done.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if !done.status.success() {
        for printed in [&output, &errors] {
            let lines: Vec<&str> = printed.lines().collect();
            eprintln!("{}", lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n"));
        }
        println!("{name}: FAILED");
    }
    Ok(done.status.success().then(|| format!("{output}{errors}")))
}

pub fn projects(arguments: &Arguments) -> Result<()> {
    let recipes = arguments.chosen("projects.toml")?;
    tools::install(tools::FOR_BUILDS)?;
    let path = path_with(&arguments.binary.path()?)?;
    let mut failures = 0;
    for (name, recipe) in &recipes {
        let copy = copy_of(text(recipe, "package")?)?;
        let mut script = Command::new("sh");
        script.args(["-ec", text(recipe, "script")?]).current_dir(copy.path().join(text(recipe, "folder")?));
        script.env("PATH", &path).env("CFLAGS", FLAGS).env("CXXFLAGS", FLAGS).env_remove("MAKEFLAGS");
        for (variable, compiler) in [("CC", "counting-cc"), ("CXX", "counting-cxx")] {
            let compiler = copy.path().join(compiler);
            fs::write(&compiler, COUNTING_COMPILER)?;
            fs::set_permissions(&compiler, fs::Permissions::from_mode(0o755))?;
            script.env(variable, compiler);
        }
        if passes(name, &mut script)?.is_none() {
            failures += 1;
            continue;
        }
        let calls = fs::read_to_string(copy.path().join("calls"))?;
        let notes: Vec<&str> = calls.lines().filter_map(|call| call.strip_prefix("compiled note: ")).collect();
        println!("{name}: its tests pass, with {} of {} files left to clang", notes.len(), calls.lines().count());
        notes.iter().for_each(|note| println!("  {note}"));
    }
    ensure!(failures == 0, "{failures} projects have failed");
    Ok(())
}

pub fn crates(arguments: &Arguments) -> Result<()> {
    let recipes = arguments.chosen("crates.toml")?;
    let path = path_with(&arguments.binary.path()?)?;
    let mut failures = 0;
    for (package, flags) in &recipes {
        let copy = copy_of(package)?;
        let mut test = cargo();
        test.args(["phinery", "test", "--release"]).args(words(Some(flags))).current_dir(&copy).env("PATH", &path);
        // The crates share their dependencies.
        test.env("CARGO_TARGET_DIR", target_directory().join("crates")).env("RUSTFLAGS", "--cap-lints=allow");
        let Some(printed) = passes(package, &mut test)? else {
            failures += 1;
            continue;
        };
        let counts = printed.lines().filter_map(|line| line.strip_prefix("test result: ok. ")?.split(' ').next());
        let passed = counts.map(str::parse::<u32>).sum::<Result<u32, _>>()?;
        ensure!(passed > 0, "{package} has run no test");
        println!("{package}: {passed} tests pass");
        printed.lines().filter(|line| line.contains("rustc's own LLVM")).for_each(|note| println!("  {note}"));
    }
    ensure!(failures == 0, "{failures} crates have failed");
    Ok(())
}

#[derive(clap::Args)]
pub struct Bootstrap {
    #[command(flatten)]
    binary: Binary,
    /// Also run the project's tests, as phinery has compiled them
    #[arg(long)]
    test: bool,
}

/// Phinery builds itself, and the result builds itself to the same bytes.
pub fn bootstrap(arguments: &Bootstrap) -> Result<()> {
    let home = target_directory().join("bootstrap");
    let with = |phinery: &Path, subcommand: &str| {
        let mut command = cargo();
        command.args(["phinery", subcommand, "--release", "--locked", "--target-dir"]).arg(&home);
        command.env("PATH", path_with(phinery)?);
        anyhow::Ok(command)
    };
    let mut compiler = arguments.binary.path()?;
    let mut stages = Vec::new();
    for stage in ["second", "third"] {
        // Each stage is another program to cargo, which therefore builds everything again.
        with(&compiler, "build")?.args(["--quiet", "--package", "phinery"]).run()?;
        fs::create_dir_all(home.join(stage))?;
        for program in ["phinery", "cargo-phinery"] {
            fs::copy(home.join("phinery/release").join(program), home.join(stage).join(program))?;
        }
        compiler = home.join(stage).join("phinery");
        stages.push(fs::read(&compiler)?);
    }
    ensure!(stages[0] == stages[1], "phinery, built by itself, builds itself to other bytes");
    println!("phinery builds itself to the same {} bytes", stages[0].len());
    if arguments.test {
        tools::install(tools::FOR_TESTS)?;
        // Merging the whole program again for each test would only take longer.
        with(&compiler, "test")?.args(["--workspace", "--config", "profile.release.lto=false"]).run()?;
    }
    Ok(())
}
