//! Gives each `alloca` of a fixed size a slot in the frame, and decides whether the frame needs a guard.
//!
//! Allocations share a slot if their lifetime markers show that they are never alive at once.

use std::ops::Range;

use phinery_analysis::Program;
use phinery_ir::{Attr, Block, Body, Context, EntityRef, Inst, Intrinsic, Module, Opcode, Type, TypeKind, Value};
use rustc_hash::FxHashMap;

use crate::low::{Danger, FrameNeeds, Slot};
use crate::settings::{Protector, Settings};

/// How many slots an allocation tries to share.
const MAX_TRIES: usize = 48;
/// How many blocks the walks along lifetimes may visit, for each block of the function.
const STEPS_PER_BLOCK: usize = 200;

pub struct StackSlots {
    by_alloca: FxHashMap<Inst, u32>,
    pub guard: Option<u32>,
}

struct Allocation {
    alloca: Inst,
    slot: Slot,
    /// Each with its position, its block, and whether it starts the lifetime. In order.
    markers: Vec<(u32, Block, bool)>,
}

/// The positions at which something is alive, in order. `None` if it always is.
type Lifetime = Option<Vec<Range<u32>>>;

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
            let size = u64::try_from(count.saturating_mul(element.into())).unwrap_or(u64::MAX).clamp(1, 1 << 40);
            let danger = danger_of(cx, row.element_type(), count != 1, size, settings);
            allocations.push(Allocation {
                alloca,
                slot: Slot { size, align: row.stack_slot().align.bytes(), danger },
                markers: Vec::new(),
            });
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
        let lifetimes = may_share
            .then(|| slots.lifetimes(body, order, &mut allocations))
            .flatten()
            .unwrap_or_else(|| vec![None; allocations.len()]);
        slots.share(&allocations, lifetimes, &mut frame.slots);
        if needs_guard {
            slots.guard = Some(frame.slots.len() as u32);
            frame.slots.push(Slot { size: 8, align: 8, danger: Danger::Guard });
        }
        Ok(slots)
    }

    pub fn of(&self, alloca: Inst) -> Option<u32> {
        self.by_alloca.get(&alloca).copied()
    }

    /// An allocation is safe only if it is loaded and stored at constant offsets, and nothing else.
    fn mark_escapes(&self, body: &Body, order: &[Block], allocations: &mut [Allocation]) {
        let mut roots: FxHashMap<Value, u32> =
            self.by_alloca.iter().map(|(alloca, &index)| (alloca.value(), index)).collect();
        let insts = || order.iter().flat_map(|&block| body.insts(block)).copied();
        let is_offset = |inst| {
            body.op(inst) == Opcode::Gep && body.operands(inst)[1..].iter().all(|&index| body.is_constant(index))
        };
        for inst in insts().filter(|&inst| is_offset(inst)) {
            if let Some(&root) = roots.get(&body.operands(inst)[0]) {
                roots.insert(inst.value(), root);
            }
        }
        for inst in insts().filter(|&inst| !is_offset(inst) && !body[inst].intrinsic().is_lifetime()) {
            let safe = usize::from(body.op(inst).is_access() && body.op(inst) != Opcode::Fence);
            for root in body.operands(inst)[safe..].iter().filter_map(|operand| roots.get(operand)) {
                let danger = &mut allocations[*root as usize].slot.danger;
                *danger = Danger::Escapes.min(*danger);
            }
        }
    }

    /// `None` if a marker cannot be traced to its allocation, since it might then be about any.
    fn lifetimes(&self, body: &Body, order: &[Block], allocations: &mut [Allocation]) -> Option<Vec<Lifetime>> {
        let mut spans = vec![0..0; body.block_bound()];
        let mut position = 0;
        for &block in order {
            let start = position;
            for &inst in body.insts(block).iter().filter(|&&inst| body[inst].intrinsic().is_lifetime()) {
                position += 1;
                let Some(pointer) = body.as_inst(*body.operands(inst).last()?) else { continue };
                if body.op(pointer) != Opcode::Alloca {
                    return None;
                }
                if let Some(index) = self.of(pointer) {
                    allocations[index as usize].markers.push((
                        position,
                        block,
                        body[inst].intrinsic() == Intrinsic::LifetimeStart,
                    ));
                }
            }
            position += 2;
            spans[block.index()] = start..position;
        }
        let mut walk = LifetimeWalk {
            body,
            spans,
            visits: vec![u32::MAX; body.block_bound()],
            budget: STEPS_PER_BLOCK * order.len(),
        };
        Some(
            allocations
                .iter()
                .zip(0..)
                .map(|(allocation, number)| walk.lifetime(&allocation.markers, number))
                .collect(),
        )
    }

    /// The largest go first, so that each later one fits in whatever slot it joins.
    fn share(&mut self, allocations: &[Allocation], mut lifetimes: Vec<Lifetime>, slots: &mut Vec<Slot>) {
        let mut by_size: Vec<usize> = (0..allocations.len()).collect();
        by_size.sort_by_key(|&index| std::cmp::Reverse(allocations[index].slot.size));
        let mut shared: Vec<(u32, Vec<Range<u32>>)> = Vec::new();
        for index in by_size {
            let Allocation { alloca, slot, .. } = allocations[index];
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

fn are_disjoint(taken: &[Range<u32>], own: &[Range<u32>]) -> bool {
    own.iter().all(|range| {
        taken.get(taken.partition_point(|other| other.end <= range.start)).is_none_or(|other| other.start >= range.end)
    })
}

struct LifetimeWalk<'a> {
    body: &'a Body,
    /// By block, its positions.
    spans: Vec<Range<u32>>,
    /// By block, the last allocation that was found alive at its start.
    visits: Vec<u32>,
    budget: usize,
}

impl LifetimeWalk<'_> {
    /// From each start, along every path, to the first end.
    fn lifetime(&mut self, markers: &[(u32, Block, bool)], number: u32) -> Lifetime {
        let mut pending: Vec<(Block, u32)> =
            markers.iter().filter(|marker| marker.2).map(|&(position, block, _)| (block, position)).collect();
        let mut ranges = Vec::new();
        while let Some((block, start)) = pending.pop() {
            self.budget = self.budget.checked_sub(1)?;
            // A second start has a walk of its own.
            match markers.get(markers.partition_point(|marker| marker.0 <= start)).filter(|marker| marker.1 == block) {
                Some(&(end, ..)) => ranges.push(start..end),
                None => {
                    ranges.push(start..self.spans[block.index()].end);
                    let unvisited = self
                        .body
                        .succs(block)
                        .iter()
                        .filter(|next| std::mem::replace(&mut self.visits[next.index()], number) != number);
                    pending.extend(unvisited.map(|&next| (next, self.spans[next.index()].start)));
                }
            }
        }
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, range| (next.start == range.end).then(|| range.end = next.end).is_some());
        Some(ranges).filter(|ranges| !ranges.is_empty())
    }
}

/// By the rules of `ssp` and `sspstrong` in the language reference.
fn danger_of(cx: &Context, ty: Type, is_array: bool, size: u64, settings: &Settings<'_>) -> Danger {
    let is_strong = settings.protector >= Protector::Strong;
    let of_array = |size: u64| match () {
        () if size >= settings.protected_buffer_size => Danger::LargeArray,
        () if is_strong => Danger::SmallArray,
        () => Danger::None,
    };
    if settings.protector == Protector::None {
        return Danger::None;
    }
    let mut danger = if is_array { of_array(size) } else { Danger::None };
    let mut seen = rustc_hash::FxHashSet::default();
    let mut pending = vec![ty];
    while let Some(ty) = pending.pop() {
        match cx.type_kind(ty) {
            TypeKind::Array { element, .. } if is_strong || element == Type::I8 => {
                danger = danger.min(of_array(cx.alloc_size(ty).unwrap_or(0)))
            }
            TypeKind::Struct(body) => {
                pending.extend(body.fields.iter().filter(|&&field| field.is_aggregate() && seen.insert(field)))
            }
            _ => {}
        }
    }
    danger
}
