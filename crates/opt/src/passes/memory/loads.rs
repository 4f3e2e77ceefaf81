//! Removes a load whose value is already at hand on every path, or on all but one edge into its block.
//!
//! The search walks up memory SSA past the writes that cannot touch the location, and at a memory phi goes on along
//! each edge. It goes past a phi only with an address whose values are defined above it, or are phis there that it
//! can translate, so one value never stands for two iterations' addresses.

use std::ops::Range;

use phinery_analysis::graph::Tree;
use phinery_analysis::{Address, Aliases, Base, Bytes, MemoryDef, MemorySsa, MemoryState, Program, Transfer};
use phinery_ir::{Block, Body, Context, Edge, EntityRef, Inst, Intrinsic, MdKind, Opcode, Row, Type, Value};
use smallvec::SmallVec;

use super::accesses::Accesses;
use crate::owners::metadata;
use crate::tools::{Emitter, Insertions, can_reinterpret, repeated_byte};
use crate::unit::Unit;

/// How many writes and edges one load's search may look at.
const MAX_STEPS: u32 = 48;
/// How many memory phis it may pass.
const MAX_MERGES: usize = 24;
/// How many other loads of the same address it considers, of those nearest in the order of the blocks.
const MAX_TWINS: usize = 24;

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Missing,
    /// It lies this many bytes into a value that was stored.
    Stored(Value, u64),
    Loaded(Inst),
    Filled(u128),
    Undefined,
    Merged(usize),
}

struct Merge {
    block: Block,
    address: Address,
    inputs: SmallVec<[Source; 4]>,
    is_complete: bool,
    /// The one source that it comes down to, or its phi.
    result: Option<Source>,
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

struct Forwarder<'a> {
    stored: StoredBytes,
    program: Program<'a>,
    cx: &'a Context,
    body: &'a mut Body,
    tree: &'a Tree<Block>,
    aliases: Aliases<'a>,
    memory: MemorySsa,
    accesses: Accesses,
    insertions: Insertions,
    load: Inst,
    merges: Vec<Merge>,
    steps: u32,
}

pub(crate) fn forward_loads(unit: &mut Unit<'_>) -> bool {
    let Some(load) =
        unit.body.all_insts().find(|&inst| unit.body.op(inst) == Opcode::Load).filter(|_| !unit.is_reentrant)
    else {
        return false;
    };
    let (dominators, order, aliases) = (unit.dominators(), unit.order(), unit.aliases());
    let (program, cx, body) = (unit.program, unit.cx(), &mut *unit.body);
    let tree = dominators.snapshot(body);
    let (accesses, loads) = Accesses::survey(cx, body, tree, &order.is_header);
    if loads.is_empty() {
        return false;
    }
    let memory = MemorySsa::new(program, body, &dominators);
    let stored = StoredBytes { slots: vec![None; memory.states().len()], bytes: Vec::new() };
    let (insertions, merges) = (Insertions::default(), Vec::new());
    let mut forwarder =
        Forwarder { stored, program, cx, body, tree, aliases, memory, accesses, insertions, load, merges, steps: 0 };
    let changed = loads.into_iter().fold(false, |changed, load| forwarder.forward(load).is_some() | changed);
    forwarder.insertions.apply(body);
    body.tidy();
    changed
}

