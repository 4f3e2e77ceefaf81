//! Finds a function's fixed stack slots, and every access to them.

use phinery_analysis::{Transfer, gep_offset};
use phinery_ir::{Body, Context, EntityRef, Inst, Intrinsic, Opcode, Type, Value, ValueSet};

use crate::unit::Unit;

/// A slot is smaller than this, so that its size in bits fits a `u32`.
const SIZE_LIMIT: u32 = 1 << 28;

/// A pointer into a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub slot: u32,
    pub offset: u32,
}

const NOWHERE: Place = Place { slot: u32::MAX, offset: 0 };

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Load(Type),
    Store(Type),
    Fill,
    CopyIn,
    CopyOut,
    /// A lifetime marker, or an assumption about the address.
    Marker,
}

#[derive(Clone, Copy)]
pub struct Touch {
    pub inst: Inst,
    pub place: Place,
    pub size: u32,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Untouched,
    /// Only loaded and stored, at its start and as this type.
    Scalar(Type),
    Mixed,
    Escaped,
}

pub struct Slot {
    pub alloca: Inst,
    pub size: u32,
    pub usage: Usage,
}

pub struct Slots {
    pub slots: Vec<Slot>,
    /// Sorted by slot, and within one so that an access comes after those that dominate it.
    touches: Vec<Touch>,
    places: Vec<Place>,
    /// The values that have a place.
    pointers: ValueSet,
    /// The address arithmetic on each slot.
    pub steps: Vec<Inst>,
    /// The slots in which the address of another is stored.
    holders: Vec<u32>,
    /// How many slots `scan` has seen escape.
    escaped: usize,
}

fn fixed_size(cx: &Context, body: &Body, inst: Inst) -> Option<u32> {
    let row = Some(&body[inst]).filter(|row| row.op == Opcode::Alloca)?;
    let slot = row.stack_slot();
    let count = u64::try_from(body.as_int(row.first())?).ok()?;
    let size = cx.alloc_size(row.element_type())?.checked_mul(count)?;
    u32::try_from(size).ok().filter(|&size| size < SIZE_LIMIT && !slot.inalloca && !slot.swifterror)
}

impl Slots {
    /// `None` if no slot qualifies.
    pub fn find(unit: &mut Unit<'_>) -> Option<Self> {
        let cx = unit.cx();
        let body = &*unit.body;
        let slot = |&alloca: &Inst| Some(Slot { alloca, size: fixed_size(cx, body, alloca)?, usage: Usage::Untouched });
        let slots: Vec<Slot> = body.insts(body.entry()).iter().filter_map(slot).collect();
        if slots.is_empty() {
            return None;
        }
        let order = unit.prune();
        unit.body.tidy();
        let body = &*unit.body;
        let mut found = Self {
            places: vec![NOWHERE; body.value_bound()],
            pointers: ValueSet::empty(body),
            slots,
            touches: Vec::with_capacity(body.value_bound() / 2),
            steps: Vec::new(),
            holders: Vec::new(),
            escaped: 0,
        };
        for (index, slot) in found.slots.iter().enumerate() {
            found.places[slot.alloca.index()] = Place { slot: index as u32, offset: 0 };
            found.pointers.insert(slot.alloca);
        }
        let mut phis = Vec::new();
        for &inst in order.postorder.iter().rev().flat_map(|&block| body.insts(block)) {
            if body.op(inst) == Opcode::Phi {
                phis.extend(body.ty(inst).is_pointer().then_some(inst));
            } else if found.may_be_used_by(body, inst) {
                found.scan(cx, body, inst);
                if found.escaped >= found.slots.len() {
                    return None;
                }
            }
        }
        phis.into_iter().for_each(|phi| found.scan(cx, body, phi));
        let has_wrappers = body.wrappers().next().is_some();
        let operands = body.all_insts().take_while(|_| has_wrappers).flat_map(|inst| body.operands(inst));
        for &wrapper in operands.filter(|&&operand| body.op(operand) == Opcode::LocalMetadata) {
            if let Some(place) = found.place(body[wrapper].first()) {
                found.slots[place.slot as usize].usage = Usage::Escaped;
            }
        }
        let slots = &found.slots;
        found.touches.retain(|touch| slots[touch.place.slot as usize].usage != Usage::Escaped);
        found.touches = sort_by_slot(&found.touches, slots.len());
        found.slots.iter().any(|slot| slot.usage != Usage::Escaped).then_some(found)
    }

