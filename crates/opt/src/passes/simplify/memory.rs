//! Forwards stored and loaded values to later loads of the same pointer.
//!
//! The walk keeps the writes on the path from the entry. Each pointer remembers what it was last seen to hold and
//! how many writes there were then; that is still so if none of the later ones may touch it.

use phinery_analysis::{Address, Base};
use phinery_ir::{Attr, Block, Body, EntityRef, Flags, Inst, ModRef, Opcode, Row, Type, Value};

use super::{Progress, Simplifier};
use crate::owners::metadata;
use crate::tools::can_reinterpret;

/// How many writes a remembered value may be carried across.
const MAX_WRITES: usize = 24;

#[derive(Clone, Copy)]
struct Seen {
    pointer: Value,
    value: Value,
    is_loaded: bool,
    writes: usize,
    /// What the pointer remembered before, as an index plus one.
    older: u32,
}

#[derive(Default)]
pub struct Contents {
    /// `None` stands for whatever happens on the other paths to a join.
    writes: Vec<Option<Inst>>,
    seen: Vec<Seen>,
    newest: Vec<u32>,
    writes_at_end: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct Mark {
    writes: usize,
    seen: usize,
}

impl Contents {
    /// A finished walk has undone everything, so only the sizes change.
    pub fn reset(&mut self, body: &Body) {
        self.writes_at_end.resize(self.writes_at_end.len().max(body.block_bound()), 0);
    }

    pub fn mark(&self) -> Mark {
        Mark { writes: self.writes.len(), seen: self.seen.len() }
    }

    pub fn undo_to(&mut self, mark: Mark) {
        self.writes.truncate(mark.writes);
        for seen in self.seen.drain(mark.seen..).rev() {
            self.newest[seen.pointer.index()] = seen.older;
        }
    }

    pub fn leave_block(&mut self, block: Block) {
        self.writes_at_end[block.index()] = self.writes.len();
    }

    fn remember(&mut self, pointer: Value, value: Value, is_loaded: bool) {
        if pointer.index() >= self.newest.len() {
            self.newest.resize(pointer.index() + 256, 0);
        }
        let older = std::mem::replace(&mut self.newest[pointer.index()], self.seen.len() as u32 + 1);
        self.seen.push(Seen { pointer, value, is_loaded, writes: self.writes.len(), older });
    }
}

impl Simplifier<'_> {
    pub(super) fn enter_memory(&mut self) {
        let adds_no_write = |edge: &phinery_ir::Edge| {
            self.progress[edge.from.index()] != Progress::Unvisited
                && self.memory.writes_at_end[edge.from.index()] == self.memory.writes.len()
        };
        if !self.body.preds(self.block).iter().all(adds_no_write) {
            self.memory.writes.push(None);
        }
    }

    pub(super) fn note_effects(&mut self, inst: Inst) {
        if self.program.mod_ref(self.body, inst).contains(ModRef::WRITE) {
            self.memory.writes.push(Some(inst));
        }
    }

