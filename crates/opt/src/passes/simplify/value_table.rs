//! The table of value numbering.

use hashbrown::HashTable;
use phinery_ir::Inst;

/// The newest instruction for each operation. One in a block that the walk has left is of no more use.
#[derive(Default)]
pub struct ValueTable(pub HashTable<(Hash, Inst)>);

/// Half a hash, which keeps the table small.
#[derive(Clone, Copy, PartialEq)]
pub struct Hash(pub u32);

impl Hash {
    #[inline]
    pub fn whole(self) -> u64 {
        u64::from(self.0) << 32 | u64::from(self.0)
    }
}

impl ValueTable {
    pub fn reset(&mut self, values: usize) {
        // Clearing takes as long as the table is large.
        if (values / 2..=4 * values.max(64)).contains(&self.0.capacity()) {
            self.0.clear();
        } else {
            self.0 = HashTable::with_capacity(values / 2);
        }
    }
}
