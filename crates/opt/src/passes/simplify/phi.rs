//! Phis: their facts, gathered edge by edge, and those that are one value or equal to another.

use phinery_analysis::Facts;
use phinery_ir::{Block, Edge, EntityRef, Inst, Opcode, Type, Value, hash_of};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::walk::{Mode, Progress, Simplifier};

/// A block with more phis finds equal ones by hashing.
const MAX_PAIRWISE_PHIS: usize = 8;
/// The most phis that are searched for a single value behind them all.
const MAX_WEB: usize = 12;

impl Simplifier<'_> {
    /// Visits the first `count` entries of the current block.
    pub(super) fn visit_phis(&mut self, count: usize) {
        let mut by_inputs = FxHashMap::<u64, Inst>::default();
        for position in 0..count {
            let phi = self.body.insts(self.block)[position];
            self.insts.push(phi);
            if self.body.op(phi) != Opcode::Phi {
                continue;
            }
            self.body.resolve_operands(phi);
            let facts = self.phi_facts(phi);
            if let Some(facts) = facts {
                self.known.define(phi.value(), facts);
            }
            if self.mode.only_annotates() {
                continue;
            }
            if let Some(value) =
                self.only_input(phi).or_else(|| self.constant_of(Opcode::Phi, self.body.ty(phi), facts))
            {
                self.replace(phi, value);
                continue;
            }
            let is_twin = |other: &Inst| self.body.op(*other) == Opcode::Phi && self.are_twins(phi, *other);
            let twin = match count <= MAX_PAIRWISE_PHIS {
                true => self.insts[..position].iter().copied().find(is_twin),
                false => Some(*by_inputs.entry(hash_of(self.body.operands(phi))).or_insert(phi)).filter(is_twin),
            };
            if let Some(twin) = twin.filter(|&twin| twin != phi) {
                self.stand_in(twin, self.body[phi].flags, self.body.attachments(phi), facts);
                self.replace(phi, twin.value());
            }
        }
    }

    fn are_twins(&self, a: Inst, b: Inst) -> bool {
        let same = |(&x, &y): (&Value, &Value)| x == y || (x, y) == (a.value(), b.value());
        self.body.ty(a) == self.body.ty(b) && self.body.operands(a).iter().zip(self.body.operands(b)).all(same)
    }

    /// The one value that reaches a phi, directly or through phis that lie further on in a loop.
    fn only_input(&self, phi: Inst) -> Option<Value> {
        let mut web = SmallVec::<[Inst; MAX_WEB]>::from_slice(&[phi]);
        let mut next = 0;
        let mut only = None;
        let mut undef = None;
        while let Some(&member) = web.get(next) {
            next += 1;
            for &input in self.body.operands(member) {
                let input = self.body.resolve(input);
                match self.body.as_inst(input) {
                    _ if only == Some(input) || self.body.op(input) == Opcode::Poison => {}
                    _ if self.body.op(input) == Opcode::Undef => undef = Some(input),
                    Some(inner) if web.contains(&inner) => {}
                    Some(inner)
                        if self.body.op(inner) == Opcode::Phi
                            && !self.is_visited(self.body.block_of(inner))
                            && web.len() < MAX_WEB =>
                    {
                        web.push(inner);
                    }
                    _ if only.is_none() => only = Some(input),
                    _ => return None,
                }
            }
        }
        let Some(only) = only else {
            let is_poison = |&input: &Value| self.body.op(input) == Opcode::Poison;
            return undef.or(self.body.operands(phi).iter().copied().find(is_poison));
        };
        // The result of an `invoke` exists only along its normal edge, and poison may not stand for `undef`.
        let is_everywhere = || self.body.operands(phi).iter().all(|&input| input == only);
        let is_a_result = self.body.as_inst(only).is_some_and(|inst| self.body.op(inst).is_terminator());
        (self.is_available(only) && (!is_a_result || is_everywhere()) && (undef.is_none() || self.is_defined(only)))
            .then_some(only)
    }

    pub(super) fn is_visited(&self, block: Block) -> bool {
        self.progress[block.index()] != Progress::Unvisited
    }

    /// Joins what `leave_along_edges` has gathered with what is known of the edges that the walk has yet to take.
    fn phi_facts(&self, phi: Inst) -> Option<Facts> {
        let start = self.known.gathered(phi.value())?;
        let inputs = self.body.preds(self.block).iter().zip(self.body.operands(phi));
        let mut later = inputs.filter(|(edge, _)| !self.is_visited(edge.from)).map(|(_, &input)| input);
        let all = match later.next() {
            None => Some(start),
            Some(next) if later.all(|other| other == next) => self.induction_facts(phi, start, next),
            Some(_) => None,
        };
        Some(all.unwrap_or(Facts::unknown(start.width())))
    }

    /// Gives the phis of the successors what is known on each edge.
    pub(super) fn leave_along_edges(&mut self) {
        for edge in self.body.out_edges(self.block) {
            let target = self.body.target(edge);
            let has_phis = !self.is_visited(target) && self.body.phis(target).next().is_some();
            let may_thread = self.mode == Mode::FindThreads && target != self.block && self.is_worth_threading(target);
            if !has_phis && !may_thread {
                continue;
            }
            let mark = self.known.mark();
            self.assume_edge(edge);
            if has_phis {
                self.gather_inputs(edge, target);
            }
            if may_thread {
                self.find_thread(edge);
            }
            self.known.undo_to(mark);
        }
    }

    fn gather_inputs(&mut self, edge: Edge, target: Block) {
        let index = self.body.pred_index(edge);
        for position in 0..self.body.phi_prefix(target) {
            let phi = self.body.insts(target)[position];
            if self.body.op(phi) != Opcode::Phi {
                continue;
            }
            let input = self.body.incoming(phi, edge);
            if self.body.op(input) == Opcode::Poison {
                continue;
            }
            if self.body.ty(phi) == Type::I1 && !self.mode.only_annotates() {
                self.note_agreement(phi, edge);
            }
            let Some(facts) = self.facts(input) else { continue };
            self.known.gather(phi.value(), facts);
            // In `phi [0, x is 0], [x, ...]` the constant hides that the phi is `x`.
            if let &[a, b] = self.body.operands(phi)
                && self.body.is_constant(input)
                && !self.mode.only_annotates()
                && self.body.preds(target)[1 - index].from != edge.from
            {
                let other = self.body.resolve(if index == 0 { b } else { a });
                let is_equal = facts.as_constant().is_some() && self.known.known_number(other) == facts.as_constant();
                if is_equal
                    && self.is_available(other)
                    && self.body.home(other) != Some(target)
                    && !self.body.op(other).is_terminator()
                {
                    self.set_operand(phi, index, other);
                }
            }
        }
    }
}
