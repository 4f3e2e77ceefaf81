//! A parsed rule, and what each part of it means.

use phinery_ir::{
    CallSite, Flags, FloatClasses, FloatPredicate, IntPredicate, Intrinsic, Opcode, Rounding, Row, Type, Value,
};

/// A rewrite, which holds if the result refines the pattern wherever the conditions hold and every constant term of
/// the rule is defined: neither poison nor undefined behaviour.
#[derive(Clone, Debug)]
pub struct Rule {
    /// With the words that a `for` put in, as in `op-zero[add]`.
    pub name: String,
    pub line: usize,
    /// The rule's words, one space apart. It changes exactly when the rule does.
    pub text: String,
    pub pattern: Term,
    pub result: Term,
    pub conditions: Vec<Condition>,
    /// What each `TypeVar` may be.
    pub types: Vec<TypeClass>,
}

/// An index into `Rule::types`.
pub type TypeVar = usize;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TypeClass {
    Bool,
    /// Any integer type of at most 128 bits.
    Int,
    /// Any floating-point type but `ppc_fp128`, or a vector of one.
    Float,
    /// A 64-bit pointer of address space 0.
    Pointer,
    /// `i64`, as the offset or the address of a `Pointer`.
    Offset,
    /// The rule only compares these values, so what holds for integers holds for addresses.
    IntOrPointer,
    /// The rule only passes these values on, so what holds for integers holds for every type.
    Any,
}

#[derive(Clone, PartialEq, Debug)]
pub struct Term {
    pub kind: TermKind,
    pub ty: TypeVar,
}

