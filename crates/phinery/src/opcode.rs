//! What an instruction does.

use phinery_ir as ir;

macro_rules! opcodes {
    ($($op:ident $doc:literal)*) => {
        /// What an instruction does. LLVM's language reference gives each one's meaning.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Opcode {
            $(#[doc = $doc] $op,)*
            /// Within a [`Builder`](crate::Builder), a step on a [`Variable`](crate::Variable). No finished function has one.
            Variable,
        }

        impl Opcode {
            pub(crate) fn new(op: ir::Opcode) -> Self {
                match op {
                    $(ir::Opcode::$op => Self::$op,)*
                    _ => Self::Variable,
                }
            }

            pub(crate) fn inner(self) -> ir::Opcode {
                match self {
                    $(Self::$op => ir::Opcode::$op,)*
                    Self::Variable => ir::Opcode::Mutable,
                }
            }
        }
    };
}

opcodes! {
    Add "`add`" Sub "`sub`" Mul "`mul`" UDiv "`udiv`" SDiv "`sdiv`" URem "`urem`" SRem "`srem`" Shl "`shl`" LShr "`lshr`"
    AShr "`ashr`" And "`and`" Or "`or`" Xor "`xor`" FAdd "`fadd`" FSub "`fsub`" FMul "`fmul`" FDiv "`fdiv`" FRem "`frem`"
    FNeg "`fneg`" Trunc "`trunc`" ZExt "`zext`" SExt "`sext`" FpTrunc "`fptrunc`" FpExt "`fpext`" FpToUi "`fptoui`"
    FpToSi "`fptosi`" UiToFp "`uitofp`" SiToFp "`sitofp`" PtrToInt "`ptrtoint`" PtrToAddr "`ptrtoaddr`"
    IntToPtr "`inttoptr`" BitCast "`bitcast`" AddrSpaceCast "`addrspacecast`" ICmp "`icmp`" FCmp "`fcmp`"
    Select "`select`" Freeze "`freeze`" Gep "`getelementptr`" ExtractValue "`extractvalue`" InsertValue "`insertvalue`"
    ExtractElement "`extractelement`" InsertElement "`insertelement`" ShuffleVector "`shufflevector`"
    Phi "`phi`, or a block parameter. It has one operand for each incoming edge, in their order."
    Alloca "`alloca`" Load "`load`" Store "`store`. Its operands are the address and then the value."
    CmpXchg "`cmpxchg`" AtomicRmw "`atomicrmw`" Fence "`fence`" VaArg "`va_arg`"
    Call "`call`. Its operands are the callee and then the arguments."
    LandingPad "`landingpad`" CatchPad "`catchpad`" CleanupPad "`cleanuppad`" Ret "`ret`"
    Jump "`br` without a condition" Branch "`br` with a condition"
    Switch "`switch`. Its operands are the condition and then the cases."
    IndirectBr "`indirectbr`" Invoke "`invoke`, with operands like a call's" CallBr "`callbr`, with operands like a call's"
    Resume "`resume`" CatchSwitch "`catchswitch`" CatchRet "`catchret`" CleanupRet "`cleanupret`"
    Unreachable "`unreachable`"
}

impl Opcode {
    /// LLVM's keyword.
    pub fn name(self) -> &'static str {
        self.inner().name()
    }

    /// Does it end a block?
    pub fn is_terminator(self) -> bool {
        self.inner().is_terminator()
    }

    /// Is it a `call`, an `invoke` or a `callbr`?
    pub fn is_call(self) -> bool {
        self.inner().is_call()
    }
}

macro_rules! predicates {
    (ints { $($int:ident $int_doc:literal)* } floats { $($float:ident $inner:ident $float_doc:literal)* }) => {
        /// What a comparison tests. Of two floats, an *ordered* test is false if either is a NaN, and an *unordered* one true.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Predicate {
            $(#[doc = $int_doc] $int,)*
            $(#[doc = $float_doc] $float,)*
        }

        impl Predicate {
            pub(crate) fn of(row: &ir::Row) -> Option<Self> {
                match row.op {
                    ir::Opcode::ICmp => Some(match row.int_predicate() { $(ir::IntPredicate::$int => Self::$int,)* }),
                    ir::Opcode::FCmp => Some(match row.float_predicate() { $(ir::FloatPredicate::$inner => Self::$float,)* }),
                    _ => None,
                }
            }

            pub(crate) fn for_integers(self) -> Option<ir::IntPredicate> {
                match self {
                    $(Self::$int => Some(ir::IntPredicate::$int),)*
                    _ => None,
                }
            }

            pub(crate) fn row(self, ty: ir::Type, left: ir::Value, right: ir::Value) -> ir::Row {
                match self {
                    $(Self::$int => ir::Row::icmp(ir::IntPredicate::$int, ty, left, right),)*
                    $(Self::$float => ir::Row::fcmp(ir::FloatPredicate::$inner, ty, left, right),)*
                }
            }
        }
    };
}

predicates! {
    ints {
        Eq "Equal integers or pointers." Ne "Different integers or pointers." Ugt "`>`, unsigned." Uge "`>=`, unsigned."
        Ult "`<`, unsigned." Ule "`<=`, unsigned." Sgt "`>`, signed." Sge "`>=`, signed." Slt "`<`, signed." Sle "`<=`, signed."
    }
    floats {
        FFalse False "False of any floats." FOeq Oeq "`==`, ordered." FOgt Ogt "`>`, ordered." FOge Oge "`>=`, ordered."
        FOlt Olt "`<`, ordered." FOle Ole "`<=`, ordered." FOne One "`!=`, ordered." FOrd Ord "Neither is a NaN."
        FUno Uno "Either is a NaN." FUeq Ueq "`==`, unordered." FUgt Ugt "`>`, unordered." FUge Uge "`>=`, unordered."
        FUlt Ult "`<`, unordered." FUle Ule "`<=`, unordered." FUne Une "`!=`, unordered." FTrue True "True of any floats."
    }
}
