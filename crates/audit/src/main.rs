//! Internal to phinery: `cargo xtask prove` and `cargo xtask fuzz`. They are not in `xtask` itself,
//! so that its other chores start without building the optimizer.

mod fuzz;
mod prove;

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Prove the rewrite rules that are new or have changed
    Prove {
        /// Prove every rule again
        #[arg(long)]
        all: bool,
        /// The solver's time for each width beyond 8 bits, in milliseconds
        #[arg(long, value_name = "MS", default_value_t = prove::PATIENCE.as_millis() as u32)]
        patience: u32,
    },
    /// Run random programs before and after optimization
    Fuzz {
        /// Where the programs come from
        #[arg(long, default_value = "own")]
        source: fuzz::Source,
        /// The first seed
        #[arg(long, default_value_t = 0)]
        first: u32,
        /// How many programs to try
        #[arg(long, default_value_t = 500)]
        count: u32,
    },
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is in `crates`")
}

fn run(chore: Chore) -> Result<(), Box<dyn Error>> {
    match chore {
        Chore::Prove { all, patience } => prove::run(root(), all, Duration::from_millis(patience.into())),
        Chore::Fuzz { source, first, count } => {
            // A pass that panics is reported like any other fault, and not once more for each step of shrinking.
            std::panic::set_hook(Box::new(|_| ()));
            let report =
                fuzz::run(source, first.into()..u64::from(first) + u64::from(count), &root().join(fuzz::FAILURES))?;
            let summary =
                format!("{} of {count} programs fail; {} runs were compared", report.failures.len(), report.compared);
            if !report.failures.is_empty() {
                return Err(summary.into());
            }
            println!("{summary}");
            Ok(())
        }
    }
}

fn main() -> ExitCode {
    run(Chore::parse())
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
