//! `phinery verify`

use std::path::PathBuf;
use std::process::ExitCode;

use crate::failure::Outcome;
use crate::input;

/// Check that a module is valid; print nothing if it is
#[derive(clap::Args)]
pub struct Arguments {
    /// The module, or `-` for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
}

pub fn run(arguments: Arguments) -> Outcome {
    // The process is about to end, and that frees the module faster.
    std::mem::forget(input::load(&arguments.input)?);
    Ok(ExitCode::SUCCESS)
}
