//! The values that one iteration hands to the next, other than counters.
//!
//! Each is recognized in the flattened graph, where branches have become selects, so its spelling matters little.

use phinery_analysis::{LaneOp, VectorUnit};
use phinery_ir::{Flags, FloatPredicate, IntPredicate, Intrinsic, Opcode, Type};

use super::reason::{Reason, ensure};
use super::reductions::{Reduction, Variable, is_float_chain};
use crate::passes::vector::lanes::{Graph, Id, Kind, Narrower, Sources};

/// A variable that holds what the iteration before has computed.
pub struct Recurrence {
    pub number: usize,
    pub next: Id,
}

/// The least or the greatest value so far. Each lane keeps its own.
#[derive(Clone, Copy)]
pub struct Key {
    pub number: usize,
    pub next: Id,
    /// What holds of a new value against the key when it takes the key's place.
    pub order: LaneOp,
}

/// Variables that are assigned together, in the iterations in which a condition holds: the last match, or the index of a
/// minimum. Each lane notes when it last assigned them, and those notes tell in the end whose values count.
pub struct Selection {
    pub condition: Id,
    /// If there is one, the condition compares a new value with it.
    pub key: Option<Key>,
    /// Each variable, with what is assigned to it.
    pub assignments: Vec<(usize, Id)>,
}

#[derive(Default)]
pub struct Carried {
    pub recurrences: Vec<Recurrence>,
    pub reductions: Vec<Reduction>,
    pub selections: Vec<Selection>,
    /// The variables whose lanes hold partial results, which nothing else may use.
    pub partial: Sources,
}

impl Carried {
    /// With `may_reorder`, floats are combined in any order, whatever their flags say.
    pub fn of(
        graph: &mut Graph,
        target: &VectorUnit,
        variables: &[Variable],
        may_reorder: bool,
    ) -> Result<Self, Reason> {
        let mut carried = Self::default();
        let (cyclic, lagging): (Vec<Variable>, Vec<Variable>) =
            variables.iter().partition(|each| each.feeds(graph, each.next));
        carried.recurrences = lagging.iter().map(|each| Recurrence { number: each.number, next: each.next }).collect();
        carried.partial = cyclic.iter().fold(Sources::default(), |all, each| all.with(Sources::one(each.number)));
        let mut others = Vec::new();
        for variable in &cyclic {
            graph.origin = graph[variable.next].origin;
            match assignment(graph, variable, variable.next) {
                Some((condition, value)) if !variable.feeds(graph, condition) => {
                    ensure(!graph[value].sources.meet(carried.partial), Reason::Carried)?;
                    carried.selection_by(graph, condition, &cyclic)?.assignments.push((variable.number, value));
                }
                _ => others.push(variable),
            }
        }
        for variable in others {
            if carried.selections.iter().any(|each| each.key.is_some_and(|key| key.number == variable.number)) {
                continue;
            }
            graph.origin = graph[variable.next].origin;
            if let Some(reduction) = Reduction::of(graph, target, variable, may_reorder) {
                carried.reductions.push(reduction);
            } else if let Some((condition, _)) = assignment(graph, variable, variable.next) {
                // A minimum of floats must find the first of two zeros.
                let key = carried.selection_by(graph, condition, &cyclic)?.key;
                ensure(key.is_some_and(|key| key.number == variable.number), Reason::Carried)?;
            } else {
                return Err(if is_float_chain(graph, variable) { Reason::FloatOrder } else { Reason::Carried });
            }
        }
        let mut terms = carried.reductions.iter().flat_map(|reduction| reduction.term.nodes());
        ensure(terms.all(|term| !graph[term].sources.meet(carried.partial)), Reason::Carried)?;
        ensure(lagging.iter().all(|each| !graph[each.next].sources.meet(carried.partial)), Reason::Carried)?;
        Ok(carried)
    }

    fn selection_by(
        &mut self,
        graph: &mut Graph,
        condition: Id,
        cyclic: &[Variable],
    ) -> Result<&mut Selection, Reason> {
        let key = match cyclic.iter().find(|each| each.feeds(graph, condition)) {
            Some(variable) => Some(key_of(graph, variable, condition, self.partial).ok_or(Reason::Carried)?),
            None => None,
        };
        let is_same = |known: &Selection| match (known.key, key) {
            (Some(known), Some(key)) => known.number == key.number && known.order == key.order,
            _ => known.condition == condition,
        };
        let position = self.selections.iter().position(is_same).unwrap_or(self.selections.len());
        if position == self.selections.len() {
            let is_taken =
                |known: &Selection| known.key.zip(key).is_some_and(|(known, key)| known.number == key.number);
            ensure(!self.selections.iter().any(is_taken), Reason::Carried)?;
            self.selections.push(Selection { condition, key, assignments: Vec::new() });
        }
        Ok(&mut self.selections[position])
    }

    pub fn narrow(&mut self, graph: &mut Graph, narrower: &mut Narrower) {
        self.reductions.iter_mut().for_each(|reduction| reduction.narrow(graph, narrower));
        let mut narrow = |id: &mut Id| *id = narrower.whole(graph, *id);
        self.recurrences.iter_mut().for_each(|recurrence| narrow(&mut recurrence.next));
        for selection in &mut self.selections {
            narrow(&mut selection.condition);
            selection.key.iter_mut().for_each(|key| narrow(&mut key.next));
            selection.assignments.iter_mut().for_each(|(_, value)| narrow(value));
        }
    }

