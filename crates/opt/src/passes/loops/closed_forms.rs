//! Replaces a loop with what it leaves behind: the closed forms of its values, and one `memset` or `memcpy` for a
//! store that fills memory. A loop that is sure to end and has no other effect is then not run at all,
//! or only for its last iteration if that has to choose among several exits.
//!
//! If the count needs a predicate, that is tested first, and the loop as it was runs when it fails.

use std::cell::OnceCell;

use phinery_analysis::{Loop, Loops, SparseUsers};
use phinery_ir::{Body, Context, Edge, EntityRef, Inst, Intrinsic, Opcode, Row, Type, Value};
use phinery_scev::{Builder, Evolution, Expr, Exprs};
use smallvec::{SmallVec, smallvec};

use super::expansion::Site;
use super::final_values::FinalValues;
use super::idioms::{self, Fill, FillCall};
use super::last_iteration;
use crate::owners::debug;
use crate::owners::loops::LoopShape;
use crate::owners::memory::Memory;
use crate::owners::metadata::weights;
use crate::tools::Copies;
use crate::unit::{Level, Unit};

/// A loop with more instructions is not looked at.
const MAX_SIZE: usize = 200;
/// How many values behind a result are searched for a load.
const MAX_SOURCES: usize = 16;
/// The most that the predicate of a count may cost, in instructions.
const MAX_PREDICATE_COST: u32 = 16;

struct Plan {
    shape: LoopShape,
    /// The loop's one way out. If it has several, the last iteration is run to choose.
    exit: Option<Exit>,
    /// The values that are used after the loop, or else the phis that the last iteration starts from.
    finals: FinalValues,
    fill: Option<Fill>,
    /// What the count rests on, unless it is exact.
    predicate: Option<Expr>,
}

/// An edge that stands for all the loop's exits, because they pass the same values to the same block.
#[derive(Clone, Copy)]
struct Exit {
    edge: Edge,
    /// They all leave the same block, too.
    is_from_one_block: bool,
}

/// A plan whose expressions have been computed in the preheader.
struct Bypass {
    shape: LoopShape,
    exit: Option<Exit>,
    finals: Vec<(Inst, Value)>,
    fill: Option<FillCall>,
    is_counted: Option<Value>,
}

struct Planner<'a> {
    unit: &'a Unit<'a>,
    loops: &'a Loops,
    memory: Memory<'a>,
    users: OnceCell<SparseUsers>,
}

pub(crate) fn replace_loops(unit: &mut Unit<'_>) -> bool {
    if !unit.has_cycle() {
        return false;
    }
    let loops = unit.loops_with_preheaders();
    let dominators = unit.dominators();
    let forest = loops.snapshot(unit.body);
    let mut evolution = Evolution::new(unit.program, unit.attrs, unit.body, &dominators, &loops);
    let planner = Planner { unit, loops: &loops, memory: unit.memory(), users: OnceCell::new() };
    // Nothing shows that an inner cycle ends.
    let simple = forest.iter().filter(|&id| forest.is_innermost(id) && !forest.has_irreducible_region(id));
    let mut plans: Vec<Plan> = simple.filter_map(|id| planner.plan(&mut evolution, id)).collect();
    let exprs = evolution.into_exprs();
    if plans.iter().any(|plan| plan.predicate.is_some()) {
        // The loop that is kept for when its predicate fails is cold, and so is not given the same test again.
        let is_cold = unit.cold_blocks();
        plans.retain(|plan| plan.predicate.is_none() || !is_cold[plan.shape.header().index()]);
    }
    if plans.is_empty() {
        return false;
    }
    let bypasses: Vec<Bypass> = plans.into_iter().map(|plan| plan.expand(unit, &loops, &exprs)).collect();
    let mut copies = Copies::default();
    bypasses.iter().for_each(|bypass| bypass.build(unit.cx(), unit.body, &mut copies));
    unit.repair(copies);
    true
}

