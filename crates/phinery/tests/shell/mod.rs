//! Runs phinery from lines of shell.

use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;

/// A directory to work in, and another in which temporary files would be left.
pub struct Project {
    directory: TempDir,
    temporary: TempDir,
}

pub struct Done {
    pub code: Option<i32>,
    pub output: String,
    pub errors: String,
}

impl Project {
    pub fn new() -> Self {
        Self { directory: tempfile::tempdir().unwrap(), temporary: tempfile::tempdir().unwrap() }
    }

    pub fn add(&self, name: &str, text: &str) -> &Self {
        fs::write(self.directory.path().join(name), text).unwrap();
        self
    }

    /// Runs a line of shell, in which `phinery` is the program under test.
    pub fn shell(&self, line: &str) -> Done {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("phinery() {{ \"$PHINERY\" \"$@\"; }}; {line}")]).current_dir(&self.directory);
        shell.env("PHINERY", env!("CARGO_BIN_EXE_phinery")).env("TMPDIR", self.temporary.path());
        let Output { status, stdout, stderr } = shell.env_remove("PHINERY_CLANG").output().unwrap();
        assert_eq!(fs::read_dir(&self.temporary).unwrap().count(), 0, "`{line}` left a temporary file");
        let [output, errors] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Done { code: status.code(), output, errors }
    }

    /// What a line prints that succeeds without a word.
    #[track_caller]
    pub fn quietly(&self, line: &str) -> String {
        let done = self.shell(line);
        assert_eq!((done.code, &*done.errors), (Some(0), ""), "{line}");
        done.output
    }
}
