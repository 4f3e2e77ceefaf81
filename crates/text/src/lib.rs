//! Internal to phinery: LLVM's text format, in and out.
//!
//! [`parse`] checks only what it must to build a module; [`load()`] also verifies it. [`print()`] writes what LLVM would.
//! Both work on functions in parallel. The block notation shares everything but function bodies with this format, so
//! the [`read::Parser`] and the [`struct@write::Printer`] are open to it. The bitcode reader shares [`drafts`], [`phis`] and
//! [`upgrade`].

pub mod drafts;
mod error;
mod float;
mod keywords;
mod load;
pub mod phis;
pub mod read;
pub mod upgrade;
pub mod write;

pub use error::{Error, Result};
pub use load::{Diagnostic, Loaded, accept, describe_place, load, load_with};
pub use read::{MAX_NESTING, SourceMap, parse, parse_attributes};
pub use write::{print, print_function, type_name, write_to};