impl Forwarder<'_> {
    fn forward(&mut self, load: Inst) -> Option<()> {
        (self.load, self.steps) = (load, 0);
        self.merges.clear();
        let bytes = self.aliases.accessed(self.body, load);
        let source = self.search(self.memory.before(load)?, bytes, None);
        if source == Source::Merged(0) {
            self.complete_merges(bytes)?;
        }
        let source = self.settled(source);
        let value = self.materialize(Some(source).filter(|&source| source != Source::Missing)?, load);
        (self.body.resolve(value) != load.value()).then(|| self.body.replace(load, value))
    }

    /// Where the bytes come from in `state`, at the end of block `at`, or at the load itself.
    fn search(&mut self, mut state: MemoryState, mut bytes: Bytes, at: Option<Block>) -> Source {
        let mut twins = self.twins(&bytes.address, at);
        loop {
            let twin = self
                .accesses
                .loads(twins.clone())
                .iter()
                .rev()
                .find(|&&twin| self.memory.before(twin) == Some(state) && self.may_stand_in(twin, at));
            if let Some(&twin) = twin {
                return Source::Loaded(twin);
            }
            self.steps += 1;
            let (write, previous) = match self.memory.def(state) {
                _ if self.steps > MAX_STEPS => return Source::Missing,
                MemoryDef::Entry if bytes.object.as_alloca(self.body).is_some() => return Source::Undefined,
                MemoryDef::Entry => return Source::Missing,
                MemoryDef::Phi(block) => return self.merge(block, bytes),
                MemoryDef::Write { inst, previous } => (inst, previous),
            };
            let (row, after) = (&self.body[write], std::mem::replace(&mut state, previous));
            if row.op == Opcode::Store && row.is_plain_access() {
                let stored = self.stored.get(after, || self.aliases.accessed(self.body, write));
                if !self.aliases.may_alias(self.body, stored, &bytes)
                    || self.aliases.is_unchanging(self.body, bytes.object)
                {
                    continue;
                }
                let (value, offset) =
                    (self.body.resolve(row.stored_value()), self.aliases.accessed(self.body, write).covers(&bytes));
                return offset
                    .filter(|_| self.can_extract(self.body.ty(value)))
                    .map_or(Source::Missing, |offset| Source::Stored(value, offset));
            }
            if !self.aliases.may_write(self.body, write, &bytes) {
                continue;
            }
            if row.intrinsic() == Intrinsic::LifetimeStart && Base::Value(self.body.operands(write)[1]) == bytes.object
            {
                return Source::Undefined;
            }
            let Some(transfer) = Transfer::of(self.body, write) else { return Source::Missing };
            let Some(offset) = self.aliases.transferred(self.body, &transfer, transfer.dest).covers(&bytes) else {
                return Source::Missing;
            };
            if transfer.is_fill() {
                let ty = self.body.ty(self.load);
                let fits = |&byte: &u128| {
                    self.can_extract(Type::I128) && ty.is_scalar() || byte == 0 && (ty.is_scalar() || ty.is_vector())
                };
                return self.body.as_int(transfer.source).filter(fits).map_or(Source::Missing, Source::Filled);
            }
            bytes = self.aliases.bytes(self.body, transfer.source, bytes.extent).shifted(offset as i64);
            twins = self.twins(&bytes.address, at);
        }
    }

    /// Can the load's value be cut from a value of this type? A pointer cannot, as it would lose its provenance.
    fn can_extract(&self, whole: Type) -> bool {
        let ty = self.body.ty(self.load);
        let is_bits = |ty| {
            self.cx.size_in_bits(ty).is_some_and(|bits| {
                (8..=128).contains(&bits) && can_reinterpret(self.cx, ty, Type::int(bits as u32)) && bits % 8 == 0
            })
        };
        whole == ty || !ty.is_pointer() && is_bits(whole) && is_bits(ty)
    }

    /// The nearest loads of `address` that come before the end of `at`, or before the load itself.
    fn twins(&self, address: &Address, at: Option<Block>) -> Range<usize> {
        let (all, here) =
            (self.accesses.of(address), self.tree.rpo_number(at.unwrap_or(self.body.block_of(self.load))));
        let comes_before = |load: &Inst| {
            let order = self.tree.rpo_number(self.body.block_of(*load)).cmp(&here);
            order.is_lt() || order.is_eq() && (at.is_some() || self.accesses.comes_before(*load, self.load))
        };
        let count = self.accesses.loads(all.clone()).partition_point(comes_before);
        all.start + count.saturating_sub(MAX_TWINS)..all.start + count
    }

    fn may_stand_in(&self, twin: Inst, at: Option<Block>) -> bool {
        let body = &*self.body;
        // What has replaced a twin may promise as much as the twin did, and can no longer be told to promise less.
        let is_lenient = || {
            body.op(twin) == Opcode::Load
                || !may_poison(self.cx, body, twin)
                || body.attachments(twin) == body.attachments(self.load)
        };
        self.tree.dominates(body.block_of(twin), at.unwrap_or(body.block_of(self.load)))
            && body.ty(twin) == body.ty(self.load)
            && is_lenient()
    }

    fn merge(&mut self, block: Block, bytes: Bytes) -> Source {
        if let Some(known) = self.merges.iter().position(|merge| merge.block == block) {
            return if self.merges[known].address == bytes.address { Source::Merged(known) } else { Source::Missing };
        }
        let edges = self.body.preds(block).len();
        self.steps += edges as u32;
        if self.merges.len() == MAX_MERGES
            || self.steps > MAX_STEPS
            || self.along(self.body.preds(block)[0], bytes).is_none()
        {
            return Source::Missing;
        }
        let index = self.merges.len();
        self.merges.push(Merge {
            block,
            address: bytes.address,
            inputs: SmallVec::new(),
            is_complete: true,
            result: None,
        });
        let mut missing = 0;
        for position in 0..edges {
            let edge = self.body.preds(block)[position];
            let found = self
                .along(edge, bytes)
                .zip(self.memory.at_end(edge.from))
                .map(|(bytes, state)| self.search(state, bytes, Some(edge.from)));
            let input = found.unwrap_or(Source::Missing);
            self.merges[index].inputs.push(input);
            missing += usize::from(input == Source::Missing);
            // Only a merge at the load can make up for a missing input.
            if missing > usize::from(index == 0 && block == self.body.block_of(self.load)) {
                self.merges[index].is_complete = false;
                return Source::Missing;
            }
        }
        Source::Merged(index)
    }

    /// The same bytes in terms of the values before `edge`.
    fn along(&self, edge: Edge, bytes: Bytes) -> Option<Bytes> {
        let (body, block) = (&*self.body, self.body.target(edge));
        let is_above =
            |value| body.home(value).map_or(body.op(value).is_leaf(), |home| self.tree.strictly_dominates(home, block));
        if bytes.address.values().all(is_above) {
            return Some(bytes);
        }
        let phi = body
            .as_inst(bytes.address.stem.as_value()?)
            .filter(|&phi| body.op(phi) == Opcode::Phi && body.block_of(phi) == block)?;
        let input = Some(body.incoming(phi, edge)).filter(|&input| {
            bytes.address.index.is_none() && (body.op(input).is_leaf() || body.home(input).is_some())
        })?;
        let mut translated = self.aliases.bytes(body, input, bytes.extent).shifted(bytes.address.offset);
        translated.tbaa = bytes.tbaa;
        Some(translated)
    }

    /// Finds the merges that lack an input, loads on the one edge where the first does, and makes the phis.
    fn complete_merges(&mut self, bytes: Bytes) -> Option<()> {
        let is_lacking = |merges: &[Merge], input: &Source| {
            matches!(*input, Source::Missing) || matches!(*input, Source::Merged(index) if !merges[index].is_complete)
        };
        while let Some(index) = (1..self.merges.len()).find(|&index| {
            self.merges[index].is_complete
                && self.merges[index].inputs.iter().any(|input| is_lacking(&self.merges, input))
        }) {
            self.merges[index].is_complete = false;
        }
        let lacking: SmallVec<[usize; 2]> = (0..self.merges[0].inputs.len())
            .filter(|&position| is_lacking(&self.merges, &self.merges[0].inputs[position]))
            .collect();
        match lacking[..] {
            [] => {}
            [position] => self.merges[0].inputs[position] = self.load_on_edge(position, bytes)?,
            _ => return None,
        }
        while let Some((index, only)) = (0..self.merges.len()).find_map(|index| Some((index, self.only_source(index)?)))
        {
            self.merges[index].result = Some(only);
        }
        Some(())
    }

    fn only_source(&self, index: usize) -> Option<Source> {
        let merge = Some(&self.merges[index]).filter(|merge| merge.is_complete && merge.result.is_none())?;
        let mut others =
            merge.inputs.iter().map(|&input| self.settled(input)).filter(|&input| input != Source::Merged(index));
        others.next().filter(|&first| others.all(|other| other == first))
    }

    fn settled(&self, mut source: Source) -> Source {
        while let Source::Merged(index) = source
            && let Some(result) = self.merges[index].result
        {
            source = result;
        }
        source
    }

    /// A copy of the load on one edge into its block, if it is sure to run once that edge is taken.
    fn load_on_edge(&mut self, position: usize, bytes: Bytes) -> Option<Source> {
        let (body, load, block) = (&*self.body, self.load, self.merges[0].block);
        let edge = body.preds(block)[position];
        let mut earlier = body.insts(block).iter().take_while(|&&inst| inst != load).enumerate();
        let is_sure = body.block_of(load) == block
            && earlier.all(|(count, &inst)| count < MAX_STEPS as usize && self.program.always_continues(body, inst));
        let is_jump = body.op(body.terminator(edge.from)) == Opcode::Jump;
        let gains = self.merges[0].inputs.iter().any(|input| !matches!(input, Source::Missing | Source::Undefined));
        (is_sure
            && gains
            && self.merges[0].address == bytes.address
            && !self.tree.dominates(block, edge.from)
            && (is_jump || body.can_split(edge)))
        .then_some(())?;

        let (row, pointer) = (body[load], body.resolve(body[load].address()));
        let steps = std::iter::successors(Some(pointer), |&step| {
            (body.op(step) == Opcode::Gep)
                .then(|| body.resolve(body[step].inline_operands().map_or(step, |all| all[0])))
        });
        let chain: SmallVec<[Value; 4]> = steps.take_while(|&step| body.home(step) == Some(block)).take(4).collect();
        let is_usable = |&value: &Value| body.home(body.resolve(value)) != Some(block);
        let is_copyable = |&step: &Value| {
            body.op(step) == Opcode::Phi
                || body.op(step) == Opcode::Gep
                    && body[step].inline_operands().is_some_and(|all| all[1..].iter().all(is_usable))
        };
        (chain.len() < 4
            && chain.iter().all(is_copyable)
            && (body.op(pointer).is_leaf() || body.home(pointer).is_some()))
        .then_some(())?;
        let mut emitter = Emitter::like(self.cx, self.body, load);
        let mut address = None;
        for &step in chain.iter().rev() {
            let mut copy = emitter.body[step];
            address = Some(match emitter.body.as_inst(step).filter(|_| copy.op == Opcode::Phi) {
                Some(phi) => emitter.body.incoming(phi, edge),
                None => {
                    copy.inline_operands_mut()
                        .into_iter()
                        .for_each(|operands| operands[0] = address.unwrap_or(operands[0]));
                    emitter.value(copy)
                }
            });
        }
        let copy = emitter.inst(Row::load(row.ty, address.unwrap_or(pointer), row.align()));
        let attachments = self.cx.metadata.without(emitter.body.attachments(load), MdKind::ACCESS_GROUP);
        emitter.body.set_attachments(copy, attachments);
        let emitted = emitter.emitted;
        if is_jump {
            self.insertions.before(self.body.terminator(edge.from), emitted)
        } else {
            self.insertions.on_edge(edge, emitted)
        }
        Some(Source::Stored(copy.value(), 0))
    }

    /// The value of a settled source, computed before `anchor` if it must be.
    fn materialize(&mut self, source: Source, anchor: Inst) -> Value {
        let ty = self.body.ty(self.load);
        let mut emitter = Emitter::like(self.cx, self.body, self.load);
        let value = match source {
            Source::Missing | Source::Undefined => emitter.body.undef(ty),
            Source::Stored(value, _) if emitter.body.ty(value) == ty => value,
            Source::Stored(value, offset) => emitter.extract_bytes(value, offset, ty),
            Source::Filled(0) => emitter.body.zero(self.cx, ty),
            Source::Filled(byte) => {
                let bits =
                    emitter.body.int(Type::int(self.cx.size_in_bits(ty).unwrap_or(8) as u32), repeated_byte(byte));
                emitter.reinterpret(bits, ty)
            }
            Source::Loaded(twin) => {
                let attachments = emitter.body.attachments(self.load);
                metadata::stand_in(self.cx, emitter.body, twin, attachments);
                twin.value()
            }
            Source::Merged(index) => return self.build_phi(index),
        };
        let emitted = emitter.emitted;
        self.insertions.before(anchor, emitted);
        value
    }

    fn build_phi(&mut self, index: usize) -> Value {
        let (block, ty) = (self.merges[index].block, self.body.ty(self.load));
        let phi = self.body.insert_phi(block, ty, &[]);
        let sources = std::mem::take(&mut self.merges[index].inputs);
        self.merges[index].result = Some(Source::Stored(phi.value(), 0));
        let mut inputs = SmallVec::<[Value; 4]>::new();
        for (position, source) in sources.into_iter().enumerate() {
            let from = self.body.preds(block)[position].from;
            let twin_edge = self.body.preds(block)[..position].iter().position(|edge| edge.from == from);
            inputs.push(
                twin_edge
                    .map(|earlier| inputs[earlier])
                    .unwrap_or_else(|| self.materialize(self.settled(source), self.body.terminator(from))),
            );
        }
        self.body.set_operands(phi, &inputs);
        phi.value()
    }
}

/// Does a load's metadata turn some values into poison?
fn may_poison(cx: &Context, body: &Body, load: Inst) -> bool {
    let has = |kind| cx.metadata.attachment(body.attachments(load), kind).is_some();
    [MdKind::RANGE, MdKind::NONNULL, MdKind::ALIGN].into_iter().any(has) && !has(MdKind::NOUNDEF)
}
