//! Inline assembly: chooses a place for each operand, and makes the statement a call whose operands are in registers.

use phinery_analysis::Program;
use phinery_ir::{self as ir, Attr, ConstKind, GlobalId, InlineAsm, Inst, Opcode, Type};
use phinery_x86::{Reg, RegSet, Syntax};

use super::constraints::{self, Constraint, Direction};
use super::memory::Manner;
use super::types::Tys;
use super::{Lowered, Lowering, Typed, Values};
use crate::anchor::Referent;
use crate::assembly::{Operand, Statement};
use crate::low::{Call, Callee, Op, Place, Ty, Value, Weight};

/// An operand, with what the call has for it.
#[derive(Clone, Copy)]
struct Given {
    constraint: Constraint,
    ty: Type,
    argument: Option<ir::Value>,
}

/// Where the assembly leaves an output.
enum Output {
    /// In these of the call's results.
    Registers(std::ops::Range<usize>),
    Flag(usize),
    Memory(Place),
    /// At its own address.
    Done,
}

#[derive(Default)]
struct Plan {
    inputs: Values,
    input_registers: Vec<Reg>,
    ties: Vec<Option<usize>>,
    result_tys: Tys,
    result_registers: Vec<Reg>,
    /// The registers that a constraint has named or that have been picked for one.
    taken: RegSet,
    /// Whether the results must have named registers, because they arrive along edges.
    ends_block: bool,
}

impl Plan {
    /// `NONE` leaves the choice to the allocator.
    fn pick(&mut self, allowed: RegSet, ty: Ty, must_be_named: bool) -> Lowered<Reg> {
        let class = if ty.is_integer() { RegSet::GENERAL } else { RegSet::VECTOR };
        let allowed = allowed.intersection(class);
        if allowed == class && !must_be_named {
            return Ok(Reg::NONE);
        }
        let is_only = allowed.iter().count() == 1;
        let free =
            if is_only { allowed } else { allowed.without(self.taken).without(RegSet::of(&[Reg::RSP, Reg::RBP])) };
        let register = free.iter().next().ok_or("assembly that needs more registers than there are")?;
        self.taken = self.taken.with(register);
        Ok(register)
    }

    fn add_input(&mut self, value: Value, register: Reg, tie: Option<usize>) -> usize {
        self.inputs.push(value);
        self.input_registers.push(register);
        self.ties.push(tie);
        self.inputs.len() - 1
    }

    fn add_result(&mut self, ty: Ty, allowed: RegSet) -> Lowered<usize> {
        let register = self.pick(allowed, ty, self.ends_block)?;
        self.result_tys.push(ty);
        self.result_registers.push(register);
        Ok(self.result_tys.len() - 1)
    }
}

