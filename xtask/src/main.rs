//! The chores of the workspace: `cargo xtask CHORE`. Each has a file of its own.

mod api;
mod bench;
mod builds;
mod check;
mod gaps;
mod kernels;
mod listing;
mod measure;
mod native;
mod packages;
mod programs;
mod published;
mod scale;
mod shapes;
mod shell;
mod suites;
mod tools;
mod whole;

use std::ffi::OsString;

use anyhow::Result;
use clap::Parser;

use shell::{Run, cargo};

/// What a chore passes on to the program that does it.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct Rest {
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<OsString>,
}

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Install the tools that the tests need, and run the tests; further arguments go to `cargo test`
    Test(Rest),
    /// Compare the library's public API with its listing
    Api {
        /// Write the listing anew
        #[arg(long)]
        update: bool,
    },
    Bench(bench::Arguments),
    /// Build Lua and zlib with `phinery cc`, under make, CMake, ccache and distcc, and run them
    Builds,
    /// Build C and C++ projects with `phinery cc` and a distribution's flags, and run their own tests
    Projects(suites::Arguments),
    /// Run much-used crates' own tests under `cargo phinery`
    Crates(suites::Arguments),
    /// Build phinery with `cargo phinery`, and again with the result, which must give the same bytes
    Bootstrap(suites::Bootstrap),
    /// Install phinery from git and from its packages, and run the README's example in a fresh crate
    Packages,
    /// Prove the rewrite rules with the solver
    Prove(Rest),
    /// Look for miscompiles in random programs
    Fuzz(Rest),
    Check(check::Arguments),
    Gaps(gaps::Arguments),
}

fn main() -> Result<()> {
    let audit = |chore, profile, rest: Rest| {
        tools::install(tools::FOR_TESTS)?;
        let run = ["run", "--quiet", "--profile", profile, "--package", "phinery-audit", "--", chore];
        cargo().args(run).args(rest.arguments).run()
    };
    match Chore::parse() {
        Chore::Test(rest) => {
            tools::install(tools::FOR_TESTS)?;
            cargo().args(["test", "--workspace", "--locked"]).args(rest.arguments).run()
        }
        Chore::Api { update } => api::check(update),
        Chore::Bench(arguments) => bench::run(&arguments),
        Chore::Builds => builds::check(),
        Chore::Projects(arguments) => suites::projects(&arguments),
        Chore::Crates(arguments) => suites::crates(&arguments),
        Chore::Bootstrap(arguments) => suites::bootstrap(&arguments),
        Chore::Packages => packages::check(),
        Chore::Prove(rest) => audit("prove", "dev", rest),
        Chore::Fuzz(rest) => audit("fuzz", "fuzzing", rest),
        Chore::Gaps(arguments) => gaps::run(&arguments),
        Chore::Check(arguments) => check::run(&arguments),
    }
}
