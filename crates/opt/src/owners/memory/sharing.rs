//! May the two slots of a copy be one?
//!
//! Let the copy precede every access of the destination, and no access of the source. Then each path from an access of
//! the source to one of the destination passes the copy, so the destination never sees what it should not. The source
//! does not either if the destination is only read, or if the source's lifetime ends before its next access.
//!
//! The one slot lives from where the source's lifetime starts, and ends wherever either did unless it is still needed.

use phinery_analysis::{Base, Extent};
use phinery_ir::{Align, Block, Body, Inst, Intrinsic};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::copies::{CopyMemory, FixedCopy, WholeSlot};
use super::permits::RemovalPermit;
use crate::owners::refusal::{Refusal, require};

/// How many blocks are searched to show that the source is dead.
const MAX_DEAD_BLOCKS: usize = 64;
/// How many blocks the one slot may be live in.
const MAX_LIVE_BLOCKS: usize = 1024;

type Insts = SmallVec<[Inst; 16]>;

pub struct SharingPermit {
    /// The earlier slot, which is available wherever the other is.
    pub kept: Inst,
    pub dropped: Inst,
    pub align: Align,
    /// The two may have been accessed as types that do not alias.
    pub retyped: Insts,
    /// The lifetime markers that would be wrong for the one slot.
    pub wrong_markers: SmallVec<[RemovalPermit; 8]>,
    /// The slots whose old contents are overwritten where a debugger could still look for them.
    pub overwritten: SmallVec<[Inst; 2]>,
    pub copy: RemovalPermit,
}

fn markers(body: &Body, slot: &WholeSlot, kind: Intrinsic) -> Insts {
    slot.uses.iter().copied().filter(|&user| body[user].intrinsic() == kind).collect()
}

impl CopyMemory<'_> {
    pub fn may_share_slots(&mut self, body: &Body, copy: &FixedCopy) -> Result<SharingPermit, Refusal> {
        let aliases = &self.memory.aliases;
        let source = self.whole_slot(body, copy.transfer.source, copy.size)?;
        let dest = self.whole_slot(body, copy.transfer.dest, copy.size)?;
        require(source.alloca != dest.alloca, Refusal::NotOwnSlot)?;
        require(body.ty(source.alloca) == body.ty(dest.alloca), Refusal::OtherAddressSpace)?;
        let accesses = |slot: &WholeSlot| -> Insts {
            let is_access = |&user: &Inst| user != copy.inst && !body[user].intrinsic().is_lifetime();
            slot.uses.iter().copied().filter(is_access).collect()
        };
        let source_accesses = accesses(&source);
        let dest_accesses = accesses(&dest);
        let starts = markers(body, &source, Intrinsic::LifetimeStart);
        let follows_copy = |&inst: &Inst| self.precedes(body, copy.inst, inst);
        require(dest_accesses.iter().all(follows_copy), Refusal::MayBeRead)?;
        // A start empties the slot, and so counts as an access.
        require(!source_accesses.iter().chain(&starts).any(follows_copy), Refusal::MayBeWritten)?;
        let whole_dest = aliases.bytes(body, copy.transfer.dest, Extent::Anywhere);
        let is_only_read = self.memory.is_spared(body, &whole_dest, dest_accesses.iter().copied());
        require(is_only_read || self.is_dead_after(body, copy.inst, &source), Refusal::MayBeRead)?;

        // The destination's stores change what the source held, and a later access of the source what the destination did.
        let mut overwritten = SmallVec::new();
        if !is_only_read {
            overwritten.push(source.alloca);
        }
        if source_accesses.iter().any(|&access| self.is_listed_after(body, access, copy.inst)) {
            overwritten.push(dest.alloca);
        }
        let retyped: Insts = source_accesses.into_iter().chain(dest_accesses).collect();
        retyped.iter().try_for_each(|&access| self.may_cross(body, copy, access))?;
        let mut ends = markers(body, &source, Intrinsic::LifetimeEnd);
        ends.extend(markers(body, &dest, Intrinsic::LifetimeEnd));
        // A source without a start is alive throughout the function.
        let mut wrong_markers = if starts.is_empty() { ends } else { self.early_ends(body, &starts, &ends, &retyped)? };
        wrong_markers.extend(markers(body, &dest, Intrinsic::LifetimeStart));

        let is_source_first = self.precedes(body, source.alloca, dest.alloca);
        let (kept, dropped) = if is_source_first { (source.alloca, dest.alloca) } else { (dest.alloca, source.alloca) };
        let align = body[kept].stack_slot().align.max(body[dropped].stack_slot().align);
        self.changed.insert(Base::Value(kept.value()));
        let wrong_markers = wrong_markers.into_iter().map(|write| RemovalPermit { write }).collect();
        let copy = RemovalPermit { write: copy.inst };
        Ok(SharingPermit { kept, dropped, align, retyped, wrong_markers, overwritten, copy })
    }

    /// Does every path from `inst` meet a lifetime marker of the slot before any other of its uses?
    fn is_dead_after(&self, body: &Body, inst: Inst, slot: &WholeSlot) -> bool {
        let mut pending = vec![(body.block_of(inst), self.position(inst) + 1)];
        let mut seen = SmallVec::<[Block; 16]>::new();
        while let Some((block, start)) = pending.pop() {
            let ahead = slot.uses.iter().filter(|&&user| body.block_of(user) == block && self.position(user) >= start);
            match ahead.min_by_key(|&&user| self.position(user)) {
                Some(&first) if body[first].intrinsic().is_lifetime() => continue,
                None if seen.len() < MAX_DEAD_BLOCKS => {}
                _ => return false,
            }
            for &next in body.succs(block) {
                if !seen.contains(&next) {
                    seen.push(next);
                    pending.push((next, 0));
                }
            }
        }
        true
    }

    /// The `ends` from which a path leads to one of the `accesses` without passing one of the `starts`.
    fn early_ends(&self, body: &Body, starts: &[Inst], ends: &[Inst], accesses: &[Inst]) -> Result<Insts, Refusal> {
        let mut early = Insts::new();
        let mut pending: Vec<(Block, u32)> =
            accesses.iter().map(|&access| (body.block_of(access), self.position(access))).collect();
        let mut seen = FxHashSet::default();
        while let Some((block, limit)) = pending.pop() {
            let is_before = |&&marker: &&Inst| body.block_of(marker) == block && self.position(marker) < limit;
            let start = starts.iter().filter(is_before).map(|&start| self.position(start)).max();
            for &end in ends.iter().filter(is_before) {
                if Some(self.position(end)) > start && !early.contains(&end) {
                    early.push(end);
                }
            }
            if start.is_none() {
                require(seen.len() + body.preds(block).len() <= MAX_LIVE_BLOCKS, Refusal::TooManyQuestions)?;
                let earlier = body.preds(block).iter().filter(|edge| seen.insert(edge.from));
                pending.extend(earlier.map(|edge| (edge.from, u32::MAX)));
            }
        }
        Ok(early)
    }
}
