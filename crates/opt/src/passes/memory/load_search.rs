//! Finds where the bytes of a load come from.
//!
//! The search walks up memory SSA past the writes that cannot touch the location, and at a memory phi goes on along
//! each edge. It goes past a phi only with an address whose values are defined above it, or are phis there that it
//! can translate, so one value never stands for two iterations' addresses.

use std::ops::Range;

use phinery_analysis::graph::Tree;
use phinery_analysis::{Address, Aliases, Base, Bytes, EscapePlaces, MemoryDef, MemorySsa, MemoryState, Transfer};
use phinery_ir::{Block, Body, Const, Context, Edge, EntityRef, Inst, Intrinsic, Opcode, Type, Value};
use smallvec::SmallVec;

use super::accesses::Accesses;
use crate::owners::memory::{Allocation, Memory, constant_at};
use crate::owners::{metadata, values};

/// How many writes and edges one load's search may look at.
const MAX_STEPS: u32 = 48;
/// How many memory phis it may pass.
const MAX_MERGES: usize = 24;
/// How many other loads of the same address it considers, of those nearest in the order of the blocks.
const MAX_TWINS: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Missing,
    /// It lies `offset` bytes into a value that was stored.
    Stored {
        value: Value,
        offset: u64,
    },
    Loaded(Inst),
    /// Each of its bytes is this one.
    Filled(u128),
    /// The same, with a byte that is no constant.
    Repeated(Value),
    /// It was copied from a constant.
    Constant(Const),
    Undefined,
    /// It depends on the edge, as the merge with this index says.
    Merged(usize),
}

pub(super) struct Merge {
    pub block: Block,
    /// What was searched for, with the promises that its inputs rest on.
    pub bytes: Bytes,
    /// One for each edge into the block.
    pub inputs: SmallVec<[Source; 4]>,
    pub is_complete: bool,
    /// The one source that it comes down to, or its phi.
    pub result: Option<Source>,
}

/// The bytes of each store that a search has passed, by the state that it makes.
///
/// They may name a load that has since been replaced. That is an unknown object, and so may only alias more.
struct StoredBytes {
    slots: Vec<Option<u32>>,
    bytes: Vec<Bytes>,
}

impl StoredBytes {
    #[inline]
    fn get(&mut self, state: MemoryState, find: impl FnOnce() -> Bytes) -> &Bytes {
        let slot = self.slots[state.index()].get_or_insert_with(|| {
            self.bytes.push(find());
            self.bytes.len() as u32 - 1
        });
        &self.bytes[*slot as usize]
    }
}

pub(super) struct Search<'a> {
    cx: &'a Context,
    tree: &'a Tree<Block>,
    memory: &'a Memory<'a>,
    aliases: &'a Aliases<'a>,
    states: MemorySsa,
    accesses: Accesses,
    stored: StoredBytes,
    /// Found when they are first asked for.
    escape_places: Option<EscapePlaces>,
    /// The load that is being searched for, and what its search has met so far.
    load: Inst,
    pub merges: Vec<Merge>,
    steps: u32,
}

impl<'a> Search<'a> {
    pub fn new(memory: &'a Memory<'a>, tree: &'a Tree<Block>, states: MemorySsa, accesses: Accesses) -> Self {
        let stored = StoredBytes { slots: vec![None; states.states().len()], bytes: Vec::new() };
        Self {
            cx: memory.program.cx(),
            tree,
            memory,
            aliases: &memory.aliases,
            stored,
            escape_places: None,
            states,
            accesses,
            load: Inst::new(0),
            merges: Vec::new(),
            steps: 0,
        }
    }

    /// `bytes` are those of the load. If the result is a merge it is the first, and may lack one input.
    pub fn find(&mut self, body: &Body, load: Inst, bytes: Bytes) -> Source {
        self.load = load;
        self.steps = 0;
        self.merges.clear();
        self.states.before(load).map_or(Source::Missing, |state| self.search(body, state, bytes, None))
    }

