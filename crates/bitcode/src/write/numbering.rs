//! Numbers things in the order in which they are first met.

use std::hash::Hash;

use phinery_ir::{
    Attachments, AttrList, AttrSet, CallSite, ComdatId, Const, EntityRef, Md, MdKind, Symbol, SyncScope, Type, Value,
};
use rustc_hash::FxHashMap;

pub(super) trait Item: Copy + Eq + Hash {
    /// Its place in an array, for the things that are looked up for most instructions. The others are hashed.
    #[inline]
    fn slot(self) -> Option<usize> {
        None
    }
}

impl Item for Type {
    #[inline]
    fn slot(self) -> Option<usize> {
        self.small_index()
    }
}

macro_rules! items {
    (indexed: $($indexed:ty),*; hashed: $($hashed:ty),*) => {
        $(impl Item for $indexed {
            #[inline]
            fn slot(self) -> Option<usize> {
                Some(self.index())
            }
        })*
        $(impl Item for $hashed {})*
    };
}

items! {
    indexed: Attachments, AttrList, CallSite, Value;
    hashed: (u64, AttrSet), ComdatId, Const, Md, MdKind, Symbol, SyncScope
}

const NO_NUMBER: u32 = u32::MAX;

pub(super) struct Numbering<T> {
    items: Vec<T>,
    by_slot: Vec<u32>,
    by_hash: FxHashMap<T, u32>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { items: Vec::new(), by_slot: Vec::new(), by_hash: FxHashMap::default() }
    }
}

impl<T: Item> Numbering<T> {
    /// Gives `item` the next number, unless it has one. Returns its number.
    #[inline]
    pub fn add(&mut self, item: T) -> u64 {
        self.get(item).unwrap_or_else(|| self.add_new(item))
    }

    #[cold]
    fn add_new(&mut self, item: T) -> u64 {
        self.set(item, self.items.len() as u32);
        self.items.push(item);
        self.len() - 1
    }

    fn set(&mut self, item: T, number: u32) {
        if let Some(slot) = item.slot() {
            self.by_slot.resize(self.by_slot.len().max(slot + 1), NO_NUMBER);
            self.by_slot[slot] = number;
        } else {
            self.by_hash.insert(item, number);
        }
    }

    #[inline]
    pub fn get(&self, item: T) -> Option<u64> {
        let number = match item.slot() {
            Some(slot) => self.by_slot.get(slot).filter(|&&number| number != NO_NUMBER),
            None => self.by_hash.get(&item),
        };
        number.map(|&number| number.into())
    }

    #[inline]
    pub fn number(&self, item: T) -> u64 {
        self.get(item).expect("all that is written was numbered")
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }

    pub fn len(&self) -> u64 {
        self.items.len() as u64
    }

    pub fn clear(&mut self) {
        // Emptying a table takes as long as it once was large.
        for item in self.items.drain(..) {
            match item.slot() {
                Some(slot) => self.by_slot[slot] = NO_NUMBER,
                None => _ = self.by_hash.remove(&item),
            }
        }
    }

    /// Numbers the items anew, in the order of their keys and then of their old numbers.
    pub fn sort_by_key(&mut self, key: impl FnMut(&T) -> u64) {
        self.items.sort_by_cached_key(key);
        (0..self.items.len()).for_each(|number| self.set(self.items[number], number as u32));
    }
}

impl<T: Item> Extend<T> for Numbering<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| _ = self.add(item));
    }
}
