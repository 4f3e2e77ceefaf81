//! The directory for intermediate files.

use std::io;

use tempfile::TempDir;

/// A directory that goes when it is dropped, or when the program is interrupted.
pub fn directory() -> io::Result<TempDir> {
    let directory = tempfile::Builder::new().prefix("phinery").tempdir()?;
    #[cfg(unix)]
    remove_on_interruption(directory.path().to_owned())?;
    Ok(directory)
}

/// `SIGHUP` is left alone, since a handler would undo `nohup`.
#[cfg(unix)]
fn remove_on_interruption(path: std::path::PathBuf) -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::Builder::new().spawn(move || {
        for signal in &mut signals {
            let _ = std::fs::remove_dir_all(&path);
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}
