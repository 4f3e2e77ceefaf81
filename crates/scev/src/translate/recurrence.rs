//! Recognizes a phi that changes by the same amount in each iteration, or by an amount that itself does.

use phinery_analysis::{Loop, gep_offset};
use phinery_ir::{Flags, Inst, Opcode, Value};
use smallvec::SmallVec;

use super::operation::address_flags;
use crate::Evolution;
use crate::expr::{DESCENDS, Expr};
use crate::loops::LoopInputs;

/// How many instructions may lie between a phi and its next value, or make up a step.
const MAX_CHAIN: u32 = 6;

/// How a phi in a loop's header changes from one iteration to the next.
pub(super) struct Induction {
    id: Loop,
    pub start: Value,
    /// What is added: multiples of values, sign-extended, and a constant.
    pub addends: SmallVec<[(u128, Value); 2]>,
    constant: u128,
    flags: Flags,
}

impl Evolution<'_, '_> {
    pub(super) fn build_recurrence(&mut self, phi: Inst, width: u32) -> Option<Expr> {
        let induction = self.induction(phi, true)?;
        let header = self.body.block_of(phi);
        let start =
            self.of_in(induction.start, header).filter(|&start| self.exprs.is_invariant(start, induction.id))?;
        let mut parts = SmallVec::<[(u128, Expr); 2]>::new();
        for &(factor, addend) in &induction.addends {
            let addend = self.of_in(addend, header)?;
            parts.push((factor, self.exprs.resize_signed(addend, width)));
        }
        let step = self.exprs.sum(width, induction.constant, &parts);
        let plain = self.exprs.recurrence(induction.id, start, step);
        if self.exprs.is_invariant(step, induction.id) {
            return Some(self.exprs.flagged_recurrence(plain, induction.flags, start, step));
        }
        self.exprs.as_recurrence(step, induction.id).map(|_| plain)
    }

    /// Follows the chain of additions from a phi's next value back to the phi. If it `may_accelerate`, an addend may be
    /// a counter itself.
    pub(super) fn induction(&self, phi: Inst, may_accelerate: bool) -> Option<Induction> {
        let body = self.body;
        let cx = self.program.cx();
        let LoopInputs { id, start, next: mut link } = self.loop_inputs(phi)?;
        let mut found = Induction { id, start, addends: SmallVec::new(), constant: 0, flags: Flags::NONE };
        let is_step = |value| self.is_steady(value, id, MAX_CHAIN) || may_accelerate && self.is_affine(value, id);
        for length in 0..MAX_CHAIN {
            if link == phi.value() {
                return Some(found);
            }
            let row = &body[self.chosen_on_back_edge(link, id)];
            let (op, operands) = match row.op {
                Opcode::ExtractValue if row.single_index() == Some(0) => self.checked_operation(row)?,
                op => (op, body.operands_of(row)),
            };
            let (flags, rest) = match (op, operands) {
                // A truth value that holds whenever the loop goes round adds one.
                (Opcode::Add, &[rest, bit]) | (Opcode::Add, &[bit, rest])
                    if body.op(bit) == Opcode::ZExt && self.truth_on_back_edge(body[bit].first(), id) == Some(true) =>
                {
                    found.constant = found.constant.wrapping_add(1);
                    (row.flags, rest)
                }
                (Opcode::Add, &[a, b]) => {
                    let (rest, addend) =
                        if a == phi.value() || b != phi.value() && is_step(b) { (a, b) } else { (b, a) };
                    found.addends.push((1, addend));
                    (row.flags, rest)
                }
                (Opcode::Sub, &[rest, subtrahend]) => {
                    found.addends.push((u128::MAX, subtrahend));
                    // The step is the negation, which keeps `nsw` unless the subtrahend may be the least number.
                    let negates_exactly = body.as_signed(subtrahend).is_some_and(|number| number > 0);
                    (if negates_exactly { row.flags & Flags::NSW } else { Flags::NONE }, rest)
                }
                (Opcode::Gep, &[base, ..]) if let Some(offset) = gep_offset(cx, body, row) => {
                    found.constant = found.constant.wrapping_add(offset as u128);
                    (address_flags(row.flags, Some(offset.into()).filter(|_| operands.len() == 2)), base)
                }
                (Opcode::Gep, &[base, index]) => {
                    found.addends.push((cx.alloc_size(row.element_type())?.into(), index));
                    (row.flags & Flags::NUW, base)
                }
                _ => return None,
            };
            link = rest;
            // Several additions that do not overflow may add up to a step that does.
            found.flags = if length == 0 { flags & (Flags::NUW | Flags::NSW | DESCENDS) } else { Flags::NONE };
            if found.addends.last().is_some_and(|&(_, addend)| !is_step(addend)) {
                return None;
            }
        }
        None
    }

