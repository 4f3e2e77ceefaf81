//! What a function does with its own frame: allocations, probes of the stack, the protector's guard, and walks upwards.

use phinery_ir::{Inst, IntPredicate, Type};
use phinery_x86::{self as x86, Reg, RegSet, Size};
use smallvec::smallvec;

use super::memory::Manner;
use super::{Lowered, Lowering, Values, abi};
use crate::anchor::{Referent, Symbol};
use crate::low::{Call, Callee, Danger, Heat, Node, Op, Place, Slot, Ty, Value};
use crate::settings::Guard;

/// The arguments of the calls that lowering adds, of which three `long double`s are the largest.
const LIBRARY_ARGUMENTS: u64 = 48;

impl Lowering<'_> {
    fn slot_place(&mut self, slot: u32) -> Place {
        Place::anchored(self.low.anchors.of(Referent::Slot(slot)))
    }

    pub fn scratch_slot(&mut self, size: u64, align: u64) -> Place {
        self.low.frame.slots.push(Slot { size, align, danger: Danger::None });
        self.slot_place(self.low.frame.slots.len() as u32 - 1)
    }

    pub fn scratch_slot_for(&mut self, ty: Type) -> Place {
        self.scratch_slot(self.cx.alloc_size(ty).unwrap_or(0), self.cx.abi_align(ty).bytes())
    }

    pub fn stack_pointer(&mut self) -> Value {
        self.low.append(Node { is_strict: true, ..Node::new(Op::ReadStackPointer, Ty::I64, &[]) })
    }

    pub fn set_stack_pointer(&mut self, value: Value) {
        self.low.frame.has_dynamic_size = true;
        self.low.append(Node::new(Op::WriteStackPointer, Ty::Void, &[value]));
    }

    /// An `alloca`. One that is not in the frame goes below what is there, but above the arguments of calls.
    pub fn allocate(&mut self, inst: Inst) -> Lowered<Value> {
        if let Some(slot) = self.slots.of(inst) {
            let place = self.slot_place(slot);
            return Ok(self.address_of(place));
        }
        let row = &self.body[inst];
        let count = self.typed(row.first());
        let count = self.unsigned_word(count);
        let element_size = self.cx.alloc_size(row.element_type()).ok_or("an `alloca` of a type of no fixed size")?;
        let size = self.low.with_constant(Op::Mul, Ty::I64, count, element_size);
        let (area_size, area_align) = self.area_for_all_calls();
        let align = row.stack_slot().align.bytes().max(area_align);

        let old = self.stack_pointer();
        let top = self.binary_with(Op::Add, 64, old, area_size as i64);
        let unaligned = self.binary(Op::Sub, 64, top, size);
        let object = self.binary_with(Op::And, 64, unaligned, -(align as i64));
        let new = self.binary_with(Op::Sub, 64, object, area_size as i64);
        if let Some(interval) = self.settings.probe_interval {
            // The stack pointer is never more than one interval below a page that has been touched.
            self.repeat(&[(Ty::I64, old)], |lowering, reached| {
                lowering.set_stack_pointer(reached[0]);
                lowering.probe(reached[0]);
                let next = lowering.binary_with(Op::Sub, 64, reached[0], interval as i64);
                (smallvec![next], lowering.compare(IntPredicate::Sgt, 64, next, new))
            });
        }
        self.set_stack_pointer(new);
        if self.settings.probe_interval.is_some() {
            self.probe(new);
        }
        Ok(object)
    }

    fn probe(&mut self, address: Value) {
        self.load_part(Ty::I64, Size::Qword, Place::at(address), Manner::STRICT);
    }

    /// Reserves room for the arguments of every call in the function, and gives its size and alignment.
    pub fn area_for_all_calls(&mut self) -> (u64, u64) {
        let (size, align) = self.entry.argument_area.unwrap_or_else(|| {
            let calls =
                self.body.all_insts().filter(|&inst| self.body.op(inst).is_call()).map(|inst| self.argument_area(inst));
            let (size, align) = calls.fold((LIBRARY_ARGUMENTS, 16), |(size, align), area| {
                (area.stack_size.max(size), area.stack_align.max(align))
            });
            (size.next_multiple_of(align), align)
        });
        self.entry.argument_area = Some((size, align));
        self.low.frame.outgoing_size = size;
        self.low.frame.outgoing_align = align;
        (size, align)
    }

    /// The secret that the guard slot holds.
    pub fn canary(&mut self) -> Value {
        let place = match self.settings.unit.guard {
            Guard::InSegment(segment, displacement) => Place { segment, displacement, ..Place::at(Value::NONE) },
            Guard::Global => {
                const NAME: &str = "__stack_chk_guard";
                let address = match self.module.find(NAME) {
                    Some(id) => self.global_address(id),
                    None => self.address_from_got(Symbol::Library(NAME)),
                };
                Place::at(address)
            }
        };
        // It is read anew each time, so that no copy lies in the frame for an overflow to match.
        self.load_part(Ty::I64, Size::Qword, place, Manner::STRICT)
    }

    pub fn set_guard(&mut self) {
        if let Some(slot) = self.slots.guard {
            let canary = self.canary();
            let place = self.slot_place(slot);
            self.low.store(Size::Qword, place, canary);
        }
    }

    pub fn check_guard(&mut self) {
        let Some(slot) = self.slots.guard else { return };
        let canary = self.canary();
        let place = self.slot_place(slot);
        let kept = self.low.load(Ty::I64, Size::Qword, place);
        let is_smashed = self.compare(IntPredicate::Ne, 64, canary, kept);
        let before = self.low.block;
        let [failure, rest] = [(); 2].map(|()| self.low.add_inner_block());
        self.low.branch(is_smashed, 0.0, [(failure, &[]), (rest, &[])]);
        self.low.block = failure;
        self.low[failure].heat = Heat::Exceptional;
        self.call_library("__stack_chk_fail", Type::VOID, &[]);
        self.low.append(Node::new(Op::Unreachable, Ty::Void, &[]));
        self.low.continue_in(rest, before);
    }

    /// The frame pointer of the caller that is `depth` calls up.
    pub fn frame_address(&mut self, depth: u64) -> Value {
        self.low.frame.needs_frame_pointer = true;
        let own = self.low.append(Node::new(Op::ReadFramePointer, Ty::I64, &[]));
        if depth == 0 {
            return own;
        }
        let depth = self.low.int(depth);
        self.repeat(&[(Ty::I64, own), (Ty::I64, depth)], |lowering, state| {
            let left = lowering.binary_with(Op::Sub, 64, state[1], 1);
            let next: Values = smallvec![lowering.low.load(Ty::I64, Size::Qword, Place::at(state[0])), left];
            (next, lowering.compare_with(IntPredicate::Ne, 64, left, 0))
        })[0]
    }

    /// Where the return address of the function that is `depth` calls up is.
    pub fn return_address_place(&mut self, depth: u64) -> Place {
        match depth {
            0 => Place { displacement: -8, ..Place::anchored(self.low.anchors.of(Referent::Incoming)) },
            _ => Place::at(self.frame_address(depth)).plus(8),
        }
    }

    /// `__builtin_setjmp`. The front end has put the frame and stack pointers in the buffer, and nothing else survives.
    pub fn set_jump(&mut self, buffer: Value) -> Value {
        let mut call = Call::new(Callee::SetJump, RegSet::ALL.without(RegSet::of(&[Reg::RSP, Reg::RBP])));
        call.args.push(Reg::RDI);
        call.results.push(Reg::RAX);
        call.returns_twice = true;
        self.low.frame.needs_frame_pointer = true;
        self.append_call(call, &[buffer], &[Ty::I32]).result(0)
    }

    pub fn long_jump(&mut self, buffer: Value) {
        let mut call = Call::new(Callee::LongJump, RegSet::EMPTY);
        call.args.push(Reg::RDI);
        self.append_call(call, &[buffer], &[]);
    }

    /// `__builtin_unwind_init`, after which every callee-saved register is in the frame.
    pub fn save_all_registers(&mut self) {
        self.low.frame.forced_saves = abi::C_SAVED.without(RegSet::of(&[Reg::RSP]));
    }

    /// An instruction that takes and gives its values in named registers.
    pub fn fixed_instruction(
        &mut self,
        instruction: x86::Inst,
        operands: &[(Value, Reg)],
        results: &[(Ty, Reg)],
    ) -> Values {
        let mut call = Call::new(Callee::Instruction(instruction), instruction.op.form().writes);
        call.args = operands.iter().map(|&(_, register)| register).collect();
        call.results = results.iter().map(|&(_, register)| register).collect();
        let values: Values = operands.iter().map(|&(value, _)| value).collect();
        let node = self.append_call(call, &values, &results.iter().map(|&(ty, _)| ty).collect::<Vec<_>>());
        node.results(results.len()).collect()
    }
}
