//! What the walk knows at its current place: facts about single values, and relations between two.
//!
//! What a definition implies holds wherever the value is available. What a branch or an assumption adds goes on an
//! undo log, and is forgotten when the walk leaves the region that it dominates.

mod learning;
mod order;
mod outcomes;

use phinery_analysis::Facts;
use phinery_ir::{Body, EntityRef, IntPredicate, Opcode, Type, Value};

use self::outcomes::Outcomes;

#[derive(Clone, Copy)]
struct Relation {
    other: Value,
    outcomes: Outcomes,
    /// The subject's relation before this one.
    older: Slot,
}

/// An index plus one; zero for nothing.
type Slot = u32;
/// In a slot for facts: they are those of one number.
const IS_NUMBER: Slot = 1 << 31;

#[derive(Clone, Copy, Default)]
struct Entry {
    at_definition: Slot,
    here: Slot,
    newest_relation: Slot,
    /// For a phi, what holds on the edges taken so far.
    gathered: Slot,
    /// Its facts came from flags that a merge has since dropped.
    is_distrusted: bool,
    /// A merge has dropped some of its flags, on which the facts of its users may rest.
    has_lost_flags: bool,
}

enum Undo {
    Facts(Value, Slot),
    Relation(Value),
}

#[derive(Default)]
pub struct Knowledge {
    entries: Vec<Entry>,
    facts: Vec<Facts>,
    relations: Vec<Relation>,
    log: Vec<Undo>,
    /// The width of a pointer of address space 0, unless it is too wide for facts.
    pointer_width: Option<u32>,
}

/// A point on the undo log.
#[derive(Clone, Copy)]
pub struct Mark(usize);

impl Knowledge {
    pub fn reset(&mut self, values: usize, pointer_width: u32) {
        self.entries.clear();
        self.entries.resize(values, Entry::default());
        self.facts.clear();
        self.relations.clear();
        self.log.clear();
        self.pointer_width = (pointer_width <= Facts::MAX_WIDTH).then_some(pointer_width);
    }

    /// The width of the facts about values of this type, if there can be any.
    #[inline]
    pub fn width(&self, ty: Type) -> Option<u32> {
        if ty == Type::PTR { self.pointer_width } else { ty.int_width().filter(|&width| width <= Facts::MAX_WIDTH) }
    }

    #[inline]
    fn entry(&self, value: Value) -> Entry {
        self.entries.get(value.index()).copied().unwrap_or_default()
    }

    #[inline]
    fn entry_mut(&mut self, value: Value) -> &mut Entry {
        if value.index() >= self.entries.len() {
            self.entries.resize(value.index() + 64, Entry::default());
        }
        &mut self.entries[value.index()]
    }

    #[inline]
    fn in_slot(&self, body: &Body, value: Value, slot: impl Fn(Entry) -> Slot) -> Option<Facts> {
        let row = &body[value];
        let entry = self.entry(value);
        if slot(entry) != 0 && !entry.is_distrusted {
            return Some(self.facts[(slot(entry) & !IS_NUMBER) as usize - 1]);
        }
        let width = self.width(row.ty)?;
        Some(match row.op {
            Opcode::Int => Facts::constant(width, row.bits() as u64),
            Opcode::Null => Facts::constant(width, 0),
            _ => Facts::unknown(width),
        })
    }

    /// What is known of a value here, if its type can have facts.
    #[inline]
    pub fn of(&self, body: &Body, value: Value) -> Option<Facts> {
        self.in_slot(body, value, |entry| entry.here)
    }

    /// What is known of a value everywhere.
    pub fn everywhere(&self, body: &Body, value: Value) -> Option<Facts> {
        self.in_slot(body, value, |entry| entry.at_definition)
    }

    /// The number that a value which is no constant is known to be here.
    #[inline]
    pub fn known_number(&self, value: Value) -> Option<u64> {
        let entry = self.entry(value);
        (self.is_number(value) && !entry.is_distrusted).then(|| self.facts[(entry.here & !IS_NUMBER) as usize - 1].ones)
    }

    /// A quick test that rules out most values for `known_number`.
    #[inline(always)]
    pub fn is_number(&self, value: Value) -> bool {
        self.entries.get(value.index()).is_some_and(|entry| entry.here & IS_NUMBER != 0)
    }

    #[inline]
    fn store(&mut self, facts: Facts) -> Slot {
        self.facts.push(facts);
        self.facts.len() as Slot | if facts.as_constant().is_some() { IS_NUMBER } else { 0 }
    }

    #[inline]
    pub fn define(&mut self, value: Value, facts: Facts) {
        let slot = if facts.is_unknown() { 0 } else { self.store(facts) };
        let entry = self.entry_mut(value);
        entry.at_definition = slot;
        entry.here = slot;
    }

    /// Adds what is known of a phi on one more edge.
    pub fn gather(&mut self, phi: Value, facts: Facts) {
        match self.entry(phi).gathered {
            0 => self.entry_mut(phi).gathered = self.store(facts) & !IS_NUMBER,
            slot => self.facts[slot as usize - 1] = self.facts[slot as usize - 1].or_else(&facts),
        }
    }

    pub fn gathered(&self, phi: Value) -> Option<Facts> {
        self.facts.get((self.entry(phi).gathered as usize).wrapping_sub(1)).copied()
    }

    /// `leader` now also stands for a twin of which only `facts` are known.
    pub fn reconcile(&mut self, body: &Body, leader: Value, facts: Option<Facts>) {
        if let Some(own) = self.everywhere(body, leader)
            && facts.is_none_or(|facts| own.or_else(&facts) != own)
        {
            self.entry_mut(leader).is_distrusted = true;
        }
    }

    pub fn note_lost_flags(&mut self, value: Value) {
        self.entry_mut(value).has_lost_flags = true;
    }

    pub fn has_lost_flags(&self, value: Value) -> bool {
        self.entry(value).has_lost_flags
    }

    pub fn mark(&self) -> Mark {
        Mark(self.log.len())
    }

    pub fn learned_since(&self, mark: Mark) -> impl Iterator<Item = Value> {
        self.log[mark.0..].iter().filter_map(|undo| if let Undo::Facts(value, _) = undo { Some(*value) } else { None })
    }

    #[inline]
    pub fn undo_to(&mut self, mark: Mark) {
        while self.log.len() > mark.0 {
            match self.log.pop() {
                Some(Undo::Facts(value, slot)) => self.entries[value.index()].here = slot,
                Some(Undo::Relation(value)) => {
                    self.entries[value.index()].newest_relation =
                        self.relations.pop().map_or(0, |relation| relation.older);
                }
                None => {}
            }
        }
    }

    /// Notes that `subject predicate other` holds from here on.
    pub fn relate(&mut self, subject: Value, predicate: IntPredicate, other: Value) {
        let slot = self.relations.len() as Slot + 1;
        let older = std::mem::replace(&mut self.entry_mut(subject).newest_relation, slot);
        self.relations.push(Relation { other, outcomes: Outcomes::of(predicate), older });
        self.log.push(Undo::Relation(subject));
    }
}