    /// Where the bytes come from in `state`, at the end of block `at`, or at the load itself.
    fn search(&mut self, body: &Body, mut state: MemoryState, mut bytes: Bytes, at: Option<Block>) -> Source {
        let mut twins = self.twins(body, &bytes.address, at);
        loop {
            let sees_state =
                |&&twin: &&Inst| self.states.before(twin) == Some(state) && self.may_stand_in(body, twin, at);
            if let Some(&twin) = self.accesses.loads(twins.clone()).iter().rev().find(sees_state) {
                return Source::Loaded(twin);
            }
            self.steps += 1;
            let (write, previous) = match self.states.def(state) {
                _ if self.steps > MAX_STEPS => return Source::Missing,
                MemoryDef::Entry if bytes.object.as_alloca(body).is_some() => return Source::Undefined,
                MemoryDef::Entry => return Source::Missing,
                MemoryDef::Phi(block) => return self.merge(body, block, bytes),
                MemoryDef::Write { inst, previous } => (inst, previous),
            };
            let after = std::mem::replace(&mut state, previous);
            let row = &body[write];
            if row.op == Opcode::Store && row.is_plain_access() {
                let stored = self.stored.get(after, || self.aliases.accessed(body, write));
                let is_elsewhere = stored.object != bytes.object;
                if self.aliases.may_alias(body, stored, &bytes)
                    && !self.aliases.is_unchanging(body, bytes.object)
                    && !(is_elsewhere && self.precedes_escape(body, write, &bytes))
                {
                    return self.stored_by(body, write, &bytes);
                }
                continue;
            }
            if !self.aliases.may_write(body, write, &bytes) || self.precedes_escape(body, write, &bytes) {
                continue;
            }
            if bytes.object == Base::Value(write.value()) {
                let is_zeroed = Allocation::of(self.memory.program, body, write).is_some_and(|new| new.is_zeroed(body));
                return if is_zeroed { self.filled_with(body, 0) } else { Source::Missing };
            }
            if row.intrinsic() == Intrinsic::LifetimeStart && Base::Value(body.operands(write)[1]) == bytes.object {
                return Source::Undefined;
            }
            let Some(transfer) = Transfer::of(body, write) else { return Source::Missing };
            let Some(offset) = self.aliases.transferred(body, &transfer, transfer.dest).covers(&bytes) else {
                return Source::Missing;
            };
            if transfer.is_fill() {
                let is_whole_bytes = matches!(body.ty(self.load), Type::I8 | Type::I16 | Type::I32 | Type::I64);
                let varying = if is_whole_bytes { Source::Repeated(transfer.source) } else { Source::Missing };
                return body.as_int(transfer.source).map_or(varying, |byte| self.filled_with(body, byte));
            }
            // The search goes on for the copy's source, of whose type the load's tag says nothing.
            bytes = self.aliases.bytes(body, transfer.source, bytes.extent).shifted(offset as i64);
            if let Some(constant) = constant_at(self.memory.program.module, bytes.address, body.ty(self.load)) {
                return Source::Constant(constant);
            }
            twins = self.twins(body, &bytes.address, at);
        }
    }

    /// Could `write` reach the bytes only through an address that has not been given away by then?
    fn precedes_escape(&mut self, body: &Body, write: Inst, bytes: &Bytes) -> bool {
        let Base::Value(object) = bytes.object else { return false };
        let Some(early) = self.aliases.before_escape_of(body, bytes.object) else { return false };
        !early.may_write(body, write, bytes)
            && self
                .escape_places
                .get_or_insert_with(|| EscapePlaces::new(self.aliases, body))
                .is_private_at(body, object, write)
    }

    fn stored_by(&self, body: &Body, store: Inst, bytes: &Bytes) -> Source {
        let value = body.resolve(body[store].stored_value());
        match self.aliases.accessed(body, store).covers(bytes) {
            Some(offset) if self.can_extract(body, body.ty(value)) => Source::Stored { value, offset },
            _ => Source::Missing,
        }
    }

    fn filled_with(&self, body: &Body, byte: u128) -> Source {
        let ty = body.ty(self.load);
        match byte {
            // Zero is a constant of every such type, even of a pointer.
            0 if ty.is_scalar() || ty.is_vector() => Source::Filled(0),
            _ if ty.is_scalar() && self.can_extract(body, Type::I128) => Source::Filled(byte),
            _ => Source::Missing,
        }
    }

    /// Can the load's value be cut from a stored value of this type?
    fn can_extract(&self, body: &Body, whole: Type) -> bool {
        let ty = body.ty(self.load);
        let is_bits = |ty| match self.cx.size_in_bits(ty) {
            Some(bits @ 8..=128) => {
                bits.is_multiple_of(8) && values::can_reinterpret(self.cx, ty, Type::int(bits as u32))
            }
            _ => false,
        };
        whole == ty
            || values::may_read_as(self.cx, self.memory.target, whole, ty, false).is_ok()
                && is_bits(whole)
                && is_bits(ty)
    }

    /// The nearest loads of `address` that come before the end of `at`, or before the load itself.
    fn twins(&self, body: &Body, address: &Address, at: Option<Block>) -> Range<usize> {
        let all = self.accesses.of(address);
        let here = self.tree.rpo_number(at.unwrap_or(body.block_of(self.load)));
        let comes_before = |load: &Inst| {
            let order = self.tree.rpo_number(body.block_of(*load)).cmp(&here);
            order.is_lt() || order.is_eq() && (at.is_some() || self.accesses.comes_before(*load, self.load))
        };
        let count = self.accesses.loads(all.clone()).partition_point(comes_before);
        all.start + count.saturating_sub(MAX_TWINS)..all.start + count
    }

