//! Is a function's frame out of a callee's reach?

use phinery_analysis::Base;
use phinery_ir::{Attr, AttrMask, Body, CaptureParts, Inst, Opcode, Value};

use crate::owners::memory::{Memory, Point};
use crate::unit::Unit;

/// These parameters lie in a part of the stack that the caller has set up, or in a register of their own.
const TIED_TO_CALLER: AttrMask = AttrMask::of(&[Attr::InAlloca, Attr::Preallocated, Attr::SwiftError]);

/// Each object whose address is known takes a search at each call.
const MAX_LOCATED: usize = 32;

/// A frame whose objects only the function's own pointers can reach.
pub(super) struct PrivateFrame<'a> {
    memory: Memory<'a>,
    pub slots: Vec<Inst>,
    /// The `byval` parameters.
    pub copies: Vec<Value>,
    /// The objects whose addresses the program may have learned, as by comparing them.
    located: Vec<Value>,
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
        let mut frame = Self {
            memory: unit.memory(),
            slots: body.all_insts().filter(|&inst| body.op(inst) == Opcode::Alloca).collect(),
            copies: (0..body.args().len())
                .filter(|&index| param(index).has(Attr::ByVal))
                .map(|index| body.arg(index))
                .collect(),
            located: Vec::new(),
        };
        for object in frame.slots.iter().map(|slot| slot.value()).chain(frame.copies.iter().copied()) {
            if !frame.memory.aliases.is_private(body, Base::Value(object)) {
                return None;
            }
            if frame.memory.aliases.captures(body, object).contains(CaptureParts::ADDRESS) {
                frame.located.push(object);
            }
        }
        (frame.located.len() <= MAX_LOCATED).then_some(frame)
    }

    /// Could the program tell if the callee's frame took the place of this one? Two live objects never share an address.
    pub fn is_missed_at(&self, body: &Body, call: Inst) -> bool {
        self.located.iter().any(|&object| !self.memory.is_dead(body, object, Point::Before(call)))
    }

    /// May `value` point into the frame?
    pub fn may_hold(&self, body: &Body, value: Value) -> bool {
        // Where a phi or a step is left, there were too many to look through.
        let may_be_own = |object: Value| {
            matches!(body.op(object), Opcode::Alloca | Opcode::Phi | Opcode::Select | Opcode::Gep)
                || self.copies.contains(&object)
        };
        let objects = || self.memory.aliases.candidates(body, Base::under(self.memory.program.cx(), body, value));
        !(self.slots.is_empty() && self.copies.is_empty())
            && body.ty(value).is_pointer()
            && objects().into_iter().filter_map(Base::as_value).any(may_be_own)
    }
}
