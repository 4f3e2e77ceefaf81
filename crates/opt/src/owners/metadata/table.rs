//! One row for each kind of metadata, which says what it outlives. Dropping metadata is always right, so a kind that
//! has no row outlives nothing.

use phinery_ir::{Context, MdKind};

bitflags::bitflags! {
    /// What can happen to an instruction.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Change: u8 {
        /// It is copied with its block. Each copy runs under conditions that the original ran under.
        const CLONED = 1;
        /// It takes over the work of another instruction, which has the same node.
        const MERGED = 1 << 1;
        /// It moves to a place from which it was sure to be reached.
        const MOVED = 1 << 2;
        /// It runs where it would not have run.
        const SPECULATED = 1 << 3;
        /// It accesses other memory with the same contents, which may have another type.
        const RETYPED = 1 << 4;
    }
}

/// The changes that metadata of this kind stays true through.
pub fn outlives(cx: &Context, kind: MdKind) -> Change {
    let unless = |changes: Change| Change::all() - changes;
    match kind {
        // These make poison where they are false, and poison that nothing uses is harmless.
        MdKind::RANGE | MdKind::NONNULL | MdKind::ALIGN => Change::all(),
        // These only guide the code generator or a tool.
        MdKind::PROF | MdKind::UNPREDICTABLE | MdKind::FPMATH | MdKind::ANNOTATION => Change::all(),
        MdKind::NOSANITIZE | MdKind::PCSECTIONS | MdKind::PRESERVE_ACCESS_INDEX => Change::all(),
        // These make undefined behaviour where they are false, and may be true only under a condition.
        MdKind::NOUNDEF | MdKind::DEREFERENCEABLE | MdKind::DEREFERENCEABLE_OR_NULL => unless(Change::SPECULATED),
        MdKind::NOFREE | MdKind::CAPTURES | MdKind::CALLEES | MdKind::CALLEE_TYPE => unless(Change::SPECULATED),
        MdKind::NONTEMPORAL | MdKind::MMRA | MdKind::ALLOC_TOKEN => unless(Change::SPECULATED),
        // These do too, and speak of the memory.
        MdKind::TBAA | MdKind::TBAA_STRUCT | MdKind::NOALIAS_ADDRSPACE => unless(Change::SPECULATED | Change::RETYPED),
        MdKind::INVARIANT_LOAD | MdKind::INVARIANT_GROUP => unless(Change::SPECULATED | Change::RETYPED),
        // These speak of the accesses in one iteration of a loop.
        MdKind::ACCESS_GROUP | MdKind::MEM_PARALLEL_LOOP_ACCESS => Change::CLONED | Change::MERGED,
        // These speak of a place in the control flow.
        MdKind::LOOP | MdKind::IRR_LOOP | MdKind::MAKE_IMPLICIT => Change::CLONED,
        MdKind::MEMPROF | MdKind::CALLSITE | MdKind::CORO_OUTSIDE_FRAME => Change::CLONED,
        // A scope speaks of the accesses that run after its declaration, if it has one, and no pass copies that.
        MdKind::ALIAS_SCOPE | MdKind::NOALIAS => Change::CLONED | Change::MERGED,
        // This ties one store to one debug record.
        MdKind::DI_ASSIGN_ID => Change::MOVED | Change::RETYPED,
        // The line of some inline assembly, for its diagnostics, and the type that a call allocates, for a debugger.
        _ if matches!(cx.metadata.kind_name(kind), b"srcloc" | b"heapallocsite") => Change::all(),
        _ => Change::empty(),
    }
}
