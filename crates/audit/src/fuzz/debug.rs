//! Says whether debug info went wrong: it must change no machine code, and become DWARF that LLVM accepts.

use anyhow::{Result, ensure};
use phinery_ir::Module;

use super::judge;
use super::native;
use super::recipe::Recipe;
use super::tools::Tools;

/// `optimized` is what `recipe` has made of `text`.
pub fn check(text: &str, recipe: &Recipe, optimized: &Module, seed: u64, tools: &Tools) -> Result<()> {
    let mut bare = judge::read(text).map_err(anyhow::Error::msg)?;
    ensure!(bare.strip_debug_info(), "the program has no debug info");
    let bare = judge::optimize(bare, recipe).map_err(anyhow::Error::msg)?;

    let with = native::compile(optimized, seed)?;
    let without = native::compile(&bare, seed)?;
    let is_same =
        with.sections.values().filter_map(native::code).eq(without.sections.values().filter_map(native::code));
    ensure!(is_same, "debug info changes the machine code");
    tools.verify_dwarf(&with.to_bytes())
}
