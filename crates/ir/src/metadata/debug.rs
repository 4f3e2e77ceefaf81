//! Source locations and DWARF expressions: the debug info that an optimizer makes itself.

use super::dwarf::op;
use super::{Field, Md, MdData, MdOperand, MetadataStore, NodeKind, table};

/// A `DILocation`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub line: u32,
    pub column: u16,
    pub scope: Md,
    /// The location of the call that this code was inlined into.
    pub inlined_at: MdOperand,
    pub is_implicit_code: bool,
    pub atom_group: u64,
    pub atom_rank: u8,
}

const _: () = assert!(size_of::<Location>() == 24);

impl Location {
    pub fn new(line: u32, column: u16, scope: Md, inlined_at: Option<Md>) -> Self {
        Self {
            line,
            column,
            scope,
            inlined_at: inlined_at.into(),
            is_implicit_code: false,
            atom_group: 0,
            atom_rank: 0,
        }
    }
}

/// The bits of a variable that an expression describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fragment {
    pub offset: u64,
    pub size: u64,
}

/// One operation of a `DIExpression`.
#[derive(Clone, Copy, Debug)]
pub struct ExprOp<'a> {
    pub code: u64,
    pub args: &'a [u64],
}

impl ExprOp<'_> {
    /// How many arguments follow the operation `code`.
    pub fn arity(code: u64) -> usize {
        match code {
            op::LLVM_CONVERT
            | op::LLVM_FRAGMENT
            | op::LLVM_EXTRACT_BITS_SEXT
            | op::LLVM_EXTRACT_BITS_ZEXT
            | op::BREGX => 2,
            op::CONSTU | op::CONSTS | op::DEREF_SIZE | op::PLUS_UCONST | op::REGX | op::BREG0..=op::BREG31 => 1,
            op::LLVM_TAG_OFFSET | op::LLVM_ENTRY_VALUE | op::LLVM_ARG => 1,
            _ => 0,
        }
    }
}

/// The operations of an expression. If it is cut short, the last has too few arguments.
pub fn expression_ops(mut words: &[u64]) -> impl Iterator<Item = ExprOp<'_>> {
    std::iter::from_fn(move || {
        let (&code, rest) = words.split_first()?;
        let args;
        (args, words) = rest.split_at(ExprOp::arity(code).min(rest.len()));
        Some(ExprOp { code, args })
    })
}

impl MetadataStore {
    pub fn location(&self, location: Location) -> Md {
        let anchor = location.inlined_at.expand().unwrap_or(location.scope);
        Md::at(table::UNIQUED_LOCATION, self.uniqued_locations.intern_near(Some(anchor.neighbourhood()), location))
    }

    /// `location`, for a caller that knows that nobody has asked for this one, or ever will. It takes no lock.
    pub fn unprecedented_location(&self, location: Location) -> Md {
        Md::at(table::UNIQUED_LOCATION, self.uniqued_locations.push_distinct(location))
    }

    /// A location with an identity of its own, as each inlined call site needs. It takes no lock.
    pub fn distinct_location(&self, location: Location) -> Md {
        Md::at(table::DISTINCT_LOCATION, self.distinct_locations.push(location) as u32)
    }

    #[inline]
    pub fn as_location(&self, md: Md) -> Option<&Location> {
        if let MdData::Location(location) = self.get(md) { Some(location) } else { None }
    }

    pub fn expression(&self, words: &[u64]) -> Md {
        Md::at(table::EXPRESSION, self.expressions.intern_ref(words))
    }

    pub fn as_expression(&self, md: Md) -> Option<&[u64]> {
        if let MdData::Expression(words) = self.get(md) { Some(words) } else { None }
    }

    /// The part of its variable that an expression describes, unless that is all of it.
    pub fn fragment(&self, expression: Md) -> Option<Fragment> {
        match expression_ops(self.as_expression(expression)?)
            .find(|operation| operation.code == op::LLVM_FRAGMENT)?
            .args
        {
            &[offset, size] => Some(Fragment { offset, size }),
            _ => None,
        }
    }

    /// The size in bits of a variable, if its type states one.
    pub fn variable_size(&self, variable: Md) -> Option<u64> {
        let size = |ty| self.int_field(self.as_node(ty)?, Field::Size).filter(|&bits| bits != 0);
        let sized = follow(self.field(variable, Field::Type)?, |ty| {
            self.as_node(ty)
                .filter(|node| node.kind == NodeKind::DerivedType && size(ty).is_none())?
                .get(Field::BaseType)
        })?;
        size(sized)
    }
}

/// The end of a chain, or `None` if it runs in a circle (by Brent's method).
fn follow(mut at: Md, next: impl Fn(Md) -> Option<Md>) -> Option<Md> {
    let mut mark = at;
    let mut steps = 0_u64;
    while let Some(further) = next(at) {
        if further == mark {
            return None;
        }
        at = further;
        steps += 1;
        if steps.is_power_of_two() {
            mark = at;
        }
    }
    Some(at)
}
