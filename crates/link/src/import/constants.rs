//! Constants.

use phinery_ir::{Const, ConstExpr, ConstKind, InlineAsm};
use rustc_hash::FxHashMap;

use super::Importer;
use crate::resolve::base_of;

impl Importer<'_> {
    pub fn constant(&mut self, root: Const) -> Const {
        self.constants.get(&root).copied().unwrap_or_else(|| self.new_constant(root))
    }

    /// What an alias stands for, which is the private copy of an object that has one.
    pub(super) fn aliasee(&mut self, root: Const) -> Const {
        let base = base_of(self.from, root);
        let data = self.from.constant(base);
        let mut seeded = FxHashMap::default();
        if let Some(&substitute) = data.kind.global().and_then(|id| self.copies.get(&id)) {
            seeded.insert(base, self.to.intern_const(data.ty, ConstKind::Global(substitute)));
        }
        // Other uses of these constants must not get the substitute.
        let usual = std::mem::replace(&mut self.constants, seeded);
        let new = self.constant(root);
        self.constants = usual;
        new
    }

    fn new_constant(&mut self, root: Const) -> Const {
        let mut pending = vec![root];
        while let Some(&constant) = pending.last() {
            let waiting = pending.len();
            let parts = self.from.constant(constant).kind.parts();
            pending.extend(parts.iter().filter(|part| !self.constants.contains_key(part)));
            if pending.len() == waiting {
                pending.pop();
                if !self.constants.contains_key(&constant) {
                    let new = self.rebuild_constant(constant);
                    self.constants.insert(constant, new);
                }
            }
        }
        self.constants[&root]
    }

    fn rebuild_constant(&mut self, constant: Const) -> Const {
        let old = self.from.constant(constant);
        let ty = self.ty(old.ty);
        let parts: Box<[Const]> = old.kind.parts().iter().map(|part| self.constants[part]).collect();
        let global = old.kind.global().map(|id| self.id(id));
        let kind = match (&old.kind, global) {
            // Only metadata can still name a global that was removed.
            (_, Some(None)) => ConstKind::Null,
            (ConstKind::DsoLocalEquivalent(_), Some(Some(id))) => ConstKind::DsoLocalEquivalent(id),
            (ConstKind::NoCfi(_), Some(Some(id))) => ConstKind::NoCfi(id),
            (&ConstKind::BlockAddress { function: old_function, label }, Some(Some(function))) => {
                // A label is in its own module's body, and not in a rival's.
                let function = self.copies.get(&old_function).copied().unwrap_or(function);
                ConstKind::BlockAddress { function, label: self.symbol(label) }
            }
            (_, Some(Some(id))) => ConstKind::Global(id),
            // Two names may have become one, and with them the lanes of a vector.
            (ConstKind::Aggregate(_), _) => return self.to.aggregate_const(ty, &parts),
            (ConstKind::Splat(_), _) => ConstKind::Splat(parts[0]),
            (ConstKind::Expr(expr), _) => ConstKind::Expr(Box::new(ConstExpr {
                operands: parts,
                source_type: self.ty(expr.source_type),
                ..**expr
            })),
            (ConstKind::PtrAuth(_), _) => ConstKind::PtrAuth(parts.try_into().expect("it has five parts")),
            (ConstKind::InlineAsm(assembly), _) => ConstKind::InlineAsm(Box::new(InlineAsm {
                signature: self.ty(assembly.signature),
                template: self.symbol(assembly.template),
                constraints: self.symbol(assembly.constraints),
                ..**assembly
            })),
            (plain, _) => plain.clone(),
        };
        self.to.intern_const(ty, kind)
    }
}
