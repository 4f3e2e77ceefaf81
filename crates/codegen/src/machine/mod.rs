//! Machine IR: blocks of the machine's instructions. Selection makes it in SSA form, on virtual registers and with block
//! parameters. Allocation rewrites it to the machine's registers, with no parameters and no `Moves`.

mod frame;
mod print;
mod wrapping;

use std::ops::Range;

use phinery_x86::{self as x86, Cond, Reg};
use smallvec::SmallVec;

pub use frame::{FramePlan, STACK_ALIGN};

use crate::low::{self, Origin, Ty, Value};

/// What a move or an edge reads.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Source {
    Register(Reg),
    /// A leaf of the low IR.
    Constant(Value),
    Undefined,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Plain(x86::Inst),
    /// An x87 instruction whose one operand must be in memory. It names that as a register until it is allocated.
    Stacked(x86::Inst),
    /// Gives a virtual register its constant.
    Define(Reg),
    /// Some of the function's `moves`, all at once.
    Moves(Range<u32>),
    /// The destination is the second source if the condition holds, and else the first. For vector registers.
    Choose {
        cond: Cond,
        dst: Reg,
        src: [Reg; 2],
    },
    /// It runs only if the condition holds.
    Guarded(Cond, x86::Inst),
    /// One of the low IR's calls. An indirect one has its instruction, and assembly its part of the function's `operands`.
    Call {
        call: u32,
        target: Option<x86::Inst>,
        operands: Range<u32>,
    },
    Prologue,
    Epilogue,
    /// Stands for the exit of a block that has no instruction for it.
    Exit,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub kind: Kind,
    pub origin: Origin,
    /// A later instruction reads the flags that this one writes.
    pub keeps_flags: bool,
    /// Paths from several places in the source run it.
    pub is_shared: bool,
    /// It is a copy from another block.
    pub is_copy: bool,
    /// Those of the function's `notes` that hold just before it.
    pub notes: Range<u32>,
}

impl Inst {
    #[inline]
    pub fn new(kind: Kind, origin: Origin) -> Self {
        Self { kind, origin, keeps_flags: false, is_shared: false, is_copy: false, notes: 0..0 }
    }
}

/// What a block's last instruction does.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Exit {
    Jump,
    /// To the first successor if the condition holds.
    Branch(Cond),
    Table(u32),
    Indirect,
    /// The call returns to the first successor. It may have a landing pad, which is this block of the low IR.
    Invoke(Option<low::Block>),
    TailCall,
    Return,
    Unreachable,
}

#[derive(Clone, Debug)]
pub struct Edge {
    /// The index of a block.
    pub to: u32,
    pub frequency: f32,
    /// Some of the function's `arguments`.
    pub arguments: Range<u32>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub params: SmallVec<[Reg; 2]>,
    pub insts: Vec<Inst>,
    pub exit: Exit,
    pub succs: SmallVec<[Edge; 2]>,
    pub frequency: f32,
    pub innermost_loop: Option<u32>,
    /// It starts by reading the flags that its one predecessor has branched on.
    pub inherits_flags: bool,
    /// Whether the frame exists where it starts.
    pub is_framed: bool,
    /// How far the source has come where it starts.
    pub start: Origin,
}

#[derive(Clone, Copy, Debug)]
pub struct Virtual {
    pub ty: Ty,
    /// The leaf that it always holds, or `NONE`.
    pub constant: Value,
    /// The node whose result it is, or `NONE`.
    pub value: Value,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub blocks: Range<u32>,
    pub parent: Option<u32>,
    pub entry_frequency: f32,
}

pub struct Function {
    /// The entry is first.
    pub blocks: Vec<Block>,
    /// How many of them selection has made. The rest stand on edges.
    pub selected_blocks: u32,
    pub loops: Vec<Loop>,
    pub virtuals: Vec<Virtual>,
    pub moves: Vec<(Source, Reg)>,
    pub arguments: Vec<Source>,
    /// The operands of assembly: its inputs, and then its results.
    pub operands: Vec<Reg>,
    /// The bytes of each of the allocator's slots.
    pub spills: Vec<u8>,
    /// Where values are computed, if a debugger is to find them.
    pub notes: Vec<crate::debug::Note>,
    /// What it was made from, for the constants, the calls, the anchors and the tables.
    pub low: low::Function,
}

