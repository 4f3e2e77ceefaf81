//! The third stage: tells the allocator about the function, and rewrites the function with its answer.

mod describe;
mod peephole;
mod rewrite;

use phinery_regalloc::{self as regalloc, Machine};
use phinery_x86::{Reg, RegSet};

use crate::anchor::Referent;
use crate::low::Op;
use crate::machine::{Block, FramePlan, Function, Kind, Source};
use crate::settings::Settings;

/// Those that need no REX prefix come first, and those that lengthen an address last.
const GENERAL_ORDER: [u8; 16] = [0, 1, 2, 6, 7, 8, 9, 10, 11, 3, 14, 15, 5, 12, 13, 4];
const VECTOR_ORDER: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// What a push and its pop cost beside a spill, which is several times as long.
const SAVE_COST: f32 = 2.0;

/// A longer way around the prologue may need the callee-saved registers itself.
const MAX_FRAMELESS_INSTS: usize = 96;

pub fn allocate(function: &mut Function, settings: &Settings<'_>) -> Result<FramePlan, String> {
    let plan = FramePlan::new(function, settings)?;
    let preserved = settings.preserved(function.low.frame.result_registers);
    let frameless = if plan.may_wrap && plan.has_calls { frameless_blocks(function) } else { None };
    let prologue_frequency = frameless.as_ref().map_or(1.0, |frameless| entering_frequency(function, frameless));
    let machine = Machine {
        allocatable: RegSet::ALL.without(plan.reserved).0,
        callee_saved: preserved.0,
        save_cost: SAVE_COST * prologue_frequency,
        order: [GENERAL_ORDER, VECTOR_ORDER],
    };
    // A convention that preserves nearly everything leaves too little without its callee-saved registers.
    let forbidden = if preserved.contains(Reg::RDI) { RegSet::EMPTY } else { preserved };
    let description = describe::describe(function, |block| {
        if frameless.as_ref().is_some_and(|all| all[block]) { forbidden } else { RegSet::EMPTY }
    });
    let allocation =
        regalloc::allocate(&description, &machine).map_err(|_| "assembly that needs more registers than there are")?;
    if settings.unit.options.verifies
        && let Err(fault) = regalloc::check(&description, &machine, &allocation)
    {
        panic!("the allocation is wrong: {fault}");
    }
    rewrite::rewrite(function, &description, allocation, settings);
    function.blocks.iter_mut().for_each(peephole::shorten);
    Ok(plan)
}

/// The blocks that will need no frame, provided that they use no callee-saved register.
fn frameless_blocks(function: &Function) -> Option<Vec<bool>> {
    let low = &function.low;
    let is_slot = |anchor| matches!(low.anchors.get(anchor), Some(Referent::Slot(_) | Referent::Outgoing));
    let is_slot_address = |leaf: crate::low::Value| low[leaf].op == Op::Address && is_slot(low[leaf].place().anchor);
    let reads_slot_address = |source: &Source| matches!(*source, Source::Constant(leaf) if is_slot_address(leaf));
    let needs_frame = |block: &Block| {
        block.insts.iter().any(|inst| match &inst.kind {
            Kind::Define(register) => {
                register.as_virtual().is_some_and(|index| is_slot_address(function.virtuals[index as usize].constant))
            }
            Kind::Moves(range) => function.moves[range.start as usize..range.end as usize]
                .iter()
                .any(|(source, _)| reads_slot_address(source)),
            Kind::Stacked(_) => true,
            kind => {
                function.is_stack_call(block, kind)
                    || kind.instruction().and_then(|inst| inst.memory).is_some_and(|address| is_slot(address.anchor))
            }
        })
    };
    if needs_frame(&function.blocks[0]) {
        return None;
    }
    let frameless: Vec<bool> = function
        .framed_blocks(function.blocks.iter().map(needs_frame).collect())?
        .into_iter()
        .map(|is_framed| !is_framed)
        .collect();
    let blocks =
        || function.blocks.iter().zip(&frameless).filter(|(_, is_frameless)| **is_frameless).map(|(block, _)| block);
    let is_light = blocks().map(|block| block.insts.len()).sum::<usize>() <= MAX_FRAMELESS_INSTS;
    let has_assembly = || {
        low.calls.iter().any(|call| {
            matches!(call.callee, crate::low::Callee::Assembly(_) | crate::low::Callee::Instruction(_))
                && call.args.len() + call.results.len() > 4
        })
    };
    (is_light && !has_assembly()).then_some(frameless)
}

fn entering_frequency(function: &Function, frameless: &[bool]) -> f32 {
    let edges = function
        .blocks
        .iter()
        .zip(frameless)
        .filter(|(_, is_frameless)| **is_frameless)
        .flat_map(|(block, _)| &block.succs);
    edges.filter(|edge| !frameless[edge.to as usize]).map(|edge| edge.frequency).sum()
}
