//! Loads and stores, and when an access is undefined behaviour.

use phinery_ir::{Inst, MdKind, MemoryKind, ModRef, Type};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::{ADDRESS_WIDTH, Lane, Piece, Promises};

use super::Encoder;
use crate::memory::{Change, Location, Tag, has_tag, is_aligned, is_local};
use crate::smt::{Sort, Term, Terms};
use crate::{Function, Unsupported};

/// The metadata that promises which accesses do not alias.
const ALIASING: [MdKind; 3] = [MdKind::TBAA, MdKind::ALIAS_SCOPE, MdKind::NOALIAS];
/// Other metadata that promises something beyond the model.
const UNENFORCED: [MdKind; 5] =
    [MdKind::INVARIANT_LOAD, MdKind::INVARIANT_GROUP, MdKind::CALLEES, MdKind::CAPTURES, MdKind::FPMATH];
/// Two accesses that start within so many bytes of each other may overlap.
const NEAR: u128 = 64;

impl Encoder<'_, '_> {
    pub(super) fn is_accessible(&self, at: Location, size: Term) -> Term {
        self.t.both(self.out.memory.fits(at, size), self.out.memory.is_alive(&self.now(), at.block))
    }

    /// Where `applies` holds, checks an access of `size` bytes through a well-defined pointer.
    pub(super) fn check_access(&mut self, pointer: Term, size: Term, access: ModRef, applies: Term) {
        let t = self.t;
        let at = Location::of(self.t, pointer);
        let memory = &self.out.memory;
        let effects = self.attrs.memory();
        let writes = access == ModRef::WRITE;
        let permits = |kind| t.truth(effects.get(kind).contains(access));
        let elsewhere = t.either(permits(MemoryKind::Other), permits(MemoryKind::Errno));
        let globals = self.outside.globals.borrow().clone();
        let constants = globals.iter().filter(|global| global.is_constant).map(|global| global.start.block);
        // The `memory` attribute speaks neither of the function's own objects nor of constants.
        let is_exempt = t.either(is_local(t, at.block), t.any(constants.map(|block| t.eq(at.block, block))));
        let declared =
            t.either(is_exempt, t.select(has_tag(t, pointer, Tag::Argument), permits(MemoryKind::Argument), elsewhere));

        let aliases = t.any(self.unaliased.iter().map(|&block| t.eq(block, at.block)));
        memory.doubt(t.all([applies, aliases, t.not(has_tag(t, pointer, Tag::NoAlias))]), "`noalias`");
        for (broken, reason) in [
            (t.not(self.is_accessible(at, size)), "it accesses memory outside a live object"),
            (t.both(t.truth(writes), t.not(memory.is_writable(at.block))), "it writes to constant memory"),
            (
                has_tag(t, pointer, if writes { Tag::NoWrite } else { Tag::NoRead }),
                "an access breaks a parameter's attribute",
            ),
            (t.not(declared), "an access breaks the function's `memory` attribute"),
        ] {
            self.undefined_if(t.both(applies, broken), reason);
        }
    }

    /// Checks a load's or a store's address, and returns it.
    fn address(&mut self, inst: Inst, size: u64, access: ModRef) -> Result<Location, Unsupported> {
        let t = self.t;
        let row = &self.body[inst];
        if self.body.ty(row.address()) != Type::PTR {
            return Err("an address space other than 0".into());
        }
        let pointer = self.well_defined(row.address(), "an address is poison or `undef`")?;
        let at = Location::of(t, pointer);
        if size > 0 {
            self.check_access(pointer, t.constant(ADDRESS_WIDTH, size.into()), access, Term::TRUE);
        }
        if size > 0 && row.align().log2() > 0 {
            self.undefined_if(
                t.not(t.is_zero(t.extract(at.address, 0, row.align().log2()))),
                "an access is not aligned",
            );
        }
        if ALIASING.iter().any(|&kind| self.cx.metadata.attachment(self.body.attachments(inst), kind).is_some()) {
            let meets = |&(guard, other): &(Term, Location)| {
                let near = t.ult(
                    t.add(t.sub(at.address, other.address), t.like(at.address, NEAR)),
                    t.like(at.address, 2 * NEAR),
                );
                t.all([guard, t.eq(at.block, other.block), near])
            };
            let others = self.annotated.iter().filter(|(_, other)| t.value(t.sub(at.address, other.address)).is_none());
            self.out.memory.doubt(t.any(others.map(meets)), "metadata about aliasing");
            self.annotated.push((self.state.guard, at));
        }
        Ok(at)
    }

