//! Finds the globals that something visible from outside leads to. The members of a comdat stay or go together.

use phinery_ir::{Const, Context, EntityRef, GlobalId, GlobalKind, MdKind, Module, Row};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

/// A search that goes in waves, so that a reader can decode the bodies of each just before they are looked at.
pub struct Reach {
    /// By comdat: its members, until one of them is reached.
    members: Vec<Vec<GlobalId>>,
    is_live: Vec<bool>,
    frontier: Vec<GlobalId>,
}

impl Reach {
    pub fn new(module: &Module) -> Self {
        let mut members = vec![Vec::new(); module.comdats.len()];
        for &id in module.globals() {
            comdat_of(module, id).into_iter().for_each(|comdat| members[comdat].push(id));
        }
        let is_root =
            |&id: &GlobalId| !module.global(id).is_declaration() && !module.global(id).linkage.is_discardable();
        let frontier: Vec<GlobalId> = module.globals().iter().copied().filter(is_root).collect();
        let mut is_live = vec![false; module.global_bound()];
        frontier.iter().for_each(|id| is_live[id.index()] = true);
        Self { members, is_live, frontier }
    }

    /// What has been reached, and not yet looked at. The search is over when there is none.
    pub fn frontier(&self) -> &[GlobalId] {
        &self.frontier
    }

    /// `in_body` notes the globals that a global's body needs.
    pub fn advance(&mut self, module: &Module, in_body: impl Fn(GlobalId, &mut dyn FnMut(GlobalId)) + Sync) {
        let cx = &module.cx;
        let named_by = |&id: &GlobalId| {
            let global = module.global(id);
            let mut named = Vec::new();
            let mut note = |found: GlobalId| {
                if self.is_live.get(found.index()) == Some(&false) {
                    named.push(found);
                }
            };
            global.constants().for_each(|constant| in_constant(cx, constant, &mut note));
            in_body(id, &mut note);
            let ties =
                global.attachments.iter().filter(|(kind, _)| [MdKind::ASSOCIATED, MdKind::IMPLICIT_REF].contains(kind));
            let tied = ties.filter_map(|&(_, node)| cx.metadata.as_const(cx.metadata.operand(node, 0)?));
            tied.for_each(|constant| in_constant(cx, constant, &mut note));
            named
        };
        let mut found: Vec<GlobalId> = self.frontier.par_iter().with_min_len(64).flat_map_iter(named_by).collect();
        for comdat in self.frontier.iter().filter_map(|&id| comdat_of(module, id)) {
            found.append(&mut self.members[comdat]);
        }
        found.retain(|id| !std::mem::replace(&mut self.is_live[id.index()], true));
        self.frontier = found;
    }

    pub fn remove_the_rest(self, module: &mut Module) {
        module.retain_globals(|id, _| self.is_live.get(id.index()) != Some(&false));
    }
}

/// The index of the comdat that a global lies in. An alias lies in that of the object which it names, and the linker may
/// take this module's copy of the comdat for all, so it must have every symbol that another's has.
fn comdat_of(module: &Module, mut id: GlobalId) -> Option<usize> {
    // A module that is still to be verified may have a circle of aliases.
    for _ in module.globals() {
        let GlobalKind::Alias(aliasee) = module.global(id).kind else { break };
        let mut named = None;
        in_constant(&module.cx, aliasee, &mut |found| named = named.or(Some(found)));
        id = named?;
    }
    module.global(id).comdat.map(|comdat| comdat.index())
}

/// Calls `found` for each global that a constant row names.
#[inline]
pub fn in_leaf(cx: &Context, leaf: &Row, found: &mut impl FnMut(GlobalId)) {
    leaf.as_global().into_iter().for_each(&mut *found);
    leaf.as_const().into_iter().for_each(|constant| in_constant(cx, constant, found));
}

/// Calls `found` for each global in `root`, at least once.
pub fn in_constant(cx: &Context, root: Const, found: &mut impl FnMut(GlobalId)) {
    let kind = &cx.constant(root).kind;
    if kind.parts().is_empty() {
        return kind.global().into_iter().for_each(found);
    }
    let mut pending: SmallVec<[Const; 16]> = smallvec![root];
    let mut seen = FxHashSet::default();
    while let Some(constant) = pending.pop() {
        let kind = &cx.constant(constant).kind;
        kind.global().into_iter().for_each(&mut *found);
        // Only a constant with parts can be shared often enough to matter.
        let is_new = |part: &&Const| cx.constant(**part).kind.parts().is_empty() || seen.insert(**part);
        pending.extend(kind.parts().iter().rev().filter(is_new).copied());
    }
}
