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
//! - A [`Builder`] makes a new body, or edits one. [`CSignature`] and [`SourceFile`] help it with C and with debuggers.
//! - [`Dominators`], [`Loops`], [`Evolution`], [`Aliases`], [`Ranges`] and their kin are analyses. They borrow the function,
//!   so a stale one does not compile. A [`Checker`] proves that one function refines another.
//! - A [`Pipeline`] runs phinery's passes and yours.
//! - [`Module::to_object`] generates code for x86-64 Linux, and there a `Jit` runs it. The [`Interpreter`] runs anywhere.
//!
//! # Handles
//!
//! A handle means something only to the function or the module that gave it. Those into a function last until the builder
//! or the pipeline that changes it has finished. One from elsewhere or earlier is always noticed. Whatever would change the
//! program with it gives an error. A question that cannot fail, such as [`Function::opcode`], panics with that same message.

#![deny(missing_docs, missing_debug_implementations)]

mod analysis;
mod attributes;
mod builder;
mod c;
mod code;
mod debug;
mod error;
mod function;
mod handles;
mod interpreter;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[expect(unsafe_code, reason = "calling generated code cannot be done without it")]
mod jit;
mod keywords;
mod module;
mod observer;
mod opcode;
mod operation;
mod owner;
mod pipeline;
mod run;
mod target;

pub use analysis::{
    Aliases, Checker, Dominators, Evolution, Expr, Facts, Loop, Loops, PostDominators, Ranges, TripCount, Users,
    Verdict,
};
pub use attributes::{Attribute, Attributes, Slot};
pub use builder::{Builder, Jump};
pub use c::{CFunction, CSignature, CType};
pub use code::{Assembler, Code, CodeOptions};
pub use debug::SourceFile;
pub use error::{Error, ErrorKind, Result};
pub use function::Function;
pub use handles::{Block, Constant, Edge, Global, Inst, Metadata, Type, Use, Value, Variable};
pub use interpreter::{AsWritten, Ending, Interpreter, Lane};
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub use jit::{Arguments, Jit, JitFunction, Native};
pub use keywords::{
    AtomicOp, CodeModel, ComdatKind, Convention, DllStorage, Exceptions, Flags, FloatFormat, Linkage, Ordering,
    RecordKind, Rounding, Sanitizer, Tail, ThreadLocal, UnnamedAddr, Visibility,
};
pub use module::{ConstantKind, Form, InlineAsm, Location, MetadataKind, Module, Properties, TypeKind};
pub use observer::{Observer, Step};
pub use opcode::{Opcode, Predicate};
pub use operation::{Access, CallSite, DebugOperand, DebugRecord, Operation};
pub use pipeline::{Level, Pipeline};
pub use run::{Execution, Scalar};
pub use target::Target;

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

opaque_debug!(Aliases, Builder, Dominators, Interpreter, Loops, Pipeline, PostDominators, Ranges, Step, Users);

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../GUIDE.md")]
struct Guides;
