//! Where in the source an instruction comes from.

use std::fmt;

use phinery_ir::{Block, Body, Context, Field, Inst, Module};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    file: String,
    line: u32,
    column: u16,
}

impl Place {
    pub fn of(cx: &Context, body: &Body, inst: Inst) -> Option<Self> {
        let metadata = &cx.metadata;
        let location = metadata.as_location(body.location(inst)?).filter(|location| location.line != 0)?;
        let name =
            metadata.as_string(metadata.field(metadata.field(location.scope, Field::File)?, Field::Filename)?)?;
        Some(Self { file: String::from_utf8_lossy(name).into_owned(), line: location.line, column: location.column })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// The line in the function's own source, which for inlined code is that of the call.
pub fn line_of(module: &Module, body: &Body, inst: Inst) -> Option<u32> {
    let store = &module.cx.metadata;
    let first = store.as_location(body.location(inst)?);
    let outermost = std::iter::successors(first, |place| store.as_location(place.inlined_at.expand()?)).last()?;
    Some(outermost.line).filter(|&line| line != 0)
}

pub fn line_of_block(module: &Module, body: &Body, block: Block) -> Option<u32> {
    body.insts(block).iter().find_map(|&inst| line_of(module, body, inst))
}
