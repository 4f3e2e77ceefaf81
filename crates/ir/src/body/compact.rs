//! Rebuilds a body without the rows and blocks that passes have left behind.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;

use super::{Block, BlockData, Body, Edge, Notes};
use crate::{Inst, Opcode, Type, Value};

struct Renumbering<'a> {
    old: &'a Body,
    new: Body,
    values: Vec<PackedOption<Value>>,
}

impl Renumbering<'_> {
    #[inline]
    fn value(&mut self, value: Value) -> Value {
        if let Some(known) = self.values[value.index()].expand() {
            return known;
        }
        let row = self.old[value];
        let renumbered = match row.op {
            Opcode::LocalMetadata => {
                let inner = self.value(row.first());
                self.new.local_metadata(inner)
            }
            op if op.is_leaf() => self.new.leaf(row),
            _ => self.new.poison(row.ty),
        };
        self.values[value.index()] = renumbered.into();
        renumbered
    }
}

impl Body {
    /// Renumbers the values and the blocks densely, in layout order. Every id of this body becomes invalid.
    pub fn compact(&mut self) {
        let params: SmallVec<[Type; 8]> = self.args().map(|arg| self.ty(arg)).collect();
        let args: SmallVec<[Value; 8]> = self.args().collect();
        self.compact_with_args(&params, &args.iter().copied().map(Some).collect::<SmallVec<[_; 8]>>());
    }

    /// `compact`, for a new list of parameters: each is an old argument, or unused. The other arguments must be
    /// used by debug records only.
    pub fn compact_with_args(&mut self, params: &[Type], sources: &[Option<Value>]) {
        self.tidy();
        let new = Body::with_capacity(params, params.len() + self.inst_count() + self.leaves.len());
        let mut map = Renumbering { old: self, new, values: vec![None.into(); self.value_bound()] };
        for (arg, &source) in map.new.args().zip(sources) {
            if let Some(source) = source {
                map.values[source.index()] = arg.into();
                map.new.notes[arg.index()] = self.notes[source.index()];
            }
        }
        let mut blocks = vec![Block::new(0); self.block_bound()];
        for (position, &block) in self.layout.iter().enumerate() {
            blocks[block.index()] = Block::new(position);
            for &inst in self.insts(block) {
                let value = map.new.push_row(self[inst]);
                map.values[inst.index()] = value.into();
                map.new.homes[value.index()] = Block::new(position).into();
                map.new.notes[value.index()] = Notes { records: None.into(), ..self.notes[inst.index()] };
            }
        }
        for arg in self.args() {
            if map.values[arg.index()].is_none() {
                map.values[arg.index()] = map.new.poison(self.ty(arg)).into();
            }
        }
        let mut operands = Vec::new();
        for inst in self.all_insts() {
            operands.clear();
            operands.extend(self.operands(inst).iter().map(|&operand| map.value(operand)));
            let renumbered = Inst(map.value(inst.value()).as_u32());
            map.new.set_operands(renumbered, &operands);
            for record in self.records(inst) {
                let mut record = record.clone();
                record.values_mut().for_each(|value| *value = map.value(*value));
                map.new.add_record(renumbered, record);
            }
        }
        let Renumbering { mut new, values, .. } = map;
        new.blocks.reserve_exact(self.layout.len());
        for &block in &self.layout {
            let mut data: BlockData = std::mem::take(&mut self.blocks[block]);
            data.insts.iter_mut().for_each(|inst| *inst = Inst(values[inst.index()].unwrap().as_u32()));
            data.preds.iter_mut().for_each(|edge| *edge = Edge { from: blocks[edge.from.index()], ..*edge });
            data.succs.iter_mut().for_each(|succ| *succ = blocks[succ.index()]);
            new.blocks.push(data);
        }
        new.layout = new.blocks.keys().collect();
        new.names = std::mem::take(&mut self.names);
        *self = new;
    }
}
