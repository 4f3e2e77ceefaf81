//! The usual call, which compiles one source to one object, with one start of clang.
//!
//! The driver runs in earnest, but with the front end's module going to a pipe. It prints the command that it runs, and that
//! says what is to become of the module. Nothing is remembered between calls, so nothing can go stale. If the command is not
//! what the arguments suggested, the run is forgotten, and the driver is asked for its plan.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Output;

use bstr::ByteSlice;

use super::clang::{Clang, Job};
use super::compilation::NO_PASSES;

const SOURCE_EXTENSIONS: [&str; 8] = ["c", "cc", "cpp", "cxx", "c++", "C", "i", "ii"];

/// Options that ask for something other than an object.
const OTHER_GOALS: [&str; 8] = ["-S", "-E", "-M", "-MM", "-v", "-###", "-", "-fsyntax-only"];

/// The other options with two dashes are rare, and many are second names of those that matter here.
const USUAL_LONG_OPTIONS: [&str; 6] = ["--target=", "--sysroot", "--std=", "--param", "--gcc-", "--include"];

/// The starts of the words that hide others, or make the driver write files beside the output, or that clang would be
/// handed anyway.
#[rustfmt::skip]
const UNUSUAL: [&str; 18] = [
    "@", "-Xclang", "-save-", "-emit-", "-rewrite-", "-working-directory", "-MJ", "-gen-", "-ftime-trace",
    "-gsplit-dwarf", "-fstack-usage", "-fsave-optimization-record", "-fmodule-output", "-fsanitize", "-fprofile-",
    "-ftest-coverage", "-coverage", "-Wp,-M",
];

const ADDED: [&str; 2] = ["-emit-llvm-bc", NO_PASSES];
const LOGGING: &str = "CC_PRINT_OPTIONS";
const LOG_START: &str = "[Logging clang options]\n";

/// A run of the front end, as if it had been the first half of `job`.
pub struct FrontEnd {
    pub job: Job,
    pub run: Output,
    pub bitcode: Vec<u8>,
}

/// Is it plain from the arguments alone that nothing is optimized?
pub fn is_unoptimized(arguments: &[OsString]) -> bool {
    const MAY_OPTIMIZE: [&str; 6] = ["@", "-flto", "--config", "--optimize", "-Xclang", "-Xarch"];
    /// The word after one of these is for another program, which may have a `-O0` of its own.
    const PASS_ON: [&str; 4] = ["-Xlinker", "-Xassembler", "-Xpreprocessor", "-mllvm"];
    let is_passed_on = |index: usize| index > 0 && PASS_ON.iter().any(|option| arguments[index - 1] == *option);
    let own = (0..arguments.len()).filter(|&index| !is_passed_on(index)).map(|index| &arguments[index]);
    let mut levels = own.filter(|argument| starts_with(argument, "-O"));
    let is_hidden = |argument: &OsString| MAY_OPTIMIZE.iter().any(|start| starts_with(argument, start));
    levels.next_back().is_none_or(|level| level == "-O0") && !arguments.iter().any(is_hidden)
}

fn starts_with(word: &OsStr, start: &str) -> bool {
    word.as_encoded_bytes().starts_with(start.as_bytes())
}

/// The object that the call seems to ask for, if it is the usual kind.
fn object_of(arguments: &[OsString]) -> Option<PathBuf> {
    let is_unusual = |word: &OsString| {
        let is_joined_output = starts_with(word, "-o") && word != "-o";
        let is_rare = starts_with(word, "--") && !USUAL_LONG_OPTIONS.iter().any(|start| starts_with(word, start));
        is_joined_output
            || is_rare
            || OTHER_GOALS.iter().any(|goal| word == goal)
            || UNUSUAL.iter().any(|start| starts_with(word, start))
    };
    if !arguments.iter().any(|word| word == "-c") || arguments.iter().any(is_unusual) {
        return None;
    }
    let is_source =
        |path: &&Path| path.extension().is_some_and(|end| SOURCE_EXTENSIONS.iter().any(|known| end == *known));
    // A pipe could not be read a second time.
    let mut sources = arguments.iter().map(Path::new).filter(is_source).filter(|path| path.is_file());
    let source = sources.next().filter(|_| sources.next().is_none())?;
    match arguments.iter().rposition(|word| word == "-o") {
        Some(option) => arguments.get(option + 1).map(PathBuf::from),
        None => Some(Path::new(source.file_name()?).with_extension("o")),
    }
}

