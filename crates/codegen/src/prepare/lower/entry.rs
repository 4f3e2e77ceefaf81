//! The two ends of a function: its arguments, variable ones included, and its return.

use phinery_ir::{Attr, EntityRef, Inst, IntPredicate, Intrinsic, Opcode, TailKind, Type};
use phinery_x86::{self as x86, Features, Reg, RegSet, Size};
use smallvec::smallvec;

use super::abi::{self, INTEGER_ARGUMENTS, Piece, Spot, Spots, VECTOR_ARGUMENTS};
use super::calls::Passing;
use super::memory::Manner;
use super::{Lowered, Lowering, Typed, Values};
use crate::anchor::Referent;
use crate::low::{Call, Callee, Op, Place, Ty, Value, above};

/// The psABI's `va_list`, and the area to which a variadic function saves its registers.
mod list {
    pub const INTEGER_OFFSET: u64 = 0;
    pub const VECTOR_OFFSET: u64 = 4;
    pub const STACK_AREA: u64 = 8;
    pub const SAVE_AREA: u64 = 16;
    pub const SIZE: u64 = 24;
    pub const INTEGERS_END: u64 = 48;
    pub const VECTORS_END: u64 = 176;
}

#[derive(Default)]
pub struct Entry {
    /// The pointer to the result, which is returned too.
    pub result_pointer: Option<Value>,
    /// Whether that is a hidden argument.
    is_result_in_memory: bool,
    pub result: Passing,
    /// What the fixed arguments have taken, and where the other registers are saved.
    variadic: Option<(Spots, Place)>,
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
        let ends_in_forced_tail_call = |block| {
            let is_forced = |&inst: &Inst| {
                self.body.op(inst) == Opcode::Call
                    && self.cx.call_site(self.body[inst].call_site()).tail == TailKind::MustTail
            };
            self.body.succs(block).is_empty() && self.body.insts(block).iter().rev().take(3).any(is_forced)
        };
        let overwrites_arguments = self.body.blocks().iter().copied().any(ends_in_forced_tail_call);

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
        if self.entry.result_pointer.is_some() {
            self.low.frame.result_registers = RegSet::of(&[Reg::RAX]);
        }
        if signature.variadic {
            self.receive_variable_arguments(spots, overwrites_arguments);
        }
        self.set_guard();
        Ok(())
    }

    fn incoming(&mut self, offset: u64) -> Place {
        Place::anchored(self.low.anchors.of(Referent::Incoming)).plus(offset)
    }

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

    fn receive_variable_arguments(&mut self, spots: Spots, forwards: bool) {
        let starts_list = self.body.all_insts().any(|inst| self.body[inst].intrinsic() == Intrinsic::VaStart);
        if !starts_list && !forwards {
            return;
        }
        let vector_ty = if forwards && self.low.has(Features::AVX) { Ty::V256 } else { Ty::V128 };
        let integers = INTEGER_ARGUMENTS.iter().skip(spots.integers).map(|&register| (Ty::I64, register));
        let vectors = (spots.vectors..VECTOR_ARGUMENTS)
            .map(|number| (vector_ty, Reg::xmm(number)))
            .filter(|_| !self.settings.avoids_vectors);
        let received: Vec<(Value, Reg)> =
            integers.chain(vectors).map(|(ty, register)| (self.low.arrival(ty, register), register)).collect();
        let vector_count = self.low.arrival(Ty::I32, Reg::RAX);
        if starts_list {
            let area = self.scratch_slot(list::VECTORS_END, 16);
            for (&(value, _), index) in
                received.iter().filter(|(_, register)| register.is_general()).zip(spots.integers as u64..)
            {
                self.low.store(Size::Qword, area.plus(8 * index), value);
            }
            let has_vectors = self.compare_with(IntPredicate::Ne, 8, vector_count, 0);
            self.when(has_vectors, 0.2, &[], |lowering| {
                for &(value, register) in received.iter().filter(|(_, register)| register.is_vector()) {
                    lowering.low.store(
                        Size::Xmm,
                        area.plus(list::INTEGERS_END + 16 * u64::from(register.number())),
                        value,
                    );
                }
                Values::new()
            });
            self.entry.variadic = Some((spots, area));
        }
        self.entry.forwarded = received;
        self.entry.forwarded.push((vector_count, Reg::RAX));
    }

    pub fn start_list(&mut self, list: Place) -> Lowered<()> {
        let (spots, area) = self.entry.variadic.clone().ok_or("`llvm.va_start` in a function that is not variadic")?;
        let integer_offset = self.low.int(8 * spots.integers as u64);
        let vector_offset = self.low.int(list::INTEGERS_END + 16 * u64::from(spots.vectors));
        let stack_area = self.incoming(spots.stack_size);
        let [stack_area, save_area] = [stack_area, area].map(|place| self.address_of(place));
        self.low.store(Size::Dword, list.plus(list::INTEGER_OFFSET), integer_offset);
        self.low.store(Size::Dword, list.plus(list::VECTOR_OFFSET), vector_offset);
        self.low.store(Size::Qword, list.plus(list::STACK_AREA), stack_area);
        self.low.store(Size::Qword, list.plus(list::SAVE_AREA), save_area);
        Ok(())
    }

    pub fn copy_list(&mut self, to: Place, from: Place) {
        self.copy_inline(to, from, list::SIZE);
    }

    /// A `va_arg`.
    pub fn next_argument(&mut self, inst: Inst) -> Lowered<Value> {
        let ty = self.body.ty(inst);
        let list = self.place_of(self.body[inst].first());
        let (counter, step, end) = match self.pieces(ty)[..] {
            [Piece::Integer(_)] => (list::INTEGER_OFFSET, 8, list::INTEGERS_END),
            [Piece::Pair, _] => (list::INTEGER_OFFSET, 16, list::INTEGERS_END),
            [Piece::Vector(Ty::V256) | Piece::X87] => (list::VECTOR_OFFSET, 16, 0),
            [Piece::Vector(_) | Piece::ShortFloat] => (list::VECTOR_OFFSET, 16, list::VECTORS_END),
            _ => return Err("`va_arg` of a type that takes several registers".into()),
        };
        let offset = self.low.load(Ty::I32, Size::Dword, list.plus(counter));
        let next_offset = self.binary_with(Op::Add, 32, offset, step);
        let is_in_register = self.compare_with(IntPredicate::Ule, 32, next_offset, end as i64);

        let size = self.cx.alloc_size(ty).unwrap_or(0).next_multiple_of(8);
        let align = self.cx.abi_align(ty).bytes().max(8) as i64;
        let stack_area = self.low.load(Ty::I64, Size::Qword, list.plus(list::STACK_AREA));
        let raised = self.binary_with(Op::Add, 64, stack_area, align - 1);
        let on_stack = self.binary_with(Op::And, 64, raised, -align);
        let next_on_stack = self.binary_with(Op::Add, 64, on_stack, size as i64);
        let chosen = self.when(is_in_register, 0.8, &[(Ty::I64, on_stack), (Ty::I64, next_on_stack)], |lowering| {
            lowering.low.store(Size::Dword, list.plus(counter), next_offset);
            let save_area = lowering.low.load(Ty::I64, Size::Qword, list.plus(list::SAVE_AREA));
            smallvec![lowering.binary(Op::Add, 64, save_area, offset), stack_area]
        });
        self.low.store(Size::Qword, list.plus(list::STACK_AREA), chosen[1]);
        Ok(self.load(ty, Place::at(chosen[0]), Manner::default()))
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
            call.args.push(Reg::RAX);
            operands.push(pointer);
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
                match piece.ty() {
                    _ if !register.is_x87() => {
                        call.args.push(register);
                        operands.push(value);
                    }
                    Ty::F32 => self.x87(x86::Op::FldS, Some(value)),
                    Ty::F64 => self.x87(x86::Op::FldD, Some(value)),
                    _ => self.x87(x86::Op::Fld, Some(value)),
                }
            }
        }
        self.append_listing(Op::Return, call, &operands);
    }
}
