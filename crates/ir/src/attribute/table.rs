//! The table of LLVM's known attributes, in the order in which LLVM prints them.

bitflags::bitflags! {
    /// Where an attribute may stand.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Places: u8 {
        const FUNCTION = 1;
        const PARAM = 2;
        const RETURN = 4;
    }
}

/// What an attribute carries besides its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttrShape {
    Flag,
    Type,
    Int,
    Range,
    Intervals,
}

macro_rules! attributes {
    ($($attr:ident $name:literal $shape:ident $($place:ident)|+;)*) => {
        /// An attribute that LLVM knows by keyword.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum Attr { $($attr),* }

        impl Attr {
            pub const ALL: &[Attr] = &[$(Attr::$attr),*];

            pub const fn name(self) -> &'static str {
                match self { $(Attr::$attr => $name),* }
            }

            pub const fn shape(self) -> AttrShape {
                match self { $(Attr::$attr => AttrShape::$shape),* }
            }

            pub const fn places(self) -> Places {
                match self { $(Attr::$attr => Places::empty()$(.union(Places::$place))+),* }
            }
        }
    };
}

attributes! {
    AllocAlign "allocalign" Flag PARAM;
    AllocPtr "allocptr" Flag PARAM;
    AlwaysInline "alwaysinline" Flag FUNCTION;
    Builtin "builtin" Flag FUNCTION;
    Cold "cold" Flag FUNCTION;
    Convergent "convergent" Flag FUNCTION;
    CoroDestroyOnlyWhenComplete "coro_only_destroy_when_complete" Flag FUNCTION;
    CoroElideSafe "coro_elide_safe" Flag FUNCTION;
    DeadOnReturn "dead_on_return" Flag PARAM;
    DeadOnUnwind "dead_on_unwind" Flag PARAM;
    DisableSanitizerInstrumentation "disable_sanitizer_instrumentation" Flag FUNCTION;
    FnRetThunkExtern "fn_ret_thunk_extern" Flag FUNCTION;
    Hot "hot" Flag FUNCTION;
    HybridPatchable "hybrid_patchable" Flag FUNCTION;
    ImmArg "immarg" Flag PARAM;
    InReg "inreg" Flag PARAM | RETURN;
    InlineHint "inlinehint" Flag FUNCTION;
    JumpTable "jumptable" Flag FUNCTION;
    MinSize "minsize" Flag FUNCTION;
    MustProgress "mustprogress" Flag FUNCTION;
    Naked "naked" Flag FUNCTION;
    Nest "nest" Flag PARAM;
    NoAlias "noalias" Flag PARAM | RETURN;
    NoBuiltin "nobuiltin" Flag FUNCTION;
    NoCallback "nocallback" Flag FUNCTION;
    NoCfCheck "nocf_check" Flag FUNCTION;
    NoCreateUndefOrPoison "nocreateundeforpoison" Flag FUNCTION;
    NoDivergenceSource "nodivergencesource" Flag FUNCTION;
    NoDuplicate "noduplicate" Flag FUNCTION;
    NoExt "noext" Flag PARAM | RETURN;
    NoFree "nofree" Flag FUNCTION | PARAM;
    NoImplicitFloat "noimplicitfloat" Flag FUNCTION;
    NoInline "noinline" Flag FUNCTION;
    NoMerge "nomerge" Flag FUNCTION;
    NoProfile "noprofile" Flag FUNCTION;
    NoRecurse "norecurse" Flag FUNCTION;
    NoRedZone "noredzone" Flag FUNCTION;
    NoReturn "noreturn" Flag FUNCTION;
    NoSanitizeBounds "nosanitize_bounds" Flag FUNCTION;
    NoSanitizeCoverage "nosanitize_coverage" Flag FUNCTION;
    NoSync "nosync" Flag FUNCTION;
    NoUndef "noundef" Flag PARAM | RETURN;
    NoUnwind "nounwind" Flag FUNCTION;
    NonLazyBind "nonlazybind" Flag FUNCTION;
    NonNull "nonnull" Flag PARAM | RETURN;
    NullPointerIsValid "null_pointer_is_valid" Flag FUNCTION;
    OptForFuzzing "optforfuzzing" Flag FUNCTION;
    OptDebug "optdebug" Flag FUNCTION;
    OptSize "optsize" Flag FUNCTION;
    OptNone "optnone" Flag FUNCTION;
    PresplitCoroutine "presplitcoroutine" Flag FUNCTION;
    ReadNone "readnone" Flag PARAM;
    ReadOnly "readonly" Flag PARAM;
    Returned "returned" Flag PARAM;
    ReturnsTwice "returns_twice" Flag FUNCTION;
    SignExt "signext" Flag PARAM | RETURN;
    SafeStack "safestack" Flag FUNCTION;
    SanitizeAddress "sanitize_address" Flag FUNCTION;
    SanitizeAllocToken "sanitize_alloc_token" Flag FUNCTION;
    SanitizeHwAddress "sanitize_hwaddress" Flag FUNCTION;
    SanitizeMemTag "sanitize_memtag" Flag FUNCTION;
    SanitizeMemory "sanitize_memory" Flag FUNCTION;
    SanitizeNumericalStability "sanitize_numerical_stability" Flag FUNCTION;
    SanitizeRealtime "sanitize_realtime" Flag FUNCTION;
    SanitizeRealtimeBlocking "sanitize_realtime_blocking" Flag FUNCTION;
    SanitizeThread "sanitize_thread" Flag FUNCTION;
    SanitizeType "sanitize_type" Flag FUNCTION;
    ShadowCallStack "shadowcallstack" Flag FUNCTION;
    SkipProfile "skipprofile" Flag FUNCTION;
    Speculatable "speculatable" Flag FUNCTION;
    SpeculativeLoadHardening "speculative_load_hardening" Flag FUNCTION;
    StackProtect "ssp" Flag FUNCTION;
    StackProtectReq "sspreq" Flag FUNCTION;
    StackProtectStrong "sspstrong" Flag FUNCTION;
    StrictFp "strictfp" Flag FUNCTION;
    SwiftAsync "swiftasync" Flag PARAM;
    SwiftError "swifterror" Flag PARAM;
    SwiftSelf "swiftself" Flag PARAM;
    WillReturn "willreturn" Flag FUNCTION;
    Writable "writable" Flag PARAM;
    WriteOnly "writeonly" Flag PARAM;
    ZeroExt "zeroext" Flag PARAM | RETURN;
    ByRef "byref" Type PARAM;
    ByVal "byval" Type PARAM;
    ElementType "elementtype" Type PARAM;
    InAlloca "inalloca" Type PARAM;
    Preallocated "preallocated" Type FUNCTION | PARAM;
    SRet "sret" Type PARAM;
    Align "align" Int PARAM | RETURN;
    AllocKind "allockind" Int FUNCTION;
    AllocSize "allocsize" Int FUNCTION;
    Captures "captures" Int PARAM;
    Dereferenceable "dereferenceable" Int PARAM | RETURN;
    DereferenceableOrNull "dereferenceable_or_null" Int PARAM | RETURN;
    Memory "memory" Int FUNCTION;
    NoFpClass "nofpclass" Int PARAM | RETURN;
    AlignStack "alignstack" Int FUNCTION | PARAM | RETURN;
    UwTable "uwtable" Int FUNCTION;
    VScaleRange "vscale_range" Int FUNCTION;
    Range "range" Range PARAM | RETURN;
    Initializes "initializes" Intervals PARAM;
}

