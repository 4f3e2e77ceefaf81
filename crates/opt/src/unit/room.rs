//! How many functions make a batch.

/// A batch of more instructions would push its own functions out of the processor's caches.
const BATCH_SIZE: usize = 4000;
/// What a function's analyses and tables take at least, in instructions.
const OVERHEAD: usize = 20;

/// The instructions that the last batch can still take.
pub(crate) struct Room(usize);

impl Room {
    pub const NONE: Self = Self(0);

    /// Adds a function to the last batch, or else to a new one, and says whether it did that.
    pub fn starts_anew(&mut self, inst_count: usize) -> bool {
        let size = inst_count + OVERHEAD;
        let is_new = size > self.0;
        self.0 = if is_new { BATCH_SIZE } else { self.0 }.saturating_sub(size);
        is_new
    }
}
