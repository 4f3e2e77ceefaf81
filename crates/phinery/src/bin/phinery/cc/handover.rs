//! What phinery leaves to clang, and why.

use std::ffi::OsString;
use std::fmt;

use super::clang::Job;
use super::remarks;
use crate::bisect::trial;
use crate::needs_llvm::{Features, feature_in};
use crate::response;

/// Why LLVM's optimizer runs in place of phinery.
#[derive(Clone, PartialEq)]
pub enum Reason {
    /// Only LLVM's pipeline acts on this.
    Feature(&'static str),
    /// The code generator obeys this option only in the run that has parsed the source.
    SourceOption(&'static str),
    /// The driver would give LLVM's plugin for the linker this option.
    LinkOption(String),
    /// Clang does not verify what its front end makes, and gets away with some ill-typed code.
    InvalidModule,
    /// The code generator has something to say. It names places by their offsets in the front end's buffers, and which
    /// warnings are on at a place is known only there.
    Diagnostic,
    /// To write bitcode, clang parses the assembly at file scope for its symbols. It does so without the directories of
    /// `-I`, in which `.incbin` and `.include` may have to look.
    Assembly,
    /// `phinery bisect` has asked for it.
    Trial,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Feature(feature) => write!(f, "{feature} needs LLVM's own pipeline"),
            Self::SourceOption(option) => write!(f, "`{option}` needs the front end and the code generator in one run"),
            Self::LinkOption(option) => write!(f, "`{option}` needs LLVM's plugin for the linker"),
            Self::InvalidModule => f.write_str("clang's front end has made invalid IR"),
            Self::Diagnostic => f.write_str("a diagnostic of the code generator needs the source"),
            Self::Assembly => f.write_str("the assembly at file scope needs clang's own assembler"),
            Self::Trial => f.write_str(trial::CAUSE),
        }
    }
}

/// The compiler's options that add passes to LLVM's pipeline, or that report on it.
#[rustfmt::skip]
const OPTIONS: &Features = &[
    ("a sanitizer", &["-fsanitize=", "-fsanitize-coverage", "-fexperimental-sanitize-metadata"]),
    ("profiling", &[
        "-fprofile-", "-coverage-notes-file", "-coverage-data-file", "-fmemory-profile", "-fpseudo-probe-for-profiling",
        "-fdebug-info-for-profiling", "-finstrument-function", "-fxray-instrument", "-pg",
    ]),
    ("this kind of link-time optimization", &[
        "-fthinlto-index", "-ffat-lto-objects", "-fembed-bitcode", "-fwhole-program-vtables", "-fthin-link-bitcode",
    ]),
    ("a plugin", &["-fpass-plugin", "-load"]),
    ("a report on optimizations", &["-Rpass", "-opt-record-file", "-fdebug-pass-manager", "-fverify-debuginfo-preserve"]),
    ("offloading", &["-fcuda-is-device", "-fopenmp-is-target-device", "-fsycl-is-device", "-mlink-b", "--hipstdpar"]),
    ("merging functions", &["-fmerge-functions"]),
];

/// Clang files these under the source's language, which it does not parse when its input is IR.
const SOURCE_OPTIONS: [&str; 3] = ["-mthread-model", "-mabi=vec-extabi", "-mignore-xcoff-visibility"];

/// The targets whose code generators count on passes of their own in the pipeline.
const TARGETS: &Features = &[("this target", &["amdgcn", "bpf", "dxil", "nvptx", "r600", "spir"])];

pub fn wants_lto(options: &[OsString]) -> bool {
    options.iter().any(|option| option.as_encoded_bytes().starts_with(b"-flto"))
}

/// What the options of a compilation show. The driver has made `job` of `user_arguments`.
pub fn of_job(job: &Job, options: &[OsString], user_arguments: &[OsString]) -> Option<Reason> {
    let target = job.value_of("-triple");
    let is_own_target = target.and_then(|triple| triple.to_str()).is_some_and(phinery_codegen::is_for);
    // The driver writes a compilation database itself, and not in a dry run.
    let wants_database =
        response::expanded(user_arguments).iter().any(|word| word.as_encoded_bytes().starts_with(b"-MJ"));
    let not_own = options.iter().filter(|&option| option != remarks::OPTION);
    let feature = feature_in(OPTIONS, not_own.map(|option| option.as_encoded_bytes()))
        .or_else(|| feature_in(TARGETS, target.map(|triple| triple.as_encoded_bytes()).into_iter()))
        .or((wants_lto(options) && !is_own_target).then_some("link-time optimization for this target"))
        .or(wants_database.then_some("`-MJ`"));
    let source_option = || SOURCE_OPTIONS.into_iter().find(|option| job.has(option)).map(Reason::SourceOption);
    feature.map(Reason::Feature).or_else(source_option)
}
