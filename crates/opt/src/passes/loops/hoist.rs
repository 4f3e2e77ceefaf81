//! Hoists loop-invariant instructions into the preheader.
//!
//! An instruction moves if it is safe to run when the loop would not have run it, or if the first iteration is sure
//! to reach it. In the first case it loses what may have held only under a condition inside the loop.

use phinery_analysis::Loops;
use phinery_ir::{Block, Body, Constrained, EntityRef, Inst, Opcode, Value};
use phinery_semantics::EnvironmentUse;

use super::promote::Promotions;
use crate::owners::loops::{LoopShape, MAX_DEPTH};
use crate::owners::memory::LoopMemory;
use crate::owners::{Refusal, control, environment, metadata, require};
use crate::tools::{constrained, edits};
use crate::unit::{Topic, Unit};

pub(crate) fn hoist(unit: &mut Unit<'_>) -> bool {
    // A second return from `setjmp` enters a loop without passing its preheader.
    if unit.is_reentrant || !unit.has_cycle() {
        return false;
    }
    let loops = unit.loops_with_preheaders();
    let dominators = unit.dominators();
    let memory = unit.memory();
    let is_cold = unit.cold_blocks();
    let mut promotions = Promotions::default();
    let mut changed = false;
    // Inner loops come first, so that what leaves one can leave the next.
    for id in loops.all(unit.body).rev() {
        if loops.depth(unit.body, id) > MAX_DEPTH {
            continue;
        }
        let Some(shape) = LoopShape::of(unit.body, &loops, id) else { continue };
        if shape.hints(unit.cx(), unit.body).forbids_hoisting {
            unit.remarks.refuse(Topic::Loop, unit.body.terminator(shape.header()), Refusal::ForbiddenByHint);
            continue;
        }
        let mut hoister = Hoister {
            loops: &loops,
            shape: &shape,
            memory: LoopMemory::new(&memory, unit.body, &dominators, &loops, &shape),
            environment: unit.environment_use_in(&shape.blocks),
        };
        for &block in &shape.blocks {
            // What seldom runs would cost more in the preheader, and hold a register throughout.
            let is_colder = is_cold[block.index()] && !is_cold[shape.preheader.index()];
            if loops.innermost(unit.body, block) == Some(id) && !is_colder {
                changed |= hoister.hoist_from(unit, block);
            }
        }
        promotions.choose(unit, &loops, &shape, &mut hoister.memory);
    }
    unit.body.tidy();
    promotions.apply(unit) || changed
}

struct Hoister<'a> {
    loops: &'a Loops,
    shape: &'a LoopShape,
    memory: LoopMemory<'a>,
    /// What the loop may do to the floating-point environment, in a strict function.
    environment: EnvironmentUse,
}

impl Hoister<'_> {
    fn hoist_from(&mut self, unit: &mut Unit<'_>, block: Block) -> bool {
        let cx = unit.cx();
        let preheader = self.shape.preheader;
        let mut changed = false;
        for position in unit.body.phi_prefix(block)..unit.body.insts(block).len() - 1 {
            let inst = unit.body.insts(block)[position];
            if unit.body.op(inst).is_gone() || !self.has_invariant_operands(unit.body, inst) {
                continue;
            }
            let is_sure = self.memory.first_iteration.reaches(block, position);
            if unit.body.op(inst) == Opcode::Load {
                let answer = self.memory.may_hoist(unit.body, inst, is_sure);
                let Some(permit) = unit.remarks.heed(Topic::Memory, inst, answer) else { continue };
                edits::move_load_to_end(cx, unit.body, &permit, block, position, preheader);
            } else if self.may_hoist(unit, inst, is_sure).is_ok() {
                edits::move_to_end(unit.body, block, position, preheader);
                if is_sure {
                    unit.body.set_attachments(inst, metadata::moved(cx, unit.body, inst));
                } else {
                    metadata::prepare_to_speculate(cx, unit.body, inst);
                    constrained::forget_mode(unit.program.module, unit.body, inst);
                }
            } else {
                continue;
            }
            changed = true;
        }
        changed
    }

    fn has_invariant_operands(&self, body: &Body, inst: Inst) -> bool {
        // Metadata that wraps a value has no block of its own.
        let is_invariant = |&value: &Value| {
            body.op(value) != Opcode::LocalMetadata && self.loops.is_invariant(body, self.shape.id, value)
        };
        body.operands(inst).iter().all(is_invariant)
    }

    fn may_hoist(&self, unit: &Unit<'_>, inst: Inst, is_sure: bool) -> Result<(), Refusal> {
        let program = unit.program;
        let body = &*unit.body;
        match body.op(inst) {
            Opcode::Call if let Some(operation) = Constrained::of(program.module, body, inst) => {
                let is_allowed = environment::may_hoist(program.cx(), body, &operation, self.environment, is_sure);
                require(is_allowed, Refusal::HasEffects)
            }
            _ if program.is_speculatable(body, inst) => Ok(()),
            Opcode::Call if is_sure => {
                let is_steady = self.memory.writes.is_empty() || program.mod_ref(body, inst).is_empty();
                require(is_steady, Refusal::MayBeWritten)?;
                control::may_call_early(program, body, inst)
            }
            op => require(op.is_pure() && is_sure, Refusal::HasEffects),
        }
    }
}
