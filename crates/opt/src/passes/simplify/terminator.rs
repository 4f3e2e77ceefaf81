//! Folds terminators, and removes the blocks that this leaves unreachable.

use phinery_analysis::Facts;
use phinery_ir::{Attr, Block, ConstKind, Edge, EntityRef, Inst, IntPredicate, Opcode, Row, Type, low_bits};
use smallvec::SmallVec;

use super::walk::{Progress, Simplifier};
use crate::owners::metadata::weights;
use crate::owners::{control, debug};
use crate::tools::edits;

/// The most cases of a switch that is left to become comparisons.
const MAX_COMPARED_CASES: u64 = 3;

impl Simplifier<'_> {
    pub(super) fn visit_terminator(&mut self) {
        let block = self.block;
        let end = self.current;
        self.seal(end);
        if self.mode.only_annotates() {
            return;
        }
        self.update_operands(end);
        let successors = SmallVec::<[Block; 8]>::from_slice(self.body.succs(block));
        let subject = self.body.operands(end).first().map(|&subject| self.body.op(subject));
        match self.body.op(end) {
            Opcode::Unreachable => {}
            _ if self.is_dead_end => self.end_unreachable(),
            Opcode::Branch | Opcode::Switch if matches!(subject, Some(Opcode::Undef | Opcode::Poison)) => {
                self.end_unreachable()
            }
            Opcode::Branch => self.visit_branch(end),
            Opcode::Switch => self.visit_switch(end),
            Opcode::IndirectBr => self.visit_indirect_branch(end),
            Opcode::Invoke => self.visit_invoke(end),
            Opcode::Jump | Opcode::Ret => {}
            _ => self.note_effects(end),
        }
        if self.body.succs(block).len() != successors.len() {
            self.outcome.changed = true;
            self.remove_orphans(successors);
        }
    }

    fn end_unreachable(&mut self) {
        self.body.reset_terminator(self.block, Row::new(Opcode::Unreachable, Type::VOID, &[]));
        self.outcome.changed = true;
    }

    fn visit_branch(&mut self, branch: Inst) {
        let condition = self.body[self.body[branch].first()];
        if let Some(truth) = condition.as_int() {
            self.body.keep_only_edge(Edge::new(self.block, usize::from(truth == 0)));
        } else if condition.op == Opcode::Xor && self.body.as_int(condition.second()) == Some(1) {
            self.set_operand(branch, 0, condition.first());
            weights::swap_branch(self.cx, self.body, self.block);
        }
    }

    fn visit_switch(&mut self, switch: Inst) {
        self.strip_switch_subject(switch);
        let block = self.block;
        let operands = self.body.operands(switch);
        let subject = operands[0];
        if self.body.op(subject) == Opcode::Int {
            let case = operands[1..].iter().position(|&case| case == subject);
            return self.body.keep_only_edge(Edge::new(block, case.map_or(0, |case| case + 1)));
        }
        let known = &*self.known;
        weights::remove_cases(self.cx, self.body, block, |body, edge| {
            known.decide(body, IntPredicate::Eq, subject, body.operands(switch)[edge.index as usize]) == Some(false)
        });
        let cases = self.body.succs(block).len() as u64 - 1;
        let possibilities = |facts: Facts| {
            let unknown_bits = (facts.range.mask() & !facts.zeros & !facts.ones).count_ones();
            facts.range.span().saturating_add(1).min(1u64.checked_shl(unknown_bits).unwrap_or(u64::MAX))
        };
        // Each case that is left is a possible number, so if there are as many they are all of them.
        let is_exhaustive = self.facts(subject).is_some_and(|facts| possibilities(facts) == cases);
        let default = self.body.succs(block)[0];
        // A small switch becomes comparisons, of which the last can go. A large one keeps a default to jump over.
        if is_exhaustive && cases <= MAX_COMPARED_CASES {
            self.body.swap_successors(block, 0, cases as usize);
            self.body.remove_case(Edge::new(block, cases as usize));
            weights::set(self.cx, self.body, switch, None);
        } else if is_exhaustive && !edits::is_unreachable(self.body, default) {
            self.exhaustive_switches.push(block);
        }
        if self.body.succs(block).len() == 1 {
            self.body.keep_only_edge(Edge::new(block, 0));
        }
    }

    /// Switches on `x` itself where the subject is `x` widened, or `x` plus a constant.
    fn strip_switch_subject(&mut self, switch: Inst) {
        let row = self.body[self.body.operands(switch)[0]];
        let addend = match row.op {
            Opcode::Add => self.body.as_int(row.second()),
            Opcode::ZExt => Some(0),
            _ => None,
        };
        let Some(addend) = addend.filter(|_| row.ty.int_width() <= Some(u64::BITS)) else { return };
        let ty = self.body.ty(row.first());
        let limit = low_bits(ty.int_width().unwrap_or(1));
        if row.op == Opcode::ZExt {
            if !matches!(ty, Type::I1 | Type::I8 | Type::I16 | Type::I32) {
                return;
            }
            weights::remove_cases(self.cx, self.body, self.block, |body, edge| {
                body.as_int(body.operands(switch)[edge.index as usize]) > Some(limit)
            });
        }
        self.set_operand(switch, 0, row.first());
        for index in 1..self.body.operands(switch).len() {
            let case = self.body[self.body.operands(switch)[index]].bits();
            self.body.operands_mut(switch)[index] = self.body.int(ty, case.wrapping_sub(addend));
        }
    }

    fn visit_indirect_branch(&mut self, branch: Inst) {
        let address = self.body[self.body[branch].first()].as_const().map(|address| &self.cx.constant(address).kind);
        if let Some(&ConstKind::BlockAddress { function, label }) = address
            && function == self.id
            && let Some(index) =
                self.body.succs(self.block).iter().position(|&to| self.body.address_label(to) == Some(label))
        {
            self.body.keep_only_edge(Edge::new(self.block, index));
        }
    }

    fn visit_invoke(&mut self, invoke: Inst) {
        let call = self.program.call(self.body, invoke);
        self.learn_from_call(invoke);
        self.note_effects(invoke);
        if control::may_drop_unwind_edge(self.program, self.personality, self.body, invoke).is_ok() {
            edits::invoke_to_call(self.cx, self.body, self.block);
            if call.has(Attr::NoReturn) {
                self.end_unreachable();
            }
        }
    }

    /// Removes each of these blocks that only its own dominator subtree still leads to, and then those behind it.
    fn remove_orphans(&mut self, mut suspects: SmallVec<[Block; 8]>) {
        let mut doomed = SmallVec::<[Block; 8]>::new();
        while let Some(suspect) = suspects.pop() {
            let is_orphan = || self.body.preds(suspect).iter().all(|edge| self.tree.dominates(suspect, edge.from));
            if self.body.is_removed(suspect) || self.progress[suspect.index()] == Progress::Open || !is_orphan() {
                continue;
            }
            doomed.push(suspect);
            while let Some(block) = doomed.pop() {
                if !self.body.is_removed(block) {
                    doomed.extend_from_slice(self.tree.children(block));
                    suspects.extend(
                        self.body.succs(block).iter().copied().filter(|&next| !self.tree.dominates(suspect, next)),
                    );
                    debug::remove_unreached(self.body, block);
                }
            }
        }
    }

    /// Leads the defaults that no value takes to `unreachable`. This adds blocks, so it waits for the walk's end.
    pub(super) fn close_exhaustive_switches(&mut self) {
        for block in std::mem::take(&mut self.exhaustive_switches) {
            if !self.body.is_removed(block) {
                let nowhere = self.body.add_block();
                self.body.append(nowhere, Row::new(Opcode::Unreachable, Type::VOID, &[]));
                self.body.redirect(Edge::new(block, 0), nowhere, &[]);
                self.outcome.changed = true;
            }
        }
    }
}
