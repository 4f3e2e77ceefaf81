//! What phinery leaves to clang, and why.

use std::ffi::OsString;
use std::fmt;

use bstr::ByteSlice;
use phinery_ir::Module;

use super::clang::Job;

/// Why LLVM's optimizer runs in place of phinery.
#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    /// Only LLVM's pipeline acts on this.
    Feature(&'static str),
    /// The code generator obeys this option only in the run that has parsed the source.
    SourceOption(&'static str),
    /// Clang does not verify what its front end makes, and gets away with some ill-typed code.
    InvalidModule,
    /// The code generator has something to say. It names places by their offsets in the front end's buffers, and which
    /// warnings are on at a place is known only there.
    Diagnostic,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Feature(feature) => write!(f, "{feature} needs LLVM's own pipeline"),
            Self::SourceOption(option) => write!(f, "`{option}` needs the front end and the code generator in one run"),
            Self::InvalidModule => f.write_str("clang's front end has made invalid IR"),
            Self::Diagnostic => f.write_str("a diagnostic of the code generator needs the source"),
        }
    }
}

/// Features, each with the starts of the words that show it.
type Features = [(&'static str, &'static [&'static str])];

/// The compiler's options that add passes to LLVM's pipeline, or that report on it.
#[rustfmt::skip]
const OPTIONS: &Features = &[
    ("a sanitizer", &["-fsanitize=", "-fsanitize-coverage", "-fexperimental-sanitize-metadata"]),
    ("profiling", &[
        "-fprofile-", "-coverage-notes-file", "-coverage-data-file", "-fmemory-profile", "-fpseudo-probe-for-profiling",
        "-fdebug-info-for-profiling", "-finstrument-function", "-fxray-instrument", "-pg",
    ]),
    ("link-time optimization", &["-flto", "-fthinlto-index", "-ffat-lto-objects", "-fembed-bitcode"]),
    ("a plugin", &["-fpass-plugin", "-load"]),
    ("a report on optimizations", &["-Rpass", "-opt-record-file", "-fdebug-pass-manager", "-fverify-debuginfo-preserve"]),
    ("offloading", &["-fcuda-is-device", "-fopenmp-is-target-device", "-fsycl-is-device", "-mlink-b", "--hipstdpar"]),
    ("merging functions", &["-fmerge-functions"]),
];

/// Clang files these under the source's language, which it does not parse when its input is IR.
const SOURCE_OPTIONS: [&str; 3] = ["-mthread-model", "-mabi=vec-extabi", "-mignore-xcoff-visibility"];

/// The targets whose code generators count on passes of their own in the pipeline.
const TARGETS: &Features = &[("this target", &["amdgcn", "bpf", "dxil", "nvptx", "r600", "spir"])];

/// The intrinsics that only LLVM's pipeline lowers.
const INTRINSICS: &Features = &[
    ("a coroutine", &["llvm.coro."]),
    ("a matrix", &["llvm.matrix."]),
    ("profiling", &["llvm.instrprof."]),
    ("a type test", &["llvm.type.", "llvm.public.type.", "llvm.icall."]),
    ("an allocation token", &["llvm.alloc.token."]),
];

/// The attributes of functions that only LLVM's pipeline turns into code. Those that end in `-inlined` are the code
/// generator's.
const ATTRIBUTES: [&[u8]; 2] = [b"instrument-function-entry", b"instrument-function-exit"];

/// The first feature that one of `words` shows.
fn feature_in<'w>(features: &Features, words: impl Iterator<Item = &'w [u8]> + Clone) -> Option<Reason> {
    let is_shown = |start: &&str| words.clone().any(|word| word.starts_with(start.as_bytes()));
    features.iter().find(|(_, starts)| starts.iter().any(is_shown)).map(|&(feature, _)| Reason::Feature(feature))
}

/// What the options of a compilation show. The driver has made `job` of `user_arguments`.
pub fn of_job(job: &Job, options: &[OsString], user_arguments: &[OsString]) -> Option<Reason> {
    let target = job.value_of("-triple").map(|triple| triple.as_encoded_bytes());
    // The driver writes a compilation database itself, and not in a dry run.
    let wants_database = user_arguments.iter().any(|argument| names_database(argument.as_encoded_bytes(), 0));
    feature_in(OPTIONS, options.iter().map(|option| option.as_encoded_bytes()))
        .or_else(|| feature_in(TARGETS, target.into_iter()))
        .or_else(|| SOURCE_OPTIONS.into_iter().find(|option| job.has(option)).map(Reason::SourceOption))
        .or(wants_database.then_some(Reason::Feature("`-MJ`")))
}

/// Is it `-MJ`, or a response file that may hold that?
fn names_database(word: &[u8], depth: u32) -> bool {
    const MAX_DEPTH: u32 = 8;
    let path =
        word.strip_prefix(b"@").and_then(|path| path.to_path().ok()).filter(|path| path.is_file() && depth < MAX_DEPTH);
    let Some(text) = path.and_then(|path| std::fs::read(path).ok()) else { return word.starts_with(b"-MJ") };
    text.split(|byte| b" \t\r\n\"'".contains(byte)).any(|word| names_database(word, depth + 1))
}

/// What shows only once the front end has run.
pub fn of_module(module: &Module) -> Option<Reason> {
    let mut functions = module.globals().iter().filter_map(|&id| module.global(id).as_function());
    let wants_hooks = functions.any(|function| {
        let attrs = module.cx.attributes.function(function.attrs);
        ATTRIBUTES.iter().any(|key| attrs.string(key).is_some())
    });
    let names = module.globals().iter().map(|&id| module.name(id)).filter(|name| name.starts_with(b"llvm."));
    feature_in(INTRINSICS, names).or(wants_hooks.then_some(Reason::Feature("profiling")))
}
