//! Removes the copies that front ends make of large values.
//!
//! A slot that is only a copy of a constant becomes that constant; a copy of a copy reads the first source; a call whose
//! result is only copied writes to the destination itself; and a slot that is moved into another becomes that slot.

use phinery_analysis::Transfer;
use phinery_ir::{Attachments, Body, Context, Inst, Intrinsic, StackSlot};
use smallvec::SmallVec;

use crate::owners::debug::{Residents, StaleMemory};
use crate::owners::memory::{ConstantPermit, CopyMemory, FixedCopy, InPlacePermit, Memory, Origin, SharingPermit};
use crate::owners::{Refusal, metadata};
use crate::tools::{Emitter, Insertions, Intrinsics, edits, param_align};
use crate::unit::{Topic, Unit};

struct Forwarder<'a> {
    cx: &'a Context,
    body: &'a mut Body,
    memory: &'a Memory<'a>,
    copies: CopyMemory<'a>,
    intrinsics: &'a mut Intrinsics,
    insertions: Insertions,
    residents: Residents,
    stale: StaleMemory,
}

pub(crate) fn forward_copies(unit: &mut Unit<'_>) -> bool {
    if unit.is_reentrant || !unit.body.all_insts().any(|inst| FixedCopy::is(unit.body, inst)) {
        return false;
    }
    let dominators = unit.dominators();
    let memory = unit.memory();
    let cx = unit.cx();
    let body = &mut *unit.body;
    let in_order = dominators.rpo(body).iter().flat_map(|&block| body.insts(block)).copied();
    let copies: Vec<Inst> = in_order.filter(|&inst| FixedCopy::is(body, inst)).collect();
    let mut forwarder = Forwarder {
        cx,
        memory: &memory,
        copies: CopyMemory::new(&memory, body, &dominators),
        intrinsics: &mut unit.scratch.intrinsics,
        insertions: Insertions::default(),
        residents: Residents::new(cx, body),
        stale: StaleMemory::default(),
        body,
    };
    let mut changed = false;
    for inst in copies {
        // An earlier edit may have removed it.
        if let Some(copy) = FixedCopy::of(&memory, forwarder.body, inst) {
            changed |= unit.remarks.heed(Topic::Memory, inst, forwarder.improve(&copy)).is_some();
        }
    }
    let Forwarder { insertions, stale, .. } = forwarder;
    insertions.apply(body);
    stale.apply(cx, body);
    body.tidy();
    changed
}

impl Forwarder<'_> {
    fn improve(&mut self, copy: &FixedCopy) -> Result<(), Refusal> {
        if copy.dest.address == copy.source.address {
            let permit = self.memory.may_drop_idle_copy(self.body, copy.inst)?;
            edits::remove_write(self.body, permit);
            return Ok(());
        }
        if let Ok(permit) = self.copies.may_read_constant(self.body, copy) {
            self.read_constant(permit);
            return Ok(());
        }
        self.pass_over_writer(copy).or_else(|refusal| {
            // Most copies are not between two slots, and then the first refusal says more.
            let answer = self.copies.may_share_slots(self.body, copy);
            let permit = answer.map_err(|second| if second == Refusal::NotOwnSlot { refusal } else { second })?;
            self.share_slots(permit);
            Ok(())
        })
    }

    fn read_constant(&mut self, permit: ConstantPermit) {
        permit.going.into_iter().for_each(|write| edits::remove_write(self.body, write));
        permit.retyped.into_iter().for_each(|reader| metadata::retype(self.cx, self.body, reader));
        self.body.replace(permit.slot, permit.constant);
    }

    /// Joins the copy with the last instruction that writes its source.
    fn pass_over_writer(&mut self, copy: &FixedCopy) -> Result<(), Refusal> {
        let mut between = SmallVec::<[Inst; 16]>::new();
        let writer = self.copies.earlier(self.body, copy.inst).find(|&earlier| {
            let is_writer = self.memory.aliases.may_write(self.body, earlier, &copy.source);
            between.extend((!is_writer).then_some(earlier));
            is_writer
        });
        let writer = writer.ok_or(Refusal::TooManyQuestions)?;
        if let Some(first) = Transfer::of(self.body, writer) {
            match self.copies.may_read_origin(self.body, copy, &first, &between)? {
                Origin::Dest(permit) => edits::remove_write(self.body, permit),
                Origin::Transfer { offset } => self.read_origin(copy, writer, &first, offset),
            }
        } else if self.body[writer].intrinsic() == Intrinsic::LifetimeStart {
            let permit = self.copies.may_drop_undefined(self.body, copy, writer)?;
            edits::remove_write(self.body, permit);
        } else {
            let permit = self.copies.may_write_in_place(self.body, copy, writer, &between)?;
            self.write_in_place(copy, writer, permit);
        }
        Ok(())
    }

    fn read_origin(&mut self, copy: &FixedCopy, writer: Inst, first: &Transfer, offset: u64) {
        let dest = (copy.transfer.dest, param_align(self.cx, self.body, copy.inst, 0));
        let align = param_align(self.cx, self.body, writer, 1).at_offset(offset);
        let mut emitter = Emitter::like(self.cx, self.body, copy.inst);
        let origin = if first.is_fill() { first.source } else { emitter.offset_address(first.source, offset) };
        self.insertions.before(copy.inst, emitter.emitted);
        let module = self.memory.program.module;
        self.body[copy.inst] =
            self.intrinsics.transfer(module, self.body, first.intrinsic, dest, (origin, align), copy.transfer.len);
        self.body.set_attachments(copy.inst, Attachments::EMPTY);
    }

    fn write_in_place(&mut self, copy: &FixedCopy, call: Inst, permit: InPlacePermit) {
        let mut emitter = Emitter::like(self.cx, self.body, call);
        if let Some(start) = permit.start {
            emitter.inst(emitter.body[start]);
            emitter.body.remove(start);
        }
        let dest = emitter.offset_address(permit.base, permit.offset);
        self.insertions.before(call, emitter.emitted);
        self.body.resolve_operands(call);
        for operand in self.body.operands_mut(call).iter_mut().filter(|operand| **operand == copy.transfer.source) {
            *operand = dest;
        }
        metadata::retype(self.cx, self.body, call);
        self.stale.note(self.body, copy.dest.object, call, Some(copy.inst));
        self.stale.note(self.body, copy.source.object, call, None);
        edits::remove_write(self.body, permit.copy);
    }

    fn share_slots(&mut self, permit: SharingPermit) {
        permit.overwritten.into_iter().for_each(|slot| self.residents.evict(self.cx, self.body, slot));
        permit.wrong_markers.into_iter().for_each(|marker| edits::remove_write(self.body, marker));
        permit.retyped.into_iter().for_each(|access| metadata::retype(self.cx, self.body, access));
        self.body[permit.kept].set_stack_slot(StackSlot::aligned(permit.align));
        self.body.replace(permit.dropped, permit.kept.value());
        edits::remove_write(self.body, permit.copy);
    }
}
