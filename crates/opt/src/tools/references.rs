//! Finds the globals that a constant or a body names.

use phinery_ir::{Body, Const, Context, GlobalId, Opcode};
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

/// Calls `found` for each global in `root`, at least once.
pub fn in_constant(cx: &Context, root: Const, found: &mut impl FnMut(GlobalId)) {
    let (mut pending, mut seen): (SmallVec<[Const; 16]>, _) = (smallvec![root], FxHashSet::default());
    while let Some(constant) = pending.pop() {
        let kind = &cx.constant(constant).kind;
        kind.global().into_iter().for_each(&mut *found);
        // Only a constant with parts can be shared often enough to matter.
        let is_new = |part: &&Const| cx.constant(**part).kind.parts().is_empty() || seen.insert(**part);
        pending.extend(kind.parts().iter().rev().filter(is_new).copied());
    }
}

/// Calls `found` for each global that an instruction of `body` uses, at least once.
pub fn in_body(cx: &Context, body: &Body, found: &mut impl FnMut(GlobalId)) {
    for &operand in body.all_insts().flat_map(|inst| body.operands(inst)) {
        let row = &body[operand];
        match row.op {
            Opcode::Global => row.as_global().into_iter().for_each(&mut *found),
            Opcode::Const => row.as_const().into_iter().for_each(|constant| in_constant(cx, constant, found)),
            _ => {}
        }
    }
}
