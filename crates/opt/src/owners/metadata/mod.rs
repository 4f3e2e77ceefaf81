//! The Metadata owner: what becomes of an instruction's attachments when it changes or moves.

mod attachments;
pub mod scopes;
mod table;
pub mod weights;

pub use attachments::{
    change_iteration, copy, drop_call_weights, drop_invariance, for_select, is_invariant_load, may_poison, merge,
    moved, prepare_to_speculate, relocate, retype, stand_in, state_facts, without_result,
};
