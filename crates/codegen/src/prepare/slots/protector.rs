//! How likely each allocation is to be overrun, which decides whether the frame gets a guard and what lies next to it.

use phinery_ir::{Block, Body, Context, Opcode, Type, TypeKind, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Allocation, StackSlots};
use crate::low::Danger;
use crate::settings::{Protector, Settings};

/// By the rules of `ssp` and `sspstrong` in the language reference.
pub fn danger_of(cx: &Context, ty: Type, is_array: bool, size: u64, settings: &Settings<'_>) -> Danger {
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
    let mut seen = FxHashSet::default();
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

impl StackSlots {
    /// An allocation is safe only if it is loaded and stored at constant offsets, and nothing else.
    pub(super) fn mark_escapes(&self, body: &Body, order: &[Block], allocations: &mut [Allocation]) {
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
            // An access's first operand is its address, which does not escape by that.
            let safe = usize::from(body.op(inst).is_access() && body.op(inst) != Opcode::Fence);
            for root in body.operands(inst)[safe..].iter().filter_map(|operand| roots.get(operand)) {
                let danger = &mut allocations[*root as usize].slot.danger;
                *danger = Danger::Escapes.min(*danger);
            }
        }
    }
}
