//! The vocabulary of floating point: rounding, exception behaviour, classes of values, and subnormal modes.
//!
//! A constrained operation is stored as the call that LLVM has for it, so a pass that knows nothing of it sees a call
//! with effects and leaves it where it is. [`Constrained`] shows it as the ordinary operation with a [`Constraint`].

use std::sync::LazyLock;

use bitflags::bitflags;
use rustc_hash::FxHashMap;

use crate::modifier::keyword_enum;
use crate::{
    Attrs, Body, CallSite, FloatPredicate, Inst, Intrinsic, IntrinsicSignature, Module, Opcode, Pattern, Row, Slot,
    Type, Value,
};

keyword_enum! {
    /// An IEEE 754 rounding direction, in the order of `llvm.get.rounding`.
    #[derive(Default)]
    Rounding {
        TowardZero "towardzero", #[default] NearestEven "tonearest", Upward "upward", Downward "downward",
        NearestAway "tonearestaway",
    }
}

keyword_enum! {
    /// What becomes of an operation's exceptions, from the loosest to the strictest.
    #[derive(PartialOrd, Ord)]
    ExceptionBehaviour {
        /// They may be lost or added.
        Ignore "ignore",
        /// They may be lost.
        MayTrap "maytrap",
        Strict "strict",
    }
}

/// What a constrained operation says beyond the ordinary one.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Constraint {
    /// The mode that is promised to be in force. `None` is `round.dynamic`, or an operation that names no mode.
    pub rounding: Option<Rounding>,
    pub exceptions: ExceptionBehaviour,
    /// It is `fcmps`, which signals on a quiet NaN too.
    pub is_signalling: bool,
}

impl Constraint {
    /// In whatever mode is in force.
    pub const fn dynamic(exceptions: ExceptionBehaviour) -> Self {
        Self { rounding: None, exceptions, is_signalling: false }
    }

    pub fn is_strict(self) -> bool {
        self.exceptions == ExceptionBehaviour::Strict
    }

    /// The modes in which the operation may run.
    pub fn modes(self) -> &'static [Rounding] {
        self.rounding.map_or(Rounding::ALL, |mode| &Rounding::ALL[mode as usize..=mode as usize])
    }
}

/// A call to `llvm.experimental.constrained.*`, seen as the operation that it performs.
#[derive(Clone, Copy, Debug)]
pub struct Constrained {
    /// It belongs to no function. As a `call` it names the plain intrinsic, and its operands are just the arguments.
    pub row: Row,
    pub constraint: Constraint,
}

impl Constrained {
    pub const PREFIX: &str = "llvm.experimental.constrained.";

    /// The operation that `inst` performs, if it is a constrained one that says nothing else.
    #[inline]
    pub fn of(module: &Module, body: &Body, inst: Inst) -> Option<Self> {
        let row = &body[inst];
        if row.op == Opcode::Call && row.intrinsic() == Intrinsic::Unknown {
            Self::decode(module, body, inst)
        } else {
            None
        }
    }

    fn decode(module: &Module, body: &Body, call: Inst) -> Option<Self> {
        let cx = &module.cx;
        let ty = body.ty(call);
        let name = module.name(body.direct_callee(call)?).strip_prefix(Self::PREFIX.as_bytes())?;
        let stem = name.split(|&byte| byte == b'.').next()?;
        let text = |value: &Value| cx.metadata.as_string(body[*value].as_metadata()?);
        let site = cx.call_site(body[call].call_site());
        let (last, args) = body.operands(call)[1..].split_last().filter(|_| site.bundles.is_empty())?;
        let mut constraint =
            Constraint::dynamic(ExceptionBehaviour::from_name(text(last)?.strip_prefix(b"fpexcept.")?)?);
        let (word, operands) =
            args.split_last().map(|(last, rest)| text(last).map_or((None, args), |word| (Some(word), rest)))?;
        let mut row = if let b"fcmp" | b"fcmps" = stem {
            constraint.is_signalling = stem == b"fcmps";
            Row::fcmp(FloatPredicate::from_name(word?)?, ty, *operands.first()?, *operands.get(1)?)
        } else {
            if let Some(word) = word.filter(|word| *word != b"round.dynamic") {
                constraint.rounding = Some(Rounding::from_name(word.strip_prefix(b"round.")?)?);
            }
            use Opcode::*;
            let opcodes = [FAdd, FMul, FSub, FDiv, FRem, FpExt, FpTrunc, SiToFp, UiToFp, FpToSi, FpToUi];
            match opcodes.iter().find(|op| op.name().as_bytes() == stem) {
                Some(&op) => Row::new(op, ty, &[]),
                None => Row::call(Opcode::Call, ty, CallSite::from_u32(0), Intrinsic::of_stem(stem)),
            }
        };
        row.set_inline_operands(Some(operands).filter(|all| (1..=Row::INLINE_OPERANDS).contains(&all.len()))?);
        row.inline_operands_mut()?.iter_mut().for_each(|operand| *operand = body.resolve(*operand));
        Some(Self { row: row.with_flags(body[call].flags), constraint })
    }

