//! Tells the allocator about each instruction's operands.
//!
//! An instruction whose destination is tied to its first source may have them in different places: `rewrite` then copies
//! the source first. So the other sources must outlive that copy, unless they can trade places with the first.

use phinery_regalloc::{self as regalloc, Class, Constraint, Home, OperandId, Role, Tie, Var};
use phinery_x86::{self as x86, Reg, RegSet, Size, Traits};

use crate::low::{Call, Callee, Op, Value};
use crate::machine::{Function, Inst, Kind, Source};

/// Every move costs this much for its size alone, however seldom it runs.
const SIZE_COST: f32 = 0.002;

/// The form of an operation that works on memory in place.
pub fn in_place_form(op: x86::Op) -> Option<x86::Op> {
    use x86::Op::*;
    match op {
        Add => Some(AddMr),
        Sub => Some(SubMr),
        And => Some(AndMr),
        Or => Some(OrMr),
        Xor => Some(XorMr),
        _ => (op.form().rm_role == x86::Role::Destination
            && !op.form().has(Traits::BITSTRING)
            && !op.form().has(Traits::SSE))
        .then_some(op),
    }
}

/// Can the first two sources trade places, perhaps by a change of the condition or the form?
pub fn can_exchange(inst: &x86::Inst) -> bool {
    inst.memory.is_none() && (inst.op.form().has(Traits::COMMUTES) || matches!(inst.op, x86::Op::Cmov | x86::Op::CmpMr))
}

/// Can it be a `lea`, which has no tie?
pub fn can_be_lea(inst: &x86::Inst, keeps_flags: bool) -> bool {
    let is_sum = matches!(inst.op, x86::Op::Add | x86::Op::AddMi) || inst.op == x86::Op::ShlI && inst.imm <= 3;
    is_sum && !keeps_flags && inst.memory.is_none() && inst.size >= Size::Dword
}

fn var_of(register: Reg) -> Option<Var> {
    register.as_virtual().map(Var::Value).or(register.as_physical().map(Var::Register))
}

pub fn describe(function: &Function, forbidden: impl Fn(usize) -> RegSet) -> regalloc::Function {
    let low = &function.low;
    let size = function.blocks.iter().map(|block| block.insts.len() + 1).sum();
    let mut out = Description(regalloc::Function::with_capacity(function.virtuals.len(), size));
    for each in &function.virtuals {
        let home = match low[each.constant].op {
            Op::Absent => Home::Slot,
            Op::Fetch(_) => Home::InMemory(each.constant.index() as u32),
            _ => Home::Constant(each.constant.index() as u32),
        };
        out.0.add_value(
            if each.ty.is_integer() { Class::General } else { Class::Vector },
            each.ty.size().bytes(),
            home,
        );
    }
    out.0.keeps_slots_apart = low.frame.returns_twice;
    out.0.storable_constants = low
        .nodes
        .iter()
        .map(|node| node.op == Op::Const && node.ty.is_integer() && i32::try_from(node.imm).is_ok())
        .collect();
    for each in &function.loops {
        out.0.add_loop(each.blocks.clone(), each.parent, each.entry_frequency + SIZE_COST);
    }
    for (index, block) in function.blocks.iter().enumerate() {
        out.0.add_block(block.frequency + SIZE_COST, block.innermost_loop, forbidden(index).0);
        block.params.iter().filter_map(|param| param.as_virtual()).for_each(|param| out.0.add_parameter(param));
        block.insts.iter().for_each(|inst| out.instruction(function, inst));
        for edge in &block.succs {
            let arguments = function.arguments_of(edge);
            out.0.add_edge(edge.to, edge.frequency + SIZE_COST, arguments.iter().map(|&source| source_var(source)));
        }
    }
    out.0.finish();
    out.0
}

fn constant_var(leaf: Value) -> Var {
    Var::Constant(leaf.index() as u32)
}

fn source_var(source: Source) -> Var {
    match source {
        Source::Register(register) => var_of(register).expect("a register"),
        Source::Constant(leaf) => constant_var(leaf),
        Source::Undefined => Var::Undefined,
    }
}

struct Description(regalloc::Function);

impl Description {
    #[inline]
    fn operand(&mut self, register: Reg, role: Role, constraint: Constraint) -> Option<OperandId> {
        var_of(register).map(|var| self.0.add_operand(var, role, constraint))
    }

    fn named(&mut self, registers: RegSet, role: Role) {
        if !registers.is_empty() {
            registers.iter().for_each(|register| _ = self.operand(register, role, Constraint::Register));
        }
    }

    #[inline]
    fn tie(&mut self, destination: Option<OperandId>, source: Option<OperandId>, kind: Tie) {
        if let Some((destination, source)) = destination.zip(source) {
            self.0.tie(destination, source, kind);
        }
    }

