//! Brings a body into the processor's cache.

use std::hint::black_box;

use super::Body;

const CACHE_LINE: usize = 64;

impl Body {
    /// For whoever is about to walk a body that has long been left alone, as each is in a walk over a module.
    ///
    /// A walk waits for one miss after the other, from block to list to row. These loads depend on little, so theirs overlap.
    pub fn prefetch(&self) {
        touch(&self.layout);
        touch(&self.rows);
        touch(&self.pool);
        touch(self.homes.as_slice());
        touch(self.attachments.as_slice());
        for block in self.blocks.values() {
            black_box((block.insts.first().copied(), block.succs.len()));
        }
    }
}

fn touch<T: Copy>(items: &[T]) {
    for &item in items.iter().step_by(CACHE_LINE / size_of::<T>()) {
        black_box(item);
    }
}
