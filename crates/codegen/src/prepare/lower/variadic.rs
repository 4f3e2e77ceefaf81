//! Variable arguments, by the psABI: the function saves the registers that may hold some, and a `va_list` walks through those
//! and then through the stack.

use phinery_ir::{Inst, IntPredicate, Intrinsic};
use phinery_x86::{Features, Reg, Size};
use smallvec::smallvec;

use super::abi::{INTEGER_ARGUMENTS, Piece, Spots, VECTOR_ARGUMENTS};
use super::memory::Manner;
use super::{Lowered, Lowering, Values};
use crate::low::{Op, Place, Ty, Value};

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

impl Lowering<'_> {
    /// `forwards` says that a `musttail` call passes them on.
    pub fn receive_variable_arguments(&mut self, spots: Spots, forwards: bool) -> Lowered<()> {
        let starts_list = self.body.all_insts().any(|inst| self.body[inst].intrinsic() == Intrinsic::VaStart);
        if !starts_list && !forwards {
            return Ok(());
        }
        spots.check_variable_arguments()?;
        let vector_ty = if forwards && self.low.has(Features::AVX) { Ty::V256 } else { Ty::V128 };
        let integers = INTEGER_ARGUMENTS.iter().skip(spots.integers).map(|&register| (Ty::I64, register));
        let vectors = (spots.vectors..VECTOR_ARGUMENTS).map(|number| (vector_ty, Reg::xmm(number)));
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
        Ok(())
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
            // These are never in a register.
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
}
