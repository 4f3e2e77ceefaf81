//! Writes a result to standard output or to a file.
//!
//! A file keeps its old content until the whole result exists. Whoever reaches it by another way, be it a link or an open
//! descriptor, sees the result too.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[cfg(target_os = "linux")]
use rustix::fs::{CWD, RenameFlags, renameat_with};
use same_file::Handle;
use tempfile::NamedTempFile;

use crate::failure::{Failure, Outcome};
use crate::temporary;

/// As many symbolic links in a row as Linux follows.
const MAX_LINKS: usize = 40;

/// Lets `produce` write to `path`, or to standard output if that is absent or `-`. The writer has no buffer.
pub fn write(path: Option<&Path>, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome<()> {
    let path = path.filter(|&path| path != "-");
    let destination = path.map_or(Ok(Destination::StandardOutput), Destination::of);
    destination.and_then(|destination| destination.write(produce)).map_err(|error| match (error.kind(), path) {
        (io::ErrorKind::BrokenPipe, _) => Failure::closed_pipe(),
        (_, Some(path)) => Failure::new(format!("cannot write {}: {error}", path.display())),
        (_, None) => Failure::new(format!("cannot write to standard output: {error}")),
    })
}

/// Writes to standard output.
pub fn print(text: impl AsRef<[u8]>) -> Outcome<()> {
    write(None, |out| out.write_all(text.as_ref()))
}

/// For a command whose result is no module, and so cannot take the place of its input.
pub fn refuse_to_overwrite(input: &Path, output: Option<&Path>) -> Outcome<()> {
    // Opening a pipe would wait for its other end.
    let open = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
    let source = if input == "-" { Handle::stdin().ok() } else { open(input) };
    match output.filter(|&path| path != "-") {
        Some(path) if source.is_some() && source == open(path) => {
            Err(Failure::wrong_call(format!("{} is the input, and would be overwritten", path.display())))
        }
        _ => Ok(()),
    }
}

enum Destination {
    StandardOutput,
    StandardError,
    /// A device, a pipe, or whatever another descriptor is open on.
    Stream(PathBuf),
    /// A regular file, which need not exist yet. The path does not end in a link.
    File(PathBuf),
}

impl Destination {
    fn of(path: &Path) -> io::Result<Self> {
        let mut path = path.to_owned();
        for _ in 0..MAX_LINKS {
            if names_descriptor(&path) {
                // Opening these two again would lose their place in the file, and with it what was written before.
                return Ok(match path.file_name().and_then(|name| name.to_str()) {
                    Some("1") => Self::StandardOutput,
                    Some("2") => Self::StandardError,
                    _ => Self::Stream(path),
                });
            }
            match fs::read_link(&path) {
                Ok(target) => path = directory_of(&path).join(target),
                Err(_) if path.exists() && !path.is_file() => return Ok(Self::Stream(path)),
                Err(_) => return Ok(Self::File(path)),
            }
        }
        // The system follows what is left, or says why it cannot.
        Ok(Self::Stream(path))
    }

    fn write(self, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        match self {
            Self::StandardOutput => produce(&mut io::stdout().lock()).and_then(|()| io::stdout().flush()),
            Self::StandardError => produce(&mut io::stderr().lock()),
            Self::Stream(path) => produce(&mut File::create(path)?),
            Self::File(path) => write_file(&path, produce),
        }
    }
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."))
}

/// Is it an entry of `/dev/fd`, under any of that directory's names?
fn names_descriptor(path: &Path) -> bool {
    let Ok(directory) = fs::canonicalize(directory_of(path)) else { return false };
    ["/dev/fd", "/proc/self/fd"].iter().any(|own| fs::canonicalize(own).is_ok_and(|own| own == directory))
}

fn write_file(path: &Path, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let replacement = if path.exists() { stand_in_for(path)? } else { Some(temporary::file_in(directory_of(path))?) };
    if let Some(mut replacement) = replacement {
        produce(replacement.as_file_mut())?;
        return replace(path, replacement);
    }
    let mut result = Vec::new();
    produce(&mut result)?;
    fs::write(path, result)
}

fn replace(path: &Path, replacement: NamedTempFile) -> io::Result<()> {
    // Ext4 starts to write a file out when it is renamed over another, which takes a millisecond for each megabyte.
    // An exchange is as atomic, and leaves the old content in the temporary file.
    #[cfg(target_os = "linux")]
    if renameat_with(CWD, replacement.path(), CWD, path, RenameFlags::EXCHANGE).is_ok() {
        return Ok(());
    }
    replacement.persist(path).map(drop).map_err(|failure| failure.error)
}

/// A new file that can take the place of the one at `path`, if nobody could tell the difference.
fn stand_in_for(path: &Path) -> io::Result<Option<NamedTempFile>> {
    // Renaming asks only for the right to write to the directory, so the file's own protection is tried here.
    let old = File::options().write(true).open(path)?.metadata()?;
    if old.permissions().readonly() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
    }
    let Ok(new) = temporary::file_in(directory_of(path)) else { return Ok(None) };
    new.as_file().set_permissions(old.permissions())?;
    Ok(is_replaceable(&old, &new.as_file().metadata()?).then_some(new))
}

/// A file that is mounted by itself lies on another device than its directory, and cannot be renamed over.
#[cfg(unix)]
fn is_replaceable(old: &Metadata, new: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    old.nlink() == 1 && old.uid() == new.uid() && old.gid() == new.gid() && old.dev() == new.dev()
}

#[cfg(not(unix))]
fn is_replaceable(_: &Metadata, _: &Metadata) -> bool {
    true
}
