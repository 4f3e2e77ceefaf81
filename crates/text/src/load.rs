//! Reads and verifies a module, and says where in the text it is at fault.
//!
//! A module does not know its places in the text. When the verifier finds a fault, the text is read once more, this time
//! with a record of places, so valid input pays nothing for good errors.

use std::fmt;
use std::ops::Range;

use phinery_analysis::{Fault, Place, verify};
use phinery_ir::Module;

use crate::read::{Llvm, parse_as};
use crate::{Error, Result, SourceMap};

/// An error or a warning about a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The bytes at fault, unless it is the text as a whole.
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

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        Self { span: Some(error.span()), ..Self::about_all(error.message()) }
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

/// Reads and verifies LLVM's text.
pub fn load(text: &[u8]) -> Result<Loaded, Diagnostic> {
    load_with(text, |tracks_places| parse_as(text, &Llvm, tracks_places))
}

/// Verifies what `read` makes of `text`. Its argument says whether to track places.
pub fn load_with(text: &[u8], read: impl Fn(bool) -> Result<(Module, SourceMap)>) -> Result<Loaded, Diagnostic> {
    let (mut module, _) = read(false)?;
    let warning = drop_outdated_debug_info(&mut module);
    module.cx.settle();
    if verify(&module).is_ok() {
        return Ok(Loaded { module, warning });
    }
    drop(module);

    let (module, places) = read(true)?;
    accept(module, |_, fault| locate(text, &places, fault))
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

fn drop_outdated_debug_info(module: &mut Module) -> Option<Diagnostic> {
    let is_outdated = module.debug_info_version() != Some(Module::DEBUG_INFO_VERSION);
    let was_dropped = is_outdated && module.cx.metadata.has_debug_nodes() && module.strip_debug_info();
    was_dropped
        .then(|| Diagnostic::about_all("dropping debug info, as the module flag \"Debug Info Version\" is not 3"))
}

fn locate(text: &[u8], places: &SourceMap, mut fault: Fault) -> Diagnostic {
    let span = fault.places.iter().find_map(|&place| match place {
        Place::Global(id) => places.global(text, id),
        Place::Inst { function, inst } => places.instruction(text, function, inst),
        Place::Node(node) => places.node(text, node),
        Place::NamedMetadata(name) => places.named_metadata(text, name),
        Place::Use { function, user, definition } => places.use_of(text, function, user, definition).inspect(|span| {
            fault.message = format!("`{}` is not available here", String::from_utf8_lossy(&text[span.clone()]));
        }),
    });
    Diagnostic { span, message: fault.message, note: fault.note }
}

/// Where a fault is, for a module that has no text: the function or global, and the instruction.
pub fn describe_place(module: &Module, fault: &Fault) -> String {
    let name = |id| format!("in `@{}`", module.name(id).escape_ascii());
    let describe = |&place| match place {
        Place::Inst { function, inst } => {
            let text = module.body(function).map(|body| crate::write::print_instruction(module, function, body, inst));
            Some(text.map_or_else(|| name(function), |text| format!("{}, at `{}`", name(function), text)))
        }
        Place::Global(id) => Some(name(id)),
        Place::NamedMetadata(list) => Some(format!("in `!{}`", module.cx.text(list).escape_ascii())),
        Place::Use { .. } | Place::Node(_) => None,
    };
    fault.places.iter().find_map(describe).unwrap_or_default()
}
