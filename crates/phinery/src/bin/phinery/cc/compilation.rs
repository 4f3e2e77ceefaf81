//! Decides what becomes of one of clang's jobs, and cuts a compilation into a front end and a back end.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use phinery_opt::Level;
use serde_json::json;

use super::clang::Job;
use super::handover::{self, Reason};
use super::link;

/// What a compilation can end with: an object file, assembly, bitcode or text.
const ACTIONS: [&str; 4] = ["-emit-obj", "-S", "-emit-llvm-bc", "-emit-llvm"];
pub const NO_PASSES: &str = "-disable-llvm-passes";

/// The starts of the options that the front end has served. The back end would do their work a second time, or write
/// over its result.
const SERVED: [&str; 4] = ["-fembed-offload-object=", "-ftime-trace", "-fmodule-output", "-stats-file="];
/// Likewise, with a value in the next word.
const SERVED_WITH_VALUES: [&str; 2] = ["-serialize-diagnostic-file", "-dependency-file"];

pub enum Role<'j> {
    /// It optimizes nothing, and runs as it is.
    Other,
    /// It runs as it is, with LLVM's optimizer.
    NeedsLlvm {
        reason: Reason,
        source: String,
    },
    Optimize(Compilation<'j>),
    /// It writes bitcode, which is optimized when it is linked.
    Defer,
    /// It links, and optimizes the bitcode among its inputs.
    Link,
}

pub struct Compilation<'j> {
    pub job: &'j Job,
    pub level: Level,
    /// The source's name in messages.
    pub source: String,
    pub path: &'j Path,
    /// All arguments but the input, which is the last three: `-x`, a language and a path.
    pub options: &'j [OsString],
}

/// The level that an option of the compiler sets.
pub fn level_of(option: &OsString) -> Option<Level> {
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
        if link::is_optimizing(job) {
            let for_llvm =
                |option: &str| Self::NeedsLlvm { reason: Reason::LinkOption(option.into()), source: "the link".into() };
            return link::unknown_option(job).map_or(Self::Link, for_llvm);
        }
        let [options @ .., marker, _, path] = &job.arguments[..] else { return Self::Other };
        let level = options.iter().rev().find_map(level_of).unwrap_or(Level::O0);
        let generates_code = job.is_compiler() && marker == "-x" && ACTIONS.iter().any(|action| job.has(action));
        if !generates_code || level == Level::O0 || job.has(NO_PASSES) {
            return Self::Other;
        }
        let source = if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() };
        match handover::of_job(job, options, user_arguments) {
            Some(reason) => Self::NeedsLlvm { reason, source },
            None if job.has("-emit-llvm-bc") && handover::wants_lto(options) => Self::Defer,
            None => Self::Optimize(Compilation { job, level, source, path: Path::new(path), options }),
        }
    }
}

impl Compilation<'_> {
    pub fn reads_standard_input(&self) -> bool {
        self.path == "-" || self.path == "/dev/stdin"
    }

    /// The compiler with its options, less those that `is_dropped` and those in `with_values` together with their values.
    fn compiler(&self, is_dropped: impl Fn(&OsString) -> bool, with_values: &[&str]) -> Command {
        let mut kept = Vec::new();
        let mut options = self.options.iter();
        while let Some(option) = options.next() {
            if with_values.iter().any(|dropped| option == dropped) {
                options.next();
            } else if !is_dropped(option) {
                kept.push(option);
            }
        }
        self.job.command_with(&kept)
    }

    /// Writes the source's IR to `bitcode`, untouched by any pass. It also writes the dependency file.
    pub fn front_end(&self, bitcode: &Path) -> Command {
        let mut command = self.compiler(|option| ACTIONS.iter().any(|action| option == action), &["-o"]);
        command.args(["-emit-llvm-bc", NO_PASSES, "-o"]).arg(bitcode).args(&self.job.arguments[self.options.len()..]);
        command
    }

    /// Makes the job's output of `bitcode`. What the front end has said or written is not said or written again.
    pub fn back_end(&self, bitcode: &Path, is_optimized: bool) -> io::Result<Command> {
        let is_served = |option: &OsString| {
            option == "-v" || SERVED.iter().any(|start| option.as_encoded_bytes().starts_with(start.as_bytes()))
        };
        let mut command = self.compiler(is_served, &SERVED_WITH_VALUES);
        command.args(is_optimized.then_some(NO_PASSES)).arg("-Wno-unknown-warning-option");
        // The input's name ends up in `-fstack-usage` reports and in emitted IR, so the bitcode poses as the source.
        match self.overlay(bitcode)? {
            Some(overlay) => {
                let file = bitcode.with_extension("json");
                fs::write(&file, overlay)?;
                command.arg("-ivfsoverlay").arg(file).args(["-x", "ir"]).arg(self.path)
            }
            None => command.args(["-x", "ir", "-"]).stdin(fs::File::open(bitcode)?),
        };
        Ok(command)
    }

    /// A virtual file system for clang, in which the source's path leads to `bitcode`. It can only hold paths in UTF-8.
    fn overlay(&self, bitcode: &Path) -> io::Result<Option<String>> {
        if self.reads_standard_input() {
            return Ok(None);
        }
        let source = std::path::absolute(self.job.resolve(self.path))?;
        let bitcode = std::path::absolute(bitcode)?;
        Ok(source.to_str().zip(bitcode.to_str()).map(|(source, bitcode)| {
            let file = json!({ "type": "file", "name": source, "external-contents": bitcode });
            json!({ "version": 0, "use-external-names": false, "roots": [file] }).to_string()
        }))
    }
}
