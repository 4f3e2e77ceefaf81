//! Removes the writes that nothing reads.

use phinery_analysis::{Address, Base};
use phinery_ir::{Body, Opcode};
use rustc_hash::FxHashMap;

use super::allocations;
use crate::owners::debug::StaleMemory;
use crate::owners::memory::{Write, Writes};
use crate::tools::edits;
use crate::unit::{Topic, Unit};

/// How often each address is written. Memory that outlives the function has a dead write only if it has two.
struct WriteCounts(FxHashMap<Place, u32>);

#[derive(PartialEq, Eq, Hash)]
struct Place {
    stem: Base,
    /// `None` for a copy or a fill, which may cover any offset.
    offset: Option<i64>,
}

impl WriteCounts {
    fn new(body: &Body, writes: &[Write]) -> Self {
        let mut counts = FxHashMap::default();
        for write in writes {
            let Address { stem, offset, .. } = write.bytes.address;
            let offset = (body.op(write.inst) == Opcode::Store).then_some(offset);
            *counts.entry(Place { stem, offset }).or_default() += 1;
        }
        Self(counts)
    }

    fn is_written_twice(&self, Address { stem, offset, .. }: Address) -> bool {
        let count = |offset| self.0.get(&Place { stem, offset }).copied().unwrap_or(0);
        count(Some(offset)) + count(None) > 1
    }
}

pub(crate) fn remove_dead_stores(unit: &mut Unit<'_>) -> bool {
    // After a second return from `setjmp`, code reads what looks dead along the edges that there are.
    if unit.is_reentrant {
        return false;
    }
    let has_freed = allocations::remove_unread(unit);
    let order = unit.order();
    let memory = unit.memory();
    let writes = Writes::new(&memory, unit.body, &order.is_header);
    let counts = WriteCounts::new(unit.body, &writes.all);
    let mut permits = Vec::new();
    let mut stale = StaleMemory::default();
    for write in &writes.all {
        let may_be_dead = writes.dies_on_return(write.bytes.object) || counts.is_written_twice(write.bytes.address);
        if may_be_dead && let Some(death) = unit.remarks.heed(Topic::Memory, write.inst, writes.may_remove(write)) {
            stale.note(unit.body, write.bytes.object, write.inst, death.overwritten_by);
            permits.push(death.permit);
        }
    }
    stale.apply(unit.cx(), unit.body);
    permits.iter().for_each(|&permit| edits::remove_write(unit.body, permit));
    unit.body.tidy();
    has_freed || !permits.is_empty()
}
