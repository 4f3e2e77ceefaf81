//! Gives each piece of a slot a slot of its own, and rewrites the accesses.

use phinery_analysis::Transfer;
use phinery_ir::{Align, Inst, Intrinsic, Module, Opcode, Row, StackSlot, Type, Value, low_bits};
use smallvec::SmallVec;

use super::pieces::{self, Piece, Span};
use super::scan::{Place, Slots, Usage};
use crate::owners::debug::{self, Declaration};
use crate::tools::{Emitter, Intrinsics, param_align, repeated_byte};
use crate::unit::Unit;

/// A piece with its own slot.
#[derive(Clone, Copy)]
struct Part {
    piece: Piece,
    address: Value,
    align: Align,
}

/// Some bytes that a transfer reads or writes, and that lie in one place.
#[derive(Clone, Copy)]
enum Region {
    Register(Part, Span),
    Memory { base: Value, offset: u32, align: Align },
    Unwritten,
}

struct Splitter<'a> {
    module: &'a Module,
    intrinsics: &'a mut Intrinsics,
    emitter: Emitter<'a>,
    slots: &'a Slots,
    parts: &'a [Vec<Part>],
}

pub fn split(unit: &mut Unit<'_>, slots: &mut Slots) -> bool {
    let module = unit.program.module;
    let cx = unit.cx();
    let body = &mut *unit.body;
    if slots.slots.iter().all(|slot| slot.usage != Usage::Mixed) {
        return false;
    }
    let plans = pieces::plan(cx, unit.target, body, slots);
    if plans.iter().all(Vec::is_empty) {
        return false;
    }
    let one = body.int(Type::I32, 1);
    let mut parts = Vec::with_capacity(plans.len());
    for (slot, pieces) in slots.slots.iter().zip(plans) {
        let old = body[slot.alloca];
        let part = |piece: Piece| {
            let ty = piece.ty.unwrap_or_else(|| cx.array_type(Type::I8, piece.span.len().into()));
            let align = old.stack_slot().align.at_offset(piece.span.start.into());
            Part { piece, address: body.create(Row::alloca(old.ty, ty, one, StackSlot::aligned(align))).value(), align }
        };
        parts.push(pieces.into_iter().map(part).collect::<Vec<_>>());
    }
    let split_place = |pointer| slots.place(pointer).filter(|place| !parts[place.slot as usize].is_empty());
    for Declaration { slot, holder, record: whole } in
        debug::take_declarations(body, |pointer| split_place(pointer).is_some_and(|place| place.offset == 0))
    {
        for Part { piece, address, .. } in split_place(slot).iter().flat_map(|place| &parts[place.slot as usize]) {
            let declaration =
                debug::piece_declaration(cx, &whole, *address, piece.span.start.into(), piece.span.len().into());
            declaration.into_iter().for_each(|declaration| body.add_record(holder, declaration));
        }
    }

    let emitter = Emitter::like(cx, body, slots.slots[0].alloca);
    let mut splitter = Splitter { module, intrinsics: &mut unit.scratch.intrinsics, emitter, slots, parts: &parts };
    let mut rewritten = Vec::new();
    for position in 0..splitter.emitter.body.blocks().len() {
        let block = splitter.emitter.body.blocks()[position];
        rewritten.clear();
        for position in 0..splitter.emitter.body.insts(block).len() {
            let body = &*splitter.emitter.body;
            let inst = body.insts(block)[position];
            // The old instruction stays in front, so that its debug records do.
            rewritten.push(inst);
            if split_place(inst.value()).is_some()
                || slots.may_be_used_by(body, inst)
                    && body.operands(inst).iter().any(|&operand| split_place(operand).is_some())
            {
                splitter.emitter.location = body.location(inst);
                splitter.rewrite(inst);
                rewritten.append(&mut splitter.emitter.emitted);
            }
        }
        if rewritten.len() != splitter.emitter.body.insts(block).len() {
            splitter.emitter.body.set_insts(block, &rewritten);
        }
    }
    unit.body.tidy();
    true
}

impl<'a> Splitter<'a> {
    fn place(&self, pointer: Value) -> Option<(Place, &'a [Part])> {
        let place = self.slots.place(pointer)?;
        Some((place, &self.parts[place.slot as usize][..])).filter(|(_, parts)| !parts.is_empty())
    }

