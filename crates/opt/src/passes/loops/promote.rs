//! Keeps a location that a loop reads and writes in a register, if nothing else in the loop may write it.
//!
//! The location gets a stack slot, which promotion then removes. Where the Memory owner allows it the stores move to the
//! exits; otherwise they stay, and only the loads go.

use phinery_analysis::{Base, Loops};
use phinery_ir::{Block, Body, Context, Edge, Inst, Opcode, Row};
use rustc_hash::FxHashSet;

use crate::owners::Refusal;
use crate::owners::debug::StaleMemory;
use crate::owners::loops::LoopShape;
use crate::owners::memory::{LoopMemory, Promotion};
use crate::passes::slots;
use crate::tools::{Emitter, Insertions, edits};
use crate::unit::{Topic, Unit};

/// More would only be spilled.
const MAX_PER_LOOP: usize = 12;
/// Stores are not copied to more exits than this.
const MAX_EXITS: usize = 8;

struct Choice {
    promotion: Promotion,
    preheader: Block,
    /// Where the stores go. It is empty if they stay.
    exits: Vec<Edge>,
}

#[derive(Default)]
pub(super) struct Promotions {
    chosen: Vec<Choice>,
}

impl Promotions {
    /// Inner loops must come before those around them.
    pub fn choose(&mut self, unit: &Unit<'_>, loops: &Loops, shape: &LoopShape, memory: &mut LoopMemory<'_>) {
        let body = &*unit.body;
        let mut pointers = FxHashSet::default();
        let is_candidate = |&store: &Inst| {
            let row = &body[store];
            row.op == Opcode::Store
                && row.is_plain_access()
                && loops.is_invariant(body, shape.id, row.address())
                && pointers.insert(row.address())
                && (body.ty(row.stored_value()).is_scalar() || body.ty(row.stored_value()).is_vector())
        };
        let stores: Vec<Inst> = memory.writes.iter().copied().filter(is_candidate).collect();
        if stores.is_empty() {
            return;
        }
        let exits = shape.exits(body, loops);
        // A switch may have twin edges to one exit, which would each need a block.
        let has_room = |&exit: &Edge| body.can_split(exit) && body.op(body.terminator(exit.from)) != Opcode::Switch;
        let can_sink = (1..=MAX_EXITS).contains(&exits.len()) && exits.iter().all(has_room);
        let mut count = 0;
        for store in stores {
            let answer = memory.may_promote(body, store, &exits);
            let is_exhausted = matches!(answer, Err(Refusal::TooManyQuestions));
            if let Some(promotion) = unit.remarks.heed(Topic::Memory, store, answer) {
                let sinks = can_sink && unit.remarks.heed(Topic::Memory, store, promotion.last_store).is_some();
                let saves_a_load = promotion.accesses.iter().any(|&access| body.op(access) == Opcode::Load);
                let exits = if sinks { exits.clone() } else { Vec::new() };
                if sinks || saves_a_load {
                    let is_inside = |block| loops.contains(body, shape.id, block);
                    count += usize::from(self.add(Choice { promotion, preheader: shape.preheader, exits }, is_inside));
                }
            }
            if count == MAX_PER_LOOP || is_exhausted {
                return;
            }
        }
    }

    /// A choice replaces those of the inner loops for the same pointer, unless only those move the stores out.
    fn add(&mut self, choice: Choice, is_inside: impl Fn(Block) -> bool) -> bool {
        let pointer = |choice: &Choice| choice.promotion.first_load.location().pointer;
        // The choices of the loops inside are the last that were made.
        let first_inner =
            self.chosen.iter().rposition(|other| !is_inside(other.preheader) && other.preheader != choice.preheader);
        let mut nest = self.chosen.split_off(first_inner.map_or(0, |outside| outside + 1));
        let is_replaced = |inner: &Choice| pointer(inner) == pointer(&choice);
        let is_better =
            !choice.exits.is_empty() || nest.iter().all(|inner| !is_replaced(inner) || inner.exits.is_empty());
        if is_better {
            nest.retain(|inner| !is_replaced(inner));
            nest.push(choice);
        }
        self.chosen.append(&mut nest);
        is_better
    }

    pub fn apply(self, unit: &mut Unit<'_>) -> bool {
        if self.chosen.is_empty() {
            return false;
        }
        let cx = unit.cx();
        let body = &mut *unit.body;
        let mut stale = StaleMemory::default();
        for choice in self.chosen.iter().filter(|choice| !choice.exits.is_empty()) {
            let object = Base::under(cx, body, choice.promotion.first_load.location().pointer);
            stale.note(body, object, body.terminator(choice.preheader), None);
        }
        stale.apply(cx, body);
        let mut insertions = Insertions::default();
        let slots: Vec<Inst> =
            self.chosen.iter().map(|choice| choice.move_to_slot(cx, body, &mut insertions)).collect();
        insertions.apply(body);
        body.place_at(body.entry(), 0, &slots);
        slots::promote_only(unit);
        true
    }
}

impl Choice {
    /// Returns the slot.
    fn move_to_slot(&self, cx: &Context, body: &mut Body, insertions: &mut Insertions) -> Inst {
        let Promotion { accesses, first_load, last_store } = &self.promotion;
        let location = first_load.location();
        let slot = edits::create_slot(cx, body, location.ty, location.align);
        let store_in_slot = |value| Row::store(slot.value(), value, location.align);
        let load_from_slot = Row::load(location.ty, slot.value(), location.align);

        let end = body.terminator(self.preheader);
        let mut emitter = Emitter::like(cx, body, accesses[0]);
        let initial = emitter.load(first_load);
        emitter.inst(store_in_slot(initial.value()));
        insertions.before(end, emitter.emitted);
        for (permit, &exit) in last_store.iter().flat_map(|permit| self.exits.iter().map(move |exit| (permit, exit))) {
            let mut emitter = Emitter::like(cx, body, accesses[0]);
            let value = emitter.value(load_from_slot);
            emitter.store(permit, value);
            insertions.on_edge(exit, emitter.emitted);
        }
        for &access in accesses {
            if body.op(access) == Opcode::Load {
                body[access] = load_from_slot;
            } else if self.exits.is_empty() {
                insertions.before(access, vec![body.create(store_in_slot(body[access].stored_value()))]);
            } else {
                body[access] = store_in_slot(body[access].stored_value());
            }
        }
        slot
    }
}