impl Planner<'_> {
    fn plan(&self, evolution: &mut Evolution<'_, '_>, id: Loop) -> Option<Plan> {
        let body = &*self.unit.body;
        let shape = LoopShape::of(body, self.loops, id)?;
        let store = self.only_effect(&shape)?;
        // In one block, the store is made in every iteration.
        let may_fill = |store| shape.blocks.len() == 1 && idioms::may_fill(body, self.loops, id, store);
        if !store.is_none_or(may_fill) || shape.insts(body).nth(MAX_SIZE).is_some() {
            return None;
        }
        let exit = Exit::of(body, &shape.exits(body, self.loops));
        // A loop that reads memory and has several ways out is nearly always a search.
        let has_load = shape.insts(body).any(|inst| body.op(inst) == Opcode::Load);
        if !exit.is_some_and(|exit| exit.is_from_one_block) && (has_load || store.is_some()) {
            return None;
        }
        let users = self.users.get_or_init(|| SparseUsers::after_innermost_loops(body, self.loops));
        let used: Vec<Inst> = shape.insts(body).filter(|&inst| users.of(inst).next().is_some()).collect();
        // Counting is the dearest part, and most loops leave a value that comes from memory.
        if used.iter().any(|&inst| self.is_erratic(id, inst)) {
            return None;
        }
        let is_idle = exit.is_some() && used.is_empty() && store.is_none();
        if is_idle && (evolution.must_end(id, &shape.blocks) || evolution.count(id).exact.is_some()) {
            return Some(Plan { shape, exit, finals: FinalValues::default(), fill: None, predicate: None });
        }
        let mut tests = shape.exits(body, self.loops).into_iter().map(|edge| body.terminator(edge.from));
        if has_load && tests.any(|test| self.is_erratic(id, test)) {
            return None;
        }
        let count = if store.is_some() { evolution.count_roughly(id) } else { evolution.count(id) };
        let (count, predicate) = match (count.exact, count.predicated) {
            (Some(count), _) => (count, None),
            (_, Some((count, predicate)))
                if exit.is_some() && self.may_version(&evolution.exprs, &shape, predicate) =>
            {
                (count, Some(predicate))
            }
            _ => return None,
        };
        let fill = match store {
            Some(store) => Some(Fill::of(self.unit, &self.memory, evolution, &shape, store, count)?),
            None => None,
        };
        if let Some(finals) = exit.and_then(|_| FinalValues::of(body, evolution, &shape, &used)) {
            return Some(Plan { shape, exit, finals, fill, predicate });
        }
        if fill.is_some() || predicate.is_some() {
            return None;
        }
        let phis = last_iteration::needed_phis(self.unit.program, body, &shape, &used);
        let finals = FinalValues::of(body, evolution, &shape, &phis)?;
        Some(Plan { shape, exit: None, finals, fill: None, predicate: None })
    }

    fn may_version(&self, exprs: &Exprs<'_>, shape: &LoopShape, predicate: Expr) -> bool {
        matches!(self.unit.goal(), Level::O2 | Level::O3)
            && !shape.hints(self.unit.cx(), self.unit.body).forbids_versioning
            && exprs.shared_cost([predicate]).is_some_and(|cost| cost <= MAX_PREDICATE_COST)
    }

    /// The loop's one instruction with an effect, if it has any. `None` if it has more.
    fn only_effect(&self, shape: &LoopShape) -> Option<Option<Inst>> {
        let body = &*self.unit.body;
        let has_effect = |&inst: &Inst| {
            !matches!(body.op(inst), Opcode::Jump | Opcode::Branch | Opcode::Switch)
                && !self.unit.program.is_removable(body, inst)
                && body[inst].intrinsic() != Intrinsic::Assume
        };
        let mut effects = shape.insts(body).filter(has_effect);
        let first = effects.next();
        effects.next().is_none().then_some(first)
    }

    /// Is a load in the loop, or a variable that is mixed by `xor`, among the first values that `result` is computed from?
    fn is_erratic(&self, id: Loop, result: Inst) -> bool {
        let body = &*self.unit.body;
        let mut sources: SmallVec<[Inst; MAX_SOURCES]> = smallvec![result];
        let mut next = 0;
        while let Some(&source) = sources.get(next) {
            next += 1;
            if body.op(source) == Opcode::Load || self.mixes_variable(id, source) {
                return true;
            }
            for inst in body.operands(source).iter().filter_map(|&operand| body.as_inst(operand)) {
                let is_new = self.loops.contains(body, id, body.block_of(inst)) && !sources.contains(&inst);
                if is_new && sources.len() < MAX_SOURCES {
                    sources.push(inst);
                }
            }
        }
        false
    }

    /// Is it the `xor` of a changing number and a phi of the header that is no counter?
    fn mixes_variable(&self, id: Loop, inst: Inst) -> bool {
        let body = &*self.unit.body;
        let is_variable = |&value: &Value| {
            body.op(value) == Opcode::Phi
                && body.home(value) == Some(self.loops.header(body, id))
                && body.operands_of(&body[value]).iter().all(|&input| body.op(input) != Opcode::Add)
        };
        body.op(inst) == Opcode::Xor
            && body.ty(inst) != Type::I1
            && body.operands(inst).iter().all(|&operand| !self.loops.is_invariant(body, id, operand))
            && body.operands(inst).iter().any(is_variable)
    }
}

