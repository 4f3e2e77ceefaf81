//! The floating-point environment: the rounding mode, and the state as a whole.

use phinery_ir::Type;
use phinery_x86::{self as x86, Size};

use super::memory::Manner;
use super::{Kind, Lowering, Typed};
use crate::low::{Op, Ty, Value};

/// The size of the C library's `fenv_t`, which is larger than its `femode_t`.
const STATE_SIZE: u64 = 32;

impl Lowering<'_> {
    /// The bits that one of the C library's functions writes.
    pub fn read_state(&mut self, function: &'static str, ty: Type) -> Value {
        let place = self.scratch_slot(self.cx.alloc_size(ty).unwrap_or(0).max(STATE_SIZE), 16);
        let address = self.address_of(place);
        self.call_library(function, Type::VOID, &[Typed::new(Type::PTR, address)]);
        self.load(ty, place, Manner::default())
    }

    /// Without a state it asks for the default one, whose address is -1 in the C libraries for Linux.
    pub fn write_state(&mut self, function: &'static str, state: Option<Typed>) {
        let address = match state {
            Some(state) => {
                let place = self.scratch_slot(self.cx.alloc_size(state.ty).unwrap_or(0).max(STATE_SIZE), 16);
                self.store(place, state, Manner::default());
                self.address_of(place)
            }
            None => self.low.int(u64::MAX),
        };
        self.call_library(function, Type::VOID, &[Typed::new(Type::PTR, address)]);
    }

    /// The machine numbers the modes nearest, down, up and towards zero; LLVM numbers them 1, 3, 2 and 0.
    pub fn rounding_mode(&mut self) -> Value {
        const LLVM_NUMBERS: i128 = 0b00_10_11_01;
        let word = self.scratch_slot(4, 4);
        self.low.access(x86::Op::Fnstcw, word);
        let control = self.low.load(Ty::I32, Size::Word, word);
        // The mode is in bits 10 and 11, and is wanted doubled.
        let field = self.binary_with(Op::LShr, 32, control, 9);
        self.two_bits_of(LLVM_NUMBERS, field)
    }

    /// The entry of a table of pairs of bits, at twice its number.
    fn two_bits_of(&mut self, table: i128, doubled: Value) -> Value {
        let table = self.typed_int(Type::I32, table).value;
        let position = self.binary_with(Op::And, 32, doubled, 6);
        let shifted = self.binary(Op::LShr, 32, table, position);
        self.op_with(super::Operation::And, Kind::Int(32), shifted, 3)
    }

    pub fn set_rounding_mode(&mut self, mode: Value) {
        const MACHINE_NUMBERS: i128 = 0b01_10_00_11;
        let doubled = self.binary(Op::Add, 32, mode, mode);
        let bits = self.two_bits_of(MACHINE_NUMBERS, doubled);
        let word = self.scratch_slot(4, 4);
        // x87 and SSE each have a control word, with the mode at its own position.
        let mut set = |[save, restore]: [x86::Op; 2], size: Size, position: i64| {
            self.low.access(save, word);
            let control = self.low.load(Ty::I32, size, word);
            let others = self.binary_with(Op::And, 32, control, !(3 << position));
            let field = self.binary_with(Op::Shl, 32, bits, position);
            let changed = self.binary(Op::Or, 32, others, field);
            self.low.store(size, word, changed);
            self.low.access(restore, word);
        };
        set([x86::Op::Fnstcw, x86::Op::Fldcw], Size::Word, 10);
        set([x86::Op::Stmxcsr, x86::Op::Ldmxcsr], Size::Dword, 13);
    }
}
