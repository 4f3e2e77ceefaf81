//! The sources of random programs, and what each program is put through.

use anyhow::{Result, ensure};
use phinery_ir::Module;

use super::judge::{self, Original};
use super::recipe::Recipe;
use super::tools::Tools;
use super::{debug, generate, memory, native, operations, strict, vector};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Source {
    /// Functions with flags, poison, memory, calls, exceptions and unstructured control flow
    Own,
    /// Objects with type tags, lifetimes, atomic and volatile accesses, and calls that may not come back
    Memory,
    /// Short functions of many arguments, on integers, floats and vectors of usual and odd sizes
    Operations,
    /// C programs from Csmith, compiled by clang
    Csmith,
    /// Constrained floating point, with changes of the rounding mode and reads of the flags
    Strict,
    /// Loops over arrays that may overlap, at every short length, in C
    Vector,
    /// Modules from llvm-stress, with odd vectors and casts, which cannot be run
    Stress,
}

impl Source {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// How many programs the whole campaign takes from here.
    pub fn share(self) -> u64 {
        match self {
            Self::Own => 200_000,
            Self::Memory => 20_000,
            Self::Operations => 5_000,
            Self::Csmith => 20_000,
            Self::Strict => 2_000,
            Self::Vector => 5_000,
            Self::Stress => 3_000,
        }
    }

    /// The periods share no factor with the turns of the levels and the processors, so each of those meets debug info.
    fn has_debug_info(self, seed: u64) -> bool {
        // To start LLVM's tools takes longer than all else that one of the generator's own programs needs.
        let period = if matches!(self, Self::Own) { 29 } else { 7 };
        seed % period == 1
    }

    pub fn program(self, seed: u64, tools: &Tools) -> Result<String> {
        let has_debug_info = self.has_debug_info(seed);
        let flags = if has_debug_info { "-g" } else { "" };
        let text = match self {
            Self::Csmith => return tools.csmith(seed, flags),
            Self::Vector => return tools.front_end(&vector::program(seed), native::processor(seed), flags),
            Self::Own => generate::program(seed),
            Self::Memory => memory::program(seed),
            Self::Operations => operations::program(seed),
            Self::Strict => strict::program(seed),
            Self::Stress => tools.llvm_stress(seed)?,
        };
        if has_debug_info { tools.add_debug_info(&text) } else { Ok(text) }
    }

    /// The first is a level.
    pub fn recipes(self, seed: u64) -> impl Iterator<Item = Recipe> {
        let (levels, single_passes) = match self {
            Self::Own | Self::Memory | Self::Operations => (1, 2),
            Self::Csmith | Self::Vector => (1, 0),
            Self::Strict => (1, 2),
            Self::Stress => (5, 2),
        };
        // The turn of seed zero is `-O2`, the first level that vectorizes.
        let turn = if matches!(self, Self::Vector) { 0 } else { seed };
        Recipe::levels(turn).take(levels).chain(Recipe::single_passes(seed).take(single_passes))
    }

    /// Asks a judge from outside, where phinery's own could share a mistake with the optimizer. The processor judges the
    /// code generator too, which now and then gets the program as it was.
    pub fn second_opinion(
        self,
        original: &Original,
        recipe: &Recipe,
        optimized: &Module,
        seed: u64,
        tools: &Tools,
    ) -> Result<()> {
        let unoptimized =
            seed.is_multiple_of(4).then(|| judge::read(original.text).map_err(anyhow::Error::msg)).transpose()?;
        let generated = unoptimized.as_ref().unwrap_or(optimized);
        // x86 has no scalable vectors.
        if !original.text.contains("vscale") {
            native::check(original, generated, seed, tools)?;
            if self.has_debug_info(seed) {
                debug::check(original.text, recipe, optimized, seed, tools)?;
            }
        }
        match self {
            Self::Own | Self::Memory | Self::Operations | Self::Csmith | Self::Vector => {}
            Self::Stress => tools.verify_with_llvm(optimized)?,
            Self::Strict => {
                let interpreted = &original.runs[0].output;
                let before = tools.compile_and_run(original.text.as_bytes(), "-O0")?;
                ensure!(before == *interpreted, "the interpreter and the processor disagree");
                let after = tools.compile_and_run(&phinery_text::print(optimized), "-O2")?;
                ensure!(after == *interpreted, "the compiled program prints something else");
            }
        }
        Ok(())
    }
}
