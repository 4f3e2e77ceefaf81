//! The small `Copy` names for the parts of a module.

use phinery_ir as ir;

/// A function, a variable or an alias of a [`Module`](crate::Module).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Global(pub(crate) ir::GlobalId);

/// Anything that can be an operand: an argument, a constant, a global's address or an instruction's result.
///
/// Within a function, equal constants are equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub(crate) ir::Value);

/// An instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst(pub(crate) ir::Inst);

impl Inst {
    /// The instruction's result, whose type is [`Type::VOID`] if it has none.
    pub fn value(self) -> Value {
        Value(self.0.value())
    }
}

/// A basic block. It is not a [`Value`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(crate) ir::Block);

/// One way out of a block. Two edges may join the same blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edge(pub(crate) ir::Edge);

impl Edge {
    /// The block that the edge leaves.
    pub fn from(self) -> Block {
        Block(self.0.from)
    }

    /// Which of the terminator's successors it is. A branch's edge for `true`, an invoke's normal edge and a switch's
    /// default come first.
    pub fn index(self) -> usize {
        self.0.index as usize
    }
}

/// One operand of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Use(pub(crate) ir::Use);

impl Use {
    /// Operand number `index` of `user`.
    pub fn new(user: Inst, index: usize) -> Self {
        Self(ir::Use { user: user.0, index: u32::try_from(index).unwrap_or(u32::MAX) })
    }

    /// The instruction.
    pub fn user(self) -> Inst {
        Inst(self.0.user)
    }

    /// Which of its [operands](crate::Function::operands) this is.
    pub fn index(self) -> usize {
        self.0.index as usize
    }
}

/// A type. Scalars are the same in every module; arrays, structs and vectors belong to the module that made them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(pub(crate) ir::Type);

impl Type {
    /// The result of what has none.
    pub const VOID: Self = Self(ir::Type::VOID);
    /// A truth value.
    pub const I1: Self = Self(ir::Type::I1);
    /// An integer of 8 bits.
    pub const I8: Self = Self(ir::Type::I8);
    /// An integer of 16 bits.
    pub const I16: Self = Self(ir::Type::I16);
    /// An integer of 32 bits.
    pub const I32: Self = Self(ir::Type::I32);
    /// An integer of 64 bits.
    pub const I64: Self = Self(ir::Type::I64);
    /// IEEE single precision.
    pub const FLOAT: Self = Self(ir::Type::FLOAT);
    /// IEEE double precision.
    pub const DOUBLE: Self = Self(ir::Type::DOUBLE);
    /// A pointer into the default address space.
    pub const PTR: Self = Self(ir::Type::PTR);

    /// The integer of `width` bits, if that is from 1 to 2²³.
    pub fn int(width: u32) -> Option<Self> {
        (1..=ir::Type::MAX_INT_WIDTH).contains(&width).then(|| Self(ir::Type::int(width)))
    }

    /// The number of bits, if this is an integer.
    pub fn int_width(self) -> Option<u32> {
        self.0.int_width()
    }

    /// Is this a float of any format?
    pub fn is_float(self) -> bool {
        self.0.is_float()
    }

    /// Is this a pointer into any address space?
    pub fn is_pointer(self) -> bool {
        self.0.is_pointer()
    }

    /// Is this a vector?
    pub fn is_vector(self) -> bool {
        self.0.is_vector()
    }

    /// Is this an array or a struct?
    pub fn is_aggregate(self) -> bool {
        self.0.is_aggregate()
    }
}
