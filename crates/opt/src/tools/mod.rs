//! The edits and the indexes that several passes need.

pub mod call_graph;
pub mod constrained;
pub mod cost;
mod cycles;
mod duplicate;
pub mod edits;
mod emit;
mod heat;
mod intrinsics;
pub mod references;
mod repair;
mod ssa;
pub mod usage;

pub(crate) use cost::cost_of;
pub(crate) use cycles::blocks_on_cycles;
pub use duplicate::Copies;
pub use emit::{Emitter, Insertions, constant_address, repeated_byte};
pub(crate) use heat::cold_blocks;
pub use intrinsics::{Intrinsics, masked_access, param_align};
pub(crate) use references::{Mentions, References};
pub(crate) use repair::{Repair, repair};
pub use ssa::SsaBuilder;
pub(crate) use usage::Usage;
