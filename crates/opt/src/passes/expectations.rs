//! Turns `llvm.expect` into branch weights. Being the first walk over a function, it also takes over the alias scopes,
//! and describes the calls of `new` and `delete`.

use phinery_ir::{Block, Body, Context, EntityRef, Inst, IntPredicate, Intrinsic, Opcode, Value};
use rustc_hash::FxHashSet;

use crate::owners::library;
use crate::owners::metadata::scopes;
use crate::owners::metadata::weights::{self, LIKELY, UNLIKELY};
use crate::unit::Unit;

/// How many casts and comparisons may lie between an expectation and its branch.
const MAX_STEPS: u32 = 4;

pub(crate) fn lower_hints(unit: &mut Unit<'_>) -> bool {
    let cx = unit.cx();
    let body = &mut *unit.body;
    let mut changed = false;
    let mut scoped = Vec::new();
    for position in 0..body.blocks().len() {
        let block = body.blocks()[position];
        for position in 0..body.insts(block).len() {
            let inst = body.insts(block)[position];
            if scopes::is_declaration(body, inst) || scopes::has_scopes(cx, body.attachments(inst)) {
                scoped.push(inst);
            }
            if let Some(site) = library::describe_operator(unit.program.module, body, inst) {
                body[inst].set_call_site(site);
                changed = true;
            }
        }
        changed |= weigh(cx, body, block).is_some();
    }
    if !scoped.is_empty() {
        adopt_scopes(unit, &scoped);
    }
    unit.body.tidy();
    changed || !scoped.is_empty()
}

fn adopt_scopes(unit: &mut Unit<'_>, scoped: &[Inst]) {
    let repeats = unit.repeating_blocks();
    let has_cycle = repeats.contains(&true);
    let is_repeated =
        |&&inst: &&Inst| scopes::is_declaration(unit.body, inst) && repeats[unit.body.block_of(inst).index()];
    let repeated: FxHashSet<Inst> = scoped.iter().filter(is_repeated).copied().collect();
    scopes::adopt_scopes(unit.cx(), unit.body, scoped, |inst| inst.map_or(has_cycle, |inst| repeated.contains(&inst)));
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