impl Function {
    #[inline]
    pub fn moves_in(&self, range: &Range<u32>) -> &[(Source, Reg)] {
        &self.moves[range.start as usize..range.end as usize]
    }

    #[inline]
    pub fn operands_in(&self, range: &Range<u32>) -> &[Reg] {
        &self.operands[range.start as usize..range.end as usize]
    }

    #[inline]
    pub fn arguments_of(&self, edge: &Edge) -> &[Source] {
        &self.arguments[edge.arguments.start as usize..edge.arguments.end as usize]
    }

    /// Is it a call that pushes a return address?
    #[inline]
    pub fn is_stack_call(&self, block: &Block, kind: &Kind) -> bool {
        let is_tail = || block.exit == Exit::TailCall && std::ptr::eq(kind, &block.insts[block.insts.len() - 1].kind);
        matches!(kind, Kind::Call { call, .. } if self.low.calls[*call as usize].uses_stack() && !is_tail())
    }
}

impl Block {
    /// Empties a block that nothing leads to.
    pub fn clear(&mut self) {
        self.succs.clear();
        self.exit = Exit::Unreachable;
        self.insts = vec![Inst::new(Kind::Exit, None.into())];
    }

    /// A block of these instructions that jumps on along `edge`.
    pub fn on_edge(mut insts: Vec<Inst>, edge: Edge) -> Self {
        insts.push(Inst::new(Kind::Exit, None.into()));
        Self {
            params: SmallVec::new(),
            insts,
            exit: Exit::Jump,
            frequency: edge.frequency,
            succs: smallvec::smallvec![edge],
            innermost_loop: None,
            inherits_flags: false,
            is_framed: false,
            start: None.into(),
        }
    }
}

impl Kind {
    /// The machine's instruction in it.
    #[inline]
    pub fn instruction(&self) -> Option<&x86::Inst> {
        match self {
            Self::Plain(inst) | Self::Stacked(inst) | Self::Guarded(_, inst) => Some(inst),
            Self::Call { target, .. } => target.as_ref(),
            _ => None,
        }
    }
}

/// The instruction that copies between two registers.
pub fn copy(dst: Reg, src: Reg, bytes: u8) -> x86::Inst {
    if dst.is_general() {
        x86::Inst::new(x86::Op::Mov, x86::Size::holding(bytes.into()).max(x86::Size::Dword), dst, &[src])
    } else {
        x86::Inst::new(x86::Op::Movaps, x86::Size::holding(bytes.into()).max(x86::Size::Xmm), dst, &[src])
    }
}

/// The instruction that loads some bytes into a register, and clears the rest of it.
pub fn load(dst: Reg, is_general: bool, size: x86::Size, address: x86::Address) -> x86::Inst {
    use x86::{Op, Size};
    let (op, size) = match size {
        Size::Byte => (Op::MovzxB, Size::Dword),
        Size::Word => (Op::MovzxW, Size::Dword),
        _ if is_general => (Op::Mov, size),
        Size::Dword => (Op::Movss, Size::Xmm),
        Size::Qword => (Op::Movsd, Size::Xmm),
        _ => (Op::Movups, size),
    };
    x86::Inst::new(op, size, dst, &[]).with_memory(address)
}

pub fn store(src: Reg, is_general: bool, size: x86::Size, address: x86::Address) -> x86::Inst {
    use x86::{Op, Size};
    let (op, size) = match size {
        _ if is_general => (Op::MovMr, size),
        Size::Dword => (Op::MovssMr, Size::Xmm),
        Size::Qword => (Op::MovsdMr, Size::Xmm),
        _ => (Op::MovupsMr, size),
    };
    x86::Inst::new(op, size, Reg::NONE, &[src]).with_memory(address)
}

/// The address of a place that has no register in it.
pub fn anchored(place: low::Place) -> x86::Address {
    x86::Address { anchor: place.anchor, ..x86::Address::at(Reg::NONE, place.displacement) }
}
