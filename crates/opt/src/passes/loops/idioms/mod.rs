//! Recognizes a store that fills memory without gaps, as one `memset` or `memcpy` would.

pub(super) mod extraction;

use phinery_analysis::{Loop, Loops};
use phinery_ir::{Align, Body, Context, Inst, Intrinsic, Opcode, Row, Type, Value, low_bits};
use phinery_scev::{Builder, Evolution, Expr, Exprs, Recurrence};

use super::expansion::{MAX_COST, Site, Start};
use crate::owners::library;
use crate::owners::loops::LoopShape;
use crate::owners::memory::Memory;
use crate::tools::repeated_byte;
use crate::unit::{Level, Topic, Unit};

/// The widest store that is looked at, in bytes.
const MAX_ELEMENT_SIZE: u64 = 16;

/// The memory that an access goes over, moving on by its own size in each iteration.
#[derive(Clone, Copy)]
struct Sweep {
    first: Expr,
    start: Start,
    align: Align,
}

enum Source {
    /// A constant that repeats one byte.
    Constant(u128),
    /// An invariant `i8`.
    Byte(Value),
    Memory(Sweep),
}

pub(super) struct Fill {
    dest: Sweep,
    source: Source,
    len: Expr,
    /// If this is false there may be gaps, or the two ranges may overlap, and the loop has to run.
    is_allowed: Expr,
}

/// A call that is in no block yet, and when it may stand for the loop.
pub(super) struct FillCall {
    pub call: Row,
    pub is_allowed: Value,
}

/// Does it store a constant, an invariant byte or what was just loaded?
pub(super) fn may_fill(body: &Body, loops: &Loops, id: Loop, store: Inst) -> bool {
    let is_filling = |value: Value| {
        body.is_constant(value)
            || body.op(value) == Opcode::Load
            || body.ty(value) == Type::I8 && loops.is_invariant(body, id, value)
    };
    body.op(store) == Opcode::Store && body[store].is_plain_access() && is_filling(body[store].stored_value())
}

/// The size of an element that a transfer can stand for. A type with padding does not fill its bytes.
fn element_size(cx: &Context, ty: Type) -> Option<u64> {
    let size = cx.store_size(ty).filter(|&size| cx.size_in_bits(ty) == Some(8 * size))?;
    (size <= MAX_ELEMENT_SIZE && !ty.is_aggregate()).then_some(size)
}

/// The byte that a number of `size` bytes repeats, if it does.
fn only_byte(bits: u128, size: u64) -> Option<u128> {
    let byte = bits & 0xff;
    (bits == repeated_byte(byte) & low_bits(8 * size as u32)).then_some(byte)
}

impl Sweep {
    /// The access must be made in every iteration, and is taken to be made only if `predicate` holds.
    fn of(
        body: &Body,
        evolution: &mut Evolution<'_, '_>,
        shape: &LoopShape,
        access: Inst,
        size: u64,
        predicate: Expr,
    ) -> Option<Self> {
        let pointer = body[access].address();
        let address = evolution.of_in(pointer, body.block_of(access))?;
        let address = evolution.exprs.given(address, predicate);
        let Recurrence { start: first, step, .. } = evolution.exprs.as_recurrence(address, shape.id)?;
        if evolution.exprs.as_constant(step) != Some(size.into()) {
            return None;
        }
        Some(Self { first, start: Start::of(evolution, shape, pointer, first)?, align: body[access].align() })
    }
}

impl Fill {
    /// The loop is one block, whose back edge is taken `count` times and whose only effect is `store`.
    pub fn of(
        unit: &Unit<'_>,
        memory: &Memory<'_>,
        evolution: &mut Evolution<'_, '_>,
        shape: &LoopShape,
        store: Inst,
        count: Expr,
    ) -> Option<Self> {
        let body = &*unit.body;
        let pointer = body[store].address();
        let value = body[store].stored_value();
        let row = &body[value];
        let size = element_size(unit.cx(), row.ty)?;
        let width = evolution.width_of(pointer).filter(|&width| width >= evolution.exprs.width(count))?;
        // A stride that is not known may be tested, at the levels for speed.
        let address = evolution.of_in(pointer, shape.header())?;
        let is_dense =
            evolution.exprs.unit_stride(address, shape.id).filter(|_| matches!(unit.goal(), Level::O2 | Level::O3));
        let mut is_allowed = is_dense.unwrap_or(evolution.exprs.truth(true));
        let dest = Sweep::of(body, evolution, shape, store, size, is_allowed)?;
        let count = evolution.exprs.resize(count, width);
        let len = evolution.exprs.sum(width, size.into(), &[(size.into(), count)]);
        evolution.exprs.cost(len).filter(|&cost| cost <= MAX_COST)?;

        let is_in_loop = body.home(value) == Some(shape.header());
        let mut pointer_types = [body.ty(pointer); 2];
        let source = match (row.op, body.as_inst(value)) {
            (Opcode::Null, _) => Source::Constant(0),
            (Opcode::Float, _) if row.bits() == 0 => Source::Constant(0),
            (Opcode::Int, _) if let Some(byte) = only_byte(row.bits(), size) => Source::Constant(byte),
            (Opcode::Load, Some(load)) if row.is_plain_access() && is_in_loop => {
                let source = Sweep::of(body, evolution, shape, load, size, is_allowed)?;
                if memory.may_overlap_in_any_iterations(body, store, load) {
                    // Most such loops overlap on purpose or are short, so only the highest level pays for a test.
                    let (_, most_trips) = evolution.exprs.unsigned_bounds(count);
                    if most_trips < u16::MAX.into() || unit.goal() != Level::O3 {
                        return None;
                    }
                    let are_apart = evolution.are_apart((dest.first, len), (source.first, len));
                    // The starts are offsets from pointers, but the test computes those pointers' addresses too.
                    evolution.exprs.cost(are_apart)?;
                    is_allowed = evolution.exprs.and(is_allowed, are_apart);
                }
                pointer_types[1] = body.ty(row.address());
                Source::Memory(source)
            }
            _ if row.ty == Type::I8 && !is_in_loop && !row.op.is_constant() => Source::Byte(value),
            _ => return None,
        };
        let answer = library::may_add_transfer(unit.program.module, unit.target, unit.id, unit.attrs, pointer_types);
        unit.remarks.heed(Topic::Loop, store, answer)?;
        Some(Self { dest, source, len, is_allowed })
    }

    pub fn expand(&self, site: &mut Site<'_, '_>, exprs: &Exprs<'_>) -> FillCall {
        let [len, is_allowed] = site.expand(exprs, [self.len, self.is_allowed]);
        let dest = (self.dest.start.expand(site, exprs), self.dest.align);
        let (intrinsic, source) = match self.source {
            Source::Constant(byte) => (Intrinsic::Memset, (site.constant(Type::I8, byte), Align::ONE)),
            Source::Byte(byte) => (Intrinsic::Memset, (byte, Align::ONE)),
            Source::Memory(sweep) => (Intrinsic::Memcpy, (sweep.start.expand(site, exprs), sweep.align)),
        };
        let unit = &mut *site.unit;
        unit.has_new_transfers = true;
        let call = unit.scratch.intrinsics.transfer(unit.program.module, unit.body, intrinsic, dest, source, len);
        FillCall { call, is_allowed }
    }
}
