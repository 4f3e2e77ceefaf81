//! Floating point in the walk.

mod classes;
mod matcher;
mod operations;
pub mod state;
