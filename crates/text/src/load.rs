//! Reads and verifies a module, and says where in the text it is at fault.
//!
//! A module does not know its places in the text. When the verifier finds a fault, the text is read once more, this time
//! with a record of places, so valid input pays nothing for good errors.

use phinery_analysis::{Fault, Place, verify};
use phinery_ir::Module;
use phinery_reader::{Diagnostic, Loaded, accept, drop_outdated_debug_info};

use crate::read::{Llvm, parse_as};
use crate::{Result, SourceMap};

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
