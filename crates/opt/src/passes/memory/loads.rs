//! Removes a load whose value is already at hand on every path, or on all but one edge into its block.

use phinery_analysis::{Bytes, Dominators, MemorySsa};
use phinery_ir::{Block, Body, Context, Edge, Inst, Opcode, Type, Value};
use smallvec::SmallVec;

use super::accesses::Accesses;
use super::load_search::{Search, Source};
use crate::owners::memory::Memory;
use crate::owners::metadata;
use crate::tools::{Emitter, Insertions, repeated_byte};
use crate::unit::{Remarks, Topic, Unit};

/// How many steps of an address are computed again on an edge.
const MAX_ADDRESS_STEPS: usize = 3;

struct Forwarder<'a> {
    cx: &'a Context,
    body: &'a mut Body,
    dominators: &'a Dominators,
    memory: &'a Memory<'a>,
    search: Search<'a>,
    insertions: Insertions,
    remarks: Remarks<'a>,
}

pub(crate) fn forward_loads(unit: &mut Unit<'_>) -> bool {
    if unit.is_reentrant || !unit.body.all_insts().any(|inst| unit.body.op(inst) == Opcode::Load) {
        return false;
    }
    let dominators = unit.dominators();
    let order = unit.order();
    let memory = unit.memory();
    let cx = unit.cx();
    let body = &mut *unit.body;
    // Edges are split only once every load has been looked at.
    let tree = dominators.across_edits(body);
    let (accesses, loads) = Accesses::survey(unit.program, body, tree, &order.is_header);
    if loads.is_empty() {
        return false;
    }
    let mut forwarder = Forwarder {
        cx,
        dominators: &dominators,
        memory: &memory,
        search: Search::new(&memory, tree, MemorySsa::new(unit.program, body, &dominators), accesses),
        insertions: Insertions::default(),
        remarks: unit.remarks,
        body,
    };
    let mut changed = false;
    for load in loads {
        changed |= forwarder.forward(load).is_some();
    }
    dominators.assert_current(forwarder.body);
    forwarder.insertions.apply(body);
    body.tidy();
    changed
}

