//! The numbers that a switch or a comparison tests for, as ranges.

use phinery_analysis::Range;
use phinery_ir::{Body, Inst};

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
