//! Removes a write if, on every path from it, the bytes are overwritten or die before anything may read them.

use phinery_analysis::{Address, Aliases, Base, Bytes, Program, Transfer};
use phinery_ir::{Attr, Block, Body, EntityRef, Inst, Intrinsic, ModRef, Opcode};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::unit::Unit;

/// How many instructions that touch memory, and how many blocks, one write's search may look at.
const MAX_STEPS: u32 = 48;
const MAX_BLOCKS: usize = 16;

struct Event {
    inst: Inst,
    /// Where it stands among the writes, if it is one that could be removed.
    write: Option<u32>,
}

struct Search<'a> {
    program: Program<'a>,
    body: &'a Body,
    aliases: Aliases<'a>,
    /// The instructions that touch memory or may unwind, block by block.
    events: Vec<Event>,
    ranges: Vec<std::ops::Range<usize>>,
    /// The bytes of each write, with the event that follows it.
    writes: Vec<(usize, Bytes)>,
}

pub(crate) fn remove_dead_stores(unit: &mut Unit<'_>) -> bool {
    if unit.is_reentrant {
        return false;
    }
    let has_freed = super::allocations::remove_unread(unit);
    let (program, body, aliases) = (unit.program, &*unit.body, unit.aliases());
    let mut search = Search {
        program,
        body,
        aliases,
        events: Vec::with_capacity(body.value_bound() / 2),
        writes: Vec::with_capacity(body.value_bound() / 8),
        ranges: vec![0..0; body.block_bound()],
    };
    let mut times_written = FxHashMap::<(Base, Option<i64>), u32>::default();
    for &block in body.blocks() {
        let start = search.events.len();
        for &inst in body.insts(block).iter().filter(|&&inst| !body.op(inst).is_pure() && body.op(inst) != Opcode::Phi)
        {
            let written = search.written(inst);
            search.events.push(Event { inst, write: written.is_some().then_some(search.writes.len() as u32) });
            if let Some(bytes) = written {
                let key = (bytes.address.stem, (body.op(inst) == Opcode::Store).then_some(bytes.address.offset));
                *times_written.entry(key).or_default() += 1;
                search.writes.push((search.events.len(), bytes));
            }
        }
        search.ranges[block.index()] = start..search.events.len();
    }
    let may_be_dead = |bytes: &Bytes| {
        let Address { stem, offset, .. } = bytes.address;
        let count = |key| times_written.get(&(stem, key)).copied().unwrap_or(0);
        search.dies_on_return(bytes.object) || count(Some(offset)) + count(None) > 1
    };
    let dead: Vec<Inst> = search
        .writes
        .iter()
        .filter(|(next, bytes)| may_be_dead(bytes) && search.is_dead(*next, bytes))
        .map(|&(next, _)| search.events[next - 1].inst)
        .collect();
    dead.iter().for_each(|&write| unit.body.remove(write));
    unit.body.tidy();
    has_freed || !dead.is_empty()
}

impl Search<'_> {
    fn written(&self, inst: Inst) -> Option<Bytes> {
        match self.body.op(inst) {
            Opcode::Store if self.body[inst].is_plain_access() => Some(self.aliases.accessed(self.body, inst)),
            _ => Transfer::of(self.body, inst)
                .map(|transfer| self.aliases.transferred(self.body, &transfer, transfer.dest)),
        }
    }

    fn dies_on_return(&self, object: Base) -> bool {
        let attrs = object.as_value().and_then(|value| self.aliases.arg_attrs(self.body, value));
        object.as_alloca(self.body).is_some() || attrs.is_some_and(|attrs| attrs.has(Attr::ByVal))
    }

    /// Are `bytes` dead just before event `next`?
    fn is_dead(&self, next: usize, bytes: &Bytes) -> bool {
        let (body, home) = (self.body, self.body.block_of(self.events[next - 1].inst));
        let is_local = self.dies_on_return(bytes.object);
        let mut pending: SmallVec<[(Block, usize); MAX_BLOCKS]> = smallvec::smallvec![(home, next)];
        let (mut seen, mut steps) = (SmallVec::<[Block; MAX_BLOCKS]>::new(), 0);
        'paths: while let Some((block, start)) = pending.pop() {
            for &Event { inst, write } in &self.events[start..self.ranges[block.index()].end] {
                steps += 1;
                if body[inst].intrinsic() == Intrinsic::LifetimeEnd
                    && Base::Value(body.operands(inst)[1]) == bytes.object
                {
                    continue 'paths;
                }
                let may_leave = matches!(body.op(inst), Opcode::Ret | Opcode::Resume)
                    || body.op(inst).is_call() && {
                        let call = self.program.call(body, inst);
                        call.may_unwind() || !call.will_return()
                    };
                let is_unclear = matches!(body.op(inst), Opcode::CatchSwitch | Opcode::CleanupRet);
                let may_read = || body.op(inst) != Opcode::Store || !body[inst].is_plain_access();
                if steps > MAX_STEPS
                    || is_unclear
                    || may_leave && !is_local
                    || may_read() && self.aliases.mod_ref(body, inst, bytes).contains(ModRef::READ)
                {
                    return false;
                }
                if write.is_some_and(|later| self.writes[later as usize].1.covers(bytes).is_some()) {
                    continue 'paths;
                }
            }
            for &next in body.succs(block) {
                // Where a part of the address is defined again, the same values name other bytes.
                let redefines =
                    bytes.address.values().chain(bytes.object.as_value()).any(|value| body.home(value) == Some(next));
                if redefines || seen.len() == MAX_BLOCKS || next == home && !is_local {
                    return false;
                }
                if !seen.contains(&next) {
                    seen.push(next);
                    pending.push((next, self.ranges[next.index()].start));
                }
            }
        }
        true
    }
}
