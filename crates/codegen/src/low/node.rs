//! The operations of low IR.

use std::fmt;
use std::ops::Range;

use phinery_x86::{self as x86, Anchor, Cond, Prefixes, Size};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);

impl Value {
    /// An operand that is absent. It is every function's first node, so it can be looked at like any other.
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    /// One result of a node that has several.
    #[inline]
    pub fn result(self, number: usize) -> Self {
        Self(self.0 + 1 + number as u32)
    }

    /// The results of a node that has `count`.
    #[inline]
    pub fn results(self, count: usize) -> impl Iterator<Item = Self> {
        (0..count).map(move |number| self.result(number))
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// The register that a value needs, and how much of it matters. Any value may be the operand of any operation on its
/// class of register.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Ty {
    Void,
    I32,
    I64,
    F32,
    F64,
    V128,
    V256,
}

impl Ty {
    #[inline]
    pub const fn of_width(bits: u32) -> Self {
        if bits <= 32 { Self::I32 } else { Self::I64 }
    }

    #[inline]
    pub const fn of_size(size: Size) -> Self {
        match size {
            Size::Qword => Self::I64,
            Size::Xmm => Self::V128,
            Size::Ymm => Self::V256,
            _ => Self::I32,
        }
    }

    #[inline]
    pub const fn size(self) -> Size {
        match self {
            Self::Void | Self::I32 | Self::F32 => Size::Dword,
            Self::I64 | Self::F64 => Size::Qword,
            Self::V128 => Size::Xmm,
            Self::V256 => Size::Ymm,
        }
    }

    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    /// The bits that an integer operation of this type computes.
    #[inline]
    pub const fn mask(self) -> u64 {
        if matches!(self, Self::I32) { u32::MAX as u64 } else { u64::MAX }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub enum Segment {
    #[default]
    None,
    Fs,
    Gs,
}

impl Segment {
    pub fn prefix(self) -> Prefixes {
        match self {
            Self::None => Prefixes::empty(),
            Self::Fs => Prefixes::FS,
            Self::Gs => Prefixes::GS,
        }
    }
}

/// How much a node accesses, and what is known of the address.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Access {
    pub size: Size,
    pub is_aligned: bool,
}

/// `segment:[base + index * scale + displacement + anchor]`
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Place {
    pub base: Value,
    pub index: Value,
    pub scale: Size,
    pub displacement: i32,
    pub anchor: Anchor,
    pub segment: Segment,
}

impl Place {
    pub fn at(base: Value) -> Self {
        Self {
            base,
            index: Value::NONE,
            scale: Size::Byte,
            displacement: 0,
            anchor: Anchor::NONE,
            segment: Segment::None,
        }
    }

    pub fn anchored(anchor: Anchor) -> Self {
        Self { anchor, ..Self::at(Value::NONE) }
    }

    /// A place a little further on, within one value.
    pub fn plus(self, bytes: u64) -> Self {
        Self { displacement: self.displacement + bytes as i32, ..self }
    }
}

/// The bits of a condition that are zero.
pub const CONDITION_ZEROS: u64 = 0xfe;

/// A *condition* is 0 or 1 in its low byte, with anything above. Selection tests it anew wherever flags are needed.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Op {
    /// `Value::NONE`, and what has been replaced.
    Absent,
    /// The register's bits. A vector's are all clear or all set.
    Const,
    Undefined,
    /// The address of a place that has only an anchor and a displacement.
    Address,
    /// What such a place holds, and always will.
    Fetch(Size),
    /// Values that stand for one of the source's. Only lowering sees them.
    Tuple,
    /// A block's parameter, or what arrives in a register.
    Param,
    /// A result of the node that it follows, which is its operand.
    Result,

    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    /// The shifts take their count modulo the width.
    Shl,
    LShr,
    AShr,
    SignExtend(Size),
    /// Operands: two numbers and a condition, which is the carry.
    AddWithCarry,
    SubWithBorrow,
    /// Results: the low and the high half.
    WideMul {
        is_signed: bool,
    },
    /// Results: the quotient and the remainder.
    DivRem {
        is_signed: bool,
    },
    /// Operands: an integer whose bit 0 chooses, the value if it is set, and the other.
    Select,
    ThreadPointer,

    /// A condition.
    Compare(Cond, Size),
    /// A condition, from the flags of an instruction.
    Flags(x86::Op, Size, Cond),
    Machine(x86::Op, Size),

    /// It clears the rest of the register. Like every node with a place, its first operands are the base and the index.
    Load(Access),
    Store(Access),
    /// An instruction on a place, whose other operands follow the index.
    Memory(x86::Op, Size),
    /// The same, with `lock`.
    Atomic(x86::Op, Size),
    /// Operands: the expected and the new value. Result: the old value.
    CompareExchange(Size),
    /// An instruction on the x87 stack. Its operand or its result, if it has one, is in memory.
    X87(x86::Op),
    /// No instruction, but no access moves across it.
    Barrier,
    ReadStackPointer,
    WriteStackPointer,
    ReadFramePointer,
    Call,

