//! The order in which the vector loop does its work.
//!
//! Stores keep the program's order, and each comes after the loads that the program makes before it. A load moves up only
//! where it must: for a search, for a recurrence, or with its group. `dependences` then checks the order as it has come out.

use super::accesses::{Accesses, Pattern};
use super::carried::Carried;
use super::flatten::{Leaf, Store, load_of};
use super::reason::{Reason, ensure};
use crate::passes::vector::lanes::{Graph, Id, Kind};

#[derive(Clone, Copy)]
pub enum Step {
    Node(Id),
    /// By its number among the stores. For a group it is the last member, and stands for them all.
    Store(usize),
}

impl Step {
    pub fn node(self) -> Option<Id> {
        if let Self::Node(id) = self { Some(id) } else { None }
    }
}

pub struct Schedule {
    /// What is the same in all iterations, and is computed before the loop.
    pub uniform: Vec<Id>,
    /// What tells whether a lane leaves by a search. It has no effect.
    pub search: Vec<Step>,
    pub work: Vec<Step>,
    /// By access: its turn, if it is made at all. Accesses that are made as one share a turn.
    pub turns: Vec<Option<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unseen,
    Open,
    Done,
}

pub struct Scheduler<'a> {
    graph: &'a Graph,
    leaves: &'a [Leaf],
    accesses: &'a Accesses,
    carried: &'a Carried,
    marks: Vec<Mark>,
    schedule: Schedule,
    turn: usize,
}

impl Schedule {
    pub fn nodes(&self) -> impl Iterator<Item = Id> + Clone {
        self.search.iter().chain(&self.work).copied().filter_map(Step::node)
    }
}

impl<'a> Scheduler<'a> {
    pub fn new(graph: &'a Graph, leaves: &'a [Leaf], accesses: &'a Accesses, carried: &'a Carried) -> Self {
        let schedule = Schedule {
            uniform: Vec::new(),
            search: Vec::new(),
            work: Vec::new(),
            turns: vec![None; accesses.all.len()],
        };
        Self { graph, leaves, accesses, carried, marks: vec![Mark::Unseen; graph.bound()], schedule, turn: 0 }
    }

    /// `roots` are what must be computed besides the stores and the mask of the lanes that are `leaving`.
    pub fn run(mut self, leaving: Option<Id>, stores: &[Store], roots: &[Id]) -> Result<Schedule, Reason> {
        leaving.into_iter().try_for_each(|mask| self.visit(mask))?;
        self.schedule.search = std::mem::take(&mut self.schedule.work);

        let stored = stores.iter().flat_map(|store| store.mask.into_iter().chain([store.value]));
        let mut seen = Vec::new();
        let mut needed = Vec::new();
        stored.chain(roots.iter().copied()).for_each(|root| self.graph.collect(root, &mut seen, &mut needed));
        let mut loads: Vec<(usize, Id)> =
            needed.iter().filter_map(|&id| Some((load_of(self.graph, self.leaves, id)?, id))).collect();
        loads.sort();

        for (number, store) in stores.iter().enumerate() {
            store.mask.into_iter().chain([store.value]).try_for_each(|operand| self.visit(operand))?;
            let own = &self.accesses.all[store.access];
            if stores[number + 1..].iter().any(|later| self.accesses.all[later.access].is_in_group_of(own)) {
                continue;
            }
            loads.iter().take_while(|load| load.0 < store.access).try_for_each(|load| self.visit(load.1))?;
            self.schedule.work.push(Step::Store(number));
            self.take_turn(store.access);
        }
        roots.iter().try_for_each(|&root| self.visit(root))?;
        for (number, access) in self.accesses.all.iter().enumerate() {
            if access.is_store && access.pattern == Pattern::Uniform {
                self.take_turn(number);
            }
        }
        Ok(self.schedule)
    }

    fn visit(&mut self, id: Id) -> Result<(), Reason> {
        // Recurrences that feed each other in a circle are a true dependence.
        ensure(self.marks[id.index()] != Mark::Open, Reason::Carried)?;
        if self.marks[id.index()] == Mark::Done {
            return Ok(());
        }
        self.marks[id.index()] = Mark::Open;
        let node = &self.graph[id];
        node.operands.iter().try_for_each(|&operand| self.visit(operand))?;
        if let Kind::Input(leaf) = node.kind {
            match self.leaves[leaf] {
                Leaf::Load(access) => self.take_turn(access),
                Leaf::Carried(number) => {
                    let recurrence = self.carried.recurrences.iter().find(|each| each.number == number);
                    recurrence.into_iter().try_for_each(|recurrence| self.visit(recurrence.next))?;
                }
            }
        }
        self.marks[id.index()] = Mark::Done;
        if node.is_uniform() {
            self.schedule.uniform.push(id);
        } else {
            self.schedule.work.push(Step::Node(id));
        }
        Ok(())
    }

    fn take_turn(&mut self, number: usize) {
        let all = &self.accesses.all;
        if self.schedule.turns[number].is_some() {
            return;
        }
        self.turn += 1;
        let turn = if all[number].pattern == Pattern::Uniform && !all[number].is_store { 0 } else { self.turn };
        for (other, access) in all.iter().enumerate() {
            let doer = access.merged_into.unwrap_or(other);
            if doer == number || all[doer].is_in_group_of(&all[number]) {
                self.schedule.turns[other] = Some(turn);
            }
        }
    }
}