impl Forwarder<'_> {
    fn forward(&mut self, load: Inst) -> Option<()> {
        let bytes = self.memory.aliases.accessed(self.body, load);
        let source = self.search.find(self.body, load, bytes);
        if source == Source::Merged(0) {
            match self.search.lacking_inputs()[..] {
                [] => {}
                // One new load pays for the one that goes, so no path gets longer and the function no larger.
                [position] => self.search.merges[0].inputs[position] = self.load_on_edge(load, position, bytes)?,
                _ => return None,
            }
            self.search.settle_merges();
        }
        let source = Some(self.search.settled(source)).filter(|&source| source != Source::Missing)?;
        let value = self.materialize(load, source, load);
        // Only in a cycle that nothing enters can a load come out as itself.
        (self.body.resolve(value) != load.value()).then(|| self.body.replace(load, value))
    }

    /// A copy of the load on one edge into its block.
    fn load_on_edge(&mut self, load: Inst, position: usize, bytes: Bytes) -> Option<Source> {
        let body = &*self.body;
        let merge = &self.search.merges[0];
        let edge = body.preds(merge.block)[position];
        // The search may have passed a copy, and then be after other memory than the load's, or memory of another type.
        if merge.block != body.block_of(load) || merge.bytes != bytes {
            return None;
        }
        let gains = merge.inputs.iter().any(|input| !matches!(input, Source::Missing | Source::Undefined));
        // On a back edge the load would run as often as it does now.
        let is_back_edge = self.dominators.block_dominates(body, merge.block, edge.from);
        let is_jump = body.op(body.terminator(edge.from)) == Opcode::Jump;
        if !gains || is_back_edge || !is_jump && !body.can_split(edge) {
            return None;
        }
        let permit = self.remarks.heed(Topic::Memory, load, self.memory.may_load_on_entry(body, load))?;
        let pointer = body.resolve(body[load].address());
        let steps = address_steps(body, pointer, merge.block)?;

        let mut emitter = Emitter::like(self.cx, self.body, load);
        let address = translate(&mut emitter, &steps, edge).unwrap_or(pointer);
        let value = emitter.load(&permit.through(address)).value();
        let emitted = emitter.emitted;
        if is_jump {
            self.insertions.before(self.body.terminator(edge.from), emitted);
        } else {
            self.insertions.on_edge(edge, emitted);
        }
        Some(Source::Stored { value, offset: 0 })
    }

    /// The value that a settled source gives `load`, computed before `anchor` if it must be.
    fn materialize(&mut self, load: Inst, source: Source, anchor: Inst) -> Value {
        let ty = self.body.ty(load);
        let mut emitter = Emitter::like(self.cx, self.body, load);
        let value = match source {
            Source::Missing | Source::Undefined => emitter.body.undef(ty),
            Source::Stored { value, .. } if emitter.body.ty(value) == ty => value,
            Source::Stored { value, offset } => emitter.extract_bytes(value, offset, ty),
            Source::Filled(0) => emitter.body.zero(self.cx, ty),
            Source::Filled(byte) => {
                let number = Type::int(self.cx.size_in_bits(ty).unwrap_or(8) as u32);
                let bits = emitter.body.int(number, repeated_byte(byte));
                emitter.reinterpret(bits, ty)
            }
            Source::Repeated(byte) if ty == Type::I8 => byte,
            Source::Repeated(byte) => {
                let wide = emitter.resize(byte, ty);
                emitter.with_constant(Opcode::Mul, wide, repeated_byte(1))
            }
            Source::Constant(constant) => emitter.body.constant(self.cx, constant),
            Source::Loaded(twin) => {
                let attachments = emitter.body.attachments(load);
                metadata::stand_in(self.cx, emitter.body, twin, attachments);
                twin.value()
            }
            Source::Merged(index) => return self.build_phi(load, index),
        };
        self.insertions.before(anchor, emitter.emitted);
        value
    }

    fn build_phi(&mut self, load: Inst, index: usize) -> Value {
        let merge = &mut self.search.merges[index];
        let block = merge.block;
        let phi = self.body.insert_phi(block, self.body.ty(load), &[]);
        // An input may lead back here round a loop.
        merge.result = Some(Source::Stored { value: phi.value(), offset: 0 });
        let mut inputs = SmallVec::<[Value; 4]>::new();
        for (position, source) in std::mem::take(&mut merge.inputs).into_iter().enumerate() {
            let edges = self.body.preds(block);
            let from = edges[position].from;
            // Twin edges pass the same address, and must pass the same value.
            let input = match edges[..position].iter().position(|edge| edge.from == from) {
                Some(twin) => inputs[twin],
                None => self.materialize(load, self.search.settled(source), self.body.terminator(from)),
            };
            inputs.push(input);
        }
        self.body.set_operands(phi, &inputs);
        phi.value()
    }
}

/// The steps in `block` that compute `pointer`, last first, if they can be computed before the block too.
fn address_steps(body: &Body, mut pointer: Value, block: Block) -> Option<SmallVec<[Inst; MAX_ADDRESS_STEPS]>> {
    // An instruction that this pass has made is in no block yet.
    if !body.op(pointer).is_leaf() && body.home(pointer).is_none() {
        return None;
    }
    let is_from_before = |&value: &Value| body.home(body.resolve(value)) != Some(block);
    let mut steps = SmallVec::new();
    while let Some(step) = body.as_inst(pointer).filter(|_| !is_from_before(&pointer)) {
        if steps.len() == MAX_ADDRESS_STEPS {
            return None;
        }
        steps.push(step);
        match (body.op(step), body[step].inline_operands()) {
            (Opcode::Phi, _) => break,
            (Opcode::Gep, Some([base, indices @ ..])) if indices.iter().all(is_from_before) => {
                pointer = body.resolve(*base)
            }
            _ => return None,
        }
    }
    Some(steps)
}

/// What the last of the `steps` gives once `edge` is taken.
fn translate(emitter: &mut Emitter<'_>, steps: &[Inst], edge: Edge) -> Option<Value> {
    let mut address = None;
    for &step in steps.iter().rev() {
        let mut row = emitter.body[step];
        if row.op == Opcode::Phi {
            address = Some(emitter.body.incoming(step, edge));
            continue;
        }
        if let Some((operands, base)) = row.inline_operands_mut().zip(address) {
            operands[0] = base;
        }
        address = Some(emitter.value(row));
    }
    address
}
