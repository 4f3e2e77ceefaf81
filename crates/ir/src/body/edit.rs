//! Adding, replacing, moving and removing instructions.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::{Block, Body, ValueSet};
use crate::row::PoolRange;
use crate::{Inst, Opcode, Row, Type, Value};

impl Body {
    /// A new instruction that is in no block yet.
    #[inline]
    pub fn create(&mut self, row: Row) -> Inst {
        debug_assert!(!row.op.is_leaf());
        Inst(self.push_row(row).as_u32())
    }

    /// An instruction that can be used before it is defined, which assigning its row does.
    #[inline]
    pub fn reserve(&mut self, ty: Type) -> Inst {
        self.create(Row::new(Opcode::Removed, ty, &[]))
    }

    /// Puts an instruction that is in no block's list at the end of `block`.
    #[inline]
    pub fn place(&mut self, block: Block, inst: Inst) {
        self.adopt(block, inst);
        self.blocks[block].insts.push(inst);
    }

    #[inline]
    fn adopt(&mut self, block: Block, inst: Inst) {
        self.set_home(inst, block);
        self.blocks[block].is_untidy |= self.rows[inst.index()].op.is_gone();
    }

    #[inline]
    pub fn append(&mut self, block: Block, row: Row) -> Inst {
        let inst = self.create(row);
        self.place(block, inst);
        inst
    }

    /// Puts instructions that are in no block's list at `position` in `block`. This shifts all that follows, so
    /// a pass that adds throughout a block rebuilds it with `take_insts` instead.
    pub fn place_at(&mut self, block: Block, position: usize, insts: &[Inst]) {
        insts.iter().for_each(|&inst| self.adopt(block, inst));
        self.blocks[block].insts.splice(position..position, insts.iter().copied());
    }

    pub fn place_before_terminator(&mut self, block: Block, inst: Inst) {
        self.adopt(block, inst);
        let insts = &mut self.blocks[block].insts;
        insts.insert(insts.len() - 1, inst);
    }

    pub fn insert_before_terminator(&mut self, block: Block, row: Row) -> Inst {
        let inst = self.create(row);
        self.place_before_terminator(block, inst);
        inst
    }

    /// A new phi at the start of `block`, with one input for each incoming edge.
    pub fn insert_phi(&mut self, block: Block, ty: Type, inputs: &[Value]) -> Inst {
        let row = self.with_operands(Row::new(Opcode::Phi, ty, &[]), inputs);
        let phi = self.create(row);
        self.set_home(phi, block);
        self.blocks[block].insts.insert(0, phi);
        phi
    }

    /// Empties a block's list into `taken`, so that a pass can `place` the instructions back with others between.
    #[inline]
    pub fn take_insts(&mut self, block: Block, taken: &mut Vec<Inst>) {
        taken.clear();
        taken.append(&mut self.blocks[block].insts);
    }

    /// Gives a block the list `insts`, of its own instructions and of some that are in no block's list.
    pub fn set_insts(&mut self, block: Block, insts: &[Inst]) {
        insts.iter().for_each(|&inst| self.adopt(block, inst));
        self.blocks[block].insts.clear();
        self.blocks[block].insts.extend_from_slice(insts);
    }

    /// Takes the instruction at `position` out of its block, to be placed elsewhere. Positions do not shift, and
    /// the debug records before it stay behind.
    pub fn unplace(&mut self, block: Block, position: usize) -> Inst {
        let marker = self.reserve(Type::VOID);
        let inst = std::mem::replace(&mut self.blocks[block].insts[position], marker);
        self.adopt(block, marker);
        self.move_records(inst, marker);
        self.is_untidy = true;
        inst
    }

    /// Makes every use of `inst` a use of `value`, and removes `inst`.
    #[inline]
    pub fn replace(&mut self, inst: Inst, value: Value) {
        debug_assert!(self.resolve(value) != inst.value() && self.ty(value) == self.ty(inst));
        // Else each of many equal values could point to the one before, and take ever longer to resolve.
        self[inst] = Row::new(Opcode::Forward, self[inst].ty, &[self.resolve(value)]);
        self.has_stale_uses = true;
        self.note_gone(inst);
    }

    #[inline]
    fn note_gone(&mut self, inst: Inst) {
        self.is_untidy = true;
        if let Some(home) = self.home(inst.value()) {
            self.blocks[home].is_untidy = true;
        }
    }

    /// Removes an instruction. Any use that is left becomes poison.
    #[inline]
    pub fn remove(&mut self, inst: Inst) {
        self.has_stale_uses |= !self[inst].ty.is_void();
        self.remove_unused(inst);
    }

    /// Removes an instruction that nothing which stays uses, other than debug records.
    #[inline]
    pub fn remove_unused(&mut self, inst: Inst) {
        self[inst] = Row::new(Opcode::Removed, self[inst].ty, &[]);
        self.note_gone(inst);
    }

    pub fn set_operands(&mut self, inst: Inst, operands: &[Value]) {
        self[inst] = self.with_operands(self[inst], operands);
    }