    /// The nodes that every iteration must compute for these variables.
    pub fn roots(&self, graph: &Graph) -> Vec<Id> {
        let mut roots: Vec<Id> = self.recurrences.iter().map(|recurrence| recurrence.next).collect();
        roots.extend(self.reductions.iter().flat_map(|reduction| reduction.term.nodes()));
        for selection in &self.selections {
            roots.push(selection.condition);
            roots.extend(selection.key.map(|key| key.next));
            roots.extend(selection.assignments.iter().map(|each| each.1).filter(|&value| needs_lanes(graph, value)));
        }
        roots
    }
}

impl Selection {
    /// Does it matter which iteration assigned last, or only whether one did?
    pub fn needs_position(&self, graph: &Graph) -> bool {
        self.key.is_some()
            || self
                .assignments
                .iter()
                .any(|each| !matches!(graph[each.1].kind, Kind::Int(_) | Kind::Float(_) | Kind::Splat(_)))
    }

    /// The type in which lanes note their iterations.
    pub fn note_type(&self, graph: &Graph) -> Type {
        let bits = graph[self.condition].bits;
        Type::int(if self.needs_position(graph) { bits.max(32) } else { bits })
    }
}

/// An assigned value needs no lanes if the iteration alone tells what it is.
pub fn needs_lanes(graph: &Graph, value: Id) -> bool {
    !matches!(graph[value].kind, Kind::Int(_) | Kind::Float(_) | Kind::Splat(_) | Kind::Ramp(_))
}

/// Reads `next` as `condition ? value : variable`, where the value does not depend on the variable.
fn assignment(graph: &mut Graph, variable: &Variable, next: Id) -> Option<(Id, Id)> {
    let [condition, if_true, if_false] = graph.operands_of(next, Opcode::Select)?;
    let (condition, assigned) = match variable.current {
        current if if_false == current => (condition, if_true),
        current if if_true == current => (graph.not(condition), if_false),
        _ => return None,
    };
    if !variable.feeds(graph, assigned) {
        return Some((condition, assigned));
    }
    let (inner, value) = assignment(graph, variable, assigned)?;
    Some((graph.and_then(Some(condition), inner), value))
}

/// The condition as a comparison of a new value with the variable: the value, and their order.
fn comparison(graph: &Graph, variable: &Variable, condition: Id) -> Option<(Id, LaneOp)> {
    let negated = graph.negated(condition);
    let test = &graph[negated.unwrap_or(condition)];
    let (value, is_swapped) = match test.operands[..] {
        _ if test.is_constrained() => return None,
        [value, key] if key == variable.current => (value, false),
        [key, value] if key == variable.current => (value, true),
        _ => return None,
    };
    let Kind::Apply(operation) = test.kind else { return None };
    let order = match operation.op {
        LaneOp::ICmp(predicate) if !predicate.is_equality() => {
            let predicate = if is_swapped { predicate.swapped() } else { predicate };
            LaneOp::ICmp(if negated.is_some() { predicate.inverse() } else { predicate })
        }
        LaneOp::FCmp(predicate) => {
            use FloatPredicate::*;
            let predicate = if is_swapped { predicate.swapped() } else { predicate };
            // A NaN must never become the key: the lanes would then disagree about all that follows.
            let has_no_nan = operation.flags.contains(Flags::NNAN);
            LaneOp::FCmp(match if negated.is_some() { predicate.inverse() } else { predicate } {
                ordered @ (Olt | Ole | Ogt | Oge) => ordered,
                Ult if has_no_nan => Olt,
                Ule if has_no_nan => Ole,
                Ugt if has_no_nan => Ogt,
                Uge if has_no_nan => Oge,
                _ => return None,
            })
        }
        _ => return None,
    };
    Some((value, order))
}

/// The variable as a key, if it takes the value that `condition` compares with it whenever that holds.
fn key_of(graph: &mut Graph, variable: &Variable, condition: Id, partial: Sources) -> Option<Key> {
    let (value, order) = comparison(graph, variable, condition).filter(|each| !graph[each.0].sources.meet(partial))?;
    let follows = match (graph[variable.next].op()?, order) {
        (LaneOp::Call(extreme), LaneOp::ICmp(predicate)) => {
            let operands = &graph[variable.next].operands[..];
            extreme == extreme_of(predicate)
                && (operands == [value, variable.current] || operands == [variable.current, value])
        }
        _ => {
            let (own, assigned) = assignment(graph, variable, variable.next)?;
            assigned == value && comparison(graph, variable, own) == Some((value, order))
        }
    };
    // A lane may choose a value that the loop passes over, so a select's flags do not hold for it.
    let next = match graph.operands_of::<3>(variable.next, Opcode::Select) {
        Some(operands) => graph.combine(Opcode::Select, &operands),
        None => variable.next,
    };
    follows.then_some(Key { number: variable.number, next, order })
}

pub fn extreme_of(order: IntPredicate) -> Intrinsic {
    use IntPredicate::*;
    match order {
        Slt | Sle => Intrinsic::SMin,
        Sgt | Sge => Intrinsic::SMax,
        Ult | Ule => Intrinsic::UMin,
        Ugt | Uge | Eq | Ne => Intrinsic::UMax,
    }
}
