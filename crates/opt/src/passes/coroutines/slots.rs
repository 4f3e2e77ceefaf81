//! Moves to the frame the stack memory that must outlive a suspension.

use phinery_analysis::{Address, Dominators, Escapes, Program, Users};
use phinery_ir::{
    Align, Attr, Block, Body, CaptureParts, EntityRef, GlobalId, Inst, Intrinsic, MdKind, Module, Opcode, Row, Type,
    Use, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::Frame;
use super::intrinsics::{Intrinsics, Kind};
use crate::tools::{self, Emitter};

/// A static slot, or an argument that is passed in the caller's memory.
pub struct Object {
    pointer: Value,
    size: u64,
    align: Align,
}

pub struct Survey<'a> {
    pub module: &'a Module,
    pub intrinsics: &'a Intrinsics,
    pub function: GlobalId,
    pub body: &'a Body,
}

impl Survey<'_> {
    /// The objects that go to the frame. The promise is the first, since its place is fixed.
    pub fn objects(&self, promise: Value) -> Vec<Object> {
        let cx = &self.module.cx;
        let markers = self.markers();
        let outlasting = self.used_after_the_end();
        let users = Users::new(self.body);
        let escapes = Escapes::new(Program { module: self.module, inferred: None }, self.body);
        let early_escapes = self.escapes_before_suspensions();
        let recurring = self.blocks_in_cycles_that_suspend();
        let stays = |slot: Inst| {
            let is_kept_out = cx.metadata.attachment(self.body.attachments(slot), MdKind::CORO_OUTSIDE_FRAME).is_some();
            let is_captured = !escapes.of(slot.value()).is_empty();
            let is_brief = |starts: &Vec<Inst>| {
                !(self.spans_suspension(slot, starts)
                    || self.has_lasting_address(&users, slot)
                    || is_captured && self.starts_again_after_suspension(starts, &recurring))
            };
            let is_only_the_ramps = outlasting.contains(&slot.value())
                && !early_escapes.of(slot.value()).intersects(CaptureParts::PROVENANCE);
            is_kept_out || is_only_the_ramps || markers.get(&slot.value()).is_some_and(is_brief)
        };
        let slots = static_slots(self.body).filter(|&slot| slot.value() == promise || !stays(slot));
        let arguments = self.copied_arguments().filter(|argument| !outlasting.contains(&argument.pointer));
        let mut objects: Vec<Object> = slots.filter_map(|slot| self.slot(slot)).chain(arguments).collect();
        // Falling alignments leave the least padding.
        objects.sort_by_key(|object| (object.pointer != promise, std::cmp::Reverse(object.align)));
        objects
    }

    fn slot(&self, slot: Inst) -> Option<Object> {
        let row = &self.body[slot];
        let count = u64::try_from(self.body.as_int(row.first())?).ok()?;
        let size = self.module.cx.alloc_size(row.element_type())?.checked_mul(count)?;
        Some(Object { pointer: slot.value(), size, align: row.stack_slot().align })
    }

    fn copied_arguments(&self) -> impl Iterator<Item = Object> {
        let cx = &self.module.cx;
        let list = self.module.global(self.function).as_function().expect("a function").attrs;
        self.body.args().enumerate().filter_map(move |(index, pointer)| {
            let attrs = cx.attributes.param(list, index);
            let ty = attrs.ty(Attr::ByVal)?;
            let align = attrs.int(Attr::Align).and_then(Align::new).unwrap_or(cx.abi_align(ty));
            Some(Object { pointer, size: cx.alloc_size(ty)?, align })
        })
    }

    /// For each slot, where its lifetime starts.
    fn markers(&self) -> FxHashMap<Value, Vec<Inst>> {
        let mut starts: FxHashMap<Value, Vec<Inst>> = FxHashMap::default();
        for inst in self.body.all_insts().filter(|&inst| self.body[inst].intrinsic() == Intrinsic::LifetimeStart) {
            starts.entry(self.body.operands(inst)[1]).or_default().push(inst);
        }
        starts
    }

    /// Does a path from one of `starts` suspend before the slot's lifetime ends?
    fn spans_suspension(&self, slot: Inst, starts: &[Inst]) -> bool {
        let body = self.body;
        let mut pending: Vec<(Block, usize)> = starts.iter().map(|&start| place_of(body, start)).collect();
        let mut seen = FxHashSet::default();
        let ends = |inst| body[inst].intrinsic() == Intrinsic::LifetimeEnd && body.operands(inst)[1] == slot.value();
        while let Some((block, position)) = pending.pop() {
            match body.insts(block)[position..].iter().find(|&&inst| ends(inst) || self.suspends(inst)) {
                Some(&inst) if self.suspends(inst) => return true,
                Some(_) => {}
                None => {
                    pending.extend(body.succs(block).iter().filter(|&&next| seen.insert(next)).map(|&next| (next, 0)))
                }
            }
        }
        false
    }

    fn suspends(&self, inst: Inst) -> bool {
        self.intrinsics.kind(self.body, inst) == Some(Kind::Suspend)
    }

    /// Is an address within the slot computed before a suspension and used after it? It would point into another call's
    /// stack, however brief the slot's lifetimes are.
    fn has_lasting_address(&self, users: &Users, slot: Inst) -> bool {
        let is_address = |&&user: &&Inst| matches!(self.body.op(user), Opcode::Gep | Opcode::Phi | Opcode::Select);
        let mut seen = FxHashSet::default();
        let mut pending = vec![slot];
        while let Some(pointer) = pending.pop() {
            for &address in users.of(pointer).iter().filter(is_address).filter(|&&address| seen.insert(address)) {
                if self.is_live_at_suspension(address, users.of(address)) {
                    return true;
                }
                pending.push(address);
            }
        }
        false
    }

    /// Does a path from one of `starts` suspend, and then come to one of them? A slot has one address in all its lifetimes.
    fn starts_again_after_suspension(&self, starts: &[Inst], recurring: &FxHashSet<Block>) -> bool {
        // Nearly every slot has one start, and a walk for each would be quadratic.
        if let [only] = *starts {
            return recurring.contains(&self.body.block_of(only));
        }
        let mut suspensions = self.reached_from(starts, |_| false);
        suspensions.retain(|&inst| self.suspends(inst));
        self.reached_from(&suspensions, |_| false).iter().any(|inst| starts.contains(inst))
    }

    /// The strongly connected components, by Kosaraju's method, that have a cycle and a suspension.
    fn blocks_in_cycles_that_suspend(&self) -> FxHashSet<Block> {
        let body = self.body;
        let dominators = Dominators::new(body);
        let mut unassigned: FxHashSet<Block> = dominators.rpo(body).iter().copied().collect();
        let mut found = FxHashSet::default();
        for &first in dominators.rpo(body) {
            let mut component = Vec::new();
            let mut pending = vec![first];
            while let Some(block) = pending.pop() {
                if unassigned.remove(&block) {
                    component.push(block);
                    pending.extend(body.preds(block).iter().map(|edge| edge.from));
                }
            }
            let has_cycle = component.len() > 1 || body.succs(first).contains(&first);
            if has_cycle && component.iter().flat_map(|&block| body.insts(block)).any(|&inst| self.suspends(inst)) {
                found.extend(component);
            }
        }
        found
    }

    /// The instructions on the paths from `origins`, each of which ends before one that `stops` it.
    fn reached_from(&self, origins: &[Inst], stops: impl Fn(Inst) -> bool) -> Vec<Inst> {
        let body = self.body;
        let mut pending: Vec<(Block, usize)> = origins.iter().map(|&origin| place_of(body, origin)).collect();
        let mut seen = FxHashSet::default();
        let mut reached = Vec::new();
        while let Some((block, position)) = pending.pop() {
            let insts = &body.insts(block)[position..];
            let stop = insts.iter().position(|&inst| stops(inst));
            reached.extend_from_slice(&insts[..stop.unwrap_or(insts.len())]);
            if stop.is_none() {
                pending.extend(body.succs(block).iter().filter(|&&next| seen.insert(next)).map(|&next| (next, 0)));
            }
        }
        reached
    }

    /// Does a path back from one of its `users` come to a suspension before it comes to `definition`?
    fn is_live_at_suspension(&self, definition: Inst, users: &[Inst]) -> bool {
        let body = self.body;
        let end_of = |block: Block| (block, body.insts(block).len());
        let mut pending = Vec::new();
        for &user in users {
            if body.op(user) == Opcode::Phi {
                let edges = body.preds(body.block_of(user)).iter();
                let passing = edges.filter(|&&edge| body.incoming(user, edge) == definition.value());
                pending.extend(passing.map(|edge| end_of(edge.from)));
            } else {
                pending.push(place_of(body, user));
            }
        }
        let mut seen = FxHashSet::default();
        while let Some((block, end)) = pending.pop() {
            match body.insts(block)[..end].iter().rfind(|&&inst| inst == definition || self.suspends(inst)) {
                Some(&inst) if inst == definition => {}
                Some(_) => return true,
                None => {
                    let earlier = body.preds(block).iter().filter(|edge| seen.insert(edge.from));
                    pending.extend(earlier.map(|edge| end_of(edge.from)));
                }
            }
        }
        false
    }

    /// What the ramp touches on its way out, when the frame may be gone: its result, and the arguments that it destroys.
    /// What a resumption touches too is left out, since only the frame can bring it there.
    fn used_after_the_end(&self) -> FxHashSet<Value> {
        let body = self.body;
        let calls = self.intrinsics.calls(body);
        let of_kind = |wanted: Kind| calls.iter().filter(move |&&(_, kind)| kind == wanted).map(|&(call, _)| call);
        let ends: Vec<Inst> = of_kind(Kind::End).filter(|&end| body.as_int(body.operands(end)[2]) == Some(0)).collect();
        let suspensions: Vec<Inst> = of_kind(Kind::Suspend).collect();
        let leaves = |inst: Inst| matches!(self.intrinsics.kind(body, inst), Some(Kind::End | Kind::IsInRamp));
        let resumed = self.touched_by(&self.reached_from(&suspensions, leaves));
        let mut used = self.touched_by(&self.reached_from(&ends, |_| false));
        used.retain(|object| !resumed.contains(object));
        used
    }

    /// A resumption may reach what has escaped on the way to a suspension. Clang's slot for the result escapes too, to its
    /// constructor, but only when the ramp has no suspension left before it.
    fn escapes_before_suspensions(&self) -> Escapes {
        let body = self.body;
        let suspensions = body.all_insts().filter(|&inst| self.suspends(inst));
        let mut pending: Vec<(Block, usize)> = suspensions.map(|suspension| place_of(body, suspension)).collect();
        let mut seen = FxHashSet::default();
        let mut is_early = vec![false; body.value_bound()];
        while let Some((block, end)) = pending.pop() {
            body.insts(block)[..end].iter().for_each(|inst| is_early[inst.value().index()] = true);
            let earlier = body.preds(block).iter().filter(|edge| seen.insert(edge.from));
            pending.extend(earlier.map(|edge| (edge.from, body.insts(edge.from).len())));
        }
        Escapes::among(Program::new(self.module), body, |inst| is_early[inst.value().index()])
    }

    /// The objects that the operands of `insts` point into.
    fn touched_by(&self, insts: &[Inst]) -> FxHashSet<Value> {
        let body = self.body;
        let insts = insts.iter().filter(|&&inst| !body[inst].intrinsic().is_lifetime());
        let pointers = insts.flat_map(|&inst| body.operands(inst)).filter(|&&operand| body.ty(operand).is_pointer());
        pointers.filter_map(|&pointer| Address::of(&self.module.cx, body, pointer).stem.as_value()).collect()
    }
}

