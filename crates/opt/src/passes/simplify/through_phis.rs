//! Moves operations through phis: up to the inputs where they fold there, and down where the inputs all end in one.

use phinery_ir::{Attachments, Edge, Flags, Inst, Opcode, Row, Type, Value};
use smallvec::SmallVec;

use super::walk::Simplifier;

/// Operations move through phis of at most this many inputs.
const MAX_INPUTS: usize = 64;

type Inputs = SmallVec<[Value; 8]>;

impl Simplifier<'_> {
    /// A phi beside `sibling`, which is new unless one there has these inputs.
    fn add_phi(&mut self, sibling: Inst, ty: Type, inputs: &[Value]) -> Value {
        let block = self.body.block_of(sibling);
        let is_same = |&phi: &Inst| self.body.ty(phi) == ty && self.body.operands(phi) == inputs;
        let mut nearby = self.body.phis(block).chain(
            self.insts.iter().copied().take_while(|&inst| block == self.block && self.body.op(inst) == Opcode::Phi),
        );
        let same = nearby.by_ref().take(MAX_INPUTS).find(is_same);
        drop(nearby);
        let each = inputs.iter().map(|&input| self.known.everywhere(self.body, input));
        let facts = each.reduce(|all, own| Some(all?.or_else(&own?))).flatten();
        if let Some(same) = same {
            // It may have flags, or facts from those that a step further on in its loop has since lost.
            self.stand_in(same, Flags::NONE, Attachments::EMPTY, facts);
            return same.value();
        }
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
        facts.into_iter().for_each(|facts| self.known.define(phi.value(), facts));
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
