//! Turns one iteration into a graph without branches. Only what is asked for is translated, so the arithmetic behind
//! addresses and counted exits never is.
//!
//! Every lane computes every arm, and selects choose among the results. An arm that a lane does not take may give poison,
//! which no select chooses. It has no effect, since its accesses are masked and its constrained operations get operands
//! that raise nothing.

use phinery_analysis::{LaneOp, Program, VectorUnit};
use phinery_ir::{Block, Body, Edge, Inst, IntPredicate, Opcode, Type, Value};
use phinery_scev::{Evolution, Expr};
use rustc_hash::FxHashMap;

use super::accesses::{Accesses, Pattern};
use super::candidate::Candidate;
use super::exits::Search;
use super::paths::{Literal, Paths, Runs};
use super::reason::{Reason, ensure};
use crate::passes::vector::lanes::{Graph, Id, Kind, Scalar, Sources};

/// What an input of the graph stands for.
#[derive(Clone, Copy)]
pub enum Leaf {
    /// By its number among the accesses. Its operand, if it has one, is its mask.
    Load(usize),
    /// A phi of the header that is no counter, by its number among those.
    Carried(usize),
}

/// The access that a node loads, by its number.
pub fn load_of(graph: &Graph, leaves: &[Leaf], id: Id) -> Option<usize> {
    match graph[id].kind {
        Kind::Input(leaf) if let Leaf::Load(access) = leaves[leaf] => Some(access),
        _ => None,
    }
}

/// A number that is `start + n * step` in iteration `n`.
#[derive(Clone, Copy, PartialEq)]
pub struct Ramp<T> {
    pub start: T,
    pub step: T,
}

/// A store of the vector loop.
#[derive(Clone, Copy)]
pub struct Store {
    pub access: usize,
    pub value: Id,
    pub mask: Option<Id>,
}

/// One of the values among which the path chooses.
#[derive(Clone, Copy)]
struct Arm {
    runs: Runs,
    guard: Guard,
    value: Value,
}

#[derive(Clone, Copy)]
enum Guard {
    Block(Block),
    Edge(Edge),
}

pub struct Flattener<'a, 'e, 'f> {
    pub program: Program<'a>,
    pub body: &'a Body,
    pub target: &'a VectorUnit,
    pub evolution: &'a mut Evolution<'e, 'f>,
    pub candidate: &'a Candidate,
    pub paths: &'a Paths,
    pub accesses: &'a Accesses,
    /// The phis of the header that are no counters.
    pub carried: &'a [Inst],
    pub graph: Graph,
    pub leaves: Vec<Leaf>,
    pub ramps: Vec<Ramp<Expr>>,
    pub known: Known,
}

/// What has been translated.
#[derive(Default)]
pub struct Known {
    values: FxHashMap<Value, Id>,
    cases: FxHashMap<(Value, Value), Id>,
    ramps: FxHashMap<Expr, Id>,
    masks: FxHashMap<Runs, Id>,
}

/// The start and the step of a value that moves by an invariant.
pub fn as_ramp(evolution: &mut Evolution<'_, '_>, candidate: &Candidate, value: Value) -> Option<Ramp<Expr>> {
    let id = candidate.shape.id;
    let expr = evolution.of(value)?;
    let exprs = &evolution.exprs;
    let recurrence = exprs.as_recurrence(expr, id).filter(|each| exprs.is_invariant(each.step, id))?;
    exprs.cost(recurrence.start).and(exprs.cost(recurrence.step))?;
    Some(Ramp { start: recurrence.start, step: recurrence.step })
}

