//! Measures how the time and the memory of `-O2` grow with the input.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::measure::race;
use crate::programs::cache;
use crate::shapes::{SHAPES, Shape};

const SIZES: [usize; 2] = [10_000, 100_000];

fn optimizer(phinery: &Path, shape: &Shape, size: usize) -> Result<Command> {
    let module = cache()?.join(format!("{}-{size}.ll", shape.name));
    fs::write(&module, (shape.module)(size))?;
    let mut command = Command::new(phinery);
    command.args(["opt", "-O2", "-j", "1"]).arg(module).arg("-o").arg(cache()?.join("shape.bc"));
    Ok(command)
}

pub fn table(phinery: &Path, rounds: u32) -> Result<()> {
    println!("| Shape | Seconds for {} pieces | Growth of time | Growth of memory |\n|---|---|---|---|", SIZES[1]);
    for shape in SHAPES {
        let commands = [optimizer(phinery, shape, SIZES[0])?, optimizer(phinery, shape, SIZES[1])?];
        let [small, large] = race(&commands, rounds).with_context(|| format!("measuring {}", shape.name))?;
        let time = large.seconds / small.seconds;
        let memory = large.megabytes / small.megabytes;
        println!("| {} | {:.2} | {time:.0}x | {memory:.0}x |", shape.name.replace('_', " "), large.seconds);
    }
    Ok(())
}