impl Exit {
    fn of(body: &Body, exits: &[Edge]) -> Option<Self> {
        let (&edge, others) = exits.split_first()?;
        let is_alike =
            |&other: &Edge| body.target(other) == body.target(edge) && body.edge_args(other) == body.edge_args(edge);
        let is_from_one_block = others.iter().all(|other| other.from == edge.from);
        others.iter().all(is_alike).then_some(Self { edge, is_from_one_block })
    }
}

impl Plan {
    fn expand(self, unit: &mut Unit<'_>, loops: &Loops, exprs: &Exprs<'_>) -> Bypass {
        let mut site = Site { unit, loops, block: self.shape.preheader };
        let finals = self.finals.expand(&mut site, exprs);
        let mut fill = self.fill.map(|fill| fill.expand(&mut site, exprs));
        let is_counted = self.predicate.map(|predicate| site.expand(exprs, [predicate])[0]);
        if let (Some(fill), Some(is_counted)) = (&mut fill, is_counted) {
            fill.is_allowed = site.emit(Row::new(Opcode::And, Type::I1, &[is_counted, fill.is_allowed]));
        }
        Bypass { shape: self.shape, exit: self.exit, finals, fill, is_counted }
    }
}

impl Bypass {
    /// The way around the loop is a block that defines the loop's values anew, so that one repair serves every use.
    fn build(&self, cx: &Context, body: &mut Body, copies: &mut Copies) {
        let Some(Exit { edge: exit, is_from_one_block }) = self.exit else {
            return last_iteration::skip_to(cx, body, &self.shape, &self.finals);
        };
        let preheader = self.shape.preheader;
        let end = body.terminator(preheader);
        let block = body.add_block();
        if let Some(fill) = &self.fill {
            let call = body.append(block, fill.call);
            body.set_location(call, body.location(end));
        }
        let jump = body.append_jump(block, body.target(exit), &body.edge_args(exit));
        debug::bypass(cx, body, &self.shape.blocks, jump);
        if is_from_one_block {
            debug::replay(cx, body, exit.from, jump, |body, value| self.final_value(body, value));
        }
        let is_allowed = self.fill.as_ref().map(|fill| fill.is_allowed).or(self.is_counted);
        match is_allowed.filter(|&test| body.as_int(test) != Some(1)) {
            None => body.redirect(self.shape.entry(), block, &[]),
            Some(is_allowed) => {
                body[end] = Row::new(Opcode::Branch, Type::VOID, &[is_allowed]);
                body.add_edge(preheader, block, &[]);
                body.swap_successors(preheader, 0, 1);
                if self.is_counted.is_some() {
                    weights::set(cx, body, end, Some(&[weights::LIKELY, weights::UNLIKELY]));
                }
            }
        }
        self.finals.iter().for_each(|&(original, value)| copies.stand_in(body, block, original, value));
    }

    /// What `value` is when the loop ends, if that is at hand.
    fn final_value(&self, body: &Body, value: Value) -> Option<Value> {
        if body.home(value).is_none_or(|home| !self.shape.blocks.contains(&home)) {
            return Some(value);
        }
        self.finals.iter().find(|(inst, _)| inst.value() == value).map(|&(_, last)| last)
    }
}
