//! May all the runs of some of a loop's writes be made at once, before the loop?

use phinery_analysis::{Bytes, Extent, Transfer};
use phinery_ir::{Block, Body, Inst, ModRef, Opcode};
use smallvec::SmallVec;

use super::accesses::Memory;
use super::permits::RemovalPermit;
use crate::owners::control::always_continues;
use crate::owners::refusal::{Refusal, require};

impl Memory<'_> {
    /// The loop is the one block `block`, and is sure to end. `writes` are stores of constants, of invariants or of what
    /// the loop has just loaded, or are transfers. `are_apart` may know that two loads or stores never meet.
    ///
    /// Every run of the writes is sure to happen. So they may come first if nothing else in the loop touches what they
    /// write, and nothing writes what they copy.
    pub fn may_write_at_once(
        &self,
        body: &Body,
        block: Block,
        writes: &[Inst],
        mut are_apart: impl FnMut(Inst, Inst) -> bool,
    ) -> Result<SmallVec<[RemovalPermit; 4]>, Refusal> {
        let insts = body.insts(block);
        require(insts.iter().all(|&inst| always_continues(self.program, body, inst)), Refusal::MayNotComeBack)?;
        let mut meets = |own: Inst, bytes: Bytes, other: Inst, access: ModRef| {
            let in_any_iteration = bytes.untyped().with_extent(Extent::Anywhere);
            let is_plain =
                |inst: Inst| matches!(body.op(inst), Opcode::Load | Opcode::Store) && body[inst].is_plain_access();
            self.aliases.mod_ref(body, other, &in_any_iteration).intersects(access)
                && !(is_plain(own) && is_plain(other) && are_apart(own, other))
        };
        for &write in writes {
            let (dest, source) = self.ends(body, block, write);
            for &other in insts.iter().filter(|&&other| !self.program.mod_ref(body, other).is_empty()) {
                let forbidden = if writes.contains(&other) { ModRef::READ } else { ModRef::all() };
                require(!meets(write, dest, other, forbidden), Refusal::MayBeRead)?;
                require(
                    source.is_none_or(|(read, bytes)| !meets(read, bytes, other, ModRef::WRITE)),
                    Refusal::MayBeWritten,
                )?;
            }
        }
        Ok(writes.iter().map(|&write| RemovalPermit { write }).collect())
    }

    /// What a write writes, and if it copies, what reads which bytes for it.
    fn ends(&self, body: &Body, block: Block, write: Inst) -> (Bytes, Option<(Inst, Bytes)>) {
        let aliases = &self.aliases;
        if let Some(transfer) = Transfer::of(body, write) {
            let source = (!transfer.is_fill()).then(|| (write, aliases.transferred(body, &transfer, transfer.source)));
            return (aliases.transferred(body, &transfer, transfer.dest), source);
        }
        let is_loaded_here = |&inst: &Inst| body.op(inst) == Opcode::Load && body.block_of(inst) == block;
        let load = body.as_inst(body[write].stored_value()).filter(is_loaded_here);
        (aliases.accessed(body, write), load.map(|load| (load, aliases.accessed(body, load))))
    }
}
