//! May a write go because, on every path from it, its bytes are overwritten or die before anything may see them?

use std::ops::Range;

use phinery_analysis::{Base, Bytes, Extent, Transfer};
use phinery_ir::{Attr, Block, Body, EntityRef, Inst, Intrinsic, ModRef, Opcode};
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::accesses::Memory;
use super::allocations::{Allocation, freed_by};
use super::lifetimes::marked_slot;
use super::permits::RemovalPermit;
use crate::owners::control::always_continues;
use crate::owners::refusal::{Refusal, require};

/// How many instructions that touch memory, and how many blocks, one write's search may look at.
const MAX_STEPS: u32 = 48;
const MAX_BLOCKS: usize = 16;

/// An instruction that touches memory or may leave the function.
struct Event {
    inst: Inst,
    /// Where it stands among the writes, if it is one.
    write: Option<u32>,
    /// The object that it frees, or whose lifetime it ends.
    ends: Option<Base>,
}

/// A plain store, or a copy or a fill that is not volatile.
pub struct Write {
    pub inst: Inst,
    pub bytes: Bytes,
    next_event: usize,
}

pub struct Death {
    pub permit: RemovalPermit,
    /// The later write in the same block that overwrites it, if that is how it dies.
    pub overwritten_by: Option<Inst>,
}

/// A copy or a fill whose ends are overwritten before anything may see them.
pub struct Trim {
    /// The bytes that are still needed, from its start. There may be none.
    pub kept: Range<u64>,
    /// For the write as it is, once any that are needed have another.
    pub death: Death,
}

/// The owner, for the writes of one function.
pub struct Writes<'a> {
    memory: &'a Memory<'a>,
    body: &'a Body,
    /// By block: may a cycle that starts there run for ever? It is empty if none may.
    may_spin: &'a [bool],
    /// Block by block.
    events: Vec<Event>,
    by_block: Vec<Range<usize>>,
    freed: FxHashSet<Base>,
    pub all: Vec<Write>,
}

impl<'a> Writes<'a> {
    pub fn new(memory: &'a Memory<'a>, body: &'a Body, is_header: &'a [bool]) -> Self {
        let attrs = memory.program.cx().attributes.function(memory.attrs);
        let must_end = attrs.has(Attr::MustProgress) || attrs.has(Attr::WillReturn);
        let mut writes = Self {
            memory,
            body,
            may_spin: if must_end { &[] } else { is_header },
            events: Vec::with_capacity(body.value_bound() / 2),
            by_block: vec![0..0; body.block_bound()],
            freed: FxHashSet::default(),
            all: Vec::with_capacity(body.value_bound() / 8),
        };
        for &block in body.blocks() {
            let start = writes.events.len();
            for &inst in body.insts(block) {
                if !body.op(inst).is_pure() && body.op(inst) != Opcode::Phi {
                    writes.add_event(inst);
                }
            }
            writes.by_block[block.index()] = start..writes.events.len();
        }
        writes
    }

    #[inline]
    fn add_event(&mut self, inst: Inst) {
        let body = self.body;
        let aliases = &self.memory.aliases;
        let written = match body.op(inst) {
            Opcode::Store if body[inst].is_plain_access() => Some(aliases.accessed(body, inst)),
            _ => Transfer::of(body, inst).map(|transfer| aliases.transferred(body, &transfer, transfer.dest)),
        };
        let program = self.memory.program;
        let ends = match (body.op(inst), body[inst].intrinsic()) {
            (Opcode::Call, Intrinsic::LifetimeEnd) => Some(Base::Value(marked_slot(body, inst))),
            (Opcode::Call, Intrinsic::None) => {
                let object = freed_by(program, body, inst).map(|pointer| Base::under(program.cx(), body, pointer));
                self.freed.extend(object);
                object
            }
            _ => None,
        };
        self.events.push(Event { inst, write: written.is_some().then_some(self.all.len() as u32), ends });
        if let Some(bytes) = written {
            self.all.push(Write { inst, bytes, next_event: self.events.len() });
        }
    }

    /// May the object's last bytes go unread, because the function frees it or is the last to know of it?
    pub fn may_die(&self, object: Base) -> bool {
        self.dies_on_return(object) || self.freed.contains(&object)
    }

    /// Does the object go with the function's frame, or does the only pointer to it?
    fn dies_on_return(&self, object: Base) -> bool {
        let Memory { program, aliases, .. } = self.memory;
        let Base::Value(value) = object else { return false };
        match self.body.as_inst(value) {
            Some(inst) if self.body.op(inst) == Opcode::Alloca => true,
            Some(inst) => Allocation::of(*program, self.body, inst).is_some() && aliases.is_private(self.body, object),
            None => aliases.arg_attrs(self.body, value).is_some_and(|attrs| attrs.has(Attr::ByVal)),
        }
    }

