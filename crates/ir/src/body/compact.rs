//! Rebuilds a body without the rows and blocks that passes have left behind.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::{Block, BlockData, Body, Edge};
use crate::row::PoolRange;
use crate::{Inst, Opcode, Type, Value};

struct Renumbering<'a> {
    old: &'a Body,
    new: Body,
    values: Vec<PackedOption<Value>>,
}

impl Renumbering<'_> {
    /// Copies the instructions in layout order, with their operands as they were, and the columns.
    fn copy_rows(&mut self, sources: &[Option<Value>]) {
        let Self { old, ref mut new, ref mut values } = *self;
        // What each argument and instruction was. An unused argument was no value of the old body.
        let mut origins = Vec::with_capacity(new.rows.capacity());
        origins.resize(new.args().len(), Value::new(old.value_bound()));
        for (arg, &source) in new.args().zip(sources) {
            if let Some(source) = source {
                values[source.index()] = arg.into();
                origins[arg.index()] = source;
            }
        }
        for (position, &block) in old.layout.iter().enumerate() {
            for &inst in old.insts(block) {
                let renumbered = new.create(old[inst]);
                new.set_home(renumbered, Block::new(position));
                values[inst.index()] = renumbered.value().into();
                origins.push(inst.value());
            }
        }
        let room = new.rows.capacity();
        new.attachments = old.attachments.gather(&origins, room);
        new.locations = old.locations.gather(&origins, room);
        new.value_names = old.value_names.gather(&origins, room);
    }

    /// Renumbers the operands of a row that has been copied as it was.
    #[inline]
    fn operands(&mut self, inst: Inst) {
        let mut row = self.new[inst];
        if let Some(operands) = row.inline_operands_mut() {
            operands.iter_mut().for_each(|operand| *operand = self.value(*operand));
        } else {
            let old = self.old.operands_of(&row);
            let start = self.new.pool.len();
            for &operand in old {
                let operand = self.value(operand);
                self.new.pool.push(operand);
            }
            row.set_pool_range(PoolRange { start, len: old.len(), capacity: old.len() });
        }
        self.new[inst] = row;
    }

    #[inline(always)]
    fn value(&mut self, value: Value) -> Value {
        self.values[value.index()].expand().unwrap_or_else(|| self.first_use(value))
    }

    /// Arguments and instructions have their numbers beforehand, so this is a leaf, or something that is gone.
    #[inline(never)]
    fn first_use(&mut self, value: Value) -> Value {
        let row = self.old[value];
        let renumbered = match row.op {
            Opcode::LocalMetadata => {
                let inner = self.value(row.first());
                self.new.local_metadata(inner)
            }
            // Poison may be there already, standing for a value that is gone.
            Opcode::Poison => self.new.leaf(row),
            op if op.is_leaf() => self.new.add_leaf(row, row.fingerprint()),
            _ => self.new.poison(row.ty),
        };
        self.values[value.index()] = renumbered.into();
        renumbered
    }
}

impl Body {
    /// Renumbers the values and the blocks densely, in layout order. Every id of this body becomes invalid.
    pub fn compact(&mut self) {
        self.tidy();
        let has_dense_blocks = self.layout.iter().copied().eq(self.blocks.keys());
        if has_dense_blocks && self.all_insts().zip(self.arg_count..).all(|(inst, index)| inst.0 == index) {
            return;
        }
        let params: SmallVec<[Type; 8]> = self.args().map(|arg| self.ty(arg)).collect();
        let args: SmallVec<[Value; 8]> = self.args().collect();
        self.compact_with_args(&params, &args.iter().copied().map(Some).collect::<SmallVec<[_; 8]>>());
    }

    /// `compact`, for a new list of parameters: each is an old argument, or unused. The other arguments must be
    /// used by debug records only.
    pub fn compact_with_args(&mut self, params: &[Type], sources: &[Option<Value>]) {
        self.tidy();
        let values = params.len() + self.inst_count() + self.leaves.len();
        // Without any room to spare, the first new value would have every column copied and doubled.
        let mut new = Body::with_capacity(params, values + values / 4);
        new.leaves = HashTable::with_capacity(self.leaves.len());
        let mut map = Renumbering { old: self, new, values: vec![None.into(); self.value_bound()] };
        map.copy_rows(sources);
        for arg in self.args() {
            if map.values[arg.index()].is_none() {
                map.values[arg.index()] = map.new.poison(self.ty(arg)).into();
            }
        }
        let renumbered = params.len() as u32..map.new.rows.len() as u32;
        renumbered.clone().for_each(|inst| map.operands(Inst(inst)));
        for (inst, renumbered) in self.all_insts().zip(renumbered).take_while(|_| self.has_records()) {
            for record in self.records(inst) {
                let mut record = record.clone();
                record.values_mut().for_each(|value| *value = map.value(*value));
                map.new.add_record(Inst(renumbered), record);
            }
        }
        let Renumbering { mut new, values, .. } = map;
        self.move_blocks_to(&mut new, &values);
        new.names = std::mem::take(&mut self.names);
        *self = new;
    }

    /// Gives `new` the blocks, renumbered in layout order. `values` has each instruction's new number.
    fn move_blocks_to(&mut self, new: &mut Body, values: &[PackedOption<Value>]) {
        let mut blocks = vec![Block::new(0); self.block_bound()];
        for (position, &block) in self.layout.iter().enumerate() {
            blocks[block.index()] = Block::new(position);
        }
        new.blocks.reserve_exact(self.layout.len());
        for &block in &self.layout {
            let mut data: BlockData = std::mem::take(&mut self.blocks[block]);
            data.insts.iter_mut().for_each(|inst| *inst = Inst(values[inst.index()].unwrap().as_u32()));
            data.preds.iter_mut().for_each(|edge| *edge = Edge { from: blocks[edge.from.index()], ..*edge });
            data.succs.iter_mut().for_each(|succ| *succ = blocks[succ.index()]);
            new.blocks.push(data);
        }
        new.layout = new.blocks.keys().collect();
    }
}
