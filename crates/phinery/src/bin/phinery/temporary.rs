//! Temporary files and directories, which go when they are dropped or when a signal ends the program.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::{NamedTempFile, TempDir};

/// Every path that was made. The names are random, so one that has gone since is simply not found.
static MADE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// An empty directory, where the system keeps such things. Clang compiles without that place, so this one will do too.
pub fn directory() -> io::Result<TempDir> {
    let make_in = |parent| watched(|| tempfile::Builder::new().prefix(".phinery").tempdir_in(parent));
    make_in(std::env::temp_dir()).or_else(|_| make_in(std::env::current_dir()?))
}

/// An empty file in `directory`, with the permissions of any new file.
pub fn file_in(directory: &Path) -> io::Result<NamedTempFile> {
    watched(|| tempfile::Builder::new().prefix(".phinery").make_in(directory, |path| File::create_new(path)))
}

fn made() -> MutexGuard<'static, Vec<PathBuf>> {
    MADE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn watched<T: AsRef<Path>>(make: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    // The lock keeps the clean-up from running between making a path and listing it.
    let mut made = made();
    #[cfg(unix)]
    if made.is_empty() {
        clean_up_on_signals()?;
    }
    let temporary = make()?;
    made.push(temporary.as_ref().to_owned());
    Ok(temporary)
}

#[cfg(unix)]
fn clean_up_on_signals() -> io::Result<()> {
    use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};

    // A handler for an ignored signal would undo `nohup`, and let Ctrl-C end a job in the background.
    let fatal = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ];
    let mut signals = signal_hook::iterator::Signals::new(fatal.into_iter().filter(|&signal| !is_ignored(signal)))?;
    std::thread::Builder::new().spawn(move || {
        for signal in &mut signals {
            // Held to the end, so that nothing new is made.
            let made = made();
            for path in made.iter() {
                let _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
            }
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}

#[cfg(unix)]
#[expect(unsafe_code, reason = "only `sigaction` tells what the parent has set")]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: Zeros are a valid `sigaction`. With no new action, the call only writes the present one to it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
