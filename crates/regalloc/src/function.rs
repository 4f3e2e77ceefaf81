//! What the allocator is told about a function, and the calls that tell it.
//!
//! Instruction `i` has two *points*: `2i`, where it reads, and `2i + 1`, where it writes. Moves go between instructions.
//! Each block starts with a label, which defines its parameters, and ends with a terminator, which defines no value.

use std::ops::{Range, RangeInclusive};

use crate::liveness::Segment;

pub(crate) type Point = u32;
pub(crate) const NONE: u32 = u32::MAX;

/// What a move costs on an edge that needs a block for it, with a share of that block's jump. Elsewhere it costs 1.
const CRITICAL_MOVE_COST: f32 = 1.5;

/// A bank of sixteen registers. Register `n` of the second has the index `16 + n`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Class {
    General,
    Vector,
}

impl Class {
    #[inline]
    pub(crate) const fn first(self) -> u8 {
        16 * self as u8
    }

    /// The part of a set of all 32 registers that is of this class.
    #[inline]
    pub(crate) const fn part_of(self, registers: u32) -> u16 {
        (registers >> self.first()) as u16
    }
}

/// The registers, as sets by index.
pub struct Machine {
    pub allocatable: u32,
    /// Those that the function must save if it uses them.
    pub callee_saved: u32,
    /// What saving and restoring one of them costs, in the unit of the blocks' frequencies.
    pub save_cost: f32,
    /// For each class, the numbers of its registers, from the best to the worst.
    pub order: [[u8; 16]; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Var {
    /// A value, which has one definition.
    Value(u32),
    /// A register that an instruction names. It is live from its definition, or the block's start, to its last use there.
    Register(u8),
    /// A constant, which only moves and edges may read. What its number means is up to the caller.
    Constant(u32),
    /// An input of a move or of an edge that may be anything.
    Undefined,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    Use,
    /// A use that no result of the instruction may overwrite.
    LateUse,
    Def,
    /// A definition that may overwrite no input of the instruction.
    EarlyDef,
}

impl Role {
    #[inline]
    pub(crate) fn is_def(self) -> bool {
        matches!(self, Self::Def | Self::EarlyDef)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Constraint {
    Register,
    /// Or in memory, where the instruction would access this many bytes. Only one operand of an instruction gets that.
    Foldable(u8),
    /// The same, for a definition that must then be in the very slot of the operand before it.
    InPlace(u8),
    Memory,
    Anywhere,
}

/// Where a value is when it has no register.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Home {
    Slot,
    /// It is this constant, and can be computed again.
    Constant(u32),
    /// The same, for a constant that is in memory already.
    InMemory(u32),
}

/// What it costs if two operands are in different registers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Tie {
    /// A move.
    Copy,
    /// A move, unless the destination shares the register of the other operand that it is tied to.
    Commutative,
    /// Only a longer encoding.
    Slight,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct OperandId(pub(crate) u32);

impl OperandId {
    /// Operands are numbered in the order in which they were added.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ValueData {
    pub class: Class,
    pub bytes: u8,
    pub home: Home,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub var: Var,
    pub point: Point,
    pub role: Role,
    pub constraint: Constraint,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct InstData {
    pub first_operand: u32,
    pub block: u32,
    pub clobbers: u32,
    /// Its operands are pairs of a source and a destination, and the allocator replaces it.
    pub is_moves: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct BlockData {
    pub insts: Range<u32>,
    pub out_edges: Range<u32>,
    pub frequency: f32,
    pub innermost_loop: u32,
    pub forbidden: u32,
}

impl BlockData {
    #[inline]
    pub fn start(&self) -> Point {
        2 * self.insts.start
    }

    #[inline]
    pub fn end(&self) -> Point {
        2 * self.insts.end
    }

    #[inline]
    pub fn points(&self) -> Segment {
        Segment { start: self.start(), end: self.end() }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct EdgeData {
    pub from: u32,
    pub to: u32,
    pub frequency: f32,
    /// The arguments are the next operands, one for each parameter of the target.
    pub first_argument: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct LoopData {
    pub blocks: Range<u32>,
    pub parent: u32,
    pub entry_frequency: f32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct TieData {
    pub destination: u32,
    pub source: u32,
    pub kind: Tie,
}

/// Blocks come in an order in which definitions precede their uses, and the blocks of a loop stand together.
#[derive(Default)]
pub struct Function {
    pub(crate) values: Vec<ValueData>,
    pub(crate) operands: Vec<Operand>,
    pub(crate) insts: Vec<InstData>,
    pub(crate) blocks: Vec<BlockData>,
    pub(crate) edges: Vec<EdgeData>,
    pub(crate) loops: Vec<LoopData>,
    pub(crate) ties: Vec<TieData>,
    /// The edges, grouped by their targets, and where each group starts.
    in_edges: Vec<u32>,
    in_edge_starts: Vec<u32>,
    /// No two values share a slot, so that a value outlives its last use. A second return of `setjmp` needs that.
    pub keeps_slots_apart: bool,
    /// For each constant, whether an instruction can store it without a register.
    pub storable_constants: Vec<bool>,
}

impl Function {
    pub fn with_capacity(values: usize, insts: usize) -> Self {
        Self {
            values: Vec::with_capacity(values),
            operands: Vec::with_capacity(2 * insts),
            insts: Vec::with_capacity(insts),
            ..Self::default()
        }
    }

    /// Adds a value of which a move copies `bytes` bytes. Values are numbered from zero.
    #[inline]
    pub fn add_value(&mut self, class: Class, bytes: u8, home: Home) {
        self.values.push(ValueData { class, bytes, home });
    }

    /// Adds a loop, after its parent. Loops are numbered from zero.
    pub fn add_loop(&mut self, blocks: Range<u32>, parent: Option<u32>, entry_frequency: f32) {
        self.loops.push(LoopData { blocks, parent: parent.unwrap_or(NONE), entry_frequency });
    }

    /// Starts a block, in which no value may be in a `forbidden` register, and adds its label.
    pub fn add_block(&mut self, frequency: f32, innermost_loop: Option<u32>, forbidden: u32) {
        let insts = self.insts.len() as u32;
        let edges = self.edges.len() as u32;
        let innermost_loop = innermost_loop.unwrap_or(NONE);
        self.blocks.push(BlockData {
            insts: insts..insts,
            out_edges: edges..edges,
            frequency,
            innermost_loop,
            forbidden,
        });
        self.add_inst(0);
    }

    /// Adds a parameter to the block that has just been started.
    pub fn add_parameter(&mut self, value: u32) {
        self.add_operand(Var::Value(value), Role::EarlyDef, Constraint::Anywhere);
    }

    /// Adds an instruction that overwrites the registers in `clobbers`. Instructions and labels are numbered from zero.
    #[inline]
    pub fn add_inst(&mut self, clobbers: u32) {
        let block = self.blocks.len() - 1;
        self.insts.push(InstData {
            first_operand: self.operands.len() as u32,
            block: block as u32,
            clobbers,
            is_moves: false,
        });
        self.blocks[block].insts.end += 1;
    }

    /// Adds an operand to the last instruction.
    #[inline]
    pub fn add_operand(&mut self, var: Var, role: Role, constraint: Constraint) -> OperandId {
        let point = 2 * (self.insts.len() as u32 - 1) + u32::from(matches!(role, Role::LateUse | Role::Def));
        self.operands.push(Operand { var, point, role, constraint });
        OperandId(self.operands.len() as u32 - 1)
    }

    /// Adds an instruction that makes all these moves, from the first of a pair to the second, at once.
    pub fn add_moves(&mut self, moves: impl IntoIterator<Item = (Var, Var)>) {
        self.add_inst(0);
        let last = self.insts.len() - 1;
        self.insts[last].is_moves = true;
        for (from, to) in moves {
            let source = self.add_operand(from, Role::Use, Constraint::Anywhere);
            let destination = self.add_operand(to, Role::Def, Constraint::Anywhere);
            self.tie(destination, source, Tie::Copy);
        }
    }

    /// Says that two operands of one instruction had better share a register.
    #[inline]
    pub fn tie(&mut self, destination: OperandId, source: OperandId, kind: Tie) {
        self.ties.push(TieData { destination: destination.0, source: source.0, kind });
    }

    /// Adds an edge out of the current block, after its terminator's operands. Edges are numbered from zero.
    pub fn add_edge(&mut self, to: u32, frequency: f32, arguments: impl IntoIterator<Item = Var>) {
        let from = self.blocks.len() - 1;
        self.blocks[from].out_edges.end += 1;
        self.edges.push(EdgeData { from: from as u32, to, frequency, first_argument: self.operands.len() as u32 });
        for argument in arguments {
            self.add_operand(argument, Role::LateUse, Constraint::Anywhere);
        }
    }

    /// The index of an instruction's first operand.
    #[inline]
    pub fn first_operand(&self, inst: u32) -> usize {
        self.insts[inst as usize].first_operand as usize
    }

    /// The values that an instruction defines, each with the number of its operand.
    pub fn definitions(&self, inst: u32) -> impl Iterator<Item = (u32, usize)> {
        self.operands_of(inst).filter_map(|index| match &self.operands[index] {
            Operand { var: Var::Value(value), role, .. } if role.is_def() => Some((*value, index)),
            _ => None,
        })
    }

    /// Ends the description, and groups the edges by their targets with a counting sort.
    pub fn finish(&mut self) {
        let mut starts = vec![0; self.blocks.len() + 1];
        self.edges.iter().for_each(|edge| starts[edge.to as usize] += 1);
        for block in 1..starts.len() {
            starts[block] += starts[block - 1];
        }
        self.in_edges = vec![0; self.edges.len()];
        for (index, edge) in self.edges.iter().enumerate().rev() {
            starts[edge.to as usize] -= 1;
            self.in_edges[starts[edge.to as usize] as usize] = index as u32;
        }
        self.in_edge_starts = starts;
    }

    #[inline]
    pub(crate) fn in_edges(&self, block: u32) -> &[u32] {
        let block = block as usize;
        &self.in_edges[self.in_edge_starts[block] as usize..self.in_edge_starts[block + 1] as usize]
    }

    #[inline]
    pub(crate) fn operands_of(&self, inst: u32) -> Range<usize> {
        let end = self.insts.get(inst as usize + 1).map_or(self.operands.len(), |next| next.first_operand as usize);
        self.insts[inst as usize].first_operand as usize..end
    }

    #[inline]
    pub(crate) fn parameters(&self, block: u32) -> Range<usize> {
        self.operands_of(self.blocks[block as usize].insts.start)
    }

    /// The operands of an edge's arguments, each with that of its parameter.
    #[inline]
    pub(crate) fn passings(&self, edge: &EdgeData) -> impl Iterator<Item = (usize, usize)> + use<> {
        (edge.first_argument as usize..).zip(self.parameters(edge.to))
    }

    #[inline]
    pub(crate) fn block_at(&self, point: Point) -> u32 {
        self.insts[point as usize / 2].block
    }

    /// The blocks that have some point of a segment.
    #[inline]
    pub(crate) fn blocks_of(&self, segment: Segment) -> RangeInclusive<u32> {
        self.block_at(segment.start)..=self.block_at(segment.end - 1)
    }

    #[inline]
    pub(crate) fn block(&self, block: u32) -> &BlockData {
        &self.blocks[block as usize]
    }

    #[inline]
    pub(crate) fn frequency_at(&self, point: Point) -> f32 {
        self.block(self.block_at(point)).frequency
    }

    pub(crate) fn end(&self) -> Point {
        2 * self.insts.len() as u32
    }

    /// Would a move on this edge need a block of its own?
    #[inline]
    pub(crate) fn is_critical(&self, edge: &EdgeData) -> bool {
        self.block(edge.from).out_edges.len() > 1 && self.in_edges(edge.to).len() > 1
    }

    #[inline]
    pub(crate) fn move_cost(&self, edge: &EdgeData) -> f32 {
        edge.frequency * if self.is_critical(edge) { CRITICAL_MOVE_COST } else { 1.0 }
    }
}
