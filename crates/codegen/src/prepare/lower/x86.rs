//! The `llvm.x86.*` intrinsics. Those without effects are in `patterns/x86.txt`, and the rest here.

use phinery_ir::{Inst, IntPredicate, Type};
use phinery_x86::{self as x86, Cond, Features, Reg, Size};

use super::memory::Manner;
use super::types::scalar_kind;
use super::vector::Lane;
use super::{Kind, Lowering, Operation, Typed, Values};
use crate::low::{CONDITION_ZEROS, Node, Op, Place, Ty, Value};

const WITHOUT_OPERANDS: &[(&str, x86::Op)] = &[
    ("sse.sfence", x86::Op::Sfence),
    ("sse2.lfence", x86::Op::Lfence),
    ("sse2.mfence", x86::Op::Mfence),
    ("sse2.pause", x86::Op::Pause),
    ("mmx.emms", x86::Op::Emms),
];

const ON_MEMORY: &[(&str, x86::Op)] = &[
    ("sse.ldmxcsr", x86::Op::Ldmxcsr),
    ("sse.stmxcsr", x86::Op::Stmxcsr),
    ("sse2.clflush", x86::Op::Clflush),
    ("clflushopt", x86::Op::Clflushopt),
    ("clwb", x86::Op::Clwb),
    ("fxsave", x86::Op::Fxsave),
    ("fxrstor", x86::Op::Fxrstor),
    ("fxsave64", x86::Op::Fxsave64),
    ("fxrstor64", x86::Op::Fxrstor64),
];

