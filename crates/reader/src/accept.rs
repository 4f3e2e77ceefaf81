//! The verdict on a module that was just read.

use std::fmt;
use std::ops::Range;

use phinery_analysis::{Fault, verify};
use phinery_ir::Module;

/// An error or a warning about an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The bytes at fault, unless the input has no text or is at fault as a whole.
    pub span: Option<Range<usize>>,
    pub message: String,
    /// The reason behind the message, or nothing.
    pub note: String,
}

impl Diagnostic {
    pub fn about_all(message: impl Into<String>) -> Self {
        Self { span: None, message: message.into(), note: String::new() }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.message, if self.note.is_empty() { "" } else { ": " }, self.note)
    }
}

impl std::error::Error for Diagnostic {}

/// A valid module.
pub struct Loaded {
    pub module: Module,
    /// Why its debug info was dropped, if it was.
    pub warning: Option<Diagnostic>,
}

/// Verifies a module that was just read. As LLVM does, it drops debug info that is invalid or of another version.
pub fn accept(mut module: Module, explain: impl Fn(&Module, Fault) -> Diagnostic) -> Result<Loaded, Diagnostic> {
    let mut warning = drop_outdated_debug_info(&mut module);
    module.cx.settle();
    let mut verdict = verify(&module);
    if let Err(fault) = &verdict
        && fault.is_in_debug_info
    {
        let Diagnostic { span, message, note } = explain(&module, Fault::clone(fault));
        warning = Some(Diagnostic { span, message: format!("dropping invalid debug info: {message}"), note });
        module.strip_debug_info();
        verdict = verify(&module);
    }
    verdict.map_err(|fault| explain(&module, *fault))?;
    Ok(Loaded { module, warning })
}

/// Gives a warning if there was any to drop.
pub fn drop_outdated_debug_info(module: &mut Module) -> Option<Diagnostic> {
    let is_outdated = module.debug_info_version() != Some(Module::DEBUG_INFO_VERSION);
    let was_dropped = is_outdated && module.cx.metadata.has_debug_nodes() && module.strip_debug_info();
    was_dropped
        .then(|| Diagnostic::about_all("dropping debug info, as the module flag \"Debug Info Version\" is not 3"))
}
