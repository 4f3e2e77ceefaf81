//! The layout of the frame. From high addresses to low:
//!
//! | Part | Reached from |
//! |---|---|
//! | The arguments on the stack, and the return address | the frame pointer, or else the stack pointer |
//! | The caller's frame pointer, and the saved general registers | |
//! | Any gap that realignment leaves | |
//! | The stack protector's guard, the arrays, the other slots, the spills | whichever pointer is at a fixed distance |
//! | Any dynamic allocations | |
//! | The arguments of calls | the stack pointer |

use phinery_ir::Attr;
use phinery_x86::{self as x86, Address, Anchor, Features, Reg, RegSet, Size};

use crate::anchor::Referent;
use crate::machine::{Exit, FramePlan, Function, Kind, STACK_ALIGN};
use crate::settings::Settings;

/// Signal handlers leave this much below the stack pointer alone.
const RED_ZONE: u64 = 128;
/// Displacements within the frame, and to the arguments above it, must fit 32 bits.
const MAX_SIZE: u64 = 1 << 30;

pub struct Frame {
    pub plan: FramePlan,
    /// The saved general registers, but for the frame pointer.
    pub pushes: Vec<Reg>,
    /// The saved vector registers, each with its offset.
    pub vector_saves: Vec<(Reg, i32)>,
    pub vector_size: Size,
    /// The bytes below the pushes. Offsets count up from their bottom.
    pub size: u32,
    /// How far the prologue moves the stack pointer for them, which in the red zone is not at all.
    pub adjustment: u32,
    /// The registers that cannot be written without a frame.
    pub saved: RegSet,
    slots: Vec<i32>,
    spills: Vec<i32>,
}

/// The registers that an instruction writes. `is_last_exit` says that it leaves the function, so that a tail call
/// counts for none.
#[inline]
pub fn written_by(function: &Function, kind: &Kind, is_last_exit: bool) -> RegSet {
    match kind {
        Kind::Plain(inst) | Kind::Guarded(_, inst) => {
            let exchanged = if inst.op == x86::Op::Xchg { inst.src[1] } else { Reg::NONE };
            inst.op.form().writes.with(inst.dst).with(exchanged)
        }
        Kind::Call { call, operands, .. } if !is_last_exit => {
            let call = &function.low.calls[*call as usize];
            let results = function.operands_in(operands).iter().skip(call.args.len());
            results.chain(&call.results).fold(call.clobbers, |set, &register| set.with(register))
        }
        _ => RegSet::EMPTY,
    }
}

/// The register that the loop of probes may overwrite. Under `preserve_none`, with `nest`, only `rbx` may be left.
pub fn probe_register(function: &Function) -> Reg {
    let arrivals = &function.low[crate::low::Block::ENTRY].arrivals;
    let is_free = |candidate: &Reg| arrivals.iter().all(|(_, register)| register != candidate);
    [Reg::R11, Reg::R10, Reg::RBX].into_iter().find(is_free).expect("no convention passes anything in `rbx`")
}

/// The registers that the function writes, and must give back as it got them.
fn saved_registers(function: &Function, plan: FramePlan, settings: &Settings<'_>) -> RegSet {
    // A function that never comes back, by a return or by unwinding, owes its caller nothing.
    let attrs = settings.attrs;
    if settings.is_naked || attrs.has(Attr::NoReturn) && attrs.has(Attr::NoUnwind) && !attrs.has(Attr::UwTable) {
        return RegSet::EMPTY;
    }
    let needs = &function.low.frame;
    let mut written = needs.forced_saves;
    for block in &function.blocks {
        let leaves = matches!(block.exit, Exit::TailCall | Exit::Return);
        let each = block
            .insts
            .iter()
            .enumerate()
            .map(|(index, inst)| written_by(function, &inst.kind, leaves && index + 1 == block.insts.len()));
        written = each.fold(written, RegSet::union);
    }
    if let Some(base_pointer) = plan.base_pointer {
        written = written.with(base_pointer);
    }
    if settings.probe_interval.is_some() {
        written = written.with(probe_register(function));
    }
    settings.preserved(needs.result_registers).intersection(written)
}

