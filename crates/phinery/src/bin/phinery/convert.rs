//! `phinery convert`

use std::path::PathBuf;
use std::process::ExitCode;

use phinery_forms::Form;

use crate::failure::{Failure, Outcome};
use crate::{input, output};

/// Write a module in one of the four SSA forms, or as LLVM's text
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  phinery convert --form params program.ll\n  phinery convert --form llvm loop.phi -o loop.ll"
)]
pub struct Arguments {
    /// How a value that depends on a branch is written
    #[arg(long)]
    form: Choice,
    /// The module, or `-` for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write the result [default: standard output]
    #[arg(short)]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    /// Stack slots, with loads and stores
    Memory,
    /// Registers that are assigned many times
    Mutable,
    /// Block parameters, with arguments on the edges
    Params,
    /// Phis without labels: whichever operand was assigned most recently
    Phi,
    /// LLVM's text, not the block notation
    Llvm,
}

pub fn run(arguments: Arguments) -> Outcome {
    let (mut module, output) = (input::load(&arguments.input)?, arguments.output.as_deref());
    let form = match arguments.form {
        Choice::Memory => Form::Memory,
        Choice::Mutable => Form::Mutable,
        Choice::Params => Form::Params,
        Choice::Phi => Form::Phi,
        Choice::Llvm => {
            return output::write(output, |out| phinery_text::write_to(&module, out)).map(|()| ExitCode::SUCCESS);
        }
    };
    phinery_forms::convert(&mut module, form)
        .map_err(|error| Failure::new(format!("{}: {error}", arguments.input.display())))?;
    output::write(output, |out| phinery_forms::write(&module, out)).map(|()| ExitCode::SUCCESS)
}
