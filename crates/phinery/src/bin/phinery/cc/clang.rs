//! Finds clang, and asks its driver what it would run.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::{ByteSlice, ByteVec};

use super::Language;
use crate::failure::{Failure, Outcome, say};
use crate::{output, process, response};

const SETTING: &str = "PHINERY_CLANG";
/// The version that writes what phinery reads, and reads what it writes.
const VERSION: u32 = 22;

/// A call of clang.
pub struct Clang<'a> {
    program: PathBuf,
    language: Language,
    arguments: &'a [OsString],
}

/// One command of the driver's.
pub struct Job {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// Where its arguments go if they are too long for a command line.
    response_file: PathBuf,
}

/// What the driver would do. It has no jobs if the driver refuses the call.
#[derive(Default)]
pub struct Plan {
    pub jobs: Vec<Job>,
    /// All that the driver printed, and the lines of it that are no job.
    listing: Vec<u8>,
    remarks: Vec<Vec<u8>>,
}

impl<'a> Clang<'a> {
    pub fn find(language: Language, arguments: &'a [OsString]) -> Outcome<Self> {
        let program = match std::env::var_os(SETTING).filter(|setting| !setting.is_empty()) {
            Some(setting) => which::which(&setting)
                .map_err(|_| format!("{SETTING} names `{}`, which is not a program", setting.display())),
            None => which::which(format!("clang-{VERSION}")).or_else(|_| which::which("clang")).map_err(|_| {
                format!("there is no `clang-{VERSION}` or `clang` on the path: install one, or name it in {SETTING}")
            }),
        };
        Ok(Self { program: program.map_err(Failure::new)?, language, arguments })
    }

    fn command(&self, first: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args((self.language == Language::CPlusPlus).then_some("--driver-mode=g++"));
        command.args(first).args(self.arguments);
        command
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// The call, with what it prints going to pipes.
    pub fn captured_command(&self) -> Command {
        // The driver cannot see the terminal from behind a pipe. The user's own options come later, and win.
        let has_colours = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        let mut command = self.command(if has_colours { &["-fcolor-diagnostics"] } else { &[] });
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The jobs, whose intermediate files will be in `scratch`.
    pub fn plan(&self, scratch: &Path) -> Outcome<Plan> {
        if self.arguments.iter().any(|argument| argument == "-###") {
            return Ok(Plan::default());
        }
        // It goes first, since the user's words may end with `--` and names.
        let call = self.captured_command();
        let mut command = Command::new(&self.program);
        command.arg("-###").args(call.get_args()).env("TMPDIR", scratch).stdin(Stdio::null());
        let dry_run = process::capture(&mut command)?;
        Ok(if dry_run.status.success() { Plan::parse(dry_run.stderr, scratch) } else { Plan::default() })
    }

    pub fn check_version(&self, plan: &Plan) -> Outcome<()> {
        let stated = plan.remarks.iter().find_map(|line| line.split_once_str("clang version "));
        let major = stated.and_then(|(_, version)| version.split_str(".").next()?.to_str().ok()?.parse().ok());
        if major == Some(VERSION) {
            return Ok(());
        }
        let found = major.map_or("not clang".into(), |major: u32| format!("clang {major}"));
        let program = self.program.display();
        Err(Failure::new(format!("{program} is {found}, and phinery needs clang {VERSION}: name that in {SETTING}")))
    }

    /// Leaves the whole call to clang.
    pub fn take_over(&self) -> Outcome {
        process::replace_with(&mut self.command(&[]))
    }

    /// Build systems look for clang's version in the first line, so phinery's comes last.
    pub fn print_version(&self) -> Outcome {
        let code = process::wait_for(&mut self.command(&[]))?;
        let own = concat!("Optimizer and code generator: phinery ", env!("CARGO_PKG_VERSION"), "\n");
        output::print(own).map(|()| code)
    }
}

impl Plan {
    fn parse(listing: Vec<u8>, scratch: &Path) -> Self {
        let mut plan = Self::default();
        let mut rest = &listing[..];
        while !rest.is_empty() {
            let job = Job::parse(&mut rest, scratch);
            let line;
            (line, rest) = rest.split_once_str("\n").unwrap_or((rest, &[]));
            match job {
                Some(job) => plan.jobs.push(job),
                None => plan.remarks.push(line.to_vec()),
            }
        }
        Self { listing, ..plan }
    }

    /// Prints what the driver would have printed in earnest: its warnings, or with `-v` everything.
    pub fn repeat_messages(&self) {
        let is_message =
            |line: &&Vec<u8>| ["warning: ", "note: ", "remark: "].iter().any(|level| line.contains_str(level));
        let is_verbose = self.jobs.iter().any(|job| job.is_compiler() && job.has("-v"));
        let messages = self.remarks.iter().filter(is_message).flat_map(|line| line.iter().copied().chain([b'\n']));
        say(if is_verbose { self.listing.clone() } else { messages.collect() });
    }
}

fn quoted_word(text: &mut &[u8]) -> Option<OsString> {
    let mut bytes = text.strip_prefix(b" \"")?.iter();
    let mut word = Vec::new();
    loop {
        match *bytes.next()? {
            b'"' => break,
            b'\\' => word.push(*bytes.next()?),
            byte => word.push(byte),
        }
    }
    *text = bytes.as_slice();
    word.into_os_string().ok()
}

impl Job {
    /// A job is a line of words, each after a space and in double quotes. Within those, a backslash protects the next byte.
    fn parse(text: &mut &[u8], scratch: &Path) -> Option<Self> {
        let mut words = std::iter::from_fn(|| quoted_word(text));
        Some(Self { program: words.next()?, arguments: words.collect(), response_file: scratch.join("arguments") })
    }

    /// The job that the driver has logged as it ran it, and what was printed after that.
    pub fn of_log<'t>(log: &'t [u8], scratch: &Path) -> Option<(Self, &'t [u8])> {
        let mut rest = log.strip_prefix(b" (in-process)\n").unwrap_or(log);
        let job = Self::parse(&mut rest, scratch)?;
        Some((job, rest.strip_prefix(b"\n")?))
    }

    /// Clang's own headers are in a directory that is named for its version.
    pub fn is_of_supported_clang(&self) -> bool {
        self.value_of("-resource-dir").is_some_and(|path| Path::new(path).ends_with(VERSION.to_string()))
    }

    /// A path as the job's program will understand it.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.value_of("-working-directory").map_or(Path::new(""), Path::new).join(path)
    }

    pub fn command(&self) -> Command {
        self.command_with(&self.arguments.iter().collect::<Vec<_>>())
    }

    /// The job's program with other arguments. It must run before the next command is made.
    pub fn command_with(&self, arguments: &[&OsString]) -> Command {
        response::command(&self.program, arguments, &self.response_file)
    }

    /// Is it the compiler proper, and not an assembler or a linker?
    pub fn is_compiler(&self) -> bool {
        self.arguments.first().is_some_and(|first| first == "-cc1")
    }

    pub fn has(&self, option: &str) -> bool {
        self.arguments.iter().any(|argument| argument == option)
    }

    /// The argument after the last `option`.
    pub fn value_of(&self, option: impl AsRef<OsStr>) -> Option<&OsString> {
        self.arguments.get(self.arguments.iter().rposition(|argument| argument == option.as_ref())? + 1)
    }

    pub fn output(&self) -> Option<&OsString> {
        self.value_of("-o")
    }

    /// Where the output goes, unless that is standard output.
    pub fn output_file(&self) -> Option<PathBuf> {
        self.output().filter(|&path| path != "-").map(|path| self.resolve(path))
    }
}
