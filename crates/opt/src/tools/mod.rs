//! The edits and the indexes that several passes need.

pub mod constrained;
pub mod cost;
mod duplicate;
mod emit;
mod heat;
mod intrinsics;
pub mod references;
mod ssa;
pub mod usage;
mod uses;

pub(crate) use cost::cost_of;
pub use duplicate::{Copies, can_duplicate};
pub use emit::{Emitter, Insertions, can_reinterpret, constant_address, reinterpret_steps, repeated_byte};
pub(crate) use heat::cold_blocks;
pub use intrinsics::{Intrinsics, param_align};
pub(crate) use references::{Mentions, References};
pub use ssa::SsaBuilder;
pub(crate) use usage::Usage;
pub use uses::{UseCounts, Users};
