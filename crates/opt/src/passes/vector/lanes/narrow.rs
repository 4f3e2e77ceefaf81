//! Keeps narrow numbers in narrow lanes, though C computes with them as `int`.
//!
//! Two things let an operation be done in fewer bits: only the low bits of its result are wanted, or its range shows
//! that the rest are an extension. The low bits of most operations depend only on the low bits of their operands.
//! Shifts to the right, comparisons and the like need more, or need their operands to fit.
//!
//! Nothing is made narrower than the widest vector that feeds it, since that would only cut each operand and not the result.

use phinery_analysis::LaneOp;
use phinery_ir::{Flags, Intrinsic, Opcode, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::graph::{Graph, Id, Kind, lane_width};
use super::operation::Operation;

#[derive(Default)]
pub struct Narrower {
    /// By node and number of bits.
    done: FxHashMap<(Id, u32), Id>,
    feeds: FxHashMap<Id, u32>,
}

impl Narrower {
    /// The same value, with what is behind it narrowed.
    pub fn whole(&mut self, graph: &mut Graph, id: Id) -> Id {
        self.low(graph, id, graph[id].bits)
    }

    /// The low `width` bits of a node, which has at least so many.
    pub fn low(&mut self, graph: &mut Graph, id: Id, width: u32) -> Id {
        if let Some(&known) = self.done.get(&(id, width)) {
            return known;
        }
        let outer = graph.origin;
        graph.origin = graph[id].origin;
        let new = self.low_anew(graph, id, width);
        graph.origin = outer;
        self.done.insert((id, width), new);
        self.done.insert((new, graph[new].bits), new);
        new
    }

    fn low_anew(&mut self, graph: &mut Graph, id: Id, width: u32) -> Id {
        let node = graph[id].clone();
        let is_whole = width == node.bits;
        match node.kind {
            Kind::Int(bits) if !is_whole => graph.int(Type::int(width), bits),
            Kind::Ramp(number) if !is_whole => graph.ramp(number, Type::int(width), None),
            Kind::Apply(Operation {
                op: LaneOp::Plain(cast @ (Opcode::ZExt | Opcode::SExt | Opcode::Trunc)), ..
            }) if node.lane != Type::I1 => {
                let source = node.operands[0];
                let source = if graph[source].lane == Type::I1 {
                    self.whole(graph, source)
                } else {
                    self.low(graph, source, width.min(graph[source].bits))
                };
                graph.resize(source, width, cast)
            }
            Kind::Apply(operation) if needed_width(graph, id, 8).is_some() => {
                self.arithmetic(graph, id, operation, width)
            }
            _ if !is_whole => {
                let whole = self.whole(graph, id);
                graph.resize(whole, width, Opcode::ZExt)
            }
            Kind::Apply(operation) if let Some(narrow) = self.over_narrow_operands(graph, id, operation) => narrow,
            _ => {
                let operands: SmallVec<[Id; 3]> = node.operands.iter().map(|&each| self.whole(graph, each)).collect();
                graph.with_operands(id, &operands)
            }
        }
    }

    /// The width of the widest vector that the node is computed from, as far back as narrowing can reach.
    pub fn feed(&mut self, graph: &Graph, id: Id) -> u32 {
        if let Some(&known) = self.feeds.get(&id) {
            return known;
        }
        let node = &graph[id];
        let is_resize = matches!(node.op(), Some(LaneOp::Plain(Opcode::ZExt | Opcode::SExt | Opcode::Trunc)));
        let feed = match node.kind {
            _ if node.is_uniform() => 8,
            Kind::Ramp(_) => 8,
            Kind::Apply(_) if node.lane != Type::I1 && (is_resize || needed_width(graph, id, 8).is_some()) => {
                node.operands.iter().map(|&operand| self.feed(graph, operand)).max().unwrap_or(8).min(node.bits)
            }
            _ if node.lane == Type::I1 => node.operands.iter().map(|&each| self.feed(graph, each)).max().unwrap_or(8),
            _ => node.bits,
        };
        *self.feeds.entry(id).or_insert(feed)
    }

    fn arithmetic(&mut self, graph: &mut Graph, id: Id, operation: Operation, width: u32) -> Id {
        let node = graph[id].clone();
        let unsigned = graph.unsigned_width(id);
        let signed = graph.signed_width(id);
        let feed = self.feed(graph, id);
        // A result that is to be extended must be right in all the bits in which it is computed.
        let mut valid = width.min(unsigned.min(signed).max(feed));
        let working = loop {
            let working = needed_width(graph, id, valid).unwrap_or(node.bits).max(feed).min(node.bits);
            if working == valid || valid == width {
                break working;
            }
            valid = working.min(width);
        };
        let narrow = match self.done.get(&(id, working)) {
            Some(&known) => known,
            None => {
                let operation =
                    if working == node.bits { operation } else { in_fewer_bits(graph, id, operation, working) };
                let mut operand = |&each: &Id| match graph[each].lane {
                    Type::I1 => self.whole(graph, each),
                    _ => self.low(graph, each, working),
                };
                let operands: SmallVec<[Id; 3]> = node.operands.iter().map(&mut operand).collect();
                if working == node.bits {
                    graph.with_operands(id, &operands)
                } else {
                    graph.apply_idiom(operation, Type::int(working), &operands)
                }
            }
        };
        if needed_width(graph, id, working).is_some_and(|needed| needed.min(node.bits) == working) {
            self.done.insert((id, working), narrow);
        }
        graph.resize(narrow, width, if unsigned <= working { Opcode::ZExt } else { Opcode::SExt })
    }

    /// A comparison or a conversion of integers that fit in fewer bits.
    fn over_narrow_operands(&mut self, graph: &mut Graph, id: Id, operation: Operation) -> Option<Id> {
        let node = graph[id].clone();
        let first = node.operands[0];
        let own = graph[first].lane.int_width().filter(|&width| width > 1)?;
        match operation.op {
            LaneOp::ICmp(predicate) => {
                let order = Order::of(graph, &node.operands, predicate.is_signed());
                let width = order.width().max(self.feed(graph, id)).min(own);
                // Extending the sign keeps both orders. Vector units compare with a sign more cheaply.
                let is_signed = order.signed <= width && (predicate.is_signed() || order.is_non_negative);
                let predicate =
                    if is_signed == predicate.is_signed() { predicate } else { predicate.other_signedness() };
                let operands = [first, node.operands[1]].map(|operand| self.low(graph, operand, width));
                Some(graph.apply(LaneOp::ICmp(predicate), Type::I1, &operands))
            }
            // Signed lanes of 32 bits are those that every vector unit converts.
            LaneOp::Plain(op @ (Opcode::SiToFp | Opcode::UiToFp)) => {
                let is_signed = op == Opcode::SiToFp || operation.flags.contains(Flags::NNEG);
                let fits = graph.signed_width(first) <= 32 && (is_signed || graph[first].facts?.is_non_negative());
                if own >= 32 && !fits {
                    return None;
                }
                let source = self.low(graph, first, own.min(32));
                let source = graph.resize(source, 32, if op == Opcode::SiToFp { Opcode::SExt } else { Opcode::ZExt });
                let signed = Operation { op: LaneOp::Plain(Opcode::SiToFp), flags: Flags::NONE, ..operation };
                Some(graph.apply(signed, node.lane, &[source]))
            }
            _ => None,
        }
    }
}

/// The widths in which some numbers keep their order.
struct Order {
    unsigned: u32,
    signed: u32,
    is_non_negative: bool,
}

impl Order {
    fn of(graph: &Graph, operands: &[Id], is_signed: bool) -> Self {
        let widest = |width: fn(&Graph, Id) -> u32| operands.iter().map(|&each| width(graph, each)).max().unwrap_or(8);
        let is_non_negative =
            operands.iter().all(|&each| graph[each].facts.is_some_and(|facts| facts.is_non_negative()));
        let unsigned = if is_signed && !is_non_negative { u32::MAX } else { widest(Graph::unsigned_width) };
        Self { unsigned, signed: widest(Graph::signed_width), is_non_negative }
    }

    fn width(&self) -> u32 {
        self.unsigned.min(self.signed)
    }
}

/// The fewest bits in which the operation gives the low `valid` bits of its result. `None` if it needs all, whatever
/// its operands are.
fn needed_width(graph: &Graph, id: Id, valid: u32) -> Option<u32> {
    use {Intrinsic::*, Opcode::*};
    let node = &graph[id];
    node.lane.int_width().filter(|&width| width > 1)?;
    let first = *node.operands.first()?;
    let shift =
        || graph.as_int(node.operands[1]).filter(|&amount| amount < node.bits.into()).map(|amount| amount as u32);
    let needed = match node.op()? {
        LaneOp::Plain(Add | Sub | Mul | And | Or | Xor | Select) => valid,
        LaneOp::Plain(Shl) => lane_width(shift()? + 1),
        LaneOp::Plain(LShr) => {
            lane_width(valid + shift()?).min(graph.unsigned_width(first)).max(lane_width(shift()? + 1))
        }
        LaneOp::Plain(AShr) => {
            lane_width(valid + shift()?).min(graph.signed_width(first)).max(lane_width(shift()? + 1))
        }
        LaneOp::Plain(UDiv | URem) => graph.unsigned_width(first).max(graph.unsigned_width(node.operands[1])),
        LaneOp::Call(SMin | SMax) => Order::of(graph, &node.operands, true).width(),
        LaneOp::Call(UMin | UMax) => Order::of(graph, &node.operands, false).width(),
        LaneOp::Call(Abs) => graph.signed_width(first),
        _ => return Option::None,
    };
    Some(needed.max(valid))
}

/// The operation for lanes of `width`, in which it may wrap, and in which its operands may fit only without a sign.
fn in_fewer_bits(graph: &Graph, id: Id, operation: Operation, width: u32) -> Operation {
    let needs_top_bit = || graph[id].operands.iter().any(|&operand| graph.signed_width(operand) > width);
    match operation.op {
        LaneOp::Call(Intrinsic::SMin) if needs_top_bit() => Intrinsic::UMin.into(),
        LaneOp::Call(Intrinsic::SMax) if needs_top_bit() => Intrinsic::UMax.into(),
        op => op.into(),
    }
}
