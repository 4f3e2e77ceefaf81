//! The prologue and the epilogue, with the rules that tell an unwinder where the caller's frame is at every instruction.

use gimli::Register;
use gimli::write::CallFrameInstruction as Rule;
use phinery_x86::{self as x86, Address, Cond, Op, Reg, Size};

use super::assemble::Assembler;
use crate::machine;

/// A frame of more pages than this is probed by a loop.
const MAX_UNROLLED_PROBES: u32 = 4;

/// What the rules so far say.
#[derive(Clone, Copy, PartialEq)]
pub struct Unwinding {
    /// The caller's stack pointer is this far above this register.
    base: Reg,
    distance: i32,
    /// Whether the saved registers are to be found in the frame.
    has_saves: bool,
}

impl Default for Unwinding {
    fn default() -> Self {
        Self { base: Reg::RSP, distance: 8, has_saves: false }
    }
}

fn dwarf(register: Reg) -> Register {
    Register(register.dwarf_number())
}

fn with_immediate(op: Op, register: Reg, imm: i64) -> x86::Inst {
    x86::Inst::new(op, Size::Qword, register, &[register]).with_imm(imm)
}

fn lea(register: Reg, address: Address) -> x86::Inst {
    x86::Inst::new(Op::Lea, Size::Qword, register, &[]).with_memory(address)
}

