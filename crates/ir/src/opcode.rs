//! The table of opcodes: what each row holds, and the traits that passes ask about.

use bitflags::bitflags;

use crate::Flags;

bitflags! {
    #[derive(Clone, Copy)]
    struct Traits: u16 {
        /// Not an instruction: available everywhere in the function.
        const LEAF = 1;
        const CONSTANT = 1 << 1 | Self::LEAF.bits();
        /// The result depends on the operands alone.
        const PURE = 1 << 2;
        const BINARY = 1 << 3 | Self::PURE.bits();
        const COMMUTATIVE = 1 << 4 | Self::BINARY.bits();
        /// Some operands make it undefined behaviour.
        const DIVISION = 1 << 5 | Self::BINARY.bits();
        const CAST = 1 << 6 | Self::PURE.bits();
        const TERMINATOR = 1 << 7;
        const CALL = 1 << 8;
        /// Must be the first instruction after a block's phis, and only unwinding reaches it.
        const PAD = 1 << 9;
        /// Carries an `Access`.
        const ACCESS = 1 << 10;
    }
}

macro_rules! opcodes {
    ($($(#[$doc:meta])* $variant:ident $name:literal $($traits:ident)*;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[repr(u8)]
        pub enum Opcode { $($(#[$doc])* $variant,)* }

        impl Opcode {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// LLVM's keyword, for the opcodes that LLVM has.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            #[inline]
            const fn has(self, traits: Traits) -> bool {
                const TABLE: &[Traits] = &[$(Traits::empty()$(.union(Traits::$traits))*),*];
                TABLE[self as usize].contains(traits)
            }
        }
    };
}

opcodes! {
    Arg "argument" LEAF;
    /// An integer of at most 128 bits.
    Int "integer" CONSTANT;
    Float "float" CONSTANT;
    /// `null`, `none` or `zeroinitializer`.
    Null "null" CONSTANT;
    Undef "undef" CONSTANT;
    Poison "poison" CONSTANT;
    Global "global" CONSTANT;
    /// Any other constant.
    Const "constant" CONSTANT;
    /// Metadata as a call's argument.
    Metadata "metadata" LEAF;
    /// A value of the function wrapped as metadata, as in `metadata ptr %x`. Operands: the value.
    LocalMetadata "local metadata" LEAF;
    /// A replaced instruction, which `Body::resolve` looks through.
    Forward "forward";
    /// A removed instruction, or one that is reserved and not yet defined.
    Removed "removed";

    Add "add" COMMUTATIVE;
    Sub "sub" BINARY;
    Mul "mul" COMMUTATIVE;
    UDiv "udiv" DIVISION;
    SDiv "sdiv" DIVISION;
    URem "urem" DIVISION;
    SRem "srem" DIVISION;
    Shl "shl" BINARY;
    LShr "lshr" BINARY;
    AShr "ashr" BINARY;
    And "and" COMMUTATIVE;
    Or "or" COMMUTATIVE;
    Xor "xor" COMMUTATIVE;
    FAdd "fadd" COMMUTATIVE;
    FSub "fsub" BINARY;
    FMul "fmul" COMMUTATIVE;
    FDiv "fdiv" BINARY;
    FRem "frem" BINARY;
    FNeg "fneg" PURE;

    Trunc "trunc" CAST;
    ZExt "zext" CAST;
    SExt "sext" CAST;
    FpTrunc "fptrunc" CAST;
    FpExt "fpext" CAST;
    FpToUi "fptoui" CAST;
    FpToSi "fptosi" CAST;
    UiToFp "uitofp" CAST;
    SiToFp "sitofp" CAST;
    PtrToInt "ptrtoint" CAST;
    PtrToAddr "ptrtoaddr" CAST;
    IntToPtr "inttoptr" CAST;
    BitCast "bitcast" CAST;
    AddrSpaceCast "addrspacecast" CAST;

    /// With an `int_predicate`.
    ICmp "icmp" PURE;
    /// With a `float_predicate`.
    FCmp "fcmp" PURE;
    /// Operands: the condition, the value if true, the value if false.
    Select "select" PURE;
    /// Two freezes of one value may differ, but either may stand for a later one.
    Freeze "freeze" PURE;
    /// Operands: the base, then the indices into `element_type`.
    Gep "getelementptr" PURE;
    /// Operands: the aggregate. With `indices`.
    ExtractValue "extractvalue" PURE;
    /// Operands: the aggregate, the member. With `indices`.
    InsertValue "insertvalue" PURE;
    /// Operands: the vector, the index.
    ExtractElement "extractelement" PURE;
    /// Operands: the vector, the lane, the index.
    InsertElement "insertelement" PURE;
    /// Operands: two vectors and the constant mask.
    ShuffleVector "shufflevector" PURE;
    /// Operands: one for each of the block's incoming edges, in their order. Also a block parameter.
    Phi "phi";

    /// Operands: the number of `element_type`s. With a `stack_slot`.
    Alloca "alloca";
    /// Operands: the address.
    Load "load" ACCESS;
    /// Operands: the address, the value. The address comes first, as in every other access.
    Store "store" ACCESS;
    /// Operands: the address, the expected value, the new value.
    CmpXchg "cmpxchg" ACCESS;
    /// Operands: the address, the value.
    AtomicRmw "atomicrmw" ACCESS;
    Fence "fence" ACCESS;
    /// Operands: the address of the argument list.
    VaArg "va_arg";
    /// Operands: the callee, the arguments, then those of the bundles. With a `call_site`.
    Call "call" CALL;
    /// Operands: the clauses, of which those of array type are filters. `is_cleanup` if so marked.
    LandingPad "landingpad" PAD;
    /// Operands: the `catchswitch`, then the arguments.
    CatchPad "catchpad" PAD;
    /// Operands: the parent pad or `none`, then the arguments.
    CleanupPad "cleanuppad" PAD;

    /// Declares a mutable register of the row's type, which holds `undef` from here until it is assigned.
    /// Only `Assign` and `Read` may name it. This and the next four occur only in the block notation's forms.
    Mutable "mutable";
    /// Operands: the register, its new value.
    Assign "assign";
    /// Operands: the register.
    Read "read";
    /// The phi without labels: whichever operand was assigned most recently. Its operands need not dominate it.
    Latest "latest";
    /// Operands: a value, which it gives a second name and a time of its own.
    Copy "copy";

    /// Operands: the result, if there is one.
    Ret "ret" TERMINATOR;
    Jump "br" TERMINATOR;
    /// Operands: the condition. Successors: if true, if false.
    Branch "br" TERMINATOR;
    /// Operands: the condition, then each case's constant. Successors: the default, then each case's block.
    Switch "switch" TERMINATOR;
    /// Operands: the address.
    IndirectBr "indirectbr" TERMINATOR;
    /// Operands as for `Call`. Successors: normal, unwind.
    Invoke "invoke" TERMINATOR CALL;
    /// Operands as for `Call`. Successors: the fallthrough, then the indirect targets.
    CallBr "callbr" TERMINATOR CALL;
    /// Operands: the exception.
    Resume "resume" TERMINATOR;
    /// Operands: the parent pad or `none`. Successors: the handlers, then one more if it `has_unwind_block`.
    CatchSwitch "catchswitch" TERMINATOR PAD;
    /// Operands: the `catchpad`.
    CatchRet "catchret" TERMINATOR;
    /// Operands: the `cleanuppad`. It has no successor if it unwinds to the caller.
    CleanupRet "cleanupret" TERMINATOR;
    Unreachable "unreachable" TERMINATOR;
}

impl Opcode {
    /// The flags that a row of this opcode may have. Those for floats also need a floating-point type.
    #[inline]
    pub const fn allowed_flags(self) -> Flags {
        use Opcode::*;
        let no_wrap = Flags::NUW.union(Flags::NSW);
        match self {
            Add | Sub | Mul | Shl | Trunc => no_wrap,
            Gep => no_wrap.union(Flags::INBOUNDS),
            UDiv | SDiv | LShr | AShr => Flags::EXACT,
            Or => Flags::DISJOINT,
            Alloca => Flags::VARIABLE,
            ZExt | UiToFp => Flags::NNEG,
            ICmp => Flags::SAMESIGN,
            FAdd | FSub | FMul | FDiv | FRem | FNeg | FpTrunc | FpExt | FCmp | Select | Phi | Latest | Call => {
                Flags::FAST
            }
            _ => Flags::NONE,
        }
    }

    /// The leaves come first in the table, so this needs no lookup.
    #[inline]
    pub const fn is_leaf(self) -> bool {
        self as u8 <= Self::LocalMetadata as u8
    }

    #[inline]
    pub const fn is_constant(self) -> bool {
        self.has(Traits::CONSTANT)
    }

    /// Does it occur only in the block notation's forms?
    #[inline]
    pub const fn is_notation(self) -> bool {
        matches!(self, Self::Mutable | Self::Assign | Self::Read | Self::Latest | Self::Copy)
    }

    /// Replaced or removed.
    #[inline]
    pub const fn is_gone(self) -> bool {
        matches!(self, Self::Forward | Self::Removed)
    }

    /// Is it gone, or may it wrap something that is?
    #[inline]
    pub(crate) const fn is_stale(self) -> bool {
        matches!(self, Self::Forward | Self::Removed | Self::LocalMetadata)
    }

    /// Does the result depend on the operands alone, with no effect but perhaps undefined behaviour?
    #[inline]
    pub const fn is_pure(self) -> bool {
        self.has(Traits::PURE)
    }

    #[inline]
    pub const fn is_binary(self) -> bool {
        self.has(Traits::BINARY)
    }

    #[inline]
    pub const fn is_commutative(self) -> bool {
        self.has(Traits::COMMUTATIVE)
    }

    #[inline]
    pub const fn is_division(self) -> bool {
        self.has(Traits::DIVISION)
    }

    #[inline]
    pub const fn is_cast(self) -> bool {
        self.has(Traits::CAST)
    }

    #[inline]
    pub const fn is_terminator(self) -> bool {
        self.has(Traits::TERMINATOR)
    }

    #[inline]
    pub const fn is_call(self) -> bool {
        self.has(Traits::CALL)
    }

    #[inline]
    pub const fn is_pad(self) -> bool {
        self.has(Traits::PAD)
    }

    #[inline]
    pub const fn is_access(self) -> bool {
        self.has(Traits::ACCESS)
    }
}
