//! Decides what becomes of one of clang's jobs, and cuts a compilation into a front end and a back end.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use phinery_ir::Module;
use phinery_opt::Level;

use super::clang::Job;

/// What a compilation can end with: an object file, assembly, bitcode or text.
const ACTIONS: [&str; 4] = ["-emit-obj", "-S", "-emit-llvm-bc", "-emit-llvm"];
const NO_PASSES: &str = "-disable-llvm-passes";

/// The starts of the compiler's options that add passes to LLVM's pipeline, or that report on it.
#[rustfmt::skip]
const OPTIONS_FOR_LLVM: &[(&str, &[&str])] = &[
    ("a sanitizer", &["-fsanitize=", "-fsanitize-coverage", "-fexperimental-sanitize-metadata"]),
    ("profiling", &[
        "-fprofile-", "-coverage-notes-file", "-coverage-data-file", "-fmemory-profile", "-fpseudo-probe-for-profiling",
        "-fdebug-info-for-profiling", "-finstrument-function", "-fxray-instrument", "-pg",
    ]),
    ("link-time optimization", &["-flto", "-fthinlto-index", "-ffat-lto-objects", "-fembed-bitcode"]),
    ("a plugin", &["-fpass-plugin", "-load"]),
    ("a report on optimizations", &["-Rpass", "-opt-record-file", "-fdebug-pass-manager", "-fverify-debuginfo-preserve"]),
    ("offloading", &["-fcuda-is-device", "-fopenmp-is-target-device", "-fsycl-is-device", "-mlink-b"]),
];

/// The starts of the targets whose code generators count on passes of their own in the pipeline.
const TARGETS_FOR_LLVM: [&str; 6] = ["amdgcn", "bpf", "dxil", "nvptx", "r600", "spir"];

/// The starts of the intrinsics that only LLVM's pipeline lowers.
const INTRINSICS_FOR_LLVM: &[(&str, &[&str])] = &[
    ("a coroutine", &["llvm.coro."]),
    ("a matrix", &["llvm.matrix."]),
    ("profiling", &["llvm.instrprof."]),
    ("a type test", &["llvm.type.", "llvm.public.type."]),
];

pub enum Role<'j> {
    /// It optimizes nothing, and runs as it is.
    Other,
    /// It runs as it is, with LLVM's optimizer.
    NeedsLlvm {
        reason: &'static str,
        source: String,
    },
    Optimize(Compilation<'j>),
}

pub struct Compilation<'j> {
    pub job: &'j Job,
    pub level: Level,
    pub source: String,
    /// All arguments but the input, which is the last three: `-x`, a language and a path.
    options: &'j [OsString],
}

fn starts_with_any(text: &[u8], starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start.as_bytes()))
}

/// The first reason in `table` whose starts fit one of `words`.
fn reason_for<'w>(
    table: &[(&'static str, &[&str])],
    words: impl Iterator<Item = &'w [u8]> + Clone,
) -> Option<&'static str> {
    table.iter().find(|(_, starts)| words.clone().any(|word| starts_with_any(word, starts))).map(|&(reason, _)| reason)
}

/// Why the module needs LLVM's pipeline, if it does.
pub fn obstacle_in(module: &Module) -> Option<&'static str> {
    reason_for(INTRINSICS_FOR_LLVM, module.globals().iter().map(|&id| module.name(id)))
}

/// The level that an option of the compiler sets.
fn level_of(option: &OsString) -> Option<Level> {
    Some(match option.to_str()?.strip_prefix("-O")? {
        "0" => Level::O0,
        "" | "1" | "g" => Level::O1,
        "2" => Level::O2,
        "s" => Level::Os,
        "z" => Level::Oz,
        other if other == "fast" || other.parse::<u32>().is_ok() => Level::O3,
        _ => return None,
    })
}

impl<'j> Role<'j> {
    /// The role of a job that the driver made of `user_arguments`.
    pub fn of(job: &'j Job, user_arguments: &[OsString]) -> Self {
        let [options @ .., marker, _, path] = &job.arguments[..] else { return Self::Other };
        let level = options.iter().rev().find_map(level_of).unwrap_or(Level::O0);
        let generates_code = job.is_compiler() && marker == "-x" && ACTIONS.iter().any(|action| job.has(action));
        if !generates_code || level == Level::O0 || job.has(NO_PASSES) {
            return Self::Other;
        }
        let source = if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() };
        let target = job.value_of("-triple").map_or(&[][..], |triple| triple.as_encoded_bytes());
        // The driver writes a compilation database itself, and not in a dry run.
        let wants_database = user_arguments.iter().any(|argument| argument.as_encoded_bytes().starts_with(b"-MJ"));
        let reason = reason_for(OPTIONS_FOR_LLVM, options.iter().map(|option| option.as_encoded_bytes()))
            .or(starts_with_any(target, &TARGETS_FOR_LLVM).then_some("this target"))
            .or(wants_database.then_some("`-MJ`"));
        match reason {
            Some(reason) => Self::NeedsLlvm { reason, source },
            None => Self::Optimize(Compilation { job, level, source, options }),
        }
    }
}

impl Compilation<'_> {
    /// The compiler with its options, less those that `is_dropped` and those in `with_values` together with their values.
    fn compiler(&self, is_dropped: impl Fn(&OsString) -> bool, with_values: &[&str]) -> Command {
        let (mut command, mut options) = (Command::new(&self.job.program), self.options.iter());
        while let Some(option) = options.next() {
            if with_values.iter().any(|dropped| option == dropped) {
                options.next();
            } else if !is_dropped(option) {
                command.arg(option);
            }
        }
        command
    }

    /// Writes the source's IR to `bitcode`, untouched by any pass. It also writes the dependency file.
    pub fn front_end(&self, bitcode: &Path) -> Command {
        let mut command = self.compiler(|option| ACTIONS.iter().any(|action| option == action), &["-o"]);
        command.args(["-emit-llvm-bc", NO_PASSES, "-o"]).arg(bitcode).args(&self.job.arguments[self.options.len()..]);
        command
    }

    /// Makes the job's output of `bitcode`. What the front end has said or written is not said or written again.
    pub fn back_end(&self, bitcode: &Path, is_optimized: bool) -> Command {
        let mut command = self.compiler(|option| option == "-v", &["-serialize-diagnostic-file", "-dependency-file"]);
        command.args(is_optimized.then_some(NO_PASSES)).args(["-Wno-unknown-warning-option", "-x", "ir"]).arg(bitcode);
        command
    }
}
