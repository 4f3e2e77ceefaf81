//! The passes that look at the whole module.

mod arguments;
mod borrowed;
mod constructors;
mod cycles;
mod dead_globals;
mod failure;
mod fields;
mod flows;
mod image;
mod known;
mod library;
mod variables;

pub(crate) use arguments::specialize_signatures;
pub(crate) use borrowed::{drop_borrowed_bodies, drop_borrowed_definitions};
pub(crate) use constructors::run_constructors;
pub(crate) use cycles::infer_cycles;
pub(crate) use dead_globals::{prune_globals, remove_dead_globals};
pub(crate) use failure::mark_failure_paths;
pub(crate) use library::describe_library;
pub(crate) use variables::{freeze_variables, unmark_variables};
