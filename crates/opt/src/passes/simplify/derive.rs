//! The facts of a new value: from its operands, from attributes and metadata, and from the edges into its block.

use phinery_analysis::Facts;
use phinery_ir::{Align, Block, Edge, EntityRef, Flags, Inst, IntPredicate, Linkage, MdKind, Opcode, Row, Value};

use super::walk::Simplifier;

/// The default edge of a switch with more cases teaches nothing.
const MAX_EXCLUDED_CASES: usize = 8;

fn aligned(facts: Facts, align: Align) -> Facts {
    Facts::new(facts.zeros | (align.bytes() - 1), facts.ones, facts.range)
}

impl Simplifier<'_> {
    #[inline]
    pub(super) fn facts(&self, value: Value) -> Option<Facts> {
        self.known.of(self.body, value)
    }

    /// The facts of a pure operation's result, given those of its operands.
    #[inline]
    pub(super) fn transfer(&self, row: &Row, mut facts_of: impl FnMut(Value) -> Option<Facts>) -> Option<Facts> {
        let width = self.known.width(row.ty)?;
        let derived = match row.op {
            op if op.is_binary() => {
                Some(Facts::binary(op, row.flags, &facts_of(row.first())?, &facts_of(row.second())?))
            }
            Opcode::Trunc | Opcode::ZExt | Opcode::SExt => {
                facts_of(row.first()).map(|facts| facts.cast(row.op, row.flags, width))
            }
            Opcode::PtrToInt | Opcode::IntToPtr => facts_of(row.first()).filter(|facts| facts.width() == width),
            Opcode::ICmp => {
                let answer = facts_of(row.first())
                    .zip(facts_of(row.second()))
                    .and_then(|(a, b)| a.compare(row.int_predicate(), &b));
                answer.map(|answer| Facts::constant(1, answer.into()))
            }
            Opcode::Select => match facts_of(row.first())?.as_constant() {
                Some(truth) => facts_of(if truth != 0 { row.second() } else { row.third() }),
                None => Some(facts_of(row.second())?.or_else(&facts_of(row.third())?)),
            },
            Opcode::Gep if self.avoids_null(row) => {
                facts_of(self.body.operands_of(row)[0]).filter(|base| !base.may_be(0)).map(|_| Facts::non_zero(width))
            }
            Opcode::Call => match *self.body.operands_of(row) {
                [_, only] => facts_of(only).map(|facts| Facts::intrinsic(row.intrinsic(), width, &facts, &facts)),
                [_, a, b] => {
                    facts_of(a).zip(facts_of(b)).map(|(a, b)| Facts::intrinsic(row.intrinsic(), width, &a, &b))
                }
                _ => None,
            },
            _ => None,
        };
        Some(derived.unwrap_or(Facts::unknown(width)))
    }

    /// Does the step lead to null only from there? It does if it cannot wrap, or stays within an object.
    #[inline]
    fn avoids_null(&self, step: &Row) -> bool {
        !self.null_is_valid && step.flags.intersects(Flags::INBOUNDS | Flags::NUW)
    }

    /// `transfer` for a step of some bytes.
    #[inline]
    pub(super) fn address_facts(&self, step: &Row) -> Option<Facts> {
        let base = self.facts(step.first())?;
        let is_non_null = self.avoids_null(step) && !base.may_be(0);
        Some(if is_non_null { Facts::non_zero(base.width()) } else { Facts::unknown(base.width()) })
    }

    /// Adds the flags that are known to hold here, and returns the facts of the result.
    #[inline]
    pub(super) fn derive(&mut self, row: &mut Row) -> Option<Facts> {
        let width = self.known.width(row.ty)?;
        match row.op {
            op if op.is_binary() => {
                let left = self.facts(row.first())?;
                let right = self.facts(row.second())?;
                row.flags |= Facts::implied_flags(op, &left, &right);
                if op == Opcode::Sub && !self.body.is_constant(row.first()) && !self.body.is_constant(row.second()) {
                    return Some(self.derive_difference(row, left, right));
                }
                Some(Facts::binary(op, row.flags, &left, &right))
            }
            Opcode::Trunc | Opcode::ZExt => {
                let source = self.facts(row.first());
                row.flags |= source.map_or(Flags::NONE, |source| source.implied_cast_flags(row.op, width));
                Some(source.map_or(Facts::unknown(width), |source| source.cast(row.op, row.flags, width)))
            }
            Opcode::ICmp => {
                let answer = self.known.decide(self.body, row.int_predicate(), row.first(), row.second());
                Some(answer.map_or(Facts::unknown(1), |answer| Facts::constant(1, answer.into())))
            }
            // An `undef` could pass the test as one number and be chosen as another.
            Opcode::Select if self.is_defined(row.first()) => {
                let if_true = self.facts_if(row.first(), true, row.second())?;
                Some(if_true.or_else(&self.facts_if(row.first(), false, row.third())?))
            }
            _ => self.transfer(row, |operand| self.facts(operand)),
        }
    }

    fn derive_difference(&self, row: &mut Row, left: Facts, right: Facts) -> Facts {
        let proves = |predicate| self.known.proves(self.body, predicate, row.first(), row.second(), 1);
        let is_ordered = proves(IntPredicate::Uge);
        let is_above = proves(IntPredicate::Ugt);
        let is_signed_ordered = right.is_non_negative() && proves(IntPredicate::Sge);
        row.flags.set(Flags::NUW, row.flags.contains(Flags::NUW) || is_ordered || is_signed_ordered);
        let facts = Facts::binary(Opcode::Sub, row.flags, &left, &right);
        if is_above { facts.and_also(&Facts::non_zero(facts.width())) } else { facts }
    }

    /// The facts of one arm of a select, which matter only when it is chosen.
    pub(super) fn facts_if(&mut self, condition: Value, truth: bool, arm: Value) -> Option<Facts> {
        if self.body.is_constant(arm) {
            return self.facts(arm);
        }
        let mark = self.known.mark();
        let row = self.body[arm];
        self.known.assume(self.body, condition, truth);
        let mut facts = self.facts(arm);
        if row.op == Opcode::ICmp
            && let Some(answer) = self.known.decide(self.body, row.int_predicate(), row.first(), row.second())
        {
            facts = Some(Facts::constant(1, answer.into()));
        } else if row.op.is_binary() || row.op.is_cast() {
            facts = facts
                .zip(self.transfer(&row, |operand| self.facts(operand)))
                .map(|(known, anew)| known.and_also(&anew));
        }
        self.known.undo_to(mark);
        facts
    }

    /// What attributes and metadata say of an argument, a load or a call.
    #[inline]
    pub(super) fn stated_facts(&self, value: impl Into<Value> + Copy) -> Option<Facts> {
        let width = self.known.width(self.body.ty(value))?;
        Some(phinery_analysis::stated_facts(self.program, self.attrs, self.body, value.into(), width))
    }

    /// Gives the arguments and the addresses of globals their facts.
    pub(super) fn define_leaves(&mut self) {
        for value in self.body.args().chain(self.body.leaves()).filter(|value| self.uses[value.index()] > 0) {
            let row = &self.body[value];
            let facts = match (row.as_arg(), row.as_global()) {
                (Some(_), _) => self.stated_facts(value),
                (_, Some(id)) => {
                    let global = self.program.module.global(id);
                    let is_object = global.as_variable().is_some() || global.as_function().is_some();
                    let is_there = is_object
                        && global.linkage != Linkage::ExternWeak
                        && global.attachment(MdKind::ABSOLUTE_SYMBOL).is_none();
                    self.known.width(row.ty).filter(|_| is_there && !self.null_is_valid).map(Facts::non_zero)
                }
                _ => None,
            };
            facts.into_iter().for_each(|facts| self.known.define(value, facts));
        }
    }

    pub(super) fn define_slot(&mut self, alloca: Inst) {
        if let Some(width) = self.known.width(self.body.ty(alloca)).filter(|_| !self.null_is_valid) {
            self.known.define(alloca.value(), aligned(Facts::non_zero(width), self.body[alloca].stack_slot().align));
        }
    }

    /// Learns what taking `edge` shows.
    pub(super) fn assume_edge(&mut self, edge: Edge) {
        let terminator = self.body.terminator(edge.from);
        let operands = self.body.operands(terminator);
        match self.body.op(terminator) {
            Opcode::Branch => self.known.assume(self.body, operands[0], edge.index == 0),
            Opcode::Switch if edge.index > 0 => {
                if let Some(case) = self.facts(operands[edge.index as usize]) {
                    self.known.learn(self.body, operands[0], case);
                }
            }
            Opcode::Switch if operands.len() <= MAX_EXCLUDED_CASES + 1 => {
                let Some(mut facts) = self.facts(operands[0]) else { return };
                // Cases that are next to each other come off the range's end one after another.
                for _ in 1..operands.len() {
                    let excluded = operands[1..].iter().filter_map(|&case| self.known.of(self.body, case));
                    let narrowed = excluded.fold(facts, |facts, case| facts.given(IntPredicate::Ne, &case));
                    if std::mem::replace(&mut facts, narrowed) == narrowed {
                        break;
                    }
                }
                self.known.learn(self.body, operands[0], facts);
                operands[1..].iter().for_each(|&case| self.known.relate(operands[0], IntPredicate::Ne, case));
            }
            _ => {}
        }
    }

    /// Learns what all the edges into `block` show.
    pub(super) fn assume_entry(&mut self, block: Block) {
        match *self.body.preds(block) {
            [edge] => self.assume_edge(edge),
            ref edges @ [first, ..] if edges.iter().all(|edge| edge.from == first.from && edge.index > 0) => {
                let operands = self.body.operands(self.body.terminator(first.from));
                if self.body.op(self.body.terminator(first.from)) == Opcode::Switch
                    && let Some(Some(cases)) = edges
                        .iter()
                        .map(|edge| self.facts(operands[edge.index as usize]))
                        .reduce(|all, case| Some(all?.or_else(&case?)))
                {
                    self.known.learn(self.body, operands[0], cases);
                }
            }
            _ => {}
        }
    }

    /// The facts of a phi in a loop's header, which starts with `start` and receives `next` from the loop.
    pub(super) fn induction_facts(&self, phi: Inst, start: Facts, next: Value) -> Option<Facts> {
        let row = &self.body[next];
        let any = start.range.widened();
        if next == phi.value() {
            return Some(start);
        }
        let operands = self.body.operands_of(row);
        if row.op.is_constant() {
            return self.known.everywhere(self.body, next).map(|constant| constant.or_else(&start));
        }
        if operands.len() != 2 || self.body.resolve(operands[0]) != phi.value() {
            return None;
        }
        let step = self.body.as_signed(self.body.resolve(operands[1]));
        let signed = |low: i64, high: i64| any.between(low as u64, high as u64);
        let least = any.sign_bit() as i64;
        let most = (any.mask() >> 1) as i64;
        let range = match row.op {
            Opcode::Gep if self.avoids_null(row) && !start.may_be(0) => any.between(1, u64::MAX),
            Opcode::Add if row.flags.contains(Flags::NSW) && step? > 0 => signed(start.range.smin(), most),
            Opcode::Add if row.flags.contains(Flags::NUW) => any.between(start.range.umin(), u64::MAX),
            Opcode::Add if row.flags.contains(Flags::NSW) => signed(least, start.range.smax()),
            Opcode::Sub if row.flags.contains(Flags::NUW) => any.between(0, start.range.umax()),
            Opcode::LShr | Opcode::UDiv | Opcode::And => any.between(0, start.range.umax()),
            _ => any,
        };
        let low_zeros =
            step.filter(|_| row.op == Opcode::Add).map_or(0, |step| step.trailing_zeros().min(start.trailing_zeros()));
        Some(Facts::new(!u64::MAX.checked_shl(low_zeros).unwrap_or(0), 0, range))
    }
}
