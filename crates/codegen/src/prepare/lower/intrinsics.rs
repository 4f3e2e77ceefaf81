//! Calls to intrinsics, by name. Those that compute a number go on to `numeric`, and the machine's own to `x86`.

use phinery_ir::{Constrained, Inst, Intrinsic, Opcode};
use phinery_x86::{self as x86, Address, Features, Reg, Size};

use super::calls::Passing;
use super::{Lowered, Lowering, Typed};
use crate::low::{Heat, Op, Ty, Value};

/// They only tell the optimizer something.
const HINTS: &[&str] = &[
    "assume",
    "donothing",
    "sideeffect",
    "lifetime.start",
    "lifetime.end",
    "invariant.end",
    "experimental.noalias.scope.decl",
    "var.annotation",
    "codeview.annotation",
    "fake.use",
    "pseudoprobe",
    "va_end",
    "clear_cache",
    "dbg.value",
    "dbg.declare",
    "dbg.label",
    "dbg.assign",
];

/// They give their first argument.
const IDENTITIES: &[&str] = &[
    "expect",
    "expect.with.probability",
    "annotation",
    "ptr.annotation",
    "launder.invariant.group",
    "strip.invariant.group",
    "ssa.copy",
    "arithmetic.fence",
    "threadlocal.address",
    "preserve.static.offset",
    "adjust.trampoline",
    "callbr.landingpad",
];

/// The name between `llvm.` and the suffixes that spell the types.
fn stem(name: &str) -> &str {
    phinery_ir::IntrinsicSignature::of_name(name.as_bytes()).map_or(&name["llvm.".len()..], |signature| signature.stem)
}

