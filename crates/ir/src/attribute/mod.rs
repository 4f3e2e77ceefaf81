//! Attributes of functions, calls, parameters and results.
//!
//! A module has few different sets of attributes, so sets and lists are interned and compared by id. To derive a set,
//! edit a copy of its [`Attrs`] and intern that.

mod effects;
mod table;

use std::sync::atomic::{AtomicBool, Ordering};

use num_bigint::BigUint;

pub use effects::{AllocKind, CaptureParts, Captures, MemoryEffects, MemoryKind, ModRef, unwind_table};
pub use table::{Attr, AttrMask, AttrShape, Places};

use crate::{Interner, Type};

/// The wrapping, half-open range of a `range` attribute.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AttrRange {
    pub bits: u32,
    pub start: BigUint,
    pub end: BigUint,
}

impl AttrRange {
    /// Only the empty range, from 0 to 0, may start where it ends.
    pub fn is_well_formed(&self) -> bool {
        self.start != self.end || self.start.bits() == 0
    }
}

/// What an attribute carries. Its variant follows the attribute's [`AttrShape`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Payload {
    /// Alignments and sizes are in bytes. `allocsize` and `vscale_range` have their first number in the high half.
    Int(u64),
    Type(Type),
    Range(Box<AttrRange>),
    /// The sorted, disjoint byte ranges of `initializes`.
    Intervals(Box<[(i64, i64)]>),
}

impl Payload {
    /// The payload of `initializes`, if there are intervals, none is empty, and each starts beyond the end of the last.
    pub fn of_intervals(intervals: Box<[(i64, i64)]>) -> Option<Self> {
        let bounds_rise = intervals.iter().flat_map(|&(start, end)| [start, end]).is_sorted_by(|a, b| a < b);
        (bounds_rise && !intervals.is_empty()).then_some(Self::Intervals(intervals))
    }
}

type StringAttr = (Box<[u8]>, Box<[u8]>);

/// The attributes of one function, parameter or result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attrs {
    known: AttrMask,
    /// Sorted by attribute.
    payloads: Vec<(Attr, Payload)>,
    /// Sorted by key.
    strings: Vec<StringAttr>,
}

impl Attrs {
    pub fn is_empty(&self) -> bool {
        self.known.is_empty() && self.strings.is_empty()
    }

    /// Empties the set, and keeps its memory.
    pub fn clear(&mut self) {
        self.known = AttrMask::default();
        self.payloads.clear();
        self.strings.clear();
    }

    #[inline]
    pub fn has(&self, attr: Attr) -> bool {
        self.known.contains(attr)
    }

    #[inline]
    pub fn has_any(&self, mask: AttrMask) -> bool {
        !self.known.intersection(mask).is_empty()
    }

    pub fn known(&self) -> AttrMask {
        self.known
    }

    #[inline]
    pub fn payload(&self, attr: Attr) -> Option<&Payload> {
        if !self.has(attr) {
            return None;
        }
        self.payloads.iter().find(|(other, _)| *other == attr).map(|(_, payload)| payload)
    }

    #[inline]
    pub fn int(&self, attr: Attr) -> Option<u64> {
        match self.payload(attr)? {
            Payload::Int(value) => Some(*value),
            _ => None,
        }
    }

    /// The type that `byval`, `sret` or one of their kin names.
    pub fn ty(&self, attr: Attr) -> Option<Type> {
        match self.payload(attr)? {
            Payload::Type(ty) => Some(*ty),
            _ => None,
        }
    }

    pub fn range(&self) -> Option<&AttrRange> {
        match self.payload(Attr::Range)? {
            Payload::Range(range) => Some(range),
            _ => None,
        }
    }

    #[inline]
    pub fn memory(&self) -> MemoryEffects {
        self.int(Attr::Memory).map_or(MemoryEffects::ANY, MemoryEffects::from_bits)
    }

    #[inline]
    pub fn captures(&self) -> Captures {
        self.int(Attr::Captures).map_or(Captures::ALL, Captures::from_bits)
    }

    pub fn alloc_kind(&self) -> AllocKind {
        AllocKind::from_bits_truncate(self.int(Attr::AllocKind).unwrap_or(0) as u8)
    }

