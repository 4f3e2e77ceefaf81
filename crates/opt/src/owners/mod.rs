//! The owners of what is legal. Each question has one, with the language reference's rule beside the code.

mod budget;
pub mod debug;
pub mod environment;
pub mod inlining;
pub mod library;
pub mod metadata;
mod refusal;
pub mod values;

pub use budget::Budget;
pub use refusal::Refusal;
