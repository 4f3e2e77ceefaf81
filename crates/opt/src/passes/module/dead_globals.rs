//! Removes the globals that nothing visible from outside leads to. The members of a comdat stay or go together.

use phinery_ir::{EntityRef, GlobalId, GlobalKind, Module};
use rayon::prelude::*;

use crate::tools::references::{self, References};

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
            body.leaves().for_each(|leaf| references::in_leaf(&module.cx, &body[leaf], &mut note))
        }
        _ => references.of(module, id).into_iter().flat_map(|mentions| mentions.globals()).for_each(note),
    });
}

/// The index of the comdat that a global lies in. An alias lies in that of the object which it names, and the linker may
/// take this module's copy of the comdat for all, so it must have every symbol that another's has.
fn comdat_of(module: &Module, mut id: GlobalId) -> Option<usize> {
    // The verifier allows no circle of aliases.
    while let GlobalKind::Alias(aliasee) = module.global(id).kind {
        let mut named = None;
        references::in_constant(&module.cx, aliasee, &mut |found| named = named.or(Some(found)));
        id = named?;
    }
    module.global(id).comdat.map(|comdat| comdat.index())
}

/// `in_body` notes the globals that a global's body needs.
fn keep_reached(module: &mut Module, in_body: impl Fn(&Module, GlobalId, &mut dyn FnMut(GlobalId)) + Sync) {
    module.settle();
    let mut members = vec![Vec::new(); module.comdats.len()];
    for &id in module.globals() {
        comdat_of(module, id).into_iter().for_each(|comdat| members[comdat].push(id));
    }
    let is_root = |&id: &GlobalId| !module.global(id).is_declaration() && !module.global(id).linkage.is_discardable();
    let mut frontier: Vec<GlobalId> = module.globals().iter().copied().filter(is_root).collect();
    let mut is_live = vec![false; module.global_bound()];
    frontier.iter().for_each(|id| is_live[id.index()] = true);
    while !frontier.is_empty() {
        let named_by = |&id: &GlobalId| {
            let global = module.global(id);
            let mut named = Vec::new();
            let mut note = |found: GlobalId| named.extend((!is_live[found.index()]).then_some(found));
            global.constants().for_each(|constant| references::in_constant(&module.cx, constant, &mut note));
            in_body(module, id, &mut note);
            for kind in [phinery_ir::MdKind::ASSOCIATED, phinery_ir::MdKind::IMPLICIT_REF] {
                let nodes = global.attachments.iter().filter(|attachment| attachment.0 == kind);
                let tied =
                    nodes.filter_map(|&(_, node)| module.cx.metadata.as_const(module.cx.metadata.operand(node, 0)?));
                tied.for_each(|constant| references::in_constant(&module.cx, constant, &mut note));
            }
            named
        };
        let mut found: Vec<GlobalId> = frontier.par_iter().with_min_len(64).flat_map_iter(named_by).collect();
        found.extend(
            frontier
                .iter()
                .filter_map(|&id| comdat_of(module, id))
                .flat_map(|comdat| std::mem::take(&mut members[comdat])),
        );
        found.retain(|id| !std::mem::replace(&mut is_live[id.index()], true));
        frontier = found;
    }
    module.retain_globals(|id, _| is_live[id.index()]);
}
