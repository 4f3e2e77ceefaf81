//! Guesses which blocks shrink-wrapping will leave without a frame, so that the allocator keeps the callee-saved
//! registers out of them. A wrong guess costs only speed, since emission decides from the finished code.

use crate::anchor::Referent;
use crate::low::{Call, Callee, Op, Value};
use crate::machine::{Block, Function, Kind, Source};

/// A longer way around the prologue may need the callee-saved registers itself.
const MAX_FRAMELESS_INSTS: usize = 96;

/// So may an instruction with more operands than this, and then it could not be allocated without them.
const MAX_FRAMELESS_OPERANDS: usize = 4;

/// The blocks that will need no frame, provided that they use no callee-saved register.
pub fn frameless_blocks(function: &Function) -> Option<Vec<bool>> {
    if needs_frame(function, &function.blocks[0]) {
        return None;
    }
    let framed = function.framed_blocks(function.blocks.iter().map(|block| needs_frame(function, block)).collect())?;
    let frameless: Vec<bool> = framed.into_iter().map(|is_framed| !is_framed).collect();
    let insts: usize = among(function, &frameless).map(|block| block.insts.len()).sum();
    let needs_many_registers = |call: &Call| {
        matches!(call.callee, Callee::Assembly(_) | Callee::Instruction(_))
            && call.args.len() + call.results.len() > MAX_FRAMELESS_OPERANDS
    };
    (insts <= MAX_FRAMELESS_INSTS && !function.low.calls.iter().any(needs_many_registers)).then_some(frameless)
}

/// How often the prologue runs.
pub fn entering_frequency(function: &Function, frameless: &[bool]) -> f32 {
    let edges = among(function, frameless).flat_map(|block| &block.succs);
    edges.filter(|edge| !frameless[edge.to as usize]).map(|edge| edge.frequency).sum()
}

fn among<'a>(function: &'a Function, chosen: &'a [bool]) -> impl Iterator<Item = &'a Block> {
    function.blocks.iter().zip(chosen).filter(|&(_, &is_chosen)| is_chosen).map(|(block, _)| block)
}

fn needs_frame(function: &Function, block: &Block) -> bool {
    let low = &function.low;
    let is_slot = |anchor| matches!(low.anchors.get(anchor), Some(Referent::Slot(_) | Referent::Outgoing));
    let is_slot_address = |leaf: Value| low[leaf].op == Op::Address && is_slot(low[leaf].place().anchor);
    let reads_slot_address = |source: &Source| matches!(*source, Source::Constant(leaf) if is_slot_address(leaf));
    block.insts.iter().any(|inst| match &inst.kind {
        Kind::Define(register) => {
            register.as_virtual().is_some_and(|index| is_slot_address(function.virtuals[index as usize].constant))
        }
        Kind::Moves(range) => function.moves_in(range).iter().any(|(source, _)| reads_slot_address(source)),
        Kind::Stacked(_) => true,
        Kind::Call { call, .. } if low.calls[*call as usize].names_slot() => true,
        kind => {
            function.is_stack_call(block, kind)
                || kind.instruction().and_then(|inst| inst.memory).is_some_and(|address| is_slot(address.anchor))
        }
    })
}
