//! Floating point in the walk.

mod classes;
mod matcher;
mod operations;
mod order;
pub mod state;
