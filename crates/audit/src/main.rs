//! Internal to phinery: `cargo xtask prove` and `cargo xtask fuzz`. They are not in `xtask` itself,
//! so that its other chores start without building the optimizer.

mod fuzz;
mod prove;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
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
    Fuzz(fuzz::Arguments),
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is in `crates`")
}

fn main() -> Result<()> {
    match Chore::parse() {
        Chore::Prove { all, patience } => prove::run(root(), all, Duration::from_millis(patience.into())),
        Chore::Fuzz(arguments) => fuzz::run(&arguments),
    }
}
