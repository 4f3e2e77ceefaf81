//! The rustc that cargo will call, and whether phinery can stand behind it.

use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;

use cargo_config2::Config;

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
        let config = Config::load().map_err(|error| format!("phinery cannot read cargo's configuration ({error})"))?;
        // As in cargo, the variable comes before `--config`, and that before the files.
        let chosen = |variable: &str, key: &str, configured: Option<PathBuf>| {
            let stated = arguments.values("--config").rev().find_map(|setting| program_in(setting, key));
            std::env::var_os(variable).map(PathBuf::from).or(stated).or(configured).filter(|path| path != "")
        };
        let rustc = chosen("RUSTC", "rustc", config.build.rustc).unwrap_or("rustc".into());
        let mut wrapper = chosen("RUSTC_WRAPPER", "rustc-wrapper", config.build.rustc_wrapper);
        // One `cargo phinery` may run within another, whose wrapper is not the user's.
        if wrapper.as_deref().and_then(Path::file_name) == launcher().ok().as_deref().and_then(Path::file_name) {
            wrapper = std::env::var_os(setting::WRAPPER).map(PathBuf::from).filter(|path| path != "");
        }

        let version = ask(&rustc, &["-vV"])?;
        let field = |name| version.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("unknown");
        let host = field("host: ");
        if !phinery_codegen::is_for(host) {
            return Err(format!("phinery generates no code for `{host}`"));
        }
        let llvm = field("LLVM version: ");
        if !llvm
            .split('.')
            .next()
            .and_then(|major| major.parse().ok())
            .is_some_and(|major| LLVM_VERSIONS.contains(&major))
        {
            return Err(format!("phinery does not read the bitcode of this rustc (LLVM {llvm})"));
        }
        let lld =
            Path::new(ask(&rustc, &["--print", "target-libdir"])?.trim_end()).with_file_name("bin").join("rust-lld");
        Ok(Self { wrapper, lld: lld.is_file().then_some(lld) })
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
    std::path::absolute(file.as_deref().and_then(|file| file.ancestors().nth(2)).unwrap_or(".".as_ref()).join(program))
        .ok()
}

fn ask(rustc: &Path, question: &[&str]) -> Result<String, Lack> {
    let done = Command::new(rustc).args(question).output();
    let done = done.map_err(|error| format!("phinery cannot run {} ({error})", rustc.display()))?;
    Ok(String::from_utf8_lossy(&done.stdout).into_owned())
}