impl Frame {
    pub fn new(function: &Function, plan: FramePlan, settings: &Settings<'_>) -> Result<Self, String> {
        let needs = &function.low.frame;
        let saved = saved_registers(function, plan, settings);
        let pushes: Vec<Reg> = saved
            .intersection(RegSet::GENERAL)
            .iter()
            .rev()
            .filter(|&register| register != Reg::RBP || !plan.has_frame_pointer)
            .collect();

        let mut used = needs.outgoing_size;
        let mut most_align = 8;
        let mut take = |size: u64, align: u64| {
            most_align = align.max(most_align);
            used = used.next_multiple_of(align) + size;
            (used - size) as i32
        };
        // What is small lies nearest, where its displacement is short.
        let mut spills = vec![0; function.spills.len()];
        for bytes in [4, 8, 16, 32] {
            for (offset, _) in spills.iter_mut().zip(&function.spills).filter(|(_, own)| **own == bytes) {
                *offset = take(bytes.into(), STACK_ALIGN.min(bytes.into()));
            }
        }
        let vector_size = if settings.features.contains(Features::AVX) { Size::Ymm } else { Size::Xmm };
        let vector_saves = saved
            .intersection(RegSet::VECTOR)
            .iter()
            .map(|register| (register, take(vector_size.bytes().into(), 8)))
            .collect();
        let mut by_nearness: Vec<usize> = (0..needs.slots.len()).collect();
        by_nearness.sort_by_key(|&slot| (std::cmp::Reverse(needs.slots[slot].danger), needs.slots[slot].size));
        let mut slots = vec![0; needs.slots.len()];
        by_nearness.into_iter().for_each(|slot| slots[slot] = take(needs.slots[slot].size, needs.slots[slot].align));
        if used + needs.incoming_size > MAX_SIZE || plan.realignment > Some(MAX_SIZE) {
            return Err("a frame of more than a gigabyte".into());
        }

        let above = 8 * (1 + pushes.len() as u64 + u64::from(plan.has_frame_pointer));
        let size = match plan.realignment {
            _ if settings.is_naked => 0,
            Some(align) => used.next_multiple_of(align),
            None if plan.has_calls || needs.has_dynamic_size || most_align == STACK_ALIGN => {
                (above + used).next_multiple_of(STACK_ALIGN) - above
            }
            None => used.next_multiple_of(8),
        };
        let stays_put = !plan.has_calls && !needs.has_dynamic_size && plan.realignment.is_none();
        let adjustment =
            if stays_put && size <= RED_ZONE && !settings.attrs.has(Attr::NoRedZone) { 0 } else { size as u32 };
        Ok(Self { plan, pushes, vector_saves, vector_size, size: size as u32, adjustment, saved, slots, spills })
    }

    /// Do its prologue and epilogue have no instruction?
    pub fn is_empty(&self) -> bool {
        self.pushes.is_empty() && self.vector_saves.is_empty() && self.adjustment == 0 && !self.plan.has_frame_pointer
    }

    /// The bytes that the pushes take, with the return address.
    pub fn pushed_bytes(&self) -> i32 {
        8 * (1 + self.pushes.len() as i32 + i32::from(self.plan.has_frame_pointer))
    }

    /// How far above a register the canonical frame address is while the frame exists, if that is fixed.
    pub fn distance_to_caller(&self, base: Reg) -> Option<i32> {
        match base {
            Reg::RBP => Some(16),
            _ => self.plan.realignment.is_none().then(|| self.pushed_bytes() + self.adjustment as i32),
        }
    }

    /// The address at an offset from the frame's bottom.
    pub fn local(&self, offset: i32, has_dynamic_size: bool) -> Address {
        let from_stack = Address::at(Reg::RSP, offset - (self.size - self.adjustment) as i32);
        let from_frame = Address::at(Reg::RBP, offset - self.size as i32 - 8 * self.pushes.len() as i32);
        match self.plan {
            FramePlan { base_pointer: Some(base_pointer), .. } => Address::at(base_pointer, offset),
            // Where either pointer would do, the frame pointer is taken unless only the other reaches in one byte.
            FramePlan { has_frame_pointer: true, realignment: None, .. }
                if has_dynamic_size || from_frame.displacement >= -128 || from_stack.displacement >= 128 =>
            {
                from_frame
            }
            _ => from_stack,
        }
    }

    /// The address with its anchor in the frame replaced by a base and a displacement.
    pub fn resolve(&self, function: &Function, address: Address, referent: Referent, is_framed: bool) -> Address {
        let needs = &function.low.frame;
        let local =
            |offset: i32| self.local(offset + address.displacement, needs.has_dynamic_size || needs.returns_twice);
        let resolved = match referent {
            Referent::Slot(slot) => local(self.slots[slot as usize]),
            Referent::Spill(slot) => local(self.spills[slot as usize]),
            Referent::Outgoing => Address::at(Reg::RSP, address.displacement),
            // What is left is the incoming arguments, above the return address.
            _ if !is_framed => Address::at(Reg::RSP, 8 + address.displacement),
            _ if self.plan.has_frame_pointer => Address::at(Reg::RBP, 16 + address.displacement),
            _ => Address::at(Reg::RSP, self.pushed_bytes() + self.adjustment as i32 + address.displacement),
        };
        debug_assert!(address.base == Reg::NONE);
        Address { base: resolved.base, displacement: resolved.displacement, anchor: Anchor::NONE, ..address }
    }
}
