//! The passes that look at the whole module.

mod arguments;
mod dead_globals;
mod references;
mod usage;
mod variables;

pub(crate) use arguments::specialize_signatures;
pub(crate) use dead_globals::{prune_globals, remove_dead_globals};
pub(crate) use references::{Mentions, References, in_constant};
pub(crate) use usage::Usage;
pub(crate) use variables::freeze_variables;