    /// The constrained form of the operation that is called `name`, such as `fadd` or `sqrt`.
    fn signature_named(name: &str) -> Option<&'static IntrinsicSignature> {
        static BY_NAME: LazyLock<FxHashMap<&str, &IntrinsicSignature>> = LazyLock::new(|| {
            let prefix = &Constrained::PREFIX["llvm.".len()..];
            IntrinsicSignature::all()
                .iter()
                .filter_map(|known| Some((known.stem.strip_prefix(prefix)?, known)))
                .collect()
        });
        BY_NAME.get(name).copied()
    }

    /// The intrinsic that performs it, if LLVM has one and the row says which.
    pub fn signature(&self) -> Option<&'static IntrinsicSignature> {
        Self::signature_named(match self.row.op {
            Opcode::FCmp if self.constraint.is_signalling => "fcmps",
            Opcode::Call => self.row.intrinsic().name(),
            op => op.name(),
        })
    }

    /// Does its call have an argument for the rounding mode? A comparison has its predicate in that place.
    pub fn names_mode(&self) -> bool {
        let is_word = |slot: &&Slot| slot.pattern == Pattern::Exactly(Type::METADATA);
        let has_two_words = |known: &IntrinsicSignature| known.params.iter().filter(is_word).count() == 2;
        self.row.op != Opcode::FCmp && self.signature().is_none_or(has_two_words)
    }

    pub fn operands(&self) -> &[Value] {
        self.row.inline_operands().unwrap_or_default()
    }
}

impl Row {
    /// Is it a plain operation that rounds or signals? `fneg` only flips a bit.
    #[inline]
    pub fn is_float_arithmetic(&self) -> bool {
        use Opcode::*;
        match self.op {
            FAdd | FSub | FMul | FDiv | FRem | FCmp | FpExt | FpTrunc | SiToFp | UiToFp | FpToSi | FpToUi => true,
            _ => self.intrinsic().is_float_arithmetic(),
        }
    }
}

bitflags! {
    /// A set of kinds of float, numbered as `llvm.is.fpclass` and `nofpclass` have them.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub struct FloatClasses: u16 {
        const SNAN = 1;
        const QNAN = 1 << 1;
        const NINF = 1 << 2;
        const NNORM = 1 << 3;
        const NSUB = 1 << 4;
        const NZERO = 1 << 5;
        const PZERO = 1 << 6;
        const PSUB = 1 << 7;
        const PNORM = 1 << 8;
        const PINF = 1 << 9;

        const NAN = Self::SNAN.bits() | Self::QNAN.bits();
        const INF = Self::NINF.bits() | Self::PINF.bits();
        const NORM = Self::NNORM.bits() | Self::PNORM.bits();
        const SUB = Self::NSUB.bits() | Self::PSUB.bits();
        const ZERO = Self::NZERO.bits() | Self::PZERO.bits();
        const NEGATIVE = 0b1111 << 2;
        const POSITIVE = 0b1111 << 6;
    }
}

impl FloatClasses {
    /// The classes of the values with their signs flipped.
    pub fn negated(self) -> Self {
        let numbers = ((self.bits() >> 2) as u8).reverse_bits();
        self & Self::NAN | Self::from_bits_retain(u16::from(numbers) << 2)
    }

    /// Those that `nnan` and `ninf` turn into poison.
    pub fn forbidden_by(flags: crate::Flags) -> Self {
        let when = |flag, classes| if flags.contains(flag) { classes } else { Self::empty() };
        when(crate::Flags::NNAN, Self::NAN) | when(crate::Flags::NINF, Self::INF)
    }
}

keyword_enum! {
    /// What becomes of a subnormal number.
    Flushing { Ieee "ieee", PreserveSign "preserve-sign", PositiveZero "positive-zero", Dynamic "dynamic", }
}

/// A function's `denormal-fp-math` for one type.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct SubnormalMode {
    pub output: Flushing,
    pub input: Flushing,
}

impl SubnormalMode {
    pub const IEEE: Self = Self { output: Flushing::Ieee, input: Flushing::Ieee };

    /// The mode for scalars of type `ty` in a function with these attributes. An unknown word promises nothing.
    pub fn of(attrs: &Attrs, ty: Type) -> Self {
        let for_float = attrs.string(b"denormal-fp-math-f32").filter(|_| ty == Type::FLOAT);
        let Some(text) = for_float.or(attrs.string(b"denormal-fp-math")).filter(|text| !text.is_empty()) else {
            return Self::IEEE;
        };
        let mut words =
            text.split(|&byte| byte == b',').map(|word| Flushing::from_name(word).unwrap_or(Flushing::Dynamic));
        let output = words.next().unwrap_or(Flushing::Dynamic);
        Self { output, input: words.next().unwrap_or(output) }
    }
}
