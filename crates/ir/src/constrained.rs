//! Constrained floating-point operations.
//!
//! A constrained operation is stored as the call that LLVM has for it, so a pass that knows nothing of it sees a call
//! with effects and leaves it where it is. [`Constrained`] shows it as the ordinary operation with a [`Constraint`].

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::{
    Body, CallSite, ExceptionBehaviour, FloatPredicate, Inst, Intrinsic, IntrinsicSignature, Module, Opcode, Pattern,
    Rounding, Row, Slot, Type, Value,
};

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
        let name = module.name(body.direct_callee(call)?).strip_prefix(Self::PREFIX.as_bytes())?;
        let stem = name.split(|&byte| byte == b'.').next()?;
        if !cx.call_site(body[call].call_site()).bundles.is_empty() {
            return None;
        }
        // The arguments are the operands, perhaps a word for the mode or the predicate, and a word for the exceptions.
        let as_word = |&value: &Value| cx.metadata.as_string(body[value].as_metadata()?);
        let mut operands = &body.operands(call)[1..];
        let exceptions = as_word(operands.split_off_last()?)?.strip_prefix(b"fpexcept.")?;
        let word = as_word(operands.last()?);
        if word.is_some() {
            operands.split_off_last();
        }
        if !(1..=Row::INLINE_OPERANDS).contains(&operands.len()) {
            return None;
        }

        let ty = body.ty(call);
        let mut constraint = Constraint::dynamic(ExceptionBehaviour::from_name(exceptions)?);
        let mut row = if let b"fcmp" | b"fcmps" = stem {
            constraint.is_signalling = stem == b"fcmps";
            Row::fcmp(FloatPredicate::from_name(word?)?, ty, *operands.first()?, *operands.get(1)?)
        } else {
            if let Some(mode) = word.filter(|word| *word != b"round.dynamic") {
                constraint.rounding = Some(Rounding::from_name(mode.strip_prefix(b"round.")?)?);
            }
            Self::plain_operation(stem, ty)
        };
        row.set_inline_operands(operands);
        row.inline_operands_mut()?.iter_mut().for_each(|operand| *operand = body.resolve(*operand));
        Some(Self { row: row.with_flags(body[call].flags), constraint })
    }

    /// The instruction or the intrinsic that is called `stem`, without operands.
    fn plain_operation(stem: &[u8], ty: Type) -> Row {
        use Opcode::*;
        let opcodes = [FAdd, FMul, FSub, FDiv, FRem, FpExt, FpTrunc, SiToFp, UiToFp, FpToSi, FpToUi];
        match opcodes.iter().find(|op| op.name().as_bytes() == stem) {
            Some(&op) => Row::new(op, ty, &[]),
            None => Row::call(Call, ty, CallSite::from_u32(0), Intrinsic::of_stem(stem)),
        }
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
