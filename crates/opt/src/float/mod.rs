//! Strict floating point, outside the `simplify` walk.
//!
//! Invariant: a function is `strictfp` and all its arithmetic is constrained, or it is not and none is. `prepare`
//! makes that so, and the inliner keeps it so.

pub mod calls;
mod environment;
mod mixing;
mod roots;

use phinery_ir::{Attr, AttrList, Block, Body, Constrained, Context, ExceptionBehaviour, Opcode};
use phinery_semantics::EnvironmentUse;
use phinery_semantics::domain::Format;

pub use environment::{Event, Mode, State, States, Survey};
pub use mixing::{Mixing, finish, prepare};
pub(crate) use roots::split_roots;

use crate::unit::Unit;

#[inline]
pub fn is_strict(cx: &Context, attrs: AttrList) -> bool {
    cx.attributes.function(attrs).has(Attr::StrictFp)
}

/// Does it convert an integer whose every value the float holds? That needs no mode, and raises nothing.
pub fn is_exact_conversion(cx: &Context, body: &Body, operation: &Constrained) -> bool {
    let row = &operation.row;
    let (from, to) = (cx.lane_type(body.ty(row.first())).int_width(), Format::of(cx.lane_type(row.ty)));
    matches!(row.op, Opcode::SiToFp | Opcode::UiToFp)
        && from.zip(to).is_some_and(|(bits, to)| bits <= to.fraction_width() + 1)
}

/// What these blocks may do to the environment. Only a strict function is looked at.
pub fn use_in(unit: &Unit<'_>, blocks: &[Block]) -> EnvironmentUse {
    if !is_strict(unit.cx(), unit.attrs) {
        return EnvironmentUse::all();
    }
    let insts = blocks.iter().flat_map(|&block| unit.body.insts(block));
    insts.map(|&inst| unit.floats.use_of(unit.program, unit.attrs, unit.body, inst)).collect()
}

/// May an invariant operation leave a loop that uses the environment so? `is_sure` says that the first iteration
/// reaches it. Its exceptions then come earlier and only once, which only a look at the flags could tell.
pub fn may_hoist(cx: &Context, body: &Body, operation: &Constrained, uses: EnvironmentUse, is_sure: bool) -> bool {
    let only_sets_unused_mode = uses == EnvironmentUse::SETS_MODE && !operation.names_mode();
    let uses = if only_sets_unused_mode { EnvironmentUse::empty() } else { uses };
    match operation.constraint.exceptions {
        _ if operation.constraint.rounding.is_none() && is_exact_conversion(cx, body, operation) => true,
        ExceptionBehaviour::Ignore => !uses.contains(EnvironmentUse::SETS_MODE),
        ExceptionBehaviour::MayTrap | ExceptionBehaviour::Strict => is_sure && uses.is_empty(),
    }
}
