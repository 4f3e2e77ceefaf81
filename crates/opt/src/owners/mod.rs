//! The owners of what is legal. Each question has one, with the language reference's rule beside the code.
//!
//! An answer is a permit or a named `Refusal`. Only an owner can make a permit, and the edit in `tools` takes it, so a
//! pass cannot forget to ask. The Target owner is `phinery_analysis::Target`, since code generation asks it too.

mod budget;
pub mod control;
pub mod debug;
pub mod environment;
pub mod inlining;
pub mod library;
pub mod loops;
pub mod memory;
pub mod metadata;
mod refusal;
pub mod values;

pub use budget::Budget;
pub use refusal::{Refusal, require};
