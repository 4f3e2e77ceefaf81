//! The passes that look at the whole module.

mod arguments;
mod borrowed;
mod dead_globals;
mod library;
mod variables;

pub(crate) use arguments::specialize_signatures;
pub(crate) use borrowed::{drop_borrowed_bodies, drop_borrowed_definitions};
pub(crate) use dead_globals::{prune_globals, remove_dead_globals};
pub(crate) use library::describe_library;
pub(crate) use variables::freeze_variables;
