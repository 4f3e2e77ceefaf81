//! The passes that remove loads, stores and copies.

mod accesses;
mod allocations;
mod copies;
mod load_search;
mod loads;
mod stores;

pub(crate) use copies::forward_copies;
pub(crate) use loads::forward_loads;
pub(crate) use stores::remove_dead_stores;