    /// The parameters that give an allocation's element size and, optionally, its element count.
    pub fn alloc_size(&self) -> Option<(u32, Option<u32>)> {
        self.int(Attr::AllocSize).map(|packed| ((packed >> 32) as u32, Some(packed as u32).filter(|&n| n != u32::MAX)))
    }

    /// The value of a string attribute; empty if it has only a key.
    pub fn string(&self, key: &[u8]) -> Option<&[u8]> {
        self.find_string(key).ok().map(|at| &*self.strings[at].1)
    }

    pub fn strings(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.strings.iter().map(|(key, value)| (&**key, &**value))
    }

    fn find_string(&self, key: &[u8]) -> Result<usize, usize> {
        self.strings.binary_search_by(|(other, _)| (**other).cmp(key))
    }

    /// Adds an attribute that carries nothing.
    pub fn add(&mut self, attr: Attr) {
        debug_assert_eq!(attr.shape(), AttrShape::Flag);
        self.known = self.known.union(attr.into());
    }

    /// Adds or replaces an attribute that carries a payload.
    pub fn set(&mut self, attr: Attr, payload: Payload) {
        debug_assert_ne!(attr.shape(), AttrShape::Flag);
        self.known = self.known.union(attr.into());
        match self.payloads.binary_search_by_key(&attr, |(other, _)| *other) {
            Ok(at) => self.payloads[at].1 = payload,
            Err(at) => self.payloads.insert(at, (attr, payload)),
        }
    }

    pub fn set_int(&mut self, attr: Attr, value: u64) {
        self.set(attr, Payload::Int(value));
    }

    pub fn set_memory(&mut self, effects: MemoryEffects) {
        self.set_int(Attr::Memory, effects.bits());
    }

    pub fn set_captures(&mut self, captures: Captures) {
        self.set_int(Attr::Captures, captures.bits());
    }

    pub fn set_string(&mut self, key: &[u8], value: &[u8]) {
        match self.find_string(key) {
            Ok(at) => self.strings[at].1 = value.into(),
            Err(at) => self.strings.insert(at, (key.into(), value.into())),
        }
    }

    pub fn remove(&mut self, attrs: impl Into<AttrMask>) {
        let mask = attrs.into();
        self.known = self.known.difference(mask);
        self.payloads.retain(|(attr, _)| !mask.contains(*attr));
    }

    pub fn remove_string(&mut self, key: &[u8]) {
        self.strings.retain(|(other, _)| **other != *key);
    }

    /// Adds all of `other`, whose payloads win.
    pub fn merge(&mut self, other: &Attrs) {
        self.known = self.known.union(other.known);
        other.payloads.iter().for_each(|(attr, payload)| self.set(*attr, payload.clone()));
        other.strings().for_each(|(key, value)| self.set_string(key, value));
    }
}

/// An interned [`Attrs`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AttrSet(u32);

impl AttrSet {
    pub const EMPTY: Self = Self(0);

    /// A dense index, for side tables.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The interned attributes of a whole signature: function, result and parameters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AttrList(u32);

impl AttrList {
    pub const EMPTY: Self = Self(0);

    /// A dense index, for side tables.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One place in an [`AttrList`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttrPlace {
    Function,
    Return,
    Param(usize),
}

impl AttrPlace {
    #[inline]
    fn slot(self) -> usize {
        match self {
            Self::Function => 0,
            Self::Return => 1,
            Self::Param(index) => index + 2,
        }
    }
}

/// All the attribute sets and lists of a module.
pub struct Attributes {
    sets: Interner<Attrs>,
    /// Indexed by [`AttrPlace::slot`], without empty sets at the end.
    lists: Interner<Box<[AttrSet]>>,
    has_returns_twice: AtomicBool,
    has_cold: AtomicBool,
}

impl Default for Attributes {
    fn default() -> Self {
        let store = Self {
            sets: Interner::default(),
            lists: Interner::default(),
            has_returns_twice: false.into(),
            has_cold: false.into(),
        };
        store.sets.intern(Attrs::default());
        store.lists.intern(Box::default());
        store
    }
}

impl Attributes {
    pub(crate) fn settle(&mut self) {
        self.sets.settle();
        self.lists.settle();
    }

    /// Few modules have it anywhere, and then no body need be searched for it.
    pub fn may_have_returns_twice(&self) -> bool {
        self.has_returns_twice.load(Ordering::Relaxed)
    }

