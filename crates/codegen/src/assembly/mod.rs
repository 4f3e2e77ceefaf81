//! Inline and module-level assembly.
//!
//! phinery assembles the instructions of its own table, with labels and the commonest directives. Anything else goes, as a
//! whole, to the system's assembler. Either way the result is an object, which `object::include` takes in.

mod aliases;
mod assembler;
mod directives;
mod expression;
mod statement;

pub use aliases::Demand;
pub use expression::is_in_name;
pub use statement::{Operand, Places, Statement};

use crate::Assembler;
use crate::object::{Object, SectionId};

/// The section in which assembly starts.
pub const TEXT: SectionId = SectionId::FIRST;

/// With a number, the symbol for one of the blocks that `asm goto` may jump to.
pub const LABEL_PREFIX: &str = "phinery.label.";

/// Where the code of the first section will be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    InText,
    /// In a function that has another section than `.text`.
    Elsewhere,
}

pub fn assemble(text: &[u8], start: Start, system: Option<Assembler<'_>>) -> Result<Object, String> {
    let text = std::str::from_utf8(text).map_err(|_| "assembly that is not UTF-8")?;
    let (text, demands) = aliases::separate(text, start)?;
    let object = assembler::assemble(&text).or_else(|line| {
        let refusal = |reason: String| format!("the assembly `{line}`: {reason}");
        let system = system.ok_or_else(|| refusal("it needs the system's assembler".into()))?;
        Object::parse(&system(text.as_bytes()).map_err(refusal)?).map_err(|error| refusal(error.to_string()))
    })?;
    Ok(Object { demands, ..object })
}
