//! What an access means besides its bytes: its type tag, and that it is volatile.

use super::memory::{Kind, Pointer};
use super::outcome::Stop;
use super::slots::Slot;
use super::tags::Tag;
use super::{FaultKind, Machine};

pub const SIGSEGV: u128 = 11;

impl Machine<'_> {
    /// Comes before a load.
    #[inline]
    pub(super) fn check_tag(&self, pointer: Pointer, size: u64, tag: Tag) -> Result<(), Stop> {
        let mut stored = self.memory.tags(pointer, size).iter().flatten();
        match stored.find(|&&stored| stored != tag && !self.tags.may_alias(stored, tag)) {
            None => Ok(()),
            Some(&stored) => {
                let [read, written] = [tag, stored].map(|tag| self.tags.describe(&self.module.cx, tag));
                Err(Stop::undefined(format!("a read with the type tag {read} of what was written as {written}")))
            }
        }
    }

    /// Comes before a volatile access.
    ///
    /// Such an access may go to any address, and need never come back. Where no object is, it traps as it would on a
    /// processor, and the program's handler sees memory as it then is.
    pub(super) fn note_volatile(&mut self, pointer: Pointer, size: u64, writes: bool) -> Result<(), Stop> {
        let kind = self.memory.kind_of(pointer);
        let count = match kind {
            _ if writes => &mut self.volatile.written,
            Kind::Constant => &mut self.volatile.read_from_constants,
            _ => &mut self.volatile.read,
        };
        *count = count.wrapping_add(size);
        if size == 0 || !pointer.has_no_object() {
            return Ok(());
        }
        let handler = std::mem::take(&mut self.library.fault_handler);
        if let Kind::Function(_) = self.memory.kind_at(handler) {
            self.call_back(handler, &[Slot::new(32, SIGSEGV)])?;
        }
        Err(Stop::fault(FaultKind::Aborted, format!("a volatile access at {:#x} has trapped", pointer.address)))
    }
}