    #[inline]
    pub fn place(&self, pointer: Value) -> Option<Place> {
        self.places.get(pointer.index()).copied().filter(|place| place.slot != NOWHERE.slot)
    }

    /// A quick test that rules out most of the instructions that use no pointer into a slot.
    #[inline(always)]
    pub fn may_be_used_by(&self, body: &Body, inst: Inst) -> bool {
        self.pointers.may_be_used_by(body, inst)
    }

    /// The accesses of each slot that has any.
    pub fn by_slot(&self) -> impl Iterator<Item = (usize, &[Touch])> {
        self.touches
            .chunk_by(|a, b| a.place.slot == b.place.slot)
            .map(|touches| (touches[0].place.slot as usize, touches))
    }

    #[inline]
    fn scan(&mut self, cx: &Context, body: &Body, inst: Inst) {
        for (index, &operand) in body.operands(inst).iter().enumerate() {
            if let Some(place) = self.place(operand)
                && self.slots[place.slot as usize].usage != Usage::Escaped
                && self.note_use(cx, body, inst, index, place).is_none()
            {
                let holder = (body.op(inst) == Opcode::Store).then(|| self.place(body[inst].address())).flatten();
                self.holders.extend(holder.map(|holder| holder.slot));
                self.slots[place.slot as usize].usage = Usage::Escaped;
                self.escaped += 1;
            }
        }
    }

    /// Has a slot escaped into one that may be promoted?
    pub fn has_held_address(&self) -> bool {
        self.holders.iter().any(|&holder| self.slots[holder as usize].usage != Usage::Escaped)
    }

    /// `None` if the use makes the slot escape.
    #[inline]
    fn note_use(&mut self, cx: &Context, body: &Body, inst: Inst, index: usize, place: Place) -> Option<()> {
        let row = &body[inst];
        let limit = self.slots[place.slot as usize].size;
        let (kind, size) = match (row.op, index) {
            (Opcode::Load, 0) if row.is_plain_access() => (Kind::Load(row.ty), cx.store_size(row.ty)?),
            (Opcode::Store, 0) if row.is_plain_access() => {
                let ty = body.ty(row.stored_value());
                (Kind::Store(ty), cx.store_size(ty)?)
            }
            (Opcode::Gep, 0) => {
                let offset = u32::try_from(gep_offset(cx, body, row)?.checked_add(place.offset.into())?).ok()?;
                self.places[inst.index()] = Place { offset, ..place };
                self.pointers.insert(inst);
                self.steps.push(inst);
                return Some(());
            }
            (Opcode::Call, 1) if row.intrinsic().is_lifetime() => (Kind::Marker, 0),
            (Opcode::Call, 2..)
                if row.intrinsic() == Intrinsic::Assume && body.as_int(body.operands(inst)[1]) == Some(1) =>
            {
                (Kind::Marker, 0)
            }
            (Opcode::Call, 1 | 2) => {
                let transfer = Transfer::of(body, inst)?;
                let is_within_slot =
                    self.place(transfer.dest).zip(self.place(transfer.source)).is_some_and(|(a, b)| a.slot == b.slot);
                let kind = if transfer.is_fill() { Kind::Fill } else { [Kind::CopyIn, Kind::CopyOut][index - 1] };
                (kind, transfer.size(body).filter(|_| !is_within_slot)?)
            }
            _ => return None,
        };
        let size = u32::try_from(size).ok().filter(|size| size.saturating_add(place.offset) <= limit)?;
        let usage = &mut self.slots[place.slot as usize].usage;
        *usage = match (kind, *usage) {
            (Kind::Marker, usage) => usage,
            (Kind::Load(ty) | Kind::Store(ty), usage)
                if place.offset == 0 && (usage == Usage::Untouched || usage == Usage::Scalar(ty)) =>
            {
                Usage::Scalar(ty)
            }
            _ => Usage::Mixed,
        };
        self.touches.push(Touch { inst, place, size, kind });
        Some(())
    }
}

/// A counting sort, which is stable.
fn sort_by_slot(touches: &[Touch], slots: usize) -> Vec<Touch> {
    let mut starts = vec![0u32; slots + 1];
    touches.iter().for_each(|touch| starts[touch.place.slot as usize + 1] += 1);
    (0..slots).for_each(|slot| starts[slot + 1] += starts[slot]);
    let mut sorted = touches.to_vec();
    for touch in touches {
        let next = &mut starts[touch.place.slot as usize];
        sorted[*next as usize] = *touch;
        *next += 1;
    }
    sorted
}
