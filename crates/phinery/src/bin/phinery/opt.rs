//! `phinery opt`

use std::path::PathBuf;
use std::process::ExitCode;

use crate::failure::Outcome;
use crate::{input, output};

/// Optimize a module
#[derive(clap::Args)]
pub struct Arguments {
    /// The module, or `-` for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write the result
    #[arg(short)]
    output: Option<PathBuf>,
    /// Write text
    #[arg(short = 'S')]
    text: bool,
    /// The passes to run
    #[arg(long, value_parser = ["verify"])]
    passes: Option<String>,
}

pub fn run(arguments: Arguments) -> Outcome {
    let module = input::load(&arguments.input)?;
    output::write(arguments.output.as_deref(), |out| phinery_text::write_to(&module, out))?;
    // The process is about to end, and that frees the module faster.
    std::mem::forget(module);
    Ok(ExitCode::SUCCESS)
}
