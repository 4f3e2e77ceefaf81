//! Writes the vector loops of a plan.

mod memory;
mod prepared;
mod round;
mod skeleton;
mod state;

pub use prepared::Prepared;
pub use skeleton::vector_loops;
