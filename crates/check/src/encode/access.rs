//! Stack slots, loads and stores, and when an access is undefined behaviour.

use phinery_ir::{Body, Inst, Intrinsic, MdKind, MemoryKind, ModRef, Opcode, Type, Value};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::{ADDRESS_WIDTH, Lane, Piece, Promises};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Encoder;
use crate::memory::{Change, Location, Tag, has_tag, is_local};
use crate::smt::{Sort, Term, Terms};
use crate::{Function, Unsupported};

/// The metadata that promises which accesses do not alias.
const ALIASING: [MdKind; 3] = [MdKind::TBAA, MdKind::ALIAS_SCOPE, MdKind::NOALIAS];
/// Other metadata that promises something beyond the model.
const UNENFORCED: [MdKind; 5] =
    [MdKind::INVARIANT_LOAD, MdKind::INVARIANT_GROUP, MdKind::CALLEES, MdKind::CAPTURES, MdKind::FPMATH];
/// A larger stack slot may not fit the stack.
const SURE_TO_FIT: u128 = 1 << 24;

/// How the function uses its stack slots.
pub struct Slots {
    /// Those whose address is used for more than plain accesses.
    shared: FxHashSet<Value>,
    /// Those whose lifetimes are marked.
    marked: FxHashSet<Value>,
}

impl Slots {
    pub fn of(body: &Body) -> Self {
        let mut bases: FxHashMap<Value, Value> = FxHashMap::default();
        let mut slots = Slots { shared: FxHashSet::default(), marked: FxHashSet::default() };
        let dominators = phinery_analysis::Dominators::new(body);
        for &inst in dominators.rpo(body).iter().flat_map(|&block| body.insts(block)) {
            let row = &body[inst];
            if row.op == Opcode::Alloca {
                bases.insert(inst.value(), inst.value());
            }
            for (index, &operand) in body.operands(inst).iter().enumerate().filter(|_| !row.op.is_gone()) {
                let operand = body.resolve(operand);
                // A phi may come before the address that it takes, so what that is based on is sought here.
                let Some(base) = bases.get(&operand).copied().or_else(|| late_base(body, operand)) else { continue };
                match (row.op, row.intrinsic(), index) {
                    (Opcode::Gep, _, 0) => drop(bases.insert(inst.value(), base)),
                    (Opcode::Load | Opcode::Store, _, 0) if row.is_plain_access() => {}
                    (_, Intrinsic::LifetimeStart, _) => drop(slots.marked.insert(base)),
                    (_, Intrinsic::LifetimeEnd, _) => {}
                    (_, Intrinsic::Memset | Intrinsic::Memcpy | Intrinsic::Memmove, 1)
                        if body.operands(inst).get(4).is_some_and(|&volatile| body.as_int(volatile) == Some(0)) => {}
                    _ => drop(slots.shared.insert(base)),
                }
            }
        }
        slots
    }
}

fn late_base(body: &Body, value: Value) -> Option<Value> {
    let step = |&value: &Value| {
        body.as_inst(value).filter(|&inst| body.op(inst) == Opcode::Gep).map(|gep| body.resolve(body.operands(gep)[0]))
    };
    std::iter::successors(Some(value), step)
        .take(body.value_bound())
        .last()
        .filter(|&base| body.op(base) == Opcode::Alloca)
}

fn is_aligned(piece: &Piece, align: phinery_ir::Align) -> bool {
    piece.size.is_power_of_two() && align.at_offset(piece.offset).bytes() >= piece.size.into()
}

impl Encoder<'_, '_> {
    pub(super) fn alloca(&mut self, inst: Inst) -> Result<Vec<Lane<Terms>>, Unsupported> {
        let t = self.t;
        let row = &self.body[inst];
        let stride =
            t.constant(ADDRESS_WIDTH, self.cx.alloc_size(row.element_type()).ok_or("a scalable `alloca`")?.into());
        let count = t.resize(
            self.well_defined(row.first(), "the size of an `alloca` is poison or `undef`")?,
            ADDRESS_WIDTH,
            false,
        );
        let size = t.mul(count, stride);
        let memory = &self.out.memory;
        let is_huge = t.either(t.ult(t.like(size, SURE_TO_FIT), size), t.ult(t.like(count, SURE_TO_FIT), count));
        memory.doubt(is_huge, "whether a huge `alloca` fits the stack");

        let by_size = format!("{:?}", t.value(size));
        let is_shared = self.slots.shared.contains(&inst.value());
        let at = memory.allocate(is_shared.then_some(by_size.as_bytes()), size, row.stack_slot().align.log2(), false);
        if self.slots.marked.contains(&inst.value()) {
            self.out.may_reuse_addresses |= self.slots.marked.intersection(&self.slots.shared).count() > 1;
        } else {
            memory.record(Change::Start { block: at.block, is_zeroed: false });
        }
        Ok(vec![Lane::defined(t, at.pointer(t, []))])
    }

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
        let constants = self
            .outside
            .globals
            .borrow()
            .iter()
            .filter(|global| global.is_constant)
            .map(|global| global.start.block)
            .collect::<Vec<_>>();
        let is_exempt =
            t.either(is_local(t, at.block), t.any(constants.into_iter().map(|block| t.eq(at.block, block))));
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
                let near =
                    t.ult(t.add(t.sub(at.address, other.address), t.like(at.address, 64)), t.like(at.address, 128));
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
