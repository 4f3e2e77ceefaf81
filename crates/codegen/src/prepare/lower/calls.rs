//! Calls: the arguments go to their registers and to the stack, and the results come back.

use phinery_analysis::Program;
use phinery_ir::{
    self as ir, Attr, AttrMask, Attrs, CallingConvention, ConstKind, Inst, Intrinsic, Opcode, TailKind, Type,
};
use phinery_x86::{Reg, RegSet};
use smallvec::SmallVec;

use super::abi::{self, Piece, Spot, Spots};
use super::memory::Manner;
use super::types::Tys;
use super::{Lowered, Lowering, Typed, Values};
use crate::anchor::{Referent, Symbol, Via};
use crate::low::{CONDITION_ZEROS, Call, Callee, ForbiddenCall, Heat, Node, Op, Place, Ty, Value};

/// They change where an argument travels in ways that only other languages and targets need.
const UNSUPPORTED: AttrMask = AttrMask::of(&[
    Attr::InAlloca,
    Attr::Preallocated,
    Attr::SwiftAsync,
    Attr::SwiftError,
    Attr::SwiftSelf,
    Attr::AlignStack,
]);

/// What the attributes of a parameter or a result say about how it travels.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Passing {
    /// Whether it is signed, if it is extended.
    pub extension: Option<bool>,
    /// The size and alignment of a `byval` copy.
    pub copy: Option<(u64, u64)>,
    pub is_nest: bool,
}

#[derive(Clone, Copy)]
pub struct Argument {
    pub value: Typed,
    pub passing: Passing,
}

impl Argument {
    pub fn plain(value: Typed) -> Self {
        Self { value, passing: Passing::default() }
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    Symbol(Symbol),
    Pointer(Value),
}

pub struct Request {
    pub target: Target,
    pub result: Type,
    pub arguments: SmallVec<[Argument; 6]>,
    pub convention: CallingConvention,
    pub is_variadic: bool,
    /// It may end the function, if its arguments allow.
    pub is_tail: bool,
    pub must_be_tail: bool,
    /// It is the block's terminator.
    pub is_invoke: bool,
    pub returns_twice: bool,
    pub is_untracked: bool,
    pub result_is_clean_bit: bool,
}

impl Request {
    pub fn new(target: Target, result: Type, arguments: SmallVec<[Argument; 6]>) -> Self {
        Self {
            target,
            result,
            arguments,
            convention: CallingConvention::C,
            is_variadic: false,
            is_tail: false,
            must_be_tail: false,
            is_invoke: false,
            returns_twice: false,
            is_untracked: false,
            result_is_clean_bit: false,
        }
    }
}

/// What goes where.
#[derive(Default)]
struct Placement {
    registers: SmallVec<[Reg; 6]>,
    values: SmallVec<[Value; 8]>,
    on_stack: SmallVec<[(u64, Piece, Value); 2]>,
    copies: SmallVec<[ByValue; 1]>,
}

/// A `byval` argument, which is copied from an address to an offset among the arguments on the stack.
struct ByValue {
    offset: u64,
    source: Value,
    size: u64,
}

impl Lowering<'_> {
    pub fn passing(&self, attrs: &[&Attrs]) -> Lowered<Passing> {
        let mut passing = Passing::default();
        for attrs in attrs.iter().filter(|attrs| !attrs.is_empty()) {
            if let Some(attr) = attrs.known().intersection(UNSUPPORTED).iter().next() {
                return Err(format!("the attribute `{}`", attr.name()));
            }
            if attrs.has(Attr::SignExt) || attrs.has(Attr::ZeroExt) {
                passing.extension = Some(attrs.has(Attr::SignExt));
            }
            if let Some(ty) = attrs.ty(Attr::ByVal).filter(|_| passing.copy.is_none()) {
                let size = self
                    .cx
                    .alloc_size(ty)
                    .filter(|&size| size < 1 << 30)
                    .ok_or("a `byval` argument of a gigabyte or more")?;
                passing.copy = Some((size, attrs.int(Attr::Align).unwrap_or(self.cx.abi_align(ty).bytes())));
            }
            passing.is_nest |= attrs.has(Attr::Nest);
        }
        Ok(passing)
    }

