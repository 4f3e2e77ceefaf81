//! Places the prologue and the epilogues, as close around the blocks that need the frame as pays.

use phinery_x86::{Reg, RegSet};

use super::frame::{Frame, written_by};
use crate::anchor::Referent;
use crate::machine::{Block, Edge, Exit, Function, Inst, Kind};
use crate::settings::Settings;

/// The most instructions that further copies of the prologue and the epilogue may add.
const MAX_GROWTH: usize = 24;
/// A larger frame is set up at the entry. So is one that needs probes, which take a register and the flags.
const MAX_WRAPPED_SIZE: u32 = 2048;

pub fn place_frame(function: &mut Function, frame: &Frame, settings: &Settings<'_>) {
    if frame.is_empty() {
        return;
    }
    let needs_probes = settings.probe_interval.is_some_and(|interval| u64::from(frame.adjustment) > interval);
    let may_wrap = frame.plan.may_wrap && frame.size <= MAX_WRAPPED_SIZE && !needs_probes;
    let wrapped = may_wrap
        .then(|| function.framed_blocks(needs(function, frame)?))
        .flatten()
        .filter(|framed| is_small_enough(function, frame, framed));
    let Some(framed) = wrapped else {
        function.blocks.iter_mut().for_each(frame_block);
        function.blocks[0].is_framed = false;
        function.blocks[0].insts.insert(0, Inst::new(Kind::Prologue, None.into()));
        return;
    };
    // For each block, the one before it that sets up or takes down the frame.
    let mut borders: Vec<Option<u32>> = vec![None; framed.len()];
    for from in 0..framed.len() {
        if framed[from] {
            frame_block(&mut function.blocks[from]);
        }
        for index in 0..function.blocks[from].succs.len() {
            let edge = function.blocks[from].succs[index].clone();
            if framed[edge.to as usize] == framed[from] {
                continue;
            }
            let border = *borders[edge.to as usize].get_or_insert_with(|| {
                let kind = if framed[from] { Kind::Epilogue } else { Kind::Prologue };
                let mut block =
                    Block::on_edge(vec![Inst::new(kind, None.into())], Edge { frequency: 0.0, ..edge.clone() });
                block.is_framed = framed[from];
                block.inherits_flags = function.blocks[edge.to as usize].inherits_flags;
                function.blocks.push(block);
                function.blocks.len() as u32 - 1
            });
            function.blocks[from].succs[index].to = border;
            let border = &mut function.blocks[border as usize];
            border.frequency += edge.frequency;
            border.succs[0].frequency = border.frequency;
        }
    }
}

fn frame_block(block: &mut Block) {
    block.is_framed = true;
    if matches!(block.exit, Exit::Return | Exit::TailCall) {
        let last = block.insts.len() - 1;
        block.insts.insert(last, Inst::new(Kind::Epilogue, block.insts[last].origin));
    }
}

/// The blocks that cannot do without the frame. `None` if the entry is one.
fn needs(function: &Function, frame: &Frame) -> Option<Vec<bool>> {
    let referent = |kind: &Kind| function.low.anchors.get(kind.instruction()?.memory?.anchor);
    let is_local = |kind: &Kind| match kind {
        Kind::Call { call, .. } if function.low.calls[*call as usize].names_slot() => true,
        _ => matches!(referent(kind), Some(Referent::Slot(_) | Referent::Spill(_) | Referent::Outgoing)),
    };
    let needs_frame = |block: &Block| {
        let is_exit = |index: usize| block.succs.is_empty() && index + 1 == block.insts.len();
        block.insts.iter().enumerate().any(|(index, inst)| {
            let touched = written_by(function, &inst.kind, is_exit(index)).union(read_by(function, &inst.kind));
            is_local(&inst.kind)
                || function.is_stack_call(block, &inst.kind)
                || !touched.intersection(frame.saved.with(Reg::RSP)).is_empty()
        })
    };
    if needs_frame(&function.blocks[0]) {
        return None;
    }
    let mut needs: Vec<bool> = function.blocks.iter().map(needs_frame).collect();
    // Once a slot may have been written or its address taken, any access may be to it.
    if !function.low.frame.slots.is_empty() {
        let may_access = |inst: &Inst| match &inst.kind {
            Kind::Call { call, .. } => !matches!(function.low.calls[*call as usize].callee, crate::low::Callee::Caller),
            kind => kind.instruction().is_some_and(|inst| inst.memory.is_some()),
        };
        let after = function.reached_from(&needs);
        for ((is_needed, is_after), block) in needs.iter_mut().zip(after).zip(&function.blocks) {
            *is_needed = *is_needed || is_after && block.insts.iter().any(may_access);
        }
    }
    Some(needs)
}

fn read_by(function: &Function, kind: &Kind) -> RegSet {
    let named = match kind {
        Kind::Call { call, operands, .. } => {
            RegSet::of(&function.low.calls[*call as usize].args).union(RegSet::of(function.operands_in(operands)))
        }
        _ => RegSet::EMPTY,
    };
    let Some(inst) = kind.instruction() else { return named };
    let address = inst.memory.map_or(RegSet::EMPTY, |address| RegSet::of(&[address.base, address.index]));
    named.union(address).union(RegSet::of(&inst.src))
}

fn is_small_enough(function: &Function, frame: &Frame, framed: &[bool]) -> bool {
    let mut is_border = vec![false; framed.len()];
    for (block, &is_framed) in function.blocks.iter().zip(framed) {
        block.succs.iter().for_each(|edge| is_border[edge.to as usize] |= framed[edge.to as usize] != is_framed);
    }
    let borders = is_border.into_iter().filter(|&is_border| is_border).count();
    borders.saturating_sub(2)
        * (frame.pushes.len() + frame.vector_saves.len() + usize::from(frame.plan.has_frame_pointer))
        <= MAX_GROWTH
}
