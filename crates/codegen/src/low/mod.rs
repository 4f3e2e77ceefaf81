//! Low IR: SSA with block parameters, in which every value fits a register.
//!
//! An integer value is a whole 64-bit register. An operation of type `I32` reads the low halves and clears the high one, as
//! the machine does. So truncation is no operation, zero extension is an `and`, and either vanishes where the bits are
//! known. Integer arithmetic, conditions and addresses are generic, because selection combines them. Everything else is
//! already a machine instruction.

mod bits;
mod build;
mod known;
mod node;
mod print;

use std::ops::{Index, IndexMut, Range};

use cranelift_entity::entity_impl;
use phinery_analysis::graph::Graph;
use phinery_x86::{Anchor, Reg, RegSet};
use smallvec::SmallVec;

pub use bits::{above, of_bytes, signed};
pub use build::Builder;
use known::known_zeros;
pub use node::{Access, CONDITION_ZEROS, Mobility, Node, Op, Place, Segment, Ty, Value};

use crate::anchor::Anchors;
use crate::assembly::Statement;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "b");

/// How likely an edge is, beside the other edges of its block.
#[derive(Clone, Copy, Debug)]
pub enum Weight {
    /// From a profile or a hint.
    Stated(f32),
    /// From the look of the condition. Loops and cold code correct it.
    Guessed(f32),
}

impl Weight {
    pub fn amount(self) -> f32 {
        let (Self::Stated(amount) | Self::Guessed(amount)) = self;
        amount
    }

    /// Another amount, from the same kind of evidence.
    pub fn with(self, amount: f32) -> Self {
        if let Self::Stated(_) = self { Self::Stated(amount) } else { Self::Guessed(amount) }
    }
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub to: Block,
    pub args: Range<u32>,
    pub weight: Weight,
}

/// How often a block runs, by its own evidence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Debug)]
pub enum Heat {
    /// It unwinds, or never comes back.
    Exceptional,
    Cold,
    #[default]
    Ordinary,
}

#[derive(Clone, Default)]
pub struct BlockData {
    pub params: SmallVec<[Value; 2]>,
    /// Values that arrive in named registers: arguments, an exception, or the results of an `Invoke`.
    pub arrivals: SmallVec<[(Value, Reg); 1]>,
    /// The terminator is last.
    pub nodes: Vec<Value>,
    pub succs: SmallVec<[Edge; 2]>,
    pub preds: SmallVec<[Block; 2]>,
    pub heat: Heat,
    /// How far the source has come where it starts.
    pub start: Origin,
}

/// What a `Call`, an `Invoke`, a `TailCall` or a `Return` runs.
#[derive(Clone, Debug)]
pub enum Callee {
    Direct(Anchor),
    /// The last operand.
    Indirect,
    /// An instruction whose operands are all in named registers.
    Instruction(phinery_x86::Inst),
    /// `__tls_get_addr`, in the sequence that linkers recognize.
    ThreadLocal(Anchor),
    /// Stores where to resume in the buffer at `rdi`, and gives 0; resuming there gives 1.
    SetJump,
    /// Jumps through the buffer at `rdi`.
    LongJump,
    Assembly(Box<Statement>),
    Caller,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub callee: Callee,
    /// The register of each operand but an indirect callee. Assembly may leave it to the allocator, with `NONE`.
    pub args: SmallVec<[Reg; 6]>,
    /// The same for the results, which are the nodes that follow it.
    pub results: SmallVec<[Reg; 2]>,
    pub clobbers: RegSet,
    /// Whether an operand has 256 bits.
    pub has_wide_operand: bool,
    pub returns_twice: bool,
    /// An indirect call that need not land on `endbr64`.
    pub is_untracked: bool,
    /// After an instruction, this condition goes to its last result.
    pub flag_result: Option<phinery_x86::Cond>,
}

impl Call {
    pub fn new(callee: Callee, clobbers: RegSet) -> Self {
        Self {
            callee,
            args: SmallVec::new(),
            results: SmallVec::new(),
            clobbers,
            has_wide_operand: false,
            returns_twice: false,
            is_untracked: false,
            flag_result: None,
        }
    }

    /// Does it push a return address, and need an aligned stack?
    pub fn uses_stack(&self) -> bool {
        match &self.callee {
            Callee::Direct(_) | Callee::Indirect | Callee::ThreadLocal(_) | Callee::SetJump => true,
            Callee::Assembly(statement) => statement.uses_stack,
            _ => false,
        }
    }

    /// Is it assembly with an operand in one of the frame's slots?
    pub fn names_slot(&self) -> bool {
        matches!(&self.callee, Callee::Assembly(statement) if statement.names_slot())
    }
}

/// How near the stack protector's guard a slot lies, so that an overflow reaches the guard before anything else.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Danger {
    Guard,
    LargeArray,
    SmallArray,
    Escapes,
    None,
}

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub size: u64,
    pub align: u64,
    pub danger: Danger,
}