    /// A `call`, or an `invoke` whose caller then adds the edges.
    pub fn call_instruction(&mut self, inst: Inst) -> Lowered<Value> {
        let row = &self.body[inst];
        let call = Program::new(self.module).call(self.body, inst);
        self.low.keeps_calls_apart |= call.has(Attr::NoMerge);
        if row.intrinsic() != Intrinsic::None {
            return self.intrinsic(inst);
        }
        let callee = self.body.callee(inst);
        if let Some(ConstKind::InlineAsm(assembly)) = self.body[callee].as_const().map(|id| &self.cx.constant(id).kind)
        {
            return self.inline_assembly(inst, assembly);
        }
        let is_harmless =
            |bundle: &ir::Bundle| matches!(self.cx.text(bundle.tag), b"convergencectrl" | b"deactivation-symbol");
        if let Some(bundle) = call.site.bundles.iter().find(|bundle| !is_harmless(bundle)) {
            return Err(format!("the operand bundle `{}`", self.cx.text(bundle.tag).escape_ascii()));
        }
        if row.op == Opcode::Call
            && let Some(value) = self.expand_library_call(inst, &call)
        {
            return Ok(value);
        }
        self.note_call(inst, &call);
        abi::callee_saved(call.site.convention)?;

        let direct =
            self.body[callee].as_global().filter(|&id| self.module.global(id).thread_local == ir::ThreadLocal::None);
        let target =
            direct.map_or_else(|| Target::Pointer(self.value(callee)), |id| Target::Symbol(Symbol::Global(id)));
        let mut request = Request::new(target, row.ty, SmallVec::new());
        for (index, &argument) in self.body.call_args(self.cx, inst).iter().enumerate() {
            let passing = self.passing(&call.param_attrs(index))?;
            abi::check_copy(call.site.convention, passing)?;
            request.arguments.push(Argument { value: self.typed(argument), passing });
        }
        if direct.is_none_or(|id| !self.module.global(id).linkage.is_local()) {
            request
                .arguments
                .iter()
                .map(|argument| argument.value.ty)
                .chain([row.ty])
                .try_for_each(|ty| self.check_foreign_type(ty))?;
        }
        let result = self.passing(&call.return_attrs())?;
        request.convention = call.site.convention;
        request.is_variadic = self.cx.signature(call.site.signature).variadic;
        request.must_be_tail = call.site.tail == TailKind::MustTail;
        if request.must_be_tail {
            let has_nest = request.arguments.iter().any(|argument| argument.passing.is_nest);
            abi::check_forced_tail_call(request.convention, has_nest)?;
        }
        request.is_invoke = row.op == Opcode::Invoke;
        request.returns_twice = call.has(Attr::ReturnsTwice);
        request.is_untracked = call.has(Attr::NoCfCheck);
        request.result_is_clean_bit = row.ty == Type::I1 && result.extension == Some(false);
        request.is_tail = !request.returns_twice && !call.has(Attr::NoReturn) && self.is_in_tail_position(inst, result);
        self.check_refusal()?;
        Ok(self.call(request))
    }

    /// What a call says about its block and its function.
    fn note_call(&mut self, inst: Inst, call: &phinery_analysis::Call<'_>) {
        let block = self.low.block;
        if call.has(Attr::NoReturn) {
            self.low[block].heat = Heat::Exceptional;
            // The frame is about to be unwound, perhaps by a smashed return address.
            if call.may_unwind() {
                self.check_guard();
            }
        } else if call.has(Attr::Cold) {
            self.low[block].heat = self.low[block].heat.min(Heat::Cold);
        }
        let [_, callee_attrs] = call.function_attrs();
        for (key, is_error) in [(&b"dontcall-error"[..], true), (b"dontcall-warn", false)] {
            if let Some((text, callee)) = callee_attrs.string(key).zip(call.callee) {
                self.low.forbidden_calls.push(ForbiddenCall { call: inst, callee, text: text.into(), is_error });
            }
        }
    }

    /// Is the call marked `tail`, and its result returned as it is with nothing else left to do?
    pub fn is_in_tail_position(&self, inst: Inst, result: Passing) -> bool {
        let body = self.body;
        if self.cx.call_site(body[inst].call_site()).tail != TailKind::Tail || !self.settings.makes_tail_calls {
            return false;
        }
        // The callee may jump back into this frame.
        if self.low.frame.returns_twice {
            return false;
        }
        let does_something = |&&inst: &&Inst| {
            body.op(inst) != Opcode::Phi
                && !matches!(body[inst].intrinsic(), Intrinsic::LifetimeEnd | Intrinsic::Assume)
        };
        let Some(mut next) = body.insts(self.block)[self.position + 1..].iter().find(does_something).copied() else {
            return false;
        };
        let edge = (body.op(next) == Opcode::Jump).then(|| ir::Edge::new(self.block, 0));
        if let Some(edge) = edge {
            next = *body.insts(body.target(edge)).iter().find(does_something).expect("a terminator");
        }
        if body.op(next) != Opcode::Ret || self.entry.result_pointer.is_some() {
            return false;
        }
        let Some(&(mut returned)) = body.operands(next).first() else { return true };
        if let Some((phi, edge)) = body
            .as_inst(returned)
            .zip(edge)
            .filter(|&(phi, edge)| body.op(phi) == Opcode::Phi && body.block_of(phi) == body.target(edge))
        {
            returned = body.incoming(phi, edge);
        }
        returned == inst.value() && self.entry.result.extension.is_none_or(|_| self.entry.result == result)
    }