#[derive(Clone, PartialEq, Debug)]
pub enum TermKind {
    /// A lower-case name: any value, or the operation that has this binding.
    Variable(String),
    /// An upper-case name: any integer constant, or in a float's place any float constant.
    Constant(String),
    /// Cut to the type's width. `true` and `false` are these, of type `i1`, and `0` is also the null pointer.
    Literal(i128),
    /// A number that every format holds exactly.
    FloatLiteral(f64),
    /// One over the named constant. Undefined unless both are normal powers of two, of either sign.
    Reciprocal(String),
    SignedMin,
    SignedMax,
    /// The width of the named value's type, as a number of this term's type. Undefined if it does not fit.
    Width(String, TypeVar),
    Poison,
    /// In a pattern, the instruction has at least these flags. In a result it has just these, unless the rule
    /// [inherits flags](Rule::inherits_flags).
    Apply {
        operation: Operation,
        flags: Flags,
        operands: Vec<Term>,
        binding: Option<String>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Operation {
    /// A binary operation, a cast, `fneg`, `select` or `freeze`.
    Plain(Opcode),
    ICmp(IntPredicate),
    FCmp(FloatPredicate),
    Call(Intrinsic),
    /// `uadd.wrapped` and its kin: the first member of a `with.overflow` intrinsic's result.
    Wrapped(Intrinsic),
    /// `uadd.overflows` and its kin: the second member.
    Overflows(Intrinsic),
    /// `getelementptr i8`.
    PtrAdd,
}

impl Operation {
    /// As a row that belongs to no function. Its operands and its callee are for the caller to give.
    #[inline]
    pub fn row(self, ty: Type) -> Row {
        let unset = Value::from_u32(0);
        match self {
            Self::Plain(op) => Row::new(op, ty, &[]),
            Self::ICmp(predicate) => Row::icmp(predicate, ty, unset, unset),
            Self::FCmp(predicate) => Row::fcmp(predicate, ty, unset, unset),
            Self::PtrAdd => Row::gep(ty, Type::I8, &[]),
            Self::Call(intrinsic) | Self::Wrapped(intrinsic) | Self::Overflows(intrinsic) => {
                Row::call(Opcode::Call, ty, CallSite::from_u32(0), intrinsic)
            }
        }
    }

    pub fn is_commutative(self) -> bool {
        match self {
            Self::Plain(op) => op.is_commutative(),
            Self::Call(intrinsic) | Self::Wrapped(intrinsic) | Self::Overflows(intrinsic) => intrinsic.is_commutative(),
            Self::ICmp(_) | Self::FCmp(_) | Self::PtrAdd => false,
        }
    }

    /// Does it round or signal, and so have a constrained form?
    pub fn is_float_arithmetic(self) -> bool {
        match self {
            Self::Plain(op) => Row::new(op, Type::VOID, &[]).is_float_arithmetic(),
            Self::Call(intrinsic) => matches!(intrinsic, Intrinsic::Sqrt | Intrinsic::Fma | Intrinsic::FMulAdd),
            _ => matches!(self, Self::FCmp(_)),
        }
    }

    /// The operation that gives the same result from the two operands exchanged.
    pub fn commuted(self) -> Option<Self> {
        match self {
            Self::ICmp(predicate) => Some(Self::ICmp(predicate.swapped())),
            Self::FCmp(predicate) => Some(Self::FCmp(predicate.swapped())),
            _ => self.is_commutative().then_some(self),
        }
    }
}

/// What the optimizer must know for a rule to fire. What is known of a value holds unless that value is poison.
#[derive(Clone, PartialEq, Debug)]
pub enum Condition {
    /// `a u< b`, `a == b` and so on. Each side is a constant term or a name.
    Compare(IntPredicate, Term, Term),
    /// `disjoint(a, b)`: no bit is set in both.
    Disjoint(Term, Term),
    /// `is_power_of_two(a)`: exactly one bit is set.
    PowerOfTwo(Term),
    /// `defined(C)`: nothing but that the constant term is defined.
    Defined(Term),
    /// `not_poison(x)`: neither poison nor `undef`.
    NotPoison(Term),
    /// `narrower(a, b)`: the first has fewer bits.
    Narrower(Term, Term),
    /// `one_use(a)`. It says nothing about values.
    OneUse(Term),
    /// `legal(a)`: the target computes well in its type. It says nothing about values.
    Legal(Term),
    /// `never(x, nan inf)`: it is in none of these classes, or in one that the root's flags forbid.
    Never(Term, FloatClasses),
    /// `quiet(x)`: as `never(x, snan)`, or else the root may hand a signalling NaN back.
    Quiet(Term),
    /// `rounds(downward)`, `never_rounds(downward)`: the root's mode is known, and is one of these.
    Rounds(Vec<Rounding>),
    /// `plain`: the root is not constrained.
    Plain,
    /// `fits(x, f)`: the integer has no more bits than the float's significand.
    Fits(Term, Term),
}

impl Rule {
    /// Does the result's outermost operation take the fast-math flags of the pattern's?
    pub fn inherits_flags(&self) -> bool {
        let takes_flags = |term: &Term| match term.kind {
            TermKind::Apply { operation: Operation::Plain(op), .. } => op.allowed_flags() == Flags::FAST,
            TermKind::Apply { operation: Operation::Call(_), .. } => true,
            _ => false,
        };
        self.types[self.pattern.ty] == TypeClass::Float && takes_flags(&self.pattern) && takes_flags(&self.result)
    }
}

impl Term {
    pub fn operands(&self) -> &[Term] {
        if let TermKind::Apply { operands, .. } = &self.kind { operands } else { &[] }
    }

    /// Is it made of constants alone? Such a term is computed as the rule fires, and makes no instruction.
    pub fn is_constant(&self) -> bool {
        match &self.kind {
            TermKind::Variable(_) => false,
            TermKind::Apply { operands, .. } => operands.iter().all(Term::is_constant),
            _ => true,
        }
    }

    /// This term and all below it, parents first.
    pub fn walk(&self) -> Vec<&Term> {
        std::iter::once(self).chain(self.operands().iter().flat_map(Term::walk)).collect()
    }

    /// The operations that are instructions, parents first.
    pub fn instructions(&self) -> Vec<&Term> {
        self.walk().into_iter().filter(|term| !term.operands().is_empty() && !term.is_constant()).collect()
    }
}

impl Condition {
    pub fn terms(&self) -> Vec<&Term> {
        match self {
            Self::Compare(_, a, b) | Self::Disjoint(a, b) | Self::Narrower(a, b) | Self::Fits(a, b) => vec![a, b],
            Self::Never(a, _) | Self::Quiet(a) => vec![a],
            Self::Rounds(_) | Self::Plain => Vec::new(),
            Self::PowerOfTwo(a) | Self::Defined(a) | Self::NotPoison(a) | Self::OneUse(a) | Self::Legal(a) => vec![a],
        }
    }

    pub(crate) fn terms_mut(&mut self) -> Vec<&mut Term> {
        match self {
            Self::Compare(_, a, b) | Self::Disjoint(a, b) | Self::Narrower(a, b) | Self::Fits(a, b) => vec![a, b],
            Self::Never(a, _) | Self::Quiet(a) => vec![a],
            Self::Rounds(_) | Self::Plain => Vec::new(),
            Self::PowerOfTwo(a) | Self::Defined(a) | Self::NotPoison(a) | Self::OneUse(a) | Self::Legal(a) => vec![a],
        }
    }
}
