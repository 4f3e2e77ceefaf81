//! Gives a value its expression.
//!
//! A value that a loop defines is unknown outside that loop, so an expression mentions only the loops around it.

mod operation;
mod recurrence;

use phinery_analysis::Facts;
use phinery_ir::{Block, EntityRef, Flags, Inst, Intrinsic, Opcode, Row, Value, hash_of};
use smallvec::SmallVec;

use self::operation::build_operation;
use crate::Evolution;
use crate::expr::{Expr, Exprs};

/// An expression that would be larger as a tree is an unknown value instead.
const MAX_SIZE: u32 = 96;

impl<'a> Evolution<'a, '_> {
    /// The width of the expressions for values of this one's type, if it can have any.
    pub fn width_of(&self, value: Value) -> Option<u32> {
        let layout = &self.program.cx().layout;
        let ty = self.body.ty(value);
        let is_number =
            |&space: &u32| !layout.is_non_integral(space) && layout.pointer_width(space) == layout.index_width(space);
        let width = ty.int_width().or(ty.address_space().filter(is_number).map(|space| layout.pointer_width(space)));
        width.filter(|&width| width <= Exprs::MAX_WIDTH)
    }

    /// The expression of a value where it is defined.
    #[inline]
    pub fn of(&mut self, value: Value) -> Option<Expr> {
        self.values[value].expand().or_else(|| self.translate(value))
    }

    /// Gives the value and all that it needs their expressions, without recursion.
    fn translate(&mut self, value: Value) -> Option<Expr> {
        self.width_of(value)?;
        if self.values.is_empty() {
            self.values.resize(self.body.value_bound());
        }
        // Each value, and whether its inputs are above it already.
        let mut pending = SmallVec::<[(Value, bool); 16]>::from_slice(&[(value, false)]);
        while let Some((top, is_ready)) = pending.pop() {
            if self.values[top].is_some() {
                continue;
            }
            if is_ready {
                let built = self.build(top).filter(|&expr| self.exprs.size(expr) <= MAX_SIZE);
                self.values[top] = built.unwrap_or_else(|| self.unknown(top)).into();
            } else {
                pending.push((top, true));
                pending.extend(self.inputs(top).into_iter().map(|input| (input, false)));
            }
        }
        self.values[value].expand()
    }

    /// Answers from now on as if `value` were `early`, which is in no block yet but will be at the end of `home`.
    pub fn suppose(&mut self, value: Value, early: Value, home: Block) {
        if let Some(width) = self.width_of(value) {
            let identity = self.identity(value);
            let facts = (width <= Facts::MAX_WIDTH).then(|| Facts::unknown(width));
            self.values[value] = self.exprs.unknown(early, Some(home), width, facts, !identity).into();
        }
    }

    /// The expression of a value as seen from a block.
    pub fn of_in(&mut self, value: Value, block: Block) -> Option<Expr> {
        if self.is_left_behind(value, block) {
            self.width_of(value).map(|_| self.unknown(value))
        } else {
            self.of(value)
        }
    }

    /// Is the value defined in a loop that `block` is outside?
    fn is_left_behind(&self, value: Value, block: Block) -> bool {
        self.body
            .home(value)
            .and_then(|home| self.forest.innermost(home))
            .is_some_and(|id| !self.forest.contains(id, block))
    }

    pub(crate) fn unknown(&mut self, value: Value) -> Expr {
        let body = self.body;
        let width = self.width_of(value).unwrap_or(1);
        let facts = (width <= Facts::MAX_WIDTH).then(|| self.local_facts(value, width));
        let identity = self.identity(value);
        self.exprs.unknown(value, body.home(value), width, facts, identity)
    }

    /// Debug records make rows for constants, so only a place in a block is the same with and without them.
    fn identity(&mut self, value: Value) -> u64 {
        let body = self.body;
        if let Some(home) = body.home(value) {
            return (home.index() as u64 + 1) << 32 | u64::from(self.position(value, home));
        }
        if let Some(position) = body[value].as_arg() {
            return position as u64 + 1;
        }
        body[value].as_global().map_or(0, |id| hash_of(self.program.module.name(id)) | 1 << 63)
    }

    fn position(&mut self, value: Value, home: Block) -> u32 {
        self.positions.resize(self.body.value_bound(), 0);
        if self.positions[value.index()] == 0 {
            self.body.insts(home).iter().zip(1..).for_each(|(inst, position)| self.positions[inst.index()] = position);
        }
        self.positions[value.index()]
    }

    /// What an unknown value's own instruction and attributes say of it.
    fn local_facts(&self, value: Value, width: u32) -> Facts {
        let row = &self.body[value];
        let any = Facts::unknown(width);
        match row.op {
            Opcode::And | Opcode::Or | Opcode::AShr | Opcode::SRem | Opcode::SDiv
                if let Some(bits) = self.body.as_int(row.second()) =>
            {
                Facts::binary(row.op, Flags::NONE, &any, &Facts::constant(width, bits as u64))
            }
            Opcode::Shl if self.body.as_int(row.first()) == Some(1) => {
                Facts::in_range(any.range.between(1, any.range.sign_bit()))
            }
            _ => phinery_analysis::stated_facts(self.program, self.attrs, self.body, value, width),
        }
    }

    /// The values whose expressions `build` needs.
    fn inputs(&self, value: Value) -> SmallVec<[Value; 4]> {
        let Some(inst) = self.body.as_inst(value).filter(|&inst| self.tree.is_reachable(self.body.block_of(inst)))
        else {
            return SmallVec::new();
        };
        let row = &self.body[inst];
        let block = self.body.block_of(inst);
        let mut inputs: SmallVec<[Value; 4]> = match row.op {
            Opcode::Phi => match self.induction(inst, true) {
                Some(induction) => {
                    induction.addends.iter().map(|&(_, addend)| addend).chain([induction.start]).collect()
                }
                None => {
                    self.body.operands(inst).iter().copied().filter(|_| self.body.preds(block).len() == 1).collect()
                }
            },
            Opcode::ExtractValue => {
                self.checked_operation(row).map_or(SmallVec::new(), |(_, operands)| operands.into())
            }
            op if op.is_pure() && op != Opcode::Freeze || row.intrinsic().is_pure() => self.body.operands(inst).into(),
            _ => SmallVec::new(),
        };
        inputs.retain(|&mut input| self.width_of(input).is_some() && !self.is_left_behind(input, block));
        inputs
    }

    /// The operation and the operands of the `with.overflow` intrinsic whose result `row` takes a member of.
    pub(crate) fn checked_operation(&self, row: &Row) -> Option<(Opcode, &'a [Value])> {
        let call = &self.body[row.first()];
        let op = match call.intrinsic() {
            Intrinsic::UAddOverflow | Intrinsic::SAddOverflow => Opcode::Add,
            Intrinsic::USubOverflow | Intrinsic::SSubOverflow => Opcode::Sub,
            Intrinsic::UMulOverflow | Intrinsic::SMulOverflow => Opcode::Mul,
            _ => return None,
        };
        Some((op, self.body.operands_of(call).get(1..3)?))
    }

    fn build(&mut self, value: Value) -> Option<Expr> {
        let body = self.body;
        let width = self.width_of(value)?;
        let row = &body[value];
        if let Some(bits) = row.as_int().or((row.op == Opcode::Null).then_some(0)) {
            return Some(self.exprs.constant(width, bits));
        }
        let inst = body.as_inst(value).filter(|&inst| self.tree.is_reachable(body.block_of(inst)))?;
        let block = body.block_of(inst);
        if row.op == Opcode::Phi {
            let operands = body.operands(inst);
            return if let [only] = *operands { self.of_in(only, block) } else { self.build_recurrence(inst, width) };
        }
        let operands = self.arithmetic_operands(inst)?;
        let args =
            operands.iter().map(|&operand| self.of_in(operand, block)).collect::<Option<SmallVec<[Expr; 3]>>>()?;
        self.apply(inst, &args)
    }

    /// What an instruction is a function of, if it is one.
    pub(crate) fn arithmetic_operands(&self, inst: Inst) -> Option<&'a [Value]> {
        let row = &self.body[inst];
        let operands = self.body.operands(inst);
        match row.op {
            Opcode::Call if row.intrinsic().is_pure() => Some(&operands[1..]),
            Opcode::ExtractValue => Some(self.checked_operation(row)?.1),
            // Where its operand is poison, a `freeze` is neither poison nor equal to the operand's expression.
            op if op.is_pure() && op != Opcode::Freeze => Some(operands),
            _ => None,
        }
    }

    /// The expression of an instruction, given those of its arithmetic operands.
    pub(crate) fn apply(&mut self, inst: Inst, args: &[Expr]) -> Option<Expr> {
        let body = self.body;
        let row = &body[inst];
        let width = self.width_of(inst.value())?;
        match row.op {
            Opcode::Gep => self.build_address(row, args, width),
            Opcode::ExtractValue if row.single_index() == Some(0) => {
                Some(self.exprs.flagged(self.checked_operation(row)?.0, Flags::NONE, args[0], args[1]))
            }
            Opcode::ExtractValue => {
                self.build_overflow(body[row.first()].intrinsic(), self.checked_operation(row)?.0, args[0], args[1])
            }
            _ => build_operation(&mut self.exprs, row, args, width),
        }
    }
}
