//! Conditions: how each sets the flags, and the instructions that read them.

use phinery_x86::{self as x86, Cond, Reg, Size, Traits};

use super::Selector;
use super::flags::{Operand, Test};
use crate::low::{Op, Ty, Value, above};
use crate::machine::Kind;

impl Selector<'_> {
    #[inline]
    pub fn operand(&self, value: Value, size: Size) -> Operand {
        self.immediate(value, size).map_or(Operand::Value(value), Operand::Immediate)
    }

    pub fn branch_condition(&mut self, value: Value) -> Cond {
        let node = &self.low[value];
        // A constrained comparison may wait for the branch only if nothing comes between.
        let nodes = &self.low[self.block].nodes;
        let is_just_before = node.is_strict
            && node.is_condition()
            && self.has_one_use(value)
            && nodes.len() > 1
            && nodes[nodes.len() - 2] == value;
        let cond = if is_just_before {
            self.taken = value;
            self.test_condition(value, true)
        } else {
            self.condition(value, true)
        };
        self.share_flags_with_successors();
        cond
    }

    /// Sets the flags, and gives the condition under which bit 0 of `value` is set. Loads may be taken in only if this is
    /// the one place where it is tested.
    pub fn condition(&mut self, value: Value, is_only_test: bool) -> Cond {
        let node = &self.low[value];
        let is_only_test = is_only_test && self.has_one_use(value);
        if node.is_condition() && !node.is_strict {
            return self.test_condition(value, is_only_test);
        }
        if node.op == Op::Xor && self.low.constant(node.args[1]) == Some(1) && is_only_test {
            return self.condition(node.args[0], true).inverse();
        }
        self.test(Test::Bits(Size::Byte, value, Operand::Immediate(1)), Cond::Ne, true)
    }

    fn test_condition(&mut self, value: Value, may_fold: bool) -> Cond {
        let node = &self.low[value];
        let [left, right, third, _] = node.args;
        let cond = match node.op {
            Op::Flags(x86::Op::Bt, size, cond) => self.test(Test::Bit(size, left, Operand::Value(right)), cond, false),
            Op::Flags(op, size, cond) => self.test(Test::Instruction(op, size, [left, right, third]), cond, may_fold),
            Op::Compare(cond, size) => {
                let (test, cond) = self.comparison(cond, size, left, right, may_fold);
                self.test(test, cond, may_fold)
            }
            _ => unreachable!("a condition"),
        };
        if node.is_strict {
            self.keep_test_apart();
        }
        cond
    }

    fn comparison(&self, cond: Cond, size: Size, left: Value, right: Value, may_fold: bool) -> (Test, Cond) {
        let right = self.operand(right, size);
        let against_zero = match (cond, right) {
            (Cond::L, Operand::Immediate(0)) | (Cond::Le, Operand::Immediate(-1)) => Cond::S,
            (Cond::Ge, Operand::Immediate(0)) | (Cond::G, Operand::Immediate(-1)) => Cond::Ns,
            (Cond::L, Operand::Immediate(1)) => Cond::Le,
            (Cond::Ge, Operand::Immediate(1)) => Cond::G,
            (_, Operand::Immediate(0)) => cond,
            _ => return (Test::Difference(size, left, right), cond),
        };
        let and = self
            .own(left, Op::And)
            .filter(|and| may_fold && (and.ty.size() >= size || matches!(cond, Cond::E | Cond::Ne)));
        let Some(and) = and else { return (Test::Difference(size, left, Operand::Immediate(0)), against_zero) };
        let size = size.min(and.ty.size());
        if matches!(cond, Cond::E | Cond::Ne)
            && let Some(test) = self.single_bit(and.args[0], and.args[1], size)
        {
            return (test, if cond == Cond::E { Cond::Ae } else { Cond::B });
        }
        // A mask that fits a byte has a shorter encoding. That changes the sign flag, so only equality may use it.
        let size = match self.low.constant(and.args[1]) {
            Some(mask) if mask & !above(size.bits()) < 0x100 && matches!(cond, Cond::E | Cond::Ne) => Size::Byte,
            _ => size,
        };
        (Test::Bits(size, and.args[0], self.operand(and.args[1], size)), against_zero)
    }

    /// The test of an `and` that picks one bit, where `test` has no immediate for it.
    fn single_bit(&self, left: Value, right: Value, size: Size) -> Option<Test> {
        let is_one = |value| self.low.constant(value) == Some(1);
        if let Some(mask) =
            self.low.constant(right).filter(|mask| mask.is_power_of_two() && mask >> 31 != 0 && size == Size::Qword)
        {
            return Some(Test::Bit(size, left, Operand::Immediate(mask.ilog2().into())));
        }
        if let Some(shift) =
            self.own(left, Op::LShr).filter(|shift| is_one(right) && self.low.constant(shift.args[1]).is_none())
        {
            return Some(Test::Bit(shift.ty.size(), shift.args[0], Operand::Value(shift.args[1])));
        }
        [(left, right), (right, left)].into_iter().find_map(|(bits, mask)| {
            let shift = self.own(mask, Op::Shl).filter(|shift| is_one(shift.args[0]) && shift.ty.size() == size)?;
            Some(Test::Bit(size, bits, Operand::Value(shift.args[1])))
        })
    }

    /// Pushes a test, and gives what `cond` has become.
    fn test(&mut self, test: Test, mut cond: Cond, may_fold: bool) -> Cond {
        self.run_test(test, cond, |selector| {
            let was_folding = std::mem::replace(&mut selector.may_fold, may_fold);
            match test {
                Test::Difference(size, left, Operand::Immediate(0))
                    if !selector.can_fold(left, size.bytes(), false) =>
                {
                    let register = selector.register(left);
                    selector.push(x86::Inst::new(x86::Op::Test, size, Reg::NONE, &[register, register]));
                }
                Test::Difference(size, left, right) => {
                    selector.push_comparison([x86::Op::CmpMi, x86::Op::CmpMr], size, left, right)
                }
                Test::Bits(size, left, right) => {
                    selector.push_comparison([x86::Op::TestMi, x86::Op::Test], size, left, right)
                }
                Test::Bit(size, bits, position) => {
                    selector.may_fold = false;
                    selector.push_comparison([x86::Op::BtI, x86::Op::Bt], size, bits, position);
                }
                Test::Instruction(op, size, operands) => cond = selector.push_flag_setter(op, size, operands, cond),
            }
            selector.may_fold = was_folding;
        });
        cond
    }

    /// It takes the forms with an immediate and with a register on the right.
    fn push_comparison(
        &mut self,
        [with_immediate, with_register]: [x86::Op; 2],
        size: Size,
        left: Value,
        right: Operand,
    ) {
        let inst = match right {
            Operand::Immediate(imm) => {
                self.with_operand(x86::Inst::new(with_immediate, size, Reg::NONE, &[]).with_imm(imm), left)
            }
            Operand::Value(right) if self.can_fold(right, size.bytes(), false) && with_register == x86::Op::CmpMr => {
                let left = self.register(left);
                self.with_operand(x86::Inst::new(x86::Op::Cmp, size, Reg::NONE, &[left]), right)
            }
            Operand::Value(right) => {
                let is_exchanged =
                    with_register.form().has(Traits::COMMUTES) && self.can_fold(right, size.bytes(), false);
                let (left, right) = if is_exchanged { (right, left) } else { (left, right) };
                let right = self.register(right);
                self.with_operand(x86::Inst::new(with_register, size, Reg::NONE, &[Reg::NONE, right]), left)
            }
        };
        self.push(inst);
    }

    fn push_flag_setter(&mut self, op: x86::Op, size: Size, [left, right, carry]: [Value; 3], cond: Cond) -> Cond {
        let form = op.form();
        if form.has(Traits::SSE) || left == Value::NONE {
            let mut inst = x86::Inst::new(op, size, Reg::NONE, &[self.register(left)]);
            // x87 compares the top of its stack with what is under it.
            inst = if left == Value::NONE {
                x86::Inst { src: [Reg::ST0, Reg::st(1), Reg::NONE], ..inst }
            } else {
                self.with_operand(inst, right)
            };
            self.push(inst);
            return cond;
        }
        let unused = self.temporary(Ty::of_size(size));
        if op == x86::Op::Neg {
            let source = self.expendable(left);
            self.push(x86::Inst::new(op, size, unused, &[source]));
            return cond;
        }
        let inst = self.two_address(op, size, unused, left, right);
        if carry != Value::NONE {
            self.set_carry(carry);
        }
        self.push(inst);
        cond
    }

    /// Does testing this condition leave it in the carry flag?
    pub fn is_in_carry(&self, value: Value) -> bool {
        let node = &self.low[value];
        !node.is_strict && matches!(node.op, Op::Flags(_, _, Cond::B))
            || matches!(node.op, Op::Compare(Cond::B, _) if self.low.constant(node.args[1]) != Some(0))
    }

    /// Puts bit 0 of a value in the carry flag.
    pub fn set_carry(&mut self, value: Value) {
        let node = &self.low[value];
        if self.is_in_carry(value) {
            self.condition(value, self.may_fold);
        } else if let Op::Compare(Cond::A, size) = node.op
            && !self.low[node.args[1]].is_leaf()
        {
            self.test(Test::Difference(size, node.args[1], self.operand(node.args[0], size)), Cond::B, false);
        } else {
            self.test(Test::Bit(Size::Dword, value, Operand::Immediate(0)), Cond::B, false);
        }
    }

    pub fn condition_as_value(&mut self, value: Value) {
        if value != self.taken {
            let dst = self.destination(value);
            let cond = self.test_condition(value, self.has_one_use(value) || self.low[value].is_strict);
            self.push(x86::Inst::new(x86::Op::Set, Size::Dword, dst, &[]).with_cond(cond));
        }
    }

    /// A condition as 0 or 1 in a whole register. Clearing that first, unlike widening it after, is off the critical path.
    pub fn condition_as_number(&mut self, dst: Reg, value: Value) {
        let zero = self.temporary(Ty::I32);
        self.push(x86::Inst::new(x86::Op::MovOi, Size::Dword, zero, &[]));
        let cond = self.condition(value, true);
        self.push(x86::Inst::new(x86::Op::SetMerge, Size::Dword, dst, &[zero]).with_cond(cond));
    }

    /// A select on the `and` or the `or` of two conditions, of which each can settle it with a move.
    fn choose_by_two(&mut self, value: Value, dst: Reg) {
        let node = &self.low[value];
        let [condition, if_true, if_false, _] = node.args;
        let compound = &self.low[condition];
        let is_and = compound.op == Op::And;
        let (kept, moved) = if is_and { (if_true, if_false) } else { (if_false, if_true) };
        let moved = self.register(moved);
        let mut current = self.expendable(kept);
        for (&part, next) in compound.args[..2].iter().zip([self.temporary(node.ty), dst]) {
            let holds = self.condition(part, true);
            let settles = if is_and { holds.inverse() } else { holds };
            self.push(x86::Inst::new(x86::Op::Cmov, node.ty.size(), next, &[current, moved]).with_cond(settles));
            current = next;
        }
    }

    pub fn choose(&mut self, value: Value) {
        let node = &self.low[value];
        let [condition, if_true, if_false, _] = node.args;
        let dst = self.destination(value);
        // Equal floats take two conditions, and so two moves.
        let compound = &self.low[condition];
        let has_two_parts = matches!(compound.op, Op::And | Op::Or)
            && compound.args[..2].iter().all(|&part| self.low[part].is_condition() && !self.low[part].is_strict);
        if has_two_parts && self.has_one_use(condition) && node.ty.is_integer() {
            return self.choose_by_two(value, dst);
        }
        if !node.ty.is_integer() {
            let src = [self.expendable(if_false), self.register(if_true)];
            let cond = self.condition(condition, true);
            return self.push_kind(Kind::Choose { cond, dst, src });
        }
        let size = node.ty.size();
        let is_exchanged = self.can_fold(if_false, size.bytes(), false)
            || self.low[if_true].is_leaf() && !self.low[if_false].is_leaf() && self.block_for_constants().is_none();
        let (kept, moved) = if is_exchanged { (if_true, if_false) } else { (if_false, if_true) };
        let kept = if self.low[moved].is_leaf() || self.block_for_constants().is_none() {
            self.expendable(kept)
        } else {
            self.register(kept)
        };
        let inst = self.with_operand(x86::Inst::new(x86::Op::Cmov, size, dst, &[kept]), moved);
        let cond = self.condition(condition, true);
        self.push(inst.with_cond(if is_exchanged { cond.inverse() } else { cond }));
    }
}
