//! May a write go because, on every path from it, its bytes are overwritten or die before anything may see them?

use std::ops::Range;

use phinery_analysis::{Base, Bytes, Transfer};
use phinery_ir::{Attr, Block, Body, EntityRef, Inst, Intrinsic, ModRef, Opcode};
use smallvec::{SmallVec, smallvec};

use super::accesses::Memory;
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

/// The owner, for the writes of one function.
pub struct Writes<'a> {
    memory: &'a Memory<'a>,
    body: &'a Body,
    /// By block: may a cycle that starts there run for ever? It is empty if none may.
    may_spin: &'a [bool],
    /// Block by block.
    events: Vec<Event>,
    by_block: Vec<Range<usize>>,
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
        self.events.push(Event { inst, write: written.is_some().then_some(self.all.len() as u32) });
        if let Some(bytes) = written {
            self.all.push(Write { inst, bytes, next_event: self.events.len() });
        }
    }

    /// Does the object go with the function's frame?
    pub fn dies_on_return(&self, object: Base) -> bool {
        let attrs = object.as_value().and_then(|value| self.memory.aliases.arg_attrs(self.body, value));
        object.as_alloca(self.body).is_some() || attrs.is_some_and(|attrs| attrs.has(Attr::ByVal))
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
                let is_end = body[event.inst].intrinsic() == Intrinsic::LifetimeEnd;
                if is_end && Base::Value(marked_slot(body, event.inst)) == bytes.object {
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