    pub(super) fn push_operand(&mut self, inst: Inst, value: Value) {
        let row = self[inst];
        if let Some(operands) = row.inline_operands() {
            let mut operands = SmallVec::<[Value; 4]>::from_slice(operands);
            operands.push(value);
            return self.set_operands(inst, &operands);
        }
        let mut range = row.pool_range();
        if range.len == range.capacity {
            let start = self.pool.len();
            self.pool.extend_from_within(range.start..range.start + range.len);
            range = PoolRange { start, capacity: 2 * range.len, ..range };
            self.pool.resize(start + range.capacity, value);
        }
        self.pool[range.start + range.len] = value;
        self[inst].set_pool_range(PoolRange { len: range.len + 1, ..range });
    }

    /// Removes an operand, and moves the last into its place.
    pub(super) fn swap_remove_operand(&mut self, inst: Inst, index: usize) {
        let operands = self.operands_mut(inst);
        let len = operands.len() - 1;
        operands[index] = operands[len];
        if len <= Row::INLINE_OPERANDS {
            let kept = SmallVec::<[Value; 4]>::from_slice(&operands[..len]);
            self[inst].set_inline_operands(&kept);
        } else {
            let range = self[inst].pool_range();
            self[inst].set_pool_range(PoolRange { len, ..range });
        }
    }

    /// `resolve`, and shortens the chain for the next to ask.
    #[inline]
    pub fn resolve_and_shorten(&mut self, value: Value) -> Value {
        if self[value].op != Opcode::Forward {
            return value;
        }
        let end = self.resolve(value);
        let mut link = value;
        while link != end {
            let row = &mut self.rows[link.index()];
            link = row.first();
            *row = Row::new(Opcode::Forward, row.ty, &[end]);
        }
        end
    }

    /// What stands for `value` once the body is tidy.
    #[inline]
    pub(super) fn settle(&mut self, value: Value) -> Value {
        if !self.is_stale(value) {
            return value;
        }
        let value = self.resolve_and_shorten(value);
        match self[value].op {
            Opcode::Removed => self.poison(self[value].ty),
            Opcode::LocalMetadata => {
                let inner = self.settle(self[value].first());
                self.local_metadata(inner)
            }
            _ => value,
        }
    }

    /// Does `resolve_operands` have to look at this operand?
    #[inline]
    pub fn is_stale(&self, value: Value) -> bool {
        self[value].op.is_stale()
    }

    /// Rewrites an instruction's operands to what now stands for them.
    #[inline(always)]
    pub fn resolve_operands(&mut self, inst: Inst) {
        if self.any_operand(inst, |operand| self.is_stale(operand)) {
            self.settle_operands(inst);
        }
    }

    #[inline(never)]
    fn settle_operands(&mut self, inst: Inst) {
        for index in 0..self.operands(inst).len() {
            let operand = self.operands(inst)[index];
            if self.is_stale(operand) {
                self.operands_mut(inst)[index] = self.settle(operand);
            }
        }
    }

    /// Is no replaced or removed instruction listed or used, and no removed block listed? This looks at them all.
    pub fn is_tidy(&self) -> bool {
        let is_gone = |value: &Value| self.op(*value).is_gone();
        self.blocks().iter().all(|&block| !self.is_removed(block))
            && self.all_insts().all(|inst| !is_gone(&inst.value()) && !self.operands(inst).iter().any(is_gone))
    }

    /// Drops what was replaced or removed from the blocks, the operands and the debug records.
    pub fn tidy(&mut self) {
        self.tidy_blocks();
        if std::mem::take(&mut self.has_stale_uses) {
            let stale = ValueSet::of_stale_values(self);
            let mut users = Vec::with_capacity(self.value_bound());
            self.all_insts().filter(|&inst| stale.may_be_used_by(self, inst)).for_each(|user| users.push(user));
            users.into_iter().for_each(|user| self.settle_operands(user));
        }
    }

    /// The first half of `tidy`, which leaves the operands as they are.
    pub fn tidy_blocks(&mut self) {
        if !std::mem::take(&mut self.is_untidy) {
            return;
        }
        let mut layout = std::mem::take(&mut self.layout);
        layout.retain(|&block| {
            let data = &mut self.blocks[block];
            let is_kept = !data.is_removed;
            if is_kept && std::mem::take(&mut data.is_untidy) {
                self.tidy_block(block);
            }
            is_kept
        });
        self.layout = layout;
        self.settle_records();
    }

    #[inline]
    fn tidy_block(&mut self, block: Block) {
        let mut insts = std::mem::take(&mut self.blocks[block].insts);
        if self.has_records() {
            self.pass_records_on(&insts);
        }
        // Not `retain`: this has no branch on whether an instruction stays, which a processor cannot predict.
        let mut kept = 0;
        for position in 0..insts.len() {
            insts[kept] = insts[position];
            kept += usize::from(!self[insts[position]].op.is_gone());
        }
        insts.truncate(kept);
        self.blocks[block].insts = insts;
    }
}

#[test]
fn replacing_with_a_replaced_value_makes_no_chain() {
    let mut body = Body::new(&[Type::I32]);
    let block = body.add_block();
    let arg = Value::from_u32(0);
    let [first, second] = [(); 2].map(|()| body.append(block, Row::new(Opcode::Freeze, Type::I32, &[arg])));
    body.replace(first, arg);
    body.replace(second, first.value());
    assert_eq!(body[second].first(), arg);
}
