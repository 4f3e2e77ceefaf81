//! Integer arithmetic.

use phinery_x86::{self as x86, Anchor, Features, Reg, Size, Traits};

use super::Selector;
use super::flags::Operand;
use crate::anchor::{MAX_SYMBOL_OFFSET, Referent};
use crate::low::{Node, Op, Place, Ty, Value, above};

/// The form of the same operation that takes an immediate.
fn with_immediate(op: x86::Op) -> Option<x86::Op> {
    use x86::Op::*;
    Some(match op {
        Add => AddMi,
        Sub => SubMi,
        And => AndMi,
        Or => OrMi,
        Xor => XorMi,
        Adc => AdcMi,
        Sbb => SbbMi,
        _ => return None,
    })
}

impl Selector<'_> {
    /// `dst = left op right`, with an immediate or a load taken in.
    pub fn two_address(&mut self, op: x86::Op, size: Size, dst: Reg, mut left: Value, mut right: Value) -> x86::Inst {
        let commutes = op.form().has(Traits::COMMUTES);
        if commutes
            && (self.immediate(left, size).is_some()
                || self.immediate(right, size).is_none() && self.can_fold_into(left, op, size))
        {
            std::mem::swap(&mut left, &mut right);
        }
        match (self.immediate(right, size), with_immediate(op)) {
            (Some(imm), Some(op)) => x86::Inst::new(op, size, dst, &[self.expendable(left)]).with_imm(imm),
            // Only a product has no such form. It has one with three operands instead.
            (Some(imm), None) => self.with_operand(x86::Inst::new(x86::Op::ImulI, size, dst, &[]).with_imm(imm), left),
            _ => {
                let left =
                    if commutes && !self.low[right].is_leaf() { self.register(left) } else { self.expendable(left) };
                self.with_operand(x86::Inst::new(op, size, dst, &[left]), right)
            }
        }
    }

    /// The plain instruction for a node, which may leave the flags that the next test would set.
    fn plain(&mut self, value: Value, op: x86::Op) {
        let node = &self.low[value];
        let dst = self.destination(value);
        let inst = self.two_address(op, node.ty.size(), dst, node.args[0], node.args[1]);
        self.push_serving(inst, value, op);
    }

    fn push_serving(&mut self, inst: x86::Inst, value: Value, op: x86::Op) {
        self.push(inst);
        if self.serves_wanted_test(value, op) {
            self.serve_wanted_test();
        }
    }

    /// Computes a difference with the very `sub` that the next test would repeat.
    fn serve_comparison(&mut self, value: Value) -> bool {
        let node = &self.low[value];
        let Some(subtrahend) = self.wanted_subtraction(value) else { return false };
        let dst = self.destination(value);
        let inst = match subtrahend {
            Operand::Immediate(imm) => {
                x86::Inst::new(x86::Op::SubMi, node.ty.size(), dst, &[self.expendable(node.args[0])]).with_imm(imm)
            }
            Operand::Value(right) => self.two_address(x86::Op::Sub, node.ty.size(), dst, node.args[0], right),
        };
        self.push(inst);
        self.serve_wanted_test();
        true
    }

    /// The condition behind a number that is 0 or 1, if the carry flag can hold it.
    fn as_carry(&self, value: Value) -> Option<Value> {
        let and = self.own(value, Op::And).filter(|and| self.low.constant(and.args[1]) == Some(1))?;
        let condition = &self.low[and.args[0]];
        let is_reversed =
            matches!(condition.op, Op::Compare(x86::Cond::A, _)) && !self.low[condition.args[1]].is_leaf();
        (self.is_in_carry(and.args[0]) || is_reversed).then_some(and.args[0])
    }

    fn add_carry(&mut self, value: Value, op: x86::Op, number: Value, carry: Value) {
        let inst = x86::Inst::new(op, self.low[value].ty.size(), self.destination(value), &[self.expendable(number)]);
        self.set_carry(carry);
        self.push(inst);
    }

    pub fn add(&mut self, value: Value) {
        let [left, right, ..] = self.low[value].args;
        if self.serve_comparison(value) {
            return;
        }
        if !self.serves_wanted_test(value, x86::Op::Add) {
            if let Some((number, carry)) = [(left, right), (right, left)]
                .into_iter()
                .find_map(|(number, other)| Some((number, self.as_carry(other)?)))
            {
                return self.add_carry(value, x86::Op::AdcMi, number, carry);
            }
            if let Some(place) = self.as_effective_address(value) {
                let lea = x86::Inst::new(x86::Op::Lea, self.low[value].ty.size(), self.destination(value), &[])
                    .with_memory(self.address(place));
                return self.push(lea);
            }
        }
        self.plain(value, x86::Op::Add);
    }

    /// A sum as one `lea`, if that takes in more than a plain `add` would.
    fn as_effective_address(&self, sum: Value) -> Option<Place> {
        let node = &self.low[sum];
        let attempt = |depths: [u32; 2]| {
            let mut place = Place::at(Value::NONE);
            let fits = self.add_term(&mut place, node.args[1], node.ty, depths[1])
                && self.add_term(&mut place, node.args[0], node.ty, depths[0]);
            // The frame's own pointer will take the place of the base.
            let is_frame = self.low.anchors.get(place.anchor).is_some_and(Referent::is_in_frame);
            if is_frame && place.index == Value::NONE {
                place.index = std::mem::replace(&mut place.base, Value::NONE);
            }
            let is_new = |part: Value| part != Value::NONE && !node.args[..2].contains(&part);
            let gains =
                is_new(place.base) || is_new(place.index) || place.scale != Size::Byte || place.anchor != Anchor::NONE;
            (fits && gains && (!is_frame || place.base == Value::NONE)).then_some(place)
        };
        // Both operands are taken apart, or else only one.
        [[2, 2], [0, 2], [2, 0]].into_iter().find_map(attempt)
    }

    fn add_term(&self, place: &mut Place, term: Value, ty: Ty, depth: u32) -> bool {
        let node = &self.low[term];
        // A narrower operation has cleared bits that this one would keep.
        let is_wide_enough = node.ty.size() >= ty.size();
        let is_loaded =
            |operand: &Value| self.can_fold(*operand, ty.size().bytes(), false) && !self.low[*operand].is_leaf();
        match node.op {
            Op::Const
                if let Some(sum) =
                    self.immediate(term, ty.size()).and_then(|imm| place.displacement.checked_add(imm as i32))
                    && (sum.unsigned_abs() < MAX_SYMBOL_OFFSET || place.anchor == Anchor::NONE) =>
            {
                place.displacement = sum;
                return true;
            }
            Op::Address
                if place.anchor == Anchor::NONE
                    && place.displacement.unsigned_abs() < MAX_SYMBOL_OFFSET
                    && !self.low.anchors.get(node.place().anchor).is_some_and(Referent::is_rip_relative) =>
            {
                place.anchor = node.place().anchor;
                place.displacement += node.place().displacement;
                return true;
            }
            Op::Add
                if depth > 0
                    && is_wide_enough
                    && self.own(term, Op::Add).is_some()
                    && !node.args.iter().any(is_loaded) =>
            {
                return self.add_term(place, node.args[1], ty, depth - 1)
                    && self.add_term(place, node.args[0], ty, depth - 1);
            }
            Op::Shl if depth > 0 && is_wide_enough && place.index == Value::NONE && self.is_worth_scaling(term) => {
                place.index = node.args[0];
                place.scale = Size::ALL[self.low[node.args[1]].imm as usize];
                return true;
            }
            _ => {}
        }
        let free = [&mut place.base, &mut place.index].into_iter().find(|part| **part == Value::NONE);
        free.map(|part| *part = term).is_some()
    }

    fn is_worth_scaling(&self, shift: Value) -> bool {
        let is_in_same_loop =
            self.low.homes[shift.index()].is_some_and(|home| self.flow.is_no_deeper(self.block, home));
        self.low.constant(self.low[shift].args[1]).is_some_and(|count| count <= 3) && is_in_same_loop
    }

    pub fn subtract(&mut self, value: Value) {
        let node = &self.low[value];
        let [left, right, ..] = node.args;
        if self.serve_comparison(value) {
            return;
        }
        if self.low.constant(left) == Some(0) {
            let negation =
                x86::Inst::new(x86::Op::Neg, node.ty.size(), self.destination(value), &[self.expendable(right)]);
            return self.push_serving(negation, value, x86::Op::Neg);
        }
        match self.as_carry(right) {
            Some(carry) => self.add_carry(value, x86::Op::SbbMi, left, carry),
            None => self.plain(value, x86::Op::Sub),
        }
    }

    pub fn multiply(&mut self, value: Value) {
        self.plain(value, x86::Op::Imul);
    }

    pub fn with_carry(&mut self, value: Value) {
        let node = &self.low[value];
        let op = if node.op == Op::AddWithCarry { x86::Op::Adc } else { x86::Op::Sbb };
        let dst = self.destination(value);
        let inst = self.two_address(op, node.ty.size(), dst, node.args[0], node.args[1]);
        self.set_carry(node.args[2]);
        self.push_serving(inst, value, op);
    }

    /// The operand of a node that has this constant as its other one.
    fn own_with(&self, value: Value, op: Op, constant: i64, ty: Ty) -> Option<Value> {
        self.own(value, op)
            .filter(|node| node.ty == ty && self.immediate(node.args[1], ty.size()) == Some(constant))
            .map(|node| node.args[0])
    }

    /// The count of `constant << count`.
    fn as_shifted(&self, value: Value, constant: i64, ty: Ty) -> Option<Value> {
        self.own(value, Op::Shl)
            .filter(|shift| shift.ty == ty && self.immediate(shift.args[0], ty.size()) == Some(constant))
            .map(|shift| shift.args[1])
    }

    pub fn and(&mut self, value: Value) {
        let node = &self.low[value];
        let [left, right, ..] = node.args;
        let size = node.ty.size();
        let dst = self.destination(value);
        let is_tested = self.serves_wanted_test(value, x86::Op::And);
        let inst = match self.low.constant(right) {
            Some(1) if self.low[left].is_condition() && !self.low[left].is_strict => {
                return self.condition_as_number(dst, left);
            }
            Some(mask @ (0xff | 0xffff | 0xffff_ffff)) if !is_tested || mask > 0xffff => {
                let op = match mask {
                    0xff => x86::Op::MovzxB,
                    0xffff => x86::Op::MovzxW,
                    _ => x86::Op::Mov,
                };
                self.with_operand(x86::Inst::new(op, Size::Dword, dst, &[]), left)
            }
            Some(mask) if size == Size::Qword && (!mask).is_power_of_two() && self.immediate(right, size).is_none() => {
                x86::Inst::new(x86::Op::BtrI, size, dst, &[self.expendable(left)]).with_imm((!mask).ilog2().into())
            }
            None if let Some(inst) = self.bit_manipulation(node, dst) => inst,
            _ => return self.plain(value, x86::Op::And),
        };
        self.push_serving(inst, value, inst.op);
    }

    /// The instructions of BMI and BMI2 that stand for an `and` and what feeds it.
    fn bit_manipulation(&mut self, and: &Node, dst: Reg) -> Option<x86::Inst> {
        let size = and.ty.size();
        for (bits, mask) in [(and.args[0], and.args[1]), (and.args[1], and.args[0])] {
            let complemented = self.own_with(mask, Op::Xor, -1, and.ty);
            let decremented = self.own_with(mask, Op::Add, -1, and.ty);
            let count = complemented
                .and_then(|ones| self.as_shifted(ones, -1, and.ty))
                .or_else(|| self.as_shifted(decremented?, 1, and.ty));
            let (op, sources, operand) = match () {
                // `bzhi` reads a whole byte of the count, which a shift does not.
                () if self.has(Features::BMI2)
                    && let Some(count) = count.filter(|&count| self.is_clean_count(count, size)) =>
                {
                    (x86::Op::Bzhi, [Reg::NONE, self.register(count)], bits)
                }
                () if self.has(Features::BMI) && decremented == Some(bits) => (x86::Op::Blsr, [Reg::NONE; 2], bits),
                () if self.has(Features::BMI)
                    && let Some(inverse) = complemented =>
                {
                    (x86::Op::Andn, [self.register(inverse), Reg::NONE], bits)
                }
                () => continue,
            };
            return Some(self.with_operand(x86::Inst::new(op, size, dst, &sources), operand));
        }
        None
    }

    /// Is the low byte of a count known to be less than the width?
    fn is_clean_count(&self, count: Value, size: Size) -> bool {
        let beyond = 0xff & above(size.bits().ilog2());
        self.low.zeros[count.index()] & beyond == beyond
    }

    /// An `or` or an `xor`.
    pub fn or(&mut self, value: Value) {
        let node = &self.low[value];
        let [left, right, ..] = node.args;
        let size = node.ty.size();
        let is_xor = node.op == Op::Xor;
        let dst = self.destination(value);
        let single_bit = [(left, right), (right, left)]
            .into_iter()
            .find_map(|(bits, mask)| Some((bits, self.as_shifted(mask, 1, node.ty)?)));
        let inst = match (self.low.constant(right), single_bit) {
            (Some(ones), _) if is_xor && ones == node.ty.mask() && !self.serves_wanted_test(value, x86::Op::Xor) => {
                x86::Inst::new(x86::Op::Not, size, dst, &[self.expendable(left)])
            }
            (Some(bit), _)
                if bit.is_power_of_two()
                    && self.immediate(right, size).is_none()
                    && self.block_for_constants().is_none() =>
            {
                x86::Inst::new(if is_xor { x86::Op::BtcI } else { x86::Op::BtsI }, size, dst, &[self.expendable(left)])
                    .with_imm(bit.ilog2().into())
            }
            (_, Some((bits, position))) => x86::Inst::new(
                if is_xor { x86::Op::Btc } else { x86::Op::Bts },
                size,
                dst,
                &[self.expendable(bits), self.register(position)],
            ),
            _ if self.has_disjoint_operands(node)
                && !self.serves_wanted_test(value, x86::Op::Or)
                && let Some(place) = self.as_effective_address(value) =>
            {
                x86::Inst::new(x86::Op::Lea, size, dst, &[]).with_memory(self.address(place))
            }
            _ => return self.plain(value, if is_xor { x86::Op::Xor } else { x86::Op::Or }),
        };
        self.push(inst);
    }

    fn has_disjoint_operands(&self, node: &Node) -> bool {
        (self.low.zeros[node.args[0].index()] | self.low.zeros[node.args[1].index()]) & node.ty.mask() == node.ty.mask()
    }

    pub fn shift(&mut self, value: Value) {
        use x86::Op::*;
        let node = &self.low[value];
        let [shifted, count, ..] = node.args;
        let size = node.ty.size();
        let dst = self.destination(value);
        let [by_constant, by_register, by_any_register] = match node.op {
            Op::Shl => [ShlI, Shl, Shlx],
            Op::LShr => [ShrI, Shr, Shrx],
            _ => [SarI, Sar, Sarx],
        };
        if let Some(count) = self.low.constant(count) {
            let inst = x86::Inst::new(by_constant, size, dst, &[self.expendable(shifted)]).with_imm(count as i64);
            // A shift by a constant, which is never zero, sets ZF and SF as a sum does.
            self.push(inst);
            if self.serves_wanted_test(value, Inc) {
                self.serve_wanted_test();
            }
        } else if self.has(Features::BMI2) {
            let inst = x86::Inst::new(by_any_register, size, dst, &[Reg::NONE, self.register(count)]);
            let inst = self.with_operand(inst, shifted);
            self.push(inst);
        } else {
            let inst = x86::Inst::new(by_register, size, dst, &[self.expendable(shifted), Reg::RCX]);
            self.move_to(Reg::RCX, count);
            self.push(inst);
        }
    }

    pub fn sign_extend(&mut self, value: Value, from: Size) {
        let node = &self.low[value];
        let op = match from {
            Size::Byte => x86::Op::MovsxB,
            Size::Word => x86::Op::MovsxW,
            _ => x86::Op::Movsxd,
        };
        let inst = x86::Inst::new(op, node.ty.size(), self.destination(value), &[]);
        let inst = self.with_operand(inst, node.args[0]);
        self.push(inst);
    }

    /// A product or a quotient in `rdx:rax`.
    pub fn double_word(&mut self, value: Value) {
        let node = &self.low[value];
        let [mut left, mut right, ..] = node.args;
        let size = node.ty.size();
        let op = match node.op {
            Op::WideMul { is_signed: true } => x86::Op::ImulWide,
            Op::WideMul { is_signed: false } => x86::Op::Mul,
            Op::DivRem { is_signed: true } => x86::Op::Idiv,
            _ => x86::Op::Div,
        };
        // A constant goes straight to `rax`, and a load stays in memory.
        if matches!(node.op, Op::WideMul { .. }) && (self.low[right].is_leaf() || self.can_fold_into(left, op, size)) {
            std::mem::swap(&mut left, &mut right);
        }
        let inst = self.with_operand(x86::Inst::new(op, size, Reg::NONE, &[]), right);
        self.move_to(Reg::RAX, left);
        match op {
            x86::Op::Div => self.push(x86::Inst::new(x86::Op::MovOi, Size::Dword, Reg::RDX, &[])),
            x86::Op::Idiv => self.push(x86::Inst::bare(if size == Size::Qword { x86::Op::Cqo } else { x86::Op::Cdq })),
            _ => {}
        }
        self.push(inst);
        self.take_results(value, &[Reg::RAX, Reg::RDX]);
    }
}
