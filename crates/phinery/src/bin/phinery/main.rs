//! The `phinery` program. Each command has a file of its own.

#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
mod allocator;
mod analyze;
mod check;
mod convert;
mod evolution;
mod failure;
mod input;
mod opt;
mod opt_check;
mod output;
mod run;
mod verify;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

/// An SSA optimizer for LLVM IR.
///
/// Exits with 0 on success, 1 on invalid input, and 2 on a wrong call.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Opt(opt::Arguments),
    Verify(verify::Arguments),
    Convert(convert::Arguments),
    Analyze(analyze::Arguments),
    Run(run::Arguments),
    Check(check::Arguments),
}

fn main() -> ExitCode {
    let result = match Arguments::parse_from(std::env::args_os().map(with_two_dashes)).command {
        Command::Opt(arguments) => opt::run(arguments),
        Command::Verify(arguments) => verify::run(arguments),
        Command::Convert(arguments) => convert::run(arguments),
        Command::Analyze(arguments) => analyze::run(arguments),
        Command::Run(arguments) => run::run(arguments),
        Command::Check(arguments) => check::run(arguments),
    };
    result.unwrap_or_else(failure::Failure::report)
}

/// LLVM's tools take long options with one dash, as in `-passes=verify`.
fn with_two_dashes(argument: std::ffi::OsString) -> std::ffi::OsString {
    use clap::CommandFactory;
    let Some(option) = argument.to_str().and_then(|text| text.strip_prefix('-')) else { return argument };
    let name = option.split('=').next().filter(|name| name.len() > 1);
    let is_long =
        |command: &clap::Command| command.get_arguments().any(|known| name.is_some() && known.get_long() == name);
    if name.is_some() && Arguments::command().get_subcommands().any(is_long) {
        format!("--{option}").into()
    } else {
        argument
    }
}
