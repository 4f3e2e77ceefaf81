//! Running other programs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The top of the workspace.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

pub fn target_directory() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Cargo, at the top of the workspace.
pub fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root());
    command
}

/// The `phinery` that a chore works with.
#[derive(clap::Args)]
pub struct Binary {
    /// The `phinery` to use [default: a fresh release build]
    #[arg(long)]
    binary: Option<PathBuf>,
}

impl Binary {
    /// Builds it, unless the user has named one.
    pub fn path(&self) -> Result<PathBuf> {
        if let Some(path) = &self.binary {
            return Ok(path.clone());
        }
        cargo().args(["build", "--release", "--locked", "--package", "phinery"]).run()?;
        Ok(target_directory().join("release/phinery"))
    }
}

/// The search path, with the directory of `phinery` first.
pub fn path_with(phinery: &Path) -> Result<std::ffi::OsString> {
    let others = std::env::var_os("PATH").unwrap_or_default();
    let own = std::path::absolute(phinery)?.parent().map(Path::to_owned);
    Ok(std::env::join_paths(own.into_iter().chain(std::env::split_paths(&others)))?)
}

/// Ways to run a command that must succeed.
pub trait Run {
    fn run(&mut self) -> Result<()>;
    /// Its standard output.
    fn read(&mut self) -> Result<Vec<u8>>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        self.stdout(Stdio::inherit()).read().map(drop)
    }

    fn read(&mut self) -> Result<Vec<u8>> {
        let output = self.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {self:?}"))?;
        ensure!(output.status.success(), "{self:?} failed: {}", output.status);
        Ok(output.stdout)
    }
}
