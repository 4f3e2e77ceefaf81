//! `phinery convert`

use std::path::PathBuf;
use std::process::ExitCode;

use phinery::Form;

use crate::failure::{Failure, Outcome};
use crate::{choice, front_end, output};

/// Write a module in one of the four SSA forms, or as LLVM's text
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  phinery convert --form params program.ll\n  phinery convert --form llvm loop.phi -o loop.ll"
)]
pub struct Arguments {
    /// How a value that depends on a branch is written
    #[arg(long, default_value = "params")]
    form: Choice,
    /// The module, a C, C++ or Rust source, or `-` for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Write only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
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

impl Choice {
    fn form(self) -> Option<Form> {
        match self {
            Self::Memory => Some(Form::Memory),
            Self::Mutable => Some(Form::Mutable),
            Self::Params => Some(Form::Params),
            Self::Phi => Some(Form::Phi),
            Self::Llvm => None,
        }
    }
}

pub fn run(arguments: Arguments) -> Outcome {
    let input = &arguments.input;
    let output = arguments.output.as_deref();
    let failure = |cause: &dyn std::fmt::Display| Failure::new(format!("{}: {cause}", input.display()));
    let is_source = front_end::Language::of(input).is_some();
    if is_source || arguments.function.is_some() {
        output::refuse_to_overwrite(input, output)?;
    }
    let mut module = front_end::load_source_or_module(input)?;
    let chosen = arguments.function.as_deref().map(|name| choice::named(&module, name)).transpose()?;
    let chosen: Option<Vec<_>> = chosen.map(|functions| functions.iter().map(|function| function.global()).collect());
    if is_source {
        // The debug info was only for the names.
        front_end::run_passes(&mut module, "strip-debug")?;
    }
    let text = match (chosen, arguments.form.form()) {
        (None, None) => return output::write(output, |out| module.write_to(out)).map(|()| ExitCode::SUCCESS),
        (None, Some(form)) => module.to_notation(form).map_err(|error| failure(&error))?,
        (Some(chosen), form) => {
            let functions = chosen.into_iter().filter_map(|global| module.function(global));
            let texts = functions
                .map(|function| form.map_or_else(|| Some(function.to_string()), |form| function.to_notation(form)));
            texts.collect::<Option<String>>().ok_or_else(|| failure(&"the function cannot be written in this form"))?
        }
    };
    output::write(output, |out| out.write_all(text.as_bytes())).map(|()| ExitCode::SUCCESS)
}