/// The options that give the dependency file the name and the target that it would have had from the output's.
fn dependency_options(arguments: &[OsString], object: &Path) -> Vec<OsString> {
    let has = |start| arguments.iter().any(|word| starts_with(word, start));
    let mut options = Vec::new();
    if has("-MD") || has("-MMD") {
        if !has("-MF") {
            options.extend(["-MF".into(), object.with_extension("d").into()]);
        }
        if !has("-MT") && !has("-MQ") {
            options.extend(["-MQ".into(), object.into()]);
        }
    }
    options
}

pub fn run(clang: &Clang<'_>, arguments: &[OsString], scratch: &Path) -> Option<FrontEnd> {
    let object = object_of(arguments).filter(|_| std::env::var_os(LOGGING).is_none())?;
    let mut command = clang.captured_command();
    command.env(LOGGING, "1").env_remove("CC_PRINT_OPTIONS_FILE").env("TMPDIR", scratch);
    command.args(dependency_options(arguments, &object)).args(ADDED.iter().flat_map(|&option| ["-Xclang", option]));
    let (mut run, pipe, bitcode) = run_into_pipe(command)?;

    let (messages, log) = run.stderr.split_once_str(LOG_START)?;
    let (mut job, later_messages) = Job::of_log(log, scratch)?;
    // Any other mention of the pipe is a name that was derived from it, or a complaint about it.
    let mentions = job.arguments.iter().filter(|word| word.as_encoded_bytes().contains_str(&pipe)).count();
    let is_usual = matches!(run.status.code(), Some(0 | 1)) && job.is_of_supported_clang() && mentions == 1;
    if !is_usual || later_messages.contains_str(LOG_START) || later_messages.contains_str(&pipe) {
        return None;
    }
    let added = job.arguments.windows(2).rposition(|pair| pair == ADDED)?;
    job.arguments.drain(added..added + ADDED.len());
    *job.arguments.iter_mut().find(|word| **word == *pipe)? = object.into();
    run.stderr = [messages, later_messages].concat();
    Some(FrontEnd { job, run, bitcode })
}

/// Returns the run, the name that it was given as its output, and what it wrote there.
#[cfg(unix)]
fn run_into_pipe(mut command: std::process::Command) -> Option<(Output, String, Vec<u8>)> {
    use std::io::Read;
    use std::os::fd::AsRawFd;

    let (mut reader, writer) = std::io::pipe().ok()?;
    rustix::io::fcntl_setfd(&writer, rustix::io::FdFlags::empty()).ok()?;
    let name = format!("/dev/fd/{}", writer.as_raw_fd());
    let child = command.args(["-o", &name]).spawn().ok()?;
    drop(writer);
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| child.wait_with_output());
        let mut bitcode = Vec::new();
        let read = reader.read_to_end(&mut bitcode);
        let run = waiter.join().ok()?.ok()?;
        read.ok().map(|_| (run, name, bitcode))
    })
}

#[cfg(not(unix))]
fn run_into_pipe(_: std::process::Command) -> Option<(Output, String, Vec<u8>)> {
    None
}

#[test]
fn the_linkers_level_is_not_the_compilers() {
    let is_unoptimized = |line: &str| is_unoptimized(&line.split(' ').map(OsString::from).collect::<Vec<_>>());
    assert!(is_unoptimized("-O2 -O0 a.c") && is_unoptimized("a.c -Xlinker -O1"));
    assert!(!is_unoptimized("-O2 a.c -Xlinker -O0"));
}
