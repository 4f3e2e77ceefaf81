//! Removes the globals that nothing visible from outside leads to.

use phinery_analysis::reach::{self, Reach};
use phinery_ir::{GlobalId, Module};

use crate::tools::References;

pub(crate) fn remove_dead_globals(module: &mut Module, references: &mut References) {
    keep_reached(module, |module, id, note| {
        references.of(module, id).into_iter().flat_map(|mentions| mentions.globals()).for_each(note)
    });
}

/// A body that has just been read uses all its constants, so its instructions need not be looked at.
/// One with debug records does not, and what only they name must not count.
pub(crate) fn prune_globals(module: &mut Module, references: &mut References) {
    keep_reached(module, |module, id, mut note| match module.body(id) {
        Some(body) if !body.has_records() => {
            body.leaves().for_each(|leaf| reach::in_leaf(&module.cx, &body[leaf], &mut note))
        }
        _ => references.of(module, id).into_iter().flat_map(|mentions| mentions.globals()).for_each(note),
    });
}

/// `in_body` notes the globals that a global's body needs.
fn keep_reached(module: &mut Module, in_body: impl Fn(&Module, GlobalId, &mut dyn FnMut(GlobalId)) + Sync) {
    module.settle();
    let mut reach = Reach::new(module);
    while !reach.frontier().is_empty() {
        reach.advance(module, |id, note| in_body(module, id, note));
    }
    reach.remove_the_rest(module);
}