impl Lowering<'_> {
    pub fn machine_intrinsic(&mut self, inst: Inst, full_name: &str, operands: &[Typed]) -> Option<Value> {
        let ty = self.body.ty(inst);
        if let Some(operation) = Operation::from_name(full_name) {
            // What depends on the rounding mode or raises flags keeps its place in a function that may look at those.
            let has_floats = operands.iter().any(|operand| self.cx.lane_type(operand.ty).is_float());
            self.low.is_strict = has_floats && self.settings.is_strict;
            let value = self.by_pattern(operation, ty, operands);
            self.low.is_strict = false;
            return value;
        }
        let name = full_name.strip_prefix("x86.")?;
        let values: Values = operands.iter().map(|operand| operand.value).collect();
        let find = |table: &[(&str, x86::Op)]| table.iter().find(|(known, _)| *known == name).map(|&(_, op)| op);
        if let Some(op) = find(WITHOUT_OPERANDS) {
            self.low.effect(op);
            return Some(Value::NONE);
        }
        if let Some(op) = find(ON_MEMORY) {
            self.low.access(op, Place::at(values[0]));
            return Some(Value::NONE);
        }
        let family = name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
        Some(match family {
            // The code generator clears the high halves itself wherever that helps.
            "avx.vzeroupper" | "avx.vzeroall" => Value::NONE,
            "sse3.ldu.dq" | "avx.ldu.dq" => self.load(ty, Place::at(values[0]), Manner::default()),
            "rdtsc" => self.counter(x86::Op::Rdtsc, None),
            "rdpmc" => self.counter(x86::Op::Rdpmc, Some(values[0])),
            "xgetbv" => self.counter(x86::Op::Xgetbv, Some(values[0])),
            "rdtscp" => {
                let registers = [(Ty::I64, Reg::RAX), (Ty::I64, Reg::RDX), (Ty::I32, Reg::RCX)];
                let results = self.fixed_instruction(x86::Inst::bare(x86::Op::Rdtscp), &[], &registers);
                let time = self.join_halves(results[0], results[1]);
                self.low.tuple(&[time, results[2]])
            }
            "rdrand" | "rdseed" => {
                let op = if family == "rdrand" { x86::Op::Rdrand } else { x86::Op::Rdseed };
                let size = Size::holding(self.cx.member_type(ty, 0)?.int_width()? / 8);
                let number = self.fixed_instruction(
                    x86::Inst::new(op, size, Reg::RAX, &[]),
                    &[],
                    &[(Ty::I64, Reg::RAX), (Ty::I32, Reg::RCX)],
                );
                self.set_flag_result(Cond::B);
                let is_valid = self.resize(number[1], 1, 32);
                self.low.tuple(&[number[0], is_valid])
            }
            "addcarry" | "subborrow" => {
                let register = Ty::of_width(operands[1].ty.int_width()?);
                let carry = self.as_condition(values[0]);
                let (word, carry) = self.carry_step(
                    if family == "addcarry" { Op::Add } else { Op::Sub },
                    register,
                    values[1],
                    values[2],
                    Some(carry),
                );
                let carry = carry.unwrap_or_else(|| self.low.int(0));
                self.low.tuple(&[carry, word])
            }
            "sse2.maskmov.dqu" => {
                let instruction =
                    x86::Inst::new(x86::Op::Maskmovdqu, Size::Xmm, Reg::NONE, &[Reg::xmm(0), Reg::xmm(1)]);
                self.fixed_instruction(
                    instruction,
                    &[(values[0], Reg::xmm(0)), (values[1], Reg::xmm(1)), (values[2], Reg::RDI)],
                    &[],
                );
                Value::NONE
            }
            _ if name.starts_with("sse42.pcmp") && self.low.has(Features::SSE4_2) => {
                self.compare_strings(family, &values)?
            }
            _ if name.starts_with("avx2.gather") => self.gather_by_indices(ty, operands)?,
            _ if name.contains(".maskload.") && self.low.has(Features::AVX) => {
                self.load_by_mask(ty, Place::at(values[0]), values[1])?
            }
            _ if name.contains(".maskstore.") && self.low.has(Features::AVX) => {
                self.store_by_mask(Place::at(values[0]), values[1], operands[2])?
            }
            _ => return None,
        })
    }

    fn by_pattern(&mut self, operation: Operation, ty: Type, operands: &[Typed]) -> Option<Value> {
        let shapes = operands.iter().map(|operand| operand.ty).chain([ty]).filter_map(|ty| self.shape(ty));
        let kind = Kind::Lanes(Lane::F32, shapes.map(|shape| shape.size).max().unwrap_or(Size::Xmm));
        let parts: Vec<Values> = operands.iter().map(|operand| self.low.untuple(operand.value)).collect();
        let count = self.shape(ty).map_or(1, |shape| shape.registers());
        // A vector that the function's own features cannot hold in one register is split only where the table says so.
        let is_split = count > 1 || parts.iter().any(|parts| parts.len() > 1);
        if is_split && !self.low.has(Features::AVX512F) {
            return None;
        }
        let register = |index: usize| {
            self.try_op(operation, kind, &parts.iter().map(|parts| parts[index % parts.len()]).collect::<Values>())
        };
        let registers: Values = (0..count).map(register).collect::<Option<_>>()?;
        Some(self.of_words(&registers))
    }

    /// A byte that stands for a flag.
    fn as_condition(&mut self, byte: Value) -> Value {
        let is_bit = self.low.are_zero(byte, CONDITION_ZEROS) && !self.low[byte].is_condition();
        if is_bit {
            return byte;
        }
        // As a plain integer it ends the chain of conditions, which selection would otherwise compute from its start.
        let is_set = if self.low[byte].is_condition() { byte } else { self.compare_with(IntPredicate::Ne, 8, byte, 0) };
        self.resize(is_set, 1, 32)
    }

    /// Says which condition the last result of the last instruction with fixed registers is.
    fn set_flag_result(&mut self, cond: Cond) {
        self.low.calls.last_mut().expect("an instruction").flag_result = Some(cond);
    }

    fn compare_strings(&mut self, family: &str, values: &[Value]) -> Option<Value> {
        let (&control, values) = values.split_last()?;
        let has_lengths = values.len() == 4;
        let (op, result) = match (has_lengths, family.ends_with('m')) {
            (true, true) => (x86::Op::Pcmpestrm, (Ty::V128, Reg::XMM0)),
            (true, false) => (x86::Op::Pcmpestri, (Ty::I32, Reg::RCX)),
            (false, true) => (x86::Op::Pcmpistrm, (Ty::V128, Reg::XMM0)),
            (false, false) => (x86::Op::Pcmpistri, (Ty::I32, Reg::RCX)),
        };
        let registers: &[Reg] =
            if has_lengths { &[Reg::xmm(1), Reg::RAX, Reg::xmm(2), Reg::RDX] } else { &[Reg::xmm(1), Reg::xmm(2)] };
        let operands: Vec<(Value, Reg)> = values.iter().copied().zip(registers.iter().copied()).collect();
        let instruction = x86::Inst::new(op, Size::Xmm, Reg::NONE, &[Reg::xmm(1), Reg::xmm(2)])
            .with_imm(self.low.constant(control)? as i64);
        // After `estri` and its kin, a letter asks for a flag in place of the result.
        let cond = match family.get("sse42.pcmpestri".len()..)? {
            "" => return Some(self.fixed_instruction(instruction, &operands, &[result])[0]),
            "a" => Cond::A,
            "c" => Cond::B,
            "o" => Cond::O,
            "s" => Cond::S,
            _ => Cond::E,
        };
        let flag = self.fixed_instruction(instruction, &operands, &[(Ty::I32, Reg::RAX)])[0];
        self.set_flag_result(cond);
        Some(self.resize(flag, 1, 32))
    }

    /// Loads the lanes whose mask has its top bit set, and clears the others.
    pub fn load_by_mask(&mut self, ty: Type, place: Place, mask: Value) -> Option<Value> {
        let shape = self.shape(ty)?;
        let op = if shape.lane.bits() == 32 { x86::Op::Vmaskmovps } else { x86::Op::Vmaskmovpd };
        Some(self.low.append(Node::accessing(Op::Memory(op, shape.size), shape.ty(), place, &[mask])))
    }

    pub fn store_by_mask(&mut self, place: Place, mask: Value, value: Typed) -> Option<Value> {
        let shape = self.shape(value.ty)?;
        let op = if shape.lane.bits() == 32 { x86::Op::VmaskmovpsMr } else { x86::Op::VmaskmovpdMr };
        self.low.append(Node::accessing(Op::Memory(op, shape.size), Ty::Void, place, &[mask, value.value]));
        Some(Value::NONE)
    }

    /// A load for each lane, which on many processors is as quick as the instruction.
    fn gather_by_indices(&mut self, ty: Type, operands: &[Typed]) -> Option<Value> {
        let &[kept, base, indices, mask, scale] = operands else { return None };
        let element = self.cx.lane_type(ty);
        let index_width = self.cx.lane_type(indices.ty).int_width()?;
        let mut lanes = self.lanes(kept);
        let indices = self.lanes(indices);
        let masks = self.lanes(mask);
        for (lane, (position, mask)) in lanes.iter_mut().zip(masks.into_iter().enumerate()) {
            let Some(&index) = indices.get(position) else {
                *lane = self.zero(element);
                continue;
            };
            let index = self.sign_extend(index, index_width, 64);
            let place = self.indexed(Place::at(base.value), index, self.low.constant(scale.value)?);
            let mask = self.bits_of(Typed::new(element, mask));
            let is_wanted = self.compare_with(IntPredicate::Slt, scalar_kind(element).bits(), mask, 0);
            *lane = self.load_if(is_wanted, place, Typed::new(element, *lane));
        }
        Some(self.vector_of(ty, &lanes))
    }
}
