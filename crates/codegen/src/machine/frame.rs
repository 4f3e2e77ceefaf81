//! What must be known of the frame before registers are allocated.

use phinery_ir::Attr;
use phinery_x86::{Reg, RegSet};

use super::{Block, Function};
use crate::low::Callee;
use crate::settings::{FramePointer, Settings};

/// Calls find the stack aligned so.
pub const STACK_ALIGN: u64 = 16;

/// The first of these that nothing else needs is the base pointer.
const BASE_POINTERS: [Reg; 5] = [Reg::RBX, Reg::R15, Reg::R14, Reg::R13, Reg::R12];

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
            // The prologue sets the base pointer before the arguments have left their registers.
            let arrivals = &function.low[crate::low::Block::ENTRY].arrivals;
            let taken = arrivals.iter().fold(touched, |taken, &(_, register)| taken.with(register));
            BASE_POINTERS.into_iter().find(|&register| !taken.contains(register)).ok_or_else(|| overwritten(Reg::RBX))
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
