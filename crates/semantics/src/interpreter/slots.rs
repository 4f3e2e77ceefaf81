//! Registers. A value fills one slot for each lane, or for each 128 bits of a wider lane.

use phinery_ir::Type;

use super::Machine;
use super::memory::{POINTER_WIDTH, Pointer};
use super::outcome::Stop;
use crate::domain::{Concrete, Narrow, Word};
use crate::meaning::{Lane, Lanes, Shape};

pub const NOT_POISON: u32 = 0;
pub const POISON_CONSTANT: u32 = 1;
pub const POISON_ARGUMENT: u32 = 2;
/// Origins from here on are steps.
pub const FIRST_SITE: u32 = 3;

#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub bits: u128,
    /// The width of the whole lane.
    pub width: u32,
    /// Where the poison came from, or `NOT_POISON`.
    pub poison: u32,
}

impl Slot {
    /// The low `width` bits of `bits`.
    #[inline]
    pub fn new(width: u32, bits: u128) -> Self {
        Slot { bits: Word::new(width.min(128), bits).unsigned(), width, poison: NOT_POISON }
    }

    /// The bits, in a place where poison is undefined behaviour.
    #[inline]
    pub fn defined(self, otherwise: &str) -> Result<u128, Stop> {
        if self.poison == NOT_POISON { Ok(self.bits) } else { Err(Stop::poisoned(otherwise, self.poison)) }
    }

    #[inline]
    pub fn pointer(self) -> Result<Pointer, Stop> {
        self.defined("the address is poison").map(Pointer::from_bits)
    }

    #[inline]
    pub fn lane(self) -> Lane<Narrow> {
        Lane { bits: Word::new(self.width, self.bits), poison: self.poison != NOT_POISON }
    }
}

impl From<Pointer> for Slot {
    #[inline]
    fn from(pointer: Pointer) -> Self {
        Slot { bits: pointer.bits(), width: POINTER_WIDTH, poison: NOT_POISON }
    }
}

pub fn lane_width(ty: Type) -> u32 {
    ty.int_width().or(ty.float_format().map(|format| format.bits())).unwrap_or(POINTER_WIDTH)
}

pub fn slot_count(shape: &Shape) -> usize {
    shape.pieces.iter().map(|piece| piece.lane_count as usize * lane_width(piece.ty).div_ceil(128) as usize).sum()
}

/// The slots of each lane of a value.
pub fn lanes(mut slots: &[Slot]) -> impl Iterator<Item = &[Slot]> {
    std::iter::from_fn(move || slots.split_off(..slots.first()?.width.div_ceil(128) as usize))
}

pub fn to_lanes<D: Concrete>(d: &D, slots: &[Slot]) -> Lanes<D> {
    let lane = |slots: &[Slot]| {
        let bits = d.compose(slots[0].width, slots.iter().map(|slot| slot.bits));
        Lane { bits, poison: slots[0].poison != NOT_POISON }
    };
    lanes(slots).map(lane).collect()
}

/// The slots of `lanes`, whose poison comes from `origin`.
pub fn from_lanes<D: Concrete>(d: &D, lanes: &[Lane<D>], origin: u32) -> impl Iterator<Item = Slot> {
    lanes.iter().flat_map(move |lane| {
        let width = d.width(lane.bits);
        let poison = if lane.poison { origin } else { NOT_POISON };
        (0..width.div_ceil(128)).map(move |index| Slot { bits: d.digit(lane.bits, index), width, poison })
    })
}

/// The origin of the first poison among `slots`.
#[inline]
pub fn first_poison<'a>(slots: impl IntoIterator<Item = &'a Slot>) -> Option<u32> {
    slots.into_iter().map(|slot| slot.poison).find(|&origin| origin != NOT_POISON)
}

/// Where a value is: in the frame's registers, or among the constants.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub start: u32,
    pub len: u32,
    pub is_constant: bool,
}

impl Machine<'_> {
    #[inline]
    pub(super) fn read(&self, place: Place) -> &[Slot] {
        let (slots, base) = if place.is_constant { (&self.constants, 0) } else { (&self.registers, self.base) };
        &slots[base + place.start as usize..][..place.len as usize]
    }

    /// The first slot of a value.
    #[inline]
    pub(super) fn scalar(&self, place: Place) -> Slot {
        let (slots, base) = if place.is_constant { (&self.constants, 0) } else { (&self.registers, self.base) };
        slots[base + place.start as usize]
    }

    #[inline]
    pub(super) fn set_scalar(&mut self, place: Place, slot: Slot) {
        self.registers[self.base + place.start as usize] = slot;
    }

    pub(super) fn write(&mut self, place: Place, slots: &[Slot]) {
        self.registers[self.base + place.start as usize..][..place.len as usize].copy_from_slice(slots);
    }

    /// Reads every source before it writes any destination.
    #[inline]
    pub(super) fn copy_all(&mut self, moves: &[(Place, Place)]) {
        let mut scratch = std::mem::take(&mut self.scratch);
        scratch.clear();
        for &(_, source) in moves {
            scratch.extend_from_slice(self.read(source));
        }
        let mut rest = &scratch[..];
        for &(destination, _) in moves {
            self.write(destination, rest.split_off(..destination.len as usize).expect("the types are equal"));
        }
        self.scratch = scratch;
    }
}
