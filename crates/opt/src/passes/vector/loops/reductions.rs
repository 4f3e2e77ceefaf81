//! Sums, products, extremes and bitwise folds of one term from each iteration.
//!
//! A variable's next value is taken apart into the variable and a term that does not depend on it. An iteration that
//! leaves the variable alone has the operation's identity for its term.

use phinery_analysis::{LaneOp, VectorUnit};
use phinery_ir::{Flags, Intrinsic, Opcode, Type};

use crate::passes::vector::lanes::{Graph, Id, Kind, Narrower, Operation, Sources};

/// How many operations of one chain are followed.
const MAX_STEPS: u32 = 128;

/// A phi of the header, in the graph.
#[derive(Clone, Copy)]
pub struct Variable {
    /// Its place among the phis that are no counters.
    pub number: usize,
    pub current: Id,
    pub next: Id,
    /// Its value before the loop.
    pub initial: Id,
}

impl Variable {
    pub fn feeds(&self, graph: &Graph, id: Id) -> bool {
        graph[id].sources.meet(Sources::one(self.number))
    }
}

#[derive(Clone, Copy)]
pub enum Term {
    /// Each lane has a partial result of its own.
    Lanes(Id),
    /// The product of two signed numbers of 16 bits, for a sum of 32. Neighbouring lanes share a partial result.
    Product(Id, Id),
    /// An unsigned byte, for a wider sum. Each round adds up its own.
    Byte(Id),
    /// A float that must be added in its turn.
    Ordered(Id),
}

impl Term {
    pub fn nodes(self) -> impl Iterator<Item = Id> {
        match self {
            Self::Product(a, b) => [Some(a), Some(b)],
            Self::Lanes(only) | Self::Byte(only) | Self::Ordered(only) => [Some(only), None],
        }
        .into_iter()
        .flatten()
    }
}

pub struct Reduction {
    pub number: usize,
    pub operation: Operation,
    pub term: Term,
    /// The value of a lane that has had no term yet.
    pub identity: Id,
    /// The node that this does the work of.
    pub replaced: Id,
}

impl Reduction {
    pub fn of(graph: &mut Graph, target: &VectorUnit, variable: &Variable, may_reorder: bool) -> Option<Self> {
        let mut chain = Chain { graph, variable, may_reorder, operation: None, steps: 0 };
        let (operation, term) = match (chain.term(variable.next), chain.operation) {
            (Some(Some(term)), Some(operation)) => (operation, Term::Lanes(term)),
            _ => ordered_sum(graph, target, variable)?,
        };
        let identity = identity(graph, variable, operation, graph[variable.current].lane);
        Some(Self { number: variable.number, operation, term, identity, replaced: variable.next })
    }

    pub fn narrow(&mut self, graph: &mut Graph, narrower: &mut Narrower) {
        let is_sum = self.operation.op == LaneOp::Plain(Opcode::Add);
        let is_word = |graph: &Graph, id: Id| graph.signed_width(id) <= 16;
        self.term = match self.term {
            Term::Lanes(term)
                if is_sum
                    && graph[term].lane != Type::I1
                    && graph[term].bits > 8
                    && graph.unsigned_width(term) == 8
                    && narrower.feed(graph, term) == 8 =>
            {
                Term::Byte(narrower.low(graph, term, 8))
            }
            Term::Lanes(term)
                if is_sum
                    && graph[term].lane == Type::I32
                    && let Some([a, b]) = graph.operands_of(term, Opcode::Mul)
                    && is_word(graph, a)
                    && is_word(graph, b) =>
            {
                Term::Product(narrower.low(graph, a, 16), narrower.low(graph, b, 16))
            }
            Term::Lanes(term) => Term::Lanes(narrower.whole(graph, term)),
            Term::Ordered(term) => Term::Ordered(narrower.whole(graph, term)),
            narrow => narrow,
        };
    }
}

/// Does the variable go through an addition or a multiplication of floats?
pub fn is_float_chain(graph: &Graph, variable: &Variable) -> bool {
    use Opcode::*;
    matches!(graph[variable.next].op(), Some(LaneOp::Plain(FAdd | FSub | FMul | Select) | LaneOp::Call(_)))
        && graph[variable.next].lane.is_float()
}

/// A sum of floats that has one addition in each iteration.
fn ordered_sum(graph: &mut Graph, target: &VectorUnit, variable: &Variable) -> Option<(Operation, Term)> {
    let node = graph[variable.next].clone();
    let Kind::Apply(operation) = node.kind else { return None };
    let with = |op: Opcode| Operation { op: LaneOp::Plain(op), ..operation };
    let (op, term) = match (operation.op, &node.operands[..]) {
        (LaneOp::Plain(op @ (Opcode::FAdd | Opcode::FSub)), &[sum, term]) if sum == variable.current => (op, term),
        (LaneOp::Plain(Opcode::FAdd), &[term, sum]) if sum == variable.current => (Opcode::FAdd, term),
        // Either way of rounding is allowed, but the result should not depend on whether the loop is vectorized.
        (LaneOp::Call(Intrinsic::FMulAdd), &[a, b, sum]) if sum == variable.current && !target.has_fma => {
            (Opcode::FAdd, graph.combine(with(Opcode::FMul), &[a, b]))
        }
        _ => return None,
    };
    Some((with(op), Term::Ordered(term)))
}

