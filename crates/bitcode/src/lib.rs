//! Internal to phinery: LLVM's bitcode, in and out.
//!
//! Bitcode has two layers. The `stream` is a tree of blocks that hold records of numbers, and knows nothing of the IR.
//! What the numbers mean is in `codes` and `nodes`, which serve both the reader and the writer. Function bodies are
//! blocks of their own, so they are decoded and encoded in parallel.

mod codes;
mod error;
mod nodes;
mod read;
mod stream;
mod write;

pub use error::{Error, Result};
use phinery_analysis::{Fault, Place};
use phinery_ir::Module;
use phinery_reader::{Diagnostic, Loaded};
pub use read::{Extent, is_bitcode, parse};
pub use write::{encode, write_to};

/// Reads and verifies bitcode.
pub fn load(bytes: &[u8]) -> Result<Loaded, Diagnostic> {
    load_part(bytes, Extent::All)
}

pub fn load_part(bytes: &[u8], extent: Extent) -> Result<Loaded, Diagnostic> {
    let module = read::read(bytes, extent).map_err(|error| Diagnostic::about_all(error.to_string()))?;
    phinery_reader::accept(module, explain)
}

/// Bitcode has no lines, so a fault is placed by the global that holds it.
fn explain(module: &Module, fault: Fault) -> Diagnostic {
    let place = fault.places.iter().find_map(|&place| match place {
        Place::Inst { function, inst } => {
            let name = module.name(function).escape_ascii();
            Some(format!("in `@{name}`, at a `{}`: ", module.body(function)?.op(inst).name()))
        }
        Place::Global(id) => Some(format!("in `@{}`: ", module.name(id).escape_ascii())),
        Place::NamedMetadata(list) => Some(format!("in `!{}`: ", module.cx.text(list).escape_ascii())),
        Place::Use { .. } | Place::Node(_) => None,
    });
    Diagnostic { span: None, message: place.unwrap_or_default() + &fault.message, note: fault.note }
}
