//! Runs only the last iteration of a loop that has no effect, which then chooses the exit and computes the results.
//!
//! The header's phis start from their final values. That iteration is the one that the loop ends with, so it takes no
//! back edge.

use phinery_analysis::Program;
use phinery_ir::{Body, Context, Inst, Opcode, Row, Type, Value};

use crate::owners::debug;
use crate::owners::loops::LoopShape;

/// The phis of the header that the last iteration needs: for its branches, for `results`, or so as not to trap.
pub(super) fn needed_phis(program: Program<'_>, body: &Body, shape: &LoopShape, results: &[Inst]) -> Vec<Inst> {
    let is_carried = |inst: Inst| body.op(inst) == Opcode::Phi && body.block_of(inst) == shape.header();
    // Even a call that is pure may promise that its arguments are not poison.
    let takes_poison = |inst: Inst| match body.op(inst) {
        Opcode::Phi => true,
        Opcode::Call => false,
        _ => program.is_speculatable(body, inst),
    };
    let mut needed: Vec<Inst> =
        shape.insts(body).filter(|inst| !takes_poison(*inst) || results.contains(inst)).collect();
    let mut next = 0;
    while let Some(&user) = needed.get(next) {
        next += 1;
        for inst in body.operands(user).iter().filter_map(|&operand| body.as_inst(operand)) {
            if !is_carried(user) && shape.blocks.contains(&body.block_of(inst)) && !needed.contains(&inst) {
                needed.push(inst);
            }
        }
    }
    needed.retain(|&inst| is_carried(inst));
    needed
}

/// `finals` has a value for each needed phi. The others become poison, so that a debugger shows no stale value.
pub(super) fn skip_to(cx: &Context, body: &mut Body, shape: &LoopShape, finals: &[(Inst, Value)]) {
    debug::bypass(cx, body, &shape.blocks, body.terminator(shape.preheader));
    let from_outside = body.pred_index(shape.entry());
    for phi in body.phis(shape.header()).collect::<Vec<_>>() {
        let last = finals.iter().find(|each| each.0 == phi).map(|each| each.1);
        let last = last.unwrap_or_else(|| body.poison(body.ty(phi)));
        body.operands_mut(phi)[from_outside] = last;
    }
    let nowhere = body.add_block();
    body.append(nowhere, Row::new(Opcode::Unreachable, Type::VOID, &[]));
    shape.back_edges.iter().for_each(|&back| body.redirect(back, nowhere, &[]));
}
