//! Proves an allocation right, after regalloc2's checker.
//!
//! It runs the function on symbols. Each location holds a set of names, all for the bits that are in it. A move copies
//! the set, a definition takes its name from every other location, and where paths meet only what all agree on is left.
//! Once that is stable, every use must find its name in its location.

use std::collections::{BTreeMap, BTreeSet};

use crate::function::Operand;
use crate::{Allocation, Constraint, Edit, Function, Home, Location, Machine, Role, Var};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
enum Name {
    Value(u32),
    Register(u8),
    /// Whatever this operand's location held before an edge that passes it nothing.
    Leftover(u32),
    Constant(u32),
}

#[derive(Clone, Default, PartialEq)]
struct State(BTreeSet<(Location, Name)>);

impl State {
    fn names(&self, location: Location) -> Vec<Name> {
        if let Location::Constant(constant) = location {
            return vec![Name::Constant(constant)];
        }
        self.0.range((location, Name::Value(0))..=(location, Name::Constant(u32::MAX))).map(|&(_, name)| name).collect()
    }

    fn set(&mut self, location: Location, names: &[Name]) {
        for old in self.names(location) {
            self.0.remove(&(location, old));
        }
        self.0.extend(names.iter().map(|&name| (location, name)));
    }

    fn apply(&mut self, edit: Edit) {
        match edit {
            Edit::Move { from, to, .. } => self.set(to, &self.names(from)),
            Edit::Swap(first, second) => {
                let [first, second] = [first, second].map(Location::Register);
                let [in_first, in_second] = [first, second].map(|location| self.names(location));
                self.set(first, &in_second);
                self.set(second, &in_first);
            }
        }
    }

    /// Gives what has the first name of a pair the second as well, for all pairs at once.
    fn rename(&mut self, pairs: &[(Name, Name)]) {
        let mut added = Vec::new();
        for &(source, name) in pairs {
            added.extend(self.0.iter().filter(|held| held.1 == source).map(|held| (held.0, name)));
        }
        self.0.retain(|&(_, name)| match name {
            Name::Constant(_) => true,
            Name::Leftover(_) => false,
            _ => pairs.iter().all(|pair| pair.1 != name),
        });
        self.0.extend(added);
    }
}

struct Checker<'a> {
    function: &'a Function,
    machine: &'a Machine,
    allocation: &'a Allocation,
}

/// Says what is wrong with the allocation, if anything is.
pub fn check(function: &Function, machine: &Machine, allocation: &Allocation) -> Result<(), String> {
    let checker = Checker { function, machine, allocation };
    (0..function.insts.len() as u32).try_for_each(|inst| checker.check_constraints(inst))?;
    // The sets only shrink, so a use that fails on the way would fail at the end too.
    let mut entries = BTreeMap::from([(0, State::default())]);
    let mut pending = BTreeSet::from([0]);
    while let Some(block) = pending.pop_first() {
        let mut state = entries[&block].clone();
        checker.run_block(block, &mut state)?;
        for index in function.block(block).out_edges.clone() {
            let target = function.edges[index as usize].to;
            let mut arriving = state.clone();
            checker.run_edge(index, &mut arriving)?;
            if let Some(known) = entries.get(&target) {
                arriving.0.retain(|held| known.0.contains(held));
            }
            if entries.get(&target) != Some(&arriving) {
                entries.insert(target, arriving);
                pending.insert(target);
            }
        }
    }
    Ok(())
}

fn edits_at(edits: &[(u32, Edit)], key: u32) -> impl Iterator<Item = Edit> {
    edits[edits.partition_point(|edit| edit.0 < key)..].iter().take_while(move |edit| edit.0 == key).map(|edit| edit.1)
}

