//! Running other programs, and handing the work on to one.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Output};

use crate::failure::{Failure, Outcome};

pub fn own_path() -> Outcome<PathBuf> {
    std::env::current_exe().map_err(|error| Failure::new(format!("cannot find phinery's own file: {error}")))
}

fn cannot_run(command: &Command, error: io::Error) -> Failure {
    Failure::new(format!("cannot run {}: {error}", command.get_program().display()))
}

pub fn exit_code(status: ExitStatus) -> ExitCode {
    status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}

pub fn status_of(command: &mut Command) -> Outcome<ExitStatus> {
    command.status().map_err(|error| cannot_run(command, error))
}

/// Runs the command, and keeps what it prints.
pub fn capture(command: &mut Command) -> Outcome<Output> {
    command.output().map_err(|error| cannot_run(command, error))
}

pub fn wait_for(command: &mut Command) -> Outcome {
    status_of(command).map(exit_code)
}

/// Lets the command take this process's place, where the system can do that.
pub fn replace_with(command: &mut Command) -> Outcome {
    #[cfg(unix)]
    {
        let error = std::os::unix::process::CommandExt::exec(command);
        Err(cannot_run(command, error))
    }
    #[cfg(not(unix))]
    wait_for(command)
}

/// Gives a program a second name.
pub fn link_to(program: &Path, name: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(program, name);
    #[cfg(not(unix))]
    std::fs::hard_link(program, name)
}
