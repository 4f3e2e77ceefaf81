//! The record that says that a variable's value is not known.

use phinery_ir::dwarf::op;
use phinery_ir::{Body, Context, DebugKind, DebugOperand, DebugRecord, Fragment, Md, Type};

/// `DW_OP_LLVM_fragment`, an offset and a size.
const FRAGMENT_WORDS: usize = 3;

/// The part of one instance of a variable that a record is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Subject {
    variable: Md,
    inlined_at: Option<Md>,
    fragment: Option<Fragment>,
}

impl Subject {
    pub fn of(cx: &Context, record: &DebugRecord) -> Self {
        Self {
            variable: record.variable,
            inlined_at: cx.metadata.as_location(record.location).and_then(|location| location.inlined_at.expand()),
            fragment: record.expression.and_then(|expression| cx.metadata.fragment(expression)),
        }
    }
}

/// Does the record hold from its place on? A declaration holds throughout, and a label gives no value.
pub(super) fn is_assignment(record: &DebugRecord) -> bool {
    matches!(record.kind, DebugKind::Value | DebugKind::Assign)
}

/// An expression's operations, and the fragment that follows them.
pub(super) fn split_fragment<'a>(cx: &'a Context, record: &DebugRecord) -> Option<(&'a [u64], &'a [u64])> {
    let expression = record.expression?;
    let words = cx.metadata.as_expression(expression)?;
    words.split_at_checked(words.len() - if cx.metadata.fragment(expression).is_some() { FRAGMENT_WORDS } else { 0 })
}

pub(super) fn unknown(cx: &Context, body: &mut Body, record: &DebugRecord) -> DebugRecord {
    let expression = match Subject::of(cx, record).fragment {
        Some(Fragment { offset, size }) => cx.metadata.expression(&[op::LLVM_FRAGMENT, offset, size]),
        None => cx.metadata.expression(&[]),
    };
    DebugRecord {
        kind: DebugKind::Value,
        operand: DebugOperand::Value(body.poison(Type::I1)),
        variable: record.variable,
        expression: Some(expression),
        location: record.location,
        link: None,
    }
}