    #[inline]
    fn instruction(&mut self, function: &Function, inst: &Inst) {
        match &inst.kind {
            Kind::Plain(plain) => {
                self.0.add_inst(0);
                self.plain(plain, inst.keeps_flags);
            }
            Kind::Stacked(stacked) => {
                self.0.add_inst(0);
                self.operand(stacked.src[0], Role::Use, Constraint::Memory);
                self.operand(stacked.dst, Role::Def, Constraint::Memory);
            }
            Kind::Define(register) => {
                let index = register.as_virtual().expect("a virtual register");
                self.0.add_moves([(constant_var(function.virtuals[index as usize].constant), Var::Value(index))]);
            }
            Kind::Moves(range) => {
                let moves = function.moves_in(range).iter();
                self.0.add_moves(moves.map(|&(from, to)| (source_var(from), source_var(Source::Register(to)))));
            }
            Kind::Choose { dst, src, .. } => {
                self.0.add_inst(0);
                let first = self.operand(src[0], Role::Use, Constraint::Register);
                let destination = self.operand(*dst, Role::Def, Constraint::Register);
                let second = self.operand(src[1], Role::Use, Constraint::Register);
                [first, second].into_iter().for_each(|source| self.tie(destination, source, Tie::Commutative));
            }
            Kind::Call { call, target, operands } => {
                let call = &function.low.calls[*call as usize];
                self.0.add_inst(call.clobbers.0);
                target.iter().for_each(|target| self.plain(target, false));
                self.call(call, function.operands_in(operands));
            }
            _ => self.0.add_inst(0),
        }
    }

    /// The order is the first source, the destination, the other sources, the base and the index. `rewrite` counts on it.
    #[inline]
    fn plain(&mut self, inst: &x86::Inst, keeps_flags: bool) {
        let form = inst.op.form();
        let is_tied = inst.is_tied();
        let exchanges = can_exchange(inst);
        let is_lea = can_be_lea(inst, keeps_flags);
        let bytes = form.memory_bytes(inst.size).filter(|_| inst.memory.is_none() && !form.has(Traits::BITSTRING));
        let foldable = bytes.map_or(Constraint::Register, Constraint::Foldable);
        let constraint = |role: x86::Role| {
            if form.rm_role == role || exchanges && role != x86::Role::Destination {
                foldable
            } else {
                Constraint::Register
            }
        };
        let late =
            |register: Reg| if is_tied && !exchanges && register != inst.src[0] { Role::LateUse } else { Role::Use };

        let first = self.operand(
            inst.src[0],
            Role::Use,
            if is_tied && !exchanges { Constraint::Anywhere } else { constraint(x86::Role::Source(0)) },
        );
        let written = match bytes {
            Some(bytes) if is_tied && in_place_form(inst.op).is_some() => Constraint::InPlace(bytes),
            _ if form.modifies => Constraint::Register,
            _ => constraint(x86::Role::Destination),
        };
        let destination = self.operand(inst.dst, Role::Def, written);
        let second = self.operand(inst.src[1], late(inst.src[1]), constraint(x86::Role::Source(1)));
        self.operand(
            inst.src[2],
            late(inst.src[2]),
            if form.rm_role == x86::Role::Source(2) { foldable } else { Constraint::Register },
        );
        for register in inst.memory.iter().flat_map(|address| [address.base, address.index]) {
            self.operand(register, late(register), Constraint::Register);
        }
        self.named(form.reads, Role::Use);
        self.named(form.writes, Role::Def);

        if is_tied {
            let kind = if is_lea {
                Tie::Slight
            } else if exchanges {
                Tie::Commutative
            } else {
                Tie::Copy
            };
            self.tie(destination, first, kind);
            self.tie(destination, second.filter(|_| exchanges), kind);
        }
    }

    fn call(&mut self, call: &Call, operands: &[Reg]) {
        let Callee::Assembly(statement) = &call.callee else {
            self.named(RegSet::of(&call.args), Role::Use);
            return self.named(RegSet::of(&call.results), Role::Def);
        };
        // The inputs avoid the clobbered registers, and those that the copies for ties write. Only the first tied input,
        // whose copy goes first, may share the register of its result.
        let (inputs, results) = operands.split_at(call.args.len());
        let is_tied = |input: usize| statement.ties[input].is_some() && inputs[input].as_virtual().is_some();
        let first_tied = (0..inputs.len()).find(|&input| is_tied(input));
        let are_late = first_tied.is_some() || !call.clobbers.is_empty() || statement.has_early_result;
        let add_input = |index: usize| {
            let role = if are_late && Some(index) != first_tied { Role::LateUse } else { Role::Use };
            self.operand(inputs[index], role, Constraint::Register)
        };
        let input_ids: Vec<_> = (0..inputs.len()).map(add_input).collect();
        let result_ids: Vec<_> =
            results.iter().map(|&result| self.operand(result, Role::Def, Constraint::Register)).collect();
        if let Some(input) = first_tied {
            self.tie(statement.ties[input].and_then(|result| result_ids[result]), input_ids[input], Tie::Copy);
        }
    }
}
