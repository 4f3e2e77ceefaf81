//! Writes a result to standard output or to a file, which is replaced only once the whole result is written.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::failure::{Failure, Outcome};

/// Lets `produce` write to `path`, or to standard output if that is absent or `-`. The writer has no buffer.
pub fn write(path: Option<&Path>, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome<()> {
    let path = path.filter(|&path| path != "-");
    let result = match path {
        Some(path) => replace(path, produce),
        None => produce(&mut io::stdout().lock()).and_then(|()| io::stdout().flush()),
    };
    result.map_err(|error| match (error.kind(), path) {
        (io::ErrorKind::BrokenPipe, _) => Failure::closed_pipe(),
        (_, Some(path)) => Failure::new(format!("cannot write {}: {error}", path.display())),
        (_, None) => Failure::new(format!("cannot write to standard output: {error}")),
    })
}

fn replace(path: &Path, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    // A device or a pipe, such as `/dev/null`, must be written to and not replaced.
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return produce(&mut File::create(path)?);
    }
    // Replace what a link points to, not the link.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let directory = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new().prefix(".phinery").make_in(directory, |path| File::create_new(path))?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    produce(file.as_file_mut())?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