    /// What a truth value must be for the loop to go round again, if its only latch tests that value.
    fn truth_on_back_edge(&self, wanted: Value, id: Loop) -> Option<bool> {
        let body = self.body;
        let mut back_edges = self.back_edges(id);
        let (Some(back), None) = (back_edges.next(), back_edges.next()) else { return None };
        let back = self.deciding_edge(back);
        let branch = Some(&body[body.terminator(back.from)]).filter(|end| end.op == Opcode::Branch)?;
        let mut pending = SmallVec::<[_; 4]>::from_slice(&[(branch.first(), back.index == 0)]);
        for _ in 0..MAX_CHAIN {
            let (value, truth) = pending.pop()?;
            let is = |operand, truth: bool| body.as_int(operand) == Some(truth.into());
            match (body.op(value), body.operands_of(&body[value])) {
                _ if value == wanted => return Some(truth),
                (op @ (Opcode::And | Opcode::Or), &[a, b]) if truth == (op == Opcode::And) => {
                    pending.extend([(a, truth), (b, truth)])
                }
                (Opcode::Xor, &[a, one]) if is(one, true) => pending.push((a, !truth)),
                (Opcode::Select, &[a, b, other]) if is(other, !truth) => pending.extend([(b, truth), (a, true)]),
                (Opcode::Select, &[a, other, b]) if is(other, !truth) => pending.extend([(b, truth), (a, false)]),
                _ => {}
            }
        }
        None
    }

    /// The arm that a select has chosen whenever the loop goes round again, or else the value itself.
    fn chosen_on_back_edge(&self, value: Value, id: Loop) -> Value {
        let row = &self.body[value];
        let truth = (row.op == Opcode::Select).then(|| self.truth_on_back_edge(row.first(), id)).flatten();
        truth.map_or(value, |truth| if truth { row.second() } else { row.third() })
    }

    /// Is it computed from values outside the loop alone? The depth halves, since the operands multiply.
    fn is_steady(&self, value: Value, id: Loop, depth: u32) -> bool {
        let row = &self.body[value];
        let is_computed = || {
            depth > 0
                && row.op.is_pure()
                && row.inline_operands().is_some_and(|all| all.iter().all(|&each| self.is_steady(each, id, depth / 2)))
        };
        !self.is_defined_in(value, id) || is_computed()
    }

    /// Is it a counter of the loop, perhaps extended or plus something steady?
    fn is_affine(&self, value: Value, id: Loop) -> bool {
        let row = &self.body[value];
        let is_counter = |value| {
            self.body
                .as_inst(value)
                .and_then(|phi| self.induction(phi, false))
                .is_some_and(|induction| induction.id == id)
        };
        match row.op {
            Opcode::Add | Opcode::Mul | Opcode::Shl => is_counter(row.first()) && self.is_steady(row.second(), id, 0),
            Opcode::ZExt | Opcode::SExt | Opcode::Trunc => is_counter(row.first()),
            _ => is_counter(value),
        }
    }
}
