//! Turns stack slots into SSA values: scalar replacement of aggregates, then promotion.
//!
//! A slot qualifies if every use of its address is a plain access at a constant offset. One that is always accessed
//! whole and as one type is promoted. Any other is first split into pieces, most of which then are.

mod pieces;
mod promote;
mod scan;
mod split;

use crate::unit::Unit;

/// Promoting a slot that holds another's address can make that one qualify. This many layers are peeled.
const MAX_ROUNDS: usize = 4;

pub(crate) fn replace_scalars(unit: &mut Unit<'_>) -> bool {
    run(unit, true)
}

pub(crate) fn promote_only(unit: &mut Unit<'_>) -> bool {
    run(unit, false)
}

fn run(unit: &mut Unit<'_>, may_split: bool) -> bool {
    // After a second return from `setjmp`, a slot holds what was last stored, which no phi could say.
    if unit.is_reentrant {
        return false;
    }
    let mut changed = false;
    for _ in 0..MAX_ROUNDS {
        let Some(mut slots) = scan::Slots::find(unit) else { break };
        if may_split && split::split(unit, &mut slots) {
            changed = true;
            let Some(pieces) = scan::Slots::find(unit) else { break };
            slots = pieces;
        }
        let promoted = promote::promote(unit, &slots);
        changed |= promoted;
        if !promoted || !slots.has_held_address() {
            break;
        }
    }
    unit.has_promoted_slots |= changed;
    changed
}
