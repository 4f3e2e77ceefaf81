//! The public API, as a user of the crate sees it.

mod basics;
mod c;
mod copy;
mod handles;
#[expect(unsafe_code, reason = "it calls generated code")]
mod jit;

use std::path::Path;
use std::process::Command;

/// What a line of shell prints, in a directory that has these files.
#[track_caller]
fn shell(files: &[(&str, &[u8])], line: &str) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, content)| std::fs::write(directory.path().join(name), content).unwrap());
    let mut shell = Command::new("sh");
    shell.env("TESTS", Path::new(env!("CARGO_MANIFEST_DIR")).join("tests"));
    let done = shell.args(["-c", line]).current_dir(&directory).output().unwrap();
    assert!(done.status.success(), "`{line}`: {}", String::from_utf8_lossy(&done.stderr));
    done.stdout
}
