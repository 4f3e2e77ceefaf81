//! Removes the writes that nothing reads, and the ends of a copy or a fill that nothing reads.

use std::ops::Range;

use phinery_analysis::{Address, Base, Transfer};
use phinery_ir::{Body, Inst, Opcode};
use rustc_hash::FxHashMap;

use super::allocations;
use crate::owners::debug::StaleMemory;
use crate::owners::memory::{Write, Writes};
use crate::tools::{Emitter, Insertions, edits, param_align};
use crate::unit::{Topic, Unit};

/// A copy or a fill is cut only at multiples of this, since odd pieces take more instructions than they save.
const GRAIN: u64 = 8;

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
        let mut counts = FxHashMap::with_capacity_and_hasher(writes.len(), Default::default());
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
    let mut shortened = Vec::new();
    let mut stale = StaleMemory::default();
    for write in &writes.all {
        let may_be_dead = writes.may_die(write.bytes.object) || counts.is_written_twice(write.bytes.address);
        let death =
            may_be_dead.then(|| unit.remarks.heed(Topic::Memory, write.inst, writes.may_remove(write))).flatten();
        let trimmed = || {
            let size = Transfer::of(unit.body, write.inst)?.size(unit.body)?;
            let trim = writes.may_trim(write)?;
            if !trim.kept.is_empty() {
                let kept = trim.kept.start / GRAIN * GRAIN..trim.kept.end.next_multiple_of(GRAIN).min(size);
                if kept == (0..size) {
                    return None;
                }
                shortened.push((write.inst, kept));
            }
            Some(trim.death)
        };
        if let Some(death) = death.or_else(trimmed) {
            stale.note(unit.body, write.bytes.object, write.inst, death.overwritten_by);
            permits.push(death.permit);
        }
    }
    stale.apply(unit.cx(), unit.body);
    let mut insertions = Insertions::default();
    shortened.into_iter().for_each(|(write, kept)| emit_part(unit, &mut insertions, write, kept));
    insertions.apply(unit.body);
    permits.iter().for_each(|&permit| edits::remove_write(unit.body, permit));
    unit.body.tidy();
    has_freed || !permits.is_empty()
}

/// Puts a copy or a fill of some of its bytes before `write`.
fn emit_part(unit: &mut Unit<'_>, insertions: &mut Insertions, write: Inst, part: Range<u64>) {
    let cx = unit.cx();
    let transfer = Transfer::of(unit.body, write).expect("only a transfer is shortened");
    let [dest_align, source_align] = [0, 1].map(|index| param_align(cx, unit.body, write, index).at_offset(part.start));
    let mut emitter = Emitter::like(cx, unit.body, write);
    let dest = (emitter.offset_address(transfer.dest, part.start), dest_align);
    let source = if transfer.is_fill() { transfer.source } else { emitter.offset_address(transfer.source, part.start) };
    let len = emitter.body.int(emitter.body.ty(transfer.len), (part.end - part.start).into());
    let intrinsics = &mut unit.scratch.intrinsics;
    let row =
        intrinsics.transfer(unit.program.module, emitter.body, transfer.intrinsic, dest, (source, source_align), len);
    emitter.inst(row);
    insertions.before(write, emitter.emitted);
}