impl Lowering<'_> {
    pub fn inline_assembly(&mut self, inst: Inst, assembly: &InlineAsm) -> Lowered<Value> {
        let constraints = constraints::parse(&String::from_utf8_lossy(self.cx.text(assembly.constraints)))?;
        let given = self.match_arguments(inst, &constraints.operands)?;
        let op = self.body.op(inst);
        let named = given.iter().map(|given| given.constraint.registers).filter(|set| set.iter().count() == 1);
        let ends_block = op == Opcode::CallBr || op == Opcode::Invoke && assembly.unwinds;
        let mut plan = Plan { taken: named.fold(constraints.clobbers, RegSet::union), ends_block, ..Plan::default() };

        let mut outputs = Vec::new();
        let mut operands = Vec::new();
        let mut labels = 0..;
        for each in &given {
            let operand = match each.constraint.direction {
                Direction::Label => Operand::Label(labels.next().expect("a number")),
                Direction::Input => self.place_input(each, &outputs, &operands, &mut plan)?,
                Direction::Output => {
                    let (operand, output) = self.place_output(each, &mut plan)?;
                    outputs.push(output);
                    operand
                }
            };
            operands.push(operand);
        }
        // The results' registers are listed after the inputs'. Outputs are the first operands, so the lists stay in step.
        let mut flags = Vec::new();
        for ((operand, output), each) in operands.iter_mut().zip(&outputs).zip(&given) {
            match (operand, output) {
                (Operand::Register(index, _), _) => *index += plan.inputs.len(),
                (_, Output::Flag(result)) => {
                    flags.extend(each.constraint.flag.map(|cond| (cond, result + plan.inputs.len())))
                }
                _ => {}
            }
        }
        let statement = Statement {
            template: self.cx.text(assembly.template).into(),
            syntax: if assembly.intel_dialect { Syntax::Intel } else { Syntax::Att },
            operands,
            ties: std::mem::take(&mut plan.ties),
            flags,
            has_early_result: given.iter().any(|each| each.constraint.is_early),
            uses_stack: assembly.align_stack || assembly.unwinds,
        };
        let mut call = Call::new(
            Callee::Assembly(Box::new(statement)),
            constraints.clobbers.without(RegSet::of(&plan.result_registers)),
        );
        call.args = plan.input_registers[..].into();
        call.results = plan.result_registers[..].into();

        if op == Opcode::CallBr {
            return self.branch_by_assembly(inst, call, &plan, &given, &outputs);
        }
        let results = if ends_block {
            self.append_invoke(call, &plan.inputs, &plan.result_tys)
        } else {
            let node = self.append_call(call, &plan.inputs, &plan.result_tys);
            node.results(plan.result_tys.len()).collect()
        };
        Ok(self.collect_outputs(self.body.ty(inst), &given, &outputs, &results))
    }

    fn match_arguments(&self, inst: Inst, constraints: &[Constraint]) -> Lowered<Vec<Given>> {
        let call = Program::new(self.module).call(self.body, inst);
        let ty = self.body.ty(inst);
        let is_returned =
            |constraint: &Constraint| constraint.direction == Direction::Output && !constraint.is_indirect;
        let has_several = constraints.iter().filter(|constraint| is_returned(constraint)).count() > 1;
        let mut results = if has_several { self.member_types(ty).collect() } else { vec![ty] }.into_iter();
        let mut arguments = self.body.call_args(self.cx, inst).iter().copied().enumerate();
        let give = |&constraint: &Constraint| {
            if constraint.direction == Direction::Label {
                return Some(Given { constraint, ty: Type::PTR, argument: None });
            }
            if is_returned(&constraint) {
                return Some(Given { constraint, ty: results.next()?, argument: None });
            }
            let (index, argument) = arguments.next()?;
            let pointee = call.param_attrs(index).iter().find_map(|attrs| attrs.ty(Attr::ElementType));
            Some(Given {
                constraint,
                ty: if constraint.is_indirect { pointee? } else { self.body.ty(argument) },
                argument: Some(argument),
            })
        };
        constraints
            .iter()
            .map(give)
            .collect::<Option<_>>()
            .ok_or_else(|| "assembly whose operands do not match its constraints".into())
    }

    /// The type as which a value is in one of the registers that its constraint allows, if it can be.
    fn type_in_register(&self, given: &Given) -> Option<Type> {
        let bits = self.cx.store_size(given.ty)? * 8;
        let allows = |class| !given.constraint.registers.intersection(class).is_empty();
        let is_integer = given.ty.is_int() || given.ty.is_pointer();
        let is_wide = bits == 256 && self.low.has(phinery_x86::Features::AVX);
        match bits {
            128 if given.constraint.is_pair => Some(Type::I128),
            ..=64 if given.constraint.is_pair || allows(RegSet::GENERAL) && (is_integer || !allows(RegSet::VECTOR)) => {
                Some(if is_integer { given.ty } else { Type::int(bits as u32) })
            }
            _ if !allows(RegSet::VECTOR) => None,
            _ if given.ty.is_vector() && self.shape(given.ty).is_some() && (bits <= 128 || is_wide) => Some(given.ty),
            32 => Some(Type::FLOAT),
            64 => Some(Type::DOUBLE),
            128 => Some(Type::float(ir::FloatFormat::Quad)),
            _ => None,
        }
    }

    /// The same bytes as another type.
    fn through_memory(&mut self, typed: Typed, to: Type) -> Value {
        if typed.ty == to {
            return typed.value;
        }
        let slot = self.scratch_slot(32, 16);
        self.store(slot, typed, Manner::default());
        self.load(to, slot, Manner::default())
    }

    /// Each register that a value of this type takes, with those that it may be.
    fn registers_for(&self, given: &Given, ty: Type) -> impl Iterator<Item = (Ty, RegSet)> + use<> {
        let mut tys = Tys::new();
        self.push_tys(ty, &mut tys);
        let Constraint { registers, is_pair, .. } = given.constraint;
        tys.into_iter()
            .zip([Reg::RAX, Reg::RDX])
            .map(move |(ty, half)| (ty, if is_pair { RegSet::of(&[half]) } else { registers }))
    }

    fn register_operand(&self, index: usize, ty: Type) -> Operand {
        Operand::Register(index, self.cx.store_size(ty).unwrap_or(8).next_power_of_two() as u8)
    }

    fn place_output(&mut self, given: &Given, plan: &mut Plan) -> Lowered<(Operand, Output)> {
        if given.constraint.flag.is_some() {
            return Ok((Operand::Flag, Output::Flag(plan.add_result(Ty::I32, RegSet::GENERAL)?)));
        }
        if let Some(ty) = self.type_in_register(given) {
            let start = plan.result_tys.len();
            for (ty, allowed) in self.registers_for(given, ty) {
                plan.add_result(ty, allowed)?;
            }
            return Ok((self.register_operand(start, ty), Output::Registers(start..plan.result_tys.len())));
        }
        match given.argument {
            _ if !given.constraint.allows_memory => {
                Err("an output of assembly that does not fit its constraint".into())
            }
            Some(address) => Ok((self.memory_operand(address, plan), Output::Done)),
            None => {
                let slot = self.scratch_slot_for(given.ty);
                Ok((Operand::InFrame(crate::machine::anchored(slot)), Output::Memory(slot)))
            }
        }
    }

    fn place_input(
        &mut self,
        given: &Given,
        outputs: &[Output],
        operands: &[Operand],
        plan: &mut Plan,
    ) -> Lowered<Operand> {
        const MISFIT: &str = "an input of assembly that does not fit its constraint";
        let Given { constraint, argument, .. } = *given;
        let argument = argument.ok_or(MISFIT)?;
        if constraint.is_address || constraint.is_indirect && constraint.allows_memory {
            return Ok(self.memory_operand(argument, plan));
        }
        if let Some(constant) = self.constant_operand(argument, constraint) {
            return Ok(constant);
        }
        let mut typed = self.typed(argument);
        if constraint.is_indirect {
            typed = Typed::new(given.ty, self.load(given.ty, Place::at(typed.value), Manner::default()));
        }
        let mut given = *given;
        let tied = match constraint.tie.map(|output| (outputs.get(output), output)) {
            None => None,
            Some((Some(Output::Registers(results)), _)) => Some(results.clone()),
            Some((Some(&Output::Memory(slot)), output)) => {
                self.store(slot, typed, Manner::default());
                return Ok(operands[output]);
            }
            Some(_) => return Err(MISFIT.into()),
        };
        if let Some(results) = &tied {
            given.constraint.registers =
                if plan.result_tys[results.start].is_integer() { RegSet::GENERAL } else { RegSet::VECTOR };
            given.constraint.is_pair = results.len() == 2;
        }
        let Some(ty) = self.type_in_register(&given) else {
            let slot = Some(self.scratch_slot_for(typed.ty)).filter(|_| constraint.allows_memory).ok_or(MISFIT)?;
            self.store(slot, typed, Manner::default());
            return Ok(Operand::InFrame(crate::machine::anchored(slot)));
        };
        let mut value = self.through_memory(typed, ty);
        if ty == Type::I1 {
            value = self.low.zero_extend(value, 1, 32);
        }
        let mut parts = Values::new();
        self.push_parts(Typed::new(ty, value), &mut parts);
        let start = plan.inputs.len();
        for (index, (part, (ty, allowed))) in parts.into_iter().zip(self.registers_for(&given, ty)).enumerate() {
            let result = tied.as_ref().map(|results| results.start + index);
            let register = match result {
                Some(result) => plan.result_registers[result],
                None => plan.pick(allowed, ty, false)?,
            };
            plan.add_input(part, register, result);
        }
        Ok(self.register_operand(start, ty))
    }

    fn constant_operand(&self, argument: ir::Value, constraint: Constraint) -> Option<Operand> {
        let Constraint { constants, registers, .. } = constraint;
        if let Some(unsigned) = self.body.as_int(argument) {
            // `true` is 1 for every constraint.
            let signed =
                if self.body.ty(argument) == Type::I1 { unsigned as i128 } else { self.body.as_signed(argument)? };
            return constants.number(signed, unsigned).map(Operand::Number);
        }
        if matches!(self.cx.constant(self.body.to_const(self.cx, argument)?).kind, ConstKind::Null) {
            return constants.number(0, 0).map(Operand::Number);
        }
        let (id, offset) = self.global_and_offset(argument)?;
        let prefers_register = !registers.is_empty() && registers != RegSet::ALL;
        (constants.allows_symbols && !prefers_register).then_some(Operand::Symbol(id, offset))
    }

    fn global_and_offset(&self, pointer: ir::Value) -> Option<(GlobalId, i64)> {
        phinery_analysis::global_offset(self.cx, self.body.to_const(self.cx, pointer)?)
    }

    fn memory_operand(&mut self, pointer: ir::Value, plan: &mut Plan) -> Operand {
        let is_near = |&(id, _): &(GlobalId, i64)| {
            self.is_local(id) && self.module.global(id).thread_local == ir::ThreadLocal::None
        };
        if let Some((id, offset)) = self.global_and_offset(pointer).filter(is_near) {
            return Operand::Global(id, offset);
        }
        let address = self.value(pointer);
        let node = self.low[address];
        if node.op == Op::Address && matches!(self.low.anchors.get(node.place().anchor), Some(Referent::Slot(_))) {
            return Operand::InFrame(crate::machine::anchored(node.place()));
        }
        Operand::Indirect(plan.add_input(address, Reg::NONE, None))
    }

    /// Stores the indirect outputs, and gives the call's value.
    fn collect_outputs(&mut self, ty: Type, given: &[Given], outputs: &[Output], results: &[Value]) -> Value {
        let mut returned = Values::new();
        for (each, output) in given.iter().zip(outputs) {
            let value = match output {
                Output::Done => continue,
                Output::Memory(slot) => self.load(each.ty, *slot, Manner::default()),
                Output::Flag(result) => self.low.zero_extend(results[*result], 8, 32),
                Output::Registers(range) => {
                    let held_as = self.type_in_register(each).expect("it is in a register");
                    let mut registers = results[range.clone()].iter().copied();
                    let value = self.assemble(held_as, &mut |_, _| registers.next().expect("a result for each part"));
                    self.through_memory(Typed::new(held_as, value), each.ty)
                }
            };
            match each.argument {
                None => returned.push(value),
                Some(address) => {
                    let place = self.place_of(address);
                    self.store(place, Typed::new(each.ty, value), Manner::default());
                }
            }
        }
        match returned[..] {
            [] if ty.is_void() => Value::NONE,
            [only] => only,
            _ => self.low.tuple(&returned),
        }
    }

    /// `asm goto`. Each edge gets a block in which the results arrive.
    fn branch_by_assembly(
        &mut self,
        inst: Inst,
        call: Call,
        plan: &Plan,
        given: &[Given],
        outputs: &[Output],
    ) -> Lowered<Value> {
        const CHANCE_OF_A_JUMP: f32 = 0.1;
        if outputs.iter().any(|output| matches!(output, Output::Flag(_))) {
            return Err("a condition as an output of `asm goto`".into());
        }
        let ty = self.body.ty(inst);
        let slot = (!ty.is_void()).then(|| self.scratch_slot_for(ty));
        self.results_in_frame.extend(slot.map(|slot| (inst.value(), slot)));
        self.append_listing(Op::Invoke, call, &plan.inputs);
        let weight = |index| Weight::Guessed(if index == 0 { 1.0 } else { CHANCE_OF_A_JUMP });
        let entrances: Vec<_> =
            (0..self.body.succs(self.block).len()).map(|index| self.add_successor(weight(index))).collect();
        for (index, entrance) in entrances.into_iter().enumerate() {
            self.low.block = entrance;
            let results: Values = plan
                .result_tys
                .iter()
                .zip(&plan.result_registers)
                .map(|(&ty, &register)| self.low.arrival(ty, register))
                .collect();
            let value = self.collect_outputs(ty, given, outputs, &results);
            if let Some(slot) = slot {
                self.store(slot, Typed::new(ty, value), Manner::default());
            }
            self.follow(index)?;
        }
        Ok(Value::NONE)
    }
}
