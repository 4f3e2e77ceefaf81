//! The folder and the interpreter, against expected text and against code that LLVM compiles.

mod against_llvm;
mod domains;
mod fold;
mod interpreter;

use phinery_ir::Module;

/// The module, which must be valid.
fn module(text: &str) -> Module {
    let module = phinery_text::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{}\n{text}", error.message()));
    assert!(phinery_analysis::verify(&module).is_ok(), "invalid:\n{text}");
    module
}
