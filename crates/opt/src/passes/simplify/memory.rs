//! Forwards stored and loaded values to later loads of the same pointer.

use phinery_analysis::{Address, Base, Facts};
use phinery_ir::{Attachments, Edge, EntityRef, Flags, Inst, ModRef, Opcode, Type, Value};

use super::contents::Seen;
use super::walk::{Progress, Simplifier};
use crate::owners::memory::{Location, Point, RemovalPermit, Witness, constant_at};
use crate::owners::values;
use crate::tools::Emitter;

/// How many writes a remembered value may be carried across.
const MAX_WRITES: usize = 24;

impl Simplifier<'_> {
    pub(super) fn enter_memory(&mut self) {
        let adds_no_write = |edge: &Edge| {
            self.progress[edge.from.index()] != Progress::Unvisited
                && self.contents.writes_at_end[edge.from.index()] == self.contents.writes.len()
        };
        if !self.body.preds(self.block).iter().all(adds_no_write) {
            self.contents.writes.push(None);
        }
    }

    pub(super) fn note_effects(&mut self, inst: Inst) {
        if self.program.mod_ref(self.body, inst).contains(ModRef::WRITE) {
            self.contents.writes.push(Some(inst));
        }
    }

    /// The writes since something was seen, nearest first, if they are few and all known.
    #[inline]
    fn known_writes_since(&self, seen: &Seen) -> Option<impl Iterator<Item = Inst>> {
        let writes = self.contents.writes_since(seen);
        (writes.len() <= MAX_WRITES && writes.iter().all(Option::is_some))
            .then(|| writes.iter().rev().flatten().copied())
    }

    /// What the pointer of a load is known to hold.
    #[inline]
    fn recall(&self, load: Inst) -> Option<Seen> {
        let pointer = self.body[load].address();
        let seen = self.contents.last_seen(pointer)?;
        let aliases = &self.memory.aliases;
        let is_spared = |writes| self.memory.is_spared(self.body, &aliases.accessed(self.body, load), writes);
        let is_current = self.contents.writes_since(&seen).is_empty()
            || aliases.is_unchanging(self.body, Base::under(self.cx, self.body, pointer))
            || self.known_writes_since(&seen).is_some_and(is_spared);
        is_current.then_some(seen)
    }

    /// Is any access through this pointer undefined behaviour?
    pub(super) fn is_invalid_pointer(&self, pointer: Value) -> bool {
        let row = &self.body[pointer];
        matches!(row.op, Opcode::Undef | Opcode::Poison)
            || row.op == Opcode::Null && row.ty == Type::PTR && !self.null_is_valid
    }

    /// An access through `pointer` has happened, so it is not null.
    #[inline]
    fn note_accessed(&mut self, pointer: Value) {
        if !self.null_is_valid
            && matches!(self.body.op(pointer), Opcode::Arg | Opcode::Load | Opcode::Phi | Opcode::Call)
        {
            self.note_non_null(pointer);
        }
    }

    pub(super) fn note_non_null(&mut self, pointer: Value) {
        if let Some(facts) = self.facts(pointer).filter(|facts| facts.range.is_full()) {
            self.known.learn(self.body, pointer, Facts::non_zero(facts.width()));
        }
    }

    pub(super) fn visit_load(&mut self, load: Inst) {
        let row = self.body[load];
        if !row.is_plain_access() {
            return self.note_effects(load);
        }
        if self.is_invalid_pointer(row.address()) {
            self.is_dead_end = true;
            return self.remove(load);
        }
        let facts =
            self.known.width(row.ty).map(|width| Facts::of_metadata(self.cx, self.body.attachments(load), width));
        if let Some(seen) = self.recall(load) {
            let held = self.body.ty(seen.value);
            let is_loaded = !seen.witness.is_store;
            if values::can_reinterpret(self.cx, held, row.ty)
                && values::may_read_as(self.cx, self.memory.target, held, row.ty, is_loaded).is_ok()
            {
                if let Some(leader) = self.body.as_inst(seen.value).filter(|_| is_loaded) {
                    let attachments = if held == row.ty { self.body.attachments(load) } else { Attachments::EMPTY };
                    self.stand_in(leader, Flags::NONE, attachments, facts.filter(|_| held == row.ty));
                }
                self.keep_facts_of(load, seen.value, facts);
                self.contents.remember(row.address(), seen.value, seen.witness);
                let value = self.reinterpret(seen.value, row.ty);
                return self.replace(load, value);
            }
        }
        if let Some(value) = self.load_constant(row.address(), row.ty).or_else(|| self.load_both_arms(load)) {
            return self.replace(load, value);
        }
        if let Some(facts) = facts {
            self.known.define(load.value(), facts);
        }
        self.note_accessed(row.address());
        self.contents.remember(row.address(), load.value(), Witness::of(self.body, load));
    }

    /// What a load with `!noundef` promised is true of the value that replaces it.
    fn keep_facts_of(&mut self, load: Inst, value: Value, facts: Option<Facts>) {
        if let Some(facts) = facts.filter(|facts| !facts.is_unknown() && self.body.ty(value) == self.body.ty(load))
            && self.is_defined(load.value())
        {
            self.known.learn(self.body, value, facts);
        }
    }

    /// What a constant pointer into a constant variable holds.
    #[inline]
    pub(super) fn load_constant(&mut self, pointer: Value, ty: Type) -> Option<Value> {
        if !self.body.is_constant(pointer) {
            return None;
        }
        let constant = constant_at(self.program.module, Address::of(self.cx, self.body, pointer), ty)?;
        Some(self.body.constant(self.cx, constant))
    }

    /// Loads both of two stack slots and chooses a value, so that the slots can be promoted.
    fn load_both_arms(&mut self, load: Inst) -> Option<Value> {
        let row = self.body[load];
        let choice = Some(self.body[row.address()]).filter(|choice| choice.op == Opcode::Select)?;
        let point = Point::Before(self.current);
        let permit = |pointer| {
            self.memory.may_load_at(self.body, point, Location { pointer, ..Location::of(self.body, load) }, load)
        };
        if !row.ty.is_scalar() {
            return None;
        }
        let permits = [permit(choice.second()).ok()?, permit(choice.third()).ok()?];
        let [if_true, if_false] = permits.map(|permit| {
            let twin = Emitter::like(self.cx, self.body, load).load(&permit);
            self.adopt(twin);
            self.visit_load(twin);
            self.body.resolve(twin.value())
        });
        Some(self.emit_op(Opcode::Select, row.ty, &[choice.first(), if_true, if_false]))
    }

    /// For a store of the value that was `seen`.
    fn may_drop(&self, store: Inst, seen: &Seen) -> Option<RemovalPermit> {
        self.memory.may_drop_same_value(self.body, store, seen.witness, self.known_writes_since(seen)?).ok()
    }

    pub(super) fn visit_store(&mut self, store: Inst) {
        let row = self.body[store];
        if !row.is_plain_access() {
            return self.note_effects(store);
        }
        let pointer = row.address();
        let value = row.stored_value();
        self.is_dead_end = self.is_invalid_pointer(pointer);
        if let Some(seen) = self.contents.last_seen(pointer).filter(|seen| seen.value == value)
            && let Some(permit) = self.may_drop(store, &seen)
        {
            self.contents.remember(pointer, value, seen.witness);
            return self.remove(permit.write());
        }
        if self.is_dead_end || matches!(self.body.op(value), Opcode::Undef | Opcode::Poison) {
            return self.remove(store);
        }
        self.note_accessed(pointer);
        self.contents.writes.push(Some(store));
        self.contents.remember(pointer, value, Witness::of(self.body, store));
    }
}
