//! The nodes that are machine instructions already. The table says which operand may be a load, and which needs a
//! certain register.

use phinery_x86::{self as x86, Features, Prefixes, Reg, Role, Size, Traits};

use super::Selector;
use crate::low::{Node, Op, Ty, Value};
use crate::machine::{self, Kind};

/// The form of a fused multiply-add that overwrites its addend, for one that overwrites a factor.
fn accumulating(op: x86::Op) -> Option<x86::Op> {
    use x86::Op::*;
    Some(match op {
        Vfmadd213ss => Vfmadd231ss,
        Vfmadd213sd => Vfmadd231sd,
        Vfmadd213ps => Vfmadd231ps,
        Vfmadd213pd => Vfmadd231pd,
        _ => return None,
    })
}

impl Selector<'_> {
    pub fn instruction(&mut self, value: Value, op: x86::Op, size: Size) {
        let node = &self.low[value];
        let (op, mut operands) = self.better_form(op, size, node);
        let form = op.form();
        let dst = if node.ty == Ty::Void { Reg::NONE } else { self.destination(value) };
        let mut inst = x86::Inst::new(op, size, dst, &[]).with_imm(node.imm);
        if form.has(Traits::COMMUTES)
            && !self.can_fold_into(operands[1], op, size)
            && self.can_fold_into(operands[0], op, size)
        {
            operands.swap(0, 1);
        }
        let is_overwritten =
            form.modifies && !(form.has_vex_twin() && self.has(Features::AVX)) && !form.has(Traits::COMMUTES);
        for (&operand, index) in operands.iter().zip(0..).filter(|(operand, _)| **operand != Value::NONE) {
            let slot = usize::from(index);
            match form.fixed {
                Some((fixed, register)) if fixed == index => inst.src[slot] = register,
                _ if form.rm_role == Role::Source(index) => inst = self.with_operand(inst, operand),
                _ if index == 0 && is_overwritten => inst.src[0] = self.expendable(operand),
                _ => inst.src[slot] = self.register(operand),
            }
        }
        if let Some((index, register)) = form.fixed {
            let operand = operands[usize::from(index)];
            let is_count = register == Reg::RCX;
            self.move_to(register, if is_count { self.low.shift_count(operand, size.bits()) } else { operand });
        }
        // With `rep` it is `tzcnt`, which is quicker where it exists and the same for all but zero.
        inst.prefixes.set(Prefixes::REP, op == x86::Op::Bsf);
        self.push(inst);
    }

    /// Another instruction that does the same with a load, or with fewer copies.
    fn better_form(&self, op: x86::Op, size: Size, node: &Node) -> (x86::Op, [Value; 3]) {
        let [first, second, third, _] = node.args;
        let folds = |value, op| self.can_fold_into(value, op, size);
        // The load under a move into a vector register, which may as well be the operand itself.
        let moved = self
            .own(first, self.low[first].op)
            .filter(|node| matches!(node.op, Op::Machine(x86::Op::Movd | x86::Op::Movq, _)));
        match op {
            _ if let Some(other) = accumulating(op).filter(|_| !folds(third, op) && !self.low[third].is_leaf()) => {
                (other, if folds(first, other) { [third, second, first] } else { [third, first, second] })
            }
            _ if accumulating(op).is_some() && self.low[first].is_leaf() => (op, [second, first, third]),
            x86::Op::Bswap if self.has(Features::MOVBE) && folds(first, x86::Op::Movbe) => {
                (x86::Op::Movbe, [first, second, third])
            }
            x86::Op::Vpbroadcastb | x86::Op::Vpbroadcastw | x86::Op::Vpbroadcastd | x86::Op::Vpbroadcastq
                if let Some(moved) = moved.filter(|moved| folds(moved.args[0], op)) =>
            {
                (op, [moved.args[0], second, third])
            }
            // The top two bits pick a lane of the source, and the form for memory has only the first.
            x86::Op::Insertps if node.imm & 0xc0 == 0 && folds(second, x86::Op::InsertpsM) => {
                (x86::Op::InsertpsM, [first, second, third])
            }
            x86::Op::Unpcklpd | x86::Op::Punpcklqdq if size == Size::Xmm && folds(second, x86::Op::Movhps) => {
                (x86::Op::Movhps, [first, second, third])
            }
            _ => (op, [first, second, third]),
        }
    }

    pub fn on_x87_stack(&mut self, value: Value, op: x86::Op) {
        let node = &self.low[value];
        let operand = node.args[0];
        let mut inst = x86::Inst::bare(op);
        if value == self.taken {
            return;
        }
        if node.ty != Ty::Void {
            inst.dst = self.destination(value);
        } else if operand == Value::NONE {
            // A binary operation works on the top two, and a bare pop on the top.
            inst.src = [if op == x86::Op::FstpSt { Reg::ST0 } else { Reg::st(1) }, Reg::ST0, Reg::NONE];
            return self.push(inst);
        } else if op == x86::Op::Fld && self.is_just_popped(operand, value) {
            self.taken = operand;
            return;
        } else if matches!(self.low[operand].op, Op::Fetch(size) if Some(size.bytes()) >= op.form().memory_bytes(inst.size))
        {
            return self.push(inst.with_memory(machine::anchored(self.low[operand].place())));
        } else {
            // A copy of its own has the size that the instruction reads, and leaves the other uses their register.
            let bytes = op.form().memory_bytes(inst.size).unwrap_or(16);
            let is_integer = self.low[operand].ty.is_integer();
            let ty = match (is_integer, bytes) {
                (true, _) => Ty::of_width(8 * u32::from(bytes)),
                (false, 4) => Ty::F32,
                (false, 8) => Ty::F64,
                _ => Ty::V128,
            };
            inst.src[0] = if ty == Ty::V128 && !self.low[operand].is_leaf() {
                self.register(operand)
            } else {
                self.temporary(ty)
            };
            if inst.src[0] != self.registers[operand.index()] {
                self.move_to(inst.src[0], operand);
            }
        }
        self.push_kind(Kind::Stacked(inst));
    }

    /// Was the value popped by the last node with an effect, and for this push alone? It can then stay on the stack.
    fn is_just_popped(&self, popped: Value, push: Value) -> bool {
        let is_next = self.schedule.epochs[popped.index()] + 1 == self.schedule.epochs[push.index()];
        self.own(popped, Op::X87(x86::Op::Fstp)).is_some() && is_next
    }
}
