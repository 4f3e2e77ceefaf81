//! Finds the loads that stay in a loop only because its stores may change them, and a test that shows that they won't.
//!
//! The stores' addresses and the loop's count may depend on those very loads, so they are worked out for a loop that
//! uses the first values throughout. If that loop never stores to them, then by induction the real one runs the same.

use phinery_analysis::graph::Forest;
use phinery_analysis::{Dominators, Loop};
use phinery_ir::{Block, Body, Inst, ModRef, Opcode};
use phinery_scev::{Evolution, Expr};
use smallvec::SmallVec;

use super::hoist::Scope;
use crate::owners::metadata;
use crate::unit::Unit;

/// How many pairs of a load and a store are tested.
const MAX_PAIRS: usize = 3;
/// A loop that cannot run more often than this would not win its test back.
const MIN_TRIPS: u128 = 16;

struct Load {
    inst: Inst,
    /// The same load, for the preheader. It is in no block until the loop is versioned.
    early: Inst,
    size: u64,
    /// The stores that may change it, with their sizes.
    stores: SmallVec<[(Inst, u64); MAX_PAIRS]>,
}

pub(super) struct Blocked(Vec<Load>);

impl Blocked {
    pub fn find(
        unit: &mut Unit<'_>,
        dominators: &Dominators,
        forest: &Forest<Block>,
        id: Loop,
        preheader: Block,
    ) -> Option<Self> {
        let (body, cx) = (&*unit.body, unit.cx());
        let is_steady_load = |inst: Inst| {
            body.op(inst) == Opcode::Load
                && body[inst].is_plain_access()
                && body.home(body[inst].address()).is_none_or(|home| !forest.contains(id, home))
        };
        let mut insts = forest.blocks(id).into_iter().flat_map(|block| body.insts(block));
        (!unit.is_reentrant && insts.any(|&inst| is_steady_load(inst))).then_some(())?;
        let aliases = unit.aliases();
        let scope = Scope::new(unit, &aliases, dominators.snapshot(body), forest, id, preheader);
        let (mut found, mut pairs) = (Vec::new(), 0);
        for &block in &scope.blocks {
            for (position, &inst) in body.insts(block).iter().enumerate().filter(|&(_, &inst)| is_steady_load(inst)) {
                let bytes = aliases.accessed(body, inst);
                let is_moving = |&store: &Inst| {
                    body.op(store) == Opcode::Store
                        && body[store].is_plain_access()
                        && !scope.is_invariant(body, body[store].address())
                };
                let sized =
                    |store| Some((store, cx.store_size(body.ty(body[Some(store).filter(is_moving)?].stored_value()))?));
                let writes =
                    scope.writes.iter().filter(|&&write| aliases.mod_ref(body, write, &bytes).contains(ModRef::WRITE));
                if scope.is_sure(block, position)
                    && let Some(stores) = writes.copied().map(sized).collect::<Option<SmallVec<_>>>()
                    && (1..=MAX_PAIRS - pairs).contains(&stores.len())
                    && let Some(size) = cx.store_size(body.ty(inst))
                {
                    pairs += stores.len();
                    found.push((inst, size, stores));
                }
            }
        }
        let with_twin = |(inst, size, stores)| Load { inst, early: unit.body.create(unit.body[inst]), size, stores };
        let loads: Vec<Load> = found.into_iter().map(with_twin).collect();
        // It gets no metadata: in the slow copy a store may come first, and make true what the real load promises.
        for load in &loads {
            unit.body.set_location(load.early, unit.body.location(load.inst));
            metadata::prepare_to_speculate(cx, unit.body, load.early);
        }
        (!loads.is_empty()).then_some(Self(loads))
    }

    /// `evolution` must not have been asked about this loop, and is wrong about it afterwards unless the result holds.
    pub fn predicate(
        &self,
        evolution: &mut Evolution<'_, '_>,
        body: &Body,
        id: Loop,
        preheader: Block,
    ) -> Option<Expr> {
        self.0.iter().for_each(|load| evolution.suppose(load.inst.value(), load.early.value(), preheader));
        let limit = evolution.count(id).limits().next()?;
        (evolution.exprs.unsigned_bounds(limit.count).1 > MIN_TRIPS).then_some(())?;
        let mut predicate = evolution.exprs.and(limit.assumption, limit.is_reached);
        for load in &self.0 {
            let address = evolution.of_in(body[load.inst].address(), preheader)?;
            let read = (address, evolution.exprs.constant(evolution.exprs.width(address), load.size.into()));
            for &(store, size) in &load.stores {
                let pointer = evolution.of_in(body[store].address(), body.block_of(store))?;
                (evolution.exprs.width(pointer) == evolution.exprs.width(address)).then_some(())?;
                let (written, is_short) = evolution.swept(pointer, size, id, limit.count)?;
                let is_apart = evolution.are_apart(read, written);
                predicate =
                    [is_short, is_apart].into_iter().fold(predicate, |all, each| evolution.exprs.and(all, each));
            }
        }
        Some(predicate)
    }

    pub fn load_early(&self, body: &mut Body, preheader: Block) {
        self.0.iter().for_each(|load| body.place_before_terminator(preheader, load.early));
    }

    pub fn use_early_loads(&self, body: &mut Body) {
        self.0.iter().for_each(|load| body.replace(load.inst, load.early.value()));
    }
}
