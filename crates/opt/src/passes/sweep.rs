//! Removes the instructions that nothing with an effect depends on.
//!
//! Liveness spreads from the effects, so dead cycles of phis go too. A lifetime marker is live only if its slot is.

use phinery_ir::{EntityRef, Opcode, Value};

use crate::owners::debug;
use crate::unit::Unit;

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unseen,
    /// The walk has passed it, and nothing so far needs it.
    Doubtful,
    Live,
}

pub(crate) fn sweep(unit: &mut Unit<'_>) -> bool {
    let program = unit.program;
    let body = &mut *unit.body;
    let mut marks = vec![Mark::Unseen; body.value_bound()];
    body.wrappers().for_each(|wrapper| marks[wrapper.index()] = Mark::Doubtful);
    // The reverse walk meets most users before their operands. The rest wait in `late`.
    let mut late = Vec::new();
    let mut doubtful = Vec::new();
    for &block in body.blocks().iter().rev() {
        for &inst in body.insts(block).iter().rev() {
            if marks[inst.index()] != Mark::Live
                && (body[inst].intrinsic().is_lifetime() && body.op(inst) == Opcode::Call
                    || program.is_removable(body, inst))
            {
                marks[inst.index()] = Mark::Doubtful;
                doubtful.push(inst);
                continue;
            }
            marks[inst.index()] = Mark::Live;
            let mut next = Some(inst.value());
            while let Some(user) = next {
                body.visit_operands_with_repeats(user, |operand| {
                    if std::mem::replace(&mut marks[operand.index()], Mark::Live) == Mark::Doubtful {
                        late.push(operand);
                    }
                });
                next = late.pop();
            }
        }
    }
    doubtful.retain(|&inst| {
        let subject = if body[inst].intrinsic().is_lifetime() { body.operands(inst)[1] } else { inst.value() };
        marks[subject.index()] != Mark::Live
    });
    let is_dead = |value: Value| marks.get(value.index()) == Some(&Mark::Doubtful);
    for holder in body.record_holders() {
        debug::salvage(program.cx(), body, holder, is_dead);
    }
    doubtful.iter().for_each(|&inst| body.remove_unused(inst));
    body.tidy();
    !doubtful.is_empty()
}
