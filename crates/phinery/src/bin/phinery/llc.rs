//! `phinery llc`

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::ValueEnum;
use phinery::CodeOptions;

use crate::failure::{self, Failure, Outcome, say};
use crate::{assembler, input, opt, output, threads};

const EXAMPLES: &str = "\
Examples:
  phinery opt -O2 program.ll | phinery llc -filetype=obj -o program.o && cc program.o
  phinery llc -mcpu=x86-64-v3 program.ll -o -
  phinery llc -print-after=select,allocate -filetype=null program.ll

As in LLVM's llc, an option may have one dash or two.";

/// Generate x86-64 code for a module
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The module, as text or bitcode, or `-` for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write the result [default: beside the input, ending in `.o` or `.s`]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The level. -O0 skips what only makes the code better; -O1 to -O3 are alike
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = clap::value_parser!(u8).range(0..=3))]
    level: u8,
    #[arg(long, value_name = "TYPE", default_value = "asm")]
    filetype: FileType,
    #[arg(long, value_name = "MODEL", default_value = "pic")]
    relocation_model: Model,
    /// The processor of the functions that name none, such as `x86-64-v3`
    #[arg(long, value_name = "NAME")]
    mcpu: Option<String>,
    /// Features to add or remove, such as `+avx2,-fma`
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// Give each function a section of its own
    #[arg(long)]
    function_sections: bool,
    /// Give each variable a section of its own
    #[arg(long)]
    data_sections: bool,
    /// How many threads to use [default: one for each core]
    #[arg(short = 'j', value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Prove each register allocation right
    #[arg(long)]
    verify_each: bool,
    /// Print how long each stage takes
    #[arg(long)]
    time_passes: bool,
    /// Print each function after these stages: prepare, select, allocate, emit
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = ["prepare", "select", "allocate", "emit"], hide_possible_values = true)]
    print_after: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FileType {
    /// A listing, for reading
    Asm,
    /// An ELF object
    Obj,
    /// Nothing
    Null,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Model {
    /// For any executable or shared library
    Pic,
    /// Only for an executable at a fixed address
    Static,
}

pub fn run(arguments: Arguments) -> Outcome {
    threads::set_count(arguments.threads)?;
    let destination = arguments.destination();
    output::refuse_to_overwrite(&arguments.input, destination.as_deref())?;

    let start = Instant::now();
    let module = input::load(&arguments.input)?;
    let reading = start.elapsed();
    let code = module.generate(&arguments.options());
    let code = code.map_err(|error| Failure::new(format!("{}: {error}", arguments.input.display())))?;
    let generated = start.elapsed();
    for (function, stage, text) in code.listings() {
        say(format!("; @{} after {stage}\n{text}\n", module.name(function)));
    }
    code.warnings().iter().for_each(failure::warn);
    match arguments.filetype {
        FileType::Asm => output::write(destination.as_deref(), |out| code.write_assembly_to(out))?,
        FileType::Obj => output::write(destination.as_deref(), |out| code.write_object_to(out))?,
        FileType::Null => {}
    }
    if arguments.time_passes {
        let phases =
            [("reading", reading), ("generating", generated - reading), ("writing", start.elapsed() - generated)];
        opt::report_times(code.times(), &phases);
    }
    // The process is about to end, and that frees them faster.
    std::mem::forget((module, code));
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn options(&self) -> CodeOptions {
        let mut options = CodeOptions::default();
        options.is_hasty = self.level == 0;
        options.is_static = self.relocation_model == Model::Static;
        options.processor = self.mcpu.clone();
        options.features = Some(self.mattr.join(",")).filter(|features| !features.is_empty());
        options.function_sections = self.function_sections;
        options.data_sections = self.data_sections;
        options.verifies = self.verify_each;
        options.listed = self.print_after.clone();
        options.assembler = Some(assembler::assemble);
        options
    }

    fn destination(&self) -> Option<PathBuf> {
        let extension = if self.filetype == FileType::Obj { "o" } else { "s" };
        let beside_input = || (self.input != Path::new("-")).then(|| self.input.with_extension(extension));
        self.output.clone().or_else(beside_input)
    }
}