    fn place_arguments(&mut self, arguments: &[Argument], spots: &mut Spots) -> Placement {
        let mut placement = Placement::default();
        for &Argument { mut value, passing } in arguments {
            if let Some((size, align)) = passing.copy {
                placement.copies.push(ByValue { offset: spots.on_stack(size, align), source: value.value, size });
                continue;
            }
            let pieces = self.pieces(value.ty);
            if let Some((is_signed, width)) =
                passing.extension.zip(value.ty.int_width()).filter(|&(_, width)| width < 64)
            {
                let extended = Ty::of_width(width).size().bits();
                value = Typed::new(Type::int(extended), self.extend(value.value, width, extended, is_signed));
            }
            let mut values = Values::new();
            self.push_piece_values(value, &mut values);
            for (piece, value) in pieces.into_iter().zip(values) {
                match if passing.is_nest { Spot::Register(Reg::R10) } else { spots.next(piece) } {
                    Spot::Register(register) => {
                        placement.registers.push(register);
                        placement.values.push(value);
                    }
                    Spot::Stack(offset) => placement.on_stack.push((offset, piece, value)),
                }
            }
        }
        placement
    }

    /// The stack that a call's arguments take, and its alignment.
    pub fn argument_area(&self, inst: Inst) -> Spots {
        let call = Program::new(self.module).call(self.body, inst);
        let mut spots = Spots::new(call.site.convention, self.cx.signature(call.site.signature).variadic);
        // These must be the very spots that the call takes: with a register less, it may need less of the stack.
        let result = self.body.ty(inst);
        if self.check_type(result).is_ok() && abi::result_registers(&self.pieces(result)).is_none() {
            spots.next(Piece::Integer(64));
        }
        for (index, &argument) in self.body.call_args(self.cx, inst).iter().enumerate() {
            let passing = self.passing(&call.param_attrs(index)).unwrap_or_default();
            match passing.copy {
                Some((size, align)) => _ = spots.on_stack(size, align),
                None if !passing.is_nest && self.check_type(self.body.ty(argument)).is_ok() => {
                    self.pieces(self.body.ty(argument)).into_iter().for_each(|piece| _ = spots.next(piece));
                }
                None => {}
            }
        }
        spots
    }

    fn store_arguments(&mut self, placement: &Placement, area: Referent) {
        let area = Place::anchored(self.low.anchors.of(area));
        for &ByValue { offset, source, size } in &placement.copies {
            self.copy_inline(area.plus(offset), Place::at(source), size);
        }
        for &(offset, piece, value) in &placement.on_stack {
            self.store_low_bytes(piece.ty().size(), area.plus(offset), value, Manner::default());
        }
    }

