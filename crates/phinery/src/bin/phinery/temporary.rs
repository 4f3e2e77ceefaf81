//! Temporary files and directories, which go when they are dropped or when a signal ends the program.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::{NamedTempFile, TempDir};

use crate::failure::Failure;

/// Every path that was made. The names are random, so one that has gone since is simply not found.
static MADE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// An empty directory, where the system keeps such things. Clang compiles without that place, so the current directory will do too.
pub fn directory() -> io::Result<TempDir> {
    let make_in = |parent| watched(|| tempfile::Builder::new().prefix(".phinery").tempdir_in(parent));
    make_in(std::env::temp_dir()).or_else(|_| make_in(std::env::current_dir()?))
}

/// An empty file in `directory`, with the permissions of any new file.
pub fn file_in(directory: &Path) -> io::Result<NamedTempFile> {
    watched(|| tempfile::Builder::new().prefix(".phinery").make_in(directory, |path| File::create_new(path)))
}

pub fn cannot_use(error: io::Error) -> Failure {
    Failure::new(format!("cannot use a temporary file: {error}"))
}

fn made() -> MutexGuard<'static, Vec<PathBuf>> {
    MADE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn watched<T: AsRef<Path>>(make: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    // The lock keeps the clean-up from running between making a path and listing it.
    let mut made = made();
    if made.is_empty() {
        crate::signals::on_fatal(remove_all)?;
    }
    let temporary = make()?;
    made.push(temporary.as_ref().to_owned());
    Ok(temporary)
}

fn remove_all() {
    let made = made();
    for path in made.iter() {
        let _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    }
    // Held to the end, so that nothing new is made.
    std::mem::forget(made);
}