/// Moves every slot to the entry. One whose size is not known, or that is made again and again, has no place in a frame.
pub fn make_static(body: &mut Body) -> Result<(), String> {
    let slots: Vec<Inst> = body.all_insts().filter(|&inst| body.op(inst) == Opcode::Alloca).collect();
    for slot in slots {
        let home = body.block_of(slot);
        if body.as_int(body[slot].first()).is_none() || is_in_cycle(body, home) {
            return Err("a coroutine that allocates on the stack as it runs".into());
        }
        if home != body.entry() {
            body.unplace(home, place_of(body, slot).1);
            body.place_at(body.entry(), 0, &[slot]);
        }
    }
    Ok(())
}

fn is_in_cycle(body: &Body, block: Block) -> bool {
    let mut seen = FxHashSet::default();
    let mut pending = vec![block];
    while let Some(next) = pending.pop().filter(|_| block != body.entry()) {
        pending.extend(body.succs(next).iter().filter(|&&successor| seen.insert(successor)));
    }
    seen.contains(&block)
}

pub fn static_slots(body: &Body) -> impl Iterator<Item = Inst> {
    let is_static = |&inst: &Inst| body.op(inst) == Opcode::Alloca && body.as_int(body[inst].first()).is_some();
    body.insts(body.entry()).iter().copied().filter(is_static)
}