    pub fn call(&mut self, mut request: Request) -> Value {
        let pieces = self.pieces(request.result);
        let result_registers = abi::result_registers(&pieces);
        let mut buffer = None;
        if result_registers.is_none() {
            let pointer = self.entry.result_pointer.filter(|_| request.must_be_tail).unwrap_or_else(|| {
                let place = *buffer.insert(self.scratch_slot_for(request.result));
                self.address_of(place)
            });
            request.arguments.insert(0, Argument::plain(Typed::new(Type::PTR, pointer)));
        }
        let result_registers = result_registers.unwrap_or_default();
        let mut spots = Spots::new(request.convention, request.is_variadic);
        let mut placement = self.place_arguments(&request.arguments, &mut spots);
        // `al` tells a variadic callee how many vector registers have arguments.
        if request.is_variadic {
            let forwarded = if request.must_be_tail {
                self.entry.forwarded.clone()
            } else {
                vec![(self.low.int(spots.vectors.into()), Reg::RAX)]
            };
            placement.values.extend(forwarded.iter().map(|&(value, _)| value));
            placement.registers.extend(forwarded.iter().map(|&(_, register)| register));
        }

        let callee = self.callee(request.target, &mut placement);
        // The high halves of the vector registers need not survive, so the caller counts on none of those.
        let saved = abi::callee_saved(request.convention).unwrap_or(abi::C_SAVED);
        let mut kept = saved.without(RegSet::VECTOR).without(RegSet::of(&result_registers));
        // The unwinder restores only the registers that C's convention saves.
        if request.is_invoke {
            kept = kept.intersection(abi::C_SAVED);
        }
        let mut call = Call::new(callee, RegSet::ALL.without(kept));
        call.args = std::mem::take(&mut placement.registers);
        call.is_untracked = request.is_untracked;
        call.returns_twice = request.returns_twice;

        // After a jump nothing of this function runs, to take down arguments, fetch a result or restore a register.
        let leaves_nothing =
            spots.stack_size == 0 && buffer.is_none() && !result_registers.iter().any(|register| register.is_x87());
        let keeps_enough = self.settings.callee_saved.without(saved).is_empty()
            && self.settings.callee_saved.intersection(RegSet::of(&call.args)).is_empty();
        if request.must_be_tail
            || request.is_tail && leaves_nothing && keeps_enough && self.settings.callee_saved == abi::C_SAVED
        {
            self.tail_call(call, placement);
            return self.undefined(request.result);
        }

        if spots.stack_size > 0 {
            self.low.frame.outgoing_size = self.low.frame.outgoing_size.max(spots.stack_size);
            self.low.frame.outgoing_align = self.low.frame.outgoing_align.max(spots.stack_align);
            self.store_arguments(&placement, Referent::Outgoing);
        }
        let in_registers = || pieces.iter().zip(&result_registers).filter(|(_, register)| !register.is_x87());
        call.results = in_registers().map(|(_, &register)| register).collect();
        let tys: Tys = in_registers().map(|(piece, _)| piece.ty()).collect();
        let mut results = if request.is_invoke {
            self.append_invoke(call, &placement.values, &tys)
        } else {
            let node = self.append_call(call, &placement.values, &tys);
            node.results(tys.len()).collect()
        }
        .into_iter();

        if let Some(buffer) = buffer {
            return self.load(request.result, buffer, Manner::default());
        }
        let receive = |(piece, register): (&Piece, &Reg)| {
            if register.is_x87() { self.x87_pop(piece.ty()) } else { results.next().expect("a result") }
        };
        let values: Values = pieces.iter().zip(&result_registers).map(receive).collect();
        if request.result_is_clean_bit {
            self.low.zeros[values[0].index()] = CONDITION_ZEROS;
        }
        if request.result.is_void() { Value::NONE } else { self.of_pieces(request.result, &mut values.into_iter()) }
    }

    fn callee(&mut self, target: Target, placement: &mut Placement) -> Callee {
        let skips_plt = |symbol| match symbol {
            Symbol::Global(id) => {
                let function = self.module.global(id).as_function().filter(|_| !self.is_local(id));
                function.is_some_and(|function| self.cx.attributes.function(function.attrs).has(Attr::NonLazyBind))
            }
            _ => self.settings.unit.library_uses_got,
        };
        let pointer = match target {
            Target::Symbol(symbol) if !skips_plt(symbol) => {
                return Callee::Direct(self.anchored(symbol, Via::Plt).anchor);
            }
            Target::Symbol(symbol) => self.address_from_got(symbol),
            Target::Pointer(pointer) => pointer,
        };
        placement.values.push(pointer);
        Callee::Indirect
    }

    /// The caller's own arguments on the stack are overwritten. Those that are values have been loaded at its entry, and
    /// those that are copies move aside first.
    fn tail_call(&mut self, call: Call, mut placement: Placement) {
        for ByValue { source, size, .. } in &mut placement.copies {
            let aside = self.scratch_slot(*size, 16);
            self.copy_inline(aside, Place::at(*source), *size);
            *source = self.address_of(aside);
        }
        self.store_arguments(&placement, Referent::Incoming);
        self.check_guard();
        self.append_listing(Op::TailCall, call, &placement.values);
        self.has_left = true;
    }

    pub fn append_listing(&mut self, op: Op, mut call: Call, operands: &[Value]) -> Value {
        call.has_wide_operand = operands.iter().any(|&operand| self.low[operand].ty == Ty::V256);
        let list = self.low.store_list(operands);
        let index = self.low.calls.len() as i64;
        self.low.calls.push(call);
        self.low.append(Node::listing(op, Ty::Void, list).with_imm(index))
    }

    /// Adds a call, and after it its results.
    pub fn append_call(&mut self, call: Call, operands: &[Value], results: &[Ty]) -> Value {
        let node = self.append_listing(Op::Call, call, operands);
        self.low.add_results(node, results);
        node
    }
}
