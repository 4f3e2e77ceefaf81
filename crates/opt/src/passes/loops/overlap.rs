//! Finds the loads that stay in a loop only because its stores may change them, and a test that shows that they won't.
//!
//! The stores' addresses and the loop's count may depend on those very loads, so they are worked out for a loop that
//! uses the first values throughout. If that loop never stores to them, then by induction the real one runs the same.

use phinery_analysis::{Dominators, Loops};
use phinery_ir::{Block, Body, Context, Inst, Opcode};
use phinery_scev::{Evolution, Expr};
use smallvec::SmallVec;

use crate::owners::loops::LoopShape;
use crate::owners::memory::{Location, LoopMemory};
use crate::tools::Emitter;
use crate::unit::Unit;

/// How many pairs of a load and a store are tested.
const MAX_PAIRS: usize = 3;
/// A loop that cannot run more often than this would not win its test back.
const MIN_TRIPS: u128 = 16;

/// A plain load or store.
#[derive(Clone, Copy)]
struct Access {
    inst: Inst,
    size: u64,
}

impl Access {
    fn of(cx: &Context, body: &Body, inst: Inst, op: Opcode) -> Option<Self> {
        if body.op(inst) != op || !body[inst].is_plain_access() {
            return None;
        }
        Some(Self { inst, size: cx.store_size(Location::of(body, inst).ty)? })
    }
}

struct Load {
    access: Access,
    /// The same load, for the preheader. It is in no block until the loop is versioned.
    early: Inst,
    /// The stores that may change it.
    stores: SmallVec<[Access; MAX_PAIRS]>,
}

pub(super) struct Blocked(Vec<Load>);

impl Blocked {
    pub fn find(unit: &mut Unit<'_>, dominators: &Dominators, loops: &Loops, shape: &LoopShape) -> Option<Self> {
        let cx = unit.cx();
        let is_steady = |body: &Body, access: Inst| loops.is_invariant(body, shape.id, body[access].address());
        let is_steady_load = |body: &Body, inst: Inst| body.op(inst) == Opcode::Load && is_steady(body, inst);
        if unit.is_reentrant || !shape.insts(unit.body).any(|inst| is_steady_load(unit.body, inst)) {
            return None;
        }
        let memory = unit.memory();
        let body = &mut *unit.body;
        let in_loop = LoopMemory::new(&memory, body, dominators, loops, shape);
        let mut loads = Vec::new();
        let mut pairs = 0;
        for &block in &shape.blocks {
            for position in 0..body.insts(block).len() {
                let inst = body.insts(block)[position];
                if !is_steady_load(body, inst) {
                    continue;
                }
                let bytes = memory.aliases.accessed(body, inst);
                let writes = in_loop.writes.iter().filter(|&&write| memory.aliases.may_write(body, write, &bytes));
                // A store to a fixed address is for promotion, and no test could cover a call.
                let moving_store =
                    |&write: &Inst| Access::of(cx, body, write, Opcode::Store).filter(|_| !is_steady(body, write));
                if let Ok(permit) = in_loop.may_preload(body, inst, in_loop.first_iteration.reaches(block, position))
                    && let Some(stores) = writes.map(moving_store).collect::<Option<SmallVec<_>>>()
                    && (1..=MAX_PAIRS - pairs).contains(&stores.len())
                    && let Some(access) = Access::of(cx, body, inst, Opcode::Load)
                {
                    pairs += stores.len();
                    loads.push(Load { access, early: Emitter::like(cx, body, inst).load(&permit), stores });
                }
            }
        }
        (!loads.is_empty()).then_some(Self(loads))
    }

    /// `evolution` must not have been asked about this loop, and is wrong about it afterwards unless the result holds.
    pub fn predicate(&self, evolution: &mut Evolution<'_, '_>, body: &Body, shape: &LoopShape) -> Option<Expr> {
        for load in &self.0 {
            evolution.suppose(load.access.inst.value(), load.early.value(), shape.preheader);
        }
        let limit = evolution.count_by_exits(shape.id).limits().next()?;
        let (_, most_trips) = evolution.exprs.unsigned_bounds(limit.count);
        if most_trips <= MIN_TRIPS {
            return None;
        }
        let mut predicate = evolution.exprs.and(limit.assumption, limit.is_reached);
        for load in &self.0 {
            let address = evolution.of_in(body[load.access.inst].address(), shape.preheader)?;
            let width = evolution.exprs.width(address);
            let read = (address, evolution.exprs.constant(width, load.access.size.into()));
            for store in &load.stores {
                // Addresses in two address spaces cannot be compared.
                if body.ty(body[store.inst].address()) != body.ty(body[load.access.inst].address()) {
                    return None;
                }
                let pointer = evolution.of_in(body[store.inst].address(), body.block_of(store.inst))?;
                let (written, is_short) = evolution.swept(pointer, store.size, shape.id, limit.count)?;
                let is_apart = evolution.are_apart(read, written);
                predicate = evolution.exprs.and(predicate, is_short);
                predicate = evolution.exprs.and(predicate, is_apart);
            }
        }
        Some(predicate)
    }

    pub fn load_early(&self, body: &mut Body, preheader: Block) {
        self.0.iter().for_each(|load| body.place_before_terminator(preheader, load.early));
    }

    pub fn use_early_loads(&self, body: &mut Body) {
        self.0.iter().for_each(|load| body.replace(load.access.inst, load.early.value()));
    }
}
