//! Turns `llvm.expect` into branch weights. Being the first walk over a function, it also drops the alias scopes.
//!
//! A scope holds for one run of the code that declares it, so every pass that copies or hoists code would have to
//! keep it true. Without one, the same accesses are only taken to alias more often.

use phinery_ir::{Block, Body, Context, IntPredicate, Intrinsic, Opcode, Value};

use crate::owners::metadata::drop_alias_scopes;
use crate::owners::metadata::weights::{self, LIKELY, UNLIKELY};
use crate::unit::Unit;

/// How many casts and comparisons may lie between an expectation and its branch.
const MAX_STEPS: u32 = 4;

pub(crate) fn lower_hints(unit: &mut Unit<'_>) -> bool {
    let cx = unit.cx();
    let body = &mut *unit.body;
    let mut changed = false;
    for position in 0..body.blocks().len() {
        let block = body.blocks()[position];
        for position in 0..body.insts(block).len() {
            changed |= drop_alias_scopes(cx, body, body.insts(block)[position]);
        }
        changed |= weigh(cx, body, block).is_some();
    }
    body.tidy();
    changed
}

fn weigh(cx: &Context, body: &mut Body, block: Block) -> Option<()> {
    let end = body.terminator(block);
    let operands = Some(body.operands(end)).filter(|_| matches!(body.op(end), Opcode::Branch | Opcode::Switch))?;
    let expected = expected(body, operands[0], MAX_STEPS)?;
    let likely = match body.op(end) {
        Opcode::Branch => usize::from(expected == 0),
        _ => operands[1..].iter().position(|&case| body.as_int(case) == Some(expected)).map_or(0, |case| case + 1),
    };
    let weights: Vec<_> =
        (0..body.succs(block).len()).map(|index| if index == likely { LIKELY } else { UNLIKELY }).collect();
    weights::set(cx, body, end, Some(&weights));
    Some(())
}

fn expected(body: &Body, value: Value, steps: u32) -> Option<u128> {
    let row = &body[value];
    let steps = steps.checked_sub(1)?;
    match row.op {
        Opcode::Call if row.intrinsic() == Intrinsic::Expect => body.as_int(row.third()),
        Opcode::ZExt => expected(body, row.first(), steps),
        Opcode::Trunc => Some(expected(body, row.first(), steps)? & phinery_ir::low_bits(row.ty.int_width()?.min(128))),
        Opcode::Xor => Some(body.as_int(row.second())? ^ expected(body, row.first(), steps)?),
        Opcode::ICmp if row.int_predicate().is_equality() => {
            let is_equal = body.as_int(row.second())? == expected(body, row.first(), steps)?;
            Some((is_equal == (row.int_predicate() == IntPredicate::Eq)).into())
        }
        _ => None,
    }
}
