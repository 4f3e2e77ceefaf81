//! The two ends of a function: its fixed arguments, and its return.

use phinery_ir::{Attr, EntityRef, Inst, Opcode, TailKind, Type};
use phinery_x86::{Reg, RegSet};

use super::abi::{self, Piece, Spot, Spots};
use super::calls::Passing;
use super::memory::Manner;
use super::{Lowered, Lowering, Typed, Values};
use crate::anchor::Referent;
use crate::low::{Call, Callee, Op, Place, Ty, Value, above};

#[derive(Default)]
pub struct Entry {
    /// The pointer to the result, which is returned too.
    pub result_pointer: Option<Value>,
    /// Whether that is a hidden argument.
    is_result_in_memory: bool,
    pub result: Passing,
    /// What the fixed arguments have taken, and where the other registers are saved.
    pub variadic: Option<(Spots, Place)>,
    /// The registers that may hold variable arguments, for a `musttail` call to pass on.
    pub forwarded: Vec<(Value, Reg)>,
    /// The stack that every call's arguments fit in, and its alignment, once a dynamic allocation has asked.
    pub argument_area: Option<(u64, u64)>,
}

impl Lowering<'_> {
    pub fn enter(&mut self) -> Lowered<()> {
        let global = self.module.global(self.id);
        let function = global.as_function().expect("a function");
        let signature = self.cx.signature(global.value_type);
        for &ty in signature.params.iter().chain([&signature.result]) {
            self.check_type(ty)?;
            if !global.linkage.is_local() {
                self.check_foreign_type(ty)?;
            }
        }
        self.entry.result = self.passing(&[self.cx.attributes.ret(function.attrs)])?;
        if self.settings.is_naked {
            return Ok(());
        }
        let overwrites_arguments = self.has_forced_tail_call();

        let mut spots = Spots::new(function.convention, signature.variadic);
        match abi::result_registers(&self.pieces(signature.result)) {
            Some(registers) => self.low.frame.result_registers = RegSet::of(&registers),
            None => {
                let spot = spots.next(Piece::Integer(64));
                self.entry.result_pointer = Some(self.receive(Piece::Integer(64), spot, true));
                self.entry.is_result_in_memory = true;
            }
        }
        for (index, argument) in self.body.args().enumerate() {
            let attrs = self.cx.attributes.param(function.attrs, index);
            let passing = self.passing(&[attrs])?;
            abi::check_copy(function.convention, passing)?;
            let value = self.receive_argument(self.body.ty(argument), passing, &mut spots, overwrites_arguments);
            if attrs.has(Attr::SRet) && signature.result.is_void() {
                self.entry.result_pointer = Some(value);
            }
            self.values[argument.index()] = value;
        }
        self.low.frame.incoming_size = spots.stack_size;
        if signature.variadic {
            self.receive_variable_arguments(spots, overwrites_arguments)?;
        }
        self.set_guard();
        Ok(())
    }

    /// Only a cast and the return can follow a `musttail` call.
    fn has_forced_tail_call(&self) -> bool {
        let body = self.body;
        let is_forced = |&inst: &Inst| {
            body.op(inst) == Opcode::Call && self.cx.call_site(body[inst].call_site()).tail == TailKind::MustTail
        };
        body.blocks()
            .iter()
            .any(|&block| body.succs(block).is_empty() && body.insts(block).iter().rev().take(3).any(is_forced))
    }

    pub fn incoming(&mut self, offset: u64) -> Place {
        Place::anchored(self.low.anchors.of(Referent::Incoming)).plus(offset)
    }

    /// What is on the stack can be fetched again whenever it is needed, unless a tail call may change it.
    fn receive(&mut self, piece: Piece, spot: Spot, may_change: bool) -> Value {
        match spot {
            Spot::Register(register) => self.low.arrival(piece.ty(), register),
            Spot::Stack(offset) => {
                let place = self.incoming(offset);
                if may_change {
                    self.low.load(piece.ty(), piece.ty().size(), place)
                } else {
                    self.low.fetch(piece.ty(), place)
                }
            }
        }
    }

    fn receive_argument(&mut self, ty: Type, passing: Passing, spots: &mut Spots, may_change: bool) -> Value {
        if let Some((size, align)) = passing.copy {
            let place = self.incoming(spots.on_stack(size, align));
            return self.address_of(place);
        }
        let pieces = self.pieces(ty);
        let receive = |piece| {
            let spot = if passing.is_nest { Spot::Register(Reg::R10) } else { spots.next(piece) };
            self.receive(piece, spot, may_change)
        };
        let values: Values = pieces.into_iter().map(receive).collect();
        // Callers extend to 32 bits, and leave the rest of the register as it comes.
        if let Some(width @ ..32) = ty.int_width().filter(|_| passing.extension == Some(false)) {
            self.low.zeros[values[0].index()] |= above(width) & !above(32);
        }
        self.of_pieces(ty, &mut values.into_iter())
    }

    pub fn leave(&mut self, result: Option<Typed>) {
        let mut call = Call::new(Callee::Caller, RegSet::EMPTY);
        let mut operands = Values::new();
        if let Some((result, pointer)) =
            result.zip(self.entry.result_pointer).filter(|_| self.entry.is_result_in_memory)
        {
            self.store(Place::at(pointer), result, Manner::default());
        }
        self.check_guard();
        if let Some(pointer) = self.entry.result_pointer {
            // Callers do not take the pointer for a result, so a convention that preserves `rax` does so here too.
            if !self.settings.callee_saved.contains(Reg::RAX) {
                call.args.push(Reg::RAX);
                operands.push(pointer);
            }
        } else if let Some(mut result) = result {
            // A `bool` is extended to a byte, and a result that fills its part of the register is left to the caller.
            if let Some((is_signed, width @ ..64)) = self.entry.result.extension.zip(result.ty.int_width()) {
                let extended = if width == 1 || width == 8 || width == 16 {
                    width.max(8)
                } else {
                    Ty::of_width(width).size().bits()
                };
                result.value = self.extend(result.value, width, extended, is_signed);
            }
            let pieces = self.pieces(result.ty);
            let registers = abi::result_registers(&pieces).unwrap_or_default();
            let mut values = Values::new();
            self.push_piece_values(result, &mut values);
            // What is pushed last is on top of the x87 stack.
            for ((piece, register), value) in pieces.into_iter().zip(registers).zip(values).rev() {
                if register.is_x87() {
                    self.x87_push(piece.ty(), value);
                } else {
                    call.args.push(register);
                    operands.push(value);
                }
            }
        }
        self.append_listing(Op::Return, call, &operands);
    }
}