    /// The same for `cold`, which C and C++ seldom have.
    pub fn may_have_cold(&self) -> bool {
        self.has_cold.load(Ordering::Relaxed)
    }

    pub fn intern(&self, attrs: Attrs) -> AttrSet {
        if attrs.has(Attr::Cold) {
            self.has_cold.store(true, Ordering::Relaxed);
        }
        if attrs.has(Attr::ReturnsTwice) {
            self.has_returns_twice.store(true, Ordering::Relaxed);
        }
        if attrs.is_empty() { AttrSet::EMPTY } else { AttrSet(self.sets.intern(attrs)) }
    }

    #[inline]
    pub fn get(&self, set: AttrSet) -> &Attrs {
        &self.sets[set.0]
    }

    /// The set that `change` makes of `set`.
    pub fn edit_set(&self, set: AttrSet, change: impl FnOnce(&mut Attrs)) -> AttrSet {
        let mut attrs = self.get(set).clone();
        change(&mut attrs);
        if attrs == *self.get(set) { set } else { self.intern(attrs) }
    }

    pub fn list(&self, function: AttrSet, ret: AttrSet, params: &[AttrSet]) -> AttrList {
        let mut slots = smallvec::SmallVec::<[AttrSet; 16]>::from_slice(&[function, ret]);
        slots.extend_from_slice(params);
        self.list_of_slots(&slots)
    }

    fn list_of_slots(&self, slots: &[AttrSet]) -> AttrList {
        match slots.iter().rposition(|&set| set != AttrSet::EMPTY) {
            Some(last) => AttrList(self.lists.intern_ref(&slots[..=last])),
            None => AttrList::EMPTY,
        }
    }

    #[inline]
    pub fn set_at(&self, list: AttrList, place: AttrPlace) -> AttrSet {
        self.lists[list.0].get(place.slot()).copied().unwrap_or_default()
    }

    /// The parameters' sets, up to the last that is not empty.
    pub fn param_sets(&self, list: AttrList) -> &[AttrSet] {
        self.lists[list.0].get(AttrPlace::Param(0).slot()..).unwrap_or_default()
    }

    #[inline]
    pub fn function(&self, list: AttrList) -> &Attrs {
        self.get(self.set_at(list, AttrPlace::Function))
    }

    #[inline]
    pub fn ret(&self, list: AttrList) -> &Attrs {
        self.get(self.set_at(list, AttrPlace::Return))
    }

    #[inline]
    pub fn param(&self, list: AttrList, index: usize) -> &Attrs {
        self.get(self.set_at(list, AttrPlace::Param(index)))
    }

    /// The list with `set` at `place`.
    pub fn with_set(&self, list: AttrList, place: AttrPlace, set: AttrSet) -> AttrList {
        if self.set_at(list, place) == set {
            return list;
        }
        let mut slots = self.lists[list.0].to_vec();
        slots.resize(slots.len().max(place.slot() + 1), AttrSet::EMPTY);
        slots[place.slot()] = set;
        self.list_of_slots(&slots)
    }

    /// The list after `change` has edited the set at `place`.
    pub fn edit(&self, list: AttrList, place: AttrPlace, change: impl FnOnce(&mut Attrs)) -> AttrList {
        self.with_set(list, place, self.edit_set(self.set_at(list, place), change))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_lists_have_one_id_however_they_were_built() {
        let store = Attributes::default();
        let aligned = store.edit(AttrList::EMPTY, AttrPlace::Param(2), |attrs| attrs.set_int(Attr::Align, 8));
        assert_eq!(store.param(aligned, 2).int(Attr::Align), Some(8));
        assert!(store.param(aligned, 7).is_empty());
        assert_eq!(store.edit(aligned, AttrPlace::Param(2), |attrs| attrs.remove(Attr::Align)), AttrList::EMPTY);
    }

    #[test]
    fn memory_effects_are_kept_by_kind() {
        let effects = MemoryEffects::READ.with(MemoryKind::Argument, ModRef::all());
        assert!(effects.may_write() && !effects.without(MemoryKind::Argument).may_write());
        assert_eq!(effects.get(MemoryKind::Errno), ModRef::READ);
        assert_eq!(Attrs::default().memory(), MemoryEffects::ANY);
    }
}
