//! Runs clang or rustc on a source file, for the commands that look at a program.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use phinery::{Module, Pipeline};

use crate::cc::{self, Clang};
use crate::failure::{Failure, Outcome};
use crate::input::{self, Source};
use crate::{process, temporary};

/// They leave the module fit to be optimized, but as the front end made it, with its names and its lines.
const CLANG_FLAGS: [&str; 9] =
    ["-O2", "-Xclang", "-disable-llvm-passes", "-g", "-fno-discard-value-names", "-emit-llvm", "-c", "-o", "-"];

/// The same. Without the last, rustc would leave out a function that nothing calls, or that is small enough to inline.
const RUSTC_FLAGS: [&str; 7] = [
    "--edition=2024",
    "--crate-name=program",
    "-Copt-level=2",
    "-Cno-prepopulate-passes",
    "-Cdebuginfo=2",
    "-Cprefer-dynamic",
    "-Clink-dead-code",
];

/// They turn variables and iterators into values, and leave each loop in place.
const TO_VALUES: &str = "sroa,simplify,simplify-cfg,sweep";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    CPlusPlus,
    Rust,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "c" => Some(Self::C),
            "cc" | "cpp" | "cxx" | "c++" | "C" => Some(Self::CPlusPlus),
            "rs" => Some(Self::Rust),
            _ => None,
        }
    }
}

/// A module, or what the front end makes of a source.
pub fn load(path: &Path) -> Outcome<Module> {
    read(path)?.module()
}

/// The same, still as text or bitcode.
pub fn read(path: &Path) -> Outcome<Source> {
    let source = Source::read(path)?;
    let Some(language) = Language::of(path) else { return Ok(source) };
    // A name that starts with a dash would be an option.
    let path = if source.name.starts_with('-') { Path::new(".").join(path) } else { path.into() };
    let bitcode = match language {
        Language::C => run_clang(cc::Language::C, &[], path),
        Language::CPlusPlus => run_clang(cc::Language::CPlusPlus, &["-std=gnu++23"], path),
        Language::Rust => run_rustc(&path, source.text.contains_str("fn main(")),
    };
    Ok(Source { text: bitcode?, ..source })
}

/// The same, but a source's variables become values, as an analysis needs them. Values are named after their variables.
pub fn load_with_values(path: &Path) -> Outcome<Module> {
    let mut module = load(path)?;
    match Language::of(path) {
        Some(Language::C) => run_passes(&mut module, "sroa")?,
        Some(_) => run_passes(&mut module, &format!("{TO_VALUES},inline,{TO_VALUES},dead-globals"))?,
        None => input::hint_if_unoptimizable(&module),
    }
    module.name_values_after_variables();
    Ok(module)
}

/// A source as [`load_with_values`] gives it, or a module just as it is.
pub fn load_source_or_module(path: &Path) -> Outcome<Module> {
    if Language::of(path).is_some() { load_with_values(path) } else { input::load(path) }
}

pub fn run_passes(module: &mut Module, passes: &str) -> Outcome<()> {
    Pipeline::new().passes(passes).and_then(|mut pipeline| pipeline.run(module)).map_err(Failure::new)
}

fn run_clang(language: cc::Language, flags: &[&str], path: PathBuf) -> Outcome<Vec<u8>> {
    let arguments: Vec<OsString> = CLANG_FLAGS.iter().chain(flags).map(OsString::from).chain([path.into()]).collect();
    output_of(&mut Clang::find(language, &arguments)?.captured_command())
}

fn rustc() -> Command {
    Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
}

fn run_rustc(path: &Path, is_program: bool) -> Outcome<Vec<u8>> {
    let directory = temporary::directory().map_err(temporary::cannot_use)?;
    let mut command = rustc();
    command
        .args(RUSTC_FLAGS)
        .args(["-Ccodegen-units=1", "-Adead_code", "--emit=llvm-bc", "--out-dir"])
        .arg(directory.path());
    output_of(command.arg(if is_program { "--crate-type=bin" } else { "--crate-type=lib" }).arg(path))?;
    Source::read(&directory.path().join("program.bc")).map(|source| source.text)
}

/// The shared library with the parts of Rust's standard library that are not in a module.
pub fn rust_library() -> Outcome<PathBuf> {
    let directory = output_of(rustc().args(["--print", "target-libdir"]))?;
    let files = std::fs::read_dir(directory.trim_ascii().to_path_lossy()).into_iter().flatten().flatten();
    let is_it = |name: &OsStr| name.to_str().is_some_and(|name| name.starts_with("libstd-") && name.ends_with(".so"));
    let mut libraries = files.filter(|file| is_it(&file.file_name())).map(|file| file.path());
    libraries.next().ok_or_else(|| Failure::new("this rustc has no shared standard library"))
}

/// What the front end says goes straight to the user.
fn output_of(command: &mut Command) -> Outcome<Vec<u8>> {
    let done = process::capture(command.stderr(Stdio::inherit()))?;
    if !done.status.success() {
        return Err(Failure::new(format!("{} failed ({})", command.get_program().display(), done.status)));
    }
    Ok(done.stdout)
}
