//! Is a function's frame out of a callee's reach?

use phinery_analysis::{Aliases, Base, Program};
use phinery_ir::{Attr, AttrMask, Body, Inst, Opcode, Value};

use crate::unit::Unit;

/// These parameters lie in a part of the stack that the caller has set up, or in a register of their own.
const TIED_TO_CALLER: AttrMask = AttrMask::of(&[Attr::InAlloca, Attr::Preallocated, Attr::SwiftError]);

/// A frame whose objects only the function's own pointers can reach.
pub(super) struct PrivateFrame<'a> {
    program: Program<'a>,
    aliases: Aliases<'a>,
    pub slots: Vec<Inst>,
    /// The `byval` parameters.
    pub copies: Vec<Value>,
}

impl<'a> PrivateFrame<'a> {
    pub fn of(unit: &Unit<'a>) -> Option<Self> {
        let cx = unit.cx();
        let body = &*unit.body;
        let param = |index| cx.attributes.param(unit.attrs, index);
        // A second return from `setjmp` needs the frame, and so do the variable arguments.
        if unit.is_reentrant
            || cx.signature(unit.program.module.global(unit.id).value_type).variadic
            || (0..body.args().len()).any(|index| param(index).has_any(TIED_TO_CALLER))
            || unit.function_attrs().string(b"disable-tail-calls") == Some(b"true")
        {
            return None;
        }
        let frame = Self {
            program: unit.program,
            aliases: unit.aliases(),
            slots: body.all_insts().filter(|&inst| body.op(inst) == Opcode::Alloca).collect(),
            copies: (0..body.args().len())
                .filter(|&index| param(index).has(Attr::ByVal))
                .map(|index| body.arg(index))
                .collect(),
        };
        let mut objects = frame.slots.iter().map(|slot| slot.value()).chain(frame.copies.iter().copied());
        objects.all(|object| frame.aliases.is_private(body, Base::Value(object))).then_some(frame)
    }

    /// May `value` point into the frame?
    pub fn may_hold(&self, body: &Body, value: Value) -> bool {
        // Where a phi or a step is left, there were too many to look through.
        let may_be_own = |object: Value| {
            matches!(body.op(object), Opcode::Alloca | Opcode::Phi | Opcode::Select | Opcode::Gep)
                || self.copies.contains(&object)
        };
        let objects = || self.aliases.candidates(body, Base::under(self.program.cx(), body, value));
        !(self.slots.is_empty() && self.copies.is_empty())
            && body.ty(value).is_pointer()
            && objects().into_iter().filter_map(Base::as_value).any(may_be_own)
    }
}
