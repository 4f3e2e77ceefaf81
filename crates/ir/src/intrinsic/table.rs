//! The one description of LLVM 22's target-independent intrinsics, grouped under their function attributes.
//!
//! A row is `"name": (parameters) -> results;`, and several results are the fields of a struct. Each parameter or result
//! is a [`Pattern`], with its [`SlotAttrs`] in brackets. `as` gives the intrinsics that phinery reasons about a variant of
//! [`Intrinsic`], and their traits.

use bitflags::bitflags;

use super::attributes::{FunctionAttrs, SlotAttrs};
use super::pattern::Pattern::{self, *};
use super::signature::{IntrinsicSignature, Slot};
use crate::Attr::{self, *};
use crate::{MemoryEffects, MemoryKind, ModRef, Type};

bitflags! {
    #[derive(Clone, Copy)]
    pub(super) struct Traits: u8 {
        const PURE = 1;
        const COMMUTATIVE = 1 << 1 | Self::PURE.bits();
        const FLOAT_ARITHMETIC = 1 << 2 | Self::PURE.bits();
    }
}

macro_rules! slots {
    ($($pattern:ident $(($number:literal))? $([$($attr:ident)*])?),*) => {
        &[$(Slot { pattern: $pattern $(($number))?, attrs: SlotAttrs::empty()$($(.union(SlotAttrs::$attr))*)? }),*]
    };
}

macro_rules! is_variadic {
    () => {
        false
    };
    (variadic) => {
        true
    };
}

macro_rules! intrinsics {
    ($($group:expr => {$(
        $stem:literal $(as $variant:ident $($traits:ident)*)?:
            ($($params:tt)*) $($variadic:ident)? -> $($result:ident $(($number:literal))? $([$($attr:ident)*])?),+;
    )*})*) => {
        /// The intrinsics that phinery knows by name. Any other is a call that its attributes describe.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[repr(u8)]
        pub enum Intrinsic {
            /// The callee is not an intrinsic.
            None,
            /// An `llvm.*` function that has no variant.
            Unknown,
            $($($($variant,)?)*)*
        }

        impl Intrinsic {
            pub const ALL: &[Self] = &[Self::None, Self::Unknown, $($($(Self::$variant,)?)*)*];

            /// The name between `llvm.` and the suffixes that spell its types.
            pub const fn name(self) -> &'static str {
                match self {
                    Self::None | Self::Unknown => "",
                    $($($(Self::$variant => $stem,)?)*)*
                }
            }

            pub(super) fn from_stem(stem: &str) -> Self {
                match stem {
                    $($($($stem => Self::$variant,)?)*)*
                    _ => Self::Unknown,
                }
            }

            #[inline]
            pub(super) const fn has(self, traits: Traits) -> bool {
                const NONE: Traits = Traits::empty();
                const TABLE: &[Traits] = &[NONE, NONE, $($($(NONE$(.union(Traits::$traits))*,)?)*)*];
                TABLE[self as usize].contains(traits)
            }
        }

        pub(super) static SIGNATURES: &[IntrinsicSignature] = &[$($(IntrinsicSignature {
            stem: $stem,
            function_attrs: $group,
            results: slots!($($result $(($number))? $([$($attr)*])?),+),
            params: slots!($($params)*),
            is_variadic: is_variadic!($($variadic)?),
        },)*)*];
    };
}

const VOID: Pattern = Exactly(Type::VOID);
const I1: Pattern = Exactly(Type::I1);
const I8: Pattern = Exactly(Type::I8);
const I16: Pattern = Exactly(Type::I16);
const I32: Pattern = Exactly(Type::I32);
const I64: Pattern = Exactly(Type::I64);
const DOUBLE: Pattern = Exactly(Type::DOUBLE);
const PTR: Pattern = Exactly(Type::PTR);
const TOKEN: Pattern = Exactly(Type::TOKEN);
const METADATA: Pattern = Exactly(Type::METADATA);

const NO_MEMORY: MemoryEffects = MemoryEffects::NONE;
const ANY_MEMORY: MemoryEffects = MemoryEffects::ANY;
const READS: MemoryEffects = MemoryEffects::READ;
const WRITES: MemoryEffects = MemoryEffects::WRITE;
const ARGUMENTS: MemoryEffects = MemoryEffects::only(MemoryKind::Argument, ModRef::all());
const READS_ARGUMENTS: MemoryEffects = MemoryEffects::only(MemoryKind::Argument, ModRef::READ);
const WRITES_ARGUMENTS: MemoryEffects = MemoryEffects::only(MemoryKind::Argument, ModRef::WRITE);
const INACCESSIBLE: MemoryEffects = MemoryEffects::only(MemoryKind::Inaccessible, ModRef::all());
const WRITES_INACCESSIBLE: MemoryEffects = MemoryEffects::only(MemoryKind::Inaccessible, ModRef::WRITE);
const ARGUMENTS_OR_INACCESSIBLE: MemoryEffects = ARGUMENTS.with(MemoryKind::Inaccessible, ModRef::all());

const fn group(memory: MemoryEffects, flags: &[Attr]) -> FunctionAttrs {
    FunctionAttrs { memory, flags: crate::AttrMask::of(flags) }
}

