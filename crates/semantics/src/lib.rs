//! Internal to phinery: what each operation means, constant folding, and the interpreter.
//!
//! [`meaning`] defines every operation once, over any [`domain`]. The folder and the interpreter run
//! those definitions on numbers, and the checker runs them on solver terms.

pub mod domain;
mod environment;
mod fold;
pub mod interpreter;
pub mod meaning;

pub use environment::{EnvironmentUse, Fenv};
pub use fold::{FoldedFloat, MathsFunction, Unfoldable, evaluate_int, fold, fold_float, fold_load};
