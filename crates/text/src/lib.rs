//! Internal to phinery: LLVM's text format, in and out.
//!
//! [`parse`] checks only what it must to build a module; the verifier does the rest. [`print()`] writes what LLVM would.
//! Both work on functions in parallel. The block notation shares everything but function bodies with this format, so
//! the [`read::Parser`] and the [`mod@write::Printer`] are open to it.

mod error;
mod float;
mod keywords;
pub mod read;
mod upgrade;
pub mod write;

pub use error::{Error, Result};
pub use read::{MAX_NESTING, SourceMap, parse, parse_with_places};
pub use write::{print, print_function, type_name, write_to};
