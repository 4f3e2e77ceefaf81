//! The intrinsics that phinery knows by name. Any other is a call that its attributes describe.

macro_rules! intrinsics {
    (pure { $($pure:ident $pure_name:literal,)* } other { $($other:ident $other_name:literal,)* }) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[repr(u8)]
        pub enum Intrinsic {
            /// The callee is not an intrinsic.
            None,
            /// An `llvm.*` function that is not in this table.
            Unknown,
            $($pure,)*
            $($other,)*
        }

        impl Intrinsic {
            pub const ALL: &[Self] = &[Self::None, Self::Unknown, $(Self::$pure,)* $(Self::$other,)*];

            /// The name between `llvm.` and the suffixes that spell its types.
            pub const fn name(self) -> &'static str {
                match self {
                    Self::None | Self::Unknown => "",
                    $(Self::$pure => $pure_name,)*
                    $(Self::$other => $other_name,)*
                }
            }

            /// Does the result depend on the arguments alone, with no effect and no undefined behaviour?
            #[inline]
            pub const fn is_pure(self) -> bool {
                matches!(self, $(Self::$pure)|*)
            }

            fn from_stem(stem: &str) -> Option<Self> {
                match stem {
                    $($pure_name => Some(Self::$pure),)*
                    $($other_name => Some(Self::$other),)*
                    _ => None,
                }
            }
        }
    };
}

intrinsics! {
    pure {
        Abs "abs", SMax "smax", SMin "smin", UMax "umax", UMin "umin", SCmp "scmp", UCmp "ucmp",
        BSwap "bswap", BitReverse "bitreverse", CtPop "ctpop", Ctlz "ctlz", Cttz "cttz", FShl "fshl", FShr "fshr",
        SAddOverflow "sadd.with.overflow", UAddOverflow "uadd.with.overflow",
        SSubOverflow "ssub.with.overflow", USubOverflow "usub.with.overflow",
        SMulOverflow "smul.with.overflow", UMulOverflow "umul.with.overflow",
        SAddSat "sadd.sat", UAddSat "uadd.sat", SSubSat "ssub.sat", USubSat "usub.sat",
        SShlSat "sshl.sat", UShlSat "ushl.sat",
        FAbs "fabs", CopySign "copysign", Sqrt "sqrt", Fma "fma", FMulAdd "fmuladd",
        MinNum "minnum", MaxNum "maxnum", Minimum "minimum", Maximum "maximum",
        MinimumNum "minimumnum", MaximumNum "maximumnum",
        Floor "floor", Ceil "ceil", Trunc "trunc", Round "round", RoundEven "roundeven", Rint "rint",
        NearbyInt "nearbyint", LRound "lround", LlRound "llround", LRint "lrint", LlRint "llrint",
        Pow "pow", PowI "powi", Exp "exp", Exp2 "exp2", Exp10 "exp10", Log "log", Log2 "log2", Log10 "log10",
        Sin "sin", Cos "cos", Tan "tan", LdExp "ldexp", FrExp "frexp", Canonicalize "canonicalize",
        IsFpClass "is.fpclass", FpToSiSat "fptosi.sat", FpToUiSat "fptoui.sat", PtrMask "ptrmask",
        ReduceAdd "vector.reduce.add", ReduceMul "vector.reduce.mul", ReduceAnd "vector.reduce.and",
        ReduceOr "vector.reduce.or", ReduceXor "vector.reduce.xor", ReduceSMax "vector.reduce.smax",
        ReduceSMin "vector.reduce.smin", ReduceUMax "vector.reduce.umax", ReduceUMin "vector.reduce.umin",
    }
    other {
        Memcpy "memcpy", MemcpyInline "memcpy.inline", Memmove "memmove",
        Memset "memset", MemsetInline "memset.inline",
        LifetimeStart "lifetime.start", LifetimeEnd "lifetime.end",
        InvariantStart "invariant.start", InvariantEnd "invariant.end",
        Assume "assume", Expect "expect", ExpectWithProbability "expect.with.probability",
        IsConstant "is.constant", ObjectSize "objectsize", NoAliasScopeDecl "experimental.noalias.scope.decl",
        Trap "trap", DebugTrap "debugtrap", UbsanTrap "ubsantrap", DoNothing "donothing", SideEffect "sideeffect",
        StackSave "stacksave", StackRestore "stackrestore", Prefetch "prefetch",
        VaStart "va_start", VaEnd "va_end", VaCopy "va_copy",
        ThreadLocalAddress "threadlocal.address", LoadRelative "load.relative", EhTypeIdFor "eh.typeid.for",
        LocalEscape "localescape", FrameAddress "frameaddress", ReturnAddress "returnaddress",
        VScale "vscale", FakeUse "fake.use", GetRounding "get.rounding", SetRounding "set.rounding",
    }
}

/// Is this one of the suffixes that spell an overloaded intrinsic's types, such as `i32`, `p0` or `v4f32`?
fn is_type_suffix(part: &str) -> bool {
    ["i", "f", "p", "v", "nxv", "bf", "ppcf"]
        .iter()
        .any(|kind| part.strip_prefix(kind).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())))
}

impl Intrinsic {
    /// What a function of this name is.
    pub fn of_name(name: &[u8]) -> Self {
        let Some(rest) = name.strip_prefix(b"llvm.") else { return Self::None };
        let Ok(mut stem) = std::str::from_utf8(rest) else { return Self::Unknown };
        while let Some((shorter, _)) = stem.rsplit_once('.').filter(|(_, last)| is_type_suffix(last)) {
            stem = shorter;
        }
        Self::from_stem(stem).unwrap_or(Self::Unknown)
    }

    /// The intrinsic whose name, without `llvm.` and its types, is `stem`.
    pub(crate) fn of_stem(stem: &[u8]) -> Self {
        std::str::from_utf8(stem).ok().and_then(Self::from_stem).unwrap_or(Self::Unknown)
    }

    /// May the first two arguments be exchanged?
    pub const fn is_commutative(self) -> bool {
        use Intrinsic::*;
        matches!(
            self,
            SMax | SMin | UMax | UMin | SAddOverflow | UAddOverflow | SMulOverflow | UMulOverflow | SAddSat | UAddSat
        )
    }

    pub const fn is_lifetime(self) -> bool {
        matches!(self, Self::LifetimeStart | Self::LifetimeEnd)
    }
}
