//! Atomic operations.
//!
//! The processor keeps every order but that of a store before a load. So only a sequentially consistent store or fence
//! needs more than a plain instruction, and a locked one is sequentially consistent anyway.

use phinery_ir::{Inst, IntPredicate, Ordering, RmwOp, Row, SyncScope, Type};
use phinery_x86::{self as x86, Address, Cond, Features, Prefixes, Reg, RegSet, Size};
use smallvec::smallvec;

use super::memory::Manner;
use super::types::scalar_kind;
use super::{Kind, Lowered, Lowering, Operation, Typed};
use crate::low::{Call, Callee, Node, Op, Place, Segment, Ty, Value};

/// `__ATOMIC_SEQ_CST`, which is right for every order.
const STRONGEST_ORDER: i128 = 5;

/// Some bytes that are accessed atomically, as an integer.
#[derive(Clone, Copy)]
struct Cell {
    place: Place,
    width: u32,
    means: Means,
}

#[derive(Clone, Copy, PartialEq)]
enum Means {
    Register(Size),
    /// `cmpxchg16b`
    Pair,
    /// `libatomic`, which takes a lock.
    Library,
}

impl Lowering<'_> {
    fn cell(&self, ty: Type, place: Place, row: &Row) -> Lowered<Cell> {
        let bytes = self.cx.store_size(ty).unwrap_or(0);
        let means = match bytes {
            _ if row.align().bytes() < bytes => Means::Library,
            1 | 2 | 4 | 8 => Means::Register(Size::holding(bytes as u32)),
            16 if self.low.has(Features::CX16) => Means::Pair,
            _ => Means::Library,
        };
        if means == Means::Library && place.segment != Segment::None {
            return Err("a wide or unaligned atomic operation in a segment".into());
        }
        Ok(Cell { place, width: 8 * bytes as u32, means })
    }

    pub fn fence(&mut self, access: phinery_ir::Access) -> Value {
        if access.ordering == Ordering::SeqCst && access.scope != SyncScope::SINGLE_THREAD {
            self.low.effect(x86::Op::Mfence);
        } else {
            self.low.append(Node::new(Op::Barrier, Ty::Void, &[]));
        }
        Value::NONE
    }

    pub fn atomic_load(&mut self, row: &Row, place: Place) -> Lowered<Value> {
        let cell = self.cell(row.ty, place, row)?;
        let bits = self.read_cell(cell);
        Ok(self.of_bits(bits, row.ty))
    }

    fn read_cell(&mut self, cell: Cell) -> Value {
        match cell.means {
            Means::Register(size) => self.load_part(Ty::of_size(size), size, cell.place, Manner::STRICT),
            // A processor with AVX does this at once, and the memory may be read-only.
            Means::Pair if self.low.has(Features::AVX) => {
                let load =
                    self.low.append(Node::accessing(Op::Memory(x86::Op::Movaps, Size::Xmm), Ty::V128, cell.place, &[]));
                self.float_to_bits(load, phinery_ir::FloatFormat::Quad)
            }
            Means::Pair => {
                let zero = self.integer(128, 0);
                self.exchange_if(cell, zero, zero)[0]
            }
            Means::Library => {
                let result = self.scratch_slot((cell.width / 8).into(), 16);
                self.call_atomic("__atomic_load", Type::VOID, cell, &[result], 1);
                self.load_integer(cell.width, result, Manner::default())
            }
        }
    }

    pub fn atomic_store(&mut self, row: &Row, place: Place, value: Typed) -> Lowered<()> {
        let cell = self.cell(value.ty, place, row)?;
        let bits = self.bits_of(value);
        match cell.means {
            Means::Register(size) if row.access().ordering != Ordering::SeqCst => {
                self.store_part(size, place, bits, Manner::of(row))
            }
            Means::Register(size) => _ = self.locked(x86::Op::Xchg, size, place, bits, true),
            _ => _ = self.update(cell, |_, _| bits),
        }
        Ok(())
    }

    fn locked(&mut self, op: x86::Op, size: Size, place: Place, operand: Value, has_result: bool) -> Value {
        self.low.append(Node::accessing(
            Op::Atomic(op, size),
            if has_result { Ty::of_size(size) } else { Ty::Void },
            place,
            &[operand],
        ))
    }

    fn call_atomic(&mut self, name: &'static str, result: Type, cell: Cell, buffers: &[Place], orders: usize) -> Value {
        let mut operands = vec![self.typed_int(Type::I64, (cell.width / 8).into())];
        operands.extend([cell.place].iter().chain(buffers).map(|&place| Typed::new(Type::PTR, self.address_of(place))));
        operands.extend(std::iter::repeat_n(self.typed_int(Type::I32, STRONGEST_ORDER), orders));
        self.call_library(name, result, &operands)
    }

    /// The old value, and whether it was the expected one and so has been replaced.
    fn exchange_if(&mut self, cell: Cell, expected: Value, new: Value) -> [Value; 2] {
        match cell.means {
            Means::Register(size) => {
                let exchange =
                    self.low.append(Node::accessing(Op::CompareExchange(size), Ty::Void, cell.place, &[expected, new]));
                self.low.add_results(exchange, &[Ty::of_size(size)]);
                [exchange.result(0), self.low.compare(Cond::E, size, exchange.result(0), expected)]
            }
            Means::Pair => {
                let prefixes = Prefixes::LOCK | cell.place.segment.prefix();
                let instruction =
                    x86::Inst::bare(x86::Op::Cmpxchg16b).with_memory(Address::at(Reg::RDI, 0)).with_prefixes(prefixes);
                let mut call = Call::new(Callee::Instruction(instruction), RegSet::EMPTY);
                call.args = smallvec![Reg::RAX, Reg::RDX, Reg::RBX, Reg::RCX, Reg::RDI];
                call.results = smallvec![Reg::RAX, Reg::RDX];
                let mut operands = self.low.untuple(expected);
                operands.extend(self.low.untuple(new));
                operands.push(self.address_of(cell.place));
                let exchange = self.append_call(call, &operands, &[Ty::I64; 2]);
                let old = self.low.tuple(&[exchange.result(0), exchange.result(1)]);
                [old, self.compare(IntPredicate::Eq, 128, old, expected)]
            }
            Means::Library => {
                let buffers = [expected, new].map(|value| {
                    let buffer = self.scratch_slot((cell.width / 8).into(), 16);
                    self.store_integer(cell.width, buffer, value, Manner::default());
                    buffer
                });
                let succeeded = self.call_atomic("__atomic_compare_exchange", Type::I1, cell, &buffers, 2);
                [self.load_integer(cell.width, buffers[0], Manner::default()), succeeded]
            }
        }
    }

    pub fn compare_exchange(&mut self, inst: Inst) -> Lowered<Value> {
        let row = &self.body[inst];
        let place = self.place_of(row.address());
        let [expected, new] = [row.second(), row.third()].map(|operand| self.typed(operand));
        let cell = self.cell(new.ty, place, row)?;
        let results = self.exchange_if(cell, expected.value, new.value);
        Ok(self.low.tuple(&results))
    }

    /// Replaces the contents by what `change` makes of them, trying until nobody has come between. Gives the old ones.
    fn update(&mut self, cell: Cell, change: impl FnOnce(&mut Self, Value) -> Value) -> Value {
        let ty = Type::int(cell.width);
        // The first guess may be torn, since the exchange checks it.
        let guess = self.load_integer(cell.width, cell.place, Manner::STRICT);
        let initial = self.typed_parts(Typed::new(ty, guess));
        let last = self.repeat(&initial, |lowering, words| {
            let expected = lowering.of_words(words);
            let new = change(lowering, expected);
            let [old, succeeded] = lowering.exchange_if(cell, expected, new);
            (lowering.low.untuple(old), lowering.low.with_constant(Op::Xor, Ty::I32, succeeded, 1))
        });
        self.of_words(&last)
    }

    pub fn read_modify_write(&mut self, inst: Inst) -> Lowered<Value> {
        let row = &self.body[inst];
        let place = self.place_of(row.address());
        let operand = self.typed(row.second());
        let cell = self.cell(row.ty, place, row)?;
        let operation = row.access().rmw;
        if let Means::Register(size) = cell.means {
            let is_read = self.use_counts[phinery_ir::EntityRef::index(inst)] > 0;
            let mut bits = self.bits_of(operand);
            let direct = match operation {
                RmwOp::Xchg => Some(x86::Op::Xchg),
                RmwOp::Add | RmwOp::Sub if is_read => Some(x86::Op::Xadd),
                _ if is_read => None,
                RmwOp::Add => Some(x86::Op::AddMr),
                RmwOp::Sub => Some(x86::Op::SubMr),
                RmwOp::And => Some(x86::Op::AndMr),
                RmwOp::Or => Some(x86::Op::OrMr),
                RmwOp::Xor => Some(x86::Op::XorMr),
                _ => None,
            };
            if let Some(op) = direct {
                if operation == RmwOp::Sub && is_read {
                    let zero = self.low.int(0);
                    bits = self.binary(Op::Sub, cell.width, zero, bits);
                }
                let has_result = is_read || operation == RmwOp::Xchg;
                let old = self.locked(op, size, place, bits, has_result);
                return Ok(if has_result { self.of_bits(old, row.ty) } else { Value::NONE });
            }
        }
        let old = self.update(cell, |lowering, old| {
            let old = Typed::new(row.ty, lowering.of_bits(old, row.ty));
            let new = lowering.combine(operation, old, operand);
            lowering.bits_of(Typed::new(row.ty, new))
        });
        Ok(self.of_bits(old, row.ty))
    }

    /// What `atomicrmw` stores.
    fn combine(&mut self, rmw: RmwOp, old: Typed, operand: Typed) -> Value {
        let operation = match rmw {
            RmwOp::Xchg => return operand.value,
            RmwOp::Add => Operation::Add,
            RmwOp::Sub => Operation::Sub,
            RmwOp::And => Operation::And,
            RmwOp::Or => Operation::Or,
            RmwOp::Xor => Operation::Xor,
            RmwOp::Max => Operation::Smax,
            RmwOp::Min => Operation::Smin,
            RmwOp::UMax => Operation::Umax,
            RmwOp::UMin => Operation::Umin,
            RmwOp::USubSat => Operation::UsubSat,
            RmwOp::Nand => Operation::Nand,
            RmwOp::UIncWrap => Operation::UincWrap,
            RmwOp::UDecWrap => Operation::UdecWrap,
            RmwOp::USubCond => Operation::UsubCond,
            RmwOp::FAdd => return self.combine_floats("fadd", old, operand),
            RmwOp::FSub => return self.combine_floats("fsub", old, operand),
            RmwOp::FMax => return self.combine_floats("maxnum", old, operand),
            RmwOp::FMin => return self.combine_floats("minnum", old, operand),
            RmwOp::FMaximum => return self.combine_floats("maximum", old, operand),
            RmwOp::FMinimum => return self.combine_floats("minimum", old, operand),
        };
        self.op(operation, Kind::Int(scalar_kind(old.ty).bits()), &[old.value, operand.value])
    }

    fn combine_floats(&mut self, name: &str, old: Typed, operand: Typed) -> Value {
        self.numeric(name, old.ty, &[old, operand]).expect("an operation on floats")
    }
}
