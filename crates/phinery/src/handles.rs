//! The small `Copy` names for the parts of a module.

use phinery_ir as ir;

use crate::owner::{Anchor, Local, Owner, Shared};
use crate::{Error, FloatFormat};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident($inner:ty) $kind:literal $trait:ident { $($more:item)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name($inner, Owner);

        impl $trait for $name {
            type Inner = $inner;
            const KIND: &str = $kind;

            fn parts(self) -> ($inner, Owner) {
                (self.0, self.1)
            }

            $($more)*
        }
    )*};
}

macro_rules! plain {
    () => {
        fn new(inner: Self::Inner, owner: Owner) -> Self {
            Self(inner, owner)
        }
    };
}

handles! {
    /// A function, a variable or an alias of a [`Module`](crate::Module).
    Global(ir::GlobalId) "global" Shared { plain!(); }

    /// A value that is known before the program runs, such as a variable's first. Equal constants have equal handles.
    Constant(ir::Const) "constant" Shared { plain!(); }

    /// A node, a string or a number among a module's metadata.
    Metadata(ir::Md) "metadata" Shared { plain!(); }

    /// A type. Scalars are the same in every module; arrays, structs and vectors belong to the module that made them.
    Type(ir::Type) "type" Shared {
        fn new(inner: ir::Type, owner: Owner) -> Self {
            let is_interned = inner.is_aggregate() || inner.is_vector() || inner.is_function() || inner.is_target();
            Self(inner, if is_interned { owner } else { Owner::ANY })
        }
    }

    /// Anything that can be an operand: an argument, a constant, a global's address or an instruction's result.
    ///
    /// Within a function, equal constants are equal values.
    Value(ir::Value) "value" Local { plain!(); fn anchor(value: ir::Value) -> Anchor { Anchor::Value(value) } }

    /// An instruction.
    Inst(ir::Inst) "instruction" Local { plain!(); fn anchor(inst: ir::Inst) -> Anchor { Anchor::Value(inst.value()) } }

    /// One operand of one instruction.
    Use(ir::Use) "use" Local { plain!(); fn anchor(at: ir::Use) -> Anchor { Anchor::Value(at.user.value()) } }

    /// Something that can be assigned many times. When the builder finishes, it becomes SSA values, with phis where needed.
    Variable(ir::Value) "variable" Local { plain!(); fn anchor(value: ir::Value) -> Anchor { Anchor::Value(value) } }

    /// A basic block. It is not a [`Value`].
    Block(ir::Block) "block" Local { plain!(); fn anchor(block: ir::Block) -> Anchor { Anchor::Block(block) } }

    /// One way out of a block. Two edges may join the same blocks.
    Edge(ir::Edge) "edge" Local { plain!(); fn anchor(edge: ir::Edge) -> Anchor { Anchor::Block(edge.from) } }
}

impl Value {
    /// What a builder gives where it has failed and cannot say so at once.
    pub(crate) fn stand_in() -> Self {
        Self(ir::Value::from_u32(0), Owner::NOBODY)
    }
}

impl Inst {
    /// The instruction's result, whose type is [`Type::VOID`] if it has none.
    pub fn value(self) -> Value {
        Value(self.0.value(), self.1)
    }
}

impl Edge {
    /// The block that the edge leaves.
    pub fn from(self) -> Block {
        Block(self.0.from, self.1)
    }

    /// Which of the terminator's successors it is. A branch's edge for `true`, an invoke's normal edge and a switch's
    /// default come first.
    pub fn index(self) -> usize {
        self.0.index as usize
    }
}

impl Use {
    /// Operand number `index` of `user`.
    pub fn new(user: Inst, index: usize) -> Self {
        Self(ir::Use { user: user.0, index: u32::try_from(index).unwrap_or(u32::MAX) }, user.1)
    }

    /// The instruction.
    pub fn user(self) -> Inst {
        Inst(self.0.user, self.1)
    }

    /// Which of its [operands](crate::Function::operands) this is.
    pub fn index(self) -> usize {
        self.0.index as usize
    }
}

impl Type {
    /// The result of what has none.
    pub const VOID: Self = Self::common(ir::Type::VOID);
    /// A truth value.
    pub const I1: Self = Self::common(ir::Type::I1);
    /// An integer of 8 bits.
    pub const I8: Self = Self::common(ir::Type::I8);
    /// An integer of 16 bits.
    pub const I16: Self = Self::common(ir::Type::I16);
    /// An integer of 32 bits.
    pub const I32: Self = Self::common(ir::Type::I32);
    /// An integer of 64 bits.
    pub const I64: Self = Self::common(ir::Type::I64);
    /// An integer of 128 bits.
    pub const I128: Self = Self::common(ir::Type::I128);
    /// IEEE single precision.
    pub const FLOAT: Self = Self::common(ir::Type::FLOAT);
    /// IEEE double precision.
    pub const DOUBLE: Self = Self::common(ir::Type::DOUBLE);
    /// A pointer into the default address space.
    pub const PTR: Self = Self::common(ir::Type::PTR);
    /// What some intrinsics and the funclet pads give.
    pub const TOKEN: Self = Self::common(ir::Type::TOKEN);
    /// Metadata as an intrinsic's argument.
    pub const METADATA: Self = Self::common(ir::Type::METADATA);

    pub(crate) const fn common(inner: ir::Type) -> Self {
        Self(inner, Owner::ANY)
    }

    pub(crate) fn as_scalar(self) -> Option<ir::Type> {
        Some(self.0).filter(|ty| ty.is_scalar())
    }

    /// The integer of `width` bits, if that is from 1 to 2²³.
    pub fn int(width: u32) -> Option<Self> {
        (1..=ir::Type::MAX_INT_WIDTH).contains(&width).then(|| Self::common(ir::Type::int(width)))
    }

    /// The float of this format.
    pub fn float(format: FloatFormat) -> Self {
        Self::common(ir::Type::float(format.inner()))
    }

    /// A pointer into an address space below 2²⁴.
    pub fn pointer(address_space: u32) -> crate::Result<Self> {
        if address_space > ir::Type::MAX_ADDRESS_SPACE {
            return Err(Error::invalid(format!("there is no address space {address_space}")));
        }
        Ok(Self::common(ir::Type::pointer(address_space)))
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
