//! Rustc's own LLVM, for a crate that phinery cannot compile. The linker that comes with rustc has it, and makes an object
//! of bitcode when it is asked for a partial link.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use phinery_opt::Level;

use super::invocation::Invocation;
use super::setting;
use crate::archive::Member;
use crate::backend::Llvm;
use crate::failure::{self, Failure, Outcome};
use crate::{process, temporary};

/// Rustc shows nothing of what a linker prints that succeeds, so the stand-in leaves its notes in this file.
const NOTES_FILE: &str = "notes";
/// It exists once a crate has needed the linker and there was none.
const MISSED_FILE: &str = "missed";

pub struct RustLld<'a> {
    program: Option<PathBuf>,
    level: Level,
    /// The one that a call of rustc and its linker share.
    directory: &'a Path,
}

impl<'a> RustLld<'a> {
    pub fn new(invocation: &Invocation, directory: &'a Path) -> Self {
        let program = std::env::var_os(setting::LLD).filter(|path| !path.is_empty()).map(PathBuf::from);
        Self { program, level: invocation.level(), directory }
    }

    pub fn is_present(&self) -> bool {
        self.program.is_some()
    }

    pub fn was_missed(&self) -> bool {
        self.directory.join(MISSED_FILE).exists()
    }

    pub fn show_notes(&self) {
        let notes = fs::read_to_string(self.directory.join(NOTES_FILE)).unwrap_or_default();
        let mut notes: Vec<&str> = notes.lines().collect();
        // A crate of several types is compiled for each.
        notes.dedup();
        notes.into_iter().for_each(failure::note);
    }
}

impl Llvm for RustLld<'_> {
    fn take_over(&self, member: &Member, lack: &str) -> Outcome<Vec<u8>> {
        // An object's name starts with its crate's.
        let file = Path::new(&member.name).file_name().unwrap_or_default().to_string_lossy();
        let name = file.split(['-', '.']).next().unwrap_or_default();
        self.note(&format!("{lack}, so rustc's own LLVM compiles `{name}`"));
        let Some(program) = &self.program else {
            File::create(self.directory.join(MISSED_FILE)).map_err(temporary::cannot_use)?;
            return Err(Failure::new("this toolchain has no `rust-lld`"));
        };
        let [input, output] = ["handed-over.bc", "handed-over.o"].map(|name| self.directory.join(name));
        fs::write(&input, &member.bytes).map_err(temporary::cannot_use)?;
        let level = match self.level {
            Level::O0 => "--lto-O0",
            Level::O1 => "--lto-O1",
            Level::O3 => "--lto-O3",
            _ => "--lto-O2",
        };
        let mut command = Command::new(program);
        command.args(["-flavor", "gnu", "-r", "--unique", level, "-o"]).arg(&output).arg(input);
        let done = process::capture(&mut command)?;
        if !done.status.success() {
            return Err(Failure::new(format!(
                "cannot compile `{name}`: {}",
                String::from_utf8_lossy(&done.stderr).trim_end()
            )));
        }
        fs::read(output).map_err(temporary::cannot_use)
    }

    fn note(&self, text: &str) {
        let file = File::options().create(true).append(true).open(self.directory.join(NOTES_FILE));
        // A note that cannot be left changes nothing in the build.
        let _ = file.and_then(|mut file| writeln!(file, "{}", text.replace('\n', " ")));
    }
}
