//! Starts the `phinery` that is installed beside a launcher.

use std::ffi::OsString;
use std::process::{Command, ExitCode};

pub fn phinery(command: &str, arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let own = std::env::current_exe().unwrap_or_default();
    let program = own.with_file_name(format!("phinery{}", std::env::consts::EXE_SUFFIX));
    let mut call = Command::new(&program);
    call.arg(command).args(arguments);
    #[cfg(unix)]
    let outcome = Err(std::os::unix::process::CommandExt::exec(&mut call));
    #[cfg(not(unix))]
    let outcome = call.status();
    match outcome.map(|status: std::process::ExitStatus| status.code()) {
        Ok(code) => code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from),
        Err(error) => {
            eprintln!("error: cannot run {}: {error}", program.display());
            ExitCode::FAILURE
        }
    }
}
