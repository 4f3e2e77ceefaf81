//! The passes. Each knows what is profitable, and asks the owners what is legal.

pub mod attributes;
pub mod cfg;
pub mod constants;
pub mod coroutines;
pub mod expectations;
pub mod float;
pub mod hints;
pub mod inline;
pub mod loops;
pub mod memory;
pub mod module;
pub mod simplify;
pub mod sink;
pub mod sizes;
pub mod slots;
pub mod sweep;
pub mod tail;
pub mod thread;
pub mod vector;
