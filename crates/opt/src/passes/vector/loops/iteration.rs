//! All that is known of one iteration of a loop, whatever the number of lanes will be.

use std::cell::LazyCell;

use phinery_analysis::{Dominators, Program, SparseUsers, VectorUnit};
use phinery_ir::{Align, Body, Constrained, Edge, Inst, Opcode, Value};
use phinery_scev::{Evolution, Expr};

use super::accesses::{Access, Accesses, Pattern};
use super::candidate::Candidate;
use super::carried::Carried;
use super::exits::{Exits, Search};
use super::flatten::{Flattener, Known, Leaf, Ramp, Store, as_ramp, load_of};
use super::outputs::{Output, outputs};
use super::paths::{Paths, Runs};
use super::readable::Readable;
use super::reason::{Reason, ensure};
use super::reductions::{Term, Variable};
use super::schedule::{Schedule, Scheduler, Step};
use crate::owners::memory::Memory;
use crate::passes::vector::lanes::{Graph, Id, Narrower, Sources};

/// A way past the scalar loop needs a phi for each value that is used after it, which a short run pays for too. With
/// more such values besides the variables, the scalar loop always runs the last iteration.
const MAX_OTHER_OUTPUTS: usize = 3;

/// The function around a loop.
pub struct Scene<'a> {
    pub program: Program<'a>,
    pub body: &'a Body,
    pub dominators: &'a Dominators,
    pub memory: &'a Memory<'a>,
    pub target: &'a VectorUnit,
    /// The uses of each loop's values after it.
    pub users: LazyCell<SparseUsers, &'a dyn Fn() -> SparseUsers>,
}

pub struct Iteration {
    pub exits: Exits,
    pub paths: Paths,
    pub accesses: Accesses,
    /// The phis of the header that move by an invariant, each with its step.
    pub counters: Vec<(Inst, Expr)>,
    /// The other phis.
    pub variables: Vec<Inst>,
    pub graph: Graph,
    pub leaves: Vec<Leaf>,
    pub ramps: Vec<Ramp<Expr>>,
    pub carried: Carried,
    pub stores: Vec<Store>,
    /// Each store to one address, with the variable whose value it leaves there.
    pub last_stores: Vec<(usize, usize)>,
    /// The lanes that leave by a search.
    pub leaving: Option<Id>,
    /// The values that are used after the loop's end.
    pub outputs: Vec<(Inst, Output)>,
    pub schedule: Schedule,
    /// The first iteration's search must be made by itself, before any load of a whole vector.
    pub needs_probe: bool,
}

impl Iteration {
    pub fn of(scene: &Scene<'_>, evolution: &mut Evolution<'_, '_>, candidate: &Candidate) -> Result<Self, Reason> {
        let Scene { program, body, target, .. } = *scene;
        let paths = Paths::of(body, candidate)?;
        ensure_regular(body, evolution, candidate)?;
        let mut exits = Exits::of(body, scene.dominators, evolution, candidate)?;
        let mut accesses = Accesses::of(body, target, evolution, candidate, &paths, &mut exits)?;
        let ends_in_gap = accesses.interleave(scene.memory, exits.searches.is_empty());
        unmask_readable_loads(scene, evolution, candidate, &mut accesses, &mut exits)?;

        let (counters, variables) = header_phis(body, evolution, candidate);
        ensure(variables.len() < Sources::MAX, Reason::TooLarge)?;
        let last_stores = last_stores(body, candidate, &accesses, &exits, &variables)?;

        let mut flattener = Flattener {
            program,
            body,
            target,
            evolution,
            candidate,
            paths: &paths,
            accesses: &accesses,
            carried: &variables,
            graph: Graph::new(body.terminator(candidate.back.from)),
            leaves: Vec::new(),
            ramps: Vec::new(),
            known: Known::default(),
        };
        let mut carried = carried_values(&mut flattener)?;
        let mut leaving = flattener.leaving(&exits.searches)?;
        let mut stores = moving_stores(&mut flattener)?;
        let mut signalling = signalling_operations(&mut flattener, &carried)?;
        // The loop's own count may be too hard to expand, though the count of an earlier exit is not.
        let end = exits.end.filter(|end| !ends_in_gap && flattener.evolution.exprs.cost(end.trips).is_some());
        let found = end.and_then(|end| outputs(&mut flattener, scene.dominators, &scene.users, end, carried.partial));
        let found = found.filter(|outputs| outputs.len() <= variables.len() + MAX_OTHER_OUTPUTS);
        if ends_in_gap || exits.end.is_some() && found.is_none() {
            exits.spare_last(&mut flattener.evolution.exprs);
        }
        let mut outputs = found.unwrap_or_default();
        let Flattener { mut graph, leaves, ramps, .. } = flattener;

        let mut narrower = Narrower::default();
        carried.narrow(&mut graph, &mut narrower);
        let stored = stores.iter_mut().flat_map(|store| store.mask.iter_mut().chain([&mut store.value]));
        let last_lanes = outputs.iter_mut().filter_map(|(_, output)| output.node_mut());
        for root in stored.chain(last_lanes).chain(&mut signalling).chain(&mut leaving) {
            ensure(!graph[*root].sources.meet(carried.partial), Reason::Carried)?;
            *root = narrower.whole(&mut graph, *root);
        }
        let mut roots = signalling;
        roots.extend(carried.roots(&graph));
        roots.extend(outputs.iter_mut().filter_map(|(_, output)| output.node_mut().copied()));
        let schedule = Scheduler::new(&graph, &leaves, &accesses, &carried).run(leaving, &stores, &roots)?;

        let mut iteration = Self {
            exits,
            paths,
            accesses,
            counters,
            variables,
            graph,
            leaves,
            ramps,
            carried,
            stores,
            last_stores,
            leaving,
            outputs,
            schedule,
            needs_probe: false,
        };
        iteration.justify_search(scene, evolution, candidate)?;
        Ok(iteration)
    }

