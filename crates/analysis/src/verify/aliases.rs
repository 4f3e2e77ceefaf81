//! Aliases and ifuncs: each must lead to a definition, and none to itself.

use phinery_ir::{Const, ConstKind, Global, GlobalId, GlobalKind, Linkage, Opcode};
use rustc_hash::FxHashMap;

use super::fault::{Blame, Check, OrFault, ensure};
use super::{Checker, Place};

impl Checker<'_> {
    /// The global that `constant` is, through casts and offsets of zero.
    pub(super) fn base_global(&self, constant: Const) -> Option<GlobalId> {
        match &self.cx.constant(constant).kind {
            ConstKind::Global(id) => Some(*id),
            ConstKind::Expr(expr) if matches!(expr.op, Opcode::BitCast | Opcode::AddrSpaceCast | Opcode::Gep) => {
                let (&base, indices) = expr.operands.split_first()?;
                let stays = indices.iter().all(|&index| self.cx.constant(index).kind.is_zero());
                if stays { self.base_global(base) } else { None }
            }
            _ => None,
        }
    }

    pub(super) fn ifunc(&self, global: &Global, resolver: Const) -> Check {
        ensure!(global.linkage != Linkage::AvailableExternally, "an ifunc cannot be `available_externally`");
        let aliasee = |&id: &GlobalId| {
            if let GlobalKind::Alias(target) = self.module.global(id).kind { self.base_global(target) } else { None }
        };
        // The aliases may not have been checked for a circle yet.
        let chain = std::iter::successors(self.base_global(resolver), aliasee).take(self.module.global_bound() + 1);
        let is_defined_here = |resolver: &&Global| {
            resolver.as_function().is_some()
                && !resolver.is_declaration()
                && resolver.linkage != Linkage::AvailableExternally
        };
        let resolver = chain.last().map(|id| self.module.global(id)).filter(is_defined_here);
        let resolver = resolver.or_fault("an ifunc's resolver must be a function that is defined here")?;
        ensure!(
            self.cx.signature(resolver.value_type).result.is_pointer(),
            "an ifunc's resolver must return a pointer"
        );
        Ok(())
    }

    /// The aliases that `constant` names directly.
    fn aliasees(&self, alias: &Global, constant: Const, found: &mut Vec<GlobalId>) -> Check {
        let kind = &self.cx.constant(constant).kind;
        if let Some(id) = kind.global() {
            let target = self.module.global(id);
            let is_borrowed = |global: &Global| global.linkage == Linkage::AvailableExternally;
            ensure!(
                !target.is_declaration() && is_borrowed(target) == is_borrowed(alias),
                "an alias must stand for a definition"
            );
            if let GlobalKind::Alias(_) = target.kind {
                ensure!(!self.module.is_interposable(id), "an alias cannot stand for an alias that may be replaced");
                found.push(id);
            }
        }
        kind.parts().iter().try_for_each(|&part| self.aliasees(alias, part, found))
    }

    /// Checks the aliases that `root` leads to. `is_finished` is false for those on the path to the one at hand.
    pub(super) fn aliases_from(&self, root: GlobalId, is_finished: &mut FxHashMap<GlobalId, bool>) -> Check {
        let mut stack = vec![(root, false)];
        while let Some((id, is_leaving)) = stack.pop() {
            let global = self.module.global(id);
            let state = is_finished.get(&id).copied();
            ensure!(is_leaving || state != Some(false), "aliases cannot stand for each other in a circle");
            is_finished.insert(id, state.is_some());
            if let (GlobalKind::Alias(target), None) = (&global.kind, state) {
                ensure!(
                    matches!(self.cx.constant(*target).kind, ConstKind::Global(_) | ConstKind::Expr(_)),
                    "an alias must stand for a global or an expression"
                );
                let mut next = Vec::new();
                self.aliasees(global, *target, &mut next).at(Place::Global(id))?;
                stack.push((id, true));
                stack.extend(next.into_iter().map(|id| (id, false)));
            }
        }
        Ok(())
    }
}
