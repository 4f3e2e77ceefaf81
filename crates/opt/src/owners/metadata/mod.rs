//! The Metadata owner: what becomes of an instruction's attachments when it changes or moves.

mod attachments;
pub mod weights;

pub use attachments::{copy, merge, prepare_to_speculate, stand_in};