    /// The access that a node loads, by its number.
    pub fn load_of(&self, id: Id) -> Option<usize> {
        load_of(&self.graph, &self.leaves, id)
    }

    /// Is the first lane to be the last iteration? That saves reversing every vector of a loop that walks down.
    pub fn is_descending(&self) -> bool {
        let Carried { recurrences, reductions, selections, .. } = &self.carried;
        let mut moving = self.accesses.all.iter().filter(|access| access.pattern != Pattern::Uniform).peekable();
        moving.peek().is_some()
            && moving.all(|access| self.accesses.step_of(access) == -access.size)
            && recurrences.is_empty()
            && selections.is_empty()
            && !reductions.iter().any(|reduction| matches!(reduction.term, Term::Ordered(_)))
    }

    /// A search computes lanes that the program may never reach, and uniform loads are made ahead of it too.
    fn justify_search(
        &mut self,
        scene: &Scene<'_>,
        evolution: &mut Evolution<'_, '_>,
        candidate: &Candidate,
    ) -> Result<(), Reason> {
        if self.leaving.is_none() {
            return Ok(());
        }
        let searched = self.schedule.search.iter().copied().filter_map(Step::node);
        let ahead: Vec<Id> = searched.chain(self.schedule.uniform.iter().copied()).collect();
        ensure(!ahead.iter().any(|&id| self.graph[id].is_constrained()), Reason::SearchSignals)?;
        let loads: Vec<usize> = ahead.iter().filter_map(|&id| self.load_of(id)).collect();
        for number in 0..self.accesses.all.len() {
            let load = &self.accesses.all[number];
            if !loads.iter().any(|&own| own == number || self.accesses.all[own].is_in_group_of(load)) {
                continue;
            }
            let readable = Readable { body: scene.body, memory: scene.memory, candidate, accesses: &self.accesses };
            if !readable.within_object(evolution, &mut self.exits, load) {
                let block = scene.body.block_of(load.inst);
                let follows_load = |search: Search| scene.dominators.block_dominates(scene.body, block, search.block);
                let is_first_made = matches!(self.exits.searches[..], [only] if follows_load(only))
                    && load.runs == Runs::ALWAYS
                    && load.pattern == Pattern::Consecutive;
                ensure(is_first_made, Reason::MayBeUnreadable)?;
                readable.within_slice(evolution, &mut self.exits, load).ok_or(Reason::MayBeUnreadable)?;
                self.needs_probe = true;
            }
            // The alignment is promised only of the addresses that the program loads from.
            self.accesses.all[number].align = Align::ONE;
        }
        Ok(())
    }
}

/// Counting a loop takes longer than all the rest, so this first looks for an address that moves irregularly.
fn ensure_regular(body: &Body, evolution: &mut Evolution<'_, '_>, candidate: &Candidate) -> Result<(), Reason> {
    let id = candidate.shape.id;
    let any_trips = evolution.exprs.constant(64, 1);
    let mut is_regular = |pointer: Value| {
        !candidate.defines(body, pointer)
            || evolution.of(pointer).is_some_and(|address| evolution.exprs.as_affine(address, id, any_trips).is_some())
    };
    let mut accesses = candidate.shape.insts(body).filter(|&inst| body.op(inst).is_access());
    ensure(accesses.all(|access| is_regular(body[access].address())), Reason::IrregularAddress)
}

