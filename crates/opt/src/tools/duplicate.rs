//! Copies blocks within a function.
//!
//! A value and its copies are definitions of one variable. Each use outside the block that defines what it names
//! reads that variable, so a pass may rewire edges freely and leave the rest to one `repair`.

use phinery_ir::{Block, Body, Context, DebugRecord, Edge, EntityRef, Inst, Opcode, Row, Type, Value};
use smallvec::SmallVec;

use crate::owners::control::CopyPermit;
use crate::owners::metadata;

/// A copied instruction that has a value.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub original: Inst,
    pub copy: Inst,
}

#[derive(Default)]
pub struct Copies {
    pub(super) pairs: Vec<Pair>,
    /// The newest copy of each value, and of each block.
    values: Vec<Option<Value>>,
    blocks: Vec<Option<Block>>,
    /// The first value of the newest copy.
    newest_start: usize,
}

impl Copies {
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// Notes that `copy`, which was made in some other way, gives the value of `original` where it is reached last.
    pub fn add(&mut self, original: Inst, copy: Inst) {
        self.pairs.push(Pair { original, copy });
    }

    /// The newest copy of a block.
    pub fn block(&self, original: Block) -> Block {
        self.blocks[original.index()].expect("a copied block")
    }

    /// The newest copy of an edge.
    pub fn edge(&self, original: Edge) -> Edge {
        Edge { from: self.block(original.from), ..original }
    }

    /// Copies blocks that are not themselves copies. Edges among them go among the copies, unless they lead to
    /// `kept_target`. The copies of their phis have no input from outside until an edge is `enter`ed there.
    pub fn duplicate(&mut self, cx: &Context, body: &mut Body, permit: &CopyPermit, kept_target: Option<Block>) {
        let first_block = body.block_bound();
        self.copy_insts(cx, body, permit.blocks());
        for &block in permit.blocks() {
            // The copy of `kept_target` is on no cycle of the copies, and so heads no loop.
            body.set_loop_id(self.block(block), body.loop_id(block).filter(|_| Some(block) != kept_target));
            for edge in body.out_edges(block) {
                let target = body.target(edge);
                let copied = self.blocks.get(target.index()).copied().flatten();
                let inside = copied.filter(|copy| copy.index() >= first_block && Some(target) != kept_target);
                self.copy_edge(body, edge, inside.unwrap_or(target));
            }
        }
    }

    /// Copies the block that `edge` leaves, with a jump along that edge in place of its branch.
    pub fn duplicate_along(&mut self, cx: &Context, body: &mut Body, permit: &CopyPermit, edge: Edge) {
        debug_assert!(permit.blocks() == [edge.from]);
        self.copy_insts(cx, body, permit.blocks());
        body.reset_terminator(self.block(edge.from), Row::new(Opcode::Jump, Type::VOID, &[]));
        self.copy_edge(body, edge, body.target(edge));
    }

    /// Puts one iteration of a loop on some edges that lead to its header, which is the first block of the permit.
    /// The copies of its back edges lead to that header in turn.
    pub fn peel(&mut self, cx: &Context, body: &mut Body, permit: &CopyPermit, entries: &[Edge]) {
        self.duplicate(cx, body, permit, Some(permit.blocks()[0]));
        entries.iter().for_each(|&entry| self.enter(body, entry));
    }

    /// Lets `value` stand for `original` on the paths through `block`, which has one predecessor.
    pub fn stand_in(&mut self, body: &mut Body, block: Block, original: Inst, value: Value) {
        let copy = body.insert_phi(block, body.ty(original), &[value]);
        self.pairs.push(Pair { original, copy });
    }

    /// Leads an edge to the newest copy of its target.
    pub fn enter(&self, body: &mut Body, edge: Edge) {
        body.redirect(edge, self.block(body.target(edge)), &body.edge_args(edge));
    }

    /// What stands for `value` in the newest copy.
    fn value(&self, body: &Body, value: Value) -> Value {
        let value = body.resolve(value);
        let copy = self.values.get(value.index()).copied().flatten();
        copy.filter(|copy| copy.index() >= self.newest_start).unwrap_or(value)
    }

    fn copy_edge(&self, body: &mut Body, edge: Edge, to: Block) {
        let args: SmallVec<[Value; 8]> = body.edge_args(edge).iter().map(|&arg| self.value(body, arg)).collect();
        body.add_edge(self.block(edge.from), to, &args);
    }

    fn copy_insts(&mut self, cx: &Context, body: &mut Body, region: &[Block]) {
        self.values.resize(self.values.len().max(body.value_bound()), None);
        self.blocks.resize(self.blocks.len().max(body.block_bound()), None);
        self.newest_start = body.value_bound();
        // An operand may be defined further on, so every copy is made before any gets its operands.
        for &block in region {
            let block_copy = body.add_block();
            self.blocks[block.index()] = Some(block_copy);
            body.reserve_insts(block_copy, body.insts(block).len());
            for position in 0..body.insts(block).len() {
                let original = body.insts(block)[position];
                if !body.op(original).is_gone() {
                    let copy = body.append(block_copy, body[original]);
                    self.values[original.index()] = Some(copy.value());
                    if !body.ty(original).is_void() {
                        self.pairs.push(Pair { original, copy });
                    }
                }
            }
        }
        region.iter().for_each(|&block| self.fill_block(cx, body, block));
    }

    fn fill_block(&self, cx: &Context, body: &mut Body, block: Block) {
        let mut operands = SmallVec::<[Value; 8]>::new();
        // The records of an instruction that is gone wait here for the next one.
        let mut records: Vec<DebugRecord> = Vec::new();
        for position in 0..body.insts(block).len() {
            let original = body.insts(block)[position];
            if body.has_records() {
                records.extend(body.records(original).cloned());
            }
            if body.op(original).is_gone() {
                continue;
            }
            let copy = body.as_inst(self.value(body, original.value())).expect("an instruction's copy is one");
            operands.clear();
            if body.op(original) != Opcode::Phi {
                operands.extend(body.operands(original).iter().map(|&operand| self.value(body, operand)));
                for mut record in records.drain(..) {
                    record.values_mut().for_each(|value| *value = self.value(body, *value));
                    body.add_record(copy, record);
                }
            }
            body.set_operands(copy, &operands);
            metadata::copy(cx, body, original, copy);
        }
    }
}
