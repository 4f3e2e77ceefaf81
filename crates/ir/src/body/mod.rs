//! A function's body: an array of rows, and blocks that list the rows that are instructions.
//!
//! There are no use lists. Replacing an instruction turns its row into a `Forward`, removing one turns it into
//! `Removed`, and both stay in their block's list. A pass that reads operands after it has replaced something
//! calls [`Body::resolve`], and ends with [`Body::tidy`], so that between passes neither kind is left in sight.

mod column;
mod compact;
mod debug;
mod edges;
mod edit;
mod leaves;
mod operands;
mod prefetch;
mod twins;
mod value_set;

use std::ops::{Index, IndexMut};

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use hashbrown::HashTable;
use smallvec::SmallVec;

pub use debug::{AssignmentLink, DebugKind, DebugOperand, DebugRecord};
pub use edges::Edge;
pub use value_set::ValueSet;

use self::column::Column;
use crate::row::PoolRange;
use crate::{Attachments, Context, GlobalId, Inst, Md, Opcode, Row, Symbol, Type, Value};

/// A basic block. It is not a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "block");

/// Where a name starts in the body's store of names.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Name(u32);
entity_impl!(Name, "name");

#[derive(Clone, Default)]
struct BlockData {
    /// Phis first, the terminator last.
    insts: Vec<Inst>,
    preds: SmallVec<[Edge; 2]>,
    succs: SmallVec<[Block; 4]>,
    /// For each successor, where the edge stands among that block's `preds`.
    pred_indices: SmallVec<[u32; 4]>,
    name: PackedOption<Name>,
    address_label: PackedOption<Symbol>,
    loop_id: PackedOption<Md>,
    is_removed: bool,
    /// Whether `insts` may list something that is gone.
    is_untidy: bool,
}

#[derive(Clone, Default)]
pub struct Body {
    rows: Vec<Row>,
    homes: Column<PackedOption<Block>>,
    attachments: Column<Attachments>,
    locations: Column<PackedOption<Md>>,
    value_names: Column<PackedOption<Name>>,
    /// The last of the debug records that stand before an instruction. They form a ring.
    last_records: Column<PackedOption<debug::RecordId>>,
    pool: Vec<Value>,
    leaves: HashTable<Value>,
    blocks: PrimaryMap<Block, BlockData>,
    layout: Vec<Block>,
    /// Each name is its length in four bytes, then its text.
    names: Vec<u8>,
    records: PrimaryMap<debug::RecordId, debug::RecordNode>,
    arg_count: u32,
    cfg_version: u64,
    has_wrappers: bool,
    /// Whether there may be something for `tidy` to do.
    is_untidy: bool,
    /// Whether that may include operands.
    has_stale_uses: bool,
}

impl<V: Into<Value>> Index<V> for Body {
    type Output = Row;

    #[inline]
    fn index(&self, value: V) -> &Row {
        &self.rows[value.into().index()]
    }
}

impl IndexMut<Inst> for Body {
    #[inline]
    fn index_mut(&mut self, inst: Inst) -> &mut Row {
        &mut self.rows[inst.index()]
    }
}

impl Body {
    /// A body with these arguments and no block yet.
    pub fn new(params: &[Type]) -> Self {
        Self::with_capacity(params, 0)
    }

    /// The same, with room for about `values` rows.
    pub fn with_capacity(params: &[Type], values: usize) -> Self {
        let mut body = Self { arg_count: params.len() as u32, cfg_version: edges::fresh_version(), ..Self::default() };
        body.reserve_values(values.max(params.len()));
        for (position, &ty) in params.iter().enumerate() {
            body.push_row(Row::leaf(Opcode::Arg, ty, position as u32));
        }
        body
    }

    pub fn reserve_values(&mut self, more: usize) {
        self.rows.reserve(more);
    }

    pub fn reserve_blocks(&mut self, more: usize) {
        self.blocks.reserve_exact(more);
        self.layout.reserve_exact(more);
    }

    /// Gives back the room for values and blocks that were expected and did not come.
    pub fn shrink(&mut self) {
        // Without any room to spare, the first new value would have every column copied and doubled.
        let room = self.rows.len() + self.rows.len() / 8;
        self.rows.shrink_to(room);
        self.blocks.shrink_to_fit();
        self.homes.shrink_to(room);
        self.attachments.shrink_to(room);
        self.locations.shrink_to(room);
        self.value_names.shrink_to(room);
        self.last_records.shrink_to(room);
    }

