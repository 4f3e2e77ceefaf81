//! Function bodies.

use phinery_ir::{
    Access, Block, Body, DebugOperand, DebugRecord, Edge, EntityRef, Inst, Md, Opcode, Row, SyncScope, Type, Value,
};
use smallvec::SmallVec;

use super::Importer;

/// A body and its copy.
struct BodyCopy<'a> {
    old: &'a Body,
    new: Body,
    values: Vec<Option<Value>>,
}

impl Importer<'_> {
    pub(super) fn body(&mut self, old: &Body) -> Body {
        let params: SmallVec<[Type; 8]> = old.args().map(|arg| self.ty(old.ty(arg))).collect();
        let new = Body::with_capacity(&params, old.value_bound());
        let mut copy = BodyCopy { old, new, values: vec![None; old.value_bound()] };
        for arg in old.args() {
            copy.values[arg.index()] = Some(arg);
            copy.new.set_name(arg, old.name(arg).unwrap_or_default());
        }
        // An instruction may be used before its definition is reached, so all get their ids first.
        let insts: Vec<Inst> = old.all_insts().map(|_| copy.new.reserve(Type::VOID)).collect();
        old.all_insts().zip(&insts).for_each(|(old, new)| copy.values[old.index()] = Some(new.value()));
        old.all_insts().zip(&insts).for_each(|(old, &new)| self.instruction(&mut copy, old, new));
        self.blocks(&mut copy, &insts);
        copy.new
    }

    fn blocks(&self, BodyCopy { old, new, .. }: &mut BodyCopy<'_>, mut insts: &[Inst]) {
        let mut blocks = vec![Block::new(0); old.block_bound()];
        new.reserve_blocks(old.blocks().len());
        for &block in old.blocks() {
            let copy = new.add_block();
            blocks[block.index()] = copy;
            new.set_insts(copy, insts.split_off(..old.insts(block).len()).expect("each has a copy"));
            new.set_block_name(copy, old.block_name(block).unwrap_or_default());
            new.set_address_label(copy, old.address_label(block).map(|label| self.symbol(label)));
        }
        for &block in old.blocks() {
            for next in old.succs(block) {
                new.add_bare_edge(blocks[block.index()], blocks[next.index()]);
            }
        }
        // The phis have kept their inputs in the old order.
        for &block in old.blocks().iter().filter(|&&block| old.preds(block).len() > 1) {
            let preds: SmallVec<[Edge; 8]> =
                old.preds(block).iter().map(|&edge| Edge { from: blocks[edge.from.index()], ..edge }).collect();
            new.reorder_bare_preds(blocks[block.index()], &preds);
        }
    }

    fn instruction(&mut self, copy: &mut BodyCopy<'_>, old: Inst, new: Inst) {
        let source = copy.old;
        let operands: SmallVec<[Value; 8]> = source.operands(old).iter().map(|&each| self.value(copy, each)).collect();
        let row = self.operation(&source[old], &operands);
        copy.new[new] = copy.new.with_operands(row, &operands);
        copy.new.set_attachments(new, self.attachments(source.attachments(old)));
        copy.new.set_location(new, source.location(old).map(|location| self.metadata(location)));
        copy.new.set_name(new, source.name(old).unwrap_or_default());
        for record in source.records(old) {
            let record = self.record(copy, record);
            copy.new.add_record(new, record);
        }
    }

    /// The row with the new context's ids for all but its operands.
    fn operation(&mut self, old: &Row, operands: &[Value]) -> Row {
        let ty = self.ty(old.ty);
        let row = match old.op {
            Opcode::Alloca => Row::alloca(ty, self.ty(old.element_type()), operands[0], old.stack_slot()),
            Opcode::Gep => Row::gep(ty, self.ty(old.element_type()), &[]),
            Opcode::ExtractValue | Opcode::InsertValue => {
                Row::member(self.to, old.op, ty, &[], &old.indices(self.from))
            }
            op if op.is_call() => Row::call(op, ty, self.call_site(old.call_site()), old.intrinsic()),
            op if op.is_access() && old.access().scope != SyncScope::SYSTEM => {
                // The system's scope holds any other, so it serves if the numbers run out.
                let name = self.symbol(self.from.sync_scope_name(old.access().scope));
                let scope = self.to.sync_scope(name).unwrap_or(SyncScope::SYSTEM);
                Row::memory(op, ty, Access { scope, ..old.access() }, &[])
            }
            _ => {
                let mut row = *old;
                row.ty = ty;
                row
            }
        };
        row.with_flags(old.flags)
    }

    #[inline]
    fn value(&mut self, copy: &mut BodyCopy<'_>, old: Value) -> Value {
        copy.values[old.index()].unwrap_or_else(|| {
            let new = self.leaf_value(copy, old);
            *copy.values[old.index()].insert(new)
        })
    }

    fn leaf_value(&mut self, copy: &mut BodyCopy<'_>, old: Value) -> Value {
        let row = copy.old[old];
        if let Some(md) = row.as_metadata() {
            return copy.new.metadata(self.metadata(md));
        }
        if let Some(constant) = row.as_const() {
            return copy.new.constant(self.to, self.constant(constant));
        }
        let ty = self.ty(row.ty);
        match row.op {
            Opcode::Int | Opcode::Float => copy.new.leaf(row),
            Opcode::Null => copy.new.zero(self.to, ty),
            Opcode::Undef => copy.new.undef(ty),
            Opcode::Global if let Some(id) = row.as_global().and_then(|id| self.id(id)) => copy.new.global(id, ty),
            Opcode::LocalMetadata => {
                let inner = self.value(copy, row.first());
                copy.new.local_metadata(inner)
            }
            // Besides poison itself, this is what a debug record names that is gone.
            _ => copy.new.poison(ty),
        }
    }

    fn record(&mut self, copy: &mut BodyCopy<'_>, old: &DebugRecord) -> DebugRecord {
        let mut record = old.clone();
        record.values_mut().for_each(|value| *value = self.value(copy, *value));
        let mut import = |md: &mut Md| *md = self.metadata(*md);
        [&mut record.variable, &mut record.location].into_iter().chain(&mut record.expression).for_each(&mut import);
        if let DebugOperand::Node(node) = &mut record.operand {
            import(node);
        }
        if let Some(link) = &mut record.link {
            [&mut link.id, &mut link.address_expression].into_iter().for_each(&mut import);
            if let DebugOperand::Node(node) = &mut link.address {
                import(node);
            }
        }
        record
    }
}
