//! What must be known of the frame before registers are allocated, and which blocks can do without one.

use phinery_ir::Attr;
use phinery_x86::{Reg, RegSet};

use super::{Block, Exit, Function, Kind};
use crate::low::Callee;
use crate::settings::{FramePointer, Settings};

/// Calls find the stack aligned so.
pub const STACK_ALIGN: u64 = 16;

/// The first of these that nothing overwrites is the base pointer.
const BASE_POINTERS: [Reg; 5] = [Reg::RBX, Reg::R15, Reg::R14, Reg::R13, Reg::R12];

/// A prologue is worth moving only if that spares it at least this share of the function's calls.
const MIN_SHARE_SPARED: f32 = 0.15;

#[derive(Clone, Copy)]
pub struct FramePlan {
    pub has_calls: bool,
    pub has_frame_pointer: bool,
    /// The alignment that the prologue gives the stack, if it cannot count on having it.
    pub realignment: Option<u64>,
    /// The register through which a frame that is both realigned and of varying size is reached.
    pub base_pointer: Option<Reg>,
    pub reserved: RegSet,
    /// Whether the prologue may wait for the blocks that need it.
    pub may_wrap: bool,
}

impl FramePlan {
    pub fn new(function: &Function, settings: &Settings<'_>) -> Result<Self, String> {
        let needs = &function.low.frame;
        let is_call = |block: &Block| block.insts.iter().any(|inst| function.is_stack_call(block, &inst.kind));
        let has_calls = function.blocks.iter().any(is_call);
        let align = needs
            .slots
            .iter()
            .map(|slot| slot.align)
            .chain(settings.attrs.int(Attr::AlignStack))
            .fold(needs.outgoing_align, u64::max);
        let is_forced = settings.attrs.string(b"stackrealign").is_some() || settings.attrs.has(Attr::AlignStack);
        let realignment = (align > STACK_ALIGN || is_forced).then_some(align.max(STACK_ALIGN));
        let is_asked_for = settings.frame_pointer == FramePointer::Always
            || settings.frame_pointer == FramePointer::UnlessLeaf && has_calls;
        let has_frame_pointer = !settings.is_naked
            && (is_asked_for || needs.needs_frame_pointer || needs.has_dynamic_size || realignment.is_some());
        let touched = function
            .low
            .calls
            .iter()
            .map(|call| call.clobbers.union(RegSet::of(&call.args)).union(RegSet::of(&call.results)));
        let touched = touched.fold(RegSet::EMPTY, RegSet::union);
        let overwritten =
            |register: Reg| format!("code that overwrites `{register:?}` in a function whose frame needs it");
        if has_frame_pointer && touched.contains(Reg::RBP) {
            return Err(overwritten(Reg::RBP));
        }
        let choose = || {
            BASE_POINTERS.into_iter().find(|&register| !touched.contains(register)).ok_or_else(|| overwritten(Reg::RBX))
        };
        let base_pointer = (realignment.is_some() && needs.has_dynamic_size).then(choose).transpose()?;

        let mut reserved = RegSet::of(base_pointer.as_slice()).with(Reg::RSP);
        if has_frame_pointer || settings.frame_pointer != FramePointer::Optional {
            reserved = reserved.with(Reg::RBP);
        }
        let has_assembly =
            function.low.calls.iter().any(|call| matches!(call.callee, Callee::Assembly(_)) && call.uses_stack());
        let is_simple = !needs.needs_frame_pointer
            && !needs.has_dynamic_size
            && !needs.returns_twice
            && needs.forced_saves.is_empty()
            && realignment.is_none();
        let may_wrap = settings.optimizes
            && !settings.minimizes_size
            && settings.frame_pointer != FramePointer::Always
            && is_simple
            && !has_assembly
            && function.low.labels.is_empty();
        Ok(Self { has_calls, has_frame_pointer, realignment, base_pointer, reserved, may_wrap })
    }
}

impl Function {
    /// Is it a call that pushes a return address?
    #[inline]
    pub fn is_stack_call(&self, block: &Block, kind: &Kind) -> bool {
        let is_tail = || block.exit == Exit::TailCall && std::ptr::eq(kind, &block.insts[block.insts.len() - 1].kind);
        matches!(kind, Kind::Call { call, .. } if self.low.calls[*call as usize].uses_stack() && !is_tail())
    }

    pub fn predecessors(&self) -> Vec<smallvec::SmallVec<[u32; 4]>> {
        let mut preds = vec![smallvec::SmallVec::new(); self.blocks.len()];
        for (block, index) in self.blocks.iter().zip(0..) {
            block.succs.iter().for_each(|edge| preds[edge.to as usize].push(index));
        }
        preds
    }

    /// The blocks that `marked` ones lead to, and those themselves.
    pub fn reached_from(&self, marked: &[bool]) -> Vec<bool> {
        closure(marked, |block| self.blocks[block as usize].succs.iter().map(|edge| edge.to))
    }

    /// Shrink-wrapping: the blocks that have a frame, given those that need one. `None` if all had better.
    ///
    /// Whatever lies on a path between two needs has it, since the frame and the saved registers hold values there. Any
    /// more blocks may, and do where that spares a prologue or an epilogue.
    pub fn framed_blocks(&self, mut needs: Vec<bool>) -> Option<Vec<bool>> {
        if needs[0] {
            return None;
        }
        // The unwinder enters a landing pad with the frame as it was at the call.
        for block in self.blocks.iter().filter(|block| matches!(block.exit, Exit::Invoke(_))) {
            block.succs.iter().for_each(|edge| needs[edge.to as usize] = true);
        }
        let preds = self.predecessors();
        let mut framed = needs;
        loop {
            let after = self.reached_from(&framed);
            let before = closure(&framed, |block| preds[block as usize].iter().copied());
            framed = after.iter().zip(before).map(|(&after, before)| after && before).collect();
            // A block that leads only to framed ones takes their prologue, at no cost.
            let mut has_grown = false;
            for (index, block) in self.blocks.iter().enumerate().rev() {
                if !framed[index] && block.succs.len() > 1 && block.succs.iter().all(|edge| framed[edge.to as usize]) {
                    framed[index] = true;
                    has_grown = true;
                }
            }
            if framed[0] {
                return None;
            }
            if !has_grown {
                break;
            }
        }
        for index in 1..framed.len() {
            framed[index] |= !preds[index].is_empty() && preds[index].iter().all(|&pred| framed[pred as usize]);
        }
        let outside = self.blocks.iter().zip(&framed).filter(|(_, is_framed)| !**is_framed);
        let entering: f32 = outside
            .flat_map(|(block, _)| &block.succs)
            .filter(|edge| framed[edge.to as usize])
            .map(|edge| edge.frequency)
            .sum();
        (entering <= 1.0 - MIN_SHARE_SPARED).then_some(framed)
    }
}

fn closure<I: Iterator<Item = u32>>(marked: &[bool], neighbours: impl Fn(u32) -> I) -> Vec<bool> {
    let mut reached = marked.to_vec();
    let mut pending: Vec<u32> = (0..marked.len() as u32).filter(|&block| marked[block as usize]).collect();
    while let Some(block) = pending.pop() {
        pending.extend(neighbours(block).filter(|&next| !std::mem::replace(&mut reached[next as usize], true)));
    }
    reached
}