    /// May a write be made shorter, because later ones in its block overwrite its first or its last bytes?
    pub fn may_trim(&self, write: &Write) -> Option<Trim> {
        let Extent::Exactly(size) = write.bytes.extent else { return None };
        let end = self.by_block[self.body.block_of(write.inst).index()].end;
        let events = &self.events[write.next_event..end.min(write.next_event + MAX_STEPS as usize)];
        let overwritten = |event: &Event| {
            let later = &self.all[event.write? as usize].bytes;
            let Extent::Exactly(len) = later.extent else { return None };
            let start = write.bytes.address.distance_to(&later.address)?;
            let clamp = |offset: i64| offset.clamp(0, size as i64) as u64;
            Some(clamp(start)..clamp(start.saturating_add(len as i64))).filter(|piece| !piece.is_empty())
        };
        // Comparing addresses is far cheaper than asking what may read them.
        let last = events.iter().rposition(|event| overwritten(event).is_some())?;
        let is_local = self.dies_on_return(write.bytes.object);
        let unseen =
            events[..=last].iter().take_while(|event| self.leaves_unseen(event.inst, &write.bytes, is_local).is_ok());
        let mut pieces: SmallVec<[_; 8]> = unseen.filter_map(|event| Some((overwritten(event)?, event.inst))).collect();
        let overwritten_by = Some(pieces.last()?.1);

        let mut kept = 0..size;
        pieces.sort_by_key(|(piece, _)| piece.start);
        for (piece, _) in &pieces {
            if piece.contains(&kept.start) {
                kept.start = piece.end;
            }
        }
        pieces.sort_by_key(|(piece, _)| std::cmp::Reverse(piece.end));
        for (piece, _) in &pieces {
            if piece.start < kept.end && kept.end <= piece.end {
                kept.end = piece.start;
            }
        }
        Some(Trim { kept, death: Death { permit: RemovalPermit { write: write.inst }, overwritten_by } })
    }

    pub fn may_remove(&self, write: &Write) -> Result<Death, Refusal> {
        let body = self.body;
        let bytes = &write.bytes;
        let home = body.block_of(write.inst);
        let is_local = self.dies_on_return(bytes.object);
        let mut death = Death { permit: RemovalPermit { write: write.inst }, overwritten_by: None };
        let mut pending: SmallVec<[(Block, usize); MAX_BLOCKS]> = smallvec![(home, write.next_event)];
        let mut seen = SmallVec::<[Block; MAX_BLOCKS]>::new();
        let mut steps = 0;
        'paths: while let Some((block, start)) = pending.pop() {
            for event in &self.events[start..self.by_block[block.index()].end] {
                steps += 1;
                require(steps <= MAX_STEPS, Refusal::TooManyQuestions)?;
                if event.ends == Some(bytes.object) {
                    continue 'paths;
                }
                self.leaves_unseen(event.inst, bytes, is_local)?;
                if event.write.is_some_and(|later| self.all[later as usize].bytes.covers(bytes).is_some()) {
                    death.overwritten_by = seen.is_empty().then_some(event.inst);
                    continue 'paths;
                }
            }
            for &next in body.succs(block) {
                // Where a part of the address is defined again, the same values name other bytes.
                let mut parts = bytes.address.values().chain(bytes.object.as_value());
                require(parts.all(|value| body.home(value) != Some(next)), Refusal::MayBeRead)?;
                // A program may wait in an endless loop for a signal, whose handler then sees the bytes.
                let may_spin = next == home || self.may_spin.get(next.index()) == Some(&true);
                require(is_local || !may_spin, Refusal::MayNotComeBack)?;
                require(seen.len() < MAX_BLOCKS, Refusal::TooManyQuestions)?;
                if !seen.contains(&next) {
                    seen.push(next);
                    pending.push((next, self.by_block[next.index()].start));
                }
            }
        }
        Ok(death)
    }

    /// Does `inst` neither read the bytes nor pass control to code that may?
    #[inline]
    fn leaves_unseen(&self, inst: Inst, bytes: &Bytes, is_local: bool) -> Result<(), Refusal> {
        let Memory { program, aliases, .. } = self.memory;
        let body = self.body;
        let row = &body[inst];
        if row.op == Opcode::Store && row.is_plain_access() {
            return Ok(());
        }
        let is_out_of_sight = match row.op {
            // A funclet runs in this frame.
            Opcode::CatchSwitch | Opcode::CleanupRet => false,
            // The handler of a fault runs while the frame is still there.
            op if op.is_access() && row.access().volatile => is_local && aliases.is_private(body, bytes.object),
            _ => is_local || always_continues(*program, body, inst),
        };
        require(is_out_of_sight, Refusal::MayNotComeBack)?;
        require(!aliases.mod_ref(body, inst, bytes).contains(ModRef::READ), Refusal::MayBeRead)
    }
}
