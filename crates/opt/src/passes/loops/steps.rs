//! Simplifies what a back edge passes, by the condition under which it is taken.
//!
//! An inclusive range steps only if it has not reached its end, and otherwise sets a flag that ends the loop. Along the back
//! edge it has always stepped and never set the flag, so its counter is a plain one.

use phinery_ir::{Body, Edge, EntityRef, Flags, IntPredicate, Opcode, Row, Value};
use smallvec::{SmallVec, smallvec};

use crate::unit::Unit;

/// How many values one condition settles.
const MAX_SETTLED: usize = 8;

/// The numbers that some values are along one edge, unless they are poison.
struct Settled(SmallVec<[(Value, u128); MAX_SETTLED]>);

pub(crate) fn simplify_steps(unit: &mut Unit<'_>) -> bool {
    if !unit.has_cycle() {
        return false;
    }
    let order = unit.order();
    let body = &mut *unit.body;
    let mut changed = false;
    for &header in order.postorder.iter().filter(|block| order.is_header[block.index()]) {
        for position in 0..body.preds(header).len() {
            let Some(settled) = Settled::along(body, body.preds(header)[position]) else { continue };
            for phi in body.phis(header).collect::<Vec<_>>() {
                if let Some(simpler) =
                    settled.simplify(body, body.preds(header)[position], body.operands(phi)[position])
                {
                    body.operands_mut(phi)[position] = simpler;
                    changed = true;
                }
            }
        }
    }
    changed
}

impl Settled {
    fn along(body: &Body, edge: Edge) -> Option<Self> {
        let branch = &body[body.terminator(edge.from)];
        // Two edges between the same blocks must pass the same values.
        if branch.op != Opcode::Branch || body.succs(edge.from)[0] == body.succs(edge.from)[1] {
            return None;
        }
        let mut settled = Self(smallvec![(branch.first(), u128::from(edge.index == 0))]);
        let mut next = 0;
        while let Some(&(value, bits)) = settled.0.get(next).filter(|_| next < MAX_SETTLED) {
            next += 1;
            let row = &body[value];
            let differs = |arm: Value| body.as_int(arm).is_some_and(|own| own != bits);
            match row.op {
                Opcode::ZExt => settled.0.push((row.first(), bits)),
                Opcode::Trunc if row.flags.contains(Flags::NUW) => settled.0.push((row.first(), bits)),
                Opcode::Xor => settled.0.extend(body.as_int(row.second()).map(|mask| (row.first(), bits ^ mask))),
                Opcode::Select if differs(row.third()) => settled.0.extend([(row.first(), 1), (row.second(), bits)]),
                Opcode::Select if differs(row.second()) => settled.0.extend([(row.first(), 0), (row.third(), bits)]),
                Opcode::Or if bits == 0 => settled.0.extend([(row.first(), 0), (row.second(), 0)]),
                _ => {}
            }
        }
        Some(settled)
    }

    fn of(&self, value: Value) -> Option<u128> {
        self.0.iter().find(|known| known.0 == value).map(|known| known.1)
    }

    fn simplify(&self, body: &mut Body, edge: Edge, passed: Value) -> Option<Value> {
        let row = body[body.as_inst(passed)?];
        // `Body::int` makes no wider constants.
        let is_narrow = row.ty.int_width() <= Some(u128::BITS);
        if let Some(bits) = self.of(passed).filter(|_| is_narrow) {
            return Some(body.int(row.ty, bits));
        }
        match row.op {
            Opcode::Select => Some(if self.of(row.first())? == 1 { row.second() } else { row.third() }),
            Opcode::Add | Opcode::Sub if is_narrow => {
                let step = Some(body[row.second()]).filter(|step| matches!(step.op, Opcode::ZExt | Opcode::SExt))?;
                self.of(step.first()).filter(|&bits| bits == 1 && body.ty(step.first()).int_width() == Some(1))?;
                let rises = (row.op == Opcode::Add) == (step.op == Opcode::ZExt);
                let one = body.int(row.ty, if rises { 1 } else { u128::MAX });
                let flags = if rises { room_above(body, step.first(), row.first()) } else { Flags::NONE };
                let next = body.insert_before_terminator(
                    edge.from,
                    Row::new(Opcode::Add, row.ty, &[row.first(), one]).with_flags(flags),
                );
                body.set_location(next, body.location(body.as_inst(passed)?));
                Some(next.value())
            }
            _ => None,
        }
    }
}

/// The flags with which one can be added to `counter`, where `condition` holds.
fn room_above(body: &Body, condition: Value, counter: Value) -> Flags {
    let test = &body[condition];
    match (test.op == Opcode::ICmp && test.first() == counter).then(|| test.int_predicate()) {
        Some(IntPredicate::Ult) => Flags::NUW,
        Some(IntPredicate::Slt) => Flags::NSW,
        _ => Flags::NONE,
    }
}
