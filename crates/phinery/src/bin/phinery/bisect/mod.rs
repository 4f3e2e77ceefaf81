//! `phinery bisect`: finds the part of a build that phinery compiles wrongly, by leaving more and more of it to LLVM.

mod split;
pub mod trial;

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use self::trial::{List, Treatment};
use crate::failure::{Failure, Outcome, say};
use crate::{output, process, temporary};

const EXAMPLES: &str = "\
Examples:
  phinery bisect -- sh -c 'make clean && make CC=phinery-cc && ./run-tests'
  phinery bisect -- cargo phinery test --release";

/// It holds what the command printed in the last trial.
const PRINTED_FILE: &str = "printed";

/// Find the file, the function and the pass that make a build fail its test
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Builds everything anew with `phinery cc` or `cargo phinery`, tests it, and succeeds if all is well
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<OsString>,
}

struct Search<'a> {
    command: &'a [OsString],
    directory: &'a Path,
    trials: usize,
}

pub fn run(arguments: Arguments) -> Outcome {
    let directory = temporary::directory().map_err(temporary::cannot_use)?;
    let verdict = Search { command: &arguments.command, directory: directory.path(), trials: 0 }.run()?;
    output::write(None, |out| writeln!(out, "{verdict}")).map(|()| ExitCode::SUCCESS)
}

/// The least count for which the test fails, given that it passes for none and fails for `all`.
fn least_failing(all: usize, mut fails: impl FnMut(usize) -> Outcome<bool>) -> Outcome<usize> {
    let mut passing = 0;
    let mut failing = all;
    while failing - passing > 1 {
        let middle = passing.midpoint(failing);
        if fails(middle)? {
            failing = middle;
        } else {
            passing = middle;
        }
    }
    Ok(failing)
}

impl Search<'_> {
    fn run(&mut self) -> Outcome<String> {
        if self.fails("with LLVM alone", &[], None)? {
            let printed = std::fs::read(self.directory.join(PRINTED_FILE)).unwrap_or_default();
            say(printed);
            return Err(Failure::new("the command fails even when LLVM compiles everything"));
        }
        let mut files = List::Files.read(self.directory);
        files.sort();
        files.dedup();
        if files.is_empty() {
            return Err(Failure::new("the command has optimized nothing with phinery: it must build anew each time"));
        }
        if !self.fails("with phinery alone", &files, None)? {
            return Err(Failure::new("the command succeeds when phinery compiles everything"));
        }
        let count = least_failing(files.len(), |count| {
            self.fails(&format!("with {count} of {} files", files.len()), &files[..count], None)
        })?;
        // The files before it stay with phinery, since the fault may need them to show.
        let files = &files[..count];
        let culprit = if self.fails("with LLVM's code generator", files, Some(Treatment::Passes(usize::MAX)))? {
            self.among_passes(files)?
        } else {
            self.among_functions(files)?
        };
        Ok(format!("file: {}\n{culprit}", trial::without_digest(&files[count - 1])))
    }

    fn among_passes(&mut self, files: &[String]) -> Outcome<String> {
        let steps = List::Steps.read(self.directory);
        let mut fails = |count| {
            self.fails(&format!("with {count} of {} passes", steps.len()), files, Some(Treatment::Passes(count)))
        };
        if fails(0)? {
            return Ok("stage: reading the module, or lowering its coroutines".into());
        }
        let count = least_failing(steps.len(), fails)?;
        // Without any pass, the last two trials were the same.
        let step = steps[..count].last().ok_or_else(|| Failure::new("the command fails only some of the time"))?;
        let (pass, function) = step.split_once(' ').unwrap_or_default();
        Ok(format!("function: {function}\npass: {pass}, which is number {count} for `-opt-bisect-limit`"))
    }

    fn among_functions(&mut self, files: &[String]) -> Outcome<String> {
        const STAGE: &str = "stage: the code generator";
        if !self.fails("with phinery's code for each function", files, Some(Treatment::Functions(usize::MAX)))? {
            return Ok(format!(
                "{STAGE}, in the variables, the tables, or a function that an alias or a label ties to them"
            ));
        }
        let functions = List::Functions.read(self.directory);
        let fails = |count| {
            self.fails(
                &format!("with {count} of {} functions", functions.len()),
                files,
                Some(Treatment::Functions(count)),
            )
        };
        let count = least_failing(functions.len(), fails)?;
        Ok(format!("function: {}\n{STAGE}", functions[..count].last().map_or("none", String::as_str)))
    }

    /// Runs the command, with phinery for these files only. The last gets the treatment.
    fn fails(&mut self, title: &str, files: &[String], last: Option<Treatment>) -> Outcome<bool> {
        self.trials += 1;
        say(format!("trial {}, {title}: ", self.trials));
        let setting = trial::prepare(self.directory, self.trials, files, last).map_err(temporary::cannot_use)?;
        let printed = File::create(self.directory.join(PRINTED_FILE)).map_err(temporary::cannot_use)?;
        let errors = printed.try_clone().map_err(temporary::cannot_use)?;
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).stdin(Stdio::null()).stdout(printed).stderr(errors);
        // A cache would give back an object from another trial.
        command.env(trial::SETTING, setting).env("CCACHE_DISABLE", "1");
        let status = process::status_of(&mut command)?;
        say(if status.success() { "passes\n" } else { "fails\n" });
        Ok(!status.success())
    }
}
