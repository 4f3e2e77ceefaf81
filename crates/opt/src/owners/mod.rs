//! The owners of what is legal. Each question has one, with the language reference's rule beside the code.

pub mod debug;
pub mod environment;
pub mod inlining;
pub mod library;
pub mod metadata;
pub mod values;
