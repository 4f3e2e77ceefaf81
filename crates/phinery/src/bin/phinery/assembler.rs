//! The system's assembler, for the assembly that phinery cannot encode itself.

use std::process::Command;
use std::{fs, io};

use crate::temporary;

/// The bytes of the object, or the assembler's complaint.
pub fn assemble(text: &[u8]) -> Result<Vec<u8>, String> {
    run(text).map_err(|error| format!("cannot run `as`: {error}"))?
}

fn run(text: &[u8]) -> io::Result<Result<Vec<u8>, String>> {
    let directory = temporary::directory()?;
    let [source, object] = ["inline.s", "inline.o"].map(|name| directory.path().join(name));
    fs::write(&source, text)?;
    // One statement may name a local label of another. Where `as` would warn and guess, LLVM's assembler refuses.
    let options = ["--64", "--keep-locals", "--fatal-warnings", "-o"];
    let outcome = Command::new("as").args(options).arg(&object).stdin(fs::File::open(source)?).output()?;
    if !outcome.status.success() {
        return Ok(Err(String::from_utf8_lossy(&outcome.stderr).trim_end().to_owned()));
    }
    fs::read(object).map(Ok)
}
