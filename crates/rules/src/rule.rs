//! A parsed rule, and what each part of it means.

use phinery_ir::{Flags, FloatPredicate, IntPredicate, Intrinsic, Opcode};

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
    /// `half`, `bfloat`, `float`, `double` or `fp128`.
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
    /// An upper-case name: any integer constant.
    Constant(String),
    /// Cut to the type's width. `true` and `false` are these, of type `i1`, and `0` is also the null pointer.
    Literal(i128),
    /// A number that every format holds exactly.
    FloatLiteral(f64),
    SignedMin,
    SignedMax,
    /// The width of the named value's type, as a number of this term's type. Undefined if it does not fit.
    Width(String, TypeVar),
    Poison,
    /// In a pattern, the instruction has at least these flags. In a result it has just these.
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
}

impl Operation {
    pub fn is_commutative(self) -> bool {
        match self {
            Self::Plain(op) => op.is_commutative(),
            Self::Call(intrinsic) | Self::Wrapped(intrinsic) | Self::Overflows(intrinsic) => intrinsic.is_commutative(),
            Self::ICmp(_) | Self::FCmp(_) | Self::PtrAdd => false,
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
            Self::Compare(_, a, b) | Self::Disjoint(a, b) | Self::Narrower(a, b) => vec![a, b],
            Self::PowerOfTwo(a) | Self::Defined(a) | Self::NotPoison(a) | Self::OneUse(a) | Self::Legal(a) => vec![a],
        }
    }

    pub(crate) fn terms_mut(&mut self) -> Vec<&mut Term> {
        match self {
            Self::Compare(_, a, b) | Self::Disjoint(a, b) | Self::Narrower(a, b) => vec![a, b],
            Self::PowerOfTwo(a) | Self::Defined(a) | Self::NotPoison(a) | Self::OneUse(a) | Self::Legal(a) => vec![a],
        }
    }
}
