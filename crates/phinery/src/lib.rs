//! An SSA optimizer for LLVM IR, in pure Rust.
//!
//! It reads what current versions of clang and rustc emit, lets you inspect, build and edit it, optimizes it, runs it, and
//! writes it back. There is no LLVM to install.
//!
//! ```
//! use phinery::{Level, Module, Scalar};
//!
//! let mut module = Module::parse(
//!     "define i32 @twice(i32 %x) {
//!        %slot = alloca i32
//!        store i32 %x, ptr %slot
//!        %again = load i32, ptr %slot
//!        %sum = add i32 %x, %again
//!        ret i32 %sum
//!      }",
//! )?;
//! module.optimize(Level::O2)?;
//! assert!(!module.to_string().contains("alloca"));
//! assert_eq!(module.run("twice", &[Scalar::Int(21)])?.result, [Scalar::Int(42)]);
//! # Ok::<(), phinery::Error>(())
//! ```
//!
//! - A [`Module`] is always valid: whatever would make it invalid fails, and leaves it as it was.
//! - A [`Function`] is a view of one body. [`Value`], [`Inst`] and [`Block`] are small handles into it.
//! - A [`Builder`] makes a new body, or edits one.
//! - [`Dominators`], [`PostDominators`], [`Loops`] and [`Users`] are analyses. They borrow the function, so a stale one
//!   does not compile.
//! - A [`Pipeline`] runs phinery's passes and yours.
//!
//! # Handles
//!
//! A handle means something only to the function or the module that gave it. Those into a function last until the builder
//! or the pipeline that changes it has finished. Using one elsewhere or later may panic or give a meaningless answer, but
//! is never unsafe.

#![deny(missing_docs, missing_debug_implementations)]

mod analysis;
mod builder;
mod error;
mod function;
mod handles;
mod module;
mod opcode;
mod pipeline;
mod run;

pub use analysis::{Dominators, Loop, Loops, PostDominators, Users};
pub use builder::{Builder, Variable};
pub use error::{Error, ErrorKind, Result};
pub use function::Function;
pub use handles::{Block, Edge, Global, Inst, Type, Use, Value};
pub use module::{Form, Module};
pub use opcode::{Opcode, Predicate};
pub use pipeline::{Level, Pipeline};
pub use run::{Execution, Scalar};

/// Gives types a `Debug` that shows nothing of what is inside, which is no part of the API.
macro_rules! opaque_debug {
    ($($name:ident),*) => {$(
        impl std::fmt::Debug for $name<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

opaque_debug!(Builder, Dominators, Loops, Pipeline, PostDominators, Users);

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../GUIDE.md")]
struct Guides;
