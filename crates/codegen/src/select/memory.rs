//! Loads and stores, and loads that become operands.
//!
//! A load may run later than it stands if that is still in its epoch, since nothing has been written in between.

use phinery_x86::{self as x86, Address, Features, Prefixes, Reg, Role, Size, Traits};

use super::Selector;
use super::flags::Operand;
use crate::low::{Access, Node, Op, Place, Value};
use crate::machine::{self, Source};

impl Selector<'_> {
    pub fn address(&mut self, place: Place) -> Address {
        let Place { displacement, anchor, scale, .. } = place;
        let mut address =
            Address { base: self.register(place.base), index: self.register(place.index), displacement, anchor, scale };
        // An index alone takes four bytes of displacement.
        if address.base == Reg::NONE && anchor == x86::Anchor::NONE && scale <= Size::Word {
            address.base = address.index;
            address.index = if scale == Size::Byte { Reg::NONE } else { address.index };
            address.scale = Size::Byte;
        }
        address
    }

    fn at_place(&mut self, inst: x86::Inst, place: Place) -> x86::Inst {
        inst.with_memory(self.address(place)).with_prefixes(place.segment.prefix())
    }

    /// Can an instruction read `bytes` bytes of this value straight from memory?
    #[inline]
    pub fn can_fold(&self, value: Value, bytes: u8, must_be_aligned: bool) -> bool {
        let node = &self.low[value];
        match node.op {
            Op::Load(access) => {
                let is_here =
                    self.may_fold && self.has_one_use(value) && self.schedule.epochs[value.index()] == self.epoch;
                is_here && !node.is_strict && access.size.bytes() >= bytes && (access.is_aligned || !must_be_aligned)
            }
            // In a loop a constant tries for a register first.
            Op::Fetch(size) => size.bytes() >= bytes && self.block_for_constants().is_none(),
            _ => false,
        }
    }

    /// Can it be the source in ModRM.rm of this instruction? Without VEX, 16 bytes there must be aligned.
    pub fn can_fold_into(&self, value: Value, op: x86::Op, size: Size) -> bool {
        let form = op.form();
        let is_legacy = !form.has(Traits::VEX) && (form.has(Traits::LEGACY) || !self.has(Features::AVX));
        let bytes =
            form.memory_bytes(size).filter(|_| !form.has(Traits::BITSTRING) && form.rm_role != Role::Destination);
        bytes.is_some_and(|bytes| self.can_fold(value, bytes, bytes == 16 && is_legacy && !form.has(Traits::UNALIGNED)))
    }

    /// The instruction with `value` as the source in ModRM.rm, from memory if it can be.
    #[inline]
    pub fn with_operand(&mut self, mut inst: x86::Inst, value: Value) -> x86::Inst {
        if self.can_fold_into(value, inst.op, inst.size) {
            return self.at_place(inst, self.low[value].place());
        }
        let Role::Source(index) = inst.op.form().rm_role else { unreachable!("{:?} reads no ModRM.rm", inst.op) };
        inst.src[usize::from(index)] = self.register(value);
        inst
    }

    pub fn load(&mut self, value: Value, access: Access) {
        let node = &self.low[value];
        let load = machine::load(self.destination(value), node.ty.is_integer(), access.size, Address::ZERO);
        let load = self.at_place(load, node.place());
        self.push(load);
    }

    pub fn store(&mut self, value: Value, Access { size, .. }: Access) {
        let node = &self.low[value];
        let stored = node.stored_value();
        let inst = if let Some(imm) = self.immediate(stored, size) {
            x86::Inst::new(x86::Op::MovMi, size, Reg::NONE, &[]).with_imm(imm)
        } else if let Some(inst) = self.update_in_place(node, size).or_else(|| self.compute_into_memory(stored, size)) {
            inst
        } else {
            machine::store(self.register(stored), self.low[stored].ty.is_integer(), size, Address::ZERO)
        };
        let inst = self.at_place(inst, node.place());
        self.push(inst);
    }

    /// The instruction for a store of what was loaded from the same place and changed.
    fn update_in_place(&mut self, store: &Node, size: Size) -> Option<x86::Inst> {
        use x86::Op::*;
        let stored = store.stored_value();
        let change =
            self.own(stored, self.low[stored].op).filter(|change| !store.is_strict && change.ty.size() >= size)?;
        let is_old = |value: Value| {
            matches!(self.low[value].op, Op::Load(_))
                && self.low[value].place() == store.place()
                && self.can_fold(value, size.bytes(), false)
        };
        // The shift may be wider than the store, and below 64 bits the machine takes a count modulo 32.
        let is_whole_count = |count: u64| count < 32 || size == Size::Qword;
        let [left, right, ..] = change.args;
        let [with_immediate, with_register] = match change.op {
            Op::Add => [AddMi, AddMr],
            Op::And => [AndMi, AndMr],
            Op::Or => [OrMi, OrMr],
            Op::Xor => [XorMi, XorMr],
            Op::Sub if is_old(left) => [SubMi, SubMr],
            Op::Shl if is_old(left) && self.low.constant(right).is_some_and(is_whole_count) => [ShlI, ShlI],
            _ => return None,
        };
        let other = if is_old(left) {
            right
        } else if is_old(right) {
            left
        } else {
            return None;
        };
        Some(match self.operand(other, size) {
            Operand::Immediate(imm) => x86::Inst::new(with_immediate, size, Reg::NONE, &[]).with_imm(imm),
            Operand::Value(other) => x86::Inst::new(with_register, size, Reg::NONE, &[Reg::NONE, self.register(other)]),
        })
    }

    /// An instruction that can write its result straight to memory.
    fn compute_into_memory(&mut self, stored: Value, size: Size) -> Option<x86::Inst> {
        let node = *self.own(stored, self.low[stored].op).filter(|node| !node.is_strict)?;
        match node.op {
            Op::Compare(..) | Op::Flags(..) if size == Size::Byte => {
                let cond = self.condition(stored, true);
                Some(x86::Inst::new(x86::Op::Set, Size::Dword, Reg::NONE, &[]).with_cond(cond))
            }
            Op::Machine(x86::Op::Bswap, own) if own == size && self.has(Features::MOVBE) => {
                Some(x86::Inst::new(x86::Op::MovbeMr, size, Reg::NONE, &[self.register(node.args[0])]))
            }
            Op::Machine(op, own)
                if op.form().rm_role == Role::Destination
                    && !op.form().modifies
                    && op.form().memory_bytes(own) == Some(size.bytes()) =>
            {
                Some(x86::Inst::new(op, own, Reg::NONE, &[self.register(node.args[0])]).with_imm(node.imm))
            }
            // The high half of a register.
            Op::Machine(x86::Op::Pshufd, Size::Xmm) if node.imm == 0xee && size == Size::Qword => {
                Some(x86::Inst::new(x86::Op::MovhpsMr, Size::Xmm, Reg::NONE, &[self.register(node.args[0])]))
            }
            _ => None,
        }
    }

    /// A `Memory` or an `Atomic`.
    pub fn on_memory(&mut self, value: Value, op: x86::Op, size: Size) {
        let node = &self.low[value];
        let form = op.form();
        let mut inst = x86::Inst::new(op, size, Reg::NONE, &[]);
        if form.destination().is_some() && form.rm_role != Role::Destination {
            inst.dst = self.destination(value);
        }
        let is_in_place = form.modifies && form.rm_role == Role::Destination;
        let free = (u8::from(is_in_place)..3).filter(|&index| form.rm_role != Role::Source(index));
        for (index, operand) in free.zip(node.after_place()) {
            inst.src[usize::from(index)] =
                if form.modifies && index == 0 { self.expendable(operand) } else { self.register(operand) };
        }
        // `xchg` is locked by itself.
        inst.prefixes.set(Prefixes::LOCK, matches!(node.op, Op::Atomic(..)) && op != x86::Op::Xchg);
        let inst = self.at_place(inst, node.place());
        self.push(inst);
    }

    pub fn compare_exchange(&mut self, value: Value, size: Size) {
        let node = &self.low[value];
        let [expected, new] = node.after_place();
        let inst = x86::Inst::new(x86::Op::Cmpxchg, size, Reg::NONE, &[Reg::NONE, self.register(new)]);
        let inst = self.at_place(inst.with_prefixes(Prefixes::LOCK), node.place());
        self.move_to(Reg::RAX, expected);
        self.push(inst);
        let old = self.destination(value.result(0));
        self.push_moves([(Source::Register(Reg::RAX), old)]);
    }
}