impl Assembler<'_> {
    fn rule(&mut self, rule: Rule) {
        self.rules.push((self.buffer.mark(), rule));
    }

    fn set_base(&mut self, base: Reg, distance: i32) {
        match (base == self.unwinding.base, distance == self.unwinding.distance) {
            (true, true) => {}
            (true, false) => self.rule(Rule::CfaOffset(distance)),
            (false, true) => self.rule(Rule::CfaRegister(dwarf(base))),
            (false, false) => self.rule(Rule::Cfa(dwarf(base), distance)),
        }
        self.unwinding = Unwinding { base, distance, ..self.unwinding };
    }

    /// The stack pointer has moved down by this much.
    fn note_growth(&mut self, bytes: i32) {
        if self.unwinding.base == Reg::RSP {
            self.set_base(Reg::RSP, self.unwinding.distance + bytes);
        }
    }

    /// Says where the saved registers are, or that they hold their own values. Until a pushed register is written either is
    /// true. So it is after a pop, since the red zone keeps the slot.
    fn set_saves(&mut self, has_saves: bool, skipped: usize) {
        if std::mem::replace(&mut self.unwinding.has_saves, has_saves) == has_saves {
            return;
        }
        // The return address is the first word below the canonical frame address, and the pushes follow it.
        let frame_pointer = self.frame.plan.has_frame_pointer.then_some(Reg::RBP);
        for (register, number) in
            frame_pointer.into_iter().chain(self.frame.pushes.iter().copied()).zip(2..).skip(skipped)
        {
            self.rule(if has_saves {
                Rule::Offset(dwarf(register), -8 * number)
            } else {
                Rule::Restore(dwarf(register))
            });
        }
    }

    /// Starts a block, which the one before it in the code need not lead to.
    pub fn enter(&mut self, is_framed: bool) {
        self.is_framed = is_framed;
        match is_framed {
            false => self.set_base(Reg::RSP, 8),
            true if self.frame.plan.has_frame_pointer => self.set_base(Reg::RBP, 16),
            true => self.set_base(Reg::RSP, self.frame.pushed_bytes() + self.frame.adjustment as i32),
        }
        self.set_saves(is_framed, 0);
    }

    fn push(&mut self, register: Reg) {
        self.put(x86::Inst::new(Op::Push, Size::Dword, Reg::NONE, &[register]));
        self.note_growth(8);
    }

    fn pop(&mut self, register: Reg) {
        self.put(x86::Inst::new(Op::Pop, Size::Dword, register, &[]));
        self.note_growth(-8);
    }

    fn grow(&mut self, bytes: i32, keeps_flags: bool) {
        match bytes {
            0 => return,
            // A push is shorter than a subtraction, and keeps the flags.
            8 => return self.push(Reg::RAX),
            _ if keeps_flags => self.put(lea(Reg::RSP, Address::at(Reg::RSP, -bytes))),
            1.. => self.put(with_immediate(Op::SubMi, Reg::RSP, bytes.into())),
            _ => self.put(with_immediate(Op::AddMi, Reg::RSP, (-bytes).into())),
        }
        self.note_growth(bytes);
    }

    pub fn prologue(&mut self, keeps_flags: bool) {
        let frame = self.frame;
        if frame.plan.has_frame_pointer {
            self.push(Reg::RBP);
            self.rule(Rule::Offset(dwarf(Reg::RBP), -16));
            self.put(machine::copy(Reg::RBP, Reg::RSP, 8));
            self.set_base(Reg::RBP, 16);
        }
        frame.pushes.iter().for_each(|&register| self.push(register));
        self.set_saves(true, frame.plan.has_frame_pointer.into());
        self.is_framed = true;

        let reach = u64::from(frame.adjustment) + frame.plan.realignment.unwrap_or(0);
        match self.settings.probe_interval.filter(|&interval| reach > interval) {
            Some(interval) => self.grow_with_probes(interval as u32),
            None => {
                if let Some(align) = frame.plan.realignment {
                    self.put(with_immediate(Op::AndMi, Reg::RSP, -(align as i64)));
                }
                self.grow(frame.adjustment as i32, keeps_flags);
            }
        }
        if let Some(base_pointer) = frame.plan.base_pointer {
            self.put(machine::copy(base_pointer, Reg::RSP, 8));
        }
        self.move_vector_saves(|register, size, address| machine::store(register, false, size, address));
    }

    fn move_vector_saves(&mut self, instruction: impl Fn(Reg, Size, Address) -> x86::Inst) {
        let prefixes = self.settings.prefixes();
        for &(register, offset) in &self.frame.vector_saves {
            let address = self.frame.local(offset, self.function.low.frame.has_dynamic_size);
            self.put(instruction(register, self.frame.vector_size, address).with_prefixes(prefixes));
        }
    }

    /// Touches the stack at every interval on the way down, so that the guard page below it cannot be skipped.
    fn grow_with_probes(&mut self, interval: u32) {
        let frame = self.frame;
        let touch = x86::Inst::new(Op::MovMi, Size::Qword, Reg::NONE, &[]).with_memory(Address::at(Reg::RSP, 0));
        if frame.plan.realignment.is_none() && frame.adjustment <= MAX_UNROLLED_PROBES * interval {
            for _ in 0..frame.adjustment / interval {
                self.grow(interval as i32, false);
                self.put(touch);
            }
            return self.grow((frame.adjustment % interval) as i32, false);
        }
        let bottom = super::frame::probe_register(self.function);
        self.put(lea(bottom, Address::at(Reg::RSP, -(frame.adjustment as i32))));
        if let Some(align) = frame.plan.realignment {
            self.put(with_immediate(Op::AndMi, bottom, -(align as i64)));
        }
        let distance = self.unwinding.distance + frame.adjustment as i32;
        if !frame.plan.has_frame_pointer {
            self.set_base(bottom, distance);
        }
        let [again, test] = [(); 2].map(|()| self.buffer.new_label());
        self.buffer.jump(None, test);
        self.buffer.bind(again);
        self.put(touch);
        self.buffer.bind(test);
        self.put(with_immediate(Op::SubMi, Reg::RSP, interval.into()));
        self.put(x86::Inst::new(Op::Cmp, Size::Qword, Reg::NONE, &[Reg::RSP, bottom]));
        self.buffer.jump(Some(Cond::A), again);
        self.put(machine::copy(Reg::RSP, bottom, 8));
        if !frame.plan.has_frame_pointer {
            self.set_base(Reg::RSP, distance);
        }
        self.put(touch);
    }

    pub fn epilogue(&mut self, keeps_flags: bool) {
        let frame = self.frame;
        self.move_vector_saves(|register, size, address| machine::load(register, false, size, address));
        if frame.plan.realignment.is_none() && !self.function.low.frame.has_dynamic_size {
            self.grow(-(frame.adjustment as i32), keeps_flags);
        } else {
            self.put(lea(Reg::RSP, Address::at(Reg::RBP, -8 * frame.pushes.len() as i32)));
        }
        frame.pushes.iter().rev().for_each(|&register| self.pop(register));
        if frame.plan.has_frame_pointer {
            self.pop(Reg::RBP);
            self.set_base(Reg::RSP, 8);
        }
        self.is_framed = false;
    }
}
