//! Calls, returns and jumps through tables.

use phinery_x86::{self as x86, Address, Prefixes, Reg, Size};
use smallvec::SmallVec;

use super::Selector;
use crate::anchor::{Referent, Via};
use crate::low::{Callee, Node, Op, Ty, Value};
use crate::machine::{self, Exit, Kind, Source};

impl Selector<'_> {
    pub fn call(&mut self, value: Value) {
        self.push_call(value);
        self.take_results(value, &self.low.call(value).results);
    }

    pub fn final_call(&mut self, value: Value) -> Exit {
        self.push_call(value);
        match self.low[value].op {
            Op::Return => Exit::Return,
            Op::TailCall => Exit::TailCall,
            _ => Exit::Invoke(
                self.low[self.block]
                    .succs
                    .get(1)
                    .map(|edge| edge.to)
                    .filter(|pad| self.low.handlers.pads.contains_key(pad)),
            ),
        }
    }

    fn push_call(&mut self, value: Value) {
        let call = self.low.call(value);
        let operands = self.low.operands(value);
        // A constant is better made again after a call than kept across it.
        if call.uses_stack() {
            self.constants.forget();
        }
        let mut moves: SmallVec<[(Source, Reg); 8]> = SmallVec::new();
        for (&operand, &register) in operands.iter().zip(&call.args).filter(|(_, register)| **register != Reg::NONE) {
            moves.push((self.source(operand), register));
        }
        let target = matches!(call.callee, Callee::Indirect).then(|| self.indirect_target(value, &mut moves));
        let start = self.operands.len() as u32;
        if let Callee::Assembly(statement) = &call.callee {
            let input = |(index, (&operand, &register)): (usize, (&Value, &Reg))| match register {
                Reg::NONE if statement.ties[index].is_some() => self.expendable(operand),
                Reg::NONE => self.register(operand),
                named => named,
            };
            let mut registers: SmallVec<[Reg; 8]> = operands.iter().zip(&call.args).enumerate().map(input).collect();
            registers.extend(
                call.results.iter().enumerate().map(|(index, &named)| {
                    if named == Reg::NONE { self.destination(value.result(index)) } else { named }
                }),
            );
            self.operands.extend(registers);
        }
        self.push_moves(moves);
        self.push_kind(Kind::Call {
            call: self.low[value].imm as u32,
            target,
            operands: start..self.operands.len() as u32,
        });
    }

    fn indirect_target(&mut self, value: Value, moves: &mut SmallVec<[(Source, Reg); 8]>) -> x86::Inst {
        let call = self.low.call(value);
        let pointer = *self.low.operands(value).last().expect("a callee");
        let is_tail = self.low[value].op == Op::TailCall;
        let mut inst = x86::Inst::new(if is_tail { x86::Op::Jmp } else { x86::Op::Call }, Size::Dword, Reg::NONE, &[]);
        inst.prefixes.set(Prefixes::NOTRACK, call.is_untracked && self.settings.unit.protects_branches);
        let node = &self.low[pointer];
        if node.op == Op::Fetch(Size::Qword)
            && matches!(self.low.anchors.get(node.place().anchor), Some(Referent::Symbol(_, Via::Got)))
        {
            return inst.with_memory(machine::anchored(node.place()));
        }
        if !is_tail {
            return self.with_operand(inst, pointer);
        }
        // The epilogue comes between, and leaves only these as they are.
        inst.src[0] = [Reg::RAX, Reg::R11, Reg::R10]
            .into_iter()
            .find(|register| !call.args.contains(register))
            .expect("a free register");
        moves.push((self.source(pointer), inst.src[0]));
        inst
    }

    /// Position-independent code has the distances from the table to its targets, which need no relocation.
    pub fn jump_through_table(&mut self, node: &Node) -> Exit {
        let index = self.register(node.args[0]);
        let mut jump = x86::Inst::new(x86::Op::Jmp, Size::Dword, Reg::NONE, &[]);
        jump.prefixes.set(Prefixes::NOTRACK, self.settings.unit.protects_branches);
        let table = self.register(node.args[1]);
        if self.settings.unit.is_position_independent {
            let [distance, target] = [(); 2].map(|()| self.temporary(Ty::I64));
            self.push(x86::Inst::new(x86::Op::Movsxd, Size::Qword, distance, &[]).with_memory(Address::indexed(
                table,
                index,
                Size::Dword,
            )));
            self.push(x86::Inst::new(x86::Op::Add, Size::Qword, target, &[distance, table]));
            jump.src[0] = target;
        } else {
            jump.memory = Some(Address::indexed(table, index, Size::Qword));
        }
        self.push(jump);
        Exit::Table(node.imm as u32)
    }
}