impl Lowering<'_> {
    pub fn intrinsic(&mut self, inst: Inst) -> Lowered<Value> {
        let row = &self.body[inst];
        let full_name =
            || String::from_utf8_lossy(self.module.name(self.body.direct_callee(inst).expect("a direct call")));
        let unknown_name;
        let name = match row.intrinsic() {
            Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd => return Ok(Value::NONE),
            intrinsic @ (Intrinsic::Memcpy
            | Intrinsic::Memmove
            | Intrinsic::Memset
            | Intrinsic::MemcpyInline
            | Intrinsic::MemsetInline) => {
                let is_tail = row.op == Opcode::Call && self.is_in_tail_position(inst, Passing::default());
                return Ok(self.transfer(inst, intrinsic, is_tail));
            }
            Intrinsic::Unknown => {
                unknown_name = full_name();
                stem(&unknown_name)
            }
            known => known.name(),
        };
        if !row.intrinsic().is_pure() && HINTS.contains(&name) {
            return Ok(Value::NONE);
        }
        if row.ty.is_vector()
            && let Some(value) = self.vector_idiom(inst)
        {
            return Ok(value);
        }
        let operands = self.all_typed(self.body.call_args(self.cx, inst));
        self.check_refusal()?;
        let value = if row.intrinsic().is_pure() {
            self.unfused_difference(inst, &operands).or_else(|| self.numeric(name, row.ty, &operands))
        } else if let Some(name) = name.strip_prefix("experimental.constrained.") {
            self.constrained(inst, name, &operands)?
        } else if name.starts_with("x86.") {
            self.machine_intrinsic(inst, name, &operands)
        } else if let Some(name) = name.strip_prefix("masked.") {
            self.masked_access(inst, name, &operands)
        } else if IDENTITIES.contains(&name) {
            Some(operands[0].value)
        } else {
            self.system_intrinsic(inst, name, &operands)?.or_else(|| self.numeric(name, row.ty, &operands))
        };
        value.ok_or_else(|| {
            format!(
                "the intrinsic `{}`",
                self.module.name(self.body.direct_callee(inst).expect("a direct call")).escape_ascii()
            )
        })
    }

    /// Clang writes `a * b - c` and `c - a * b` as `fmuladd` of a negation. Where that is not fused, it is a subtraction.
    fn unfused_difference(&mut self, inst: Inst, operands: &[Typed]) -> Option<Value> {
        if self.body[inst].intrinsic() != Intrinsic::FMulAdd || self.settings.features.contains(Features::FMA) {
            return None;
        }
        let args = self.body.call_args(self.cx, inst);
        let negation = |position: usize| Some((position, self.defined_by(args[position], Opcode::FNeg)?.first()));
        let (position, negated) = (0..args.len()).find_map(negation)?;
        let mut operands: [Typed; 3] = operands.try_into().ok()?;
        operands[position] = self.typed(negated);
        let [left, right, addend] = operands;
        let product = Typed::new(addend.ty, self.numeric("fmul", addend.ty, &[left, right])?);
        let is_addend_negated = position == 2;
        self.numeric("fsub", addend.ty, &if is_addend_negated { [product, addend] } else { [addend, product] })
    }

    /// A constrained operation is the plain one, made of instructions that stay where they are. The processor's own
    /// rounding mode is in force, and any mode that the call names is a promise about that.
    fn constrained(&mut self, inst: Inst, name: &str, operands: &[Typed]) -> Lowered<Option<Value>> {
        let Some(operation) = Constrained::of(self.module, self.body, inst) else { return Ok(None) };
        let operands = &operands[..operation.operands().len()];
        self.low.is_strict = true;
        let value = match operation.row.op {
            Opcode::Call => Ok(self.numeric(name, operation.row.ty, operands)),
            Opcode::FCmp => Ok(Some(self.constrained_compare(&operation, operands))),
            _ => self.operation(&operation.row, operands).map(Some),
        };
        self.low.is_strict = false;
        value
    }

    fn constrained_compare(&mut self, operation: &Constrained, operands: &[Typed]) -> Value {
        let predicate = operation.row.float_predicate();
        let is_signalling = operation.constraint.is_signalling;
        if let Some(mask) = self.constrained_mask(operation, operands) {
            return mask;
        }
        self.lanewise(operation.row.ty, operands, |lowering, _, lanes| {
            Some(lowering.float_compare(predicate, lanes[0], lanes[1].value, is_signalling))
        })
        .expect("floats can be compared")
    }

    /// The intrinsics that concern the frame, the machine or the environment. `None` for any other.
    fn system_intrinsic(&mut self, inst: Inst, name: &str, operands: &[Typed]) -> Lowered<Option<Value>> {
        let args = self.body.call_args(self.cx, inst);
        let ty = self.body.ty(inst);
        let number = |index: usize| self.body.as_int(args[index]).unwrap_or(0) as u64;
        Ok(Some(match name {
            "is.constant"
            | "allow.sanitize.address"
            | "allow.sanitize.hwaddress"
            | "allow.sanitize.memory"
            | "allow.sanitize.thread" => self.low.int(0),
            "allow.runtime.check" | "allow.ubsan.check" | "experimental.widenable.condition" => self.low.int(1),
            "invariant.start" => self.zero(ty),
            "get.dynamic.area.offset" => {
                let (size, _) = self.area_for_all_calls();
                self.low.int(size)
            }
            "objectsize" => self.typed_int(ty, if number(1) == 0 { -1 } else { 0 }).value,
            "stacksave" | "stackaddress" => self.stack_pointer(),
            "stackguard" => self.canary(),
            "thread.pointer" => self.thread_pointer(),
            "frameaddress" => self.frame_address(number(0)),
            "returnaddress" => {
                let place = self.return_address_place(number(0));
                self.low.load(Ty::I64, Size::Qword, place)
            }
            "addressofreturnaddress" | "eh.dwarf.cfa" => {
                let place = self.return_address_place(0).plus(if name == "eh.dwarf.cfa" { 8 + number(0) } else { 0 });
                self.address_of(place)
            }
            "eh.sjlj.setjmp" => self.set_jump(operands[0].value),
            "eh.typeid.for" => {
                let number = self.type_number(
                    self.body.to_const(self.cx, args[0]).ok_or("a type of exception that is not constant")?,
                )?;
                self.low.int(number.into())
            }
            "load.relative" => {
                let offset = self.signed_word(operands[1]);
                let place = self.place_of(args[0]);
                let entry = self.indexed(place, offset, 1);
                let distance = self.low.load(Ty::I32, Size::Dword, entry);
                let distance = self.sign_extend(distance, 32, 64);
                self.binary(Op::Add, 64, operands[0].value, distance)
            }
            "readcyclecounter" => self.counter(x86::Op::Rdtsc, None),
            "readsteadycounter" => self.low.int(0),
            "read_register" | "read_volatile_register" => match self.register_name(args[0]) {
                Some(b"rsp" | b"esp") => self.stack_pointer(),
                Some(b"rbp" | b"ebp") => self.frame_address(0),
                _ => return Ok(None),
            },
            "get.rounding" => self.rounding_mode(),
            "get.fpenv" => self.read_state("fegetenv", ty),
            "get.fpmode" => self.read_state("fegetmode", ty),
            "experimental.vector.compress" => self.compress(operands[0], operands[1], operands[2]),
            "experimental.vector.extract.last.active" => self.last_active(operands[0], operands[1], operands[2]),
            _ => return Ok(self.effect_intrinsic(inst, name, operands)?.then_some(Value::NONE)),
        }))
    }

    /// The same for those that give no value. Returns whether it is one of them.
    fn effect_intrinsic(&mut self, inst: Inst, name: &str, operands: &[Typed]) -> Lowered<bool> {
        let args = self.body.call_args(self.cx, inst);
        let number = |index: usize| self.body.as_int(args[index]).unwrap_or(0) as u64;
        match name {
            "trap" | "debugtrap" | "ubsantrap" => self.trap(inst, name)?,
            "stackrestore" => self.set_stack_pointer(operands[0].value),
            "write_register" if self.register_name(args[0]) == Some(b"rsp") => {
                self.set_stack_pointer(operands[1].value)
            }
            "eh.sjlj.longjmp" => self.long_jump(operands[0].value),
            "eh.unwind.init" => self.save_all_registers(),
            "set.rounding" => self.set_rounding_mode(operands[0].value),
            "set.fpenv" | "reset.fpenv" => self.write_state("fesetenv", operands.first().copied()),
            "set.fpmode" | "reset.fpmode" => self.write_state("fesetmode", operands.first().copied()),
            "experimental.memset.pattern" => self.fill_with_pattern(operands[0], operands[1], operands[2]),
            "prefetch" => self.prefetch(args[0], number(1) != 0, number(2)),
            "va_start" => {
                let list = self.place_of(args[0]);
                self.start_list(list)?;
            }
            "va_copy" => {
                let [to, from] = [args[0], args[1]].map(|list| self.place_of(list));
                self.copy_list(to, from);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn register_name(&self, operand: phinery_ir::Value) -> Option<&[u8]> {
        let metadata = &self.cx.metadata;
        metadata.as_string(metadata.operand(self.body[operand].as_metadata()?, 0)?)
    }

    fn trap(&mut self, inst: Inst, name: &str) -> Lowered<()> {
        let site = self.cx.call_site(self.body[inst].call_site());
        if self.cx.attributes.function(site.attrs).string(b"trap-func-name").is_some() {
            return Err("the attribute `trap-func-name`".into());
        }
        let instruction = match self.body.call_args(self.cx, inst).first().and_then(|&kind| self.body.as_int(kind)) {
            // The kind of check is the displacement, where a handler of the signal can read it.
            Some(kind) => x86::Inst::new(x86::Op::Ud1, Size::Dword, Reg::NONE, &[Reg::RAX])
                .with_memory(Address::at(Reg::RAX, kind as i32)),
            None => x86::Inst::bare(if name == "trap" { x86::Op::Ud2 } else { x86::Op::Int3 }),
        };
        self.fixed_instruction(instruction, &[], &[]);
        // A debugger goes on after its breakpoint.
        if name != "debugtrap" {
            let block = self.low.block;
            self.low[block].heat = Heat::Exceptional;
        }
        Ok(())
    }

    fn prefetch(&mut self, pointer: phinery_ir::Value, is_for_writing: bool, locality: u64) {
        use x86::Op::*;
        let op = match locality {
            _ if is_for_writing && self.low.has(Features::PRFCHW) => Prefetchw,
            0 => Prefetchnta,
            1 => Prefetcht2,
            2 => Prefetcht1,
            _ => Prefetcht0,
        };
        let place = self.place_of(pointer);
        self.low.access(op, place);
    }

    /// An instruction that gives 64 bits in `edx:eax`, perhaps by a number in `ecx`.
    pub fn counter(&mut self, op: x86::Op, selector: Option<Value>) -> Value {
        let operand = selector.map(|selector| (selector, Reg::RCX));
        let halves = self.fixed_instruction(
            x86::Inst::bare(op),
            operand.as_slice(),
            &[(Ty::I64, Reg::RAX), (Ty::I64, Reg::RDX)],
        );
        self.join_halves(halves[0], halves[1])
    }

    pub fn join_halves(&mut self, low: Value, high: Value) -> Value {
        let high = self.binary_with(Op::Shl, 64, high, 32);
        self.binary(Op::Or, 64, low, high)
    }
}