    Jump,
    /// Operands: an integer whose bit 0 chooses the first successor.
    Branch,
    /// Operands: an index into the table, and the table's address.
    JumpTable,
    IndirectJump,
    /// A call with successors: where it returns, and then where it unwinds or assembly jumps.
    Invoke,
    TailCall,
    Return,
    Unreachable,
}

/// Where a node may go.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Mobility {
    /// A leaf, which is in no block.
    Everywhere,
    /// Wherever its operands are available.
    Free,
    /// It stays where it is, or goes if it is not used.
    Removable,
    /// It has an effect, and keeps its place among the others that have.
    Pinned,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Ty,
    /// It is volatile, atomic or constrained.
    pub is_strict: bool,
    pub args: [Value; 4],
    /// A constant, an immediate, the number of a call or a table, or the rest of a place.
    pub imm: i64,
}

const _: () = assert!(size_of::<Node>() == 32);

impl Node {
    #[inline]
    pub fn new(op: Op, ty: Ty, operands: &[Value]) -> Self {
        let operand = |index: usize| operands.get(index).copied().unwrap_or(Value::NONE);
        Self { op, ty, is_strict: false, args: [operand(0), operand(1), operand(2), operand(3)], imm: 0 }
    }

    #[inline]
    pub fn with_imm(self, imm: i64) -> Self {
        Self { imm, ..self }
    }

    /// A node whose operands are in the function's lists.
    pub fn listing(op: Op, ty: Ty, operands: Range<u32>) -> Self {
        Self::new(op, ty, &[Value(operands.start), Value(operands.end)])
    }

    #[inline]
    pub fn list(&self) -> Option<Range<u32>> {
        matches!(self.op, Op::Tuple | Op::Call | Op::Invoke | Op::TailCall | Op::Return)
            .then_some(self.args[0].0..self.args[1].0)
    }

    #[inline]
    pub fn accessing(op: Op, ty: Ty, place: Place, operands: &[Value]) -> Self {
        let operand = |index: usize| operands.get(index).copied().unwrap_or(Value::NONE);
        let mut node = Self::new(op, ty, &[Value::NONE, Value::NONE, operand(0), operand(1)]);
        node.set_place(place);
        node
    }

    #[inline]
    pub fn has_place(&self) -> bool {
        matches!(self.op, Op::Load(_) | Op::Store(_) | Op::Memory(..) | Op::Atomic(..) | Op::CompareExchange(_))
    }

    /// The operands of a node with a place, after the base and the index.
    #[inline]
    pub fn after_place(&self) -> [Value; 2] {
        [self.args[2], self.args[3]]
    }

    #[inline]
    pub fn stored_value(&self) -> Value {
        self.after_place()[0]
    }

    /// From its lowest bit, `imm` has 32 bits of displacement, 2 for the scale, 2 for the segment, and the anchor.
    #[inline]
    pub fn place(&self) -> Place {
        let segment = [Segment::None, Segment::Fs, Segment::Gs, Segment::None][(self.imm >> 34 & 3) as usize];
        let scale = Size::ALL[(self.imm >> 32 & 3) as usize];
        let anchor = Anchor((self.imm as u64 >> 36) as u32);
        Place { base: self.args[0], index: self.args[1], scale, displacement: self.imm as i32, anchor, segment }
    }

    #[inline]
    pub fn set_place(&mut self, place: Place) {
        self.args[0] = place.base;
        self.args[1] = place.index;
        let rest = place.anchor.0 << 4 | (place.segment as u32) << 2 | place.scale.bytes().trailing_zeros();
        self.imm = i64::from(rest) << 32 | i64::from(place.displacement as u32);
    }

    #[inline]
    pub fn is_condition(&self) -> bool {
        matches!(self.op, Op::Compare(..) | Op::Flags(..))
    }

    #[inline]
    pub fn is_leaf(&self) -> bool {
        matches!(self.op, Op::Absent | Op::Const | Op::Undefined | Op::Address | Op::Fetch(_))
    }

    #[inline]
    pub fn mobility(&self) -> Mobility {
        use Op::*;
        match self.op {
            Absent | Const | Undefined | Address | Fetch(_) | Tuple => Mobility::Everywhere,
            _ if self.is_strict => Mobility::Pinned,
            Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | SignExtend(_) | AddWithCarry | SubWithBorrow
            | Select | ThreadPointer | Compare(..) | Flags(..) | Machine(..) => Mobility::Free,
            Param | Result | WideMul { .. } | DivRem { .. } | Load(_) | ReadStackPointer | ReadFramePointer => {
                Mobility::Removable
            }
            _ => Mobility::Pinned,
        }
    }
}