    pub(super) fn load(&mut self, inst: Inst) -> Result<Vec<Lane<Terms>>, Unsupported> {
        let t = self.t;
        let row = &self.body[inst];
        let shape = self.shape(row.ty)?;
        let at = self.address(inst, shape.size, ModRef::READ)?;
        let now = self.now();
        let memory = &self.out.memory;
        let read = |piece: &Piece| {
            memory.to_lanes(
                piece,
                memory.read(&now, at.plus(t, piece.offset), piece.size, is_aligned(piece, row.align())),
            )
        };
        let lanes = shape.pieces.iter().flat_map(read).collect();
        self.promise(&Promises::default().with_metadata(self.cx, self.body.attachments(inst)), row.ty, lanes)
    }

    pub(super) fn store(&mut self, inst: Inst) -> Result<(), Unsupported> {
        let t = self.t;
        let row = &self.body[inst];
        let shape = self.shape(self.body.ty(row.stored_value()))?;
        let lanes = self.value(row.stored_value())?;
        let at = self.address(inst, shape.size, ModRef::WRITE)?;
        let memory = &self.out.memory;
        if shape.pieces.iter().map(|piece| u64::from(piece.size)).sum::<u64>() < shape.size {
            // LangRef says that padding is `undef`, and Alive2 that it is poison. Neither is relied on.
            let poison = t.apply("padding is poison", &[], Sort::Bool);
            memory.doubt(t.not(poison), "what a store leaves in padding");
            let ends = std::iter::once(0).chain(shape.pieces.iter().map(|piece| piece.offset + u64::from(piece.size)));
            for (start, end) in ends.zip(shape.pieces.iter().map(|piece| piece.offset).chain([shape.size])) {
                memory.record(Change::Blank {
                    at: at.plus(t, start),
                    size: t.constant(ADDRESS_WIDTH, (end - start).into()),
                    poison,
                });
            }
        }
        let is_private = memory.locals.borrow().iter().any(|local| local.block == at.block && local.is_private);
        let mut lanes = &lanes[..];
        for piece in &shape.pieces {
            let lanes = lanes.split_off(..piece.lane_count as usize).expect("the value has this shape");
            if piece.ty.is_pointer() && !is_private {
                let pointer = lanes[0];
                let stays_inside = is_local(t, at.block);
                let is_own = is_local(t, Location::of(t, pointer.bits).block);
                memory.doubt(t.both(stays_inside, is_own), "whether a pointer stored in a local object escapes");
                memory.escape(pointer.bits, t.not(pointer.poison));
            }
            let chunk = memory.to_chunk(piece, lanes);
            let is_aligned = is_aligned(piece, row.align());
            memory.record(Change::Store { at: at.plus(t, piece.offset), chunk, is_aligned });
        }
        Ok(())
    }

    /// Metadata beyond the model is taken on trust in the target if the source has the same somewhere.
    pub(super) fn note_annotations(&self, inst: Inst) {
        let attached = self.cx.metadata.attached(self.body.attachments(inst));
        for &(kind, node) in attached.iter().filter(|(kind, _)| ALIASING.contains(kind) || UNENFORCED.contains(kind)) {
            let name = String::from_utf8_lossy(self.cx.metadata.kind_name(kind));
            let is_in = |source: Function| {
                let mut nodes = source
                    .body
                    .all_insts()
                    .filter_map(|inst| source.module.cx.metadata.attachment(source.body.attachments(inst), kind));
                nodes.any(|other| other == node || !std::ptr::eq(source.module, self.function.module))
            };
            if !self.source.is_none_or(is_in) {
                self.out.memory.unmodelled(Term::TRUE, format!("because the target adds `!{name}`"));
            }
            self.out.memory.doubt(self.t.truth(UNENFORCED.contains(&kind)), &format!("`!{name}`"));
        }
    }
}
