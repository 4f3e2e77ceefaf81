//! The rustc that cargo will call, and whether phinery can stand behind it.

use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;

use cargo_config2::{Config, ResolveOptions};

use super::arguments::Arguments;
use super::{launcher, setting};
use crate::backend::Lack;

/// The versions whose bitcode phinery reads.
const LLVM_VERSIONS: RangeInclusive<u32> = 15..=22;

pub struct Toolchain {
    pub wrapper: Option<PathBuf>,
    pub lld: Option<PathBuf>,
}

impl Toolchain {
    pub fn find(arguments: &Arguments<'_>) -> Result<Self, Lack> {
        let variables = std::env::vars_os().filter(|(name, _)| name != "RUSTC_WRAPPER");
        let directory = std::env::current_dir().unwrap_or_default();
        let config = Config::load_with_options(directory, ResolveOptions::default().env(variables));
        let config = config.map_err(|error| format!("phinery cannot read cargo's configuration ({error})"))?;
        // As in cargo, the variable comes before `--config`, and that before the files.
        let chosen = |variable: Option<OsString>, key: &str, configured: Option<PathBuf>| {
            let stated = arguments.values("--config").rev().find_map(|setting| program_in(setting, key));
            variable.map(PathBuf::from).or(stated).or(configured).filter(|path| path != "")
        };
        let rustc = chosen(std::env::var_os("RUSTC"), "rustc", config.build.rustc).unwrap_or("rustc".into());
        let wrapper = chosen(users_wrapper(), "rustc-wrapper", config.build.rustc_wrapper);

        let version = ask(&rustc, &["-vV"])?;
        let field = |name| version.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("unknown");
        let host = field("host: ");
        if !phinery_codegen::is_for(host) {
            return Err(format!("phinery generates no code for `{host}`"));
        }
        let llvm = field("LLVM version: ");
        let major = llvm.split('.').next().and_then(|major| major.parse().ok());
        if !major.is_some_and(|major| LLVM_VERSIONS.contains(&major)) {
            return Err(format!("phinery does not read the bitcode of this rustc (LLVM {llvm})"));
        }
        let lld =
            Path::new(ask(&rustc, &["--print", "target-libdir"])?.trim_end()).with_file_name("bin").join("rust-lld");
        Ok(Self { wrapper, lld: lld.is_file().then_some(lld) })
    }
}

/// One `cargo phinery` may run within another, whose wrapper is not the user's.
fn is_own(wrapper: &Path) -> bool {
    wrapper.file_name() == launcher().ok().as_deref().and_then(Path::file_name)
}

fn users_wrapper() -> Option<OsString> {
    match std::env::var_os("RUSTC_WRAPPER")? {
        wrapper if is_own(wrapper.as_ref()) => std::env::var_os(setting::WRAPPER).filter(|outer| !outer.is_empty()),
        wrapper => Some(wrapper),
    }
}

/// A program under `[build]` in a value of `--config`, which is TOML or names a file of it.
fn program_in(setting: &OsStr, key: &str) -> Option<PathBuf> {
    let file = std::fs::read_to_string(setting).ok();
    let table: toml::Table = file.as_deref().or(setting.to_str())?.parse().ok()?;
    let program = table.get("build")?.get(key)?.as_str()?;
    if !program.contains('/') {
        return Some(program.into());
    }
    // A path in a file starts from the parent of that file's directory.
    let file = std::path::absolute(setting).ok().filter(|_| file.is_some());
    let start = file.as_deref().and_then(|file| file.ancestors().nth(2)).unwrap_or(".".as_ref());
    std::path::absolute(start.join(program)).ok()
}

fn ask(rustc: &Path, question: &[&str]) -> Result<String, Lack> {
    let done = Command::new(rustc).args(question).output();
    let done = done.map_err(|error| format!("phinery cannot run {} ({error})", rustc.display()))?;
    Ok(String::from_utf8_lossy(&done.stdout).into_owned())
}