    fn rewrite(&mut self, inst: Inst) {
        let row = self.emitter.body[inst];
        let operands = SmallVec::<[Value; 5]>::from_slice(self.emitter.body.operands(inst));
        match row.op {
            Opcode::Alloca => {
                let parts = self.place(inst.value()).into_iter().flat_map(|(_, parts)| parts);
                self.emitter.emitted.extend(parts.filter_map(|part| self.emitter.body.as_inst(part.address)));
            }
            Opcode::Load if let Some((place, parts)) = self.place(row.address()) => {
                let whole = self.read_leaves(parts, place.offset, row.ty);
                return self.emitter.body.replace(inst, whole);
            }
            Opcode::Store if let Some((place, parts)) = self.place(row.address()) => {
                let whole = self.emitter.body.resolve(row.stored_value());
                self.write_leaves(parts, place.offset, whole);
            }
            Opcode::Call if row.intrinsic().is_lifetime() => {
                for part in self.place(operands[1]).into_iter().flat_map(|(_, parts)| parts) {
                    let marker = self.emitter.body.with_operands(row, &[operands[0], part.address]);
                    self.emitter.inst(marker);
                }
            }
            _ => Transfer::of(self.emitter.body, inst)
                .into_iter()
                .for_each(|transfer| self.rewrite_transfer(inst, &transfer)),
        }
        self.emitter.body.remove(inst);
    }

    /// The `ty` at `offset`, which is put together leaf by leaf if it is an aggregate.
    fn read_leaves(&mut self, parts: &[Part], offset: u32, ty: Type) -> Value {
        let cx = self.emitter.cx;
        let mut whole = self.emitter.body.poison(ty);
        for leaf in pieces::leaves(cx, ty, offset).into_iter().flatten() {
            let member = self.read(parts, leaf.span, leaf.ty);
            whole = match leaf.path.is_empty() {
                true => member,
                false => self.emitter.value(Row::member(cx, Opcode::InsertValue, ty, &[whole, member], &leaf.path)),
            };
        }
        whole
    }

    fn write_leaves(&mut self, parts: &[Part], offset: u32, whole: Value) {
        let cx = self.emitter.cx;
        for leaf in pieces::leaves(cx, self.emitter.body.ty(whole), offset).into_iter().flatten() {
            let member = match leaf.path.is_empty() {
                true => whole,
                false => self.emitter.value(Row::member(cx, Opcode::ExtractValue, leaf.ty, &[whole], &leaf.path)),
            };
            for (part, shared) in overlapping(parts, leaf.span) {
                let is_within_piece = shared == leaf.span && shared != part.piece.span;
                let ty = if is_within_piece { leaf.ty } else { type_of(&part, shared) };
                let bytes = self.emitter.extract_bytes(member, (shared.start - leaf.span.start).into(), ty);
                self.write(part, shared, bytes);
            }
        }
    }

    fn load(&mut self, part: Part) -> Value {
        self.emitter.value(Row::load(type_of(&part, part.piece.span), part.address, part.align))
    }

    fn read(&mut self, parts: &[Part], span: Span, ty: Type) -> Value {
        let number = Type::int(8 * span.len().max(1));
        let mut whole = None;
        for (part, shared) in overlapping(parts, span) {
            let held = self.load(part);
            let offset = (shared.start - part.piece.span.start).into();
            if shared == span {
                return self.emitter.extract_bytes(held, offset, ty);
            }
            let bytes = self.emitter.extract_bytes(held, offset, Type::int(8 * shared.len()));
            let placed = self.position(bytes, shared, span);
            whole = Some(whole.map_or(placed, |rest| self.emitter.binary(Opcode::Or, rest, placed)));
        }
        let whole = whole.unwrap_or_else(|| self.emitter.body.undef(number));
        self.emitter.reinterpret(whole, ty)
    }

    /// A number as wide as `outer`, with `bytes` where `inner` lies in it and zeros elsewhere.
    fn position(&mut self, bytes: Value, inner: Span, outer: Span) -> Value {
        // Poison in these bytes must not spread to those that they are joined with.
        let bytes = self.emitter.freeze(bytes);
        let widened = self.emitter.resize(bytes, Type::int(8 * outer.len()));
        match self.shift_of(inner, outer) {
            0 => widened,
            shift => self.emitter.with_constant(Opcode::Shl, widened, shift.into()),
        }
    }

    fn shift_of(&self, inner: Span, outer: Span) -> u64 {
        self.emitter.bit_position(
            8 * u64::from(outer.len()),
            8 * u64::from(inner.len()),
            (inner.start - outer.start).into(),
        )
    }

