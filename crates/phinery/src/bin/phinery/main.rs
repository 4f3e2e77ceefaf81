//! The `phinery` program. Each command has a file or a folder of its own.

#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
mod allocator;
mod analyze;
mod archive;
mod assembler;
mod backend;
mod bisect;
mod cargo;
mod cc;
mod check;
mod choice;
mod convert;
mod crash;
mod dashes;
mod explain;
mod failure;
mod front_end;
mod input;
mod llc;
mod lto;
mod names;
mod needs_llvm;
mod opt;
mod output;
mod place;
mod process;
mod response;
mod run;
mod signals;
mod temporary;
mod threads;
mod verify;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use cc::Language;
use failure::{Failure, Outcome};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

const EXAMPLES: &str = "\
Examples:
  phinery opt -O2 program.bc -o optimized.bc
  make CC='phinery cc' CXX='phinery c++'
  cargo phinery build --release
  phinery analyze loops program.ll
  source <(phinery completions bash)";

/// An SSA optimizer for LLVM IR.
///
/// Exits with 0 on success, 1 on invalid input, 2 on a wrong call, and 70 on an internal error.
#[derive(Parser)]
#[command(version, propagate_version = true, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Opt(opt::Arguments),
    Llc(llc::Arguments),
    Verify(verify::Arguments),
    Convert(convert::Arguments),
    Analyze(analyze::Arguments),
    Run(run::Arguments),
    Check(check::Arguments),
    Explain(explain::Arguments),
    Bisect(bisect::Arguments),
    /// Compile C: clang's front end, with phinery as its optimizer and code generator
    Cc(cc::Arguments),
    /// The same for C++
    #[command(name = "c++")]
    CPlusPlus(cc::Arguments),
    /// Make the name `phinery-c++` beside this program, which cargo cannot install
    InstallNames,
    #[command(skip)]
    ClangsTool(String, Vec<OsString>),
    #[command(skip)]
    Cargo(Vec<OsString>),
    #[command(skip)]
    RustWrapper(Vec<OsString>),
    #[command(skip)]
    RustLinker(Vec<OsString>),
    /// Print a script that completes phinery's commands in a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    crash::guard(|| run(parse(std::env::args_os().collect()))).unwrap_or_else(Failure::report)
}

fn parse(mut words: Vec<OsString>) -> Command {
    if words.first().is_some_and(|name| names::is_for_c_plus_plus(name)) {
        words.insert(1, "c++".into());
    }
    let rest = words.split_off(words.len().min(2));
    match words.get(1).and_then(|name| name.to_str()).unwrap_or_default() {
        // Every word is clang's, even `--` and `--version`.
        "cc" => return Command::Cc(cc::Arguments { arguments: rest }),
        "c++" => return Command::CPlusPlus(cc::Arguments { arguments: rest }),
        // The words after it are another command's, which must keep their dashes.
        "bisect" => words.extend(rest),
        // The launchers call these.
        tool @ ("llvm-ar" | "llvm-ranlib") => return Command::ClangsTool(tool.into(), rest),
        "cargo" => return Command::Cargo(rest),
        "rust-wrapper" => return Command::RustWrapper(rest),
        "rust-linker" => return Command::RustLinker(rest),
        name => {
            let respelled = Arguments::command().find_subcommand(name).map(|command| dashes::respelled(command, &rest));
            words.extend(respelled.unwrap_or(rest));
        }
    }
    Arguments::parse_from(words).command
}

fn run(command: Command) -> Outcome {
    match command {
        Command::Opt(arguments) => opt::run(arguments),
        Command::Llc(arguments) => llc::run(arguments),
        Command::Verify(arguments) => verify::run(arguments),
        Command::Convert(arguments) => convert::run(arguments),
        Command::Analyze(arguments) => analyze::run(arguments),
        Command::Run(arguments) => run::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Explain(arguments) => explain::run(arguments),
        Command::Bisect(arguments) => bisect::run(arguments),
        Command::Cc(clang) => cc::run(Language::C, &clang.arguments),
        Command::CPlusPlus(clang) => cc::run(Language::CPlusPlus, &clang.arguments),
        Command::InstallNames => names::install(),
        Command::ClangsTool(name, words) => cc::run_tool(&name, &words),
        Command::Cargo(words) => cargo::run(&words),
        Command::RustWrapper(words) => cargo::rustc::run(&words),
        Command::RustLinker(words) => cargo::linker::run(&words),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "phinery", &mut script);
            output::print(script).map(|()| ExitCode::SUCCESS)
        }
    }
}