    #[inline]
    fn push_row(&mut self, row: Row) -> Value {
        let value = Value::new(self.rows.len());
        self.rows.push(row);
        value
    }

    #[inline]
    fn set_home(&mut self, inst: Inst, block: Block) {
        self.homes.set(inst, block.into(), self.rows.capacity());
    }

    /// Every value's index is below this. It differs with debug info, so it may size a table but never steer a pass.
    #[inline]
    pub fn value_bound(&self) -> usize {
        self.rows.len()
    }

    /// Every block's index is below this.
    #[inline]
    pub fn block_bound(&self) -> usize {
        self.blocks.len()
    }

    pub fn args(&self) -> impl ExactSizeIterator<Item = Value> + Clone + use<> {
        (0..self.arg_count).map(Value::from_u32)
    }

    pub fn arg(&self, position: usize) -> Value {
        assert!(position < self.arg_count as usize);
        Value::new(position)
    }

    #[inline]
    pub fn ty(&self, value: impl Into<Value>) -> Type {
        self[value].ty
    }

    #[inline]
    pub fn op(&self, value: impl Into<Value>) -> Opcode {
        self[value].op
    }

    /// The instruction that defines `value`, unless it is a leaf.
    #[inline]
    pub fn as_inst(&self, value: Value) -> Option<Inst> {
        (!self[value].op.is_leaf()).then_some(Inst(value.as_u32()))
    }

    #[inline]
    pub fn operands(&self, inst: Inst) -> &[Value] {
        self.operands_of(&self[inst])
    }

    /// The operands of a row of this body, or of one that `with_operands` made.
    #[inline]
    pub fn operands_of<'a>(&'a self, row: &'a Row) -> &'a [Value] {
        row.inline_operands().unwrap_or_else(|| {
            let range = row.pool_range();
            &self.pool[range.start..range.start + range.len]
        })
    }

    #[inline]
    pub fn operands_mut(&mut self, inst: Inst) -> &mut [Value] {
        let row = &mut self.rows[inst.index()];
        let range = row.pool_range();
        row.inline_operands_mut().unwrap_or_else(|| &mut self.pool[range.start..range.start + range.len])
    }

    /// `row` with these operands. If they go to the pool, the result may become only one instruction.
    #[inline]
    pub fn with_operands(&mut self, mut row: Row, operands: &[Value]) -> Row {
        if operands.len() <= Row::INLINE_OPERANDS {
            row.set_inline_operands(operands);
        } else {
            row.set_pool_range(PoolRange { start: self.pool.len(), len: operands.len(), capacity: operands.len() });
            self.pool.extend_from_slice(operands);
        }
        row
    }

    #[inline]
    pub fn callee(&self, call: Inst) -> Value {
        debug_assert!(self[call].op.is_call());
        self.operands(call)[0]
    }

    #[inline]
    pub fn direct_callee(&self, call: Inst) -> Option<GlobalId> {
        self[self.callee(call)].as_global()
    }

    /// A call's arguments, without the operands of its bundles.
    #[inline]
    pub fn call_args(&self, cx: &Context, call: Inst) -> &[Value] {
        let operands = self.operands(call);
        &operands[1..operands.len() - cx.call_site(self[call].call_site()).bundle_operand_count()]
    }

    #[inline]
    pub fn entry(&self) -> Block {
        self.layout[0]
    }

    /// The blocks in the order in which they are written. Until `tidy`, removed ones are still listed.
    #[inline]
    pub fn blocks(&self) -> &[Block] {
        &self.layout
    }

    #[inline]
    pub fn is_removed(&self, block: Block) -> bool {
        self.blocks[block].is_removed
    }

    /// A block's instructions. Until `tidy`, replaced and removed ones are still listed.
    #[inline]
    pub fn insts(&self, block: Block) -> &[Inst] {
        &self.blocks[block].insts
    }

    /// Every instruction, block by block.
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> {
        self.layout.iter().flat_map(|&block| self.insts(block).iter().copied())
    }

    pub fn inst_count(&self) -> usize {
        self.layout.iter().map(|&block| self.insts(block).len()).sum()
    }

