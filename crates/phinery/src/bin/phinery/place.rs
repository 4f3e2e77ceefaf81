//! Where in the source an instruction comes from.

use std::fmt;

use phinery_ir::{Body, Context, Field, Inst};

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
