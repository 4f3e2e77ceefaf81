//! What one lane computes, as a graph that says nothing of how many lanes there are.
//!
//! A node's operands are older than it is. The graph only grows: a rewrite adds nodes, and those that nothing needs
//! afterwards cost nothing.

use std::ops::Index;

use phinery_analysis::{Facts, LaneOp};
use phinery_ir::{Body, Flags, Inst, Opcode, Type, Value, low_bits};
use smallvec::SmallVec;

use super::operation::Operation;

/// How many operations behind a value from outside are read for its range.
const MAX_OUTSIDE_DEPTH: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Id(u32);

impl Id {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    /// A number in every lane.
    Int(u128),
    /// The bits of a float in every lane.
    Float(u128),
    /// A value of the function in every lane.
    Splat(Value),
    /// One of the client's arithmetic progressions, which it can make as cheaply in any narrower type.
    Ramp(usize),
    /// One of the client's own vectors, which it makes from the operands.
    Input(usize),
    Apply(Operation),
}

/// A set of the inputs that the client wants to follow through the graph.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub struct Sources(u64);

impl Sources {
    pub const MAX: usize = 63;
    /// Any input that the client does not follow.
    pub const OTHER: Self = Self(1 << Self::MAX);

    pub fn one(number: usize) -> Self {
        Self(1 << number)
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn meet(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

#[derive(Clone)]
pub struct Node {
    pub kind: Kind,
    pub lane: Type,
    pub operands: SmallVec<[Id; 3]>,
    /// The bits of a register that a lane takes. A mask is as wide as what was compared.
    pub bits: u32,
    /// For an integer: what holds of every lane that is not poison.
    pub facts: Option<Facts>,
    pub sources: Sources,
    /// The length of the longest chain of operands.
    pub height: u32,
    /// The instruction that it stands for, or stands beside.
    pub origin: Inst,
}

impl Node {
    pub fn op(&self) -> Option<LaneOp> {
        if let Kind::Apply(operation) = self.kind { Some(operation.op) } else { None }
    }

    pub fn is_constrained(&self) -> bool {
        matches!(self.kind, Kind::Apply(operation) if operation.constraint.is_some())
    }

    /// Is it the same in every lane, wherever it is computed?
    pub fn is_uniform(&self) -> bool {
        self.sources == Sources::default()
    }
}

pub struct Graph {
    nodes: Vec<Node>,
    /// The origin of the nodes that are added next.
    pub origin: Inst,
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Graph {
    pub fn new(origin: Inst) -> Self {
        Self { nodes: Vec::new(), origin }
    }

    /// Every node's index is below this.
    pub fn bound(&self) -> usize {
        self.nodes.len()
    }

    fn push(&mut self, kind: Kind, lane: Type, operands: &[Id], facts: Option<Facts>, own: Sources) -> Id {
        let widest_operand = operands.iter().map(|&operand| self[operand].bits).max();
        let bits = match (lane.int_width(), lane.float_format()) {
            (Some(1), _) => widest_operand.unwrap_or(8),
            (Some(width), _) => width,
            (_, Some(format)) => format.bits(),
            _ => 64,
        };
        let facts = facts.or(lane.int_width().filter(|&width| width <= Facts::MAX_WIDTH).map(Facts::unknown));
        let sources = operands.iter().fold(own, |all, &operand| all.with(self[operand].sources));
        let height = operands.iter().map(|&operand| self[operand].height + 1).max().unwrap_or(0);
        self.nodes.push(Node {
            kind,
            lane,
            operands: operands.into(),
            bits,
            facts,
            sources,
            height,
            origin: self.origin,
        });
        Id(self.nodes.len() as u32 - 1)
    }

    pub fn int(&mut self, lane: Type, bits: u128) -> Id {
        let width = lane.int_width().expect("an integer lane");
        let bits = bits & low_bits(width);
        self.push(Kind::Int(bits), lane, &[], Some(Facts::constant(width, bits as u64)), Sources::default())
    }

    pub fn one(&mut self, lane: Type) -> Id {
        if lane.is_float() { self.float(lane, 1.0) } else { self.int(lane, 1) }
    }

    /// The number is rounded to the lane.
    pub fn float(&mut self, lane: Type, number: f64) -> Id {
        let bits = if lane == Type::FLOAT { (number as f32).to_bits().into() } else { number.to_bits().into() };
        self.push(Kind::Float(bits), lane, &[], None, Sources::default())
    }

    pub fn splat(&mut self, body: &Body, value: Value) -> Id {
        let lane = body.ty(value);
        match body.op(value) {
            Opcode::Int => self.int(lane, body[value].bits()),
            Opcode::Float => self.push(Kind::Float(body[value].bits()), lane, &[], None, Sources::default()),
            _ => self.push(
                Kind::Splat(value),
                lane,
                &[],
                outside_facts(body, value, MAX_OUTSIDE_DEPTH),
                Sources::default(),
            ),
        }
    }

    pub fn ramp(&mut self, number: usize, lane: Type, facts: Option<Facts>) -> Id {
        self.push(Kind::Ramp(number), lane, &[], facts, Sources::OTHER)
    }

    pub fn input(&mut self, number: usize, lane: Type, operands: &[Id], sources: Sources) -> Id {
        self.push(Kind::Input(number), lane, operands, None, sources)
    }

    /// An input for which each lane is one of these values, and so has the facts that they share.
    pub fn input_of(&mut self, number: usize, body: &Body, values: &[Value]) -> Id {
        let each = values.iter().map(|&value| outside_facts(body, value, MAX_OUTSIDE_DEPTH));
        let facts = each.reduce(|all, own| Some(all?.or_else(&own?))).flatten();
        self.push(Kind::Input(number), body.ty(values[0]), &[], facts, Sources::OTHER)
    }

    pub fn apply(&mut self, operation: impl Into<Operation>, lane: Type, operands: &[Id]) -> Id {
        let operation = operation.into();
        // A constrained operation must run wherever its scalar did, whatever its operands are.
        let own = if operation.constraint.is_some() { Sources::OTHER } else { Sources::default() };
        self.push(Kind::Apply(operation), lane, operands, self.derive(operation, lane, operands), own)
    }

    /// An operation whose result has the type of its last operand.
    pub fn combine(&mut self, operation: impl Into<Operation>, operands: &[Id]) -> Id {
        self.apply(operation, self[operands[operands.len() - 1]].lane, operands)
    }

    /// The same node over other operands, which have the same values.
    pub fn with_operands(&mut self, id: Id, operands: &[Id]) -> Id {
        if *self[id].operands == *operands {
            return id;
        }
        self.nodes.push(Node { operands: operands.into(), ..self[id].clone() });
        let new = Id(self.nodes.len() as u32 - 1);
        if self[id].lane == Type::I1 {
            self.nodes[new.index()].bits = operands.iter().map(|&operand| self[operand].bits).max().unwrap_or(8);
        }
        new
    }

    /// An integer cut to `width`, or extended by `extension`.
    pub fn resize(&mut self, id: Id, width: u32, extension: Opcode) -> Id {
        match self[id].lane.int_width().cmp(&Some(width)) {
            std::cmp::Ordering::Equal => id,
            std::cmp::Ordering::Less => self.apply(extension, Type::int(width), &[id]),
            std::cmp::Ordering::Greater => self.apply(Opcode::Trunc, Type::int(width), &[id]),
        }
    }

    pub fn as_int(&self, id: Id) -> Option<u128> {
        if let Kind::Int(bits) = self[id].kind { Some(bits) } else { None }
    }

    pub fn is_zero(&self, id: Id) -> bool {
        matches!(self[id].kind, Kind::Int(0) | Kind::Float(0))
    }

    /// The operands of `id`, if it is this operation.
    pub fn operands_of<const N: usize>(&self, id: Id, operation: impl Into<Operation>) -> Option<[Id; N]> {
        let node = &self[id];
        node.operands[..].try_into().ok().filter(|_| node.op() == Some(operation.into().op))
    }

    pub fn not(&mut self, mask: Id) -> Id {
        self.negated(mask).unwrap_or_else(|| {
            let ones = self.int(Type::I1, 1);
            self.combine(Opcode::Xor, &[mask, ones])
        })
    }

    /// The mask of which this one is the opposite.
    pub fn negated(&self, mask: Id) -> Option<Id> {
        let [inner, ones] = self.operands_of(mask, Opcode::Xor)?;
        (self.as_int(ones) == Some(1)).then_some(inner)
    }

    /// Both masks. `second` may be poison in a lane where `first` is false.
    pub fn and_then(&mut self, first: Option<Id>, second: Id) -> Id {
        let Some(first) = first else { return second };
        let none = self.int(Type::I1, 0);
        self.combine(Opcode::Select, &[first, second, none])
    }

    /// The fewest bits, from 8 up by doubling, that hold the node as an unsigned number.
    pub fn unsigned_width(&self, id: Id) -> u32 {
        self[id].facts.map_or(self[id].bits, |facts| lane_width(64 - facts.range.umax().leading_zeros()))
    }

    /// The same for a signed number.
    pub fn signed_width(&self, id: Id) -> u32 {
        let bits = |number: i64| 65 - (number ^ (number >> 63)).leading_zeros();
        self[id].facts.map_or(self[id].bits, |facts| lane_width(bits(facts.range.smin()).max(bits(facts.range.smax()))))
    }

    /// The nodes that `root` needs and that are not yet `seen`, each after its operands.
    pub fn collect(&self, root: Id, seen: &mut Vec<bool>, order: &mut Vec<Id>) {
        seen.resize(self.bound(), false);
        if !std::mem::replace(&mut seen[root.index()], true) {
            self[root].operands.iter().for_each(|&operand| self.collect(operand, seen, order));
            order.push(root);
        }
    }

    fn derive(&self, operation: Operation, lane: Type, operands: &[Id]) -> Option<Facts> {
        let width = lane.int_width().filter(|&width| width <= Facts::MAX_WIDTH)?;
        let facts = |position: usize| self[*operands.get(position)?].facts;
        Some(match operation.op {
            LaneOp::Plain(Opcode::Select) => facts(1)?.or_else(&facts(2)?),
            LaneOp::Plain(op @ (Opcode::ZExt | Opcode::SExt | Opcode::Trunc)) => {
                facts(0)?.cast(op, operation.flags, width)
            }
            LaneOp::Plain(op) if op.is_binary() => {
                let flags = operation.flags | Facts::implied_flags(op, &facts(0)?, &facts(1)?);
                Facts::binary(op, flags, &facts(0)?, &facts(1)?)
            }
            LaneOp::Call(intrinsic) => {
                Facts::intrinsic(intrinsic, width, &facts(0)?, &facts(1).unwrap_or(Facts::constant(1, 0)))
            }
            _ => return None,
        })
    }
}

/// The narrowest lane that has so many bits.
pub fn lane_width(bits: u32) -> u32 {
    bits.next_power_of_two().max(8)
}

fn outside_facts(body: &Body, value: Value, depth: u32) -> Option<Facts> {
    let row = &body[value];
    let width = row.ty.int_width().filter(|&width| width <= Facts::MAX_WIDTH)?;
    let of = |operand: Value| outside_facts(body, operand, depth - 1);
    Some(match row.op {
        Opcode::Int => Facts::constant(width, row.bits() as u64),
        _ if depth == 0 => Facts::unknown(width),
        Opcode::ZExt | Opcode::SExt => of(row.first())?.cast(row.op, Flags::NONE, width),
        op if op.is_binary() => Facts::binary(op, row.flags, &of(row.first())?, &of(row.second())?),
        _ => Facts::unknown(width),
    })
}
