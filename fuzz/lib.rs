//! What must hold for any input of any reader: it is refused, or it is a module that survives both of LLVM's formats.

use phinery_reader::{Diagnostic, Loaded};

/// The fuzzer sees only what its own thread does.
pub fn use_one_thread() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("the first pool");
}

pub fn check(loaded: Result<Loaded, Diagnostic>) {
    let Ok(Loaded { mut module, .. }) = loaded else { return };
    phinery_forms::to_ssa(&mut module);
    if let Err(error) = phinery_text::load(&phinery_text::print(&module)) {
        panic!("the text that was written is refused: {error}");
    }
    if let Err(error) = phinery_bitcode::load(&phinery_bitcode::encode(&module)) {
        panic!("the bitcode that was written is refused: {error}");
    }
}
