//! Numbers things in the order in which they are first met.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use rustc_hash::FxHashMap;

pub(super) struct Numbering<T> {
    items: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { items: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Copy + Eq + Hash> Numbering<T> {
    /// Gives `item` the next number, unless it has one. Returns its number.
    #[inline]
    pub fn add(&mut self, item: T) -> u64 {
        self.get(item).unwrap_or_else(|| self.add_new(item))
    }

    #[cold]
    fn add_new(&mut self, item: T) -> u64 {
        if let Entry::Vacant(entry) = self.numbers.entry(item) {
            entry.insert(self.items.len() as u32);
            self.items.push(item);
        }
        self.number(item)
    }

    #[inline]
    pub fn get(&self, item: T) -> Option<u64> {
        self.numbers.get(&item).map(|&number| number.into())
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
        self.items.drain(..).for_each(|item| _ = self.numbers.remove(&item));
    }

    /// Numbers the items anew, in the order of their keys and then of their old numbers.
    pub fn sort_by_key(&mut self, key: impl FnMut(&T) -> u64) {
        self.items.sort_by_cached_key(key);
        self.numbers.extend(self.items.iter().copied().zip(0..));
    }
}

impl<T: Copy + Eq + Hash> Extend<T> for Numbering<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| _ = self.add(item));
    }
}
