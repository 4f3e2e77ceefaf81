//! What the questions about copies share, and the first of them: may a copy of a copy read the first source?

use phinery_analysis::{Base, Bytes, Dominators, Transfer, Users};
use phinery_ir::{Block, Body, EntityRef, Inst, Intrinsic, Md, MdKind, Opcode, StackSlot, Value};
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::accesses::Memory;
use super::lifetimes::marked_slot;
use super::permits::RemovalPermit;
use crate::owners::refusal::{Refusal, require};

/// How many instructions back a copy's source is followed.
const MAX_DISTANCE: usize = 64;
/// A slot with more uses is left alone.
const MAX_USES: usize = 128;

/// A `memcpy` of a constant size that is not volatile.
pub struct FixedCopy {
    pub inst: Inst,
    pub transfer: Transfer,
    pub size: u64,
    pub dest: Bytes,
    pub source: Bytes,
}

impl FixedCopy {
    #[inline]
    pub fn is(body: &Body, inst: Inst) -> bool {
        Transfer::of(body, inst).is_some_and(|copy| copy.intrinsic == Intrinsic::Memcpy && copy.size(body).is_some())
    }

    pub fn of(memory: &Memory<'_>, body: &Body, inst: Inst) -> Option<Self> {
        let transfer = Transfer::of(body, inst).filter(|copy| copy.intrinsic == Intrinsic::Memcpy)?;
        Some(Self {
            inst,
            transfer,
            size: transfer.size(body)?,
            dest: memory.aliases.transferred(body, &transfer, transfer.dest),
            source: memory.aliases.transferred(body, &transfer, transfer.source),
        })
    }
}

/// Where a copy may take its bytes from, given the transfer that wrote its source.
pub enum Origin {
    /// From the destination itself.
    Dest(RemovalPermit),
    /// From what that transfer read or filled with, so many bytes in.
    Transfer { offset: u64 },
}

/// A fixed slot that a copy covers, and that does not escape.
pub(super) struct WholeSlot {
    pub alloca: Inst,
    /// All that uses it or an address within it, other than address arithmetic.
    pub uses: SmallVec<[Inst; 16]>,
}

/// The owner, for the copies of one function. It lets instructions be changed and removed, but not added or moved.
pub struct CopyMemory<'a> {
    pub(super) memory: &'a Memory<'a>,
    dominators: &'a Dominators,
    pub(super) users: Users,
    /// Each instruction's position in its block.
    positions: Vec<u32>,
    /// The objects that have uses which `users` lacks.
    pub(super) changed: FxHashSet<Base>,
}

impl<'a> CopyMemory<'a> {
    pub fn new(memory: &'a Memory<'a>, body: &Body, dominators: &'a Dominators) -> Self {
        let mut positions = vec![0; body.value_bound()];
        for &block in body.blocks() {
            for (position, inst) in (0..).zip(body.insts(block)) {
                positions[inst.index()] = position;
            }
        }
        // What escapes must be found before the first edit.
        memory.aliases.captures(body, body.terminator(body.entry()).value());
        Self { memory, dominators, users: Users::new(body), positions, changed: FxHashSet::default() }
    }

    #[inline]
    pub(super) fn position(&self, inst: Inst) -> u32 {
        self.positions[inst.index()]
    }

    /// Does every path to `later` pass `earlier` first?
    pub(super) fn precedes(&self, body: &Body, earlier: Inst, later: Inst) -> bool {
        let above = body.block_of(earlier);
        let below = body.block_of(later);
        if above == below {
            self.position(earlier) < self.position(later)
        } else {
            self.dominators.block_dominates(body, above, below)
        }
    }

    /// Does `later` come after `earlier` in reverse postorder? If not, it can follow it only round a loop.
    pub(super) fn is_listed_after(&self, body: &Body, later: Inst, earlier: Inst) -> bool {
        let place = |inst: Inst| (self.dominators.rpo_number(body, body.block_of(inst)), self.position(inst));
        place(later) > place(earlier)
    }

    /// May `access` work on the other side of the copy? A copy without a type lets its two sides have types that do not
    /// alias. An access can lose its tag, but those within a callee would come back when that is inlined.
    pub fn may_cross(&self, body: &Body, copy: &FixedCopy, access: Inst) -> Result<(), Refusal> {
        let metadata = &self.memory.program.module.cx.metadata;
        let attached = |kind| metadata.attachment(body.attachments(copy.inst), kind);
        // A tag's second operand is the type that it accesses, and a type's is its parent.
        let above = |node: Option<Md>| metadata.operand(node?, 1);
        // A child of the root is `char`, which may stand for any type.
        let is_specific = |tag: Option<Md>| above(above(above(tag))).is_some_and(Md::is_node);
        // Each field has an offset, a size and a tag.
        let fields = attached(MdKind::TBAA_STRUCT).and_then(|fields| metadata.as_tuple(fields));
        let has_specific_fields =
            fields.is_some_and(|fields| fields.iter().skip(2).step_by(3).all(|tag| is_specific(tag.expand())));
        let keeps_type = !metadata.may_have_type_tags() || has_specific_fields || is_specific(attached(MdKind::TBAA));
        let is_opaque = body.op(access).is_call() && body[access].intrinsic() == Intrinsic::None;
        require(keeps_type || !is_opaque, Refusal::WouldRetype)
    }

