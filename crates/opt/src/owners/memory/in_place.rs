//! May a call, whose only output is a slot that is then copied, write to the copy's destination?
//!
//! The destination is then written earlier than the program says, so nothing may be able to tell.

use phinery_analysis::Base;
use phinery_ir::{Attr, Body, Inst, Intrinsic, Opcode, Value};

use super::copies::{CopyMemory, FixedCopy};
use super::lifetimes::marked_slot;
use super::permits::RemovalPermit;
use crate::owners::control::always_continues;
use crate::owners::refusal::{Refusal, require};

pub struct InPlacePermit {
    /// The destination is `offset` bytes past this, which is available at the call.
    pub base: Value,
    pub offset: u64,
    /// The start of the destination's lifetime, if that has to move to before the call.
    pub start: Option<Inst>,
    pub copy: RemovalPermit,
}

impl CopyMemory<'_> {
    /// The instructions `between` the call and the copy do not write the slot.
    pub fn may_write_in_place(
        &mut self,
        body: &Body,
        copy: &FixedCopy,
        call: Inst,
        between: &[Inst],
    ) -> Result<InPlacePermit, Refusal> {
        let program = self.memory.program;
        let aliases = &self.memory.aliases;
        let is_start_of = |inst: Inst, object: Base| {
            body[inst].intrinsic() == Intrinsic::LifetimeStart && Base::Value(marked_slot(body, inst)) == object
        };
        // In one block, the copy follows the call unless something between does not go on.
        let is_in_block = body.op(call) == Opcode::Call && body.block_of(call) == body.block_of(copy.inst);
        require(is_in_block, Refusal::MayNotComeBack)?;
        // A marker counts as a write, but would end the life of the destination's whole object.
        require(!body[call].intrinsic().is_lifetime(), Refusal::MayBeDead)?;
        require(body.ty(copy.transfer.dest) == body.ty(copy.transfer.source), Refusal::OtherAddressSpace)?;

        self.may_cross(body, copy, call)?;

        let slot = self.whole_slot(body, copy.transfer.source, copy.size)?;
        let is_own_use = |&user: &Inst| user == copy.inst || user == call || body[user].intrinsic().is_lifetime();
        require(self.users.of(slot.alloca).iter().all(|&user| body.op(user) != Opcode::Gep), Refusal::NotOwnSlot)?;
        require(slot.uses.iter().all(is_own_use), Refusal::MayBeRead)?;
        // In a loop the call could otherwise read what it wrote the last time.
        let is_fresh = body.block_of(call) == body.entry()
            || self.earlier(body, call).any(|inst| is_start_of(inst, copy.source.object));
        require(is_fresh, Refusal::MayBeRead)?;

        let dest = &copy.dest;
        let attrs = dest.object.as_value().and_then(|object| aliases.arg_attrs(body, object));
        let has = |attr| attrs.is_some_and(|attrs| attrs.has(attr));
        let is_own = dest.object.as_alloca(body).is_some();
        let is_writable = is_own || has(Attr::Writable) && has(Attr::NoAlias);
        require(is_writable && aliases.is_private(body, dest.object), Refusal::MayBeShared)?;
        let align = body[slot.alloca].stack_slot().align;
        require(aliases.is_within_object(body, copy.transfer.dest, copy.size, align), Refusal::MayBeOutOfBounds)?;
        // The destination is alive at the copy, and so at the call unless something between touches it.
        let start = between.iter().copied().find(|&inst| is_start_of(inst, dest.object));
        let is_unseen_if_left = is_own || has(Attr::DeadOnUnwind);
        for inst in between.iter().copied().chain([call]).filter(|&inst| Some(inst) != start) {
            require(aliases.mod_ref(body, inst, dest).is_empty(), Refusal::MayBeRead)?;
            require(is_unseen_if_left || always_continues(program, body, inst), Refusal::MayNotComeBack)?;
        }

        // `is_within_object` has shown that the address is its stem plus a constant.
        let is_available = |&base: &Value| body.as_inst(base).is_none_or(|base| self.precedes(body, base, call));
        let base = dest.address.stem.as_value().filter(is_available).ok_or(Refusal::NotOwnSlot)?;
        self.changed.insert(dest.object);
        Ok(InPlacePermit { base, offset: dest.address.offset as u64, start, copy: RemovalPermit { write: copy.inst } })
    }
}
