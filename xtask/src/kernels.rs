//! Measures Rust loops with bounds checks, built through phinery and by `rustc -O` alone.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::measure::{MIN_RUNS, race};
use crate::programs::{back_end, cache, drivers};
use crate::shell::Run;

const KERNELS: [&str; 5] = ["transpose", "convolve", "deduplicate", "table_hash", "search"];

fn rustc(source: &str, options: &[&str], output: &Path) -> Result<()> {
    Command::new("rustc")
        .args(["-O", "--edition=2024"])
        .args(options)
        .arg(drivers().join(source))
        .arg("-o")
        .arg(output)
        .run()
}

fn with_driver(object: &Path) -> Result<PathBuf> {
    let program = object.with_extension("exe");
    rustc("kernel_driver.rs", &[&format!("-Clink-arg={}", object.display())], &program)?;
    Ok(program)
}

pub fn table(phinery: &Path, rounds: u32) -> Result<()> {
    let directory = cache()?;
    let [module, ours, theirs] =
        ["kernels.phinery.ll", "kernels.phinery.o", "kernels.rustc.o"].map(|name| directory.join(name));
    rustc("kernels.rs", &["--crate-type=lib", "--emit=obj"], &theirs)?;
    rustc("kernels.rs", &["--crate-type=lib", "--emit=llvm-ir", "-Cno-prepopulate-passes"], &module)?;
    Command::new(phinery).args(["opt", "-O2"]).arg(&module).arg("-o").arg(&module).run()?;
    back_end(&module).run()?;
    let programs = [with_driver(&ours)?, with_driver(&theirs)?];
    println!("| Kernel | Seconds through phinery | With `rustc -O` |\n|---|---|---|");
    for kernel in KERNELS {
        let mut commands = programs.each_ref().map(Command::new);
        commands.iter_mut().for_each(|command| _ = command.arg(kernel));
        let [ours, theirs] = race(&commands, rounds.max(MIN_RUNS))?;
        ensure!(ours.output == theirs.output, "the two builds of `{kernel}` print different answers");
        println!("| `{kernel}` | {:.3} | {:.3} |", ours.seconds, theirs.seconds);
    }
    Ok(())
}
