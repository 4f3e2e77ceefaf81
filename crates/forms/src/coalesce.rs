//! Decides which values can share a mutable register.
//!
//! Two values interfere if they are live at one point and may differ there; copies of one value never do (Boissinot and
//! others, "Revisiting Out-of-SSA Translation"). Each value's live range is a set of segments of the instructions, numbered
//! in layout order. A class is a set of values with the union of their ranges, and classes are merged, the smaller into the
//! larger, wherever a copy joins two that do not interfere.

use std::collections::BTreeMap;

use phinery_ir::{Block, Body, EntityRef, Inst, Opcode, Value};
use rustc_hash::FxHashMap;

/// Disjoint segments by their starts, each with its end and the value that is held throughout.
#[derive(Default)]
struct LiveRange(BTreeMap<u32, (u32, Value)>);

impl LiveRange {
    fn overlapping(&self, start: u32, end: u32) -> impl Iterator<Item = (u32, u32, Value)> {
        let before_end = self.0.range(..end).rev().map(|(&start, &(end, held))| (start, end, held));
        before_end.take_while(move |&(_, end, _)| end > start)
    }

    /// Adds a segment that overlaps only segments that hold the same value.
    fn add(&mut self, mut start: u32, mut end: u32, held: Value) {
        for (other_start, other_end, _) in self.overlapping(start, end).collect::<Vec<_>>() {
            self.0.remove(&other_start);
            start = start.min(other_start);
            end = end.max(other_end);
        }
        self.0.insert(start, (end, held));
    }

    fn interferes(&self, other: &Self) -> bool {
        other.0.iter().any(|(&start, &(end, held))| self.overlapping(start, end).any(|(_, _, mine)| mine != held))
    }
}

/// A partition of the values that may go in registers.
pub struct Classes {
    parents: FxHashMap<Value, Value>,
    /// By each class's representative.
    ranges: FxHashMap<Value, LiveRange>,
}

impl Classes {
    /// One class for each of `values`, which must be instructions of a body whose blocks are all reachable.
    pub fn new(body: &Body, values: &[Value]) -> Self {
        let numbering = Numbering::new(body);
        let mut uses: FxHashMap<Value, Vec<(Block, u32)>> = values.iter().map(|&value| (value, Vec::new())).collect();
        for inst in body.all_insts() {
            let block = body.block_of(inst);
            for (index, operand) in crate::uses(body, inst).enumerate() {
                // A phi uses its input at the end of the predecessor.
                let place = if body.op(inst) == Opcode::Phi {
                    let from = body.preds(block)[index].from;
                    (from, numbering.end(from))
                } else {
                    (block, numbering.definition(body, inst))
                };
                uses.entry(operand).and_modify(|uses| uses.push(place));
            }
        }
        let mut visited = vec![None; body.block_bound()];
        let ranges =
            uses.into_iter().map(|(value, uses)| (value, numbering.live_range(body, value, uses, &mut visited)));
        Self { parents: FxHashMap::default(), ranges: ranges.collect() }
    }

    /// The representative of the class of `value`.
    pub fn find(&self, mut value: Value) -> Value {
        while let Some(&parent) = self.parents.get(&value) {
            value = parent;
        }
        value
    }

    /// Merges the classes of two values, unless they interfere or one has no class.
    pub fn try_merge(&mut self, a: Value, b: Value) {
        let mut pair = [a, b].map(|value| self.find(value));
        pair.sort_by_key(|class| self.ranges.get(class).map(|range| range.0.len()));
        let [small, large] = pair;
        let ranges = self.ranges.get(&small).zip(self.ranges.get(&large));
        if small == large || ranges.is_none_or(|(small, large)| large.interferes(small)) {
            return;
        }
        let segments = self.ranges.remove(&small).unwrap_or_default().0;
        let merged = self.ranges.entry(large).or_default();
        segments.into_iter().for_each(|(start, (end, held))| merged.add(start, end, held));
        self.parents.insert(small, large);
    }
}

/// Each instruction has a position, at which its operands stop being needed and its result starts to be held.
struct Numbering {
    positions: Vec<u32>,
    /// Each block's first position, which is that of its phis, and the position after its terminator.
    bounds: Vec<(u32, u32)>,
}

impl Numbering {
    fn new(body: &Body) -> Self {
        let mut positions = vec![0; body.value_bound()];
        let mut bounds = vec![(0, 0); body.block_bound()];
        let mut start = 0;
        for &block in body.blocks() {
            (start + 1..).zip(body.insts(block)).for_each(|(position, inst)| positions[inst.index()] = position);
            bounds[block.index()] = (start, start + body.insts(block).len() as u32 + 1);
            start = bounds[block.index()].1;
        }
        Self { positions, bounds }
    }

    fn definition(&self, body: &Body, inst: Inst) -> u32 {
        if body.op(inst) == Opcode::Phi {
            self.bounds[body.block_of(inst).index()].0
        } else {
            self.positions[inst.index()]
        }
    }

    fn end(&self, block: Block) -> u32 {
        self.bounds[block.index()].1
    }

    /// Walks up from each use, a block and a position in it, to the definition. `visited` has the last value that was
    /// found live at the start of each block.
    fn live_range(
        &self,
        body: &Body,
        value: Value,
        mut work: Vec<(Block, u32)>,
        visited: &mut [Option<Value>],
    ) -> LiveRange {
        let mut range = LiveRange::default();
        let Some(inst) = body.as_inst(value) else { return range };
        let mut held = value;
        while body.op(held) == Opcode::Copy {
            held = body[held].first();
        }
        // Even a value that is never used overwrites its register.
        let defined = self.definition(body, inst);
        range.add(defined, defined + 1, held);
        while let Some((block, end)) = work.pop() {
            if block == body.block_of(inst) {
                range.add(defined, end.max(defined + 1), held);
                continue;
            }
            range.add(self.bounds[block.index()].0, end, held);
            if visited[block.index()].replace(value) != Some(value) {
                work.extend(body.preds(block).iter().map(|edge| (edge.from, self.end(edge.from))));
            }
        }
        range
    }
}