    /// How many entries of the block's list come before its first instruction that is not a phi.
    #[inline]
    pub fn phi_prefix(&self, block: Block) -> usize {
        let insts = self.insts(block);
        let is_other = |&inst: &Inst| !matches!(self[inst].op, Opcode::Phi | Opcode::Forward | Opcode::Removed);
        insts.iter().position(is_other).unwrap_or(insts.len())
    }

    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        let live = self.insts(block).iter().copied().filter(|&inst| !self[inst].op.is_gone());
        live.take_while(|&inst| self[inst].op == Opcode::Phi)
    }

    /// The first instruction that is not a phi.
    pub fn leader(&self, block: Block) -> Inst {
        self.insts(block)[self.phi_prefix(block)]
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        *self.insts(block).last().expect("a finished block")
    }

    #[inline]
    pub fn block_of(&self, inst: Inst) -> Block {
        self.homes.get(inst).expect("a placed instruction")
    }

    /// The block that defines `value`, unless it is a leaf or not yet placed.
    #[inline]
    pub fn home(&self, value: Value) -> Option<Block> {
        self.homes.get(value).expand()
    }

    /// What now stands for `value`.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while self[value].op == Opcode::Forward {
            value = self[value].first();
        }
        value
    }

    #[inline]
    pub fn location(&self, inst: Inst) -> Option<Md> {
        self.locations.get(inst).expand()
    }

    #[inline]
    pub fn set_location(&mut self, inst: Inst, location: Option<Md>) {
        self.locations.set(inst, location.into(), self.rows.capacity());
    }

    /// The instruction's metadata other than its location.
    #[inline]
    pub fn attachments(&self, inst: Inst) -> Attachments {
        self.attachments.get(inst)
    }

    #[inline]
    pub fn set_attachments(&mut self, inst: Inst, attachments: Attachments) {
        self.attachments.set(inst, attachments, self.rows.capacity());
    }

    /// An argument's or an instruction's name. Names need not be unique: the writers make them so.
    #[inline]
    pub fn name(&self, value: impl Into<Value>) -> Option<&[u8]> {
        self.value_names.get(value).map(|name| self.name_text(name))
    }

    /// Names a value, or takes its name away if `name` is empty.
    pub fn set_name(&mut self, value: impl Into<Value>, name: &[u8]) {
        let name = self.store_name(name);
        self.value_names.set(value, name, self.rows.capacity());
    }

    /// Gives `to` the name of `from`, if that has one.
    pub fn copy_name(&mut self, from: impl Into<Value>, to: impl Into<Value>) {
        if let Some(name) = self.value_names.get(from).expand() {
            self.value_names.set(to, name.into(), self.rows.capacity());
        }
    }

    pub fn block_name(&self, block: Block) -> Option<&[u8]> {
        self.blocks[block].name.map(|name| self.name_text(name))
    }

    pub fn set_block_name(&mut self, block: Block, name: &[u8]) {
        self.blocks[block].name = self.store_name(name);
    }

    /// What `blockaddress` constants call this block, if any does.
    #[inline]
    pub fn address_label(&self, block: Block) -> Option<Symbol> {
        self.blocks[block].address_label.expand()
    }

    pub fn set_address_label(&mut self, block: Block, label: Option<Symbol>) {
        self.blocks[block].address_label = label.into();
    }

    /// The `!llvm.loop` of the loop that this block heads. Only the optimizer keeps it here, and only while it works on
    /// the body: at all other times it is on the loop's latches.
    #[inline]
    pub fn loop_id(&self, header: Block) -> Option<Md> {
        self.blocks[header].loop_id.expand()
    }

    #[inline]
    pub fn set_loop_id(&mut self, header: Block, id: Option<Md>) {
        self.blocks[header].loop_id = id.into();
    }

    fn name_text(&self, name: Name) -> &[u8] {
        let (len, rest) = self.names[name.index()..].split_first_chunk().expect("a stored name");
        &rest[..u32::from_le_bytes(*len) as usize]
    }

    fn store_name(&mut self, text: &[u8]) -> PackedOption<Name> {
        if text.is_empty() {
            return None.into();
        }
        let name = Name::new(self.names.len());
        self.names.extend_from_slice(&(text.len() as u32).to_le_bytes());
        self.names.extend_from_slice(text);
        name.into()
    }
}
