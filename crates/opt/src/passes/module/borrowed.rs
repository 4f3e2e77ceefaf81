//! Drops the definitions that are `available_externally`.
//!
//! Such a definition is a copy of one in another module, lent for inlining and folding. The code generator skips it, but
//! would still emit whatever it alone uses, and that need not even link.

use phinery_analysis::reach;
use phinery_ir::{Definition, GlobalId, GlobalKind, Linkage, Module};
use rustc_hash::FxHashSet;

use crate::tools::References;

/// Once inlining is over, optimizing these bodies would be wasted.
pub(crate) fn drop_borrowed_bodies(module: &mut Module, references: &mut References) {
    drop_borrowed(module, references, |kind| matches!(kind, GlobalKind::Function(_)));
}

/// Loads from constants fold to the very end, so variables stay longer.
pub(crate) fn drop_borrowed_definitions(module: &mut Module, references: &mut References) {
    drop_borrowed(module, references, |kind| matches!(kind, GlobalKind::Function(_) | GlobalKind::Variable(_)));
}

fn drop_borrowed(module: &mut Module, references: &mut References, is_due: fn(&GlobalKind) -> bool) {
    let mut borrowed = Vec::new();
    // An alias needs a definition to stand for, and a `blockaddress` needs its block.
    let mut aliased = FxHashSet::default();
    for &id in module.globals() {
        let global = module.global(id);
        if let GlobalKind::Alias(target) = global.kind {
            reach::in_constant(&module.cx, target, &mut |found| _ = aliased.insert(found));
        }
        if global.linkage == Linkage::AvailableExternally && is_due(&global.kind) && !has_block_address(module, id) {
            borrowed.push(id);
        }
    }
    for id in borrowed.into_iter().filter(|id| !aliased.contains(id)) {
        references.set(id, None);
        let global = module.global_mut(id);
        global.linkage = Linkage::External;
        global.comdat = None;
        match &mut global.kind {
            GlobalKind::Variable(variable) => variable.initializer = None,
            GlobalKind::Function(function) => {
                function.definition = Definition::Declared;
                function.personality = None;
                function.prefix = None;
                function.prologue = None;
                // These describe the body, as its subprogram and its count of entries do.
                global.attachments.clear();
            }
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => {}
        }
    }
}

fn has_block_address(module: &Module, id: GlobalId) -> bool {
    module.body(id).is_some_and(|body| body.blocks().iter().any(|&block| body.address_label(block).is_some()))
}