intrinsics! {
    group(NO_MEMORY, &[NoCallback, NoFree, NoSync, NoUnwind, Speculatable, WillReturn]) => {
        "abs" as Abs PURE: (Same(0), I1 [IMMARG]) -> Int;
        "acos": (Same(0)) -> Float;
        "asin": (Same(0)) -> Float;
        "atan": (Same(0)) -> Float;
        "atan2": (Same(0), Same(0)) -> Float;
        "cosh": (Same(0)) -> Float;
        "ctlz" as Ctlz PURE: (Same(0), I1 [IMMARG]) -> Int;
        "cttz" as Cttz PURE: (Same(0), I1 [IMMARG]) -> Int;
        "dbg.assign": (METADATA, METADATA, METADATA, METADATA, METADATA, METADATA) -> VOID;
        "dbg.declare": (METADATA, METADATA, METADATA) -> VOID;
        "dbg.label": (METADATA) -> VOID;
        "dbg.value": (METADATA, METADATA, METADATA) -> VOID;
        "experimental.cttz.elts": (Vector, I1 [IMMARG]) -> Int;
        "experimental.get.vector.length": (Int, I32 [IMMARG], I1 [IMMARG]) -> I32;
        "experimental.vector.extract.last.active": (Vector, Mask(0), Element(0)) -> Element(0);
        "experimental.vector.match": (Vector, Vector, Mask(0)) -> Mask(0);
        "experimental.vp.reverse": (Same(0), Mask(0), I32) -> Vector;
        "experimental.vp.splice": (Same(0), Same(0), I32 [IMMARG], Mask(0), I32, I32) -> Vector;
        "get.active.lane.mask": (Int, Same(1)) -> Vector;
        "matrix.multiply": (Vector, Vector, I32 [IMMARG], I32 [IMMARG], I32 [IMMARG]) -> Vector;
        "matrix.transpose": (Same(0), I32 [IMMARG], I32 [IMMARG]) -> Vector;
        "modf": (Float) -> Same(0), Same(0);
        "objectsize" as ObjectSize: (Pointer, I1 [IMMARG], I1 [IMMARG], I1 [IMMARG]) -> Int;
        "preserve.static.offset": (PTR [READNONE]) -> PTR;
        "public.type.test": (PTR, METADATA) -> I1;
        "sincos": (Float) -> Same(0), Same(0);
        "sincospi": (Float) -> Same(0), Same(0);
        "sinh": (Same(0)) -> Float;
        "smul.fix": (Same(0), Same(0), I32 [IMMARG]) -> Int;
        "smul.fix.sat": (Same(0), Same(0), I32 [IMMARG]) -> Int;
        "sshl.sat" as SShlSat PURE: (Same(0), Same(0)) -> Int;
        "strip.invariant.group": (Same(0)) -> Pointer;
        "tan" as Tan FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "tanh": (Same(0)) -> Float;
        "threadlocal.address" as ThreadLocalAddress: (Same(0) [NONNULL]) -> Pointer [NONNULL];
        "type.test": (PTR, METADATA) -> I1;
        "umul.fix": (Same(0), Same(0), I32 [IMMARG]) -> Int;
        "umul.fix.sat": (Same(0), Same(0), I32 [IMMARG]) -> Int;
        "ushl.sat" as UShlSat PURE: (Same(0), Same(0)) -> Int;
        "vector.deinterleave2": (Vector) -> Part(2), Part(2);
        "vector.deinterleave3": (Vector) -> Part(3), Part(3), Part(3);
        "vector.deinterleave4": (Vector) -> Part(4), Part(4), Part(4), Part(4);
        "vector.deinterleave5": (Vector) -> Part(5), Part(5), Part(5), Part(5), Part(5);
        "vector.deinterleave6": (Vector) -> Part(6), Part(6), Part(6), Part(6), Part(6), Part(6);
        "vector.deinterleave7": (Vector) -> Part(7), Part(7), Part(7), Part(7), Part(7), Part(7), Part(7);
        "vector.deinterleave8": (Vector) -> Part(8), Part(8), Part(8), Part(8), Part(8), Part(8), Part(8), Part(8);
        "vector.extract": (Vector, I64 [IMMARG]) -> Vector;
        "vector.insert": (Same(0), Vector, I64 [IMMARG]) -> Vector;
        "vector.interleave2": (Part(2), Part(2)) -> Vector;
        "vector.interleave3": (Part(3), Part(3), Part(3)) -> Vector;
        "vector.interleave4": (Part(4), Part(4), Part(4), Part(4)) -> Vector;
        "vector.interleave5": (Part(5), Part(5), Part(5), Part(5), Part(5)) -> Vector;
        "vector.interleave6": (Part(6), Part(6), Part(6), Part(6), Part(6), Part(6)) -> Vector;
        "vector.interleave7": (Part(7), Part(7), Part(7), Part(7), Part(7), Part(7), Part(7)) -> Vector;
        "vector.interleave8": (Part(8), Part(8), Part(8), Part(8), Part(8), Part(8), Part(8), Part(8)) -> Vector;
        "vector.partial.reduce.add": (Vector, Vector) -> Same(0);
        "vector.reduce.add" as ReduceAdd PURE: (Vector) -> Element(0);
        "vector.reduce.and" as ReduceAnd PURE: (Vector) -> Element(0);
        "vector.reduce.fadd": (Element(0), Vector) -> Element(0);
        "vector.reduce.fmax": (Vector) -> Element(0);
        "vector.reduce.fmaximum": (Vector) -> Element(0);
        "vector.reduce.fmin": (Vector) -> Element(0);
        "vector.reduce.fminimum": (Vector) -> Element(0);
        "vector.reduce.fmul": (Element(0), Vector) -> Element(0);
        "vector.reduce.mul" as ReduceMul PURE: (Vector) -> Element(0);
        "vector.reduce.or" as ReduceOr PURE: (Vector) -> Element(0);
        "vector.reduce.smax" as ReduceSMax PURE: (Vector) -> Element(0);
        "vector.reduce.smin" as ReduceSMin PURE: (Vector) -> Element(0);
        "vector.reduce.umax" as ReduceUMax PURE: (Vector) -> Element(0);
        "vector.reduce.umin" as ReduceUMin PURE: (Vector) -> Element(0);
        "vector.reduce.xor" as ReduceXor PURE: (Vector) -> Element(0);
        "vector.reverse": (Same(0)) -> Vector;
        "vector.splice.left": (Same(0), Same(0), I32 [IMMARG]) -> Vector;
        "vector.splice.right": (Same(0), Same(0), I32 [IMMARG]) -> Vector;
        "vp.abs": (Same(0), I1, Mask(0), I32) -> Vector;
        "vp.add": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.and": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.ashr": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.bitreverse": (Same(0), Mask(0), I32) -> Vector;
        "vp.bswap": (Same(0), Mask(0), I32) -> Vector;
        "vp.ceil": (Same(0), Mask(0), I32) -> Vector;
        "vp.copysign": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.ctlz": (Same(0), I1 [IMMARG], Mask(0), I32) -> Vector;
        "vp.ctpop": (Same(0), Mask(0), I32) -> Vector;
        "vp.cttz": (Same(0), I1 [IMMARG], Mask(0), I32) -> Vector;
        "vp.cttz.elts": (Vector, I1 [IMMARG], Mask(1), I32) -> Int;
        "vp.fabs": (Same(0), Mask(0), I32) -> Vector;
        "vp.fadd": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.fcmp": (Vector, Same(0), METADATA, Mask(0), I32) -> Mask(0);
        "vp.fdiv": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.floor": (Same(0), Mask(0), I32) -> Vector;
        "vp.fma": (Same(0), Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.fmul": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.fmuladd": (Same(0), Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.fneg": (Same(0), Mask(0), I32) -> Vector;
        "vp.fpext": (Vector, Mask(0), I32) -> Vector;
        "vp.fptosi": (Vector, Mask(0), I32) -> Vector;
        "vp.fptoui": (Vector, Mask(0), I32) -> Vector;
        "vp.fptrunc": (Vector, Mask(0), I32) -> Vector;
        "vp.frem": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.fshl": (Same(0), Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.fshr": (Same(0), Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.fsub": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.icmp": (Vector, Same(0), METADATA, Mask(0), I32) -> Mask(0);
        "vp.inttoptr": (Vector, Mask(0), I32) -> Vector;
        "vp.is.fpclass": (Vector, I32 [IMMARG], Mask(0), I32) -> Mask(0);
        "vp.llrint": (Vector, Mask(0), I32) -> Vector;
        "vp.lrint": (Vector, Mask(0), I32) -> Vector;
        "vp.lshr": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.maximum": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.maxnum": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.merge": (Mask(0), Same(0), Same(0), I32) -> Vector;
        "vp.minimum": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.minnum": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.mul": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.nearbyint": (Same(0), Mask(0), I32) -> Vector;
        "vp.or": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.ptrtoint": (Vector, Mask(0), I32) -> Vector;
        "vp.reduce.add": (Element(0), Vector, Mask(0), I32) -> Element(0);
        "vp.reduce.and": (Element(0), Vector, Mask(0), I32) -> Element(0);
        "vp.reduce.fadd": (Element(0), Vector, Mask(0), I32) -> Element(0);
        "vp.reduce.fmax": (Element(0), Vector, Mask(0), I32) -> Element(0);
        "vp.reduce.fmaximum": (Element(0), Vector, Mask(0), I32) -> Element(0);
        "vp.reduce.fmin": (Element(0), Vector, Mask(0), I32) -> Element(0);
        "vp.reduce.fminimum": (Element(0), Vector, Mask(0), I32) -> Element(0);
        "vp.reduce.fmul": (Element(0), Vector, Mask(0), I32) -> Element(0);
        "vp.reduce.mul": (Element(0), Vector, Mask(0), I32) -> Element(0);
        "vp.reduce.or": (Element(0), Vector, Mask(0), I32) -> Element(0);
        "vp.reduce.smax": (Element(0), Vector, Mask(0), I32) -> Element(0);
        "vp.reduce.smin": (Element(0), Vector, Mask(0), I32) -> Element(0);
        "vp.reduce.umax": (Element(0), Vector, Mask(0), I32) -> Element(0);
        "vp.reduce.umin": (Element(0), Vector, Mask(0), I32) -> Element(0);
        "vp.reduce.xor": (Element(0), Vector, Mask(0), I32) -> Element(0);
        "vp.rint": (Same(0), Mask(0), I32) -> Vector;
        "vp.round": (Same(0), Mask(0), I32) -> Vector;
        "vp.roundeven": (Same(0), Mask(0), I32) -> Vector;
        "vp.roundtozero": (Same(0), Mask(0), I32) -> Vector;
        "vp.sadd.sat": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.select": (Mask(0), Same(0), Same(0), I32) -> Vector;
        "vp.sext": (Vector, Mask(0), I32) -> Vector;
        "vp.shl": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.sitofp": (Vector, Mask(0), I32) -> Vector;
        "vp.smax": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.smin": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.sqrt": (Same(0), Mask(0), I32) -> Vector;
        "vp.ssub.sat": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.sub": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.trunc": (Vector, Mask(0), I32) -> Vector;
        "vp.uadd.sat": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.uitofp": (Vector, Mask(0), I32) -> Vector;
        "vp.umax": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.umin": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.usub.sat": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.xor": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.zext": (Vector, Mask(0), I32) -> Vector;
        "vscale" as VScale: () -> Int;
    }

    group(NO_MEMORY, &[NoCallback, NoFree, NoSync, NoUnwind, WillReturn]) => {
        "addressofreturnaddress": () -> Pointer;
        "alloc.token.id": (METADATA) -> Int [NOUNDEF];
        "convert.from.fp16": (I16) -> Float;
        "convert.to.fp16": (Float) -> I16;
        "donothing" as DoNothing: () -> VOID;
        "eh.recoverfp": (PTR, PTR) -> PTR;
        "expect" as Expect: (Same(0), Same(0)) -> Int;
        "expect.with.probability" as ExpectWithProbability: (Same(0), Same(0), DOUBLE [IMMARG]) -> Int;
        "experimental.gc.get.pointer.base": (Pointer [NOCAPTURE READNONE]) -> Pointer;
        "experimental.gc.get.pointer.offset": (Pointer [NOCAPTURE READNONE]) -> I64;
        "experimental.gc.relocate": (TOKEN, I32 [IMMARG], I32 [IMMARG]) -> Any;
        "experimental.gc.result": (TOKEN) -> Any;
        "experimental.vector.compress": (Same(0), Mask(0), Same(0)) -> Vector;
        "frameaddress" as FrameAddress: (I32 [IMMARG]) -> Pointer;
        "localaddress": () -> PTR;
        "localrecover": (PTR, PTR, I32 [IMMARG]) -> PTR;
        "loop.dependence.raw.mask": (PTR, PTR, I64 [IMMARG]) -> Vector;
        "loop.dependence.war.mask": (PTR, PTR, I64 [IMMARG]) -> Vector;
        "preserve.array.access.index": (Pointer, I32 [IMMARG], I32 [IMMARG]) -> Pointer;
        "preserve.struct.access.index": (Pointer, I32 [IMMARG], I32 [IMMARG]) -> Pointer;
        "preserve.union.access.index": (Pointer, I32 [IMMARG]) -> Pointer;
        "protected.field.ptr": (Same(0), I64, I1 [IMMARG]) -> Pointer;
        "ptrauth.blend": (I64, I64) -> I64;
        "ptrauth.sign": (I64, I32 [IMMARG], I64) -> I64;
        "ptrauth.sign.generic": (I64, I64) -> I64;
        "ptrauth.strip": (I64, I32 [IMMARG]) -> I64;
        "returnaddress" as ReturnAddress: (I32 [IMMARG]) -> PTR;
        "sdiv.fix": (Same(0), Same(0), I32 [IMMARG]) -> Int;
        "sdiv.fix.sat": (Same(0), Same(0), I32 [IMMARG]) -> Int;
        "sponentry": () -> Pointer;
        "ssa.copy": (Same(0) [RETURNED]) -> Any;
        "stepvector": () -> Vector;
        "thread.pointer": () -> Pointer;
        "type.checked.load": (PTR, I32, METADATA) -> PTR, I1;
        "type.checked.load.relative": (PTR, I32, METADATA) -> PTR, I1;
        "udiv.fix": (Same(0), Same(0), I32 [IMMARG]) -> Int;
        "udiv.fix.sat": (Same(0), Same(0), I32 [IMMARG]) -> Int;
        "vector.partial.reduce.fadd": (Float, Float) -> Same(0);
        "vp.sdiv": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.srem": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.udiv": (Same(0), Same(0), Mask(0), I32) -> Vector;
        "vp.urem": (Same(0), Same(0), Mask(0), I32) -> Vector;
    }

    group(READS_ARGUMENTS, &[NoCallback, NoFree, NoSync, NoUnwind, WillReturn]) => {
        "adjust.trampoline": (PTR) -> PTR;
        "coro.id": (I32, PTR [READNONE], PTR [NOCAPTURE READONLY], PTR) -> TOKEN;
        "coro.subfn.addr": (PTR [NOCAPTURE READONLY], I8) -> PTR;
        "experimental.vp.strided.load": (Pointer [NOCAPTURE], Int, Mask(0), I32) -> Vector;
        "load.relative" as LoadRelative: (PTR, Int) -> PTR;
        "masked.load": (Pointer [NOCAPTURE], Mask(0), Same(0)) -> Vector;
        "matrix.column.major.load": (PTR [NOCAPTURE], Int, I1 [IMMARG], I32 [IMMARG], I32 [IMMARG]) -> Vector;
        "vp.load": (Pointer [NOCAPTURE], Mask(0), I32) -> Vector;
        "vp.load.ff": (Pointer [NOCAPTURE], Mask(0), I32) -> Vector, I32;
    }

    group(INACCESSIBLE, &[NoCallback, NoFree, NoSync, NoUnwind, WillReturn]) => {
        "allow.runtime.check": (METADATA) -> I1 [NOUNDEF];
        "allow.sanitize.address": () -> I1 [NOUNDEF];
        "allow.sanitize.hwaddress": () -> I1 [NOUNDEF];
        "allow.sanitize.memory": () -> I1 [NOUNDEF];
        "allow.sanitize.thread": () -> I1 [NOUNDEF];
        "allow.ubsan.check": (I8 [IMMARG]) -> I1 [NOUNDEF];
        "annotation": (Same(0), Pointer, Same(1), I32) -> Int;
        "experimental.noalias.scope.decl" as NoAliasScopeDecl: (METADATA) -> VOID;
        "fake.use" as FakeUse: () variadic -> VOID;
        "get.fpenv": () -> Int;
        "get.fpmode": () -> Int;
        "get.rounding" as GetRounding: () -> I32;
        "objc.clang.arc.noop.use": () variadic -> VOID;
        "pseudoprobe": (I64, I64, I32, I64) -> VOID;
        "ptr.annotation": (Same(0), Pointer, Same(1), I32, Same(1)) -> Pointer;
        "reset.fpenv": () -> VOID;
        "reset.fpmode": () -> VOID;
        "set.fpenv": (Int) -> VOID;
        "set.fpmode": (Int) -> VOID;
        "set.rounding" as SetRounding: (I32) -> VOID;
        "sideeffect" as SideEffect: () -> VOID;
        "var.annotation": (Pointer, Pointer, Same(1), I32, Same(1)) -> VOID;
    }

    group(NO_MEMORY, &[NoCallback, NoCreateUndefOrPoison, NoFree, NoSync, NoUnwind, Speculatable, WillReturn]) => {
        "arithmetic.fence": (Same(0)) -> Float;
        "bitreverse" as BitReverse PURE: (Same(0)) -> Int;
        "bswap" as BSwap PURE: (Same(0)) -> Int;
        "canonicalize" as Canonicalize FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "ceil" as Ceil FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "clmul": (Same(0), Same(0)) -> Int;
        "copysign" as CopySign PURE: (Same(0), Same(0)) -> Float;
        "cos" as Cos FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "ctpop" as CtPop PURE: (Same(0)) -> Int;
        "exp" as Exp FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "exp10" as Exp10 FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "exp2" as Exp2 FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "fabs" as FAbs PURE: (Same(0)) -> Float;
        "floor" as Floor FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "fma" as Fma FLOAT_ARITHMETIC: (Same(0), Same(0), Same(0)) -> Float;
        "fmuladd" as FMulAdd FLOAT_ARITHMETIC: (Same(0), Same(0), Same(0)) -> Float;
        "fptosi.sat" as FpToSiSat FLOAT_ARITHMETIC: (Float) -> Int;
        "fptoui.sat" as FpToUiSat FLOAT_ARITHMETIC: (Float) -> Int;
        "fptrunc.round": (Float, METADATA) -> Float;
        "frexp" as FrExp FLOAT_ARITHMETIC: (Same(0)) -> Float, Int;
        "fshl" as FShl PURE: (Same(0), Same(0), Same(0)) -> Int;
        "fshr" as FShr PURE: (Same(0), Same(0), Same(0)) -> Int;
        "is.fpclass" as IsFpClass PURE: (Float, I32 [IMMARG]) -> Mask(0);
        "ldexp" as LdExp FLOAT_ARITHMETIC: (Same(0), Int) -> Float;
        "llrint" as LlRint FLOAT_ARITHMETIC: (Float) -> Int;
        "llround" as LlRound FLOAT_ARITHMETIC: (Float) -> Int;
        "log" as Log FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "log10" as Log10 FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "log2" as Log2 FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "lrint" as LRint FLOAT_ARITHMETIC: (Float) -> Int;
        "lround" as LRound FLOAT_ARITHMETIC: (Float) -> Int;
        "maximum" as Maximum FLOAT_ARITHMETIC: (Same(0), Same(0)) -> Float;
        "maximumnum" as MaximumNum FLOAT_ARITHMETIC: (Same(0), Same(0)) -> Float;
        "maxnum" as MaxNum FLOAT_ARITHMETIC: (Same(0), Same(0)) -> Float;
        "minimum" as Minimum FLOAT_ARITHMETIC: (Same(0), Same(0)) -> Float;
        "minimumnum" as MinimumNum FLOAT_ARITHMETIC: (Same(0), Same(0)) -> Float;
        "minnum" as MinNum FLOAT_ARITHMETIC: (Same(0), Same(0)) -> Float;
        "nearbyint" as NearbyInt FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "pow" as Pow FLOAT_ARITHMETIC: (Same(0), Same(0)) -> Float;
        "powi" as PowI FLOAT_ARITHMETIC: (Same(0), Int) -> Float;
        "ptrmask" as PtrMask PURE: (Same(0), Int) -> Any;
        "rint" as Rint FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "round" as Round FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "roundeven" as RoundEven FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "sadd.sat" as SAddSat COMMUTATIVE: (Same(0), Same(0)) -> Int;
        "sadd.with.overflow" as SAddOverflow COMMUTATIVE: (Same(0), Same(0)) -> Int, Mask(0);
        "scmp" as SCmp PURE: (Int, Same(1)) -> Int [SIGN_RANGE];
        "sin" as Sin FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "smax" as SMax COMMUTATIVE: (Same(0), Same(0)) -> Int;
        "smin" as SMin COMMUTATIVE: (Same(0), Same(0)) -> Int;
        "smul.with.overflow" as SMulOverflow COMMUTATIVE: (Same(0), Same(0)) -> Int, Mask(0);
        "sqrt" as Sqrt FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "ssub.sat" as SSubSat PURE: (Same(0), Same(0)) -> Int;
        "ssub.with.overflow" as SSubOverflow PURE: (Same(0), Same(0)) -> Int, Mask(0);
        "trunc" as Trunc FLOAT_ARITHMETIC: (Same(0)) -> Float;
        "uadd.sat" as UAddSat COMMUTATIVE: (Same(0), Same(0)) -> Int;
        "uadd.with.overflow" as UAddOverflow COMMUTATIVE: (Same(0), Same(0)) -> Int, Mask(0);
        "ucmp" as UCmp PURE: (Int, Same(1)) -> Int [SIGN_RANGE];
        "umax" as UMax COMMUTATIVE: (Same(0), Same(0)) -> Int;
        "umin" as UMin COMMUTATIVE: (Same(0), Same(0)) -> Int;
        "umul.with.overflow" as UMulOverflow COMMUTATIVE: (Same(0), Same(0)) -> Int, Mask(0);
        "usub.sat" as USubSat PURE: (Same(0), Same(0)) -> Int;
        "usub.with.overflow" as USubOverflow PURE: (Same(0), Same(0)) -> Int, Mask(0);
    }

    group(ANY_MEMORY, &[NoUnwind]) => {
        "asan.check.memaccess": (PTR, I32 [IMMARG]) -> VOID;
        "clear_cache": (PTR, PTR) -> VOID;
        "coro.alloc": (TOKEN) -> I1;
        "coro.alloca.alloc": (Int, I32) -> TOKEN;
        "coro.alloca.free": (TOKEN) -> VOID;
        "coro.alloca.get": (TOKEN) -> PTR;
        "coro.async.context.alloc": (PTR, PTR) -> PTR;
        "coro.async.context.dealloc": (PTR) -> VOID;
        "coro.async.size.replace": (PTR, PTR) -> VOID;
        "coro.begin": (TOKEN, PTR [WRITEONLY]) -> PTR;
        "coro.begin.custom.abi": (TOKEN, PTR [WRITEONLY], I32) -> PTR;
        "coro.end": (PTR, I1, TOKEN) -> VOID;
        "coro.end.async": (PTR, I1) variadic -> VOID;
        "coro.end.results": () variadic -> TOKEN;
        "coro.id.async": (I32, I32, I32, PTR) -> TOKEN;
        "coro.id.retcon": (I32, I32, PTR, PTR, PTR, PTR) -> TOKEN;
        "coro.id.retcon.once": (I32, I32, PTR, PTR, PTR, PTR) -> TOKEN;
        "coro.suspend": (TOKEN, I1) -> I8;
        "coro.suspend.retcon": () variadic -> Any;
        "debugtrap" as DebugTrap: () -> VOID;
        "eh.dwarf.cfa": (I32) -> PTR;
        "eh.return.i32": (I32, PTR) -> VOID;
        "eh.return.i64": (I64, PTR) -> VOID;
        "eh.sjlj.functioncontext": (PTR) -> VOID;
        "eh.sjlj.setjmp": (PTR) -> I32;
        "eh.sjlj.setup.dispatch": () -> VOID;
        "eh.unwind.init": () -> VOID;
        "gcroot": (PTR, PTR) -> VOID;
        "hwasan.check.memaccess": (PTR, PTR, I32 [IMMARG]) -> VOID;
        "hwasan.check.memaccess.fixedshadow": (PTR, I32 [IMMARG], I64 [IMMARG]) -> VOID;
        "hwasan.check.memaccess.shortgranules": (PTR, PTR, I32 [IMMARG]) -> VOID;
        "hwasan.check.memaccess.shortgranules.fixedshadow": (PTR, I32 [IMMARG], I64 [IMMARG]) -> VOID;
        "instrprof.callsite": (PTR, I64, I32, I32, PTR) -> VOID;
        "instrprof.cover": (PTR, I64, I32, I32) -> VOID;
        "instrprof.increment": (PTR, I64, I32, I32) -> VOID;
        "instrprof.increment.step": (PTR, I64, I32, I32, I64) -> VOID;
        "instrprof.mcdc.parameters": (PTR, I64, I32) -> VOID;
        "instrprof.mcdc.tvbitmap.update": (PTR, I64, I32, PTR) -> VOID;
        "instrprof.timestamp": (PTR, I64, I32, I32) -> VOID;
        "instrprof.value.profile": (PTR, I64, I64, I32, I32) -> VOID;
        "objc.arc.annotation.bottomup.bbend": (PTR, PTR) -> VOID;
        "objc.arc.annotation.bottomup.bbstart": (PTR, PTR) -> VOID;
        "objc.arc.annotation.topdown.bbend": (PTR, PTR) -> VOID;
        "objc.arc.annotation.topdown.bbstart": (PTR, PTR) -> VOID;
        "objc.autorelease": (PTR [RETURNED]) -> PTR;
        "objc.autoreleasePoolPop": (PTR) -> VOID;
        "objc.autoreleasePoolPush": () -> PTR;
        "objc.autoreleaseReturnValue": (PTR [RETURNED]) -> PTR;
        "objc.claimAutoreleasedReturnValue": (PTR) -> PTR;
        "objc.clang.arc.use": () variadic -> VOID;
        "objc.copyWeak": (PTR, PTR) -> VOID;
        "objc.destroyWeak": (PTR) -> VOID;
        "objc.initWeak": (PTR, PTR) -> PTR;
        "objc.loadWeak": (PTR) -> PTR;
        "objc.loadWeakRetained": (PTR) -> PTR;
        "objc.moveWeak": (PTR, PTR) -> VOID;
        "objc.release": (PTR) -> VOID;
        "objc.retain": (PTR [RETURNED]) -> PTR;
        "objc.retain.autorelease": (PTR [RETURNED]) -> PTR;
        "objc.retainAutorelease": (PTR [RETURNED]) -> PTR;
        "objc.retainAutoreleaseReturnValue": (PTR [RETURNED]) -> PTR;
        "objc.retainAutoreleasedReturnValue": (PTR) -> PTR;
        "objc.retainBlock": (PTR) -> PTR;
        "objc.retainedObject": (PTR) -> PTR;
        "objc.storeStrong": (PTR, PTR) -> VOID;
        "objc.storeWeak": (PTR, PTR) -> PTR;
        "objc.sync.enter": (PTR) -> I32;
        "objc.sync.exit": (PTR) -> I32;
        "objc.unretainedObject": (PTR) -> PTR;
        "objc.unretainedPointer": (PTR) -> PTR;
        "objc.unsafeClaimAutoreleasedReturnValue": (PTR) -> PTR;
        "read_volatile_register": (METADATA) -> Int;
        "swift.async.context.addr": () -> PTR;
    }

    group(WRITES_INACCESSIBLE, &[NoCallback, NoFree, NoSync, NoUnwind, WillReturn]) => {
        "assume" as Assume: (I1 [NOUNDEF]) -> VOID;
    }

    group(ANY_MEMORY, &[NoCallback, NoFree, NoSync, NoUnwind, WillReturn]) => {
        "call.preallocated.arg": (TOKEN, I32 [IMMARG]) -> PTR;
        "call.preallocated.setup": (I32 [IMMARG]) -> TOKEN;
        "call.preallocated.teardown": (TOKEN) -> VOID;
        "get.dynamic.area.offset": () -> Int;
        "icall.branch.funnel": () variadic -> VOID;
        "localescape" as LocalEscape: () variadic -> VOID;
        "pcmarker": (I32) -> VOID;
        "readcyclecounter": () -> I64;
        "readsteadycounter": () -> I64;
        "reloc.none": (METADATA) -> VOID;
        "stackaddress": () -> Pointer;
        "stackguard": () -> PTR;
        "stackprotector": (PTR, PTR) -> VOID;
        "stackrestore" as StackRestore: (Pointer) -> VOID;
        "stacksave" as StackSave: () -> Pointer;
        "va_copy" as VaCopy: (Pointer, Same(0)) -> VOID;
        "va_end" as VaEnd: (Pointer) -> VOID;
        "va_start" as VaStart: (Pointer) -> VOID;
        "vp.scatter": (Vector, Pointers(0), Mask(0), I32) -> VOID;
    }

    group(ANY_MEMORY, &[NoMerge, NoUnwind]) => {
        "callbr.landingpad": (Same(0)) -> Any;
        "coro.async.resume": () -> PTR;
        "coro.save": (PTR) -> TOKEN;
        "coro.suspend.async": (I32, PTR, PTR) variadic -> Any;
    }

    group(INACCESSIBLE, &[NoCallback, NoDuplicate, NoFree, NoSync, NoUnwind, WillReturn]) => {
        "codeview.annotation": (METADATA) -> VOID;
    }

    group(NO_MEMORY, &[NoUnwind]) => {
        "coro.align": () -> Int;
        "coro.frame": () -> PTR;
        "coro.is_in_ramp": () -> I1;
        "coro.noop": () -> PTR;
        "coro.prepare.async": (PTR) -> PTR;
        "coro.prepare.retcon": (PTR) -> PTR;
        "coro.promise": (PTR [NOCAPTURE], I32, I1) -> PTR;
        "coro.size": () -> Int;
        "eh.exceptioncode": (TOKEN) -> I32;
        "eh.exceptionpointer": (TOKEN) -> Pointer;
        "eh.sjlj.callsite": (I32 [IMMARG]) -> VOID;
        "eh.sjlj.lsda": () -> PTR;
        "eh.typeid.for" as EhTypeIdFor: (Pointer) -> I32;
        "ptrauth.auth": (I64, I32 [IMMARG], I64) -> I64;
        "ptrauth.resign": (I64, I32 [IMMARG], I64, I32 [IMMARG], I64) -> I64;
        "seh.scope.begin": () -> VOID;
        "seh.scope.end": () -> VOID;
    }

    group(ANY_MEMORY, &[]) => {
        "coro.await.suspend.bool": (PTR, PTR, PTR) -> I1;
        "coro.await.suspend.handle": (PTR, PTR, PTR) -> VOID;
        "coro.await.suspend.void": (PTR, PTR, PTR) -> VOID;
        "coro.destroy": (PTR) -> VOID;
        "coro.resume": (PTR) -> VOID;
        "experimental.deoptimize": () variadic -> Any;
        "experimental.gc.statepoint":
            (I64 [IMMARG], I32 [IMMARG], Pointer, I32 [IMMARG], I32 [IMMARG]) variadic -> TOKEN;
        "experimental.guard": (I1) variadic -> VOID;
        "experimental.patchpoint": (I64 [IMMARG], I32 [IMMARG], PTR, I32 [IMMARG]) variadic -> Any;
        "experimental.patchpoint.void": (I64 [IMMARG], I32 [IMMARG], PTR, I32 [IMMARG]) variadic -> VOID;
    }

    group(ARGUMENTS, &[NoUnwind]) => {
        "coro.done": (PTR [NOCAPTURE READONLY]) -> I1;
        "gcwrite": (PTR, PTR [NOCAPTURE], PTR [NOCAPTURE]) -> VOID;
    }

    group(READS_ARGUMENTS, &[NoUnwind]) => {
        "coro.free": (TOKEN, PTR [NOCAPTURE READONLY]) -> PTR;
        "gcread": (PTR, PTR) -> PTR;
    }

    group(ANY_MEMORY, &[NoReturn, NoUnwind]) => {
        "eh.sjlj.longjmp": (PTR) -> VOID;
    }

    group(INACCESSIBLE, &[NoCallback, NoFree, NoSync, NoUnwind, StrictFp, WillReturn]) => {
        "experimental.constrained.acos": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.asin": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.atan": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.atan2": (Same(0), Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.ceil": (Same(0), METADATA) -> Float;
        "experimental.constrained.cos": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.cosh": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.exp": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.exp2": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.fadd": (Same(0), Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.fcmp": (Float, Same(0), METADATA, METADATA) -> Mask(0);
        "experimental.constrained.fcmps": (Float, Same(0), METADATA, METADATA) -> Mask(0);
        "experimental.constrained.fdiv": (Same(0), Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.floor": (Same(0), METADATA) -> Float;
        "experimental.constrained.fma": (Same(0), Same(0), Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.fmul": (Same(0), Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.fmuladd": (Same(0), Same(0), Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.fpext": (Float, METADATA) -> Float;
        "experimental.constrained.fptosi": (Float, METADATA) -> Int;
        "experimental.constrained.fptoui": (Float, METADATA) -> Int;
        "experimental.constrained.fptrunc": (Float, METADATA, METADATA) -> Float;
        "experimental.constrained.frem": (Same(0), Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.fsub": (Same(0), Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.ldexp": (Same(0), Int, METADATA, METADATA) -> Float;
        "experimental.constrained.llrint": (Float, METADATA, METADATA) -> Int;
        "experimental.constrained.llround": (Float, METADATA) -> Int;
        "experimental.constrained.log": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.log10": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.log2": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.lrint": (Float, METADATA, METADATA) -> Int;
        "experimental.constrained.lround": (Float, METADATA) -> Int;
        "experimental.constrained.maximum": (Same(0), Same(0), METADATA) -> Float;
        "experimental.constrained.maxnum": (Same(0), Same(0), METADATA) -> Float;
        "experimental.constrained.minimum": (Same(0), Same(0), METADATA) -> Float;
        "experimental.constrained.minnum": (Same(0), Same(0), METADATA) -> Float;
        "experimental.constrained.nearbyint": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.pow": (Same(0), Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.powi": (Same(0), I32, METADATA, METADATA) -> Float;
        "experimental.constrained.rint": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.round": (Same(0), METADATA) -> Float;
        "experimental.constrained.roundeven": (Same(0), METADATA) -> Float;
        "experimental.constrained.sin": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.sinh": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.sitofp": (Int, METADATA, METADATA) -> Float;
        "experimental.constrained.sqrt": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.tan": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.tanh": (Same(0), METADATA, METADATA) -> Float;
        "experimental.constrained.trunc": (Same(0), METADATA) -> Float;
        "experimental.constrained.uitofp": (Int, METADATA, METADATA) -> Float;
    }

    group(NO_MEMORY, &[Convergent, NoCallback, NoFree, NoSync, NoUnwind, WillReturn]) => {
        "experimental.convergence.anchor": () -> TOKEN;
        "experimental.convergence.entry": () -> TOKEN;
        "experimental.convergence.loop": () -> TOKEN;
        "is.constant" as IsConstant: (Any) -> I1;
    }

    group(WRITES_ARGUMENTS, &[NoCallback, NoFree, NoUnwind, WillReturn]) => {
        "experimental.memset.pattern": (Pointer [NOCAPTURE WRITEONLY], Any, Int, I1 [IMMARG]) -> VOID;
        "memset" as Memset: (Pointer [NOCAPTURE WRITEONLY], I8, Int, I1 [IMMARG]) -> VOID;
        "memset.inline" as MemsetInline: (Pointer [NOCAPTURE WRITEONLY], I8, Int, I1 [IMMARG]) -> VOID;
    }

    group(ANY_MEMORY, &[NoCallback, NoFree, NoSync, WillReturn]) => {
        "experimental.stackmap": (I64 [IMMARG], I32 [IMMARG]) variadic -> VOID;
    }

    group(ARGUMENTS, &[NoCallback, NoFree, NoSync, NoUnwind, WillReturn]) => {
        "experimental.vector.histogram.add": (Vector, Int, Mask(0)) -> VOID;
        "experimental.vector.histogram.uadd.sat": (Vector, Int, Mask(0)) -> VOID;
        "experimental.vector.histogram.umax": (Vector, Int, Mask(0)) -> VOID;
        "experimental.vector.histogram.umin": (Vector, Int, Mask(0)) -> VOID;
        "init.trampoline": (PTR [NOCAPTURE WRITEONLY], PTR [READNONE], PTR [READNONE]) -> VOID;
        "invariant.end" as InvariantEnd: (PTR, I64 [IMMARG], Pointer [NOCAPTURE]) -> VOID;
        "invariant.start" as InvariantStart: (I64 [IMMARG], Pointer [NOCAPTURE]) -> PTR;
        "lifetime.end" as LifetimeEnd: (Pointer [NOCAPTURE]) -> VOID;
        "lifetime.start" as LifetimeStart: (Pointer [NOCAPTURE]) -> VOID;
    }

    group(WRITES_ARGUMENTS, &[NoCallback, NoFree, NoSync, NoUnwind, WillReturn]) => {
        "experimental.vp.strided.store": (Vector, Pointer [NOCAPTURE], Int, Mask(0), I32) -> VOID;
        "masked.compressstore": (Vector, PTR [NOCAPTURE], Mask(0)) -> VOID;
        "masked.store": (Vector, Pointer [NOCAPTURE], Mask(0)) -> VOID;
        "matrix.column.major.store":
            (Vector, PTR [NOCAPTURE WRITEONLY], Int, I1 [IMMARG], I32 [IMMARG], I32 [IMMARG]) -> VOID;
        "vp.store": (Vector, Pointer [NOCAPTURE], Mask(0), I32) -> VOID;
    }

    group(INACCESSIBLE, &[NoCallback, NoFree, NoSync, NoUnwind, Speculatable, WillReturn]) => {
        "experimental.widenable.condition": () -> I1 [NOUNDEF];
        "launder.invariant.group": (Same(0)) -> Pointer;
    }

    group(ANY_MEMORY, &[NoCallback, NoDuplicate, NoFree, NoSync, NoUnwind, WillReturn]) => {
        "loop.decrement": (Int) -> I1;
        "loop.decrement.reg": (Same(0), Same(0)) -> Int;
        "set.loop.iterations": (Int) -> VOID;
        "start.loop.iterations": (Same(0)) -> Int;
        "test.set.loop.iterations": (Int) -> I1;
        "test.start.loop.iterations": (Same(0)) -> Int, I1;
    }

    group(READS, &[NoCallback, NoFree, NoSync, NoUnwind, WillReturn]) => {
        "masked.expandload": (PTR [NOCAPTURE], Mask(0), Same(0)) -> Vector;
        "masked.gather": (Pointers(0), Mask(0), Same(0)) -> Vector;
        "read_register": (METADATA) -> Int;
        "vp.gather": (Pointers(0), Mask(0), I32) -> Vector;
    }

    group(WRITES, &[NoCallback, NoFree, NoSync, NoUnwind, WillReturn]) => {
        "masked.scatter": (Vector, Pointers(0), Mask(0)) -> VOID;
    }

    group(ARGUMENTS, &[NoCallback, NoFree, NoUnwind, WillReturn]) => {
        "memcpy" as Memcpy:
            (Pointer [NOCAPTURE NOALIAS WRITEONLY], Pointer [NOCAPTURE NOALIAS READONLY], Int, I1 [IMMARG]) -> VOID;
        "memcpy.inline" as MemcpyInline:
            (Pointer [NOCAPTURE NOALIAS WRITEONLY], Pointer [NOCAPTURE NOALIAS READONLY], Int, I1 [IMMARG]) -> VOID;
        "memmove" as Memmove: (Pointer [NOCAPTURE WRITEONLY], Pointer [NOCAPTURE READONLY], Int, I1 [IMMARG]) -> VOID;
    }

    group(ARGUMENTS, &[NoSync, NoUnwind, WillReturn]) => {
        "memcpy.element.unordered.atomic":
            (Pointer [NOCAPTURE WRITEONLY], Pointer [NOCAPTURE READONLY], Int, I32 [IMMARG]) -> VOID;
        "memmove.element.unordered.atomic":
            (Pointer [NOCAPTURE WRITEONLY], Pointer [NOCAPTURE READONLY], Int, I32 [IMMARG]) -> VOID;
    }

    group(WRITES_ARGUMENTS, &[NoSync, NoUnwind, WillReturn]) => {
        "memset.element.unordered.atomic": (Pointer [NOCAPTURE WRITEONLY], I8, Int, I32 [IMMARG]) -> VOID;
    }

    group(ARGUMENTS_OR_INACCESSIBLE, &[NoCallback, NoFree, NoSync, NoUnwind, WillReturn]) => {
        "prefetch" as Prefetch: (Pointer [NOCAPTURE READONLY], I32 [IMMARG], I32 [IMMARG], I32 [IMMARG]) -> VOID;
    }

    group(WRITES, &[NoUnwind, WillReturn]) => {
        "seh.try.begin": () -> VOID;
        "seh.try.end": () -> VOID;
    }

    group(WRITES_INACCESSIBLE, &[Cold, NoReturn, NoUnwind]) => {
        "trap" as Trap: () -> VOID;
        "ubsantrap" as UbsanTrap: (I8 [IMMARG]) -> VOID;
    }

    group(ANY_MEMORY, &[NoCallback, NoUnwind]) => {
        "write_register": (METADATA, Int) -> VOID;
    }

    group(WRITES, &[NoUnwind]) => {
        "xray.customevent": (PTR [NOCAPTURE READONLY], I64) -> VOID;
        "xray.typedevent": (I64, PTR [NOCAPTURE READONLY], I64) -> VOID;
    }
}
