//! The allocator's result.

use crate::Class;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Location {
    Register(u8),
    Slot(u32),
    Constant(u32),
    /// The place of an undefined input.
    Nowhere,
}

impl Location {
    #[inline]
    pub fn register(self) -> Option<u8> {
        if let Self::Register(index) = self { Some(index) } else { None }
    }

    /// Its register as a set, which is empty if it is none.
    #[inline]
    pub(crate) fn as_set(self) -> u32 {
        self.register().map_or(0, |index| 1 << index)
    }
}

/// An instruction that the allocator adds. It must keep the flags if they are live.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Edit {
    /// One end is a register, or else a storable constant goes to a slot.
    Move { from: Location, to: Location, class: Class, bytes: u8 },
    /// Exchanges two general registers.
    Swap(u8, u8),
}

#[derive(Default, Debug)]
pub struct Allocation {
    /// For each operand.
    pub locations: Vec<Location>,
    /// What runs before an instruction, in order. That includes the moves of an instruction that is only moves.
    pub before_insts: Vec<(u32, Edit)>,
    /// What runs on an edge, in order.
    pub on_edges: Vec<(u32, Edit)>,
    /// The bytes of each slot. One of 16 bytes must be aligned so.
    pub slots: Vec<u8>,
}
