//! `phinery llc`

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::ValueEnum;
use phinery_codegen::{Options, RelocationModel, Stage};
use phinery_ir::Module;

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
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = stage)]
    print_after: Vec<Stage>,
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

#[derive(Clone, Copy, ValueEnum)]
enum Model {
    /// For any executable or shared library
    Pic,
    /// Only for an executable at a fixed address
    Static,
}

fn stage(name: &str) -> Result<Stage, &'static str> {
    let mut printable = Stage::ALL.into_iter().filter(|&stage| stage != Stage::Object);
    printable.find(|stage| stage.name() == name).ok_or("the stages are prepare, select, allocate and emit")
}

pub fn run(arguments: Arguments) -> Outcome {
    threads::set_count(arguments.threads)?;
    let destination = arguments.destination();
    output::refuse_to_overwrite(&arguments.input, destination.as_deref())?;

    let start = Instant::now();
    let module = input::load(&arguments.input)?;
    let reading = start.elapsed();
    let features = arguments.mattr.join(",");
    let options = Options {
        optimizes: arguments.level > 0,
        relocation_model: match arguments.relocation_model {
            Model::Pic => RelocationModel::Pic,
            Model::Static => RelocationModel::Static,
        },
        processor: arguments.mcpu.as_deref(),
        features: Some(features.as_str()).filter(|features| !features.is_empty()),
        function_sections: arguments.function_sections,
        data_sections: arguments.data_sections,
        compresses_debug_info: false,
        verifies: arguments.verify_each,
        printed: &arguments.print_after,
        assembler: Some(&assembler::assemble),
    };
    let compiled = phinery_codegen::compile(&module, &options);
    let compiled = compiled.map_err(|error| Failure::new(format!("{}: {error}", arguments.input.display())))?;
    let generated = start.elapsed();
    for listing in &compiled.listings {
        say(format!(
            "; @{} after {}\n{}\n",
            module.name(listing.function).escape_ascii(),
            listing.stage.name(),
            listing.text
        ));
    }
    report_remarks(&module, &compiled.remarks)?;
    match arguments.filetype {
        FileType::Asm => output::write(destination.as_deref(), |out| compiled.object.write_assembly(out))?,
        FileType::Obj => output::write(destination.as_deref(), |out| compiled.object.write_to(out))?,
        FileType::Null => {}
    }
    if arguments.time_passes {
        let stages = Stage::ALL.map(Stage::name).into_iter().zip(compiled.times).collect();
        let phases =
            [("reading", reading), ("generating", generated - reading), ("writing", start.elapsed() - generated)];
        opt::report_times(&stages, &phases);
    }
    // The process is about to end, and that frees them faster.
    std::mem::forget((module, compiled));
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn destination(&self) -> Option<PathBuf> {
        let extension = if self.filetype == FileType::Obj { "o" } else { "s" };
        let beside_input = || (self.input != Path::new("-")).then(|| self.input.with_extension(extension));
        self.output.clone().or_else(beside_input)
    }
}

pub fn report_remarks(module: &Module, remarks: &[phinery_codegen::Remark]) -> Outcome<()> {
    remarks.iter().filter(|remark| !remark.is_error()).for_each(|remark| failure::warn(remark.describe(module)));
    remarks.iter().find(|remark| remark.is_error()).map_or(Ok(()), |remark| Err(Failure::new(remark.describe(module))))
}
