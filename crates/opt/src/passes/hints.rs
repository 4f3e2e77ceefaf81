//! Drops the hints that only the optimizer needs.

use phinery_ir::{Inst, Intrinsic, Opcode};

use crate::unit::Unit;

/// Once nothing more will be learned, an assumption only keeps its condition alive and blocks in the way.
pub(crate) fn drop_hints(unit: &mut Unit<'_>) -> bool {
    let body = &mut *unit.body;
    let is_hint = |&inst: &Inst| {
        body.op(inst) == Opcode::Call && matches!(body[inst].intrinsic(), Intrinsic::Assume | Intrinsic::IsConstant)
    };
    let hints: Vec<Inst> = body.all_insts().filter(is_hint).collect();
    let has_questions = hints.iter().any(|&hint| body[hint].intrinsic() == Intrinsic::IsConstant);
    for &hint in &hints {
        match body[hint].intrinsic() {
            Intrinsic::Assume => body.remove(hint),
            _ => {
                let answer = body.bool(matches!(body.op(body.operands(hint)[1]), Opcode::Int | Opcode::Float));
                body.replace(hint, answer);
            }
        }
    }
    body.tidy();
    // The code that an answer rules out may not even link, so the next walk must miss nothing.
    if has_questions {
        unit.forget_walks();
    }
    !hints.is_empty()
}