/// The header's counters, each with its step, and its other phis.
fn header_phis(
    body: &Body,
    evolution: &mut Evolution<'_, '_>,
    candidate: &Candidate,
) -> (Vec<(Inst, Expr)>, Vec<Inst>) {
    let mut counters = Vec::new();
    let mut variables = Vec::new();
    for phi in body.phis(candidate.shape.header()) {
        // The scalar loop resumes with a pointer that is derived from its first value.
        let initial = body.incoming(phi, candidate.shape.entry());
        let keeps_object =
            !body.ty(phi).is_pointer() || evolution.base_outside(phi.value(), candidate.shape.id) == Some(initial);
        match as_ramp(evolution, candidate, phi.value()).filter(|_| keeps_object) {
            Some(ramp) => counters.push((phi, ramp.step)),
            None => variables.push(phi),
        }
    }
    (counters, variables)
}

/// A load that may not run needs no mask if it stays within its object. Only a consecutive access can have one.
fn unmask_readable_loads(
    scene: &Scene<'_>,
    evolution: &mut Evolution<'_, '_>,
    candidate: &Candidate,
    accesses: &mut Accesses,
    exits: &mut Exits,
) -> Result<(), Reason> {
    for number in 0..accesses.all.len() {
        let access = &accesses.all[number];
        if access.needed == Runs::ALWAYS || access.merged_into.is_some() {
            continue;
        }
        let readable = Readable { body: scene.body, memory: scene.memory, candidate, accesses };
        if !access.is_store && readable.within_object(evolution, exits, access) {
            accesses.all[number].needed = Runs::ALWAYS;
            accesses.all[number].align = Align::ONE;
        } else {
            ensure(access.pattern == Pattern::Consecutive, Reason::ConditionalStride)?;
        }
    }
    Ok(())
}

/// A store to one address that every iteration makes can wait for the last, if nothing else accesses that address.
fn last_stores(
    body: &Body,
    candidate: &Candidate,
    accesses: &Accesses,
    exits: &Exits,
    variables: &[Inst],
) -> Result<Vec<(usize, usize)>, Reason> {
    let variable_of = |store: &Access| {
        let phi = candidate.phi_taking(body, body[store.inst].stored_value())?;
        variables
            .iter()
            .position(|&each| each == phi)
            .filter(|_| store.runs == Runs::ALWAYS && exits.searches.is_empty())
    };
    let fixed = accesses.all.iter().enumerate().filter(|(_, each)| each.is_store && each.pattern == Pattern::Uniform);
    fixed.map(|(number, store)| Ok((number, variable_of(store).ok_or(Reason::FixedStore)?))).collect()
}

/// The stores that each round makes.
fn moving_stores(flattener: &mut Flattener<'_, '_, '_>) -> Result<Vec<Store>, Reason> {
    let accesses = flattener.accesses;
    let is_made = |store: &Access| store.is_store && store.merged_into.is_none() && store.pattern != Pattern::Uniform;
    let stores = accesses.all.iter().enumerate().filter(|(_, each)| is_made(each));
    stores.map(|(number, _)| flattener.store(number)).collect()
}

fn carried_values(flattener: &mut Flattener<'_, '_, '_>) -> Result<Carried, Reason> {
    let body = flattener.body;
    let candidate = flattener.candidate;
    let mut variables = Vec::new();
    for (number, &phi) in flattener.carried.iter().enumerate() {
        let mut along = |edge: Edge| flattener.node(body.incoming(phi, edge));
        let initial = along(candidate.shape.entry())?;
        let next = along(candidate.back)?;
        variables.push(Variable { number, current: flattener.node(phi.value())?, next, initial });
    }
    Carried::of(&mut flattener.graph, flattener.target, &variables, candidate.is_forced())
}

/// The operations that must run for their exceptions, even if nothing uses them.
fn signalling_operations(flattener: &mut Flattener<'_, '_, '_>, carried: &Carried) -> Result<Vec<Id>, Reason> {
    let body = flattener.body;
    let module = flattener.program.module;
    let is_strict = |&inst: &Inst| {
        body.op(inst) == Opcode::Call
            && Constrained::of(module, body, inst).is_some_and(|each| each.constraint.is_strict())
    };
    let mut nodes = Vec::new();
    for inst in flattener.candidate.shape.insts(body).filter(is_strict) {
        let node = flattener.node(inst.value())?;
        if !carried.reductions.iter().any(|reduction| reduction.replaced == node) {
            nodes.push(node);
        }
    }
    Ok(nodes)
}
