//! An append-only table that gives equal items the same index.
//!
//! Any thread may add through `&self`, and reading takes no lock. Which index an item gets depends on
//! the threads' timing, so no result may depend on the order of indices.

use std::hash::{BuildHasher, Hash};
use std::ops::Index;
use std::sync::{Mutex, PoisonError};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// Enough locks that two threads seldom want the same one.
const FEW_SHARDS: usize = 8;
/// Where a hash has the bits that choose its shard.
const SHARD_SHIFT: u32 = 40;

/// An item's index, with half of its hash so that growing the table need not read the item.
#[derive(Clone, Copy)]
struct Slot {
    index: u32,
    hash: u32,
}

/// The table takes its position from the low bits of a hash and its tag from the high ones, so both halves are filled.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

pub fn hash_of(item: &(impl Hash + ?Sized)) -> u64 {
    FxBuildHasher.hash_one(item)
}

pub struct Interner<T, const SHARDS: usize = FEW_SHARDS> {
    /// The oldest items, where they are quickest to read.
    settled: Vec<T>,
    recent: boxcar::Vec<T>,
    shards: Box<[Mutex<HashTable<Slot>>; SHARDS]>,
}

impl<T, const SHARDS: usize> Default for Interner<T, SHARDS> {
    fn default() -> Self {
        Self {
            settled: Vec::new(),
            recent: boxcar::Vec::new(),
            shards: Box::new(std::array::from_fn(|_| Mutex::default())),
        }
    }
}

impl<T, const SHARDS: usize> Interner<T, SHARDS> {
    /// The index of the item with this hash that `matches`, which `make` builds if there is none yet.
    pub fn intern_with(&self, hash: u64, matches: impl Fn(&T) -> bool, make: impl FnOnce() -> T) -> u32 {
        let mut table = self.shard(hash);
        let hash = hash as u32;
        match table.find(widen(hash), |slot| slot.hash == hash && matches(&self[slot.index])) {
            Some(slot) => slot.index,
            None => self.insert(&mut table, hash, make()),
        }
    }

    pub fn intern(&self, item: T) -> u32
    where
        T: Hash + Eq,
    {
        self.intern_near(None, item)
    }

    /// Items of one `neighbourhood` share a table, which stays in the cache while they are added. Equal items must be
    /// given the same one.
    #[inline]
    pub fn intern_near(&self, neighbourhood: Option<u32>, item: T) -> u32
    where
        T: Hash + Eq,
    {
        let hash = hash_of(&item);
        let mut table = self.shard(neighbourhood.map_or(hash, |near| u64::from(near) << SHARD_SHIFT));
        let hash = hash as u32;
        match table.find(widen(hash), |slot| slot.hash == hash && self[slot.index] == item) {
            Some(slot) => slot.index,
            None => self.insert(&mut table, hash, item),
        }
    }

    pub fn find(&self, hash: u64, matches: impl Fn(&T) -> bool) -> Option<u32> {
        let table = self.shard(hash);
        let hash = hash as u32;
        table.find(widen(hash), |slot| slot.hash == hash && matches(&self[slot.index])).map(|slot| slot.index)
    }

    /// Adds an item that is never merged with another.
    pub fn push_distinct(&self, item: T) -> u32 {
        u32::try_from(self.settled.len() + self.recent.push(item)).expect("fewer than 2^32 items")
    }

    pub fn len(&self) -> usize {
        self.settled.len() + self.recent.count()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Moves the items into a plain array, which is possible while no thread reads them.
    pub fn settle(&mut self) {
        if !self.recent.is_empty() {
            self.settled.reserve(self.recent.count());
            self.settled.extend(std::mem::take(&mut self.recent));
        }
    }

    #[inline(never)]
    fn recent(&self, index: u32) -> &T {
        &self.recent[index as usize - self.settled.len()]
    }

    fn shard(&self, hash: u64) -> std::sync::MutexGuard<'_, HashTable<Slot>> {
        self.shards[(hash >> SHARD_SHIFT) as usize % SHARDS].lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn insert(&self, table: &mut HashTable<Slot>, hash: u32, item: T) -> u32 {
        let index = self.push_distinct(item);
        table.insert_unique(widen(hash), Slot { index, hash }, |slot| widen(slot.hash));
        index
    }
}

impl<T, const SHARDS: usize> Index<u32> for Interner<T, SHARDS> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        self.settled.get(index as usize).unwrap_or_else(|| self.recent(index))
    }
}

impl<T: Hash + Eq + Copy> Interner<Box<[T]>> {
    /// Interns a slice, and copies it only if it is new.
    pub fn intern_ref(&self, slice: &[T]) -> u32 {
        self.intern_with(hash_of(slice), |known| **known == *slice, || slice.into())
    }
}
