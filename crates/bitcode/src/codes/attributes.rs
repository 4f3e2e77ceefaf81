//! The numbers of attributes.

use phinery_ir::Attr;
use phinery_reader::upgrade::OldAttr;

/// The records of the two blocks of attributes, and the forms of an attribute within a group.
pub mod attribute {
    pub const LIST: u32 = 2;
    pub const GROUP: u32 = 3;

    pub const FLAG: u64 = 0;
    pub const INT: u64 = 1;
    pub const KEY: u64 = 3;
    pub const KEY_AND_VALUE: u64 = 4;
    pub const TYPE: u64 = 6;
    pub const RANGE: u64 = 7;
    pub const INTERVALS: u64 = 8;

    /// A group's place: the function, the result, or one more than the parameter's index.
    pub const FUNCTION_PLACE: u64 = u32::MAX as u64;
    pub const RETURN_PLACE: u64 = 0;

    /// The top byte of `memory` says whether `errno` has bits of its own.
    pub const MEMORY_VERSION_SHIFT: u32 = 56;
}

macro_rules! attribute_codes {
    ($($attr:ident $code:literal,)*) => {
        pub const fn attribute_code(attr: Attr) -> u64 {
            match attr { $(Attr::$attr => $code,)* }
        }

        pub const fn attribute_of(code: u64) -> Option<Attr> {
            match code { $($code => Some(Attr::$attr),)* _ => None }
        }
    };
}

attribute_codes! {
    Align 1, AlwaysInline 2, ByVal 3, InlineHint 4, InReg 5, MinSize 6, Naked 7, Nest 8, NoAlias 9, NoBuiltin 10,
    NoDuplicate 12, NoImplicitFloat 13, NoInline 14, NonLazyBind 15, NoRedZone 16, NoReturn 17, NoUnwind 18,
    OptSize 19, ReadNone 20, ReadOnly 21, Returned 22, ReturnsTwice 23, SignExt 24, AlignStack 25, StackProtect 26,
    StackProtectReq 27, StackProtectStrong 28, SRet 29, SanitizeAddress 30, SanitizeThread 31, SanitizeMemory 32,
    UwTable 33, ZeroExt 34, Builtin 35, Cold 36, OptNone 37, InAlloca 38, NonNull 39, JumpTable 40,
    Dereferenceable 41, DereferenceableOrNull 42, Convergent 43, SafeStack 44, SwiftSelf 46, SwiftError 47,
    NoRecurse 48, AllocSize 51, WriteOnly 52, Speculatable 53, StrictFp 54, SanitizeHwAddress 55, NoCfCheck 56,
    OptForFuzzing 57, ShadowCallStack 58, SpeculativeLoadHardening 59, ImmArg 60, WillReturn 61, NoFree 62,
    NoSync 63, SanitizeMemTag 64, Preallocated 65, NoMerge 66, NullPointerIsValid 67, NoUndef 68, ByRef 69,
    MustProgress 70, NoCallback 71, Hot 72, NoProfile 73, VScaleRange 74, SwiftAsync 75, NoSanitizeCoverage 76,
    ElementType 77, DisableSanitizerInstrumentation 78, NoSanitizeBounds 79, AllocAlign 80, AllocPtr 81,
    AllocKind 82, PresplitCoroutine 83, FnRetThunkExtern 84, SkipProfile 85, Memory 86, NoFpClass 87, OptDebug 88,
    Writable 89, CoroDestroyOnlyWhenComplete 90, DeadOnUnwind 91, Range 92, SanitizeNumericalStability 93,
    Initializes 94, HybridPatchable 95, SanitizeRealtime 96, SanitizeRealtimeBlocking 97, CoroElideSafe 98,
    NoExt 99, NoDivergenceSource 100, SanitizeType 101, Captures 102, DeadOnReturn 103, SanitizeAllocToken 104,
    NoCreateUndefOrPoison 105,
}

/// The attribute that had this code before LLVM replaced it.
pub fn old_attribute_of(code: u64) -> Option<OldAttr> {
    Some(match code {
        11 => OldAttr::NoCapture,
        20 => OldAttr::ReadNone,
        21 => OldAttr::ReadOnly,
        45 => OldAttr::ArgMemOnly,
        49 => OldAttr::InaccessibleMemOnly,
        50 => OldAttr::InaccessibleMemOrArgMemOnly,
        52 => OldAttr::WriteOnly,
        _ => return None,
    })
}