const _: () = assert!(Attr::ALL.len() <= u128::BITS as usize);

/// A set of attribute names, without their payloads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AttrMask(u128);

impl AttrMask {
    /// The attributes that say how an argument or a result travels, on which a call and its callee must agree. So must
    /// they on `alignstack`, and on the alignment of a copy.
    pub const PASSING: Self = Self::of(&[
        Attr::SignExt,
        Attr::ZeroExt,
        Attr::NoExt,
        Attr::InReg,
        Attr::ByVal,
        Attr::ByRef,
        Attr::InAlloca,
        Attr::Preallocated,
        Attr::SRet,
        Attr::Nest,
        Attr::SwiftSelf,
        Attr::SwiftAsync,
        Attr::SwiftError,
    ]);

    pub const fn of(attrs: &[Attr]) -> Self {
        let mut bits = 0;
        let mut i = 0;
        while i < attrs.len() {
            bits |= 1 << attrs[i] as u8;
            i += 1;
        }
        Self(bits)
    }

    #[inline]
    pub const fn contains(self, attr: Attr) -> bool {
        self.0 >> attr as u8 & 1 != 0
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub const fn difference(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn iter(self) -> impl Iterator<Item = Attr> {
        let mut bits = self.0;
        std::iter::from_fn(move || {
            let attr = *Attr::ALL.get(bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(attr)
        })
    }
}

impl From<Attr> for AttrMask {
    fn from(attr: Attr) -> Self {
        Self(1 << attr as u8)
    }
}
