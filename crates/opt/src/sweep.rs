//! Removes the instructions that nothing with an effect depends on.
//!
//! Liveness spreads from the effects, so dead cycles of phis go too. A lifetime marker is live only if its slot is.

use phinery_ir::{EntityRef, Inst, Opcode, Value};

use crate::tools::debug;
use crate::unit::Unit;

pub(crate) fn sweep(unit: &mut Unit<'_>) -> bool {
    let (program, body) = (unit.program, &mut *unit.body);
    let mut is_live = vec![false; body.value_bound()];
    // The reverse walk meets most users before their operands. The rest wait here.
    let mut is_passed = vec![false; body.value_bound()];
    let (mut late, mut doubtful) = (Vec::<Inst>::new(), Vec::new());
    for &block in body.blocks().iter().rev() {
        for &inst in body.insts(block).iter().rev() {
            is_passed[inst.index()] = true;
            if !is_live[inst.index()]
                && (body[inst].intrinsic().is_lifetime() && body.op(inst) == Opcode::Call
                    || program.is_removable(body, inst))
            {
                doubtful.push(inst);
                continue;
            }
            is_live[inst.index()] = true;
            let mut next = Some(inst);
            while let Some(user) = next {
                body.for_each_distinct_operand(user, |operand| {
                    let operand =
                        if body.op(operand) == Opcode::LocalMetadata { body[operand].first() } else { operand };
                    if !std::mem::replace(&mut is_live[operand.index()], true) & is_passed[operand.index()] {
                        late.extend(body.as_inst(operand));
                    }
                });
                next = late.pop();
            }
        }
    }
    doubtful.retain(|&inst| {
        let subject = if body[inst].intrinsic().is_lifetime() { body.operands(inst)[1] } else { inst.value() };
        !is_live[subject.index()]
    });
    if body.has_records() {
        let is_dead = |value: Value| is_passed.get(value.index()) == Some(&true) && !is_live[value.index()];
        for holder in body.all_insts().collect::<Vec<_>>() {
            debug::salvage(program.cx(), body, holder, is_dead);
        }
    }
    doubtful.iter().for_each(|&inst| body.remove_unused(inst));
    body.tidy();
    !doubtful.is_empty()
}