    /// If `span` is the whole piece, `value` has the piece's type.
    fn write(&mut self, part: Part, span: Span, mut value: Value) {
        let whole = part.piece.span;
        let ty = type_of(&part, part.piece.span);
        if span != whole {
            let old = self.load(part);
            let offset = span.start - whole.start;
            if self.emitter.body.ty(value) == self.emitter.cx.lane_type(ty) && offset.is_multiple_of(span.len()) {
                let lane = self.emitter.body.int(Type::I64, (offset / span.len()).into());
                value = self.emitter.value(Row::new(Opcode::InsertElement, ty, &[old, value, lane]));
            } else {
                // Poison in the old bytes must not spread to the new ones.
                let old = self.emitter.freeze(old);
                let old = self.emitter.reinterpret(old, Type::int(8 * whole.len()));
                let kept = self.emitter.with_constant(
                    Opcode::And,
                    old,
                    !(low_bits(8 * span.len()) << self.shift_of(span, whole)),
                );
                let bytes = self.emitter.reinterpret(value, Type::int(8 * span.len()));
                let placed = self.position(bytes, span, whole);
                let merged = self.emitter.binary(Opcode::Or, kept, placed);
                value = self.emitter.reinterpret(merged, ty);
            }
        }
        self.emitter.inst(Row::store(part.address, value, part.align));
    }

    /// The region that starts `done` bytes past `pointer`, and how long it is at most.
    fn region(&self, pointer: Value, align: Align, done: u32) -> (Region, u32) {
        let Some((place, parts)) = self.place(pointer) else {
            return (Region::Memory { base: pointer, offset: done, align: align.at_offset(done.into()) }, u32::MAX);
        };
        let start = place.offset + done;
        let part = parts[parts.partition_point(|part| part.piece.span.end <= start)];
        let offset = start - part.piece.span.start;
        let span = Span { start, end: part.piece.span.end };
        let region = match part.piece.ty {
            _ if !part.piece.is_written => Region::Unwritten,
            Some(_) => Region::Register(part, span),
            None => Region::Memory { base: part.address, offset, align: part.align.at_offset(offset.into()) },
        };
        (region, span.len())
    }

    fn rewrite_transfer(&mut self, call: Inst, transfer: &Transfer) {
        let [dest_align, source_align] =
            [0, 1].map(|index| param_align(self.emitter.cx, self.emitter.body, call, index));
        let size = transfer.size(self.emitter.body).unwrap_or(0) as u32;
        let mut done = 0;
        while done < size {
            let (dest, room) = self.region(transfer.dest, dest_align, done);
            let (source, supply) = self.region(transfer.source, source_align, done);
            let len = (size - done).min(room).min(supply);
            done += len;
            let clip = |span: Span| Span { end: span.start + len, ..span };
            match (dest, source) {
                (Region::Unwritten, _) | (_, Region::Unwritten) => {}
                (Region::Register(part, span), _) => {
                    let ty = type_of(&part, clip(span));
                    let value = match source {
                        Region::Register(from, at) => self.read(&[from], clip(at), ty),
                        _ if transfer.is_fill() => self.filled(transfer.source, len, ty),
                        _ => {
                            let (address, align) = self.address(source);
                            self.emitter.value(Row::load(ty, address, align))
                        }
                    };
                    self.write(part, clip(span), value);
                }
                (_, Region::Register(from, at)) => {
                    let value = self.read(&[from], clip(at), type_of(&from, clip(at)));
                    let (address, align) = self.address(dest);
                    self.emitter.inst(Row::store(address, value, align));
                }
                _ => {
                    let dest = self.address(dest);
                    let source = if transfer.is_fill() { (transfer.source, Align::ONE) } else { self.address(source) };
                    let len = self.emitter.body.int(self.emitter.body.ty(transfer.len), len.into());
                    let intrinsic = if transfer.is_fill() { Intrinsic::Memset } else { Intrinsic::Memcpy };
                    let row = self.intrinsics.transfer(self.module, self.emitter.body, intrinsic, dest, source, len);
                    self.emitter.inst(row);
                }
            }
        }
    }

    fn address(&mut self, region: Region) -> (Value, Align) {
        let Region::Memory { base, offset, align } = region else { unreachable!("the caller has handled the others") };
        (self.emitter.offset_address(base, offset.into()), align)
    }

    fn filled(&mut self, byte: Value, len: u32, ty: Type) -> Value {
        let number = Type::int(8 * len);
        let bits = match self.emitter.body.as_int(byte) {
            Some(byte) => self.emitter.body.int(number, repeated_byte(byte)),
            None => {
                let widened = self.emitter.resize(byte, number);
                self.emitter.with_constant(Opcode::Mul, widened, repeated_byte(1))
            }
        };
        self.emitter.reinterpret(bits, ty)
    }
}

fn overlapping(parts: &[Part], span: Span) -> impl Iterator<Item = (Part, Span)> {
    let first = parts.partition_point(|part| part.piece.span.end <= span.start);
    parts[first..].iter().map_while(move |part| Some((*part, part.piece.span.overlap(span)?)))
}

/// The type in which some bytes of a piece are handled: its own if they are all of it, and else a number.
fn type_of(part: &Part, span: Span) -> Type {
    part.piece.ty.filter(|_| span == part.piece.span).unwrap_or(Type::int(8 * span.len()))
}
