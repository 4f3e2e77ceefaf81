//! Repairs SSA after blocks have been copied: each use gets the definition that reaches it.
//!
//! A variable whose phis the budget cannot pay for goes through a stack slot instead, which costs one instruction for
//! each definition and each use.

use phinery_analysis::{Analyses, Dominators};
use phinery_ir::{Block, Body, Context, EntityRef, Inst, Opcode, Row, Type, Use, Value, ValueSet};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::duplicate::{Copies, Pair};
use super::edits;
use super::emit::Insertions;
use super::ssa::SsaBuilder;
use crate::owners::{Budget, debug};

#[derive(Clone, Copy, PartialEq)]
pub enum Repair {
    WithPhis,
    /// Some values now pass through memory.
    WithSlots,
}

/// A use that reads a variable.
#[derive(Clone, Copy)]
struct Read {
    /// The original definition.
    variable: Inst,
    at: Use,
    /// The user's block, or for a phi the block that the input comes from.
    block: Block,
}

struct Variable<'a> {
    ty: Type,
    /// Those that can be reached, each with its block.
    definitions: SmallVec<[(Block, Value); 4]>,
    reads: &'a [Read],
}

pub(crate) fn repair(
    cx: &Context,
    body: &mut Body,
    analyses: &mut Analyses,
    ssa: &mut SsaBuilder,
    budget: &mut Budget,
    copies: Copies,
) -> Repair {
    let mut pairs = copies.pairs;
    pairs.sort_by_key(|pair| pair.original);
    analyses.prune(body);
    let dominators = analyses.dominators(body);
    // A use may name an original whose block has just been pruned, and tidying would make that poison.
    let reads = find_reads(body, &pairs);
    body.tidy();
    let mut demoted = Vec::new();
    let mut phis = FxHashMap::default();
    for reads in reads.chunk_by(|a, b| a.variable == b.variable) {
        let variable = Variable::new(body, &pairs, reads);
        let is_joined = if variable.fits_in_slot(cx, body) {
            variable.join(body, &dominators, ssa, budget)
        } else {
            variable.join(body, &dominators, ssa, &mut Budget::unlimited())
        };
        if !is_joined {
            demoted.push(variable);
        } else if body.has_records() {
            phis.extend(ssa.phis().iter().map(|&(block, phi)| ((block, reads[0].variable.value()), phi.value())));
        }
    }
    ssa.finish(body);
    if !demoted.is_empty() {
        let mut insertions = Insertions::default();
        let slots: Vec<Inst> = demoted.iter().map(|variable| variable.demote(cx, body, &mut insertions)).collect();
        insertions.apply(body);
        body.place_at(body.entry(), 0, &slots);
    }
    if !phis.is_empty() {
        debug::follow_phis(body, &phis);
    }
    debug::forget_unavailable(body, &dominators);
    if demoted.is_empty() { Repair::WithPhis } else { Repair::WithSlots }
}

/// Sorted by variable.
fn find_reads(body: &Body, pairs: &[Pair]) -> Vec<Read> {
    let mut variable_of = vec![None; body.value_bound()];
    let mut may_vary = ValueSet::of_stale_values(body);
    for &Pair { original, copy } in pairs {
        for definition in [original, copy] {
            variable_of[definition.index()] = Some(original);
            may_vary.insert(definition);
        }
    }
    let mut reads = Vec::new();
    for &home in body.blocks().iter().filter(|&&block| !body.is_removed(block)) {
        for &user in body.insts(home) {
            if !may_vary.may_be_used_by(body, user) || body.op(user).is_gone() {
                continue;
            }
            for (index, &operand) in body.operands(user).iter().enumerate() {
                let operand = body.resolve(operand);
                let Some(&Some(variable)) = variable_of.get(operand.index()) else { continue };
                let block = if body.op(user) == Opcode::Phi { body.preds(home)[index].from } else { home };
                if body.home(operand) != Some(block) {
                    reads.push(Read { variable, at: Use { user, index: index as u32 }, block });
                }
            }
        }
    }
    reads.sort_by_key(|read| read.variable);
    reads
}

impl<'a> Variable<'a> {
    fn new(body: &Body, pairs: &[Pair], reads: &'a [Read]) -> Self {
        let original = reads[0].variable;
        let first = pairs.partition_point(|pair| pair.original < original);
        let copies = pairs[first..].iter().take_while(|pair| pair.original == original).map(|pair| pair.copy);
        let is_reached = |&inst: &Inst| body.op(inst) != Opcode::Removed && !body.is_removed(body.block_of(inst));
        let definitions = copies.chain([original]).filter(is_reached);
        let definitions = definitions.map(|inst| (body.block_of(inst), body.resolve(inst.value()))).collect();
        Self { ty: body.ty(original), definitions, reads }
    }

    /// Gives each read its value, unless the budget cannot pay for the phis.
    fn join(&self, body: &mut Body, dominators: &Dominators, ssa: &mut SsaBuilder, budget: &mut Budget) -> bool {
        let tree = dominators.across_edits(body);
        ssa.start(body);
        self.definitions.iter().for_each(|&(block, value)| ssa.define(block, value));
        for read in self.reads {
            if body.op(read.at.user) != Opcode::Phi || ssa.defined_in(read.block).is_none() {
                ssa.need(tree, read.block);
            }
        }
        if ssa.solve(body, dominators, budget).is_err() {
            return false;
        }
        for &Read { at, block, .. } in self.reads {
            body.operands_mut(at.user)[at.index as usize] = match body.op(at.user) {
                Opcode::Phi => ssa.at_end(body, tree, block, self.ty),
                _ => ssa.at_start(body, tree, block, self.ty),
            };
        }
        dominators.assert_current(body);
        ssa.pay(budget);
        true
    }

    /// A store cannot follow an `invoke` in its block, and nothing but a phi can precede a pad.
    fn fits_in_slot(&self, cx: &Context, body: &Body) -> bool {
        let has_room = |block: Block| !body.op(body.terminator(block)).is_pad();
        self.definitions.iter().all(|&(block, value)| has_room(block) && !body.op(value).is_terminator())
            && self.reads.iter().all(|read| has_room(read.block) && !body.op(read.at.user).is_pad())
            && (self.ty.is_scalar() || self.ty.is_aggregate() || self.ty.is_vector())
            && cx.store_size(self.ty).is_some()
    }

    /// Stores the variable at the end of each block that defines it, and loads it for each read. Returns the slot.
    fn demote(&self, cx: &Context, body: &mut Body, insertions: &mut Insertions) -> Inst {
        let align = cx.abi_align(self.ty);
        let slot = edits::create_slot(cx, body, self.ty, align);
        // Twin edges must pass the same value, so a block has one for all the phis after it.
        let mut at_end: FxHashMap<Block, Value> = self.definitions.iter().copied().collect();
        for &Read { at, block, .. } in self.reads {
            let mut load_before = |body: &mut Body, anchor: Inst| {
                let load = body.create(Row::load(self.ty, slot.value(), align));
                insertions.before(anchor, vec![load]);
                load.value()
            };
            body.operands_mut(at.user)[at.index as usize] = match body.op(at.user) {
                Opcode::Phi => *at_end.entry(block).or_insert_with(|| load_before(body, body.terminator(block))),
                _ => load_before(body, at.user),
            };
        }
        for &(block, value) in &self.definitions {
            let store = body.create(Row::store(slot.value(), value, align));
            insertions.before(body.terminator(block), vec![store]);
        }
        slot
    }
}