    fn may_stand_in(&self, body: &Body, twin: Inst, at: Option<Block>) -> bool {
        // What has replaced a twin may promise as much as the twin did, and can no longer be told to promise less.
        let is_lenient = || {
            body.op(twin) == Opcode::Load
                || !metadata::may_poison(self.cx, body, twin)
                || body.attachments(twin) == body.attachments(self.load)
        };
        self.tree.dominates(body.block_of(twin), at.unwrap_or(body.block_of(self.load)))
            && body.ty(twin) == body.ty(self.load)
            && is_lenient()
    }

    fn merge(&mut self, body: &Body, block: Block, bytes: Bytes) -> Source {
        if let Some(known) = self.merges.iter().position(|merge| merge.block == block) {
            // A path through a copy has left the load's tag and scopes behind, and cannot use what was found with them.
            let earlier = self.merges[known].bytes;
            let serves = earlier.address == bytes.address && earlier.with_shared_promises(&bytes) == earlier;
            return if serves { Source::Merged(known) } else { Source::Missing };
        }
        let edges = body.preds(block);
        self.steps += edges.len() as u32;
        if self.merges.len() == MAX_MERGES || self.steps > MAX_STEPS || self.along(body, edges[0], bytes).is_none() {
            return Source::Missing;
        }
        let index = self.merges.len();
        self.merges.push(Merge { block, bytes, inputs: SmallVec::new(), is_complete: true, result: None });
        // Only a merge at the load can make up for a missing input.
        let mut may_miss = index == 0 && block == body.block_of(self.load);
        for &edge in edges {
            let input = match self.along(body, edge, bytes).zip(self.states.at_end(edge.from)) {
                Some((bytes, state)) => self.search(body, state, bytes, Some(edge.from)),
                None => Source::Missing,
            };
            self.merges[index].inputs.push(input);
            if input == Source::Missing && !std::mem::take(&mut may_miss) {
                self.merges[index].is_complete = false;
                return Source::Missing;
            }
        }
        Source::Merged(index)
    }

    /// The same bytes in terms of the values before `edge`.
    fn along(&self, body: &Body, edge: Edge, bytes: Bytes) -> Option<Bytes> {
        let block = body.target(edge);
        let is_above =
            |value| body.home(value).map_or(body.op(value).is_leaf(), |home| self.tree.strictly_dominates(home, block));
        if bytes.address.values().all(is_above) {
            return Some(bytes);
        }
        let phi = body.as_inst(bytes.address.stem.as_value()?)?;
        if body.op(phi) != Opcode::Phi || body.block_of(phi) != block || bytes.address.index.is_some() {
            return None;
        }
        let input = body.incoming(phi, edge);
        // An instruction that this pass has made is in no block yet.
        let is_placed = body.op(input).is_leaf() || body.home(input).is_some();
        is_placed.then(|| bytes.moved_to(self.aliases.bytes(body, input, bytes.extent).shifted(bytes.address.offset)))
    }

    /// The inputs of the first merge that are missing, or are merges that lack an input.
    pub fn lacking_inputs(&mut self) -> SmallVec<[usize; 2]> {
        let is_lacking = |merges: &[Merge], input: Source| match input {
            Source::Missing => true,
            Source::Merged(index) => !merges[index].is_complete,
            _ => false,
        };
        let is_newly_lacking = |merges: &[Merge], index: usize| {
            merges[index].is_complete && merges[index].inputs.iter().any(|&input| is_lacking(merges, input))
        };
        while let Some(index) = (1..self.merges.len()).find(|&index| is_newly_lacking(&self.merges, index)) {
            self.merges[index].is_complete = false;
        }
        let inputs = &self.merges[0].inputs;
        (0..inputs.len()).filter(|&position| is_lacking(&self.merges, inputs[position])).collect()
    }

    /// Finds the merges that need no phi, because all their inputs but themselves are the same.
    pub fn settle_merges(&mut self) {
        while let Some((index, only)) = (0..self.merges.len()).find_map(|index| Some((index, self.only_source(index)?)))
        {
            self.merges[index].result = Some(only);
        }
    }

    fn only_source(&self, index: usize) -> Option<Source> {
        let merge = Some(&self.merges[index]).filter(|merge| merge.is_complete && merge.result.is_none())?;
        let inputs = merge.inputs.iter().map(|&input| self.settled(input));
        let mut others = inputs.filter(|&input| input != Source::Merged(index));
        others.next().filter(|&first| others.all(|other| other == first))
    }

    pub fn settled(&self, mut source: Source) -> Source {
        while let Source::Merged(index) = source
            && let Some(result) = self.merges[index].result
        {
            source = result;
        }
        source
    }
}
