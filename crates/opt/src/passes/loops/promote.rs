//! Keeps a location that a loop reads and writes in a register, if nothing else in the loop may touch it.
//!
//! The location gets a stack slot, which promotion then removes. The stores move to the exits only if one of them is
//! sure to run, or the memory is the function's own: otherwise another thread could see a store that never was.

use phinery_analysis::Bytes;
use phinery_ir::{Attachments, Block, Body, Edge, Inst, MdKind, ModRef, Opcode, Row, StackSlot, Type, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::hoist::Scope;
use crate::tools::{Emitter, Insertions};
use crate::unit::Unit;

/// More would only be spilled.
const MAX_PER_LOOP: usize = 12;
/// Stores are not copied to more exits than this.
const MAX_EXITS: usize = 8;

struct Promotion {
    pointer: Value,
    accesses: SmallVec<[Inst; 4]>,
    preheader: Block,
    /// `None` if the stores stay where they are.
    exits: Option<Vec<Edge>>,
}

#[derive(Default)]
pub(super) struct Promotions {
    chosen: Vec<Promotion>,
}

impl Promotions {
    /// An outer loop's choice replaces those of its inner loops for the same pointer, unless only those move the stores out.
    pub fn choose(&mut self, body: &Body, scope: &mut Scope<'_>) {
        let is_candidate = |&&store: &&Inst| {
            body.op(store) == Opcode::Store
                && body[store].is_plain_access()
                && scope.is_invariant(body, body[store].address())
        };
        let mut seen = FxHashSet::default();
        let stores: Vec<Inst> = scope
            .writes
            .iter()
            .filter(is_candidate)
            .copied()
            .filter(|&store| seen.insert(body[store].address()))
            .collect();
        if stores.is_empty() {
            return;
        }
        let positioned = |&block: &Block| body.insts(block).iter().copied().enumerate();
        let touches: Vec<(usize, Inst)> = scope
            .blocks
            .iter()
            .flat_map(positioned)
            .filter(|&(_, inst)| !scope.program.mod_ref(body, inst).is_empty())
            .collect();
        let leaves = |edge: &Edge| !scope.forest.contains(scope.id, body.target(*edge));
        let exits: Vec<Edge> = scope.blocks.iter().flat_map(|&block| body.out_edges(block)).filter(leaves).collect();
        let is_splittable =
            |&edge: &Edge| body.can_split(edge) && body.op(body.terminator(edge.from)) != Opcode::Switch;
        let can_sink = (1..=MAX_EXITS).contains(&exits.len()) && exits.iter().all(is_splittable);
        let may_leave = scope
            .blocks
            .iter()
            .flat_map(|&block| body.insts(block))
            .any(|&inst| !scope.program.always_continues(body, inst));
        let mut count = 0;
        for store in stores {
            if count == MAX_PER_LOOP || !scope.may_ask(touches.len()) {
                return;
            }
            if let Some(promotion) = plan(body, scope, store, &touches, can_sink.then_some(&exits[..]), may_leave) {
                let is_within = |inner: &Promotion| {
                    inner.pointer == promotion.pointer && scope.forest.contains(scope.id, inner.preheader)
                };
                if promotion.exits.is_none()
                    && self.chosen.iter().any(|inner| is_within(inner) && inner.exits.is_some())
                {
                    continue;
                }
                self.chosen.retain(|inner| !is_within(inner));
                self.chosen.push(promotion);
                count += 1;
            }
        }
    }

    pub fn apply(self, unit: &mut Unit<'_>) -> bool {
        if self.chosen.is_empty() {
            return false;
        }
        let (cx, body) = (unit.cx(), &mut *unit.body);
        let (mut insertions, mut slots) = (Insertions::default(), Vec::new());
        for Promotion { pointer, accesses, preheader, exits } in self.chosen {
            let (ty, one) = (accessed_type(body, accesses[0]), body.int(Type::I32, 1));
            let align = accesses.iter().map(|&access| body[access].align()).min().unwrap_or_default();
            let tbaa = |access: &Inst| cx.metadata.filter(body.attachments(*access), |kind, _| kind == MdKind::TBAA);
            let tbaa = accesses.iter().map(tbaa).reduce(|a, b| cx.metadata.common(a, b)).unwrap_or(Attachments::EMPTY);
            let slot = body.create(Row::alloca(
                Type::pointer(cx.layout.alloca_address_space()),
                ty,
                one,
                StackSlot::aligned(align),
            ));
            slots.push(slot);
            let mut copy = |from: Value, to: Value| {
                let mut emitter = Emitter::like(cx, body, accesses[0]);
                let value = emitter.value(Row::load(ty, from, align));
                let store = emitter.inst(Row::store(to, value, align));
                emitter.body.set_attachments(store, tbaa);
                emitter.emitted
            };
            let initial = copy(pointer, slot.value());
            exits.iter().flatten().for_each(|&edge| insertions.on_edge(edge, copy(slot.value(), pointer)));
            insertions.before(body.terminator(preheader), initial);
            for access in accesses {
                if body.op(access) == Opcode::Store && exits.is_none() {
                    insertions.before(
                        access,
                        vec![body.create(Row::store(slot.value(), body[access].stored_value(), align))],
                    );
                } else {
                    body.operands_mut(access)[0] = slot.value();
                }
            }
        }
        insertions.apply(body);

        body.place_at(body.entry(), 0, &slots);
        crate::passes::slots::promote_only(unit);
        true
    }
}

fn accessed_type(body: &Body, access: Inst) -> Type {
    if body.op(access) == Opcode::Load { body.ty(access) } else { body.ty(body[access].stored_value()) }
}

fn plan(
    body: &Body,
    scope: &Scope<'_>,
    store: Inst,
    touches: &[(usize, Inst)],
    exits: Option<&[Edge]>,
    may_leave: bool,
) -> Option<Promotion> {
    let (pointer, ty) =
        (body[store].address(), Some(accessed_type(body, store)).filter(|ty| ty.is_scalar() || ty.is_vector())?);
    let is_own = |inst: Inst| {
        matches!(body.op(inst), Opcode::Load | Opcode::Store)
            && body[inst].is_plain_access()
            && body[inst].address() == pointer
            && accessed_type(body, inst) == ty
    };
    let own = || touches.iter().filter(|&&(_, inst)| is_own(inst));
    let mut bytes: Bytes = scope.aliases.accessed(body, store);
    if own().any(|&(_, inst)| scope.aliases.accessed(body, inst).tbaa != bytes.tbaa) {
        bytes.tbaa = None;
    }
    let mut is_read_otherwise = false;
    for &(_, other) in touches.iter().filter(|&&(_, inst)| !is_own(inst)) {
        let access = scope.aliases.mod_ref(body, other, &bytes);
        (!access.contains(ModRef::WRITE)).then_some(())?;
        is_read_otherwise |= !access.is_empty();
    }
    let is_sure =
        |op| own().any(|&(position, inst)| body.op(inst) == op && scope.is_sure(body.block_of(inst), position));
    (is_sure(Opcode::Load) || is_sure(Opcode::Store) || scope.may_load_early(body, store, &bytes)).then_some(())?;
    let is_private_slot = bytes.object.as_alloca(body).is_some() && scope.aliases.is_private(body, bytes.object);
    let exits = exits.filter(|_| !is_read_otherwise && (is_private_slot || is_sure(Opcode::Store) && !may_leave));
    let accesses: SmallVec<_> = own().map(|&(_, inst)| inst).collect();
    let gains = exits.is_some() || accesses.iter().any(|&access| body.op(access) == Opcode::Load);
    gains.then(|| Promotion { pointer, accesses, preheader: scope.preheader, exits: exits.map(<[Edge]>::to_vec) })
}