impl Checker<'_> {
    fn name(&self, var: Var) -> Option<Name> {
        match var {
            Var::Value(value) => Some(match self.function.values[value as usize].home {
                Home::Slot => Name::Value(value),
                Home::Constant(constant) | Home::InMemory(constant) => Name::Constant(constant),
            }),
            Var::Register(index) => Some(Name::Register(index)),
            Var::Constant(constant) => Some(Name::Constant(constant)),
            Var::Undefined => None,
        }
    }

    fn located(&self, inst: u32) -> impl Iterator<Item = (&Operand, Location)> + Clone {
        let operands = self.function.operands_of(inst);
        self.function.operands[operands.clone()].iter().zip(self.allocation.locations[operands].iter().copied())
    }

    fn check_constraints(&self, inst: u32) -> Result<(), String> {
        let forbidden = self.function.block(self.function.block_at(2 * inst)).forbidden;
        let mut folded = Vec::new();
        let mut previous = Location::Nowhere;
        for (operand, location) in self.located(inst) {
            let Var::Value(value) = operand.var else { continue };
            let data = &self.function.values[value as usize];
            let is_in_memory =
                matches!((location, data.home), (Location::Slot(_), _) | (Location::Constant(_), Home::InMemory(_)));
            let is_met = match (operand.constraint, location) {
                (Constraint::Memory, _) => is_in_memory,
                (_, Location::Register(index)) => {
                    index / 16 == data.class as u8 && (self.machine.allocatable & !forbidden) >> index & 1 != 0
                }
                (Constraint::Foldable(_), _) => is_in_memory,
                (Constraint::InPlace(_), _) => is_in_memory && location == previous,
                (constraint, _) => constraint == Constraint::Anywhere,
            };
            match operand.constraint {
                Constraint::InPlace(_) if is_in_memory && folded == [location] => {}
                Constraint::Foldable(_) | Constraint::InPlace(_) if is_in_memory => folded.push(location),
                _ => {}
            }
            if !is_met || folded.len() > 1 {
                return Err(format!("instruction {inst} cannot have {operand:?} in {location:?}"));
            }
            previous = location;
        }
        Ok(())
    }

    fn expect(&self, state: &State, inst: u32, operand: &Operand, location: Location) -> Result<(), String> {
        match self.name(operand.var) {
            Some(name) if !state.names(location).contains(&name) => {
                Err(format!("at instruction {inst}, {location:?} holds {:?} and not {name:?}", state.names(location)))
            }
            _ => Ok(()),
        }
    }

    fn run_block(&self, block: u32, state: &mut State) -> Result<(), String> {
        let data = self.function.block(block);
        let first_edge = data.out_edges.clone().next().map(|index| &self.function.edges[index as usize]);
        // What a block reads from a named register without writing it first was put there from outside.
        let mut written = 0_u32;
        for (operand, location) in data.insts.clone().flat_map(|inst| self.located(inst)) {
            if let Var::Register(index) = operand.var {
                if written >> index & 1 == 0 && !operand.role.is_def() {
                    state.0.retain(|held| held.1 != Name::Register(index));
                    state.set(location, &[Name::Register(index)]);
                }
                written |= 1 << index;
            }
        }
        for inst in data.insts.start + 1..data.insts.end {
            edits_at(&self.allocation.before_insts, inst).for_each(|edit| state.apply(edit));
            let operands = self.function.operands_of(inst);
            if self.function.insts[inst as usize].is_moves {
                self.run_copies(inst, operands.step_by(2).map(|source| (source, source + 1)), state)?;
            } else {
                // A terminator's own operands are followed by the arguments of its edges.
                let own = first_edge.map_or(usize::MAX, |edge| edge.first_argument as usize - operands.start);
                self.run_inst(inst, self.located(inst).take(own), state)?;
            }
        }
        Ok(())
    }

    fn run_inst<'a>(
        &self,
        inst: u32,
        operands: impl Iterator<Item = (&'a Operand, Location)> + Clone,
        state: &mut State,
    ) -> Result<(), String> {
        for role in [Role::EarlyDef, Role::Use, Role::Def, Role::LateUse] {
            if role == Role::Def {
                let clobbers = self.function.insts[inst as usize].clobbers;
                state.0.retain(|held| held.0.as_set() & clobbers == 0);
            }
            for (operand, location) in operands.clone().filter(|(operand, _)| operand.role == role) {
                match self.name(operand.var).filter(|_| role.is_def()) {
                    Some(name) => {
                        state.0.retain(|held| held.1 != name);
                        state.set(location, &[name]);
                    }
                    None => self.expect(state, inst, operand, location)?,
                }
            }
        }
        Ok(())
    }

    fn run_edge(&self, index: u32, state: &mut State) -> Result<(), String> {
        let edge = &self.function.edges[index as usize];
        let is_undefined = |&(source, _): &(usize, usize)| self.function.operands[source].var == Var::Undefined;
        for (_, parameter) in self.function.passings(edge).filter(is_undefined) {
            state.0.insert((self.allocation.locations[parameter], Name::Leftover(parameter as u32)));
        }
        edits_at(&self.allocation.on_edges, index).for_each(|edit| state.apply(edit));
        self.run_copies(self.function.block(edge.to).insts.start, self.function.passings(edge), state)
    }

    /// The edits have run, so each destination must hold its source.
    fn run_copies(
        &self,
        inst: u32,
        copies: impl Iterator<Item = (usize, usize)>,
        state: &mut State,
    ) -> Result<(), String> {
        let operands = &self.function.operands;
        let mut pairs = Vec::new();
        for (source, destination) in copies {
            let location = self.allocation.locations[destination];
            self.expect(state, inst, &operands[source], location)?;
            let leftover = Name::Leftover(destination as u32);
            if operands[source].var == Var::Undefined && !state.names(location).contains(&leftover) {
                state.0.retain(|held| held.1 != leftover);
                state.0.insert((location, leftover));
            }
            pairs.extend(
                self.name(operands[destination].var)
                    .map(|name| (self.name(operands[source].var).unwrap_or(leftover), name)),
            );
        }
        state.rename(&pairs);
        Ok(())
    }
}
