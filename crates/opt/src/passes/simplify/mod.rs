//! `simplify`. `walk.rs` has the walk, and most other files add to it the methods for one kind of instruction.

mod address;
mod aggregate;
mod call;
mod conditions;
mod contents;
mod derive;
mod float;
mod focus;
mod knowledge;
mod library;
mod mask;
mod matcher;
mod memory;
mod number;
mod phi;
mod ranges;
mod report;
mod shuffles;
mod strings;
mod terminator;
mod threading;
mod through_phis;
mod value_table;
mod walk;

pub use report::value_facts;
pub use walk::ValueFacts;
pub(crate) use walk::{find_threads, infer_flags, simplify};
