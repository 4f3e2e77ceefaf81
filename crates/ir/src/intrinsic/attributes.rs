//! The attributes of intrinsics, in forms that a constant table can hold.

use bitflags::bitflags;

use crate::{
    Attr, AttrMask, AttrRange, AttrSet, Attrs, Captures, Context, MemoryEffects, Payload, Type, wrap_to_width,
};

#[derive(Clone, Copy, Debug)]
pub(super) struct FunctionAttrs {
    pub memory: MemoryEffects,
    pub flags: AttrMask,
}

impl FunctionAttrs {
    pub fn intern(self, cx: &Context) -> AttrSet {
        let mut attrs = Attrs::default();
        self.flags.iter().for_each(|attr| attrs.add(attr));
        if self.memory != MemoryEffects::ANY {
            attrs.set_memory(self.memory);
        }
        cx.attributes.intern(attrs)
    }
}

bitflags! {
    /// The attributes of a parameter or a result.
    #[derive(Clone, Copy, Debug)]
    pub(super) struct SlotAttrs: u16 {
        const IMMARG = 1;
        const NOALIAS = 1 << 1;
        const NONNULL = 1 << 2;
        const NOUNDEF = 1 << 3;
        const READNONE = 1 << 4;
        const READONLY = 1 << 5;
        const RETURNED = 1 << 6;
        const WRITEONLY = 1 << 7;
        /// `captures(none)`
        const NOCAPTURE = 1 << 8;
        /// The `range` of -1, 0 and 1, at the value's own width.
        const SIGN_RANGE = 1 << 9;
    }
}

impl SlotAttrs {
    const PLAIN: [(Self, Attr); 8] = [
        (Self::IMMARG, Attr::ImmArg),
        (Self::NOALIAS, Attr::NoAlias),
        (Self::NONNULL, Attr::NonNull),
        (Self::NOUNDEF, Attr::NoUndef),
        (Self::READNONE, Attr::ReadNone),
        (Self::READONLY, Attr::ReadOnly),
        (Self::RETURNED, Attr::Returned),
        (Self::WRITEONLY, Attr::WriteOnly),
    ];

    /// The set for a value of type `ty`.
    pub fn intern(self, cx: &Context, ty: Type) -> AttrSet {
        let mut attrs = Attrs::default();
        for (flag, attr) in Self::PLAIN {
            if self.contains(flag) {
                attrs.add(attr);
            }
        }
        if self.contains(Self::NOCAPTURE) {
            attrs.set_captures(Captures::NONE);
        }
        if self.contains(Self::SIGN_RANGE)
            && let Some(bits) = cx.lane_type(ty).int_width()
        {
            let [start, end] = [-1, 2].map(|bound| wrap_to_width(bound.into(), bits));
            attrs.set(Attr::Range, Payload::Range(AttrRange { bits, start, end }.into()));
        }
        cx.attributes.intern(attrs)
    }
}
