//! The attributes that `memory` and `captures` have replaced.

use phinery_ir::{Attrs, Captures, MemoryEffects, MemoryKind, ModRef, Places};

#[derive(Clone, Copy)]
pub enum OldAttr {
    ReadNone,
    ReadOnly,
    WriteOnly,
    ArgMemOnly,
    InaccessibleMemOnly,
    InaccessibleMemOrArgMemOnly,
    NoCapture,
}

impl OldAttr {
    /// Adds what it means today to `attrs`. Returns false if it was not replaced in this place.
    #[inline]
    pub fn upgrade(self, place: Places, attrs: &mut Attrs) -> bool {
        match self.memory_effects() {
            Some(effects) if place == Places::FUNCTION => attrs.set_memory(attrs.memory() & effects),
            None if place == Places::PARAM => attrs.set_captures(Captures::NONE),
            _ => return false,
        }
        true
    }

    fn memory_effects(self) -> Option<MemoryEffects> {
        let only = |kind| MemoryEffects::only(kind, ModRef::all());
        Some(match self {
            Self::ReadNone => MemoryEffects::NONE,
            Self::ReadOnly => MemoryEffects::READ,
            Self::WriteOnly => MemoryEffects::WRITE,
            Self::ArgMemOnly => only(MemoryKind::Argument),
            Self::InaccessibleMemOnly => only(MemoryKind::Inaccessible),
            Self::InaccessibleMemOrArgMemOnly => only(MemoryKind::Argument) | only(MemoryKind::Inaccessible),
            Self::NoCapture => return None,
        })
    }
}