    /// What the pointer of a load or a store is known to hold.
    #[inline]
    fn recall(&self, access: Inst) -> Option<Seen> {
        let newest = *self.memory.newest.get(self.body[access].address().index())?;
        let seen = *self.memory.seen.get((newest as usize).wrapping_sub(1))?;
        let writes = &self.memory.writes[seen.writes..];
        if writes.is_empty() {
            return Some(seen);
        }
        let is_spared = || {
            let bytes = self.aliases.accessed(self.body, access);
            writes.iter().rev().flatten().all(|&write| !self.aliases.may_write(self.body, write, &bytes))
        };
        let object = Base::under(self.cx, self.body, self.body[access].address());
        let are_all_known = writes.len() <= MAX_WRITES && writes.iter().all(Option::is_some);
        (self.aliases.is_unchanging(self.body, object) || are_all_known && is_spared()).then_some(seen)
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
            self.known.learn(self.body, pointer, phinery_analysis::Facts::non_zero(facts.width()));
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
        let facts = self
            .known
            .width(row.ty)
            .map(|width| phinery_analysis::Facts::of_metadata(self.cx, self.body.attachments(load), width));
        if let Some(seen) = self.recall(load) {
            let ty = self.body.ty(seen.value);
            // A pointer made from an integer would have lost its provenance.
            if ty == row.ty || can_reinterpret(self.cx, ty, row.ty) && !row.ty.is_pointer() {
                if let Some(leader) = self.body.as_inst(seen.value).filter(|_| seen.is_loaded) {
                    let attachments =
                        if ty == row.ty { self.body.attachments(load) } else { phinery_ir::Attachments::EMPTY };
                    self.stand_in(leader, Flags::NONE, attachments, facts.filter(|_| ty == row.ty));
                }
                self.keep_facts_of(load, seen.value, facts);
                self.memory.remember(row.address(), seen.value, seen.is_loaded);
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
        self.memory.remember(row.address(), load.value(), true);
    }

    /// What a load with `!noundef` promised is true of the value that replaces it.
    fn keep_facts_of(&mut self, load: Inst, value: Value, facts: Option<phinery_analysis::Facts>) {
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
        let (module, address) = (self.program.module, Address::of(self.cx, self.body, pointer));
        let Base::Global(id) = address.stem else { return None };
        let initializer =
            module.definitive_initializer(id).filter(|_| self.aliases.is_unchanging(self.body, address.stem))?;
        let constant = phinery_semantics::fold_load(module, initializer, u64::try_from(address.offset).ok()?, ty)?;
        Some(self.body.constant(self.cx, constant))
    }

    /// Loads both of two stack slots and chooses a value, so that the slots can be promoted.
    fn load_both_arms(&mut self, load: Inst) -> Option<Value> {
        let row = self.body[load];
        let choice = Some(self.body[row.address()]).filter(|choice| choice.op == Opcode::Select)?;
        let (arms, size) = ([choice.second(), choice.third()], self.cx.store_size(row.ty)?);
        let is_safe = arms.iter().all(|&arm| self.aliases.is_dereferenceable(self.body, arm, size, row.align()));
        if !is_safe || !row.ty.is_scalar() || self.is_sanitized() {
            return None;
        }
        let [if_true, if_false] = arms.map(|arm| {
            let twin = self.place(Row::load(row.ty, arm, row.align()));
            self.body.set_attachments(twin, self.body.attachments(load));
            metadata::prepare_to_speculate(self.cx, self.body, twin);
            self.visit_load(twin);
            self.body.resolve(twin.value())
        });
        Some(self.emit_op(Opcode::Select, row.ty, &[choice.first(), if_true, if_false]))
    }

    fn is_sanitized(&self) -> bool {
        let attrs = self.cx.attributes.function(self.attrs);
        [Attr::SanitizeAddress, Attr::SanitizeHwAddress, Attr::SanitizeThread].into_iter().any(|attr| attrs.has(attr))
    }

    pub(super) fn visit_store(&mut self, store: Inst) {
        let row = self.body[store];
        if !row.is_plain_access() {
            return self.note_effects(store);
        }
        let (pointer, value) = (row.address(), row.stored_value());
        self.is_dead_end = self.is_invalid_pointer(pointer);
        let is_same = |seen: &Seen| seen.value == value;
        let newest = self
            .memory
            .newest
            .get(pointer.index())
            .and_then(|&slot| self.memory.seen.get((slot as usize).wrapping_sub(1)));
        if newest.is_some_and(is_same)
            && let Some(seen) = self.recall(store)
        {
            self.memory.remember(pointer, value, seen.is_loaded);
            return self.remove(store);
        }
        if self.is_dead_end || matches!(self.body.op(value), Opcode::Undef | Opcode::Poison) {
            return self.remove(store);
        }
        self.note_accessed(pointer);
        self.memory.writes.push(Some(store));
        self.memory.remember(pointer, value, false);
    }
}