/// What the body asks of its frame.
#[derive(Clone, Default, Debug)]
pub struct FrameNeeds {
    pub slots: Vec<Slot>,
    /// The bytes that its own arguments take on the stack.
    pub incoming_size: u64,
    pub outgoing_size: u64,
    pub outgoing_align: u64,
    pub has_dynamic_size: bool,
    pub needs_frame_pointer: bool,
    pub returns_twice: bool,
    /// Registers that count as overwritten, so that the prologue saves them.
    pub forced_saves: RegSet,
    /// The registers that hold the result.
    pub result_registers: RegSet,
}

/// What a landing pad does, for the exception table.
#[derive(Clone, Default, Debug)]
pub struct Handler {
    /// In the order in which the personality tries them. A positive one is a type, and a negative one a filter.
    pub actions: Vec<i32>,
    pub is_cleanup: bool,
}

/// The types and filters that a function's landing pads name.
#[derive(Clone, Default, Debug)]
pub struct Handlers {
    /// Type `n` is at index `n - 1`. `None` catches everything.
    pub types: Vec<Option<phinery_ir::GlobalId>>,
    /// Lists of types, each ended by zero.
    pub filters: Vec<u32>,
    pub pads: rustc_hash::FxHashMap<Block, Handler>,
}

#[derive(Default)]
pub struct Function {
    pub nodes: Vec<Node>,
    /// For each value, the bits of its register that are known to be zero.
    pub zeros: Vec<u64>,
    /// For each value, its block. Leaves have none.
    pub homes: Vec<Option<Block>>,
    /// For each value, the instruction that it was made for.
    pub origins: Vec<Origin>,
    /// For each of the source's values, what it has become.
    pub sources: Vec<Value>,
    /// The entry is first.
    pub blocks: Vec<BlockData>,
    /// The operands of calls and tuples, and the arguments of edges.
    pub lists: Vec<Value>,
    pub calls: Vec<Call>,
    /// Each entry is the number of a successor of the block that jumps through the table.
    pub jump_tables: Vec<Vec<u32>>,
    pub anchors: Anchors,
    pub frame: FrameNeeds,
    pub handlers: Handlers,
    /// The label of each successor of the `IndirectJump`.
    pub labels: Vec<phinery_ir::Symbol>,
    pub forbidden_calls: Vec<ForbiddenCall>,
    /// Some call is `nomerge`.
    pub keeps_calls_apart: bool,
}

/// A call to a function that C's `error` or `warning` attribute marks.
#[derive(Clone, Debug)]
pub struct ForbiddenCall {
    pub call: phinery_ir::Inst,
    pub callee: phinery_ir::GlobalId,
    pub text: Box<[u8]>,
    pub is_error: bool,
}

pub type Origin = cranelift_entity::packed_option::PackedOption<phinery_ir::Inst>;

impl Index<Value> for Function {
    type Output = Node;

    #[inline]
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }
}

impl IndexMut<Value> for Function {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Node {
        &mut self.nodes[value.index()]
    }
}

impl Index<Block> for Function {
    type Output = BlockData;

    #[inline]
    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block.0 as usize]
    }
}

impl IndexMut<Block> for Function {
    #[inline]
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block.0 as usize]
    }
}

impl Block {
    pub const ENTRY: Self = Self(0);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Function {
    #[inline]
    pub fn list(&self, range: &Range<u32>) -> &[Value] {
        &self.lists[range.start as usize..range.end as usize]
    }

    /// A node's operands. Some may be `Value::NONE`.
    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        let node = &self[value];
        node.list().map_or(&node.args, |range| self.list(&range))
    }

    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        (self[value].op == Op::Const && self[value].ty.is_integer()).then_some(self[value].imm as u64)
    }

    /// In either class of register. A vector's other constant is all ones, which a `bitcast` can make a float.
    #[inline]
    pub fn is_zero(&self, value: Value) -> bool {
        self[value].op == Op::Const && self[value].imm == 0
    }

    #[inline]
    pub fn is_undefined(&self, value: Value) -> bool {
        self[value].op == Op::Undefined
    }

    /// The count of a shift of `bits` bits, without the mask that the machine applies anyway.
    pub fn shift_count(&self, count: Value, bits: u32) -> Value {
        let node = &self[count];
        let keeps_low_bits =
            node.op == Op::And && self.constant(node.args[1]).is_some_and(|mask| !mask & u64::from(bits - 1) == 0);
        if keeps_low_bits { node.args[0] } else { count }
    }

    pub fn call(&self, value: Value) -> &Call {
        &self.calls[self[value].imm as usize]
    }

    /// Adds a node that is in no block's list.
    #[inline]
    pub fn add_node(&mut self, node: Node, home: Option<Block>, origin: Origin) -> Value {
        self.zeros.push(known_zeros(self, &node));
        self.nodes.push(node);
        self.homes.push(home);
        self.origins.push(origin);
        Value::from_index(self.nodes.len() - 1)
    }
}

impl Graph for Function {
    type Node = Block;

    fn node_count(&self) -> usize {
        self.blocks.len()
    }

    fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self[block].succs.iter().map(|edge| edge.to)
    }

    fn predecessors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self[block].preds.iter().copied()
    }
}
