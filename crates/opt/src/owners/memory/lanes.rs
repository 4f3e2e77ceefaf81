//! The questions about accesses that become the lanes of one.
//!
//! A vector access has no metadata, so it promises nothing that its lanes did not, and leaves its memory without a type.

use phinery_analysis::{Base, Bytes, Extent};
use phinery_ir::{Attr, Block, Body, Flags, Inst, ModRef, Opcode, Value};

use super::accesses::Memory;
use super::lifetimes::Point;
use crate::owners::control::always_continues;
use crate::owners::refusal::{Refusal, require};

/// How many instructions the lanes of one access may be spread over.
pub const MAX_SPREAD: usize = 1024;

impl Memory<'_> {
    /// May every run of `overtaking` come before runs of `overtaken` that the program makes first, whatever their
    /// addresses in those iterations?
    pub fn may_overtake(&self, body: &Body, overtaking: Inst, overtaken: Inst) -> bool {
        let [first, second] =
            [overtaking, overtaken].map(|access| self.aliases.accessed(body, access).with_extent(Extent::Anywhere));
        let is_unchanging = |bytes: &Bytes| self.aliases.is_unchanging(body, bytes.object);
        // Tags let a load pass an earlier store, and no store pass anything.
        let first = if body.op(overtaking) == Opcode::Load { first } else { first.untyped() };
        is_unchanging(&first) || is_unchanging(&second) || !self.aliases.may_alias(body, &first, &second)
    }

    /// May a load also read the bytes between two places that the program accesses through one pointer?
    ///
    /// They are in the same object. A race on them spoils only lanes that nothing uses.
    pub fn may_read_between(&self) -> Result<(), Refusal> {
        self.may_add_loads()
    }

    /// How many bytes from `base` on may be loaded anywhere in a loop that frees nothing, after this preheader?
    pub fn readable_size(&self, body: &Body, base: Value, preheader: Block) -> Result<u64, Refusal> {
        self.may_add_loads()?;
        let address = self.aliases.bytes(body, base, Extent::Onward).address;
        let (size, _) = self.aliases.object_extent(body, address.stem).ok_or(Refusal::MayBeOutOfBounds)?;
        self.is_alive(body, address.stem, Point::End(preheader))?;
        let offset = u64::try_from(address.offset).ok().filter(|_| address.index.is_none());
        offset.and_then(|offset| size.checked_sub(offset)).ok_or(Refusal::MayBeOutOfBounds)
    }

    /// May all from `base` up to `end` be loaded, once the program has loaded from there and branched on `end`?
    ///
    /// The branch shows that `end` is not poison, so `inbounds` puts it in the object, which the load shows to be alive.
    /// C programs do compute ends that are too far and count on stopping early. So this is trusted only of a parameter
    /// with the promises of a shared slice, all of whose bytes its language lets be read.
    pub fn may_read_up_to(&self, body: &Body, base: Value, end: Value) -> Result<(), Refusal> {
        self.may_add_loads()?;
        let row = &body[end];
        let is_end = row.op == Opcode::Gep
            && row.flags.contains(Flags::INBOUNDS | Flags::NUW)
            && body.operands_of(row)[0] == base;
        let is_slice = self.aliases.is_unchanging(body, Base::Value(base))
            && self
                .aliases
                .arg_attrs(body, base)
                .is_some_and(|attrs| attrs.has(Attr::NonNull) && attrs.has(Attr::Align));
        require(is_end && is_slice, Refusal::MayBeOutOfBounds)
    }

    /// May these loads, or these stores, all be made in the place of the last? `span` is the code from the first to the
    /// last, and they lie at constant distances from each other.
    pub fn may_gather_at_last(&self, body: &Body, accesses: &[Inst], span: &[Inst]) -> Result<(), Refusal> {
        require(span.len() <= MAX_SPREAD, Refusal::TooManyQuestions)?;
        let are_stores = body.op(accesses[0]) == Opcode::Store;
        let mut moving: Option<Bytes> = None;
        for &inst in span.iter().filter(|&&inst| !body.op(inst).is_pure()) {
            if accesses.contains(&inst) {
                let own = self.aliases.accessed(body, inst);
                moving = Some(moving.map_or(own, |others| hull(others, own)));
                continue;
            }
            let Some(bytes) = moving else { continue };
            // Tags let a load pass an earlier store, and no store pass anything.
            let bytes = if body.op(inst) == Opcode::Load { bytes } else { bytes.untyped() };
            let access = self.aliases.mod_ref(body, inst, &bytes);
            require(!access.contains(ModRef::WRITE), Refusal::MayBeWritten)?;
            if are_stores {
                require(access.is_empty(), Refusal::MayBeRead)?;
                require(always_continues(self.program, body, inst), Refusal::MayNotComeBack)?;
            }
        }
        Ok(())
    }

    /// The same for loads in the place of the first. The `delayed` stores come before `span`, and may be made within it.
    pub fn may_gather_at_first(
        &self,
        body: &Body,
        loads: &[Inst],
        span: &[Inst],
        delayed: impl Iterator<Item = Inst>,
    ) -> Result<(), Refusal> {
        require(span.len() <= MAX_SPREAD, Refusal::TooManyQuestions)?;
        let mut moving: Option<Bytes> = None;
        for inst in span[1..].iter().rev().copied().filter(|&inst| !body.op(inst).is_pure()).chain(delayed) {
            if loads.contains(&inst) {
                let own = self.aliases.accessed(body, inst).untyped();
                moving = Some(moving.map_or(own, |others| hull(others, own)));
                continue;
            }
            require(moving.is_none_or(|bytes| !self.aliases.may_write(body, inst, &bytes)), Refusal::MayBeWritten)?;
            // The memory need be there only if the program gets as far as its own load.
            require(always_continues(self.program, body, inst), Refusal::MayNotComeBack)?;
        }
        Ok(())
    }
}

/// Some bytes that hold both, with no promise about them that the two do not both make. They are in one object.
fn hull(a: Bytes, b: Bytes) -> Bytes {
    let range = || {
        let Extent::Exactly(first_size) = a.extent else { return None };
        let Extent::Exactly(second_size) = b.extent else { return None };
        let distance = a.address.distance_to(&b.address)?;
        let start = distance.min(0);
        let end = distance.checked_add_unsigned(second_size)?.max(first_size as i64);
        Some(a.shifted(start).with_extent(Extent::Exactly(end.abs_diff(start))))
    };
    range().unwrap_or(a.with_extent(Extent::Anywhere)).with_shared_promises(&b)
}
