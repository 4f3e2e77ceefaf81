//! Gives each `alloca` of a fixed size a slot in the frame, and decides whether the frame needs a guard.
//!
//! Allocations share a slot if their lifetime markers show that they are never alive at once.

mod lifetimes;
mod protector;

use std::ops::Range;

use phinery_analysis::Program;
use phinery_ir::{Attr, Block, Body, Inst, Module, Opcode};
use rustc_hash::FxHashMap;

use crate::low::{Danger, FrameNeeds, Slot};
use crate::settings::{Protector, Settings};
use lifetimes::{Lifetime, are_disjoint};
use protector::danger_of;

/// How many slots an allocation tries to share.
const MAX_TRIES: usize = 48;
/// Sizes are cut to this, so that their sum cannot overflow. The frame is refused long before.
const MAX_SIZE: u64 = 1 << 40;

pub struct StackSlots {
    /// Until slots are shared, each allocation's own number.
    by_alloca: FxHashMap<Inst, u32>,
    pub guard: Option<u32>,
}

struct Allocation {
    alloca: Inst,
    slot: Slot,
}

impl StackSlots {
    pub fn new(
        module: &Module,
        body: &Body,
        order: &[Block],
        settings: &Settings<'_>,
        frame: &mut FrameNeeds,
    ) -> Result<Self, String> {
        let cx = &module.cx;
        let is_return_twice = |inst| {
            body.op(inst).is_call()
                && (Program::new(module).call(body, inst).has(Attr::ReturnsTwice) || is_set_jump(module, body, inst))
        };
        frame.returns_twice = (cx.attributes.may_have_returns_twice() || module.find("llvm.eh.sjlj.setjmp").is_some())
            && body.all_insts().any(is_return_twice);

        let mut allocations = Vec::new();
        for &alloca in body.insts(body.entry()).iter().filter(|&&inst| body.op(inst) == Opcode::Alloca) {
            let row = &body[alloca];
            if row.stack_slot().inalloca || row.stack_slot().swifterror {
                return Err("an `alloca` with `inalloca` or `swifterror`".into());
            }
            let Some((count, element)) = body.as_int(row.first()).zip(cx.alloc_size(row.element_type())) else {
                continue;
            };
            // Distinct objects have distinct addresses, even if they are empty.
            let size = u64::try_from(count.saturating_mul(element.into())).unwrap_or(u64::MAX).clamp(1, MAX_SIZE);
            let danger = danger_of(cx, row.element_type(), count != 1, size, settings);
            allocations.push(Allocation { alloca, slot: Slot { size, align: row.stack_slot().align.bytes(), danger } });
        }
        let mut slots = Self {
            by_alloca: allocations.iter().zip(0..).map(|(allocation, index)| (allocation.alloca, index)).collect(),
            guard: None,
        };
        if settings.protector >= Protector::Strong {
            slots.mark_escapes(body, order, &mut allocations);
        }
        let has_dynamic = || body.all_insts().any(|inst| body.op(inst) == Opcode::Alloca && slots.of(inst).is_none());
        let needs_guard = match settings.protector {
            Protector::None => false,
            Protector::Required => true,
            _ => allocations.iter().any(|allocation| allocation.slot.danger != Danger::None) || has_dynamic(),
        };

        // After a second return of `setjmp`, what has ended may be alive again.
        let may_share = allocations.len() > 1 && !frame.returns_twice;
        let lifetimes = if may_share { slots.lifetimes(body, order) } else { None };
        slots.share(&allocations, lifetimes.unwrap_or_else(|| vec![None; allocations.len()]), &mut frame.slots);
        if needs_guard {
            slots.guard = Some(frame.slots.len() as u32);
            frame.slots.push(Slot { size: 8, align: 8, danger: Danger::Guard });
        }
        Ok(slots)
    }

    pub fn of(&self, alloca: Inst) -> Option<u32> {
        self.by_alloca.get(&alloca).copied()
    }

    /// The largest go first, so that each later one fits in whatever slot it joins.
    fn share(&mut self, allocations: &[Allocation], mut lifetimes: Vec<Lifetime>, slots: &mut Vec<Slot>) {
        let mut by_size: Vec<usize> = (0..allocations.len()).collect();
        by_size.sort_by_key(|&index| std::cmp::Reverse(allocations[index].slot.size));
        let mut shared: Vec<(u32, Vec<Range<u32>>)> = Vec::new();
        for index in by_size {
            let Allocation { alloca, slot } = allocations[index];
            let lifetime = lifetimes[index].take();
            let host = lifetime.as_ref().and_then(|own| {
                shared.iter_mut().rev().take(MAX_TRIES).find(|(_, taken)| are_disjoint(taken, own)).zip(Some(own))
            });
            if let Some(((number, taken), own)) = host {
                own.iter().for_each(|range| {
                    taken.insert(taken.partition_point(|other| other.start < range.start), range.clone())
                });
                let host = &mut slots[*number as usize];
                host.align = host.align.max(slot.align);
                host.danger = host.danger.min(slot.danger);
                self.by_alloca.insert(alloca, *number);
            } else {
                self.by_alloca.insert(alloca, slots.len() as u32);
                shared.extend(lifetime.map(|lifetime| (slots.len() as u32, lifetime)));
                slots.push(slot);
            }
        }
    }
}

fn is_set_jump(module: &Module, body: &Body, call: Inst) -> bool {
    body.direct_callee(call).is_some_and(|callee| module.name(callee) == b"llvm.eh.sjlj.setjmp")
}