pub fn place_of(body: &Body, inst: Inst) -> (Block, usize) {
    let block = body.block_of(inst);
    (block, body.insts(block).iter().position(|&each| each == inst).expect("it is in its block"))
}

/// Gives each object its place in the frame, from `begin` on. Returns the instructions that compute those addresses.
pub fn move_to_frame(
    module: &Module,
    body: &mut Body,
    frame: &mut Frame,
    begin: Inst,
    objects: &[Object],
    promise: Value,
) -> Result<Vec<Inst>, String> {
    let dominators = Dominators::new(body);
    let mut emitter = Emitter::like(&module.cx, body, begin);
    let mut addresses = FxHashMap::default();
    for object in objects {
        // The promise's offset follows from its alignment, whatever the frame's is.
        let address = if object.align <= frame.assured || object.pointer == promise {
            emitter.offset_address(begin.value(), frame.reserve(object.size, object.align))
        } else {
            realigned(&mut emitter, frame, begin.value(), object)
        };
        addresses.insert(object.pointer, address);
    }
    let computation = emitter.emitted;

    let mut is_used_early = vec![false; body.value_bound()];
    for inst in body.all_insts().collect::<Vec<_>>() {
        if body[inst].intrinsic().is_lifetime() && addresses.contains_key(&body.operands(inst)[1]) {
            body.remove(inst);
        }
        for index in 0..body.operands(inst).len() {
            let operand = body.operands(inst)[index];
            let Some(&address) = addresses.get(&operand) else { continue };
            if dominators.dominates(body, begin.value(), Use { user: inst, index: index as u32 }) {
                body.operands_mut(inst)[index] = address;
            } else {
                is_used_early[operand.index()] = true;
            }
        }
        if dominators.dominates_inst(body, begin.value(), inst) {
            body.edit_records(inst, |_, record| {
                record.values_mut().for_each(|value| *value = addresses.get(value).copied().unwrap_or(*value));
                true
            });
        }
    }
    refuse_stale_addresses(module, body, &dominators, begin, &addresses)?;

    // What was written before there was a frame is carried over.
    let mut emitter = Emitter::like(&module.cx, body, begin);
    let mut transfers = tools::Intrinsics::default();
    for object in objects {
        if is_used_early[object.pointer.index()] || emitter.body.op(object.pointer) == Opcode::Arg {
            let len = emitter.body.int(Type::I64, object.size.into());
            let to = (addresses[&object.pointer], Align::ONE);
            let copy =
                transfers.transfer(module, emitter.body, Intrinsic::Memcpy, to, (object.pointer, Align::ONE), len);
            emitter.inst(copy);
        }
    }
    let added = [&computation[..], &emitter.emitted].concat();
    let (block, position) = place_of(body, begin);
    body.place_at(block, position + 1, &added);
    body.tidy();
    Ok(computation)
}

