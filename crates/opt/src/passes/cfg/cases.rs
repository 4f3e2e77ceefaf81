//! The numbers that a switch or a comparison tests for, as ranges.

use phinery_analysis::Range;
use phinery_ir::{Block, Body, Inst, IntPredicate, Opcode, Row, Type, Value};

use crate::tools::Emitter;

/// The range that holds only `number`.
pub(super) fn singleton(width: u32, number: u64) -> Range {
    Range::full(width).between(number, number)
}

/// In the order of their edges.
pub(super) fn numbers(body: &Body, switch: Inst) -> impl Iterator<Item = u64> {
    body.operands(switch)[1..].iter().map(|&case| body[case].bits() as u64)
}

/// A range that holds every case. `None` if there is none, or if the subject is too wide.
pub(super) fn hull(body: &Body, switch: Inst) -> Option<Range> {
    let width = body.ty(body.operands(switch)[0]).int_width().filter(|&width| width <= u64::BITS)?;
    numbers(body, switch).map(|number| singleton(width, number)).reduce(Range::union)
}

/// How far `number` lies past the start of `range`, which may wrap.
pub(super) fn offset_in(range: Range, number: u64) -> u64 {
    number.wrapping_sub(range.first()) & range.mask()
}

/// Branches on whether `subject` is in `range`, to the block's first successor if it is.
pub(super) fn test_range(mut emitter: Emitter<'_>, block: Block, subject: Value, range: Range) {
    let ty = emitter.body.ty(subject);
    let test = if range.span() == 0 {
        let only = emitter.body.int(ty, range.first().into());
        emitter.compare(IntPredicate::Eq, subject, only)
    } else {
        let distance = emitter.with_constant(Opcode::Add, subject, range.first().wrapping_neg().into());
        let span = emitter.body.int(ty, range.span().into());
        emitter.compare(IntPredicate::Ule, distance, span)
    };
    let end = emitter.body.terminator(block);
    emitter.body[end] = Row::new(Opcode::Branch, Type::VOID, &[test]);
    emitter.place_before_terminator(block);
}