impl Flattener<'_, '_, '_> {
    pub fn node(&mut self, value: Value) -> Result<Id, Reason> {
        if let Some(&known) = self.known.values.get(&value) {
            return Ok(known);
        }
        let lane = self.body.ty(value);
        ensure(lane == Type::I1 || self.target.lane_bits(lane).is_some(), Reason::Type)?;
        let id = match self.body.as_inst(value).filter(|_| self.candidate.defines(self.body, value)) {
            Some(inst) => {
                let outer = std::mem::replace(&mut self.graph.origin, inst);
                let id = self.instruction(inst, lane);
                self.graph.origin = outer;
                id?
            }
            None => self.graph.splat(self.body, value),
        };
        self.known.values.insert(value, id);
        Ok(id)
    }

    fn instruction(&mut self, inst: Inst, lane: Type) -> Result<Id, Reason> {
        let body = self.body;
        if let Some(number) = self.carried.iter().position(|&phi| phi == inst) {
            return Ok(self.leaf(Leaf::Carried(number), lane, None, Sources::one(number)));
        }
        if let Some(ramp) = self.ramp(inst.value(), lane) {
            return Ok(ramp);
        }
        let block = body.block_of(inst);
        match body.op(inst) {
            Opcode::Load => {
                let number = self.accesses.all.iter().position(|access| access.inst == inst).expect("it is listed");
                let access = &self.accesses.all[number];
                let mask = if access.needed == Runs::ALWAYS { None } else { self.mask_of(block)? };
                let sources = if access.pattern == Pattern::Uniform { Sources::default() } else { Sources::OTHER };
                Ok(self.leaf(Leaf::Load(number), lane, mask, sources))
            }
            Opcode::Phi if block == self.candidate.shape.header() => Err(Reason::Type),
            Opcode::Phi => {
                let arm = |&edge: &Edge| Arm {
                    runs: self.paths.of_edge(edge),
                    guard: Guard::Edge(edge),
                    value: body.incoming(inst, edge),
                };
                self.choose(body.preds(block).iter().map(arm).collect())
            }
            _ => {
                let Scalar { operation, operands } = Scalar::of(self.program, body, inst).ok_or(Reason::Operation)?;
                let mut operands = operands.iter().map(|&operand| self.node(operand)).collect::<Result<Vec<_>, _>>()?;
                if operation.constraint.is_some()
                    && let Some(mask) = self.mask_of(block)?
                {
                    operands.iter_mut().for_each(|operand| *operand = self.or_harmless(mask, *operand));
                }
                Ok(self.graph.apply_idiom(operation, lane, &operands))
            }
        }
    }

    /// No operation that has lanes raises anything when all its operands are one.
    fn or_harmless(&mut self, mask: Id, operand: Id) -> Id {
        let one = self.graph.one(self.graph[operand].lane);
        self.graph.combine(Opcode::Select, &[mask, operand, one])
    }

    fn leaf(&mut self, leaf: Leaf, lane: Type, mask: Option<Id>, sources: Sources) -> Id {
        self.leaves.push(leaf);
        self.graph.input(self.leaves.len() - 1, lane, mask.as_slice(), sources)
    }

    fn ramp(&mut self, value: Value, lane: Type) -> Option<Id> {
        lane.int_width().filter(|&width| width > 1)?;
        let ramp = as_ramp(self.evolution, self.candidate, value)?;
        let expr = self.evolution.exprs.recurrence(self.candidate.shape.id, ramp.start, ramp.step);
        Some(*self.known.ramps.entry(expr).or_insert_with(|| {
            self.ramps.push(ramp);
            self.graph.ramp(self.ramps.len() - 1, lane, self.evolution.exprs.facts(expr))
        }))
    }

    fn literal(&mut self, (condition, holds): Literal) -> Result<Id, Reason> {
        let mut truth = self.node(condition.subject)?;
        if let Some(case) = condition.case {
            let operands = [truth, self.node(case)?];
            let compare = || self.graph.apply(LaneOp::ICmp(IntPredicate::Eq), Type::I1, &operands);
            truth = *self.known.cases.entry((condition.subject, case)).or_insert_with(compare);
        }
        Ok(if holds { truth } else { self.graph.not(truth) })
    }

    /// The lanes in which a block runs. `None` stands for all.
    fn mask_of(&mut self, block: Block) -> Result<Option<Id>, Reason> {
        let guards = self.body.preds(block).iter().map(|&edge| Guard::Edge(edge));
        self.mask_of_any(self.paths.of_block(block), guards)
    }

    /// The lanes in which one of the guards holds, which together are `runs`.
    fn mask_of_any(&mut self, runs: Runs, guards: impl Iterator<Item = Guard>) -> Result<Option<Id>, Reason> {
        if runs == Runs::ALWAYS || self.known.masks.contains_key(&runs) {
            return Ok(self.known.masks.get(&runs).copied());
        }
        let mut mask = None;
        match self.paths.deciding(runs, Runs::ALWAYS) {
            Some(literal) => mask = Some(self.literal(literal)?),
            None => {
                for guard in guards {
                    let own = self.mask_of_guard(guard)?;
                    mask = Some(mask.map_or(own, |others| self.graph.combine(Opcode::Or, &[others, own])));
                }
            }
        }
        self.known.masks.extend(mask.map(|mask| (runs, mask)));
        Ok(mask)
    }

    fn mask_of_guard(&mut self, guard: Guard) -> Result<Id, Reason> {
        let (block, literals) = match guard {
            Guard::Block(block) => (block, &[][..]),
            Guard::Edge(edge) => (edge.from, self.paths.literals(edge)),
        };
        let mut mask = self.mask_of(block)?;
        for &literal in literals {
            let literal = self.literal(literal)?;
            mask = Some(self.graph.and_then(mask, literal));
        }
        Ok(mask.unwrap_or_else(|| self.graph.int(Type::I1, 1)))
    }

    /// The value of the arm that runs. No two do, and where none does it does not matter.
    fn choose(&mut self, mut arms: Vec<Arm>) -> Result<Id, Reason> {
        if arms.iter().all(|arm| arm.value == arms[0].value) {
            return self.node(arms[0].value);
        }
        let whole = arms.iter().fold(Runs::NEVER, |all, arm| all | arm.runs);
        let decided = arms.iter().enumerate().find_map(|(at, arm)| Some((at, self.paths.deciding(arm.runs, whole)?)));
        let arm = arms.remove(decided.map_or(0, |(position, _)| position));
        let (condition, holds) = match decided {
            Some((_, (condition, holds))) => (self.literal((condition, true))?, holds),
            None => (self.mask_of_guard(arm.guard)?, true),
        };
        let own = self.node(arm.value)?;
        let rest = self.choose(arms)?;
        let operands = if holds { [condition, own, rest] } else { [condition, rest, own] };
        Ok(self.graph.apply_idiom(Opcode::Select.into(), self.graph[own].lane, &operands))
    }

    /// The store that does the work of this access and of those that are merged into it.
    pub fn store(&mut self, number: usize) -> Result<Store, Reason> {
        let body = self.body;
        let all = &self.accesses.all;
        self.graph.origin = all[number].inst;
        let members = all.iter().enumerate().filter(|&(own, each)| own == number || each.merged_into == Some(number));
        let arms: Vec<Arm> = members
            .map(|(_, each)| Arm {
                runs: each.runs,
                guard: Guard::Block(body.block_of(each.inst)),
                value: body[each.inst].stored_value(),
            })
            .collect();
        let mask = self.mask_of_any(all[number].needed, arms.iter().map(|arm| arm.guard))?;
        Ok(Store { access: number, value: self.choose(arms)?, mask })
    }

    /// The lanes that would leave by a search. Those after the first of them may be poison, and are frozen.
    pub fn leaving(&mut self, searches: &[Search]) -> Result<Option<Id>, Reason> {
        let mut all = None;
        for search in searches {
            let condition = self.node(search.condition)?;
            let condition = if search.leaves_if { condition } else { self.graph.not(condition) };
            let runs = self.mask_of(search.block)?;
            let leaves = self.graph.and_then(runs, condition);
            let leaves = self.graph.combine(Opcode::Freeze, &[leaves]);
            all = Some(all.map_or(leaves, |others| self.graph.combine(Opcode::Or, &[others, leaves])));
        }
        Ok(all)
    }
}
