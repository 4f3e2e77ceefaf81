//! Internal to phinery: what can be known about a function without changing it.

mod alias;
mod cache;
mod dominators;
mod effects;
mod facts;
mod float;
pub mod graph;
mod loop_hints;
mod loops;
mod memory_ssa;
pub mod reach;
mod target;
mod uses;
mod verify;

pub use alias::{
    Address, Aliases, Base, Bytes, EscapePlaces, Escapes, Extent, Index, SharedEscapes, TypeAnswers, UNADDRESSED,
    gep_offset, global_offset, lasts_whole_call, listed_scopes, new_scope, pointer_sources,
};
pub use cache::Analyses;
pub use dominators::{Dominators, PostDominators};
pub use effects::{Call, Inferred, Program, Transfer, is_ordered};
pub use facts::{Facts, Range, stated_facts};
pub use float::{FloatOutcome, FloatSetting};
pub use graph::Loop;
pub use loop_hints::{LoopHints, Unrolling, Vectorizing};
pub use loops::Loops;
pub use memory_ssa::{MemoryDef, MemorySsa, MemoryState};
pub use target::{Architecture, Features, LaneOp, LaneWork, Target, VectorUnit};
pub use uses::{SparseUsers, UseCounts, Users};
pub use verify::{
    Fault, Place, may_be_on_stack, verify, verify_constant, verify_function, verify_global, verify_named_metadata,
    verify_types, verify_with_personality,
};