fn identity(graph: &mut Graph, variable: &Variable, operation: Operation, lane: Type) -> Id {
    match operation.op {
        LaneOp::Plain(Opcode::And) => graph.int(lane, u128::MAX),
        LaneOp::Plain(Opcode::Mul | Opcode::FMul) => graph.one(lane),
        LaneOp::Plain(Opcode::FAdd | Opcode::FSub) => graph.float(lane, -0.0),
        LaneOp::Plain(_) => graph.int(lane, 0),
        // The first value takes part in an extreme anyway, and once more does no harm.
        _ => variable.initial,
    }
}

/// The operations that lead from a variable to its next value.
struct Chain<'a> {
    graph: &'a mut Graph,
    variable: &'a Variable,
    may_reorder: bool,
    /// The one kind of operation that they all are, with the flags that they share.
    operation: Option<Operation>,
    steps: u32,
}

impl Chain<'_> {
    /// What `id` combines the variable with. `Some(None)` if it is the variable itself.
    fn term(&mut self, id: Id) -> Option<Option<Id>> {
        use Opcode::*;
        if id == self.variable.current {
            return Some(None);
        }
        self.steps += 1;
        let node = self.graph[id].clone();
        let Kind::Apply(operation) = node.kind else { return None };
        let on_chain: Vec<bool> = node.operands.iter().map(|&each| self.variable.feeds(self.graph, each)).collect();
        let with = |op: Opcode| Operation { op: LaneOp::Plain(op), ..operation }.regrouped();
        match (operation.op, &node.operands[..], &on_chain[..]) {
            _ if self.steps > MAX_STEPS => None,
            (LaneOp::Plain(Select), &[condition, if_true, if_false], [false, true, true]) => {
                let arms = [self.term(if_true)?, self.term(if_false)?];
                // The loop may never operate on its first value, which may then be a NaN or infinite.
                let operation = self.operation.as_mut()?;
                operation.flags -= Flags::NNAN | Flags::NINF;
                let identity = identity(self.graph, self.variable, *operation, node.lane);
                let [if_true, if_false] = arms.map(|term| term.unwrap_or(identity));
                Some(Some(self.graph.combine(Select, &[condition, if_true, if_false])))
            }
            // A chain of truth values is spelled with selects. The freeze keeps what they would not have chosen harmless.
            (LaneOp::Plain(Select), &[chain, if_true, if_false], [true, false, false]) if node.lane == Type::I1 => {
                let (op, own) = match (self.graph.as_int(if_true), self.graph.as_int(if_false)) {
                    (Some(1), _) => (Or, if_false),
                    (_, Some(0)) => (And, if_true),
                    _ => return None,
                };
                let own = self.graph.combine(Freeze, &[own]);
                self.link(op.into(), chain, own)
            }
            (LaneOp::Plain(cast @ (ZExt | SExt | Trunc)), &[source], _) => {
                // The low bits of modular arithmetic do not depend on the others.
                let own_width = self.graph[self.variable.current].lane.int_width()?;
                let width = node.lane.int_width().filter(|&width| width >= own_width && own_width > 1)?;
                let term = self.term(source)?;
                let is_modular = self.operation.is_none_or(|operation| matches!(operation.op, LaneOp::Plain(_)));
                is_modular.then(|| term.map(|term| self.graph.resize(term, width, cast)))
            }
            (LaneOp::Plain(Sub), &[chain, own], [true, false]) => {
                let zero = self.graph.int(node.lane, 0);
                let negated = self.graph.combine(Sub, &[zero, own]);
                self.link(Add.into(), chain, negated)
            }
            (LaneOp::Plain(FSub), &[chain, own], [true, false]) => {
                let negated = self.graph.combine(FNeg, &[own]);
                self.link(with(FAdd), chain, negated)
            }
            (LaneOp::Call(Intrinsic::FMulAdd), &[a, b, chain], [false, false, true]) => {
                let fused = |op| Operation { flags: with(op).flags | Flags::CONTRACT, ..with(op) };
                let product = self.graph.combine(fused(FMul), &[a, b]);
                self.link(fused(FAdd), chain, product)
            }
            (_, &[chain, own], [true, false]) | (_, &[own, chain], [false, true]) => {
                self.link(operation.regrouped(), chain, own)
            }
            _ => None,
        }
    }

    /// The term of `chain operation own`.
    fn link(&mut self, operation: Operation, chain: Id, own: Id) -> Option<Option<Id>> {
        let allowed = if self.may_reorder { Flags::REASSOC } else { Flags::NONE };
        let is_extreme = matches!(operation.op, LaneOp::Call(_));
        if !(Operation { flags: operation.flags | allowed, ..operation }).is_associative()
            || is_extreme && self.graph[own].lane != self.graph[self.variable.current].lane
        {
            return None;
        }
        let shared = self.operation.get_or_insert(operation);
        shared.flags &= operation.flags;
        if shared.op != operation.op {
            return None;
        }
        let earlier = self.term(chain)?;
        let operation = self.operation?;
        Some(Some(earlier.map_or(own, |earlier| self.graph.combine(operation, &[earlier, own]))))
    }
}
