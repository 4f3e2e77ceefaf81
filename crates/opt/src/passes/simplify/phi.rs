//! Phis: their facts, gathered edge by edge, and the operations that can move up through them.

use phinery_analysis::Facts;
use phinery_ir::{Block, Edge, EntityRef, Inst, Opcode, Row, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::walk::{Mode, Progress, Simplifier};

/// Operations move through phis of at most this many inputs.
const MAX_INPUTS: usize = 64;
/// A block with more phis finds equal ones by hashing.
const MAX_PAIRWISE_PHIS: usize = 8;
/// The most phis that are searched for a single value behind them all.
const MAX_WEB: usize = 12;

type Inputs = SmallVec<[Value; 8]>;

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
                false => {
                    Some(*by_inputs.entry(phinery_ir::hash_of(self.body.operands(phi))).or_insert(phi)).filter(is_twin)
                }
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
        let mut has_undef = None;
        while let Some(&member) = web.get(next) {
            next += 1;
            for &input in self.body.operands(member) {
                let input = self.body.resolve(input);
                match self.body.as_inst(input) {
                    _ if only == Some(input) || self.body.op(input) == Opcode::Poison => {}
                    _ if self.body.op(input) == Opcode::Undef => has_undef = Some(input),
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
            return has_undef.or(self
                .body
                .operands(phi)
                .iter()
                .copied()
                .find(|&input| self.body.op(input) == Opcode::Poison));
        };
        let is_everywhere = || self.body.operands(phi).iter().all(|&input| input == only);
        let is_a_result = self.body.as_inst(only).is_some_and(|inst| self.body.op(inst).is_terminator());
        (self.is_available(only) && (!is_a_result || is_everywhere()) && (has_undef.is_none() || self.is_defined(only)))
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

    /// A new phi beside `sibling`.
    fn add_phi(&mut self, sibling: Inst, ty: Type, inputs: &[Value]) -> Value {
        let block = self.body.block_of(sibling);
        let is_same = |&phi: &Inst| self.body.ty(phi) == ty && self.body.operands(phi) == inputs;
        let mut nearby = self.body.phis(block).chain(
            self.insts.iter().copied().take_while(|&inst| block == self.block && self.body.op(inst) == Opcode::Phi),
        );
        if let Some(same) = nearby.by_ref().take(MAX_INPUTS).find(is_same) {
            return same.value();
        }
        drop(nearby);
        let phi = if block == self.block {
            let row = self.body.with_operands(Row::new(Opcode::Phi, ty, &[]), inputs);
            let phi = self.body.append(block, row);
            self.insts.insert(0, phi);
            self.has_new_insts = true;
            phi
        } else {
            self.body.insert_phi(block, ty, inputs)
        };
        inputs.iter().for_each(|&input| *self.use_count(input) += 1);
        let facts = inputs
            .iter()
            .map(|&input| self.known.everywhere(self.body, input))
            .reduce(|all, each| Some(all?.or_else(&each?)));
        facts.flatten().into_iter().for_each(|facts| self.known.define(phi.value(), facts));
        self.outcome.changed = true;
        phi.value()
    }

    /// An operation on a phi of constants, with no other variable operand, is a phi of constants.
    #[inline]
    pub(super) fn fold_into_phi(&mut self, row: &Row) -> Option<Value> {
        let (&source, rest) = row.inline_operands()?.split_first()?;
        let phi = self.body.as_inst(source).filter(|&phi| self.body.op(phi) == Opcode::Phi)?;
        let is_constant = |&value: &Value| self.body.is_constant(value);
        let inputs = self.body.operands(phi);
        let is_cheap =
            self.has_one_use(source) && !row.op.is_division() && row.op != Opcode::Freeze && inputs.len() <= MAX_INPUTS;
        if !is_cheap || !rest.iter().all(is_constant) || !inputs.iter().all(is_constant) {
            return None;
        }
        let inputs = Inputs::from_slice(inputs);
        let fold = |input| {
            let mut copy = *row;
            copy.inline_operands_mut()?[0] = input;
            phinery_semantics::fold(self.program.module, self.body, &copy)
        };
        let folded = inputs.into_iter().map(fold).collect::<Option<Inputs>>()?;
        Some(self.add_phi(phi, row.ty, &folded))
    }

    /// Where all the inputs of a phi come from one kind of operation that hides something, does that after the phi.
    pub(super) fn postpone_operations(&mut self, count: usize) {
        for position in 0..count {
            let phi = self.body.insts(self.block)[position];
            if !self.agreements.is_empty()
                && let Some(test) = self.agreed_test(phi)
                && self.body.op(phi) == Opcode::Phi
                && !self.body.op(self.body.leader(self.block)).is_pad()
            {
                self.current = phi;
                let result = self.emit(test);
                self.replace(phi, result);
            }
            if self.body.op(phi) == Opcode::Phi
                && let Some((mut operation, sources)) = self.widened_truths(phi).or_else(|| self.exception_members(phi))
                && !self.body.op(self.body.leader(self.block)).is_pad()
            {
                self.current = phi;
                let source = self.add_phi(phi, self.body.ty(sources[0]), &sources);
                operation.inline_operands_mut().into_iter().for_each(|operands| operands[0] = source);
                let result = self.emit(operation);
                self.replace(phi, result);
            }
        }
    }

    /// Front ends keep a truth value in a wider number, where no branch on it is seen as such.
    /// If each input of a phi is one: the widening, and the values.
    fn widened_truths(&mut self, phi: Inst) -> Option<(Row, Inputs)> {
        let body = &mut *self.body;
        let is_widened = |input: Value| body.op(input) == Opcode::ZExt && body.ty(body[input].first()) == Type::I1;
        let is_truth = |&input: &Value| is_widened(input) || body.as_int(input).is_some_and(|number| number <= 1);
        let inputs = Some(body.operands(phi)).filter(|inputs| inputs.iter().all(is_truth))?;
        let some = body[inputs.iter().copied().find(|&input| is_widened(input))?].first();
        let widening = Row::new(Opcode::ZExt, body.ty(phi), &[some]);
        let mut truths = Inputs::from_slice(inputs);
        for truth in &mut truths {
            *truth = match body.as_int(*truth) {
                Some(number) => body.int(Type::I1, number),
                None => body.resolve(body[*truth].first()),
            };
        }
        Some((widening, truths))
    }

    /// Front ends take an exception apart, and put it together to resume. Only once the parts meet again does a cleanup
    /// show that it does nothing. If each input of a phi is the same member: one of the inputs, and the exceptions.
    fn exception_members(&self, phi: Inst) -> Option<(Row, Inputs)> {
        let inputs = self.exception_type.map(|_| self.body.operands(phi))?;
        let first = Some(self.body[*inputs.first()?]).filter(|first| first.op == Opcode::ExtractValue)?;
        let whole = |&input: &Value| {
            let whole = self.body[input].same_operation(&first).then(|| self.body.resolve(self.body[input].first()))?;
            (Some(self.body.ty(whole)) == self.exception_type).then_some(whole)
        };
        Some((first, inputs.iter().map(whole).collect::<Option<_>>()?))
    }

    /// A member of a phi of aggregates that are put together on the way to it is a phi of members.
    pub(super) fn member_of_phi(&mut self, phi: Inst, extraction: &Row) -> Option<Value> {
        let block = self.body.block_of(phi);
        let index = extraction.single_index()?;
        let inputs = Inputs::from_slice(self.body.operands(phi));
        let members: SmallVec<[_; 8]> = inputs.iter().map(|&input| self.find_member(input, index)).collect();
        let is_extractable = |(member, edge): (&Result<Value, Value>, &Edge)| match *member {
            Ok(_) => true,
            Err(holder) => {
                let end = self.body.terminator(edge.from);
                let is_single = self.body.succs(edge.from).iter().filter(|&&to| to == block).count() == 1;
                edge.from != self.block && is_single && holder != end.value() && !self.body.op(end).is_pad()
            }
        };
        let is_gain = members.iter().any(Result::is_ok)
            || Some(self.body.ty(phi)) != self.exception_type
                && inputs.iter().any(|&input| {
                    self.body.op(self.body.resolve(input)) == Opcode::Phi
                        && input != phi.value()
                        && self.body.preds(block).iter().all(|edge| self.is_visited(edge.from))
                });
        if inputs.len() > MAX_INPUTS || !is_gain || !members.iter().zip(self.body.preds(block)).all(is_extractable) {
            return None;
        }
        let mut inputs = Inputs::new();
        for (position, member) in members.into_iter().enumerate() {
            inputs.push(member.unwrap_or_else(|holder| {
                let mut row = *extraction;
                row.inline_operands_mut().into_iter().for_each(|operands| operands[0] = holder);
                *self.use_count(holder) += 1;
                self.body.insert_before_terminator(self.body.preds(block)[position].from, row).value()
            }));
        }
        Some(self.add_phi(phi, extraction.ty, &inputs))
    }
}