/// The frame never moves, so an object that needs more alignment than it has finds the same place each time.
fn realigned(emitter: &mut Emitter<'_>, frame: &mut Frame, start: Value, object: &Object) -> Value {
    let slack = object.align.bytes() - frame.assured.bytes();
    let room = emitter.offset_address(start, frame.reserve(object.size + slack, frame.assured));
    let number = emitter.value(Row::new(Opcode::PtrToInt, emitter.cx.index_type(Type::PTR), &[room]));
    let zero = emitter.body.int(emitter.body.ty(number), 0);
    let negated = emitter.binary(Opcode::Sub, zero, number);
    let padding = emitter.with_constant(Opcode::And, negated, (object.align.bytes() - 1).into());
    emitter.value(Row::gep(Type::PTR, Type::I8, &[room, padding]))
}

/// An address that was derived from the old place would go on pointing there.
fn refuse_stale_addresses(
    module: &Module,
    body: &Body,
    dominators: &Dominators,
    begin: Inst,
    moved: &FxHashMap<Value, Value>,
) -> Result<(), String> {
    let is_stale = |&pointer: &Value| {
        let is_early = body.op(pointer) == Opcode::Gep && body.home(pointer).is_some();
        let slot = is_early.then(|| Address::of(&module.cx, body, pointer).stem.as_alloca(body)).flatten();
        slot.is_some_and(|slot| moved.contains_key(&slot.value()))
    };
    let mut later = body.all_insts().filter(|&inst| dominators.dominates_inst(body, begin.value(), inst));
    if later.any(|inst| body.operands(inst).iter().any(is_stale)) {
        return Err("an address within a variable that is computed before the coroutine has a frame".into());
    }
    Ok(())
}