    /// The instructions with effects that surely run just before `inst`, nearest first.
    pub fn earlier<'b>(&self, body: &'b Body, inst: Inst) -> impl Iterator<Item = Inst> + use<'b> {
        let block = body.block_of(inst);
        let above = |block: &Block| body.only_pred(*block).map(|edge| edge.from);
        let in_block = body.insts(block)[..self.position(inst) as usize].iter().rev();
        let further = std::iter::successors(above(&block), above).flat_map(|block| body.insts(block).iter().rev());
        let nearby = in_block.chain(further).copied().take(MAX_DISTANCE);
        nearby.filter(|&inst| !body.op(inst).is_pure() && !body.op(inst).is_gone())
    }

    /// May `copy` pass over `first`, which is the last to write its source? The instructions `between` follow that.
    pub fn may_read_origin(
        &mut self,
        body: &Body,
        copy: &FixedCopy,
        first: &Transfer,
        between: &[Inst],
    ) -> Result<Origin, Refusal> {
        let aliases = &self.memory.aliases;
        let offset = aliases.transferred(body, first, first.dest).covers(&copy.source).ok_or(Refusal::MayBeWritten)?;
        if first.is_fill() {
            return Ok(Origin::Transfer { offset });
        }
        // A `memmove` may have overwritten its own source.
        require(first.intrinsic == Intrinsic::Memcpy, Refusal::MayBeWritten)?;
        let origin = aliases.bytes(body, first.source, copy.source.extent).shifted(offset as i64);
        require(self.memory.is_spared(body, &origin, between.iter().copied()), Refusal::MayBeWritten)?;
        if origin.address == copy.dest.address {
            return self.memory.may_drop_idle_copy(body, copy.inst).map(Origin::Dest);
        }
        // A copy must not overlap, and a move in its place would be slower than the two copies.
        let is_apart = !aliases.may_alias(body, &origin, &copy.dest) || aliases.is_unchanging(body, origin.object);
        require(is_apart, Refusal::MayBeWritten)?;
        // The code generator may have no way to copy between two address spaces that the program keeps apart.
        let space = body.ty(copy.transfer.source);
        require(body.ty(first.source) == space || body.ty(copy.transfer.dest) == space, Refusal::OtherAddressSpace)?;
        self.changed.insert(origin.object);
        Ok(Origin::Transfer { offset })
    }

    /// May `copy` go because `start`, which is the last to write its source, leaves that undefined?
    pub fn may_drop_undefined(&self, body: &Body, copy: &FixedCopy, start: Inst) -> Result<RemovalPermit, Refusal> {
        let is_start = body[start].intrinsic() == Intrinsic::LifetimeStart;
        require(is_start && Base::Value(marked_slot(body, start)) == copy.source.object, Refusal::MayBeWritten)?;
        Ok(RemovalPermit { write: copy.inst })
    }

    /// The slot that `pointer` is the start of, if it has just `size` bytes.
    pub(super) fn whole_slot(&self, body: &Body, pointer: Value, size: u64) -> Result<WholeSlot, Refusal> {
        let aliases = &self.memory.aliases;
        let object = Base::Value(pointer);
        let alloca = object.as_alloca(body).ok_or(Refusal::NotOwnSlot)?;
        let kind = body[alloca].stack_slot();
        let is_ordinary = body.block_of(alloca) == body.entry() && kind == StackSlot::aligned(kind.align);
        let is_covered = aliases.object_extent(body, object).is_some_and(|(extent, _)| extent == size);
        require(is_ordinary && is_covered && aliases.captures(body, pointer).is_empty(), Refusal::NotOwnSlot)?;
        require(!self.changed.contains(&object), Refusal::TooManyQuestions)?;
        let mut uses = SmallVec::new();
        let mut pointers: SmallVec<[Value; 8]> = smallvec![pointer];
        while let Some(pointer) = pointers.pop() {
            for &user in self.users.of(pointer) {
                match body.op(user) {
                    Opcode::Gep => pointers.push(user.value()),
                    Opcode::Phi | Opcode::Select => return Err(Refusal::NotOwnSlot),
                    _ if uses.len() == MAX_USES => return Err(Refusal::TooManyQuestions),
                    _ if body.operands(user).iter().any(|&operand| body.resolve(operand) == pointer) => uses.push(user),
                    // An earlier edit has removed the use.
                    _ => {}
                }
            }
        }
        Ok(WholeSlot { alloca, uses })
    }
}
