//! Internal to phinery: LLVM's text format, in and out.
//!
//! [`parse`] checks only what it must to build a module; [`load()`] also verifies it. [`print()`] writes what LLVM would.
//! Both work on functions in parallel. The block notation shares everything but function bodies with this format, so
//! the [`read::Parser`] and the [`struct@write::Printer`] are open to it.

mod error;
mod float;
mod keywords;
mod load;
pub mod read;
pub mod write;

pub use error::{Error, Result};
pub use load::{describe_place, load, load_with};
pub use read::{SourceMap, parse, parse_attributes};
pub use write::{print, print_function, write_to};
