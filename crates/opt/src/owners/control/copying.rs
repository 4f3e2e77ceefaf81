//! Which code may be copied, merged or moved.

use phinery_analysis::Program;
use phinery_ir::{Attr, Block, Body, Inst, Intrinsic, Opcode, Type};

use super::flow::must_stay_last;
use crate::owners::budget::Budget;
use crate::owners::refusal::{Refusal, require};

/// Blocks that may be copied, and whose copies are paid for.
pub struct CopyPermit {
    blocks: Vec<Block>,
}

impl CopyPermit {
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }
}

/// May a second copy of these blocks exist at all?
pub fn may_duplicate(program: Program<'_>, body: &Body, blocks: &[Block]) -> Result<(), Refusal> {
    let is_unique = |&inst: &Inst| match body[inst].op {
        // No phi can merge two tokens.
        _ if body.ty(inst) == Type::TOKEN => true,
        // The copy of a slot would not be a fixed one, and the edges of these terminators cannot be led elsewhere.
        Opcode::Alloca | Opcode::IndirectBr | Opcode::CallBr => true,
        op if op.is_call() => {
            let call = program.call(body, inst);
            call.intrinsic == Intrinsic::NoAliasScopeDecl || call.has(Attr::NoDuplicate) || call.has(Attr::Convergent)
        }
        _ => false,
    };
    // A `blockaddress` names one block.
    let may_have_twin =
        |&block: &Block| body.address_label(block).is_none() && !body.insts(block).iter().any(is_unique);
    require(blocks.iter().all(may_have_twin), Refusal::Unique)
}

/// Permits `times` copies of the blocks, and takes their size from the budget.
pub fn may_copy(
    program: Program<'_>,
    body: &Body,
    budget: &mut Budget,
    blocks: &[Block],
    times: usize,
) -> Result<CopyPermit, Refusal> {
    may_duplicate(program, body, blocks)?;
    let size: usize = blocks.iter().map(|&block| body.insts(block).len()).sum();
    budget.draw(size.saturating_mul(times))?;
    Ok(CopyPermit { blocks: blocks.to_vec() })
}

/// May one instruction do the work of `inst` and of an equal one on another path?
pub fn may_merge(program: Program<'_>, body: &Body, inst: Inst) -> bool {
    let row = &body[inst];
    match row.op {
        _ if row.ty == Type::TOKEN => false,
        Opcode::Call => {
            let call = program.call(body, inst);
            // A convergent call must stay among the threads that reach it.
            !must_stay_last(call.site)
                && !call.has(Attr::Convergent)
                && !call.has(Attr::NoMerge)
                && call.site.bundles.is_empty()
                && body.direct_callee(inst).is_some()
        }
        op => op.is_pure() || op.is_access(),
    }
}

/// May a call that the first iteration is sure to make be made once, before the loop, if memory stays the same?
pub fn may_call_early(program: Program<'_>, body: &Body, inst: Inst) -> Result<(), Refusal> {
    let call = program.call(body, inst);
    let is_tied_to_place = call.has(Attr::Convergent) || call.has(Attr::StrictFp) || !call.site.bundles.is_empty();
    require(program.is_removable(body, inst) && !is_tied_to_place, Refusal::HasEffects)
}
