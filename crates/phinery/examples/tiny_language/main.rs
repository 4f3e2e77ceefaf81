//! A compiler for a small language with structs, strings, closures and errors. `docs/tutorial.md` walks through it.
//!
//! `tiny_language FILE` runs a program in the JIT, and `tiny_language FILE OBJECT` writes an object for `cc` to link.

mod expressions;
mod items;
mod runtime;
mod statements;
#[cfg(test)]
mod tests;
mod tokens;
mod types;

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use phinery::{Jit, Level, Module};

fn compile(path: &Path, level: Level) -> Result<Module, Box<dyn Error>> {
    let text = std::fs::read_to_string(path)?;
    let mut module = items::compile(path, &text).map_err(|error| format!("{}:{error}", path.display()))?;
    module.optimize(level)?;
    Ok(module)
}

#[expect(unsafe_code, reason = "it calls generated code")]
fn run(module: Module) -> phinery::Result<i32> {
    let mut jit = Jit::new();
    jit.add(module)?;
    let main = jit.function::<(), i32>("main")?;
    // SAFETY: The language has no pointers, and checks its divisions.
    Ok(unsafe { main.call(()) })
}

fn obey(mut words: Vec<String>) -> Result<i32, Box<dyn Error>> {
    let is_for_debugger = words.extract_if(.., |word| word == "-O0").count() > 0;
    let level = if is_for_debugger { Level::O0 } else { Level::O2 };
    match &words[..] {
        [source] => Ok(run(compile(source.as_ref(), level)?)?),
        [source, object] => Ok(std::fs::write(object, compile(source.as_ref(), level)?.to_object()?).map(|()| 0)?),
        _ => Err("usage: tiny_language [-O0] FILE [OBJECT]".into()),
    }
}

fn main() -> ExitCode {
    let status = obey(std::env::args().skip(1).collect()).inspect_err(|error| eprintln!("{error}"));
    ExitCode::from(status.unwrap_or(1) as u8)
}
