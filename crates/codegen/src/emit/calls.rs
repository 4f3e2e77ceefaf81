//! Encodes all that is a call to the earlier stages: true calls, returns, fixed sequences, and statements of assembly.

use phinery_ir::EntityRef;
use phinery_x86::{self as x86, Address, Anchor, Op, Reg, Size};

use super::assemble::Assembler;
use super::buffer::{Label, Mark};
use crate::anchor::{Referent, Symbol, Via};
use crate::assembly::{self, Places, Start, Statement};
use crate::low::{self, Callee};
use crate::machine::{self, Block, Exit};
use crate::object::RelocationKind;

const CALL: u8 = 0xe8;
const JUMP: u8 = 0xe9;
/// Prefixes that change nothing about the instructions that they pad here.
const DATA16: u8 = 0x66;
const REX_W: u8 = 0x48;

/// A call that may unwind, for the exception table.
pub struct MarkedCall {
    pub start: Mark,
    pub end: Mark,
    pub pad: Option<(Label, low::Block)>,
}

impl Assembler<'_> {
    /// Some bytes that end in the opcode of a relative call or jump, and then its distance.
    fn put_direct(&mut self, bytes: &[u8], symbol: Symbol) {
        self.buffer.bytes.extend_from_slice(bytes);
        self.refer(self.buffer.bytes.len(), RelocationKind::Plt32, symbol, -4);
        self.buffer.bytes.extend_from_slice(&[0; 4]);
    }

    fn symbol_of(&self, anchor: Anchor) -> (Symbol, Via) {
        match self.function.low.anchors.get(anchor) {
            Some(Referent::Symbol(symbol, via)) => (symbol, via),
            other => unreachable!("{other:?} is no symbol"),
        }
    }

    /// `ended` is the block, if the call is its last instruction.
    pub fn call(
        &mut self,
        call: &low::Call,
        target: Option<x86::Inst>,
        operands: &[Reg],
        ended: Option<&Block>,
    ) -> Result<(), String> {
        let exit = ended.map(|block| block.exit);
        let start = self.buffer.mark();
        match &call.callee {
            Callee::Direct(anchor) => {
                self.put_direct(&[if exit == Some(Exit::TailCall) { JUMP } else { CALL }], self.symbol_of(*anchor).0)
            }
            Callee::Indirect => self.put(target.expect("an indirect call has its instruction")),
            Callee::Caller => self.put(x86::Inst::bare(Op::Ret)),
            Callee::Instruction(inst) => {
                self.put(inst.with_prefixes(self.settings.prefixes()));
                if let Some((cond, &register)) = call.flag_result.zip(call.results.last()) {
                    self.put(x86::Inst::new(Op::Set, Size::Dword, register, &[]).with_cond(cond));
                }
            }
            Callee::ThreadLocal(anchor) => self.thread_local(*anchor),
            Callee::SetJump => self.set_jump(),
            Callee::LongJump => self.long_jump(),
            Callee::Assembly(statement) => {
                let labels =
                    ended.filter(|block| block.exit == Exit::Invoke(None)).map_or(&[][..], |block| &block.succs[1..]);
                self.include(statement, operands, labels.iter().map(|edge| Label(edge.to)).collect())?;
            }
        }
        if call.uses_stack() && exit != Some(Exit::TailCall) || matches!(exit, Some(Exit::Invoke(_))) {
            let pad = if let Some((Exit::Invoke(Some(pad)), block)) = exit.zip(ended) {
                Some((Label(block.succs[1].to), pad))
            } else {
                None
            };
            self.calls.push(MarkedCall { start, end: self.buffer.mark(), pad });
        }
        // `longjmp` comes back by an indirect jump.
        if call.returns_twice && self.settings.unit.protects_branches && !matches!(call.callee, Callee::SetJump) {
            self.put(x86::Inst::bare(Op::Endbr64));
        }
        Ok(())
    }

    /// The general form is padded with prefixes, so that the linker has room for what it puts in its place.
    fn thread_local(&mut self, anchor: Anchor) {
        const GET_ADDRESS: Symbol = Symbol::Library("__tls_get_addr");
        let is_general = self.symbol_of(anchor).1 == Via::GeneralDynamic;
        if is_general {
            self.buffer.bytes.push(DATA16);
        }
        self.put(x86::Inst::new(Op::Lea, Size::Qword, Reg::RDI, &[]).with_memory(Address { anchor, ..Address::ZERO }));
        if !self.settings.unit.library_uses_got {
            return self.put_direct(if is_general { &[DATA16, DATA16, REX_W, CALL] } else { &[CALL] }, GET_ADDRESS);
        }
        if is_general {
            self.buffer.bytes.extend_from_slice(&[DATA16, REX_W]);
        }
        self.put_with_symbol(x86::Inst::bare(Op::Call), Address::ZERO, GET_ADDRESS, Via::Got);
    }

    /// The buffer holds the frame pointer, the place to resume at, and the stack pointer.
    fn set_jump(&mut self) {
        let mut rest = Vec::new();
        x86::encode(&machine::store(Reg::RAX, true, Size::Qword, Address::at(Reg::RDI, 8)), &mut rest);
        x86::encode(&x86::Inst::new(Op::Xor, Size::Dword, Reg::RAX, &[Reg::RAX, Reg::RAX]), &mut rest);
        let mut resumed = Vec::new();
        if self.settings.unit.protects_branches {
            x86::encode(&x86::Inst::bare(Op::Endbr64), &mut resumed);
        }
        x86::encode(&x86::Inst::new(Op::MovOi, Size::Dword, Reg::RAX, &[]).with_imm(1), &mut resumed);
        x86::encode_jump(None, true, resumed.len() as i32, &mut rest);
        self.put(
            x86::Inst::new(Op::Lea, Size::Qword, Reg::RAX, &[]).with_memory(Address::at(Reg::RIP, rest.len() as i32)),
        );
        self.buffer.bytes.extend(rest.into_iter().chain(resumed));
    }

    fn long_jump(&mut self) {
        for (register, offset) in [(Reg::RBP, 0), (Reg::RAX, 8), (Reg::RSP, 16)] {
            self.put(machine::load(register, true, Size::Qword, Address::at(Reg::RDI, offset)));
        }
        self.put(x86::Inst::new(Op::Jmp, Size::Dword, Reg::NONE, &[Reg::RAX]));
    }

    fn start_of_assembly(&self) -> Start {
        let global = self.module.global(self.id);
        let is_in_text = match global.section {
            Some(name) => self.module.cx.text(name) == b".text",
            None => !self.settings.unit.options.function_sections,
        };
        if is_in_text && global.comdat.is_none() { Start::InText } else { Start::Elsewhere }
    }

    fn include(&mut self, statement: &Statement, registers: &[Reg], labels: Vec<Label>) -> Result<(), String> {
        let resolve = |address: Address| match self.function.low.anchors.get(address.anchor) {
            Some(referent) => self.frame.resolve(self.function, address, referent, self.is_framed),
            None => address,
        };
        let unique = format!("{}_{}", self.id.index(), self.inclusions.len());
        let text = statement.fill_in(&Places { module: self.module, registers, in_frame: &resolve, unique })?;
        let object = assembly::assemble(&text, self.start_of_assembly(), self.settings.unit.options.assembler)?;
        let code = &object.sections[assembly::TEXT];
        // Its own padding is right only if it starts aligned as it would have in its own object.
        if code.align > 1 {
            self.align = self.align.max(code.align);
            self.buffer.align(code.align as u32);
        }
        let start = self.buffer.mark();
        self.buffer.bytes.extend_from_slice(&code.data);
        self.inclusions.push((start, object, labels));
        Ok(())
    }
}
