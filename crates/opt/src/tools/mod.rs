//! What several passes need.

pub mod debug;
mod duplicate;
mod emit;
mod intrinsics;
pub mod notes;
mod poison;

mod ssa;
mod uses;
pub mod weights;

pub use duplicate::{Copies, can_duplicate};
pub use emit::{Emitter, Insertions, can_reinterpret, constant_address, reinterpret_steps, repeated_byte};
pub use intrinsics::{Intrinsics, param_align};
pub use poison::is_defined;
pub use ssa::SsaBuilder;
pub use uses::{UseCounts, Users};
